"""The search under constraints: which of one label's cuts meet them, and the fallback when none does.

A *step* is the index of a candidate cut. Step 0 flags nothing, and each later step flags more rows. Every step is
tested against every constraint. Without a confidence, a step passes if the constraint holds on the tuning rows. With a
confidence, the step must also pass the statistical test in `guarantees`.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from cutline.arrays import Array
from cutline.measures.counts import Counts
from cutline.measures.metrics import FLAGGED, RECALL
from cutline.measures.ranking import LabelRanking, Sweep
from cutline.tuning import guarantees
from cutline.tuning.goals import Constraint


@dataclass(frozen=True)
class ConstrainedCuts:
    """One label's candidate cuts, from the top score down, and which of them meet each constraint.

    Attributes:
        label: The label's sorted scores.
        constraints: The goal's constraints, in the order in which the user wrote them.
        confidence: If given, a step meets a constraint only if the constraint is guaranteed on new rows.
        all_rows: The scores that a budget such as flagged<=2% is measured on, if they differ from `label`. See
            `RankedRows.of_all_rows`.
        design_effect: For rows in groups, a function that takes a constraint and the lowest flagged score. It returns
            the design effect, which is the number of these rows that are worth one independent row.
        every_cut: Whether to include the steps that add only false positives. Only a shared cut may need them.
        floor: The lowest cut that may be chosen, because lower scores were not saved. No step goes below it.
        texts: For spans, the number of texts, which the counts do not give.
        known_effects: The design effects that need not be measured again. New ones are added to it.
        is_rounded: Whether a chosen cut should have a threshold of few digits.
    """

    label: LabelRanking
    constraints: tuple[Constraint, ...]
    confidence: float | None = None
    all_rows: LabelRanking | None = None
    design_effect: Callable[[Constraint, float], float] | None = None
    every_cut: bool = False
    floor: float = -math.inf
    texts: int | None = None
    known_effects: dict[Constraint, float] = field(default_factory=dict)
    is_rounded: bool = True

    @property
    def negative_factor(self) -> float:
        """The weight that each negative gets so that the label has the prevalence that the user gave, or else 1."""
        return self.label.negatives.factor

    @property
    def scores(self) -> LabelRanking:
        """The label's sorted scores. If the goal has a budget, they include the rows without truth, as negatives."""
        return self.all_rows or self.label

    @property
    def _has_rows_without_truth(self) -> bool:
        return len(self.scores.negatives.values) > len(self.label.negatives.values)

    @property
    def _needs_cuts_below_positives(self) -> bool:
        """Whether to consider cuts below the lowest-scoring positive.

        Normally such cuts only add false positives. They are useful when unseen positives may score there: if a
        guarantee must cover new rows, if the label has no positives yet, or if some rows have no truth.
        """
        return bool(self.confidence) or not self.label.positives.total or self._has_rows_without_truth

    @cached_property
    def sweep(self) -> Sweep:
        """The candidate cuts, each with its lowest flagged score and its counts, not reweighted to a prevalence."""
        label = self.label.counted
        if not (self.every_cut or self._needs_cuts_below_positives):
            return above_the_floor(label.sweep(), self.floor)
        negatives = self.scores.counted.negatives
        count, most = len(negatives.values), max(map(self._most_false_positives, self.constraints))
        within_reach = negatives.values[count - int(min(most + 2, count)) :]
        top = within_reach if negatives.mass is None else negatives.values
        return above_the_floor(label.sweep(np.sort(np.concatenate([label.positives.values, top]))), self.floor)

    def _most_false_positives(self, constraint: Constraint) -> float:
        """Return the most negatives that are worth flagging under this constraint. `sweep` skips the rest for speed."""
        if self._has_rows_without_truth:
            return math.inf
        positives, negatives, bound = self.label.positives.total, self.scores.counted.negatives.total, constraint.bound
        return {
            "precision": positives * (1 - bound) / max(bound * self.negative_factor, 1e-12),
            "recall": 0,
            "fpr": bound * negatives,
            "specificity": (1 - bound) * negatives,
            "flagged": bound * (positives / self.negative_factor + negatives),
        }.get(constraint.metric.key, math.inf)

    def raw_counts(self, constraint: Constraint) -> Counts:
        """Return the counts that this constraint is tested on, one for each step, not reweighted to a prevalence."""
        if constraint.metric != FLAGGED or self.all_rows is None:
            return self.sweep.counts
        return self.all_rows.counted.sweep(self.sweep.lowest[:0:-1]).counts

    def counts(self, constraint: Constraint) -> Counts:
        """Return `raw_counts`, with the negatives reweighted to the prevalence that the user gave, if any."""
        counts = self.raw_counts(constraint)
        return counts if self.negative_factor == 1 else counts.with_negatives_times(self.negative_factor)

    def at_scores(self, lowest: Array, of_all_rows: bool = False) -> Counts:
        """For each score in `lowest`, return the counts when that score and all higher ones are flagged.

        With `of_all_rows`, count the rows that a budget is measured on, which include those without truth.
        """
        label = self.scores if of_all_rows else self.label
        positives, negatives = label.positives, label.negatives
        return Counts.of(positives.at_least(lowest), negatives.at_least(lowest), positives.total, negatives.total)

    @cached_property
    def design_effects(self) -> dict[Constraint, float]:
        """For each constraint, the number of rows that are worth one independent row. It is 1 without groups.

        The number depends on the cut. It is measured where the constraint is only just met, since the final cut will be
        near there.
        """
        if self.design_effect is None:
            return dict.fromkeys(self.constraints, 1.0)
        for constraint in self.constraints:
            if constraint not in self.known_effects:
                lowest_flagged = self.sweep.lowest[_edge(constraint, self.closest(constraint))]
                self.known_effects[constraint] = self.design_effect(constraint, lowest_flagged)
        return {constraint: self.known_effects[constraint] for constraint in self.constraints}

    @cached_property
    def meeting(self) -> dict[Constraint, Array]:
        """For each constraint, a mask of the steps that meet it."""
        masks = {}
        for constraint in self.constraints:
            masks[constraint] = constraint.holds(self.counts(constraint))
            if self.confidence:
                counts, effect = self.raw_counts(constraint), self.design_effects[constraint]
                masks[constraint] &= guarantees.guaranteed_steps(
                    constraint, counts, self.confidence, self.negative_factor, effect
                )
        return masks

    def meeting_all(self, constraints: Sequence[Constraint]) -> Array:
        """Return a mask of the steps that meet all of these constraints."""
        meets_all = np.ones(len(self.sweep.lowest), bool)
        for constraint in constraints:
            meets_all &= self.meeting[constraint]
        return meets_all

    @cached_property
    def allowed(self) -> Array:
        """The ascending indices of the steps that meet every constraint. It is empty if the goal cannot be met."""
        return np.flatnonzero(self.meeting_all(self.constraints))

    @cached_property
    def kept(self) -> tuple[Constraint, ...]:
        """The constraints that one cut can meet together."""
        return kept_constraints(self.meeting)

    def closest(self, constraint: Constraint, others: Sequence[Constraint] = ()) -> Array:
        """Return the steps that miss `constraint` by the least, among the steps that meet the `others`.

        If some of these steps meet `constraint` on the tuning rows, all such steps are returned, guaranteed or not.
        """
        steps = np.flatnonzero(self.meeting_all(others))
        shortfall = np.maximum(-constraint.margin(self.counts(constraint)[steps]), 0)
        return np.asarray(steps[shortfall == shortfall.min()])

    def without_guarantee(self) -> "ConstrainedCuts":
        """Return a copy in which the constraints only have to hold on the tuning rows."""
        return replace(self, confidence=None, design_effect=None)

    def cut_at(self, step: int) -> float:
        """Return a cut that flags exactly what this step flags."""
        return max(self.scores.cut_under(self.sweep.lowest[step], self.is_rounded), self.floor)

    def step_of(self, cut: float) -> int:
        """Return the step that flags the most rows without flagging any row that `cut` leaves unflagged."""
        return int(self.label.scale.flags(self.sweep.lowest[1:], cut).sum())

    def best_trade_off(self) -> float:
        """Return the best allowed cut for a goal that has constraints but no objective.

        The best cut has the best value of the metric that the first constraint gives up. For precision>=0.9, it is the
        allowed cut with the highest recall. The constraints must all push the cut in the same direction.
        """
        first, steps = self.constraints[0], self.allowed
        counts = self.sweep.counts[steps]
        if not first.asks_for_flags:  # an upper limit on mistakes or flags, so maximise recall
            return self.cut_at(steps[-1] if self._needs_cuts_below_positives else steps[counts.tp.argmax()])
        if first.metric != RECALL:  # a bound on sensitivity or NPV, so maximise specificity
            return self.cut_at(steps[np.flatnonzero(counts.fp == counts.fp[0])[-1]])
        precision = counts.with_negatives_times(self.negative_factor).precision
        return self.cut_at(steps[last_argmax(precision)])

    def nearest_allowed(self, cut: float) -> float:
        """Return `cut` if it meets the constraints, and otherwise the nearest cut that does."""
        cut = max(cut, self.floor)
        step, allowed = self.step_of(cut), self.allowed
        # `cut` lies between two steps, so it is guaranteed only if both of these steps are.
        is_covered = step in allowed and (step + 1 in allowed or not self.confidence)
        if is_covered and all(self._holds_at(constraint, cut) for constraint in self.constraints):
            return cut
        return self.cut_at(int(allowed[abs(allowed - step).argmin()]))

    def _holds_at(self, constraint: Constraint, cut: float) -> bool:
        return bool(constraint.holds((self.scores if constraint.metric == FLAGGED else self.label).counts(cut)))

    def fallback(self) -> float:
        """Return the cut to use when no step meets every constraint.

        The cut meets the `kept` constraints, and comes as close as possible to the first constraint that was dropped.
        If none can be kept, the cut flags every saved score when the first constraint needs more flags (as recall
        does), and nothing otherwise.
        """
        dropped = next(constraint for constraint in self.constraints if constraint not in self.kept)
        if not self.kept:
            everything = max(self.label.scale.everything, self.floor)
            return everything if dropped.asks_for_flags else self.label.cut_under(math.inf)
        steps = self.closest(dropped, self.kept)
        if self.kept and dropped.holds(self.counts(dropped)[steps[0]]):  # it holds here, but is not guaranteed
            return self.cut_at(int(steps[-1 if dropped.asks_for_flags else 0]))
        return self.cut_at(_edge(dropped, steps))


