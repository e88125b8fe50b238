"""The counts and metrics of every label, for all rows and for each slice.

They are kept as one array for each metric, so that ten thousand labels cost little more than ten.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.caching import cached_per_object
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.data.score_levels import flagged_levels, levels_of
from cutline.data.slicing import Slicing
from cutline.measures.counts import Counts, wilson
from cutline.measures.metrics import ACCURACY, AREA_KEYS, FLAGGED, metric_named, reported_metrics
from cutline.rule.rule import FLAG, OVERALL, REVIEW
from cutline.stats.areas import area_intervals
from cutline.stats.intervals import CountsWithVariance
from cutline.stats.missing_truth import flagged_of_all_rows, unsupported
from cutline.tuning.metrics_at_cuts import MetricsAtCuts

Columns = dict[str, Array | Sequence[Any]]  # one value for each label, under its key in JSON and CSV

# Users' scripts rely on the column positions of these metrics, so the column of any other metric is put last.
KEYS_WITH_A_FIXED_PLACE = frozenset(
    ("precision", "recall", "f1", "specificity", "npv", "fpr", "mcc", "flagged", "accuracy", *AREA_KEYS)
)


@dataclass(frozen=True, eq=False)
class LabelMetrics:
    """Every label's counts and metrics on one set of rows. Arrays have shape (labels,) unless stated.

    Attributes:
        names: The labels.
        thresholds: Each label's threshold. It is NaN if these rows do not all use the same threshold.
        counts: The weighted counts.
        true_negatives: One array, under the key "tn" (or "token_tn" for spans). It is empty if they cannot be counted.
        values: Each reported metric, by its key. A share is 0 if its denominator is 0, and an undefined area is NaN.
        intervals: The 95% interval of each metric, of shape (2, labels). It is empty unless intervals were asked for.
        unsupported: By label index, the keys of the metrics that are biased because a row's score influenced whether it
            was given a truth.
        area_errors: For a summary, the largest possible errors of ROC-AUC and average precision, of shape (2, labels).
        flagged_levels: If the scores take only a few values, the flagged values in words, such as "6 or more".
        by_amount: The counts with each positive weighted by its amount, if there are amounts.
        review: If the rule has review thresholds, four more columns: the review threshold, the numbers of positives and
            of negatives in review, and the number of positives that are neither flagged nor reviewed.
    """

    names: Sequence[str]
    thresholds: Array
    counts: Counts
    true_negatives: Mapping[str, Array]
    values: Mapping[str, Array]
    intervals: Mapping[str, Array] = field(default_factory=dict)
    unsupported: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    area_errors: Array | None = None
    flagged_levels: Sequence[str | None] | None = None
    by_amount: Counts | None = None
    review: Columns = field(default_factory=dict)

    @classmethod
    def of(cls, decisions: Decisions, with_intervals: bool = False) -> "LabelMetrics":
        """Measure every label on all rows."""
        dataset, counts, cuts = decisions.dataset, decisions.counts, decisions.row_cuts()
        values = _values_from_counts(dataset, counts)
        if FLAGGED.key in values:  # rows with no truth count too
            values[FLAGGED.key] = flagged_of_all_rows(dataset, cuts, values[FLAGGED.key])
        values.update(zip(AREA_KEYS, dataset.areas, strict=True))
        lacking = unsupported(dataset, cuts)
        levels = (
            flagged_levels(dataset.unweighted, label, decisions.cuts[label]) for label in range(len(dataset.names))
        )
        return cls(
            names=dataset.names,
            thresholds=decisions.thresholds,
            counts=counts,
            true_negatives=dataset.true_negatives(cuts, counts),
            values=values,
            intervals=_blanked(_intervals(decisions, values), lacking) if with_intervals else {},
            unsupported=lacking,
            area_errors=dataset.area_errors,
            flagged_levels=None if levels_of(dataset.unweighted) is None else list(levels),
            by_amount=MetricsAtCuts.of(decisions).by_amount,
            review=_review_columns(decisions, lacking) if decisions.rule.has_review else {},
        )

    def known_values(self, key: str) -> Array:
        """Return each label's value of the metric `key` for display, with NaN where it is undefined (0/0) or biased."""
        values = np.where(metric_named(key).is_undefined(self.counts), np.nan, self.values[key])
        values[[label for label, keys in self.unsupported.items() if key in keys]] = np.nan
        return values

    @property
    def count_columns(self) -> Columns:
        """The number of positives, and the four counts."""
        counts = self.counts
        return {"support": counts.support, "tp": counts.tp, "fp": counts.fp, "fn": counts.fn, **self.true_negatives}

    def _first_columns(self) -> Columns:
        columns: Columns = {"name": self.names, "threshold": self.thresholds, **self.count_columns}
        columns |= {key: values for key, values in self.values.items() if key in KEYS_WITH_A_FIXED_PLACE}
        if self.area_errors is not None:
            columns |= {f"{key}_error": errors for key, errors in zip(AREA_KEYS, self.area_errors, strict=True)}
        if self.flagged_levels is not None:
            columns["flags"] = self.flagged_levels
        if self.unsupported:
            columns["unsupported"] = [list(self.unsupported.get(label, ())) for label in range(len(self.names))]
        if self.by_amount is not None:
            columns |= {"amount_found": self.by_amount.tp, "amount_missed": self.by_amount.fn}
        return columns | self.review

    def _last_columns(self) -> Columns:
        return {key: values for key, values in self.values.items() if key not in KEYS_WITH_A_FIXED_PLACE}

    def to_dicts(self, extra: Columns | None = None) -> list[dict[str, Any]]:
        """Return one dictionary for each label, for JSON. `extra` holds further columns, such as the verdicts."""
        columns = self._first_columns() | (extra or {})
        if self.intervals:
            columns["intervals"] = _as_dicts({key: _pairs(ends) for key, ends in self.intervals.items()})
        return _as_dicts(columns | self._last_columns())

    def flat_columns(self, extra: Columns | None = None) -> Columns:
        """Return the same as `to_dicts`, for a data frame. An interval is two columns, KEY_low and KEY_high."""
        last = self._last_columns()
        columns = self._first_columns() | (extra or {})
        for key, (low, high) in self.intervals.items():
            (last if key in last else columns).update({f"{key}_low": low, f"{key}_high": high})
        return columns | last


