"""From raw columns to fields: numbers written as text, and lists or dictionaries inside cells."""

import ast
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cutline import limits
from cutline.arrays import Array, as_array, is_sequence, is_tensor, objects, unbatched
from cutline.data.sparse_matrix import Sparse
from cutline.data.tags import TAG
from cutline.data.truth import BLANK, is_number
from cutline.errors import InputError
from cutline.phrases import quoted
from cutline.reading import column_names
from cutline.reading.table import Field, is_span
from cutline.rule.names import value_text

NUMBER = re.compile(r"[+\-\u2212]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?\s?%?|[+-]?inf(inity)?", re.IGNORECASE)
GROUPED = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+\.\d+|-?[1-9]\d{0,2}(\.\d{3})+,\d+")
JOINED = re.compile(r"\d+(,[1-9]\d*)+")  # label numbers, which can look like a decimal comma
JOINED_CODES = re.compile(r"\d{2,}\.\d+([ ,;|]+\w[\w.]+)+")
PADDED = re.compile(r"0\d+|\d{16,}")  # reading these as numbers would change them
WRAPPER = re.compile(r"\b(?:np\.\w+|tensor|array)\(([^()]*?)(?:,\s*(?:dtype|device|grad_fn)=[^()]*)?\)")
SPARK_VECTOR = {"type", "size", "indices", "values"}
QUOTED = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)\"""")


def looks_numeric(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or GROUPED.fullmatch(cell))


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
        yield Field(name, _plain_numbers(array), named=named, exact=_whole_numbers_with_gaps(name, array))
    else:
        yield from _from_text(name, pd.Series([_as_text(cell) for cell in array], dtype="str"), named)


def _as_text(cell: Any) -> str:
    text = cell if isinstance(cell, str) else value_text(cell)
    return text if text.isascii() else text.encode(errors="replace").decode()  # JSON can hold half a character


def _plain_numbers(cells: Array) -> Any:
    whole = all(isinstance(cell, int) for cell in cells)
    try:
        return cells.astype(np.int64 if whole else np.float64)
    except OverflowError:
        return pd.Series([value_text(cell) for cell in cells], dtype="str")


def _whole_numbers_with_gaps(name: str, cells: Array) -> Any:
    """Ids that floats would change."""
    present = [cell for cell in cells if cell is not None]
    if len(present) == len(cells) or not all(type(cell) is int and abs(cell) < 2**63 for cell in present):
        return None
    return pd.Series(cells, dtype="Int64") if is_exact_id(name, max(map(abs, present), default=0)) else None


def is_exact_id(name: str, largest: int) -> bool:
    return column_names.is_id(name) or column_names.is_index(name) or largest > 2**53


def _from_cells(cells: Any) -> Array:
    first: Any = next((cell for cell in cells if cell is not None), None)
    if is_tensor(first) or isinstance(first, np.ndarray):
        array = as_array(cells)
        return unbatched(array) if is_tensor(first) and first.ndim == 1 else array
    return objects(cells)


def _from_text(name: str, saved: Any, named: bool) -> Iterator[Field]:
    if name.lower() in column_names.TEXTS:  # offsets count from a text's very first character
        yield Field(name, saved.fillna(""), named=named)
        return
    text = saved.fillna("").str.strip()
    probe = text.iloc[:: max(1, len(text) // 500)].tolist()
    probe = [cell for cell in probe if cell.lower() not in BLANK] or text[text != ""].iloc[:500].tolist()
    if column_names.is_id(name):
        yield Field(name, text, named=named, exact=saved)
    elif not probe or _are_label_codes(name, probe, named):
        yield Field(name, text, named=named)
    elif (parsed := _parsed_cells(name, text, probe)) is not None:
        yield from fields_of(name, parsed, named)
    elif any(" O " in f" {cell} " and " " in cell for cell in probe) and all(
        map(TAG.fullmatch, " ".join(probe).split())
    ):
        yield Field(name, objects(text.str.split().tolist()), named=named)
    elif sum(map(looks_numeric, probe)) > len(probe) / 2 and not any(map(PADDED.fullmatch, probe)):
        yield Field(name, _numbers_or_text(text, probe), named=named, written=saved if could_be_a_key(name) else None)
    else:
        yield Field(name, text, named=named, written=saved)


def could_be_a_key(name: str) -> bool:
    return not column_names.has(name, column_names.TELLING)


def _are_label_codes(name: str, probe: list[str], named: bool) -> bool:
    """Labels that only look like decimals: the numbers 3,17 or the codes 401.9;250.00."""
    is_named = named and column_names.says_truth(name)
    could_be_truth = is_named or (not named and 4 * sum(map(str.isdecimal, probe)) > len(probe))
    are_numbers = could_be_truth and any(map(JOINED.fullmatch, probe)) and not any(",0" in cell for cell in probe)
    return are_numbers or (is_named and any(map(JOINED_CODES.fullmatch, probe)))


def _parsed_cells(name: str, text: Any, probe: list[str]) -> Array | None:
    if sum(map(_looks_nested, probe)) <= 0.8 * len(probe):
        return None
    try:
        return objects([_parse(cell, name, row) for row, cell in enumerate(text.tolist())])
    except InputError:
        if column_names.has_role(name):
            raise
        return None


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
        yield Field(name, _matrix_if_even(cells, may_be_codes=column_names.says_truth(name)), named=named)


def _unwrapped(cell: Any) -> Any:
    """Plain Python for a cell. A pipeline wraps one text's answers in a second list, or gives the top one bare."""
    if isinstance(cell, dict) and {"type", "values"} <= cell.keys() <= SPARK_VECTOR:
        return _spark_vector(cell)
    if isinstance(cell, np.ndarray | set | frozenset):
        cell = cell.tolist() if isinstance(cell, np.ndarray) else sorted(cell, key=str)
    if isinstance(cell, list) and len(cell) == 1 and isinstance(cell[0], list) and cell[0] and not is_span(cell[0]):
        return cell[0] if isinstance(cell[0][0], dict) else cell
    return [cell] if isinstance(cell, dict) and len(cell) == 2 and _label_and_score(cell) else cell


