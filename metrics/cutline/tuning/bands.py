"""A label's band: the range of thresholds around the tuned one that do about as well on the tuning rows.

A threshold is judged by the goal's objective. If there is none, it is judged by the metric that the first constraint
gives up, such as recall for precision>=0.9. Throughout the band, the constraints are met, and this metric is at most
`MOST_LOSS` worse than at the tuned threshold. The band also ends where the difference is more than chance explains.
"""

import numpy as np

from cutline.arrays import Array
from cutline.measures.counts import Counts, wilson
from cutline.measures.metrics import FLAGGED, Formula, Metric
from cutline.tuning.bins import ScoreBins
from cutline.tuning.constraints import ConstrainedCuts
from cutline.tuning.search import CutSearch

BAND_STEPS = 600  # about this many candidate cuts are tried for each label
MOST_LOSS = 0.1  # as a share of the tuned value; with few positives, chance explains differences that are not small


def bands(search: CutSearch) -> dict[int, tuple[float, float]]:
    """Return each label's band as (lowest cut, highest cut), keyed by the label's index.

    A label is left out if its threshold is fixed, its goal is unmet, or it has no positives.
    """
    found: dict[int, tuple[float, float]] = {}
    binned: dict[bool, ScoreBins] = {}
    for goal, labels in search.plan.by_goal:
        if (by_amount := goal.cost is not None) not in binned:
            binned[by_amount] = ScoreBins.of(search.rows.ranking_for(goal), BAND_STEPS)
        bins = binned[by_amount]
        tuned = bins.ranking.counts(search.cuts)
        if goal.optimised is None:
            trade_off = goal.constraints[0].trade_off
            objective: Formula = trade_off.objective
            is_within_chance = _inside_the_interval(bins, trade_off, tuned)
        else:
            objective = search.objective(goal)
            is_within_chance = bins.near_best(objective)
        is_good = _loses_little(bins, objective, tuned) & bins.is_real
        for label in labels.tolist():
            if label in search.unmet or not bins.counts.tp[-1, label] > 0:
                continue
            if goal.constraints:
                is_good[:, label] &= _meets_constraints(search.steps(label), bins.lowest[:, label])
            cut, floor = float(search.cuts[label]), float(search.floors[label])
            is_good[:, label] &= bins.lowest[:, label] > floor
            in_band = _unbroken_around(bins, label, cut, is_good[:, label]) & is_within_chance[:, label]
            low, high = _band_ends(bins, label, cut, np.flatnonzero(in_band))
            found[label] = max(low, floor), high
    return found


def _loses_little(bins: ScoreBins, objective: Formula, tuned: Counts) -> Array:
    """Return a mask, steps x labels, of the steps whose objective is at most `MOST_LOSS` below the tuned cut's."""
    tuned_values = objective(tuned)
    return np.asarray(objective(bins.counts) >= tuned_values - MOST_LOSS * abs(tuned_values))


def _inside_the_interval(bins: ScoreBins, metric: Metric, tuned: Counts) -> Array:
    """Return a mask, steps x labels, of the steps at which `metric` is inside its 95% interval at the tuned cut."""

    def in_rows(counts: Counts) -> Counts:
        positive, negative = bins.positive_weight, bins.negative_weight
        return Counts(counts.tp / positive, counts.fp / negative, counts.fn / positive, counts.tn / negative)

    (low, high), values = wilson(*metric.fraction(in_rows(tuned))), metric.of(in_rows(bins.counts))
    return np.asarray((low <= values) & (values <= high))


def _meets_constraints(steps: ConstrainedCuts, lowest: Array) -> Array:
    """Return a mask of the candidate cuts that meet the constraints. `lowest` has the lowest score that each flags."""
    masks = [
        constraint.holds(steps.at_scores(lowest, of_all_rows=constraint.metric == FLAGGED))
        for constraint in steps.constraints
    ]
    return np.asarray(np.all(masks, axis=0))


def _unbroken_around(bins: ScoreBins, label: int, cut: float, is_good: Array) -> Array:
    """Return a mask of the steps that can be reached from `cut` without passing a step that is not good."""
    stricter = 1 + int(bins.ranking.scale.flags(bins.lowest[1:, label], cut).sum())
    upwards, downwards = is_good[:stricter][::-1], is_good[stricter:]
    return np.concatenate([np.logical_and.accumulate(upwards)[::-1], np.logical_and.accumulate(downwards)])


def _band_ends(bins: ScoreBins, label: int, cut: float, steps: Array) -> tuple[float, float]:
    """Return the lowest and the highest cut of a range that holds the tuned `cut` and the ascending `steps`."""
    if not len(steps):
        return cut, cut
    low = bins.cut_at(label, steps[-1])
    high = bins.cut_at(label, steps[0]) if steps[0] else float(bins.lowest[1, label])
    return min(low, cut), max(high, cut)
