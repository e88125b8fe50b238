"""Applying thresholds to a file of unlabelled scores."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.core.decisions import Decisions
from cutline.core.span_dataset import SpanDataset
from cutline.errors import AmbiguityError, InputError, located
from cutline.phrases import counted, listing
from cutline.reading import column_names
from cutline.reading.assembly import filled, in_number_order, score_matrix
from cutline.reading.candidates import LIKELY, Candidate, score_candidates
from cutline.reading.layouts import entities
from cutline.reading.loading import tables_in
from cutline.reading.options import ReadOptions
from cutline.reading.pairing import asked_for, no_scores, same_model, sums_to_one
from cutline.reading.source import Source, damage_as
from cutline.reading.table import Table
from cutline.rule.names import positions_of
from cutline.rule.spec import kind_in_doubt
from cutline.rule.thresholds import Thresholds
from cutline.writing import atomically, csv_text, write_text

SUFFIXES = (".csv", ".tsv", ".jsonl", ".json", ".parquet", ".npy", ".npz")


def decide(scores: Any, chosen: Thresholds, options: ReadOptions) -> tuple[Any, list[str]]:
    """A frame of each row's ids and decisions, and which of its columns are the decisions."""
    source = Source.of(scores)
    tables = tables_in(source, options)
    with located(source.name), damage_as("data"):
        if len(tables) > 1:
            raise AmbiguityError("several sheets or parts hold rows", "sheet", [table.title for table in tables])
        table = tables[0]
        spans = chosen.task == "spans" or (chosen.task is None and entities.holds_entities(table, options))
        decisions, used = (_kept_spans if spans else _flags)(table, chosen, options)
        rows = len(next(iter(decisions.values())))
        others = [one for one in table.fields if one.is_vector and len(one) == rows and one.name not in used]
        ids = [one for one in others if column_names.is_id(one.name)] or [
            one for one in others if one.named and (column_names.is_index(one.name) or one.is_text)
        ]
        ids += [one for one in others if spans and one.name.lower() in column_names.TEXTS and one not in ids]
        kept = {f"{one.name} (saved)" if one.name in decisions else one.name: one.values for one in ids}
        return pd.DataFrame({**kept, **decisions}), list(decisions)


def _kept_spans(table: Table, chosen: Thresholds, options: ReadOptions) -> tuple[dict[str, Any], set[str]]:
    field = entities.predicted_field(table, options, alone=True)
    spans = entities.assemble_entities(table, table, field.name, None, options)
    assert isinstance(spans, SpanDataset)
    kept = spans.proposed[spans.kept(Decisions.of(spans, chosen).settled().row_cuts())]
    kept = kept[np.lexsort((kept.start, kept.row))]
    rows: list[list[dict[str, Any]]] = [[] for _ in range(spans.rows)]
    for row, start, end, label, score in zip(
        *(part.tolist() for part in (kept.row, kept.start, kept.end, kept.label, kept.score)), strict=True
    ):
        rows[row].append({"start": start, "end": end, "label": spans.names[label], "score": score})
    return {"predictions": rows}, {field.name}


def _columns_for(one: Candidate, table: Table, chosen: Thresholds, given: Any) -> list[int] | None:
    """Where the thresholds' labels are among a candidate's columns (-1: never saved); None if it does not fit."""
    width, count = one.width(table), len(chosen.names)
    names = given if given and len(given) == width else one.names
    if count == 1 and chosen.task in ("binary", None):
        if width == 2 and names and chosen.rule.spec.named and (at := positions_of(chosen.names, names)[0]) >= 0:
            return (
                [1 - at, at] if (chosen.rule.spec.head and chosen.rule.spec.head.positive_column) != 0 else [at, 1 - at]
            )
        head = width == 2 and (
            len(one.fields) == 1
            or (chosen.rule.spec.head and chosen.rule.spec.head.positive_column) is not None
            or sums_to_one(one.sample(table))
        )
        return list(range(width)) if width == 1 or head else None
    places = positions_of(chosen.names, names or ())
    sparse = table.by_name[one.fields[0]].sparse
    if names and (min(places) >= 0 or sparse):
        extra = (
            [name for at, name in enumerate(names) if at not in set(places)]
            if len(names) + places.count(-1) > count
            else []
        )
        if extra and not one.loose:
            raise InputError(f"labels do not match: there is no threshold for {listing(extra)}.")
        return places
    numbered = in_number_order(np.arange(width)[None], names) if names else None
    if width == count and (numbered or not names) and chosen.task:
        return list(numbered[0][0]) if numbered else list(range(width))
    return None


