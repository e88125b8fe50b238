"""JSON and JSON Lines, and tables from any tree of lists and dictionaries, such as `torch.save` also stores."""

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
from cutline.reading.formats.cells import fields_of, matrix_from_dicts
from cutline.reading.source import Source
from cutline.reading.table import Field, Table
from cutline.rule.names import value_text

STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')
SPACE = re.compile(r"\s*")
TOO_DEEP = f"it is nested more than the limit of {limits.NESTING} levels deep. Save flat rows instead."


def read_json(source: Source) -> list[Table]:
    values, is_json_lines = parse_json(source)
    return from_tree(values if is_json_lines else values[0])


def parse_json(source: Source) -> tuple[list[Any], bool]:
    """Return the JSON values in a file, and whether it is JSON Lines. Any other JSON file has exactly one value."""
    text = source.text()
    _check_depth(text[: 2**24])
    decoder, offset = json.JSONDecoder(), 0
    values: list[Any] = []
    while (space := SPACE.match(text, offset)) and space.end() < len(text):
        try:
            value, offset = decoder.raw_decode(text, space.end())
        except RecursionError:
            raise InputError(TOO_DEEP) from None
        except ValueError as error:
            is_located = isinstance(error, json.JSONDecodeError)
            cause = f"line {error.lineno}, column {error.colno}: {error.msg}" if is_located else error  # type: ignore[attr-defined]
            raise InputError(f"this JSON is damaged or cut off ({cause}). Correct it, or save it again.") from None
        values.append(value)
        if len(values) % 5000 == 0:
            report(f"Reading {source.name}", offset / len(text))
    if not values:
        raise InputError("the file is empty.")
    return values, len(values) > 1 or (source.suffix in (".jsonl", ".ndjson") and not _is_records(values[0]))


def _check_depth(text: str) -> None:
    brackets = np.frombuffer(re.sub(r"[^\[\]{}]+", "", STRING.sub("", text)).encode(), np.uint8)
    opens = (brackets == ord("[")) | (brackets == ord("{"))
    if np.cumsum(np.where(opens, 1, -1)).max(initial=0) > limits.NESTING:
        raise InputError(TOO_DEEP)


def from_tree(tree: Any) -> list[Table]:
    """Return one table, or several if a dictionary holds parts such as "validation" and "test"."""
    try:
        if not isinstance(tree, Mapping):
            return [Table.of(_from_list(tree))]
        parts = {str(key): value for key, value in tree.items() if _is_records(value) and len(value[0]) > 1}
        if parts and all(_has_role_key(records[0]) or "text" in records[0] for records in parts.values()):
            names = _label_names_in(tree)
            return [Table.of(_from_records(records), names=names, title=title) for title, records in parts.items()]
        return [_from_mapping(tree)]
    except RecursionError:
        raise InputError(TOO_DEEP) from None


def as_records(rows: Any) -> Any:
    """Return spaCy's (text, annotations) pairs as dictionaries, and any other rows unchanged."""
    are_pairs = rows and all(isinstance(row, list) and list(map(type, row)) == [str, dict] for row in rows)
    return [{"text": text, **annotations} for text, annotations in rows] if are_pairs else rows


def _is_records(value: Any) -> bool:
    return isinstance(value, list | tuple) and bool(value) and all(isinstance(row, Mapping) for row in value)


def _is_array(value: Any) -> bool:
    return is_tensor(value) or isinstance(value, np.ndarray)


def _is_scalar(value: Any) -> bool:
    return not is_sequence(value) or (_is_array(value) and not value.ndim)


def _has_role_key(mapping: Mapping[Any, Any]) -> bool:
    return any(column_names.has_role(str(key)) for key in mapping)


def _from_list(tree: Any) -> Iterator[Field]:
    """Return the fields of an array, a list of records, a pair of scores and truth, or a list of such pairs."""
    if _is_scalar(tree):
        raise InputError("it holds a single value, not rows of scores.")
    if _is_array(tree):
        return fields_of("array", tree, named=False)
    if _is_records(tree := as_records(tree)):
        return _from_records(tree)
    first = tree[0] if len(tree) else None
    if isinstance(first, tuple | list) and 1 < len(first) < 5 and all(map(_is_array, first)):
        tree = _batches_by_field(tree)
    elif isinstance(tree, list) and not _is_scores_and_truth(tree):
        return fields_of("array", tree, named=False)
    parts = [(f"item {number}", part) for number, part in enumerate(tree, 1) if is_sequence(part)]
    return (field for name, part in parts for field in fields_of(name, part, named=False))


def _batches_by_field(tree: Any) -> Any:
    """Turn [(scores, truth), (scores, truth), ...] into [batches of scores, batches of truth].

    A `tree` that already has the second form is returned unchanged.
    """
    is_by_field = len(tree) == 2 and len({(str(part.dtype), tuple(part.shape[1:])) for part in tree[0]}) == 1
    return tree if is_by_field else [list(batches) for batches in zip(*tree, strict=False)]


