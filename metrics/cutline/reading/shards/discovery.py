"""Finds shards, and reads each in batches that fit in memory."""

import codecs
import glob
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from cutline.errors import InputError
from cutline.reading.formats.cells import fields_of
from cutline.reading.formats.columnar import from_arrow
from cutline.reading.formats.delimited import stream_delimited
from cutline.reading.shards.delta import current_files
from cutline.reading.source import damage_as, unpacker, wide_encoding
from cutline.reading.table import Table

BATCH_CELLS = 2**22
CSV_BLOCK = 2**23
GLIMPSE = 16  # the first rows of a shard, which show its layout, are a batch this many times smaller
PARQUET = (".parquet", ".pq")
SUFFIXES = (*PARQUET, *(f".{text}{packed}" for text in ("csv", "tsv") for packed in ("", ".gz", ".bz2", ".xz")))
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def find_shards(given: Any) -> list[Path]:
    """Return the paths of the shards in a folder, a glob, a file, or a list of those."""
    found: list[Path] = []
    for pattern in [given] if isinstance(given, str | os.PathLike) else given:
        path = Path(os.path.abspath(Path(pattern).expanduser()))
        matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))
        files = [file for match in matches if not _is_bookkeeping(match, match == path) for file in _files_in(match)]
        if not files and not (path.exists() and _is_bookkeeping(path, True)):
            raise InputError(f"{pattern}: no Parquet or CSV shards are there. Check the path, and quote a glob.")
        found += files
    if not (found := current_files(list(dict.fromkeys(found)))):
        raise InputError("no shards were given, except for files that Spark or a Delta table does not count.")
    return found


def _is_bookkeeping(path: Path, is_named: bool) -> bool:
    """Return whether `path` is something that Spark leaves beside its shards, such as _SUCCESS or a .crc file.

    A shell's * passes those on too. `is_named` says that the user gave this exact path.
    """
    if {"_delta_log", "_temporary"} & set(path.parts):
        return True
    is_hidden = path.name.startswith((".", "_")) and "=" not in path.name
    return is_hidden and not (is_named and (path.is_dir() or path.name.lower().endswith((*SUFFIXES, ".npz"))))


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    inside = (file for file in path.rglob("*") if file.name.lower().endswith(SUFFIXES) and not file.is_dir())
    shown = [
        file for file in inside if not any(_is_bookkeeping(Path(part), False) for part in file.relative_to(path).parts)
    ]
    return current_files(sorted(shown), path)


def batches(path: Path, columns: Sequence[str] | None = None, smaller: int = 1) -> Iterator[tuple[Table, float]]:
    """Yield each batch of a shard, with the share of the shard that has been read so far.

    Args:
        columns: The columns that are needed. Others may be left out.
        smaller: Make the batches this many times smaller than usual.
    """
    partition = {key: value for key, _, value in (part.partition("=") for part in path.parent.parts) if value}
    partition = {key: unquote(value) for key, value in partition.items() if columns is None or key in columns}
    stored = columns and [name for name in columns if name not in partition]
    with damage_as("shard"), path.open("rb") as raw:
        is_parquet = raw.read(4) == b"PAR1" or path.suffix.lower() in PARQUET
        if is_parquet:
            parts = _parquet_batches(path, columns, stored, smaller)
        else:
            parts = _text_batches(path, raw, columns, smaller)
        for table, share in parts:
            yield _with_partition(table, partition), share


def _with_partition(table: Table, partition: dict[str, str]) -> Table:
    """Add the columns that Hive and Spark keep only in the names of folders, as in country=fr."""
    added = []
    for name, value in partition.items():
        if name not in table.by_name:
            cell = next(fields_of(name, pd.Series(["" if value == HIVE_NULL else value], dtype="str")))
            added.append(cell.take(np.zeros(table.rows, np.int64)))
    return replace(table, fields=(*table.fields, *added)) if added else table


def _text_batches(
    path: Path, raw: IO[bytes], columns: Sequence[str] | None, smaller: int
) -> Iterator[tuple[Table, float]]:
    raw.seek(0)
    opener, size = unpacker(raw.read(16)), max(path.stat().st_size, 1)
    raw.seek(0)
    file: Any = opener(raw) if opener else raw
    if encoding := wide_encoding(file.peek(4096)[:4096]):
        file = codecs.EncodedFile(file, "utf-8", encoding)
    for table in stream_delimited(str(path), file, CSV_BLOCK // smaller, columns):
        yield table, raw.tell() / size


def _parquet_batches(
    path: Path, columns: Sequence[str] | None, stored: Sequence[str] | None, smaller: int
) -> Iterator[tuple[Table, float]]:
    """Yield the batches of a Parquet shard. `stored` are those of `columns` that no folder name supplies."""
    with pa.OSFile(str(path)) as raw:
        file = pyarrow.parquet.ParquetFile(raw, buffer_size=2**16, pre_buffer=False)
        meta, names, done = file.metadata, set(file.schema_arrow.names), 0
        if not meta.num_rows:
            return
        first = next(
            meta.row_group(position) for position in range(meta.num_row_groups) if meta.row_group(position).num_rows
        )
        width = sum(first.column(position).num_values for position in range(first.num_columns)) // first.num_rows
        wanted = [name for name in columns if name in names] if columns and set(stored or ()) <= names else None
        for batch in file.iter_batches(max(2000, BATCH_CELLS // smaller // max(width, 2)), columns=wanted):
            done += len(batch)
            yield from_arrow(pa.Table.from_batches([batch])), done / meta.num_rows
