"""Choose a classifier's decision thresholds, and know what they will score on new data.

The names in `__all__` are the public API. The modules behind them are private, and may change.
"""

from cutline.adapters.trainer import compute_metrics, logits_to_onehot, macro_f1_score, micro_f1_score
from cutline.api import summarize, tune
from cutline.errors import InputError
from cutline.evaluation import Evaluation, evaluate
from cutline.predictions import Predictions, load, save
from cutline.rule.thresholds import Thresholds

__all__ = [
    "Evaluation",
    "InputError",
    "Predictions",
    "Thresholds",
    "compute_metrics",
    "evaluate",
    "load",
    "logits_to_onehot",
    "macro_f1_score",
    "micro_f1_score",
    "save",
    "summarize",
    "tune",
]