def _is_scores_and_truth(parts: list[Any]) -> bool:
    """Return whether a short list holds scores beside truth, rather than batches or rows of one field."""
    are_columns = (part.ndim if _is_array(part) else isinstance(part, list) and len(part) > 9 for part in parts[:2])
    if len(parts) not in (2, 3) or not all(are_columns):
        return False
    first, second = (next(fields_of("", part)) for part in parts[:2])
    return len(first) == len(second) and first.has_fractions != second.has_fractions


def _from_records(records: Any) -> Iterator[Field]:
    """Yield a field for each key. If each record holds only some labels' scores, yield one sparse matrix instead."""
    keys = dict.fromkeys(key for record in records for key in record)
    limits.check_columns(len(keys))
    lack_labels = sum(map(len, records)) < len(records) * len(keys) and not _has_role_key(keys)
    if lack_labels and all(isinstance(value, float) for record in records for value in record.values()):
        yield replace(matrix_from_dicts("scores", records), named=False)
        return
    limits.check_cells(len(records), len(keys), limits.RECORD_CELLS)
    are_batches = bool(keys) and any(is_tensor(value) and value.ndim > 1 for value in records[0].values())
    for key in keys:
        cells = [record.get(key) for record in records]
        if are_batches and all(is_tensor(cell) and cell.ndim == 1 for cell in cells):
            cells = [item for cell in cells for item in as_array(cell).tolist()]
        yield from fields_of(str(key), cells)


def _from_mapping(tree: Mapping[Any, Any]) -> Table:
    """Return the table for one of pandas' JSON orientations, a dictionary by row id, or a dictionary of arrays."""
    if {"columns", "data"} <= set(tree) and all(isinstance(row, list) for row in tree["data"]):  # orient="split"
        return Table.of(_from_records([dict(zip(tree["columns"], row, strict=False)) for row in tree["data"]]))
    values = list(tree.values())
    are_mappings = len(values) > 1 and all(isinstance(value, Mapping) for value in values)
    if _has_role_key(tree):
        return _from_arrays(_as_lists_with_index(tree) if are_mappings else tree)
    if are_mappings and len(values) > 4:
        return Table.of([*fields_of("id", list(map(str, tree))), *_from_records(values)])
    if len(values) > 8 and not any(map(_is_array, values)):
        return Table.of([*fields_of("id", list(map(str, tree))), *fields_of("array", values, named=False)])
    return _from_arrays(tree)


def _as_lists_with_index(tree: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """Turn pandas' {column: {index: cell}} into {column: cells}. Other nested dictionaries are returned unchanged."""
    first = next(iter(tree.values()))
    index = list(first)
    is_an_index = not any(map(is_sequence, first.values())) or all(str(key).isdecimal() for key in index)
    if not is_an_index or any(list(column) != index for column in tree.values()):
        return tree
    columns = {name: list(column.values()) for name, column in tree.items()}
    return {"index" if str(index[0]).isdecimal() else "id": index, **columns}


def _from_arrays(tree: Mapping[Any, Any]) -> Table:
    """Return a table with a field for each array in the dictionary. Single values become the table's facts."""
    names, facts = _label_names_in(tree), {}
    fields: list[Field] = []
    for key, value in _flatten(tree, ""):
        if _is_scalar(value):
            facts[key] = value.item() if _is_array(value) else value
        elif not (names and column_names.is_name_list(key) and listed_names(value) == names):
            fields.extend(fields_of(key, value, named=not re.fullmatch(r"arr_\d+", key)))
    return Table.of(fields, names=names, facts=facts)


def _flatten(tree: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    """Yield the leaves of nested dictionaries, under keys such as "val.logits"."""
    if prefix.count(".") > limits.NESTING:
        raise InputError(TOO_DEEP)
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _label_names_in(tree: Mapping[Any, Any]) -> tuple[str, ...] | None:
    lists = (listed_names(value) for key, value in tree.items() if column_names.is_name_list(str(key)))
    return next((names for names in lists if names and len(set(names)) == len(names)), None)


def listed_names(value: Any) -> tuple[str, ...] | None:
    """Return the label names in a list, an array, an id2label or a label2id, or None if `value` is none of these."""
    if isinstance(value, Mapping) and value:
        value = _names_by_number(value)
    if isinstance(value, np.ndarray):
        value = (value.astype(str) if value.dtype.kind == "S" else value).tolist()
    if not isinstance(value, list | tuple) or not all(isinstance(name, str | int | float) for name in value):
        return None
    return tuple(name if isinstance(name, str) else value_text(name) for name in value) or None


def _names_by_number(mapping: Mapping[Any, Any]) -> list[Any] | None:
    if all(str(key).isdecimal() for key in mapping):
        name_of = {int(number): name for number, name in mapping.items()}
    elif all(isinstance(number, int) for number in mapping.values()):
        name_of = {number: name for name, number in mapping.items()}
    else:
        return None
    numbers = range(min(name_of), min(name_of) + len(mapping))
    if name_of.keys() != set(numbers):
        raise InputError("the labels' numbers have gaps or repeats. Number them 0, 1, 2 in column order.")
    return [name_of[number] for number in numbers]
