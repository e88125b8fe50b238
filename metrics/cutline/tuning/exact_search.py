"""Exact searches over every observed score, and the band of cuts that the data cannot tell apart."""

from collections.abc import Callable, Sequence

import numpy as np

from cutline.arrays import Array
from cutline.core.counts import Counts
from cutline.core.ranking import LabelRanking, Ranking, Sweep, distinct
from cutline.tuning.goals import Merit

BAND_Z = 2.0


def best_cut(label: LabelRanking, merit: Merit) -> float:
    """The in-sample optimum; of equals, the one that flags least."""
    sweep = label.sweep()
    return label.cut_under(sweep.lowest[merit(sweep.counts).argmax()])


def micro_steps(options: Sequence[Counts], others: Counts) -> tuple[list[int], float]:
    """Which of its `options` each label takes for the best pooled F1, and that F1. `others` is already settled.

    Dinkelbach's iteration: at the optimum F, every label maximises (2 - F) TP - F FP on its own.
    """
    level = 0.0
    while True:
        steps = [int(((2 - level) * one.tp - level * one.fp).argmax()) for one in options]
        reached = float(sum((one[step] for one, step in zip(options, steps, strict=True)), others).f1)
        if reached <= level + 1e-13:
            return steps, reached
        level = reached


def shared_cut(ranking: Ranking, labels: Array, merit: Callable[[Counts], Array], slack: float = 0.0) -> float:
    """The one cut for `labels` with the best `merit` of all labels' counts, or within `slack` of it.

    Branch and bound over every positive's score: between two cuts, nothing beats the hits of the lower
    with the false flags of the higher.
    """
    scores = np.append(distinct(np.sort(np.concatenate([ranking.positives[at].values for at in labels]))), np.inf)
    cuts = np.nextafter(scores, -np.inf).astype(np.float64)
    positives, negatives = ranking.positives, ranking.negatives
    batch = max(8, 2**20 // len(ranking))

    def measure(at: Array) -> Counts:
        limits = np.broadcast_to(cuts[at, None], (len(at), len(ranking)))
        return Counts.of(positives.above(limits), negatives.above(limits), positives.total, negatives.total)

    best, best_at = -np.inf, 0
    waiting = [(np.inf, 0, len(scores) - 1)]
    while waiting := sorted(gap for gap in waiting if gap[0] > best + slack):
        taken, waiting = waiting[-(batch // 8) :], waiting[: -(batch // 8)]
        at = np.concatenate([np.linspace(low, high, 8).round().astype(np.int64) for _, low, high in taken])
        counts = measure(at)
        values = merit(counts)
        best, best_at = max((best, best_at), *zip(values.tolist(), at.tolist(), strict=True))
        bounds = merit(Counts(counts.tp[:-1], counts.fp[1:], counts.fn[:-1], counts.tn[1:]))
        inside = np.flatnonzero((np.diff(at) > 1) & (np.arange(len(at) - 1) % 8 != 7))
        waiting += zip(bounds[inside].tolist(), at[inside].tolist(), at[inside + 1].tolist(), strict=True)
    return clear_of(ranking, labels, float(cuts[best_at]) if np.isfinite(scores[best_at]) else np.inf)


def clear_of(ranking: Ranking, labels: Array, cut: float) -> float:
    """A cut with the same decisions for all `labels`, clear of their scores."""
    below, above = zip(*(ranking[at].neighbours(cut) for at in labels), strict=True)
    return ranking.scale.between(max(below), min(above))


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
