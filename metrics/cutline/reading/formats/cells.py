"""Convert one column of a file to `Field` objects (see table.py).

Text that holds a number, a list or a dictionary is parsed. In this module, a "cell" is one entry of the column.
"""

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
from cutline.data.tags import PADDING, TAG
from cutline.data.truth import BLANK, is_number
from cutline.errors import InputError
from cutline.phrases import quoted
from cutline.reading import column_names
from cutline.reading.column_names import has_word
from cutline.reading.table import Field, has_items, is_span
from cutline.rule.names import value_text

NUMBER = re.compile(r"[+\-\u2212]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?\s?%?|[+-]?inf(inity)?", re.IGNORECASE)
WITH_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+\.\d+|-?[1-9]\d{0,2}(\.\d{3})+,\d+")  # 1,234.5 or 1.234,5
JOINED_NUMBERS = re.compile(r"\d+(,[1-9]\d*)+")  # label numbers such as 3,17, which look like a decimal comma
JOINED_CODES = re.compile(r"\d{2,}\.\d+([ ,;|]+\w[\w.]+)+")  # 401.9;250.00
JOINED_DECIMALS = re.compile(r"(-?\d*\.\d+(e[+-]?\d+)?[ ,;|]+)+-?\d*\.\d+(e[+-]?\d+)?")  # 0.1 0.7 0.2
CHANGED_AS_NUMBER = re.compile(r"0\d+|\d{16,}")  # a leading zero or the last digits would be lost
CONSTRUCTOR = re.compile(r"\b(?:np\.\w+|tensor|array)\(([^()]*?)(?:,\s*(?:dtype|device|grad_fn)=[^()]*)?\)")
STRING_LITERAL = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)\"""")
SPARK_VECTOR_KEYS = {"type", "size", "indices", "values"}
LABEL_KEY_WORDS = column_names.TRUTH | {"name", "target"}
BOX_WORDS = column_names.vocabulary("box boxes bbox bboxes xyxy xywh")


def looks_numeric(cell: str) -> bool:
    """Return whether a cell is a number in any common spelling, such as 0,5 or 50% or 1,234.5."""
    return bool(NUMBER.fullmatch(cell) or WITH_THOUSANDS.fullmatch(cell))


def is_exact_id(name: str, largest: int) -> bool:
    """Return whether a column of whole numbers, with this largest value, must not be stored only as floats."""
    return column_names.is_id(name) or column_names.is_index(name) or largest > 2**53


def could_be_a_key(name: str) -> bool:
    """Return whether a column could identify the rows, because its name suggests no other role."""
    return not has_word(name, column_names.KNOWN_WORDS)


def sorted_labels(labels: Collection[str]) -> list[str]:
    """Sort label names: by value if all of them are whole numbers, and otherwise alphabetically."""
    return sorted(labels, key=int if all(label.isdecimal() and len(label) < 19 for label in labels) else str)


def fields_of(name: str, values: Any, named: bool = True) -> Iterator[Field]:
    """Yield the field for a list, an array, a tensor or a Series. If its cells are records, yield one for each key."""
    if isinstance(values, pd.Series) and isinstance(values.dtype, pd.StringDtype):
        yield from _from_text(name, values, named)
        return
    array = _list_as_array(values) if isinstance(values, list | tuple) else as_array(values)
    if array.ndim == 2 and array.shape[1] == 1 and array.dtype.kind != "O":
        array = array[:, 0]
    if array.dtype.kind in "biuf":
        stacked = array.ndim == 2 and isinstance(values, list | tuple) and is_tensor(values[0]) and values[0].ndim == 1
        yield Field(name, array, named=named, stacked=stacked)
    elif array.ndim > 1:
        yield Field(name, objects(array.astype(str).tolist()), named=named)
    else:
        yield from _from_objects(name, array, named)


def _list_as_array(cells: Any) -> Array:
    first: Any = next((cell for cell in cells if cell is not None), None)
    if is_tensor(first) or isinstance(first, np.ndarray):
        array = as_array(cells)
        return unbatched(array) if is_tensor(first) and first.ndim == 1 else array
    return objects(cells)


def _from_objects(name: str, cells: Array, named: bool) -> Iterator[Field]:
    """Yield the fields for a vector of strings or Python objects."""
    if cells.dtype == object and any(isinstance(cell, Mapping) or is_sequence(cell) for cell in cells[:5000]):
        yield from _from_nested(name, cells, named)
    elif cells.dtype == object and all(cell is None or isinstance(cell, int | float) for cell in cells):
        yield Field(name, _python_numbers_as_array(cells), named=named, exact=_exact_ids(name, cells))
    else:
        yield from _from_text(name, pd.Series([_as_text(cell) for cell in cells], dtype="str"), named)


def _as_text(cell: Any) -> str:
    text = cell if isinstance(cell, str) else value_text(cell)
    return text if text.isascii() else text.encode(errors="replace").decode()  # JSON can hold a lone surrogate


def _python_numbers_as_array(cells: Array) -> Any:
    are_whole = all(isinstance(cell, int) for cell in cells)
    try:
        return cells.astype(np.int64 if are_whole else np.float64)
    except OverflowError:
        return pd.Series([value_text(cell) for cell in cells], dtype="str")


def _exact_ids(name: str, cells: Array) -> Any:
    """Return whole-number ids with some missing values as nullable integers, since floats would change them.

    Return None for any other column.
    """
    present = [cell for cell in cells if cell is not None]
    if len(present) == len(cells) or not all(type(cell) is int and abs(cell) < 2**63 for cell in present):
        return None
    return pd.Series(cells, dtype="Int64") if is_exact_id(name, max(map(abs, present), default=0)) else None


def _from_text(name: str, written: Any, named: bool) -> Iterator[Field]:
    """Yield the fields for a Series of strings. A sample of its cells decides how all of them are parsed."""
    if name.lower() in column_names.TEXTS:  # not stripped, because span offsets count from the first character
        yield Field(name, written.fillna(""), named=named)
        return
    text = written.fillna("").str.strip()
    sample = text.iloc[:: max(1, len(text) // 500)].tolist()
    sample = [cell for cell in sample if cell.lower() not in BLANK] or text[text != ""].iloc[:500].tolist()
    if column_names.is_id(name):
        yield Field(name, text, named=named, exact=written)
    elif not sample or _are_label_codes(name, sample, named):
        yield Field(name, text, named=named)
    elif (parsed := _parse_nested_cells(name, text, sample)) is not None:
        yield from fields_of(name, parsed, named)
    elif _are_joined_tags(sample):
        yield Field(name, objects(text.str.split().tolist()), named=named)
    elif sum(map(looks_numeric, sample)) > len(sample) / 2 and not any(map(CHANGED_AS_NUMBER.fullmatch, sample)):
        yield Field(name, _parse_numbers(text, sample), named=named, written=written if could_be_a_key(name) else None)
    else:
        yield Field(name, text, named=named, written=written)


def _are_label_codes(name: str, sample: list[str], named: bool) -> bool:
    """Return whether the cells list labels that only look like decimals, such as 3,17 or 401.9;250.00."""
    is_named_truth = named and column_names.suggests_truth(name)
    could_be_truth = is_named_truth or (not named and 4 * sum(map(str.isdecimal, sample)) > len(sample))
    if could_be_truth and any(map(JOINED_NUMBERS.fullmatch, sample)) and not any(",0" in cell for cell in sample):
        return True
    return is_named_truth and any(map(JOINED_CODES.fullmatch, sample))


def _are_joined_tags(sample: list[str]) -> bool:
    """Return whether each cell holds the tags of a sentence, such as "B-PER O O"."""
    has_outside_tag = any(" O " in f" {cell} " and " " in cell for cell in sample)
    return has_outside_tag and all(map(TAG.fullmatch, " ".join(sample).split()))


def _parse_numbers(text: Any, sample: list[str]) -> Any:
    """Return the cells as floats. If one is not a number, return text instead, so that an error can quote that cell."""
    plain = text.str.replace("\u2212", "-")
    if any(re.search(r",\d{3}\.", cell) for cell in sample):
        plain = plain.str.replace(",", "")
    elif any(re.search(r"\.\d{3},", cell) for cell in sample):
        plain = plain.str.replace(".", "")
    plain = plain.str.replace(",", ".")
    is_percent = plain.str.endswith("%")
    if is_percent.any():  # an exponent keeps the decimal value exact, which dividing by 100 would not
        plain = plain.where(~is_percent, plain.str.rstrip("% \xa0") + "e-2")
    plain = plain.where(~plain.str.lower().isin(BLANK - {"-100"}), "nan")
    try:
        return plain.astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan)
    except ValueError:
        return plain.where(plain.str.fullmatch(r"[+-]?[\d.]+([eE][+-]?\d+)?"), text)


def _parse_nested_cells(name: str, text: Any, sample: list[str]) -> Array | None:
    """Return each cell as a list or a dictionary, or None if the column holds something else."""
    if sum(map(_looks_nested, sample)) <= 0.8 * len(sample):
        return None
    try:
        return objects([_parse_nested(cell, name, row) for row, cell in enumerate(text.tolist())])
    except InputError:
        if column_names.has_role(name):
            raise
        return None


def _looks_nested(cell: str) -> bool:
    if cell[0] == "[" and PADDING.match(cell):  # a tag such as [PAD] is no list
        return False
    is_enclosed = cell.startswith(("tensor(", "array(", "np.")) or cell[0] + cell[-1] in ("[]", "{}", "()")
    return is_enclosed or bool(JOINED_DECIMALS.fullmatch(cell[:2000].rstrip(" ,;|.e+-")))


def _parse_nested(cell: str, name: str, row: int) -> Any:
    """Parse a list or a dictionary as JSON, Python, NumPy or torch prints it. Nothing is executed."""
    if cell.lower() in BLANK or cell == "set()":
        return None
    for _ in range(2):  # one constructor may be inside another
        cell = CONSTRUCTOR.sub(r"\1", cell) if "(" in cell else cell
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        pass
    place = f"row {row + 1} of column {quoted(name)}"
    inner = cell[1:-1] if cell[:1] in "[({" else cell
    if not re.search(r"[\[({:]", STRING_LITERAL.sub("", inner)):
        return _parse_flat_list(inner, place)
    try:
        return ast.literal_eval(cell[: 2**20])
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise InputError(f"{place} is not a whole list or dictionary: {quoted(cell)}. Correct it.") from None


def _parse_flat_list(items: str, place: str) -> list[Any]:
    """Parse the text between a list's brackets, which holds quoted strings, numbers or bare words."""
    if STRING_LITERAL.search(items):
        return [re.sub(r"\\(.)", r"\1", single or double) for single, double in STRING_LITERAL.findall(items)]
    if "..." in items:
        raise InputError(f"{place} was shortened with '...' when it was printed. Save it with .tolist().")
    parts = [part for part in re.split(r"[\s,;|]+", items) if part]
    if all(is_number(part) or part in ("nan", "True", "False") for part in parts):
        return [float({"True": 1, "False": 0}.get(part, part)) for part in parts]
    return [part.strip() for part in items.split(",")]


