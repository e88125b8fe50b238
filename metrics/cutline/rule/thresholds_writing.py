"""Write thresholds.json. docs/thresholds-file.md describes its keys."""

import json
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.rule.deciding import Decider
from cutline.rule.record import Record
from cutline.rule.rule import FLAG, OVERALL, REVIEW, Rule
from cutline.rule.spec import ScoreSpec
from cutline.rule.thresholds_file import FORMAT, LARGEST, implied_head

SLICES_WITH_VECTORS = 3  # test vectors are written for the overall cuts and for this many slices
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
        for name, cuts, label in zip(spec.names, _cuts_by_label(rule), record.labels, strict=True)
    ]
    return {**header_of(rule), "labels": labels, **record.to_dict(), "test_vectors": _test_vectors(rule)}


def _cuts_by_label(rule: Rule) -> list[dict[str, Any]]:
    """Return the keys `threshold`, `cut`, `review` and `slices` of each label."""
    assert rule.cuts is not None
    written = (0.0 - rule.cuts if rule.spec.lower_is_positive else rule.cuts).clip(-LARGEST, LARGEST)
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


def _test_vectors(rule: Rule) -> list[dict[str, Any]]:
    """Return the file's test vectors: made-up rows of scores near the cuts, each with the correct decisions.

    A service that implements the rule itself can test its code against them. They contain none of the user's data.
    """
    spec, decider, vectors = rule.spec, Decider(rule), []
    slice_names = ["", *rule.slices[:SLICES_WITH_VECTORS]]
    for slice_name, cuts_by_level in zip(slice_names, rule.cuts_on(spec.scale()), strict=False):
        rows = np.vstack([_as_model_columns(spec, _rows_around(spec, cuts)) for cuts in cuts_by_level])
        vectors += [_test_vector(decider, row, slice_name) for row in rows.tolist()]
    return vectors


def _test_vector(decider: Decider, row: list[float], slice_name: str) -> dict[str, Any]:
    """Return one test vector: a `row` of the model's scores, its slice if any, and the decisions as 0 or 1."""
    rule, spec = decider.rule, decider.rule.spec
    scores: list[Any] = [float(f"{value:.7g}") for value in row]
    if spec.scores_spans:
        scores = [{"label": label, "score": score} for label, score in zip(spec.names, scores, strict=True)]
    batch, kind = (scores, spec.units) if spec.scores_spans else ([scores], spec.kind)
    by = [slice_name] * len(batch) if rule.slices else None
    passed = decider.passing(batch, kind, by, (FLAG, REVIEW) if rule.has_review else (FLAG,))
    flags = {"flagged": passed[FLAG]} | ({"review": passed[REVIEW] & ~passed[FLAG]} if rule.has_review else {})
    inputs = {"scores": scores} | ({"slice": slice_name} if rule.slices else {})
    return inputs | {key: values.reshape(-1).astype(int).tolist() for key, values in flags.items()}


def _rows_around(spec: ScoreSpec, cuts: Array) -> Array:
    """Make up three rows of ranked scores (see `ScoreSpec.ranked`), as 3 x labels, from one cut for each label.

    The first row is just above the cuts, and the second is just below them. The third is further away: above the first
    label's cut, below the second label's, and so on.
    """
    scale, finite = spec.scale(), np.nan_to_num(cuts, posinf=0, neginf=0)
    centre = finite if scale.units in ("logits", "raw") else scale.to_log_odds(finite).clip(-13, 13)
    alternating = np.where(np.arange(len(cuts)) % 2, -1, 1)
    margin = np.maximum(0.02, abs(centre) / 1000)
    return scale.from_log_odds([centre + margin, centre - margin, centre + alternating * 20 * margin])


def _as_model_columns(spec: ScoreSpec, ranked: Array) -> Array:
    """Roughly invert `ScoreSpec.ranked`: turn rows x labels of ranked scores into rows x the model's columns.

    For a multi-class task, each row keeps the score of only one class, which is made its top class. The other classes
    share the remaining probability equally.
    """
    if spec.classes_compete:
        count = ranked.shape[1]
        tops = np.arange(len(ranked)) % count
        top = ranked[range(len(ranked)), tops].clip(1.01 / count, 0.9999)[:, None]
        rows = np.where(np.arange(count) == tops[:, None], top, (1 - top) / (count - 1))
        return np.log(rows) if spec.kind in ("logits", "logprobs") else rows
    rows, head = -ranked if spec.lower_is_positive else ranked, spec.head
    if head is None or (head.columns == 1 and not head.turned):
        return rows
    if spec.kind == "logprobs":
        other = np.log(-np.expm1(rows))
    elif spec.kind == "probabilities":
        other = 1 - rows
    else:
        other = -rows if head.turned else 0 * rows
    return other if head.turned else np.hstack([other, rows] if head.positive else [rows, other])
