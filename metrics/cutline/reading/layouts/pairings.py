"""The layouts: each is a way in which scores and truth go together. A new one is a function and a line in LAYOUTS."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from cutline.data.building import row_mismatch
from cutline.reading import column_names
from cutline.reading.column_names import Claim, is_other
from cutline.reading.layouts import confidences
from cutline.reading.layouts.classes import classes_by_name, classes_by_position
from cutline.reading.layouts.proposal import Proposal, Side, Tables
from cutline.reading.refusals import softness, truth_objection
from cutline.reading.table import Field
from cutline.rule.names import positions_of

MOST_GROUPS, MOST_SINGLES = 20, 30  # tried on each side, the likeliest first


def one_score(scores: Side, truth: Side, tables: Tables) -> Proposal | None:
    """A binary task: `is_fraud, fraud_prob`."""
    if scores.width != 1 or truth.is_group or not truth.first.is_vector:
        return None
    return Proposal(scores, truth, objection=truth_objection(scores, truth, tables))


def top_class(scores: Side, truth: Side, tables: Tables) -> Proposal | None:
    """The predicted class and the confidence in it, which is not the positive class's score."""
    field = truth.first
    if truth.is_group or not field.is_vector or field.content == "fractions" or field.is_prose:
        return None
    is_many = field.content != "yes-no" and field.usual_classes > 2
    for side in confidences.with_predicted_class(scores, tables, is_many):
        predicted = side.fields[1]
        if predicted is not field and confidences.predicts(side, field, truth.claim):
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
        return Proposal(scores, truth, True, objection=softness(truth, tables))
    left_out = [
        *_unmatched(scores, ours, set(places), tables),
        *_unmatched(truth, theirs, set(places.values()), tables),
    ]
    scores = scores.only(list(places)) if scores.is_group else scores
    truth = truth.only(list(places.values())) if truth.is_group else truth
    return Proposal(scores, truth, True, tuple(left_out), softness(truth, tables))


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
    are_names_at_odds = scores.has_real_names and truth.has_real_names
    are_both_leftovers = tables.is_one_file and all(side.loose and side.names for side in (scores, truth))
    if are_names_at_odds or are_both_leftovers or columns_by_name(scores, truth, tables):
        return None
    if scores.loose and scores.names:
        scores = scores.where(lambda one: not is_other(one.name))
    if truth.loose:
        truth = truth.where(lambda one: one.content != "integers" and _is_plain_label(one, tables))
    if scores.width != truth.width or scores.width < 2:
        return None
    return Proposal(scores, truth, objection=softness(truth, tables))


def _is_plain_label(one: Field, tables: Tables) -> bool:
    said = column_names.truth_claim(one.name) if one.named else Claim.UNSAID
    return said is not None and not (tables.is_one_file and column_names.has_role(one.name))


def batches_of_classes(scores: Side, truth: Side, tables: Tables) -> Proposal | None:
    """Scores in rows, beside a list of equally long batches of their classes."""
    is_batches = truth.first.stacked and truth.first.values.size == len(scores.first)
    return Proposal(scores, truth) if is_batches else None


Layout = Callable[[Side, Side, Tables], Proposal | None]

LAYOUTS: tuple[Layout, ...] = (
    one_score,
    top_class,
    columns_by_name,
    columns_by_position,
    batches_of_classes,
    classes_by_name,
    classes_by_position,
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
