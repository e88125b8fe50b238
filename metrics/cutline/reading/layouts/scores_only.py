"""Propose columns of scores when there is no truth to pair them with.

If existing thresholds will be applied, the columns are matched against the thresholds' label names instead.
"""

from dataclasses import replace

from cutline.reading import column_names
from cutline.reading.candidates import shortlist
from cutline.reading.column_names import Rating
from cutline.reading.layouts.class_column import is_one_model
from cutline.reading.layouts.top_class import top_class_without_truth
from cutline.reading.proposal import ColumnCandidate, InputTables, Proposal
from cutline.rule.names import positions_of
from cutline.rule.spec import ScoreSpec


def propose_scores(candidates: list[ColumnCandidate], tables: InputTables) -> list[Proposal]:
    """Return a proposal for each candidate, rated by how well it fits `tables.wanted` if that is given."""
    wanted = tables.wanted
    named = [scores for scores in candidates if wanted and _is_named_after_the_label(scores, wanted)]
    rated = [scores.rated_at_least(Rating.CERTAIN) for scores in named]
    for scores in shortlist([scores for scores in candidates if scores not in named]):
        if with_class := top_class_without_truth(scores, tables):
            rated.append(with_class)
        rated.append(_rate_against(scores, wanted) if wanted else _rate_alone(scores))
    return [Proposal(scores) for scores in rated]


def _is_named_after_the_label(scores: ColumnCandidate, wanted: ScoreSpec) -> bool:
    """Return whether the thresholds have a single label, and `scores` is a single column named after that label."""
    if scores.width != 1 or len(wanted.names) != 1 or not wanted.named or scores.names:
        return False
    return positions_of(wanted.names, [scores.title, column_names.class_named(scores.title) or ""])[0] >= 0


def _rate_alone(scores: ColumnCandidate) -> ColumnCandidate:
    """Return the candidate without metadata columns, and with its rating for when there are no thresholds to match."""
    scores = scores.without_metadata()
    return scores.rated_as_classes() if scores.width > 1 else scores


def _rate_against(scores: ColumnCandidate, wanted: ScoreSpec) -> ColumnCandidate:
    """Return the candidate, rated by how well its columns match the labels of the thresholds (`wanted`).

    A candidate that does not match is kept with a low rating, so that a later error can describe the mismatch.
    """
    positions = positions_of(wanted.column_names, scores.names or ())
    if len(positions) > 1 and (min(positions) >= 0 or scores.first.is_sparse):
        needs_every_column = wanted.task == "multiclass" and scores.sums_to_one
        fitted = scores.select(positions) if scores.is_loose and not needs_every_column else scores
        return fitted.rated_at_least(Rating.CERTAIN)
    scores = _rate_alone(scores)
    if scores.width == len(wanted.names) or scores.first.is_sparse or _is_binary_head(scores, wanted):
        return scores
    is_named_group = scores.rating >= Rating.NAMED and scores.width > 1
    return replace(scores, rating=Rating.UNLIKELY if is_named_group else Rating.UNINFORMATIVE)


def _is_binary_head(scores: ColumnCandidate, wanted: ScoreSpec) -> bool:
    """Return whether the thresholds have one label, and the scores are the two columns of a binary classifier."""
    if len(wanted.names) != 1 or scores.width != 2:
        return False
    return not scores.is_group or is_one_model(scores, 2) or (wanted.width == 2 and not scores.is_loose)