def _from_nested(name: str, cells: Array, named: bool) -> Iterator[Field]:
    """Yield the fields for a vector of lists or dictionaries."""
    cells = objects([_normalize_cell(cell) for cell in cells])
    filled = [cell for cell in cells if isinstance(cell, Mapping) or has_items(cell)]
    if filled and all(isinstance(cell, Mapping) for cell in filled):
        yield from _from_mappings(name, cells, named)
    elif filled and all(map(_scores_its_labels, filled)):
        rows = [dict(filter(None, map(_label_and_score, cell))) if is_sequence(cell) else {} for cell in cells]
        yield replace(matrix_from_dicts(name, rows), named=named)
    else:
        yield Field(name, _matrix_if_rectangular(cells, may_be_codes=column_names.suggests_truth(name)), named=named)


def _normalize_cell(cell: Any) -> Any:
    """Return a cell as plain Python. A pipeline's output becomes one flat list of its {label, score} records."""
    if isinstance(cell, dict) and {"type", "values"} <= cell.keys() <= SPARK_VECTOR_KEYS:
        return _spark_vector(cell)
    if isinstance(cell, np.ndarray | set | frozenset):
        cell = cell.tolist() if isinstance(cell, np.ndarray) else sorted(cell, key=str)
    if isinstance(cell, list) and len(cell) == 1 and isinstance(cell[0], list) and cell[0] and not is_span(cell[0]):
        return cell[0] if isinstance(cell[0][0], dict) else cell
    return [cell] if isinstance(cell, dict) and len(cell) == 2 and _label_and_score(cell) else cell


