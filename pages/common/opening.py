"""Opening files in the page. Nothing changes until all of them have been read."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import streamlit as st

from cutline.core.dataset import Dataset
from cutline.errors import AmbiguityError, InputError, located
from cutline.reading.loading import load_dataset
from cutline.reading.options import ReadOptions, read_names
from cutline.reading.source import Source
from cutline.reading.uploads import sort_uploads
from cutline.rule.scale import KINDS
from cutline.rule.spec import TASKS
from cutline.rule.thresholds import Thresholds
from cutline.rule.thresholds_file import read_thresholds
from cutline.study import Study
from pages.common.widgets import say, working
from pages.common.workspace import Workspace

Opener = Callable[[Sequence[Source], ReadOptions], None]

FORMATS = (
    "One file, or scores and truth in two: NPZ, NPY, PT, safetensors, CSV, Excel, Parquet, JSON or CoNLL. "
    "A list of names, a config.json or a thresholds.json can come along. Nothing leaves this machine. "
    "For a file past the upload limit, run `cutline FILE`."
)


def read(sources: Sequence[Source], options: ReadOptions) -> Dataset:
    return load_dataset(*scores_and_truth(sources, options))


def scores_and_truth(sources: Sequence[Source], options: ReadOptions) -> tuple[Source, Source | None, ReadOptions]:
    files = sort_uploads(sources)
    if not files.data:
        raise InputError(f"{sources[0].name}: no predictions are in it. Add the file of scores.")
    options = replace(options, names=read_names(files.names) or options.names)
    return files.data[0], files.data[1] if len(files.data) > 1 else None, options


def reopen(workspace: Workspace, files: Sequence[Any], options: ReadOptions, chosen: Thresholds | None = None) -> None:
    data = load_dataset(files[0], files[1] if len(files) > 1 else None, options)
    opened = Workspace.on(Study(Path(data.reading["files"][0]).name, data), tuple(files), options)
    if chosen is not None:
        opened.adopt(chosen)
    elif tuple(files) == workspace.files and (data.names, data.kind, data.task) == (
        workspace.data.names,
        workspace.data.kind,
        workspace.data.task,
    ):
        opened.restudy(replace(workspace.study, data=data))
        opened.sliders = workspace.sliders
    workspace.become(opened)


def open_predictions(workspace: Workspace) -> Opener:
    def opener(sources: Sequence[Source], options: ReadOptions) -> None:
        files = sort_uploads(sources)
        chosen = Thresholds(*read_thresholds(files.thresholds)) if files.thresholds else None
        if files.data:
            reopen(workspace, files.data, replace(options, names=read_names(files.names) or options.names), chosen)
        elif files.names and workspace.files:
            reopen(workspace, workspace.files, replace(workspace.options, names=read_names(files.names)), chosen)
        elif chosen is not None and files.thresholds:
            with located(files.thresholds.name):
                workspace.adopt(chosen)
        else:
            raise InputError(f"{sources[0].name}: this looks like a list of names. Add the file of predictions.")

    return opener


def upload_box(
    label: str, key: str, opener: Opener, start: ReadOptions | None = None, messages: Any = None, quiet: bool = False
) -> None:
    """Files that cannot be read stay in the box, so that a missing one can be added or a question answered."""
    state = st.session_state
    turn = state.get(f"turn-{key}", 0)
    visibility: Any = "collapsed" if quiet else "visible"
    uploaded = st.file_uploader(
        label, accept_multiple_files=True, key=f"{key}-{turn}", help=FORMATS, label_visibility=visibility
    )
    if not uploaded:
        state.pop(f"options-{key}", None)
        return
    options: ReadOptions = state.get(f"options-{key}") or start or ReadOptions()
    attempt = ([file.file_id for file in uploaded], options)
    with messages or st.container():
        if state.get(f"refusal-{key}", (None,))[0] != attempt:
            with working():
                try:
                    opener([Source(file.name, file.getvalue()) for file in uploaded], options)
                except InputError as error:
                    state[f"refusal-{key}"] = attempt, error.with_traceback(None)
                else:
                    state[f"turn-{key}"] = turn + 1
                    state.pop(f"options-{key}", None)
                    st.rerun()
        if (answer := _ask(state.get(f"refusal-{key}", (None, None))[1], options, key)) is not None:
            state[f"options-{key}"] = answer
            st.rerun()


def _ask(refusal: InputError | None, options: ReadOptions, key: str) -> ReadOptions | None:
    if isinstance(refusal, AmbiguityError):
        say(f"{refusal.cause[0].upper()}{refusal.cause[1:]}. Which one is meant?", "warning")
        choice: Any = st.selectbox(
            "Choose one", refusal.candidates, index=None, key=f"choice-{key}-{refusal.option}", width=400
        )
        return None if choice is None else replace(options, **{refusal.option: choice})
    if refusal is None:
        return None
    say(str(refusal), "error")
    with st.expander("Say how to read it"):
        return options_form(options, None, key)


def options_form(options: ReadOptions, data: Dataset | None, key: str) -> ReadOptions | None:
    """The reading options, each blank for 'work it out'. Returns them when the button is pressed."""
    reading = data.reading if data else {}

    def menu(label: str, name: str, choices: Sequence[str], guess: Any, free: bool = False) -> Any:
        now = getattr(options, name)
        choices = list(dict.fromkeys([*choices, *([now] if now else [])]))
        flag = "--" + name.replace("_", "-")
        hint = f"guessed: {guess}" if guess else "work it out"
        key_of = f"{key}-{name}"
        return st.selectbox(
            label,
            choices,
            choices.index(now) if now else None,
            key=key_of,
            placeholder=hint,
            help=f"`{flag}`",
            accept_new_options=free,
        )

    with st.form(f"form-{key}", border=False):
        others = list(data.columns) if data else []
        left, middle, right = st.columns(3)
        with left:
            task = menu("Task", "task", TASKS, data and data.task)
            kind = menu("Kind of score", "scores_are", KINDS, data and data.kind)
            join = menu(
                "Match the rows of two files by", "join", ["position", *others], reading.get("joined"), free=True
            )
        with middle:
            column = menu(
                "Scores", "column", [*reading.get("could_be_scores", ()), *others], reading.get("scores"), free=True
            )
            truth = menu(
                "Truth", "truth_column", [*reading.get("could_be_truth", ()), *others], reading.get("truth"), free=True
            )
            strict = st.checkbox(
                "Spans: drop ill-formed tag sequences", options.strict, key=f"{key}-strict", help="`--strict`"
            )
        with right:
            positive = menu(
                "Positive class", "positive", reading.get("classes", ()), reading.get("positive"), free=True
            )
            above = st.number_input(
                "Soft truth is yes above", value=options.truth_above, key=f"{key}-above", help="`--truth-above`"
            )
            names = st.text_area(
                "Label names, one a line", "\n".join(options.names or ()), 68, key=f"{key}-names", help="`--names`"
            )
        if not st.form_submit_button("Read it this way", type="primary"):
            return None
    listed = tuple(name.strip() for name in names.splitlines() if name.strip()) or None
    return ReadOptions(listed, column, truth, positive, above, kind, task, options.sheet, join, strict, options.overlap)
