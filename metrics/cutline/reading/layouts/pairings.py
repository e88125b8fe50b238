"""The layouts: each is a way in which scores and truth go together. A new one is a function and a line in LAYOUTS."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from cutline.core.building import row_mismatch
from cutline.core.truth import places_of
from cutline.phrases import counted, listing
from cutline.reading import column_names
from cutline.reading.column_names import Claim, has, is_other, says_scores
from cutline.reading.layouts import confidences, label_cells
from cutline.reading.layouts.proposal import Proposal, Side, Tables
from cutline.reading.table import Field
from cutline.rule.names import placeholder_numbers, positions_of

MOST_GROUPS, MOST_SINGLES = 20, 30  # tried on each side, the likeliest first
OPPOSED = -0.5  # the correlation under which two columns are one model's two classes, not two models
LOGIT_REACH = 20  # how far under the other labels' logits a rare label's may lie


def one_score(scores: Side, truth: Side, tables: Tables) -> Proposal | None:
    """A binary task: `is_fraud, fraud_prob`."""
    field = truth.first
    if scores.width != 1 or truth.is_group or not field.is_vector:
        return None
    # A column that is named as the truth may have a few damaged cells, which its refusal will point out.
    is_two = field.content == "yes-no" or (field.usual_classes if truth.claim >= Claim.NAMED else field.classes) <= 2
    if is_two or (tables.options.truth_above is not None and not field.is_text):
        return Proposal(scores, truth, objection=_too_soft(truth, tables))
    objection = _too_soft(truth, tables) or (
        f"the truth has {len(field.distinct):,} classes ({listing(field.distinct)}), but there is one score a row. "
        + (
            "Save a score for every class."
            if field.is_text
            else "Save a score for every class, or cut the truth with --truth-above X."
        )
    )
    return Proposal(scores, truth, objection=objection)


def top_class(scores: Side, truth: Side, tables: Tables) -> Proposal | None:
    """The predicted class and the confidence in it, which is not the positive class's score."""
    field = truth.first
    if truth.is_group or not field.is_vector or field.content == "fractions" or field.is_prose:
        return None
    for side in confidences.with_predicted_class(
        scores, tables, is_many=field.content != "yes-no" and field.usual_classes > 2
    ):
        predicted = side.fields[1]
        if predicted is not field and confidences.predicts(side, field):
            is_either_way = truth.claim in (Claim.ODD, Claim.UNSAID) and column_names.says_truth(predicted.name)
            by_name = max(positions_of(predicted.distinct, field.distinct, shared=True)) >= 0
            return Proposal(side, truth.claiming(Claim.NAMED) if is_either_way else truth, by_name)
    return None


def columns_by_name(scores: Side, truth: Side, tables: Tables) -> Proposal | None:
    """A truth column for each score column, under the same name: `true_joy, true_fear, prob_fear, prob_joy`."""
    ours, theirs = scores.names or tables.scores.names or tables.options.names, truth.names
    if not ours or not theirs or len(ours) != scores.width:
        return None
    places = {at: place for at, place in enumerate(positions_of(ours, theirs)) if place >= 0}
    if len(places) < (2 if scores.loose or truth.loose else 1):
        return None
    if truth.is_group and tables.options.truth_above is None:
        places = {at: place for at, place in places.items() if not _is_amount(truth.fields[place])} or places
    scores, truth = scores.claiming(Claim.CERTAIN), truth.claiming(Claim.HINTED)
    if not scores.is_group and len(places) < len(ours):  # a matrix is narrowed when it is assembled
        return Proposal(scores, truth, True, objection=_too_soft(truth, tables))
    left_out = [
        *_unmatched(scores, ours, set(places), tables),
        *_unmatched(truth, theirs, set(places.values()), tables),
    ]
    scores = scores.only(list(places)) if scores.is_group else scores
    truth = truth.only(list(places.values())) if truth.is_group else truth
    return Proposal(scores, truth, True, tuple(left_out), _too_soft(truth, tables))


def _is_amount(one: Field) -> bool:
    """The target of a regression, whose pair of columns can look like a label's."""
    return one.content in ("integers", "fractions") and not one.is_text and bool(np.mean(abs(one.sample) > 1) > 0.5)


def _unmatched(side: Side, names: Sequence[str], matched: set[int], tables: Tables) -> list[str]:
    if side.loose and tables.is_one_file:  # these are just the file's other columns
        return []
    return [name for at, name in enumerate(names) if at not in matched and not is_other(name)]


def columns_by_position(scores: Side, truth: Side, tables: Tables) -> Proposal | None:
    """As many truth columns as score columns, with no names to match: two arrays."""
    if not truth.is_group and truth.first.values.ndim != 2:
        return None
    are_names_at_odds = _has_real_names(scores) and _has_real_names(truth)
    are_both_leftovers = tables.is_one_file and all(side.loose and side.names for side in (scores, truth))
    if are_names_at_odds or are_both_leftovers or columns_by_name(scores, truth, tables):
        return None
    if scores.loose and scores.names:
        scores = scores.where(lambda one: not is_other(one.name))
    if truth.loose:
        truth = truth.where(lambda one: one.content != "integers" and _is_plain_label(one, tables))
    if scores.width != truth.width or scores.width < 2:
        return None
    return Proposal(scores, truth, objection=_too_soft(truth, tables))


def _has_real_names(side: Side) -> bool:
    return bool(side.names) and placeholder_numbers(side.names or ()) is None


def _is_plain_label(one: Field, tables: Tables) -> bool:
    said = column_names.truth_claim(one.name) if one.named else Claim.UNSAID
    return said is not None and not (tables.is_one_file and column_names.has_role(one.name))


