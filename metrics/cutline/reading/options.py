"""What the user says about how to read a file, and the file of label names."""

import csv
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cutline.arrays import is_sequence
from cutline.errors import InputError, located
from cutline.reading import column_names
from cutline.reading.formats.nested import listed_names, parse_json
from cutline.reading.formats.tensors import read_npy
from cutline.reading.source import Source


@dataclass(frozen=True)
class ReadOptions:
    names: tuple[str, ...] | None = None
    column: str | None = None
    truth_column: str | None = None
    positive: Any = None
    truth_above: float | None = None
    scores_are: str | None = None
    task: str | None = None
    sheet: str | None = None
    join: str | None = None
    strict: bool = False
    overlap: bool = False
    lower_is_positive: bool = False


def read_names(given: Any) -> tuple[str, ...] | None:
    """From a list, an id2label, or a file: text with one a line, a JSON list, or a model's config.json."""
    if given is None:
        return None
    if not isinstance(given, str | os.PathLike | Source) and not hasattr(given, "read"):
        names = listed_names(given) if isinstance(given, Mapping) else tuple(map(str, given))
        if not names:
            raise InputError("names must be a list of label names, an id2label mapping, or the path of a file of them.")
        return names
    source = Source.of(given)
    with located(source.name):
        names = _names_in(source.unpacked())
        if not names:
            raise InputError("no label names were found. Give one a line, a JSON list, or a config.json with id2label.")
        return names


def _names_in(source: Source) -> tuple[str, ...] | None:
    if source.data[:6] == b"\x93NUMPY":
        return tuple(map(str, read_npy(source)[0].fields[0].array))
    text = source.text().strip()
    if source.suffix == ".json" or text[:1] == "{" or (text[:1] == "[" and '"' in text):
        tree = parse_json(source)[0][0]
        if isinstance(tree, Mapping):
            keys = [key for key in tree if column_names.is_name_list(key) or key == "labels"]
            tree = tree[min(keys, key=lambda key: key != "id2label")] if keys else tree
        return listed_names(tree) if isinstance(tree, Mapping) or is_sequence(tree) else None
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    if len(lines) == 1:
        separator = max(",;\t", key=lines[0].count)
        return tuple(name.strip() for name in next(csv.reader(lines, delimiter=separator)))
    return tuple(lines)