def nan_as_none(values: Array) -> list[Any]:
    """Return an array as a list for JSON, which has no NaN."""
    listed: list[Any] = values.tolist()
    if values.dtype.kind == "f" and math.isnan(sum(listed)):  # the quickest test for a short array
        return [None if math.isnan(value) else value for value in listed]
    return listed


def _as_dicts(columns: Columns) -> list[dict[str, Any]]:
    """Convert a dictionary of columns to a list with one dictionary for each label."""
    lists = [nan_as_none(values) if isinstance(values, np.ndarray) else values for values in columns.values()]
    rows = zip(*lists, strict=True)
    return list(map(dict, map(zip, repeat(columns), rows)))


def _pairs(ends: Array) -> list[list[float] | None]:
    """Convert intervals of shape (2, labels) to a [low, high] list for each label, or None where they are NaN."""
    return [None if math.isnan(pair[0]) else pair for pair in ends.T.tolist()]


def _values_from_counts(dataset: Dataset, counts: Counts) -> dict[str, Array]:
    values = {metric.key: metric.of(counts) for metric in reported_metrics(dataset.has_negatives)}
    return values | {ACCURACY.key: dataset.accuracy(counts)}


def _intervals(decisions: Decisions, values: Mapping[str, Array]) -> dict[str, Array]:
    """Return each metric's 95% intervals, of shape (2, labels), by the metric's key. `values` has the metrics."""
    dataset = decisions.dataset
    evidence = CountsWithVariance.of(dataset, decisions.row_cuts())
    intervals = {metric.key: evidence.interval(metric) for metric in reported_metrics(dataset.has_negatives)}
    if FLAGGED.key in intervals:  # rows with no truth count too, which narrows it
        trials = evidence.effective_trials(FLAGGED) * _rows_per_row_with_truth(dataset)
        intervals[FLAGGED.key] = np.array(wilson(trials * values[FLAGGED.key], trials))
    return intervals | dict(zip(AREA_KEYS, area_intervals(dataset), strict=True))


def _rows_per_row_with_truth(dataset: Dataset) -> Array | float:
    """Return, for each label, the number of all rows divided by the number of rows whose truth is known.

    The result is 1 for a summary, and if the negatives are reweighted to another prevalence.
    """
    if not dataset.has_rows or dataset.negative_factors is not None:
        return 1.0
    ranking = dataset.unweighted.ranking
    return np.asarray(dataset.rows / np.maximum(ranking.positives.total + ranking.negatives.total, 1))


def _blanked(intervals: Mapping[str, Array], keys_by_label: Mapping[int, tuple[str, ...]]) -> dict[str, Array]:
    """Return a copy of the intervals, with NaN for the given metrics of the given labels."""
    blanked = {key: np.array(ends, np.float64) for key, ends in intervals.items()}
    for label, keys in keys_by_label.items():
        for key in blanked.keys() & keys:
            blanked[key][:, label] = np.nan
    return blanked


