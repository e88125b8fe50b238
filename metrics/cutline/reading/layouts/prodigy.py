"""Read the binary answers of the annotation tool Prodigy.

In a binary answer, a person accepts or rejects one suggested span. The answer says nothing about the rest of the text,
so only some of the model's predictions on that text can be judged.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cutline.arrays import objects
from cutline.finding import Finding
from cutline.reading.layouts.offsets import Span, parse_spans
from cutline.reading.proposal import InputTables
from cutline.reading.table import Field, has_items

# The name of a field that this module adds. It holds each row's rejected spans, or None for a fully annotated row.
REJECTED = "_rejected"
NOTE = Finding(
    "unknown-truth",
    "Binary answers judge one span each. A prediction counts only if it was rejected, or overlaps an accepted span.",
)


class TextAnswers(NamedTuple):
    """The spans that were accepted and rejected in one text. Both are None for a record that is not a binary answer."""

    row: int  # the position of the first record with this text
    accepted: list[Any] | None
    rejected: list[Any] | None


def merge_answers(records: Sequence[Mapping[str, Any]], key: str = "spans") -> list[TextAnswers]:
    """Collect the binary answers on each text into one `TextAnswers`. `key` is the records' key that holds the spans.

    If a text was also annotated in full, its binary answers are dropped. A record that is not a binary answer gets an
    entry of its own, unless its text already has a merged entry.
    """

    def is_binary(record: Mapping[str, Any]) -> bool:
        is_answered = record.get("answer") in ("accept", "reject")
        return record.get("_view_id") == "ner" and is_answered and has_items(record.get(key))

    texts = [str(record.get("_input_hash", record.get("text", row))) for row, record in enumerate(records)]
    others = [row for row, record in enumerate(records) if not is_binary(record)]
    fully_annotated = {texts[row] for row in others if records[row].get("answer") == "accept"}
    by_text: dict[str, tuple[int, list[Any], list[Any]]] = {}
    for row, record in enumerate(records):
        if is_binary(record) and texts[row] not in fully_annotated:
            _, accepted, rejected = by_text.setdefault(texts[row], (row, [], []))
            (accepted if record["answer"] == "accept" else rejected).extend(record[key])
    # A question that was ignored adds nothing to a text that has other answers.
    unmerged = [TextAnswers(row, None, None) for row in others if texts[row] not in by_text]
    return sorted([*map(TextAnswers._make, by_text.values()), *unmerged], key=lambda answers: answers.row)


def with_answers_merged(tables: InputTables, key: str) -> InputTables:
    """If the truth holds binary answers, return the tables with one row for each text. Otherwise return them unchanged.

    `key` is the name of the truth's column of spans. In the result, that column holds the accepted spans, and the new
    column `REJECTED` holds the rejected spans.
    """
    truth = tables.truth
    if "_view_id" not in truth.by_name or "ner" not in truth.by_name["_view_id"].distinct:
        return tables
    names = [name for name in ("_view_id", "_input_hash", "text", "answer", key) if name in truth.by_name]
    columns = [truth.by_name[name].array for name in names]
    records = [dict(zip(names, cells, strict=True)) for cells in zip(*columns, strict=True)]
    merged = merge_answers(records, key)
    changed = {
        key: objects([records[row][key] if accepted is None else accepted for row, accepted, _ in merged]),
        REJECTED: objects([answers.rejected for answers in merged]),
    }
    if "answer" in names:
        answers = (records[row]["answer"] if accepted is None else "accept" for row, accepted, _ in merged)
        changed["answer"] = pd.Series(answers, dtype="str")
    rows = np.array([answers.row for answers in merged], np.int64)
    unchanged = [field for field in truth.take(rows).fields if field.name not in changed]
    merged_truth = truth.with_fields([*unchanged, *(Field(name, values) for name, values in changed.items())])
    if tables.is_one_file:
        return replace(tables, scores=merged_truth, truth=merged_truth)
    has_row_per_answer = tables.scores.rows == truth.rows
    return replace(tables, scores=tables.scores.take(rows) if has_row_per_answer else tables.scores, truth=merged_truth)


def answered_spans(predicted: list[Span], accepted: list[Span], rejected: Any, row: int) -> list[Span]:
    """Return a row's predicted spans that can be judged: those that were rejected or that overlap an accepted span.

    `rejected` is the row's cell of the `REJECTED` column. If it is None, the row was annotated in full, and all the
    predictions are returned. `row` is only used in errors.
    """
    if rejected is None:
        return predicted
    wrong = {span[:3] for span in parse_spans(rejected, row)}
    return [span for span in predicted if span[:3] in wrong or any(_overlap(span, true) for true in accepted)]


def _overlap(first: Span, second: Span) -> bool:
    return first.start < second.end and second.start < first.end
