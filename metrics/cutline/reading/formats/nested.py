"""Tables from nested lists and dictionaries, as JSON files and torch.save hold them."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cutline import limits
from cutline.arrays import as_array, is_sequence, is_tensor
from cutline.errors import InputError
from cutline.progress import report
from cutline.reading import column_names
from cutline.reading.column_names import has_role
from cutline.reading.formats.cells import fields_of, keyed
from cutline.reading.source import Source
from cutline.reading.table import Field, Table
from cutline.rule.names import value_text

STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')
SPACE = re.compile(r"\s*")


def too_deep() -> InputError:
    return InputError(f"it is nested more than the limit of {limits.NESTING} levels deep. Save flat rows instead.")


def parse_json(source: Source) -> tuple[list[Any], bool]:
    """The file's values, and whether it is JSON Lines."""
    text = source.text()
    codes = np.frombuffer(re.sub(r"[^\[\]{}]+", "", STRING.sub("", text[: 2**24])).encode(), np.uint8)
    if len(codes) and np.cumsum(np.where(codes & 2, 1, -1)).max() > limits.NESTING:
        raise too_deep()
    decoder, at = json.JSONDecoder(), 0
    values: list[Any] = []
    while (space := SPACE.match(text, at)) and space.end() < len(text):
        try:
            value, at = decoder.raw_decode(text, space.end())
        except RecursionError:
            raise too_deep() from None
        except ValueError as error:
            place = f"line {error.lineno}, column {error.colno}: {error.msg}" if hasattr(error, "lineno") else error  # type: ignore[attr-defined]
            raise InputError(f"this JSON is damaged or cut off ({place}). Correct it, or save it again.") from None
        values.append(value)
        if len(values) % 5000 == 0:
            report(f"Reading {source.name}", at / len(text))
    if not values:
        raise InputError("the file is empty.")
    return values, len(values) > 1 or (source.suffix in (".jsonl", ".ndjson") and not _is_records(values[0]))


def read_json(source: Source) -> list[Table]:
    values, lines = parse_json(source)
    return from_tree(values if lines else values[0])


def _is_records(value: Any) -> bool:
    return isinstance(value, list | tuple) and bool(value) and all(isinstance(row, Mapping) for row in value)


def as_records(rows: Any) -> Any:
    """spaCy's (text, annotations) pairs as records; any other rows as they are."""
    paired = rows and all(isinstance(row, list) and list(map(type, row)) == [str, dict] for row in rows)
    return [{"text": text, **annotations} for text, annotations in rows] if paired else rows


def _is_array(value: Any) -> bool:
    return is_tensor(value) or isinstance(value, np.ndarray)


def from_tree(tree: Any) -> list[Table]:
    """One table; or several, where a dictionary holds parts such as 'validation' and 'test'."""
    try:
        if not isinstance(tree, Mapping):
            return [Table.of(_from_list(tree))]
        parts = {str(key): value for key, value in tree.items() if _is_records(value) and len(value[0]) > 1}
        if parts and all(any(has_role(str(key)) or key == "text" for key in rows[0]) for rows in parts.values()):
            names = _names_in(tree)
            return [Table.of(_from_records(rows), names=names, title=key) for key, rows in parts.items()]
        return [_from_mapping(tree)]
    except RecursionError:
        raise too_deep() from None


def _from_list(tree: Any) -> Iterator[Field]:
    if not is_sequence(tree) or (_is_array(tree) and not tree.ndim):
        raise InputError("it holds a single value, not rows of scores.")
    if _is_array(tree):
        return fields_of("array", tree, named=False)
    if _is_records(tree := as_records(tree)):
        return _from_records(tree)
    first = tree[0] if len(tree) else None
    if isinstance(first, tuple | list) and 1 < len(first) < 5 and all(map(_is_array, first)):
        pair_of_lists = len(tree) == 2 and len({(str(part.dtype), tuple(part.shape[1:])) for part in first}) == 1
        tree = tuple(tree) if pair_of_lists else tuple(map(list, zip(*tree, strict=False)))  # else batches of pairs
    elif isinstance(tree, list) and not (len(tree) in (2, 3) and _unlike(tree)):
        return fields_of("array", tree, named=False)
    held = [(at, part) for at, part in enumerate(tree) if is_sequence(part)]
    return (one for at, part in held for one in fields_of(f"item {at + 1}", part, named=False))


