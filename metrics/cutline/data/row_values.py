"""Picks rows, and the values that a dataset's other columns have in them."""

from collections.abc import Mapping
from itertools import count as numbers_from
from typing import Any

import numpy as np

from cutline.arrays import Array, as_array
from cutline.data.population import Column
from cutline.errors import InputError
from cutline.phrases import listing, quoted


def row_positions(picked: Any, count: int) -> Array:
    """Convert a mask, a slice or a list of positions to positions from 0, among `count` rows."""
    given = np.arange(count)[picked] if isinstance(picked, slice) else as_array(picked)
    if given.ndim != 1 or (given.size and given.dtype.kind not in "biu"):
        raise InputError("rows are picked with a mask of booleans, a slice, or a list of positions.")
    if given.dtype == bool and len(given) != count:
        raise InputError(f"a mask needs one value for each of the {count:,} rows, not {len(given):,}.")
    if given.dtype != bool and len(given) == count > 2 and np.isin(given, (0, 1)).all():
        raise InputError("a 0 or 1 for each row would pick rows 0 and 1 over and over. For a mask, add `== 1`.")
    rows = np.flatnonzero(given) if given.dtype == bool else given.astype(np.int64)
    if not len(rows):
        raise InputError("no rows were picked, so there is nothing to evaluate.")
    if len(beyond := rows[(rows < -count) | (rows >= count)]):
        raise InputError(f"there is no row {beyond[0]:,} among {count:,}, counting from 0.")
    return rows % count


def values_at(values: Any, rows: Array) -> Any:
    """Return the values of a series, an array or a list at these positions, in the same type."""
    if hasattr(values, "iloc"):
        return values.iloc[rows].reset_index(drop=True)
    return values[rows] if isinstance(values, np.ndarray) else [values[row] for row in rows.tolist()]


def numbered_name(name: str, columns: Mapping[str, Any]) -> str:
    """Return the first of "name (2)", "name (3)" and so on that is not among `columns`."""
    return next(free for number in numbers_from(2) if (free := f"{name} ({number})") not in columns)


def column_of(columns: Mapping[str, Any], rows: int, source: Column) -> Array:
    """Return the entry of `columns` that `source` names, or `source` itself, as a vector of length `rows`."""
    if isinstance(source, str) and source not in columns:
        others = f"The other columns are {listing(columns, 12)}" if columns else "None was saved"
        raise InputError(f"there is no column {quoted(source)} beside the scores and truth. {others}.")
    values = np.asarray(columns[source]) if isinstance(source, str) else as_array(source)
    if values.shape != (rows,):
        raise InputError(f"one value for each of the {rows:,} rows is needed, not shape {values.shape}.")
    return values
