"""Apply thresholds to a file of scores, and write the decisions or probabilities: the work of `cutline apply`."""

import json
import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cutline.api.inputs import open_data
from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.data.dense import MatrixDataset
from cutline.data.row_values import column_of
from cutline.data.scores import BY_RANGE, TRUNCATED, Scores
from cutline.data.spans import SpanDataset
from cutline.errors import InputError, located
from cutline.messages import Message, Option
from cutline.phrases import counted, listing, quoted
from cutline.reading import column_names
from cutline.reading.source import Source
from cutline.rule.calibrator import Calibrator
from cutline.rule.read_options import ReadOptions
from cutline.rule.rule import FLAG, OVERALL, REVIEW, VERDICTS, Rule
from cutline.rule.spec import Alignment, ScoreSpec
from cutline.rule.thresholds import Thresholds
from cutline.writing import atomically, csv_text, guarded_columns, write_text

SUFFIXES = (".csv", ".tsv", ".jsonl", ".json", ".parquet", ".npy", ".npz")
CELLS_AT_ONCE = 2**22
# These findings change no decision: the first concerns only curves, and the rule overrules the guess in the second.
IRRELEVANT_FINDINGS = (TRUNCATED, BY_RANGE)


@dataclass(frozen=True)
class DecisionTable:
    """The decisions for a file of scores, or the probabilities in their place.

    Attributes:
        frame: A data frame with each row's ids, and then its decisions.
        decision_columns: The columns of `frame` that hold decisions.
        warnings: What was assumed about the file.
        array_name: The name that those columns have together in an NPZ file.
    """

    frame: Any
    decision_columns: list[str]
    warnings: list[str]
    array_name: str = "flagged"


def decide(file: Any, chosen: Thresholds, options: ReadOptions, by: str | None = None) -> DecisionTable:
    """Read a file of scores and apply the thresholds to each row. `by` replaces the recorded slice column."""
    source, rule = Source.of(file), chosen.rule
    dataset = open_data(source, None, options, truth="ignored", thresholds=chosen)
    with located(source.name):
        dataset.need_rows("Applying thresholds")
        by = _slice_column(rule, by)
        if isinstance(dataset, SpanDataset):
            decisions, warnings = _decide_spans(dataset, rule, by)
        else:
            assert isinstance(dataset, MatrixDataset)
            decisions, warnings = _decide_rows(dataset.given, rule, by)
    return DecisionTable(_with_ids(dataset, decisions), list(decisions), _reading_warnings(dataset, rule) + warnings)


def calibrate(file: Any, chosen: Thresholds, options: ReadOptions) -> DecisionTable:
    """Read a file of scores, and return the calibrated probabilities that `Thresholds.probabilities` would give."""
    source, rule, calibrator = Source.of(file), chosen.rule, Calibrator.of(chosen.rule.spec, chosen.record)
    dataset = open_data(source, None, options, truth="ignored", thresholds=chosen)
    with located(source.name):
        dataset.need_rows("Giving probabilities")
        if isinstance(dataset, SpanDataset):
            columns, doubts = _calibrate_spans(dataset, calibrator)
        else:
            assert isinstance(dataset, MatrixDataset)
            columns, doubts = _calibrate_rows(dataset.given, calibrator)
    warnings = _reading_warnings(dataset, rule) + doubts
    return DecisionTable(_with_ids(dataset, columns), list(columns), warnings, "probabilities")


def _with_ids(dataset: Dataset, columns: Mapping[str, Any]) -> Any:
    """Return a data frame of the dataset's ids, and then these `columns`."""
    id_names = _identifying_columns(dataset.columns, with_texts=dataset.has_spans)
    ids = {f"{name} (saved)" if name in columns else name: dataset.columns[name] for name in id_names}
    return pd.DataFrame({**ids, **columns})


def _slice_column(rule: Rule, by: str | None) -> str | None:
    """Return the name of the slice column to use, or None for a rule with no slices."""
    if by is not None and not rule.slices:
        raise InputError("these thresholds have no slices, so ", Option("by"), " would change nothing. Leave it out.")
    column = by or rule.by
    if rule.slices and column is None:
        raise InputError(
            "these thresholds differ by slice, and name no column for it. Give one with ", Option("by"), "."
        )
    return column if rule.slices else None


