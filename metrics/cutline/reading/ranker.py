"""The one place that chooses among the layouts' proposals. docs/files.md explains it in a paragraph."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache

from cutline.core.finding import Finding
from cutline.errors import AmbiguityError
from cutline.phrases import listing, quoted
from cutline.reading import column_names, refusals
from cutline.reading.column_names import Claim, has
from cutline.reading.evidence import Trial, same_model, same_truth
from cutline.reading.layouts import pairings, unlabelled
from cutline.reading.layouts.proposal import Proposal, Side, Tables
from cutline.reading.layouts.sides import score_sides, truth_sides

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
    if not ours:
        raise refusals.no_scores(tables)
    proposed = pairings.proposals(ours, theirs, tables)
    ranker = _Ranker(proposed, tables)
    if not ranker.possible:
        raise refusals.nothing_fits(proposed, ours, theirs, tables)
    return ranker.choice()


def choose_scores(tables: Tables) -> Proposal:
    """The scores alone, by the same evidence."""
    if not (sides := score_sides(tables)):
        raise refusals.no_scores(tables)
    return _on_one_model(_best(unlabelled.proposals(sides, tables), lambda one: one.points))[0]


def _best(found: list[Proposal], merit: Callable[[Proposal], float]) -> list[Proposal]:
    merits = list(map(merit, found))
    return [one for one, value in zip(found, merits, strict=True) if value == max(merits)]


def _titles(sides: Iterable[Side]) -> list[str]:
    return list(dict.fromkeys(side.title for side in sides))


def _truth(proposal: Proposal) -> Side:
    assert proposal.truth is not None
    return proposal.truth


def _shared_subject(proposal: Proposal) -> float:
    return column_names.shared_subject(proposal.scores.title, _truth(proposal).title)


def _on_one_model(tied: list[Proposal]) -> list[Proposal]:
    """Those of the tied proposals that read the scores to use; a question if they are several models'."""
    tied = [one for one in tied if not any(one.is_part_of(other) for other in tied)]
    models = {one.scores.model: one.scores for one in sorted(tied, key=lambda one: not one.scores.loose)}
    chosen = tied[0].scores if len(models) == 1 else same_model(list(models.values()))
    if chosen is None:
        raise AmbiguityError("several columns could be the scores", "column", _titles(models.values()))
    return sorted((one for one in tied if one.scores.model == chosen.model), key=lambda one: one.scores.loose)


