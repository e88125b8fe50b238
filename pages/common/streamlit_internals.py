"""Frees memory that Streamlit would keep, and for which it documents no way.

If a later Streamlit changes these internals, the memory stays in use and nothing else is affected.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from streamlit.typing import UploadedFile

CHANGED_INTERNALS = (ImportError, AttributeError, TypeError)


def _run_context() -> Any:
    from streamlit.runtime.scriptrunner import get_script_run_ctx

    return get_script_run_ctx()


def forget_uploads(files: Sequence[UploadedFile]) -> None:
    """Remove Streamlit's copy of these uploads. It would keep them until the tab is closed."""
    for file in files:
        file.close()
    with suppress(*CHANGED_INTERNALS):
        context = _run_context()
        for file in files:
            context.uploaded_file_mgr.remove_file(context.session_id, file.file_id)


def forget_old_widgets() -> None:
    """Remove the callbacks of widgets that are no longer on the page. They refer to the data that their page showed."""
    with suppress(*CHANGED_INTERNALS):
        state = _run_context().session_state._state
        widgets = state._new_widget_state
        for widget_id in widgets.widget_metadata.keys() - widgets.states.keys() - state._old_state.keys():
            del widgets.widget_metadata[widget_id]


def session_eraser(keep: Sequence[str]) -> Callable[[], None]:
    """Return a function that empties this tab's session state, except the keys in `keep`. Any thread may call it.

    The callbacks of a tab's widgets refer to its data, so that data cannot be freed while Streamlit holds them.
    """
    state: Any = None
    with suppress(*CHANGED_INTERNALS):
        state = _run_context().session_state._state

    def erase() -> None:
        with suppress(*CHANGED_INTERNALS):
            kept = {key: state[key] for key in keep if key in state}
            state.clear()
            state._new_widget_state.widget_metadata.clear()
            state._old_state.update(kept)

    return erase
