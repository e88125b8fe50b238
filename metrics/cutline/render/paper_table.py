# TRANSITIONAL: the whole file
"""A table for a paper: each label's figures at its threshold, as CSV, Markdown or LaTeX."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from cutline.errors import InputError
from cutline.phrases import threshold_text
from cutline.writing import csv_text

Table = tuple[list[str], list[list[str]]]  # headings, and rows of text

CLINICAL = {
    "recall": "Sensitivity",
    "specificity": "Specificity",
    "precision": "PPV",
    "npv": "NPV",
    "f1": "F1",
    "mcc": "MCC",
    "roc_auc": "ROC-AUC",
    "average_precision": "AP",
}
FOR_SPANS = {"precision": "Precision", "recall": "Recall", "f1": "F1", "average_precision": "AP"}
DENOMINATORS = {"precision": ("tp", "fp"), "recall": ("tp", "fn"), "specificity": ("tn", "fp"), "npv": ("tn", "fn")}
LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a line's \\, a bracket or a star would be read as its argument
    "]": "{]}",
    "*": "{*}",
    **{sign: "\\" + sign for sign in "&%$#_{}"},
}


def metric_or_none(label: Mapping[str, Any], key: str) -> float | None:
    """None where nothing was counted, or the rows with truth cannot support it."""
    is_empty = key in DENOMINATORS and not sum(label[part] for part in DENOMINATORS[key])
    return None if is_empty or key in label.get("unsupported", ()) else label.get(key)


def estimate(label: Mapping[str, Any], key: str) -> str:
    """Such as 0.910 (0.842 to 0.951), from one label of `evaluate`."""
    value, ends = metric_or_none(label, key), label.get("intervals", {}).get(key)
    return "-" if value is None else f"{value:.3f}" + (f" ({ends[0]:.3f} to {ends[1]:.3f})" if ends else "")


def paper_table(result: Mapping[str, Any]) -> Table:
    """From `Evaluation.to_dict`. With slices, theirs follow the rows for all."""
    titles = FOR_SPANS if result["task"] == "spans" else CLINICAL
    suffix = " (95% CI)" if "intervals" in result["labels"][0] else ""

    def row(label: Mapping[str, Any]) -> list[str]:
        threshold = (
            "-" if label["threshold"] is None or not result["score_kind"] else threshold_text(label["threshold"])
        )
        return [label["name"], threshold, f"{label['support']:.10g}", *(estimate(label, key) for key in titles)]

    headings = ["Label", "Threshold", "Positives", *(title + suffix for title in titles.values())]
    if "slices" not in result:
        return headings, list(map(row, result["labels"]))
    parts = [("(all rows)", result["labels"]), *((one["name"] or "(blank)", one["labels"]) for one in result["slices"])]
    return ["Slice", *headings], [[name, *row(label)] for name, labels in parts for label in labels]


def _csv(table: Table) -> str:
    import pandas as pd

    headings, rows = table
    return csv_text(pd.DataFrame([["" if cell == "-" else cell for cell in row] for row in rows], columns=headings))


def _on_one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f\x85\u2028\u2029]+", " ", text)


def _markdown(table: Table) -> str:
    def line(cells: Sequence[str]) -> str:
        escaped = (re.sub(r"([\\`*_\[\]<>|~$&!#:@])", r"\\\1", _on_one_line(cell)) for cell in cells)
        return f"| {' | '.join(escaped)} |\n"

    headings, rows = table
    return line(headings) + "|" + "---|" * len(headings) + "\n" + "".join(map(line, rows))


def _latex(table: Table) -> str:
    def line(cells: Sequence[str]) -> str:
        return " & ".join(_on_one_line(cell).translate(str.maketrans(LATEX)) for cell in cells) + " \\\\\n"

    headings, rows = table
    names = headings.index("Label") + 1
    columns = "l" * names + "r" * (len(headings) - names)
    body = "".join(map(line, rows))
    return f"\\begin{{tabular}}{{{columns}}}\n\\hline\n{line(headings)}\\hline\n{body}\\hline\n\\end{{tabular}}\n"


WRITERS: dict[str, Callable[[Table], str]] = {".csv": _csv, ".md": _markdown, ".tex": _latex}


def writer_for(path: str) -> Callable[[Table], str]:
    if (writer := WRITERS.get(Path(path).suffix.lower())) is None:
        raise InputError(f"{path}: end the name with one of {', '.join(WRITERS)}, which says what to write.")
    return writer
