"""95% intervals for the metrics at given thresholds. docs/metrics.md describes the method.

A share gets Wilson's interval on its effective number of trials. That is the number of independent, equally weighted
rows that would vary as much as these rows do (Korn and Graubard 1998). For plain rows it is the count itself.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset, RowCuts
from cutline.measures.counts import FN, FP, TN, TP, Z_95, Counts, outcome_of, ratio, wilson
from cutline.measures.metrics import JACCARD, Formula, Metric
from cutline.stats.sample_size import design_effect

PSEUDO_COUNT = 1.0  # rows added to each of the four counts, since an outcome that was never seen is uncertain too
RELATIVE_STEP = 1e-6  # of a count, for the numerical derivative of a metric


@dataclass(frozen=True, eq=False)
class CountsWithVariance:
    """Each label's counts, with what is needed to tell their effective sample size and their intervals.

    Attributes:
        counts: One value for each label.
        products: Labels x 4 x 4. For each independent unit (a row, or a group), its own four counts are multiplied
            with each other; this is the sum over the units.
        unit_weights: 4 x labels: the weight that one more unit would add to each count.
        has_stated_prevalence: Whether the totals of positives and of negatives are given, and so do not vary.
    """

    counts: Counts
    products: Array
    unit_weights: Array
    has_stated_prevalence: bool = False

    @classmethod
    def of_rows(cls, counts: Counts, factors: Array | float | None = None) -> "CountsWithVariance":
        """Wrap the counts of independent rows of weight 1, whose negatives were multiplied by `factors`."""
        unit_weights = np.ones((4, *np.shape(counts.tp)))
        unit_weights[[FP, TN]] = 1 if factors is None else factors
        return cls(counts, _independent_products(counts, unit_weights), unit_weights, factors is not None)

    @classmethod
    def of(cls, dataset: Dataset, cuts: RowCuts, by_amount: bool = False) -> "CountsWithVariance":
        """Count a dataset at these cuts, with its weights, prevalence and groups.

        With `by_amount`, each positive is also weighted by its amount.
        """
        by_amount = by_amount and dataset.amounts is not None
        if dataset.weights is None and dataset.group_of_row is None and not by_amount:
            return cls.of_rows(dataset.counts(cuts), dataset.negative_factors)
        by_label = (_Outcomes.of(dataset, cuts, label, by_amount) for label in range(len(dataset.names)))
        return cls._of_parts(by_label, dataset)

    @classmethod
    def by_slice(
        cls, dataset: Dataset, cuts: RowCuts, slice_of_row: Array, size: int, label: int | None
    ) -> "CountsWithVariance":
        """Count one label in each of `size` slices, which take the place of the labels. None adds all labels up."""
        labels = range(len(dataset.names)) if label is None else [label]
        if dataset.weights is None and dataset.group_of_row is None and len(labels) == 1:
            factors = None if dataset.negative_factors is None else dataset.negative_factors[labels[0]]
            return cls.of_rows(dataset.tally(cuts, slice_of_row, size, labels)[:, 0], factors)
        cells = _Outcomes.joined(_Outcomes.of(dataset, cuts, index, by_amount=False) for index in labels)
        slices = slice_of_row[cells.rows]
        order, stops = np.argsort(slices, kind="stable"), np.cumsum(np.bincount(slices, minlength=size))
        return cls._of_parts([cells[part] for part in np.split(order, stops[:-1])], dataset)

    @classmethod
    def _of_parts(cls, parts: Iterable["_Outcomes"], dataset: Dataset) -> "CountsWithVariance":
        sums = [part.summed(dataset.group_of_row) for part in parts]
        table, products, unit_weights = map(np.array, zip(*sums, strict=True))
        are_whole = dataset.weights is None and dataset.negative_factors is None and (table == table.round()).all()
        counts = Counts(*(table.T.astype(np.int64) if are_whole else table.T))
        return cls(counts, products, unit_weights.T, dataset.negative_factors is not None)

    def added_up(self, labels: Array) -> "CountsWithVariance":
        """Return these labels' counts added into one label, for a micro average. They are taken as independent."""
        return replace(
            self,
            counts=Counts(*(count[labels].sum(keepdims=True) for count in self.counts)),
            products=self.products[labels].sum(axis=0, keepdims=True),
            unit_weights=self.unit_weights[:, labels].mean(axis=1, keepdims=True),
        )

    @property
    def _smoothed(self) -> Counts:
        return Counts(*(np.array(list(self.counts)) + PSEUDO_COUNT * self.unit_weights))

    def variance(self, formula: Formula) -> Array:
        """Return each label's variance of any smooth function of its counts, by the delta method."""
        point = np.array(list(self._smoothed))
        steps = RELATIVE_STEP * point * np.eye(4)[:, :, None]
        changes = np.array([formula(Counts(*(point + step))) - formula(Counts(*(point - step))) for step in steps])
        slopes = changes / (2 * RELATIVE_STEP * point)
        if self.has_stated_prevalence:
            for side in ([TP, FN], [FP, TN]):
                slopes[side] -= np.average(slopes[side], axis=0, weights=point[side])
        observed = np.einsum("il,lij,jl->l", slopes, self.products, slopes)
        return np.asarray(observed + PSEUDO_COUNT * ((slopes * self.unit_weights) ** 2).sum(axis=0))

    def effective_trials(self, metric: Metric) -> Array:
        """Return, for each label, how many independent and equally weighted trials would make this share as certain."""
        hits, trials = metric.fraction(self._smoothed)
        observed_part = metric.fraction(self.counts)[1] / trials
        return np.asarray(observed_part * ratio(hits / trials * (1 - hits / trials), self.variance(metric.of)))

    def interval(self, metric: Metric) -> Array:
        """Return the interval of any metric of the four counts, as (low, high) x labels."""
        if metric.share is not None:
            trials = self.effective_trials(metric)
            return np.array(wilson(metric.of(self.counts) * trials, trials))
        if metric.interval == "jaccard":
            jaccard = self.interval(JACCARD)
            return np.asarray(2 * jaccard / (1 + jaccard))
        if metric.interval == "fisher":
            return self._correlation_interval(metric)
        return self.around(metric.of).clip(*metric.limits)

    def cautious_interval(self, metric: Metric) -> Array:
        """Return the wider of `interval` and the interval if every count held rows of the typical weight.

        With uneven weights, the observed variance is too low whenever no heavy row happened to fall in a count.
        For plain rows the two intervals are the same.
        """
        observed = self.interval(metric)
        typical = replace(self, products=_independent_products(self.counts, self.unit_weights)).interval(metric)
        return np.array([np.minimum(observed[0], typical[0]), np.maximum(observed[1], typical[1])])

    def _correlation_interval(self, metric: Metric) -> Array:
        """Compute the interval on Fisher's z scale, where a correlation's variance hardly depends on its value."""
        centre, value = np.arctanh(metric.of(self._smoothed)), metric.of(self.counts)
        margin = Z_95 * np.sqrt(self.variance(lambda counts: np.arctanh(metric.of(counts))))
        return np.array([np.minimum(np.tanh(centre - margin), value), np.maximum(np.tanh(centre + margin), value)])

    def around(self, formula: Formula) -> Array:
        """Return a normal interval for any smooth function of the counts, as (low, high) x labels, unclipped."""
        value, smoothed, margin = formula(self.counts), formula(self._smoothed), Z_95 * np.sqrt(self.variance(formula))
        return np.array([np.minimum(value, smoothed) - margin, np.maximum(value, smoothed) + margin])


