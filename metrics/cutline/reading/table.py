"""What every format is parsed into: a table of named fields, whose roles are not decided yet."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from cutline import limits
from cutline.arrays import Array, as_numbers, is_sequence, objects
from cutline.data.sparse_matrix import Sparse
from cutline.data.tags import TAG, are_bare_tags
from cutline.data.truth import BLANK, is_number
from cutline.errors import located
from cutline.phrases import quoted
from cutline.rule.names import NO, YES, name_key, value_text

# What a field holds. "fractions" are numbers that are not all whole, and "tags" are lists such as B-PER, I-PER, O.
Content = Literal["fractions", "integers", "yes-no", "blank", "text", "lists", "tags", "spans", "other"]

NUMERIC = ("fractions", "integers", "yes-no", "blank")
SAMPLE_ROWS = 2000
NEARLY_ALL = 0.95  # the share of rows that counts as all of them, since a few cells may be damaged
PROSE_WORDS = 4  # the fewest words in a typical cell of running text
# The keys under which different tools store the parts of a span, in order of preference.
START_KEYS = ("start", "start_char", "start_offset", "begin")
END_KEYS = ("end", "end_char", "end_offset", "stop")
LABEL_KEYS = ("label", "entity_group", "entity", "entity_type", "tag", "labels", "category", "type")
SCORE_KEYS = ("score", "confidence", "prob", "probability")


@dataclass(frozen=True, eq=False)
class Field:
    """A column or an array of a file, with one entry for each row.

    A field is called a *vector* if each row holds one number or string, and a *matrix* if it has shape (rows, columns).

    Attributes:
        name: A name that is unique in the table.
        values: An array of shape (rows, ...), an object array of lists, a `Sparse` matrix, or a pandas Series of text.
        keys: The names of a matrix's columns, which are usually label names.
        named: False if the file gave no name, so that the parser made one up.
        order: For a matrix made from one dictionary for each row, the keys in the order in which the file has them. It
            is None unless every row has the same order.
        is_sorted: Whether the parser sorted `keys`, so that their order may differ from the model's order of classes.
        stacked: Whether the matrix was made from a list of 1-D arrays. Each array could be one row, or one batch of
            rows.
        heading: The name in the file, if it was a duplicate and `name` had to differ. Otherwise it is empty.
        exact: A pandas Series of ids exactly as they were saved, since parsing can change them (as floats round large
            integers). If it is set, output files use it in place of `values`.
        written: A pandas Series of the text from which `values` was parsed, kept in case the column is a row id.
        class_names: The names that the column's class numbers have, if the `datasets` package saved it as `ClassLabel`.
    """

    name: str
    values: Any
    keys: tuple[str, ...] | None = None
    named: bool = True
    order: tuple[str, ...] | None = None
    is_sorted: bool = False
    stacked: bool = False
    heading: str = ""
    exact: Any = None
    written: Any = None
    class_names: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.values)

    @property
    def title(self) -> str:
        """The name as the file has it."""
        return self.heading or self.name

    @property
    def is_text(self) -> bool:
        return isinstance(self.values, pd.Series)

    @property
    def is_vector(self) -> bool:
        """Whether each row holds a single number or string."""
        return self.values.ndim == 1 and self.content not in ("lists", "tags", "spans", "other")

    @property
    def has_fractions(self) -> bool:
        """Whether it holds numbers that are not all whole, as scores usually are."""
        return self.content == "fractions"

    @property
    def is_sparse(self) -> bool:
        return isinstance(self.values, Sparse)

    @property
    def width(self) -> int:
        """The number of values in a row. For lists, it is the length of the first list."""
        if self.values.ndim > 1:
            return int(self.values.shape[1])
        return 1 if self.is_vector else next((len(cell) for cell in self.values if is_sequence(cell)), 0)

    @property
    def array(self) -> Array:
        """The values as a NumPy array, in which missing text is an empty string."""
        return np.asarray(self.values.to_numpy(object, na_value="") if self.is_text else self.values)

    def numbers(self) -> Array:
        """Return the values as numbers, or raise an error that names the first cell that is not one."""
        with located(f"column {quoted(self.name)}"):
            return as_numbers(self.array, "scores")

    def take(self, rows: Array | slice) -> "Field":
        """Return the field with only these `rows`, given as positions, a mask or a slice."""
        values, exact, written = (_take_rows(part, rows) for part in (self.values, self.exact, self.written))
        return replace(self, values=values, exact=exact, written=written)

    def columns(self, positions: Sequence[int], keys: Sequence[str] | None) -> "Field":
        """Return the matrix with only the columns at `positions`, which get the names `keys`.

        In a sparse matrix, the position -1 gives an empty column.
        """
        values = self.values
        if list(positions) != list(range(self.width)):
            values = values.take_places(positions) if self.is_sparse else values[:, positions]
        return replace(self, values=values, keys=None if keys is None else tuple(keys), order=None)

    def with_classes_named(self) -> "Field":
        """Return the field with its `class_names` in place of the class numbers. Any other field is unchanged."""
        if not self.class_names or self.is_text:
            return self
        name_of = dict(enumerate(self.class_names))  # -1 means that a row has no label
        if self.is_vector:
            return replace(self, values=pd.Series([name_of.get(number, "") for number in self.values], dtype="str"))
        rows = [None if row is None else [name_of.get(number, number) for number in row] for row in self.values]
        return replace(self, values=objects(rows))

    @cached_property
    def sample(self) -> Array:
        """About `SAMPLE_ROWS` evenly spaced rows. For a sparse matrix, it holds stored values instead."""
        if self.is_sparse:
            return np.asarray(self.values.values[:: max(1, len(self.values.values) // SAMPLE_ROWS)])
        return self.take(slice(None, None, max(1, len(self) // SAMPLE_ROWS))).array

    @cached_property
    def distinct(self) -> list[str]:
        """The distinct values of a vector as text, without blanks and without -100, which marks unknown truth."""
        return [text for text in map(value_text, pd.unique(self.values)) if text not in ("", "-100")]

    @cached_property
    def _class_sizes(self) -> list[int]:
        """How often each value occurs in the sample, largest first. Letter case and blanks are ignored."""
        sizes: Counter[str] = Counter()
        for value, count in pd.Series(self.sample.reshape(-1)[: 10 * SAMPLE_ROWS]).value_counts().items():
            if (text := value_text(value)).lower() not in BLANK:
                sizes[name_key(text) if self.is_text else text] += count
        return [count for _, count in sizes.most_common()]

    @property
    def classes(self) -> int:
        """The number of distinct values in the sample."""
        return len(self._class_sizes)

    @property
    def usual_classes(self) -> int:
        """The number of distinct values in the sample, without the rarest values, which may be typing errors.

        The values that are counted cover at least the share `NEARLY_ALL` of the cells that are not blank.
        """
        return int(np.searchsorted(np.cumsum(self._class_sizes), NEARLY_ALL * sum(self._class_sizes))) + 1

    @cached_property
    def is_constant(self) -> bool:
        """Whether a vector has the same value in every row. A blank counts as a value, since it may mean no."""
        if not self.is_vector or len(pd.unique(self.sample[:200])) > 1:
            return False
        return len(pd.unique(self.values)) == 1

    @property
    def is_identifying(self) -> bool:
        """Whether every row of the sample has a different value, as ids do."""
        return self.is_vector and len(self) > 2 and len(pd.unique(self.sample)) == len(self.sample)

    @property
    def is_prose(self) -> bool:
        """Whether the cells hold sentences rather than names."""
        if not self.is_text and self.content != "lists":
            return False
        cells = [next(iter(cell), "") if is_sequence(cell) else cell for cell in self.sample[:200]]
        return bool(np.median([len(str(cell).split()) for cell in cells]) >= PROSE_WORDS)

    @cached_property
    def content(self) -> Content:
        """The kind of values that the field holds."""
        if self.is_text:
            return _text_content([cell for cell in self.sample if cell.lower() not in BLANK] or self.distinct)
        if self.is_sparse:
            return _number_content(self.values.values)
        if self.values.dtype == object:
            return _list_content(self.values)
        content = _number_content(self.sample)
        may_hide_fractions = content != "fractions" and self.values.dtype.kind == "f" and len(self) >= 2 * SAMPLE_ROWS
        return _number_content(self.values) if may_hide_fractions else content


def _take_rows(values: Any, rows: Array | slice) -> Any:
    if isinstance(values, pd.Series):
        return values.iloc[rows].reset_index(drop=True)
    if isinstance(values, Sparse):
        return values.take_lines(rows)
    return None if values is None else values[rows]


def _number_content(values: Array) -> Content:
    if values.dtype.kind == "f":
        values = values[~np.isnan(values)]
        if (values != np.rint(values)).any():
            return "fractions"
    if not values.size:
        return "blank"
    return "yes-no" if ((values == 0) | (abs(values) == 1) | (values == np.int64(-100))).all() else "integers"


def _text_content(cells: list[str]) -> Content:
    if not cells:
        return "blank"
    if sum(cell.lower() in YES or cell.lower() in NO for cell in cells) > 0.9 * len(cells):
        return "yes-no"
    # Numbers with a few damaged cells still count as numbers, so that the error can name the cell.
    return "fractions" if sum("." in cell and is_number(cell) for cell in cells) > len(cells) / 2 else "text"


def _list_content(values: Array) -> Content:
    items = [item for cell in values[:SAMPLE_ROWS] if is_sequence(cell) for item in list(cell)[:50]]
    items = items or next((list(cell) for cell in values if has_items(cell)), [])
    if not items:
        return "lists" if any(map(is_sequence, values)) else "other"
    if all(isinstance(item, str) for item in items):
        are_prefixed_tags = all(map(TAG.fullmatch, items)) and any(item == "O" or len(item) > 1 for item in items)
        return "tags" if are_prefixed_tags or are_bare_tags(items) else "lists"
    if any(map(is_span, items)):
        return "spans"
    return "other" if any(isinstance(item, dict) for item in items) else "lists"


def has_items(cell: Any) -> bool:
    """Return whether a cell is a list or an array with at least one item."""
    return is_sequence(cell) and len(cell) > 0


def is_span(item: Any) -> bool:
    """Return whether `item` looks like {"start": 0, "end": 3, "label": "PER"} or [0, 3, "PER"]."""
    if isinstance(item, dict):
        keys = {str(key).lower() for key in item}
        return not keys.isdisjoint((*START_KEYS, "token_start")) and not keys.isdisjoint(LABEL_KEYS)
    return is_sequence(item) and len(item) in (3, 4) and sum(isinstance(part, str) for part in item) in (1, 2)


@dataclass(frozen=True, eq=False)
class Table:
    """The fields of a file, or of one sheet of a workbook, or of one part of a JSON file (such as "validation").

    Attributes:
        fields: The columns and arrays. They may differ in length, since a file such as an NPZ can hold a short list of
            label names beside the arrays of rows.
        names: The label names, if the file lists them.
        title: The name of the sheet or part.
        doubtful_header: Whether the first row was read as data but might be a header, such as the 0, 1 that pandas
            writes.
        facts: Metadata by name: single values that the file stores beside the rows, such as "task". `pivot_if_long`
            adds the key "long".
    """

    fields: tuple[Field, ...]
    names: tuple[str, ...] | None = None
    title: str = ""
    doubtful_header: bool = False
    facts: dict[str, Any] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, fields: Iterable[Field], **attributes: Any) -> "Table":
        """Make a table in which every name is unique: a second "score" becomes "score (2)"."""
        by_name: dict[str, Field] = {}
        repeats: dict[str, int] = {}
        for field in fields:
            name = field.name
            while name in by_name:
                repeats[field.name] = repeats.get(field.name, 1) + 1
                name = f"{field.name} ({repeats[field.name]})"
            by_name[name] = field if name == field.name else replace(field, name=name, heading=field.name)
        limits.check_columns(len(by_name))
        return cls(tuple(by_name.values()), **attributes)

    @cached_property
    def by_name(self) -> dict[str, Field]:
        return {field.name: field for field in self.fields}

    @property
    def rows(self) -> int:
        return max(map(len, self.fields), default=0)

    @property
    def vectors(self) -> list[Field]:
        """The fields that hold a single number or string in each row."""
        return [field for field in self.fields if field.is_vector]

    @property
    def is_flat(self) -> bool:
        """Whether all fields are vectors of the same length, as in a plain CSV file."""
        rows = self.rows
        return all(field.is_vector and len(field) == rows for field in self.fields)

    def take(self, rows: Array | slice) -> "Table":
        """Select rows. Fields that are shorter than the table are dropped."""
        length = self.rows
        return self.with_fields(field.take(rows) for field in self.fields if len(field) == length)

    def with_fields(self, fields: Iterable[Field]) -> "Table":
        return replace(self, fields=tuple(fields))
