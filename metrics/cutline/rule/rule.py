"""The rule: a spec and its cuts, with the one method that decides."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.errors import InputError
from cutline.phrases import quoted
from cutline.rule.names import value_text
from cutline.rule.scale import FAR, Scale, exceeds
from cutline.rule.spec import MANY_SCORES, ScoreSpec

OVERALL = 0  # the slice of rows that have no cuts of their own
FLAG, REVIEW = 0, 1  # the levels
OTHER_SCALE = 2.0  # a raw threshold this far above 1 was not made for scores within 0 to 1


@dataclass(frozen=True, eq=False)
class Rule:
    """`thresholds` and `cuts` are slices x levels x labels.

    Slice 0 is the overall one, and slice k + 1 is for the rows whose column `by` holds `slices[k]`. Level 0 flags;
    level 1, if there is one, is the lower cut from which rows go to review. A plain file knows no units: no `cuts`.
    """

    spec: ScoreSpec
    thresholds: Array
    cuts: Array | None
    by: str | None = None  # None also when the slices were given as values
    slices: tuple[str, ...] = ()
    _limits: dict[tuple[Any, ...], Array] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def at_thresholds(cls, spec: ScoreSpec, thresholds: Any) -> "Rule":
        """One threshold for each label, with no slices and no review."""
        table = np.asarray(thresholds, np.float64).reshape(1, 1, -1)
        return cls(spec, table, spec.scale().cuts(table))

    @classmethod
    def at_cuts(cls, spec: ScoreSpec, cuts: Array, by: str | None = None, slices: tuple[str, ...] = ()) -> "Rule":
        """`cuts` is labels, or slices x levels x labels."""
        table = cuts.reshape(1, 1, -1) if cuts.ndim == 1 else cuts
        return cls(spec, spec.scale().stated(table), table, by, slices)

    @property
    def has_review(self) -> bool:
        return bool(self.thresholds.shape[1] > 1)

    def cuts_on(self, scale: Scale) -> Array:
        """The recorded cuts if they are in this scale's units, else cuts from the thresholds."""
        if self.cuts is None:
            return scale.cuts(self.thresholds)
        if self.spec.units == scale.units:
            return self.cuts
        saturated = np.isfinite(self.cuts) & (self.thresholds == 1) & (self.spec.units == "logits")
        if saturated.any():
            name = self.spec.names[np.nonzero(saturated)[2][0]]
            raise InputError(
                f"the cut of {quoted(name)} is a logit of {self.cuts[saturated][0]:g}, which no probability can tell "
                "from 1. Give the logits."
            )
        return scale.cuts(self.thresholds)

    def doubt_about_scale(self, low: float, high: float, count: int) -> str | None:
        """For `count` raw scores from `low` to `high`, which are shares where the rule was made for percentages."""
        if self.spec.kind != "raw" or count < MANY_SCORES or not 0 <= low < high <= 1:
            return None
        least = float(self.thresholds.min())
        is_beyond_them = OTHER_SCALE < least < FAR
        return (
            f"All these scores lie within 0 to 1, and no threshold is under {least:g}. Check their scale."
            if is_beyond_them
            else None
        )

    def for_labels(self, spec: ScoreSpec, places: Array, default: float = 0.5) -> "Rule":
        """This rule in the units and the label order of `spec`. A label whose place is -1 gets the `default`."""
        scale, known = spec.scale(), places >= 0
        thresholds = np.where(known, self.thresholds[..., places], default)
        cuts = np.where(known, self.cuts_on(scale)[..., places], scale.cuts(default))
        return replace(self, spec=spec, thresholds=thresholds, cuts=cuts)

    @cached_property
    def _slice_numbers(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.slices, 1)}

    def slice_of(self, values: Array) -> Array:
        """Each row's slice. A blank or unseen value takes the overall one."""
        if values.dtype.kind in "biufU":
            seen, codes = np.unique(values, return_inverse=True)
            return np.asarray(self.slice_of(np.array(seen.tolist(), object))[codes])
        numbers, names = self._slice_numbers, map(value_text, values)
        return np.fromiter((numbers.get(name, OVERALL) for name in names), np.int64, len(values))

    def decide(self, ranked: Array, scale: Scale, slice_of_row: Array | None = None, level: int = FLAG) -> Array:
        """Which of the `ranked` scores, labels x rows, pass this level's cut."""
        key = scale.units, scale.precision, ranked.dtype, level
        if (limits := self._limits.get(key)) is None:  # kept, since a service decides one row at a time
            limits = self._limits[key] = scale.limits(self.cuts_on(scale)[:, level].T, ranked.dtype)
        passed = exceeds(ranked, limits[:, :1] if slice_of_row is None else limits[:, slice_of_row])
        if self.spec.task == "multiclass":
            passed &= np.arange(len(ranked))[:, None] == self.spec.top_class(ranked)
        return passed
