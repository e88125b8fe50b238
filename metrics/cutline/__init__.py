"""Choose a classifier's decision thresholds, and know what they will score on new data.

The names in `__all__` are the public API. The modules behind them are private, and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cutline.adapters.estimator import TunedClassifier
    from cutline.adapters.notebook import show
    from cutline.adapters.optional_metric import ThresholdMetric
    from cutline.adapters.scoring.score import score
    from cutline.adapters.trainer import compute_metrics, logits_to_onehot, macro_f1_score, micro_f1_score
    from cutline.api.check import check
    from cutline.api.compare import compare
    from cutline.api.evaluate import evaluate
    from cutline.api.load import load
    from cutline.api.predictions import Predictions
    from cutline.api.sample import sample
    from cutline.api.save import save
    from cutline.api.summarize import summarize
    from cutline.api.tune import tune
    from cutline.diagnosis.evaluation import Evaluation
    from cutline.errors import InputError
    from cutline.rule.thresholds import Thresholds
    from cutline.sharing.report import report

__all__ = [
    "Evaluation",
    "InputError",
    "Predictions",
    "ThresholdMetric",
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
    "score",
    "show",
    "summarize",
    "tune",
]

# A name's module loads on first use, so that a service that only applies thresholds needs nothing but NumPy.
_MODULES = {
    "adapters.estimator": ("TunedClassifier",),
    "adapters.notebook": ("show",),
    "adapters.scoring.score": ("score",),
    "adapters.optional_metric": ("ThresholdMetric",),
    "adapters.trainer": ("compute_metrics", "logits_to_onehot", "macro_f1_score", "micro_f1_score"),
    "api.check": ("check",),
    "api.compare": ("compare",),
    "api.evaluate": ("evaluate",),
    "api.load": ("load",),
    "api.predictions": ("Predictions",),
    "api.sample": ("sample",),
    "api.save": ("save",),
    "api.summarize": ("summarize",),
    "api.tune": ("tune",),
    "diagnosis.evaluation": ("Evaluation",),
    "errors": ("InputError",),
    "rule.thresholds": ("Thresholds",),
    "sharing.report": ("report",),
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
