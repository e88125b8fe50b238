"""The Thresholds page, which opens first: the goal, the sliders, and the chosen label's curves."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from cutline.phrases import counted
from cutline.render.evaluation import levels_table
from cutline.workspace.charts import label_charts
from cutline.workspace.status_line import tuning_advice
from pages.common.board import show_board, show_focus
from pages.common.display import show_text
from pages.common.downloads import download_thresholds
from pages.common.findings import show_findings
from pages.common.navigation import open_page, page_file, show_header
from pages.common.opening import upload_box
from pages.common.tables import show_result_table
from pages.common.widgets import show_chart

COLUMN_WIDTHS = [1.45, 1]
CHART_HEIGHT = 270
MAX_FINDINGS = 3

workspace = open_page(with_header=False)
state, view, data = workspace.state, workspace.view, workspace.state.data
if view.clicked_outcome:
    st.switch_page(page_file("errors"))


def show_curves(under_the_sliders: DeltaGenerator) -> None:
    """Draw the chosen label's charts. With only one label, the last chart fills the free space `under_the_sliders`."""
    charts = label_charts(workspace, CHART_HEIGHT)
    side_by_side = [name for name in ("precision", "roc") if name in charts]
    for column, name in zip(st.columns(len(side_by_side)), side_by_side, strict=True):
        with column:
            show_chart(charts[name], name, workspace.move_to_point, downloads=False)
    levels = None if view.slice_index else levels_table(data, view.label, state.decisions.cuts[view.label])
    with under_the_sliders if len(data.names) == 1 else st.container():
        if levels is None:
            last = "cost" if "cost" in charts else "threshold"
            show_chart(charts[last], last, workspace.move_to_point, downloads=False)
        else:
            show_result_table(levels)
    if not data.has_negatives:
        show_text("Non-entities cannot be counted, so spans have no ROC curve, and TN counts tokens.", "aside")


def show_first_findings() -> None:
    """Show a few warnings, and the notes on how the file was read. The Diagnose page has all findings."""
    findings = workspace.evaluation().findings
    notes = [finding for finding in data.notes if finding.severity == "note"]
    listed = [finding for finding in findings if finding.severity == "warning" or finding in notes]
    show_findings([*tuning_advice(state), *listed][:MAX_FINDINGS])
    if findings:
        label = f"{counted(len(findings), 'finding')}, and a verdict for each label"
        st.page_link(page_file("diagnose"), label=label, icon=":material/arrow_forward:")


header_column, upload_column = st.columns(COLUMN_WIDTHS, vertical_alignment="center")
messages = st.container()
with header_column:
    show_header(workspace)
with upload_column, st.container(horizontal=True, vertical_alignment="center"):
    upload_box("Open your own predictions", "open", workspace.open, messages, label_visibility="collapsed")
    download_thresholds(workspace)

sliders_column, charts_column = st.columns(COLUMN_WIDTHS)
with sliders_column:
    show_board(workspace)
with charts_column, st.container(gap="xsmall"):
    show_focus()
    if data.kind is not None:
        show_curves(sliders_column)

# The findings come last, because they take the longest to compute.
with messages:
    show_findings(finding for finding in workspace.evaluation().findings if finding.severity == "grave")
    if problem := workspace.test_file_problem():
        show_text(problem, "warning")
with sliders_column:
    show_first_findings()
