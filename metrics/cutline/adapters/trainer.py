"""Metrics and helpers for a training script, such as one that uses a Hugging Face `Trainer`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cutline.api.evaluate import evaluate
from cutline.api.predictions import Names, Predictions, label_names
from cutline.api.tune import tune
from cutline.arrays import Array, ArrayLike, as_array, as_numbers, is_tensor
from cutline.data.dataset import Dataset
from cutline.data.decisions import ThresholdsLike
from cutline.data.truth import IGNORED, is_number, yes_or_no
from cutline.diagnosis.label_metrics import mean_areas, nan_as_none
from cutline.errors import InputError
from cutline.measures.counts import Counts
from cutline.measures.metrics import ACCURACY, AREA_KEYS, MAIN_METRICS
from cutline.phrases import listing
from cutline.rule.record import TunedOn
from cutline.rule.scale import Scale
from cutline.rule.spec import check_finite
from cutline.rule.thresholds import Thresholds
from cutline.tuning.findings import NO_ESTIMATE
from cutline.tuning.goals import parse_goal


def logits_to_onehot(logits: ArrayLike, threshold: ArrayLike = 0.5) -> Any:
    """Return 1 where a logit's probability is above the threshold, and 0 elsewhere.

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
        check_finite(table, [f"label_{number}" for number in range(table.shape[1])], "logits", np.nan, np.nan)
    flags = np.asarray(Scale("logits").flags(values, cuts)).astype(np.int64)
    if is_tensor(logits):
        import torch

        return torch.from_numpy(flags).to(getattr(logits, "device", None))
    return flags


def _counts(true_labels: Any, predictions: Any) -> Counts:
    """Count the outcomes of each label, from two arrays of rows x labels, or of one class for each row."""
    truth, predicted = as_array(true_labels), as_array(predictions)
    if truth.shape != predicted.shape or truth.ndim not in (1, 2) or not truth.size:
        raise InputError(
            f"truth of shape {truth.shape} and predictions of shape {predicted.shape} must be alike, not empty."
        )
    if predicted.dtype.kind == "f" and (predicted != np.rint(predicted)).any():
        raise InputError("predictions must be 0 or 1, not scores. Pass logits through cutline.logits_to_onehot first.")
    if truth.ndim == 1:
        return _counts_of_classes(truth[truth != IGNORED], predicted[truth != IGNORED])
    names = [f"label_{number}" for number in range(truth.shape[1])]
    answers, flagged = yes_or_no(truth, names), yes_or_no(predicted, names) == 1
    positive, negative = answers == 1, answers == 0  # an unknown truth is neither
    tp, fp = (flagged & positive).sum(axis=1), (flagged & negative).sum(axis=1)
    return Counts.of(tp, fp, positive.sum(axis=1), negative.sum(axis=1))


def _counts_of_classes(truth: Array, predicted: Array) -> Counts:
    """Return the one-vs-rest counts of each class, from each row's true class and predicted class."""
    classes, codes = np.unique(np.concatenate([truth, predicted]), return_inverse=True)
    true_codes, predicted_codes = codes.reshape(2, -1)
    correct_codes = true_codes[true_codes == predicted_codes]
    tp, support, flagged = (
        np.bincount(part, minlength=len(classes)) for part in (correct_codes, true_codes, predicted_codes)
    )
    return Counts.of(tp, flagged - tp, support, len(truth) - support)


def macro_f1_score(true_labels: ArrayLike, predictions: ArrayLike) -> float:
    """Return the mean of the labels' F1, like scikit-learn's `f1_score(average="macro", zero_division=0)`.

    Args:
        true_labels, predictions: 0 or 1 for each row and label, or each row's class.

    Example:
        >>> cutline.macro_f1_score([[1, 0], [1, 1]], [[1, 0], [1, 0]])
        0.5
    """
    return _counts(true_labels, predictions).averages()["macro"]["f1"]


