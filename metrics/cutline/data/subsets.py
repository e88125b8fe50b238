"""Some of a dataset's rows, as a dataset."""

from dataclasses import replace
from functools import singledispatch
from typing import Any

import numpy as np

from cutline.arrays import Array, as_array
from cutline.data.dataset import Dataset
from cutline.data.dense import MatrixDataset
from cutline.data.span_matching import Spans
from cutline.data.spans import SpanDataset
from cutline.data.sparse_matrix import Sparse
from cutline.errors import InputError
from cutline.finding import Finding

NOTES_THAT_COUNT = ("unknown-truth", "unmatched-rows", "ill-formed-spans", "misaligned-spans")


def subset(dataset: Dataset, picked: Any) -> Dataset:
    """`picked` is a mask, a slice, or positions in any order. The rows stay read as the whole was."""
    dataset.need_rows("Picking rows")
    rows = _positions(picked, dataset.rows)
    return replace(
        dataset.unweighted,
        rows=len(rows),
        columns={name: _column_at(values, rows) for name, values in dataset.columns.items()},
        notes=tuple(map(_of_the_whole, dataset.notes)),
        **_own_fields(dataset.unweighted, rows),
    ).with_population(dataset.population)


def _positions(picked: Any, count: int) -> Array:
    given = np.arange(count)[picked] if isinstance(picked, slice) else as_array(picked)
    if given.ndim != 1 or (given.size and given.dtype.kind not in "biu"):
        raise InputError("rows are picked with a mask of booleans, a slice, or a list of positions.")
    if given.dtype == bool and len(given) != count:
        raise InputError(f"a mask needs one value for each of the {count:,} rows, not {len(given):,}.")
    if given.dtype != bool and len(given) == count > 2 and np.isin(given, (0, 1)).all():
        raise InputError("a 0 or 1 for each row would pick rows 0 and 1 over and over. For a mask, add `== 1`.")
    rows = np.flatnonzero(given) if given.dtype == bool else given.astype(np.int64)
    if not len(rows):
        raise InputError("no rows were picked, so there is nothing to evaluate.")
    if len(beyond := rows[(rows < -count) | (rows >= count)]):
        raise InputError(f"there is no row {beyond[0]:,} among {count:,}, counting from 0.")
    return rows % count


def _column_at(values: Any, rows: Array) -> Any:
    if hasattr(values, "iloc"):
        return values.iloc[rows].reset_index(drop=True)
    return values[rows] if isinstance(values, np.ndarray) else [values[row] for row in rows.tolist()]


def _of_the_whole(note: Finding) -> Finding:
    suffix = " That was before these rows were picked."
    is_outdated = note.code in NOTES_THAT_COUNT and not note.message.endswith(suffix)
    return replace(note, message=note.message + suffix) if is_outdated else note


@singledispatch
def _own_fields(dataset: Dataset, rows: Array) -> dict[str, Any]:
    raise NotImplementedError


@_own_fields.register
def _of_a_matrix(dataset: MatrixDataset, rows: Array) -> dict[str, Any]:
    def picked(by_label: Any) -> Any:
        return by_label.T.take_lines(rows).T if isinstance(by_label, Sparse) else by_label.take(rows, axis=1)

    return {
        "given": replace(dataset.given, values=picked(dataset.given.values), columns={}),
        "truth": picked(dataset.truth),
    }


@_own_fields.register
def _of_spans(dataset: SpanDataset, rows: Array) -> dict[str, Any]:
    before, after = dataset.tokens_in_row, dataset.tokens_in_row[rows]
    shift = (np.cumsum(after) - after) - (np.cumsum(before) - before)[rows]  # tokens are numbered through all rows

    def picked(spans: Spans) -> Spans:
        numbers = np.arange(len(spans))
        taken = Sparse.of((dataset.rows, max(len(spans), 1)), spans.row, numbers, numbers).take_lines(rows)
        own, moved = spans[taken.values], shift[taken.lines]
        return replace(own, row=taken.lines, first=own.first + moved, stop=own.stop + moved).distinct()

    documents = _column_at(dataset.documents, rows) if len(dataset.documents) else ()
    spans = {"true": picked(dataset.true), "proposed": picked(dataset.proposed)}
    return spans | {"tokens_in_row": after, "documents": documents}
