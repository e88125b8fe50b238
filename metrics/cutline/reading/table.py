"""What every reader returns: named fields, with nothing yet decided about their meaning."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cutline import arrays, limits
from cutline.arrays import Array, as_numbers, is_sequence, objects
from cutline.data.sparse_matrix import Sparse
from cutline.data.tags import TAG, are_bare_tags
from cutline.data.truth import BLANK, is_number
from cutline.errors import located
from cutline.phrases import quoted
from cutline.rule.names import NO, YES, name_key, value_text

SAMPLE = 2000
NUMERIC = ("fractions", "integers", "yes-no", "blank")
USUAL = 0.95  # of the rows; the rest may be damaged cells
PROSE_WORDS = 4  # in a typical cell of running text


@dataclass(frozen=True, eq=False)
class Field:
    """One entry a row. `values` is an array of any rank, a vector of lists, a `Sparse`, or a pandas Series of text."""

    name: str
    values: Any
    keys: tuple[str, ...] | None = None  # a matrix's column names
    named: bool = True  # False for a name that a reader made up
    order: tuple[str, ...] | None = None  # of the keys as saved, if every row agrees on one
    is_sorted: bool = False  # the keys were sorted by name, for want of any order
    stacked: bool = False  # made from a list of vectors, which may as well be batches as rows
    heading: str = ""  # the name as written, where a repeat had to be renamed
    exact: Any = None  # a pandas Series of an id as it was saved, where `values` differ from that
    written: Any = None  # a pandas Series of the text from which `values` were made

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
    def is_sparse(self) -> bool:
        return isinstance(self.values, Sparse)

    @property
    def width(self) -> int:
        if self.values.ndim > 1:
            return int(self.values.shape[1])
        return 1 if self.is_vector else next((len(cell) for cell in self.values if is_sequence(cell)), 0)

    @property
    def array(self) -> Array:
        return np.asarray(self.values.to_numpy(object, na_value="") if self.is_text else self.values)

    def numbers(self) -> Array:
        with located(f"column {quoted(self.name)}"):
            return as_numbers(self.array, "scores")

    def take(self, rows: Array | slice) -> "Field":
        return replace(
            self, values=_taken(self.values, rows), exact=_taken(self.exact, rows), written=_taken(self.written, rows)
        )

    def columns(self, places: Sequence[int], keys: Sequence[str] | None) -> "Field":
        """A matrix's columns in another order. In a sparse one, -1 is a column with nothing saved."""
        values = self.values
        if list(places) != list(range(self.width)):
            values = values.take_places(places) if self.is_sparse else values[:, places]
        return replace(self, values=values, keys=None if keys is None else tuple(keys), order=None)

    @cached_property
    def sample(self) -> Array:
        """Rows from all over the field; of a sparse one, saved entries."""
        if self.is_sparse:
            return np.asarray(self.values.values[:: max(1, len(self.values.values) // SAMPLE)])
        return self.take(slice(None, None, max(1, len(self) // SAMPLE))).array

    @cached_property
    def distinct(self) -> list[str]:
        """The values that a vector holds, blanks aside."""
        return [text for text in map(value_text, pd.unique(self.values)) if text not in ("", "-100")]

    @cached_property
    def _class_sizes(self) -> list[int]:
        """In the sample, largest first, with letter case levelled and blanks left out."""
        sizes: Counter[str] = Counter()
        for value, count in pd.Series(self.sample.reshape(-1)[: 10 * SAMPLE]).value_counts().items():
            if (text := value_text(value)).lower() not in BLANK:
                sizes[name_key(text) if self.is_text else text] += count
        return [count for _, count in sizes.most_common()]

    @property
    def classes(self) -> int:
        return len(self._class_sizes)

    @property
    def usual_classes(self) -> int:
        """How many classes it takes to cover nearly all rows."""
        return int(np.searchsorted(np.cumsum(self._class_sizes), USUAL * sum(self._class_sizes))) + 1

    @cached_property
    def is_constant(self) -> bool:
        """Whether a vector is the same in every row. Blank beside one value is not: it may mean no."""
        if not self.is_vector or len(pd.unique(self.sample[:200])) > 1:
            return False
        return len(pd.unique(self.values)) == 1

    @property
    def is_identifying(self) -> bool:
        return self.is_vector and len(self) > 2 and len(pd.unique(self.sample)) == len(self.sample)

    @property
    def is_prose(self) -> bool:
        if not self.is_text and self.content != "lists":
            return False
        cells = [next(iter(cell), "") if is_sequence(cell) else cell for cell in self.sample[:200]]
        return bool(np.median([len(str(cell).split()) for cell in cells]) >= PROSE_WORDS)

    @cached_property
    def content(self) -> str:
        """fractions, integers, yes-no, blank, text, lists, tags, spans or other."""
        if self.is_text:
            return _text_content([cell for cell in self.sample if cell.lower() not in BLANK] or self.distinct)
        if self.is_sparse:
            return _number_content(self.values.values)
        if self.values.dtype == object:
            return _list_content(self.values)
        found = _number_content(self.sample)
        unsure = found != "fractions" and self.values.dtype.kind == "f" and len(self) >= 2 * SAMPLE
        return _number_content(self.values) if unsure else found


def _taken(values: Any, rows: Array | slice) -> Any:
    if isinstance(values, pd.Series):
        return values.iloc[rows].reset_index(drop=True)
    return values.take_lines(rows) if isinstance(values, Sparse) else None if values is None else values[rows]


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
        are_prefixed = all(tags) and any(item == "O" or len(item) > 1 for item in items)
        return "tags" if are_prefixed or are_bare_tags(items) else "lists"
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
        limits.check_columns(len(kept))
        return cls(tuple(kept.values()), **rest)

    @cached_property
    def by_name(self) -> dict[str, Field]:
        return {one.name: one for one in self.fields}

    @property
    def rows(self) -> int:
        return max(map(len, self.fields), default=0)

    def take(self, rows: Array | slice) -> "Table":
        return replace(self, fields=tuple(one.take(rows) for one in self.fields if len(one) == self.rows))


def stacked(tables: Sequence[Table]) -> Table:
    """One table under another, in the columns that all of them have."""

    def joined(parts: list[Field]) -> Field:
        values: Any
        if any(one.is_text for one in parts):
            texts = (
                one.values if one.is_text else pd.Series(map(value_text, one.values), dtype="str") for one in parts
            )
            values = pd.concat(texts, ignore_index=True)
        elif len({one.values.shape[1:] for one in parts}) > 1:
            values = objects([row for one in parts for row in one.array.tolist()])
        else:
            values = arrays.joined([one.array for one in parts])
        return replace(parts[0], values=values, exact=None, written=None)

    shared = [name for name in tables[0].by_name if all(name in table.by_name for table in tables)]
    return replace(tables[0], fields=tuple(joined([table.by_name[name] for table in tables]) for name in shared))
