"""The notices that confirm an action, warn about it, or offer to restore earlier work."""

import streamlit as st

from cutline.workspace.browser_storage import BrowserStorage
from cutline.workspace.workspace import Workspace
from pages.common.display import show_text
from pages.common.widgets import run_action


def drop_confirmation_on_a_new_page(workspace: Workspace, page: str) -> None:
    """Remove a confirmation notice when the user goes to another page. A warning stays until it is closed."""
    if st.session_state.get("page", page) != page and workspace.notice and not workspace.notice.is_warning:
        workspace.notice = None
    st.session_state["page"] = page


def show_notices(storage: BrowserStorage) -> None:
    """Show the notices. They float above the page, so that no slider jumps when one appears or disappears."""
    workspace, notice = storage.workspace, storage.workspace.notice
    with st.container(key="notices"):
        if storage.offer is not None:
            with st.container(key="notice-offer", horizontal=True, vertical_alignment="center"):
                show_text("This browser has saved thresholds and goals from your earlier work on this data.")
                st.button("Restore them", type="primary", on_click=run_action, args=(storage.accept_offer,))
                st.button("No, thanks", on_click=storage.decline_offer)
        if notice is not None:
            kind = "warning" if notice.is_warning else "done"
            with st.container(key=f"notice-{kind}", horizontal=True, vertical_alignment="center"):
                show_text(notice.text)
                if notice.can_be_undone:
                    st.button("Undo", key="undo-notice", on_click=workspace.undo)
                st.button("Close", type="tertiary", on_click=setattr, args=(workspace, "notice", None))
