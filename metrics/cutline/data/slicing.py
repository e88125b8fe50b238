"""A column's values as slices, or as groups."""

from dataclasses import dataclass

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.population import Column
from cutline.data.truth import ClassCodes
from cutline.errors import InputError
from cutline.phrases import quoted

MOST_SLICES = 250  # enough for countries or languages
FIRST_ROWS = 5_000  # an id column shows itself within these, however long the file
FEW_SLICES = 10  # so few are never taken for ids, even in a tiny file


@dataclass(frozen=True, eq=False)
class Slicing:
    """Row r is in slice `of_row[r]`: 0 where its value is blank, and k + 1 where it is `names[k]`, as in a `Rule`."""

    column: str | None  # None if the slices were given as values
    names: tuple[str, ...]
    of_row: Array

    @classmethod
    def of(cls, dataset: Dataset, by: Column) -> "Slicing":
        dataset.need_rows("Slicing")
        column, values = by if isinstance(by, str) else None, dataset.column(by)
        _refuse_ids(column, len(ClassCodes.of(values[:FIRST_ROWS]).names), dataset.rows)
        classes = ClassCodes.of(values.astype(object) if values.dtype.kind == "b" else values)
        _refuse_ids(column, len(classes.names), dataset.rows)
        if not classes.names:
            raise InputError(f"{_called(column)} is blank in every row, so there are no slices. Choose another column.")
        return cls(column, tuple(classes.names), classes.codes.astype(np.int64) + 1)


def _called(column: str | None) -> str:
    return "`by`" if column is None else quoted(column)


def _refuse_ids(column: str | None, count: int, rows: int) -> None:
    if count > MOST_SLICES or count > max(FEW_SLICES, rows / 2):
        raise InputError(
            f"{_called(column)} has at least {count:,} values in {rows:,} rows. There may be at most {MOST_SLICES} "
            "slices, and no more than half as many as rows. "
            "If its rows belong together, as a patient's do, use --groups."
        )
