"""Read one file of a large table (a shard) in batches that fit in memory."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from cutline.errors import InputError, located
from cutline.progress import listening
from cutline.reading.formats.cells import fields_of
from cutline.reading.formats.columnar import from_arrow
from cutline.reading.formats.delimited import WIDE_ENCODINGS, stream_delimited
from cutline.reading.formats.nested import read_json
from cutline.reading.formats.registry import BINARY_FORMATS, reader_of_lines
from cutline.reading.source import HEAD_BYTES, Source, damage_as, decode, head_of, unpacker
from cutline.reading.table import Table

BATCH_CELLS = 2**22
TEXT_BLOCK = 2**23  # the bytes in a batch of CSV or JSON Lines
FORMATS = "Parquet, CSV or JSON Lines"

# The file names that show a format. Spark names its JSON Lines files like part-00000.json.
PACKED = r"(\.gz|\.bz2|\.xz)?"
PARQUET_NAME = re.compile(r".*\.(parquet|pq)", re.IGNORECASE)
CSV_NAME = re.compile(rf".*\.(csv|tsv){PACKED}", re.IGNORECASE)
JSON_LINES_NAME = re.compile(rf"(.*\.jsonl|.*\.ndjson|part-.*\.json){PACKED}", re.IGNORECASE)


@dataclass(frozen=True)
class Shard:
    """A file of rows, or a saved summary.

    Attributes:
        constants: By column name, the text that every row has in a column that the file does not store. Hive and Spark
            keep such a value in a folder's name, as in country=fr. An empty text is a missing value.
    """

    path: Path
    constants: Mapping[str, str]

    @property
    def is_summary(self) -> bool:
        return self.path.suffix == ".npz"

    def batches(self, columns: Sequence[str] | None = None, smaller: int = 1) -> Iterator[tuple[Table, float]]:
        """Yield each batch of rows as a table, with the share of the shard (0 to 1) that has been read so far.

        Args:
            columns: The columns that are needed, or None for all. Other columns may be left out.
            smaller: Make the batches this many times smaller than usual.
        """
        read = _parquet_batches if is_parquet(self.path) else _text_batches
        constants = {name: text for name, text in self.constants.items() if columns is None or name in columns}
        with damage_as("shard"):
            for table, share in read(self, columns, smaller):
                yield _with_constants(table, constants), share


def is_parquet(path: Path) -> bool:
    """Return whether a file is Parquet, by its name or its first bytes."""
    try:
        with path.open("rb") as file:
            return bool(PARQUET_NAME.fullmatch(path.name)) or file.read(4) == b"PAR1"
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None


def _with_constants(table: Table, constants: Mapping[str, str]) -> Table:
    """Add a constant column for each {name: text} in `constants` that `table` lacks."""
    cells = (
        next(fields_of(name, pd.Series([text], dtype="str") if text else np.array([np.nan])))
        for name, text in constants.items()
        if name not in table.by_name
    )
    added = [cell.take(np.zeros(table.rows, np.int64)) for cell in cells]
    return replace(table, fields=(*table.fields, *added)) if added else table


def _parquet_batches(shard: Shard, columns: Sequence[str] | None, smaller: int) -> Iterator[tuple[Table, float]]:
    """Do the work of `Shard.batches` for Parquet. If one of `columns` is nowhere to be found, all columns are read."""
    with pa.OSFile(str(shard.path)) as raw:
        file = pyarrow.parquet.ParquetFile(raw, buffer_size=2**16, pre_buffer=False)
        meta, names, done = file.metadata, set(file.schema_arrow.names), 0
        if not meta.num_rows:
            return
        first = next(group for group in map(meta.row_group, range(meta.num_row_groups)) if group.num_rows)
        width = sum(first.column(position).num_values for position in range(first.num_columns)) // first.num_rows
        stored = [name for name in columns or () if name in names]
        wanted = stored if stored and set(columns or ()) <= names.union(shard.constants) else None
        for batch in file.iter_batches(max(2000, BATCH_CELLS // smaller // max(width, 2)), columns=wanted):
            done += len(batch)
            yield from_arrow(pa.Table.from_batches([batch])), done / meta.num_rows


def _text_batches(shard: Shard, columns: Sequence[str] | None, smaller: int) -> Iterator[tuple[Table, float]]:
    """Do the work of `Shard.batches` for CSV, TSV or JSON Lines, which may be compressed."""
    path, block_size = shard.path, TEXT_BLOCK // smaller
    with path.open("rb") as raw:
        opener, size = unpacker(raw.peek(16)), max(path.stat().st_size, 1)
        file = opener(raw) if opener else raw
        start = head_of(file.read(HEAD_BYTES + 1))
        file.seek(0)
        is_binary = any(re.match(signature, start, re.DOTALL) for signature in BINARY_FORMATS)
        if is_binary or reader_of_lines(str(decode(start))):
            raise InputError(f"this file is not {FORMATS}. Save the shards in one of those formats.")
        head = decode(start)
        if JSON_LINES_NAME.fullmatch(path.name) or re.match(r'[\s\[]*\{\s*"', str(head)):
            tables = _stream_json_lines(path.name, file, head.encoding, block_size)
        else:
            tables = stream_delimited(str(path), file, block_size, columns)
        for table in tables:
            yield table, raw.tell() / size


def _stream_json_lines(name: str, file: IO[bytes], encoding: str, block_size: int) -> Iterator[Table]:
    """Yield a table for about every `block_size` characters of a JSON Lines file. Any other JSON is refused."""
    # The lines are only split here, and `read_json` decodes them. Latin-1 hands every byte through unchanged.
    encoding = encoding if encoding.startswith(WIDE_ENCODINGS) else "latin_1"
    text, lines_done = io.TextIOWrapper(file, encoding), 0
    while lines := [*text.readlines(block_size), *text.readlines(1)]:
        block = Source("block.jsonl", "".join(lines).encode(encoding))
        if content := block.text().strip():
            # One object on one line could also be a whole table of columns, so only the name can say that it is a row.
            is_lines = JSON_LINES_NAME.fullmatch(name) or re.match(r"\{.*\}\s*\n\s*\{", content)
            if not (lines_done or is_lines):
                raise InputError("this is one JSON value, not JSON Lines. Save it as .jsonl, with a row on each line.")
            with located(f"counting from line {lines_done + 1:,}" if lines_done else ""), listening(lambda *_: None):
                tables = read_json(block)
            yield from tables
        lines_done += len(lines)
    text.detach()  # the caller closes the file
