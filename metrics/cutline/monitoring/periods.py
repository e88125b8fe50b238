"""Grouping rows into days or weeks by a column of times.

A check looks at several *windows* of rows. Window 0 is all rows together, and window k + 1 is period k.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.population import Column
from cutline.errors import InputError
from cutline.messages import Option
from cutline.phrases import quoted

ALL_ROWS = 0  # the first window
DAYS_IN_PERIOD = {"day": 1, "week": 7}
MAX_DAYS_BY_DEFAULT = 45  # times that cover more days are grouped by week, unless the user asks for days
MAX_PERIODS = 1_000
A_MONDAY = np.datetime64("1970-01-05")
# The smallest Unix timestamp that we accept in each unit. Each is a time in 1973. We accept values up to 1,000
# times as large, which reach the year 5138.
SMALLEST_TIMESTAMP = {"s": 1e8, "ms": 1e11, "us": 1e14, "ns": 1e17}
COMPACT_DATE_RANGE = (19000101, 29991231)
ROWS_TO_INSPECT = 200


@dataclass(frozen=True, eq=False)
class Periods:
    """The day or week that each row belongs to.

    Attributes:
        every: The length of a period: "day" or "week".
        starts: The first date of each period, in order. A period with no rows is left out.
        of_row: For each row, the position of its period in `starts`.
    """

    every: str
    starts: tuple[str, ...]
    of_row: Array

    @classmethod
    def of(cls, dataset: Dataset, time: Column, every: str | None = None) -> "Periods":
        """Group the rows by the column `time`. Weeks start on Monday, and a time with a zone is converted to UTC."""
        if every is not None and every not in DAYS_IN_PERIOD:
            raise InputError(Option("every"), f" takes 'day' or 'week', not {quoted(every)}.")
        dataset.need_rows("A view by day or week")
        column_name = quoted(time) if isinstance(time, str) else "the column of times"
        days = (_parse_dates(dataset.column(time), column_name) - A_MONDAY).astype(np.int64)
        every = every or ("day" if np.ptp(days) < MAX_DAYS_BY_DEFAULT else "week")
        numbers, of_row = np.unique(days // DAYS_IN_PERIOD[every], return_inverse=True)
        if len(numbers) > MAX_PERIODS:
            raise InputError(
                f"{column_name} spans {len(numbers):,} {every}s, past the limit of {MAX_PERIODS:,}. "
                "Check a shorter range of dates."
            )
        return cls(every, tuple(map(str, A_MONDAY + numbers * DAYS_IN_PERIOD[every])), of_row)


def window_phrase(window: int, periods: Periods | None) -> str:
    """Return the words that place a sentence in a window, such as " on 2025-03-04". For all rows, return ""."""
    if window == ALL_ROWS or periods is None:
        return ""
    start = periods.starts[window - 1]
    return f" on {start}" if periods.every == "day" else f" in the week of {start}"


def window_to_report(failing: Array) -> int:
    """Return the index of the window that a message should describe, given a mask of the windows that fail.

    This is normally the latest period that fails. It is `ALL_ROWS` if nothing fails, or if the test of all rows
    together fails while the last period passes.
    """
    if not failing.any() or (failing[ALL_ROWS] and not failing[-1]):
        return ALL_ROWS
    return int(np.flatnonzero(failing)[-1])


def false_alarm_rate_per_test(total_rate: float, tests: int, windows: int) -> Array:
    """Return the significance level for one test in each window, so that all tests together keep to `total_rate`.

    This is Bonferroni's correction, for `tests` tests that each run in every window. If there are periods, half of the
    rate goes to the window of all rows, and the periods share the other half equally.
    """
    periods = windows - 1
    shares = np.array([0.5, *[0.5 / periods] * periods] if periods else [1.0])
    return np.asarray(total_rate * shares / max(tests, 1))


def holds_times(values: Any) -> bool:
    """Guess from its first rows whether a column holds times.

    Numbers count only if they are dates between 2000 and next year, so that ids are seldom mistaken for timestamps.
    """
    first_rows = np.asarray(values[:ROWS_TO_INSPECT])
    try:
        dates = _parse_dates(first_rows, "")
    except (InputError, TypeError, ValueError):
        return False
    is_numeric = first_rows.dtype.kind in "iuf" or str(first_rows[0]).isdecimal()
    return not is_numeric or bool(np.datetime64("2000") <= dates.min() <= dates.max() <= np.datetime64("today") + 366)


def _parse_dates(values: Array, column_name: str) -> Array:
    """Return the UTC date of each value. Text must be ISO 8601, because a date such as 03/04 is ambiguous."""
    if values.dtype.kind in "iuf":
        times = _parse_numbers(values)
    else:
        times = pd.to_datetime(values, errors="coerce", utc=True, format="ISO8601")
    if len(bad_rows := np.flatnonzero(pd.isna(times))):
        value = values[bad_rows[0]]
        problem = "is blank" if pd.isna(value) or value == "" else f"holds {quoted(value)}"
        raise InputError(
            f"{column_name} {problem} in row {bad_rows[0] + 1}. A time is a date such as 2025-03-04, with or without "
            "a time of day, or a Unix timestamp."
        )
    return np.asarray(times.tz_localize(None).to_numpy().astype("datetime64[D]"))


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
