"""How the file was read, a way to correct that, and the files that go with it."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from cutline.diagnosis.examples import preview
from cutline.phrases import counted
from cutline.reading.options import ReadOptions
from cutline.reading.source import Source
from cutline.reading.training_files import load_history, load_training
from cutline.study import how_read
from pages.common.demos import DEMOS, demo
from pages.common.navigation import open_page
from pages.common.opening import open_predictions, options_form, read, reopen, scores_and_truth, upload_box
from pages.common.widgets import say, show_findings, show_table, working
from pages.common.workspace import Workspace

workspace = open_page()
study, data = workspace.study, workspace.data


def add_test(sources: Sequence[Source], options: ReadOptions) -> None:
    workspace.restudy(replace(study, test=read(sources, options)))


def add_training(sources: Sequence[Source], options: ReadOptions) -> None:
    workspace.restudy(replace(study, training=load_training(*scores_and_truth(sources, options))))


def add_history(sources: Sequence[Source], _: ReadOptions) -> None:
    workspace.restudy(replace(study, history=load_history(sources[0])))


files, reading = st.columns([1, 2.2], gap="large")
with files:
    upload_box("Predictions", "predictions", open_predictions(workspace))
    companions = (
        ("test", "Test file: reported on, never tuned on", add_test, study.test and counted(study.test.rows, "row")),
        (
            "training",
            "Training rows: to find overfitting and leaks",
            add_training,
            study.training and counted(study.training.rows, "row"),
        ),
        (
            "history",
            "Losses: trainer_state.json or CSV",
            add_history,
            None if study.history is None else counted(len(study.history), "step"),
        ),
    )
    for name, title, opener, loaded in companions:
        with st.container(gap=None):
            upload_box(title, name, opener, workspace.options)
            if loaded and st.button(
                f"Loaded: {loaded}. Remove", key=f"remove-{name}", type="tertiary", icon=":material/close:"
            ):
                workspace.restudy(replace(study, **{name: None}))  # type: ignore[arg-type]
                st.rerun()
    for title in DEMOS:
        if title != study.title and st.button(title, width="stretch"):
            workspace.become(Workspace.on(demo(title)))
            st.rerun()

with reading:
    say(study.title, "title")
    say(" · ".join(f"{name}: {value}" for name, value in how_read(data).items()))
    show_findings(data.notes)
    if workspace.files and data.has_rows:
        with st.expander("Correct a guess", expanded=True):
            corrected = options_form(workspace.options, data, workspace.board.key)
            if corrected is not None:
                with working():
                    reopen(workspace, workspace.files, corrected)
                    st.rerun()
    if data.has_rows:
        say("The first rows, as cutline understood them", "aside")
        show_table(preview(data), "preview", ours=False)
    else:
        say("A summary holds counts and no rows, so there is nothing to preview.", "note")
