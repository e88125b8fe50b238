"""Whom the rows stand for."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from cutline.arrays import Array, ArrayLike
from cutline.errors import InputError
from cutline.measures.counts import ratio
from cutline.phrases import quoted

Column = str | ArrayLike  # a column's name, or one value a row
Prevalence = float | Mapping[str, float]  # for all labels, or by label with "*" for the rest

GIVEN_AS_VALUES = "(given as values)"  # what a thresholds file records in place of a column's name
SAMPLE_WEIGHT = "cutline_weight"  # how many rows each one of a sample stands for
COLUMNS = ("groups", "weight", "amount")


@dataclass(frozen=True, eq=False)
class Population:
    """`Dataset.with_population` applies it, once, and everything counted on that dataset follows."""

    weight: Column | None = None
    prevalence: Prevalence | None = None  # the share of positives, which the negatives are rescaled to give
    amount: Column | None = None  # at stake in each row; it scales the cost of a miss
    groups: Column | None = None  # rows of one group are not independent evidence

    def __post_init__(self) -> None:
        for share in self.shares.values():
            if not isinstance(share, Real) or not 0 < float(share) < 1:
                raise InputError(f"a prevalence is a share between 0 and 1, such as 0.002, not {quoted(share)}.")

    @property
    def shares(self) -> dict[str, float]:
        if self.prevalence is None:
            return {}
        return dict(self.prevalence) if isinstance(self.prevalence, Mapping) else {"*": self.prevalence}

    @property
    def reweighs(self) -> bool:
        return self.weight is not None or bool(self.shares)

    @property
    def is_plain(self) -> bool:
        return not self.reweighs and self.amount is None and self.groups is None

    def to_settings(self) -> dict[str, Any]:
        """For the thresholds file."""
        sources = {name: getattr(self, name) for name in COLUMNS}
        names = {key: one if one is None or isinstance(one, str) else GIVEN_AS_VALUES for key, one in sources.items()}
        shares = {str(label): float(share) for label, share in self.shares.items()}
        return names | {"prevalence": shares if isinstance(self.prevalence, Mapping) else shares.get("*")}

    def in_words(self) -> str:
        """For people; empty if the rows stand for themselves."""
        parts = []
        if self.weight is not None:
            parts.append(f"rows weighted by {quoted(self.weight)}" if isinstance(self.weight, str) else "rows weighted")
        for label, share in self.shares.items():
            parts.append(f"{100 * share:.6g}% positive" + ("" if label == "*" else f" for {quoted(label)}"))
        return ", ".join(parts)


def negative_factors(positives: Array, negatives: Array, shares: Array) -> Array:
    """How much each label's negatives must weigh for its positives to have this share; 1 where that is NaN."""
    factors = ratio(positives, negatives) * (1 - shares) / shares
    return np.where(factors > 0, factors, 1.0)


def checked_weights(values: Array, what: str) -> Array:
    try:
        weights = values.astype(np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{what} must hold numbers to weigh rows. Choose another column.") from None
    bad = np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))
    if len(bad):
        raise InputError(f"{what} is {weights[bad[0]]:g} in row {bad[0] + 1}. A weight is a number, 0 or more.")
    if not weights.any():
        raise InputError(f"{what} is 0 in every row. Choose another column.")
    return weights
