"""Draws text, findings, tables and the other blocks of a result on a page, with buttons to download them.

Streamlit interprets the text of its labels and alerts as Markdown. Text that contains names from the user's data must
therefore be drawn with `show_text`, which escapes it.
"""

import re
from collections.abc import Callable, Iterable
from html import escape
from typing import Any, Literal

import pandas as pd
import streamlit as st

from cutline.finding import Finding
from cutline.measures.metrics import find_metric
from cutline.render.blocks import Block, Facts, Findings, Heading, Paragraph, ResultTable, TableColumn, cell_text
from cutline.stats.calibration import LOSS_DESCRIPTIONS
from cutline.workspace.wording import for_a_page
from cutline.workspace.workspace import Workspace
from cutline.writing import csv_text

Tone = Literal["plain", "title", "lead", "aside", "note", "warning", "error"]  # Each is a class in page.css.
ButtonType = Literal["primary", "secondary", "tertiary"]

MAX_LISTED_ROWS = 500
TABLE_HEIGHT, ROWS_THAT_FIT = 560, 15  # A longer table scrolls.
# In a list of rows, the scores are rounded for reading. Their CSV has every digit.
SCORE_COLUMN = re.compile(r"score( (of|in) .*)?|.*: score", re.DOTALL)


def show_text(text: str, tone: Tone = "plain") -> None:
    """Show `text` literally, not as Markdown or HTML. An `Option` in it is shown as the label of its form field."""
    role = "alert" if tone == "error" else "note"
    st.html(f'<div class="cutline-{tone}" role="{role}">{escape(for_a_page(text))}</div>')


def show_findings(findings: Iterable[Finding]) -> None:
    for finding in Findings(list(findings)).distinct():
        show_text(finding.message, "error" if finding.severity == "grave" else finding.severity)


def show_blocks(blocks: Iterable[Block]) -> None:
    """Draw the blocks of a result from top to bottom. An empty block is skipped."""
    for block in blocks:
        match block:
            case Heading():
                show_text(block.text, "title")
            case Paragraph() if block.text:
                show_text(block.text, block.tone)
            case Facts() if block.values:
                show_text(" · ".join(f"{name}: {value}" for name, value in block.values.items()))
            case Findings():
                show_findings(block.findings)
            case ResultTable() if len(block):
                show_result_table(block)


def show_result_table(table: ResultTable) -> None:
    """Draw all rows of a table. Plain numbers stay numbers, so that the user can sort by them."""
    if table.title:
        show_text(table.title)
    cells, config = {}, {}
    for column in table.columns:
        heading = column.heading
        while heading in cells:  # Streamlit needs a different name for each column.
            heading += " "
        values = pd.Series(column.values)
        is_number = values.dtype.kind in "iuf" and column.text is cell_text and column.intervals is None
        cells[heading] = values if is_number else pd.Series(column.texts())
        if is_number and values.dtype.kind == "f":
            config[heading] = st.column_config.NumberColumn(format="%.3f", help=_help_for(column))
        else:
            config[heading] = st.column_config.Column(help=_help_for(column))
    _show_frame(pd.DataFrame(cells), config)
    download_csv(table.frame, table.name, f"table-{table.name}", "Download as CSV")


def show_table(frame: pd.DataFrame, name: str) -> None:
    """Draw a data frame whose column names are cutline's keys, such as "f1". `name` is the name of the CSV download."""
    show_result_table(ResultTable.from_frame(frame, name=name))


def show_data_rows(frame: pd.DataFrame, name: str, all_rows: Callable[[], pd.DataFrame] | None = None) -> None:
    """Draw a table of rows from the user's data, with a button that downloads it as the CSV file `name`.

    On screen, scores have five significant digits, and other numbers are not rounded. If `frame` has only some of the
    rows, pass `all_rows`, which returns the whole table for the download.
    """
    floats = [column for column in frame.columns if frame[column].dtype.kind == "f"]
    # Converting through text keeps a float32 of 0.1 from being shown as 0.10000000149.
    shown = frame.astype(dict.fromkeys(floats, str)).astype(dict.fromkeys(floats, float))
    config = {
        column: st.column_config.NumberColumn(format="%.5g" if SCORE_COLUMN.fullmatch(str(column)) else "plain")
        for column in floats
    }
    _show_frame(shown, config)
    download_csv(all_rows or (lambda: frame), name, f"table-{name}", "Download as CSV")


def _show_frame(frame: pd.DataFrame, config: dict[str, Any]) -> None:
    height: int | Literal["content"] = TABLE_HEIGHT if len(frame) > ROWS_THAT_FIT else "content"
    st.dataframe(frame, hide_index=True, column_config=config, height=height, placeholder="-")


def _help_for(column: TableColumn) -> str | None:
    metric = find_metric(column.key)
    return metric.description if metric else LOSS_DESCRIPTIONS.get(column.key)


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


def require_scores(workspace: Workspace) -> None:
    """End the page with a note if the predictions have no scores."""
    if workspace.state.data.kind is None:
        note = "These predictions have no scores, so they have no curves or thresholds. The Errors page has the counts."
        show_text(note, "note")
        st.stop()


def require_rows(workspace: Workspace) -> None:
    """End the page with a note if the open file is a summary."""
    if not workspace.state.data.has_rows:
        show_text("This view needs the rows, but a summary holds only counts. Open one of its shards instead.", "note")
        st.stop()
