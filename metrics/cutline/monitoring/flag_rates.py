"""Counting the share of rows that each label flags, now and when the thresholds were tuned.

This needs no true labels. `drift.py` and `budgets.py` test what is counted here.

A *window* is either all rows together or one day or week (see `periods.py`). A label's *baseline* is the histogram of
its scores on the tuning rows, which the thresholds file records.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.data.population import SAMPLE_WEIGHT
from cutline.data.slicing import Slicing
from cutline.errors import InputError
from cutline.measures.counts import ratio
from cutline.monitoring.periods import ALL_ROWS, Periods
from cutline.phrases import quoted
from cutline.rule.record import LabelRecord, TunedOn
from cutline.rule.rule import REVIEW
from cutline.rule.thresholds import Thresholds
from cutline.stats.histogram import Histogram, HistogramBins, effective_rows, effective_size_of_share
from cutline.stats.joint_counts import can_count_rows
from cutline.tuning.metrics_at_cuts import rows_in_review

FLAGGED_OR_NOT = HistogramBins(np.zeros(1), 1)  # for a label with no histogram: bin 0 is unflagged, 1 is flagged


class RowCount(NamedTuple):
    """The weight of the flagged or reviewed rows (`counted`), and of all rows. Both are windows x slices."""

    counted: Array
    total: Array

    @property
    def share(self) -> Array:
        return ratio(self.counted, self.total)


@dataclass(frozen=True, eq=False)
class FlagRates:
    """Each label's flag rate on new rows and on the tuning rows, with the effective sample size of both.

    Attributes:
        now, effective_rows: For the new rows, windows x labels.
        when_tuned, effective_rows_when_tuned: One value for each label. The rate is NaN where it is not recorded.
    """

    now: Array
    effective_rows: Array
    when_tuned: Array
    effective_rows_when_tuned: Array

    @classmethod
    def of(cls, decisions: Decisions, chosen: Thresholds) -> "FlagRates":
        """Count the flags of all rows, as a single window."""
        counts = [count_flags(decisions, label) for label in range(len(decisions.dataset.names))]
        return cls.from_counts(decisions, chosen, baselines_of(chosen, decisions.places), counts)

    @classmethod
    def from_counts(
        cls, decisions: Decisions, chosen: Thresholds, baselines: Sequence[Histogram | None], counts: Sequence[RowCount]
    ) -> "FlagRates":
        """Build the rates from each label's baseline and each label's `RowCount`, which must be windows x 1."""
        dataset = decisions.dataset
        flagged, total = (np.hstack(weights) for weights in zip(*counts, strict=True))
        rows_now, rows_then = _effective_rows(
            chosen, baselines, effective_rows(decisions), dataset.rows, has_groups=dataset.group_of_row is not None
        )
        if _are_weighted_alike(dataset, chosen):
            # If no heavy row happened to be flagged in tuning, the rate was low and also seemed precise, which would
            # look like a shift. So go halfway to what the new rows imply. Going all the way would hide real shifts.
            implied = rows_now * max(chosen.record.data.rows or 0, 0) / dataset.rows
            rows_then = np.sqrt(rows_then * np.minimum(rows_then, implied))
        return cls(ratio(flagged, total), rows_now * ratio(total, total[ALL_ROWS]), _rates_of(baselines), rows_then)

    @classmethod
    def from_totals(cls, chosen: Thresholds, flagged: Sequence[int], rows: int) -> "FlagRates":
        """Build the rates from the number of unweighted rows that each of the rule's labels flagged."""
        baselines = baselines_of(chosen, np.arange(len(flagged)))
        every_row = np.full(len(flagged), float(rows))
        rows_now, rows_then = _effective_rows(chosen, baselines, every_row, rows, has_groups=False)
        return cls(np.array([flagged]) / rows, rows_now[None], _rates_of(baselines), rows_then)

    @cached_property
    def has_baseline(self) -> Array:
        """A mask of the labels whose flag rate at the present threshold is recorded in the file."""
        return ~np.isnan(self.when_tuned)

    def fewest_rows(self, labels: Sequence[int]) -> tuple[Array, float]:
        """Return the effective sample size of a share over several labels: in each window, and on the tuning rows.

        The share is taken to be as noisy as that of the label with the fewest effective rows.
        """
        labels = list(labels)
        return self.effective_rows[:, labels].min(axis=1), float(self.effective_rows_when_tuned[labels].min())


