"""The one place that chooses among the layouts' proposals. docs/files.md explains it in a paragraph."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import pandas as pd

from cutline.errors import AmbiguityError
from cutline.finding import Finding
from cutline.messages import Message, Option
from cutline.phrases import listing, quoted
from cutline.reading import column_names, refusals
from cutline.reading.column_names import Claim
from cutline.reading.evidence import Trial, same_model, same_truth
from cutline.reading.layouts import pairings, scores_only
from cutline.reading.layouts.proposal import Proposal, Side, Tables
from cutline.reading.layouts.sides import score_sides, truth_sides
from cutline.reading.table import Table

WIDE_MARGIN = 0.3  # of the scores' range: so clean a split may be a flawless model's, and not a cut
CLEARLY_BETTER = 0.1  # in ROC-AUC


@dataclass(frozen=True)
class Choice:
    proposal: Proposal
    could_be_scores: list[str]
    could_be_truth: list[str]
    notes: tuple[Finding, ...] = ()


def choose(tables: Tables) -> Choice:
    """The scores and the truth; a question where the evidence leaves several; a refusal where it leaves none."""
    ours, theirs = score_sides(tables), truth_sides(tables)
    refusals.check_both_are_there(ours, theirs, tables)
    proposed = pairings.proposals(ours, theirs, tables)
    possible = _possible(proposed, tables)
    if not possible:
        raise refusals.nothing_fits(proposed, ours, theirs, tables)
    leaders = _leaders(possible)
    model = _one_model([one.proposal for one in leaders]).model
    chosen = _one_truth([one for one in possible if one.scores.model == model], leaders)
    _ask_if_a_feature(chosen, possible)
    notes = (
        *_own_output(chosen),
        *_assumptions(chosen, proposed, tables),
        *_unused_pair(chosen, possible),
        *_pooled(tables.scores),
    )
    return Choice(
        chosen.proposal, _titles(one.scores for one in possible), _titles(one.truth for one in possible), notes
    )


def choose_scores(tables: Tables) -> Proposal:
    """The scores alone, by the same evidence."""
    if not (sides := score_sides(tables)):
        raise refusals.no_scores(tables)
    proposed = scores_only.proposals(sides, tables)
    most = max(one.points for one in proposed)
    return Proposal(_one_model([one for one in proposed if one.points == most]))


def _titles(sides: Iterable[Side]) -> list[str]:
    return list(dict.fromkeys(side.title for side in sides))


def _best(found: list[Trial], merit: Callable[[Trial], float]) -> list[Trial]:
    most = max(map(merit, found))
    return [one for one in found if merit(one) == most]


def _possible(proposed: list[Proposal], tables: Tables) -> list[Trial]:
    """Without what the values rule out, and without parts of a reading whose labels match by name."""
    allowed = [one for one in proposed if one.objection is None]
    matched = [one for one in allowed if one.by_name]
    score_titles = _titles(one.scores for one in allowed if one.scores.claim >= Claim.NAMED)
    return [Trial(one, tables, score_titles) for one in allowed if not any(map(one.is_part_of, matched))]


def _leaders(possible: list[Trial]) -> list[Trial]:
    """Those with the most points. Values only ever lower a claim, so one that is behind by name is not even tried."""
    tried: list[Trial] = []
    for one in sorted(possible, key=lambda one: -one.points_by_name):
        if tried and one.points_by_name < max(other.points for other in tried):
            break
        tried.append(one)
    best = _best(tried, lambda one: one.points) if len(tried) > 1 else tried
    return [one for one in best if not any(one.proposal.is_part_of(other.proposal) for other in best)]


def _one_model(tied: list[Proposal]) -> Side:
    """The scores of the widest of these; a question if they are several models'."""
    widest = [one.scores for one in tied if not any(map(one.is_part_of, tied))]
    models = list({side.model: side for side in sorted(widest, key=lambda side: not side.loose)}.values())
    chosen = models[0] if len(models) == 1 else same_model(models)
    if chosen is None:
        raise AmbiguityError("several columns could be the scores", "column", _titles(models))
    return chosen


def _one_truth(rivals: list[Trial], leaders: list[Trial]) -> Trial:
    """Of readings that share their scores. A truth with the scores' very subject joins the leaders."""
    tied = [one for one in rivals if one in leaders or (one.shared_subject == 1 and one.standing >= Claim.NAMED)]
    if len(tied) > 1:
        tied = _best(_best(tied, lambda one: one.shared_subject), lambda one: one.standing)
    spellings = [one for one in rivals if same_truth(one.truth, tied[0].truth)]
    chosen = max(spellings, key=lambda one: (one.proposal.by_name, one in tied, not one.scores.loose))
    doubts = [one for one in rivals if one not in spellings and (one in tied or _casts_doubt(one, chosen))]
    if doubts:
        offered = sorted([chosen, *doubts], key=lambda one: -one.skill.lead)
        raise AmbiguityError(
            "several columns could be the truth", "truth_column", _titles(one.truth for one in offered)
        )
    return chosen


