"""Opening files in the page. Nothing changes until all of them have been read."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from cutline.data.dataset import Dataset
from cutline.errors import AmbiguityError
from cutline.reading.options import ReadOptions
from cutline.reading.source import Source
from cutline.rule.scale import KINDS
from cutline.rule.spec import TASKS
from cutline.workspace.tray import Opener, Tray
from cutline.workspace.wording import FIELDS, as_a_sentence
from pages.common.widgets import say, working

FORMATS = (
    "One file, or scores and truth in two: NPZ, NPY, PT, safetensors, CSV, Excel, Parquet, JSON or CoNLL. "
    "A list of names, a config.json or a thresholds.json can come along. Nothing leaves this machine. "
    "For a file past the upload limit, run `cutline FILE`."
)


def upload_box(
    label: str, key: str, opener: Opener, messages: DeltaGenerator | None = None, quiet: bool = False
) -> None:
    """The box empties itself after every drop. What could not be read waits in a tray, below it or in `messages`."""
    session = st.session_state
    tray, turn = session.setdefault(f"tray-{key}", Tray()), session.get(f"turn-{key}", 0)
    uploaded = st.file_uploader(
        label,
        accept_multiple_files=True,
        key=f"{key}-{turn}",
        help=FORMATS,
        label_visibility="collapsed" if quiet else "visible",
    )
    if not uploaded and tray.refusal is None:
        return
    with messages or st.container(), working():
        if uploaded:
            tray.drop([Source(file.name, file.getvalue()) for file in uploaded], opener)
            session[f"turn-{key}"] = turn + 1
            st.rerun()
        if (answer := _ask(tray, f"{key}-{turn}")) is not None:
            tray.answer(answer, opener)
            st.rerun()


def _ask(tray: Tray, key: str) -> ReadOptions | None:
    refusal = tray.refusal
    with st.container(horizontal=True, vertical_alignment="center"):
        if isinstance(refusal, AmbiguityError):
            say(f"{tray.sources[0].name}: {refusal.cause}. Which one is meant?", "warning")
        else:
            together = f" With the file before it: {tray.refusal_together}" if tray.refusal_together else ""
            say(as_a_sentence(f"{refusal}{together}"), "error")
        st.button("Dismiss", key=f"dismiss-{key}", type="tertiary", on_click=tray.clear)
    if isinstance(refusal, AmbiguityError):
        choice: Any = st.selectbox("Choose one", refusal.candidates, None, key=f"{key}-{refusal.option}?", width=400)
        return None if choice is None else replace(tray.options, **{refusal.option: choice})
    with st.expander("Say how to read it"):
        return options_form(tray.options, None, key)


def options_form(options: ReadOptions, data: Dataset | None, key: str) -> ReadOptions | None:
    """The reading options, each blank for 'work it out'. Returns them when the button is pressed."""
    reading, others = (data.reading, list(data.columns)) if data else ({}, [])
    answers: dict[str, Any] = {}

    def menu(name: str, choices: Sequence[str], guess: object, free: bool = True) -> None:
        now = getattr(options, name)
        choices = list(dict.fromkeys([*choices, *([] if now is None else [now])]))
        answers[name] = st.selectbox(
            FIELDS[name],
            [None, *choices] if now is not None else choices,
            None if now is None else 1 + choices.index(now),
            format_func=lambda choice: "work it out" if choice is None else str(choice),
            key=f"{key}-{name}",
            placeholder=f"guessed: {guess}" if guess else "work it out",
            accept_new_options=free,
        )

    def tick(name: str) -> None:
        answers[name] = st.checkbox(FIELDS[name], getattr(options, name), key=f"{key}-{name}")

    with st.form(f"form-{key}", border=False):
        left, middle, right = st.columns(3)
        with left:
            menu("task", TASKS, data and data.task, free=False)
            menu("scores_are", KINDS, data and data.kind, free=False)
            menu("positive", reading.get("classes", ()), reading.get("positive"))
            tick("lower_is_positive")
        with middle:
            menu("column", [*reading.get("could_be_scores", ()), *others], reading.get("scores"))
            menu("truth_column", [*reading.get("could_be_truth", ()), *others], reading.get("truth"))
            menu("join", ["position", *others], reading.get("joined"))
            tick("strict")
        with right:
            answers["truth_above"] = st.number_input(
                FIELDS["truth_above"], value=options.truth_above, key=f"{key}-above"
            )
            menu("blank", ("no", "unknown"), None, free=False)
            names = st.text_area(
                f"{FIELDS['names']}, one a line", "\n".join(options.names or ()), 68, key=f"{key}-names"
            )
        if not st.form_submit_button("Read it this way", type="primary"):
            return None
    listed = tuple(name.strip() for name in names.splitlines() if name.strip()) or None
    return replace(options, names=listed, **answers)
