"""The value of any metric that a goal names, and the share of rows sent to review, at given cuts.

Tuning, `evaluate` and `check` all measure through these classes, so they agree on amounts, on spans and on rows
without truth.
"""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.data.cells import RowCuts
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.measures.counts import Counts, ratio
from cutline.measures.joint_metrics import JointMetric
from cutline.measures.metrics import FLAGGED, PRECISION, RECALL, Metric
from cutline.rule.rule import FLAG, REVIEW
from cutline.stats.joint_counts import JointCounts, can_count_rows
from cutline.stats.missing_truth import flagged_of_all_rows, unsupported
from cutline.tuning.goals import Goal


@dataclass(frozen=True, eq=False)
class MetricsAtCuts:
    """Computes any metric for one dataset at one set of cuts, for each label or averaged over labels.

    A metric that the data cannot measure is NaN. Without truth, only the flagged share can be measured. If a label has
    truth mainly for its high-scoring rows, most of the label's metrics are NaN too.

    Attributes:
        dataset: The rows that are measured.
        cuts: The cut of each label, which may differ from row to row.
        counts: The confusion counts of each label at those cuts.
        known_by_amount: The value of `by_amount`, if it is not to be counted on these rows.
    """

    dataset: Dataset
    cuts: RowCuts
    counts: Counts
    known_by_amount: Counts | None = None

    @classmethod
    def of(cls, decisions: Decisions, level: int = FLAG) -> "MetricsAtCuts":
        """Measure a rule's decisions. At the level `REVIEW`, what goes to review counts as flagged."""
        counts = decisions.counts if level == FLAG else decisions.counts_with_review
        return cls(decisions.dataset, decisions.row_cuts(level), counts)

    @cached_property
    def by_amount(self) -> Counts | None:
        """The counts with each positive weighted by its amount, or None if the rows have no amounts."""
        if self.dataset.amounts is None or self.known_by_amount is not None:
            return self.known_by_amount
        if self.cuts.line_of_row is None:
            return self.dataset.ranking_by_amount.counts(self.cuts.table[0])
        return self.dataset.tally(self.cuts, np.zeros(self.dataset.rows, np.int64), 1, by_amount=True)[0]

    @cached_property
    def of_rows(self) -> Counts:
        """`counts`, adjusted so that each label's four counts add up to the number of rows.

        Only spans need the adjustment, because they have no true negatives to count. Per-row metrics, such as the
        flagged share and the cost, divide by this total.
        """
        return self.dataset.with_rows_as_total(self.counts)

    @cached_property
    def joint(self) -> JointCounts:
        """The decisions of all labels together."""
        return JointCounts(self.dataset, self.cuts, self.counts)

    @cached_property
    def _unsupported(self) -> dict[int, tuple[str, ...]]:
        """For each label whose rows with truth are a biased sample, the keys of the metrics that this bias spoils."""
        return unsupported(self.dataset, self.cuts)

    def unmeasurable_labels(self, metric: Metric) -> list[int]:
        """Return the labels for which `metric` cannot be measured, because truth is missing or depends on the score."""
        if not metric.needs_truth:
            return []
        if not self.dataset.has_truth:
            return list(range(len(self.dataset.names)))
        needs_all_rows = metric.truth_needed == "all"
        return [label for label, keys in self._unsupported.items() if needs_all_rows or metric.key in keys]

    def by_label(self, metric: Metric) -> Array:
        """Return the metric for each label. For a joint metric, every label has the value of all together."""
        if isinstance(metric, JointMetric):
            return np.full(len(self.dataset.names), self.joint.value(metric))
        values = np.array(metric.of(self.of_rows, self.by_amount), np.float64)
        if metric == FLAGGED:
            return flagged_of_all_rows(self.dataset, self.cuts, values)
        values[self.unmeasurable_labels(metric)] = np.nan
        return values

    def micro(self, metric: Metric, labels: Array) -> float:
        """Return the metric of these labels' counts added together."""
        return float(metric.of(self.counts[labels].sum())) if self._can_measure(metric, labels) else np.nan

    def macro(self, metric: Metric, labels: Array) -> float:
        """Return the mean of these labels' values. For a cost, it is their sum."""
        return float(metric.over_labels(self.by_label(metric)[self.averaged(labels)]))

    def over_labels(self, goal: Goal, metric: Metric, labels: Array) -> float:
        """Return one of the goal's metrics for these labels together, averaged in the way that the goal asks for."""
        if isinstance(metric, JointMetric):
            return self.joint.value(metric)
        return self.micro(metric, labels) if goal.micro_averages(metric) else self.macro(metric, labels)

    def averaged(self, labels: Array) -> Array:
        """Return the subset of `labels` that a macro average includes, or all of `labels` if that subset is empty."""
        counted = labels[self.dataset.in_macro(self.counts)[labels]]
        return np.asarray(counted if len(counted) else labels)

    def without_a_model(self, metric: Metric, labels: Array) -> float | None:
        """Return the cost with no model, where each label flags every row or none, whichever is cheaper.

        The cost is summed over `labels`. Other metrics have no such baseline, and give None.
        """
        values = metric.without_a_model(self.of_rows, self.by_amount)
        if values is None:
            return None
        return float(metric.over_labels(values[labels])) if self._can_measure(metric, labels) else np.nan

    def _can_measure(self, metric: Metric, labels: Array) -> bool:
        return not np.isin(self.unmeasurable_labels(metric), labels).any()


