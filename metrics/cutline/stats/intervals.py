"""95% intervals for the metrics at given thresholds. docs/metrics.md describes the method.

Many metrics are a *share*: a number of successes divided by a number of *trials*. For precision, the trials are the
flagged rows. A share gets Wilson's interval, computed with the effective sample size in place of the number of trials.
The effective sample size is the number of independent, equally weighted rows that would give the metric the same
variance (Korn and Graubard 1998). Without weights, groups or a prevalence, it equals the number of trials.

The *four counts* are TP, FP, FN and TN, always in that order.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from cutline.arrays import Array
from cutline.data.cells import RowCuts
from cutline.data.dataset import Dataset
from cutline.measures.counts import FN, FP, TN, TP, Z_95, Counts, outcome_of, ratio, wilson
from cutline.measures.metrics import JACCARD, Formula, Metric
from cutline.stats.sample_size import design_effect

PSEUDO_COUNT = 1.0  # rows added to each of the four counts, since an outcome that was never seen is uncertain too
RELATIVE_STEP = 1e-6  # of a count, for the numerical derivative of a metric


@dataclass(frozen=True, eq=False)
class CountsWithVariance:
    """Each label's four counts, with the sums that are needed to compute the variance and interval of a metric.

    A *unit* is what is sampled independently: a group if the rows have groups, and otherwise a row.

    Attributes:
        counts: The weighted counts. Each of the four arrays has one value for each label.
        products: The outer product of each unit's four counts with themselves, summed over the units, as
            labels x 4 x 4. It serves as the covariance matrix of the counts.
        unit_weights: How much a count would typically grow if one more unit fell into it, as 4 x labels.
        has_stated_prevalence: Whether the user gave a prevalence. The ratio of positives to negatives is then fixed,
            so it adds no variance.
        added: Like `products`, for variance that does not come from counting the units. See `corrected`.
    """

    counts: Counts
    products: Array
    unit_weights: Array
    has_stated_prevalence: bool = False
    added: Array | None = None

    @classmethod
    def of_rows(cls, counts: Counts, factors: Array | float | None = None) -> "CountsWithVariance":
        """Build an instance from the counts of rows that have no weights and no groups.

        If the user gave a prevalence, `factors` holds the number by which each label's negatives have already been
        multiplied in `counts`.
        """
        unit_weights = np.ones((4, *np.shape(counts.tp)))
        unit_weights[[FP, TN]] = 1 if factors is None else factors
        return cls(counts, _independent_products(counts, unit_weights), unit_weights, factors is not None)

    @classmethod
    def of(cls, dataset: Dataset, cuts: RowCuts, by_amount: bool = False) -> "CountsWithVariance":
        """Count the dataset's decisions at `cuts`, taking its weights, prevalence and groups into account.

        With `by_amount`, each positive is also weighted by its amount.
        """
        by_amount = by_amount and dataset.amounts is not None
        if dataset.weights is None and dataset.group_of_row is None and not by_amount:
            return cls.of_rows(dataset.counts(cuts), dataset.negative_factors)
        by_label = (_Outcomes.of(dataset, cuts, label, by_amount) for label in range(len(dataset.names)))
        return cls._of_parts(by_label, dataset)

    @classmethod
    def of_whole_rows(cls, dataset: Dataset, flagged: Array, truth: Array) -> "CountsWithVariance":
        """Count one decision for each row, as a single entry. `truth` is 1, 0, or -1 for a row to leave out."""
        rows, weights = np.flatnonzero(truth >= 0), dataset.row_weights()
        weights = np.ones(len(rows)) if weights is None else weights[rows]
        outcomes = _Outcomes(rows, outcome_of(flagged[rows], truth[rows] == 1), weights, weights, weights)
        return cls._of_parts([outcomes], dataset)

    @classmethod
    def by_slice(
        cls, dataset: Dataset, cuts: RowCuts, slice_of_row: Array, size: int, label: int | None
    ) -> "CountsWithVariance":
        """Count one label separately in each slice. The result has one entry per slice instead of one per label.

        `slice_of_row` gives each row's slice, from 0 to `size` - 1. If `label` is None, the counts of all labels are
        added together within each slice.
        """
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
        """Build an instance with one entry for each of `parts`. A part holds the cells of one label or one slice."""
        sums = [part.summed(dataset.group_of_row) for part in parts]
        table, products, unit_weights = map(np.array, zip(*sums, strict=True))
        are_whole = dataset.weights is None and dataset.negative_factors is None and (table == table.round()).all()
        counts = Counts(*(table.T.astype(np.int64) if are_whole else table.T))
        return cls(counts, products, unit_weights.T, dataset.negative_factors is not None)

    def added_up(self, labels: Array) -> "CountsWithVariance":
        """Add the given labels together into a single entry, from which a micro average can be computed.

        The variance of the result assumes that the labels are independent of each other.
        """
        return replace(
            self,
            counts=Counts(*(count[labels].sum(keepdims=True) for count in self.counts)),
            products=self.products[labels].sum(axis=0, keepdims=True),
            unit_weights=self.unit_weights[:, labels].mean(axis=1, keepdims=True),
            added=None if self.added is None else self.added[labels].sum(axis=0, keepdims=True),
        )

    def corrected(self, counts: Counts, corrections: Counts) -> "CountsWithVariance":
        """Return a copy with other `counts`, which differ by the sum of `corrections` (independent parts x labels).

        A count that grows gets the variance of that many more typical units. The corrections add their own variance.
        """
        growth, parts = Counts(*(np.maximum(part, 0) for part in counts - self.counts)), np.array(list(corrections))
        products = self.products + _independent_products(growth, self.unit_weights)
        return replace(self, counts=counts, products=products, added=np.einsum("ipl,jpl->lij", parts, parts))

    def with_typical_units(self) -> "CountsWithVariance":
        """Return a copy whose variance assumes that every unit has the typical weight (`unit_weights`)."""
        return replace(self, products=_independent_products(self.counts, self.unit_weights))

    @property
    def _smoothed(self) -> Counts:
        """The counts with `PSEUDO_COUNT` typical units added to each, so that no count is 0."""
        return Counts(*(np.array(list(self.counts)) + PSEUDO_COUNT * self.unit_weights))

    def variance(self, formula: Formula) -> Array:
        """Return each label's variance of `formula`, a differentiable function of the counts, by the delta method."""
        point = np.array(list(self._smoothed))
        steps = RELATIVE_STEP * point * np.eye(4)[:, :, None]
        changes = np.array([formula(Counts(*(point + step))) - formula(Counts(*(point - step))) for step in steps])
        slopes = changes / (2 * RELATIVE_STEP * point)
        if self.has_stated_prevalence:
            for side in ([TP, FN], [FP, TN]):
                slopes[side] -= np.average(slopes[side], axis=0, weights=point[side])
        covariance = self.products if self.added is None else self.products + self.added
        observed = np.einsum("il,lij,jl->l", slopes, covariance, slopes)
        return np.asarray(observed + PSEUDO_COUNT * ((slopes * self.unit_weights) ** 2).sum(axis=0))

    def effective_trials(self, metric: Metric) -> Array:
        """Return each label's effective sample size for `metric`, which must be a share such as precision.

        This is the number of independent, equally weighted rows in the metric's denominator that would give the metric
        the same variance.
        """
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
        """Return an interval like that of `interval`, but widened if the weights are uneven.

        With uneven weights, the observed variance is too low whenever, by chance, no heavy row falls in one of the four
        counts. So a second interval is computed as if every unit had the typical weight (`unit_weights`), and the
        result covers both intervals. Without weights or groups, the two are the same.
        """
        observed, typical = self.interval(metric), self.with_typical_units().interval(metric)
        return np.array([np.minimum(observed[0], typical[0]), np.maximum(observed[1], typical[1])])

    def _correlation_interval(self, metric: Metric) -> Array:
        """Compute the interval on Fisher's z scale, where a correlation's variance hardly depends on its value."""
        centre, value = np.arctanh(metric.of(self._smoothed)), metric.of(self.counts)
        margin = Z_95 * np.sqrt(self.variance(lambda counts: np.arctanh(metric.of(counts))))
        return np.array([np.minimum(np.tanh(centre - margin), value), np.maximum(np.tanh(centre + margin), value)])

    def around(self, formula: Formula) -> Array:
        """Return a 95% interval for `formula` from the normal approximation, as (low, high) x labels.

        `formula` is any differentiable function of the counts. The ends are not clipped to its possible range.
        """
        value, smoothed, margin = formula(self.counts), formula(self._smoothed), Z_95 * np.sqrt(self.variance(formula))
        return np.array([np.minimum(value, smoothed) - margin, np.maximum(value, smoothed) + margin])


