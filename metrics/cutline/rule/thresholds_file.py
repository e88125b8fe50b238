"""thresholds.json. docs/thresholds-file.md is its schema."""

import json
import math
import sys
from collections import Counter
from typing import Any

import numpy as np

from cutline.core.dataset import TASKS
from cutline.errors import InputError, located
from cutline.phrases import listing, quoted
from cutline.rule.scale import KINDS, Scale
from cutline.rule.thresholds import LabelThreshold, Thresholds, cuts_on

FORMAT, VERSION = "cutline-thresholds", 1
LARGEST = sys.float_info.max  # stands for infinity, which JSON cannot hold
MOST_BYTES = 2**28


def to_document(chosen: Thresholds) -> dict[str, Any]:
    if chosen.task is None:
        return chosen.thresholds
    labels = [{**vars(one), "cut": min(max(one.cut or 0.0, -LARGEST), LARGEST)} for one in chosen.labels]
    return {
        "format": FORMAT,
        "version": VERSION,
        "task": chosen.task,
        "score_kind": chosen.kind,
        "operator": ">",
        "cut_units": chosen.units,
        "named": chosen.named,
        "positive_column": chosen.positive_column,
        "turned": chosen.turned,
        "labels": labels,
        "expected": dict(chosen.averages),
        "tuning": dict(chosen.settings),
        "findings": list(chosen.findings),
        "data": dict(chosen.data),
        "test_vectors": _test_vectors(chosen),
    }


def to_text(chosen: Thresholds) -> str:
    return _laid_out(to_document(chosen), 0) + "\n"


def _laid_out(value: Any, depth: int) -> str:
    """One key a line down to a label's own keys, so that a diff shows just what moved."""
    compact = json.dumps(value, ensure_ascii=False, allow_nan=False)
    listed = isinstance(value, list) and any(isinstance(item, dict) for item in value)
    if depth > 2 or not value or not (isinstance(value, dict) or listed) or (depth == 2 and len(compact) < 100):
        return compact
    inner, outer = "\n" + "  " * (depth + 1), "\n" + "  " * depth
    if listed:
        return "[" + ",".join(inner + _laid_out(item, depth + 1) for item in value) + outer + "]"
    lines = (
        f"{inner}{json.dumps(key, ensure_ascii=False)}: {_laid_out(item, depth + 1)}" for key, item in value.items()
    )
    return "{" + ",".join(lines) + outer + "}"


def _test_vectors(chosen: Thresholds) -> list[dict[str, Any]]:
    """Made-up rows on both sides of the cuts, with their decisions. They hold none of the user's data."""
    scale = Scale(chosen.units or "probabilities")
    cuts = np.nan_to_num(cuts_on(chosen, scale), posinf=0, neginf=0)
    centre = scale.to_log_odds(cuts).clip(-13, 13) if scale.units == "probabilities" else cuts
    turns = np.where(np.arange(len(cuts)) % 2, -1, 1)
    margin = np.maximum(0.02, abs(centre) / 1000)
    rows = scale.from_log_odds([centre + margin, centre - margin, centre + turns * 20 * margin])
    if chosen.task == "multiclass":
        tops = np.arange(3) % len(cuts)
        top = rows[range(3), tops].clip(1.01 / len(cuts), 0.9999)[:, None]
        rows = np.where(np.arange(len(cuts)) == tops[:, None], top, (1 - top) / (len(cuts) - 1))
        rows = np.log(rows) if chosen.kind == "logits" else rows
    elif chosen.turned or chosen.positive_column is not None:
        other = 1 - rows if chosen.kind == "probabilities" else -rows if chosen.turned else 0 * rows
        rows = other if chosen.turned else np.hstack([other, rows] if chosen.positive_column else [rows, other])
    vectors = []
    for row in rows.tolist():
        scores: list[Any] = [float(f"{value:.7g}") for value in row]
        if chosen.task == "spans":
            scores = [{"label": name, "score": score} for name, score in zip(chosen.names, scores, strict=True)]
        flagged = chosen.apply(scores if chosen.task == "spans" else [scores])
        vectors.append({"scores": scores, "flagged": flagged.reshape(-1).astype(int).tolist()})
    return vectors