def _independent_products(counts: Counts, weights: Array) -> Array:
    """Return `CountsWithVariance.products` for independent rows that have these weights, given as 4 x labels."""
    return np.asarray((np.array(list(counts)) * weights).T[:, :, None] * np.eye(4))


@dataclass(frozen=True)
class _Outcomes:
    """Cells whose truth is known. Each array has one value for each cell."""

    rows: Array
    outcomes: Array  # TP, FP, FN or TN
    weights: Array
    if_positive: Array  # what the cell would weigh if it were a positive
    if_negative: Array

    @classmethod
    def of(cls, dataset: Dataset, cuts: RowCuts, label: int, by_amount: bool) -> "_Outcomes":
        cells = dataset.cells(label)
        known = np.flatnonzero(cells.truth >= 0)
        flagged, positive, rows = dataset.flags(cuts, label, cells)[known], cells.truth[known] == 1, cells.rows[known]
        plain = np.ones(len(rows)) if dataset.weights is None else dataset.weights[rows]
        if_negative = plain if dataset.negative_factors is None else plain * dataset.negative_factors[label]
        if_positive = plain * dataset.amounts[rows] if by_amount and dataset.amounts is not None else plain
        weights = np.where(positive, if_positive, if_negative)
        return cls(rows, outcome_of(flagged, positive), weights, if_positive, if_negative)

    @classmethod
    def joined(cls, parts: Iterable["_Outcomes"]) -> "_Outcomes":
        by_field = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, by_field))

    def __getitem__(self, picked: Array) -> "_Outcomes":
        return _Outcomes(*(field[picked] for field in vars(self).values()))

    def summed(self, group_of_row: Array | None) -> tuple[Array, Array, Array]:
        """Return the four counts, their 4 x 4 products, and the weight that one more unit would add to each."""
        table, row_weights = np.bincount(self.outcomes, self.weights, 4), self._typical_row_weights()
        if group_of_row is None:
            return table, np.diag(np.bincount(self.outcomes, self.weights**2, 4)), row_weights
        groups = group_of_row[self.rows]
        if groups.max(initial=0) > 4 * len(groups):  # a small slice of many groups: number them again
            groups = np.unique(groups, return_inverse=True)[1]
        by_group = np.bincount(4 * groups + self.outcomes, self.weights, 4 * groups.max(initial=0) + 4).reshape(-1, 4)
        products = by_group.T @ by_group
        group_weights = ratio(np.diag(products), table)  # how much of each count one group tends to hold
        # An empty count takes the value of the other count that has the same truth.
        group_weights = np.where(table > 0, group_weights, group_weights[[FN, TN, TP, FP]])
        return table, products, np.maximum(row_weights, group_weights)

    def _typical_row_weights(self) -> Array:
        flagged = self.outcomes <= FP
        tp, fn = _typical_weights(self.if_positive, flagged)
        fp, tn = _typical_weights(self.if_negative, flagged)
        return np.array([tp, fp, fn, tn])


def _typical_weights(weights: Array, flagged: Array) -> tuple[float, float]:
    """Return the typical weight of a flagged row and of an unflagged row: the mean weight times the design effect.

    In a sample the weights follow the score, so a miss that was not drawn would weigh as much as the unflagged rows do.
    Each side's design effect is at least that of both sides together, since a small side may lack its heavy rows.
    """
    if not weights.any():
        return 1.0, 1.0
    sides = [side if side.any() else weights for side in (weights[flagged], weights[~flagged])]
    effects = [design_effect(side) for side in sides]
    overall = float(np.average(effects, weights=[len(side) for side in sides]))
    above, below = (float(side.mean()) * max(effect, overall) for side, effect in zip(sides, effects, strict=True))
    return above, below
