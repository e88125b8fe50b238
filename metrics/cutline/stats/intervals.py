"""95% intervals for the figures at given thresholds. docs/figures.md has the method.

A share gets Wilson's interval on its effective number of trials: as many independent, equally weighted rows as would
vary as much as these do (Korn and Graubard 1998). For plain rows that is the count itself.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset, RowCuts
from cutline.measures.counts import Z_95, Counts, ratio, wilson
from cutline.measures.metrics import JACCARD, METRICS, Formula, Metric, metric_named

SHARES = {m.key: m.fraction for m in (*METRICS, JACCARD) if m.share and m.source == "counts"}  # TRANSITIONAL
TP, FP, FN, TN = range(4)
IMAGINED_ROWS = 1.0  # in each of the four counts, since what never happened has a variance too
NUDGE = 1e-6  # of a count, for a figure's slope


@dataclass(frozen=True, eq=False)
class CountsWithVariance:
    """Each label's counts, with what says how far they would vary on other rows.

    `products` is labels x 4 x 4: over the independent units (rows, or groups), the sum of the products of their own
    four counts. `heft` is 4 x labels: what one more unit in each count would weigh.
    """

    counts: Counts
    products: Array
    heft: Array
    sides_are_fixed: bool = False  # a stated prevalence settles the total of positives and of negatives

    @classmethod
    def of_rows(cls, counts: Counts, factors: Array | float | None = None) -> "CountsWithVariance":
        """For independent rows of weight 1, whose negatives have been multiplied by `factors`."""
        table = np.array(list(counts), np.float64)
        heft = np.ones_like(table)
        heft[[FP, TN]] = 1 if factors is None else factors
        return cls(counts, (table * heft).T[:, :, None] * np.eye(4), heft, factors is not None)

    @classmethod
    def of(
        cls, dataset: Dataset, cuts: RowCuts, by_amount: bool = False, rows: Array | None = None
    ) -> "CountsWithVariance":
        """At these cuts, for the population that `dataset` stands for; of the rows under the mask `rows`, if given."""
        by_amount = by_amount and dataset.amounts is not None
        if dataset.weights is None and dataset.group_of_row is None and not by_amount and rows is None:
            return cls.of_rows(dataset.counts(cuts), dataset.negative_factors)
        each = (_Outcomes.of(dataset, cuts, label, by_amount) for label in range(len(dataset.names)))
        return cls._of_parts((one if rows is None else one[rows[one.rows]] for one in each), dataset)

    @classmethod
    def by_slice(
        cls, dataset: Dataset, cuts: RowCuts, slice_of_row: Array, size: int, label: int | None
    ) -> "CountsWithVariance":
        """One label's, with slices in place of labels. With no `label`, all labels' cells together."""
        labels = range(len(dataset.names)) if label is None else [label]
        if dataset.weights is None and dataset.group_of_row is None and len(labels) == 1:
            factors = None if dataset.negative_factors is None else dataset.negative_factors[labels[0]]
            return cls.of_rows(dataset.tally(cuts, slice_of_row, size, labels)[:, 0], factors)
        each = [_Outcomes.of(dataset, cuts, at, False) for at in labels]
        whole = _Outcomes(*map(np.concatenate, zip(*(vars(one).values() for one in each), strict=True)))
        slices = slice_of_row[whole.rows]
        order, stops = np.argsort(slices, kind="stable"), np.cumsum(np.bincount(slices, minlength=size))
        return cls._of_parts([whole[part] for part in np.split(order, stops[:-1])], dataset)

    @classmethod
    def _of_parts(cls, parts: Iterable["_Outcomes"], dataset: Dataset) -> "CountsWithVariance":
        sums = zip(*(part.summed(dataset.group_of_row) for part in parts), strict=True)
        table, products, heft = (np.array(one) for one in sums)
        is_counted = dataset.weights is None and dataset.negative_factors is None and (table == table.round()).all()
        counts = Counts(*(table.T.astype(np.int64) if is_counted else table.T))
        return cls(counts, products, heft.T, dataset.negative_factors is not None)

    @property
    def _smoothed(self) -> Counts:
        return Counts(*(np.array(list(self.counts)) + IMAGINED_ROWS * self.heft))

    def variance(self, figure: Formula) -> Array:
        """Of any smooth figure of one label's counts, by the delta method."""
        at = np.array(list(self._smoothed))
        steps = NUDGE * at * np.eye(4)[:, :, None]
        slopes = np.array([figure(Counts(*(at + step))) - figure(Counts(*(at - step))) for step in steps]) / (
            2 * NUDGE * at
        )
        if self.sides_are_fixed:
            for side in ([TP, FN], [FP, TN]):
                slopes[side] -= np.average(slopes[side], axis=0, weights=at[side])
        seen = np.einsum("il,lij,jl->l", slopes, self.products, slopes)
        return np.asarray(seen + IMAGINED_ROWS * ((slopes * self.heft) ** 2).sum(axis=0))

    def effective_trials(self, metric: Metric | str) -> Array:
        """Return, for each label, how many independent and equally weighted trials would make this share as certain."""
        if isinstance(metric, str):  # TRANSITIONAL
            metric = JACCARD if metric == "jaccard" else metric_named(metric)
        hits, trials = metric.fraction(self._smoothed)
        observed_part = metric.fraction(self.counts)[1] / trials
        return np.asarray(observed_part * ratio(hits / trials * (1 - hits / trials), self.variance(metric.of)))

    def interval(self, metric: Metric | str, z: float = Z_95) -> Array:
        """Return the interval of any metric of the four counts, as (low, high) x labels."""
        if isinstance(metric, str):  # TRANSITIONAL
            metric = metric_named(metric)
        if metric.interval == "wilson":
            trials = self.effective_trials(metric)
            return np.array(wilson(metric.of(self.counts) * trials, trials, z))
        if metric.interval == "jaccard":
            jaccard = self.interval(JACCARD, z)
            return np.asarray(2 * jaccard / (1 + jaccard))
        if metric.interval == "fisher":
            return self._correlation_interval(metric, z)
        return self.around(metric.of, z).clip(*metric.limits)

    def _correlation_interval(self, metric: Metric, z: float) -> Array:
        """Compute the interval on Fisher's z scale, where a correlation's variance hardly depends on its value."""
        centre, value = np.arctanh(metric.of(self._smoothed)), metric.of(self.counts)
        margin = z * np.sqrt(self.variance(lambda counts: np.arctanh(metric.of(counts))))
        return np.array([np.minimum(np.tanh(centre - margin), value), np.maximum(np.tanh(centre + margin), value)])

    def around(self, figure: Formula, z: float = Z_95) -> Array:
        """(low, high) x labels for any other figure, such as a cost for each row. It has no bounds of its own."""
        value, smoothed, margin = figure(self.counts), figure(self._smoothed), z * np.sqrt(self.variance(figure))
        return np.array([np.minimum(value, smoothed) - margin, np.maximum(value, smoothed) + margin])


