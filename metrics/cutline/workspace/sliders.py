"""The thresholds as the sliders hold them: a global threshold, custom thresholds and locks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.measures.curves import Track
from cutline.rule.rule import FLAG, OVERALL, REVIEW, Rule

NEW_BAND_WIDTH = 0.12  # As a share of a slider's length. A new review band must be wide enough to see and to drag.


@dataclass(frozen=True, eq=False)
class Sliders:
    """The position of every slider. It is immutable: a method that moves a slider returns a new `Sliders`.

    A label uses the global threshold until it gets a custom one. In the same way, a slice uses its label's overall
    threshold until it gets a custom one. The overall thresholds are at the slice index `OVERALL`.

    A "level" is one of a slider's handles: the threshold that flags (`FLAG`), or the optional review threshold
    (`REVIEW`). The "review band" is the range of scores between the two.

    Attributes:
        rule: The thresholds and cuts that are in effect, each of shape (slices, levels, labels).
        global_thresholds: The global threshold of each level, of shape (levels,).
        custom: A mask of the custom thresholds, of shape (slices, labels).
        locked: A mask of the labels that must not move, of shape (labels,). The overall threshold of a locked label is
            always custom.
    """

    data: Dataset
    rule: Rule
    global_thresholds: Array
    custom: Array
    locked: Array

    @classmethod
    def at_default(cls, data: Dataset) -> Self:
        return cls.of(data, Rule.at_thresholds(data.spec, np.full(len(data.names), data.default)))

    @classmethod
    def of(cls, data: Dataset, rule: Rule, global_thresholds: Sequence[float] | None = None) -> Self:
        """Return sliders at the thresholds of `rule`, which must have the units and the label order of `data`.

        A label's threshold is marked as custom if it differs from the global one, and a slice's if it differs from the
        label's. Without `global_thresholds`, the global threshold is the one that all labels share, or else the
        default.
        """
        cuts = rule.cuts_on(data.scale)
        levels = cuts.shape[1]
        if global_thresholds is None or len(global_thresholds) != levels:
            all_equal = (cuts[OVERALL] == cuts[OVERALL, :, :1]).all()
            global_thresholds = rule.thresholds[OVERALL, :, 0].tolist() if all_equal else [data.default] * levels
        thresholds, global_cuts = thresholds_and_cuts(data, np.array(global_thresholds, np.float64))
        custom = (cuts != cuts[OVERALL]).any(axis=1)
        custom[OVERALL] = (cuts[OVERALL] != global_cuts[:, None]).any(axis=0)
        return cls(data, replace(rule, cuts=cuts), thresholds, custom, np.zeros(len(data.names), bool))

    @property
    def cuts(self) -> Array:
        """The thresholds in the scores' own units, of shape (slices, levels, labels)."""
        assert self.rule.cuts is not None
        return self.rule.cuts

    def same_as(self, other: "Sliders") -> bool:
        arrays = ("global_thresholds", "custom", "locked", "cuts")
        same_arrays = all(np.array_equal(getattr(self, name), getattr(other, name)) for name in arrays)
        return same_arrays and self.rule.by == other.rule.by

    def with_global(self, threshold: float, level: int = FLAG) -> Self:
        """Move the global threshold of one level, and with it every threshold that is not custom."""
        thresholds = self.global_thresholds.copy()
        thresholds[level] = threshold
        thresholds, cuts = thresholds_and_cuts(self.data, thresholds)
        _clip_review_cuts(thresholds, cuts)
        return replace(self, global_thresholds=thresholds)._propagated()

    def with_thresholds(self, labels: Array, thresholds: Array, level: int = FLAG, slice_index: int = OVERALL) -> Self:
        """Give `labels` these custom thresholds. Locked labels do not move."""
        return self.with_cuts(labels, *thresholds_and_cuts(self.data, thresholds), level, slice_index)

    def with_cuts(
        self, labels: Array, thresholds: Array, cuts: Array, level: int = FLAG, slice_index: int = OVERALL
    ) -> Self:
        """Do the same as `with_thresholds`, for a caller that knows the exact cuts."""
        unlocked = ~self.locked[labels]
        index = slice_index, level, labels[unlocked]
        all_thresholds, all_cuts, custom = self.rule.thresholds.copy(), self.cuts.copy(), self.custom.copy()
        all_thresholds[index], all_cuts[index] = thresholds[unlocked], cuts[unlocked]
        custom[slice_index, labels[unlocked]] = True
        _clip_review_cuts(all_thresholds[slice_index], all_cuts[slice_index])
        return self._with_arrays(all_thresholds, all_cuts, custom)

    def without_custom(self, label: int, slice_index: int = OVERALL) -> Self:
        """Drop the custom threshold of `label` in one slice, unless the label is locked."""
        custom = self.custom.copy()
        custom[slice_index, label] &= self.locked[label]
        return replace(self, custom=custom)._propagated()

    def with_lock(self, labels: Array, locked: bool = True) -> Self:
        """Lock or unlock `labels`. Locking makes a label's threshold custom, and it stays custom after unlocking."""
        custom, locks = self.custom.copy(), self.locked.copy()
        locks[labels] = locked
        custom[OVERALL] |= locks
        return replace(self, custom=custom, locked=locks)

    def reset(self) -> Self:
        """Put every unlocked label at the default threshold, with an empty review band."""
        thresholds, _ = thresholds_and_cuts(self.data, np.full(len(self.global_thresholds), self.data.default))
        return replace(self, global_thresholds=thresholds, custom=self.custom & self.locked)._propagated()

    def with_review(self, has_review: bool) -> Self:
        """Add or remove the review level. A new review band starts with a width of `NEW_BAND_WIDTH`."""
        if has_review == self.rule.has_review:
            return self
        if not has_review:
            one_level = replace(self, global_thresholds=self.global_thresholds[:REVIEW])
            return one_level._with_arrays(self.rule.thresholds[:, :REVIEW], self.cuts[:, :REVIEW], self.custom)
        data = self.data
        review_thresholds, review_cuts = thresholds_and_cuts(data, _new_review_thresholds(data, self.rule.thresholds))
        thresholds, cuts = np.hstack([self.rule.thresholds, review_thresholds]), np.hstack([self.cuts, review_cuts])
        _clip_review_cuts(thresholds.swapaxes(0, 1), cuts.swapaxes(0, 1))
        both_globals = np.append(self.global_thresholds, _new_review_thresholds(data, self.global_thresholds))
        two_levels = replace(self, global_thresholds=thresholds_and_cuts(data, both_globals)[0])
        return two_levels._with_arrays(thresholds, cuts, self.custom).with_global(self.global_thresholds[FLAG])

    def with_slices(self, by: str | None, slices: tuple[str, ...]) -> Self:
        """Return sliders with these `slices` of the column `by`. New slices start at the overall thresholds."""
        if (by, slices) == (self.rule.by, self.rule.slices):
            return self
        overall = [OVERALL] * (1 + len(slices))
        custom = self.custom[overall] & (np.arange(len(overall)) == OVERALL)[:, None]
        sliced = replace(self, rule=replace(self.rule, by=by, slices=slices))
        return sliced._with_arrays(self.rule.thresholds[overall], self.cuts[overall], custom)

    def keeping_locked(self, earlier: "Sliders") -> Self:
        """Return a copy in which the labels that are locked in `earlier` have their earlier thresholds and locks."""
        earlier = earlier.with_review(self.rule.has_review).with_slices(self.rule.by, self.rule.slices)
        thresholds = np.where(earlier.locked, earlier.rule.thresholds, self.rule.thresholds)
        cuts = np.where(earlier.locked, earlier.cuts, self.cuts)
        custom = np.where(earlier.locked, earlier.custom, self.custom)
        return replace(self, locked=earlier.locked)._with_arrays(thresholds, cuts, custom)

    def untouched_for(self, data: Dataset) -> Self:
        """Return sliders at the default threshold of `data`, with the same slices and levels as these."""
        return self.at_default(data).with_review(self.rule.has_review).with_slices(self.rule.by, self.rule.slices)

    def with_data(self, data: Dataset, old_indices: Array) -> Self:
        """Return sliders with the same thresholds for `data`, which is the same file read with other options.

        For each label of `data`, `old_indices` has its index in `self.data`, or -1 if the label is new.
        """
        is_known = old_indices >= 0
        rule = self.rule.for_labels(data.spec, old_indices, data.default)
        custom, locked = self.custom[:, old_indices] & is_known, self.locked[old_indices] & is_known
        return replace(self, data=data, rule=rule, custom=custom, locked=locked)._propagated()

    def _with_arrays(self, thresholds: Array, cuts: Array, custom: Array) -> Self:
        return replace(self, rule=replace(self.rule, thresholds=thresholds, cuts=cuts), custom=custom)._propagated()

    def _propagated(self) -> Self:
        """Return a copy in which every threshold that is not custom is brought up to date.

        A label takes the global threshold, and a slice takes its label's overall threshold.
        """

        def filled(values: Array, global_values: Array) -> Array:
            overall = np.where(self.custom[OVERALL], values[OVERALL], global_values[:, None])
            return np.where(self.custom[:, None], values, overall)

        global_thresholds, global_cuts = thresholds_and_cuts(self.data, self.global_thresholds)
        thresholds, cuts = filled(self.rule.thresholds, global_thresholds), filled(self.cuts, global_cuts)
        return replace(self, rule=replace(self.rule, thresholds=thresholds, cuts=cuts))


