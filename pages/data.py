"""The Data page: how the open file was read, a form to correct that, and the boxes for more files."""

from functools import partial
from html import escape

import streamlit as st

from cutline.diagnosis.examples import preview
from cutline.phrases import counted
from cutline.workspace.reading_facts import reading_facts
from pages.common.demos import DEMOS, demo
from pages.common.display import show_text
from pages.common.findings import show_findings
from pages.common.navigation import open_page
from pages.common.opening import upload_box
from pages.common.reading_form import options_form
from pages.common.tables import show_data_rows
from pages.common.widgets import progress_and_errors

PREVIEW_ROWS = 8
# The label and the tooltip of each companion's upload box.
COMPANION_BOXES = {
    "test": (
        "Test file, to check thresholds on other rows",
        "The same model's scores and the true labels for other rows. They are never used for tuning.",
    ),
    "training": (
        "Training rows, to find leaks and overfitting",
        "The model's predictions on its training rows, or only their ids or texts. The Diagnose page has the results.",
    ),
    "history": (
        "Training losses, to find overfitting",
        "A trainer_state.json, or a CSV with a training and a validation loss. The Diagnose page has the results.",
    ),
}

workspace = open_page()
files, study, data = workspace.state.files, workspace.state.study, workspace.state.data


def show_reading() -> None:
    show_text("How your file was read", "lead")
    facts = "".join(f"<dt>{escape(name)}</dt><dd>{escape(text)}</dd>" for name, text in reading_facts(data).items())
    st.html(f'<dl class="cutline-facts">{facts}</dl>')
    show_findings(data.notes)
    if files.main and data.has_rows:
        with st.expander("Is something wrong? Correct how the file is read"):
            show_text("Grey values were detected from the file. Change only what is wrong.", "aside")
            if (options := options_form(files.options, data, workspace.data_id)) is not None:
                with progress_and_errors():
                    workspace.read_again(options)
                    st.rerun()


def show_preview() -> None:
    if not data.has_rows:
        show_text("A summary holds counts and no rows, so there is nothing to preview.", "note")
        return
    caption = "The first rows, as they were read."
    if data.has_score_matrix:
        caption += " For each label, “score” is the model's output, and “truth” is whether the label really applies."
    show_text(caption, "aside")
    show_data_rows(preview(data, PREVIEW_ROWS), "preview")


def show_companion(role: str) -> None:
    """Draw the upload box for the test, training or loss file (`role`), and the name of the file that is open."""
    label, help_text = COMPANION_BOXES[role]
    upload_box(label, role, partial(workspace.add_companion, role), help_text=help_text)
    name = files.name_of(role)
    if name is None and role not in files.set_aside:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        if role in files.set_aside:
            show_text("Not in use, because it no longer fits the data. " + files.set_aside[role], "warning")
        elif role == "test" and study.test:
            scores = study.test.reading.scores
            is_other_column = scores not in (None, data.reading.scores)
            column = f", with the scores in {scores}" if is_other_column else ""
            show_text(f"In use: {name}, {counted(study.test.rows, 'row')}{column}", "aside")
        else:
            show_text(f"In use: {name}", "aside")
        st.button("Remove", key=f"remove-{role}", type="tertiary", on_click=workspace.remove_companion, args=(role,))


def show_demos() -> None:
    with st.popover("Open a demo", type="tertiary"):
        for title in DEMOS:
            if title != study.title and st.button(title, width="stretch"):
                workspace.open_files(demo(title))
                st.rerun()


messages = st.container()
reading_column, files_column = st.columns([2.1, 1], gap="large")
with reading_column:
    show_reading()
    show_preview()
with files_column, st.container(key="data-files", gap="xsmall"):
    show_text("Open other data", "lead")
    upload_box("Scores and true labels, label names, thresholds or corrections", "open", workspace.open, messages)
    show_demos()
    show_text("Add to this data (optional)", "lead")
    for role in COMPANION_BOXES:
        with st.container(gap=None):
            show_companion(role)
