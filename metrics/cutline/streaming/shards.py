"""Finding shards, and reading one in batches that fit in memory."""

import glob
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from cutline.errors import InputError
from cutline.reading.formats.columnar import from_arrow
from cutline.reading.formats.delimited import stream_delimited
from cutline.reading.source import Source, damage_as
from cutline.reading.table import Table

BATCH_CELLS = 2**22
CSV_BLOCK = 2**23
SUFFIXES = (".parquet", ".pq", ".csv", ".tsv", ".csv.gz", ".tsv.gz")


def find_shards(given: Any) -> list[Path]:
    """From a folder, a glob, a file, or a list of them."""
    found: list[Path] = []
    for one in [given] if isinstance(given, str | os.PathLike) else given:
        path = Path(one).expanduser()
        if path.is_dir():
            inside = (file for file in path.rglob("*") if file.name.lower().endswith(SUFFIXES))
            files = [f for f in inside if not any(part.startswith((".", "_")) for part in f.relative_to(path).parts)]
        else:
            files = [path] if path.exists() else [Path(name) for name in glob.glob(str(path), recursive=True)]
        if not (files := sorted(file for file in files if not file.is_dir())):
            raise InputError(f"{one}: no Parquet or CSV shards are there. Check the path, and quote a glob.")
        found += files
    if not found:
        raise InputError("no shards were given.")
    return list(dict.fromkeys(path.absolute() for path in found))


def batches(path: Path, columns: Sequence[str] | None = None) -> Iterator[tuple[Table, float]]:
    """Each batch, with the share of the shard that is read so far. Parquet reads only `columns`."""
    with damage_as("shard"), pa.OSFile(str(path)) as raw:
        if raw.read(4) == b"PAR1" or path.suffix.lower() in SUFFIXES[:2]:
            yield from _parquet_batches(raw, columns)
            return
        with pa.input_stream(str(path)) as file:
            head = Source(str(path), file.read(2**22))
        raw.seek(0)
        size, file = raw.size(), pa.CompressedInputStream(raw, "gzip") if path.suffix == ".gz" else raw
        for at, table in enumerate(stream_delimited(head, file, CSV_BLOCK)):
            yield table, min((at + 1) * CSV_BLOCK / size / (1 if file is raw else 3), 1)


def _parquet_batches(raw: Any, columns: Sequence[str] | None) -> Iterator[tuple[Table, float]]:
    file = pyarrow.parquet.ParquetFile(raw, buffer_size=2**16, pre_buffer=False)
    meta, done = file.metadata, 0
    if not meta.num_rows:
        return
    first = next(meta.row_group(at) for at in range(meta.num_row_groups) if meta.row_group(at).num_rows)
    width = sum(first.column(at).num_values for at in range(first.num_columns)) // first.num_rows
    wanted = columns if columns and set(columns) <= set(file.schema_arrow.names) else None
    for batch in file.iter_batches(max(2000, BATCH_CELLS // max(width, 2)), columns=wanted):
        done += len(batch)
        yield from_arrow(pa.Table.from_batches([batch])), done / meta.num_rows
