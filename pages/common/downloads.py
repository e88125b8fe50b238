"""The button that more than one page has."""

import streamlit as st

from cutline.workspace.workspace import Workspace


def download_thresholds(workspace: Workspace, primary: bool) -> None:
    """The file is made when the button is pressed, from what the sliders show then."""
    if workspace.state.data.kind is not None:
        st.download_button(
            "Download thresholds.json",
            workspace.thresholds_text,
            "thresholds.json",
            "application/json",
            key="thresholds-file",
            on_click="ignore",
            type="primary" if primary else "secondary",
        )
