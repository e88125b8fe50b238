"""The list of pages, and what every page does first."""

from pathlib import Path
from typing import Any

import streamlit as st

from pages.common.workspace import Workspace, current_workspace

FOLDER = Path(__file__).resolve().parent.parent
PAGES = ("thresholds", "data", "curves", "errors", "diagnose", "compare", "tune", "export")


def page_file(name: str) -> Path:
    return FOLDER / f"{name}.py"


def navigate() -> Any:
    st.set_page_config(page_title="cutline", layout="wide")
    st.session_state["navigated"] = True
    pages = [st.Page(page_file(name), title=name.capitalize(), default=name == PAGES[0]) for name in PAGES]
    return st.navigation(pages, position="top")


def open_page() -> Workspace:
    if not st.session_state.get("navigated"):
        # A deep link to a fresh server skips app.py. Declaring the navigation makes the next run go through it.
        navigate()
        st.rerun()
    st.html(FOLDER / "common" / "page.css")
    return current_workspace()
