"""Prints to the terminal: messages, JSON, progress bars, and the blocks of a result (see `render/blocks.py`)."""

import json
import re
import shutil
import sys
import textwrap
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, assert_never

from rich.cells import cell_len

from cutline import progress
from cutline.messages import in_a_command, spell
from cutline.render.blocks import Block, Facts, Findings, Heading, Paragraph, ResultTable

WIDEST_PARAGRAPH = 120
TABLE_WIDTH_IN_A_PIPE = 160  # wide enough that the usual tables are not split, which makes them easier to parse
COLUMN_GAP = "  "

_bars: list[Any] = []  # the progress bar that is on the screen, if any


def _plain(text: str) -> str:
    """Prepare text for the terminal.

    Any option that a message mentions is written as a flag, such as `--by`. Control characters are escaped, so that
    text from a user's file cannot send commands to the terminal.
    """
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], spell(text, in_a_command))


def _write(text: str, stream: Any) -> None:
    """Stop any progress bar, and print `text` to `stream`. Characters that the stream cannot encode are escaped."""
    while _bars:
        _bars.pop().stop()
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream)


def say(text: str = "") -> None:
    """Print one line on standard output."""
    _write(_plain(text), sys.stdout)


def complain(text: str) -> None:
    """Print one line on standard error."""
    _write(_plain(text), sys.stderr)


def as_json(result: Mapping[str, Any]) -> None:
    """Print `result`, which usually comes from a `to_dict()` method, as JSON on standard output."""
    _write(json.dumps(result, allow_nan=False, indent=1), sys.stdout)


@contextmanager
def progress_bars(always: bool) -> Iterator[None]:
    """Show a progress bar on standard error for the work that runs inside the `with` block.

    The bar appears only on a terminal, and only once the work has taken a second, unless `always` is set.
    """
    started = time.monotonic()

    def update(task: str, share: float) -> None:
        if not _bars and (always or (sys.stderr.isatty() and time.monotonic() - started > 1)):
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

            columns = (
                TextColumn("{task.description}", markup=False),
                BarColumn(),
                TaskProgressColumn(),
                TimeElapsedColumn(),
            )
            _bars.append(Progress(*columns, console=Console(stderr=True), transient=not always, redirect_stdout=False))
            _bars[0].add_task("", total=1)
            _bars[0].start()
        for bar in _bars:
            bar.update(bar.task_ids[0], description=_plain(task), completed=share)

    try:
        with progress.listening(update):
            yield
    finally:
        while _bars:
            _bars.pop().stop()


def show(blocks: Iterable[Block]) -> None:
    """Print the blocks of a result, separated by empty lines."""
    drawn = [lines for lines in map(_lines, blocks) if lines]
    if drawn:
        _write("\n\n".join("\n".join(lines) for lines in drawn), sys.stdout)


def _lines(block: Block) -> list[str]:
    """Return the lines of text that show one block. An empty block has none."""
    match block:
        case Heading() | Paragraph() | Facts():
            return _wrapped(block.text)
        case Findings():
            items = (finding.message + f" [{finding.code}]" for finding in block.distinct())
            return [line for item in items for line in _wrapped(item, bullet="* ")]
        case ResultTable():
            return _table_lines(block) if len(block) else []
    assert_never(block)


def _wrapped(text: str, bullet: str = "") -> list[str]:
    """Wrap text to the terminal's width. `bullet` starts the first line, and later lines are indented to match."""
    width = min(shutil.get_terminal_size((WIDEST_PARAGRAPH, 0)).columns, WIDEST_PARAGRAPH)
    indent = " " * len(bullet)
    return textwrap.wrap(_plain(text), width, initial_indent=bullet, subsequent_indent=indent, break_on_hyphens=False)


def _table_lines(table: ResultTable) -> list[str]:
    """Return a table as lines of text. A table wider than the terminal is split by columns into several tables."""
    shown = table.head()
    columns = [
        _padded([column.heading, *column.texts()], align_left=place < table.naming_columns)
        for place, column in enumerate(shown.columns)
    ]
    lines = [_plain(table.title)] if table.title else []
    for number, part in enumerate(_parts_that_fit(columns, table.naming_columns)):
        if number:
            lines.append("")
        lines += [COLUMN_GAP.join(cells).rstrip() for cells in zip(*part, strict=True)]
    if len(shown) < len(table):
        lines.append(f"These are the first {len(shown):,} rows of {len(table):,}. --json has them all.")
    return lines


def _padded(texts: Sequence[str], align_left: bool) -> list[str]:
    """Return the cells of one column, all padded to the same width on the screen."""
    cells = list(map(_plain, texts))
    lengths = list(map(cell_len, cells))
    width = max(lengths)
    gaps = (" " * (width - length) for length in lengths)
    return [cell + gap if align_left else gap + cell for cell, gap in zip(cells, gaps, strict=True)]


def _parts_that_fit(columns: Sequence[list[str]], repeated: int) -> list[list[list[str]]]:
    """Split columns into groups that each fit the terminal's width.

    Each column is a list of padded cells, with the heading first. The first `repeated` columns identify the rows, so
    they are repeated at the start of every group.
    """
    available = shutil.get_terminal_size((TABLE_WIDTH_IN_A_PIPE, 0)).columns
    parts = [list(columns[:repeated])]
    for column in columns[repeated:]:
        header = COLUMN_GAP.join(cells[0] for cells in (*parts[-1], column))
        if cell_len(header) > available and len(parts[-1]) > repeated:
            parts.append(list(columns[:repeated]))
        parts[-1].append(column)
    return parts
