"""Parquet and Feather files, and the conversion of any Arrow table to fields."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.feather
import pyarrow.parquet

from cutline import limits
from cutline.arrays import Array
from cutline.errors import InputError
from cutline.parallel import parallel_map
from cutline.progress import report
from cutline.reading.formats.cells import SPARK_VECTOR_KEYS, fields_of, is_exact_id
from cutline.reading.source import Source, damage_as, too_large
from cutline.reading.table import Field, Table

FEW_COLUMNS = 100


def arrow_buffer(data: Source | bytes) -> Any:
    """Return the bytes in memory that Arrow owns.

    If Python owned it, one of Arrow's threads could release it while the interpreter exits, which aborts the process.
    """
    if isinstance(data, Source) and data.path and not isinstance(data.data, bytes):
        return pa.memory_map(str(data.path)).read_buffer()
    content = data.data[:] if isinstance(data, Source) else data
    buffer = pa.allocate_buffer(len(content))
    memoryview(buffer).cast("B")[:] = content
    return buffer


def read_parquet(source: Source) -> list[Table]:
    with damage_as("Parquet"):
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(arrow_buffer(source)))
        meta = file.metadata
        limits.check_columns(meta.num_columns)
        groups = [meta.row_group(index) for index in range(meta.num_row_groups)]
        width = meta.num_columns
        if width < FEW_COLUMNS:  # a column of lists holds many values in each row
            values = sum(group.column(column).num_values for group in groups for column in range(width))
            width = values // max(meta.num_rows, 1)
        limits.check_cells(meta.num_rows, width, limits.TABLE_CELLS)
        size = sum(group.total_byte_size for group in groups)
        if size > limits.FILE_BYTES:
            raise InputError(too_large(limits.FILE_BYTES, size))
        parts, step = [], max(1, len(groups) * 2**28 // max(size, 1))
        for start in range(0, len(groups), step):
            report(f"Reading {source.name}", start / len(groups))
            parts.append(file.read_row_groups(range(start, min(start + step, len(groups)))))
        return [from_arrow(_with_index(pa.concat_tables(parts) if parts else file.read()))]


def read_feather(source: Source) -> list[Table]:
    with damage_as("Feather"):
        return [from_arrow(_with_index(arrow_table(source)))]


def arrow_table(source: Source) -> Any:
    """Return the validated Arrow table in a Feather file or an Arrow stream."""
    buffer = arrow_buffer(source)
    if source.data[:6] == b"ARROW1":  # its size is known before it is unpacked
        from pyarrow.dataset import IpcFileFormat

        file = IpcFileFormat().make_fragment(buffer)
        limits.check_cells(file.count_rows(), len(file.physical_schema), limits.TABLE_CELLS)
    is_stream = source.data[:4] == b"\xff\xff\xff\xff"
    table = pa.ipc.open_stream(buffer).read_all() if is_stream else pyarrow.feather.read_table(buffer)
    table.validate(full=True)
    limits.check_cells(table.num_rows, table.num_columns, limits.TABLE_CELLS)
    return table


def _with_index(table: Any) -> Any:
    """Restore a pandas RangeIndex as a column. pandas saves it only in the metadata, although it may hold ids."""
    for index in (table.schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and (index["name"] is not None or (index["start"], index["step"]) != (0, 1)):
            numbers = range(index["start"], index["stop"], index["step"])
            if len(numbers) == table.num_rows:
                name = "index" if index["name"] is None else str(index["name"])
                table = table.add_column(0, name, pa.array(np.arange(numbers.start, numbers.stop, numbers.step)))
    return table


def from_arrow(table: Any, named: bool = True) -> Table:
    """Convert an Arrow table. `named` is False if the parser made up the column names."""
    columns = list(zip(table.column_names, table.columns, strict=True))
    converted = parallel_map(lambda column: list(_fields(*column, named)), columns, table.num_rows * len(columns))
    return with_class_labels(Table.of(field for fields in converted for field in fields), _features(table))


def _features(table: Any) -> Any:
    """Return the description of each column that the `datasets` package leaves in an Arrow table, if there is one."""
    try:
        return json.loads((table.schema.metadata or {})[b"huggingface"])["info"]["features"] or {}
    except (KeyError, TypeError, ValueError):
        return {}


def with_class_labels(table: Table, features: Mapping[str, Any]) -> Table:
    """Give its `class_names` to each field that the `features` of the `datasets` package describe as a `ClassLabel`."""
    return table.with_fields(
        replace(field, class_names=_class_names(features[field.name])) if field.name in features else field
        for field in table.fields
    )


def _class_names(feature: Any) -> tuple[str, ...]:
    """Return the names of a `ClassLabel`, or of a list of them. Any other feature has none."""
    if isinstance(feature, list):
        return _class_names(feature[0])
    if feature.get("_type") == "ClassLabel":
        return tuple(feature["names"])
    return _class_names(feature["feature"]) if "_type" in feature and "feature" in feature else ()


def _fields(name: str, column: Any, named: bool) -> Iterator[Field]:
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _fields(name, column.cast(kind.value_type), named)
    if isinstance(kind, pa.ExtensionType) and kind.extension_name.startswith("datasets."):
        # Arrow knows an Array2D only once `datasets` is imported, and that must not change what is read.
        return _fields(name, pa.chunked_array([chunk.storage for chunk in column.chunks], kind.storage_type), named)
    if pa.types.is_decimal(kind) or pa.types.is_null(kind) or (pa.types.is_boolean(kind) and column.null_count):
        numbers = column.cast(pa.float64()).to_numpy()
    elif _is_number(kind):
        numbers = column.to_numpy()
    elif pa.types.is_nested(kind):
        matrix = _matrix(column)
        return fields_of(name, column.to_pylist() if matrix is None else matrix, named)
    else:
        try:
            return fields_of(name, pd.Series(column.cast(pa.large_string()), dtype="str"), named)
        except pa.ArrowException:
            return iter(())  # images and other bytes
    is_rounded = pa.types.is_decimal(kind) or (pa.types.is_integer(kind) and column.null_count)
    if is_rounded and is_exact_id(name, np.nanmax(abs(numbers), initial=0) + 2):
        return iter([Field(name, numbers, named=named, exact=pd.Series(column, dtype=pd.ArrowDtype(kind)))])
    return fields_of(name, numbers, named)


def _is_number(kind: Any) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind))


def _matrix(column: Any) -> Array | None:
    """Return equally long lists of numbers as an array of shape (rows, length), or None for any other column."""
    if pa.types.is_struct(column.type) and {part.name for part in column.type} == SPARK_VECTOR_KEYS:
        is_dense = pc.all(pc.equal(pc.struct_field(column, "type"), 1)).as_py()
        column = pc.struct_field(column, "values") if is_dense else column
    if not _is_number(getattr(column.type, "value_type", pa.null())) or column.null_count or not len(column):
        return None
    lengths = pc.list_value_length(column).to_numpy()
    flat = pc.list_flatten(column).to_numpy()
    is_rectangular = lengths.min() == lengths.max() > 1 and flat.dtype != object
    return np.asarray(flat).reshape(len(column), -1) if is_rectangular else None
