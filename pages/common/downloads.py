"""The buttons that download files."""

import re
from collections.abc import Callable
from typing import Literal

import pandas as pd
import streamlit as st

from cutline.workspace.workspace import Workspace
from cutline.writing import csv_text

ButtonType = Literal["primary", "secondary", "tertiary"]


def file_name(title: str) -> str:
    """Return `title` as a file name without an extension: in lower case, with hyphens between the words."""
    return re.sub(r"\W+", "-", title.lower()).strip("-")


def download_csv(
    make_frame: Callable[[], pd.DataFrame], name: str, key: str, label: str = "CSV", style: ButtonType = "tertiary"
) -> None:
    """Show a button that downloads a CSV file. `make_frame` is called only when the button is pressed."""

    def make_csv() -> bytes:
        return csv_text(make_frame()).encode("utf-8-sig", "replace")

    name = f"{file_name(name)}.csv"
    st.download_button(label, make_csv, name, "text/csv", key=f"csv-{key}", on_click="ignore", type=style)


def download_thresholds(workspace: Workspace, style: ButtonType = "secondary") -> None:
    """Show the button for thresholds.json. The file is made when it is pressed, from the sliders at that moment."""
    if workspace.state.data.kind is not None:
        name, make_text = "thresholds.json", workspace.thresholds_text
        st.download_button(
            f"Download {name}",
            make_text,
            name,
            "application/json",
            key="thresholds-file",
            on_click="ignore",
            type=style,
        )