def read_thresholds(given: Any) -> Thresholds:
    from cutline.reading.source import Source

    source = Source.of(given)
    with located(source.name):
        if len(source.data) > MOST_BYTES:
            raise InputError(f"a thresholds file is at most {MOST_BYTES >> 20} MiB. Is this the right file?")
        try:
            document = json.loads(source.text(), object_pairs_hook=_once_each)
        except InputError:
            raise
        except (ValueError, RecursionError) as error:
            raise InputError(f"this is not whole JSON ({error}). Write it again with `cutline tune --out`.") from None
        if not isinstance(document, dict) or not document:
            raise InputError('a thresholds file is cutline\'s own, or a plain {"label": threshold} object.')
        if not isinstance(document.get("labels"), list) and document.get("format") != FORMAT:
            return Thresholds(
                tuple(LabelThreshold(k, _number(v, f"the threshold of {quoted(k)}")) for k, v in document.items())
            )
        try:
            return _from_document(document)
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"this thresholds file is damaged ({error!r}). Write it again with `cutline tune`."
            ) from None


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    document = dict(pairs)
    if len(document) < len(pairs):
        _refuse_repeats([key for key, _ in pairs])
    return document


def _refuse_repeats(names: list[str]) -> None:
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{listing(twice)} stands more than once. Keep one.")


def _number(value: Any, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) <= LARGEST:
        raise InputError(f"{what} must be a number, not {quoted(value)}.")
    return float(value)


def _from_document(document: dict[str, Any]) -> Thresholds:
    if document["version"] != VERSION:
        raise InputError(
            f"it has format version {quoted(document['version'])}; this cutline reads {VERSION}. Upgrade cutline."
        )
    choices = {
        "task": TASKS,
        "score_kind": (*KINDS, None),
        "cut_units": KINDS,
        "operator": (">",),
        "positive_column": (None, 0, 1),
    }
    for key, allowed in choices.items():
        if document[key] not in allowed:
            raise InputError(f"its {key} is {quoted(document[key])}, not one of {listing(allowed)}.")
    scale = Scale(document["cut_units"])
    labels = tuple(_label(entry, scale) for entry in document["labels"])
    if not labels:
        raise InputError("it has no labels. Write it again with `cutline tune`.")
    _refuse_repeats([label.name for label in labels])
    return Thresholds(
        labels,
        document["task"],
        document["score_kind"],
        scale.units,
        bool(document.get("named", True)),
        document["positive_column"],
        bool(document.get("turned")),
        {**document.get("expected", {})},
        {**document.get("tuning", {})},
        {**document.get("data", {})},
        tuple(
            {"code": one["code"], "message": one["message"], "labels": one["labels"]}
            for one in document.get("findings", ())
        ),
    )


def _label(entry: dict[str, Any], scale: Scale) -> LabelThreshold:
    name = str(entry["name"])
    threshold = _number(entry["threshold"], f"the threshold of {quoted(name)}")
    cut = (
        float(scale.cuts(threshold))
        if entry.get("cut") is None
        else _number(entry["cut"], f"the cut of {quoted(name)}")
    )
    if not math.isclose(float(scale.thresholds(cut)), threshold, rel_tol=1e-5, abs_tol=1e-12):
        raise InputError(
            f"the threshold of {quoted(name)} ({threshold:g}) no longer agrees with its cut ({cut:g}), which decides. "
            "After editing a threshold by hand, delete that label's cut."
        )
    band = entry.get("band") and [_number(end, f"the band of {quoted(name)}") for end in entry["band"]]
    for key, value in entry.get("tuned_on", {}).items():
        _number(value or 0, f"{key} of {quoted(name)}")
    rest = {key: entry[key] for key in ("goal", "status", "note", "expected", "tuned_on") if key in entry}
    return LabelThreshold(name, threshold, cut * math.inf if abs(cut) == LARGEST else cut, band=band, **rest)