def _are_weighted_alike(dataset: Dataset, chosen: Thresholds) -> bool:
    """Return whether the new rows and the tuning rows are weighted by the same column, and neither are a sample."""
    weight, record = dataset.population.to_settings()["weight"], chosen.record
    has_a_sample = SAMPLE_WEIGHT in dataset.columns or record.data.sample
    return weight is not None and weight == record.settings.weight and bool(record.data.rows) and not has_a_sample


def _rates_of(baselines: Sequence[Histogram | None]) -> Array:
    return np.array([baseline.flag_rate if baseline else np.nan for baseline in baselines])


def _effective_rows(
    chosen: Thresholds, baselines: Sequence[Histogram | None], rows_now: Array, rows: int, has_groups: bool
) -> tuple[Array, Array]:
    """Return each label's effective sample size on the new rows, and on the tuning rows.

    `rows` is the number of new rows, `rows_now` is their effective sample size for each label before any adjustment,
    and `has_groups` says whether they have a column of groups. If only one of the two datasets has groups, we assume
    that the rows of the other are just as correlated. For a label with no baseline, we assume that the tuning rows had
    the same design effect as the new rows.
    """
    tuning_rows = max(chosen.record.data.rows or 0, 0)
    rows_then = np.array([baseline.effective_rows if baseline else np.nan for baseline in baselines])
    has_histogram = np.array([bool(baseline and baseline.bins is not FLAGGED_OR_NOT) for baseline in baselines])
    baseline_has_groups = has_histogram & (chosen.record.settings.groups is not None)
    value_of_a_row = np.minimum(rows_now / rows, 1)
    if has_groups:
        rows_then = np.where(baseline_has_groups, rows_then, rows_then * value_of_a_row)
    elif tuning_rows:
        rows_now = np.where(baseline_has_groups, np.minimum(rows_now, rows * rows_then / tuning_rows), rows_now)
    return rows_now, np.where(np.isnan(rows_then), tuning_rows * value_of_a_row, rows_then)


def count_flags(
    decisions: Decisions, label: int, periods: Periods | None = None, slicing: Slicing | None = None
) -> RowCount:
    """Count one label's flags in each window and slice. With spans, one row can have several flags."""
    dataset = decisions.dataset
    if not dataset.has_rows:
        counts = decisions.counts[label]
        return RowCount(np.atleast_2d(counts.flagged), np.atleast_2d(counts.total))
    flags, weights = decisions.flags(label), dataset.weights
    if dataset.has_spans:
        flags = np.bincount(dataset.cells(label).rows, flags, dataset.rows)
    if dataset.negative_factors is not None:  # a prevalence can rescale only the rows whose truth is known
        truth = dataset.cells(label).truth
        factors = np.where(truth == 0, dataset.negative_factors[label], truth == 1)
        weights = factors if weights is None else factors * weights
    return count_rows(flags, weights, periods, slicing)


def can_count_queue(decisions: Decisions) -> bool:
    """Say whether the rows that go to review can be counted.

    With several labels, they cannot in a summary, which has no rows. Nor can they with a prevalence for each label,
    because a row then has a different weight for each label.
    """
    return len(decisions.dataset.names) == 1 or can_count_rows(decisions.dataset)


def is_queued(decisions: Decisions, labels: Sequence[int]) -> Array:
    """Return a mask of the rows that any of `labels` sends to review."""
    queued = np.zeros(decisions.dataset.rows, bool)
    flag_cuts, review_cuts = decisions.row_cuts(), decisions.row_cuts(REVIEW)
    for label in labels:
        queued |= rows_in_review(decisions.dataset, flag_cuts, review_cuts, label)
    return queued


