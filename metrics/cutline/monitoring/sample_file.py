"""A sample as a table for someone to fill in."""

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
from cutline.monitoring.flag_rates import baselines
from cutline.monitoring.live import in_production
from cutline.monitoring.sampling import Sample, influence_of, pick
from cutline.phrases import quoted
from cutline.reading.loading import load_dataset
from cutline.rule.scale import exceeds
from cutline.rule.thresholds import Thresholds
from cutline.writing import atomically, csv_text, write_text

SEPARATORS = {".csv": ",", ".tsv": "\t"}
SUFFIXES = (*SEPARATORS, ".parquet")
MOST_CELLS = 20_000_000  # of scores; nobody labels more


def sampled_from(
    dataset: Dataset, chosen: Thresholds | None, by: Column | None = None, weight: Column | None = None
) -> Decisions:
    """With nothing `chosen`, only the dataset of the result counts."""
    if by is not None and not (chosen and chosen.rule.slices):
        raise InputError("only thresholds with slices have a use for --by. Leave it out.")
    if chosen is not None:
        return in_production(dataset, chosen, weight, by=by)
    return Decisions.of(without_truth(dataset)).with_population(Population(weight))


def how_to_fill_in(dataset: Dataset) -> str:
    if dataset.task == "multiclass":
        marks = f"In each row, put 1 in the {sample_columns.TRUTH} column of its class."
    elif len(dataset.names) > 1:
        marks = f"Put 1 or 0 in each {sample_columns.TRUTH} column."
    else:
        marks = f"Put 1 or 0 under {quoted(sample_columns.TRUTH + dataset.names[0])}."
    return f"{marks} Work from the top: the rows are shuffled, so you may stop anywhere."


def check_sample(dataset: Dataset, rows: int) -> None:
    dataset.need_rows("A sample")
    if SAMPLE_WEIGHT in dataset.columns:
        raise InputError(f"these rows are a sample already: they have a {SAMPLE_WEIGHT}. Give the file they came from.")
    if isinstance(rows, int) and min(rows, dataset.rows) * len(dataset.names) > MOST_CELLS:
        raise InputError(
            f"{rows:,} rows by {len(dataset.names):,} labels is past a sample's limit of {MOST_CELLS:,} cells. "
            "Ask for fewer rows."
        )


def sample_frame(decisions: Decisions, chosen: Thresholds | None, rows: int, seed: int) -> pd.DataFrame:
    """`decisions` are from `sampled_from`."""
    dataset = decisions.dataset
    check_sample(dataset, rows)
    assert isinstance(dataset, MatrixDataset)
    picked = pick(influence_of(decisions, baselines(chosen, decisions.places) if chosen else None), rows, seed)
    columns = {
        sample_columns.ROW: picked.rows,
        **_other_columns(dataset, picked),
        **dict(zip(sample_columns.score_columns(dataset.spec), _scores(decisions, dataset, picked), strict=True)),
        SAMPLE_WEIGHT: picked.weights,
        **{sample_columns.TRUTH + name: np.full(len(picked.rows), np.nan) for name in dataset.names},
    }
    return pd.DataFrame(columns)


def _other_columns(dataset: MatrixDataset, picked: Sample) -> dict[str, Any]:
    """Ids and texts for whoever labels, and the slices, groups and weights that the thresholds may name."""
    kept: dict[str, Any] = {}
    for name, values in dataset.columns.items():
        while sample_columns.is_taken(name) or name in kept:
            name = f"saved_{name}"
        kept[name] = (
            values.iloc[picked.rows].array if isinstance(values, pd.Series) else np.asarray(values)[picked.rows]
        )
    return kept


def _scores(decisions: Decisions, dataset: MatrixDataset, picked: Sample) -> Array:
    """The model's own columns, as doubles that are decided as the originals were.

    A narrow float is compared with a cut that is rounded to its precision, which a text file forgets. A score that
    sits on such a cut is moved to the exact one.
    """
    values, scale = np.asarray(dataset.given.values[:, picked.rows], np.float64), dataset.scale
    is_rounded = scale.precision != "float64" and scale.units in ("probabilities", "raw")
    if not is_rounded or dataset.task == "multiclass":
        return values
    sign, head = -1 if dataset.spec.lower_is_positive else 1, dataset.spec.head
    ranked = slice(head.positive, head.positive + 1) if head and head.columns == 2 else slice(None)
    lines = 0 if decisions.slice_of_row is None else decisions.slice_of_row[picked.rows]
    for level in np.moveaxis(decisions.rule.cuts_on(scale), 1, 0):
        cuts, scores = np.atleast_2d(level[lines]).T, sign * values[ranked]
        values[ranked] = sign * np.where(exceeds(scores, cuts) & ~exceeds(scores, scale.effective(cuts)), cuts, scores)
    return values


def check_destination(path: str | os.PathLike[str]) -> None:
    """Labelling takes hours, so a sample that has any truth in it is never written over."""
    if Path(path).suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: end the name with one of {', '.join(SUFFIXES)}, which says what to write.")
    if not Path(path).expanduser().is_file() or not Path(path).expanduser().stat().st_size:
        return
    try:
        load_dataset(path)
    except NoTruthError:
        return
    except InputError:
        raise InputError(f"{path}: this file exists, and may hold someone's labels. Choose another --out.") from None
    raise InputError(f"{path}: this file has truth filled in, which writing would destroy. Choose another --out.")


def write_sample(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    if separator := SEPARATORS.get(Path(path).suffix.lower()):
        write_text(path, csv_text(frame, separator))
        return
    with atomically(path) as file:
        frame.to_parquet(file, index=False)
