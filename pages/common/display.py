"""Draws text on a page.

Streamlit interprets the text of its labels and alerts as Markdown. Text that contains names from the user's data must
therefore be drawn with `show_text`, which escapes it.
"""

from html import escape
from typing import Literal

import streamlit as st

from cutline.workspace.wording import for_a_page
from cutline.workspace.workspace import Workspace

Tone = Literal["plain", "title", "lead", "aside", "note", "warning", "error"]  # Each is a class in page.css.


def show_text(text: str, tone: Tone = "plain") -> None:
    """Show `text` literally, not as Markdown or HTML. An `Option` in it is shown as the label of its form field."""
    role = "alert" if tone == "error" else "note"
    st.html(f'<div class="cutline-{tone}" role="{role}">{escape(for_a_page(text))}</div>')


def require_scores(workspace: Workspace) -> None:
    """End the page with a note if the predictions have no scores."""
    if workspace.state.data.kind is None:
        note = "These predictions have no scores, so they have no curves or thresholds. The Errors page has the counts."
        show_text(note, "note")
        st.stop()


def require_rows(workspace: Workspace) -> None:
    """End the page with a note if the open file is a summary."""
    if not workspace.state.data.has_rows:
        show_text("This view needs the rows, but a summary holds only counts. Open one of its shards instead.", "note")
        st.stop()
