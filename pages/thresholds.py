"""The first screen: the goal, the sliders, and the chosen label's curves."""

import streamlit as st

from cutline.phrases import counted
from cutline.render import tables
from cutline.workspace.charts import label_charts
from cutline.workspace.status_line import advice_on_the_tuning
from pages.common.board import show_board, show_focus
from pages.common.downloads import download_thresholds
from pages.common.navigation import open_page, page_file, show_masthead
from pages.common.opening import upload_box
from pages.common.widgets import say, show_chart, show_findings, show_table

WIDTHS = [1.45, 1]
MOST_FINDINGS = 3

workspace = open_page(masthead=False)
state, view, data = workspace.state, workspace.view, workspace.state.data
if view.clicked_outcome:
    st.switch_page(page_file("errors"))


def show_charts() -> None:
    """One label leaves room under its slider, so there the chart along the threshold stands."""
    drawn = label_charts(workspace, 270)
    beside = [name for name in ("precision", "roc") if name in drawn]
    for column, name in zip(st.columns(len(beside)), beside, strict=True):
        with column:
            show_chart(drawn[name], name, workspace.move_to_point, saves=False)
    along = "cost" if "cost" in drawn else "threshold"
    levels = None if view.slice_index else tables.levels_table(data, view.label, state.decisions.cuts[view.label])
    with sliders if len(data.names) == 1 else st.container():
        if levels is None:
            show_chart(drawn[along], along, workspace.move_to_point, saves=False)
        else:
            show_table(levels, "levels")
    if not data.has_negatives:
        say("Non-entities cannot be counted, so spans have no ROC curve, and TN counts tokens.", "aside")


about, files = st.columns(WIDTHS, vertical_alignment="center")
messages = st.container()
with about:
    show_masthead(workspace)
with files, st.container(horizontal=True, vertical_alignment="center"):
    upload_box("Open your own predictions", "open", workspace.open, messages, quiet=True)
    download_thresholds(workspace, primary=False)

sliders, charts = st.columns(WIDTHS)
with sliders:
    show_board(workspace)
with charts, st.container(gap="xsmall"):
    show_focus()
    if data.kind is not None:
        show_charts()

findings = state.findings
with messages:
    show_findings(one for one in findings if one.severity == "grave")
    if trouble := workspace.test_file_problem():
        say(trouble, "warning")
with sliders:
    lesser = [one for one in findings if one.severity == "warning" or (one.severity == "note" and one in data.notes)]
    show_findings([*advice_on_the_tuning(state), *lesser][:MOST_FINDINGS])
    if findings:
        label = f"{counted(len(findings), 'finding')}, and a verdict for each label"
        st.page_link(page_file("diagnose"), label=label, icon=":material/arrow_forward:")
