"""Choose among the layouts' proposals. "How columns are chosen" in docs/files.md describes the rules."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import pandas as pd

from cutline.errors import AmbiguityError
from cutline.finding import Finding
from cutline.messages import Message, Option
from cutline.phrases import listing, quoted
from cutline.reading import column_names, refusals
from cutline.reading.assembly import labels_left_out
from cutline.reading.candidates import score_candidates, truth_candidates
from cutline.reading.column_names import Rating, has_word
from cutline.reading.layouts.registry import propose
from cutline.reading.layouts.scores_only import propose_scores
from cutline.reading.proposal import ColumnCandidate, InputTables, Proposal
from cutline.reading.proposal_check import ProposalCheck, original_scores, same_truth
from cutline.reading.table import Table

Item = TypeVar("Item")

WIDE_MARGIN = 0.3  # a wider gap between the classes suggests a perfect model, rather than its own predictions
CLEARLY_BETTER = 0.1  # a difference in ROC-AUC


@dataclass(frozen=True)
class ChosenColumns:
    """The winning proposal, the titles of the columns that the user could choose instead, and any doubts."""

    proposal: Proposal
    could_be_scores: list[str]
    could_be_truth: list[str]
    notes: tuple[Finding, ...] = ()


def choose(tables: InputTables) -> ChosenColumns:
    """Choose the columns of scores and of truth.

    Raises:
        AmbiguityError: Several readings are about equally likely.
        InputError: No reading fits.
    """
    scores, truths = score_candidates(tables), truth_candidates(tables)
    refusals.check_scores_and_truth_exist(scores, truths, tables)
    proposals = propose(scores, truths, tables)
    possible = _possible(proposals, tables)
    if not possible:
        raise refusals.nothing_fits(proposals, scores, truths, tables)
    leaders = _leaders(possible)
    score_fields = _choose_model([leader.proposal for leader in leaders]).score_fields
    chosen = _choose_truth([check for check in possible if check.scores.score_fields == score_fields], leaders)
    _ask_if_scores_are_a_feature(chosen, possible)
    notes = (
        *_warn_of_own_predictions(chosen),
        *_justify_unnamed_truth(chosen, proposals),
        *_note_unused_pair(chosen, possible),
        *_warn_of_unscored_labels(chosen, scores, truths),
        *_warn_of_pooled_rows(tables.scores),
    )
    other_scores, other_truths = _titles(check.scores for check in possible), _titles(check.truth for check in possible)
    return ChosenColumns(chosen.proposal, other_scores, other_truths, notes)


def choose_scores(tables: InputTables) -> Proposal:
    """Choose the columns of scores in a table whose truth is absent or not needed."""
    if not (candidates := score_candidates(tables)):
        raise refusals.no_scores(tables)
    return Proposal(_choose_model(_best(propose_scores(candidates, tables), lambda proposal: proposal.points)))


def _titles(candidates: Iterable[ColumnCandidate]) -> list[str]:
    return list(dict.fromkeys(candidate.title for candidate in candidates))


def _best(items: list[Item], key: Callable[[Item], float]) -> list[Item]:
    """Return all the items that share the highest key."""
    highest = max(map(key, items))
    return [item for item in items if key(item) == highest]


def _possible(proposals: list[Proposal], tables: InputTables) -> list[ProposalCheck]:
    """Drop the proposals that have an objection, and those that are part of one whose labels match by name."""
    allowed = [proposal for proposal in proposals if proposal.objection is None]
    by_name = [proposal for proposal in allowed if proposal.by_name]
    titles = _titles(proposal.scores for proposal in allowed if proposal.scores.rating >= Rating.NAMED)
    kept = [proposal for proposal in allowed if not any(map(proposal.is_part_of, by_name))]
    return [ProposalCheck(proposal, tables, titles) for proposal in kept]


def _leaders(possible: list[ProposalCheck]) -> list[ProposalCheck]:
    """Return the proposals with the most points. One that is already behind on its names is never parsed."""
    tried: list[ProposalCheck] = []
    for check in sorted(possible, key=lambda check: -check.points_by_name):
        if tried and check.points_by_name < max(earlier.points for earlier in tried):
            break
        tried.append(check)
    best = _best(tried, lambda check: check.points) if len(tried) > 1 else tried
    return [check for check in best if not any(check.proposal.is_part_of(other.proposal) for other in best)]


def _choose_model(tied: list[Proposal]) -> ColumnCandidate:
    """Return the scores of the widest proposals, or ask the user if they come from several models."""
    widest = [proposal.scores for proposal in tied if not any(map(proposal.is_part_of, tied))]
    # A named group comes last, so that it replaces a loose group of the same fields.
    by_fields = {scores.score_fields: scores for scores in sorted(widest, key=lambda scores: not scores.is_loose)}
    models = list(by_fields.values())
    chosen = models[0] if len(models) == 1 else original_scores(models)
    if chosen is None:
        raise AmbiguityError("several columns could be the scores", "column", _titles(models))
    return chosen


def _choose_truth(rivals: list[ProposalCheck], leaders: list[ProposalCheck]) -> ProposalCheck:
    """Choose among proposals that have the same scores, or ask the user. A truth named after the scores also leads."""
    named_alike = [check for check in rivals if check.shared_subject == 1 and check.final_rating >= Rating.NAMED]
    tied = [check for check in rivals if check in leaders or check in named_alike]
    if len(tied) > 1:
        tied = _best(_best(tied, lambda check: check.shared_subject), lambda check: check.final_rating)
    equivalent = [check for check in rivals if same_truth(check.truth, tied[0].truth)]
    chosen = max(equivalent, key=lambda check: (check.proposal.by_name, check in tied, not check.scores.is_loose))
    others = [check for check in rivals if check not in equivalent and (check in tied or _casts_doubt(check, chosen))]
    if others:
        offered = [check.truth for check in sorted([chosen, *others], key=lambda check: -check.skill.lead)]
        raise AmbiguityError("several columns could be the truth", "truth_column", _titles(offered))
    return chosen


def _casts_doubt(rival: ProposalCheck, chosen: ProposalCheck) -> bool:
    """Return whether another column is a reason to ask. Being well predicted never makes it the truth by itself."""
    has_one_class = not chosen.skill.lead
    if chosen.dataset is None or (has_one_class and chosen.truth.rating == Rating.CERTAIN):
        return False
    is_unpredicted, is_weakly_named = chosen.skill.is_chance or has_one_class, chosen.final_rating <= Rating.HINTED
    if not (is_unpredicted or is_weakly_named):
        return chosen.names_another_subject and _is_predicted_as_well(rival, chosen)
    if rival.margin is not None:
        return rival.margin > WIDE_MARGIN
    if not rival.skill.is_clear:
        return is_unpredicted and is_weakly_named and rival.truth.rating >= Rating.NAMED
    return is_unpredicted or chosen.margin is not None or rival.skill.lead > chosen.skill.lead + CLEARLY_BETTER


def _is_predicted_as_well(rival: ProposalCheck, chosen: ProposalCheck) -> bool:
    is_plausible = rival.margin is None and rival.skill.is_clear and rival.final_rating >= Rating.UNUSUAL
    return is_plausible and rival.skill.lead > chosen.skill.lead - CLEARLY_BETTER


def _ask_if_scores_are_a_feature(chosen: ProposalCheck, possible: list[ProposalCheck]) -> None:
    """Ask the user if the scores have a name such as credit_score, and another column predicts the truth better."""
    scores = chosen.scores
    may_be_a_feature = column_names.subject(scores.title) and not column_names.kind_named(scores.title)
    if scores.width > 1 or scores.rating > Rating.NAMED or chosen.shared_subject or not may_be_a_feature:
        return
    rivals = [check for check in possible if check.truth.members == chosen.truth.members]
    rivals = [check for check in rivals if check.scores.score_fields != scores.score_fields and check.skill.is_clear]
    better = [check.scores for check in rivals if check.skill.lead > chosen.skill.lead + CLEARLY_BETTER / 2]
    if better:
        raise AmbiguityError("several columns could be the scores", "column", _titles([*better, scores]))


def _warn_of_own_predictions(chosen: ProposalCheck) -> Iterator[Finding]:
    """Yield a finding if a column with a name such as "label" is exactly what the scores predict."""
    truth = chosen.truth
    is_in_doubt = chosen.tables.is_one_file and truth.rating >= Rating.NAMED and chosen.could_be_predictions
    if is_in_doubt and not truth.is_group and chosen.is_default_decision and (chosen.margin or 0) <= WIDE_MARGIN:
        doubt = (
            f"In every row, {truth} is exactly what the scores predict, so it may be the model's own output. If it is, "
            "these metrics mean nothing: give the true labels, or name them with "
        )
        yield Finding("truth-assumed", Message(doubt, refusals.TRUTH_COLUMN, "."), severity="grave")


def _justify_unnamed_truth(chosen: ProposalCheck, proposals: list[Proposal]) -> Iterator[Finding]:
    """Check a truth whose name does not state its role. Refuse it, or yield a finding if there is reason for doubt."""
    truth, tables = chosen.truth, chosen.tables
    if truth.rating >= Rating.NAMED:
        return
    rejected = _rejected_named_truth(chosen, proposals)
    is_thresholded = tables.is_one_file and truth.first.named and chosen.margin is not None
    is_own_predictions = is_thresholded and chosen.is_default_decision
    if rejected and (is_own_predictions or not chosen.skill.is_clear):
        raise refusals.objection_error(rejected, tables)
    if is_own_predictions:
        raise refusals.own_predictions(truth)
    if tables.is_one_file and truth.rating < Rating.HINTED and truth.is_constant:
        raise refusals.no_truth(tables)
    is_named_as_output = chosen.name_rating == Rating.UNLIKELY and not has_word(truth.title, column_names.CORRECTNESS)
    if rejected:
        remark = f"since {rejected.truth} cannot be"
    elif is_thresholded:
        remark = "though it is also just the scores cut at a threshold"
    elif is_named_as_output and tables.is_one_file:
        remark = "though its name suggests a model's output"
    else:
        return
    message = Message(f"Assumed: the truth is {truth}, {remark}. If not, name it with ", refusals.TRUTH_COLUMN, ".")
    yield Finding("truth-assumed", message, severity="warning")


def _rejected_named_truth(chosen: ProposalCheck, proposals: list[Proposal]) -> Proposal | None:
    """Return a proposal for the same scores whose truth had a much better name, but whose values ruled it out."""
    if chosen.name_rating >= Rating.HINTED:
        return None
    same_scores = (proposal for proposal in proposals if proposal.scores.score_fields == chosen.scores.score_fields)
    return next((other for other in same_scores if other.objection and other.sides[1].rating >= Rating.NAMED), None)


def _note_unused_pair(chosen: ProposalCheck, possible: list[ProposalCheck]) -> Iterator[Finding]:
    """Yield a finding if the file has a second pair of scores and truth, such as another task's."""
    for other in sorted(possible, key=lambda check: -check.points_by_name):
        is_named = min(other.scores.rating, other.name_rating) >= Rating.HINTED
        if not is_named or not other.scores.members.isdisjoint(chosen.scores.members):
            continue
        if same_truth(other.truth, chosen.truth) or original_scores([chosen.scores, other.scores]):
            continue
        if other.margin is None:
            scores, truth = other.scores.title, other.truth.title
            options = Message(Option("column", scores), " and ", Option("truth_column", truth))
            unused = f"The file also pairs {listing([scores, truth])}, which were left unused."
            yield Finding("unused-pair", Message(unused, " For those, set ", options, "."))
            return


