"""Telling apart files that arrive together with no order: predictions, label names and thresholds."""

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
from cutline.reading.options import is_model_config
from cutline.reading.source import Source

SMALL = 2**24
NAME_FILES = frozenset({"names", "classes", "labels", "codes", "vocab"})


@dataclass(frozen=True)
class Uploads:
    data: tuple[Source, ...]
    names: Source | None
    thresholds: Source | None


def _role(source: Source) -> str:
    if b"cutline-thresholds" in source.data[:200]:
        return "thresholds"
    if len(source.data) > SMALL:
        return "data"
    if is_model_config(source) or _is_array_of_names(source):
        return "names"
    if source.suffix not in (".json", ".txt", ".csv", ".names", ""):
        return "data"
    try:
        return _role_of_json(json.loads(source.text()))
    except (ValueError, RecursionError):
        return "names" if _is_list_of_names(source) else "data"


def _is_array_of_names(source: Source) -> bool:
    if source.data[:6] != b"\x93NUMPY" or not re.search(rb"'descr': '[<>|][US]", source.data[:200]):
        return False
    names = npy_array(source)
    return names.ndim == 1 and len(set(names)) == len(names)


def _is_list_of_names(source: Source) -> bool:
    text = source.text()
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    is_a_list = len(set(lines)) == len(lines) and (source.suffix != ".csv" or len(lines) == 1 or "," not in text)
    cells = [cell for line in lines[:1000] for cell in re.split(r"[,; ]+", line)]
    are_words = 2 * sum(map(looks_numeric, cells)) < len(cells) and not re.search(r"\d\.\d", text)
    is_called_so = column_names.has(Path(source.name).stem, NAME_FILES)  # codes such as 401.9 look like scores
    return is_a_list and (are_words or is_called_so) and not re.search(r"[\0\t{]", text)


def _role_of_json(tree: object) -> str:
    values = list(tree.values()) if isinstance(tree, dict) else tree if isinstance(tree, list) else []
    if values and all(isinstance(value, str) for value in values):
        return "names" if len(set(values)) == len(values) else "data"
    has_rows = any(isinstance(value, list) and len(value) > 20 for value in values)
    if isinstance(tree, dict) and tree.keys() & {"id2label", "model_type"} and not has_rows:
        return "names"
    if isinstance(tree, dict) and values and all(isinstance(value, int | float) for value in values):
        return "names" if sorted(values) == list(range(len(values))) else "thresholds"
    return "data"


def sort_uploads(sources: Sequence[Source]) -> Uploads:
    roles: dict[str, list[Source]] = {"data": [], "names": [], "thresholds": []}
    for source in sources:
        roles[_role(source)].append(source)
    for role, most in (("data", 2), ("names", 1), ("thresholds", 1)):
        if len(roles[role]) > most:
            raise InputError(
                f"{listing(source.name for source in roles[role])} are too many files of {role}. Drop one file of "
                "predictions, or scores and truth in two; a file of names and one of thresholds may come along."
            )
    return Uploads(tuple(roles["data"]), next(iter(roles["names"]), None), next(iter(roles["thresholds"]), None))
