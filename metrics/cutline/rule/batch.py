"""The scores that a service hands to `apply`: arrays, frames, series or mappings, with no truth."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cutline.arrays import Array, as_array, as_numbers, column_names, positive_columns
from cutline.errors import InputError
from cutline.phrases import counted, listing, quoted
from cutline.rule.names import (
    class_of_column,
    class_of_lone_column,
    classes_of_columns,
    is_a_score,
    placeholder_numbers,
)
from cutline.rule.spec import BinaryHead, ScoreSpec


class Batch(NamedTuple):
    values: Array  # rows x columns, of floats
    columns: tuple[str, ...] | None  # their names, if they came with any


def batch_of(scores: Any, wanted: ScoreSpec, tuned_column: str | None = None) -> Batch:
    """Of named columns, only those that `wanted` has a use for are kept, in its order."""
    if type(scores) is np.ndarray and scores.ndim == 2 and scores.dtype.kind == "f":
        return Batch(scores, None)
    if (by_label := _of_a_multi_output_model(scores, wanted)) is not None:
        return Batch(by_label, None)
    values, columns = _named_values(scores, wanted)
    if columns and wanted.head and wanted.width == 1 and tuned_column in columns:
        values, columns = values[:, [columns.index(tuned_column)]], [tuned_column]
    elif columns and (places := wanted_columns(wanted, columns)) is not None:
        values, columns = values[:, places], [columns[at] for at in places]
    values = as_numbers(values, "scores")
    if values.ndim < 2:
        width = len(wanted.names)
        values = values.reshape(-1, width if values.size in (0, width) else 1)
    if values.ndim > 2:
        raise _wrong_shape(wanted, values.shape)
    return Batch(values if values.dtype.kind == "f" else values.astype(np.float64), tuple(columns) if columns else None)


def _of_a_multi_output_model(scores: Any, wanted: ScoreSpec) -> Array | None:
    """scikit-learn's `predict_proba` gives rows x (no, yes) for each label. With two labels, so may two batches."""
    is_a_list_of_tables = isinstance(scores, list | tuple) and len(scores) > 1 and getattr(scores[0], "ndim", 0) == 2
    if wanted.task != "multilabel" or not is_a_list_of_tables:
        return None
    found = positive_columns(scores, len(scores[0]), len(wanted.names))
    return found if found is not None and all(np.allclose(as_array(one).sum(axis=1), 1) for one in scores) else None


def _named_values(scores: Any, wanted: ScoreSpec) -> tuple[Array, list[str] | None]:
    if isinstance(scores, Mapping):
        sides = [np.atleast_1d(as_array(values)) for values in scores.values()]
        if len({side.shape for side in sides}) != 1:
            raise InputError("a mapping of scores needs one score, or equally many, for each label.")
        mixed = any(side.dtype.kind not in "biuf" for side in sides)
        return np.stack([side.astype(object) if mixed else side for side in sides], axis=1), list(map(str, scores))
    values, is_series = as_array(scores), hasattr(scores, "iloc") and scores.ndim == 1
    if not is_series:
        return values, column_names(scores)
    if _index_names_columns(scores.index, wanted):
        return values[None], list(scores.index)
    is_a_named_column = isinstance(scores.name, str) and wanted.head is not None
    return (values[:, None], [scores.name]) if is_a_named_column else (values, None)


def _index_names_columns(index: Sequence[Any], wanted: ScoreSpec) -> bool:
    """Whether a series is one row. Otherwise it is one column, and its index holds the rows' ids."""
    if wanted.head is not None:
        is_a_pair = len(index) == 2 and all(isinstance(key, str) for key in index)
        return is_a_pair and classes_of_columns(list(index), wanted.head.classes) is not None
    return len(wanted.names) > 1 and len(index) > 0 and all(isinstance(key, str) for key in index)


def wanted_columns(wanted: ScoreSpec, columns: Sequence[str]) -> list[int] | None:
    """Where a rule's labels are among named `columns`, which may hold ids too. None: take them as they stand."""
    places = {name: at for at, name in enumerate(columns)}
    if wanted.head is not None:
        return _columns_of_a_head(wanted, wanted.head, columns)
    missing = [name for name in wanted.names if name not in places]
    if not missing:
        return [places[name] for name in wanted.names]
    if not wanted.named or (wanted.task and len(columns) == len(wanted.names) and placeholder_numbers(columns)):
        return None
    raise InputError(f"labels do not match: the scores have no column {listing(missing)}, only {listing(columns)}.")


