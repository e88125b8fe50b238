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
FLAG, REVIEW = 0, 1  # the levels: the index of the cut that flags a row, and of the cut that sends it to review
VERDICTS = ("pass", "review", "flag")  # for a score that passes neither cut, the lower cut, or both
OTHER_SCALE = 2.0  # a raw threshold above this was not made for scores within 0 to 1


@dataclass(frozen=True, eq=False)
class Rule:
    """The cuts that turn scores into decisions: one for each slice, level and label.

    The tables have shape (1 + slices) x levels x labels. On the first axis, index 0 (`OVERALL`) is for rows in no known
    slice, and index k + 1 is for `slices[k]`. This index is called the *slice number*. A *level* is one of a label's
    two cuts: `FLAG` flags a row, and the optional, lower `REVIEW` sends it to a person.

    Attributes:
        spec: The scores that the rule is for.
        thresholds: The table of thresholds that people read: probabilities, or raw scores.
        cuts: The same table in the units of the scores that `ScoreSpec.ranked` returns. None if the rule comes from a
            plain {label: threshold} file, which does not say what the units are.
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
        """Return the cuts in the units of `scale`, as (1 + slices) x levels x labels.

        If the units differ from the rule's own, the cuts are computed from the thresholds. A logit cut that is so high
        that its probability rounds to 1 cannot be converted, and is refused.
        """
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
        """Return a warning if new raw scores seem to be on another scale than the thresholds, or else None.

        This is so if many scores all lie within 0 to 1 while every threshold is far above 1, as when a rule for
        percentages is given fractions. `low`, `high` and `count` are the minimum, maximum and number of the scores.
        """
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
        """Return a boolean array of labels x rows that says which scores are above their cut.

        `ranked` (labels x rows) comes from `ScoreSpec.ranked`, and `scale` gives its units and precision.
        `slice_of_row` holds each row's slice number, or is None to use the overall cuts. `level` chooses the `FLAG` or
        the `REVIEW` cuts. In a multi-class task, only a row's top class can be true.
        """
        key = scale.units, scale.precision, ranked.dtype, level
        if (limits := self._limits.get(key)) is None:  # cached, because a service decides one row at a time
            limits = self._limits[key] = scale.limits(self.cuts_on(scale)[:, level].T, ranked.dtype)
        passed = exceeds(ranked, limits[:, :1] if slice_of_row is None else limits[:, slice_of_row])
        if self.spec.classes_compete:
            passed &= np.arange(len(ranked))[:, None] == self.spec.top_class(ranked)
        return passed
