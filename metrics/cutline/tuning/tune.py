"""Tuning from end to end: choose the cuts, estimate them, and say what the user should know."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.core.counts import Counts
from cutline.core.dataset import Dataset
from cutline.core.decisions import Decisions
from cutline.core.finding import Finding, gravest_first
from cutline.core.missing_truth import missing_truth_findings
from cutline.core.progress import report
from cutline.core.ranking import Ranking
from cutline.rule.record import LabelRecord
from cutline.rule.thresholds import Thresholds
from cutline.tuning import advice, expected, held_out, settings, shared_cut
from cutline.tuning.claims import hand_set
from cutline.tuning.cuts_for_goals import Chooser, Plan
from cutline.tuning.estimates import Estimates
from cutline.tuning.goals import Fixed, GoalsLike, goals_for
from cutline.tuning.outcome import Outcome
from cutline.tuning.ranked_rows import RankedRows

SHARED_SLACK = 1e-3  # of macro-F1: the best shared threshold is only a rival, so it need not be found exactly


def tune_dataset(
    dataset: Dataset,
    goal: GoalsLike = "f1",
    *,
    confidence: float | None = None,
    shared: bool = False,
    method: str = "robust",
    seed: int = 0,
    findings: Sequence[Finding] = (),
) -> Thresholds:
    """Tune for the population that `dataset` stands for. `findings` about the data are repeated in the result."""
    plan = Plan(goals_for(dataset, goal), confidence, shared, method)
    settings.check(dataset, plan, seed)
    blocks = held_out.Blocks.of(dataset, seed)
    report("Choosing thresholds", 0)
    chooser = Chooser(plan, RankedRows(dataset))
    decisions = Decisions.at_cuts(dataset, chooser.cuts, _thresholds(dataset, chooser))
    whole, by_label = _expected(decisions, chooser, blocks, seed)
    plain, unmet = hand_set(decisions), advice.unverifiable(Outcome.of(decisions), plan.goals) | chooser.unmet
    labels = tuple(_label_record(chooser, at, one, by_label[at], unmet) for at, one in enumerate(plain.record.labels))
    said = [
        *findings,
        *missing_truth_findings(dataset),
        *advice.about_labels(dataset.names, labels, confidence),
        *advice.about_the_whole(whole, plan.goals, shared),
        *advice.about_the_cuts(plain.rule),
    ]
    asked = {
        "method": method,
        "shared": bool(shared),
        "confidence": confidence and float(confidence),
        "seed": int(seed),
    }
    record = replace(
        plain.record,
        labels=labels,
        expected=whole,
        settings=asked | dataset.population.to_settings(),
        findings=tuple(one.to_dict() for one in gravest_first(dict.fromkeys(said))),
    )
    return Thresholds(plain.rule, record)


def _thresholds(dataset: Dataset, chooser: Chooser) -> Array:
    """A fixed threshold stays as it was written."""
    stated = zip(chooser.plan.goals, dataset.scale.stated(chooser.cuts), strict=True)
    return np.array([goal.threshold if isinstance(goal, Fixed) else threshold for goal, threshold in stated])


def _best_shared(ranking: Ranking) -> float:
    every = np.arange(len(ranking))
    cuts = shared_cut.under_each_positive(ranking, every)
    cut = shared_cut.best_of(ranking, cuts, lambda counts: counts.f1.mean(axis=1), SHARED_SLACK)
    return shared_cut.clear_of([ranking[at] for at in every.tolist()], cut)


def _plan_for_folds(chooser: Chooser) -> Plan:
    """A fold often cannot promise what all the rows can, and would then be judged at a cut that nobody ships.

    So a promised cut, and one that could not meet its floors, is the same in every fold.
    """
    plan = chooser.plan
    goals = [
        Fixed(goal.text, np.nan, float(cut)) if at in chooser.unmet or (plan.confidence and goal.floors) else goal
        for at, (goal, cut) in enumerate(zip(plan.goals, chooser.cuts, strict=True))
    ]
    return replace(plan, goals=goals, confidence=None, as_near_as_can_be=True)


def _expected(
    decisions: Decisions, chooser: Chooser, blocks: held_out.Blocks | None, seed: int
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """What to expect of the whole, beside its rivals, and of each label."""
    dataset, plan, goals = decisions.dataset, _plan_for_folds(chooser), chooser.plan.goals
    one_for_all: list[Counts] = []

    def procedure(rows: RankedRows) -> Array:
        one_for_all.append(held_out.counts_left_out(rows, np.array([_best_shared(rows.ranking)])))
        return Chooser(plan, rows).cuts

    estimates = Estimates(held_out.cross_fit(dataset, procedure, blocks), seed)
    whole = expected.of_the_whole(estimates, goals, Outcome.of(decisions), Outcome.of(Decisions.of(dataset)))
    shared = Decisions.at_cuts(dataset, np.full(len(goals), _best_shared(dataset.ranking)))
    held_out_shared = Outcome(dataset, shared.row_cuts(), sum(one_for_all[1:], one_for_all[0]))
    whole["shared"] = expected.averages(held_out_shared) | {"threshold": float(shared.thresholds[0])}
    return whole, expected.of_labels(estimates, goals)


def _label_record(
    chooser: Chooser, at: int, plain: LabelRecord, expectation: dict[str, Any], unmet: dict[int, str]
) -> LabelRecord:
    band = None if at in unmet else chooser.band(at)
    return replace(
        plain,
        goal=chooser.plan.goals[at].text,
        status="unmet" if at in unmet else _status(chooser, at, plain.tuned_on["tp"] + plain.tuned_on["fn"]),
        note=unmet.get(at),
        band=None if band is None else sorted(float(f"{end:.6g}") for end in chooser.ranking.scale.thresholds(band)),
        expected=expectation,
    )


def _status(chooser: Chooser, at: int, support: float) -> str:
    goal, plan = chooser.plan.goals[at], chooser.plan
    if goal.is_fixed:
        return "fixed"
    if support >= advice.FEW_POSITIVES or plan.shared or not (goal.needs_truth or support):
        return "tuned"
    others_have_positives = chooser.ranking.positives.total.sum() > chooser.ranking.positives.total[at]
    borrows = goal.aim is not None and plan.method == "robust" and others_have_positives
    return "borrowed" if borrows else "few-positives"