def _spark_vector(cell: dict[str, Any]) -> list[float]:
    """Type 1 is dense. Type 0 lists only the entries that are not 0."""
    if cell["type"] != 0:
        return list(cell["values"])
    limits.check_labels(cell["size"])
    vector = np.zeros(cell["size"])
    vector[list(cell["indices"])] = cell["values"]
    return list(vector.tolist())


def _label_and_score(item: Any) -> tuple[str, Any] | None:
    if isinstance(item, list | tuple) and len(item) == 2 and isinstance(item[0], str):
        return (item[0], item[1]) if isinstance(item[1], int | float) else None
    if not isinstance(item, dict) or is_span(item):
        return None
    score = next((key for key in item if column_names.has(str(key), column_names.SCORES)), None)
    label = next(
        (key for key in item if key != score and column_names.has(str(key), column_names.TRUTH | {"name", "target"})),
        None,
    )
    if score is None or label is None or not isinstance(item[score], int | float) or is_sequence(item[label]):
        return None
    return value_text(item[label]), item[score]


def _matrix_if_even(cells: Array, may_be_codes: bool) -> Array:
    first: Any = next((cell for cell in cells if is_sequence(cell)), ())
    number = r"[01](\.\d+)?" if may_be_codes else r"[01]|-?\d+\.\d+(e-?\d+)?"
    spelled_out = all(isinstance(item, str) and re.fullmatch(number, item) for item in first)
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
    if flat and not all(column_names.has_role(str(key)) for key in keys):
        yield replace(keyed(name, records), named=named)
        return
    limits.check_cells(len(records), len(keys), limits.RECORD_CELLS)
    for key in keys:
        yield from fields_of(f"{name}.{key}" if named else str(key), [record.get(key) for record in records])


def keyed(name: str, records: Iterable[Mapping[Any, Any]], sparse: bool = False) -> Field:
    """A matrix from one {label: number} a row, with the labels sorted by name. It is sparse if rows lack labels."""
    records = list(records)
    rows = [{str(key): value for key, value in record.items() if value is not None} for record in records]
    keys = sorted_labels({key for row in rows for key in row})
    limits.check_labels(len(keys))
    try:
        values = np.array([value for row in rows for value in row.values()], np.float64)
    except (ValueError, TypeError, OverflowError):
        raise InputError(f"column {quoted(name)} pairs a label with something that is no number. Correct it.") from None
    places = {key: at for at, key in enumerate(keys)}
    owners = np.repeat(np.arange(len(rows)), [len(row) for row in rows])
    matrix = Sparse.of((len(rows), len(keys)), owners, np.array([places[k] for row in rows for k in row], int), values)
    # A stray null among full rows is a fault, not a score that was too low to save.
    if sparse or len(values) < 0.95 * matrix.size or sum(map(len, records)) < matrix.size:
        return Field(name, matrix, keys=tuple(keys), is_sorted=True)
    is_steady = all(list(row) == list(rows[0]) for row in rows)
    return Field(
        name, np.asarray(matrix), keys=tuple(keys), is_sorted=True, order=tuple(rows[0]) if is_steady else None
    )


def sorted_labels(labels: Collection[str]) -> list[str]:
    return sorted(labels, key=int if all(label.isdecimal() and len(label) < 19 for label in labels) else str)
