"""Helpers for a training script."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from cutline.api.evaluate import evaluate
from cutline.api.predictions import Names, Predictions, dataset_of, label_names
from cutline.api.tune import tune
from cutline.arrays import ArrayLike, as_array, as_numbers, is_tensor
from cutline.data.decisions import ThresholdsLike
from cutline.data.truth import yes_or_no
from cutline.errors import InputError
from cutline.measures.counts import RATES, Counts
from cutline.phrases import listing
from cutline.rule.scale import Scale
from cutline.rule.spec import check_finite
from cutline.rule.thresholds import Thresholds
from cutline.tuning.goals import parse_goal


def logits_to_onehot(logits: ArrayLike, threshold: ArrayLike = 0.5) -> Any:
    """1 where a logit's probability is above the threshold, else 0.

    Args:
        logits: An array or a tensor. A tensor gives a tensor, on the same device.
        threshold: One probability, or one for each label.

    Example:
        >>> cutline.logits_to_onehot([[-1.0, 0.0, 2.0]], 0.3).tolist()
        [[0, 1, 1]]
    """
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

        return torch.from_numpy(flags).to(getattr(logits, "device", None))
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


def macro_f1_score(true_labels: ArrayLike, predictions: ArrayLike) -> float:
    """The mean of the labels' F1, as scikit-learn's `f1_score(average="macro", zero_division=0)`.

    Args:
        true_labels, predictions: 0 or 1 for each row and label, or each row's class.

    Example:
        >>> cutline.macro_f1_score([[1, 0], [1, 1]], [[1, 0], [1, 0]])
        0.5
    """
    return _counts(true_labels, predictions).averages()["macro"]["f1"]


def micro_f1_score(true_labels: ArrayLike, predictions: ArrayLike) -> float:
    """F1 over all cells together, as scikit-learn's `f1_score(average="micro", zero_division=0)`.

    Args:
        true_labels, predictions: 0 or 1 for each row and label, or each row's class.

    Example:
        >>> cutline.micro_f1_score([[1, 0], [1, 1]], [[1, 0], [1, 0]])
        0.8
    """
    return _counts(true_labels, predictions).averages()["micro"]["f1"]


def compute_metrics(
    names: Names | None = None, thresholds: ThresholdsLike = None, *, goal: str | Mapping[str, str] | None = None
) -> Callable[[Any], dict[str, float]]:
    """The `compute_metrics` of a `transformers.Trainer`.

    It reports macro_f1, micro_precision, weighted_recall, macro_roc_auc and the like. A binary model also gets the
    positive class's f1, precision and recall; with two logits, its averages are over both classes, as scikit-learn's.

    Args:
        names: The labels, or an id2label mapping. With names, each label also gets f1_LABEL.
        thresholds: As for `cutline.evaluate`.
        goal: Also tune for this goal at each evaluation, and report the cross-fitted tuned_macro_f1 and the like, and
            the goal's own figure, such as tuned_cost. As the `metric_for_best_model`, that picks the checkpoint that
            will do best at its own thresholds, not at 0.5. For a cost, also set `greater_is_better=False`.

    Example:
        >>> truth = np.tile([[1, 0], [0, 1]], (50, 1))
        >>> metrics = cutline.compute_metrics(["joy", "fear"], goal="f1")((3.0 * truth - 5, truth))
        >>> metrics["macro_f1"], metrics["tuned_macro_f1"]
        (0.0, 1.0)
    """
    for one in goal.values() if isinstance(goal, Mapping) else [] if goal is None else [goal]:
        parse_goal(one)  # a misspelt goal should not wait for the end of the first epoch
    listed = label_names(names)
    if listed and isinstance(goal, Mapping) and (unknown := [name for name in goal if str(name) not in ("*", *listed)]):
        raise InputError(f"the goal names {listing(unknown)}, and the labels are {listing(listed, 12)}.")
    return _Metrics(listed, thresholds, goal)


class _Metrics:
    """A class, not a closure, so that a Trainer that holds it can be sent to other processes."""

    def __init__(
        self, names: tuple[str, ...] | None, thresholds: ThresholdsLike, goal: str | Mapping[str, str] | None
    ) -> None:
        self.names, self.thresholds, self.goal = names, thresholds, goal

    def __call__(self, output: Any) -> dict[str, float]:
        logits, truth = (output.predictions, output.label_ids) if hasattr(output, "label_ids") else output[:2]
        logits = logits[0] if isinstance(logits, tuple) else logits  # some models return hidden states too
        predictions = Predictions(logits, truth, names=self.names, kind="logits")
        figures = self._at_thresholds(predictions)
        if self.goal is not None:
            figures |= {f"tuned_{name}": value for name, value in _expected(tune(predictions, self.goal)).items()}
        return {name: value for name, value in figures.items() if value is not None}

    def _at_thresholds(self, predictions: Predictions) -> dict[str, float]:
        result, head = evaluate(predictions, self.thresholds).to_dict(), dataset_of(predictions).spec.head
        figures = _flattened({mean: result[mean] for mean in ("macro", "micro", "weighted")})
        if self.names is not None:
            figures |= {f"f1_{label['name']}": label["f1"] for label in result["labels"]}
        if head is None:
            return figures
        label = result["labels"][0]
        figures |= {rate: label[rate] for rate in (*RATES, "accuracy", "roc_auc", "average_precision")}
        if head.columns == 1:
            return figures
        both = _both_classes(*(label[count] for count in ("tp", "fp", "fn", "tn")))
        if self.names is not None:
            figures[f"f1_{head.classes[1 - head.positive]}"] = float(both.f1[1])
        return figures | _flattened(_averages_of_those_seen(both))


def _expected(chosen: Thresholds) -> dict[str, float]:
    """The cross-fitted figures, under the names of their twins at fixed thresholds."""
    expected, head = chosen.expected, chosen.rule.spec.head
    averages = {mean: {rate: expected[mean][rate] for rate in RATES} for mean in ("macro", "micro")}
    goals_own = {figure["key"]: figure["value"] for figure in expected.get("goal", {}).get("figures", ())}
    if head is None:
        return _flattened(averages) | goals_own
    rates, seen = averages["micro"], chosen.labels[0].tuned_on
    if head.columns == 2 and None not in rates.values():
        positives, negatives = seen["tp"] + seen["fn"], seen["fp"] + seen["tn"]
        tp = rates["recall"] * positives
        fp = min(tp / rates["precision"] - tp, negatives) if rates["precision"] else seen["fp"]
        of_both = _averages_of_those_seen(_both_classes(tp, fp, positives - tp, negatives - fp))
        averages = {mean: of_both[mean] for mean in averages}
    return _flattened(averages) | rates | goals_own


def _both_classes(tp: float, fp: float, fn: float, tn: float) -> Counts:
    """The positive class's counts, then the other's."""
    return Counts(*map(np.array, ([tp, tn], [fp, fn], [fn, fp], [tn, tp])))


def _averages_of_those_seen(classes: Counts) -> dict[str, dict[str, float]]:
    """scikit-learn leaves out a class that is neither true nor predicted."""
    return classes[classes.support + classes.flagged > 0].averages()


def _flattened(averages: Mapping[str, Mapping[str, float]]) -> dict[str, float]:
    return {f"{mean}_{rate}": value for mean, rates in averages.items() for rate, value in rates.items()}
