"""Divides a dataset's rows into slices by the values of a column."""

from dataclasses import dataclass

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.population import Column
from cutline.data.truth import ClassCodes
from cutline.errors import InputError
from cutline.messages import Option
from cutline.phrases import quoted

MOST_SLICES = 250  # enough for countries or languages
FIRST_ROWS = 5_000  # these are checked first, to refuse an id column without encoding all of a long file
FEW_SLICES = 10  # this many values are never taken for ids, even in a tiny file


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
        dataset.need_rows("Slicing")
        column, values = by if isinstance(by, str) else None, dataset.column(by)
        _refuse_ids(column, len(ClassCodes.of(values[:FIRST_ROWS]).names), dataset.rows)
        classes = ClassCodes.of(values.astype(object) if values.dtype.kind == "b" else values)
        _refuse_ids(column, len(classes.names), dataset.rows)
        if not classes.names:
            raise InputError(
                _name_in_errors(column), " is blank in every row, so there are no slices. Choose another column."
            )
        return cls(column, tuple(classes.names), classes.codes.astype(np.int64) + 1)


def _name_in_errors(column: str | None) -> str | Option:
    return Option("by") if column is None else quoted(column)


def _refuse_ids(column: str | None, count: int, rows: int) -> None:
    """Refuse a slice column whose `count` distinct values in `rows` rows suggest that it is an id."""
    if count > MOST_SLICES or count > max(FEW_SLICES, rows / 2):
        raise InputError(
            _name_in_errors(column),
            f" has at least {count:,} values in {rows:,} rows. There may be at most {MOST_SLICES} "
            "slices, and no more than half as many as rows. "
            "If its rows belong together, as a patient's do, name it with ",
            Option("groups"),
            ".",
        )
