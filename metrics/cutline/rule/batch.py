"""Read the scores that a service passes to `apply`: an array, a data frame, a series or a mapping."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cutline.arrays import Array, as_array, as_numbers, column_names, positive_columns, series_name, side_by_side
from cutline.errors import InputError
from cutline.phrases import counted, listing, quoted
from cutline.rule.names import (
    class_of_column,
    class_of_lone_column,
    classes_of_columns,
    is_a_score,
    placeholder_numbers,
    positions_of,
)
from cutline.rule.spec import BinaryHead, ScoreSpec

NOT_SPANS = (
    'thresholds for spans apply to a list of {"label": ..., "score": ...}. A token-classification pipeline gives '
    'spans if it is made with aggregation_strategy="first".'
)
SPLIT_WORDS = (
    "A span starts inside a word, so the pipeline seems to score every piece of a word. Thresholds that were tuned on "
    'token logits usually count only the first piece. Make the pipeline with aggregation_strategy="first".'
)


class Batch(NamedTuple):
    """Scores as floats of shape rows x columns, and the names of the columns if they had any."""

    values: Array
    columns: tuple[str, ...] | None


def batch_of(scores: Any, wanted: ScoreSpec, tuned_column: str | None = None) -> Batch:
    """Convert any supported container of scores to a `Batch`.

    `wanted` is the spec of the rule. If the columns have names, only those that the rule needs are kept, in its order.
    `tuned_column` is the column that a binary rule was tuned on, and is used if it is present.
    """
    if type(scores) is np.ndarray and scores.ndim == 2 and scores.dtype.kind == "f":
        return Batch(scores, None)
    if (by_label := _multi_output_scores(scores, wanted)) is not None:
        return Batch(by_label, None)
    values, columns = _named_values(scores, wanted)
    if columns and wanted.head and wanted.width == 1 and tuned_column in columns:
        values, columns = values[:, [columns.index(tuned_column)]], [tuned_column]
    elif columns and (places := wanted_columns(wanted, columns)) is not None:
        values, columns = values[:, places], [columns[place] for place in places]
    values = as_numbers(values, "scores")
    if values.ndim < 2:
        width = len(wanted.names)
        values = values.reshape(-1, width if values.size in (0, width) else 1)
    if values.ndim > 2:
        raise _wrong_shape(wanted, values.shape)
    return Batch(values if values.dtype.kind == "f" else values.astype(np.float64), tuple(columns) if columns else None)


def _multi_output_scores(scores: Any, wanted: ScoreSpec) -> Array | None:
    """Read scikit-learn's multi-output `predict_proba`: a list with one array of rows x (no, yes) for each label.

    Return the "yes" probabilities as rows x labels, or None for any other input. Each row of each array must sum to 1,
    because a list of two batches from a model with two labels has the same shape.
    """
    is_list_of_tables = isinstance(scores, list | tuple) and len(scores) > 1 and getattr(scores[0], "ndim", 0) == 2
    if not wanted.allows_many_labels or not is_list_of_tables:
        return None
    columns = positive_columns(scores, len(scores[0]), len(wanted.names))
    if columns is None or not all(np.allclose(as_array(table).sum(axis=1), 1) for table in scores):
        return None
    return columns


def _named_values(scores: Any, wanted: ScoreSpec) -> tuple[Array, list[str] | None]:
    """Return the scores as an array, and the names of its columns if it has any."""
    if isinstance(scores, Mapping):
        return side_by_side([np.atleast_1d(as_array(values)) for values in scores.values()]), list(map(str, scores))
    values = as_array(scores)
    if hasattr(scores, "iloc") and scores.ndim == 1 and _is_one_row(scores.index, wanted):
        return values[None], list(scores.index)
    if wanted.head is not None and values.ndim == 1 and (name := series_name(scores)):
        return values[:, None], [name]
    return values, column_names(scores) if values.ndim == 2 else None


def _is_one_row(index: Sequence[Any], wanted: ScoreSpec) -> bool:
    """Return whether a pandas series with this index holds one row's scores, indexed by label or class name.

    Otherwise the series is one score column, indexed by the ids of the rows.
    """
    if wanted.head is not None:
        is_a_pair = len(index) == 2 and all(isinstance(key, str) for key in index)
        return is_a_pair and classes_of_columns(list(index), wanted.head.classes) is not None
    return len(wanted.names) > 1 and len(index) > 0 and all(isinstance(key, str) for key in index)


def wanted_columns(wanted: ScoreSpec, columns: Sequence[str]) -> list[int] | None:
    """Return the positions in `columns` of the score columns that a rule needs. `wanted` is the rule's spec.

    Other columns, such as ids, are left out. None means that all the columns should be used in their present order.
    Raise `InputError` if the needed columns cannot be found.
    """
    if wanted.head is not None:
        return _binary_columns(wanted, wanted.head, columns)
    places = positions_of(wanted.names, columns)
    missing = [name for name, place in zip(wanted.names, places, strict=True) if place < 0]
    if not missing and (wanted.named or set(wanted.names) <= set(columns)):  # made-up names match only exactly
        return places
    if not wanted.named or (wanted.task and len(columns) == len(wanted.names) and placeholder_numbers(columns)):
        return None
    raise InputError(f"labels do not match: the scores have no column {listing(missing)}, only {listing(columns)}.")


def _binary_columns(wanted: ScoreSpec, head: BinaryHead, columns: Sequence[str]) -> list[int] | None:
    """Do the work of `wanted_columns` for a binary rule.

    Look for a pair of columns that are named after the two classes, or else for one column that is clearly the score.
    """
    classes = [class_of_column(name, head.classes) for name in columns]
    if len(columns) == 1 or (len(columns) == 2 and set(classes) == {0, 1}):
        return None
    if classes.count(0) == classes.count(1) == 1:
        pair = [classes.index(0), classes.index(1)]
        if all(len(columns[place]) > 1 for place in pair):  # a column called y or n is more likely something else
            return pair
    known_names = (*head.classes, *wanted.names)
    class_columns = [place for place, name in enumerate(columns) if class_of_lone_column(name, known_names) is not None]
    score_columns = [place for place, name in enumerate(columns) if is_a_score(name)]
    candidates = class_columns or score_columns
    may_be_a_pair = len(columns) == 2 and (head.columns == 2 or len(score_columns) == 2)
    if len(candidates) == 1 and not may_be_a_pair:
        return candidates
    if len(columns) > 2:
        raise InputError(f"it is not clear which of {listing(columns)} are the scores. Give only those columns.")
    return None


def spec_of_columns(
    wanted: ScoreSpec, width: int, columns: Sequence[str] | None, kind: str, kind_is_guessed: bool
) -> tuple[ScoreSpec, tuple[str, ...]]:
    """Build a `ScoreSpec` for new scores that came without truth, to be passed to `wanted.align`.

    `wanted` is the rule's spec. The new scores have `width` columns, and `columns` holds their names if they have any.
    `kind_is_guessed` says that the user did not give `kind`, so the rule's kind may replace it.

    Returns:
        The spec of the new scores, and warnings about what had to be assumed.
    """
    guessed = frozenset({"positive", "direction", *["kind"] * kind_is_guessed})
    spec = replace(wanted, kind=kind, lower_is_positive=False, guessed=guessed)
    if wanted.head is None and wanted.is_plain and (len(wanted.names), width) == (1, 2):
        return replace(spec, task="binary", head=BinaryHead(columns=2)), ()
    if width != len(wanted.names) and not (wanted.head is not None and width == 2):
        raise _wrong_shape(wanted, ("rows", width))
    if wanted.head is None:
        return replace(spec, names=tuple(columns), named=True) if columns else spec, ()
    return _one_column_spec(spec, wanted.head, columns) if width == 1 else _two_column_spec(spec, wanted.head, columns)


def _class_named(column: str, spec: ScoreSpec, head: BinaryHead) -> int | None:
    """Return the position in `head.classes` of the class that a column is named after, or None.

    A column that is named after the rule's label counts as the positive class.
    """
    position = class_of_column(column, head.classes)
    return head.positive if position is None and class_of_column(column, spec.names) is not None else position


def _one_column_spec(
    spec: ScoreSpec, head: BinaryHead, columns: Sequence[str] | None
) -> tuple[ScoreSpec, tuple[str, ...]]:
    """Finish `spec_of_columns` for one binary column, whose name may show which class it scores."""
    is_as_tuned = not columns or (not spec.named and columns[0] == spec.names[0])
    scored = None if is_as_tuned or not columns else class_of_lone_column(columns[0], head.classes)
    if scored is None:
        return replace(spec, head=replace(head, columns=1), guessed=spec.guessed | {"scored"}), ()
    return replace(spec, head=replace(head, columns=1, turned=scored != head.positive)), ()


def _two_column_spec(
    spec: ScoreSpec, head: BinaryHead, columns: Sequence[str] | None
) -> tuple[ScoreSpec, tuple[str, ...]]:
    """Finish `spec_of_columns` for two binary columns. Find the positive one by name, or else by position."""
    first, second = (_class_named(name, spec, head) for name in columns) if columns else (None, None)
    if first == second:  # only their positions tell the columns apart
        numbers = placeholder_numbers(columns) if columns else [0, 1]
        is_reversed = numbers == [1, 0]
        is_sure = numbers is not None and (head.columns == 2 or head.positive == 1 or head.classes == ("0", "1"))
    else:
        is_reversed, is_sure = first == 1 or second == 0, None not in (first, second) or "" in head.classes
    classes = (head.classes[1], head.classes[0]) if is_reversed else head.classes
    positive = 1 - head.positive if is_reversed else head.positive
    column = quoted(columns[positive]) if columns else f"column {positive} (counting from 0)"
    doubt = f"The two columns do not name both classes, so {column} is taken as {quoted(head.positive_class)}."
    return replace(spec, head=BinaryHead(classes, positive, columns=2)), () if is_sure else (doubt,)


def _wrong_shape(wanted: ScoreSpec, shape: tuple[object, ...]) -> InputError:
    size = " x ".join(map(str, shape))
    return InputError(
        f"these thresholds are for {counted(len(wanted.names), 'label')}, and the scores have shape {size}."
    )


def spans_of(spans: Any) -> tuple[list[str], Array]:
    """Return the type and the score of each span in a list of {"label": ..., "score": ...}."""
    try:
        names = [str(span["label"] if "label" in span else span["entity_group"]) for span in spans]
        return names, np.array([span["score"] for span in spans], np.float64)
    except (TypeError, KeyError, ValueError, IndexError):
        raise InputError(NOT_SPANS) from None


def starts_with_a_word_piece(span: Any) -> bool:
    """Return whether a pipeline's span starts with WordPiece's mark "##", and the mark is not part of the text."""
    word = span.get("word") if isinstance(span, Mapping) else None
    return isinstance(word, str) and word.startswith("##") and len(word) != length_of(span)


def length_of(span: Mapping[str, Any]) -> int | None:
    """Return the number of characters between a span's offsets, or None if it has no offsets."""
    start, end = span.get("start"), span.get("end")
    return end - start if isinstance(start, int) and isinstance(end, int) else None
