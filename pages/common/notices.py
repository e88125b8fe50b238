"""The notices that confirm an action, warn about it, or offer to restore earlier work."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from cutline.workspace.browser_storage import BrowserStorage
from cutline.workspace.workspace import Workspace
from pages.common.display import show_text
from pages.common.widgets import run_action

# A confirmation of up to this many characters fits beside the navigation.
LONGEST_BRIEF_NOTICE = 120


def drop_confirmation_on_a_new_page(workspace: Workspace, page: str) -> None:
    """Remove errors and any confirmation when the user goes to another page. A warning stays until it is closed."""
    if st.session_state.get("page", page) != page:
        workspace.clear_errors()
        if workspace.notice and not workspace.notice.is_warning:
            workspace.notice = None
    st.session_state["page"] = page


def show_notices(storage: BrowserStorage) -> None:
    """Show the notices. notices.css puts them outside the page's area, so they neither cover it nor move it."""
    workspace, notice = storage.workspace, storage.workspace.notice
    with st.container(key="notices", gap=None):
        if storage.offer is not None:
            with _notice_bar("offer"):
                show_text(f"This browser has saved {storage.offer.in_words} from your earlier work on this data.")
                st.button("Restore them", type="primary", on_click=run_action, args=(storage.accept_offer,))
                st.button("No, thanks", on_click=storage.decline_offer)
        if notice is not None:
            is_brief = len(notice.text) <= LONGEST_BRIEF_NOTICE
            with _notice_bar("warning" if notice.is_warning else "brief" if is_brief else "done"):
                show_text(notice.text)
                if notice.can_be_undone:
                    st.button("Undo", key="undo-notice", on_click=workspace.undo)
                st.button("Close", type="tertiary", on_click=setattr, args=(workspace, "notice", None))
        if workspace.error is not None:
            with _notice_bar("error"):
                show_text(workspace.error, "error")
                st.button("Close", key="close-error", type="tertiary", on_click=workspace.clear_errors)


def _notice_bar(kind: str) -> DeltaGenerator:
    return st.container(key=f"notice-{kind}", horizontal=True, vertical_alignment="center")
