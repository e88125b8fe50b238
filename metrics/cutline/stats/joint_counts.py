"""Counts all labels together at given cuts, for the metrics of `measures.joint_metrics`.

Tuning, `evaluate`, `check` and the dashboard all measure a joint metric through `JointCounts`.

A row in which some label's truth is unknown may be harmless or harmful. The averages "any" and "samples" leave it out,
except for the share of rows with any flag, which needs no truth.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cutline.arrays import Array
from cutline.caching import cached_per_object
from cutline.data.cells import RowCuts
from cutline.data.dataset import Dataset
from cutline.measures.counts import Counts
from cutline.measures.joint_metrics import ANSWERS, ANY, MICRO, SAMPLES, JointMetric
from cutline.stats.intervals import CountsWithVariance
from cutline.stats.missing_truth import labels_with_biased_truth, labels_with_unknown_truth
from cutline.stats.sample_size import design_effect, design_effect_of_units

REWEIGHTED = "it counts whole rows, and a prevalence reweights each label's rows separately. Use row weights instead"


def can_count_rows(dataset: Dataset) -> bool:
    """Return whether a share of rows can be computed over all labels, such as the share that any label flags.

    It cannot for a summary, which has no rows. It also cannot if several labels are reweighted to given prevalences,
    because a row then has a different weight for each label.
    """
    return dataset.has_rows and (len(dataset.names) == 1 or not dataset.population.shares)


def has_whole_rows(dataset: Dataset) -> bool:
    """Return whether results on this data include the averages "any" and "samples"."""
    return dataset.has_label_sets and len(dataset.names) > 1 and can_count_rows(dataset)


def why_not_measured(dataset: Dataset, metric: JointMetric) -> str | None:
    """Return why this data has no value of `metric`, as words that can follow "because", or None if it has one."""
    if metric.average == ANSWERS and not dataset.has_exclusive_labels:
        return "only a multi-class model has a coverage"
    if metric.average == ANSWERS and dataset.population.shares:
        return REWEIGHTED
    if not metric.counts_rows:
        return None
    if dataset.has_exclusive_labels:
        return "a multi-class model gives at most one answer for each row. Use micro-precision or coverage"
    if dataset.has_spans:
        return "entities are counted one by one, and not in whole rows. Use micro-precision or micro-recall"
    if not dataset.has_rows:
        return "it counts whole rows, and a summary holds only each label's counts. Open one of its shards instead"
    if not can_count_rows(dataset):
        return REWEIGHTED
    return None


@cached_per_object
def true_labels_by_row(dataset: Dataset) -> Array:
    """Return the number of true labels in each row."""
    return dataset.truth_by_row(1)


@cached_per_object
def truth_of_rows(dataset: Dataset) -> Array:
    """Return 1 for each row with some true label, 0 for one with none, and -1 if any label's truth is unknown."""
    truth = (true_labels_by_row(dataset) > 0).astype(np.int8)
    if len(labels_with_unknown_truth(dataset)):
        truth[dataset.truth_by_row(-1) > 0] = -1
    return truth


