"""The list of layouts, and the proposals that they make for a file."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product

from cutline.data.building import row_mismatch
from cutline.reading.candidates import shortlist
from cutline.reading.layouts.class_column import batches_of_classes, classes_by_name, classes_by_position, single_score
from cutline.reading.layouts.label_columns import columns_by_name, columns_by_position
from cutline.reading.layouts.top_class import top_class
from cutline.reading.proposal import ColumnCandidate, InputTables, Proposal
from cutline.reading.table import Field

# A layout takes a candidate for the scores and one for the truth. It returns a proposal if they fit it, or else None.
Layout = Callable[[ColumnCandidate, ColumnCandidate, InputTables], Proposal | None]

LAYOUTS: tuple[Layout, ...] = (
    single_score,
    top_class,
    columns_by_name,
    columns_by_position,
    batches_of_classes,
    classes_by_name,
    classes_by_position,
)


def propose(
    all_scores: list[ColumnCandidate], all_truths: list[ColumnCandidate], tables: InputTables
) -> list[Proposal]:
    """Return every layout's proposal for every pair of candidates.

    Columns whose groups pair up by label name, such as prob_joy and true_joy, are not also tried one by one.
    """
    score_groups = shortlist([scores for scores in all_scores if scores.is_group])
    truth_groups = shortlist([truth for truth in all_truths if truth.is_group])
    paired_scores: set[Field] = set()
    paired_truths: set[Field] = set()
    for scores, truth in product(score_groups, truth_groups):
        if scores.members.isdisjoint(truth.members) and (paired := columns_by_name(scores, truth, tables)):
            paired_scores.update(paired.sides[0].fields)
            paired_truths.update(paired.sides[1].fields)
    pairs = product(_still_open(all_scores, paired_scores), _still_open(all_truths, paired_truths))
    return [proposal for scores, truth in pairs for proposal in _propose_for_pair(scores, truth, tables)]


def _still_open(candidates: list[ColumnCandidate], paired: set[Field]) -> list[ColumnCandidate]:
    """Return a shortlist of the candidates, without the single columns in `paired`, which a group already uses."""
    return shortlist([candidate for candidate in candidates if candidate.is_group or candidate.first not in paired])


def _propose_for_pair(scores: ColumnCandidate, truth: ColumnCandidate, tables: InputTables) -> Iterator[Proposal]:
    """Yield the proposal of each layout that fits these two candidates.

    A column cannot have both roles. If a loose group of scores contains the truth column, that column is removed from
    the group. Any other overlap gives no proposal.
    """
    if not scores.members.isdisjoint(truth.members):
        if not scores.is_loose or truth.is_group:
            return
        scores = scores.where(lambda field: field is not truth.first)
    for layout in LAYOUTS:
        if proposal := layout(scores, truth, tables):
            if len(scores.first) != len(truth.first) and layout is not batches_of_classes:
                proposal = replace(proposal, objection=row_mismatch(len(scores.first), len(truth.first), scores.width))
            yield proposal
