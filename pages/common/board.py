"""The live sliders in Streamlit. They redraw themselves while the pointer moves, and report on release."""

from functools import cache
from pathlib import Path

import streamlit as st

from cutline.workspace import browser
from cutline.workspace.workspace import Workspace


@cache
def _script(glue: str) -> str:
    return browser.module() + (Path(__file__).parent / glue).read_text(encoding="utf-8")


def show_board(workspace: Workspace, one_row: bool = False) -> None:
    """`one_row` draws only the chosen label's slider."""
    board = st.components.v2.component("cutline_board", js=_script("board.js"))
    board(key="board", data=workspace.payload(one_row, lists_rows=True))


def show_focus() -> None:
    """The chosen label's sentence and 2x2, and the markers on its charts. The board feeds it in the browser."""
    st.components.v2.component("cutline_focus", js=_script("focus.js"))(key="focus", data={"panel": True})


def show_markers() -> None:
    """Only the markers."""
    st.components.v2.component("cutline_focus", js=_script("focus.js"))(key="markers", data={"panel": False})
