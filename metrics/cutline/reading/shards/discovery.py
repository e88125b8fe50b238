"""Find the files (shards) of a large table, and the columns that their folders' names hold."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.dataset

from cutline.errors import InputError
from cutline.finding import Finding
from cutline.paths import local_path
from cutline.phrases import listing
from cutline.reading.shards.delta_log import DELTA_LOG, DeltaTables
from cutline.reading.shards.shard import CSV_NAME, JSON_LINES_NAME, PARQUET_NAME, Shard, is_parquet

# These hold no rows of the table, so nobody needs to hear that they were left out.
BOOKKEEPING_FOLDERS = {DELTA_LOG, "_temporary", "_change_data", "_spark_metadata", "_symlink_format_manifest"}
BOOKKEEPING_NAME = re.compile(
    r"\._.*|\.[^=]*|_SUCCESS|_(common_)?metadata|_(started|committed)_\w+|README(\.md|\.txt)?"
)
# Other names that tools give to Parquet files. The first bytes alone would also admit a copy such as a.parquet.bak.
MAYBE_PARQUET_NAME = re.compile(r"[^.~]+|.*\.(parq|pqt|c\d+|snappy|gzip|zstd?|lz4)", re.IGNORECASE)


def find_shards(given: Any, named_columns: Collection[str | None] = ()) -> tuple[list[Shard], list[Path]]:
    """Return the shards in a folder, a glob, a file or a list of those, and the paths that were left out.

    Bookkeeping files, and the old files of a Delta table, are in neither list. `named_columns` are the columns that the
    user's options name.
    """
    tables, top_folders = DeltaTables(), {}
    shards: list[Shard] = []
    others: list[Path] = []
    for pattern in [given] if isinstance(given, str | os.PathLike) else given:
        path = Path(os.path.abspath(local_path(pattern)))
        files, folders, rest = _search(path)
        listed = [shard for folder in folders if (table := tables[folder]) for shard in table.shards_in(folder)]
        if not (files or listed or rest == [path]):
            raise _no_shards(pattern, rest)
        shards += listed
        others += rest
        top = _top_folder(path)
        for file in files:
            target = Path(os.path.realpath(file))
            if not (table := tables[file.parent] or tables[target.parent]):
                top_folders[file] = top
            elif shard := table.shards.get(target):
                shards.append(shard)
    if missing := [shard.path for shard in shards if not shard.path.exists()]:
        raise InputError(f"{missing[0]}: the Delta log lists this file, and it is missing. Copy the whole table.")
    # A search among a table's files cannot match those that its log places outside the table's folder.
    for table in {table.root: table for table in tables.values() if table}.values():
        others += [shard.path for shard in table.shards.values() if not shard.path.is_relative_to(table.root)]
    unique = _each_file_once([*shards, *_with_partitions(top_folders, named_columns)])
    if not unique:
        raise InputError("no shards were given, except for files that Spark or a Delta table does not count.")
    unused = {*others, *top_folders} - {shard.path for shard in unique}
    return unique, sorted(path for path in unused if not _is_bookkeeping(path))


def left_out_finding(paths: list[Path]) -> Finding:
    """Return the finding that names the files and folders which `find_shards` left out."""
    folder = Path(os.path.commonpath([path.parent for path in paths]))
    message = (
        f"Left out of the summary: {listing([str(path.relative_to(folder)) for path in paths], 10)} in {folder}. "
        "Each is not named like the shards, cannot be opened, or is a link to a shard that was counted. "
        "To read a file, add its own path to the shards."
    )
    return Finding("files-left-out", message, severity="warning")


def _no_shards(place: object, others: list[Path]) -> InputError:
    names = [path.name for path in others if not _is_bookkeeping(path)]
    remedy = f"If {listing(names)} should be read, name each file." if names else "Check the path, and quote a glob."
    return InputError(f"{place}: no Parquet or CSV shards are there, nor any JSON Lines. {remedy}")


def _search(path: Path) -> tuple[list[Path], list[Path], list[Path]]:
    """Search one file, folder or glob.

    Returns:
        The files to read, the folders that could be a Delta table or a part of one, and whatever else was found.
    """
    is_named = path.exists()
    files, folders, rest = [], [], []
    inside: list[Path] = []
    for match in [path] if is_named else sorted(map(Path, glob.glob(str(path), recursive=True))):
        # A shell expands * to hidden files too, so naming one is not enough to make it a shard.
        is_wanted = is_named and (match.is_dir() or match.suffix == ".npz" or _has_a_shards_name(match))
        if BOOKKEEPING_FOLDERS & set(match.parts) or (_is_hidden(match) and not is_wanted):
            rest.append(match)
        elif match.is_dir():
            folders.append(match)
            inside += _walk(match)
        else:
            files.append(match)
    visible = [entry for entry in inside if not _is_hidden(entry)]
    # JSON Lines beside other shards is often a log, or a second copy of the rows.
    files += [*filter(_is_parquet_or_csv, visible)] or [*filter(_has_a_shards_name, visible)]
    folders += [entry.parent for entry in inside if entry.name == DELTA_LOG]
    return files, folders, sorted({*rest, *inside} - {*files})


def _walk(folder: Path, visiting: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yield the files under `folder` in order, and the folders that are hidden or cannot be listed.

    Links are followed, unless they lead back to one of the folders in `visiting`, or to a folder above one.
    `pyarrow.dataset` cannot do this part: it omits a broken link in silence, and never ends if two links form loops.
    """
    target = folder.resolve()
    if any(outer.is_relative_to(target) for outer in visiting):
        return
    try:
        entries = sorted(folder.iterdir())
    except OSError:
        yield folder
        return
    for entry in entries:
        yield from _walk(entry, (*visiting, target)) if os.path.isdir(entry) and not _is_hidden(entry) else [entry]