def _flags(table: Table, chosen: Thresholds, options: ReadOptions) -> tuple[dict[str, Any], set[str]]:
    candidates = asked_for(options.column, score_candidates(table), table)
    if not candidates:
        raise no_scores(table)
    given = options.names or table.names
    fits = [
        (one, places) for one in candidates[-200:] if (places := _columns_for(one, table, chosen, given)) is not None
    ]
    if not fits:
        widest = max(candidates, key=lambda one: (one.strength, one.width(table)))
        has = listing(given or widest.names or ()) or counted(widest.width(table), "unnamed column")
        raise InputError(
            f"labels do not match: the thresholds are for {listing(chosen.names)}, and the scores have {has}. "
            "Check --names."
        )

    def merit(fit: tuple[Candidate, list[int]]) -> tuple[int, ...]:
        return max(fit[0].strength, LIKELY * (len(fit[1]) > 1)), len(fit[1]), not fit[0].loose

    best = {one.title: (one, places) for one, places in fits if merit((one, places)) == max(map(merit, fits))}
    picked = next(iter(best.values()))[0] if len(best) == 1 else same_model([one for one, _ in best.values()], table)
    if picked is None:
        raise AmbiguityError("several columns could be the scores", "column", list(best))
    matrix, places = score_matrix(picked, table), best[picked.title][1]
    matrix = matrix.reshape(len(matrix), -1)
    if table.by_name[picked.fields[0]].sparse:
        matrix = filled(np.column_stack([matrix, np.full(len(matrix), np.nan)]))[0]
    kind = options.scores_are or (None if picked.loose else column_names.kind_named(picked.title))
    if kind is None and (question := kind_in_doubt(chosen.kind, matrix.min(), matrix.max(), matrix.size)):
        raise question
    flags: Array = chosen.apply(matrix[:, places], kind=kind)
    return dict(zip(chosen.names, flags.T.astype(np.int8), strict=True)), set(picked.fields)


def write_decisions(frame: Any, decided: list[str], path: str | os.PathLike[str]) -> None:
    suffix, spans = Path(path).suffix.lower(), frame[decided[0]].dtype == object
    allowed = (".jsonl", ".json", ".parquet") if spans else SUFFIXES
    if suffix not in allowed:
        raise InputError(f"{path}: end the name with one of {', '.join(allowed)}, which says what to write.")
    if suffix in (".csv", ".tsv"):
        write_text(path, csv_text(frame, "," if suffix == ".csv" else "\t"))
    elif suffix in (".json", ".jsonl"):
        records = frame.astype(object).where(frame.notna(), None).to_dict("records")
        lines = [json.dumps(record, ensure_ascii=False) for record in records]
        write_text(path, "\n".join(lines) + "\n" if suffix == ".jsonl" else "[\n" + ",\n".join(lines) + "\n]\n")
    else:
        with atomically(path) as file:
            if suffix == ".parquet":
                frame.to_parquet(file, index=False)
            elif suffix == ".npy":
                np.save(file, frame[decided].to_numpy())
            else:
                ids = {name: np.array(frame[name].tolist()) for name in frame.columns if name not in decided}
                np.savez(file, **{**ids, "flagged": frame[decided].to_numpy(), "names": np.array(decided)})