def _unlike(parts: list[Any]) -> bool:
    """Whether a short list is scores beside truth, rather than batches or rows of one thing."""
    if not all(part.ndim if _is_array(part) else isinstance(part, list) and len(part) > 9 for part in parts[:2]):
        return False
    first, second = (next(fields_of("", part)) for part in parts[:2])
    return len(first) == len(second) and (first.content == "fractions") != (second.content == "fractions")


def _from_records(records: Any) -> Iterator[Field]:
    keys = dict.fromkeys(key for record in records for key in record)
    limits.check_columns(len(keys))
    sparse = sum(map(len, records)) < len(records) * len(keys) and not any(has_role(str(key)) for key in keys)
    if sparse and all(isinstance(value, float) for record in records for value in record.values()):
        yield replace(keyed("scores", records), named=False)
        return
    limits.check_cells(len(records), len(keys), limits.RECORD_CELLS)
    for key in keys:
        cells = [record.get(key) for record in records]
        if all(is_tensor(cell) and cell.ndim == 1 for cell in cells) and any(
            is_tensor(value) and value.ndim > 1 for value in records[0].values()
        ):  # these records are batches
            cells = [item for cell in cells for item in as_array(cell).tolist()]
        yield from fields_of(str(key), cells)


def listed_names(value: Any) -> tuple[str, ...] | None:
    """Label names from a list, an id2label or a label2id."""
    if isinstance(value, Mapping) and value:
        if all(str(key).isdecimal() for key in value):
            pairs = [(int(key), name) for key, name in value.items()]
        elif all(isinstance(number, int) for number in value.values()):
            pairs = [(number, name) for name, number in value.items()]
        else:
            return None
        numbers = sorted(number for number, _ in pairs)
        if numbers != list(range(numbers[0], numbers[0] + len(numbers))):
            raise InputError("the labels' numbers have gaps or repeats. Number them 0, 1, 2 in column order.")
        value = [name for _, name in sorted(pairs, key=lambda pair: pair[0])]
    if isinstance(value, np.ndarray):
        value = (value.astype(str) if value.dtype.kind == "S" else value).tolist()
    plain = isinstance(value, list | tuple) and all(isinstance(name, str | int | float) for name in value)
    return tuple(name if isinstance(name, str) else value_text(name) for name in value) if plain and value else None


def _names_in(tree: Mapping[Any, Any]) -> tuple[str, ...] | None:
    found = (listed_names(value) for key, value in tree.items() if column_names.is_name_list(str(key)))
    return next((names for names in found if names and len(set(names)) == len(names)), None)


def _from_mapping(tree: Mapping[Any, Any]) -> Table:
    if {"columns", "data"} <= set(tree) and all(isinstance(row, list) for row in tree["data"]):  # pandas: "split"
        return Table.of(_from_records([dict(zip(tree["columns"], row, strict=False)) for row in tree["data"]]))
    values = list(tree.values())
    if len(values) > 1 and all(isinstance(value, Mapping) for value in values):
        inner = list(values[0])
        if any(has_role(str(key)) for key in tree) and all(list(value) == inner for value in values):
            if not any(is_sequence(cell) for cell in values[0].values()) or all(str(k).isdecimal() for k in inner):
                columns = {key: list(value.values()) for key, value in tree.items()}  # pandas: "columns"
                return _from_mapping({"index" if str(inner[0]).isdecimal() else "id": inner, **columns})
        elif len(values) > 4 and not any(has_role(str(key)) for key in tree):  # one record for each id
            return Table.of([*fields_of("id", list(map(str, tree))), *_from_records(values)])
    if len(values) > 8 and not any(_is_array(value) or has_role(str(key)) for key, value in tree.items()):
        return Table.of([*fields_of("id", list(map(str, tree))), *fields_of("array", values, named=False)])
    names, facts = _names_in(tree), {}
    fields: list[Field] = []
    for key, value in _flattened(tree, ""):
        if not is_sequence(value) or (_is_array(value) and not value.ndim):
            facts[key] = value.item() if _is_array(value) else value
        elif not (names and column_names.is_name_list(key) and listed_names(value) == names):
            fields.extend(fields_of(key, value, named=not re.fullmatch(r"arr_\d+", key)))
    return Table.of(fields, names=names, facts=facts)


def _flattened(tree: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    if prefix.count(".") > limits.NESTING:
        raise too_deep()
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