def _is_hidden(path: Path) -> bool:
    """Return whether `path` is bookkeeping, or has a name that Spark and Hive would skip."""
    return bool(BOOKKEEPING_NAME.fullmatch(path.name)) or (path.name.startswith("_") and "=" not in path.name)


def _is_bookkeeping(path: Path) -> bool:
    return bool(BOOKKEEPING_NAME.fullmatch(path.name) or BOOKKEEPING_FOLDERS & set(path.parts))


def _has_a_shards_name(path: Path) -> bool:
    return any(name.fullmatch(path.name) for name in (PARQUET_NAME, CSV_NAME, JSON_LINES_NAME))


def _is_parquet_or_csv(path: Path) -> bool:
    if PARQUET_NAME.fullmatch(path.name) or CSV_NAME.fullmatch(path.name):
        return True
    return bool(MAYBE_PARQUET_NAME.fullmatch(path.name)) and os.path.isfile(path) and is_parquet(path)


def _top_folder(path: Path) -> Path:
    """Return the folder that the user named: `path` itself, a file's folder, or a glob's part before a wildcard."""
    if path.exists():
        return path if path.is_dir() else path.parent
    return Path(*takewhile(lambda name: glob.escape(name) == name, path.parts))


def _with_partitions(top_folders: dict[Path, Path], named_columns: Collection[str | None]) -> Iterator[Shard]:
    """Yield a shard for each {file: folder that the user named}, with a column for each folder such as country=fr.

    A folder above the named one gives a column only if an option names that column, or if the files differ in its
    value, as they do once a shell has expanded label=*/day=1.
    """
    partitions = {folder: _partition(folder) for folder in {file.parent for file in top_folders}}
    values = defaultdict(set)
    for partition in partitions.values():
        for key, value in partition.items():
            values[key].add(value)
    for file, top in top_folders.items():
        keys = {*named_columns, *(name.partition("=")[0] for name in file.parent.parts[len(top.parts) - 1 :])}
        columns = partitions[file.parent].items()
        yield Shard(file, {key: value for key, value in columns if key in keys or len(values[key]) > 1})


def _partition(folder: Path) -> dict[str, str]:
    """Return {key: value} for each key=value folder in a path, decoded as Hive does. A missing value becomes ""."""
    partition = {}
    for name in (name for name in folder.parts if "=" in name):
        key, _, written = name.partition("=")
        hive = pyarrow.dataset.HivePartitioning(pa.schema({"key": pa.string()}))  # as text, so that 007 is not 7
        try:
            partition[key] = pyarrow.dataset.get_partition_keys(hive.parse(f"key={written}/"))["key"] or ""
        except ValueError:  # it is not UTF-8
            partition[key] = ascii(written)
    return partition


def _each_file_once(shards: list[Shard]) -> list[Shard]:
    """Keep one shard for each file that several paths lead to. Prefer more columns, and then a path with no link."""
    by_file = defaultdict(list)
    for shard in shards:
        by_file[os.path.realpath(shard.path)].append(shard)
    return [
        max(same, key=lambda shard: (len(shard.constants), str(shard.path) == file)) for file, same in by_file.items()
    ]
