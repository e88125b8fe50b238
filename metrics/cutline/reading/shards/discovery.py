"""Find the files (shards) of a large table, and read each file in batches that fit in memory."""

import glob
import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote, urlparse

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from cutline.errors import InputError, located
from cutline.paths import local_path
from cutline.reading.formats.cells import fields_of
from cutline.reading.formats.columnar import from_arrow
from cutline.reading.formats.delimited import stream_delimited
from cutline.reading.source import damage_as, unpacker
from cutline.reading.table import Table

BATCH_CELLS = 2**22
CSV_BLOCK = 2**23
GLIMPSE = 16  # the batch that is read only to detect a shard's layout is this many times smaller than a normal batch
PARQUET = (".parquet", ".pq")
SUFFIXES = (*PARQUET, *(f".{text}{packed}" for text in ("csv", "tsv") for packed in ("", ".gz", ".bz2", ".xz")))
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
DELTA_LOG = "_delta_log"
REMEDY = "Write the table out as plain Parquet, and summarize that."


def find_shards(given: Any) -> list[Path]:
    """Return the paths of the shards in a folder, a glob, a file, or a list of those."""
    found: list[Path] = []
    for pattern in [given] if isinstance(given, str | os.PathLike) else given:
        path = Path(os.path.abspath(local_path(pattern)))
        matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))
        files = [file for match in matches if not _is_bookkeeping(match, match == path) for file in _files_in(match)]
        if not files and not (path.exists() and _is_bookkeeping(path, True)):
            raise InputError(f"{pattern}: no Parquet or CSV shards are there. Check the path, and quote a glob.")
        found += files
    if not (found := _current_files(list(dict.fromkeys(found)))):
        raise InputError("no shards were given, except for files that Spark or a Delta table does not count.")
    return found


def _is_bookkeeping(path: Path, is_named: bool) -> bool:
    """Return whether `path` holds no data, like the _SUCCESS and .crc files that Spark writes beside the shards.

    `is_named` is True if the user gave this exact path. A folder or a data file is then accepted even if its name
    starts with "." or "_". Other such files are still skipped, because the shell may have expanded a * to them.
    """
    if {DELTA_LOG, "_temporary"} & set(path.parts):
        return True
    is_hidden = path.name.startswith((".", "_")) and "=" not in path.name
    return is_hidden and not (is_named and (path.is_dir() or path.name.lower().endswith((*SUFFIXES, ".npz"))))


def _files_in(path: Path) -> list[Path]:
    """Return the shards in the folder `path` and its subfolders, sorted. If `path` is a file, return only that file."""
    if not path.is_dir():
        return [path]
    inside = (file for file in path.rglob("*") if file.name.lower().endswith(SUFFIXES) and not file.is_dir())
    shown = [
        file for file in inside if not any(_is_bookkeeping(Path(part), False) for part in file.relative_to(path).parts)
    ]
    return _current_files(sorted(shown), path)


def _current_files(files: Sequence[Path], folder: Path | None = None) -> list[Path]:
    """Return `files` without those that were deleted from a Delta table but are still on disk.

    If `files` came from listing a `folder`, raise an error when the Delta log lists a file in that folder which is
    missing. Iceberg and Hudi tables are refused, because cutline cannot tell which of their files are current.
    """

    @cache
    def table_around(parent: Path) -> Path | None:
        """Return the root folder of the Delta table that contains the folder `parent`, or None if there is none."""
        if (parent / ".hoodie").is_dir() or any((parent / "metadata").glob("*.metadata.json")):
            raise InputError(f"{parent}: an Iceberg or Hudi table keeps its old rows too. {REMEDY}")
        return (
            parent
            if (parent / DELTA_LOG).is_dir()
            else None
            if parent == parent.parent
            else table_around(parent.parent)
        )

    tables = {file: table_around(file.parent) for file in files}
    live = {table: _live_files(table) for table in set(tables.values()) if table}
    wanted = {file for listed in live.values() for file in listed if folder and file.is_relative_to(folder)}
    if missing := wanted - set(files):
        raise InputError(f"{min(missing)}: the Delta log lists this file, and it is missing. Copy the whole table.")
    return [file for file, table in tables.items() if table is None or file in live[table]]


