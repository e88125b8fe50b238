"""The decision rule: what the scores are, the cut of each label, and the method that applies the cuts."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.errors import InputError
from cutline.phrases import quoted
from cutline.rule.names import slice_lookup, slice_number, value_text
from cutline.rule.scale import FAR, Scale, exceeds
from cutline.rule.spec import MANY_SCORES, ScoreSpec

OVERALL = 0  # the slice number of rows that belong to no slice
FLAG, REVIEW = 0, 1  # the levels
OTHER_SCALE = 2.0  # a raw threshold above this was not made for scores within 0 to 1


@dataclass(frozen=True, eq=False)
class Rule:
    """A cut for each slice, level and label.

    Slice 0 holds the overall cuts, and slice k + 1 holds those for `slices[k]`. Level 0 flags. Level 1, if it exists,
    is the lower cut above which rows go to review.

    Attributes:
        spec: The scores that the rule is for.
        thresholds: Slices x levels x labels, as people read them.
        cuts: The same table in the units of the ranked scores. None for a plain file, which has no units.
        by: The column that holds each row's slice. None if there are no slices, or they were given as values.
        slices: The names of the slices.
    """

    spec: ScoreSpec
    thresholds: Array
    cuts: Array | None
    by: str | None = None
    slices: tuple[str, ...] = ()
    _limits: dict[tuple[Any, ...], Array] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def at_thresholds(cls, spec: ScoreSpec, thresholds: Any) -> "Rule":
        """Build a rule from one threshold for each label, with no slices and no review."""
        table = np.asarray(thresholds, np.float64).reshape(1, 1, -1)
        return cls(spec, table, spec.scale().cuts(table))

    @classmethod
    def at_cuts(cls, spec: ScoreSpec, cuts: Array, by: str | None = None, slices: tuple[str, ...] = ()) -> "Rule":
        """Build a rule from one cut for each label, or from a table of slices x levels x labels."""
        table = cuts.reshape(1, 1, -1) if cuts.ndim == 1 else cuts
        return cls(spec, spec.scale().stated(table), table, by, slices)

    @property
    def has_review(self) -> bool:
        """Whether the rule has a second, lower cut that sends rows to review."""
        return bool(self.thresholds.shape[1] > 1)

    def cuts_on(self, scale: Scale) -> Array:
        """Return the cuts in the units of `scale`, as slices x levels x labels."""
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
        """Return a warning if `count` raw scores from `low` to `high` look like fractions, and the rule does not."""
        if self.spec.kind != "raw" or count < MANY_SCORES or not 0 <= low < high <= 1:
            return None
        lowest = float(self.thresholds.min())
        if not OTHER_SCALE < lowest < FAR:
            return None
        return f"All these scores lie within 0 to 1, and no threshold is under {lowest:g}. Check their scale."

    def for_labels(self, spec: ScoreSpec, places: Array, default: float = 0.5) -> "Rule":
        """Return this rule in the units and the label order of `spec`.

        `places` gives the position in this rule of each label of `spec`. A label with -1 gets the `default` threshold.
        """
        scale, known = spec.scale(), places >= 0
        thresholds = np.where(known, self.thresholds[..., places], default)
        cuts = np.where(known, self.cuts_on(scale)[..., places], scale.cuts(default))
        return replace(self, spec=spec, thresholds=thresholds, cuts=cuts)

    @cached_property
    def _slice_lookup(self) -> dict[object, int]:
        return slice_lookup(list(self.slices))

    def slice_of(self, values: Array) -> Array:
        """Return the slice number of each row's value. A blank or unseen value gets `OVERALL`."""
        if values.dtype.kind in "biufUM" and len(values) > 1:
            distinct, codes = np.unique(values, return_inverse=True)
            return np.asarray(self._slice_numbers_of(distinct)[codes])
        return self._slice_numbers_of(values)

    def _slice_numbers_of(self, values: Array) -> Array:
        spellings = [(value_text(value), isinstance(value, (str, bytes))) for value in values]
        numbers = {spelling: slice_number(*spelling, self._slice_lookup) for spelling in set(spellings)}
        return np.fromiter(map(numbers.get, spellings), np.int64, len(spellings))

    def decide(self, ranked: Array, scale: Scale, slice_of_row: Array | None = None, level: int = FLAG) -> Array:
        """Return which of the `ranked` scores (labels x rows) pass the cut of a level, as booleans of that shape."""
        key = scale.units, scale.precision, ranked.dtype, level
        if (limits := self._limits.get(key)) is None:  # cached, because a service decides one row at a time
            limits = self._limits[key] = scale.limits(self.cuts_on(scale)[:, level].T, ranked.dtype)
        passed = exceeds(ranked, limits[:, :1] if slice_of_row is None else limits[:, slice_of_row])
        if self.spec.classes_compete:
            passed &= np.arange(len(ranked))[:, None] == self.spec.top_class(ranked)
        return passed
