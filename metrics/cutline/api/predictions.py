"""`cutline.Predictions`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cutline.arrays import Array, ArrayLike, as_array, column_names, positive_columns, series_name
from cutline.data.building import are_batches, build
from cutline.data.dataset import Dataset
from cutline.data.hints import ArrayHints
from cutline.data.population import Population
from cutline.errors import InputError
from cutline.phrases import counted, listing
from cutline.rule.names import positions_of
from cutline.rule.read_options import ReadOptions

FilePath = str | os.PathLike[str]
Names = Iterable[object] | Mapping[Any, Any] | os.PathLike[str]  # a list, an id2label, or a file of names


class Predictions:
    """A model's scores with their truth, checked and copied.

    Args:
        scores: An array, tensor, data frame or list, with one entry a row, or a list of batches. For entities, lists of
            tags, or logits of rows x tokens x tags.
        truth: 0 or 1 for each row and label, each row's class, or each row's list of labels or tags.
        names: The labels in column order: a list, an id2label mapping, or the `Path` of a file of names. By default, a
            data frame's column names.
        kind: "logits", "probabilities", "logprobs" or "raw". By default, it is worked out.
        task: "multilabel", "binary", "multiclass" or "spans". By default, it is worked out. With "binary", each
            pixel of masks (images x height x width) is a row.
        positive: The positive class of a binary task.
        truth_above: A soft truth counts as yes above this value.
        columns: {name: one value a row}, such as ids, groups, weights or slices.
        lower_is_positive: Flag low scores, as for a distance.
        blank: Whether a NaN in the truth is "no" or "unknown".
        out_of_scope: The truth that means none of the classes, such as -1. Such rows are negatives of every class.

    Example:
        >>> cutline.Predictions([[2.0, -1.0], [-3.0, 0.5]], [[1, 0], [0, 1]], names=["joy", "fear"])
        <Predictions: multilabel, 2 rows, 2 labels, logits>
    """

    __module__ = "cutline"

    def __init__(
        self,
        scores: ArrayLike,
        truth: ArrayLike,
        *,
        names: Names | None = None,
        kind: str | None = None,
        task: str | None = None,
        positive: str | int | None = None,
        truth_above: float | None = None,
        columns: Mapping[str, ArrayLike] | None = None,
        lower_is_positive: bool = False,
        blank: str | None = None,
        out_of_scope: str | int | None = None,
    ) -> None:
        score_names, truth_names = column_names(scores), column_names(truth)
        has_a_column_a_label = truth_names is not None and len(truth_names) > 1
        listed = label_names(names) or score_names or (truth_names if has_a_column_a_label else None)
        values, known = plain_arrays(scores, truth, task, listed)
        hints = ArrayHints(
            listed,
            kind,
            task,
            positive,
            truth_above,
            scored_class=series_name(scores) if names is None else None,  # such as prob_0
            lower_is_positive=lower_is_positive,
            are_headings=names is None,
            blank=blank,
            out_of_scope=out_of_scope,
        )
        dataset = build(values, _in_score_order(known, score_names, truth_names), hints)
        if columns is not None:
            kept = {str(name): dataset.column(as_array(values)).copy() for name, values in columns.items()}
            dataset = replace(dataset, columns={**dataset.columns, **kept}, id_column="id" if "id" in kept else None)
        if out_of_scope is not None:  # thresholds record it, so that the commands read new files in the same way
            dataset = dataset.with_reading(options=ReadOptions(out_of_scope=out_of_scope))
        self._dataset = dataset.with_population(Population()) if dataset.reading.groups else dataset

    @property
    def names(self) -> tuple[str, ...]:
        """The labels. A binary task has one, for its positive class."""
        return self._dataset.names

    @property
    def task(self) -> str:
        """One of "multilabel", "binary", "multiclass" and "spans"."""
        return self._dataset.task

    @property
    def kind(self) -> str | None:
        """One of "logits", "probabilities", "logprobs" and "raw"; None for spans that have no scores."""
        return self._dataset.kind

    def column(self, name: str) -> Array:
        """Return a copy of the column `name` that was saved beside the scores, with one value a row.

        Example:
            >>> cutline.Predictions([0.1, 0.9], [0, 1], columns={"site": ["a", "b"]}).column("site").tolist()
            ['a', 'b']
        """
        return self._dataset.column(str(name)).copy()

    def __getitem__(self, rows: ArrayLike | slice) -> "Predictions":
        """Return some of the rows. `rows` is a mask, a slice, or a list of positions from 0.

        Example:
            >>> val = cutline.Predictions([0.1, 0.6, 0.9], [0, 0, 1], columns={"site": ["a", "b", "b"]})
            >>> val[val.column("site") == "b"]
            <Predictions: binary, 2 rows, 1 label, probabilities>
        """
        return wrapped(self._dataset.subset(rows))

    __iter__ = None  # or Python would try `__getitem__` with 0, 1, 2

    def __len__(self) -> int:
        return self._dataset.rows

    def __repr__(self) -> str:
        size = f"{counted(len(self), 'row')}, {counted(len(self.names), 'label')}"
        return f"<Predictions: {self.task}, {size}, {self.kind or 'no scores'}>"


def wrapped(dataset: Dataset) -> Predictions:
    """Return `Predictions` that hold `dataset`."""
    predictions = Predictions.__new__(Predictions)
    predictions._dataset = dataset
    return predictions


def dataset_of(predictions: Predictions, needs_truth: bool = True) -> Dataset:
    """Return the dataset inside `predictions`, and refuse any other object."""
    if not isinstance(predictions, Predictions):
        raise InputError(
            f"Predictions are needed, not {type(predictions).__name__}. "
            "Make them with cutline.Predictions(scores, truth) or cutline.load(path)."
        )
    if needs_truth:
        predictions._dataset.need_truth()
    return predictions._dataset


def label_names(names: Any) -> tuple[str, ...] | None:
    """Return the label names in a list, an id2label mapping or a `Path`. A string is a single name."""
    if names is None:
        return None
    if isinstance(names, Mapping | os.PathLike):
        from cutline.reading.label_names import read_names

        return read_names(names)
    return (names,) if isinstance(names, str) else tuple(map(str, names))


def plain_arrays(scores: Any, truth: Any, task: str | None, names: Sequence[str] | None) -> tuple[Array, Array]:
    """Convert scores and truth to NumPy arrays with one entry for each row.

    This also accepts the output of a multi-output `predict_proba`, a model's tuple that starts with the logits, and
    lists of batches. `task` and `names` help to tell batches of a binary task from rows of labels.
    """
    known = as_array(truth)
    if known.ndim == 2 and (by_label := positive_columns(scores, *known.shape)) is not None:
        return by_label, known
    is_a_models_tuple = isinstance(scores, tuple) and len(scores) > 1 and getattr(scores[0], "ndim", 0) > 0
    if (
        is_a_models_tuple
        and len(scores[0]) == len(known)
        and any(np.shape(scores[0]) != getattr(part, "shape", None) for part in scores)
    ):
        scores = scores[0]  # a Trainer's logits come before hidden states and the like
    values = as_array(scores)
    are_vectors = all(
        isinstance(given, list | tuple) and given and getattr(given[0], "ndim", 0) == 1 for given in (scores, truth)
    )
    if are_vectors and values.ndim == 2 and values.shape == known.shape and are_batches(values.shape, task, names):
        return values.reshape(-1), known.reshape(-1)
    return values, known


def _in_score_order(truth: Array, score_names: list[str] | None, truth_names: list[str] | None) -> Array:
    """Put the truth's columns in the order of the scores', if the two data frames share column names."""
    if not score_names or not truth_names or len(truth_names) == 1:
        return truth
    places = positions_of(score_names, truth_names)
    if max(places) < 0:
        return truth
    if min(places) < 0:
        missing = [name for name, place in zip(score_names, places, strict=True) if place < 0]
        raise InputError(f"the truth has no column {listing(missing)}. Give both frames the same columns.")
    return truth[:, places]