def _review_columns(decisions: Decisions, lacking: Mapping[int, tuple[str, ...]]) -> Columns:
    flagged, caught = decisions.counts, decisions.counts_with_review
    return {
        "review_threshold": decisions.rule.thresholds[OVERALL, REVIEW],
        "review_positives": caught.tp - flagged.tp,
        "review_negatives": caught.fp - flagged.fp,
        "missed": [None if label in lacking else count for label, count in enumerate(caught.fn.tolist())],
    }


@cached_per_object
def mean_areas(dataset: Dataset) -> dict[str, dict[str, float | None]]:
    """Return the "macro" and "weighted" averages of ROC-AUC and average precision, skipping undefined values."""
    means: dict[str, dict[str, float | None]] = {"macro": {}, "weighted": {}}
    for key, values in zip(AREA_KEYS, dataset.areas, strict=True):
        defined = ~np.isnan(values)
        known, support = values[defined], dataset.ranking.positives.total[defined]
        means["macro"][key] = float(known.mean()) if len(known) else None
        means["weighted"][key] = float((known * support).sum() / support.sum()) if len(known) else None
    return means


class SliceResult(NamedTuple):
    """The metrics of one slice. The slice named "" holds the rows that are in no other."""

    name: str
    rows: int
    labels: LabelMetrics


@dataclass(frozen=True, eq=False)
class SliceMetrics:
    """The counts of every label in every slice. Slice 0 holds the rows that are in none of `slicing.names`."""

    decisions: Decisions
    slicing: Slicing

    @cached_property
    def rows(self) -> Array:
        """The number of rows in each slice."""
        return np.bincount(self.slicing.of_row, minlength=len(self.slicing.names) + 1)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name of each slice."""
        return ("", *self.slicing.names)

    @cached_property
    def evidence(self) -> list[CountsWithVariance]:
        """For each label, its counts in each slice, with the variances from which intervals are computed."""
        dataset, cuts = self.decisions.dataset, self.decisions.row_cuts()
        labels = range(len(dataset.names))
        return [
            CountsWithVariance.by_slice(dataset, cuts, self.slicing.of_row, len(self.rows), label) for label in labels
        ]

    @cached_property
    def counts(self) -> Counts:
        """The counts, of shape (slices, labels)."""
        by_outcome = zip(*(of_label.counts for of_label in self.evidence), strict=True)
        return Counts(*(np.stack(counts, axis=1) for counts in by_outcome))

    def flagged_shares(self) -> Array:
        """Return the flagged shares, of shape (slices, labels). Rows with no truth count too."""
        dataset, cuts = self.decisions.dataset, self.decisions.row_cuts()
        return flagged_of_all_rows(dataset, cuts, FLAGGED.of(self.counts), self.slicing.of_row)

    def _thresholds(self, number: int) -> Array:
        """Return each label's threshold in the slice with the index `number`, or NaN if its rows use several."""
        rule_slices = self.decisions.slice_of_row
        if rule_slices is None:
            return self.decisions.thresholds
        used = self.decisions.rule.thresholds[np.unique(rule_slices[self.slicing.of_row == number]), FLAG]
        return np.where((used == used[0]).all(axis=0), used[0], np.nan)

    def results(self) -> list[SliceResult]:
        """Return the metrics of each slice that has rows, with intervals. The largest slice comes first."""
        dataset = self.decisions.dataset
        intervals = {  # each of shape (2, slices, labels)
            metric.key: np.stack([of_label.interval(metric) for of_label in self.evidence], axis=-1)
            for metric in reported_metrics(dataset.has_negatives)
        }
        flagged, lacking = self.flagged_shares(), unsupported(dataset, self.decisions.row_cuts())
        # In a slice, the interval of the flagged share uses only the rows with truth, so it would be biased too.
        without_interval = {label: (*keys, FLAGGED.key) for label, keys in lacking.items()}

        def result_of(number: int) -> SliceResult:
            counts = self.counts[number]
            values = _values_from_counts(dataset, counts)
            if FLAGGED.key in values:
                values[FLAGGED.key] = flagged[number]
            labels = LabelMetrics(
                names=dataset.names,
                thresholds=self._thresholds(number),
                counts=counts,
                true_negatives={"tn": counts.tn} if dataset.has_negatives else {},
                values=values,
                intervals=_blanked({key: ends[:, number] for key, ends in intervals.items()}, without_interval),
                unsupported=lacking,
            )
            return SliceResult(self.names[number], int(self.rows[number]), labels)

        largest_first = np.argsort(-self.rows, kind="stable")
        return [result_of(number) for number in largest_first.tolist() if self.rows[number]]
