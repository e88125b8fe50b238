"""Write thresholds.json. docs/thresholds-file.md describes its keys."""

import json
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.rule.record import Record
from cutline.rule.rule import FLAG, OVERALL, Rule
from cutline.rule.spec import ScoreSpec
from cutline.rule.thresholds_file import FORMAT, LARGEST, implied_head
from cutline.rule.vectors import vectors_of

SHORT_LINE = 100  # characters

_compact = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


def header_of(rule: Rule) -> dict[str, Any]:
    """Return the keys of the file that come before its labels: the format, and what the scores are.

    The format version is 2 if the rule has review cuts or slices, or flags lower scores. A service that only tests
    `score > cut` would apply such a rule wrongly. All other rules are written as version 1.
    """
    spec, head = rule.spec, rule.spec.head
    header: dict[str, Any] = {
        "format": FORMAT,
        "version": 2 if rule.has_review or rule.slices or spec.lower_is_positive else 1,
        "task": spec.task,
        "score_kind": spec.kind,
        "operator": "<" if spec.lower_is_positive else ">",
        "cut_units": spec.units,
        "named": spec.named,
        "positive_column": head.positive_column if head else None,
        "turned": head.turned if head else False,
    }
    if head is not None and head != implied_head(spec.names[0], spec.named, head.positive_column, head.turned):
        header |= {"classes": list(head.classes), "positive_class": head.positive_class}
    if rule.slices:
        header |= {"by": rule.by, "slices": list(rule.slices)}
    return header


def to_document(rule: Rule, record: Record) -> dict[str, Any]:
    """Return the file's contents as dicts and lists. A rule read from a {label: threshold} file keeps that form."""
    spec = rule.spec
    if spec.is_plain:
        return dict(zip(spec.names, rule.thresholds[OVERALL, FLAG].tolist(), strict=True))
    labels = [
        {"name": name, **cuts, **label.to_dict()}
        for name, cuts, label in zip(spec.names, cuts_by_label(rule), record.labels, strict=True)
    ]
    return {**header_of(rule), "labels": labels, **record.to_dict(), "test_vectors": vectors_of(rule)}


def written_cuts(spec: ScoreSpec, cuts: Array) -> Array:
    """Return cuts as the file holds them: finite, and not negated if they are distances."""
    return np.asarray((0.0 - cuts if spec.lower_is_positive else cuts).clip(-LARGEST, LARGEST))


def cuts_by_label(rule: Rule) -> list[dict[str, Any]]:
    """Return the keys `threshold`, `cut`, `review` and `slices` of each label."""
    assert rule.cuts is not None
    written = written_cuts(rule.spec, rule.cuts)
    table = np.stack([rule.thresholds, written], axis=-1).transpose(2, 0, 1, 3).tolist()

    def entry(levels: list[list[float]]) -> dict[str, Any]:
        flag, *review = ({"threshold": threshold, "cut": cut} for threshold, cut in levels)
        return flag | ({"review": review[0]} if review else {})

    return [
        entry(overall) | ({"slices": dict(zip(rule.slices, map(entry, sliced), strict=True))} if sliced else {})
        for overall, *sliced in table
    ]


def to_text(rule: Rule, record: Record) -> str:
    """Return the text of the file."""
    return _formatted(to_document(rule, record), 0) + "\n"


def _formatted(value: Any, depth: int) -> str:
    """Format a value as JSON text. `depth` is the number of objects and lists that enclose the value.

    Down to the keys of a label, each key gets its own line, so that a diff shows only what changed. Deeper values, and
    short ones such as a small label, stay on one line.
    """
    holds_objects = isinstance(value, list) and any(isinstance(item, dict) for item in value)
    if depth > 2 or not value or not (isinstance(value, dict) or holds_objects):
        return _compact(value)
    if depth == 2 and len(_compact(value)) < SHORT_LINE:
        return _compact(value)
    inner, outer = "\n" + "  " * (depth + 1), "\n" + "  " * depth
    if holds_objects:
        return "[" + ",".join(inner + _formatted(item, depth + 1) for item in value) + outer + "]"
    lines = (f"{inner}{_compact(key)}: {_formatted(item, depth + 1)}" for key, item in value.items())
    return "{" + ",".join(lines) + outer + "}"
