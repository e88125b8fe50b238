"""The value of any metric that a goal names, and the size of the review queue, at given cuts.

Tuning, `evaluate` and `check` all measure through these classes, so they agree on amounts, on spans and on rows
without truth.
"""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset, RowCuts
from cutline.data.decisions import Decisions
from cutline.measures.counts import Counts, ratio
from cutline.measures.metrics import FLAGGED, PRECISION, RECALL, Metric
from cutline.rule.rule import FLAG, REVIEW
from cutline.stats.missing_truth import flagged_of_all_rows, unsupported
from cutline.tuning.goals import Goal


@dataclass(frozen=True, eq=False)
class MetricsAtCuts:
    """Metrics of a dataset whose counts at `cuts` are `counts`. A value that the data cannot give is NaN.

    That is so for every metric but the flagged share if there is no truth, and for most metrics of a label whose
    truth is known mainly for high scores.
    """

    dataset: Dataset
    cuts: RowCuts
    counts: Counts

    @classmethod
    def of(cls, decisions: Decisions, level: int = FLAG) -> "MetricsAtCuts":
        """Measure a rule's decisions. At the level `REVIEW`, what goes to review counts as flagged."""
        counts = decisions.counts if level == FLAG else decisions.counts_with_review
        return cls(decisions.dataset, decisions.row_cuts(level), counts)

    @cached_property
    def by_amount(self) -> Counts | None:
        """The counts with each positive weighted by its amount, or None if the rows have no amounts."""
        if self.dataset.amounts is None:
            return None
        if self.cuts.line_of_row is None:
            return self.dataset.ranking_by_amount.counts(self.cuts.table[0])
        return self.dataset.tally(self.cuts, np.zeros(self.dataset.rows, np.int64), 1, by_amount=True)[0]

    @cached_property
    def of_rows(self) -> Counts:
        """The counts with the number of rows as their total. They differ from `counts` only for spans."""
        return self.dataset.with_rows_as_total(self.counts)

    @cached_property
    def _unsupported(self) -> dict[int, tuple[str, ...]]:
        return unsupported(self.dataset, self.cuts)

    def unmeasurable_labels(self, metric: Metric) -> list[int]:
        """Return the labels for which the rows with truth cannot give this metric of all rows."""
        if not metric.needs_truth:
            return []
        if not self.dataset.has_truth:
            return list(range(len(self.dataset.names)))
        needs_all_rows = metric.truth_needed == "all"
        return [label for label, keys in self._unsupported.items() if needs_all_rows or metric.key in keys]

    def by_label(self, metric: Metric) -> Array:
        """Return the metric for each label."""
        values = np.array(metric.of(self.of_rows, self.by_amount), np.float64)
        if metric == FLAGGED:
            return flagged_of_all_rows(self.dataset, self.cuts, values)
        values[self.unmeasurable_labels(metric)] = np.nan
        return values

    def micro(self, metric: Metric, labels: Array) -> float:
        """Return the metric of these labels' counts added together."""
        return float(metric.of(self.counts[labels].sum())) if self._can_give(metric, labels) else np.nan

    def macro(self, metric: Metric, labels: Array) -> float:
        """Return the mean of these labels' values. For a cost, it is their sum."""
        return float(metric.over_labels(self.by_label(metric)[self.averaged(labels)]))

    def over_labels(self, goal: Goal, metric: Metric, labels: Array) -> float:
        """Return one of the goal's metrics for these labels together, averaged in the way that the goal asks for."""
        return self.micro(metric, labels) if goal.micro_averages(metric) else self.macro(metric, labels)

    def averaged(self, labels: Array) -> Array:
        """Return those of `labels` that count in a macro average."""
        counted = labels[self.dataset.in_macro(self.counts)[labels]]
        return np.asarray(counted if len(counted) else labels)

    def without_a_model(self, metric: Metric, labels: Array) -> float | None:
        """Return these labels' best value from flagging every row or none, or None if the metric has no such value."""
        values = metric.without_a_model(self.of_rows, self.by_amount)
        if values is None:
            return None
        return float(metric.over_labels(values[labels])) if self._can_give(metric, labels) else np.nan

    def _can_give(self, metric: Metric, labels: Array) -> bool:
        return not np.isin(self.unmeasurable_labels(metric), labels).any()


def rows_in_review(dataset: Dataset, flag_cuts: RowCuts, review_cuts: RowCuts, label: int | None = None) -> Array:
    """Return a mask of the rows that this label sends to review, or that any label does if it is None."""
    dataset.need_rows("A list of the rows in review")
    queued = np.zeros(dataset.rows, bool)
    for index in range(len(dataset.names)) if label is None else [label]:
        cells = dataset.cells(index)
        is_queued = dataset.flags(review_cuts, index, cells) & ~dataset.flags(flag_cuts, index, cells)
        queued[cells.rows[is_queued]] = True
    return queued


def can_count_rows(dataset: Dataset) -> bool:
    """Return whether a share of whole rows is defined. With a prevalence for each of several labels, it is not."""
    return dataset.has_rows and (len(dataset.names) == 1 or not dataset.population.shares)


@dataclass(frozen=True)
class Review:
    """How a review band divides the rows, over all labels. A value is None if the data cannot give it.

    Attributes:
        automatic, review: The shares of rows that are decided without a person, and that some label sends to one.
        precision: The precision of what is flagged without review.
        missed, missed_share: The number and the share of positives that pass neither cut.
    """

    automatic: float | None
    review: float | None
    precision: float | None
    missed: float | None
    missed_share: float | None

    @classmethod
    def of(cls, decisions: Decisions) -> "Review":
        """Measure the review band of a rule's decisions."""
        flagged, caught = MetricsAtCuts.of(decisions), MetricsAtCuts.of(decisions, REVIEW)
        return cls.between(flagged, caught, can_count_rows(decisions.dataset))

    @classmethod
    def between(cls, flagged: MetricsAtCuts, caught: MetricsAtCuts, count_rows: bool) -> "Review":
        """Measure the band between two sets of cuts. Unless it may `count_rows`, only a single label has a share."""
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
