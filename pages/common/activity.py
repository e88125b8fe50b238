"""Shows that the server is working: a spinner for any slow run, and a bar for work that reports its progress.

This module imports little, so that the spinner also covers the imports of the first run.
"""

import re
import string
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from cutline import progress

SECONDS_BEFORE_PROGRESS = 0.5

# The place for named tasks. It comes before the whole run's spinner, and the style sheet shows only the first of them.
_task_area: ContextVar[DeltaGenerator | None] = ContextVar("task area", default=None)


@contextmanager
def showing_activity() -> Iterator[None]:
    """Show a spinner while the `with` block, which is one whole run of a page, takes long."""
    area = st.container(key="activity", gap=None)
    token = _task_area.set(area.container(gap=None))
    try:
        with area.spinner("Working…", show_time=True, width="stretch"), working_on():
            yield
    finally:
        _task_area.reset(token)


@contextmanager
def working_on(task: str | None = None) -> Iterator[None]:
    """Show the progress that the `with` block reports. Until it reports any, a spinner names the `task`, if given."""
    area, started = _task_area.get() or st.container(), time.monotonic()
    bar = area.empty()

    def show_progress(step: str, share_done: float) -> None:
        if time.monotonic() - started > SECONDS_BEFORE_PROGRESS:
            bar.progress(share_done, _as_plain_markdown(step) + "…")

    try:
        with progress.listening(show_progress), ExitStack() as stack:
            if task:
                stack.enter_context(area.spinner(_as_plain_markdown(task) + "…", show_time=True, width="stretch"))
            yield
    finally:
        bar.empty()


def _as_plain_markdown(text: str) -> str:
    """Return Markdown that shows `text` as it is, since it may hold a file's name."""
    return re.sub(f"[{re.escape(string.punctuation)}]", r"\\\g<0>", text)
