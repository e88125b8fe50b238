"""One workspace for each browser. It survives a page switch and a refresh, and no other browser can see it."""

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
MAX_BROWSERS = 16


@st.cache_resource(show_spinner=False)
def _storage_by_browser() -> tuple[OrderedDict[str, BrowserStorage], threading.Lock]:
    """Return the mapping from browser id to storage that all sessions share, and the lock that guards it."""
    return OrderedDict(), threading.Lock()


def _new_workspace() -> Workspace:
    """Return a workspace with the files from the command line, or else with the first demo."""
    if launch.launch is None:
        return Workspace(demo(next(iter(DEMOS))))
    return Workspace(launch.launch.files, launch.launch.thresholds)


def browser_id() -> str:
    """Return this browser's random id. It is kept in a cookie, since a shared link would reveal an id in the URL."""
    if "browser" not in st.session_state:
        cookie = st.context.cookies.get(COOKIE)
        is_valid = isinstance(cookie, str) and re.fullmatch(r"[\w-]{32}", cookie)
        st.session_state["browser"] = cookie if is_valid else secrets.token_urlsafe(24)
    return str(st.session_state["browser"])


def current_storage() -> BrowserStorage:
    """Return this browser's storage, which holds its workspace. Only the most recent browsers are remembered."""
    browser, (by_browser, lock) = browser_id(), _storage_by_browser()
    with lock:
        storage = by_browser.get(browser) or st.session_state.get("storage") or BrowserStorage(_new_workspace())
        by_browser[browser] = st.session_state["storage"] = storage
        by_browser.move_to_end(browser)
        while len(by_browser) > MAX_BROWSERS:
            by_browser.popitem(last=False)
    return storage


def current_workspace() -> Workspace:
    return current_storage().workspace
