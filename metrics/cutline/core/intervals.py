"""95% intervals for the figures at given thresholds. docs/figures.md has the method.

A share gets Wilson's interval on its effective number of trials: as many independent, equally weighted rows as would
vary as much as these do (Korn and Graubard 1998). For plain rows that is the count itself.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cutline.arrays import Array
from cutline.core.counts import Z_95, Counts, ratio, wilson
from cutline.core.dataset import Dataset, RowCuts

Figure = Callable[[Counts], Array]

# Each share as (hits, trials). F1 is 2J / (1 + J) for the share J, Jaccard's index.
SHARES: dict[str, Callable[[Counts], tuple[Array, Array]]] = {
    "precision": lambda c: (c.tp, c.flagged),
    "recall": lambda c: (c.tp, c.support),
    "jaccard": lambda c: (c.tp, c.flagged + c.fn),
    "specificity": lambda c: (c.tn, c.negatives),
    "npv": lambda c: (c.tn, c.tn + c.fn),
    "fpr": lambda c: (c.fp, c.negatives),
    "flagged": lambda c: (c.flagged, c.total),
    "accuracy": lambda c: (c.tp + c.tn, c.total),
}
TP, FP, FN, TN = range(4)
IMAGINED_ROWS = 1.0  # in each of the four counts, since what never happened has a variance too
NUDGE = 1e-6  # of a count, for a figure's slope


@dataclass(frozen=True, eq=False)
class Evidence:
    """Each label's counts, with what says how far they would vary on other rows.

    `products` is labels x 4 x 4: over the independent units (rows, or groups), the sum of the products of their own
    four counts. `heft` is 4 x labels: what one more unit in each count would weigh.
    """

    counts: Counts
    products: Array
    heft: Array
    sides_are_fixed: bool = False  # a stated prevalence settles the total of positives and of negatives

    @classmethod
    def of_rows(cls, counts: Counts, factors: Array | None = None) -> "Evidence":
        """For independent rows of weight 1, whose negatives have been multiplied by `factors`."""
        table = np.array(list(counts), np.float64)
        heft = np.ones_like(table)
        heft[[FP, TN]] = 1 if factors is None else factors
        return cls(counts, (table * heft).T[:, :, None] * np.eye(4), heft, factors is not None)

    @classmethod
    def of(cls, dataset: Dataset, cuts: RowCuts, staked: bool = False, rows: Array | None = None) -> "Evidence":
        """At these cuts, for the population that `dataset` stands for; of the rows under the mask `rows`, if given."""
        factors, staked = dataset.negative_factors, staked and dataset.amounts is not None
        if dataset.weights is None and dataset.group_of_row is None and not staked and rows is None:
            return cls.of_rows(dataset.counts(cuts), factors)
        labels = [_of_label(dataset, cuts, label, staked, rows) for label in range(len(dataset.names))]
        table, products, heft = (np.array(part) for part in zip(*labels, strict=True))
        scaling = np.ones_like(table)
        scaling[:, [FP, TN]] = 1 if factors is None else factors[:, None]
        products = products * scaling[:, :, None] * scaling[:, None, :]
        return cls(Counts(*(table * scaling).T), products, (heft * scaling).T, factors is not None)

    @property
    def _smoothed(self) -> Counts:
        return Counts(*(np.array(list(self.counts)) + IMAGINED_ROWS * self.heft))

    def variance(self, figure: Figure) -> Array:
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

    def effective_trials(self, key: str) -> Array:
        """For one of `SHARES`."""
        hits, trials = SHARES[key](self._smoothed)
        variance = self.variance(lambda counts: ratio(*SHARES[key](counts)))
        seen = SHARES[key](self.counts)[1] / trials
        return np.asarray(seen * ratio(hits / trials * (1 - hits / trials), variance))

    def interval(self, key: str, z: float = Z_95) -> Array:
        """(low, high) x labels, for "f1", "mcc" or one of `SHARES`."""
        if key == "f1":
            jaccard = self.interval("jaccard", z)
            return np.asarray(2 * jaccard / (1 + jaccard))
        if key == "mcc":
            return self._of_correlation(z)
        trials = self.effective_trials(key)
        return np.array(wilson(ratio(*SHARES[key](self.counts)) * trials, trials, z))

    def _of_correlation(self, z: float) -> Array:
        """On Fisher's scale, where a correlation varies about evenly."""
        centre, value = np.arctanh(self._smoothed.mcc), self.counts.mcc
        margin = z * np.sqrt(self.variance(lambda counts: np.arctanh(counts.mcc)))
        return np.array([np.minimum(np.tanh(centre - margin), value), np.maximum(np.tanh(centre + margin), value)])

    def around(self, figure: Figure, z: float = Z_95) -> Array:
        """(low, high) x labels for any other figure, such as a cost for each row. It has no bounds of its own."""
        value, smoothed, margin = figure(self.counts), figure(self._smoothed), z * np.sqrt(self.variance(figure))
        return np.array([np.minimum(value, smoothed) - margin, np.maximum(value, smoothed) + margin])


def _of_label(
    dataset: Dataset, cuts: RowCuts, label: int, staked: bool, rows: Array | None
) -> tuple[Array, Array, Array]:
    """One label's four counts, their products and their heft, before any prevalence."""
    cells = dataset.cells(label)
    known = np.flatnonzero((cells.truth >= 0) if rows is None else (cells.truth >= 0) & rows[cells.rows])
    flagged, positive, row = dataset.flags(cuts, label, cells)[known], cells.truth[known] == 1, cells.rows[known]
    outcome = 2 * ~flagged + ~positive
    weights = np.ones(len(row)) if dataset.weights is None else dataset.weights[row]
    heft = _heft_by_decision(weights, flagged)
    if staked and dataset.amounts is not None:
        weights = np.where(positive, weights * dataset.amounts[row], weights)
        heft[[TP, FN]] = _typical(weights[positive], heft[TP])
    if dataset.group_of_row is None:
        return np.bincount(outcome, weights, 4), np.diag(np.bincount(outcome, weights**2, 4)), heft
    groups = dataset.group_of_row[row]
    by_group = np.bincount(4 * groups + outcome, weights, 4 * (groups.max(initial=0) + 1)).reshape(-1, 4)
    table, products = by_group.sum(axis=0), by_group.T @ by_group
    lumps = ratio(np.diag(products), table)  # how much of a count one group tends to hold
    heft[[TP, FN]] = np.maximum(heft[[TP, FN]], np.where(table[[TP, FN]] > 0, lumps[[TP, FN]], lumps[[FN, TP]]))
    heft[[FP, TN]] = np.maximum(heft[[FP, TN]], np.where(table[[FP, TN]] > 0, lumps[[FP, TN]], lumps[[TN, FP]]))
    return table, products, heft


def _heft_by_decision(weights: Array, flagged: Array) -> Array:
    """A sample's weights follow the score, so a miss that was not drawn would weigh what unflagged rows do."""
    overall = _typical(weights, 1.0)
    above, below = _typical(weights[flagged], overall), _typical(weights[~flagged], overall)
    return np.array([above, above, below, below])


def _typical(weights: Array, otherwise: float) -> float:
    """The weight of the row that a random unit of weight belongs to."""
    return float((weights**2).sum() / weights.sum()) if weights.any() else otherwise
