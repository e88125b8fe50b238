"""The component that runs connection.js. Every message to the browser that is not part of a page goes through it."""

from collections.abc import Callable
from pathlib import Path

import streamlit as st

from cutline.workspace.browser import linked_module


def connection_script() -> Callable[..., object]:
    return st.components.v2.component("cutline_connection", js=linked_module(Path(__file__).parent / "connection.js"))
