"""Helpers for a training script."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cutline.arrays import as_array, as_numbers, is_tensor
from cutline.core.counts import Counts
from cutline.core.truth import yes_or_no
from cutline.errors import InputError
from cutline.evaluation import evaluate
from cutline.predictions import Predictions, label_names
from cutline.rule.scale import Scale
from cutline.rule.spec import check_finite


def logits_to_onehot(logits: Any, threshold: Any = 0.5) -> Any:
    """1 where a logit's probability is above `threshold` (one, or one a label), else 0. Tensor in, tensor out."""
    values = as_numbers(as_array(logits), "logits")
    values = values if values.dtype.kind == "f" else values.astype(np.float64)
    cuts = Scale("logits").cuts(as_numbers(as_array(threshold), "thresholds"))
    if cuts.ndim and cuts.shape not in (values.shape[-1:], (1,)):
        raise InputError(f"{cuts.size} thresholds for logits of shape {values.shape}. Give one, or one for each label.")
    if np.isnan(values).any():
        table = np.where(np.isnan(values), np.nan, 0).reshape(len(values) if values.ndim else 1, -1)
        check_finite(table, [f"label_{at}" for at in range(table.shape[1])], "logits", np.nan, np.nan)
    flags = np.asarray(Scale("logits").flags(values, cuts)).astype(np.int64)
    if is_tensor(logits):
        import torch

        return torch.from_numpy(flags).to(logits.device)
    return flags


def _counts(true_labels: Any, predictions: Any) -> Counts:
    truth, flagged = as_array(true_labels), as_array(predictions)
    if truth.shape != flagged.shape or truth.ndim not in (1, 2) or not truth.size:
        raise InputError(
            f"truth of shape {truth.shape} and predictions of shape {flagged.shape} must be alike, not empty."
        )
    if flagged.dtype.kind == "f" and (flagged != np.rint(flagged)).any():
        raise InputError("predictions must be 0 or 1, not scores. Pass logits through cutline.logits_to_onehot first.")
    if truth.ndim == 1:  # one class a row, as in scikit-learn
        known = truth != -100
        classes, codes = np.unique(np.concatenate([truth[known], flagged[known]]), return_inverse=True)
        true, said = codes.reshape(2, -1)
        tp, support, total = (np.bincount(part, minlength=len(classes)) for part in (true[true == said], true, said))
        return Counts.of(tp, total - tp, support, len(true) - support)
    names = [f"label_{at}" for at in range(truth.shape[1])]
    true, said = yes_or_no(truth, names), yes_or_no(flagged, names) == 1
    return Counts(
        *((side & (true == value)).sum(axis=1) for side, value in ((said, 1), (said, 0), (~said, 1), (~said, 0)))
    )


def macro_f1_score(true_labels: Any, predictions: Any) -> float:
    """The mean of the labels' F1, as scikit-learn's `f1_score(average="macro", zero_division=0)`."""
    return _counts(true_labels, predictions).averages()["macro"]["f1"]


def micro_f1_score(true_labels: Any, predictions: Any) -> float:
    """F1 over all cells together, as scikit-learn's `f1_score(average="micro", zero_division=0)`."""
    return _counts(true_labels, predictions).averages()["micro"]["f1"]


def compute_metrics(names: Any = None, thresholds: Any = None) -> Callable[[Any], dict[str, float]]:
    """For a `transformers.Trainer`: reports macro_f1, micro_f1 and the like, and f1_LABEL given `names`."""
    return _Metrics(label_names(names), thresholds)


class _Metrics:
    """A class, not a closure, so that a Trainer that holds it can be sent to other processes."""

    def __init__(self, names: tuple[str, ...] | None, thresholds: Any) -> None:
        self.names, self.thresholds = names, thresholds

    def __call__(self, output: Any) -> dict[str, float]:
        logits, truth = (output.predictions, output.label_ids) if hasattr(output, "label_ids") else output[:2]
        logits = logits[0] if isinstance(logits, tuple) else logits  # some models return hidden states too
        result = evaluate(Predictions(logits, truth, names=self.names, kind="logits"), self.thresholds).to_dict()
        figures = {
            f"{mean}_{rate}": value for mean in ("macro", "micro", "weighted") for rate, value in result[mean].items()
        }
        if self.names is not None:
            figures |= {f"f1_{label['name']}": label["f1"] for label in result["labels"]}
        return {name: value for name, value in figures.items() if value is not None}