def rows_of_a_share(
    decisions: Decisions, counted_rows: Array, rates: FlagRates, labels: Sequence[int]
) -> tuple[Array, float]:
    """Return the effective sample size of the share of rows in a mask: in each window, and on the tuning rows.

    It is at most that of the labels' flag rates. It is less if the `counted_rows` are heavier than the flagged ones,
    or more alike within their groups, and the tuning rows are assumed to have lost the same share.
    """
    dataset, (rows_now, rows_then) = decisions.dataset, rates.fewest_rows(labels)
    if dataset.weights is None and dataset.group_of_row is None:
        return rows_now, rows_then
    measured = effective_size_of_share(counted_rows, dataset.row_weights(), dataset.group_of_row)
    kept = min(measured / max(rows_now[ALL_ROWS], 1), 1)
    return rows_now * kept, rows_then * kept


def count_rows(values: Array, weights: Array | None, periods: Periods | None, slicing: Slicing | None) -> RowCount:
    """Sum `values`, which has one number for each row, within each window and slice, using the rows' `weights`.

    Slice 0 holds the rows that belong to no named slice.
    """
    values = values if weights is None else values * weights
    if periods is None and slicing is None:
        return RowCount(np.atleast_2d(values.sum()), np.atleast_2d(len(values) if weights is None else weights.sum()))
    windows = len(periods.starts) + 1 if periods else 1
    slices = len(slicing.names) + 1 if slicing else 1
    buckets = (periods.of_row + 1 if periods else 0) * slices + (slicing.of_row if slicing else 0)
    tables = [np.bincount(buckets, summed, windows * slices).reshape(windows, slices) for summed in (values, weights)]
    for table in tables:
        table[ALL_ROWS] = table.sum(axis=0)
    return RowCount(*tables)


def label_records(decisions: Decisions, chosen: Thresholds) -> list[LabelRecord]:
    """Return what the file records about each of the dataset's labels, in the dataset's order."""
    return [chosen.record.labels[place] for place in decisions.places]


def baselines_of(chosen: Thresholds, places: Array) -> list[Histogram | None]:
    """Return the baseline (the histogram from tuning) of each label. `places` are the labels' indices in `chosen`.

    An entry is None if the file has no usable baseline, or if the threshold has been edited since tuning.
    """
    thresholds = list(chosen.thresholds.values())
    return [_baseline(chosen, place, thresholds[place]) for place in places.tolist()]


def _baseline(chosen: Thresholds, place: int, threshold: float) -> Histogram | None:
    record, settings = chosen.record.labels[place], chosen.record.settings
    if record.edited:
        return None
    if record.histogram is None:
        if settings.weight is not None:  # the four counts are unweighted
            return None
        prevalence = settings.prevalence
        if isinstance(prevalence, Mapping):
            prevalence = prevalence.get(chosen.names[place], prevalence.get("*"))
        return _baseline_from_counts(record.tuned_on, threshold, prevalence)
    try:
        histogram = Histogram.from_record(record.histogram)
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"the histogram of {quoted(chosen.names[place])} is damaged ({error}). Tune again to write a new file."
        ) from None
    return histogram if math.isclose(histogram.threshold, threshold, rel_tol=1e-9) else None


def _baseline_from_counts(tuned_on: TunedOn, threshold: float, prevalence: object) -> Histogram | None:
    """Make a baseline with two bins, unflagged and flagged, for a file that has the four counts but no histogram.

    The counts are reweighted to match `prevalence`, if it is a valid share. Returns None if all counts are 0.
    """
    tp, fp, fn, tn = (max(float(count), 0) for count in tuned_on.counts)
    negatives, positives = np.array([tn, fp]), np.array([fn, tp])
    if not (rows := tp + fp + fn + tn):
        return None
    if isinstance(prevalence, float) and 0 < prevalence < 1 and positives.any() and negatives.any():
        positive_weight, negative_weight = prevalence / (tp + fn), (1 - prevalence) / (tn + fp)
        negatives, positives = negatives * negative_weight, positives * positive_weight
        rows = 1 / max(positive_weight, negative_weight)
    return Histogram(FLAGGED_OR_NOT, np.zeros(2), negatives, positives, rows, threshold)
