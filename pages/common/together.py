"""Draws the results of all labels together: whole rows, and the trade-off that moves every threshold at once."""

import streamlit as st

from cutline.measures.joint_metrics import ANSWERED
from cutline.render.charts.trade_off import trade_off_chart
from cutline.render.whole_rows import (
    CONTRIBUTIONS_IN_WORDS,
    contribution_table,
    rows_table,
    whole_rows_note,
    whole_rows_sentence,
)
from cutline.stats.joint_counts import JointCounts
from cutline.workspace.together import common_joint_goal
from cutline.workspace.workspace import Workspace
from pages.common.display import show_text
from pages.common.tables import show_result_table
from pages.common.widgets import progress_and_errors, show_chart

ABSTAINING = (
    "The model answers a row only if its top score is above that class's threshold. Higher thresholds answer fewer "
    "rows, and usually get more of them right."
)


def show_trade_off(workspace: Workspace, height: int) -> None:
    """Draw the chart on which a click moves all thresholds together, and say how to use it."""
    with progress_and_errors():
        state, trade_off = workspace.state, workspace.trade_off()
        goal, now = common_joint_goal(state), JointCounts(state.data, state.decisions.row_cuts())
        constraints = goal.all_constraints if goal else ()
        show_chart(trade_off_chart(trade_off, now, constraints, height), "trade-off", workspace.move_together)
        hints = [ABSTAINING] if trade_off.x == ANSWERED else []
        hints.append("The dot marks the present thresholds. Click the curve to move them all there.")
        if len(trade_off.moving_labels) < len(state.data.names):
            hints.append("Labels that are locked or have their own goal stay where they are.")
        if any(constraint.metric.key in (trade_off.x.key, trade_off.y.key) for constraint in constraints):
            hints.append("The dashed line is the goal.")
        hints.append("The curve is measured on this file. For an estimate on new data, set a goal and press Tune.")
        show_text(" ".join(hints), "aside")


def show_all_labels_together(workspace: Workspace, height: int, has_a_trade_off: bool) -> None:
    """Draw the view of multi-label data as one system: the trade-off, the 2x2 of rows and what each label adds."""
    evaluation = workspace.evaluation()
    assert evaluation.whole_rows is not None
    show_text(whole_rows_sentence(evaluation), "lead")
    left, right = st.columns([1.2, 1], gap="medium")
    with right:
        show_result_table(rows_table(evaluation.whole_rows))
        show_text(whole_rows_note(evaluation.whole_rows), "aside")
        show_result_table(contribution_table(evaluation.whole_rows))
        show_text(CONTRIBUTIONS_IN_WORDS, "aside")
    if has_a_trade_off:
        with left:
            show_trade_off(workspace, height)
