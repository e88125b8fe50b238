"""The *blocks* that results are built from: headings, paragraphs, facts, findings and tables.

Each result is turned into blocks in one place, and renderers only draw them. `cli/printing.py` draws them in a
terminal, `render/html.py` in a notebook and in the report, `render/table_files.py` as CSV, Markdown or LaTeX, and
`pages/common/display.py` in the dashboard. All text in a block is plain text, which the renderer escapes. An empty
block is not drawn.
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

ROUNDING_ERROR = 1e-12  # a result that is smaller than this is taken to be 0


def is_missing(value: object) -> bool:
    """Return whether a value in a table is missing, which means None or NaN."""
    return value is None or (isinstance(value, float) and math.isnan(value))


def cell_text(value: object) -> str:
    """Format a value for a table in the default way.

    A boolean becomes "yes" or "no", numbers get thousands separators, and a float gets three decimals. A float that
    would then read 0.000, such as the cost per row of a rare label, gets two significant digits.
    """
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:.2g}" if ROUNDING_ERROR < abs(value) < 0.0005 else f"{value:,.3f}"
    return str(value)


@dataclass(frozen=True)
class Heading:
    """A title. `level` is 1 for the whole document, 2 for a section and 3 for a subsection, as in HTML."""

    text: str
    level: int = 2


@dataclass(frozen=True)
class Paragraph:
    """One or more sentences. The `tone` sets the emphasis: "lead" for the main result, and "aside" for a side note."""

    text: str
    tone: Literal["plain", "lead", "aside"] = "plain"


@dataclass(frozen=True)
class Facts:
    """A few short pairs of a name and a value, such as the details of how a file was read."""

    values: Mapping[str, str]

    @property
    def text(self) -> str:
        """All the facts on one line."""
        return "; ".join(f"{name}: {value}" for name, value in self.values.items())


@dataclass(frozen=True)
class Findings:
    """A list of findings.

    A message may mention an option. Each renderer writes the option in the form that its reader would type, such as
    `--by` in a terminal (see `cutline.messages`).
    """

    findings: Sequence[Finding]

    def distinct(self) -> list[Finding]:
        """Return the findings in order, without those that repeat an earlier message."""
        by_message: dict[str, Finding] = {}
        for finding in self.findings:  # A finding loaded from a file already names options as a document does.
            by_message.setdefault(spell(finding.message, in_a_document), finding)
        return list(by_message.values())


@dataclass(frozen=True, eq=False)
class TableColumn:
    """One column of a table: the raw values, and the function that formats them.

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
        """Return a copy whose values are the formatted texts, intervals included. Missing values become None.

        A CSV file made from the copy holds the same text that people see.
        """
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
        title: A caption to show above the table.
        naming_columns: The number of leading columns that identify a row, such as the slice and the label. A table that
            is too wide for the terminal is drawn in parts, and each part repeats these columns.
        most_rows: Text renderers draw only this many of the first rows, and say how many more there are.
    """

    columns: Sequence[TableColumn]
    name: str = "table"
    title: str = ""
    naming_columns: int = 1
    most_rows: int | None = None

    @classmethod
    def from_rows(cls, headings: Sequence[str], rows: Iterable[Sequence[Any]], **settings: Any) -> "ResultTable":
        """Build a table from rows of values, all formatted by `cell_text`. `settings` are other fields, like `name`."""
        cells = list(rows)
        return cls(
            [TableColumn(name, [row[place] for row in cells]) for place, name in enumerate(headings)], **settings
        )

    @classmethod
    def from_frame(cls, frame: "pd.DataFrame", name: str) -> "ResultTable":
        """Build a table from a data frame. The column names must be cutline's keys, which `heading` makes readable."""
        return cls([TableColumn(heading(key), frame[key].tolist(), key=key) for key in frame.columns], name)

    def __len__(self) -> int:
        return len(self.columns[0].values) if self.columns else 0

    @property
    def headings(self) -> list[str]:
        """The heading of each column."""
        return [column.heading for column in self.columns]

    def with_headings(self, headings: Mapping[str, str]) -> "ResultTable":
        """Return the table with other headings for some columns, given by their keys. Its CSV file stays the same."""
        columns = [replace(column, heading=headings.get(column.key, column.heading)) for column in self.columns]
        return replace(self, columns=columns)

    def as_text(self) -> "ResultTable":
        """Return the table with the text of every cell in place of its value."""
        return replace(self, columns=[column.as_text() for column in self.columns])

    def take(self, rows: Array) -> "ResultTable":
        """Return the table with only the rows at these positions, in this order."""
        return replace(self, columns=[column.take(rows) for column in self.columns])

    def head(self, most_rows: int | None = None) -> "ResultTable":
        """Return the table cut to its first rows. The limit is the smaller of `most_rows` and `self.most_rows`."""
        limit = min(limit for limit in (len(self), self.most_rows, most_rows) if limit is not None)
        return self if limit == len(self) else self.take(np.arange(limit))

    def text_rows(self) -> list[tuple[str, ...]]:
        """Return every row as the text of its cells."""
        return list(zip(*(column.texts() for column in self.columns), strict=True))

    def frame(self) -> "pd.DataFrame":
        """Return the raw values as a data frame, with each column's `key` as its name.

        A column with intervals is followed by two more columns, KEY_low and KEY_high.
        """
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
    """Concatenate the rows of tables that have the same columns. The other settings come from the first table.

    Intervals are not concatenated, so first convert any column that has them with `as_text`.
    """
    if not tables:
        return ResultTable([])
    columns = [
        replace(parts[0], values=[value for part in parts for value in part.values])
        for parts in zip(*(table.columns for table in tables), strict=True)
    ]
    return replace(tables[0], columns=columns)


Block = Heading | Paragraph | Facts | Findings | ResultTable
