"""Matching the rows and labels of one model's predictions to those of another."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.scores import Scores
from cutline.errors import InputError
from cutline.phrases import listing, quoted
from cutline.reading import column_names
from cutline.reading.joining import counts_up, id_texts


class RowMatch(NamedTuple):
    """How the rows of two models correspond.

    Attributes:
        places: For each row of the first model, the index of the same row in the other model.
        how: A phrase for the user that says how the rows were matched, such as "by 'id'".
    """

    places: Array
    how: str


class _RowKey(NamedTuple):
    """Columns that may identify a row, with their values in the first model and in the other."""

    names: list[str]
    first: Any
    other: Any

    @property
    def is_unique(self) -> bool:
        return bool(self.first.is_unique and self.other.is_unique)


def _row_keys(first: Dataset, other: Dataset | Scores) -> Iterator[_RowKey]:
    """Yield the candidate keys for joining the two models' rows, the most reliable first.

    The order is: each id column alone, all id columns together, and then each column of texts.
    """

    def key_of(name: str, other_name: str) -> _RowKey:
        return _RowKey([name], id_texts(first.columns[name]), id_texts(other.columns[other_name]))

    shared = [name for name in first.columns if name in other.columns]
    ids = [key_of(name, name) for name in shared if column_names.is_id(name)]
    if not ids and first.id_column and other.id_column:
        ids = [key_of(first.id_column, other.id_column)]
    yield from sorted(ids, key=lambda key: counts_up(key.first) and counts_up(key.other))  # row numbers come last
    if len(ids) > 1:
        yield _RowKey(
            [key.names[0] for key in ids],
            pd.MultiIndex.from_arrays([key.first for key in ids]),
            pd.MultiIndex.from_arrays([key.other for key in ids]),
        )
    for key in (key_of(name, name) for name in shared if name.lower() in column_names.TEXTS):
        if key.is_unique and key.first.isin(key.other).all():  # each model may have cleaned the texts in its own way
            yield key


def match_rows(first: Dataset, other: Dataset | Scores) -> RowMatch:
    """Match the rows of `other` to those of `first`, by a unique id or text if there is one, or else by position.

    `InputError` is raised if the two evidently have different rows, or if their order differs and no id is unique.
    """
    if first.rows != other.rows:
        raise InputError(
            f"it has {other.rows:,} rows, and the first model {first.rows:,}. Score the same rows with each."
        )
    repeating = []
    for key in _row_keys(first, other):
        if key.is_unique:
            return RowMatch(_positions(key), f"by {listing(key.names)}")
        repeating.append(key)
    if not repeating:
        return RowMatch(np.arange(first.rows), "by position, as the files have no id in common")
    if differing := next((key for key in repeating if not key.first.equals(key.other)), None):
        raise InputError(
            f"its rows are in another order than the first model's, and {listing(differing.names)} repeats, so the "
            "rows cannot be matched. Save an id that is different for each row."
        )
    return RowMatch(np.arange(first.rows), f"by position, as {listing(repeating[0].names)} repeats")


def _positions(key: _RowKey) -> Array:
    """For each row of the first model, return the index of the other model's row that has the same key."""
    index = key.other if isinstance(key.other, pd.Index) else pd.Index(key.other)
    positions = np.asarray(index.get_indexer(key.first))
    if positions.min() < 0:
        missing = key.first[int(positions.argmin())]
        raise InputError(f"it has no row with the id {quoted(missing)}. Score the same rows with each.")
    return positions


def with_positive_class_of(first: Dataset, other: Dataset) -> Dataset:
    """Return binary predictions `other` with the same positive class as `first`. The kind of score is unchanged."""
    if first.spec.head is None or other.spec.head is None:
        return other
    class_only = replace(first.spec, kind=None, lower_is_positive=False, head=replace(first.spec.head, turned=False))
    return other.read_as(class_only.align(other.spec).spec)


def match_labels(first: Dataset, other: Dataset, names: Sequence[str], rows: Array) -> Array:
    """Return the index in `other` of each of `names`, which are labels of `first`.

    Labels match by name, or by position if either model has no names. `rows` is the `places` from `match_rows`.
    `InputError` is raised if the two models' labels or truth differ.
    """
    by_position = len(first.names) == len(other.names) and not (first.named and other.named)
    if not by_position and not first.open_labels and set(first.names) != set(other.names):
        differing = sorted(set(first.names) ^ set(other.names))
        raise InputError(f"its labels differ from the first model's in {listing(differing)}.")
    labels = np.array([(first if by_position else other).index(name) for name in names])
    for name, label in zip(names, labels, strict=True):
        first_cells, other_cells = first.cells(first.index(name)), other.cells(label)
        wanted = np.sort(rows[first_cells.rows[first_cells.truth == 1]])
        if not np.array_equal(wanted, np.sort(other_cells.rows[other_cells.truth == 1])):
            raise InputError(
                f"its truth for {quoted(name)} differs from the first model's. Give the same rows in the same "
                "order, or an id."
            )
    return labels
