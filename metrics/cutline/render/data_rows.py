"""Turns a data frame of the user's own rows into a table for people to read."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from cutline.phrases import rough_text
from cutline.render.blocks import ResultTable, TableColumn
from cutline.render.short_names import short_names

LONGEST_HEADING = 36
SCORE_COLUMN = re.compile(r"score( (of|in) .*)?|.*: score", re.DOTALL)
TIME = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d[-+.:\dZ]*$")
MIDNIGHT, ZERO_FRACTION = re.compile(r" 00:00:00(\.0+)?$"), re.compile(r"\.0+(?!\d)")


def data_rows_table(frame: pd.DataFrame) -> ResultTable:
    """Return a table of `frame` in which the model's scores are rounded, and every other value is written in full."""
    columns = [_column(str(name), values) for name, values in frame.items()]
    headings = short_names([column.heading for column in columns], LONGEST_HEADING)
    return ResultTable([replace(column, heading=short) for column, short in zip(columns, headings, strict=True)])


def _column(name: str, values: pd.Series) -> TableColumn:
    if values.dtype.kind == "f":
        # Going through text keeps a float32 of 0.1 from becoming 0.10000000149.
        own_precision = getattr(values.dtype, "numpy_dtype", values.dtype)
        numbers = values.to_numpy(own_precision, na_value=np.nan).astype(str).astype(np.float64)
        return TableColumn(name, numbers, _score_text if SCORE_COLUMN.fullmatch(name) else _exact_text)
    cells = [None if is_blank else cell for cell, is_blank in zip(values.tolist(), values.isna(), strict=True)]
    times = [str(cell) for cell in cells if cell]
    if times and all(TIME.match(time) for time in times):
        # Parquet's times are read as text such as "2024-02-03 00:00:00.000000". Leave out the part that is always 0.
        zeros = MIDNIGHT if all(MIDNIGHT.search(time) for time in times) else ZERO_FRACTION
        return TableColumn(name, cells, lambda time: zeros.sub("", str(time)))
    return TableColumn(name, cells, str)


def _exact_text(value: float) -> str:
    return repr(value).removesuffix(".0")


def _score_text(score: float) -> str:
    """Round a score to five significant digits, but never round it up to 1 or drop a digit of its whole part."""
    if 0.9999 < score < 1:
        return rough_text(score)
    return f"{score:.0f}" if 1e4 <= abs(score) < 1e16 else f"{score:.5g}"
