"""Passes messages between the browser and the workspace, on every page. connection.js is the other end."""

import streamlit as st

from cutline.workspace.browser_storage import BrowserStorage, SavedWork
from pages.common.activity import working_on
from pages.common.connection_script import connection_script
from pages.common.downloads import receive_downloads
from pages.common.session import COOKIE, browser_id, tabs


def exchange_messages(storage: BrowserStorage) -> None:
    """Run the actions that the sliders sent, and reply with their acknowledgements and the work to store.

    The browser's messages are held as the state of a widget, so every run of the script receives them again. No message
    is lost if Streamlit interrupts a run.
    """
    workspace, tab_id = storage.workspace, st.session_state["tab"]
    received = (st.session_state.get("connection") or {}).get("mail") or {}
    with working_on():
        for message in received.get("outbox", ()):
            workspace.receive(message)
    if found := received.get("found"):
        storage.receive(found["data_id"], SavedWork(found["fingerprint"], found["memo"], found["tuning"]))
    tabs.offer_work_of_closed_tabs(tab_id)

    reply = {"cookie": f"{COOKIE}={browser_id()}", "tab": tab_id, "acknowledged": workspace.acknowledged}
    hidden, component = st.container(key="hidden"), connection_script()
    with hidden:
        component(key="connection", data={**reply, **storage.request()}, on_mail_change=lambda: None)
        # The tuning result is large. It is a separate element, so that Streamlit resends it only when it changes.
        component(key="connection-tuning", data={"tuning": storage.tuning_text()})
    receive_downloads(received.get("downloads", ()), hidden)
