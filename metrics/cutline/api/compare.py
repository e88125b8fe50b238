"""`cutline.compare`, and opening a model that is to be compared with another."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cutline.api.predictions import Predictions, dataset_of
from cutline.data.dataset import Dataset
from cutline.data.dense import MatrixDataset, MulticlassDataset
from cutline.data.population import Column
from cutline.data.scores import Scores
from cutline.data.truth import NoTruthError
from cutline.diagnosis import comparison
from cutline.diagnosis.comparison import Comparison
from cutline.diagnosis.row_matching import match_rows
from cutline.errors import located
from cutline.reading.loading import load_dataset, load_scores
from cutline.reading.options import ReadOptions
from cutline.reading.source import Source


def compare(
    models: Mapping[str, Predictions] | Sequence[Predictions],
    goal: str = "f1",
    *,
    groups: Column | None = None,
    seed: int = 0,
) -> Comparison:
    """Whether models that scored the same rows really differ, each at its own thresholds for `goal`.

    Args:
        models: A {name: predictions} mapping, or a list; the first is the baseline. Rows match by id if they have one.
        goal: What each model is tuned for and judged by, as for `cutline.tune`.
        groups: A column's name, or one value a row of the first model. Rows of one group stay together.
        seed: Of the folds and the resampling.

    Returns:
        A result with `to_dict()`, which is what `cutline compare --json` prints, and `chart()`.

    Example:
        >>> truth = np.arange(200) % 2
        >>> noise = np.random.default_rng(0).normal(size=200)
        >>> old, new = (cutline.Predictions(noise + gap * truth, truth) for gap in (1, 4))
        >>> cutline.compare({"old": old, "new": new}).to_dict()["differences"][0]["goal"]["verdict"]
        'better'
    """
    listed = [models] if isinstance(models, Predictions) else models
    named = listed if isinstance(listed, Mapping) else {f"model {at}": one for at, one in enumerate(listed, 1)}
    return comparison.compare({str(name): dataset_of(one) for name, one in named.items()}, groups, seed, goal)


def load_rival(first: Dataset, file: Any, truth: Any, options: ReadOptions) -> Dataset:
    """A file of ids and scores alone takes the truth of the `first` model."""
    source = Source.of(file)
    try:
        return load_dataset(source, truth, options)
    except NoTruthError:
        if not first.has_rows or not first.has_negatives:
            raise
    head = first.spec.head and replace(first.spec.head, turned=False)
    labels_only = replace(first.spec, kind=None, lower_is_positive=False, head=head)  # its scores may be of any kind
    scores = load_scores(source, replace(options, truth_column=None), labels_only)
    assert isinstance(scores, Scores)
    with located(source.name):
        spec, places, _ = labels_only.align(scores.spec)
        our_rows = np.argsort(match_rows(first, scores).places)
        known = np.array([first.cells(label).truth[our_rows] for label in places])
        shape = MulticlassDataset if first.task == "multiclass" else MatrixDataset
        kept: dict[str, Any] = {"columns": scores.columns, "id_column": scores.id_column, "notes": scores.notes}
        return shape.of(scores.read_as(spec), known, **kept).with_reading(files=[source.name])
