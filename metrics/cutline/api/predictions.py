"""Predictions: made from arrays, loaded from files, or saved to one."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import IO, Any

import numpy as np

from cutline.arrays import Array, ArrayLike, as_array, column_names, positive_columns, precision_of, unbatched
from cutline.data.building import ArrayHints, are_batches, build
from cutline.data.dataset import Dataset
from cutline.data.dense import MatrixDataset
from cutline.data.subsets import subset
from cutline.data.unlabelled import need_truth
from cutline.errors import InputError
from cutline.phrases import counted, listing
from cutline.rule.names import positions_of, value_text
from cutline.writing import atomically, refuse_overwriting

FilePath = str | os.PathLike[str]
Names = Iterable[object] | Mapping[Any, Any] | os.PathLike[str]  # a list, an id2label, or a file of names


class Predictions:
    """A model's scores beside the truth, checked and copied.

    Args:
        scores: An array, tensor, data frame or list, with one entry a row, or a list of batches. For entities, lists of
            tags, or logits of rows x tokens x tags.
        truth: 0 or 1 for each row and label, each row's class, or each row's list of labels or tags.
        names: The labels in column order: a list, an id2label mapping, or the `Path` of a file of names. By default, a
            data frame's column names.
        kind: "logits", "probabilities", "logprobs" or "raw". Worked out if left out.
        task: "multilabel", "binary", "multiclass" or "spans". Worked out if left out.
        positive: The positive class of a binary task.
        truth_above: Soft truth is yes above this value.
        columns: {name: one value a row}, such as ids, groups, weights or slices.
        lower_is_positive: Low scores are flagged, as suits a distance.
        blank: Whether a NaN in the truth is "no" or "unknown".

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
    ) -> None:
        ours, theirs = column_names(scores), column_names(truth)
        listed = label_names(names) or ours or (theirs if theirs and len(theirs) > 1 else None)  # not a lone column's
        values, known = _arrays(scores, truth, task, listed)
        title = getattr(scores, "name", None)  # of a series, such as prob_0
        hints = ArrayHints(
            listed,
            kind,
            task,
            positive,
            truth_above,
            scored_class=title if isinstance(title, str) and names is None else None,
            lower_is_positive=lower_is_positive,
            are_headings=names is None,
            blank=blank,
        )
        dataset = build(values, _in_score_order(known, ours, theirs), hints)
        if columns is not None:
            kept = {str(name): dataset.column(as_array(values)).copy() for name, values in columns.items()}
            dataset = replace(dataset, columns=kept, id_column="id" if "id" in kept else None)
        self._dataset = dataset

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
        """A copy of the column `name` that was saved beside the scores, with one value a row.

        Example:
            >>> cutline.Predictions([0.1, 0.9], [0, 1], columns={"site": ["a", "b"]}).column("site").tolist()
            ['a', 'b']
        """
        return self._dataset.column(str(name)).copy()

    def __getitem__(self, rows: ArrayLike | slice) -> "Predictions":
        """Some `rows`: a mask, a slice, or a list of positions from 0.

        Example:
            >>> val = cutline.Predictions([0.1, 0.6, 0.9], [0, 0, 1], columns={"site": ["a", "b", "b"]})
            >>> val[val.column("site") == "b"]
            <Predictions: binary, 2 rows, 1 label, probabilities>
        """
        return wrapped(subset(self._dataset, rows))

    __iter__ = None  # or Python would try `__getitem__` with 0, 1, 2

    def __len__(self) -> int:
        return self._dataset.rows

    def __repr__(self) -> str:
        size = f"{counted(len(self), 'row')}, {counted(len(self.names), 'label')}"
        return f"<Predictions: {self.task}, {size}, {self.kind or 'no scores'}>"


def wrapped(dataset: Dataset) -> Predictions:
    predictions = Predictions.__new__(Predictions)
    predictions._dataset = dataset
    return predictions


def dataset_of(predictions: Predictions) -> Dataset:
    if not isinstance(predictions, Predictions):
        raise InputError(
            f"Predictions are needed, not {type(predictions).__name__}. "
            "Make them with cutline.Predictions(scores, truth) or cutline.load(path)."
        )
    need_truth(predictions._dataset)
    return predictions._dataset


