"""Prodigy's binary answers: each judges one span, and says nothing of the rest of its text."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cutline.arrays import is_sequence, objects
from cutline.finding import Finding
from cutline.reading.layouts.offsets import Span, parse_spans
from cutline.reading.layouts.proposal import Tables
from cutline.reading.table import Field

REJECTED = "_rejected"  # the field that merging adds: a row's rejected spans, or None if all of it was annotated
NOTE = Finding(
    "unknown-truth",
    "Binary answers judge one span each. A prediction counts only if it was rejected, or overlaps an accepted span.",
)


class Merged(NamedTuple):
    row: int  # the first that has this text
    accepted: list[Any] | None  # None for a row that is no binary answer, and stays as it is
    rejected: list[Any] | None


def merged(records: Sequence[Mapping[str, Any]], key: str = "spans") -> list[Merged]:
    """One entry for all the binary answers on a text. A text that was also annotated in full keeps only that."""

    def is_binary(record: Mapping[str, Any]) -> bool:
        has_spans = is_sequence(record.get(key)) and len(record[key]) > 0
        return record.get("_view_id") == "ner" and has_spans and record.get("answer") in ("accept", "reject")

    texts = [str(record.get("_input_hash", record.get("text", row))) for row, record in enumerate(records)]
    in_full = {
        text for text, one in zip(texts, records, strict=True) if not is_binary(one) and one.get("answer") == "accept"
    }
    found: dict[object, Merged] = {}
    for row, (text, record) in enumerate(zip(texts, records, strict=True)):
        if is_binary(record) and text not in in_full:
            _, accepted, rejected = found.setdefault(text, Merged(row, [], []))
            assert accepted is not None and rejected is not None
            (accepted if record["answer"] == "accept" else rejected).extend(record[key])
        elif not is_binary(record):
            found[row] = Merged(row, None, None)
    # An ignored question about a text adds nothing to the answers that it has.
    return [one for one in found.values() if one.accepted is not None or texts[one.row] not in found]


def with_answers_merged(tables: Tables, key: str) -> Tables:
    """`key` names the truth's spans. Predictions that were saved for every answer lose the same rows."""
    truth = tables.truth
    if "_view_id" not in truth.by_name or "ner" not in truth.by_name["_view_id"].distinct:
        return tables
    columns = {
        name: truth.by_name[name].array
        for name in ("_view_id", "_input_hash", "text", "answer", key)
        if name in truth.by_name
    }
    answers = merged([dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)], key)
    rows = np.array([one.row for one in answers], np.int64)
    changed = {
        key: objects([columns[key][one.row] if one.accepted is None else one.accepted for one in answers]),
        REJECTED: objects([one.rejected for one in answers]),
    }
    if "answer" in columns:
        said = (columns["answer"][one.row] if one.accepted is None else "accept" for one in answers)
        changed["answer"] = pd.Series(said, dtype="str")
    kept = [one for one in truth.take(rows).fields if one.name not in changed]
    whole = replace(truth, fields=(*kept, *(Field(name, values) for name, values in changed.items())))
    if tables.is_one_file:
        return replace(tables, scores=whole, truth=whole)
    return replace(
        tables, scores=tables.scores.take(rows) if tables.scores.rows == truth.rows else tables.scores, truth=whole
    )


def judged(proposed: list[Span], accepted: list[Span], rejected: Any, row: int) -> list[Span]:
    """The proposed spans that the answers settle: those rejected, and those that overlap an accepted one."""
    if rejected is None:
        return proposed
    wrong = {span[:3] for span in parse_spans(rejected, row)}
    return [
        span
        for span in proposed
        if span[:3] in wrong or any(span.start < true.end and true.start < span.end for true in accepted)
    ]
