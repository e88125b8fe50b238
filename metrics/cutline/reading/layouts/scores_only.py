"""Scores with no truth beside them. What some thresholds are for stands in for it, as evidence."""

from dataclasses import replace

from cutline.reading import column_names
from cutline.reading.column_names import Claim, is_other
from cutline.reading.layouts.classes import is_one_models
from cutline.reading.layouts.confidences import is_a_prediction, with_predicted_class
from cutline.reading.layouts.pairings import foremost
from cutline.reading.layouts.proposal import Proposal, Side, Tables
from cutline.rule.names import positions_of
from cutline.rule.spec import ScoreSpec


def proposals(score_sides: list[Side], tables: Tables) -> list[Proposal]:
    wanted = tables.wanted
    named = [side for side in score_sides if wanted and _scores_the_label(side, wanted)]
    sides = [side.claiming(Claim.CERTAIN) for side in named]
    for side in foremost([side for side in score_sides if side not in named]):
        sides += [*_top_class(side, tables), _as_wanted(side, wanted) if wanted else _on_its_own(side)]
    return [Proposal(side) for side in sides]


def _scores_the_label(side: Side, wanted: ScoreSpec) -> bool:
    if side.width != 1 or len(wanted.names) != 1 or not wanted.named or side.names:
        return False
    return positions_of(wanted.names, [side.title, column_names.class_named(side.title) or ""])[0] >= 0


def _top_class(side: Side, tables: Tables) -> list[Side]:
    is_many = tables.wanted is not None and tables.wanted.task == "multiclass"
    return [both for both in with_predicted_class(side, tables, is_many) if is_a_prediction(both, tables, is_many)][:1]


def _without_bookkeeping(side: Side) -> Side:
    return side.where(lambda one: not is_other(one.name)) if side.loose and side.names else side


def _on_its_own(side: Side) -> Side:
    side = _without_bookkeeping(side)
    if side.width > 1 and side.claim >= Claim.NAMED:
        return side.claiming(Claim.CERTAIN)
    return side.claiming(Claim.NAMED) if side.width > 1 and side.sums_to_one else side


def _as_wanted(side: Side, wanted: ScoreSpec) -> Side:
    """A side that does not fit stays, as the last resort: the thresholds then say how it differs."""
    places = positions_of(wanted.column_names, side.names or ())
    if len(places) > 1 and (min(places) >= 0 or side.first.is_sparse):
        has_other_classes = wanted.task == "multiclass" and side.sums_to_one
        return (side.only(places) if side.loose and not has_other_classes else side).claiming(Claim.CERTAIN)
    side = _on_its_own(side)
    is_a_pair = not side.is_group or is_one_models(side, 2) or (wanted.width == 2 and not side.loose)
    is_a_binary_head = len(wanted.names) == 1 and side.width == 2 and is_a_pair
    if side.width == len(wanted.names) or side.first.is_sparse or is_a_binary_head:
        return side
    is_named_group = side.claim >= Claim.NAMED and side.width > 1
    return replace(side, claim=Claim.UNLIKELY if is_named_group else Claim.HOLLOW)
