"""One workspace for each tab. It survives a page switch and a refresh, and no other browser can see it."""

import re
import secrets

import streamlit as st

from cutline.workspace import launch
from cutline.workspace.browser_storage import BrowserStorage
from cutline.workspace.tabs import Tabs
from cutline.workspace.workspace import Workspace
from pages.common.connection_script import connection_script
from pages.common.demos import DEMOS, demo
from pages.common.streamlit_internals import session_eraser

COOKIE = "cutline_browser"


def _new_workspace() -> Workspace:
    """Return a workspace with the files from the command line, or else with the first demo."""
    if launch.launch is None:
        return Workspace(demo(next(iter(DEMOS))))
    return Workspace(launch.launch.files, launch.launch.thresholds, launch.launch.corrections)


tabs = Tabs(_new_workspace)


def browser_id() -> str:
    """Return this browser's random id. It is kept in a cookie, since a shared link would reveal an id in the URL."""
    if "browser" not in st.session_state:
        cookie = st.context.cookies.get(COOKIE)
        is_valid = isinstance(cookie, str) and re.fullmatch(r"[\w-]{32}", cookie)
        st.session_state["browser"] = cookie if is_valid else secrets.token_urlsafe(24)
    return str(st.session_state["browser"])


def current_storage() -> BrowserStorage:
    """Return this tab's storage, which holds its workspace. In a new tab, this may end the run to ask the browser."""
    while (storage := tabs.use(st.session_state.get("tab"))) is None:
        earlier_id = st.session_state.get("tab") or (_ask_for_earlier_tab() if tabs.latest_of(browser_id()) else None)
        st.session_state["tab"] = tabs.open(browser_id(), earlier_id, session_eraser(keep=("browser", "tab"))).id
    st.session_state["storage"] = storage
    _while_connected(st.session_state["tab"])
    return storage


def current_workspace() -> Workspace:
    return current_storage().workspace


def _ask_for_earlier_tab() -> str:
    """Return the id that this tab had before it was refreshed, or "" if it is new. End the run to wait for it."""
    answer = (st.session_state.get("earlier-tab") or {}).get("id")
    if answer is None:
        connection_script()(key="earlier-tab", data={"asksForTab": True}, on_id_change=lambda: None)
        st.stop()
    return str(answer)


@st.cache_resource(scope="session", on_release=tabs.close, show_spinner=False)
def _while_connected(tab_id: str) -> str:
    """Have Streamlit call `tabs.close` with this id when the tab disconnects."""
    return tab_id
