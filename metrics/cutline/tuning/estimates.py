"""Turns the counts that `held_out` expects into estimates with 95% intervals.

- One label's interval is computed by `stats.intervals` from the label's expected counts.
- For an average, the labels' margins of error combine as the root of their sum of squares (Zou and Donner 2008). That
  assumes independent labels. Labels may make their mistakes on the same rows, so a bootstrap widens the interval where
  needed. It resamples *blocks*, which are the small sets of rows that each fold is made of.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.measures.counts import Z_95, Counts, ratio, wilson
from cutline.measures.metrics import FLAGGED, FPR, NPV, PRECISION, SPECIFICITY, Cost, Metric
from cutline.stats.folds import bootstrap_weights
from cutline.stats.intervals import CountsWithVariance
from cutline.stats.joint_counts import can_count_rows
from cutline.stats.missing_truth import labels_with_unknown_truth
from cutline.stats.sample_size import effective_size
from cutline.tuning.held_out import HeldOut, within_range
from cutline.tuning.metrics_at_cuts import MetricsAtCuts, rows_in_review

FEWEST_POSITIVES = 2  # with one, the fold that holds it out has none to tune on
FEW_FLAGS = 3  # by effective sample size
MANY_FLAGS = 100  # so many flagged rows show the precision, even if they lie in a few large groups such as images


class Estimate(NamedTuple):
    """An expected value and its 95% interval. The value is NaN if the rows cannot give it."""

    value: float
    low: float
    high: float


NO_ESTIMATE = Estimate(np.nan, np.nan, np.nan)


@dataclass(frozen=True, eq=False)
class Estimates:
    """Computes the expected metrics with their 95% intervals, for each label or averaged over labels.

    `seed` is the seed of the bootstrap.
    """

    held_out: HeldOut
    seed: int
    _by_metric: dict[Metric, Array] = field(default_factory=dict, init=False)

    def is_withheld(self, metric: Metric) -> Array:
        """Return a mask of the labels that have too few positives for an estimate of this metric.

        Rates among the negatives need no positives. Rates among all or most rows need them only if a prevalence is
        given, since the few positives then represent that share of all rows.
        """
        needs_positives = metric not in (SPECIFICITY, FPR)
        if metric in (FLAGGED, NPV) or isinstance(metric, Cost):
            needs_positives = self._has_a_prevalence
        return np.asarray((self._positives < FEWEST_POSITIVES) & needs_positives & self.held_out.dataset.has_truth)

    def is_undefined(self, metric: Metric) -> Array:
        """Return a mask of the labels for which no row is expected in the metric's denominator."""
        is_empty = metric.is_undefined(self.held_out.outcome.of_rows)
        return np.asarray(is_empty & np.isnan(self._precisions_of_few_flags) if metric == PRECISION else is_empty)

    def by_label(self, metric: Metric) -> Array:
        """Return each label's estimate, as 3 (value, low, high) x labels. It is NaN where `is_withheld`."""
        return np.where(self.is_withheld(metric), np.nan, self._of_every_label(metric))

    def macro(self, metric: Metric, labels: Array) -> Estimate:
        """Estimate the mean of these labels' values. For a cost, it is their sum.

        A label whose value the rows cannot tell counts with its value on them, and may truly have any from 0 to 1. The
        errors of such labels, and of precisions from very few flags, do not cancel out. So their margins add up whole.
        """
        labels = self.held_out.outcome.averaged(labels)
        is_withheld, certain_values = self.is_withheld(metric)[labels], self._certain_values(metric)[labels]
        if is_withheld.all() or (is_withheld.any() and isinstance(metric, Cost)):
            return NO_ESTIMATE
        (values, low, high), is_certain = self._of_every_label(metric)[:, labels], ~np.isnan(certain_values)
        values = np.where(is_certain & is_withheld, certain_values, values)
        is_unknown = (is_withheld | self.is_undefined(metric)[labels]) & ~is_certain
        low = np.select([is_certain, is_unknown], [values, 0], low)
        high = np.select([is_certain, is_unknown], [values, 1], high)
        margins = np.array([values - low, high - values])
        errs_alike = is_unknown | self._has_few_flags(metric)[labels]
        total_margins = margins[:, errs_alike].sum(axis=1) + np.sqrt((margins[:, ~errs_alike] ** 2).sum(axis=1))
        if metric == PRECISION:
            total_margins[0] = np.maximum(total_margins[0], self._share_switched_off * margins[0].sum())
        under, over = total_margins * metric.over_labels(np.ones(len(labels))) / len(labels)
        value = float(metric.over_labels(values))
        estimate = Estimate(value, value - under, value + over)
        return self._widened(estimate, metric, labels, is_micro=False)

    def micro(self, metric: Metric, labels: Array) -> Estimate:
        """Estimate the metric of these labels' counts added together.

        Under a prevalence, a label's weight in that sum follows from its positives, so every label needs enough.
        """
        if len(labels) == 1:
            return Estimate(*self.by_label(metric)[:, labels[0]].tolist())
        positives = self._positives[labels]
        if (positives.min() if self._has_a_prevalence else positives.sum()) < FEWEST_POSITIVES:
            return NO_ESTIMATE
        low, high = self.expected.of_rows.added_up(labels).cautious_interval(metric)[:, 0]
        value = self.held_out.outcome.micro(metric, labels)
        if metric == PRECISION:
            values, lows, _ = self._of_every_label(metric)[:, labels]
            flags = self.held_out.outcome.of_rows.flagged[labels]
            low = np.minimum(low, value - self._share_switched_off * ratio(flags @ (values - lows), flags.sum()))
        estimate = Estimate(value, low, high)
        return self._widened(estimate, metric, labels, is_micro=True)

    def bootstrap(self, metric: Metric, labels: Array, is_micro: bool) -> Array:
        """Return the micro or macro average of the metric over `labels`, with one value for each bootstrap resample."""
        if is_micro:
            return metric.of(self._draws[:, labels].sum())
        return metric.over_labels(metric.of(self._draws, self._draws_by_amount)[:, labels])

    @cached_property
    def effective_rows(self) -> float:
        """The effective sample size of a share of all rows. The rows of a group are assumed to be fully correlated."""
        dataset = self.held_out.dataset
        if dataset.weights is None and dataset.group_of_row is None:
            return float(dataset.rows)
        weights = np.ones(dataset.rows) if dataset.weights is None else dataset.weights
        return effective_size(weights, dataset.group_of_row)

    @property
    def _has_a_prevalence(self) -> bool:
        return bool(self.held_out.dataset.population.shares)

    @cached_property
    def _positives(self) -> Array:
        """Each label's number of positive rows, whatever their weights."""
        return np.asarray(self.held_out.dataset.unweighted.ranking.positives.total)

    @cached_property
    def in_sample(self) -> "_Evidence":
        """The counts on the tuning rows, with their variance."""
        dataset, outcome = self.held_out.dataset, self.held_out.in_sample
        if dataset.weights is None and dataset.group_of_row is None:  # the counts are then all that is needed
            of_rows = CountsWithVariance.of_rows(outcome.counts, dataset.negative_factors)
        else:
            of_rows = CountsWithVariance.of(dataset, outcome.cuts)
        by_amount = None if outcome.by_amount is None else CountsWithVariance.of(dataset, outcome.cuts, by_amount=True)
        return _Evidence(outcome, of_rows, by_amount)

    @cached_property
    def expected(self) -> "_Evidence":
        """The expected counts, with their variance."""
        held_out, outcome, by_amount = self.held_out, self.held_out.outcome, self.in_sample.by_amount
        if by_amount is not None and outcome.by_amount is not None:
            by_amount = by_amount.corrected(outcome.by_amount, held_out.corrections(by_amount=True))
        return _Evidence(outcome, self.in_sample.of_rows.corrected(outcome.counts, held_out.corrections()), by_amount)

    def _of_every_label(self, metric: Metric) -> Array:
        """Return `by_label` with nothing withheld.

        The optimism of one label is measured on a handful of rows, and may be too large. So the interval also covers
        that of the counts on the tuning rows.
        """
        if metric not in self._by_metric:
            values = self.held_out.outcome.by_label(metric)
            if metric == PRECISION:
                of_few_flags = self._precisions_of_few_flags
                values = np.where(np.isnan(values + of_few_flags), values, of_few_flags)
            intervals = [self._interval(metric, evidence) for evidence in (self.expected, self.in_sample)]
            ends = np.vstack([values, np.vstack(intervals).clip(*metric.limits)])
            self._by_metric[metric] = np.array([values, ends.min(axis=0), ends.max(axis=0)])
        return self._by_metric[metric]

    @cached_property
    def _precisions_of_few_flags(self) -> Array:
        """The precision to expect of each label that flags very few tuning rows, and NaN for the other labels.

        The folds see only a fraction of such a label's flags, and often expect exactly 0 or 1. Laplace's rule of
        succession is much nearer to the truth. It adds one true and one false flag to those on the tuning rows.
        """
        evidence = self.in_sample.of_rows
        has_few = (evidence.counts.flagged > 0) & (evidence.effective_trials(PRECISION).round(6) < FEW_FLAGS)
        has_few &= ~self.is_withheld(PRECISION)
        has_few &= self.held_out.dataset.unweighted.counts(self.held_out.cuts).flagged < MANY_FLAGS
        return np.where(has_few, PRECISION.of(evidence.counts + Counts(*evidence.unit_weights)), np.nan)

    def _interval(self, metric: Metric, evidence: "_Evidence") -> Array:
        """Return each label's interval, as 2 (low, high) x labels."""
        outcome, dataset = evidence.outcome, self.held_out.dataset
        values, rows = outcome.by_label(metric), np.maximum(outcome.of_rows.total, np.finfo(float).tiny)
        # With amounts, and for spans, the counts do not add up to the rows. So take a total's interval, and divide.
        if isinstance(metric, Cost) and (evidence.by_amount is not None or not dataset.has_negatives):
            priced = evidence.by_amount or evidence.of_rows
            objective = metric.objective_by_amount(ratio(priced.counts.support, outcome.counts.support))
            return np.asarray(values - (priced.around(objective)[::-1] - objective(priced.counts)) / rows)
        if metric == FLAGGED and not dataset.has_negatives:
            return np.asarray(evidence.of_rows.around(lambda counts: counts.flagged) / rows)
        bounds = evidence.of_rows.cautious_interval(metric)
        if metric == FLAGGED and not self._has_a_prevalence:  # then rows without truth count too
            labels = labels_with_unknown_truth(dataset)
            bounds[:, labels] = wilson(values[labels] * self.effective_rows, self.effective_rows)
        return bounds

    @cached_property
    def _share_switched_off(self) -> float:
        """The share of the cuts, over all labels and slices, that flag nothing.

        Under a bound on precision, the other cuts are partly those whose rows were lucky. The folds cannot see that,
        since they do not tune a switched-off cut again. The luck is all in one direction, and so does not cancel out.
        An averaged precision's lower margin is therefore at least this share of the labels' margins added up whole.
        """
        return float(np.mean(self.held_out.cuts.table >= self.held_out.dataset.scale.nothing))

    def _has_few_flags(self, metric: Metric) -> Array:
        """Return a mask of the labels whose precision rests on very few flags. It is all False for other metrics."""
        return np.asarray((self.expected.of_rows.effective_trials(PRECISION) < FEW_FLAGS) & (metric == PRECISION))

    def _certain_values(self, metric: Metric) -> Array:
        """Return each label's value if no rows could change it, like the recall of flagging nothing, or else NaN."""
        table, dataset = self.held_out.cuts.table, self.held_out.dataset
        positives, negatives = np.array([1.0, 2.0]), np.array([3.0, 1.0])  # any two different datasets

        def constant(share_flagged: int) -> float:
            values = metric.of(Counts.of(share_flagged * positives, share_flagged * negatives, positives, negatives))
            return np.nan if np.ptp(values) else float(values[0])

        flags_nothing = (table >= dataset.scale.nothing).all(axis=0)
        flags_everything = (table <= dataset.scale.everything).all(axis=0) & dataset.has_independent_scores
        return np.select([flags_nothing, flags_everything], [constant(0), constant(1)], np.nan)

    def _widened(self, estimate: Estimate, metric: Metric, labels: Array, is_micro: bool) -> Estimate:
        """Widen the interval of an average over `labels`, so that it also covers the bootstrap's interval."""
        value, low, high = estimate
        margin = Z_95 * self.bootstrap(metric, labels, is_micro).std() if len(labels) > 1 else 0.0
        low, high = np.clip([np.minimum(low, value - margin), np.maximum(high, value + margin)], *metric.limits)
        return Estimate(value, float(np.minimum(low, value)), float(np.maximum(high, value)))

    @cached_property
    def _block_weights(self) -> Array:
        """The weight of each block in each bootstrap resample, draws x blocks."""
        blocks, labels = self.held_out.parts().tp.shape
        return bootstrap_weights(blocks, labels, self.seed)

    def _resampled(self, parts: Counts) -> Counts:
        """Add up `parts` (blocks x labels) for each bootstrap resample."""
        return within_range(Counts(*(self._block_weights @ part for part in parts)))

    @cached_property
    def _draws(self) -> Counts:
        """The counts in each bootstrap resample, draws x labels.

        A summary has no blocks to resample, so each of its counts is drawn from a Poisson distribution.
        """
        dataset, parts = self.held_out.dataset, self.held_out.parts()
        if self.held_out.blocks is not None:
            return dataset.with_rows_as_total(self._resampled(parts))
        factors = 1.0 if dataset.negative_factors is None else dataset.negative_factors
        raw_counts, rng = parts.sum(axis=0).with_negatives_times(1 / factors), np.random.default_rng(self.seed)
        drawn = (rng.poisson(np.maximum(part, 0), (len(self._block_weights), len(part))) for part in raw_counts)
        return Counts(*drawn).with_negatives_times(factors)

    @cached_property
    def _draws_by_amount(self) -> Counts | None:
        return None if self.held_out.dataset.amounts is None else self._resampled(self.held_out.parts(by_amount=True))


