"""What one more flag is worth, the best micro-F1, and which cuts the rows cannot tell from the best."""

from collections.abc import Callable

import numpy as np

from cutline.arrays import Array
from cutline.measures.counts import Counts
from cutline.tuning.goal_figures import Merit

BAND_Z = 2.0  # standard errors
NUDGE = 1e-3  # of a row, for a merit's slopes
SETTLED = 1e-13  # a rise in F1 that is only rounding


def best_micro_f1(best_counts: Callable[[float], Counts]) -> float:
    """Dinkelbach's iteration: at the best pooled F1, F, every label maximises (2 - F) TP - F FP on its own.

    `best_counts` gives the pooled counts when they all do so for some F.
    """
    level = 0.0
    while (reached := float(best_counts(level).f1)) > level + SETTLED:
        level = reached
    return reached


def slopes(merit: Merit, at: Counts) -> tuple[Array, Array]:
    """What one more hit adds to the merit, and what one more false flag takes from it."""
    here = merit(at)
    hit = merit(Counts(at.tp + NUDGE, at.fp, at.fn - NUDGE, at.tn))
    false_flag = merit(Counts(at.tp, at.fp + NUDGE, at.fn, at.tn - NUDGE))
    return np.maximum(hit - here, 0) / NUDGE, np.maximum(here - false_flag, 0) / NUDGE


def at_steps(counts: Counts, steps: Array) -> Counts:
    """From counts with steps on their first axis, one step for each place on the others."""
    return Counts(*(np.take_along_axis(part, steps[None], axis=0)[0] for part in counts))


def near_best(counts: Counts, merit: Merit, hit: Array, false_flag: Array) -> Array:
    """Which steps fall short of the best by no more than chance explains."""
    return np.asarray(errors_behind(counts, merit, hit, false_flag) <= BAND_Z)


def errors_behind(counts: Counts, merit: Merit, hit: Array, false_flag: Array) -> Array:
    """By how many standard errors each step, along the first axis, falls short of the best.

    Two cuts differ only in the cells between them, so their difference varies as those two Poisson counts do.
    `hit` and `false_flag` are the mean weight of a positive and of a negative.
    """
    values = merit(counts)
    best = at_steps(counts, values.argmax(axis=0))
    gain, loss = slopes(merit, best)
    hits, false_flags = counts.tp - best.tp, counts.fp - best.fp
    spread = np.sqrt(gain**2 * hit * (abs(hits) + hit) + loss**2 * false_flag * (abs(false_flags) + false_flag))
    along_the_slopes = loss * false_flags - gain * hits  # a ratio flattens far from its peak
    shortfall = np.maximum(values.max(axis=0) - values, along_the_slopes)
    return np.asarray(np.divide(shortfall, spread, out=np.where(shortfall > 0, np.inf, 0.0), where=spread > 0))


def nearest_among(allowed: Array, steps: Array) -> Array:
    """For each of `steps`, the nearest at which the mask `allowed` is true along its first axis."""
    distance = abs(np.arange(len(allowed)).reshape(-1, *[1] * steps.ndim) - steps)
    return np.asarray(np.where(allowed, distance, len(allowed)).argmin(axis=0))
