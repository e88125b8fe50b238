"""The four counts at a threshold (TP, FP, FN and TN). `metrics.py` defines the metrics that use them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cutline.arrays import Array

TP, FP, FN, TN = range(4)  # the order of the four counts wherever they share an axis
Z_95 = 1.959963984540054  # the standard normal quantile for a two-sided 95% interval


def ratio(top: Any, bottom: Any) -> Array:
    """Return top / bottom, and 0 where both are 0, as scikit-learn's `zero_division=0` does."""
    return np.asarray(top / (bottom + (bottom == 0)))


def outcome_of(flagged: Array, positive: Array) -> Array:
    """Return which of the four counts each row belongs to (`TP`, `FP`, `FN` or `TN`), from two boolean arrays."""
    return np.asarray(2 * ~flagged + ~positive)


@dataclass(frozen=True)
class Counts:
    """The four counts, as arrays of one shape. Where there are several labels, they run along the last axis.

    Counts are floats if the rows are weighted. They can be added, subtracted and indexed like one array.
    """

    tp: Array
    fp: Array
    fn: Array
    tn: Array

    @classmethod
    def of(cls, tp: Any, fp: Any, positives: Any, negatives: Any) -> "Counts":
        """Build the counts from the flagged positives and negatives, and the total of each."""
        return cls(np.asarray(tp), np.asarray(fp), np.asarray(positives - tp), np.asarray(negatives - fp))

    def __iter__(self) -> Any:
        return iter((self.tp, self.fp, self.fn, self.tn))

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*(a + b for a, b in zip(self, other, strict=True)))

    def __sub__(self, other: "Counts") -> "Counts":
        return Counts(*(a - b for a, b in zip(self, other, strict=True)))

    def __getitem__(self, index: Any) -> "Counts":
        return Counts(self.tp[index], self.fp[index], self.fn[index], self.tn[index])

    def sum(self, axis: int = -1) -> "Counts":
        return Counts(*(part.sum(axis=axis) for part in self))

    def with_negatives_times(self, factor: Any) -> "Counts":
        """Return the counts with FP and TN multiplied by `factor`. This is how a user's prevalence is applied."""
        return Counts(self.tp, self.fp * factor, self.fn, self.tn * factor)

    @cached_property
    def support(self) -> Array:
        return np.asarray(self.tp + self.fn)

    @cached_property
    def negatives(self) -> Array:
        return np.asarray(self.fp + self.tn)

    @cached_property
    def flagged(self) -> Array:
        return np.asarray(self.tp + self.fp)

    @cached_property
    def total(self) -> Array:
        return np.asarray(self.support + self.negatives)

    # Nearly every result shows these, so they are cached here. A test checks that they agree with `metrics.py`.

    @cached_property
    def precision(self) -> Array:
        return ratio(self.tp, self.flagged)

    @cached_property
    def recall(self) -> Array:
        return ratio(self.tp, self.support)

    @cached_property
    def f1(self) -> Array:
        return ratio(2 * self.tp, 2 * self.tp + self.fp + self.fn)

    @cached_property
    def flagged_share(self) -> Array:
        return ratio(self.flagged, self.total)

    @property
    def hamming_loss(self) -> float:
        """The share of all labels' decisions that are wrong."""
        total = self.sum()
        return float(ratio(total.fp + total.fn, total.total))

    def rates(self) -> Array:
        """Return precision, recall and F1, stacked on a new first axis."""
        return np.array([self.precision, self.recall, self.f1])

    def averages(self, in_macro: Array | slice = slice(None)) -> dict[str, dict[str, float]]:
        """Return the macro, micro and weighted averages of precision, recall and F1, as {average: {metric: value}}.

        `in_macro` selects the labels that count in the macro average.
        """
        rates = self.rates()
        tp, fp, fn, _ = (count.sum().item() for count in self)  # plain numbers are faster: a slider calls this often
        averaged = rates[:, in_macro]
        table = {
            "macro": (averaged.sum(axis=1) / averaged.shape[1]).tolist(),
            "micro": [tp / (tp + fp or 1), tp / (tp + fn or 1), 2 * tp / (2 * tp + fp + fn or 1)],
            "weighted": (rates @ self.support / (tp + fn or 1)).tolist(),
        }
        return {name: dict(zip(("precision", "recall", "f1"), values, strict=True)) for name, values in table.items()}


def wilson(hits: Any, trials: Any, z: float = Z_95) -> tuple[Array, Array]:
    """Return the low and the high end of Wilson's interval for a share. With no trials, they are 0 and 1."""
    centre = (hits + z * z / 2) / (trials + z * z)
    half = z * np.sqrt(np.maximum(ratio(hits * (trials - hits), trials), 0) + z * z / 4) / (trials + z * z)
    return np.clip(centre - half, 0, 1), np.clip(centre + half, 0, 1)