def label_names(names: Any) -> tuple[str, ...] | None:
    if names is None:
        return None
    if isinstance(names, Mapping | os.PathLike):
        from cutline.reading.options import read_names

        return read_names(names)
    return (names,) if isinstance(names, str) else tuple(map(str, names))


def _arrays(scores: Any, truth: Any, task: str | None, names: Sequence[str] | None) -> tuple[Array, Array]:
    """From the shapes in which other libraries hand over their outputs."""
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
        isinstance(side, list | tuple) and side and getattr(side[0], "ndim", 0) == 1 for side in (scores, truth)
    )
    if are_vectors and values.ndim == 2 and values.shape == known.shape and are_batches(values.shape, task, names):
        return values.reshape(-1), known.reshape(-1)
    return values, known


def _in_score_order(truth: Array, ours: list[str] | None, theirs: list[str] | None) -> Array:
    """Two data frames' columns match by name, when they have names in common."""
    if not ours or not theirs or len(theirs) == 1:
        return truth
    places = positions_of(ours, theirs)
    if max(places) < 0:
        return truth
    if min(places) < 0:
        missing = [name for name, place in zip(ours, places, strict=True) if place < 0]
        raise InputError(f"the truth has no column {listing(missing)}. Give both frames the same columns.")
    return truth[:, places]


def load(
    scores: FilePath | IO[Any],
    truth: FilePath | IO[Any] | None = None,
    *,
    names: Names | None = None,
    column: str | None = None,
    truth_column: str | None = None,
    positive: str | int | None = None,
    truth_above: float | None = None,
    scores_are: str | None = None,
    task: str | None = None,
    sheet: str | None = None,
    join: str | None = None,
    strict: bool = False,
    overlap: bool = False,
    lower_is_positive: bool = False,
    blank: str | None = None,
) -> Predictions:
    """Open saved predictions, in any format and layout of docs/files.md. What is left out is worked out, or asked for.

    Args:
        scores: A path or an open file. It may hold the truth too.
        truth: Another file, if the truth is apart.
        names: The labels in column order: a list, an id2label mapping, or a file of names.
        column: Which scores, where the file holds several models.
        truth_column: Which truth.
        positive: The positive class of a binary task.
        truth_above: Soft truth is yes above this value.
        scores_are: "logits", "probabilities", "logprobs" or "raw".
        task: "multilabel", "binary", "multiclass" or "spans".
        sheet: Which sheet of a workbook, or which part of a JSON file.
        join: The column by which two files' rows match, or "position".
        strict: For entities, drop tag sequences that are ill-formed, and do not mend them.
        overlap: For entities, a span need only overlap a true one of its type.
        lower_is_positive: Low scores are flagged, as suits a distance.
        blank: Whether a blank in the truth is "no" or "unknown".

    Example:
        >>> import pandas as pd
        >>> pd.DataFrame({"prob_spam": [0.9, 0.2], "label": ["spam", "ham"]}).to_csv("val.csv", index=False)
        >>> cutline.load("val.csv").names
        ('spam',)
    """
    from cutline.reading.loading import load_dataset
    from cutline.reading.options import ReadOptions, read_names

    options = ReadOptions(
        names=read_names(names),
        column=column,
        truth_column=truth_column,
        positive=positive,
        truth_above=truth_above,
        scores_are=scores_are,
        task=task,
        sheet=sheet,
        join=join,
        strict=strict,
        overlap=overlap,
        lower_is_positive=lower_is_positive,
        blank=blank,
    )
    return wrapped(load_dataset(scores, truth, options))


