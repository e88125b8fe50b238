"""Tuning from end to end: choose the cuts, estimate them, and say what the user should know."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.data.population import Column
from cutline.data.slicing import Slicing
from cutline.finding import Finding, most_severe_first
from cutline.phrases import threshold_text
from cutline.progress import report
from cutline.rule.record import LabelRecord
from cutline.rule.rule import FLAG, OVERALL, Rule
from cutline.rule.thresholds import Thresholds
from cutline.stats.missing_truth import missing_truth_findings
from cutline.tuning import advice, settings, slice_gain
from cutline.tuning.current import untuned_thresholds
from cutline.tuning.forecast import CrossValidation
from cutline.tuning.goals import Fixed, Goal, GoalsLike, goals_for
from cutline.tuning.held_out import Blocks, HeldOut, cross_fit
from cutline.tuning.label_records import label_records
from cutline.tuning.procedure import ChosenCuts, Procedure
from cutline.tuning.ranked_rows import RankedRows
from cutline.tuning.review import NO_REVIEW
from cutline.tuning.search import SearchPlan
from cutline.tuning.slice_model import SlicedCells


class Locks(NamedTuple):
    """These `labels` keep every cut that they have in `rule`, which is in the dataset's units and label order."""

    rule: Rule
    labels: Collection[int]


def tune_dataset(
    dataset: Dataset,
    goal: GoalsLike = "f1",
    *,
    review: GoalsLike | None = None,
    by: Column | None = None,
    locks: Locks | None = None,
    confidence: float | None = None,
    shared: bool = False,
    method: str = "robust",
    seed: int = 0,
    findings: Sequence[Finding] = (),
) -> Thresholds:
    """Tune for the population that `dataset` stands for. `findings` about the data are repeated in the result."""
    slicing = None if by is None else Slicing.of(dataset, by)
    goals = [goals_for(dataset, goal), *([] if review is None else [goals_for(dataset, review, NO_REVIEW)])]
    goals, held = _with_locks(dataset, goals, slicing, locks)
    plans = tuple(SearchPlan(level, confidence, shared, method) for level in goals)
    settings.check(dataset, plans, slicing, seed)
    blocks = Blocks.of(dataset, seed)

    report("Choosing thresholds", 0)
    cells = None if slicing is None else SlicedCells(dataset, slicing)
    choice = ChosenCuts(Procedure(plans, held, cells), RankedRows(dataset))
    decisions = _decisions(choice, slicing)
    forecast = CrossValidation.of(choice, decisions, blocks, seed)

    plain = untuned_thresholds(decisions)
    labels = label_records(choice, decisions, plain.record.labels, forecast.of_labels())
    expected = forecast.of_the_whole()
    said = [*findings, *missing_truth_findings(dataset), *_advice(choice, plain.rule, labels, expected)]
    asked = {"method": method, "shared": bool(shared), "confidence": confidence and float(confidence)}
    record = replace(
        plain.record,
        labels=labels,
        expected=expected,
        settings=asked | {"seed": int(seed)} | dataset.population.to_settings(),
        findings=tuple(one.to_dict() for one in most_severe_first(dict.fromkeys(said))),
    )
    return Thresholds(plain.rule, record)


class HeldOutTuning(NamedTuple):
    """One cut for each label, chosen on all rows, with the held-out counts of the procedure that chose them."""

    cuts: Array
    unmet: frozenset[int]  # the labels for which no cut meets the goal
    held_out: HeldOut


def held_out_tuning(
    dataset: Dataset,
    goals: Sequence[Goal],
    blocks: Blocks,
    *,
    confidence: float | None = None,
    shared: bool = False,
    method: str = "robust",
) -> HeldOutTuning:
    """Tune and cross-validate as `tune_dataset` does, but on the given `blocks`, so that models can share their folds.

    `goals` has one goal for each label. Weights, prevalence, amounts and groups come from the dataset's population.
    Predictions without scores have nothing to tune, and are counted at the default threshold.
    """
    labels = len(dataset.names)
    if dataset.kind is None:
        default_cuts = dataset.scale.cuts(np.full(labels, dataset.default))
        return HeldOutTuning(default_cuts, frozenset(), cross_fit(dataset, lambda rows: default_cuts, blocks))
    plans = (SearchPlan(list(goals), confidence, shared, method),)
    settings.check(dataset, plans, None, 0)
    chosen = ChosenCuts(Procedure(plans, np.full((1, 1, labels), np.nan)), RankedRows(dataset))
    cuts = chosen.cuts[OVERALL, FLAG]
    for_folds = chosen.procedure.for_folds(chosen)
    held_out = cross_fit(dataset, lambda rows: ChosenCuts(for_folds, rows).cuts[OVERALL, FLAG], blocks)
    return HeldOutTuning(cuts, frozenset(chosen.unmet[FLAG]), held_out)


def _with_locks(
    dataset: Dataset, goals: list[list[Goal]], slicing: Slicing | None, locks: Locks | None
) -> tuple[list[list[Goal]], Array]:
    """Each level's goals with the locked labels fixed, and `Procedure.held`."""
    names = slicing.names if slicing else ()
    held = np.full((len(names) + 1, len(goals), len(dataset.names)), np.nan)
    if locks is None:
        return goals, held
    rule, cuts = locks.rule, locks.rule.cuts_on(dataset.scale)
    is_sliced_alike = slicing is not None and rule.by == slicing.column
    lines = [OVERALL, *(rule.slice_of(np.array(names, object)) if is_sliced_alike else [OVERALL] * len(names))]
    for level in range(min(len(goals), cuts.shape[1])):
        for at in locks.labels:
            threshold = float(rule.thresholds[OVERALL, level, at])
            goals[level][at] = Fixed(f"fixed:{threshold_text(threshold)}", threshold, float(cuts[OVERALL, level, at]))
            held[:, level, at] = cuts[lines, level, at]
    return goals, held


def _decisions(choice: ChosenCuts, slicing: Slicing | None) -> Decisions:
    """A fixed threshold stays as it was written."""
    dataset, cuts = choice.rows.dataset, choice.cuts
    rule = Rule.at_cuts(dataset.spec, cuts, *((slicing.column, slicing.names) if slicing else ()))
    for level, plan in enumerate(choice.procedure.plans):
        for at, goal in enumerate(plan.goals):
            if isinstance(goal, Fixed) and goal != NO_REVIEW:
                rule.thresholds[cuts[:, level, at] == goal.fixed_cut(dataset.scale), level, at] = goal.threshold
    if dataset.scale.edges is not None:  # a summary's cuts lie on the edges of its bins
        return Decisions.of(dataset, rule)
    return Decisions(dataset, rule, np.arange(len(dataset.names)), slicing.of_row if slicing else None)


def _advice(choice: ChosenCuts, rule: Rule, labels: Sequence[LabelRecord], expected: dict[str, Any]) -> list[Finding]:
    plans, names = choice.procedure.plans, rule.spec.names
    return [
        *advice.about_labels(names, labels, plans[FLAG].confidence),
        *advice.about_the_whole(expected, plans[FLAG].goals, plans[FLAG].shared),
        *(slice_gain.about_slicing(expected["slices"], expected["goal"]["text"]) if rule.slices else ()),
        *(slice_gain.about_small_slices(expected["slices"], names, labels) if rule.slices else ()),
        *advice.about_the_review(rule, labels),
        *advice.about_the_cuts(rule),
    ]
