"""One cut for many labels."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from cutline.arrays import Array
from cutline.measures.counts import Counts
from cutline.measures.ranking import Ranking, distinct
from cutline.rule.scale import floored
from cutline.tuning.constraints import ConstrainedCuts
from cutline.tuning.goals import Goal
from cutline.tuning.unmet import shortfall

PROBES = 8  # cuts measured in each gap that is opened
CELLS_AT_ONCE = 2**20  # cuts x labels


def under_each_positive(ranking: Ranking, labels: Array) -> Array:
    """Ascending: the cuts among which a best one must lie, with one that flags nothing."""
    scores = distinct(np.sort(np.concatenate([ranking.positives[at].values for at in labels])))
    return np.append(np.nextafter(scores, -np.inf).astype(np.float64), np.inf)


def best_of(ranking: Ranking, cuts: Array, merit: Callable[[Counts], Array], slack: float = 0.0) -> float:
    """The one of the ascending `cuts` with the best `merit` of all labels' counts, or within `slack` of it.

    Branch and bound: between two cuts, nothing beats the hits of the lower with the false flags of the higher.
    """
    positives, negatives = ranking.positives, ranking.negatives
    gaps_at_once = max(1, CELLS_AT_ONCE // len(ranking) // PROBES)

    def measure(at: Array) -> Counts:
        limits = np.broadcast_to(cuts[at, None], (len(at), len(ranking)))
        return Counts.of(positives.above(limits), negatives.above(limits), positives.total, negatives.total)

    best, best_at = -np.inf, 0
    waiting = [(np.inf, 0, len(cuts) - 1)]
    while waiting := sorted(gap for gap in waiting if gap[0] > best + slack):
        taken, waiting = waiting[-gaps_at_once:], waiting[:-gaps_at_once]
        at = np.concatenate([np.linspace(low, high, PROBES).round().astype(np.int64) for _, low, high in taken])
        counts = measure(at)
        best, best_at = max((best, best_at), *zip(merit(counts).tolist(), at.tolist(), strict=True))
        bounds = merit(Counts(counts.tp[:-1], counts.fp[1:], counts.fn[:-1], counts.tn[1:]))
        inside = np.flatnonzero((np.diff(at) > 1) & (np.arange(len(at) - 1) % PROBES != PROBES - 1))
        waiting += zip(bounds[inside].tolist(), at[inside].tolist(), at[inside + 1].tolist(), strict=True)
    return float(cuts[best_at])


def clear_of(ranking: Ranking, labels: Array, cut: float) -> float:
    """A cut with the same decisions for all `labels`, clear of their scores."""
    below, above = -math.inf, math.inf
    for side in (ranking.positives, ranking.negatives):
        start, stop = side.start[labels], side.stop[labels]
        limit = floored(np.array(cut), side.values.dtype)
        at = start + [
            side.values[first:last].searchsorted(limit, "right") for first, last in zip(start, stop, strict=True)
        ]
        below = max(below, float(side.values[at[at > start] - 1].max(initial=-np.inf)))
        above = min(above, float(side.values[at[at < stop]].min(initial=np.inf)))
    return ranking.scale.between(below, above)


class SharedFloors:
    """Which cuts meet one goal's floors for which labels. `steps` hold `every_cut`."""

    def __init__(self, goal: Goal, steps: Mapping[int, ConstrainedCuts]) -> None:
        self.goal, self.steps = goal, steps
        self.ranges = {at: self._ranges(one) for at, one in steps.items()}

    @staticmethod
    def _ranges(steps: ConstrainedCuts) -> Array:
        """The ends of the allowed ranges of cuts, ascending: [from, to) in turn."""
        edges = np.flatnonzero(np.diff(steps.meeting_all(steps.floors), prepend=False, append=False))
        return np.append(steps.sweep.lowest.astype(np.float64), -np.inf)[edges][::-1]

    def meeting_most(self, cuts: Array) -> Array:
        """Of `cuts` and the ranges' own ends, those under which the most labels meet the floors."""
        ends = np.concatenate([[-np.inf], *self.ranges.values()])
        cuts = np.unique(np.concatenate([cuts, ends[ends < np.inf]]))
        finite, met = np.minimum(cuts, np.finfo(np.float64).max), np.zeros(len(cuts), np.int64)
        for edges in self.ranges.values():
            met += edges.searchsorted(finite, side="right") % 2
        if not met.any():
            return np.array([-math.inf if self.goal.floors[0].asks_for_flags else math.inf])
        return np.asarray(cuts[met == met.max()])

    def least_given_up(self, cuts: Array) -> float:
        """As `ConstrainedCuts.least_given_up`, for all the labels' cells together."""
        first = self.goal.floors[0]
        if not first.asks_for_flags or first.word != "recall":
            return float(cuts[-1 if first.asks_for_flags else 0])
        each = (steps.label for steps in self.steps.values())
        counts = (Counts.of(one.positives.above(cuts), one.negatives.above(cuts), 0, 0) for one in each)
        return float(cuts[sum(counts, next(counts)).precision.argmax()])

    def faults(self, cut: float) -> dict[int, str]:
        alone = f"No one threshold meets {self.goal.text} for it and the others. Give it its own."
        cut = min(cut, float(np.finfo(np.float64).max))
        return {
            at: alone if len(edges) else shortfall(self.steps[at], falls_back=False)
            for at, edges in self.ranges.items()
            if not edges.searchsorted(cut, side="right") % 2
        }
