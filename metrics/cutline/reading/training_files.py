"""Read the files of a training run: the rows that the model was trained on, and the history of its losses."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cutline.data.dataset import Dataset
from cutline.errors import InputError, located
from cutline.phrases import listing, quoted
from cutline.reading import column_names
from cutline.reading.column_names import has_word, vocabulary, words
from cutline.reading.formats.nested import parse_json
from cutline.reading.formats.registry import read_tables
from cutline.reading.loading import load_dataset, source_of, tables_in
from cutline.reading.source import Source, damage_as
from cutline.reading.table import NUMERIC
from cutline.rule.read_options import ReadOptions

VALIDATION = frozenset({"val", "valid", "validation", "eval", "dev", "test"})
TRAINING = frozenset({"train", "training"})
LOSS = frozenset({"loss", "losses"})
ERRORS = vocabulary("error err brier mse rmse mae ce bce entropy nll logloss cost perplexity ppl")  # lower is better
ACCURACIES = vocabulary("acc accuracy f auc auroc ap map precision recall iou dice bleu rouge mcc")
TIMES = vocabulary("time runtime")
BLANK_MAY_BE_NAN = "blank_may_be_nan"  # a key in the `attrs` of a history
NAME_THE_LOSSES = "Log the losses as train_loss and val_loss."


@dataclass(frozen=True, eq=False)
class Training:
    """The rows that the model was trained on.

    `dataset` is None if the file has only ids or texts. Those are enough to find evaluation rows that were also used in
    training. `columns` holds the columns other than scores and truth, by name.
    """

    dataset: Dataset | None
    columns: Mapping[str, Any]
    rows: int


def load_training(scores: Any, truth: Any, options: ReadOptions) -> Training:
    """Read the predictions on the training rows, or a file of only their ids or texts."""
    sources = list(map(source_of, scores if isinstance(scores, list) else [scores]))
    try:
        dataset = load_dataset(sources, truth, options)
    except InputError:
        table = tables_in(sources[0], replace(options, sheet=None))[0]
        columns = {field.name: field.values for field in table.vectors}
        has_scores = any(field.has_fractions and column_names.suggests_scores(field.name) for field in table.fields)
        if has_scores or not any(column_names.is_id(name) or name.lower() in column_names.TEXTS for name in columns):
            raise
        return Training(None, columns, table.rows)
    return Training(dataset, dataset.columns, dataset.rows)


def load_history(given: Any) -> Any:
    """Read a trainer_state.json or a table of losses, as a data frame with the columns step, train and validation.

    A loss is NaN at a step where it is missing, and infinite where a trainer_state.json has it as NaN or infinite.
    """
    source = Source.of(given)
    with located(source.name), damage_as("history"):
        log, is_table = _read_log(source)
        log = log.dropna(axis=1, how="all")
        losses = [name for name in log.columns if has_word(name, LOSS)] or _unnamed_losses(log)
        # With several evaluation sets, a Trainer logs eval_train_loss beside eval_validation_loss.
        validation = [name for name in losses if has_word(name, VALIDATION) and not has_word(name, TRAINING)]
        validation.sort(key=lambda name: "test" in words(name))
        train = [name for name in losses if name not in validation and has_word(name, TRAINING | {"loss"})]
        if not validation or not train:
            raise InputError(
                "a training and a validation loss are needed, as in loss and eval_loss, but it has "
                f"{listing(log.columns, 12)}."
            )
        history = pd.DataFrame({"step": _steps(log, losses), "train": log[train[0]], "validation": log[validation[0]]})
        history = history.astype(float).groupby("step", as_index=False).mean()
        if not has_word(train[0], LOSS | ERRORS) and np.subtract(*history.train.dropna().iloc[[-1, 0]]) > 0:
            cause = f"{quoted(train[0])} rises during training, so it looks like an accuracy and not a loss."
            raise InputError(f"{cause} {NAME_THE_LOSSES}")
        history.attrs[BLANK_MAY_BE_NAN] = is_table
        return history


def _unnamed_losses(log: Any) -> list[str]:
    """Return the columns that may be losses in a log that calls none a loss. Those named as errors come first."""
    metrics = [name for name in log.columns if has_word(name, TRAINING | VALIDATION) and not has_word(name, TIMES)]
    losses = [name for name in metrics if has_word(name, ERRORS) or not has_word(name, ACCURACIES)]
    if metrics and not losses:
        cause = f"it has no loss, only metrics for which higher is better: {listing(metrics)}."
        raise InputError(f"{cause} {NAME_THE_LOSSES}")
    return sorted(losses, key=lambda name: not has_word(name, ERRORS))


def _read_log(source: Source) -> tuple[Any, bool]:
    """Return a training log as a data frame with a row for each entry, and whether the file was a table."""
    tree = parse_json(source)[0][0] if source.suffix == ".json" else None
    if isinstance(tree, dict) and "log_history" in tree:
        log = pd.DataFrame(map(_with_nan_losses_as_infinite, tree["log_history"]))
        run_means = ["train_loss"] if "loss" in log else []
        return log.drop(columns=run_means, errors="ignore"), False
    fields = read_tables(source)[0].vectors
    return pd.DataFrame({field.name: field.numbers() for field in fields if field.content in NUMERIC}), True


def _with_nan_losses_as_infinite(entry: Mapping[str, Any]) -> dict[str, Any]:
    """Keep a loss that was logged as NaN apart from one that was not logged, which is NaN in a data frame too."""
    return {
        name: np.inf if isinstance(value, float) and np.isnan(value) and has_word(name, LOSS) else value
        for name, value in entry.items()
    }


def _steps(log: Any, losses: list[str]) -> Any:
    """Return the column of steps, epochs or iterations, in that order of preference, or else the row numbers."""
    others = [name for name in log.columns if name not in losses]
    columns = (log[name] for unit in ("step", "epoch", "iteration") for name in others if unit in words(name))
    return next(columns, np.arange(1, len(log) + 1))
