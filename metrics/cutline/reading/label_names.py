"""Reads the names of the labels from a list, a mapping or a file."""

import csv
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from cutline.arrays import is_sequence
from cutline.errors import InputError, located
from cutline.reading import column_names
from cutline.reading.formats.cells import looks_numeric
from cutline.reading.formats.nested import listed_names, parse_json
from cutline.reading.formats.tensors import npy_array
from cutline.reading.source import Source, refuse_failed_download

HEADINGS = column_names.TRUTH | column_names.TARGETS | column_names.INDEXES | {"name", "names", "code", "codes", "id"}
NAME_HEADINGS = {("name",), ("label",), ("class",), ("label", "name"), ("class", "name"), ("display", "name")}
UNNAMED_PAIR = ("LABEL_0", "LABEL_1")  # transformers omits these default names from config.json


class HeadedNames(tuple[str, ...]):
    """Label names from a CSV column whose first cell may be a header.

    This is decided later, when the number of labels is known: if there is one name too many, the first is the header.
    """


def read_names(given: Any) -> tuple[str, ...] | None:
    """Return the label names in `given`, or None if it is None.

    It may be a list, an id2label mapping, or a file: text or CSV with one name a line, NPY, a JSON list, or a model's
    config.json.
    """
    if given is None or isinstance(given, HeadedNames):
        return given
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


def is_model_config(source: Source) -> bool:
    """Return whether `source` is the config.json of a transformers model."""
    is_small_json = source.suffix == ".json" and len(source.data) < 2**24 and source.data[:64].lstrip()[:1] == b"{"
    return is_small_json and re.search(rb'"(architectures|transformers_version)"\s*:', source.data[:]) is not None


def _names_in(source: Source) -> tuple[str, ...] | None:
    if source.data[:6] == b"\x93NUMPY":
        return listed_names(npy_array(source).reshape(-1))
    text = source.text().strip()
    if not text.startswith("<") or re.search(r"\S</", text):  # Labels may be tags. Only a page closes one mid-line.
        refuse_failed_download(text)
    if source.suffix == ".json" or text[:1] == "{" or (text[:1] == "[" and '"' in text):
        return _names_in_json(source)
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    separator = max(",;\t", key=lines[0].count) if lines else ","
    if len(lines) == 1:
        return tuple(name.strip() for name in next(csv.reader(lines, delimiter=separator)))
    return _names_in_table(lines, separator) if source.suffix in (".csv", ".tsv") else tuple(lines)


def _names_in_json(source: Source) -> tuple[str, ...] | None:
    tree = parse_json(source)[0][0]
    if isinstance(tree, Mapping):
        keys = [key for key in tree if column_names.is_name_list(key) or key == "labels"]
        if not keys and (is_model_config(source) or "model_type" in tree):
            return UNNAMED_PAIR
        tree = tree[min(keys, key=lambda key: key != "id2label")] if keys else tree
    return listed_names(tree) if isinstance(tree, Mapping) or is_sequence(tree) else None


def _is_whole(cell: str) -> bool:
    return cell.removesuffix(".0").isdecimal()


def _counts_up(cells: Sequence[str]) -> bool:
    """Return whether the cells below the first row, which may be a heading, number the rows."""
    numbers = [cell.removesuffix(".0") for cell in cells]
    return any(numbers == [str(row + start) for row in range(len(cells))] for start in (0, 1, 2))


def _without_other_columns(rows: list[list[str]]) -> list[list[str]]:
    """Reduce a table with headings such as "id,name,remarks" to its numbers and names. Leave any other unchanged."""
    headings, *body = rows
    places = [place for place, cell in enumerate(headings) if column_names.words(cell) in NAME_HEADINGS and place]
    is_numbered = not _is_whole(headings[0]) and _counts_up([row[0] for row in body])
    if len(places) != 1 or not is_numbered or any(len(row) != len(headings) for row in body):
        return rows
    others = [column for place, column in enumerate(zip(*rows, strict=True)) if place not in (0, *places)]
    may_be_predictions = any(column_names.has_role(column[0]) or any(map(looks_numeric, column)) for column in others)
    return rows if may_be_predictions else [[row[0], row[places[0]]] for row in rows]


def _names_in_table(lines: list[str], separator: str) -> tuple[str, ...]:
    """Read a table with one column of names. It may have a heading, and a column that numbers the names."""
    cells = ([cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator))
    rows = [row for row in cells if any(row)]
    if not rows:
        return ()
    while all(len(row) > 1 and not row[-1] for row in rows):  # as spreadsheets pad them
        rows = [row[:-1] for row in rows]
    rows = _without_other_columns(rows)
    if all(len(row) == 2 for row in rows):
        left, right = zip(*rows, strict=True)
        if _counts_up(left[1:]):
            return right if _is_whole(left[0]) else right[1:]
        if _counts_up(right[1:]) and len(set(left)) == len(left):  # "Diabetes,1" and "Diabetes,2" are whole names
            return left if left[0] and _is_whole(right[0]) else left[1:]
    first, *rest = [row[0] for row in rows] if all(len(row) == 1 for row in rows) else lines
    is_pandas_default = first == "0" and not any(name.isdecimal() for name in rest)
    is_heading = bool(column_names.words(first)) and set(column_names.words(first)) <= HEADINGS
    return tuple(rest) if is_heading or is_pandas_default else HeadedNames((first, *rest))
