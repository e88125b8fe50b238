"""Row weights and class balance: the population that a dataset's rows represent."""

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
SAMPLE_WEIGHT = "cutline_weight"  # the column that says how many rows each of a sample's rows represents


@dataclass(frozen=True, eq=False)
class Population:
    """The population that some rows represent. `Dataset.with_population` applies it to every count.

    Attributes:
        weight: Each row's weight.
        prevalence: The share of positives. The negatives are reweighted to give it.
        amount: What is at stake in each row. It scales the cost of a miss.
        groups: Each row's group. The rows of one group are not independent evidence.
    """

    weight: Column | None = None
    prevalence: Prevalence | None = None
    amount: Column | None = None
    groups: Column | None = None

    def __post_init__(self) -> None:
        for share in self.shares.values():
            if not isinstance(share, Real) or not 0 < float(share) < 1:
                raise InputError(f"a prevalence is a share between 0 and 1, such as 0.002, not {quoted(share)}.")

    @property
    def shares(self) -> dict[str, float]:
        """The prevalence as {label: share}, where "*" means all other labels."""
        if self.prevalence is None:
            return {}
        return dict(self.prevalence) if isinstance(self.prevalence, Mapping) else {"*": self.prevalence}

    @property
    def is_plain(self) -> bool:
        """Whether nothing is set, so that each row counts once and is independent."""
        return self.weight is None and not self.shares and self.amount is None and self.groups is None

    def to_settings(self) -> dict[str, Any]:
        """Return what a thresholds file and the JSON output record: the columns' names and the prevalence."""
        sources = {"groups": self.groups, "weight": self.weight, "amount": self.amount}
        names = {key: source if isinstance(source, str | None) else GIVEN_AS_VALUES for key, source in sources.items()}
        shares = {str(label): float(share) for label, share in self.shares.items()}
        return names | {"prevalence": shares if isinstance(self.prevalence, Mapping) else shares.get("*")}

    def in_words(self) -> str:
        """Describe the weights and the prevalence for people. The text is empty if there are neither."""
        parts = []
        if self.weight is not None:
            parts.append(f"rows weighted by {quoted(self.weight)}" if isinstance(self.weight, str) else "rows weighted")
        for label, share in self.shares.items():
            parts.append(f"{100 * share:.6g}% positive" + ("" if label == "*" else f" for {quoted(label)}"))
        return ", ".join(parts)


def negative_factors(positives: Array, negatives: Array, shares: Array) -> Array:
    """Return, for each label, the factor by which to weight its negatives so that its prevalence becomes `shares`.

    `positives` and `negatives` are the current totals. All arguments have one value for each label. The factor is 1
    where the share is NaN, and where a label has no positives.
    """
    factors = ratio(positives, negatives) * (1 - shares) / shares
    return np.where(factors > 0, factors, 1.0)


def checked_weights(values: Array, what: str) -> Array:
    """Return `values` as floats. Refuse them unless they are finite, not negative, and not all zero.

    `what` names the values in the error message.
    """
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
