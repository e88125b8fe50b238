"""Concatenate the rows of tables."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cutline import arrays, limits
from cutline.data.sparse_matrix import Sparse
from cutline.errors import InputError
from cutline.phrases import quoted
from cutline.reading.formats.cells import sorted_labels
from cutline.reading.table import Field, Table
from cutline.rule.names import value_text


def stacked(tables: Sequence[Table]) -> Table:
    """Concatenate the rows of several tables, keeping the columns that all of them have."""
    columns = ([table.by_name[name] for table in tables] for name in shared_names(tables))
    return tables[0].with_fields(map(_concatenate, columns))


def shared_names(tables: Sequence[Table]) -> list[str]:
    """Return the names of the columns that every table has, in the order of the first."""
    return [name for name in tables[0].by_name if all(name in table.by_name for table in tables)]


def _concatenate(parts: list[Field]) -> Field:
    first = replace(parts[0], exact=_exact_ids(parts), written=None)
    if any(part.order != first.order for part in parts):
        first = replace(first, order=None)
    if any(part.is_sparse or part.keys != first.keys for part in parts):
        return _concatenate_by_label(first, parts)
    values: Any
    if any(part.is_text for part in parts):
        values = pd.concat(map(_as_text, parts), ignore_index=True)
    elif len({part.values.shape[1:] for part in parts}) > 1:
        values = arrays.objects([row for part in parts for row in part.array.tolist()])
    else:
        limits.check_cells(sum(map(len, parts)), first.values[:1].size, limits.TABLE_CELLS)
        values = arrays.joined([part.array for part in parts])
    return replace(first, values=values)


def _as_text(vector: Field) -> Any:
    return vector.values if vector.is_text else pd.Series(map(value_text, vector.values), dtype="str")


def _exact_ids(parts: list[Field]) -> Any:
    """Return the concatenated `Field.exact`, or None unless every part has one."""
    exact = [part.exact for part in parts]
    return None if any(ids is None for ids in exact) else pd.concat(exact, ignore_index=True)


def _concatenate_by_label(first: Field, parts: list[Field]) -> Field:
    """Concatenate matrices that are sparse or have different labels. A label that a part lacks is not saved there."""
    forms = {(part.values.ndim, part.width if part.keys is None else None) for part in parts}
    if len(forms) > 1 or first.values.ndim != 2:
        cause = f"the column {quoted(first.name)} has another form in each file"
        raise InputError(f"{cause}, as when a row lacks a key or a value. Save it in the same way.")
    keys = first.keys
    if keys is not None and any(set(part.keys or ()) != set(keys) for part in parts):
        keys = tuple(sorted_labels({key for part in parts for key in part.keys or ()}))
    column_of = {key: column for column, key in enumerate(keys or ())}
    lines, places, values, rows = [], [], [], 0
    for part in parts:
        saved = part.values if part.is_sparse else _every_entry(part.values)
        columns = np.arange(part.width) if part.keys is None else np.array([column_of[key] for key in part.keys], int)
        lines.append(saved.lines + rows)
        places.append(columns[saved.places])
        values.append(saved.values)
        rows += len(part)
    fill = next((part.values.fill for part in parts if part.is_sparse), np.nan)
    shape = rows, first.width if keys is None else len(keys)
    matrix = Sparse.of(shape, np.concatenate(lines), np.concatenate(places), np.concatenate(values), fill)
    is_full = len(matrix.values) == matrix.size
    return replace(
        first, values=np.asarray(matrix, np.result_type(matrix.dtype, np.float16)) if is_full else matrix, keys=keys
    )


def _every_entry(matrix: Any) -> Sparse:
    lines, places = np.indices(matrix.shape).reshape(2, -1)
    return Sparse(matrix.shape, lines, places, matrix.reshape(-1))
