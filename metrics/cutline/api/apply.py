"""Applying thresholds to a file of unlabelled scores."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.data.dataset import column_of
from cutline.data.decisions import Decisions
from cutline.data.score_kinds import BY_RANGE
from cutline.data.scores import Scores
from cutline.data.spans import SpanDataset
from cutline.errors import InputError, located
from cutline.phrases import counted, listing, quoted
from cutline.reading import column_names
from cutline.reading.loading import load_scores
from cutline.reading.options import ReadOptions
from cutline.reading.source import Source
from cutline.rule.rule import FLAG, OVERALL, REVIEW, Rule
from cutline.writing import atomically, csv_text, guarded_columns, write_text

SUFFIXES = (".csv", ".tsv", ".jsonl", ".json", ".parquet", ".npy", ".npz")
CELLS_AT_ONCE = 2**22
HARMLESS = (
    "truncated-scores",
    BY_RANGE,
)  # to decisions: the one is about curves, and a rule's kind overrules the other
VERDICTS = ("pass", "review", "flag")  # by how many of the two cuts a score passes


@dataclass(frozen=True)
class Applied:
    frame: Any  # each row's ids, then its decisions
    decided: list[str]  # the columns of decisions
    notes: list[str]  # what the user should hear


def decide(file: Any, rule: Rule, options: ReadOptions, by: str | None = None) -> Applied:
    """`by` names the column of slices, if not the one that the rule names."""
    source = Source.of(file)
    scores = load_scores(source, options, rule.spec, may_stay_sparse=True)
    with located(source.name):
        if by is not None and not rule.slices:
            raise InputError("these thresholds have no slices, so --by would change nothing. Leave it out.")
        if rule.slices and (by := by or rule.by) is None:
            raise InputError("these thresholds differ by slice, and name no column for it. Give one with --by.")
        decisions, notes = (
            _kept_spans(scores, rule, by) if isinstance(scores, SpanDataset) else _flags(scores, rule, by)
        )
    ids = _identifying(scores.columns, with_texts=isinstance(scores, SpanDataset))
    kept = {f"{name} (saved)" if name in decisions else name: scores.columns[name] for name in ids}
    assumed = [note.message for note in scores.notes if note.severity != "note" and note.code not in HARMLESS]
    if rule.spec.kind is None and "kind" in scores.spec.guessed and scores.spec.kind != "probabilities":
        assumed.append(
            f"These thresholds do not say what the scores are, and their range or name suggests {scores.spec.kind}. "
            "Another batch may suggest otherwise: add --scores-are."
        )
    return Applied(pd.DataFrame({**kept, **decisions}), list(decisions), assumed + notes)


def _identifying(columns: Mapping[str, Any], with_texts: bool) -> list[str]:
    """The ids; failing those, whatever could tell the rows apart."""

    def could_identify(name: str) -> bool:
        values = pd.Series(columns[name])
        is_numbering = (
            pd.api.types.is_integer_dtype(values) and values.dropna().is_unique and not column_names.has_role(name)
        )
        return column_names.is_index(name) or pd.api.types.is_string_dtype(values) or bool(is_numbering)

    ids = list(filter(column_names.is_id, columns)) or list(filter(could_identify, columns))
    return ids + [name for name in columns if with_texts and name.lower() in column_names.TEXTS and name not in ids]


def _flags(scores: Scores, rule: Rule, by: str | None) -> tuple[dict[str, Any], list[str]]:
    spec, places, doubts = rule.spec.align(scores.spec)
    if question := scores.kind_in_doubt(spec):
        raise question
    scores, own, notes = scores.read_as(spec), rule.for_labels(spec, places), list(doubts)
    slice_of_row = None if by is None else rule.slice_of(column_of(scores.columns, scores.rows, by))
    if slice_of_row is not None and (unseen := (slice_of_row == OVERALL).sum()):
        notes.append(
            f"{counted(unseen, 'row')} with a blank slice, or one that was not tuned on, took the overall cuts."
        )
    passed = np.zeros((len(rule.spec.names), scores.rows), np.int8)
    step = max(1, CELLS_AT_ONCE // len(places))
    for part in (slice(start, start + step) for start in range(0, scores.rows, step)):
        ranked, slices = scores.ranked[:, part], None if slice_of_row is None else slice_of_row[part]
        flagged = own.decide(ranked, scores.scale, slices, FLAG)
        passed[places, part] = (
            np.where(flagged, 2, own.decide(ranked, scores.scale, slices, REVIEW)) if rule.has_review else flagged
        )
    if not rule.has_review:
        return dict(zip(rule.spec.names, passed, strict=True)), notes
    verdicts = (pd.Categorical.from_codes(codes, VERDICTS) for codes in passed)
    return dict(zip(rule.spec.names, verdicts, strict=True)), notes


def _kept_spans(spans: SpanDataset, rule: Rule, by: str | None) -> tuple[dict[str, Any], list[str]]:
    decisions = Decisions.of(spans, rule, by).settled()
    flagged, doubtful = (_passing(decisions, level) for level in (FLAG, REVIEW))
    columns = {"predictions": _by_row(spans, flagged)}
    if rule.has_review:
        columns["review"] = _by_row(spans, doubtful & ~flagged)
    return columns, [note.message for note in decisions.notes]


def _passing(decisions: Decisions, level: int) -> Array:
    assert isinstance(decisions.dataset, SpanDataset)
    return decisions.dataset.kept(decisions.row_cuts(level))


def _by_row(spans: SpanDataset, which: Array) -> list[list[dict[str, Any]]]:
    kept = spans.proposed[which]
    kept = kept[np.lexsort((kept.start, kept.row))]
    rows: list[list[dict[str, Any]]] = [[] for _ in range(spans.rows)]
    for row, start, end, label, score in zip(
        *(part.tolist() for part in (kept.row, kept.start, kept.end, kept.label, kept.score)), strict=True
    ):
        rows[row].append({"start": start, "end": end, "label": spans.names[label], "score": score})
    return rows


def write_decisions(applied: Applied, path: str | os.PathLike[str]) -> list[str]:
    """Returns what the user should hear about the file."""
    frame, suffix = applied.frame, Path(path).suffix.lower()
    allowed = (".jsonl", ".json", ".parquet") if frame[applied.decided[0]].dtype == object else SUFFIXES
    if suffix not in allowed:
        raise InputError(f"{path}: end the name with one of {', '.join(allowed)}, which says what to write.")
    if suffix in (".csv", ".tsv"):
        write_text(path, csv_text(frame, "," if suffix == ".csv" else "\t"))
        return _guard_notes(frame)
    if suffix in (".json", ".jsonl"):
        records = frame.astype(object).where(frame.notna(), None).to_dict("records")
        lines = [json.dumps(record, ensure_ascii=False, default=str) for record in records]
        write_text(path, "\n".join(lines) + "\n" if suffix == ".jsonl" else "[\n" + ",\n".join(lines) + "\n]\n")
        return []
    with atomically(path) as file:
        if suffix == ".parquet":
            frame.to_parquet(file, index=False)
        elif suffix == ".npy":
            np.save(file, _plain(frame[applied.decided]))
        else:
            ids: dict[str, Any] = {name: _plain(frame[name]) for name in frame.columns if name not in applied.decided}
            ids |= {"flagged": _plain(frame[applied.decided]), "names": np.array(applied.decided)}
            np.savez(file, **ids)
    return []


def _plain(values: Any) -> Array:
    """Without Python objects, which only a pickle could hold. Ids with gaps become text, which keeps every digit."""
    array = np.asarray(values)
    is_whole = array.dtype != object and not (values.ndim == 1 and values.hasnans and values.dtype.kind in "iu")
    return array if is_whole else np.asarray(values.astype(object).where(values.notna(), "")).astype(str)


def _guard_notes(frame: Any) -> list[str]:
    altered = guarded_columns(frame)
    if not altered:
        return []
    first = next(iter(altered.values()))
    return [
        f"In {listing(altered)}, text such as {quoted(first)} got a leading apostrophe, so that a spreadsheet does not "
        "run it. cutline takes that off when it reads the file; .parquet and .jsonl keep the text as it is."
    ]
