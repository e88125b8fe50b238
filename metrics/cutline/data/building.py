"""Builds a dataset from arrays. It works out the task, and validates the input once."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cutline import limits
from cutline.arrays import Array, as_numbers, objects, unbatched
from cutline.data import masks, tags
from cutline.data import truth as truths
from cutline.data.binary import read_binary
from cutline.data.dataset import Dataset
from cutline.data.dense import MatrixDataset, MulticlassDataset
from cutline.data.hints import ArrayHints
from cutline.data.out_of_scope import refuse_out_of_scope, row_classes
from cutline.data.scores import Scores, SparseScores, checked_scores
from cutline.data.sparse import SparseDataset, SparseMulticlassDataset
from cutline.data.sparse_matrix import Sparse
from cutline.errors import AmbiguityError, InputError
from cutline.finding import Finding
from cutline.messages import Message, Option
from cutline.phrases import counted, listing
from cutline.rule.batch import spec_of_columns
from cutline.rule.names import NO, YES, value_text
from cutline.rule.spec import BinaryHead, ScoreSpec

Matrix = Array | Sparse

SMALLEST_BATCH, LARGEST_BATCH = 8, 1024
MOST_DEVICES = 8


def build(scores: Matrix, truth: Matrix, hints: ArrayHints) -> Dataset:
    """Build the kind of dataset that suits these scores and this truth. Both have one entry for each row."""
    if scores.ndim == 0 or truth.ndim == 0:
        raise InputError("scores and truth must each be an array, a tensor, a data frame or a list, one entry a row.")
    if scores.size == 0 or len(truth) == 0:
        raise InputError(f"there is nothing to evaluate: the scores are empty (shape {scores.shape}). Save some rows.")
    if not isinstance(scores, Sparse) and not isinstance(truth, Sparse):
        truth = masks.without_one_hot_axis(truth) if hints.task == "binary" else truth
        if shape := masks.mask_shape(scores.shape, truth.shape):
            return _build_from_images(scores, truth, shape, hints)
        scores, truth = _without_batch_axis(scores, truth)
        if tags.holds_tokens(scores):
            return _build_spans(scores, truth, hints)
        scores, truth = _in_rows(scores, truth)
    if hints.task == "spans":
        raise InputError(f"spans need tags, offsets or rows x tokens x tags scores, not shape {scores.shape}.")
    scores = _as_matrix(scores)
    if truth.ndim > 2:
        raise _not_rows_and_labels(scores, truth)
    _check_rows(scores, truth)
    return _with_unknown_truth_noted(_build_matrix(scores, truth, hints), is_a_part=bool(hints.seen))


def _build_from_images(scores: Array, truth: Array, shape: masks.Shape, hints: ArrayHints) -> Dataset:
    """Build a dataset from arrays that could be masks of this `shape`. They are masks only if the task is binary."""
    if hints.task == "binary":
        pixels = build(masks.pixel_rows(scores, shape), masks.pixel_rows(truth, shape), hints)
        return masks.grouped_by_image(pixels, shape)
    with masks.offering_masks():
        if len(shape) > 3 or not scores.shape == truth.shape == shape:
            raise _not_rows_and_labels(scores, truth)
        dataset = build(*_without_batch_axis(scores, truth), hints)
    return dataset if hints.task or hints.names else dataset.with_reading([masks.read_as_labels(shape)])


def _not_rows_and_labels(scores: Matrix, truth: Matrix) -> InputError:
    return InputError(f"scores of shape {scores.shape} and truth of shape {truth.shape} are not rows x labels.")


def build_scores(
    matrix: Matrix, hints: ArrayHints, wanted: ScoreSpec | None, sums_to_one: bool, may_stay_sparse: bool = False
) -> Scores:
    """Validate scores (rows x columns) that come without truth, and work out their task and labels.

    Args:
        wanted: The spec of the thresholds that will be applied, if any. It supplies the task and the binary classes
            where the scores' own shape and names do not show them.
        sums_to_one: Whether every row sums to 1, which suggests that the columns are exclusive classes.
        may_stay_sparse: Whether a large `Sparse` matrix may be kept as it is.
    """
    matrix = _as_matrix(matrix if isinstance(matrix, Sparse) else unbatched(matrix))
    width, names, assumptions = matrix.shape[1], hints.names, tuple[str, ...]()
    _check_names(names, width)
    is_one_label = len(wanted.names) == 1 if wanted else width == 1 or sums_to_one
    guess = "binary" if is_one_label and width <= 2 else "multiclass" if sums_to_one and not wanted else "multilabel"
    wanted_task = wanted.task if wanted and (wanted.task != "binary" or width <= 2) else None
    task = hints.task or wanted_task or guess
    spec = hints.spec(task, names or made_up_names(task, width), names is not None)
    if task == "binary":
        columns = names if names and len(names) == width else [hints.scored_class] if hints.scored_class else None
        like = wanted if wanted and wanted.head else _binary_spec(names, width, hints)
        headed, assumptions = spec_of_columns(like, width, columns, "raw", False)
        spec = replace(spec, names=headed.names, named=headed.named, head=headed.head)
        spec = replace(spec, guessed=spec.guessed | (headed.guessed & {"scored"}))
    scores = checked_scores(matrix, spec, may_stay_sparse and task != "binary")
    assumed = (Finding("matched-by-position", assumption, severity="warning") for assumption in assumptions)
    return replace(scores, notes=(*scores.notes, *assumed))


def _binary_spec(names: Sequence[str] | None, width: int, hints: ArrayHints) -> ScoreSpec:
    """Return the spec of binary scores that have no truth, by reading them as if the truth held 0 and 1."""
    spec = read_binary(np.array([0, 1]), width, replace(hints, names=names))[0]
    return replace(spec, head=replace(spec.head or BinaryHead(), turned=False))


def are_batches(shape: tuple[int, ...], task: str | None, names: Sequence[str] | None) -> bool:
    """Return whether a list of equally long vectors holds batches of a binary task, and not one vector for each row.

    `shape` is (the number of vectors, their length). `task` and `names` are what the user gave, if anything.

    Raises:
        AmbiguityError: They could be either.
    """
    rows, width = shape
    is_like_a_batch = width >= SMALLEST_BATCH and (width.bit_count() == 1 or width > rows)
    if task is None and is_like_a_batch and len(names or ()) != width:
        cause = f"these {rows:,} vectors of {width:,} could be batches of a binary task, or rows of labels"
        raise AmbiguityError(cause, "task", ["binary", "multilabel"])
    return task == "binary" and width > 2


def row_mismatch(rows: int, true_rows: int, width: int) -> str:
    """Return the error message for `rows` rows of scores but `true_rows` rows of truth.

    The message suggests the likeliest cause for these sizes. `width` is the number of score columns.
    """
    fewer, more = sorted((rows, true_rows))
    if width == true_rows > 1:
        remedy = "Transpose the scores"
    elif more == fewer * width and width > 1:
        remedy = "One of them was flattened: save both as rows x labels"
    elif fewer % SMALLEST_BATCH == 0 and more - fewer < min(fewer & -fewer, LARGEST_BATCH) and rows < true_rows:
        remedy = "If the last batch was dropped, save both in the same loop"
    elif more - fewer == 1:
        remedy = "One may have a header that was read as a row, or have lost a row"
    elif 0 < rows - true_rows < MOST_DEVICES and rows % 2 == 0:
        remedy = "If several devices padded the last batch, drop the repeated rows; else give both an id"
    else:
        remedy = "They may be of different splits. Save the same rows in both, or give both an id"
    return f"{counted(rows, 'row')} of scores but {true_rows:,} of truth. {remedy}."


def _check_rows(scores: Matrix, truth: Matrix) -> None:
    if len(scores) != len(truth):
        raise InputError(row_mismatch(len(scores), len(truth), scores.shape[1] if scores.ndim == 2 else 1))


def _check_names(names: Sequence[str] | None, width: int) -> None:
    """Refuse names that are not one for each score column. A single column may have the names of both classes."""
    if names is not None and len(names) != width and (width, len(names)) != (1, 2):
        raise InputError(f"{counted(len(names), 'name')} for {width} score columns. Give one name a column.")


def _without_batch_axis(scores: Array, truth: Array) -> tuple[Array, Array]:
    """Remove an axis of length 1, or an axis of batches, from three-dimensional scores and their truth."""
    if scores.ndim == 3 and scores.shape[1] == 1 and truth.shape != scores.shape[:2]:
        scores, truth = scores[:, 0], truth[:, 0] if truth.ndim == 3 else truth
    if scores.ndim == 3 and scores.shape == truth.shape:  # batches x rows x labels
        scores, truth = (array.reshape(-1, array.shape[2]) for array in (scores, truth))
    return scores, truth


def _in_rows(scores: Array, truth: Array) -> tuple[Array, Array]:
    """Concatenate scores or truth that were given as 1-D batches, so that both have one entry for each row."""
    if (whole := unbatched(scores)) is not scores or len(scores) != len(truth):
        scores, truth = whole, unbatched(truth)
    are_batches_of_classes = truth.ndim == 2 and len(truth) != len(scores) == truth.size and len(truth) > 1
    return scores, truth.reshape(-1) if are_batches_of_classes else truth


def _as_matrix(scores: Matrix) -> Matrix:
    """Return the scores as a numeric matrix of rows x columns. Refuse a matrix that exceeds the size limits."""
    if not isinstance(scores, Sparse):
        scores = as_numbers(scores, "scores")
        if scores.ndim > 2:
            raise InputError(f"scores of shape {scores.shape} are not rows x labels.")
        scores = scores.reshape(len(scores), -1)
        limits.check_cells(*scores.shape)
    limits.check_labels(scores.shape[1])
    return scores


def _build_spans(scores: Array, truth: Array, hints: ArrayHints) -> Dataset:
    """Build a dataset of entity spans from token tags or token scores. Refuse options that do not apply to spans."""
    _check_rows(scores, truth)
    if hints.task not in (None, "spans"):
        raise InputError(
            f"scores for each token make the task spans, not {hints.task}. Leave ", Option("task"), " out."
        )
    if hints.lower_is_positive:
        raise InputError(
            "lower cannot be positive for the scores of tokens. Leave ", Option("lower_is_positive"), " out."
        )
    refuse_out_of_scope(hints.out_of_scope, "spans")
    return tags.build_spans(scores, truth, hints.names, hints.kind, hints.strict, hints.overlap)


def _build_matrix(scores: Matrix, truth: Matrix, hints: ArrayHints) -> MatrixDataset:
    """Build a binary, multi-class or multi-label dataset from rows x columns of scores."""
    width, notes = scores.shape[1], list[Finding]()
    _check_names(hints.names, width)
    if not isinstance(truth, Sparse) and _are_label_lists(truth, hints):
        lists = truth if truth.ndim == 1 else objects(list(map(list, truth)))
        truth, names, unscored = truths.from_label_lists(lists, hints.names, width, hints.blank)
        hints = replace(hints, names=names, blank=None, truth_above=None)
        if unscored:
            message = f"The truth also lists {listing(unscored)}, with no score column, so no metric includes that."
            notes.append(Finding("labels-left-out", message, severity="warning"))
    elif truth.ndim == 2 and truth.shape[1] == 1:
        truth = truth[:, 0]
    task = _task(width, truth, hints)
    truth, seen, blank_notes = truths.settled(truth, task == "binary" or truth.ndim == 2 or width == 1, hints)
    hints = replace(hints, seen=seen)
    if truth.ndim == 2 and task != "multilabel":
        truth = _one_class_a_row(np.asarray(truth), hints)
    known: Matrix
    if task == "binary":
        spec, known, guess = read_binary(np.asarray(truth), width, hints)
    elif truth.ndim == 1 and width > 1:
        classes = row_classes(np.asarray(truth), width, hints)
        spec, known, guess = _spec_of(task, classes.names, hints), _one_hot(classes.indices, width), classes.guess
        notes += classes.notes
    else:
        spec = _spec_of(task, list(hints.names or made_up_names(task, width))[-width:], hints)
        known, guess = _yes_or_no(truth, spec.names, hints), None
    if guess:
        assumption = Message(f"Assumed: {guess}. If not, list them with ", Option("names"), ".")
        notes.append(Finding("class-order", assumption, severity="warning"))
    given = checked_scores(scores, spec, may_stay_sparse=task != "binary")
    return with_truth(given, known, [*blank_notes, *notes, *given.notes])


def with_truth(scores: Scores, truth: Matrix, notes: Sequence[Finding] = ()) -> MatrixDataset:
    """Pair checked scores with their truth, which is labels x rows of 1, 0, or -1 for unknown."""
    is_multiclass = scores.spec.classes_compete
    if isinstance(scores, SparseScores):
        sparse_truth: Any = truth if isinstance(truth, Sparse) else Sparse.from_dense(truth)
        return (SparseMulticlassDataset if is_multiclass else SparseDataset).of(
            scores, sparse_truth, notes=tuple(notes)
        )
    return (MulticlassDataset if is_multiclass else MatrixDataset).of(scores, np.asarray(truth), notes=tuple(notes))


def _task(width: int, truth: Matrix, hints: ArrayHints) -> str:
    """Return the task that the user gave, or else the one that the shapes suggest. Refuse a task that cannot fit.

    `width` is the number of score columns.
    """
    if truth.ndim == 2 and truth.shape[1] != width:
        raise InputError(
            f"{counted(width, 'column')} of scores but {truth.shape[1]} of truth. Save one truth column for each label."
        )
    has_two_classes = width == 1 or (width == 2 and hints.out_of_scope is None)
    task = hints.task or ("multilabel" if truth.ndim == 2 else "binary" if has_two_classes else "multiclass")
    if task == "binary" or width == 1 or (task == "multilabel" and truth.ndim == 2):
        refuse_out_of_scope(hints.out_of_scope, task)
    if task == "binary" and width > 2:
        raise InputError(
            f"a binary task has one or two score columns, not {width}. Choose one with ", Option("column"), "."
        )
    if task == "multiclass" and width < 2:
        raise InputError("a multi-class task needs a score column for each class, and there is only one.")
    if hints.positive is not None and task != "binary":
        raise InputError(
            Option("positive"), f" chooses a class of a binary task, and this task is {task}. Leave it out."
        )
    return task


def _are_label_lists(truth: Array, hints: ArrayHints) -> bool:
    """Return whether the truth holds a list of labels for each row.

    A matrix of words counts as lists that happen to be equally long, unless the words are yes and no.
    """
    if truth.ndim < 2 or truth.dtype.kind not in "OU" or truth.shape[1] < 2:
        return truths.is_label_lists(truth)
    words = {value_text(cell) for cell in truth[:100].flat}
    return bool(words & set(hints.names or ())) and not {word.lower() for word in words} <= YES | NO | truths.BLANK


def _one_class_a_row(matrix: Array, hints: ArrayHints) -> Array:
    """Convert rows x classes of one-hot truth to each row's class name, which is blank where unknown.

    A row of only zeros is refused, unless the user set `out_of_scope`. It then gets that value.
    """
    if matrix.shape[1] == 1:
        return matrix[:, 0]
    names = hints.names or [str(position) for position in range(matrix.shape[1])]
    truth = truths.yes_or_no(matrix, names)
    true_labels, unknown = (truth == 1).sum(axis=0), (truth < 0).any(axis=0)
    has_no_class = (true_labels == 0) & ~unknown
    bad = np.flatnonzero((true_labels > 1) | (has_no_class & (hints.out_of_scope is None)))
    if len(bad):
        cause = f"row {bad[0] + 1} has {true_labels[bad[0]]} true labels, not one. Set "
        offer = Message(", or ", Option("out_of_scope", "none"), " if such a row belongs to none of the classes")
        raise InputError(cause, Option("task", "multilabel"), offer if has_no_class[bad[0]] else "", ".")
    places = np.select([true_labels > 0, has_no_class], [truth.argmax(axis=0), -2], -1)
    return np.array([*names, hints.out_of_scope, ""], object).take(places)


def made_up_names(task: str, width: int) -> list[str]:
    """Return the names for `width` labels that have none: "label_0" and so on, or "0" and so on for classes."""
    return [f"label_{position}" if task == "multilabel" else str(position) for position in range(width)]


def _spec_of(task: str, names: list[str], hints: ArrayHints) -> ScoreSpec:
    """Return the spec of multi-label or multi-class scores whose columns have these `names`, which may be made up."""
    named = hints.names is not None if task == "multilabel" else names != made_up_names(task, len(names))
    return hints.spec(task, names, named)


def _yes_or_no(truth: Matrix, names: Sequence[str], hints: ArrayHints) -> Matrix:
    """Convert a truth with a yes or no for each label to labels x rows of 1, 0, or -1 for unknown."""
    if isinstance(truth, Sparse):
        return truths.sparse_yes_or_no(truth, names)
    return truths.yes_or_no(truth.reshape(len(truth), len(names)), names, hints.seen)


def _one_hot(indices: Array, width: int) -> Matrix:
    """Convert each row's class number (-1 for unknown, `width` for none) to classes x rows of truth."""
    rows = np.flatnonzero(indices < width)
    if indices.min() >= 0 and width > 100:  # with few classes, a dense matrix is smaller
        return Sparse.of((width, len(indices)), indices[rows], rows, np.ones(len(rows), np.int8), 0)
    truth = np.zeros((width, len(indices)), np.int8)
    truth[indices[rows], rows] = 1
    truth[:, indices < 0] = -1
    return truth


def _with_unknown_truth_noted(dataset: MatrixDataset, is_a_part: bool) -> MatrixDataset:
    """Add a finding if the truth is unknown in some cells. It takes in any advice that `row_classes` gave about them.

    `is_a_part` says that the dataset is one batch of a larger table. A batch gets no count, because unknown truth is
    counted once for the whole table.
    """
    if is_a_part or dataset.truth.min() >= 0:
        return dataset
    ranking = dataset.ranking
    known = ranking.positives.total + ranking.negatives.total
    return replace(dataset, notes=truths.with_unknown_counted(dataset.notes, dataset.spec, dataset.rows, known))
