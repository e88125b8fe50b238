"""Sort files that were uploaded together into predictions, label names and thresholds."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cutline.errors import InputError
from cutline.phrases import listing
from cutline.reading import column_names
from cutline.reading.formats.cells import looks_numeric
from cutline.reading.formats.tensors import npy_array
from cutline.reading.label_names import is_model_config
from cutline.reading.source import Source

LARGEST_NAMES_FILE = 2**24  # bytes
NAMES_FILE_WORDS = frozenset({"names", "classes", "labels", "codes", "vocab"})
MOST_FILES = {"data": 2, "names": 1, "thresholds": 1}


@dataclass(frozen=True)
class Uploads:
    """Uploaded files by role. `data` holds the scores and the truth, in one file or two."""

    data: tuple[Source, ...]
    names: Source | None
    thresholds: Source | None


def sort_uploads(sources: Sequence[Source]) -> Uploads:
    """Give each file a role from its contents, and refuse the upload if a role has too many files."""
    by_role: dict[str, list[Source]] = {role: [] for role in MOST_FILES}
    for source in sources:
        by_role[_role(source)].append(source)
    for role, files in by_role.items():
        if len(files) > MOST_FILES[role]:
            raise InputError(
                f"{listing(file.name for file in files)} are too many files of {role}. Drop one file of predictions, "
                "or scores and truth in two. You may add one file of names and one of thresholds."
            )
    return Uploads(tuple(by_role["data"]), next(iter(by_role["names"]), None), next(iter(by_role["thresholds"]), None))


def _role(source: Source) -> str:
    """Return what an uploaded file holds: "data", "names" or "thresholds"."""
    if b"cutline-thresholds" in source.data[:200]:
        return "thresholds"
    if len(source.data) > LARGEST_NAMES_FILE:
        return "data"
    if is_model_config(source) or _is_array_of_names(source):
        return "names"
    if source.suffix not in (".json", ".txt", ".csv", ".names", ""):
        return "data"
    try:
        text = source.text()
    except InputError:  # it is compressed or binary
        return "data"
    try:
        return _role_of_json(json.loads(text))
    except (ValueError, RecursionError):
        return "names" if _is_list_of_names(source, text) else "data"


def _is_array_of_names(source: Source) -> bool:
    """Return whether the file is an NPY vector of distinct strings."""
    if source.data[:6] != b"\x93NUMPY" or not re.search(rb"'descr': '[<>|][US]", source.data[:200]):
        return False
    names = npy_array(source)
    return names.ndim == 1 and len(set(names)) == len(names)


def _is_list_of_names(source: Source, text: str) -> bool:
    """Return whether a text file has distinct lines of words, and not a table."""
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    is_table = (source.suffix == ".csv" and len(lines) != 1 and "," in text) or re.search(r"[\0\t{]", text)
    if is_table or len(set(lines)) < len(lines):
        return False
    cells = [cell for line in lines[:1000] for cell in re.split(r"[,; ]+", line)]
    are_words = 2 * sum(map(looks_numeric, cells)) < len(cells) and not re.search(r"\d\.\d", text)
    # Codes such as 401.9 look like scores, so only the file's name can show that they are names.
    return are_words or column_names.has_word(Path(source.name).stem, NAMES_FILE_WORDS)


def _role_of_json(tree: object) -> str:
    """Return what a parsed JSON file holds: "data", "names" or "thresholds"."""
    if not isinstance(tree, dict | list) or not tree:
        return "data"
    values = list(tree.values()) if isinstance(tree, dict) else tree
    if all(isinstance(value, str) for value in values):
        return "names" if len(set(values)) == len(values) else "data"
    if isinstance(tree, list):
        return "data"
    has_rows = any(isinstance(value, list) and len(value) > 20 for value in values)
    if tree.keys() & {"id2label", "model_type"} and not has_rows:
        return "names"
    if all(isinstance(value, int | float) for value in values):  # a label2id, or {label: threshold}
        return "names" if sorted(values) == list(range(len(values))) else "thresholds"
    return "data"
