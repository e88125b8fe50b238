"""What `check`, `sample` and `tune` take besides `Predictions`: scores that may have no truth."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cutline.api.predictions import Predictions
from cutline.arrays import Array, as_array, as_numbers, column_names
from cutline.data.building import ArrayHints, build_scores
from cutline.data.dataset import Dataset
from cutline.data.population import COLUMNS
from cutline.data.scores import Scores
from cutline.data.unlabelled import NO_ROWS, NOT_FOR_SPANS, without_truth
from cutline.errors import InputError
from cutline.finding import Finding
from cutline.reading.optional_truth import Expecting, file_alone, frame_alone, labelled_or_not
from cutline.reading.options import ReadOptions
from cutline.rule.batch import batch_of, spec_of_columns
from cutline.rule.spec import ScoreSpec
from cutline.rule.thresholds import ScoresLike, Thresholds
from cutline.tuning.goals import recorded_goals

AnyScores = Predictions | ScoresLike | str | os.PathLike[str]
ROUNDING = 1e-3  # by which a row of saved probabilities may miss a sum of 1


def expecting_for(chosen: Thresholds | None, *columns: object) -> Expecting:
    """`columns` are those that the user gave other roles."""
    if chosen is None:
        return Expecting(spoken_for=[one for one in columns if isinstance(one, str)])
    recorded = (chosen.rule.by, *map(chosen.record.settings.get, COLUMNS))
    floors = (floor for goal in recorded_goals(chosen.record.labels) for floor in goal.floors)
    has_a_use = any(floor.rate != "flagged" for floor in floors)
    spoken_for = [one for one in (*recorded, *columns) if isinstance(one, str)]
    return Expecting(chosen.rule.spec, spoken_for, has_a_use, chosen.record.column)


def any_scores(given: AnyScores, expecting: Expecting, kind: str | None = None, takes_truth: bool = True) -> Dataset:
    """With its truth, if it is `Predictions` or a file that has any; else as `without_truth` gives it."""
    wanted = expecting.wanted
    if isinstance(given, Predictions):
        if kind not in (None, given.kind):
            raise InputError(f"these Predictions are {given.kind}, not {kind}. Give their kind when you make them.")
        return given._dataset
    kind = ArrayHints(kind=kind).kind  # which refuses an unknown kind
    options = ReadOptions(scores_are=kind, tuned_column=expecting.tuned_column)
    if isinstance(given, str | os.PathLike):
        return labelled_or_not(given, options, expecting) if takes_truth else file_alone(given, options, wanted)
    if isinstance(given, Mapping) and wanted is None:
        return without_truth(_unmatched(*_columns_of(given), kind))
    if column_names(given) and hasattr(given, "iloc"):
        return frame_alone(given, options, wanted)
    return without_truth(
        _unmatched(given, column_names(given), kind) if wanted is None else _as_apply_reads(given, wanted, kind)
    )


def _columns_of(given: Mapping[str, Any]) -> tuple[Array, Sequence[str] | None]:
    return batch_of(given, ScoreSpec(None, None, tuple(map(str, given))))


def _unmatched(given: Any, names: Sequence[str] | None, kind: str | None) -> Scores:
    matrix = as_numbers(as_array(given), "scores")
    if not matrix.ndim or not matrix.size:
        raise InputError(NO_ROWS)
    sums_to_one = matrix.ndim == 2 and matrix.shape[1] > 1 and bool(np.all(abs(matrix.sum(axis=1) - 1) < ROUNDING))
    return build_scores(matrix, ArrayHints(names, kind), None, sums_to_one, may_stay_sparse=False)


def _as_apply_reads(given: Any, wanted: ScoreSpec, kind: str | None) -> Scores:
    if wanted.task == "spans":
        raise InputError(NOT_FOR_SPANS)
    values, columns = batch_of(given, wanted)
    if not values.size:
        raise InputError(NO_ROWS)
    if wanted.task is None:  # a plain file says nothing of the scores
        return build_scores(
            values, ArrayHints(columns or wanted.names, kind), wanted, sums_to_one=False, may_stay_sparse=False
        )
    recorded = None if wanted.kind == "logits" else wanted.kind  # left to a guess, so that a doubt about it is raised
    spec, doubts = spec_of_columns(wanted, values.shape[1], columns, kind or "raw", kind is None)
    assumed = tuple(Finding("assumed-match", doubt, severity="warning") for doubt in doubts)
    return replace(Scores.of(values, replace(spec, kind=kind or recorded)), notes=assumed)
