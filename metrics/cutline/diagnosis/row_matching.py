"""Matching the rows and labels of one model's predictions to those of another."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.reading import FILE
from cutline.data.scores import Scores
from cutline.errors import AmbiguityError, InputError
from cutline.phrases import listing, quoted
from cutline.reading import column_names
from cutline.reading.joining import POSITION, JoinKey, id_texts, join
from cutline.reading.table import Field, Table
from cutline.rule.names import order_of_same_labels

MODELS = ("first model", "other model")
SAME_ROWS = "Score the same rows with each."


class RowMatch(NamedTuple):
    """How the rows of two models correspond.

    Attributes:
        places: For each row of the first model, the index of the same row in the other model.
        how: A phrase for the user that says how the rows were matched, such as "by 'id'".
        by_position: Whether the rows were matched by their order.
    """

    places: Array
    how: str
    by_position: bool = False


def match_rows(first: Dataset, other: Dataset | Scores, requested: str | None = None) -> RowMatch:
    """Match the rows of `other` to those of `first`, in the way that a file of scores is joined with its truth.

    `requested` is the user's option `join`. `InputError` is raised if the two evidently have different rows, or if
    their order differs and no id is unique.
    """
    if first.rows != other.rows:
        raise InputError(f"it has {other.rows:,} rows, and the first model {first.rows:,}. {SAME_ROWS}")
    left, right = _table_of(first), _table_of(other)
    try:
        joined = join(left, right, (), requested, MODELS, partial(_usable_keys, first, other))
    except AmbiguityError:
        if isinstance(other, Scores):
            raise
        joined = join(left, right, (), POSITION)  # `match_labels` tests this against the model's own truth
    if joined.left_out:
        raise InputError(f"{joined.left_out // 2:,} of its rows have no partner {joined.how}. {SAME_ROWS}")
    places = np.arange(first.rows)[joined.truth_rows]
    if not joined.by_position:
        return RowMatch(places, joined.how)
    repeating = [name for name in left.by_name if name in right.by_name and column_names.is_id(name)]
    cause = f"{quoted(repeating[0])} repeats" if repeating else "the files have no id in common"
    return RowMatch(places, "by position" if requested else f"by position, as {cause}", by_position=True)


def _table_of(model: Dataset | Scores) -> Table:
    """Return a model's other columns, such as its ids and texts, as the reader would hold them."""

    def as_read(values: Any) -> Any:
        return values if isinstance(values, np.ndarray) and values.dtype.kind in "biuf" else id_texts(values)

    is_stacked = isinstance(model, Dataset) and bool(model.reading.parts)  # each model's files have their own names
    columns = {name: values for name, values in model.columns.items() if not (is_stacked and name == FILE)}
    return Table(tuple(Field(name, as_read(values)) for name, values in columns.items()))


def _usable_keys(first: Dataset, other: Dataset | Scores, keys: list[JoinKey]) -> list[JoinKey]:
    """Return the keys that identify a row for both models, with plain row numbers last.

    A column that is not named as an id may depend on the model or the run, as a rank or a timestamp does. It is used
    only if it pairs every row, and the paired rows have the same truth.
    """

    def identifies_rows(key: JoinKey) -> bool:
        if column_names.is_id(key.name) or "id" in column_names.words(key.name):
            return True
        if not key.pairs_every_row():
            return False
        may_be_a_rank = key.holds_row_numbers() and not column_names.is_index(key.name)
        if may_be_a_rank and _truth_allows(first, other, first.every_row):
            return False
        in_first, in_other = key.texts()
        return _truth_allows(first, other, pd.Index(in_other).get_indexer(in_first))

    return sorted(filter(identifies_rows, keys), key=JoinKey.counts_up)


def _truth_allows(first: Dataset, other: Dataset | Scores, places: Array) -> bool:
    """Return whether the rows that `places` pairs have the same truth. They may, if `other` has no truth."""
    if isinstance(other, Scores):
        return True
    names = [name for name in first.names if not first.open_labels or name in other.positions]
    try:
        match_labels(first, other, names, places)
    except InputError:
        return False
    return True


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
    if not by_position and not first.open_labels and order_of_same_labels(first.names, other.names) is None:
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
