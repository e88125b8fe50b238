"""Looking for weak slices: precision, recall and F1 for the values of any column, with the worst first."""

from itertools import pairwise

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.caching import cached_per_object
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.data.times import PERIOD_UNITS, dates_of, holds_times, period_starts
from cutline.diagnosis.shared_rows import TEXT_COLUMNS
from cutline.measures.metrics import F1, JACCARD, MAIN_METRICS
from cutline.rule.names import value_text
from cutline.stats.intervals import CountsWithVariance

MOST_SLICES = 60  # a chart has no room for more names than this
MOST_NUMBERS = 20  # a column with more distinct numbers or times than this is cut into ranges
RANGES = 8
MOST_PERIODS = 26  # dates are grouped by the shortest period that gives no more slices than this
ROWS_IN_A_PERIOD = 30  # and that has at least this many rows on average


def worst_slices(decisions: Decisions, column: str, label: int | None) -> pd.DataFrame:
    """Return a table of the metrics in each slice of `column`, for one `label` or (if None) micro-averaged.

    The worst slice comes first. Slices are sorted by the upper end of their F1 interval, so that a tiny slice does not
    come first merely by chance.
    """
    dataset = decisions.dataset
    slice_of_row, names = _slices_of(dataset.unweighted, column)
    rows = np.bincount(slice_of_row, minlength=len(names))
    evidence = CountsWithVariance.by_slice(dataset, decisions.row_cuts(), slice_of_row, len(names), label)
    counts = evidence.counts
    columns = {"slice": names, "rows": rows, "support": counts.support, "fp": counts.fp, "fn": counts.fn}
    for metric in MAIN_METRICS:
        is_undefined = (JACCARD if metric == F1 else metric).is_undefined(counts)  # these two are 0/0 together
        columns[metric.key] = np.where(is_undefined, np.nan, metric.of(counts))
        columns[f"{metric.key}_low"], columns[f"{metric.key}_high"] = evidence.interval(metric)
    return pd.DataFrame(columns)[rows > 0].sort_values(["f1_high", "f1"], kind="stable").reset_index(drop=True)


def slice_columns(dataset: Dataset, first: str | None) -> list[str]:
    """Return the columns to offer as slices, starting with `first`. Ids and texts, which seldom help, come last."""

    def order(name: str) -> tuple[bool, bool]:
        return name != first, name == dataset.id_column or name.lower() in TEXT_COLUMNS

    return sorted(dataset.columns, key=order)


@cached_per_object
def _slices_of(dataset: Dataset, column: str) -> tuple[Array, list[str]]:
    """Divide the rows into slices by `column`. Return each row's slice index, and the names of the slices.

    Dates are divided into periods, and many distinct numbers into ranges. Otherwise, each common value is a slice.
    """
    values = dataset.column(column)
    codes, distinct = pd.factorize(values)
    filled = distinct[distinct != ""] if distinct.dtype.kind in "OU" else distinct
    if len(filled) > RANGES and holds_times(filled) and len(str(filled[0])) > len("2024"):  # not bare years
        if periods := _periods(dates_of(distinct), codes):
            return periods
        if values.dtype.kind in "OU":  # These times lie within a day or two.
            times = pd.to_datetime(values, errors="coerce", utc=True, format="ISO8601")
            values = times.tz_localize(None).to_numpy() if times.notna().any() else values
    if values.dtype.kind in "iufM" and len(distinct) > MOST_NUMBERS:
        return _ranges(values)
    common = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:MOST_SLICES]
    slice_of_code = np.full(len(distinct) + 1, len(common))
    slice_of_code[common] = range(len(common))
    slice_of_code[-1] = len(common) + 1  # a missing value has the code -1
    names = [value_text(distinct[code]) or "(blank)" for code in common]
    return slice_of_code[codes], [*names, "(all others)", "(blank)"]


def _periods(dates: Array, codes: Array) -> tuple[Array, list[str]] | None:
    """Divide rows into days, weeks, months or years, and return the same as `_slices_of`. One or two days give None.

    `codes` holds each row's position in `dates`, or -1 for a blank.
    """
    is_known = ~np.isnat(dates)
    chosen = None
    for every in PERIOD_UNITS:
        starts, period_of_date = np.unique(period_starts(dates[is_known], every), return_inverse=True)
        if len(starts) < 3 and (chosen is None or len(chosen[1]) <= MOST_PERIODS):
            break
        chosen = every, starts, period_of_date
        if len(starts) <= min(MOST_PERIODS, len(codes) / ROWS_IN_A_PERIOD):
            break
    if chosen is None:
        return None
    every, starts, period_of_date = chosen
    slice_of_code = np.full(len(dates) + 1, len(starts))
    slice_of_code[np.flatnonzero(is_known)] = period_of_date
    names = [f"week of {start}" if every == "week" else str(start) for start in starts]
    return slice_of_code[codes], [*names, "(blank)"]


def _ranges(values: Array) -> tuple[Array, list[str]]:
    """Divide numbers or times into ranges with about equally many rows. Return the same as `_slices_of`."""
    finite = np.isfinite(values)
    ordered = np.sort(values[finite])
    edges = np.unique(ordered[np.arange(RANGES) * (len(ordered) - 1) // RANGES])
    texts = np.datetime_as_string(edges, unit="auto") if values.dtype.kind == "M" else list(map(value_text, edges))
    names = [*(f"{low} to under {high}" for low, high in pairwise(texts)), f"{texts[-1]} and up", "(blank)"]
    return np.where(finite, edges.searchsorted(values, side="right") - 1, len(edges)), names
