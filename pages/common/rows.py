"""Lists of example rows."""

from collections.abc import Callable
from html import escape
from typing import Any

import streamlit as st

from cutline.data.spans import SpanDataset
from cutline.workspace.workspace import Workspace
from pages.common.widgets import MOST_ROWS, download, say, show_table

MOST_SENTENCES = 25


def show_rows(workspace: Workspace, title: str, find: Callable[[int | None], tuple[int, Any]]) -> None:
    """`find` gives how many there are, and a frame of at most so many."""
    total, frame = find(MOST_ROWS)
    data = workspace.state.data
    most = MOST_SENTENCES if isinstance(data, SpanDataset) else MOST_ROWS
    say(f"{title}: {total:,}" + (f", of which the first {most} are shown" if total > most else ""))
    if not total:
        return
    if not isinstance(data, SpanDataset):
        show_table(frame, "examples", lambda: find(None)[1], ours=False, height=min(560, 40 + 35 * total))
        return
    download(lambda: find(None)[1], "examples", "examples", "Download as CSV")
    with st.container(height=560, border=False):
        st.html("".join(_sentence(data, workspace, row - 1) for row in dict.fromkeys(frame["row"][:most])))


def _sentence(spans: SpanDataset, workspace: Workspace, row: int) -> str:
    def piece(text: str, label: str) -> str:
        short = text if len(text) < 300 else f"{text[:120]} … {text[-120:]}"
        return f"<mark>{escape(short)}<small>{escape(label)}</small></mark>" if label else escape(short)

    true, flagged = (
        "".join(piece(*one) for one in line) for line in spans.marked_row(workspace.state.decisions.row_cuts(), row)
    )
    return (
        f'<div class="cutline-row"><span class="cutline-aside">row {row + 1}, true</span><span>{true}</span>'
        f'<span class="cutline-aside">predicted</span><span>{flagged}</span></div>'
    )