def _warn_of_unscored_labels(
    chosen: ProposalCheck, scores: list[ColumnCandidate], truths: list[ColumnCandidate]
) -> Iterator[Finding]:
    """Yield a finding if true_joy and prob_joy were chosen as a binary task, and a true_fear has no scores."""
    is_requested = Rating.REQUESTED in (chosen.scores.rating, chosen.truth.rating)
    if is_requested or chosen.truth.is_group or chosen.shared_subject < 1:
        return
    scored = {None, *(column_names.subject(candidate.title) for candidate in scores)}
    for group in (truth for truth in truths if truth.is_group and truth.rating == Rating.CERTAIN):
        labels = [column_names.subject(field.name) for field in group.fields if field.content == "yes-no"]
        if chosen.truth.first in group.members and (unscored := [label for label in labels if label not in scored]):
            yield labels_left_out(unscored)


def _warn_of_pooled_rows(table: Table) -> Iterator[Finding]:
    """Yield a finding if the table holds the rows of several models, epochs or splits."""
    fields = [field for field in table.vectors if field.named and field.content in ("text", "integers", "yes-no")]
    for field in fields:
        words = set(column_names.words(field.name))
        is_split = words == {"split"}
        is_run = bool(words & column_names.RUNS) and words <= column_names.RUNS | {"name"}
        if not (is_run or is_split) or field.is_constant:
            continue
        repeated_ids = (key for key in fields if column_names.is_id(key.name) and not pd.Index(key.values).is_unique)
        if (is_split and field.is_text) or next(repeated_ids, None) is not None:
            pooled = f"The rows of every {quoted(field.name)} ({listing(field.distinct)}) are counted together."
            message = Message(pooled, " Keep only one, or set ", Option("by", field.name), " to see each.")
            yield Finding("rows-pooled", message, severity="warning")
            return
