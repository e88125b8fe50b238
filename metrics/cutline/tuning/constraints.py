"""One label's cuts under floors: met on these rows, or on new rows with a stated confidence."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cutline.arrays import Array
from cutline.measures.counts import Counts
from cutline.measures.ranking import LabelRanking, Sweep
from cutline.tuning import guarantees
from cutline.tuning.goals import Constraint

# From a floor and a cut, to how many of a label's rows are worth one independent row there.
DesignEffect = Callable[[Constraint, float], float]


@dataclass(frozen=True)
class ConstrainedCuts:
    """Every cut that one label could take under its floors, from the top down, and which of them meet each floor.

    `all_rows` is the ranking of which a flagged share is a share, if that is not `label`.
    """

    label: LabelRanking
    floors: tuple[Constraint, ...]
    confidence: float | None = None
    all_rows: LabelRanking | None = None
    design_effect: DesignEffect | None = None
    every_cut: bool = False  # also the steps that add only false flags, which this label alone would never take

    @property
    def factor(self) -> float:
        return self.label.negatives.factor

    @property
    def _has_unjudged_rows(self) -> bool:
        return self.all_rows is not None and len(self.all_rows.negatives.values) > len(self.label.negatives.values)

    @property
    def _goes_past_the_last_hit(self) -> bool:
        """A promise lets a cut go as low as it reaches, and so does a label whose hits are not all known."""
        return bool(self.confidence) or not self.label.positives.total or self._has_unjudged_rows

    @cached_property
    def sweep(self) -> Sweep:
        """With the rows as they were counted, before any prevalence."""
        label = self.label.counted
        if not (self.every_cut or self._goes_past_the_last_hit):
            return label.sweep()
        negatives = (self.all_rows or label).counted.negatives
        count, room = len(negatives.values), max(self._room(floor) for floor in self.floors)
        within_reach = negatives.values[count - int(min(room + 2, count)) :]
        top = within_reach if negatives.mass is None else negatives.values
        return label.sweep(np.sort(np.concatenate([label.positives.values, top])))

    def _room(self, floor: Constraint) -> float:
        """The most negatives that a cut can flag and still meet the floor."""
        if self._has_unjudged_rows or floor.rate == "npv":
            return math.inf
        positives, negatives = self.label.positives.total, (self.all_rows or self.label).counted.negatives.total
        return {
            "precision": positives * (1 - floor.bound) / max(floor.bound * self.factor, 1e-12),
            "recall": 0,
            "fpr": floor.bound * negatives,
            "specificity": (1 - floor.bound) * negatives,
            "flagged": floor.bound * (positives / self.factor + negatives),
        }[floor.rate]

    def counted(self, floor: Constraint) -> Counts:
        """The rows that `floor` is judged on, at each step."""
        if floor.rate != "flagged" or self.all_rows is None:
            return self.sweep.counts
        return self.all_rows.counted.sweep(self.sweep.lowest[:0:-1]).counts

    def at_scores(self, lowest: Array, of_all_rows: bool = False) -> Counts:
        """The counts when every score from each of `lowest` up is flagged."""
        label = (self.all_rows or self.label) if of_all_rows else self.label
        positives, negatives = label.positives, label.negatives
        return Counts.of(positives.at_least(lowest), negatives.at_least(lowest), positives.total, negatives.total)

    def weighed(self, floor: Constraint) -> Counts:
        counts = self.counted(floor)
        return counts if self.factor == 1 else counts.with_negatives_times(self.factor)

    @cached_property
    def design_effects(self) -> dict[Constraint, float]:
        """Each is measured where its floor is only just met, since the promise is decided near there."""
        if self.design_effect is None:
            return dict.fromkeys(self.floors, 1.0)
        edges = {floor: self._edge(floor, self.closest(floor)) for floor in self.floors}
        return {floor: self.design_effect(floor, self.cut_at(step)) for floor, step in edges.items()}

    @staticmethod
    def _edge(floor: Constraint, steps: Array) -> int:
        return int(steps[0 if floor.asks_for_flags else -1])

    @cached_property
    def meeting(self) -> dict[Constraint, Array]:
        """For each floor, a mask of the steps."""
        masks = {floor: floor.holds(self.weighed(floor)) for floor in self.floors}
        for floor in self.floors if self.confidence else ():
            effect = self.design_effects[floor]
            masks[floor] &= guarantees.certified(floor, self.counted(floor), self.confidence or 0, self.factor, effect)
        return masks

    def meeting_all(self, floors: Sequence[Constraint]) -> Array:
        masks = [np.ones(len(self.sweep.lowest), bool), *(self.meeting[floor] for floor in floors)]
        return np.asarray(np.all(masks, axis=0))

    @cached_property
    def allowed(self) -> Array:
        """The steps that meet every floor."""
        return np.flatnonzero(self.meeting_all(self.floors))

    @cached_property
    def kept(self) -> tuple[Constraint, ...]:
        """As many floors as can hold together, those written first before the others."""
        kept: tuple[Constraint, ...] = ()
        for floor in self.floors:
            if self.meeting_all([*kept, floor]).any():
                kept += (floor,)
        return kept

    def closest(self, floor: Constraint, beside: Sequence[Constraint] = ()) -> Array:
        """Of the steps that meet the floors `beside`, those that meet this one on these rows, or come closest."""
        steps = np.flatnonzero(self.meeting_all(beside)) if beside else np.arange(len(self.sweep.lowest))
        shortfall = np.maximum(-floor.margin(self.weighed(floor)[steps]), 0)
        return np.asarray(steps[shortfall == shortfall.min()])

    def unpromised(self) -> "ConstrainedCuts":
        return replace(self, confidence=None, design_effect=None)

    def cut_at(self, step: int) -> float:
        return (self.all_rows or self.label).cut_under(self.sweep.lowest[step])

    def step_of(self, cut: float) -> int:
        """The last step all of whose cells `cut` flags."""
        return int(self.label.scale.flags(self.sweep.lowest[1:], cut).sum())

    def least_given_up(self, steps: Array) -> int:
        """For floors that all pull one way: the one of `steps` that gives up least for them."""
        counts = self.sweep.counts[steps]
        if not self.floors[0].asks_for_flags:
            return int(steps[-1] if self._goes_past_the_last_hit else steps[counts.tp.argmax()])
        if self.floors[0].word != "recall":  # the clinical floors are paid for in specificity
            return int(steps[np.flatnonzero(counts.fp == counts.fp[0])[-1]])
        return int(steps[::-1][counts.with_negatives_times(self.factor).precision[::-1].argmax()])

    def nearest_to(self, cut: float, steps: Array) -> float:
        """`cut` if it meets what `steps` meet, and else the nearest of them."""
        at = self.step_of(cut)
        is_between_two = at in steps and (at + 1 in steps or not self.confidence) and self._hold_at(cut)
        return cut if is_between_two else self.cut_at(int(steps[abs(steps - at).argmin()]))

    def _hold_at(self, cut: float) -> bool:
        counts, of_all = self.label.counts(cut), (self.all_rows or self.label).counts(cut)
        return all(floor.holds(of_all if floor.rate == "flagged" else counts) for floor in self.floors)

    def fallback(self, as_near_as_can_be: bool = False) -> float:
        """Where no step meets every floor: keep those that can be kept, and come as near as can be to the next.

        If none can be kept, the cut errs on the side of the first, unless `as_near_as_can_be`.
        """
        dropped = next(floor for floor in self.floors if floor not in self.kept)
        if not self.kept and not as_near_as_can_be:
            return self.label.scale.everything if dropped.asks_for_flags else self.label.cut_under(math.inf)
        steps = self.closest(dropped, self.kept)
        if self.kept and dropped.holds(self.weighed(dropped)[steps[0]]):  # it holds, but cannot be promised
            return self.cut_at(int(steps[-1 if dropped.asks_for_flags else 0]))
        return self.cut_at(self._edge(dropped, steps))
