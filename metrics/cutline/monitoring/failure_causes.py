"""Why a check failed: a worse model, stale thresholds, or more asked than the model can give."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from cutline.arrays import Array
from cutline.data.decisions import Decisions
from cutline.diagnosis.goal_results import GoalResults
from cutline.finding import Finding
from cutline.monitoring.conditions import Condition, ConditionResult
from cutline.monitoring.constraints import ConstraintResult
from cutline.monitoring.ranking_decay import Decay
from cutline.phrases import listing
from cutline.tuning.goals import F1, FLOOR_WORDS, Constraint, Goal, parse_goal
from cutline.tuning.ranked_rows import RankedRows
from cutline.tuning.search import CutSearch, SearchPlan

RETRAIN = "New thresholds will not bring that back: retrain it, or check the inputs."


def collapse(decay: Decay, labels: Array) -> Finding:
    names = tuple(decay.names[at] for at in labels)
    message = f"The ranking has collapsed for {listing(names)} ({decay.then_and_now(labels)}). {RETRAIN}"
    return Finding("worse-model", message, names, "grave")


def diagnose(
    goals: GoalResults,
    decay: Decay,
    conditions: Sequence[Condition],
    judged: Sequence[ConditionResult],
    floors: Sequence[ConstraintResult],
) -> Finding:
    failed, missed = [one for one in judged if not one.passed], [one for one in floors if not one.passed]
    suspects = {*(one.label for one in missed), *(name for one in failed for name in one.failing_labels)}
    worse = decay.worse(suspects if all(one.failing_labels for one in failed) else ())
    if len(worse):
        names = tuple(decay.names[at] for at in worse)
        message = f"The model ranks worse on {listing(names)} ({decay.then_and_now(worse)}). {RETRAIN}"
        return Finding("worse-model", message, names, "grave")
    ranking = decay.then_and_now()
    as_before = f"The model ranks about as well as before ({ranking}). " if ranking else ""
    slices = [
        *(one.slice for one in missed if one.slice is not None),
        *(at for one in failed for at in one.failing_slices or ()),
    ]
    if slices and all(one.slice is not None for one in missed) and all(one.judged(goals).passed for one in conditions):
        message = (
            f"{as_before}All rows together pass, but not {listing(dict.fromkeys(slices))}. Run `cutline tune --by`."
        )
        return Finding("slices-differ", message, severity="grave")
    if goals.decisions.dataset.kind and _tuning_recovers(
        goals, conditions, {one.label for one in missed if one.level is None}
    ):
        message = (
            f"{as_before}The thresholds are stale: tuning again on these rows meets every condition. "
            "Run `cutline tune`."
        )
        return Finding("stale-thresholds", message, severity="grave")
    message = (
        f"{as_before}Tuning again would not meet the conditions either: they ask more than this model gives on "
        "these rows."
    )
    return Finding("out-of-reach", message, severity="grave")


def _tuning_recovers(goals: GoalResults, conditions: Sequence[Condition], broken: Collection[str]) -> bool:
    dataset = goals.decisions.dataset
    chooser = CutSearch(SearchPlan(_goals_to_meet(goals.goals, conditions, bool(broken))), RankedRows(dataset))
    again = replace(goals, decisions=Decisions.at_cuts(dataset, chooser.cuts))
    reachable = not any(dataset.index(name) in chooser.unmet for name in broken)
    return reachable and all(one.judged(again).passed for one in conditions if one.figure.key != "review")


def _goals_to_meet(recorded: Sequence[Goal], conditions: Sequence[Condition], floors_broke: bool) -> list[Goal]:
    """A condition on one share of a label is best met by making it that label's floor."""
    goals = [F1 if goal.is_fixed else goal for goal in recorded]
    if [(one.scope, one.figure.key) for one in conditions] == [("micro", "f1")] and not floors_broke:
        return [parse_goal("micro-f1")] * len(goals)
    for one in conditions:
        floor = Constraint(one.text, one.figure.key, float(np.clip(one.bound, 0, 1)))
        if (
            floor.word in FLOOR_WORDS
            and one.scope not in ("micro", "weighted")
            and floor.at_least == (">" in one.comparison)
        ):
            for at in [one.scope] if isinstance(one.scope, int) else range(len(goals)):
                goals[at] = replace(goals[at], floors=(*goals[at].floors, floor))
    return goals