def _spark_vector(cell: dict[str, Any]) -> list[float]:
    """Return a Spark ML vector as a list. Its type is 1 if it is dense, and 0 if it omits its zeros."""
    if cell["type"] != 0:
        return list(cell["values"])
    limits.check_labels(cell["size"])
    vector = np.zeros(cell["size"])
    vector[list(cell["indices"])] = cell["values"]
    return list(vector.tolist())


def _label_and_score(item: Any) -> tuple[str, Any] | None:
    """Return ("joy", 0.9) for ["joy", 0.9] or {"label": "joy", "score": 0.9}, and None for anything else."""
    if isinstance(item, list | tuple) and len(item) == 2 and isinstance(item[0], str):
        return (item[0], item[1]) if isinstance(item[1], int | float) else None
    if not isinstance(item, dict) or is_span(item):
        return None
    score = next((key for key in item if has_word(str(key), column_names.SCORES)), None)
    label = next((key for key in item if key != score and has_word(str(key), LABEL_KEY_WORDS)), None)
    if score is None or label is None or not isinstance(item[score], int | float) or is_sequence(item[label]):
        return None
    return value_text(item[label]), item[score]


def is_detection(item: Any) -> bool:
    """Return whether `item` is a record of a box with its label and its score."""
    return isinstance(item, dict) and not BOX_WORDS.isdisjoint(item) and _label_and_score(item) is not None


