"""The list of pages, and what stands on every one of them."""

from html import escape
from pathlib import Path

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from cutline.phrases import counted
from cutline.workspace.browser_storage import BrowserStorage
from cutline.workspace.files import COMPANIONS
from cutline.workspace.wording import for_a_page
from cutline.workspace.workspace import Workspace
from pages.common.courier import exchange_mail
from pages.common.session import current_storage, current_workspace
from pages.common.widgets import act, hand_over_changes, say

FOLDER = Path(__file__).resolve().parent.parent
PAGES = ("data", "thresholds", "tune", "curves", "errors", "diagnose", "compare", "export", "watch")
FIRST_SCREEN = "thresholds"


def page_file(name: str) -> Path:
    return FOLDER / f"{name}.py"


def navigate() -> StreamlitPage:
    st.set_page_config(page_title="cutline", layout="wide")
    st.session_state["navigated"] = True
    pages = [st.Page(page_file(name), title=name.capitalize(), default=name == FIRST_SCREEN) for name in PAGES]
    page = st.navigation(pages, position="top")
    st.html(FOLDER / "common" / "page.css")
    st.logo(FOLDER / "common" / "logo.svg")
    storage = current_storage()
    hand_over_changes()
    _forget_confirmations(storage.workspace, page.title)
    with st.container(key="frame"):
        exchange_mail(storage)
        _show_notices(storage)
    return page


def open_page(masthead: bool = True) -> Workspace:
    if not st.session_state.get("navigated"):
        # A deep link to a fresh server skips app.py. Declaring the navigation makes the next run go through it.
        navigate()
        st.rerun()
    hand_over_changes()  # for a run that skipped app.py
    workspace = current_workspace()
    if masthead:
        show_masthead(workspace)
    return workspace


def show_masthead(workspace: Workspace) -> None:
    """Which files are open, and whom their rows stand for."""
    files, data = workspace.state.files, workspace.state.data
    head = data.spec.head
    facts = [
        data.task,
        counted(data.rows, "row"),
        f"positive class: {head.positive_class}" if head else counted(len(data.names), "label"),
        (data.kind or "no scores") + ", lower is positive" * data.spec.lower_is_positive,
        *(["spans match by overlap"] if data.reading.get("matching") == "overlap" else []),
        *(f"{role}: {name}" for role in COMPANIONS if (name := files.name_of(role))),
    ]
    amount = data.population.amount
    in_force = [data.population.in_words(), f"a miss costs by {amount!r}" if isinstance(amount, str) else ""]
    st.html(
        f'<div class="cutline-masthead"><span class="cutline-title">{escape(files.study.title)}</span>'
        + "".join(f'<span class="cutline-in-force">{escape(words)}</span>' for words in in_force if words)
        + f'<span class="cutline-aside">{escape(" · ".join(facts))}</span></div>'
    )


def _forget_confirmations(workspace: Workspace, page: str) -> None:
    """They stay on the page where they were given. A warning follows the user until it is closed."""
    if st.session_state.get("page", page) != page and workspace.notice and not workspace.notice.is_warning:
        workspace.notice = None
    st.session_state["page"] = page


def _show_notices(storage: BrowserStorage) -> None:
    """They float above the page, so that no slider jumps under the pointer when one comes or goes."""
    workspace, notice = storage.workspace, storage.workspace.notice
    with st.container(key="notices"):
        if storage.offer is not None:
            with st.container(key="notice-offer", horizontal=True, vertical_alignment="center"):
                say("This browser kept thresholds and goals from your earlier work on this data.")
                st.button("Restore them", type="primary", on_click=act, args=(storage.accept_offer,))
                st.button("No, thanks", on_click=storage.decline_offer)
        if notice is not None:
            kind = "warning" if notice.is_warning else "done"
            with st.container(key=f"notice-{kind}", horizontal=True, vertical_alignment="center"):
                say(for_a_page(notice.text))
                if notice.can_be_undone:
                    st.button("Undo", key="undo-notice", on_click=workspace.undo)
                st.button("Close", type="tertiary", on_click=setattr, args=(workspace, "notice", None))
