"""One workspace for each browser. It outlasts a page switch and a refresh, and no other browser sees it."""

import re
import secrets
import threading
from collections import OrderedDict

import streamlit as st

from cutline.workspace import launch
from cutline.workspace.browser_storage import BrowserStorage
from cutline.workspace.workspace import Workspace
from pages.common.demos import DEMOS, demo

COOKIE = "cutline_browser"
MOST_BROWSERS = 16


@st.cache_resource(show_spinner=False)
def _browsers() -> tuple[OrderedDict[str, BrowserStorage], threading.Lock]:
    return OrderedDict(), threading.Lock()


def _first_workspace() -> Workspace:
    if launch.launch is None:
        return Workspace(demo(next(iter(DEMOS))))
    return Workspace(launch.launch.files, launch.launch.thresholds)


def browser_name() -> str:
    """A random cookie names the browser. In the address, it would travel with every shared link."""
    if "browser" not in st.session_state:
        known = st.context.cookies.get(COOKIE)
        is_ours = isinstance(known, str) and re.fullmatch(r"[\w-]{32}", known)
        st.session_state["browser"] = known if is_ours else secrets.token_urlsafe(24)
    return str(st.session_state["browser"])


def current_storage() -> BrowserStorage:
    name, (browsers, lock) = browser_name(), _browsers()
    with lock:
        storage: BrowserStorage = (
            browsers.get(name) or st.session_state.get("storage") or BrowserStorage(_first_workspace())
        )
        browsers[name] = st.session_state["storage"] = st.session_state["keeper"] = storage
        browsers.move_to_end(name)
        while len(browsers) > MOST_BROWSERS:
            browsers.popitem(last=False)
    return storage  # TRANSITIONAL: the key "keeper" above


def current_workspace() -> Workspace:
    return current_storage().workspace