def _live_files(table: Path) -> set[Path]:
    """Replay the log of the Delta table in the folder `table`, and return the data files of its latest version."""
    live: dict[str, Any] = {}
    with located(str(table)), damage_as("Delta log"):
        for action in _delta_actions(table / DELTA_LOG):
            if action.get("add"):
                live[action["add"]["path"]] = action["add"].get("deletionVector")
            elif action.get("remove") and live.get(action["remove"]["path"]) == action["remove"].get("deletionVector"):
                live.pop(action["remove"]["path"], None)
            elif action.get("sidecar") or _renames_columns(action.get("metaData") or {}):
                raise InputError(f"this Delta table uses column mapping or sidecar files. {REMEDY}")
        if any(live.values()):
            raise InputError(f"this Delta table marks deleted rows with deletion vectors. {REMEDY}")
    return {table / unquote(urlparse(path).path) for path in live}


def _renames_columns(metadata: dict[str, Any]) -> bool:
    """Return whether a Delta table uses column mapping, so that its files store the columns under other names."""
    return bool(dict(metadata.get("configuration") or ()).get("delta.columnMapping.mode", "none") != "none")


def _delta_actions(log: Path) -> Iterator[dict[str, Any]]:
    """Yield the actions in a Delta log in order. If the first commits are gone, start from the last checkpoint."""
    commits = {int(file.stem): file for file in log.glob("*.json") if file.stem.isdecimal()}
    first = 0
    if 0 not in commits:
        named = re.compile(r"(\d+)\.checkpoint(\.\d+\.\d+)?\.parquet")
        checkpoints = [(int(match[1]), file) for file in log.iterdir() if (match := named.fullmatch(file.name))]
        first = max((version for version, _ in checkpoints), default=-1) + 1
        for file in (file for version, file in checkpoints if version == first - 1):
            yield from pyarrow.parquet.read_table(file).to_pylist()
    for version in range(first, max(commits, default=first - 1 if first else 0) + 1):
        if version not in commits:
            raise InputError(f"this Delta table's log lacks version {version}. {REMEDY}")
        yield from map(json.loads, filter(str.strip, commits[version].read_text(encoding="utf-8").split("\n")))


def batches(path: Path, columns: Sequence[str] | None = None, smaller: int = 1) -> Iterator[tuple[Table, float]]:
    """Yield each batch of a shard's rows as a table, with the share of the shard (0 to 1) that has been read so far.

    Args:
        columns: The columns that are needed, or None for all. Other columns may be left out.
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
    """Add a constant column for each {name: value} in `partition`.

    Hive and Spark store such columns only in the names of folders, as in country=fr.
    """
    added = []
    for name, value in partition.items():
        if name not in table.by_name:
            cell = next(fields_of(name, pd.Series(["" if value == HIVE_NULL else value], dtype="str")))
            added.append(cell.take(np.zeros(table.rows, np.int64)))
    return replace(table, fields=(*table.fields, *added)) if added else table


def _text_batches(
    path: Path, raw: IO[bytes], columns: Sequence[str] | None, smaller: int
) -> Iterator[tuple[Table, float]]:
    """Do the work of `batches` for a CSV or TSV shard, which may be compressed. `raw` is the open file."""
    raw.seek(0)
    opener, size = unpacker(raw.read(16)), max(path.stat().st_size, 1)
    raw.seek(0)
    file: Any = opener(raw) if opener else raw
    for table in stream_delimited(str(path), file, CSV_BLOCK // smaller, columns):
        yield table, raw.tell() / size


def _parquet_batches(
    path: Path, columns: Sequence[str] | None, stored: Sequence[str] | None, smaller: int
) -> Iterator[tuple[Table, float]]:
    """Do the work of `batches` for a Parquet shard.

    `stored` lists the needed columns that must come from the file itself, and not from a folder name such as
    country=fr. If the file lacks one of them, all of its columns are read.
    """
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
