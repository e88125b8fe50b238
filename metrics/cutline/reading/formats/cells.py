"""From raw columns to fields: numbers written as text, and lists or dictionaries inside cells."""

import ast
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cutline import limits
from cutline.arrays import Array, as_array, is_sequence, is_tensor, objects, unbatched
from cutline.core.tags import TAG
from cutline.core.truth import BLANK, is_number
from cutline.errors import InputError
from cutline.phrases import quoted
from cutline.reading import column_names
from cutline.reading.table import Field, is_span
from cutline.rule.names import spelled

NUMBER = re.compile(r"[+\-\u2212]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?\s?%?|[+-]?inf(inity)?", re.IGNORECASE)
GROUPED = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+\.\d+|-?[1-9]\d{0,2}(\.\d{3})+,\d+")
JOINED = re.compile(r"\d+(,[1-9]\d*)+")  # label numbers, which can look like a decimal comma
PADDED = re.compile(r"0\d+|\d{16,}")  # reading these as numbers would change them
WRAPPER = re.compile(r"\b(?:np\.\w+|tensor|array)\(([^()]*?)(?:,\s*(?:dtype|device|grad_fn)=[^()]*)?\)")
QUOTED = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)\"""")


def looks_numeric(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or GROUPED.fullmatch(cell))


def has_role(name: str) -> bool:
    return column_names.says_scores(name) or column_names.truth_strength(name) > 0


def fields_of(name: str, values: Any, named: bool = True) -> Iterator[Field]:
    """The field for one column; several if its cells are records."""
    if isinstance(values, pd.Series) and isinstance(values.dtype, pd.StringDtype):
        yield from _from_text(name, values, named)
        return
    array = _from_cells(values) if isinstance(values, list | tuple) else as_array(values)
    if array.ndim == 2 and array.shape[1] == 1 and array.dtype.kind != "O":
        array = array[:, 0]
    if array.dtype.kind in "biuf":
        stacked = array.ndim == 2 and isinstance(values, list | tuple) and is_tensor(values[0]) and values[0].ndim == 1
        yield Field(name, array, named=named, stacked=stacked)
    elif array.ndim > 1:
        yield Field(name, objects(array.astype(str).tolist()), named=named)
    elif array.dtype == object and any(isinstance(cell, Mapping) or is_sequence(cell) for cell in array[:5000]):
        yield from _from_nested(name, array, named)
    elif array.dtype == object and all(cell is None or isinstance(cell, int | float) for cell in array):
        yield Field(name, _plain_numbers(array), named=named)
    else:
        yield from _from_text(name, pd.Series([_as_text(cell) for cell in array], dtype="str"), named)


def _as_text(cell: Any) -> str:
    text = cell if isinstance(cell, str) else spelled(cell)
    return text if text.isascii() else text.encode(errors="replace").decode()  # JSON can hold half a character


def _plain_numbers(cells: Array) -> Any:
    whole = all(isinstance(cell, int) for cell in cells)
    try:
        return cells.astype(np.int64 if whole else np.float64)
    except OverflowError:
        return pd.Series([spelled(cell) for cell in cells], dtype="str")


def _from_cells(cells: Any) -> Array:
    first: Any = next((cell for cell in cells if cell is not None), None)
    if is_tensor(first) or isinstance(first, np.ndarray):
        array = as_array(cells)
        return unbatched(array) if is_tensor(first) and first.ndim == 1 else array
    return objects(cells)


def _from_text(name: str, text: Any, named: bool) -> Iterator[Field]:
    if name.lower() in column_names.TEXTS:  # offsets count from a text's very first character
        yield Field(name, text.fillna(""), named=named)
        return
    text = text.fillna("").str.strip()
    probe = text.iloc[:: max(1, len(text) // 500)].tolist()
    probe = [cell for cell in probe if cell.lower() not in BLANK] or text[text != ""].iloc[:500].tolist()
    if probe and not column_names.is_id(name):
        if sum(map(_looks_nested, probe)) > 0.8 * len(probe):
            try:
                parsed = objects([_parse(cell, name, row) for row, cell in enumerate(text.tolist())])
            except InputError:
                if has_role(name):
                    raise
            else:
                yield from fields_of(name, parsed, named)
                return
        if any(" O " in f" {cell} " and " " in cell for cell in probe) and all(
            map(TAG.fullmatch, " ".join(probe).split())
        ):
            yield Field(name, objects(text.str.split().tolist()), named=named)
            return
        could_be_truth = column_names.truth_strength(name) > 0 or (
            not named and 4 * sum(map(str.isdecimal, probe)) > len(probe)
        )
        joined_labels = could_be_truth and any(map(JOINED.fullmatch, probe)) and not any(",0" in cell for cell in probe)
        if (
            sum(map(looks_numeric, probe)) > len(probe) / 2
            and not joined_labels
            and not any(map(PADDED.fullmatch, probe))
        ):
            yield Field(name, _numbers_or_text(text, probe), named=named)
            return
    yield Field(name, text, named=named)


def _numbers_or_text(text: Any, probe: list[str]) -> Any:
    """Numbers; or, if some cell is no number, text in which that cell is the only odd one."""
    plain = text.str.replace("\u2212", "-")
    grouping = "," if any(re.search(r",\d{3}\.", cell) for cell in probe) else ""
    if grouping or any(re.search(r"\.\d{3},", cell) for cell in probe):
        plain = plain.str.replace(grouping or ".", "")
    plain = plain.str.replace(",", ".")
    percent = plain.str.endswith("%")
    if percent.any():  # moving the exponent keeps the decimal value exact, as dividing would not
        plain = plain.where(~percent, plain.str.rstrip("% \xa0") + "e-2")
    plain = plain.where(~plain.str.lower().isin(BLANK - {"-100"}), "nan")
    try:
        return plain.astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan)
    except ValueError:
        return plain.where(plain.str.fullmatch(r"[+-]?[\d.]+([eE][+-]?\d+)?"), text)


def _looks_nested(cell: str) -> bool:
    bare = re.fullmatch(r"(-?\d*\.\d+(e[+-]?\d+)?[ ,;|]+)+-?\d*\.\d+(e[+-]?\d+)?", cell[:2000].rstrip(" ,;|.e+-"))
    return bool(bare) or cell.startswith(("tensor(", "array(", "np.")) or cell[0] + cell[-1] in ("[]", "{}", "()")


def _parse(cell: str, name: str, row: int) -> Any:
    """A list or dictionary as JSON, Python, NumPy or torch prints it. Nothing is executed."""
    if cell.lower() in BLANK or cell == "set()":
        return None
    for _ in range(2):
        cell = WRAPPER.sub(r"\1", cell) if "(" in cell else cell
    place = f"row {row + 1} of column {quoted(name)}"
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        pass
    inner = cell[1:-1] if cell[:1] in "[({" else cell
    if not re.search(r"[\[({:]", QUOTED.sub("", inner)):
        if QUOTED.search(inner):
            return [re.sub(r"\\(.)", r"\1", first or second) for first, second in QUOTED.findall(inner)]
        if "..." in inner:
            raise InputError(f"{place} was shortened with '...' when it was printed. Save it with .tolist().")
        parts = [part for part in re.split(r"[\s,;|]+", inner) if part]
        if all(is_number(part) or part in ("nan", "True", "False") for part in parts):
            return [float({"True": 1, "False": 0}.get(part, part)) for part in parts]
        return [part.strip() for part in inner.split(",")]
    try:
        return ast.literal_eval(cell[: 2**20])
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise InputError(f"{place} is not a whole list or dictionary: {quoted(cell)}. Correct it.") from None


def _from_nested(name: str, cells: Array, named: bool) -> Iterator[Field]:
    cells = objects([_unwrapped(cell) for cell in cells])
    filled = [cell for cell in cells if isinstance(cell, Mapping) or (is_sequence(cell) and len(cell))]
    if filled and all(isinstance(cell, Mapping) for cell in filled):
        yield from _from_mappings(name, cells, named)
    elif filled and all(is_sequence(cell) and all(map(_label_and_score, cell)) for cell in filled):
        pairs = [dict(filter(None, map(_label_and_score, cell))) if is_sequence(cell) else {} for cell in cells]
        yield replace(keyed(name, pairs), named=named)
    else:
        yield Field(name, _matrix_if_even(cells), named=named)


def _unwrapped(cell: Any) -> Any:
    """Plain Python for a cell. A pipeline wraps one text's answers in a second list, or gives the top one bare."""
    if isinstance(cell, np.ndarray | set | frozenset):
        cell = cell.tolist() if isinstance(cell, np.ndarray) else sorted(cell, key=str)
    if isinstance(cell, list) and len(cell) == 1 and isinstance(cell[0], list) and cell[0] and not is_span(cell[0]):
        return cell[0] if isinstance(cell[0][0], dict) else cell
    return [cell] if isinstance(cell, dict) and len(cell) == 2 and _label_and_score(cell) else cell


