"""Converts a table to the text of a CSV, Markdown or LaTeX file.

The user's own text, such as a label's name, is escaped so that it is never interpreted as a formula or as markup.
"""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from cutline.errors import InputError
from cutline.render.blocks import ResultTable
from cutline.writing import csv_text

LATEX_ESCAPES = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # LaTeX would read a bracket or a star at the start of a row as an argument of the \\ before it.
    "]": "{]}",
    "*": "{*}",
    **{sign: "\\" + sign for sign in "&%$#_{}"},
}


def _csv(table: ResultTable) -> str:
    return csv_text(table.as_text().frame().set_axis(table.headings, axis="columns"))


def _on_one_line(text: str) -> str:
    """Replace line breaks and other control characters with a space, because they would break a table's row."""
    return re.sub(r"[\x00-\x1f\x7f\x85\u2028\u2029]+", " ", text)


def _markdown(table: ResultTable) -> str:
    def line(cells: Sequence[str]) -> str:
        escaped = (re.sub(r"([\\`*_\[\]<>|~$&!#:@])", r"\\\1", _on_one_line(cell)) for cell in cells)
        return f"| {' | '.join(escaped)} |\n"

    rule = "|" + "---|" * len(table.columns) + "\n"
    return line(table.headings) + rule + "".join(map(line, table.text_rows()))


def _latex(table: ResultTable) -> str:
    def line(cells: Sequence[str]) -> str:
        return " & ".join(_on_one_line(cell).translate(str.maketrans(LATEX_ESCAPES)) for cell in cells) + " \\\\\n"

    alignment = "l" * table.naming_columns + "r" * (len(table.columns) - table.naming_columns)
    head, body = line(table.headings), "".join(map(line, table.text_rows()))
    return f"\\begin{{tabular}}{{{alignment}}}\n\\hline\n{head}\\hline\n{body}\\hline\n\\end{{tabular}}\n"


WRITERS: dict[str, Callable[[ResultTable], str]] = {".csv": _csv, ".md": _markdown, ".tex": _latex}


def writer_for(path: str) -> Callable[[ResultTable], str]:
    """Return the function that converts a table to the format that the extension of `path` names."""
    if (writer := WRITERS.get(Path(path).suffix.lower())) is None:
        raise InputError(f"{path}: end the name with one of {', '.join(WRITERS)}, which says what to write.")
    return writer
