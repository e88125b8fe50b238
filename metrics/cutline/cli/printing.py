"""Results as plain text."""

import json
import re
import shutil
import sys
import textwrap
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from rich.cells import cell_len

from cutline import progress
from cutline.messages import in_a_command, spell
from cutline.phrases import heading

_bars: list[Any] = []


def _plain(text: str) -> str:
    """A user's text cannot steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], spell(text, in_a_command))


def _write(text: str, stream: Any) -> None:
    while _bars:
        _bars.pop().stop()
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream)


def say(text: str = "") -> None:
    _write(_plain(text), sys.stdout)


def complain(text: str) -> None:
    _write(_plain(text), sys.stderr)


def as_json(result: Mapping[str, Any]) -> None:
    _write(json.dumps(result, allow_nan=False, indent=1), sys.stdout)


@contextmanager
def progress_bars(always: bool) -> Iterator[None]:
    """A bar on standard error once work has taken a second, on a terminal; or `always`."""
    started = time.monotonic()

    def show(what: str, share: float) -> None:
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
            bar.update(bar.task_ids[0], description=_plain(what), completed=share)

    try:
        with progress.listening(show):
            yield
    finally:
        while _bars:
            _bars.pop().stop()


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.3f}"
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else _plain(str(value))


def table(headings: Sequence[str], rows: Sequence[Sequence[Any]], title: str = "") -> None:
    lines = [[heading(name) for name in headings], *([_cell(value) for value in row] for row in rows)]
    widths = [max(cell_len(line[at]) for line in lines) for at in range(len(headings))]
    say()
    if title:
        say(title)
    for line in lines:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        say(
            "  ".join([line[0] + gaps[0], *(gap + cell for gap, cell in zip(gaps[1:], line[1:], strict=True))]).rstrip()
        )


def paragraph(text: str, first: str = "") -> None:
    width = min(shutil.get_terminal_size((120, 0)).columns, 120)
    for line in textwrap.wrap(
        _plain(text), width, initial_indent=first, subsequent_indent=" " * len(first), break_on_hyphens=False
    ):
        say(line)


def facts(told: Mapping[str, str]) -> None:
    paragraph("; ".join(f"{name}: {value}" for name, value in told.items()))


def findings(found: Sequence[Mapping[str, Any]]) -> None:
    if found:
        say()
    for finding in found:
        paragraph(f"{finding['message']} [{finding['code']}]", "* ")