def _casts_doubt(rival: Trial, chosen: Trial) -> bool:
    """Being well predicted never makes a column the truth, but it can be reason to ask."""
    is_one_class = not chosen.skill.lead
    if chosen.dataset is None or (is_one_class and chosen.truth.claim == Claim.CERTAIN):
        return False
    is_unproven, is_weakly_named = chosen.skill.is_chance or is_one_class, chosen.standing <= Claim.HINTED
    if not (is_unproven or is_weakly_named):
        is_rivalled = chosen.is_named_in_passing and rival.margin is None and rival.skill.is_clear
        return is_rivalled and rival.standing >= Claim.ODD and rival.skill.lead > chosen.skill.lead - CLEARLY_BETTER
    if rival.margin is not None:
        return rival.margin > WIDE_MARGIN
    if not rival.skill.is_clear:
        return is_unproven and is_weakly_named and rival.truth.claim >= Claim.NAMED
    return is_unproven or chosen.margin is not None or rival.skill.lead > chosen.skill.lead + CLEARLY_BETTER


def _ask_if_a_feature(chosen: Trial, possible: list[Trial]) -> None:
    """credit_score may be a feature. The model's own column then predicts the truth better, under any name."""
    scores = chosen.scores
    is_named_in_passing = column_names.subject(scores.title) and not column_names.kind_named(scores.title)
    if scores.width > 1 or scores.claim > Claim.NAMED or chosen.shared_subject or not is_named_in_passing:
        return
    others = (one for one in possible if one.truth.members == chosen.truth.members and one.scores.model != scores.model)
    better = [one for one in others if one.skill.is_clear and one.skill.lead > chosen.skill.lead + CLEARLY_BETTER / 2]
    if better:
        raise AmbiguityError(
            "several columns could be the scores", "column", _titles(one.scores for one in (*better, chosen))
        )


def _own_output(chosen: Trial) -> Iterator[Finding]:
    """For a truth that is named as one, and yet is just what the scores decide."""
    truth = chosen.truth
    is_open_to_doubt = chosen.tables.is_one_file and truth.claim >= Claim.NAMED and chosen.could_be_output
    if is_open_to_doubt and not truth.is_group and chosen.is_default_decision and (chosen.margin or 0) <= WIDE_MARGIN:
        message = Message(
            f"In every row, {truth} is exactly what the scores predict, as a model's own output is. If it is that, "
            "these metrics mean nothing: give the true labels, or name them with ",
            Option("truth_column"),
            ".",
        )
        yield Finding("truth-assumed", message, severity="grave")


def _pooled(table: Table) -> Iterator[Finding]:
    """Several models, epochs or splits, one under another."""
    vectors = [
        one for one in table.fields if one.named and one.is_vector and one.content in ("text", "integers", "yes-no")
    ]
    for one in vectors:
        words = set(column_names.words(one.name))
        is_by_run = words <= column_names.RUNS | {"name"} and words & column_names.RUNS
        if (is_by_run or words == {"split"}) and not one.is_constant:
            are_ids_repeated = any(
                column_names.is_id(key.name) and not pd.Index(key.values).is_unique for key in vectors
            )
            if are_ids_repeated or (words == {"split"} and one.is_text):
                message = Message(
                    f"The rows of every {quoted(one.name)} ({listing(one.distinct)}) are counted together. Keep only "
                    "one, or set ",
                    Option("by", one.name),
                    " to see each.",
                )
                yield Finding("rows-pooled", message, severity="warning")
                return


def _assumptions(chosen: Trial, proposed: list[Proposal], tables: Tables) -> Iterator[Finding]:
    """For a truth that is not named as one: why it was taken all the same, or a refusal if nothing speaks for it."""
    truth = chosen.truth
    if truth.claim >= Claim.NAMED:
        return
    ruled_out = [one for one in proposed if one.objection and one.scores.model == chosen.scores.model]
    named = [one for one in ruled_out if one.sides[1].claim >= Claim.NAMED and chosen.said < Claim.HINTED]
    is_a_cut = tables.is_one_file and truth.first.named and chosen.margin is not None
    is_the_decision = is_a_cut and chosen.is_default_decision
    if named and (is_the_decision or not chosen.skill.is_clear):
        raise refusals.objected(named[0], tables)
    if is_the_decision:
        raise refusals.own_predictions(truth)
    if tables.is_one_file and truth.claim < Claim.HINTED and truth.is_constant:
        raise refusals.no_truth(tables)
    is_an_output = chosen.said == Claim.UNLIKELY and not column_names.has(truth.title, column_names.VERDICTS)
    for holds, why in (
        (named, f"since {named and named[0].truth} cannot be"),
        (is_a_cut, "though it is also just the scores cut at a threshold"),
        (is_an_output and tables.is_one_file, "though its name suggests a model's output"),
    ):
        if holds:
            message = Message(
                f"Assumed: the truth is {truth}, {why}. If not, name it with ", Option("truth_column"), "."
            )
            yield Finding("truth-assumed", message, severity="warning")
            return


def _unused_pair(chosen: Trial, possible: list[Trial]) -> Iterator[Finding]:
    for one in sorted(possible, key=lambda one: -one.points_by_name):
        is_named = min(one.scores.claim, one.said) >= Claim.HINTED
        if not is_named or not one.scores.members.isdisjoint(chosen.scores.members):
            continue
        if (
            not same_truth(one.truth, chosen.truth)
            and not same_model([chosen.scores, one.scores])
            and one.margin is None
        ):
            flags = Message(Option("column", one.scores.title), " and ", Option("truth_column", one.truth.title))
            pair = listing([one.scores.title, one.truth.title])
            yield Finding(
                "unused-pair",
                Message(f"The file also pairs {pair}, which were left unused. For those, set ", flags, "."),
            )
            return
