"""The public entry points whose machinery loads only when they are called."""

from typing import Any

from cutline.predictions import FilePath, Predictions, dataset_of, wrapped
from cutline.rule.thresholds import Thresholds


def tune(
    predictions: Predictions,
    goal: Any = "f1",
    *,
    confidence: float | None = None,
    shared: bool = False,
    method: str = "robust",
    groups: Any = None,
    seed: int = 0,
    prevalence: Any = None,
    weight: Any = None,
    amount: Any = None,
) -> Thresholds:
    """Choose thresholds for `goal`, and estimate what they will score on new rows.

    `goal` is a string such as "f1" or "recall>=0.95", or a {label: goal} mapping with "*" for the rest.
    With `confidence`, each floor holds on new rows with that probability. `shared` gives all labels one threshold.
    `method` is "robust", or "exact" for the in-sample optimum. `prevalence` is the share of positives in production.
    `groups` (rows that stay in one fold), `weight` and `amount` (which scales the cost of a miss) are each a
    column's name, or one value a row.
    """
    from cutline.tuning.tune import tune_dataset

    return tune_dataset(
        dataset_of(predictions),
        goal,
        confidence=confidence,
        shared=shared,
        method=method,
        groups=groups,
        seed=seed,
        prevalence=prevalence,
        weight=weight,
        amount=amount,
    )


def summarize(
    shards: Any, *, out: FilePath | None = None, scheduler: str | None = None, groups: str | None = None, **reading: Any
) -> Predictions:
    """Fold data of any size into counts that `evaluate` and `tune` take, and write them to `out` if given.

    `shards` is a folder, a glob or a list of Parquet or CSV files, or a Dask DataFrame. With `scheduler`, a Dask
    cluster does the work. `groups` names a column whose rows stay in one fold. Other keywords are those of `load`.
    """
    from cutline.reading.options import ReadOptions, read_names
    from cutline.reading.summary_file import write_summary
    from cutline.streaming.summarizing import summarize_shards

    options = ReadOptions(**{**reading, "names": read_names(reading.get("names"))})
    summary = summarize_shards(shards, options, groups, scheduler)
    if out is not None:
        write_summary(summary, out)
    return wrapped(summary)
