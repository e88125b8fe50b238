"""Chooses the step of a path that serves a joint goal best, given the counts at every step."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cutline.arrays import Array
from cutline.measures.counts import Counts
from cutline.measures.joint_metrics import ANSWERED
from cutline.measures.metrics import Metric
from cutline.tuning.constraints import kept_constraints
from cutline.tuning.goals import Constraint, Goal
from cutline.tuning.guarantees import guaranteed_steps, p_values_of

CountsByKey = Mapping[str, Counts]  # the counts at each step, by the key of a joint metric


@dataclass(frozen=True, eq=False)
class StepChoice:
    """Which steps of one path meet a joint goal, and the best of them.

    Attributes:
        goal: What all labels must reach together (`Goal.joint`).
        held_out: The counts on rows that the path was not fitted to. They decide, and a guarantee tests them.
        in_sample: The counts of the final path on all rows, if a constraint must hold there too.
        confidence: If given, a step meets a constraint only if the constraint is guaranteed on new rows.
        design_effect: Returns how many of a constraint's trials are worth one independent trial.
    """

    goal: Goal
    held_out: CountsByKey
    in_sample: CountsByKey | None = None
    confidence: float | None = None
    design_effect: Callable[[Constraint], float] = lambda constraint: 1.0

    def margins(self, constraint: Constraint) -> Array:
        """Return by how much each step clears the bound, on whichever rows it does worse."""
        tables = [self.held_out] if self.in_sample is None else [self.held_out, self.in_sample]
        return np.asarray(np.min([constraint.margin(table[constraint.metric.key]) for table in tables], axis=0))

    def values(self, metric: Metric) -> Array:
        """Return the held-out value of one of the goal's metrics at each step."""
        return metric.of(self.held_out[metric.key])

    @cached_property
    def meeting(self) -> dict[Constraint, Array]:
        """For each constraint, a mask of the steps that meet it."""
        masks = {constraint: self.margins(constraint) >= 0 for constraint in self.goal.constraints}
        for constraint, mask in masks.items() if self.confidence else ():
            mask &= self.guaranteed_on_held_out_rows(constraint) & self._passing_in_sample(constraint)
        return masks

    def guaranteed_on_held_out_rows(self, constraint: Constraint) -> Array:
        """Return a mask of the steps at which the held-out counts guarantee a constraint."""
        counts = self.held_out[constraint.metric.key]
        return guaranteed_steps(constraint, counts, self.confidence or 0, 1.0, self.design_effect(constraint))

    def _passing_in_sample(self, constraint: Constraint) -> Array | bool:
        """Test each step of the final path alone. At the same step, it can be looser than the folds' paths were.

        These counts are optimistic, so they cannot give a guarantee, but they can rule one out.
        """
        if self.in_sample is None:
            return True
        counts = self.in_sample[constraint.metric.key]
        return p_values_of(constraint, counts, 1.0, self.design_effect(constraint)) <= 1 - (self.confidence or 0)

    @cached_property
    def kept(self) -> tuple[Constraint, ...]:
        """The constraints that one step can meet together."""
        return kept_constraints(self.meeting)

    @property
    def dropped(self) -> list[Constraint]:
        """The other constraints. The goal is met if there are none."""
        return [constraint for constraint in self.goal.constraints if constraint not in self.kept]

    @cached_property
    def allowed(self) -> Array:
        """The ascending steps that meet the `kept` constraints."""
        every_step = np.ones(len(next(iter(self.held_out.values())).tp), bool)
        return np.flatnonzero(np.all([every_step, *(self.meeting[constraint] for constraint in self.kept)], axis=0))

    @cached_property
    def step(self) -> int:
        """The best step. If the goal cannot be met, it is the fallback that `ConstrainedCuts.fallback` describes."""
        allowed, goal = self.allowed, self.goal
        if self.dropped and not self.kept:
            return int(allowed[-1 if self.dropped[0].asks_for_flags else 0])
        if self.dropped:
            margins = self.margins(self.dropped[0])[allowed]
            return int(allowed[margins == margins.max()][-1 if self.dropped[0].asks_for_flags else 0])
        if goal.optimised is not None:
            return int(allowed[self.values(goal.optimised)[allowed].argmax()])
        first = goal.constraints[0]
        if first.asks_for_flags:
            return int(allowed[0])
        if self.confidence or first.trade_off == ANSWERED or not goal.needs_truth:
            return int(allowed[-1])
        # Steps beyond the last positive would only add wrong flags.
        tables = filter(None, [self.held_out, self.in_sample])
        return int(max(allowed[table[first.trade_off.key].tp[allowed].argmax()] for table in tables))
