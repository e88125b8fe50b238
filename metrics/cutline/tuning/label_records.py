"""What a tuning records of each label."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.data.decisions import Decisions
from cutline.measures.counts import wilson
from cutline.phrases import counted, quoted
from cutline.rule.record import LabelRecord
from cutline.rule.rule import FLAG, OVERALL, REVIEW
from cutline.tuning import advice, guarantees
from cutline.tuning.bins import ScoreBins
from cutline.tuning.current import LEVEL_NAMES
from cutline.tuning.exact_search import near_best
from cutline.tuning.goal_figures import Merit
from cutline.tuning.goals import Goal
from cutline.tuning.outcome import MetricsAtCuts
from cutline.tuning.procedure import ChosenCuts, Notes
from cutline.tuning.review import NO_REVIEW, without_its_budget
from cutline.tuning.search import CutSearch


def label_records(
    choice: ChosenCuts, decisions: Decisions, plain: Sequence[LabelRecord], expected: Sequence[dict[str, Any]]
) -> tuple[LabelRecord, ...]:
    """`plain` are the records of the same cuts, had they been set by hand."""
    unmet, found, scale = _unmet(choice, decisions), bands(choice.chooser), decisions.dataset.scale
    plans, slices = choice.procedure.plans, (None, *decisions.rule.slices)

    def record(at: int, one: LabelRecord) -> LabelRecord:
        more, notes = dict(one.more), {level: own[at] for level, own in enumerate(unmet) if at in own}
        if decisions.rule.has_review and plans[REVIEW].goals[at] != NO_REVIEW:
            more["review_goal"] = plans[REVIEW].goals[at].text
        if at in choice.too_small:
            more["small_slices"] = [slices[number] for number in sorted(choice.too_small[at])]
        if notes and decisions.rule.thresholds[..., at].size > 1:
            places = ((level, number) for level, own in notes.items() for number in sorted(own))
            more["unmet_at"] = [{"level": LEVEL_NAMES[level], "slice": slices[number]} for level, number in places]
        return replace(
            one,
            goal=plans[FLAG].goals[at].text,
            status="unmet" if notes else _status(choice, at, one.tuned_on["tp"] + one.tuned_on["fn"]),
            note=" ".join("For review: " * level + _note(own, slices) for level, own in notes.items()) or None,
            band=sorted(float(f"{end:.6g}") for end in scale.thresholds(found[at])) if at in found else None,
            expected=expected[at],
            more=more,
        )

    return tuple(record(at, one) for at, one in enumerate(plain))


def _unmet(choice: ChosenCuts, decisions: Decisions) -> list[Notes]:
    """For each level: the floors that no cut meets, and those that the rows with truth cannot speak to."""
    found = []
    for level, plan in enumerate(choice.procedure.plans):
        goals = plan.goals if level == FLAG else list(map(without_its_budget, plan.goals))
        unverifiable = advice.unverifiable(MetricsAtCuts.of(decisions, level), goals)
        found.append(choice.unmet[level] | {at: {OVERALL: note} for at, note in unverifiable.items()})
    return found


def _note(by_slice: Mapping[int, str], slices: Sequence[str | None]) -> str:
    first, others = min(by_slice), len(by_slice) - 1
    if len(slices) == 1:
        return by_slice[first]
    where = (
        "Outside the slices that meet it on their own" if first == OVERALL else f"In the slice {quoted(slices[first])}"
    )
    also = f" It is also unmet in {counted(others, 'more slice')}." if others and first != OVERALL else ""
    return f"{where}: {by_slice[first]}{also}"


def _status(choice: ChosenCuts, at: int, support: float) -> str:
    plan, positives = choice.chooser.plan, choice.rows.ranking.positives.total
    goal = plan.goals[at]
    if goal.is_fixed:
        return "fixed"
    if support >= advice.FEW_POSITIVES or plan.shared or not (goal.needs_truth or support):
        return "tuned"
    borrows = goal.aim is not None and plan.method == "robust" and positives.sum() > positives[at]
    return "borrowed" if borrows else "few-positives"


BAND_STEPS = 600  # at which a band is sought


def bands(chooser: CutSearch) -> dict[int, tuple[float, float]]:
    """By label. One that is fixed or unmet, or has no positives, has none."""
    found: dict[int, tuple[float, float]] = {}
    binned: dict[bool, ScoreBins] = {}
    for goal, labels in chooser.plan.by_goal:
        if (by_amount := goal.cost is not None) not in binned:
            binned[by_amount] = ScoreBins.of(chooser.rows.ranking_for(goal), BAND_STEPS)
        bins = binned[by_amount]
        alike = None if goal.aim is None else _near_the_best(bins, chooser.merit(goal))
        for at in labels.tolist():
            if at not in chooser.unmet and bins.counts.tp[-1, at] > 0:
                steps = _near_a_floor(chooser, bins, at) if alike is None else _allowed(chooser, bins, at, alike[:, at])
                found[at] = _span(chooser, bins, at, np.flatnonzero(steps & bins.is_real[:, at]))
    return found


def _near_the_best(bins: ScoreBins, merit: Merit) -> Array:
    return near_best(bins.counts, merit, bins.hit, bins.false_flag)


def _allowed(chooser: CutSearch, bins: ScoreBins, at: int, alike: Array) -> Array:
    goal: Goal = chooser.plan.goals[at]
    return np.asarray(alike & goal.met(chooser.steps(at).at_scores(bins.lowest[:, at]))) if goal.floors else alike


def _near_a_floor(chooser: CutSearch, bins: ScoreBins, at: int) -> Array:
    steps, alike = chooser.steps(at), np.zeros(len(bins.lowest), bool)
    for floor in steps.floors:
        counts = steps.at_scores(bins.lowest[:, at], of_all_rows=floor.rate == "flagged")
        low, high = wilson(
            *floor.share(counts.with_negatives_times(1 if floor.rate == "flagged" else 1 / steps.factor))
        )
        bound = guarantees.odds_scaled(floor.bound, guarantees.odds_factor(floor, steps.factor))
        alike |= (low <= bound) & (bound <= high)
    return alike


def _span(chooser: CutSearch, bins: ScoreBins, at: int, steps: Array) -> tuple[float, float]:
    cut = float(chooser.cuts[at])
    if not len(steps):
        return cut, cut
    low = bins.cut_at(at, steps[-1])
    high = bins.cut_at(at, steps[0]) if steps[0] else float(bins.lowest[1, at])
    return (low, high) if chooser.plan.shared else (min(low, cut), max(high, cut))
