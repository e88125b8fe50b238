"""Find the current files of a Delta table. Its folder also keeps files that were deleted or never committed.

The log's format is described in PROTOCOL.md of the delta-io/delta repository.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.request import url2pathname

import pyarrow.parquet

from cutline.errors import InputError, located
from cutline.paths import URL, local_path
from cutline.reading.shards.shard import Shard
from cutline.reading.source import damage_as

DELTA_LOG = "_delta_log"
LOG_FILE = re.compile(r"(?P<version>\d+)\.(json|checkpoint\..*)")
CHECKPOINT = re.compile(r"(?P<version>\d+)\.checkpoint(\.\d+\.(?P<parts>\d+))?\.parquet")
REMEDY = "Write the table out as plain Parquet, and summarize that."


@dataclass(frozen=True)
class DeltaTable:
    """A Delta table's folder, and its current shards by path. Links are resolved in `root` and in the keys."""

    root: Path
    shards: dict[Path, Shard]

    def shards_in(self, folder: Path) -> list[Shard]:
        """Return the shards in a folder of the table. The root has all of them, even those stored somewhere else."""
        folder = folder.resolve()
        return [shard for shard in self.shards.values() if folder == self.root or shard.path.is_relative_to(folder)]


class DeltaTables(dict[Path, DeltaTable | None]):
    """`tables[folder]` is the Delta table that contains `folder`, or None. Each log is read once, when first needed.

    Iceberg and Hudi tables are refused, because cutline cannot tell which of their files are current.
    """

    def __missing__(self, folder: Path) -> DeltaTable | None:
        if (folder / ".hoodie").is_dir() or any((folder / "metadata").glob("*.metadata.json")):
            raise InputError(f"{folder}: an Iceberg or Hudi table keeps its old rows too. {REMEDY}")
        if (folder / DELTA_LOG).is_dir():
            with located(str(folder)), damage_as("Delta log"):
                self[folder] = _replay(folder.resolve())
        else:
            self[folder] = None if folder == folder.parent else self[folder.parent]
        return self[folder]


def _replay(root: Path) -> DeltaTable:
    """Replay the log of the table in the folder `root`, and return its latest version."""
    added: dict[str, dict[str, Any]] = {}
    metadata: dict[str, Any] = {}
    for action in _actions(root / DELTA_LOG):
        if add := action.get("add"):
            added[_location(root, add["path"])] = add
        elif remove := action.get("remove"):
            location = _location(root, remove["path"])
            if added.get(location, {}).get("deletionVector") == remove.get("deletionVector"):
                added.pop(location, None)
        metadata = action.get("metaData") or metadata
        column_mapping = dict(metadata.get("configuration") or ()).get("delta.columnMapping.mode", "none")
        if action.get("sidecar") or column_mapping != "none":
            raise InputError(f"this Delta table uses column mapping or sidecar files. {REMEDY}")
    if any(add.get("deletionVector") for add in added.values()):
        raise InputError(f"this Delta table marks deleted rows with deletion vectors. {REMEDY}")
    # A file that is older than a column does not store it, and its rows have no value there.
    blanks = {column["name"]: "" for column in json.loads(metadata.get("schemaString", "{}")).get("fields", ())}
    shards = []
    # The newest files come first, because the first shards decide which columns are the scores and the truth.
    for location, add in sorted(added.items(), key=lambda item: (-(item[1].get("modificationTime") or 0), item[0])):
        partition = {name: value or "" for name, value in dict(add.get("partitionValues") or ()).items()}
        shards.append(Shard(local_path(location), blanks | partition))
    return DeltaTable(root, {shard.path.resolve(): shard for shard in shards})


def _location(root: Path, uri: str) -> str:
    """Return the absolute path of a file that the log names by a relative or absolute URI. A remote URL is kept."""
    local = re.sub(r"^file:(//(localhost)?(?=/))?", "", uri)
    return uri if URL.match(local) else str(root / url2pathname(local))


def _actions(log: Path) -> Iterator[dict[str, Any]]:
    """Yield the actions in a log, in order. If old commits are gone, start from the last complete checkpoint."""
    files = sorted(log.iterdir())
    latest = max((int(match["version"]) for file in files if (match := LOG_FILE.fullmatch(file.name))), default=0)
    commits = {int(file.stem): file for file in files if file.suffix == ".json" and file.stem.isdecimal()}
    checkpoints = {} if len(commits) == latest + 1 else _complete_checkpoints(files)
    start = max(checkpoints, default=-1)
    for part in checkpoints.get(start, ()):
        yield from pyarrow.parquet.read_table(part, partitioning=None).to_pylist()
    for version in range(start + 1, latest + 1):
        if version not in commits:
            raise InputError(
                f"this Delta table's log lacks version {version}, and no complete checkpoint that cutline reads "
                "replaces it. Copy the whole table again, or write it out as plain Parquet."
            )
        yield from map(json.loads, filter(str.strip, commits[version].read_text(encoding="utf-8").split("\n")))


def _complete_checkpoints(files: list[Path]) -> dict[int, list[Path]]:
    """Return the files of each checkpoint by its version. A checkpoint that lacks one of its parts is left out."""
    found = defaultdict(list)
    for file in files:
        if match := CHECKPOINT.fullmatch(file.name):
            found[int(match["version"]), int(match["parts"] or 1)].append(file)
    return {version: parts for (version, count), parts in found.items() if len(parts) >= count}