class _Evidence(NamedTuple):
    """Some metrics, with the variance of their counts. In `by_amount`, each positive is weighted by its amount."""

    outcome: MetricsAtCuts
    of_rows: CountsWithVariance
    by_amount: CountsWithVariance | None


def share_in_review(flagged: Estimates, caught: Estimates) -> Estimate:
    """Estimate the share of rows that any label sends to review.

    `flagged` is for the cuts that flag, and `caught` for the lower cuts that send rows to review.
    """
    upper, lower, dataset = flagged.held_out, caught.held_out, flagged.held_out.dataset
    if len(dataset.names) == 1 and (dataset.negative_factors is not None or not dataset.has_rows):
        if flagged.is_withheld(FLAGGED)[0]:
            return NO_ESTIMATE
        counts, queued = upper.outcome.counts, lower.outcome.counts - upper.outcome.counts
        in_review = within_range(Counts.of(queued.tp, queued.fp, counts.support, counts.negatives))
        evidence = replace(flagged.in_sample.of_rows, counts=in_review).with_typical_units()
        share, trials = in_review.flagged_share[0], evidence.effective_trials(FLAGGED)[0]
    elif can_count_rows(dataset):
        cuts_by_fold = zip(upper.cuts_by_fold, lower.cuts_by_fold, strict=True)
        by_fold = np.array([rows_in_review(dataset, *cuts) for cuts in cuts_by_fold])
        by_row = rows_in_review(dataset, upper.cuts, lower.cuts) + upper.correction(by_fold, dataset.every_row)
        share, trials = np.average(by_row, weights=dataset.row_weights()).clip(0, 1), flagged.effective_rows
    else:
        return NO_ESTIMATE
    return Estimate(float(share), *map(float, wilson(share * trials, trials)))
