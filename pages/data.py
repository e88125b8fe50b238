"""The Data page: the open files, how they were read, and a form to correct how they are read."""

from functools import partial

import streamlit as st

from cutline.diagnosis.examples import preview
from cutline.diagnosis.study import how_read
from cutline.render.blocks import Facts, Findings
from pages.common.blocks import show_blocks
from pages.common.demos import DEMOS, demo
from pages.common.display import show_text
from pages.common.navigation import open_page
from pages.common.opening import options_form, upload_box
from pages.common.tables import show_data_rows
from pages.common.widgets import progress_and_errors

COMPANION_BOXES = {
    "test": "Test file: evaluated, but never tuned on",
    "training": "Training rows: to find overfitting and leaks",
    "history": "Losses: trainer_state.json or CSV",
}

workspace = open_page()
files, study, data = workspace.state.files, workspace.state.study, workspace.state.data


def show_companion(role: str) -> None:
    """Draw the upload box for the test, training or loss file (`role`), and the name of the file that is open."""
    upload_box(COMPANION_BOXES[role], role, partial(workspace.add_companion, role))
    name = files.name_of(role)
    if name is None and role not in files.set_aside:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        if role in files.set_aside:
            show_text("Not in use, since it does not fit the data as now read: " + files.set_aside[role], "warning")
        elif role == "test" and study.test and study.test.reading.scores:
            show_text(f"{name}: {study.test.rows:,} rows, with the scores in {study.test.reading.scores}", "aside")
        else:
            show_text(str(name), "aside")
        st.button("Remove", key=f"remove-{role}", type="tertiary", on_click=workspace.remove_companion, args=(role,))


files_column, reading_column = st.columns([1, 2.2], gap="large")
with files_column:
    upload_box("Predictions, label names or a thresholds file", "predictions", workspace.open)
    for role in COMPANION_BOXES:
        with st.container(gap=None):
            show_companion(role)
    for title in DEMOS:
        if title != study.title and st.button(title, width="stretch"):
            workspace.open_files(demo(title))
            st.rerun()

with reading_column:
    show_blocks([Facts(how_read(data)), Findings(data.notes)])
    if files.main and data.has_rows:
        with st.expander("Correct how the file is read", expanded=True):
            if (options := options_form(files.options, data, workspace.data_id)) is not None:
                with progress_and_errors():
                    workspace.read_again(options)
                    st.rerun()
    if data.has_rows:
        show_text("The first rows, as cutline read them", "aside")
        show_data_rows(preview(data), "preview")
    else:
        show_text("A summary holds counts and no rows, so there is nothing to preview.", "note")