def micro_f1_score(true_labels: ArrayLike, predictions: ArrayLike) -> float:
    """Return the F1 of all cells together, like scikit-learn's `f1_score(average="micro", zero_division=0)`.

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
    """Return a function to pass to a `transformers.Trainer` as its `compute_metrics`.

    It reports macro_f1, micro_precision, weighted_recall, macro_roc_auc and the like. A binary model also gets the
    positive class's f1, precision and recall; with two logits, its averages are over both classes, as scikit-learn's.

    Args:
        names: The labels, or an id2label mapping. With names, each label also gets f1_LABEL.
        thresholds: As for `cutline.evaluate`.
        goal: Also tune for this goal at each evaluation, and report the cross-fitted tuned_macro_f1 and the like, and
            the goal's own metric, such as tuned_cost. As the `metric_for_best_model`, that picks the checkpoint that
            will do best at its own thresholds, not at 0.5. For a cost, also set `greater_is_better=False`.

    Example:
        >>> truth = np.tile([[1, 0], [0, 1]], (50, 1))
        >>> metrics = cutline.compute_metrics(["joy", "fear"], goal="f1")((3.0 * truth - 5, truth))
        >>> metrics["macro_f1"], metrics["tuned_macro_f1"]
        (0.0, 1.0)
    """
    if goal is not None:
        for text in goal.values() if isinstance(goal, Mapping) else [goal]:
            parse_goal(text)  # refuse a misspelt goal now, and not at the end of the first epoch
    labels = label_names(names)
    if labels and isinstance(goal, Mapping) and (unknown := [name for name in goal if str(name) not in ("*", *labels)]):
        raise InputError(f"the goal names {listing(unknown)}, and the labels are {listing(labels, 12)}.")
    return _ComputeMetrics(labels, thresholds, goal)


@dataclass(frozen=True, eq=False)
class _ComputeMetrics:
    """The function that `compute_metrics` returns. Unlike a closure, it can be pickled for other processes."""

    names: tuple[str, ...] | None
    thresholds: ThresholdsLike
    goal: str | Mapping[str, str] | None

    def __call__(self, output: Any) -> dict[str, float]:
        logits, truth = (output.predictions, output.label_ids) if hasattr(output, "label_ids") else output[:2]
        logits = logits[0] if isinstance(logits, tuple) else logits  # some models return hidden states too
        predictions = Predictions(logits, classes_by_position(truth, self.names), names=self.names, kind="logits")
        decisions = evaluate(predictions, self.thresholds).decisions
        metrics = metrics_at(decisions.dataset, decisions.counts, has_names=self.names is not None)
        return metrics if self.goal is None else metrics | tuned_metrics(tune(predictions, self.goal))


def classes_by_position(truth: Any, names: tuple[str, ...] | None) -> Any:
    """Return a truth of class indices as names, if the names are numbers too. Any other truth is returned as it is.

    In training, the class 0 is the first output. `Predictions` would match it to an output that is named "0".
    """
    if not names or len(names) < 2 or not any(map(is_number, names)):
        return truth
    indices = as_array(truth)
    if indices.ndim != 1 or indices.dtype.kind not in "iu" or not np.isin(indices, [*range(len(names)), IGNORED]).all():
        return truth
    return np.array([*names, ""])[np.where(indices == IGNORED, -1, indices)]


def metrics_at(dataset: Dataset, counts: Counts, has_names: bool) -> dict[str, float]:
    """Return the metrics at fixed thresholds by name, given each label's `counts`. Undefined areas are left out."""
    head, areas = dataset.spec.head, mean_areas(dataset)
    metrics = _flattened({name: rates | areas.get(name, {}) for name, rates in dataset.averages(counts).items()})
    if has_names:
        metrics |= {f"f1_{name}": f1 for name, f1 in zip(dataset.names, counts.f1.tolist(), strict=True)}
    if head is not None:
        metrics |= {metric.key: float(metric.of(counts)[0]) for metric in (*MAIN_METRICS, ACCURACY)}
        metrics |= dict(zip(AREA_KEYS, nan_as_none(dataset.areas[:, 0]), strict=True))
    if head is not None and head.columns == 2:
        both = _both_classes(*(float(count[0]) for count in (counts.tp, counts.fp, counts.fn, counts.tn)))
        if has_names:
            metrics[f"f1_{head.classes[1 - head.positive]}"] = float(both.f1[1])
        metrics |= _flattened(_averages_of_present_classes(both))
    return {name: value for name, value in metrics.items() if value is not None}


def tuned_metrics(chosen: Thresholds) -> dict[str, float]:
    """Return the held-out estimates of a tuning, under names such as tuned_macro_f1."""
    return {f"tuned_{name}": value for name, value in _estimates(chosen).items() if value is not None}


def _estimates(chosen: Thresholds) -> dict[str, Any]:
    """Return the held-out estimates of a tuning, named like the metrics at fixed thresholds. Some may be None.

    An estimate that lacks only positives is 0, because a `Trainer` stops if its `metric_for_best_model` is missing.
    """
    expected, head = chosen.record.expected, chosen.rule.spec.head
    assert expected.goal is not None and expected.macro is not None and expected.micro is not None
    lacks_positives = any(finding.code == NO_ESTIMATE for finding in chosen.record.findings)

    def filled(values: Mapping[str, float | None]) -> dict[str, float | None]:
        return {key: 0.0 if value is None and lacks_positives else value for key, value in values.items()}

    averages: dict[str, Any] = {"macro": filled(expected.macro.metrics), "micro": filled(expected.micro.metrics)}
    goal_metrics = filled({metric.key: metric.value for metric in expected.goal.goal_metrics})
    if head is None:
        return _flattened(averages) | goal_metrics
    positive_class = filled(expected.micro.metrics)
    precision, recall = positive_class["precision"], positive_class["recall"]
    if head.columns == 2 and precision is not None and recall is not None:
        counts = _counts_with_rates(chosen.record.labels[0].tuned_on, precision, recall)
        of_both_classes = _averages_of_present_classes(counts)
        averages = {average: of_both_classes[average] for average in averages}
    return _flattened(averages) | positive_class | goal_metrics


def _counts_with_rates(tuned_on: TunedOn, precision: float, recall: float) -> Counts:
    """Return the counts of both classes that the tuning rows would have at this precision and recall.

    The held-out estimates cover only the positive class. These counts let them be averaged over both classes.
    """
    tp, fp, fn, tn = tuned_on.counts
    positives, negatives = tp + fn, fp + tn
    tp = recall * positives
    if precision:
        fp = min(tp / precision - tp, negatives)
    return _both_classes(tp, fp, positives - tp, negatives - fp)


def _both_classes(tp: float, fp: float, fn: float, tn: float) -> Counts:
    """Return the counts of the positive class and of the other class, given those of the positive class."""
    return Counts(*map(np.array, ([tp, tn], [fp, fn], [fn, fp], [tn, tp])))


def _averages_of_present_classes(classes: Counts) -> dict[str, dict[str, float]]:
    """Average over the classes that are true or predicted at least once, as scikit-learn does."""
    return classes[classes.support + classes.flagged > 0].averages()


def _flattened(averages: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Turn {"macro": {"f1": 0.5}} into {"macro_f1": 0.5}."""
    return {f"{average}_{key}": value for average, metrics in averages.items() for key, value in metrics.items()}
