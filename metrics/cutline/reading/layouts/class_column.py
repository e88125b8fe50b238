"""Layouts in which a single column of truth gives each row's class, or lists its labels."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from cutline.arrays import is_sequence, objects
from cutline.caching import cached_per_object
from cutline.data.truth import places_of
from cutline.reading import column_names, refusals
from cutline.reading.column_names import Rating, has_word, is_metadata, suggests_scores
from cutline.reading.proposal import ColumnCandidate, InputTables, Proposal
from cutline.reading.table import Field
from cutline.rule.names import value_text
from cutline.rule.spec import OVERSHOOT, could_be_probabilities

OPPOSITE_CORRELATION = -0.5  # two columns with a correlation below this are one model's two classes, not two models
LOGIT_ROOM_BELOW, LOGIT_ROOM_ABOVE = 20, 5  # how far a label's logits may lie outside the range of the other labels'
DELIMITERS = ("|", ";", ",", " ", "+", "/")  # between the labels in a cell
SAMPLED_CELLS = 2000  # this many distinct cells are enough to find the delimiter


class ClassMatch(NamedTuple):
    """How the values in a column of truth relate to some score columns."""

    scores: ColumnCandidate  # the scores, without the columns that are not labels
    truth: ColumnCandidate  # the truth, with `convert` set if its cells must be split into labels
    labels: list[str]  # the distinct labels that occur in the truth
    are_numbers: bool  # whether all those labels are whole numbers, or yes and no
    by_name: bool  # whether at least half of the labels name a score column


def single_score(scores: ColumnCandidate, truth: ColumnCandidate, tables: InputTables) -> Proposal | None:
    """Propose a binary task with one score, as in `is_fraud, fraud_prob`."""
    if scores.width != 1 or truth.is_group or not truth.first.is_vector:
        return None
    return Proposal(scores, truth, objection=refusals.class_column_objection(scores, truth, tables))


def batches_of_classes(scores: ColumnCandidate, truth: ColumnCandidate, tables: InputTables) -> Proposal | None:
    """Propose a truth of shape (batches, batch size) that holds one class for each row of the scores."""
    are_batches = truth.first.stacked and truth.first.values.size == len(scores.first)
    return Proposal(scores, truth) if are_batches else None


def classes_by_name(scores: ColumnCandidate, truth: ColumnCandidate, tables: InputTables) -> Proposal | None:
    """Propose a truth whose values are the names of score columns.

    Examples are the value "dog" with the columns `cat, dog, bird`, and "joy|fear" with the columns `joy, fear`.
    """
    match = _match_classes(scores, truth, tables)
    if match is None or not match.by_name or match.are_numbers:
        return None
    scores, truth = match.scores.rated_at_least(Rating.CERTAIN), match.truth.rated_at_least(Rating.HINTED)
    return Proposal(scores, truth, by_name=True)


def classes_by_position(scores: ColumnCandidate, truth: ColumnCandidate, tables: InputTables) -> Proposal | None:
    """Propose a truth whose values refer to the score columns by position.

    An example is the value 2 with the columns `p0, p1, p2`. If the truth holds class names and the score columns have
    no names, the columns are taken to follow the sorted class names.
    """
    match = _match_classes(scores, truth, tables)
    if match is None or (match.by_name and not match.are_numbers):
        return None
    scores, truth = match.scores, match.truth
    holds_lists = truth.convert is not None or not truth.first.is_vector
    if truth.rating <= Rating.NEUTRAL and truth.first.named and not holds_lists:  # only its values can qualify it
        if not _uses_enough_classes(match):
            return None
        truth = truth.rated_at_least(Rating.NEUTRAL)
    has_other_names = scores.has_real_names and not match.are_numbers
    if scores.is_group and (has_other_names or not is_one_model(scores, len(match.labels), holds_lists)):
        return None
    scores = scores.rated_as_classes()
    objection = refusals.sorted_scores_objection(scores)
    if objection is None and not holds_lists:
        objection = refusals.class_column_objection(scores, truth, tables)
    return Proposal(scores, truth, match.by_name, objection=objection)


def _uses_enough_classes(match: ClassMatch) -> bool:
    """Return whether the truth has about as many distinct values as there are score columns.

    This rules out a yes-or-no feature, whose values 0 and 1 would also be valid class numbers.
    """
    count, width = len(match.labels), match.scores.width
    return count == width or (match.are_numbers and max(width / 2, 2) < count < width)


def is_one_model(scores: ColumnCandidate, classes: int, holds_lists: bool = False) -> bool:
    """Return whether a group of columns holds one model's classes, rather than several models or features.

    `classes` is the number of classes in the truth, and `holds_lists` says that its cells are lists of labels.
    """
    if scores.sums_to_one or (holds_lists and not scores.is_loose):
        return True
    if classes > 2:
        return not scores.is_loose or classes == scores.width or not scores.names
    if has_word(scores.title, column_names.LOGITS | column_names.LOGPROBS | {"class"}) and "0" in (scores.names or ()):
        return True
    sample = scores.sample
    has_correlation = scores.width == 2 and len(sample) > 2 and sample.std(axis=0).all()
    return bool(has_correlation and np.corrcoef(sample.T)[0, 1] < OPPOSITE_CORRELATION)


def _match_classes(scores: ColumnCandidate, truth: ColumnCandidate, tables: InputTables) -> ClassMatch | None:
    """Compare the labels in the truth with the scores' names. Return None if the shapes rule these layouts out."""
    field = truth.first
    if scores.width < 2 or truth.is_group or not _could_hold_classes(field, scores.width):
        return None
    names = scores.names or tables.options.names or tables.scores.names or ()
    labels, delimiter = _labels_and_delimiter(field, tuple(names), scores.width)
    matched = {column for column in places_of(labels, names) if column >= 0}
    are_numbers = field.content == "yes-no" or all(re.fullmatch(r"-?\d+", label) for label in labels)
    # Numbers can match by accident: x1 and x2 are not classes just because the truth has a 1.
    by_name = 2 * len(matched) >= max(min(len(labels), len(names)), 1) and not (are_numbers and scores.is_loose)
    if scores.is_group and scores.names:
        scores = _keep_label_columns(scores, matched if by_name else set())
    if delimiter is None and by_name and _lists_at_most_one_label(field, scores):
        delimiter = "|"
    if delimiter is not None:
        truth = replace(truth, convert=partial(split_cells, delimiter, scores.width))
    elif field.values.ndim > 1:
        truth = replace(truth, convert=lambda matrix: replace(matrix, values=objects(matrix.values.tolist())))
    return ClassMatch(scores, truth, labels, are_numbers, by_name) if scores.width > 1 else None


