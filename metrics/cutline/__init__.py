"""Choose a classifier's decision thresholds, and know what they will score on new data.

The names in `__all__` are the public API. The modules behind them are private, and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cutline.adapters.estimator import TunedClassifier
    from cutline.adapters.notebook import show
    from cutline.adapters.trainer import compute_metrics, logits_to_onehot, macro_f1_score, micro_f1_score
    from cutline.checking import check
    from cutline.comparing import compare
    from cutline.errors import InputError
    from cutline.evaluation import Evaluation, evaluate
    from cutline.predictions import Predictions, load, save, summarize
    from cutline.reporting import report
    from cutline.rule.thresholds import Thresholds
    from cutline.sampling import sample
    from cutline.tuner import tune

__all__ = [
    "Evaluation",
    "InputError",
    "Predictions",
    "Thresholds",
    "TunedClassifier",
    "check",
    "compare",
    "compute_metrics",
    "evaluate",
    "load",
    "logits_to_onehot",
    "macro_f1_score",
    "micro_f1_score",
    "report",
    "sample",
    "save",
    "show",
    "summarize",
    "tune",
]

# A name's module loads on first use, so that a service that only applies thresholds needs nothing but NumPy.
_MODULES = {
    "adapters.estimator": ("TunedClassifier",),
    "adapters.notebook": ("show",),
    "adapters.trainer": ("compute_metrics", "logits_to_onehot", "macro_f1_score", "micro_f1_score"),
    "checking": ("check",),
    "comparing": ("compare",),
    "errors": ("InputError",),
    "evaluation": ("Evaluation", "evaluate"),
    "predictions": ("Predictions", "load", "save", "summarize"),
    "reporting": ("report",),
    "rule.thresholds": ("Thresholds",),
    "sampling": ("sample",),
    "tuner": ("tune",),
}

if not TYPE_CHECKING:  # a type checker would take any misspelt name for a lazy one

    def __getattr__(name: str) -> Any:
        for module, names in _MODULES.items():
            if name in names:
                value = globals()[name] = getattr(import_module(f"cutline.{module}"), name)
                return value
        raise AttributeError(f"module 'cutline' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
