"""Grouping rows into days or weeks by a column of times.

A check looks at several *windows* of rows. Window 0 is all rows together, and window k + 1 is period k.
"""

from dataclasses import dataclass

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.population import Column
from cutline.data.times import parse_dates, period_starts
from cutline.errors import InputError
from cutline.messages import Option
from cutline.phrases import quoted

ALL_ROWS = 0  # the first window
DAYS_IN_PERIOD = {"day": 1, "week": 7}
MAX_DAYS_BY_DEFAULT = 45  # times that cover more days are grouped by week, unless the user asks for days
MAX_PERIODS = 1_000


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
        dataset.need_rows(Option("time"))
        column_name = quoted(time) if isinstance(time, str) else "the column of times"
        dates = parse_dates(dataset.column(time), column_name)
        every = every or ("day" if np.ptp(dates.astype(np.int64)) < MAX_DAYS_BY_DEFAULT else "week")
        starts, of_row = np.unique(period_starts(dates, every), return_inverse=True)
        if len(starts) > MAX_PERIODS:
            raise InputError(
                f"{column_name} spans {len(starts):,} {every}s, past the limit of {MAX_PERIODS:,}. "
                "Check a shorter range of dates."
            )
        return cls(every, tuple(map(str, starts)), of_row)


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