def _could_hold_classes(truth: Field, score_width: int) -> bool:
    """Return whether `truth` has one cell for each row, or is a matrix whose rows are lists of label numbers.

    Such lists are parsed as a matrix when every row happens to have the same number of labels.
    """
    are_equal_lists = truth.content == "integers" and truth.width != score_width and not truth.stacked
    return not truth.is_sparse and (truth.values.ndim == 1 or are_equal_lists)


def _lists_at_most_one_label(truth: Field, scores: ColumnCandidate) -> bool:
    """Return whether a truth column is multi-label, although no row has more than one label.

    The signs are a plural name such as "labels", some empty cells, and scores that do not sum to one.
    """
    is_plural = column_names.words(truth.name)[-1:] in (("labels",), ("tags",), ("categories",), ("targets",))
    return is_plural and truth.is_text and bool((truth.sample == "").any()) and not scores.sums_to_one


def _keep_label_columns(scores: ColumnCandidate, matched: set[int]) -> ColumnCandidate:
    """Return a group of scores without the columns that are probably not labels.

    `matched` has the positions of the columns whose names occur in the truth, and these are always kept. The others are
    dropped if only the matched columns sum to one. In a loose group, a column is also dropped if its name suggests
    another role, or if its values are far outside the range of the matched columns.
    """
    known = scores.select(sorted(matched))
    if len(matched) > 1 and known.sums_to_one and not scores.sums_to_one:
        return known
    if not scores.is_loose:
        return scores
    low, high = -np.inf, np.inf
    if matched and len(sample := known.sample):
        are_probabilities = could_be_probabilities(sample.min(), sample.max())
        range_of_logits = sample.min() - LOGIT_ROOM_BELOW, sample.max() + LOGIT_ROOM_ABOVE
        low, high = (0, 1 + OVERSHOOT) if are_probabilities else range_of_logits

    def is_label(field: Field) -> bool:
        is_in_range = field.sample.dtype != object and not ((field.sample < low) | (field.sample > high)).any()
        has_other_role = is_metadata(field.name) or suggests_scores(field.name)
        return field in known.members or (is_in_range and not has_other_role)

    return scores.where(is_label)


@cached_per_object  # Several layouts ask this of the same column, and it is slow for a column of free text.
def _labels_and_delimiter(truth: Field, names: tuple[str, ...], width: int) -> tuple[list[str], str | None]:
    """Return the labels that occur in the truth, and the delimiter between them in a cell.

    The delimiter is None if cells need no splitting, and "" if they have a digit for each label, as in 0110.
    """
    if not truth.is_vector:
        return list({value_text(item) for cell in truth.values if is_sequence(cell) for item in cell}), None
    cells = truth.distinct[: max(SAMPLED_CELLS, 2 * width)]
    if not truth.is_text or min(places_of(cells, names), default=0) >= 0:
        return cells, None
    if all(_is_multi_hot(cell, width) for cell in cells):
        return [], ""
    # The unsplit cells come first, so that they win a tie.
    options: dict[str | None, list[str]] = {None: cells}
    options |= {mark: list({label for cell in cells for label in _split(cell, mark)}) for mark in DELIMITERS}
    best = max(options, key=lambda delimiter: _rate_labels(options[delimiter], names, width))
    return options[best], best


def _rate_labels(labels: list[str], names: Sequence[str], width: int) -> float:
    """Rate the `labels` that one delimiter produces, so that the best delimiter can be chosen. Higher is better.

    The rating is the share of labels that are in `names` or are whole numbers. If there are no names and no numbers,
    the rating is higher the closer the number of labels is to `width`, the number of score columns.
    """
    columns = places_of(labels, names)
    known = sum(column >= 0 or label.isdecimal() for label, column in zip(labels, columns, strict=True))
    return known / max(len(labels), 1) if names or known else -abs(len(labels) - width)


def _split(cell: str, delimiter: str) -> list[str]:
    return [label.strip() for label in cell.split(delimiter) if label.strip()]


def _is_multi_hot(items: Sequence[str], width: int) -> bool:
    return len(items) == width and set(items) <= {"0", "1"}


def split_cells(delimiter: str, width: int, truth: Field) -> Field:
    """Return the truth as a list of labels for each row, or with shape (rows, labels) if its cells are multi-hot."""
    if not delimiter:
        return replace(truth, values=np.array([list(cell.ljust(width, "?")) for cell in truth.array], object))
    lists = [_split(value_text(cell), delimiter) or None for cell in truth.array]
    if all(labels and _is_multi_hot(labels, width) for labels in lists):
        return replace(truth, values=np.array(lists, object))
    return replace(truth, values=objects(lists if any(lists) else [[] for _ in lists]))
