"""Draws tables on a page, each with a button that downloads it.

Python writes the text of every cell, as it does for the terminal and the report, because the grid's own formats show
299.17 as 299.17000000000001592 and round large integers. The grid still gets the numbers, and sorts by them.
"""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, Literal

import pandas as pd
import streamlit as st

from cutline.measures.metrics import find_metric
from cutline.render.blocks import ResultTable, TableColumn, cell_text, is_missing
from cutline.render.data_rows import data_rows_table
from cutline.stats.calibration import LOSS_DESCRIPTIONS
from pages.common.display import show_text
from pages.common.downloads import download_csv

MAX_LISTED_ROWS = 500
TABLE_HEIGHT, ROWS_THAT_FIT = 560, 15  # A longer table scrolls.
MAX_STYLED_CELLS = 30_000  # pandas takes about a second to style 100,000 cells
LARGEST_EXACT_INTEGER = 2**53  # in JavaScript
DIGIT_WIDTH, LETTER_WIDTH, CELL_PADDING = 7.5, 6.5, 26  # in pixels


def show_result_table(table: ResultTable) -> None:
    """Draw all rows of a table, under its title."""
    if table.title:
        show_text(table.title)
    _show_grid(table)
    download_csv(table.frame, table.name, f"table-{table.name}", "Download as CSV")


def show_table(frame: pd.DataFrame, name: str) -> None:
    """Draw a data frame whose column names are cutline's keys, such as "f1". `name` is the name of the CSV download."""
    show_result_table(ResultTable.from_frame(frame, name=name))


def show_data_rows(frame: pd.DataFrame, name: str, all_rows: Callable[[], pd.DataFrame] | None = None) -> None:
    """Draw a table of rows from the user's data, with a button that downloads it as the CSV file `name`.

    Scores are rounded on screen, and have every digit in the download. If `frame` has only some of the rows, pass
    `all_rows`, which returns the whole table for the download.
    """
    _show_grid(data_rows_table(frame))
    download_csv(all_rows or (lambda: frame), name, f"table-{name}", "Download as CSV")


def _show_grid(table: ResultTable) -> None:
    """Draw a table in Streamlit's grid.

    A pandas `Styler` carries each number's text. A very large table does without one: there the grid formats the plain
    numbers, and the other columns are text.
    """
    is_styled = len(table) * len(table.columns) <= MAX_STYLED_CELLS
    cells: dict[str, pd.Series] = {}
    config, number_texts = {}, {}
    for column in table.columns:
        heading, texts = column.heading, column.texts()
        while heading in cells:  # Streamlit needs a different name for each column.
            heading += " "
        is_plain = column.text is cell_text and column.intervals is None
        if (is_styled or is_plain) and _holds_numbers(column):
            cells[heading], number_texts[heading] = _sort_keys(column), texts
            number_format = "%.3f" if not is_styled and cells[heading].dtype.kind == "f" else None
            settings: dict[str, Any] = {"format": number_format, "width": _width_for(heading, texts)}
            config[heading] = st.column_config.NumberColumn(help=_help_for(column), **settings)
        else:
            cells[heading] = pd.Series(texts)
            config[heading] = st.column_config.TextColumn(help=_help_for(column))
    frame = pd.DataFrame(cells)
    height: int | Literal["content"] = TABLE_HEIGHT if len(frame) > ROWS_THAT_FIT else "content"
    shown = _with_texts(frame, number_texts) if is_styled and number_texts else frame
    st.dataframe(shown, hide_index=True, column_config=config, height=height, placeholder="-")


def _holds_numbers(column: TableColumn) -> bool:
    """Return whether a column has some values, and they are all numbers that the browser can hold exactly."""
    values = [value for value in column.values if not is_missing(value)]
    if not values or not all(isinstance(value, Real) and not isinstance(value, bool) for value in values):
        return False
    return not any(isinstance(value, Integral) and abs(int(value)) > LARGEST_EXACT_INTEGER for value in values)


def _sort_keys(column: TableColumn) -> pd.Series:
    """Return a column's numbers. Equal numbers may have different intervals, so those are made slightly unequal."""
    numbers = pd.Series(column.values)
    if column.intervals is None:
        return numbers
    return numbers + numbers.groupby(numbers).cumcount() * 1e-13 * numbers.abs().clip(lower=1)


def _width_for(heading: str, texts: list[str]) -> int:
    """Return a width in pixels that fits every number.

    The grid would measure only a few rows. A longer number would lose its first digits, and read as another number.
    """
    return round(max(DIGIT_WIDTH * max(map(len, texts)), LETTER_WIDTH * len(heading))) + CELL_PADDING


def _with_texts(frame: pd.DataFrame, texts: dict[str, list[str]]) -> Any:
    """Return a `Styler` that shows `texts`, which has one text for each row under some of the frame's headings."""
    styler = frame.style
    for heading, column_texts in texts.items():
        # A formatter is given the value but not its row, so each text needs to have a value of its own.
        styler.format(dict(zip(frame[heading], column_texts, strict=True)).get, subset=[heading])
    return styler


def _help_for(column: TableColumn) -> str | None:
    metric = find_metric(column.key)
    return metric.description if metric else LOSS_DESCRIPTIONS.get(column.key)
