"""Finds the current files of a Delta table. Its folder also keeps old files, and only its log says which count."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

import pyarrow.parquet

from cutline.errors import InputError, located
from cutline.reading.source import damage_as

LOG = "_delta_log"
REMEDY = "Write the table out as plain Parquet, and summarize that."


def current_files(files: Sequence[Path], folder: Path | None = None) -> list[Path]:
    """Return `files` without those that a Delta table has dropped.

    If they are the whole content of a `folder`, a file that the log lists there must not be missing.
    """

    @cache
    def table_around(parent: Path) -> Path | None:
        if (parent / ".hoodie").is_dir() or any((parent / "metadata").glob("*.metadata.json")):
            raise InputError(f"{parent}: an Iceberg or Hudi table keeps its old rows too. {REMEDY}")
        return parent if (parent / LOG).is_dir() else None if parent == parent.parent else table_around(parent.parent)

    tables = {file: table_around(file.parent) for file in files}
    live = {table: _live_files(table) for table in set(tables.values()) if table}
    wanted = {file for listed in live.values() for file in listed if folder and file.is_relative_to(folder)}
    if missing := wanted - set(files):
        raise InputError(f"{min(missing)}: the Delta log lists this file, and it is missing. Copy the whole table.")
    return [file for file, table in tables.items() if table is None or file in live[table]]


def _live_files(table: Path) -> set[Path]:
    """Replay the log of a Delta table, and return the files that it has now."""
    live: dict[str, Any] = {}
    with located(str(table)), damage_as("Delta log"):
        for action in _actions(table / LOG):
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
    return bool(dict(metadata.get("configuration") or ()).get("delta.columnMapping.mode", "none") != "none")


def _actions(log: Path) -> Iterator[dict[str, Any]]:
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
