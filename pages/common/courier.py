"""The line between the browser and the workspace. See courier.js."""

from pathlib import Path

import streamlit as st

from cutline.workspace.browser_storage import BrowserStorage, SavedWork
from pages.common.session import COOKIE, browser_name
from pages.common.widgets import working

SCRIPT = (Path(__file__).parent / "courier.js").read_text(encoding="utf-8")


def exchange_mail(storage: BrowserStorage) -> None:
    """The mail is state, and comes again with every run, so a run that is cut short loses none of it."""
    workspace, mail = storage.workspace, (st.session_state.get("courier") or {}).get("mail") or {}
    with st.container(key="progress"), working():
        for message in mail.get("outbox", ()):
            workspace.receive(message)
    if found := mail.get("found"):
        storage.receive(found["opening"], SavedWork(found["fingerprint"], found["memo"], found["tuning"]))
    courier = st.components.v2.component("cutline_courier", js=SCRIPT)
    data = {"cookie": f"{COOKIE}={browser_name()}", "acknowledged": workspace.acknowledged, **storage.request()}
    with st.container(key="hidden"):
        courier(key="courier", data=data, on_mail_change=lambda: None)
        # Apart, because it is large and seldom changes: Streamlit does not send an unchanged element again.
        courier(key="courier-tuning", data={"tuning": storage.tuning_text()})