class _Ranker:
    def __init__(self, proposed: list[Proposal], tables: Tables) -> None:
        self.proposed, self.tables = proposed, tables
        self.trial = cache(lambda proposal: Trial(proposal, tables))
        allowed = [one for one in proposed if one.objection is None]
        matched = [one for one in allowed if one.by_name]
        self.possible = [one for one in allowed if not any(one.is_part_of(wider) for wider in matched)]
        self.score_titles = _titles(one.scores for one in allowed if one.scores.claim >= Claim.NAMED)

    def choice(self) -> Choice:
        tied = _on_one_model(self._leaders())
        rivals = [one for one in self.possible if one.scores.model == tied[0].scores.model]
        namesakes = [one for one in rivals if _shared_subject(one) == 1 and self._standing(one) >= Claim.NAMED]
        tied = _best(_best([*tied, *namesakes], _shared_subject), self._standing)
        chosen = max(tied, key=lambda one: one.by_name)
        others = [one for one in rivals if not same_truth(_truth(one), _truth(chosen))]
        chosen = next((one for one in rivals if one.by_name and not chosen.by_name and one not in others), chosen)
        doubts = [one for one in others if one in tied or self._casts_doubt(one, chosen)]
        if doubts:
            offered = sorted([chosen, *doubts], key=lambda one: -self.trial(one).skill.lead)
            raise AmbiguityError("several columns could be the truth", "truth_column", _titles(map(_truth, offered)))
        self._refuse_if_unfounded(chosen)
        scores, truths = (_titles(one.sides[at] for one in self.possible) for at in (0, 1))
        return Choice(chosen, scores, truths, (*self._guess_notes(chosen), *self._unused_pairs(chosen)))

    def _leaders(self) -> list[Proposal]:
        """Values only ever lower a claim, so the proposals far behind by name need no trial."""
        leaders, most = self.possible[:1], None
        for one in sorted(self.possible, key=lambda one: -one.scores.claim - self._said(one)) * (
            len(self.possible) > 1
        ):
            if most is not None and one.scores.claim + self._said(one) < most:
                break
            points = one.scores.claim + self._standing(one)
            if most is None or points > most:
                leaders, most = [], points
            leaders += [one] * (points == most)
        return leaders

    def _said(self, proposal: Proposal) -> Claim:
        """What names say for this truth: its own, and a score column's on the same subject."""
        truth = _truth(proposal)
        is_scored = any(column_names.shared_subject(truth.title, title) for title in self.score_titles)
        return max(truth.claim, Claim.HINTED) if is_scored and truth.first.named and not truth.loose else truth.claim

    def _standing(self, proposal: Proposal) -> Claim:
        """The truth's claim once its values are heard: a constant, or a cut of the scores, says nothing."""
        truth, said = _truth(proposal), self._said(proposal)
        if all(one.is_constant for one in truth.fields):  # a file may well hold one class, or no truth yet
            could_be_truth = truth.claim >= Claim.NAMED and truth.first.content in ("yes-no", "blank")
        elif truth.claim < Claim.CERTAIN and self.trial(proposal).margin is not None:
            could_be_truth = truth.claim >= Claim.NAMED
        else:
            return said
        return Claim.HINTED if could_be_truth else Claim.HOLLOW

    def _casts_doubt(self, rival: Proposal, chosen: Proposal) -> bool:
        """Being well predicted never makes a column the truth, but it can be reason to ask."""
        standing, ours, theirs = self._standing(chosen), self.trial(chosen), self.trial(rival)
        if ours.dataset is None:  # its refusal comes next
            return False
        is_unproven = ours.skill.is_chance or not ours.skill.lead
        is_weakly_named = standing <= Claim.HINTED
        if not (is_unproven or is_weakly_named) or (_truth(chosen).claim == Claim.CERTAIN and not ours.skill.lead):
            return False
        if theirs.margin is not None:
            return theirs.margin > WIDE_MARGIN
        if not theirs.skill.is_clear:
            return is_unproven and is_weakly_named and _truth(rival).claim >= Claim.NAMED
        return is_unproven or ours.margin is not None or theirs.skill.lead > ours.skill.lead + CLEARLY_BETTER

    def _passed_over(self, chosen: Proposal) -> list[Proposal]:
        """Readings of a column that is named as the truth and was ruled out, where the chosen one is not so named."""
        if self._said(chosen) >= Claim.HINTED:
            return []
        alike = (one for one in self.proposed if one.scores.model == chosen.scores.model)
        return [one for one in alike if one.objection and _truth(one).claim >= Claim.NAMED]

    def _is_echo(self, chosen: Proposal) -> bool:
        truth = _truth(chosen)
        is_unnamed = self.tables.is_one_file and truth.first.named and truth.claim < Claim.NAMED
        return is_unnamed and self.trial(chosen).margin is not None

    def _refuse_if_unfounded(self, chosen: Proposal) -> None:
        passed_over, truth = self._passed_over(chosen), _truth(chosen)
        is_echo = self._is_echo(chosen) and self.trial(chosen).is_default_decision
        if passed_over and (is_echo or not self.trial(chosen).skill.is_clear):
            raise refusals.objected(passed_over[0], self.tables)
        if is_echo:
            raise refusals.own_predictions(truth)
        if self.tables.is_one_file and truth.claim < Claim.HINTED and all(one.is_constant for one in truth.fields):
            raise refusals.no_truth(self.tables)

    def _guess_notes(self, chosen: Proposal) -> Iterable[Finding]:
        truth = _truth(chosen)
        if passed_over := self._passed_over(chosen):
            why = f"{_truth(passed_over[0])} cannot be"
        elif self._is_echo(chosen):
            why = "it is also just the scores cut at a threshold"
        elif (
            self._said(chosen) == Claim.UNLIKELY
            and self.tables.is_one_file
            and not has(truth.title, column_names.VERDICTS)
        ):
            why = "its name suggests a model's output"
        else:
            return
        message = f"Assumed: the truth is {truth}, though {why}. If not, name it with --truth-column."
        yield Finding("truth-assumed", message.replace("though", "since") if passed_over else message)

    def _unused_pairs(self, chosen: Proposal) -> Iterable[Finding]:
        for one in sorted(self.possible, key=lambda one: -one.points):
            is_apart = all(a.members.isdisjoint(b.members) for a, b in zip(one.sides, chosen.sides, strict=True))
            is_a_pair = one.scores.claim >= Claim.HINTED and self._said(one) >= Claim.HINTED
            if not is_apart or not is_a_pair or same_model([chosen.scores, one.scores]):
                continue
            if not same_truth(_truth(one), _truth(chosen)) and self.trial(one).margin is None:
                flags = f"--column {quoted(one.scores.title)} --truth-column {quoted(_truth(one).title)}"
                message = f"The file also pairs {listing(_titles(one.sides))}, left unused. For those, add {flags}."
                yield Finding("unused-pair", message)
                return
