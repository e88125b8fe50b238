"""How the file was read, a way to correct that, and the files that go with it."""

from functools import partial

import streamlit as st

from cutline.diagnosis.examples import preview
from cutline.diagnosis.study import how_read
from cutline.workspace.wording import for_a_page
from pages.common.demos import DEMOS, demo
from pages.common.navigation import open_page
from pages.common.opening import options_form, upload_box
from pages.common.widgets import say, show_findings, show_table, working

BOXES = {
    "test": "Test file: reported on, never tuned on",
    "training": "Training rows: to find overfitting and leaks",
    "history": "Losses: trainer_state.json or CSV",
}

workspace = open_page()
files, study, data = workspace.state.files, workspace.state.study, workspace.state.data


def show_companion(role: str) -> None:
    upload_box(BOXES[role], role, partial(workspace.add_companion, role))
    name = files.name_of(role)
    if name is None and role not in files.set_aside:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        if role in files.set_aside:
            say(f"Set aside, since it does not fit this reading: {for_a_page(files.set_aside[role])}", "warning")
        elif role == "test" and study.test and "scores" in study.test.reading:
            say(f"{name}: {study.test.rows:,} rows, with the scores in {study.test.reading['scores']}", "aside")
        else:
            say(str(name), "aside")
        st.button("Remove", key=f"remove-{role}", type="tertiary", on_click=workspace.remove_companion, args=(role,))


boxes, reading = st.columns([1, 2.2], gap="large")
with boxes:
    upload_box("Predictions, label names or a thresholds file", "predictions", workspace.open)
    for role in BOXES:
        with st.container(gap=None):
            show_companion(role)
    for title in DEMOS:
        if title != study.title and st.button(title, width="stretch"):
            workspace.open_files(demo(title))
            st.rerun()

with reading:
    say(" · ".join(f"{name}: {value}" for name, value in how_read(data).items()))
    show_findings(data.notes)
    if files.main and data.has_rows:
        with st.expander("Correct a guess", expanded=True):
            if (corrected := options_form(files.options, data, workspace.data_id)) is not None:
                with working():
                    workspace.read_again(corrected)
                    st.rerun()
    if data.has_rows:
        say("The first rows, as cutline understood them", "aside")
        show_table(preview(data), "preview", ours=False)
    else:
        say("A summary holds counts and no rows, so there is nothing to preview.", "note")
