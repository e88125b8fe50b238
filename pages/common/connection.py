"""Passes messages between the browser and the workspace, on every page. connection.js is the other end."""

from pathlib import Path

import streamlit as st

from cutline.workspace.browser import linked_module
from cutline.workspace.browser_storage import BrowserStorage, SavedWork
from pages.common.session import COOKIE, browser_id
from pages.common.widgets import progress_and_errors


def exchange_messages(storage: BrowserStorage) -> None:
    """Run the actions that the sliders sent, and reply with their acknowledgements and the work to store.

    The browser's messages are held as the state of a widget, so every run of the script receives them again. No message
    is lost if Streamlit interrupts a run.
    """
    workspace = storage.workspace
    received = (st.session_state.get("connection") or {}).get("mail") or {}
    with st.container(key="progress"), progress_and_errors():
        for message in received.get("outbox", ()):
            workspace.receive(message)
    if found := received.get("found"):
        storage.receive(found["data_id"], SavedWork(found["fingerprint"], found["memo"], found["tuning"]))

    script = linked_module(Path(__file__).parent / "connection.js")
    component = st.components.v2.component("cutline_connection", js=script)
    reply = {"cookie": f"{COOKIE}={browser_id()}", "acknowledged": workspace.acknowledged, **storage.request()}
    with st.container(key="hidden"):
        component(key="connection", data=reply, on_mail_change=lambda: None)
        # The tuning result is large. It is a separate element, so that Streamlit resends it only when it changes.
        component(key="connection-tuning", data={"tuning": storage.tuning_text()})
