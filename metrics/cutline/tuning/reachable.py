"""The nearest goal that a label can meet, for a label whose own goal is unmet.

The bounds are chosen by looking at the rows. A guarantee assumes that they were fixed beforehand, so a goal from this
module must be tuned without one.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.measures.counts import wilson
from cutline.measures.metrics import FLAGGED, PRECISION
from cutline.tuning.constraints import ConstrainedCuts
from cutline.tuning.goals import Constraint, Goal, parse_goal
from cutline.tuning.guarantees import moves_both_ways
from cutline.tuning.ranked_rows import RankedRows

# A precision is worth having only at a cut that finds this share of the positives, and at least this many of them.
LEAST_RECALL, LEAST_FOUND = 0.1, 10

# Bounds are rounded to these steps, in percent. The peak of a precision is partly noise, so its step is coarser.
PERCENT_STEP, PERCENT_STEP_AT_A_PEAK = 1, 5


class Reachable(NamedTuple):
    """A goal that some cut meets on the rows, and the values that its `metrics` have at the best such cut."""

    goal: Goal
    values: tuple[float, ...]


def reachable_goal(places: Sequence[RankedRows], label: int, goal: Goal) -> Reachable | None:
    """Return `goal` with its bounds loosened until a useful cut meets them, or None if no cut is of any use.

    `places` are the sets of rows in each of which the goal must be met, such as slices. The result's values are those
    of the place that set the loosest bounds. A bound that can be met stays as it is. In a conflict, a budget wins, and
    then the constraint that was written first.
    """
    found = None
    for rows in places:
        here = _loosened(rows, label, found.goal if found else goal)
        if here is None:
            return None
        found = found if found and found.goal.text == here.goal.text else here
    return found


def _loosened(rows: RankedRows, label: int, goal: Goal) -> Reachable | None:
    all_rows, floor = rows.for_a_budget(label, goal), float(rows.floors[label])
    steps = ConstrainedCuts(rows.ranking[label], goal.constraints, all_rows=all_rows, floor=floor)
    allowed = np.ones(len(steps.sweep.lowest), bool)
    loosened = {}
    for constraint in sorted(goal.constraints, key=lambda constraint: constraint.metric != FLAGGED):
        nearest = _nearest_constraint(steps, constraint, allowed)
        if nearest is None:
            return None
        allowed &= nearest.holds(steps.counts(constraint))
        loosened[constraint.text] = nearest.text
    text = " and ".join(loosened.get(part, part) for part in goal.text.split(" and "))
    step = np.flatnonzero(allowed)[0 if goal.constraints[0].asks_for_flags else -1]
    counts_of = {constraint.metric: steps.counts(constraint) for constraint in goal.constraints}
    others = steps.sweep.counts.with_negatives_times(steps.negative_factor)
    reachable = goal if text == goal.text else parse_goal(text)
    values = (float(metric.of(counts_of.get(metric, others)[step])) for metric in reachable.metrics)
    return Reachable(reachable, tuple(values))


def _nearest_constraint(steps: ConstrainedCuts, constraint: Constraint, allowed: Array) -> Constraint | None:
    """Return `constraint` with the nearest round bound that a useful one of the `allowed` steps meets, or else None."""
    counts = steps.counts(constraint)
    if constraint.metric.key == PRECISION.key:
        useful = allowed & _finds_enough(steps)
        allowed = useful if useful.any() else allowed
    if (allowed & constraint.holds(counts)).any():
        return constraint
    margins = constraint.margin(counts)
    if moves_both_ways(constraint):  # A peak among a few rows is luck, so prefer the step with the best evidence.
        margins = wilson(*constraint.share(steps.raw_counts(constraint)))[0]
    value = constraint.metric.of(counts)[np.where(allowed, margins, -np.inf).argmax()]
    bounds = _round_bounds(PERCENT_STEP_AT_A_PEAK if moves_both_ways(constraint) else PERCENT_STEP)
    bounds = bounds[bounds <= value][::-1] if constraint.at_least else bounds[bounds >= value]
    if not len(bounds):
        return None
    comparison = ">=" if constraint.at_least else "<="
    return replace(constraint, text=f"{constraint.metric.name}{comparison}{100 * bounds[0]:g}%", bound=float(bounds[0]))


def _round_bounds(percent_step: int) -> Array:
    """Return the ascending shares to which a bound may be rounded. They are finer than the step near 0 and 1."""
    digits = np.arange(1, 10)
    small = np.concatenate([digits / 10_000, digits / 1000, np.arange(1, percent_step) / 100])
    return np.concatenate([small, np.arange(percent_step, 100, percent_step) / 100, 1 - small[::-1]]).round(4)


def _finds_enough(steps: ConstrainedCuts) -> Array:
    """Return a mask of the steps that find enough positives to be useful. Of very few positives, half is enough."""
    positives = steps.label.positives
    count = len(positives.values)
    least_recall = max(LEAST_RECALL, min(LEAST_FOUND, math.ceil(count / 2)) / max(count, 1))
    return np.asarray(steps.sweep.counts.recall >= least_recall)
