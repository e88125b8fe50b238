"""A column of times as days or weeks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.population import Column
from cutline.errors import InputError
from cutline.phrases import listing, quoted

DAYS_IN = {"day": 1, "week": 7}
MOST_DAYS_SHOWN = 45  # a longer stretch goes by week, unless days are asked for
MOST_PERIODS = 1_000
A_MONDAY = np.datetime64("1970-01-05")
EPOCH_UNITS = {"s": 1e8, "ms": 1e11, "us": 1e14, "ns": 1e17}  # the least count in each: 1973, and a 1000 times is 5138
FIRST_ROWS = 200
COMPACT_DATES = (19000101, 29991231)


@dataclass(frozen=True, eq=False)
class Periods:
    """Row r is in the period that starts on `starts[of_row[r]]`. A period with no rows is left out."""

    every: str
    starts: tuple[str, ...]
    of_row: Array

    @classmethod
    def of(cls, dataset: Dataset, time: Column, every: str | None = None) -> "Periods":
        """Weeks start on Monday. A time with a zone counts in UTC."""
        if every is not None and every not in DAYS_IN:
            raise InputError(f"a period is {listing(DAYS_IN).replace('and', 'or')}, not {quoted(every)}.")
        dataset.need_rows("A view by day or week")
        called = quoted(time) if isinstance(time, str) else "`time`"
        days = (_days(dataset.column(time), called) - A_MONDAY).astype(np.int64)
        every = every or ("day" if np.ptp(days) < MOST_DAYS_SHOWN else "week")
        numbers, of_row = np.unique(days // DAYS_IN[every], return_inverse=True)
        if len(numbers) > MOST_PERIODS:
            raise InputError(
                f"{called} spans {len(numbers):,} {every}s, past the limit of {MOST_PERIODS:,}. Give a shorter stretch."
            )
        return cls(every, tuple(map(str, A_MONDAY + numbers * DAYS_IN[every])), of_row)


def holds_times(values: Any) -> bool:
    """Judged by a column's first rows. Numbers count only if they are dates of this century, as few ids are."""
    first = np.asarray(values[:FIRST_ROWS])
    try:
        days = _days(first, "")
    except (InputError, TypeError, ValueError):
        return False
    is_a_number = first.dtype.kind in "iuf" or str(first[0]).isdecimal()
    return not is_a_number or bool(np.datetime64("2000") <= days.min() <= days.max() <= np.datetime64("today") + 366)


def _days(values: Array, called: str) -> Array:
    if values.dtype.kind in "iuf":
        times = _from_numbers(values)
    else:  # only ISO 8601, since nothing tells 03/04 from 04/03
        times = pd.to_datetime(values, errors="coerce", utc=True, format="ISO8601")
    if len(bad := np.flatnonzero(pd.isna(times))):
        value = values[bad[0]]
        what = "is blank" if pd.isna(value) or value == "" else f"holds {quoted(value)}"
        raise InputError(
            f"{called} {what} in row {bad[0] + 1}. A time is a date such as 2025-03-04, with or without a time of "
            "day, or a Unix timestamp."
        )
    return np.asarray(times.tz_localize(None).to_numpy().astype("datetime64[D]"))


def _from_numbers(values: Array) -> pd.DatetimeIndex:
    numbers = np.where(np.isfinite(values), values, 0).astype(np.float64)
    middle = np.median(numbers)
    if COMPACT_DATES[0] <= middle <= COMPACT_DATES[1]:
        return pd.to_datetime(numbers.astype(np.int64).astype(str), errors="coerce", utc=True, format="%Y%m%d")
    unit = next((unit for unit, least in reversed(EPOCH_UNITS.items()) if middle >= least), "s")
    least = EPOCH_UNITS[unit]
    seconds = np.where((least <= numbers) & (numbers < 1000 * least), numbers // (least / EPOCH_UNITS["s"]), np.nan)
    return pd.to_datetime(seconds, errors="coerce", utc=True, unit="s")
