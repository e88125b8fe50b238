"""Exact searches over every observed score, and the band of cuts that the data cannot tell apart."""

from collections.abc import Sequence

import numpy as np

from cutline.arrays import Array
from cutline.core.counts import Counts
from cutline.core.ranking import LabelRanking, Sweep
from cutline.tuning.goal_figures import Merit

BAND_Z = 2.0  # standard errors


def best_micro_f1(options: Sequence[Counts], others: Counts) -> float:
    """The best pooled F1 when each label takes one of its `options`. `others` is already settled.

    Dinkelbach's iteration: at the optimum F, every label maximises (2 - F) TP - F FP on its own.
    """
    level = 0.0
    while True:
        taken = (one[int(((2 - level) * one.tp - level * one.fp).argmax())] for one in options)
        reached = float(sum(taken, others).f1)
        if reached <= level + 1e-13:
            return reached
        level = reached


def slopes(merit: Merit, at: Counts) -> tuple[float, float]:
    """What one more hit adds to the merit, and what one more false flag takes from it."""
    ahead = np.array([0.0, 1e-3, 0.0]), np.array([0.0, 0.0, 1e-3])
    here, hit, false_flag = merit(Counts.of(at.tp + ahead[0], at.fp + ahead[1], at.support, at.negatives))
    return max(float(hit - here), 0) * 1e3, max(float(here - false_flag), 0) * 1e3


def near_best(sweep: Sweep, merit: Merit, sizes: tuple[float, float] = (1.0, 1.0)) -> Array:
    """Which steps fall short of the best by no more than chance explains.

    Two cuts differ only in the cells between them, so their difference varies as those two Poisson counts do.
    `sizes` is the mean weight of a positive and of a negative.
    """
    counts = sweep.counts
    values = merit(counts)
    best = int(values.argmax())
    gain, loss = slopes(merit, counts[best])
    hit, false_flag = sizes
    hits, false_flags = counts.tp - counts.tp[best], counts.fp - counts.fp[best]
    spread = np.sqrt(gain**2 * hit * (abs(hits) + hit) + loss**2 * false_flag * (abs(false_flags) + false_flag))
    shortfall = np.maximum(
        values[best] - values, loss * false_flags - gain * hits
    )  # a ratio flattens far from its peak
    return np.asarray(shortfall <= BAND_Z * spread)


def span_of(label: LabelRanking, sweep: Sweep, chosen: Array) -> tuple[float, float]:
    """The lowest and the highest cut among the `chosen` steps."""
    steps = sweep.lowest[chosen]
    highest = steps[0] if np.isfinite(steps[0]) or len(sweep.lowest) == 1 else None
    return label.cut_under(steps[-1]), float(sweep.lowest[1]) if highest is None else label.cut_under(highest)
