"""The pieces that a result is shown in: headings, paragraphs, facts, findings and tables.

A result builds its blocks once. A renderer only draws them: `cli/printing.py` in a terminal, `render/html.py` in a
notebook and in the report, `render/table_files.py` as CSV, Markdown or LaTeX, and `pages/common/display.py` on a page.
All text in a block is plain text, which the renderer escapes. A block with nothing in it is not drawn.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from cutline.arrays import Array
from cutline.finding import Finding
from cutline.messages import in_a_document, spell
from cutline.phrases import heading

if TYPE_CHECKING:
    import pandas as pd


def is_missing(value: object) -> bool:
    """Return whether a cell holds None or NaN."""
    return value is None or (isinstance(value, float) and math.isnan(value))


def cell_text(value: object) -> str:
    """Return the usual text of a cell: three decimals for a float, commas in an integer, and text as it is."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    return f"{value:,.3f}" if isinstance(value, float) else str(value)


@dataclass(frozen=True)
class Heading:
    """The title of the whole (level 1), of a section (level 2) or of a part of one (level 3)."""

    text: str
    level: int = 2


@dataclass(frozen=True)
class Paragraph:
    """One or more sentences. "lead" is the main result, and "aside" is small print."""

    text: str
    tone: Literal["plain", "lead", "aside"] = "plain"


@dataclass(frozen=True)
class Facts:
    """Short named values, such as how a file was read."""

    values: Mapping[str, str]

    @property
    def text(self) -> str:
        """All the facts on one line."""
        return "; ".join(f"{name}: {value}" for name, value in self.values.items())


@dataclass(frozen=True)
class Findings:
    """A list of findings. Each renderer spells the options in their messages in its own way."""

    findings: Sequence[Finding]

    def distinct(self) -> list[Finding]:
        """Return the findings in order, without those that repeat an earlier message."""
        by_message: dict[str, Finding] = {}
        for finding in self.findings:  # one that comes from a file already has this spelling
            by_message.setdefault(spell(finding.message, in_a_document), finding)
        return list(by_message.values())


@dataclass(frozen=True, eq=False)
class TableColumn:
    """One column of a table: its raw values, and how each of them reads as text.

    Attributes:
        heading: The name that people see.
        values: One value for each row. None and NaN mean that there is no value.
        text: Turns one value into text. It is never called for a missing value.
        key: The column's name in a data frame or a CSV file. The default is the heading.
        intervals: The ends of each value's 95% interval, of shape (2, rows), with NaN where there is none.
        blank: The text of a missing value.
    """

    heading: str
    values: Sequence[Any] | Array
    text: Callable[[Any], str] = cell_text
    key: str = ""
    intervals: Array | None = None
    blank: str = "-"

    def texts(self) -> list[str]:
        """Return the text of every cell. An interval follows its value: "0.910 (0.842 to 0.951)"."""
        values = self.values.tolist() if isinstance(self.values, np.ndarray) else self.values
        texts = [self.blank if is_missing(value) else self.text(value) for value in values]
        if self.intervals is not None:
            for row, (low, high) in enumerate(self.intervals.T.tolist()):
                if not (is_missing(values[row]) or is_missing(low)):
                    texts[row] += f" ({self.text(low)} to {self.text(high)})"
        return texts

    def as_text(self) -> "TableColumn":
        """Return the column with its text in place of its values, so that a CSV file holds what people see."""
        values = [None if is_missing(value) else text for value, text in zip(self.values, self.texts(), strict=True)]
        return replace(self, values=values, text=str, intervals=None)

    def take(self, rows: Array) -> "TableColumn":
        """Return the column with only the rows at these positions."""
        values = self.values[rows] if isinstance(self.values, np.ndarray) else [self.values[row] for row in rows]
        return replace(self, values=values, intervals=None if self.intervals is None else self.intervals[:, rows])


@dataclass(frozen=True, eq=False)
class ResultTable:
    """A table that keeps its raw values, so that it can be drawn as text, sorted on a page, or saved as CSV.

    Attributes:
        columns: The columns, all of the same length.
        name: The name of the file when the table is downloaded.
        title: A line above the table.
        naming_columns: How many of the first columns say what a row is about. A table that is too wide for the
            terminal is drawn in parts, and each part repeats them.
        most_rows: Text renderers draw only this many of the first rows, and say how many more there are.
    """

    columns: Sequence[TableColumn]
    name: str = "table"
    title: str = ""
    naming_columns: int = 1
    most_rows: int | None = None

    @classmethod
    def from_rows(cls, headings: Sequence[str], rows: Iterable[Sequence[Any]], **settings: Any) -> "ResultTable":
        """Build a table from rows of values that all read as `cell_text` gives them. `settings` are other fields."""
        cells = list(rows)
        return cls(
            [TableColumn(name, [row[place] for row in cells]) for place, name in enumerate(headings)], **settings
        )

    @classmethod
    def from_frame(cls, frame: "pd.DataFrame", name: str) -> "ResultTable":
        """Build a table from a data frame whose columns are cutline's own keys."""
        return cls([TableColumn(heading(key), frame[key].tolist(), key=key) for key in frame.columns], name)

    def __len__(self) -> int:
        return len(self.columns[0].values) if self.columns else 0

    @property
    def headings(self) -> list[str]:
        """The heading of each column."""
        return [column.heading for column in self.columns]

    def as_text(self) -> "ResultTable":
        """Return the table with the text of every cell in place of its value."""
        return replace(self, columns=[column.as_text() for column in self.columns])

    def take(self, rows: Array) -> "ResultTable":
        """Return the table with only the rows at these positions, in this order."""
        return replace(self, columns=[column.take(rows) for column in self.columns])

    def head(self, most_rows: int | None = None) -> "ResultTable":
        """Return the rows to draw: no more than the table's own limit, or than `most_rows`."""
        limit = min(limit for limit in (len(self), self.most_rows, most_rows) if limit is not None)
        return self if limit == len(self) else self.take(np.arange(limit))

    def text_rows(self) -> list[tuple[str, ...]]:
        """Return every row as the text of its cells."""
        return list(zip(*(column.texts() for column in self.columns), strict=True))

    def frame(self) -> "pd.DataFrame":
        """Return the raw values under the columns' keys. An interval becomes the columns KEY_low and KEY_high."""
        import pandas as pd

        named: list[tuple[str, Any]] = []
        for column in self.columns:
            key = column.key or column.heading
            named.append((key, column.values))
            if column.intervals is not None:
                named += [(f"{key}_low", column.intervals[0]), (f"{key}_high", column.intervals[1])]
        # Two columns may have the same name, so the frame is built by position.
        frame = pd.DataFrame({place: values for place, (_, values) in enumerate(named)})
        return frame.set_axis([key for key, _ in named], axis="columns")


def stacked(tables: Sequence[ResultTable]) -> ResultTable:
    """Join tables that have the same columns, one under the other. Columns with intervals must be `as_text` first."""
    if not tables:
        return ResultTable([])
    columns = [
        replace(parts[0], values=[value for part in parts for value in part.values])
        for parts in zip(*(table.columns for table in tables), strict=True)
    ]
    return replace(tables[0], columns=columns)


Block = Heading | Paragraph | Facts | Findings | ResultTable
