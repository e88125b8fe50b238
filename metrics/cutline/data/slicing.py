"""Divides a dataset's rows into slices by the values of a column."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.population import Column
from cutline.data.times import holds_times
from cutline.data.truth import ClassCodes
from cutline.errors import InputError
from cutline.finding import Finding
from cutline.messages import Option
from cutline.phrases import quoted
from cutline.rule.rule import Rule

MOST_SLICES = 250  # enough for countries or languages
FIRST_ROWS = 5_000  # these are checked first, to refuse an id column without encoding all of a long file
FEW_SLICES = 10  # this many values are never taken for ids, even in a tiny file
FOR_DATES = "Slice by something that recurs, such as a column with the day of the week."


@dataclass(frozen=True, eq=False)
class Slicing:
    """The slice of each row.

    Attributes:
        column: The name of the column, or None if the slices were given as values.
        names: The column's distinct values, as text.
        of_row: Each row's slice number, as in a `Rule`: k + 1 if the row's value is `names[k]`, or 0 if it is blank.
    """

    column: str | None
    names: tuple[str, ...]
    of_row: Array

    @classmethod
    def of(cls, dataset: Dataset, by: Column) -> "Slicing":
        """Slice `dataset` by a column's name, or by one value for each row."""
        dataset.need_rows(Option("by"))
        column, values = by if isinstance(by, str) else None, dataset.column(by)
        _refuse_ids(column, ClassCodes.of(values[:FIRST_ROWS]).names, dataset.rows)
        classes = ClassCodes.of(values.astype(object) if values.dtype.kind == "b" else values)
        _refuse_ids(column, classes.names, dataset.rows)
        if not classes.names:
            raise InputError(
                _name_in_errors(column), " is blank in every row, so there are no slices. Choose another column."
            )
        return cls(column, tuple(classes.names), classes.codes.astype(np.int64) + 1)


def _name_in_errors(column: str | None) -> str | Option:
    return Option("by") if column is None else quoted(column)


def _refuse_ids(column: str | None, names: Sequence[str], rows: int) -> None:
    """Refuse a slice column with so many distinct values (`names`) in `rows` rows that it seems to be an id."""
    if len(names) <= MOST_SLICES and len(names) <= max(FEW_SLICES, rows / 2):
        return
    if _are_dates(names):
        advice: tuple[str | Option, ...] = (f"These are dates. {FOR_DATES}",)
    else:
        advice = ("If its rows belong together, as a patient's do, name it with ", Option("groups"), ".")
    raise InputError(
        _name_in_errors(column),
        f" has at least {len(names):,} values in {rows:,} rows. There may be at most {MOST_SLICES} "
        "slices, and no more than half as many as rows. ",
        *advice,
    )


def _are_dates(names: Sequence[str]) -> bool:
    """Return whether the names are whole dates. Shorter ones, such as 2024 or 2024.1, may be codes or versions."""
    return len(names) > 1 and min(map(len, names)) >= len("2025-03-04") and holds_times(names)


def date_slice_findings(rule: Rule) -> Iterator[Finding]:
    """Warn of a rule whose slices are dates. A slice matches only its exact value, which new rows will not have."""
    if _are_dates(rule.slices):
        message = (
            f"The slices are single dates, from {min(rule.slices)} to {max(rule.slices)}. Rows of any later date will "
            f"use the overall thresholds, so any gain from the slices will be lost. {FOR_DATES}"
        )
        yield Finding("sliced-by-date", message, severity="warning")
