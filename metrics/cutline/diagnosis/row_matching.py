"""Matching the rows and labels of one model's predictions to those of another."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.scores import Scores
from cutline.errors import AmbiguityError, InputError
from cutline.phrases import listing, quoted
from cutline.reading import column_names
from cutline.reading.joining import POSITION, JoinKey, id_texts, join
from cutline.reading.table import Field, Table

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
    shared = [JoinKey(field, right.by_name[field.name]) for field in left.fields if field.name in right.by_name]
    not_ids = {field for key in shared if _differs_by_model(key) for field in key}
    try:
        joined = join(left, right, not_ids, requested, MODELS)
    except AmbiguityError:
        if isinstance(other, Scores):
            raise
        joined = join(left, right, not_ids, POSITION)  # `match_labels` tests this against the model's own truth
    if joined.left_out:
        raise InputError(f"{joined.left_out // 2:,} of its rows have no partner {joined.how}. {SAME_ROWS}")
    places = np.arange(first.rows)[joined.truth_rows]
    if not joined.by_position:
        return RowMatch(places, joined.how)
    repeating = [key.name for key in shared if column_names.is_id(key.name)]
    cause = f"{quoted(repeating[0])} repeats" if repeating else "the files have no id in common"
    return RowMatch(places, "by position" if requested else f"by position, as {cause}", by_position=True)


def _table_of(model: Dataset | Scores) -> Table:
    """Return a model's other columns, such as its ids and texts, as the reader would hold them."""

    def as_read(values: Any) -> Any:
        return values if isinstance(values, np.ndarray) and values.dtype.kind in "biuf" else id_texts(values)

    return Table(tuple(Field(name, as_read(values)) for name, values in model.columns.items()))


def _differs_by_model(key: JoinKey) -> bool:
    """Return whether a column that both models have depends on the model, so that it cannot identify a row.

    Examples are a rank, and texts in the same order that each model has cleaned in its own way.
    """
    if column_names.is_id(key.name):
        return False
    if column_names.suggests_scores(key.name) or "rank" in column_names.words(key.name):
        return True
    if not (key.in_scores.is_text and key.in_truth.is_text):
        return False
    left, right = key.in_scores.values, key.in_truth.values
    return bool(left.eq(right).mean() > 0.5 and not left.isin(right).all())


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
