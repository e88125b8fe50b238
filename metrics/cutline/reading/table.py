"""What every reader returns: named fields, with nothing yet decided about their meaning."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cutline import limits
from cutline.arrays import Array, as_numbers, is_sequence
from cutline.core.tags import TAG
from cutline.core.truth import BLANK, is_number
from cutline.errors import InputError, located
from cutline.phrases import quoted
from cutline.rule.names import NO, YES, spelled

SAMPLE = 2000


@dataclass(frozen=True, eq=False)
class Field:
    """One entry a row. `values` is an array of any rank, a vector of lists, or a pandas Series of text."""

    name: str
    values: Any
    keys: tuple[str, ...] | None = None  # a matrix's column names
    sparse: bool = False  # some of the matrix's entries were not saved, and are NaN
    named: bool = True  # False for a name that a reader made up
    order: tuple[str, ...] | None = None  # of the keys as saved, if every row agrees on one
    stacked: bool = False  # made from a list of vectors, which may as well be batches as rows
    heading: str = ""  # the name as written, where a repeat had to be renamed

    def __len__(self) -> int:
        return len(self.values)

    @property
    def title(self) -> str:
        return self.heading or self.name

    @property
    def is_text(self) -> bool:
        return isinstance(self.values, pd.Series)

    @property
    def is_vector(self) -> bool:
        return self.values.ndim == 1 and self.content not in ("lists", "tags", "spans", "other")

    @property
    def array(self) -> Array:
        return np.asarray(self.values.to_numpy(object, na_value="") if self.is_text else self.values)

    def numbers(self) -> Array:
        with located(f"column {quoted(self.name)}"):
            return as_numbers(self.array, "scores")

    def take(self, rows: Array | slice) -> "Field":
        taken = self.values.iloc[rows].reset_index(drop=True) if self.is_text else self.values[rows]
        return replace(self, values=taken)

    @cached_property
    def sample(self) -> Array:
        """Rows from all over the field."""
        return self.take(slice(None, None, max(1, len(self) // SAMPLE))).array

    @cached_property
    def distinct(self) -> list[str]:
        """The values that a vector holds, blanks aside."""
        return [text for text in map(spelled, pd.unique(self.values)) if text not in ("", "-100")]

    @cached_property
    def content(self) -> str:
        """fractions, integers, yes-no, blank, text, lists, tags, spans or other."""
        if self.is_text:
            return _text_content([cell for cell in self.sample if cell.lower() not in BLANK] or self.distinct)
        if self.values.dtype == object:
            return _list_content(self.values)
        found = _number_content(self.sample)
        unsure = found != "fractions" and self.values.dtype.kind == "f" and len(self) >= 2 * SAMPLE
        return _number_content(self.values) if unsure else found


def _number_content(values: Array) -> str:
    if values.dtype.kind == "f":
        values = values[~np.isnan(values)]
        if (values != np.rint(values)).any():
            return "fractions"
    if not values.size:
        return "blank"
    return "yes-no" if ((values == 0) | (abs(values) == 1) | (values == np.int64(-100))).all() else "integers"


def _text_content(cells: list[str]) -> str:
    if not cells:
        return "blank"
    if sum(cell.lower() in YES or cell.lower() in NO for cell in cells) > 0.9 * len(cells):
        return "yes-no"
    # Numbers with a few damaged cells still count as numbers, so that the refusal can name the cell.
    return "fractions" if sum("." in cell and is_number(cell) for cell in cells) > len(cells) / 2 else "text"


def _list_content(values: Array) -> str:
    items = [item for cell in values[:SAMPLE] if is_sequence(cell) for item in list(cell)[:50]]
    items = items or next((list(cell) for cell in values if is_sequence(cell) and len(cell)), [])
    if not items:
        return "lists" if any(is_sequence(cell) for cell in values) else "other"
    if all(isinstance(item, str) for item in items):
        tags = [TAG.fullmatch(item) is not None for item in items]
        return "tags" if all(tags) and any(item == "O" or len(item) > 1 for item in items) else "lists"
    if any(map(is_span, items)):
        return "spans"
    return "other" if any(isinstance(item, dict) for item in items) else "lists"


def is_span(item: Any) -> bool:
    if isinstance(item, dict):
        keys = {str(key).lower() for key in item}
        return bool(keys & {"start", "start_char", "start_offset", "begin", "token_start"}) and bool(keys & SPAN_TYPES)
    return is_sequence(item) and len(item) in (3, 4) and sum(isinstance(part, str) for part in item) in (1, 2)


SPAN_TYPES = {"label", "labels", "entity_group", "entity", "type", "entity_type", "tag", "category"}


@dataclass(frozen=True, eq=False)
class Table:
    """Fields may differ in length: an archive can hold a list of names beside its rows."""

    fields: tuple[Field, ...]
    names: tuple[str, ...] | None = None  # of the labels, where the file lists them
    title: str = ""  # of the sheet or part
    doubtful_header: bool = False  # the first row could as well be pandas' default header, 0, 1
    facts: dict[str, Any] = field(default_factory=dict)  # single values stored beside the rows

    @classmethod
    def of(cls, fields: Iterable[Field], **rest: Any) -> "Table":
        kept: dict[str, Field] = {}
        repeats: dict[str, int] = {}
        for one in fields:
            name = one.name
            while name in kept:
                repeats[one.name] = repeats.get(one.name, 1) + 1
                name = f"{one.name} ({repeats[one.name]})"
            kept[name] = one if name == one.name else replace(one, name=name, heading=one.name)
            check_columns(len(kept))
        return cls(tuple(kept.values()), **rest)

    @cached_property
    def by_name(self) -> dict[str, Field]:
        return {one.name: one for one in self.fields}

    @property
    def rows(self) -> int:
        return max(map(len, self.fields), default=0)

    def take(self, rows: Array | slice) -> "Table":
        return replace(self, fields=tuple(one.take(rows) for one in self.fields if len(one) == self.rows))


def check_columns(count: int) -> None:
    if count > limits.COLUMNS:
        raise InputError(f"more than {limits.COLUMNS:,} columns is past the limit. Are rows and columns swapped?")