def _reading_warnings(dataset: Dataset, rule: Rule) -> list[str]:
    """Return the warnings about how the file was read, but only those that could affect the decisions."""
    spec = dataset.spec
    warnings = [
        note.message for note in dataset.notes if note.severity != "note" and note.code not in IRRELEVANT_FINDINGS
    ]
    if rule.spec.kind is None and "kind" in spec.guessed and spec.kind != "probabilities":
        guess = f"These thresholds do not say what the scores are, and their range or name suggests {spec.kind}. "
        warnings.append(Message(guess, "Another batch may suggest otherwise: set ", Option("scores_are"), "."))
    return warnings


def _identifying_columns(columns: Mapping[str, Any], with_texts: bool) -> list[str]:
    """Return the names of the columns to copy into the output, so that its rows can be identified.

    These are the id columns. If there are none, they are the index, text and unique integer columns. With `with_texts`,
    the columns that hold the documents' text are always included.
    """

    def could_identify(name: str) -> bool:
        values = pd.Series(columns[name])
        is_numbering = (
            pd.api.types.is_integer_dtype(values) and values.dropna().is_unique and not column_names.has_role(name)
        )
        return column_names.is_index(name) or pd.api.types.is_string_dtype(values) or bool(is_numbering)

    ids = list(filter(column_names.is_id, columns)) or list(filter(could_identify, columns))
    return ids + [name for name in columns if with_texts and name.lower() in column_names.TEXTS and name not in ids]


def _alignment(wanted: ScoreSpec, scores: Scores | SpanDataset) -> Alignment:
    """Match new scores to those that the thresholds are for. Refuse them if they seem to be of another kind."""
    alignment = wanted.align(scores.spec)
    if question := scores.kind_in_doubt(alignment.spec):
        raise question
    return alignment


