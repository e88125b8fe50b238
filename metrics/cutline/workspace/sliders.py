"""Thresholds as a person sets them: a global one, the labels that have left it, and the labels that are locked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.measures.curves import Track
from cutline.rule.rule import FLAG, OVERALL, REVIEW, Rule

NEW_BAND = 0.12  # of a slider's length: a new review band is wide enough to see and to take hold of


@dataclass(frozen=True, eq=False)
class Sliders:
    """A label follows `shared` until it has a threshold of its own, and a slice follows its label's overall one."""

    data: Dataset
    rule: Rule
    shared: Array  # a threshold for each level
    own: Array  # slices x labels
    locked: Array  # labels; a locked label has its own threshold

    @classmethod
    def at_default(cls, data: Dataset) -> Self:
        return cls.of(data, Rule.at_thresholds(data.spec, np.full(len(data.names), data.default)))

    @classmethod
    def of(cls, data: Dataset, rule: Rule, shared: Sequence[float] | None = None) -> Self:
        """`rule` is in the data's units and order. Whatever stands just where its leader does, follows it."""
        cuts = rule.cuts_on(data.scale)
        if shared is None or len(shared) != cuts.shape[1]:
            all_alike = (cuts[OVERALL] == cuts[OVERALL, :, :1]).all()
            shared = rule.thresholds[OVERALL, :, 0].tolist() if all_alike else [data.default] * cuts.shape[1]
        thresholds, shared_cuts = _settled(data, np.array(shared, np.float64))
        own = (cuts != cuts[OVERALL]).any(axis=1)
        own[OVERALL] = (cuts[OVERALL] != shared_cuts[:, None]).any(axis=0)
        return cls(data, replace(rule, cuts=cuts), thresholds, own, np.zeros(len(data.names), bool))

    @property
    def cuts(self) -> Array:
        """Slices x levels x labels."""
        assert self.rule.cuts is not None
        return self.rule.cuts

    def same_as(self, other: "Sliders") -> bool:
        ours, theirs = ((one.shared, one.own, one.locked, one.cuts) for one in (self, other))
        return self.rule.by == other.rule.by and all(map(np.array_equal, ours, theirs))

    def with_shared(self, threshold: float, level: int = FLAG) -> Self:
        shared = self.shared.copy()
        shared[level] = threshold
        shared, cuts = _settled(self.data, shared)
        _keep_review_below(shared, cuts)
        return replace(self, shared=shared)._followed()

    def with_own(self, labels: Array, thresholds: Array, level: int = FLAG, at_slice: int = OVERALL) -> Self:
        return self.with_cuts(labels, *_settled(self.data, thresholds), level, at_slice)

    def with_cuts(
        self, labels: Array, thresholds: Array, cuts: Array, level: int = FLAG, at_slice: int = OVERALL
    ) -> Self:
        """Locked labels stay where they are."""
        free = ~self.locked[labels]
        place = at_slice, level, labels[free]
        all_thresholds, all_cuts, own = self.rule.thresholds.copy(), self.cuts.copy(), self.own.copy()
        all_thresholds[place], all_cuts[place], own[at_slice, labels[free]] = thresholds[free], cuts[free], True
        _keep_review_below(all_thresholds[at_slice], all_cuts[at_slice])
        return self._with_tables(all_thresholds, all_cuts, own)

    def following(self, label: int, at_slice: int = OVERALL) -> Self:
        own = self.own.copy()
        own[at_slice, label] &= self.locked[label]
        return replace(self, own=own)._followed()

    def with_lock(self, labels: Array, locked: bool = True) -> Self:
        own, locks = self.own.copy(), self.locked.copy()
        locks[labels] = locked
        own[OVERALL] |= locks
        return replace(self, own=own, locked=locks)

    def reset(self) -> Self:
        """The default threshold for all that is not locked, with an empty review band."""
        shared, _ = _settled(self.data, np.full(len(self.shared), self.data.default))
        return replace(self, shared=shared, own=self.own & self.locked)._followed()

    def with_review(self, wanted: bool) -> Self:
        if wanted == self.rule.has_review:
            return self
        if not wanted:
            unreviewed = replace(self, shared=self.shared[:REVIEW])
            return unreviewed._with_tables(self.rule.thresholds[:, :REVIEW], self.cuts[:, :REVIEW], self.own)
        thresholds, cuts = _settled(self.data, _a_little_easier(self.data, self.rule.thresholds))
        shared, _ = _settled(self.data, np.append(self.shared, _a_little_easier(self.data, self.shared)))
        both = np.hstack([self.rule.thresholds, thresholds]), np.hstack([self.cuts, cuts])
        _keep_review_below(*(table.swapaxes(0, 1) for table in both))
        return replace(self, shared=shared)._with_tables(*both, self.own).with_shared(self.shared[FLAG])

    def with_slices(self, by: str | None, slices: tuple[str, ...]) -> Self:
        """Each slice starts out following the overall thresholds."""
        if (by, slices) == (self.rule.by, self.rule.slices):
            return self
        lines = [OVERALL] * (1 + len(slices))
        own = self.own[lines] & (np.arange(len(lines)) == OVERALL)[:, None]
        sliced = replace(self, rule=replace(self.rule, by=by, slices=slices))
        return sliced._with_tables(self.rule.thresholds[lines], self.cuts[lines], own)

    def keeping_locked(self, earlier: "Sliders") -> Self:
        """These thresholds, but for the labels that are locked in `earlier`."""
        kept = earlier.with_review(self.rule.has_review).with_slices(self.rule.by, self.rule.slices)
        tables = ((kept.rule.thresholds, self.rule.thresholds), (kept.cuts, self.cuts), (kept.own, self.own))
        return replace(self, locked=kept.locked)._with_tables(*(np.where(kept.locked, *pair) for pair in tables))

    def carried_to(self, data: Dataset, places: Array) -> Self:
        """The same thresholds on another reading of the file, whose labels are at `places` among ours, or -1."""
        known = places >= 0
        rule = self.rule.for_labels(data.spec, places, data.default)
        carried = replace(
            self, data=data, rule=rule, own=self.own[:, places] & known, locked=self.locked[places] & known
        )
        return carried._followed()

    def _with_tables(self, thresholds: Array, cuts: Array, own: Array) -> Self:
        return replace(self, rule=replace(self.rule, thresholds=thresholds, cuts=cuts), own=own)._followed()

    def _followed(self) -> Self:
        def followed(table: Array, shared: Array) -> Array:
            overall = np.where(self.own[OVERALL], table[OVERALL], shared[:, None])
            return np.where(self.own[:, None], table, overall)

        thresholds, cuts = map(followed, (self.rule.thresholds, self.cuts), _settled(self.data, self.shared))
        return replace(self, rule=replace(self.rule, thresholds=thresholds, cuts=cuts))


def _settled(data: Dataset, thresholds: Array) -> tuple[Array, Array]:
    """Thresholds and their cuts. A summary knows its counts only at the edges of its bins, so they go there."""
    scale = data.scale
    cuts = np.array(scale.cuts(thresholds))
    if scale.edges is None:
        return thresholds.copy(), cuts
    return scale.stated(scale.effective(cuts)), scale.effective(cuts)


def _keep_review_below(thresholds: Array, cuts: Array) -> None:
    """In place. Levels run along the first axis."""
    crossed = cuts[REVIEW:] > cuts[FLAG]
    for table in (thresholds, cuts):
        table[REVIEW:] = np.where(crossed, table[FLAG], table[REVIEW:])


def _a_little_easier(data: Dataset, thresholds: Array) -> Array:
    track = Track.of(data.ranking)
    step = NEW_BAND if data.spec.lower_is_positive else -NEW_BAND
    stops = track.shared_stops
    return np.asarray(stops.take(track.position(stops).searchsorted(track.position(thresholds) + step), mode="clip"))