def _independent_products(counts: Counts, weights: Array) -> Array:
    """Return `CountsWithVariance.products` for rows that have no groups, as labels x 4 x 4.

    All rows in one count are assumed to have the same weight, which `weights` gives as 4 x labels.
    """
    return np.asarray((np.array(list(counts)) * weights).T[:, :, None] * np.eye(4))


@dataclass(frozen=True)
class _Outcomes:
    """The outcome and the weight of each cell whose truth is known.

    A *cell* is one row's entry for one label. Each array has one value for each cell.
    """

    rows: Array
    outcomes: Array  # TP, FP, FN or TN
    weights: Array
    if_positive: Array  # the weight that the cell would have if it were a positive
    if_negative: Array

    @classmethod
    def of(cls, dataset: Dataset, cuts: RowCuts, label: int, by_amount: bool) -> "_Outcomes":
        """Return the outcomes of one label at `cuts`. With `by_amount`, positives are also weighted by amount."""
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
        """Sum these cells into one entry of a `CountsWithVariance`.

        Returns the entry's `counts` (4 values), `products` (4 x 4) and `unit_weights` (4 values). `group_of_row` gives
        the group of every row in the dataset, or is None if there are no groups.
        """
        table, row_weights = np.bincount(self.outcomes, self.weights, 4), self._typical_row_weights()
        if group_of_row is None:
            return table, np.diag(np.bincount(self.outcomes, self.weights**2, 4)), row_weights
        groups = group_of_row[self.rows]
        if groups.max(initial=0) > 4 * len(groups):  # few of the groups occur here, so renumber them to save memory
            groups = np.unique(groups, return_inverse=True)[1]
        by_group = np.bincount(4 * groups + self.outcomes, self.weights, 4 * groups.max(initial=0) + 4).reshape(-1, 4)
        products = by_group.T @ by_group
        # A typical group's contribution to each count. A small count may by chance hold no large group, so it is given
        # one more, which is typical of all rows with the same truth: TP and FN, or FP and TN.
        by_truth = by_group + by_group[:, [FN, TN, TP, FP]]
        typical = ratio((by_truth**2).sum(axis=0), by_truth.sum(axis=0))
        group_weights = ratio(np.diag(products) + typical**2, table + typical)
        return table, products, np.maximum(row_weights, group_weights)

    def _typical_row_weights(self) -> Array:
        """Return one weight for each of TP, FP, FN and TN: the rows' mean weight times their design effect.

        `_typical_weights` has the details.
        """
        flagged = self.outcomes <= FP
        tp, fn = _typical_weights(self.if_positive, flagged)
        fp, tn = _typical_weights(self.if_negative, flagged)
        return np.array([tp, fp, fn, tn])


def _typical_weights(weights: Array, flagged: Array) -> tuple[float, float]:
    """Return the typical weight of a flagged row, and the typical weight of an unflagged row.

    The *typical weight* of a set of rows is their mean weight times their design effect (see `sample_size.py`), so it
    is above the mean when the weights are uneven. `weights` and `flagged` have one value for each row.

    Flagged and unflagged rows are treated separately because, in a sample from `cutline sample`, a row's weight depends
    on its score. A small set may by chance contain no heavy row, so neither set's design effect is allowed to be below
    the average over both sets.
    """
    if not weights.any():
        return 1.0, 1.0
    if weights.min() == weights.max():
        return float(weights[0]), float(weights[0])
    sides = [side if side.any() else weights for side in (weights[flagged], weights[~flagged])]
    effects = [design_effect(side) for side in sides]
    overall = float(np.average(effects, weights=[len(side) for side in sides]))
    above, below = (float(side.mean()) * max(effect, overall) for side, effect in zip(sides, effects, strict=True))
    return above, below