def _batches_of_rows(scores: Scores) -> Iterator[slice]:
    """Divide the rows into batches that bound the memory, which also keeps sparse scores from becoming dense."""
    rows_at_once = max(1, CELLS_AT_ONCE // len(scores.spec.names))
    return (slice(start, start + rows_at_once) for start in range(0, scores.rows, rows_at_once))


def _decide_rows(scores: Scores, rule: Rule, by: str | None) -> tuple[dict[str, Any], list[str]]:
    """Return a column of decisions for each label, and any warnings. A decision is 0 or 1, or one of `VERDICTS`."""
    spec, places, doubts = _alignment(rule.spec, scores)
    scores, aligned_rule, warnings = scores.read_as(spec), rule.for_labels(spec, places), list(doubts)
    slice_of_row = None if by is None else rule.slice_of(column_of(scores.columns, scores.rows, by))
    if slice_of_row is not None and (unseen := (slice_of_row == OVERALL).sum()):
        warnings.append(
            f"{counted(unseen, 'row')} with a blank slice, or one that was not tuned on, took the overall cuts."
        )
    codes = np.zeros((len(rule.spec.names), scores.rows), np.int8)
    for rows in _batches_of_rows(scores):
        ranked, slices = scores.ranked[:, rows], None if slice_of_row is None else slice_of_row[rows]
        passed = aligned_rule.decide(ranked, scores.scale, slices, FLAG)
        if rule.has_review:
            passed = np.where(passed, VERDICTS.index("flag"), aligned_rule.decide(ranked, scores.scale, slices, REVIEW))
        codes[places, rows] = passed
    columns = (pd.Categorical.from_codes(label, VERDICTS) for label in codes) if rule.has_review else codes
    return dict(zip(rule.spec.names, columns, strict=True)), warnings


def _decide_spans(spans: SpanDataset, rule: Rule, by: str | None) -> tuple[dict[str, Any], list[str]]:
    """Return the columns that list each row's flagged spans and its spans for review, and any warnings."""
    decisions = Decisions.of(spans, rule, by, by_replaces_column=True).settled()
    assert isinstance(decisions.dataset, SpanDataset)
    flagged, above_review_cut = (decisions.dataset.kept(decisions.row_cuts(level)) for level in (FLAG, REVIEW))
    columns = {"predictions": _spans_by_row(spans, flagged)}
    if rule.has_review:
        columns["review"] = _spans_by_row(spans, above_review_cut & ~flagged)
    return columns, [note.message for note in decisions.notes]


def _calibrate_rows(scores: Scores, calibrator: Calibrator) -> tuple[dict[str, Any], list[str]]:
    """Return a column of probabilities for each label, and any warnings.

    Scores of which only the top few were saved may lack a label. It gets the probability of the lowest scores.
    """
    spec, places, doubts = _alignment(calibrator.spec, scores)
    scores, names = scores.read_as(spec), calibrator.spec.names
    table = np.empty((len(names), scores.rows))
    for rows in _batches_of_rows(scores):
        given = scores.ranked[:, rows]
        ranked = np.full((len(names), given.shape[1]), -np.inf)
        ranked[places] = given
        table[:, rows] = calibrator.probabilities(ranked, scores.scale).T
    return dict(zip(names, table, strict=True)), [*doubts, *calibrator.doubts()]


def _calibrate_spans(spans: SpanDataset, calibrator: Calibrator) -> tuple[dict[str, Any], list[str]]:
    """Return the column that lists all of each row's spans with their probabilities, and any warnings."""
    if spans.kind is None:
        raise InputError("these spans have no scores, so they have no probabilities.")
    spec, places, doubts = _alignment(calibrator.spec, spans)
    spans = spans.read_as(spec)
    labels = places[spans.proposed.label]
    probabilities = calibrator.of_spans(labels, spans.proposed.score, spans.scale)
    columns = {"predictions": _spans_by_row(spans, np.ones(len(labels), bool), probabilities)}
    return columns, [*doubts, *calibrator.doubts(labels)]


def _spans_by_row(spans: SpanDataset, is_kept: Array, probabilities: Array | None = None) -> list[list[dict[str, Any]]]:
    """Return, for each row, the proposed spans that the mask `is_kept` selects, as JSON objects in text order.

    `probabilities` has one value for each proposed span, to be added to its object.
    """
    order = np.lexsort((spans.proposed.start, spans.proposed.row))
    order = order[is_kept[order]]
    kept = spans.proposed[order]
    objects = [
        {"start": start, "end": end, "label": spans.names[label], "score": score}
        for start, end, label, score in zip(
            *(part.tolist() for part in (kept.start, kept.end, kept.label, kept.score)), strict=True
        )
    ]
    if probabilities is not None:
        for span, probability in zip(objects, probabilities[order].tolist(), strict=True):
            span["probability"] = None if math.isnan(probability) else probability
    rows: list[list[dict[str, Any]]] = [[] for _ in range(spans.rows)]
    for row, span in zip(kept.row.tolist(), objects, strict=True):
        rows[row].append(span)
    return rows


def write_decisions(table: DecisionTable, path: str | os.PathLike[str]) -> list[str]:
    """Write the table in the format that the path's suffix names, and return any warnings about the file."""
    frame, suffix = table.frame, Path(path).suffix.lower()
    holds_spans = frame[table.decision_columns[0]].dtype == object
    allowed = (".jsonl", ".json", ".parquet") if holds_spans else SUFFIXES
    if suffix not in allowed:
        raise InputError(f"{path}: end the name with one of {', '.join(allowed)}, which says what to write.")
    if suffix in (".csv", ".tsv"):
        write_text(path, csv_text(frame, "," if suffix == ".csv" else "\t"))
        return _apostrophe_warnings(frame)
    if suffix in (".json", ".jsonl"):
        records = frame.astype(object).where(frame.notna(), None).to_dict("records")
        lines = [json.dumps(record, ensure_ascii=False, default=str) for record in records]
        write_text(path, "\n".join(lines) + "\n" if suffix == ".jsonl" else "[\n" + ",\n".join(lines) + "\n]\n")
        return []
    decisions, ids = frame[table.decision_columns], frame.drop(columns=table.decision_columns)
    with atomically(path) as file:
        if suffix == ".parquet":
            frame.to_parquet(file, index=False)
        elif suffix == ".npy":
            np.save(file, _without_objects(decisions))
        else:
            arrays: dict[str, Any] = {name: _without_objects(ids[name]) for name in ids.columns}
            arrays |= {table.array_name: _without_objects(decisions), "names": np.array(table.decision_columns)}
            np.savez(file, **arrays)
    return []


def _without_objects(values: Any) -> Array:
    """Convert a column or a frame to an array that NumPy can save without pickling.

    Python objects become text. So do integer ids with missing values, because floats could lose some of their digits.
    """
    array = np.asarray(values)
    is_integer_with_gaps = values.ndim == 1 and values.hasnans and values.dtype.kind in "iu"
    if array.dtype != object and not is_integer_with_gaps:
        return array
    return np.asarray(values.astype(object).where(values.notna(), "")).astype(str)


def _apostrophe_warnings(frame: Any) -> list[str]:
    """Return a warning if the CSV writer put an apostrophe before any text that looks like a spreadsheet formula."""
    altered = guarded_columns(frame)
    if not altered:
        return []
    first = next(iter(altered.values()))
    return [
        f"In {listing(altered)}, text such as {quoted(first)} got a leading apostrophe, so that a spreadsheet does not "
        "run it. cutline takes that off when it reads the file; .parquet and .jsonl keep the text as it is."
    ]