@dataclass(frozen=True, eq=False)
class JointCounts:
    """The decisions of all labels together, on one dataset at one set of cuts.

    `known_counts` are each label's counts at the cuts, if the caller has them already.
    """

    dataset: Dataset
    cuts: RowCuts
    known_counts: Counts | None = None

    def value(self, metric: JointMetric) -> float:
        """Return the metric, or NaN if this data cannot measure it. A share with a denominator of 0 is 0."""
        dataset = self.dataset
        lacks_truth = metric.needs_truth and (not dataset.has_truth or bool(labels_with_biased_truth(dataset)))
        return np.nan if lacks_truth or why_not_measured(dataset, metric) else float(metric.of(self.counts(metric)))

    def known_value(self, metric: JointMetric) -> float:
        """Return `value` for people to read: a share with a denominator of 0 is NaN too."""
        value = self.value(metric)
        return np.nan if value == 0 and metric.is_undefined(self.counts(metric)) else value

    def counts(self, metric: JointMetric) -> Counts:
        """Return the weighted counts of all rows that `metric` is computed from. Each is a single number."""
        if metric.counts_rows:
            weights = self.dataset.row_weights()
            by_row = self.by_row(metric)
            return Counts(*(np.asarray(_total(part) if weights is None else weights @ part) for part in by_row))
        by_label = self.dataset.counts(self.cuts) if self.known_counts is None else self.known_counts
        return from_summed_counts(metric, by_label.sum(), len(self.dataset.names))

    def by_row(self, metric: JointMetric) -> Counts:
        """Return what each row adds to the unweighted counts of `metric`. Each count has one value for each row."""
        dataset, nothing = self.dataset, np.zeros(self.dataset.rows, bool)
        if metric.average == MICRO:
            wrong, negatives = dataset.flags_by_row(self.cuts, truth=0), dataset.truth_by_row(0)
            return Counts.of(self._right_flags, wrong, true_labels_by_row(dataset), negatives)
        truth = truth_of_rows(dataset)
        if metric.average == SAMPLES:
            values = metric.base.of(self._of_each_row) * (truth >= 0)
            return Counts(values, nothing, (truth >= 0) - values, nothing)
        if metric.average == ANY and not metric.needs_truth:
            return Counts(nothing, self.is_flagged, nothing, ~self.is_flagged)
        flagged, is_positive, is_negative = self.is_flagged, truth == 1, truth == 0
        return Counts(flagged & is_positive, flagged & is_negative, ~flagged & is_positive, ~flagged & is_negative)

    def in_buckets(self, metric: JointMetric, buckets: Array, size: int) -> Counts:
        """Return the weighted counts of `metric` in each bucket of rows. `buckets` has each row's, below `size`."""
        return summed_in_buckets(self.by_row(metric), buckets, size, self.dataset.row_weights())

    @cached_property
    def is_flagged(self) -> Array:
        """A mask of the rows that any label flags."""
        return np.asarray(self.flags > 0)

    @cached_property
    def flags(self) -> Array:
        """The number of labels that flag each row."""
        return self.dataset.flags_by_row(self.cuts)

    @cached_property
    def _right_flags(self) -> Array:
        return self.dataset.flags_by_row(self.cuts, truth=1)

    @cached_property
    def _of_each_row(self) -> Counts:
        """The four counts of each row's own labels. They are right only where every label's truth is known."""
        positives = true_labels_by_row(self.dataset)
        return Counts.of(
            self._right_flags, self.flags - self._right_flags, positives, len(self.dataset.names) - positives
        )

    def evidence(self, metric: JointMetric) -> CountsWithVariance:
        """Return the counts of a metric whose average is `ANY`, with their variance, as a single entry."""
        truth = truth_of_rows(self.dataset) if metric.needs_truth else np.zeros(self.dataset.rows, np.int8)
        return CountsWithVariance.of_whole_rows(self.dataset, self.is_flagged, truth)

    def design_effect(self, metric: JointMetric) -> float:
        """Return how many trials of a share are worth one independent trial. A *trial* is one in its denominator.

        The decisions in one row are not independent, and neither are the rows of one group. Uneven weights add to the
        effect. A summary does not say which decisions share a row, and gives 1.
        """
        if not self.dataset.has_rows:
            return 1.0
        by_row, groups, weights = self.by_row(metric), self.dataset.group_of_row, self.dataset.weights
        by_unit = summed_in_buckets(by_row, self.dataset.every_row if groups is None else groups, self.dataset.rows)
        is_a_trial = metric.fraction(by_row)[1] > 0
        return design_effect_of_units(metric, by_unit) * (
            1.0 if weights is None else design_effect(weights[is_a_trial])
        )

    def effective_trials(self, metric: JointMetric) -> float:
        """Return the number of independent, equally weighted trials that the value of a share rests on."""
        counts = JointCounts(self.dataset.unweighted, self.cuts).counts(metric)
        return float(metric.fraction(counts)[1]) / self.design_effect(metric)


def from_summed_counts(metric: JointMetric, summed: Counts, labels: int) -> Counts:
    """Return the counts of a micro average or of the coverage, given those of all `labels` added together."""
    if metric.average != ANSWERS:
        return summed
    rows = summed.total / labels  # the sum has counted every row once for each class
    return Counts.of(0 * rows, np.minimum(summed.flagged, rows), 0, rows)


def summed_in_buckets(by_row: Counts, buckets: Array, size: int, weights: Array | None = None) -> Counts:
    """Add up each row's counts within its bucket, which is from 0 to `size` - 1."""
    return Counts(*(np.bincount(buckets, part if weights is None else part * weights, size) for part in by_row))


def _total(values: Array) -> float:
    return int(np.count_nonzero(values)) if values.dtype == bool else float(values.sum())
