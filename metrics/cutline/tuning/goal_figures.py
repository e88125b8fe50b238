"""The figures that goals name."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.measures.counts import Counts, ratio


@dataclass(frozen=True)
class Figure:
    """`key` names it in results, and `title` for people, in the word that the goal used."""

    key: str
    title: str

    lower_is_better: ClassVar[bool] = False

    @property
    def needs_negatives(self) -> bool:
        return self.key in ("specificity", "npv", "fpr", "mcc", "youden")

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the most that it can be."""
        return (-1.0 if self.key in ("mcc", "youden") else 0.0), 1.0

    def of(self, counts: Counts, by_amount: Counts | None = None) -> Array:
        """Return its value. `by_amount` holds the counts with positives weighted by amount, for a cost."""
        return counts.figure(self.key)

    def merit(self, counts: Counts) -> Array:
        """What a search maximises. It never falls with more hits, nor rises with more false flags."""
        return self.of(counts)

    def without_a_model(self, counts: Counts, by_amount: Counts | None = None) -> Array | None:
        """The best that can be had by flagging every row or none, where that is worth knowing."""
        return None

    def of_all(self, values: Array) -> Array:
        """One value for all labels, from theirs along the last axis."""
        return np.asarray(values.mean(axis=-1))


@dataclass(frozen=True)
class Burden(Figure):
    """A share that a goal keeps low."""

    lower_is_better: ClassVar[bool] = True


@dataclass(frozen=True)
class FBeta(Figure):
    beta: float = 1.0

    def of(self, counts: Counts, by_amount: Counts | None = None) -> Array:
        weight = self.beta * self.beta
        return ratio((1 + weight) * counts.tp, (1 + weight) * counts.tp + weight * counts.fn + counts.fp)


@dataclass(frozen=True)
class Youden(Figure):
    def of(self, counts: Counts, by_amount: Counts | None = None) -> Array:
        return np.asarray(counts.recall - counts.fpr)


@dataclass(frozen=True)
class Cost(Figure):
    """The cost for each row, from the price of each outcome. A negative price is a gain. Labels' costs add up."""

    key: str = "cost"
    title: str = "cost"
    tp: float = 0.0
    fp: float = 0.0
    fn: float = 0.0
    tn: float = 0.0

    lower_is_better: ClassVar[bool] = True

    @property
    def needs_negatives(self) -> bool:
        return self.tn != 0

    @property
    def limits(self) -> tuple[float, float]:
        return (-np.inf if min(self.tp, self.tn) < 0 else 0.0), np.inf

    def total(self, counts: Counts, by_amount: Counts | None = None) -> Array:
        missed = (counts if by_amount is None else by_amount).fn
        return np.asarray(self.tp * counts.tp + self.fp * counts.fp + self.fn * missed + self.tn * counts.tn)

    def of(self, counts: Counts, by_amount: Counts | None = None) -> Array:
        return ratio(self.total(counts, by_amount), counts.total)

    def merit(self, counts: Counts) -> Array:
        return -self.total(counts)

    def without_a_model(self, counts: Counts, by_amount: Counts | None = None) -> Array:
        at_stake = (counts if by_amount is None else by_amount).support
        flag_none = self.fn * at_stake + self.tn * counts.negatives
        flag_all = self.tp * counts.support + self.fp * counts.negatives
        return ratio(np.minimum(flag_none, flag_all), counts.total)

    def of_all(self, values: Array) -> Array:
        return np.asarray(values.sum(axis=-1))

    def staked_merit(self, mean_amounts: Array) -> "Merit":
        """For counts in which a hit weighs its amount too. A hit's price is spread as if each had the mean amount."""
        unpriced = replace(self, tp=0.0)
        return lambda counts: unpriced.merit(counts) - self.tp * ratio(counts.tp, mean_amounts)


Merit = Callable[[Counts], Array]

PRECISION, RECALL, F1_FIGURE = Figure("precision", "precision"), Figure("recall", "recall"), FBeta("f1", "F1")
SENSITIVITY, SPECIFICITY = Figure("recall", "sensitivity"), Figure("specificity", "specificity")


def with_rows_as_total(dataset: Dataset, counts: Counts, rows: float | Array | None = None) -> Counts:
    """Counts whose total is the rows, as a flagged share and a cost for each row need.

    Spans have no true negatives, so the rows stand in for them; other counts come back as they are.
    `rows` is the weight of the rows that were counted, if not all were.
    """
    if dataset.has_negatives:
        return counts
    if rows is None:
        rows = dataset.rows if dataset.weights is None else float(dataset.weights.sum())
    return Counts(counts.tp, counts.fp, counts.fn, np.asarray(rows - counts.flagged - counts.fn))