def batches_of_classes(scores: Side, truth: Side, tables: Tables) -> Proposal | None:
    """Scores in rows, beside a list of equally long batches of their classes."""
    is_batches = truth.first.stacked and truth.first.values.size == len(scores.first)
    return Proposal(scores, truth) if is_batches else None


def classes_or_lists(scores: Side, truth: Side, tables: Tables) -> Proposal | None:
    """Several score columns beside one column that names each row's class or labels: `label, cat, dog, bird`."""
    field, names = truth.first, scores.names or tables.options.names or tables.scores.names or ()
    is_even_lists = field.content == "integers" and field.width != scores.width and not field.stacked
    if scores.width < 2 or truth.is_group or (field.values.ndim > 1 and not is_even_lists):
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
    if joiner is not None or field.values.ndim > 1:
        split = label_cells.as_lists if joiner is None else partial(label_cells.split_cells, joiner, scores.width)
        truth = replace(truth, convert=split)
    if scores.width < 2:
        return None
    if by_name and not are_numbers:
        return Proposal(scores.claiming(Claim.CERTAIN), truth.claiming(Claim.HINTED), True)
    return _classes_by_position(scores, truth, tables, labels, are_numbers, by_name)


def _classes_by_position(
    scores: Side, truth: Side, tables: Tables, labels: list[str], are_numbers: bool, by_name: bool
) -> Proposal | None:
    is_listed = truth.convert is not None or not truth.first.is_vector
    if truth.claim <= Claim.UNSAID and truth.first.named and not is_listed:  # only its values can speak for it
        fills_the_columns = max(scores.width / 2, min(scores.width - 1, 2)) < len(labels) <= scores.width
        if not fills_the_columns or not (are_numbers or scores.width == len(labels)):
            return None
        truth = truth.claiming(Claim.UNSAID)
    if scores.is_group and not (are_numbers or not _has_real_names(scores)):
        return None
    if scores.is_group and not is_one_models(scores, len(labels), is_listed):
        return None
    scores = scores.claiming(
        Claim.CERTAIN if scores.claim >= Claim.NAMED else Claim.NAMED if scores.sums_to_one else Claim.UNSAID
    )
    objection = _too_soft(truth, tables)
    if not is_listed and not scores.first.is_sparse and truth.first.usual_classes > scores.width + 1:
        objection = objection or (
            f"the truth has {len(truth.first.distinct):,} classes ({listing(labels)}), but there are "
            f"{counted(scores.width, 'score')} a row. Save a score for every class."
        )
    return Proposal(scores, truth, by_name, objection=None if tables.options.truth_above is not None else objection)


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
        low, high = (0, 1) if sample.min() >= 0 and sample.max() <= 1 else (sample.min() - LOGIT_REACH, sample.max())

    def is_label(one: Field) -> bool:
        is_in_range = one.sample.dtype != object and not ((one.sample < low) | (one.sample > high)).any()
        is_plain = not is_other(one.name) and (says_scores(scores.title) or not says_scores(one.name))
        return one in known.members or (is_plain and is_in_range)

    return scores.where(is_label)


def _too_soft(truth: Side, tables: Tables) -> str | None:
    soft = [one for one in truth.fields if one.content == "fractions" and not one.is_text and one.usual_classes > 2]
    if not soft or tables.options.truth_above is not None:
        return None
    return (
        "truth must be 0 or 1, and this one holds fractions. If it is soft, say where to cut it with --truth-above 0.5."
        + (
            ""
            if tables.is_one_file
            else " If the files hold the scores of positives and of negatives, add --positive FILE."
        )
    )


Layout = Callable[[Side, Side, Tables], Proposal | None]

LAYOUTS: tuple[Layout, ...] = (
    one_score,
    top_class,
    columns_by_name,
    columns_by_position,
    batches_of_classes,
    classes_or_lists,
)


def proposals(score_sides: list[Side], truth_sides: list[Side], tables: Tables) -> list[Proposal]:
    """Every layout's reading of every pair of sides. Columns that pair up by name are not also tried one by one."""
    groups = [[side for side in sides if side.is_group] for sides in (score_sides, truth_sides)]
    paired = [one for s in foremost(groups[0]) for t in foremost(groups[1]) if (one := _by_name(s, t, tables))]
    taken = [{field for one in paired for field in one.sides[at].fields} for at in (0, 1)]
    ours, theirs = (
        foremost([side for side in sides if side.is_group or side.first not in used])
        for sides, used in zip((score_sides, truth_sides), taken, strict=True)
    )
    return [one for scores in ours for truth in theirs for one in _readings(scores, truth, tables)]


def _by_name(scores: Side, truth: Side, tables: Tables) -> Proposal | None:
    return columns_by_name(scores, truth, tables) if scores.members.isdisjoint(truth.members) else None


def foremost(sides: list[Side]) -> list[Side]:
    groups = sorted((side for side in sides if side.is_group), key=lambda side: -side.width)[:MOST_GROUPS]
    grouped = {one for side in groups if not side.loose for one in side.fields}
    singles = [side for side in sides if not side.is_group]
    return groups + sorted(singles, key=lambda side: (side.first in grouped, -side.claim))[:MOST_SINGLES]


def _readings(scores: Side, truth: Side, tables: Tables) -> Iterator[Proposal]:
    if not scores.members.isdisjoint(truth.members):
        if not scores.loose or truth.is_group:
            return
        scores = scores.where(lambda one: one is not truth.first)
    for layout in LAYOUTS:
        if one := layout(scores, truth, tables):
            are_in_step = len(scores.first) == len(truth.first) or layout is batches_of_classes
            mismatch = None if are_in_step else row_mismatch(len(scores.first), len(truth.first), scores.width)
            yield replace(one, objection=mismatch or one.objection)