def _label_and_score(item: Any) -> tuple[str, Any] | None:
    if isinstance(item, list | tuple) and len(item) == 2 and isinstance(item[0], str):
        return (item[0], item[1]) if isinstance(item[1], int | float) else None
    if not isinstance(item, dict) or is_span(item):
        return None
    score = next((key for key in item if column_names.has(str(key), column_names.SCORES)), None)
    label = next(
        (key for key in item if key != score and column_names.has(str(key), column_names.TRUTH | {"name"})), None
    )
    if score is None or label is None or not isinstance(item[score], int | float) or is_sequence(item[label]):
        return None
    return spelled(item[label]), item[score]


def _matrix_if_even(cells: Array) -> Array:
    first: Any = next((cell for cell in cells if is_sequence(cell)), ())
    spelled_out = all(isinstance(item, str) and re.fullmatch(r"[01]|-?\d+\.\d+(e-?\d+)?", item) for item in first)
    if len(first) and (not isinstance(first[0], str | dict) or (spelled_out and len(first) > 1)):
        limits.check_cells(len(cells), len(first))
        try:
            matrix = np.array(cells.tolist())
            if matrix.dtype == object or spelled_out:
                matrix = matrix.astype(np.float64)
            if matrix.dtype.kind in "biuf":
                return matrix[:, 0] if matrix.shape[1:] == (1,) and matrix.dtype.kind == "f" else matrix
        except (ValueError, TypeError, OverflowError):
            pass
    return cells


