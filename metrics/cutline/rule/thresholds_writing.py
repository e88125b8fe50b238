"""Writing thresholds.json. docs/thresholds-file.md is its schema."""

import json
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.rule.deciding import Decider
from cutline.rule.record import Record
from cutline.rule.rule import FLAG, OVERALL, REVIEW, Rule
from cutline.rule.spec import ScoreSpec
from cutline.rule.thresholds_file import FORMAT, LARGEST, implied_head

SLICES_WITH_VECTORS = 3
SHORT_LINE = 100  # characters


def version_of(rule: Rule) -> int:
    """1 wherever a service that reads only each label's `cut` decides right."""
    return 2 if rule.has_review or rule.slices or rule.spec.lower_is_positive else 1


def to_document(rule: Rule, record: Record) -> dict[str, Any]:
    spec = rule.spec
    if spec.task is None:
        return dict(zip(spec.names, rule.thresholds[OVERALL, FLAG].tolist(), strict=True))
    labels = [
        {"name": name, **cuts, **label.to_dict()}
        for name, cuts, label in zip(spec.names, _cuts_by_label(rule), record.labels, strict=True)
    ]
    return {
        "format": FORMAT,
        "version": version_of(rule),
        **_about_scores(spec),
        **({"by": rule.by, "slices": list(rule.slices)} if rule.slices else {}),
        "labels": labels,
        **record.to_dict(),
        "test_vectors": _test_vectors(rule),
    }


def _about_scores(spec: ScoreSpec) -> dict[str, Any]:
    head = spec.head
    about = {
        "task": spec.task,
        "score_kind": spec.kind,
        "operator": "<" if spec.lower_is_positive else ">",
        "cut_units": spec.units,
        "named": spec.named,
        "positive_column": head.positive_column if head else None,
        "turned": head.turned if head else False,
    }
    if head is None or head == implied_head(spec.names[0], spec.named, head.positive_column, head.turned):
        return about
    return about | {"classes": list(head.classes), "positive_class": head.positive_class}


def _cuts_by_label(rule: Rule) -> list[dict[str, Any]]:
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
    return _laid_out(to_document(rule, record), 0) + "\n"


def _laid_out(value: Any, depth: int) -> str:
    """One key a line down to a label's own keys, so that a diff shows just what moved."""
    holds_objects = isinstance(value, list) and any(isinstance(item, dict) for item in value)
    if depth > 2 or not value or not (isinstance(value, dict) or holds_objects):
        return _compact(value)
    if depth == 2 and len(_compact(value)) < SHORT_LINE:
        return _compact(value)
    inner, outer = "\n" + "  " * (depth + 1), "\n" + "  " * depth
    if holds_objects:
        return "[" + ",".join(inner + _laid_out(item, depth + 1) for item in value) + outer + "]"
    lines = (f"{inner}{_compact(key)}: {_laid_out(item, depth + 1)}" for key, item in value.items())
    return "{" + ",".join(lines) + outer + "}"


def _compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def _test_vectors(rule: Rule) -> list[dict[str, Any]]:
    """Made-up rows on both sides of the cuts, with their decisions. They hold no row of the user's."""
    spec, decider = rule.spec, Decider(rule)
    cuts, vectors = rule.cuts_on(spec.scale()), []
    for name, levels in zip(["", *rule.slices[:SLICES_WITH_VECTORS]], cuts, strict=False):
        for row in np.vstack([_as_the_model_gives(spec, _around(spec, level)) for level in levels]).tolist():
            scores: list[Any] = [float(f"{value:.7g}") for value in row]
            if spec.task == "spans":
                scores = [{"label": label, "score": score} for label, score in zip(spec.names, scores, strict=True)]
            batch, kind = (scores, spec.units) if spec.task == "spans" else ([scores], spec.kind)
            passed = decider.passing(
                batch, kind, [name] * len(batch) if rule.slices else None, tuple(range(len(levels)))
            )
            vector = {"scores": scores, **({"slice": name} if rule.slices else {}), "flagged": _ones(passed[FLAG])}
            vectors.append(vector | ({"review": _ones(passed[REVIEW] & ~passed[FLAG])} if rule.has_review else {}))
    return vectors


def _ones(flags: Array) -> list[int]:
    return [int(flag) for flag in flags.reshape(-1)]


def _around(spec: ScoreSpec, cuts: Array) -> Array:
    """Three rows of ranked scores: just above the cuts, just below them, and well to either side in turn."""
    scale, finite = spec.scale(), np.nan_to_num(cuts, posinf=0, neginf=0)
    centre = finite if scale.units in ("logits", "raw") else scale.to_log_odds(finite).clip(-13, 13)
    in_turn = np.where(np.arange(len(cuts)) % 2, -1, 1)
    margin = np.maximum(0.02, abs(centre) / 1000)
    return scale.from_log_odds([centre + margin, centre - margin, centre + in_turn * 20 * margin])


def _as_the_model_gives(spec: ScoreSpec, ranked: Array) -> Array:
    """Rows of the model's own columns that rank about like these."""
    if spec.task == "multiclass":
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
    else:
        other = 1 - rows if spec.kind == "probabilities" else -rows if head.turned else 0 * rows
    return other if head.turned else np.hstack([other, rows] if head.positive else [rows, other])
