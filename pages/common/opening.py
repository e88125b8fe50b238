"""The box for uploading files, and the form that says how to read them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from cutline.data.dataset import Dataset
from cutline.data.reading import Reading
from cutline.errors import AmbiguityError, message_of
from cutline.reading.source import Source
from cutline.rule.read_options import ReadOptions
from cutline.rule.scale import KINDS
from cutline.rule.spec import TASKS
from cutline.workspace.files import PendingUploads, UploadOpener
from cutline.workspace.wording import FIELDS, as_a_sentence
from pages.common.display import show_text
from pages.common.widgets import progress_and_errors

AUTOMATIC = "automatic"
UPLOAD_HELP = (
    "One file, or two with the scores and the truth: NPZ, NPY, PT, safetensors, CSV, Excel, Parquet, JSON or CoNLL. "
    "You can add a list of names, a config.json or a thresholds.json. Nothing leaves this machine. "
    "For a file over the upload limit, run `cutline FILE`."
)


def upload_box(
    label: str,
    key: str,
    opener: UploadOpener,
    messages: DeltaGenerator | None = None,
    label_visibility: Any = "visible",
) -> None:
    """Draw a box that passes uploaded files to `opener`, and empties itself after every upload.

    If the files cannot be read, they are kept (see `PendingUploads`), and the user sees an error or a question about
    them. It appears in the container `messages` if that is given, or else below the box.
    """
    pending = st.session_state.setdefault(f"pending-{key}", PendingUploads())
    upload_count = st.session_state.get(f"uploads-{key}", 0)
    widget_key = f"{key}-{upload_count}"  # A new key gives an empty box.
    uploaded = st.file_uploader(
        label, accept_multiple_files=True, key=widget_key, help=UPLOAD_HELP, label_visibility=label_visibility
    )
    if not uploaded and pending.refusal is None:
        return
    with messages or st.container(), progress_and_errors():
        if uploaded:
            pending.drop([Source(file.name, file.getvalue()) for file in uploaded], opener)
            st.session_state[f"uploads-{key}"] = upload_count + 1
            st.rerun()
        if (options := _ask_how_to_read(pending, widget_key)) is not None:
            pending.answer(options, opener)
            st.rerun()


def _ask_how_to_read(pending: PendingUploads, key: str) -> ReadOptions | None:
    """Show why the files could not be read, and return the options to try next once the user has given them."""
    error, error_together = pending.refusal, pending.refusal_together
    assert error is not None
    with st.container(horizontal=True, vertical_alignment="center"):
        if isinstance(error, AmbiguityError):
            show_text(f"{pending.sources[0].name}: " + error.cause + ". Which one do you mean?", "warning")
        else:
            together = " Together with the previous file: " + message_of(error_together) if error_together else ""
            show_text(as_a_sentence(message_of(error) + together), "error")
        st.button("Dismiss", key=f"dismiss-{key}", type="tertiary", on_click=pending.clear)
    if isinstance(error, AmbiguityError):
        choice: Any = st.selectbox("Choose one", error.candidates, None, key=f"{key}-{error.option}?", width=400)
        return None if choice is None else replace(pending.options, **{error.option: choice})
    with st.expander("Say how to read it"):
        return options_form(pending.options, None, key)


def options_form(options: ReadOptions, data: Dataset | None, key: str) -> ReadOptions | None:
    """Draw the form of reading options, filled in from `options`. Return the new options if it was just submitted.

    Otherwise the result is None. A field that is left blank is guessed from the file. If the file could be read, pass
    it as `data`, and each blank field shows what was guessed.
    """
    reading, other_columns = (data.reading, list(data.columns)) if data else (Reading(), [])
    answers: dict[str, Any] = {}

    def menu(name: str, choices: Sequence[str], guess: object, accepts_other: bool = True) -> None:
        current = getattr(options, name)
        entries = list(dict.fromkeys(choices if current is None else [None, *choices, current]))
        answers[name] = st.selectbox(
            FIELDS[name],
            entries,
            None if current is None else entries.index(current),
            format_func=lambda entry: AUTOMATIC if entry is None else str(entry),
            key=f"{key}-{name}",
            placeholder=f"guessed: {guess}" if guess else AUTOMATIC,
            accept_new_options=accepts_other,
        )

    def checkbox(name: str) -> None:
        answers[name] = st.checkbox(FIELDS[name], getattr(options, name), key=f"{key}-{name}")

    with st.form(f"form-{key}", border=False):
        left, middle, right = st.columns(3)
        with left:
            menu("task", TASKS, data and data.task, accepts_other=False)
            menu("scores_are", KINDS, data and data.kind, accepts_other=False)
            menu("positive", reading.classes, reading.positive)
            checkbox("lower_is_positive")
        with middle:
            menu("column", [*reading.could_be_scores, *other_columns], reading.scores)
            menu("truth_column", [*reading.could_be_truth, *other_columns], reading.truth)
            menu("join", ["position", *other_columns], reading.joined)
            checkbox("strict")
        with right:
            truth_above = st.number_input(FIELDS["truth_above"], value=options.truth_above, key=f"{key}-above")
            menu("blank", ("no", "unknown"), None, accepts_other=False)
            names_text = "\n".join(options.names or ())
            names_text = st.text_area(f"{FIELDS['names']}, one per line", names_text, height=68, key=f"{key}-names")
        if not st.form_submit_button("Read it this way", type="primary"):
            return None
    names = tuple(line.strip() for line in names_text.splitlines() if line.strip())
    return replace(options, names=names or None, truth_above=truth_above, **answers)
