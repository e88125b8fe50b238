"""Parquet and Feather, and any Arrow table."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.feather
import pyarrow.parquet

from cutline import limits
from cutline.arrays import Array
from cutline.core.parallel import spread
from cutline.core.progress import report
from cutline.errors import InputError
from cutline.reading.formats.cells import fields_of
from cutline.reading.source import Source, damage_as, too_large
from cutline.reading.table import Field, Table, check_columns


def read_parquet(source: Source) -> list[Table]:
    with damage_as("Parquet"):
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(pa.py_buffer(source.data)))
        meta = file.metadata
        check_columns(meta.num_columns)
        limits.check_cells(meta.num_rows, meta.num_columns // 2)
        groups = [meta.row_group(at) for at in range(meta.num_row_groups)]
        size = sum(group.total_byte_size for group in groups)
        if size > limits.FILE_BYTES:
            raise InputError(too_large(limits.FILE_BYTES))
        if meta.num_columns < 100:  # list columns hide their width
            limits.check_cells(1, sum(g.column(at).num_values for g in groups for at in range(g.num_columns)) // 2)
        parts, step = [], max(1, len(groups) * 2**28 // max(size, 1))
        for at in range(0, len(groups), step):
            report(f"Reading {source.name}", at / len(groups))
            parts.append(file.read_row_groups(range(at, min(at + step, len(groups)))))
        return [from_arrow(pa.concat_tables(parts) if parts else file.read())]


def read_feather(source: Source) -> list[Table]:
    with damage_as("Feather"):
        buffer = pa.py_buffer(source.data)
        streamed = source.data[:4] == b"\xff\xff\xff\xff"
        table = pa.ipc.open_stream(buffer).read_all() if streamed else pyarrow.feather.read_table(buffer)
        table.validate(full=True)
        limits.check_cells(table.num_rows, table.num_columns // 2)
        return [from_arrow(table)]


def from_arrow(table: Any, named: bool = True) -> Table:
    jobs = list(zip(table.column_names, table.columns, strict=True))
    made = spread(lambda job: list(_fields(job[0], job[1], named)), jobs, table.num_rows * len(jobs))
    return Table.of(one for fields in made for one in fields)


def _fields(name: str, column: Any, named: bool) -> Iterator[Field]:
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _fields(name, column.cast(kind.value_type), named)
    if pa.types.is_decimal(kind) or pa.types.is_null(kind) or (pa.types.is_boolean(kind) and column.null_count):
        column = column.cast(pa.float64())
    if _is_number(column.type):
        return fields_of(name, column.to_numpy(), named)
    if not pa.types.is_nested(kind):
        try:
            return fields_of(name, pd.Series(column.cast(pa.large_string()), dtype="str"), named)
        except pa.ArrowException:
            return iter(())  # images and other bytes
    matrix = _matrix(column)
    return fields_of(name, column.to_pylist() if matrix is None else matrix, named)


def _is_number(kind: Any) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind))


def _matrix(column: Any) -> Array | None:
    """Lists of numbers, all equally long, without a Python object for each."""
    if not _is_number(getattr(column.type, "value_type", pa.null())) or column.null_count or not len(column):
        return None
    lengths = pc.list_value_length(column).to_numpy()
    flat = pc.list_flatten(column).to_numpy()
    even = lengths.min() == lengths.max() > 1 and flat.dtype != object
    return np.asarray(flat).reshape(len(column), -1) if even else None
