"""What a thresholds file remembers of each label's scores."""

import math
from dataclasses import replace

import numpy as np

from cutline.arrays import Array
from cutline.core.histogram import Bins, Histogram
from cutline.errors import InputError
from cutline.phrases import quoted
from cutline.rule.record import LabelRecord
from cutline.rule.thresholds import Thresholds

FLAGGED_OR_NOT = Bins(np.zeros(1), 1)  # the decision alone says which bin, so the edge means nothing


def baselines(chosen: Thresholds, places: Array) -> list[Histogram | None]:
    """For the labels at these places. None where the file kept nothing, or its threshold was edited since."""
    thresholds = list(chosen.thresholds.values())
    return [_baseline(chosen, place, thresholds[place]) for place in places.tolist()]


def _baseline(chosen: Thresholds, place: int, threshold: float) -> Histogram | None:
    label = chosen.record.labels[place]
    if label.more.get("edited"):
        return None
    if "histogram" not in label.more:
        is_weighted = chosen.record.settings.get("weight") is not None  # and its four counts are not
        counted = None if is_weighted else _from_counts(label, threshold)
        return counted and _at_the_prevalence(counted, _prevalence(chosen, place))
    try:
        histogram = Histogram.from_dict(label.more["histogram"])
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(
            f"the histogram of {quoted(chosen.names[place])} is damaged ({error}). Write it again with `cutline tune`."
        ) from None
    return histogram if math.isclose(histogram.threshold, threshold, rel_tol=1e-9) else None


def _from_counts(label: LabelRecord, threshold: float) -> Histogram | None:
    """An older file has four counts, which make a histogram of two bins."""
    tp, fp, fn, tn = counts = [max(float(label.tuned_on.get(key) or 0), 0) for key in ("tp", "fp", "fn", "tn")]
    if not sum(counts):
        return None
    return Histogram(FLAGGED_OR_NOT, np.zeros(2), np.array([tn, fp]), np.array([fn, tp]), sum(counts), threshold)


def _prevalence(chosen: Thresholds, place: int) -> float | None:
    stated = chosen.record.settings.get("prevalence")
    share = stated.get(chosen.names[place], stated.get("*")) if isinstance(stated, dict) else stated
    return share if isinstance(share, float) and 0 < share < 1 else None


def _at_the_prevalence(counted: Histogram, share: float | None) -> Histogram:
    """The four counts are of the rows as they were, where production has the stated share of positives."""
    positives, negatives = counted.positives.sum(), counted.negatives.sum()
    if share is None or not positives or not negatives:
        return counted
    rescaled = replace(
        counted, positives=counted.positives * share / positives, negatives=counted.negatives * (1 - share) / negatives
    )
    heaviest = max(share / positives, (1 - share) / negatives)
    return replace(rescaled, effective_rows=float(1 / heaviest))
