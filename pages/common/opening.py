"""The box for uploading files, with what it says about files that wait, and its questions and errors."""

from dataclasses import replace
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from cutline.errors import AmbiguityError
from cutline.phrases import listing
from cutline.rule.read_options import ReadOptions
from cutline.workspace.memory import upload_source
from cutline.workspace.more_files import USE_AS
from cutline.workspace.pending import PendingUploads, UploadOpener
from cutline.workspace.wording import choice_text, error_sentence, in_a_sentence
from pages.common.display import show_text
from pages.common.reading_form import options_form
from pages.common.session import current_workspace
from pages.common.streamlit_internals import forget_uploads
from pages.common.widgets import progress_and_errors

UPLOAD_HELP = (
    "Your model's scores and the true labels, in one file, in two, or in a file for each fold: NPZ, NPY, PT, "
    "safetensors, CSV, Excel, Parquet, JSON or CoNLL. You can add a list of label names, a config.json, a "
    "thresholds.json or corrections, together or one at a time. Nothing leaves this machine. For a file over the "
    "upload limit, run `cutline FILE`."
)
QUESTIONS = {
    "column": "Which column holds the model's scores?",
    "truth_column": "Which column holds the true labels?",
    USE_AS: "What is it for?",
    "sheet": "Which sheet or part should be opened?",
    "task": "What does the model decide?",
    "scores_are": "What kind of score is it?",
    "blank": "What does a blank mean?",
    "join": "How should the rows of the two files be paired?",
    "positive": "Which one holds the positives, the cases that the model should find?",
}


def upload_box(
    label: str,
    key: str,
    opener: UploadOpener,
    messages: DeltaGenerator | None = None,
    label_visibility: Any = "visible",
    help_text: str = UPLOAD_HELP,
) -> None:
    """Draw a box that passes uploaded files to `opener`, and empties itself after every upload.

    Files that cannot be opened yet are kept (see `PendingUploads`), and the user sees what they wait for, or an error
    or a question. That appears in the container `messages` if it is given, or else below the box. Boxes on different
    pages share their waiting files if they have the same `key`.
    """
    pending = st.session_state.setdefault(f"pending-{key}", PendingUploads())
    upload_count = st.session_state.get(f"uploads-{key}", 0)
    widget_key = f"{key}-{upload_count}"  # A new key gives an empty box.
    if _has_moved_on(key, widget_key) and not isinstance(pending.refusal, AmbiguityError):
        pending.dismiss_refusal()
    uploaded = st.file_uploader(
        label, accept_multiple_files=True, key=widget_key, help=help_text, label_visibility=label_visibility
    )
    if not uploaded and pending.refusal is None and not pending.waiting:
        return
    with messages or st.container(), progress_and_errors("Opening your files"):
        if uploaded:
            pending.drop([upload_source(file.name, file.getvalue()) for file in uploaded], opener)
            st.session_state[f"uploads-{key}"] = upload_count + 1
            forget_uploads(uploaded)
            st.rerun()
        if (options := _show_pending(pending, widget_key)) is not None:
            pending.answer(options, opener)
            st.rerun()


def _has_moved_on(key: str, widget_key: str) -> bool:
    """Return whether the user has opened other data, or visited another page, since the box was last drawn.

    Streamlit forgets the state of a widget when its page is left.
    """
    now = widget_key, current_workspace().data_id
    last, st.session_state[f"drawn-{key}"] = st.session_state.get(f"drawn-{key}", now), now
    return bool(last[0] == widget_key and (last != now or widget_key not in st.session_state))


def _show_pending(pending: PendingUploads, key: str) -> ReadOptions | None:
    """Show what is waiting and what was refused. Return the options to try next, once the user has given them."""
    with st.container(key=f"pending-files-{key}", gap="xsmall"):
        if pending.waiting:
            with st.container(horizontal=True, vertical_alignment="center"):
                show_text(pending.waiting_text(), "note")
                st.button("Cancel", key=f"cancel-{key}", type="tertiary", on_click=pending.clear)
        if pending.refusal is not None:
            return _show_refusal(pending, key)
        if pending.cause is None:
            return None
        question = "Does this file hold both? Say how to read it" if pending.sides else "Why it is not used yet"
        with st.expander(question):
            show_text(error_sentence(pending.cause), "aside")
            return options_form(pending.options, None, key) if pending.sides else None


def _show_refusal(pending: PendingUploads, key: str) -> ReadOptions | None:
    error = pending.refusal
    assert error is not None
    with st.container(horizontal=True, vertical_alignment="center"):
        if isinstance(error, AmbiguityError):
            names = in_a_sentence([source.name for source in pending.refused or pending.waiting.values()])
            candidates = "" if error.option == USE_AS else f": {listing(error.candidates)}"
            show_text(f"One question about {names}, because {error.cause}{candidates}.", "note")
        else:
            show_text(error_sentence(error), "error")
        st.button("Dismiss", key=f"dismiss-{key}", type="tertiary", on_click=pending.dismiss_refusal)
    if isinstance(error, AmbiguityError):
        option = error.option
        choice: Any = st.selectbox(
            QUESTIONS.get(option, "Which one do you mean?"),
            error.candidates,
            None,
            lambda candidate: choice_text(option, candidate),
            key=f"{key}-{option}?",
            width=480,
        )
        return None if choice is None else replace(pending.options, **{option: choice})
    if not pending.refused:
        return None
    with st.expander("Say how to read it"):
        return options_form(pending.options, None, key)
