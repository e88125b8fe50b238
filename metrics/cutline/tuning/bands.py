"""The cuts that the rows cannot tell from the best one, or from a floor."""

import numpy as np

from cutline.arrays import Array
from cutline.core.counts import wilson
from cutline.tuning import promises
from cutline.tuning.bins import Bins
from cutline.tuning.cuts_for_goals import Chooser
from cutline.tuning.exact_search import near_best
from cutline.tuning.goal_figures import Merit
from cutline.tuning.goals import Goal

BAND_STEPS = 600  # at which a band is sought


def bands(chooser: Chooser) -> dict[int, tuple[float, float]]:
    """By label. One that is fixed or unmet, or has no positives, has none."""
    found: dict[int, tuple[float, float]] = {}
    binned: dict[bool, Bins] = {}
    for goal, labels in chooser.plan.by_goal:
        if (staked := goal.cost is not None) not in binned:
            binned[staked] = Bins.of(chooser.rows.ranking_for(goal), BAND_STEPS)
        bins = binned[staked]
        alike = None if goal.aim is None else _near_the_best(bins, chooser.merit(goal))
        for at in labels.tolist():
            if at not in chooser.unmet and bins.counts.tp[-1, at] > 0:
                steps = _near_a_floor(chooser, bins, at) if alike is None else _allowed(chooser, bins, at, alike[:, at])
                found[at] = _span(chooser, bins, at, np.flatnonzero(steps & bins.is_real[:, at]))
    return found


def _near_the_best(bins: Bins, merit: Merit) -> Array:
    return near_best(bins.counts, merit, bins.hit, bins.false_flag)


def _allowed(chooser: Chooser, bins: Bins, at: int, alike: Array) -> Array:
    goal: Goal = chooser.plan.goals[at]
    return np.asarray(alike & goal.met(chooser.steps(at).at_scores(bins.lowest[:, at]))) if goal.floors else alike


def _near_a_floor(chooser: Chooser, bins: Bins, at: int) -> Array:
    steps, alike = chooser.steps(at), np.zeros(len(bins.lowest), bool)
    for floor in steps.floors:
        counts = steps.at_scores(bins.lowest[:, at], of_all_rows=floor.rate == "flagged")
        low, high = wilson(
            *floor.share(counts.with_negatives_times(1 if floor.rate == "flagged" else 1 / steps.factor))
        )
        bound = promises.odds_scaled(floor.bound, promises.odds_factor(floor, steps.factor))
        alike |= (low <= bound) & (bound <= high)
    return alike


def _span(chooser: Chooser, bins: Bins, at: int, steps: Array) -> tuple[float, float]:
    cut = float(chooser.cuts[at])
    if not len(steps):
        return cut, cut
    low = bins.cut_at(at, steps[-1])
    high = bins.cut_at(at, steps[0]) if steps[0] else float(bins.lowest[1, at])
    return (low, high) if chooser.plan.shared else (min(low, cut), max(high, cut))
