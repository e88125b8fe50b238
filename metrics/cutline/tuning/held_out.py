"""The held-out estimate: what a tuning procedure scores on rows that it has not seen, with 95% intervals.

A score on the tuning rows is optimistic. So the procedure runs again without each fold of rows, and each fold is
counted at the cuts that were chosen without it. Every metric is computed from the sum of the folds' counts.

- One label's interval is computed by `stats.intervals` from the label's held-out counts.
- For an average, the labels' margins of error combine as the root of their sum of squares (Zou and Donner 2008). That
  assumes independent labels. Labels may make their mistakes on the same rows, so a bootstrap widens the interval where
  needed. It resamples *blocks*, which are the small sets of rows that each fold is made of.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset, RowCuts
from cutline.data.summary import FOLDS
from cutline.measures.counts import Z_95, Counts, ratio, wilson
from cutline.measures.metrics import FLAGGED, Cost, Metric
from cutline.progress import report
from cutline.stats.folds import RowBlocks, bootstrap_weights
from cutline.stats.intervals import CountsWithVariance
from cutline.stats.missing_truth import labels_with_unknown_truth
from cutline.stats.sample_size import effective_size
from cutline.tuning.metrics_at_cuts import MetricsAtCuts
from cutline.tuning.ranked_rows import RankedRows


def training_sets(dataset: Dataset, blocks: RowBlocks | None) -> Iterator[RankedRows]:
    """Yield the training rows of each fold, and report the progress. `blocks` is None for a summary."""
    fold_of_row = None if blocks is None else blocks.fold_of_row
    for fold, rows in enumerate(RankedRows.without_each_fold(dataset, fold_of_row)):
        report("Estimating on held-out rows", (fold + 1) / (FOLDS + 1))
        yield rows


def counts_left_out(rows: RankedRows, cuts: Array) -> Counts:
    """Return the counts of the dataset's rows that are not among `rows`, at one cut for each label."""
    return rows.dataset.ranking.counts(cuts) - rows.ranking.counts(cuts)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The cross-validated counts of a tuning: each row is counted at the cuts that were chosen without its fold.

    Attributes:
        dataset: All rows.
        blocks: The division of the rows into blocks and folds, or None for a summary, which stores its own folds.
        fold_cuts: Folds x slices x labels. The cuts that were chosen without each fold.
        slice_of_row: Each row's slice, if the cuts differ by slice.
    """

    dataset: Dataset
    blocks: RowBlocks | None
    fold_cuts: Array
    slice_of_row: Array | None = None

    @cached_property
    def cuts(self) -> RowCuts:
        """Each row's held-out cuts. A summary has no rows to assign cuts to, so use `parts` for a summary."""
        table = self.fold_cuts.reshape(-1, self.fold_cuts.shape[-1])
        if self.blocks is None:
            return RowCuts(table)
        fold_offset = self.blocks.fold_of_row * self.fold_cuts.shape[1]
        return RowCuts(table, fold_offset if self.slice_of_row is None else fold_offset + self.slice_of_row)

    @cached_property
    def parts(self) -> Counts:
        """The held-out counts, blocks x labels. For a summary they are folds x labels."""
        if self.blocks is not None:
            return self.dataset.tally(self.cuts, self.blocks.of_row, self.blocks.count)
        folds = zip(RankedRows.without_each_fold(self.dataset, None), self.fold_cuts[:, 0], strict=True)
        return Counts(*np.stack([list(counts_left_out(rows, cuts)) for rows, cuts in folds], axis=1))

    @cached_property
    def parts_by_amount(self) -> Counts | None:
        """`parts` with each positive weighted by its amount, or None if the rows have no amounts."""
        if self.blocks is None or self.dataset.amounts is None:
            return None
        return self.dataset.tally(self.cuts, self.blocks.of_row, self.blocks.count, by_amount=True)

    @cached_property
    def outcome(self) -> MetricsAtCuts:
        """The metrics of all held-out counts together."""
        return MetricsAtCuts(self.dataset, self.cuts, self.parts.sum(axis=0))


def cross_fit(dataset: Dataset, procedure: Callable[[RankedRows], Array], blocks: RowBlocks | None) -> HeldOut:
    """Cross-validate `procedure`, a function that takes training rows and returns one cut for each label."""
    return HeldOut(dataset, blocks, np.array([procedure(rows) for rows in training_sets(dataset, blocks)])[:, None])