def _from_mappings(name: str, cells: Array, named: bool) -> Iterator[Field]:
    records = [cell if isinstance(cell, Mapping) else {} for cell in cells]
    keys = dict.fromkeys(key for record in records for key in record)
    flat = all(value is None or isinstance(value, int | float) for record in records for value in record.values())
    if flat and not all(has_role(str(key)) for key in keys):
        yield replace(keyed(name, records), named=named)
        return
    limits.check_cells(len(records), 8 * len(keys))
    for key in keys:
        yield from fields_of(f"{name}.{key}" if named else str(key), [record.get(key) for record in records])


def keyed(name: str, records: Iterable[Mapping[Any, Any]]) -> Field:
    """A matrix from one {label: number} a row, with the labels sorted by name."""
    records = list(records)
    rows = [{str(key): value for key, value in record.items() if value is not None} for record in records]
    found = {key for row in rows for key in row}
    keys = sorted(found, key=int if all(key.isdecimal() and len(key) < 19 for key in found) else str)
    limits.check_shape(len(rows), len(keys))
    places = {key: at for at, key in enumerate(keys)}
    matrix = np.full((len(rows), len(keys)), np.nan)
    sizes = [len(row) for row in rows]
    try:
        values = np.array([value for row in rows for value in row.values()], np.float64)
    except (ValueError, TypeError, OverflowError):
        raise InputError(f"column {quoted(name)} pairs a label with something that is no number. Correct it.") from None
    owners = np.repeat(np.arange(len(rows)), sizes)
    # A stray null among full rows is a fault, not a score that was too low to save.
    sparse = len(values) < 0.95 * matrix.size or sum(map(len, records)) < matrix.size
    if sparse and np.isnan(values).any():
        raise InputError(f"row {owners[np.isnan(values)][0] + 1} of {quoted(name)} has a NaN. Score it again.")
    matrix[owners, np.array([places[key] for row in rows for key in row], np.int64)] = values
    steady = not sparse and all(list(row) == list(rows[0]) for row in rows)
    return Field(name, matrix, keys=tuple(keys), sparse=sparse, order=tuple(rows[0]) if steady else None)
