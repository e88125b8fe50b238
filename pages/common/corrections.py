"""The view of the corrected labels, with their downloads and the box that applies a file of them."""

from functools import partial

import streamlit as st

from cutline.data.corrections import is_corrected
from cutline.diagnosis.corrected_labels import corrected_truth_frame, corrections_frame
from cutline.diagnosis.examples import corrected_cells
from cutline.finding import LABELS_CORRECTED
from cutline.workspace.memory import upload_source
from cutline.workspace.workspace import Workspace
from pages.common.display import show_text
from pages.common.downloads import download_csv
from pages.common.row_lists import RowList, show_row_list
from pages.common.streamlit_internals import forget_uploads
from pages.common.widgets import run_action

HOW_TO_CORRECT = (
    "No label has been corrected yet. If a card shows a wrong true label, press the button beside it. Or download a "
    "list of errors, change its column “truth” in a spreadsheet, and drop it here."
)
WHAT_IS_KEPT = (
    "Your own file is never changed. This browser keeps the corrections. To use them elsewhere, download them and give "
    "the file to --corrections."
)


def show_correction_downloads(workspace: Workspace) -> None:
    data = workspace.state.data
    with st.container(horizontal=True):
        download_csv(partial(corrections_frame, data), "corrections", "fixes", "Download the corrections", "secondary")
        title = "Download the corrected truth"
        download_csv(partial(corrected_truth_frame, data), "corrected truth", "truth", title, "secondary")


def show_corrections(workspace: Workspace) -> None:
    data = workspace.state.data
    left, right = st.columns([1, 1.4], gap="medium")
    with left:
        if is_corrected(data):
            for finding in workspace.evaluation().findings:
                if finding.code == LABELS_CORRECTED:
                    show_text(finding.message, "warning")
            show_correction_downloads(workspace)
        else:
            show_text(HOW_TO_CORRECT, "note")
        show_text(WHAT_IS_KEPT, "aside")
        _show_upload_box(workspace)
        if is_corrected(data):
            take_back = (workspace.take_all_corrections_back,)
            st.button("Take back all corrections", type="tertiary", on_click=run_action, args=take_back)
    with right:
        rows = RowList("Corrected:", partial(corrected_cells, data), None, ("label", "labels"), name="corrected rows")
        show_row_list(workspace, rows)


def _show_upload_box(workspace: Workspace) -> None:
    """Draw a box that takes any file for corrections, and empties itself after every upload."""
    count = st.session_state.get("uploads-corrections", 0)
    label = "Apply a file of corrections, with the columns row, label and truth"
    if (file := st.file_uploader(label, key=f"corrections-{count}")) is not None:
        run_action(workspace.apply_corrections, upload_source(file.name, file.getvalue()))
        st.session_state["uploads-corrections"] = count + 1
        forget_uploads([file])
        st.rerun()