def rows_in_review(dataset: Dataset, flag_cuts: RowCuts, review_cuts: RowCuts, label: int | None = None) -> Array:
    """Return a mask of the rows that `label` sends to review. If `label` is None, any label may send a row."""
    dataset.need_rows("A list of the rows in review")
    queued = np.zeros(dataset.rows, bool)
    for index in range(len(dataset.names)) if label is None else [label]:
        cells = dataset.cells(index)
        is_queued = dataset.flags(review_cuts, index, cells) & ~dataset.flags(flag_cuts, index, cells)
        queued[cells.rows[is_queued]] = True
    return queued


@dataclass(frozen=True)
class Review:
    """The effect of the review thresholds, over all labels. A value is None if the data cannot measure it.

    Attributes:
        automatic: The share of rows that are decided without a person.
        review: The share of rows that at least one label sends to a person.
        precision: The precision of what is flagged without review.
        missed, missed_share: The number and the share of positives that are neither flagged nor sent to review.
    """

    automatic: float | None
    review: float | None
    precision: float | None
    missed: float | None
    missed_share: float | None

    @classmethod
    def of(cls, decisions: Decisions) -> "Review":
        """Measure the effect of the review thresholds in `decisions`."""
        flagged, caught = MetricsAtCuts.of(decisions), MetricsAtCuts.of(decisions, REVIEW)
        return cls.between(flagged, caught, can_count_rows(decisions.dataset))

    @classmethod
    def between(cls, flagged: MetricsAtCuts, caught: MetricsAtCuts, count_rows: bool) -> "Review":
        """Measure what lies between the cuts that flag (`flagged`) and the lower cuts for review (`caught`).

        If `count_rows` is true, the share in review is counted row by row. Otherwise it is derived from the counts,
        which is possible only for data with one label.
        """
        dataset, share, missed, missed_share = flagged.dataset, None, None, None
        if count_rows:
            share = float(np.average(rows_in_review(dataset, flagged.cuts, caught.cuts), weights=dataset.row_weights()))
        elif len(dataset.names) == 1:
            share = float(caught.counts.flagged_share[0] - flagged.counts.flagged_share[0])
        precision = None if flagged.unmeasurable_labels(PRECISION) else float(flagged.counts.sum().precision)
        if not flagged.unmeasurable_labels(RECALL):
            total = caught.counts.sum()
            missed, missed_share = total.fn.item(), float(ratio(total.fn, total.support))
        return cls(None if share is None else 1 - share, share, precision, missed, missed_share)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
