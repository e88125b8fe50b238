"""fastText's files: the output of `predict-prob`, and the labelled text that it was run on. Each line is one row.

    __label__spam 0.98 __label__ham 0.02        predictions, with the likeliest label first
    __label__spam Win a free phone              labelled text, where a label may stand anywhere

A table may have cells such as __label__spam too, beside ids or scores. It is left to the reader of tables.
"""

import re

import pandas as pd

from cutline.arrays import objects
from cutline.errors import InputError
from cutline.phrases import quoted
from cutline.reading.formats.cells import fields_of, looks_numeric, matrix_from_dicts
from cutline.reading.formats.delimited import read_delimited
from cutline.reading.source import Source
from cutline.reading.table import Field, Table
from cutline.rule.spec import could_be_probabilities

LABEL = re.compile(r"(?<!\S)(__label__\S+)", re.ASCII)  # fastText splits words only at ASCII spaces
PAIR = re.compile(r"(__label__\S+)\s+(\d+\.?\d*(?:[eE][+-]?\d+)?)(?!\S)", re.ASCII)
LABELLED_SHARE = 0.5  # lines of text may have no label
LEAST_TOP_OF_TWO = 0.45  # under 0.5, because one-vs-all rounds each of its sigmoids
SCORE_POSITIONS = range(-3, 3)  # a table's column of scores is among its first or its last cells
WITHOUT_SCORES = (
    "these are fastText's labels, with no probabilities. Give the output of `fasttext predict-prob MODEL TEST -1` "
    "first, and the test file second."
)


def is_predictions(lines: list[str]) -> bool:
    """Return whether these first lines of a file are labels with their probabilities."""
    top_scores = [float(pair[2]) for pair in map(PAIR.match, lines) if pair]
    are_pairs = bool(top_scores) and all(map(_is_pairs, lines[:-1]))  # the last line may be cut off
    return are_pairs and could_be_probabilities(min(top_scores), max(top_scores))


def _is_pairs(line: str) -> bool:
    return not PAIR.sub("", line).strip()


def read_predictions(source: Source) -> list[Table]:
    """Return the probabilities as one matrix, which is sparse if only the top ones were saved.

    Lines such as "__label__ham 0.1" may also be a table of each row's true class and its score. They are read as that
    if there are two classes, and some score is too low for the likelier of them.
    """
    rows = []
    for number, line in enumerate(_rows_of(source), 1):
        if not _is_pairs(line):
            raise InputError(
                f"line {number} is not fastText's labels, each with its probability: {quoted(line)}. "
                "If the file was cut off, save it again. Otherwise correct that line."
            )
        rows.append({label: float(score) for label, score in PAIR.findall(line)})
    scores = matrix_from_dicts("probabilities", rows)
    has_one_of_two_classes = scores.width <= 2 and all(len(row) == 1 for row in rows)
    if has_one_of_two_classes and any(score < LEAST_TOP_OF_TWO for row in rows for score in row.values()):
        return read_delimited(source)
    return [Table.of([scores])]


def is_labelled_text(lines: list[str]) -> bool:
    """Return whether these first lines of a file are labels among running text, or labels alone."""
    labelled = [line for line in lines if any(not re.search(r"[,;|]", label) for label in LABEL.findall(line))]
    return len(labelled) > LABELLED_SHARE * len(lines) and not _is_a_table(lines)


def _is_a_table(lines: list[str]) -> bool:
    """Return whether the lines have columns beside their labels: a header, scores, or other cells such as ids."""
    has_header = not LABEL.search(lines[0]) and all(map(LABEL.search, lines[1:]))
    has_three_columns = all(line.count("\t") > 1 and "\t__label__" in f"\t{line}" for line in lines)
    other_words = [LABEL.sub("", line).split() for line in lines]
    has_one_other_cell = all(len(words) == 1 for words in other_words)
    rows = [re.split(r"[,;|]?\s+", line) for line in lines]
    has_scores = any(_are_scores(rows, position) for position in SCORE_POSITIONS)
    return has_header or has_scores or has_one_other_cell or (has_three_columns and any(other_words))


def _are_scores(rows: list[list[str]], position: int) -> bool:
    cells = [row[position] for row in rows if -len(row) <= position < len(row)]
    return 2 * sum(looks_numeric(cell) and not cell.isdecimal() for cell in cells) > len(rows)


def read_labelled_text(source: Source) -> list[Table]:
    """Return each line's labels and text. The truth is one class a row, unless some line has several labels."""
    lines = _rows_of(source)
    labels = [list(dict.fromkeys(LABEL.findall(line))) for line in lines]
    texts = [LABEL.sub("", line).strip() for line in lines]
    if max(map(len, labels)) > 1:
        truth = Field("labels", objects([row or None for row in labels]))
    else:
        truth = Field("label", pd.Series(["".join(row) for row in labels], dtype="str"))
    fields = [truth, *fields_of("text", texts)] if any(texts) else [truth]
    return [Table.of(fields, facts={"why_no_scores": WITHOUT_SCORES})]


def _rows_of(source: Source) -> list[str]:
    """Return the lines of a file. An empty line is a row too, as when no label reaches the least probability asked for.

    Empty lines at the end are dropped if there are no others, because an editor may have added them.
    """
    lines = source.text().removesuffix("\n").split("\n")
    filled = [line for line in lines if line.strip()]
    return filled if filled == lines[: len(filled)] else lines