@dataclass(frozen=True)
class _Outcomes:
    """Cells with known truth: the row of each, which of the four counts it is in, and its weight."""

    rows: Array
    outcomes: Array
    weights: Array
    if_positive: Array  # what it would weigh as a positive
    if_negative: Array

    @classmethod
    def of(cls, dataset: Dataset, cuts: RowCuts, label: int, by_amount: bool) -> "_Outcomes":
        cells = dataset.cells(label)
        known = np.flatnonzero(cells.truth >= 0)
        flagged, positive, rows = dataset.flags(cuts, label, cells)[known], cells.truth[known] == 1, cells.rows[known]
        plain = np.ones(len(rows)) if dataset.weights is None else dataset.weights[rows]
        if_negative = plain if dataset.negative_factors is None else plain * dataset.negative_factors[label]
        if_positive = plain * dataset.amounts[rows] if by_amount and dataset.amounts is not None else plain
        return cls(
            rows, 2 * ~flagged + ~positive, np.where(positive, if_positive, if_negative), if_positive, if_negative
        )

    def __getitem__(self, picked: Array) -> "_Outcomes":
        return _Outcomes(*(part[picked] for part in vars(self).values()))

    def summed(self, group_of_row: Array | None) -> tuple[Array, Array, Array]:
        """The four counts, their products and their heft."""
        table, heft = np.bincount(self.outcomes, self.weights, 4), self._heft()
        if group_of_row is None:
            return table, np.diag(np.bincount(self.outcomes, self.weights**2, 4)), heft
        groups = group_of_row[self.rows]
        if groups.max(initial=0) > 4 * len(groups):  # a small slice of many groups
            groups = np.unique(groups, return_inverse=True)[1]
        by_group = np.bincount(4 * groups + self.outcomes, self.weights, 4 * groups.max(initial=0) + 4).reshape(-1, 4)
        products = by_group.T @ by_group
        lumps = ratio(np.diag(products), table)  # how much of a count one group tends to hold
        of_the_same_truth = lumps[[FN, TN, TP, FP]]
        return table, products, np.maximum(heft, np.where(table > 0, lumps, of_the_same_truth))

    def _heft(self) -> Array:
        flagged = self.outcomes <= FP
        (tp, fn), (fp, tn) = (_typical(weights, flagged) for weights in (self.if_positive, self.if_negative))
        return np.array([tp, fp, fn, tn])


def _typical(weights: Array, flagged: Array) -> tuple[float, float]:
    """Among the flagged rows and among the rest, the weight of the row that a random unit of weight belongs to.

    A sample's weights follow the score, so a miss that was not drawn would weigh what unflagged rows do. How uneven
    weights are is judged on both zones too, since the smaller one may have drawn none of the heavy ones.
    """
    zones = [zone if zone.any() else weights for zone in (weights[flagged], weights[~flagged])]
    if not weights.any():
        return 1.0, 1.0
    unevenness = [float(np.mean(zone**2) / zone.mean() ** 2) for zone in zones]
    pooled = float(np.average(unevenness, weights=[len(zone) for zone in zones]))
    above, below = (float(zone.mean()) * max(own, pooled) for zone, own in zip(zones, unevenness, strict=True))
    return above, below
