"""Held-out figures with their 95% intervals, for each label and for many together."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cutline.arrays import Array
from cutline.measures.counts import Z_95, Counts, ratio, wilson
from cutline.stats.intervals import SHARES, CountsWithVariance
from cutline.stats.missing_truth import labels_with_unknown_truth
from cutline.tuning.goal_figures import Cost, Figure, with_rows_as_total
from cutline.tuning.goals import Goal
from cutline.tuning.held_out import HeldOut, resampling
from cutline.tuning.outcome import MetricsAtCuts


@dataclass(frozen=True, eq=False)
class Estimates:
    """Each comes as (value, low, high) along a first axis; NaN where the rows cannot give it.

    A cut under a floor sits on one row, and so may lie well apart from the folds' cuts. For the labels `under_floors`
    the interval therefore also reaches as far as it would about `returned`, the outcome of the cuts that are shipped.
    """

    held_out: HeldOut
    seed: int
    returned: MetricsAtCuts | None = None
    under_floors: tuple[int, ...] = ()

    def _evidence(self, by_amount: bool) -> CountsWithVariance:
        dataset = self.held_out.dataset
        if dataset.weights is None and dataset.group_of_row is None and not by_amount:
            return CountsWithVariance.of_rows(self.held_out.outcome.counts, dataset.negative_factors)
        return CountsWithVariance.of(dataset, self.held_out.cuts, by_amount)

    @cached_property
    def evidence(self) -> CountsWithVariance:
        return self._evidence(by_amount=False)

    @cached_property
    def _known(self) -> dict[Figure, Array]:
        return {}

    def by_label(self, figure: Figure) -> Array:
        if figure not in self._known:
            values = self.held_out.outcome.by_label(figure)
            bounds = self._interval(figure, values)
            if self.returned is not None and (labels := list(self.under_floors)):
                apart = np.nan_to_num(self.returned.by_label(figure) - values)[labels]
                bounds[:, labels] += [np.minimum(apart, 0), np.maximum(apart, 0)]
            low, high = bounds.clip(*figure.limits)
            self._known[figure] = np.array([values, np.minimum(low, values), np.maximum(high, values)])
        return self._known[figure]

    def _interval(self, figure: Figure, values: Array) -> Array:
        outcome, dataset = self.held_out.outcome, self.held_out.dataset
        rows = np.maximum(outcome.of_rows.total, np.finfo(float).tiny)
        if isinstance(figure, Cost) and (outcome.by_amount is not None or not dataset.has_negatives):
            evidence = self.evidence if outcome.by_amount is None else self._evidence(by_amount=True)
            merit = figure.staked_merit(ratio(evidence.counts.support, outcome.counts.support))
            return np.asarray(values - (evidence.around(merit)[::-1] - merit(evidence.counts)) / rows)
        if figure.key == "flagged" and not dataset.has_negatives:
            return np.asarray(self.evidence.around(lambda counts: counts.flagged) / rows)
        bounds = _interval_of(self.evidence, figure)
        if (
            figure.key == "flagged"
            and not dataset.population.shares
            and len(gaps := labels_with_unknown_truth(dataset))
        ):
            bounds[:, gaps] = self.of_rows(values[gaps])[1:]
        return bounds

    def of_rows(self, shares: Array) -> Array:
        """For shares of all rows. A group counts as one row, and uneven weights as Kish has it."""
        dataset = self.held_out.dataset
        weights, units = dataset.weights, float(dataset.rows)
        if dataset.group_of_row is not None:
            weights = np.bincount(dataset.group_of_row, weights)
        if weights is not None:
            units = float(weights.sum() ** 2 / (weights**2).sum())
        return np.array([shares, *wilson(shares * units, units)])

    @cached_property
    def _times(self) -> Array:
        blocks, labels = self.held_out.parts.tp.shape
        return resampling(blocks, labels, self.seed)

    @cached_property
    def draws(self) -> Counts:
        """Bootstrap draws x labels. Blocks are resampled; a summary's counts vary as Poisson ones do."""
        dataset, parts = self.held_out.dataset, self.held_out.parts
        if self.held_out.blocks is not None:
            return with_rows_as_total(dataset, Counts(*(self._times @ part for part in parts)))
        factors = 1.0 if dataset.negative_factors is None else dataset.negative_factors
        counted, rng = parts.sum(axis=0).with_negatives_times(1 / factors), np.random.default_rng(self.seed)
        drawn = (rng.poisson(np.maximum(part, 0), (len(self._times), len(part))) for part in counted)
        return Counts(*drawn).with_negatives_times(factors)

    @cached_property
    def _staked_draws(self) -> Counts | None:
        parts = self.held_out.parts_by_amount
        return None if parts is None else Counts(*(self._times @ part for part in parts))

    def drawn(self, figure: Figure, labels: Array, pooled: bool) -> Array:
        """The figure of these labels together, in each draw."""
        if pooled:
            return figure.of(self.draws[:, labels].sum())
        return figure.of_all(figure.of(self.draws, self._staked_draws)[:, labels])

    def of_all(self, goal: Goal, figure: Figure, labels: Array) -> Array:
        return self.micro(figure, labels) if goal.pools(figure) else self.macro(figure, labels)

    def macro(self, figure: Figure, labels: Array) -> Array:
        """The labels' own margins add in squares (Zou and Donner 2008)."""
        labels = self.held_out.outcome.averaged(labels)
        values, low, high = self.by_label(figure)[:, labels]
        value, each = figure.of_all(values), figure.of_all(np.ones(len(labels))) / len(labels)
        under, over = (each * np.sqrt(((end - values) ** 2).sum()) for end in (low, high))
        return self._widened(figure, labels, False, np.array([value, value - under, value + over]))

    def micro(self, figure: Figure, labels: Array) -> Array:
        own = self.evidence
        counts = Counts(*(part[labels].sum(keepdims=True) for part in own.counts))
        products, heft = (
            own.products[labels].sum(axis=0, keepdims=True),
            own.heft[:, labels].mean(axis=1, keepdims=True),
        )
        low, high = _interval_of(replace(own, counts=counts, products=products, heft=heft), figure)[:, 0]
        return self._widened(figure, labels, True, np.array([self.held_out.outcome.pooled(figure, labels), low, high]))

    def _widened(self, figure: Figure, labels: Array, pooled: bool, estimate: Array) -> Array:
        """Labels that share their rows err together, which only the bootstrap sees."""
        value, low, high = estimate
        margin = Z_95 * self.drawn(figure, labels, pooled).std() if len(labels) > 1 else 0.0
        ends = np.array([np.minimum(low, value - margin), np.maximum(high, value + margin)]).clip(*figure.limits)
        return np.array([value, np.minimum(ends[0], value), np.maximum(ends[1], value)])


def _interval_of(evidence: CountsWithVariance, figure: Figure) -> Array:
    """The wider of two. The variance that uneven weights show is too low whenever no heavy row fell in a count, so
    the other takes each count to hold rows of the typical weight (Kish 1965). For plain rows they are one."""
    typical = replace(evidence, products=(np.array(list(evidence.counts)) * evidence.heft).T[:, :, None] * np.eye(4))
    has_its_own = figure.key in (*SHARES, "f1", "mcc")
    seen, kish = (one.interval(figure.key) if has_its_own else one.around(figure.of) for one in (evidence, typical))
    return np.array([np.minimum(seen[0], kish[0]), np.maximum(seen[1], kish[1])])
