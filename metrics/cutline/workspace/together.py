"""The trade-off of all labels together in a workspace, and the move that a click on its chart makes."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from cutline.data.dataset import Dataset
from cutline.errors import InputError
from cutline.tuning.goals import Goal
from cutline.tuning.label_goals import goals_for
from cutline.workspace.goal_settings import goal_error
from cutline.workspace.state import WorkspaceState

if TYPE_CHECKING:
    from cutline.tuning.joint.trade_off import TradeOff


class TradeOffRequest(NamedTuple):
    """Everything that the trade-off depends on. It stays the same while the labels that follow it are moved.

    `kept_cuts` pairs each label that is locked, or has a goal of its own, with its cut.
    """

    data: Dataset
    goal: Goal | None
    kept_cuts: tuple[tuple[int, float], ...]
    shared: bool
    seed: int

    @classmethod
    def of(cls, state: WorkspaceState) -> "TradeOffRequest":
        """Return the request for the present state. Raise `InputError` if no thresholds can be moved together."""
        data, settings, cuts = state.data, state.settings, state.decisions.cuts.tolist()
        if state.sliders.rule.slices:
            raise InputError(
                "thresholds that differ by slice cannot be moved together. Remove the slices under Options."
            )
        kept = [
            label for label, is_locked in enumerate(state.sliders.locked) if is_locked or label in settings.own_goals
        ]
        if len(kept) == len(data.names):
            raise InputError("every label is locked or has a goal of its own, so no thresholds can be moved together.")
        kept_cuts = tuple((label, cuts[label]) for label in kept)
        return cls(data, common_joint_goal(state), kept_cuts, settings.shared, settings.seed)

    def computed(self) -> "TradeOff":
        from cutline.tuning.joint.trade_off import TradeOff  # It imports SciPy, which would slow the first screen.

        return TradeOff.of(self.data, self.goal, dict(self.kept_cuts), shared=self.shared, seed=self.seed)


def common_joint_goal(state: WorkspaceState) -> Goal | None:
    """Return the goal that is set for all labels, if it is a joint goal that suits the data."""
    goal = None if goal_error(state.data, state.settings.goal) else goals_for(state.data, state.settings.goal)[0]
    return goal if goal and goal.joint else None


def moved_to_step(state: WorkspaceState, trade_off: "TradeOff", step: int) -> WorkspaceState:
    """Return the state with the trade-off's labels at one of its steps."""
    if step not in trade_off.steps:
        raise InputError("that point is no longer on the curve. Click it again.")
    cuts = trade_off.cuts_at(step)
    sliders = state.sliders.with_cuts(trade_off.moving_labels, state.data.scale.stated(cuts), cuts)
    return replace(state, sliders=sliders, best_f1_cuts=None)