class Estimate(NamedTuple):
    """A held-out value and its 95% interval. The value is NaN if the rows cannot give it."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Estimates:
    """Computes held-out metrics with their 95% intervals, for each label or averaged over labels.

    Attributes:
        held_out: The held-out counts.
        seed: The seed of the bootstrap.
        final: The in-sample metrics of the final cuts, which were chosen on all rows.
        constrained_labels: The labels that have constraints. A single row can decide such a label's cut, so the final
            cut may be far from the folds' cuts. The interval is therefore extended to cover the same margins of error
            around the `final` value too.
    """

    held_out: HeldOut
    seed: int
    final: MetricsAtCuts | None = None
    constrained_labels: tuple[int, ...] = ()
    _by_metric: dict[Metric, Array] = field(default_factory=dict, init=False)

    def by_label(self, metric: Metric) -> Array:
        """Return each label's estimate, as 3 (value, low, high) x labels."""
        if metric not in self._by_metric:
            values = self.held_out.outcome.by_label(metric)
            bounds = self._interval(metric, values)
            if self.final is not None and (labels := list(self.constrained_labels)):
                gap = np.nan_to_num(self.final.by_label(metric) - values)[labels]
                bounds[:, labels] += [np.minimum(gap, 0), np.maximum(gap, 0)]
            low, high = bounds.clip(*metric.limits)
            self._by_metric[metric] = np.array([values, np.minimum(low, values), np.maximum(high, values)])
        return self._by_metric[metric]

    def macro(self, metric: Metric, labels: Array) -> Estimate:
        """Estimate the mean of these labels' values. For a cost, it is their sum."""
        labels = self.held_out.outcome.averaged(labels)
        values, low, high = self.by_label(metric)[:, labels]
        value, label_weight = float(metric.over_labels(values)), metric.over_labels(np.ones(len(labels))) / len(labels)
        under, over = (label_weight * np.sqrt(((end - values) ** 2).sum()) for end in (low, high))
        return self._widened(Estimate(value, value - under, value + over), metric, labels, is_micro=False)

    def micro(self, metric: Metric, labels: Array) -> Estimate:
        """Estimate the metric of these labels' counts added together."""
        low, high = self._evidence.added_up(labels).cautious_interval(metric)[:, 0]
        estimate = Estimate(self.held_out.outcome.micro(metric, labels), low, high)
        return self._widened(estimate, metric, labels, is_micro=True)

    def bootstrap(self, metric: Metric, labels: Array, is_micro: bool) -> Array:
        """Return the micro or macro average of the metric over `labels`, with one value for each bootstrap resample."""
        if is_micro:
            return metric.of(self._draws[:, labels].sum())
        return metric.over_labels(metric.of(self._draws, self._draws_by_amount)[:, labels])

    def interval_of_row_shares(self, shares: Array) -> Array:
        """Return Wilson's interval, as (low, high), for `shares`, each of which is a share of all rows.

        Weights and groups lower the effective sample size. The rows of one group are assumed to be fully correlated.
        """
        dataset = self.held_out.dataset
        trials, weights, groups = float(dataset.rows), dataset.weights, dataset.group_of_row
        if weights is not None or groups is not None:
            trials = effective_size(np.ones(dataset.rows) if weights is None else weights, groups)
        return np.array(wilson(shares * trials, trials))

    @cached_property
    def _evidence(self) -> CountsWithVariance:
        """Each label's held-out counts with their variance, from which the intervals are computed."""
        dataset = self.held_out.dataset
        if dataset.weights is None and dataset.group_of_row is None:
            return CountsWithVariance.of_rows(self.held_out.outcome.counts, dataset.negative_factors)
        return CountsWithVariance.of(dataset, self.held_out.cuts)

    def _interval(self, metric: Metric, values: Array) -> Array:
        """Return each label's interval around `values`, as 2 (low, high) x labels."""
        outcome, dataset = self.held_out.outcome, self.held_out.dataset
        rows = np.maximum(outcome.of_rows.total, np.finfo(float).tiny)
        # With amounts, and for spans, the counts do not add up to the rows. So take a total's interval, and divide.
        if isinstance(metric, Cost) and (outcome.by_amount is not None or not dataset.has_negatives):
            evidence = self._evidence
            if outcome.by_amount is not None:
                evidence = CountsWithVariance.of(dataset, self.held_out.cuts, by_amount=True)
            objective = metric.objective_by_amount(ratio(evidence.counts.support, outcome.counts.support))
            return np.asarray(values - (evidence.around(objective)[::-1] - objective(evidence.counts)) / rows)
        if metric == FLAGGED and not dataset.has_negatives:
            return np.asarray(self._evidence.around(lambda counts: counts.flagged) / rows)
        bounds = self._evidence.cautious_interval(metric)
        if metric == FLAGGED and not dataset.population.shares:  # then rows without truth count too
            labels = labels_with_unknown_truth(dataset)
            bounds[:, labels] = self.interval_of_row_shares(values[labels])
        return bounds

    def _widened(self, estimate: Estimate, metric: Metric, labels: Array, is_micro: bool) -> Estimate:
        """Widen the interval of an average over `labels`, so that it also covers the bootstrap's interval."""
        value, low, high = estimate
        margin = Z_95 * self.bootstrap(metric, labels, is_micro).std() if len(labels) > 1 else 0.0
        low, high = np.clip([np.minimum(low, value - margin), np.maximum(high, value + margin)], *metric.limits)
        return Estimate(value, float(np.minimum(low, value)), float(np.maximum(high, value)))

    @cached_property
    def _block_weights(self) -> Array:
        """The weight of each block in each bootstrap resample, draws x blocks."""
        blocks, labels = self.held_out.parts.tp.shape
        return bootstrap_weights(blocks, labels, self.seed)

    @cached_property
    def _draws(self) -> Counts:
        """The counts in each bootstrap resample, draws x labels.

        A summary has no blocks to resample, so each of its counts is drawn from a Poisson distribution.
        """
        dataset, parts = self.held_out.dataset, self.held_out.parts
        if self.held_out.blocks is not None:
            return dataset.with_rows_as_total(Counts(*(self._block_weights @ part for part in parts)))
        factors = 1.0 if dataset.negative_factors is None else dataset.negative_factors
        raw_counts, rng = parts.sum(axis=0).with_negatives_times(1 / factors), np.random.default_rng(self.seed)
        drawn = (rng.poisson(np.maximum(part, 0), (len(self._block_weights), len(part))) for part in raw_counts)
        return Counts(*drawn).with_negatives_times(factors)

    @cached_property
    def _draws_by_amount(self) -> Counts | None:
        parts = self.held_out.parts_by_amount
        return None if parts is None else Counts(*(self._block_weights @ part for part in parts))
