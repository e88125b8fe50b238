"""Embeds the sliders, which are written in JavaScript, in a Streamlit page.

During a drag, the browser redraws them by itself. The server is told the new threshold when the user lets go.
"""

from pathlib import Path

import streamlit as st

from cutline.workspace.browser import linked_module
from cutline.workspace.workspace import Workspace

FOLDER = Path(__file__).parent


def show_board(workspace: Workspace, one_row: bool = False) -> None:
    """Draw the sliders of all listed labels or, with `one_row`, only the chosen label's."""
    board = st.components.v2.component("cutline_board", js=linked_module(FOLDER / "board.js"))
    board(key="board", data=workspace.payload(one_row, lists_rows=True))


def show_focus() -> None:
    """Draw the panel about the chosen label (its counts and curves), and the markers on its other charts.

    The browser updates all of these during a drag.
    """
    _focus_component(key="focus", has_panel=True)


def show_markers() -> None:
    """Draw only the markers that show the chosen label's thresholds on its charts."""
    _focus_component(key="markers", has_panel=False)


def _focus_component(key: str, has_panel: bool) -> None:
    component = st.components.v2.component("cutline_focus", js=linked_module(FOLDER / "focus.js"))
    component(key=key, data={"panel": has_panel})
