"""A sample as a table, with empty columns in which someone fills in the true labels."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.data import sample_columns
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.data.dense import MatrixDataset
from cutline.data.population import SAMPLE_WEIGHT, Column, Population
from cutline.data.truth import NoTruthError
from cutline.data.unlabelled import without_truth
from cutline.errors import InputError
from cutline.messages import Option
from cutline.monitoring.drift import production_decisions
from cutline.monitoring.flag_rates import baselines_of
from cutline.monitoring.sampling import draw_sample, influence_of
from cutline.phrases import quoted
from cutline.reading.loading import load_dataset
from cutline.rule.scale import exceeds
from cutline.rule.thresholds import Thresholds
from cutline.writing import atomically, csv_text, write_text

SEPARATORS = {".csv": ",", ".tsv": "\t"}
SUFFIXES = (*SEPARATORS, ".parquet")
MAX_CELLS = 20_000_000  # rows times labels


def decisions_to_sample(
    dataset: Dataset, chosen: Thresholds | None, by: Column | None = None, weight: Column | None = None
) -> Decisions:
    """Apply the thresholds to the rows that a sample will be drawn from. With none, apply the default threshold."""
    if by is not None and not (chosen and chosen.rule.slices):
        raise InputError("only thresholds with slices have a use for ", Option("by"), ". Leave it out.")
    if chosen is not None:
        return production_decisions(dataset, chosen, weight, by=by, by_replaces_column=True)
    return Decisions.of(without_truth(dataset)).with_population(Population(weight))


def labelling_instructions(dataset: Dataset) -> str:
    """Return the sentences that tell someone how to fill in a sample of this dataset."""
    if dataset.has_exclusive_labels:
        marks = f"In each row, put 1 in the {sample_columns.TRUTH} column of its class."
    elif len(dataset.names) > 1:
        marks = f"Put 1 or 0 in each {sample_columns.TRUTH} column."
    else:
        marks = f"Put 1 or 0 under {quoted(sample_columns.TRUTH + dataset.names[0])}."
    return f"{marks} Work from the top: the rows are shuffled, so you may stop anywhere."


def check_can_sample(dataset: Dataset, size: int) -> None:
    """Refuse a summary, rows that are a sample already, and a sample of `size` rows that would be too large."""
    dataset.need_rows("A sample")
    if SAMPLE_WEIGHT in dataset.columns:
        raise InputError(f"these rows are a sample already: they have a {SAMPLE_WEIGHT}. Give the file they came from.")
    if isinstance(size, int) and min(size, dataset.rows) * len(dataset.names) > MAX_CELLS:
        raise InputError(
            f"{size:,} rows by {len(dataset.names):,} labels is past a sample's limit of {MAX_CELLS:,} cells. "
            "Ask for fewer rows."
        )


def sample_frame(decisions: Decisions, chosen: Thresholds | None, size: int, seed: int) -> pd.DataFrame:
    """Draw `size` rows from what `decisions_to_sample` returned, and lay them out as the table to fill in."""
    dataset = decisions.dataset
    check_can_sample(dataset, size)
    assert isinstance(dataset, MatrixDataset)
    baselines = baselines_of(chosen, decisions.places) if chosen else None
    rows, weights = draw_sample(influence_of(decisions, baselines), size, seed)
    columns = {
        sample_columns.ROW: rows,
        **_other_columns(dataset, rows),
        **dict(zip(sample_columns.score_columns(dataset.spec), _scores(decisions, dataset, rows), strict=True)),
        SAMPLE_WEIGHT: weights,
        **{sample_columns.TRUTH + name: np.full(len(rows), np.nan) for name in dataset.names},
    }
    return pd.DataFrame(columns)


def _other_columns(dataset: Dataset, rows: Array) -> dict[str, Any]:
    """Return the ids, texts and other columns of these rows. A name that the sample needs gets "saved_" in front."""
    kept: dict[str, Any] = {}
    for name, values in dataset.columns.items():
        while sample_columns.is_taken(name) or name in kept:
            name = f"saved_{name}"
        kept[name] = values.iloc[rows].array if isinstance(values, pd.Series) else np.asarray(values)[rows]
    return kept


def _scores(decisions: Decisions, dataset: MatrixDataset, rows: Array) -> Array:
    """Return the model's scores, columns x rows, as float64 values that get the same decisions as the originals.

    A float32 or float16 score is compared with a cut that is rounded to the same precision, but a text file does not
    record the precision. So a score that equals the rounded cut is replaced by the exact cut.
    """
    values, scale = np.asarray(dataset.given.values[:, rows], np.float64), dataset.scale
    has_rounded_cuts = scale.precision != "float64" and scale.units in ("probabilities", "raw")
    if not has_rounded_cuts or dataset.has_exclusive_labels:
        return values
    sign = -1 if dataset.spec.lower_is_positive else 1
    head = dataset.spec.head
    deciding_columns = slice(head.positive, head.positive + 1) if head and head.columns == 2 else slice(None)
    slice_of_row = 0 if decisions.slice_of_row is None else decisions.slice_of_row[rows]
    for cuts_by_slice in np.moveaxis(decisions.rule.cuts_on(scale), 1, 0):  # the flag cuts, then any review cuts
        cuts = np.atleast_2d(cuts_by_slice[slice_of_row]).T
        scores = sign * values[deciding_columns]
        would_change = exceeds(scores, cuts) & ~exceeds(scores, scale.effective(cuts))
        values[deciding_columns] = sign * np.where(would_change, cuts, scores)
    return values


def check_destination(path: str | os.PathLike[str]) -> None:
    """Refuse a file name of an unknown type, and an existing file that may hold someone's labels."""
    if Path(path).suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: end the name with one of {', '.join(SUFFIXES)}, which says what to write.")
    file = Path(path).expanduser()
    if not file.is_file() or not file.stat().st_size:
        return
    try:
        load_dataset(path)
    except NoTruthError:
        return
    except InputError:
        problem = "exists, and may hold someone's labels"
    else:
        problem = "has truth filled in, which writing would destroy"
    raise InputError(f"{path}: this file {problem}. Choose another name with ", Option("out"), ".")


def write_sample(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a sample as CSV, TSV or Parquet, depending on the end of the file's name."""
    if separator := SEPARATORS.get(Path(path).suffix.lower()):
        write_text(path, csv_text(frame, separator))
        return
    with atomically(path) as file:
        frame.to_parquet(file, index=False)
