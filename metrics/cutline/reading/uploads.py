"""Telling apart files that arrive together with no order: predictions, label names and thresholds."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from cutline.errors import InputError
from cutline.phrases import listing
from cutline.reading.formats.cells import looks_numeric
from cutline.reading.source import Source

SMALL = 2**24


@dataclass(frozen=True)
class Uploads:
    data: tuple[Source, ...]
    names: Source | None
    thresholds: Source | None


def _role(source: Source) -> str:
    head = source.data[:200]
    if b"cutline-thresholds" in head:
        return "thresholds"
    if len(source.data) > SMALL or source.suffix not in (".json", ".txt", ".csv", ".names", ""):
        return "data"
    text = source.text()
    try:
        tree = json.loads(text)
    except (ValueError, RecursionError):
        lines = [line.strip() for line in text.split("\n") if line.strip()]
        listed = len(set(lines)) == len(lines) and (source.suffix != ".csv" or len(lines) == 1 or "," not in text)
        cells = [cell for line in lines[:1000] for cell in re.split(r"[,; ]+", line)]
        wordy = 2 * sum(map(looks_numeric, cells)) < len(cells) and not re.search(r"[\0\t{]|\d\.\d", text)
        return "names" if listed and wordy else "data"
    values = list(tree.values()) if isinstance(tree, dict) else tree if isinstance(tree, list) else []
    if values and all(isinstance(value, str) for value in values):
        return "names" if len(set(values)) == len(values) else "data"
    if isinstance(tree, dict) and "id2label" in tree and not any(isinstance(v, list) and len(v) > 20 for v in values):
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
