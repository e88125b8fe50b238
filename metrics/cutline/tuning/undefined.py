"""Metrics that have no value, such as the precision of a label that flags nothing, and the words that say why.

JSON holds 0 for a share whose denominator is 0, as scikit-learn does. Whatever people read leaves such a value out.
"""

from collections.abc import Sequence

import numpy as np

from cutline.arrays import Array
from cutline.measures.counts import Counts
from cutline.measures.metrics import FPR, NPV, PRECISION, RECALL, SPECIFICITY, Metric
from cutline.rule.expected import ExpectedMetrics
from cutline.rule.record import LabelRecord

# Why a label has no value, by the metric's key: the words that follow one label, and those that follow several.
_REASONS = {
    PRECISION.key: ("flags nothing", "flag nothing"),
    NPV.key: ("flags every row", "flag every row"),
    RECALL.key: ("has no positives", "have no positives"),
    SPECIFICITY.key: ("has no negatives", "have no negatives"),
    FPR.key: ("has no negatives", "have no negatives"),
}


def has_no_value(metric: Metric, counts: Counts) -> Array:
    """Return a mask of the labels for which `metric` would divide 0 by 0, in the shape of `counts`."""
    return np.asarray(metric.is_undefined(counts) & (metric.key in _REASONS))


def values_or_nan(metric: Metric, counts: Counts) -> Array:
    """Return the metric in the shape of `counts`, with NaN where it has no value."""
    return np.where(has_no_value(metric, counts), np.nan, metric.of(counts))


def why_no_value(metric: Metric, labels: int = 1) -> str:
    """Return why that many labels have no value of `metric`, such as "flags nothing" or "flag nothing"."""
    return _REASONS[metric.key][labels != 1]


def had_no_value_when_tuned(metric: Metric, labels: Sequence[LabelRecord | None]) -> Array:
    """Return a mask of the labels whose thresholds gave `metric` no value on the tuning rows."""
    if metric.key not in _REASONS:
        return np.zeros(len(labels), bool)
    unknown = (np.nan,) * 4
    counts = [label.tuned_on.counts if label and label.tuned_on.tp is not None else unknown for label in labels]
    return has_no_value(metric, Counts(*np.array(counts, np.float64).reshape(-1, 4).T))


def estimate_of(metric: Metric, expected: ExpectedMetrics | None) -> float | None:
    """Return a label's estimate of `metric`, or None if it has none.

    If no held-out row entered a share's denominator, a file holds 0 with an interval from 0 to 1. That is no estimate.
    """
    value = expected.metrics.get(metric.key) if expected is not None else None
    if expected is not None and value == 0 and metric.key in _REASONS and expected.interval(metric.key) == (0, 1):
        return None
    return value
