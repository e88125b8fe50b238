"""`cutline.save`."""

import warnings
from collections.abc import Mapping, Sequence
from typing import IO, Any

import numpy as np

from cutline.api.predictions import FilePath, Names, Predictions, dataset_of, label_names, plain_arrays
from cutline.arrays import Array, ArrayLike, column_names, precision_of, unbatched
from cutline.data.dense import MatrixDataset
from cutline.data.masks import MAY_BE_MASKS, mask_shape, without_one_hot_axis
from cutline.errors import InputError
from cutline.phrases import listing
from cutline.rule.names import value_text
from cutline.writing import atomically

# No other column may have one of these names. The last two are arguments of `np.savez`.
TAKEN_NAMES = frozenset({"truth", "names", "scores", "logits", "probabilities", "file", "allow_pickle"})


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
    """Write an NPZ file that `load` and the dashboard open. Bad input is refused now, while it can be fixed.

    Args:
        path: Where to write. An existing file is replaced completely, or not at all.
        scores, truth, names, kind, columns, task, lower_is_positive: As for `Predictions`.

    Example:
        >>> cutline.save("val.npz", [[2.0, -1.0], [-3.0, 0.5]], [[1, 0], [0, 1]], names=["joy", "fear"], kind="logits")
        >>> cutline.load("val.npz")
        <Predictions: multilabel, 2 rows, 2 labels, logits>
    """
    keywords: dict[str, Any] = {"kind": kind, "task": task, "lower_is_positive": lower_is_positive}
    dataset = dataset_of(Predictions(scores, truth, names=names, columns=columns, **keywords))
    listed: Sequence[str] | None = label_names(names) or column_names(scores)
    listed = listed or (dataset.names if dataset.named and dataset.has_label_sets else None)
    values, known = map(unbatched, plain_arrays(scores, truth, dataset.task, listed))
    for note in (note for note in dataset.notes if note.code == MAY_BE_MASKS):
        warnings.warn(note.message, UserWarning, stacklevel=2)  # the file will not show it
    if dataset.task == "binary" and mask_shape(values.shape, without_one_hot_axis(known).shape):
        if columns:
            raise InputError("masks cannot be saved with other columns. Leave columns= out.")
        values = values if values.dtype.kind == "f" else values.astype(np.float64)
    elif isinstance(dataset, MatrixDataset):
        values = values if values.dtype.kind == "f" else values.astype(np.float64)
        values = values if len(values) == dataset.rows else values.reshape(dataset.rows, -1)
        known, listed = _truth_to_save(dataset, known, listed, are_headings=names is None)
    elif values.dtype.kind != "f":
        raise InputError("cutline.save takes token logits padded to one length. Save lists of tags as JSON Lines.")
    arrays = main_arrays(values, known, listed, dataset.task, kind)
    arrays |= {"lower_is_positive": np.array(True)} if lower_is_positive else {}
    saved_columns = dataset.columns if columns else {}
    if clash := set(saved_columns) & {*arrays, *TAKEN_NAMES}:
        raise InputError(f"the column name {listing(clash)} is taken in this format. Choose another.")
    with atomically(path) as file:
        write_arrays(file, {**arrays, **saved_columns})


def main_arrays(
    scores: Array, truth: Array | None, names: Sequence[str] | None, task: str, kind: str | None
) -> dict[str, Array]:
    """Return the arrays of a file of predictions by name, without the other columns. The scores must stay first."""
    arrays = {kind if kind in ("logits", "probabilities") else "scores": scores}
    if truth is not None:
        arrays["truth"] = truth
    if names:
        arrays["names"] = np.array(names)
    facts = {"task": task, "precision": precision_of(scores), "kind": kind or "", "cutline_predictions": 1}
    return arrays | {name: np.array(value) for name, value in facts.items()}


def write_arrays(file: IO[bytes], arrays: Mapping[str, Array]) -> None:
    """Write `arrays` to an open file, as an NPZ file that holds no pickle."""
    np.savez(file, **{name: _storable(array) for name, array in arrays.items()})  # type: ignore[arg-type]


def _truth_to_save(
    dataset: MatrixDataset, given: Array, names: Sequence[str] | None, are_headings: bool
) -> tuple[Array, Sequence[str] | None]:
    """Return the truth and the label names to write, so that `load` will give the same truth as `dataset` has.

    `given` is the truth as the user passed it. `are_headings` says that `names` came from a data frame's columns.
    """
    head = dataset.spec.head
    if dataset.has_label_sets:
        return np.where(dataset.truth < 0, np.int8(-100), dataset.truth).T, names
    if head and head.columns == 2 and names and are_headings and head.positive == 0:  # `load` would read 1 as names[1]
        return np.array([head.classes[1], head.classes[0], ""])[dataset.truth[0]], head.classes
    return given if len(given) == dataset.rows else given.reshape(-1), names


def _storable(array: Array) -> Array:
    """Return `array` with text in place of Python objects, which only a pickle could hold."""
    if array.dtype == object:
        return np.array([value_text(cell) for cell in array.flat], str).reshape(array.shape)
    return array.view(np.dtype(array.dtype.str))
