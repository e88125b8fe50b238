"""Files from training: its rows, and its history of losses."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cutline.data.dataset import Dataset
from cutline.errors import InputError, located
from cutline.phrases import listing
from cutline.reading import column_names
from cutline.reading.column_names import has
from cutline.reading.formats.detecting import read_tables
from cutline.reading.formats.nested import parse_json
from cutline.reading.loading import load_dataset, tables_in
from cutline.reading.options import ReadOptions
from cutline.reading.source import Source, damage_as
from cutline.reading.table import NUMERIC

VALIDATION = frozenset({"val", "valid", "validation", "eval", "dev", "test"})
TRAINING = frozenset({"train", "training"})


@dataclass(frozen=True, eq=False)
class Training:
    """Predictions on training rows; or only their ids and texts, which is enough to find leaks."""

    dataset: Dataset | None
    columns: Mapping[str, Any]
    rows: int


def load_training(scores: Any, truth: Any, options: ReadOptions) -> Training:
    source = Source.of(scores)
    try:
        dataset = load_dataset(source, truth, options)
    except InputError:
        table = tables_in(source, replace(options, sheet=None))[0]
        columns = {one.name: one.values for one in table.fields if one.is_vector}
        scored = any(one.content == "fractions" and column_names.says_scores(one.name) for one in table.fields)
        if scored or not any(column_names.is_id(name) or name.lower() in column_names.TEXTS for name in columns):
            raise
        return Training(None, columns, table.rows)
    return Training(dataset, dataset.columns, dataset.rows)


def load_history(given: Any) -> Any:
    """Columns step, train and validation, from a trainer_state.json or a table of losses."""
    source = Source.of(given)
    with located(source.name), damage_as("history"):
        tree = parse_json(source)[0][0] if source.suffix == ".json" else None
        if isinstance(tree, dict) and "log_history" in tree:
            frame = pd.DataFrame(tree["log_history"])
            frame = frame.drop(columns="train_loss", errors="ignore") if "loss" in frame else frame  # the run's mean
        else:
            fields = read_tables(source)[0].fields
            frame = pd.DataFrame(
                {one.name: one.numbers() for one in fields if one.is_vector and one.content in NUMERIC}
            )
        frame = frame.dropna(axis=1, how="all")
        lossy = [name for name in frame.columns if has(name, frozenset({"loss", "losses"}))] or list(frame.columns)
        # With several evaluation sets, a Trainer logs eval_train_loss beside eval_validation_loss.
        validation = [name for name in lossy if has(name, VALIDATION) and not has(name, TRAINING)]
        validation.sort(key=lambda name: "test" in column_names.words(name))
        train = [name for name in lossy if name not in validation and has(name, TRAINING | {"loss"})]
        if not validation or not train:
            raise InputError(
                "a training and a validation loss are needed, as in loss and eval_loss, but it has "
                f"{listing(frame.columns, 12)}."
            )
        steps = [
            name
            for word in ("step", "epoch", "iteration")
            for name in frame.columns
            if word in column_names.words(name) and name not in lossy
        ]
        step = frame[steps[0]] if steps else np.arange(1, len(frame) + 1)
        history = pd.DataFrame({"step": step, "train": frame[train[0]], "validation": frame[validation[0]]}).astype(
            float
        )
        return history.groupby("step", as_index=False).mean()
