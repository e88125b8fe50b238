"""Layouts with a column of scores and a column of truth for each label."""

from collections.abc import Collection, Sequence

import numpy as np

from cutline.reading import column_names
from cutline.reading.column_names import Rating, is_metadata
from cutline.reading.proposal import ColumnCandidate, InputTables, Proposal
from cutline.reading.refusals import soft_truth_objection
from cutline.reading.table import Field
from cutline.rule.names import positions_of


def columns_by_name(scores: ColumnCandidate, truth: ColumnCandidate, tables: InputTables) -> Proposal | None:
    """Pair columns that have the same label name, as in `true_joy, true_fear, prob_fear, prob_joy`."""
    score_names, truth_names = scores.names or tables.scores.names or tables.options.names, truth.names
    if not score_names or not truth_names or len(score_names) != scores.width:
        return None
    # For each score column that has a partner, the position of its truth column.
    positions = positions_of(score_names, truth_names)
    partners = {column: partner for column, partner in enumerate(positions) if partner >= 0}
    if len(partners) < (2 if scores.is_loose or truth.is_loose else 1):
        return None
    if truth.is_group and tables.options.truth_above is None:
        labels = {column: partner for column, partner in partners.items() if not _is_regression(truth.fields[partner])}
        partners = labels or partners
    scores, truth = scores.rated_at_least(Rating.CERTAIN), truth.rated_at_least(Rating.HINTED)
    if not scores.is_group and len(partners) < len(score_names):  # `assemble` drops a matrix's unmatched columns
        return Proposal(scores, truth, by_name=True, objection=soft_truth_objection(truth, tables))
    scores, scores_left_out = _keep_paired(scores, score_names, partners.keys(), tables)
    truth, truth_left_out = _keep_paired(truth, truth_names, partners.values(), tables)
    return Proposal(scores, truth, True, (*scores_left_out, *truth_left_out), soft_truth_objection(truth, tables))


def _is_regression(truth: Field) -> bool:
    """Return whether a truth column holds a regression target, which means that most of its values are outside -1 to 1.

    A pair such as true_price and pred_price would otherwise look like the truth and the scores of a label "price".
    """
    are_numbers = truth.content in ("integers", "fractions") and not truth.is_text
    return are_numbers and bool(np.mean(abs(truth.sample) > 1) > 0.5)


def _keep_paired(
    columns: ColumnCandidate, names: Sequence[str], paired: Collection[int], tables: InputTables
) -> tuple[ColumnCandidate, list[str]]:
    """Return the group with only the columns at the positions `paired`, and the names of the labels that are left out.

    `names` has the label name of each of the candidate's columns.
    """
    unpaired = [names[column] for column in sorted(set(range(len(names))) - set(paired))]
    are_labels = not (columns.is_loose and tables.is_one_file)  # otherwise they are just the file's other columns
    left_out = [name for name in unpaired if are_labels and not is_metadata(name)]
    return columns.select(list(paired)) if columns.is_group else columns, left_out


def columns_by_position(scores: ColumnCandidate, truth: ColumnCandidate, tables: InputTables) -> Proposal | None:
    """Pair equally many columns in order when there are no names to match, as for two arrays."""
    if not truth.is_group and truth.first.values.ndim != 2:
        return None
    are_both_named = scores.has_real_names and truth.has_real_names
    are_both_loose = tables.is_one_file and all(group.is_loose and group.names for group in (scores, truth))
    if are_both_named or are_both_loose or columns_by_name(scores, truth, tables):
        return None
    scores = scores.without_metadata()
    if truth.is_loose:
        truth = truth.where(lambda field: _could_be_a_label(field, tables))
    if scores.width != truth.width or scores.width < 2:
        return None
    return Proposal(scores, truth, objection=soft_truth_objection(truth, tables))


def _could_be_a_label(field: Field, tables: InputTables) -> bool:
    """Return whether a column in a loose group could be one label's truth, judging by its values and its name."""
    if field.content == "integers" or (field.named and column_names.truth_rating(field.name) is None):
        return False
    return not (tables.is_one_file and column_names.has_role(field.name))