def _scores_its_labels(cell: Any) -> bool:
    """Return whether a cell lists labels with a score for each. A detector may give one label several scores."""
    if not is_sequence(cell):
        return False
    pairs = list(filter(None, map(_label_and_score, cell)))
    return len(pairs) == len(cell) and (len(dict(pairs)) == len(pairs) or not any(map(is_detection, cell)))


def _matrix_if_rectangular(cells: Array, may_be_codes: bool) -> Array:
    """Return equally long lists of numbers as an array of shape (rows, length), and any other lists unchanged.

    Strings such as "0.5" count as numbers. With `may_be_codes`, a string such as "401.9" is a label instead.
    """
    first: Any = next(filter(is_sequence, cells), ())
    number = r"[01](\.\d+)?" if may_be_codes else r"[01]|-?\d+\.\d+(e-?\d+)?"
    are_quoted_numbers = all(isinstance(item, str) and re.fullmatch(number, item) for item in first)
    if len(first) and (not isinstance(first[0], str | dict) or (are_quoted_numbers and len(first) > 1)):
        limits.check_cells(len(cells), len(first))
        try:
            matrix = np.array(cells.tolist())
            if matrix.dtype == object or are_quoted_numbers:
                matrix = matrix.astype(np.float64)
            if matrix.dtype.kind in "biuf":
                return matrix[:, 0] if matrix.shape[1:] == (1,) and matrix.dtype.kind == "f" else matrix
        except (ValueError, TypeError, OverflowError):
            pass
    return cells


def _from_mappings(name: str, cells: Array, named: bool) -> Iterator[Field]:
    """Yield one matrix for dictionaries of {label: number}. For any other dictionaries, yield fields for each key."""
    records = [cell if isinstance(cell, Mapping) else {} for cell in cells]
    keys = dict.fromkeys(key for record in records for key in record)
    are_numbers = all(isinstance(value, int | float | None) for record in records for value in record.values())
    if are_numbers and not all(column_names.has_role(str(key)) for key in keys):
        yield replace(matrix_from_dicts(name, records), named=named)
        return
    limits.check_cells(len(records), len(keys), limits.RECORD_CELLS)
    for key in keys:
        yield from fields_of(f"{name}.{key}" if named else str(key), [record.get(key) for record in records])


def matrix_from_dicts(name: str, records: Iterable[Mapping[Any, Any]], sparse: bool = False) -> Field:
    """Return a field of shape (rows, labels) from one {label: number} for each row, with the labels sorted.

    The matrix is sparse if `sparse` is set or if some rows lack labels.
    """
    records = list(records)
    rows = [{str(label): value for label, value in record.items() if value is not None} for record in records]
    labels = tuple(sorted_labels({label for row in rows for label in row}))
    limits.check_labels(len(labels))
    matrix = _sparse_matrix(name, rows, labels)
    # A few nulls in otherwise full rows are missing values to be refused, not scores that were too low to save.
    if sparse or len(matrix.values) < 0.95 * matrix.size or sum(map(len, records)) < matrix.size:
        return Field(name, matrix, keys=labels, is_sorted=True)
    order = tuple(rows[0]) if rows and all(list(row) == list(rows[0]) for row in rows) else None
    return Field(name, np.asarray(matrix), keys=labels, is_sorted=True, order=order)


def _sparse_matrix(name: str, rows: list[dict[str, Any]], labels: tuple[str, ...]) -> Sparse:
    try:
        values = np.array([value for row in rows for value in row.values()], np.float64)
    except (ValueError, TypeError, OverflowError):
        raise InputError(f"column {quoted(name)} gives a label a value that is not a number. Correct it.") from None
    column_of = {label: column for column, label in enumerate(labels)}
    row_indexes = np.repeat(np.arange(len(rows)), [len(row) for row in rows])
    column_indexes = np.array([column_of[label] for row in rows for label in row], int)
    return Sparse.of((len(rows), len(labels)), row_indexes, column_indexes, values)