def _columns_of_a_head(wanted: ScoreSpec, head: BinaryHead, columns: Sequence[str]) -> list[int] | None:
    """The pair that names both classes, or else the one column that is plainly the score."""
    classes = [class_of_column(name, head.classes) for name in columns]
    if len(columns) == 1 or (len(columns) == 2 and set(classes) == {0, 1}):
        return None
    if classes.count(0) == classes.count(1) == 1 and min(len(columns[classes.index(at)]) for at in (0, 1)) > 1:
        return [classes.index(0), classes.index(1)]
    own = [
        at for at, name in enumerate(columns) if class_of_lone_column(name, (*head.classes, *wanted.names)) is not None
    ]
    scores = [at for at, name in enumerate(columns) if is_a_score(name)]
    may_be_a_pair = len(columns) == 2 and (head.columns == 2 or len(scores) == 2)
    if len(found := own or scores) == 1 and not may_be_a_pair:
        return found
    if len(columns) > 2:
        raise InputError(f"it is not clear which of {listing(columns)} are the scores. Give only those columns.")
    return None


def spec_of_columns(
    wanted: ScoreSpec, width: int, columns: Sequence[str] | None, kind: str, kind_is_guessed: bool
) -> tuple[ScoreSpec, tuple[str, ...]]:
    """What score columns with no truth are, for `wanted.align` to match; and what had to be assumed."""
    guessed = frozenset({"positive", "direction", *["kind"] * kind_is_guessed})
    spec = replace(wanted, kind=kind, lower_is_positive=False, guessed=guessed)
    if wanted.head is None and wanted.task is None and (len(wanted.names), width) == (1, 2):
        return replace(spec, task="binary", head=BinaryHead(columns=2)), ()
    if width != len(wanted.names) and not (wanted.head is not None and width == 2):
        raise _wrong_shape(wanted, ("rows", width))
    if wanted.head is None:
        return replace(spec, names=tuple(columns), named=True) if columns else spec, ()
    return _of_one_column(spec, wanted.head, columns) if width == 1 else _of_two_columns(spec, wanted.head, columns)


def _class_named(column: str, spec: ScoreSpec, head: BinaryHead) -> int | None:
    """A label called fraud, for a truth of 0 and 1, is a name of the positive class too."""
    at = class_of_column(column, head.classes)
    return head.positive if at is None and class_of_column(column, spec.names) is not None else at


def _of_one_column(
    spec: ScoreSpec, head: BinaryHead, columns: Sequence[str] | None
) -> tuple[ScoreSpec, tuple[str, ...]]:
    is_as_tuned = not columns or (not spec.named and columns[0] == spec.names[0])
    scored = None if is_as_tuned or not columns else class_of_lone_column(columns[0], head.classes)
    if scored is None:
        return replace(spec, head=replace(head, columns=1), guessed=spec.guessed | {"scored"}), ()
    return replace(spec, head=replace(head, columns=1, turned=scored != head.positive)), ()


def _of_two_columns(
    spec: ScoreSpec, head: BinaryHead, columns: Sequence[str] | None
) -> tuple[ScoreSpec, tuple[str, ...]]:
    first, second = (_class_named(name, spec, head) for name in columns) if columns else (None, None)
    if first == second:  # nothing tells them apart but their position
        numbers = placeholder_numbers(columns) if columns else [0, 1]
        is_reversed = numbers == [1, 0]
        is_sure = numbers is not None and (head.columns == 2 or head.positive == 1 or head.classes == ("0", "1"))
    else:
        is_reversed, is_sure = first == 1 or second == 0, None not in (first, second) or "" in head.classes
    classes = (head.classes[1], head.classes[0]) if is_reversed else head.classes
    positive = 1 - head.positive if is_reversed else head.positive
    column = quoted(columns[positive]) if columns else f"column {positive} (counting from 0)"
    doubt = f"The two columns do not name both classes, so {column} is taken for {quoted(head.positive_class)}."
    return replace(spec, head=BinaryHead(classes, positive, columns=2)), () if is_sure else (doubt,)


def _wrong_shape(wanted: ScoreSpec, shape: tuple[object, ...]) -> InputError:
    size = " x ".join(map(str, shape))
    return InputError(
        f"these thresholds are for {counted(len(wanted.names), 'label')}, and the scores have shape {size}."
    )


def spans_of(spans: Any) -> tuple[list[str], Array]:
    """The type and the score of each {"label": ..., "score": ...}."""
    try:
        names = [str(span["label"] if "label" in span else span["entity_group"]) for span in spans]
        return names, np.array([span["score"] for span in spans], np.float64)
    except (TypeError, KeyError, ValueError, IndexError):
        raise InputError('thresholds for spans apply to a list of {"label": ..., "score": ...}.') from None