def kept_constraints(meeting: Mapping[Constraint, Array]) -> tuple[Constraint, ...]:
    """Return the constraints that one step can meet together, given a mask of the steps that meet each.

    In a conflict, the constraint that was written first wins.
    """
    kept: tuple[Constraint, ...] = ()
    for constraint in meeting:
        if np.all([meeting[each] for each in (*kept, constraint)], axis=0).any():
            kept += (constraint,)
    return kept


def _edge(constraint: Constraint, steps: Array) -> int:
    """Return the step that flags least if the constraint needs more flags, and otherwise the step that flags most.

    `steps` must ascend. If they all meet the constraint, the result is the step that only just meets it.
    """
    return int(steps[0 if constraint.asks_for_flags else -1])


def last_argmax(values: Array) -> int:
    return len(values) - 1 - int(values[::-1].argmax())


def above_the_floor(sweep: Sweep, floor: float) -> Sweep:
    """Return `sweep` without the steps that flag a score at or under `floor`."""
    if float(sweep.lowest[-1]) > floor:
        return sweep
    kept = int((sweep.lowest.astype(np.float64) > floor).sum())
    return Sweep(sweep.lowest[:kept], sweep.counts[:kept])


def needs_positives(constraint: Constraint) -> bool:
    """Return whether the evidence for a constraint is limited by the number of positives."""
    return constraint.metric.key in ("precision", "recall")
