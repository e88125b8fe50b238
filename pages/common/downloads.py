"""The buttons that download files.

A click on one travels to the server together with any move of a slider that came before it (see connection.js). The
file is made while the page is drawn, from the same state as the page, and the browser then saves it.
"""

import json
import logging
import re
import uuid
import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from cutline.errors import InputError
from cutline.workspace.wording import error_sentence
from cutline.workspace.workspace import Workspace
from cutline.writing import csv_text
from pages.common.activity import working_on
from pages.common.connection_script import connection_script
from pages.common.session import current_workspace

ButtonType = Literal["primary", "secondary", "tertiary"]
LONGEST_MESSAGE = 500_000_000  # In characters. Chromium has no longer strings.
DATA_CHANGED = "The file was not downloaded, because the data that it was for is no longer open."
PAGE_CHANGED = "The file was not downloaded, because the page changed before it was made. Press the button again."


@dataclass
class Download:
    """A click on a download button. The browser repeats it in every message until it has had the answer.

    Attributes:
        button: The code in the key of the button that was clicked.
        data_id: The `Workspace.data_id` of the data that the tab showed at the click.
        name, make_text: The file's name and the function that makes it, once the button has been drawn again.
        text: The file's content once it is made. It stays None if that failed.
    """

    id: str
    button: str
    data_id: str
    name: str = ""
    make_text: Callable[[], str] | None = None
    text: str | None = None
    is_answered: bool = False


def file_name(title: str) -> str:
    """Return `title` as a file name without an extension: in lower case, with hyphens between the words."""
    return re.sub(r"\W+", "-", title.lower()).strip("-")


def download_button(
    label: str, make_text: Callable[[], str], name: str, key: str, style: ButtonType = "secondary"
) -> None:
    """Show a button that downloads the file `name`. `make_text` is called only when the button is pressed."""
    code = f"{zlib.crc32(key.encode(errors='replace')):08x}"  # It survives Streamlit's turning a key into a CSS class.
    downloads = [download for download in _unanswered() if download.button == code]
    if st.button(label, key=f"{key}-download-{code}", type=style):  # connection.js normally takes the click.
        downloads.append(Download(uuid.uuid4().hex, code, current_workspace().data_id))
    for download in downloads:
        download.name, download.make_text = name, make_text
        _answer(download)


def download_csv(
    make_frame: Callable[[], pd.DataFrame], name: str, key: str, label: str = "CSV", style: ButtonType = "tertiary"
) -> None:
    """Show a button that downloads a CSV file. `make_frame` is called only when the button is pressed."""
    name = f"{file_name(name)}.csv"
    download_button(label, lambda: "\N{BYTE ORDER MARK}" + csv_text(make_frame()), name, f"csv-{key}", style)


def download_thresholds(workspace: Workspace, style: ButtonType = "secondary") -> None:
    """Show the button for thresholds.json, unless the predictions have no scores."""
    if workspace.state.data.kind is not None:
        name = "thresholds.json"
        download_button(f"Download {name}", workspace.thresholds_text, name, "thresholds-file", style)


def receive_downloads(clicks: Iterable[Mapping[str, str]], hidden: DeltaGenerator) -> None:
    """Note the clicks that the browser is waiting on. The files are sent through the container `hidden`."""
    known = {download.id: download for download in st.session_state.get("downloads", ())}
    downloads = [known.get(click["id"]) or Download(click["id"], click["button"], click["data_id"]) for click in clicks]
    st.session_state["downloads"], st.session_state["hidden container"] = downloads, hidden
    for download in downloads:
        if download.is_answered:  # The run that answered was interrupted, perhaps before the file was sent.
            _send(download)


def finish_downloads() -> None:
    """Answer the clicks whose button is no longer on the page. Call this after the page is drawn."""
    for download in _unanswered():
        _answer(download)


def _unanswered() -> list[Download]:
    return [download for download in st.session_state.get("downloads", ()) if not download.is_answered]


def _answer(download: Download) -> None:
    """Make the file and send it. If it cannot be made, a notice says why."""
    workspace = current_workspace()
    workspace.error = None
    with working_on(f"Making {download.name}"):
        try:
            if download.data_id != workspace.data_id:
                raise InputError(DATA_CHANGED)
            if download.make_text is None:
                raise InputError(PAGE_CHANGED)
            text = download.make_text()
            if len(json.dumps(text)) > LONGEST_MESSAGE:
                raise InputError(f"{download.name} is too large for a browser. Use `cutline apply` or Python instead.")
            download.text = text
        except (InputError, MemoryError) as error:
            workspace.error = error_sentence(error)
        except Exception:
            # Streamlit's own error message would disappear at once, since the browser replies to every answer.
            logging.getLogger(__name__).exception("Could not make %s", download.name)
            workspace.error = f"{download.name} could not be made. The terminal has the details."
        download.is_answered, download.make_text = True, None
    _send(download)


def _send(download: Download) -> None:
    file = {"id": download.id, "name": download.name, "text": download.text}
    with st.session_state["hidden container"]:
        connection_script()(key=f"file-{download.id}", data={"file": file})
