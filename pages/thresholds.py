"""The Thresholds page, which opens first: the goal, the sliders, and the chosen label's counts and curves."""

import streamlit as st

from cutline.render.blocks import Findings
from cutline.render.evaluation import levels_table
from cutline.render.tuning import baseline_table, tuned_label_table, tuned_slice_table
from cutline.render.whole_rows import TOGETHER, whole_rows_sentence
from cutline.tuning.shortfalls import LIKELY_TO_MISS
from cutline.workspace.outcome import tuning_advice
from pages.common.blocks import show_blocks
from pages.common.board import show_board, show_focus
from pages.common.display import show_text
from pages.common.downloads import download_thresholds
from pages.common.findings import show_findings
from pages.common.navigation import open_page, page_file, show_header
from pages.common.near_threshold import NEAR_THE_THRESHOLD, show_nearest_rows
from pages.common.opening import upload_box
from pages.common.tables import show_result_table
from pages.common.widgets import show_chart

COLUMN_WIDTHS = [1.5, 1]
CHART_HEIGHT = 250
MAX_FINDINGS = 2
FEW_LABELS = 10

workspace = open_page(with_header=False)
state, view, data = workspace.state, workspace.view, workspace.state.data
if view.clicked_outcome:
    st.switch_page(page_file("errors"))


def show_every_threshold() -> None:
    """Show what other thresholds would give: as a table if the scores are a few grades, else as a chart.

    The chart is drawn only for a single label, where it fills the free space under the slider. The Curves page has it
    for any label.
    """
    levels = None if view.slice_index else levels_table(data, view.label, state.decisions.cuts[view.label])
    if levels is not None:
        show_result_table(levels)
    elif len(data.names) == 1:
        from cutline.workspace.charts import label_charts  # It imports Plotly, which the sliders should not wait for.

        charts = label_charts(workspace, CHART_HEIGHT)
        name = "cost" if "cost" in charts else "threshold"
        show_chart(charts[name], name, workspace.move_to_point, downloads=False)


def show_all_estimates() -> None:
    """Offer the tables of the last tuning, folded. They are computed only when they are unfolded."""
    if not any(record and record.expected for record in state.current_tuning.records):
        return
    fold = st.expander("All estimates for new data", key="all-estimates", on_change="rerun")
    if fold.open:
        thresholds = workspace.thresholds()
        with fold:
            show_blocks([baseline_table(thresholds, workspace.test_decisions()), Findings(thresholds.record.findings)])
            show_blocks([tuned_slice_table(thresholds), tuned_label_table(thresholds)])


def show_whole_rows() -> None:
    """For multi-label data, say what all labels together do with the rows, and lead to the view about that."""
    evaluation = workspace.evaluation()
    if evaluation.whole_rows is None or data.kind is None:
        return
    show_text(whole_rows_sentence(evaluation))
    if st.button(TOGETHER, icon=":material/arrow_forward:", type="tertiary"):
        view.choices["curves-view"] = TOGETHER
        st.switch_page(page_file("curves"))


def show_rows_near_the_threshold() -> None:
    if not data.has_rows or data.kind is None:
        return
    with st.container(gap=None):
        show_nearest_rows(workspace)
        if st.button("More of these rows", icon=":material/arrow_forward:", type="tertiary"):
            view.choices["errors-view"] = NEAR_THE_THRESHOLD
            st.switch_page(page_file("errors"))


def show_first_findings() -> None:
    """Show a few warnings, and the notes on how the file was read. The Diagnose page has all findings."""
    findings = workspace.evaluation().findings
    notes = [finding for finding in data.notes if finding.severity == "note"]
    listed = [finding for finding in findings if finding.severity == "warning" or finding in notes]
    listed = [finding for finding in listed if finding.code != LIKELY_TO_MISS]  # The board itself says so.
    show_findings([*tuning_advice(state), *listed], most=MAX_FINDINGS)
    if findings:
        st.page_link(page_file("diagnose"), label="All findings", icon=":material/arrow_forward:")


header_column, upload_column = st.columns(COLUMN_WIDTHS, vertical_alignment="center")
messages = st.container()
with header_column:
    show_header(workspace)
with upload_column, st.container(horizontal=True, vertical_alignment="center"):
    upload_box("Open your own predictions", "open", workspace.open, messages, label_visibility="collapsed")
    download_thresholds(workspace)

sliders_column, label_column = st.columns(COLUMN_WIDTHS, gap="medium")
with sliders_column:
    show_board(workspace)
with label_column:
    show_focus()
has_room_under_the_sliders = len(data.names) <= FEW_LABELS
with sliders_column:
    if has_room_under_the_sliders:
        show_rows_near_the_threshold()
    if data.kind is not None:
        show_every_threshold()
    show_all_estimates()

# The findings come last, because they take the longest to compute. The board itself tells of unmet goals.
with messages:
    grave = (finding for finding in workspace.evaluation().findings if finding.severity == "grave")
    show_findings(finding for finding in grave if finding.code != "goal-unmet")
    if problem := workspace.test_file_problem():
        show_text(problem, "warning")
with label_column, st.container(gap="xsmall"):
    show_first_findings()
    if not has_room_under_the_sliders:
        show_rows_near_the_threshold()
    show_whole_rows()