def thresholds_and_cuts(data: Dataset, thresholds: Array) -> tuple[Array, Array]:
    """Return a copy of `thresholds`, and their cuts.

    A summary has counts only at the edges of its bins, so for a summary both are moved to an edge.
    """
    scale = data.scale
    cuts = np.array(scale.cuts(thresholds))
    if scale.edges is None:
        return thresholds.copy(), cuts
    return scale.stated(scale.effective(cuts)), scale.effective(cuts)


def _clip_review_cuts(thresholds: Array, cuts: Array) -> None:
    """Lower, in place, any review cut that is above the cut that flags. Both arrays have shape (levels, ...)."""
    crossed = cuts[REVIEW:] > cuts[FLAG]
    for values in (thresholds, cuts):
        values[REVIEW:] = np.where(crossed, values[FLAG], values[REVIEW:])


def _new_review_thresholds(data: Dataset, thresholds: Array) -> Array:
    """Return an initial review threshold for each of `thresholds`.

    It is the slider stop that is about `NEW_BAND_WIDTH` away, in the direction in which more rows pass the threshold.
    """
    track = Track.of(data.ranking)
    step = NEW_BAND_WIDTH if data.spec.lower_is_positive else -NEW_BAND_WIDTH
    stop_indices = track.position(track.shared_stops).searchsorted(track.position(thresholds) + step)
    return np.asarray(track.shared_stops.take(stop_indices, mode="clip"))
