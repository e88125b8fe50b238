"""Reads a column of dates or times, and finds the day, week, month or year that each falls in."""

from typing import Any

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.errors import InputError
from cutline.phrases import quoted

PERIOD_UNITS = {"day": "D", "week": "D", "month": "M", "year": "Y"}  # NumPy's unit for each period's start
A_MONDAY = np.datetime64("1970-01-05")
# The smallest Unix timestamp that we accept in each unit. Each is a time in 1973. We accept values up to 1,000
# times as large, which reach the year 5138.
SMALLEST_TIMESTAMP = {"s": 1e8, "ms": 1e11, "us": 1e14, "ns": 1e17}
COMPACT_DATE_RANGE = (19000101, 29991231)
ROWS_TO_INSPECT = 200


def period_starts(dates: Array, every: str) -> Array:
    """Return the start of each date's period, where `every` is a key of `PERIOD_UNITS`. Weeks start on Monday."""
    if every == "week":
        return np.asarray(dates - (dates - A_MONDAY) % np.timedelta64(7, "D"))
    return dates.astype(f"datetime64[{PERIOD_UNITS[every]}]")


def holds_times(values: Any) -> bool:
    """Guess from its first rows whether a column holds times.

    Numbers count only if they are dates between 2000 and next year, so that ids are seldom mistaken for timestamps.
    """
    first_rows = np.asarray(values[:ROWS_TO_INSPECT])
    try:
        dates = parse_dates(first_rows, "")
    except (InputError, TypeError, ValueError):
        return False
    is_numeric = first_rows.dtype.kind in "iuf" or str(first_rows[0]).isdecimal()
    return not is_numeric or bool(np.datetime64("2000") <= dates.min() <= dates.max() <= np.datetime64("today") + 366)


def dates_of(values: Array) -> Array:
    """Return the UTC date of each value, or NaT. Text must be ISO 8601, because a date such as 03/04 is ambiguous."""
    if values.dtype.kind in "iuf":
        times = _parse_numbers(values)
    else:
        times = pd.to_datetime(values, errors="coerce", utc=True, format="ISO8601")
    return np.asarray(times.tz_localize(None).to_numpy().astype("datetime64[D]"))


def parse_dates(values: Array, column_name: str) -> Array:
    """Return `dates_of(values)`, but refuse a value that is blank or is not a time."""
    dates = dates_of(values)
    if len(bad_rows := np.flatnonzero(np.isnat(dates))):
        value = values[bad_rows[0]]
        problem = "is blank" if pd.isna(value) or value == "" else f"holds {quoted(value, 60)}"
        raise InputError(
            f"{column_name} {problem} in row {bad_rows[0] + 1}. A time is a date such as 2025-03-04, with or without "
            "a time of day, or a Unix timestamp."
        )
    return dates


def _parse_numbers(values: Array) -> pd.DatetimeIndex:
    """Read numbers as dates such as 20250304, or as Unix timestamps. Their median decides the form and the unit."""
    numbers = np.where(np.isfinite(values), values, 0).astype(np.float64)
    median = np.median(numbers)
    if COMPACT_DATE_RANGE[0] <= median <= COMPACT_DATE_RANGE[1]:
        return pd.to_datetime(numbers.astype(np.int64).astype(str), errors="coerce", utc=True, format="%Y%m%d")
    unit = next((unit for unit, smallest in reversed(SMALLEST_TIMESTAMP.items()) if median >= smallest), "s")
    smallest = SMALLEST_TIMESTAMP[unit]
    is_in_range = (smallest <= numbers) & (numbers < 1000 * smallest)
    units_per_second = smallest / SMALLEST_TIMESTAMP["s"]
    seconds = np.where(is_in_range, numbers // units_per_second, np.nan)
    return pd.to_datetime(seconds, errors="coerce", utc=True, unit="s")
