"""Draws tables on a page, each with a button that downloads it."""

import re
from collections.abc import Callable
from typing import Any, Literal

import pandas as pd
import streamlit as st

from cutline.measures.metrics import find_metric
from cutline.render.blocks import ResultTable, TableColumn, cell_text
from cutline.stats.calibration import LOSS_DESCRIPTIONS
from pages.common.display import show_text
from pages.common.downloads import download_csv

MAX_LISTED_ROWS = 500
TABLE_HEIGHT, ROWS_THAT_FIT = 560, 15  # A longer table scrolls.
# In a list of rows, the scores are rounded for reading. Their CSV has every digit.
SCORE_COLUMN = re.compile(r"score( (of|in) .*)?|.*: score", re.DOTALL)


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
