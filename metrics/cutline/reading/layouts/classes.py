"""Several score columns beside one column that gives each row's class, or lists its labels."""

import re
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from cutline.data.truth import places_of
from cutline.reading import column_names, refusals
from cutline.reading.column_names import Claim, has, is_other, says_scores
from cutline.reading.layouts import label_cells
from cutline.reading.layouts.proposal import Proposal, Side, Tables
from cutline.reading.table import Field

OPPOSED = -0.5  # the correlation under which two columns are one model's two classes, not two models
UNDER, OVER = 20, 5  # how far beyond the other labels' logits one more label's may lie


class Match(NamedTuple):
    scores: Side  # without columns that are no labels
    truth: Side  # with its cells split into labels
    labels: list[str]  # that the truth mentions
    are_numbers: bool
    by_name: bool


def classes_by_name(scores: Side, truth: Side, tables: Tables) -> Proposal | None:
    """`label, cat, dog, bird`, where the label is dog; or `labels, joy, fear`, where they are joy|fear."""
    match = _match(scores, truth, tables)
    if match is None or not match.by_name or match.are_numbers:
        return None
    return Proposal(match.scores.claiming(Claim.CERTAIN), match.truth.claiming(Claim.HINTED), by_name=True)


def classes_by_position(scores: Side, truth: Side, tables: Tables) -> Proposal | None:
    """`label, p0, p1, p2`, where the label is 2; or an array beside classes, taken in sorted order."""
    match = _match(scores, truth, tables)
    if match is None or (match.by_name and not match.are_numbers):
        return None
    scores, truth, labels, are_numbers, by_name = match
    is_listed = truth.convert is not None or not truth.first.is_vector
    has_only_its_values = truth.claim <= Claim.UNSAID and truth.first.named and not is_listed
    if has_only_its_values and not _fills_the_columns(match):
        return None
    if scores.is_group and not (
        is_one_models(scores, len(labels), is_listed) and (are_numbers or not scores.has_real_names)
    ):
        return None
    if scores.claim >= Claim.NAMED or scores.sums_to_one:
        scores = scores.claiming(Claim.CERTAIN if scores.claim >= Claim.NAMED else Claim.NAMED)
    objection = refusals.sortedness(scores) or (None if is_listed else refusals.truth_objection(scores, truth, tables))
    return Proposal(scores, truth.claiming(Claim.UNSAID) if has_only_its_values else truth, by_name, (), objection)


def _fills_the_columns(match: Match) -> bool:
    """A yes-or-no feature is no truth of three classes, though its values would fit."""
    count, width = len(match.labels), match.scores.width
    return count == width or (match.are_numbers and max(width / 2, 2) < count < width)


def _match(scores: Side, truth: Side, tables: Tables) -> Match | None:
    field, names = truth.first, scores.names or tables.options.names or tables.scores.names or ()
    is_even_lists = field.content == "integers" and field.width != scores.width and not field.stacked
    if scores.width < 2 or truth.is_group or (field.values.ndim > 1 and not is_even_lists) or field.is_sparse:
        return None
    labels, joiner = label_cells.labels_mentioned(field, names, scores.width)
    matched = {at for at in places_of(labels, names) if at >= 0}
    are_numbers = field.content == "yes-no" or all(re.fullmatch(r"-?\d+", label) for label in labels)
    # Numbers match by accident: x1 and x2 are no classes just because the truth has a 1.
    by_name = 2 * len(matched) >= max(min(len(labels), len(names)), 1) and not (are_numbers and scores.loose)
    if scores.is_group and scores.names:
        scores = _without_strangers(scores, matched if by_name else set())
    if joiner is None and by_name and _lists_at_most_one(field, scores):
        joiner = "|"
    if joiner is not None:
        truth = replace(truth, convert=partial(label_cells.split_cells, joiner, scores.width))
    elif field.values.ndim > 1:
        truth = replace(truth, convert=label_cells.as_lists)
    return Match(scores, truth, labels, are_numbers, by_name) if scores.width > 1 else None


def is_one_models(scores: Side, classes: int, is_listed: bool = False) -> bool:
    """Whether these columns are one model's classes, rather than several models, or features."""
    if scores.sums_to_one or (is_listed and not scores.loose):
        return True
    if classes > 2:
        return not scores.loose or classes == scores.width or not scores.names
    is_by_class = has(scores.title, column_names.LOGITS | column_names.LOGPROBS | {"class"})
    if is_by_class and "0" in (scores.names or ()):
        return True
    sample = scores.sample
    is_measurable = scores.width == 2 and len(sample) > 2 and sample.std(axis=0).all()
    return bool(is_measurable and np.corrcoef(sample.T)[0, 1] < OPPOSED)


def _lists_at_most_one(truth: Field, scores: Side) -> bool:
    """A column of label lists in which no row happens to have two."""
    is_plural = column_names.words(truth.name)[-1:] in (("labels",), ("tags",), ("categories",), ("targets",))
    return is_plural and truth.is_text and bool((truth.sample == "").any()) and not scores.sums_to_one


def _without_strangers(scores: Side, matched: set[int]) -> Side:
    """A column that the truth never names is still a label if its name and its values look like one."""
    known = scores.only(sorted(matched))
    if len(matched) > 1 and known.sums_to_one and not scores.sums_to_one:
        return known
    if not scores.loose:
        return scores
    low, high = -np.inf, np.inf
    if matched and len(sample := known.sample):
        are_chances = sample.min() >= 0 and sample.max() <= 1
        low, high = (0, 1) if are_chances else (sample.min() - UNDER, sample.max() + OVER)

    def is_label(one: Field) -> bool:
        is_in_range = one.sample.dtype != object and not ((one.sample < low) | (one.sample > high)).any()
        return one in known.members or (is_in_range and not is_other(one.name) and not says_scores(one.name))

    return scores.where(is_label)