def save(
    path: FilePath,
    scores: ArrayLike,
    truth: ArrayLike,
    *,
    names: Names | None = None,
    kind: str | None = None,
    columns: Mapping[str, ArrayLike] | None = None,
    task: str | None = None,
    lower_is_positive: bool = False,
) -> None:
    """Write an NPZ file that `load` and the dashboard open. Bad input is refused now, while it can still be mended.

    Args:
        path: Where to write. A file that is there is replaced whole, or not at all.
        scores, truth, names, kind, columns, task, lower_is_positive: As for `Predictions`.

    Example:
        >>> cutline.save("val.npz", [[2.0, -1.0], [-3.0, 0.5]], [[1, 0], [0, 1]], names=["joy", "fear"], kind="logits")
        >>> cutline.load("val.npz")
        <Predictions: multilabel, 2 rows, 2 labels, logits>
    """
    keywords: dict[str, Any] = {"kind": kind, "task": task, "lower_is_positive": lower_is_positive}
    dataset = dataset_of(Predictions(scores, truth, names=names, columns=columns, **keywords))
    listed: Sequence[str] | None = label_names(names) or column_names(scores)
    listed = listed or (dataset.names if dataset.named and dataset.task == "multilabel" else None)
    values, known = map(unbatched, _arrays(scores, truth, dataset.task, listed))
    if isinstance(dataset, MatrixDataset):
        values = values if values.dtype.kind == "f" else values.astype(np.float64)
        values = values if len(values) == dataset.rows else values.reshape(dataset.rows, -1)
        known, listed = _truth_to_save(dataset, known, listed, are_headings=names is None)
    elif values.dtype.kind != "f":
        raise InputError("cutline.save takes token logits padded to one length. Save lists of tags as JSON Lines.")
    arrays = {kind if kind in ("logits", "probabilities") else "scores": values, "truth": known}
    if listed:
        arrays["names"] = np.array(listed)
    facts = {"task": dataset.task, "precision": precision_of(values), "kind": kind or "", "cutline_predictions": 1}
    facts |= {"lower_is_positive": True} if lower_is_positive else {}
    arrays |= {name: np.array(value) for name, value in facts.items()}
    if clash := set(dataset.columns) & {*arrays, "names", "scores", "logits", "probabilities", "file", "allow_pickle"}:
        raise InputError(f"the column name {listing(clash)} is taken in this format. Choose another.")
    arrays |= dataset.columns
    with atomically(path) as file:
        np.savez(file, **{name: _storable(array) for name, array in arrays.items()})  # type: ignore[arg-type]


def _truth_to_save(
    dataset: MatrixDataset, given: Array, names: Sequence[str] | None, are_headings: bool
) -> tuple[Array, Sequence[str] | None]:
    """The truth and the names, in a form that is read back as it was read now."""
    head = dataset.spec.head
    if dataset.task == "multilabel":
        return np.where(dataset.truth < 0, np.int8(-100), dataset.truth).T, names
    if head and head.columns == 2 and names and are_headings and head.positive == 0:  # numbers would index the names
        return np.array([head.classes[1], head.classes[0], ""])[dataset.truth[0]], head.classes
    return given if len(given) == dataset.rows else given.reshape(-1), names


def summarize(
    shards: Any, *, out: FilePath | None = None, scheduler: str | None = None, groups: str | None = None, **reading: Any
) -> Predictions:
    """Fold data of any size into counts that `evaluate` and `tune` take.

    Args:
        shards: A folder, a glob or a list of Parquet or CSV files, or a Dask DataFrame.
        out: Where to write the summary, for `load` and the dashboard.
        scheduler: The address of a Dask cluster, which then does the work.
        groups: The name of a column whose rows stay in one fold.
        **reading: The keywords of `load`.

    Example:
        >>> import pandas as pd
        >>> for part in ("a", "b"):
        ...     pd.DataFrame({"score": [0.9, 0.2], "label": [1, 0]}).to_parquet(f"{part}.parquet")
        >>> len(cutline.summarize("*.parquet"))
        4
    """
    from cutline.reading.options import ReadOptions, read_names
    from cutline.reading.shards.discovery import find_shards
    from cutline.reading.shards.summarizing import summarize_shards
    from cutline.reading.summary_file import write_summary

    is_a_dask_frame = hasattr(shards, "to_delayed")
    shards = shards if is_a_dask_frame else find_shards(shards)
    refuse_overwriting(out, [reading.get("names"), *([] if is_a_dask_frame else shards)])
    options = ReadOptions(**{**reading, "names": read_names(reading.get("names"))})
    summary = summarize_shards(shards, options, groups, scheduler)
    if out is not None:
        write_summary(summary, out)
    return wrapped(summary)


def _storable(array: Array) -> Array:
    """Text in place of Python objects, which only a pickle could hold."""
    if array.dtype == object:
        return np.array([value_text(cell) for cell in array.flat], str).reshape(array.shape)
    return array.view(np.dtype(array.dtype.str))
