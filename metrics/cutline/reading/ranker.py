"""Choose which columns are the scores and the truth, among the proposals that the layouts make.

Each proposal gets points, which are the sum of the ratings of its scores and its truth (see `ProposalCheck`). The
proposal with the most points wins. If the choice is not clear, an `AmbiguityError` asks the user to name the column.
"How columns are chosen" in docs/files.md describes the rules.
"""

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

WIDE_MARGIN = 0.3  # a larger `ProposalCheck.margin` suggests a perfect model, not a truth made from the scores
CLEARLY_BETTER = 0.1  # one column is clearly better than another if the ROC-AUC differs by more than this


@dataclass(frozen=True)
class ChosenColumns:
    """The result of `choose`.

    Attributes:
        proposal: The chosen columns of scores and of truth.
        could_be_scores, could_be_truth: The titles of all valid candidates for each role, including the chosen ones.
        notes: Findings that warn the user where the choice may be wrong.
    """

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
    rivals = [check for check in possible if check.scores.score_fields == score_fields]
    chosen = _choose_truth(rivals, leaders)
    _ask_if_scores_are_a_feature(chosen, possible)
    notes = (
        *_warn_of_own_predictions(chosen),
        *_justify_unnamed_truth(chosen, proposals),
        *_warn_of_better_predicted_column(chosen, rivals),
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
    """Return a `ProposalCheck` for each proposal that is worth comparing.

    A proposal is dropped if it has an objection, or if it uses only some of the columns of another proposal whose
    labels match by name.
    """
    allowed = [proposal for proposal in proposals if proposal.objection is None]
    by_name = [proposal for proposal in allowed if proposal.by_name]
    titles = _titles(proposal.scores for proposal in allowed if proposal.scores.rating >= Rating.NAMED)
    kept = [proposal for proposal in allowed if not any(map(proposal.is_part_of, by_name))]
    return [ProposalCheck(proposal, tables, titles) for proposal in kept]


def _leaders(possible: list[ProposalCheck]) -> list[ProposalCheck]:
    """Return the proposals that tie for the most points, without any that use only some of another winner's columns.

    Parsing rows can only lower a proposal's points. So a proposal is not parsed if its column names alone already give
    it fewer points than the best so far.
    """
    tried: list[ProposalCheck] = []
    for check in sorted(possible, key=lambda check: -check.points_by_name):
        if tried and check.points_by_name < max(earlier.points for earlier in tried):
            break
        tried.append(check)
    best = _best(tried, lambda check: check.points) if len(tried) > 1 else tried
    return [check for check in best if not any(check.proposal.is_part_of(other.proposal) for other in best)]


def _choose_model(tied: list[Proposal]) -> ColumnCandidate:
    """Return the one candidate for the scores among equally good proposals.

    A group of columns is preferred to a part of that group, and logits are preferred to probabilities computed from
    them. If the candidates come from different models, raise an `AmbiguityError`.
    """
    widest = [proposal.scores for proposal in tied if not any(map(proposal.is_part_of, tied))]
    # A named group comes last, so that it replaces a loose group of the same fields.
    by_fields = {scores.score_fields: scores for scores in sorted(widest, key=lambda scores: not scores.is_loose)}
    models = list(by_fields.values())
    chosen = models[0] if len(models) == 1 else original_scores(models)
    if chosen is None:
        raise AmbiguityError("several columns could be the scores", "column", _titles(models))
    return chosen


def _choose_truth(rivals: list[ProposalCheck], leaders: list[ProposalCheck]) -> ProposalCheck:
    """Return the proposal with the best truth, or raise an `AmbiguityError` if several columns could be the truth.

    `rivals` are all the proposals that use the chosen scores, and `leaders` are the proposals with the most points. A
    rival whose truth is named after the scores, as churn_label is after churn_score, is treated as a leader too.
    """
    named_alike = [check for check in rivals if check.shared_subject == 1 and check.final_rating >= Rating.NAMED]
    tied = [check for check in rivals if check in leaders or check in named_alike]
    if len(tied) > 1:
        tied = _best(_best(tied, lambda check: check.shared_subject), lambda check: check.final_rating)
    equivalent = [check for check in rivals if same_truth(check.truth, tied[0].truth)]
    chosen = max(equivalent, key=lambda check: (check.proposal.by_name, check in tied, not check.scores.is_loose))
    others = [
        check for check in rivals if check not in equivalent and (check in tied or _is_reason_to_ask(check, chosen))
    ]
    if others:
        offered = [check.truth for check in sorted([chosen, *others], key=lambda check: -check.skill.lead)]
        raise AmbiguityError("several columns could be the truth", "truth_column", _titles(offered))
    return chosen


def _is_reason_to_ask(rival: ProposalCheck, chosen: ProposalCheck) -> bool:
    """Return whether the truth of `rival` is plausible enough that the user must choose between it and `chosen`.

    This is mainly so when the chosen truth has an unclear name or the scores do not predict it, and the scores predict
    the rival's truth better. cutline never switches to the rival by itself, since that would make a bad model look
    good. A plainly named truth is doubted only for another one, because a weak model may follow any of its features.
    """
    has_one_class = not chosen.skill.lead
    if chosen.dataset is None or (has_one_class and chosen.truth.rating == Rating.CERTAIN):
        return False
    if chosen.is_plainly_named and not has_one_class and not rival.is_plainly_named:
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
    """Return whether the rival's truth is plausible, and the scores predict it about as well as the chosen truth."""
    is_plausible = rival.margin is None and rival.skill.is_clear and rival.final_rating >= Rating.UNUSUAL
    return is_plausible and rival.skill.lead > chosen.skill.lead - CLEARLY_BETTER


def _ask_if_scores_are_a_feature(chosen: ProposalCheck, possible: list[ProposalCheck]) -> None:
    """Raise an `AmbiguityError` if the chosen scores may be an input feature, and not the model's output.

    This is so if they have a name such as credit_score, and another column predicts the same truth better.
    """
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
    is_suspect = chosen.tables.is_one_file and truth.rating >= Rating.NAMED and chosen.could_be_predictions
    if is_suspect and not truth.is_group and chosen.is_default_decision and (chosen.margin or 0) <= WIDE_MARGIN:
        warning = (
            f"In every row, {truth} is exactly what the scores predict, so it may be the model's own output. If it is, "
            "these metrics mean nothing: give the true labels, or name them with "
        )
        yield Finding("truth-assumed", Message(warning, refusals.TRUTH_COLUMN, "."), severity="grave")


def _justify_unnamed_truth(chosen: ProposalCheck, proposals: list[Proposal]) -> Iterator[Finding]:
    """Check a chosen truth whose name does not clearly mark it as the truth.

    Raise an error if the column is very unlikely to be the truth, for example because it equals the model's decisions.
    Yield a warning if the column is only suspicious.
    """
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


def _warn_of_better_predicted_column(chosen: ProposalCheck, rivals: list[ProposalCheck]) -> Iterator[Finding]:
    """Yield a finding if the scores do not predict a plainly named truth, but do predict another column."""
    if not chosen.is_plainly_named or chosen.truth.rating == Rating.REQUESTED or len(rivals) == 1:
        return
    if chosen.dataset is None or not chosen.skill.is_chance:
        return
    predicted = [check for check in rivals if check.skill.is_clear and check.margin is None]
    if best := max(predicted, key=lambda check: check.skill.lead, default=None):
        doubt = (
            f"Assumed: the truth is {chosen.truth}, though the scores do not predict it and do predict {best.truth}."
        )
        message = Message(doubt, " If that is the truth, set ", Option("truth_column", best.truth.title), ".")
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
    """Yield a finding if a multi-label file is read as a binary task because only one of its labels has scores.

    An example is a file with the columns true_joy, true_fear and prob_joy.
    """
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
