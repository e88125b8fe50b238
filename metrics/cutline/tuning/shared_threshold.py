"""The search for one cut that many labels share.

It is exact on the tuning rows. Without constraints, a best cut lies just under some positive's score, and branch and
bound finds it without counting at every one. With constraints, only the cuts at which the most labels meet them are
candidates.
"""

import math
from collections.abc import Mapping

import numpy as np

from cutline.arrays import Array
from cutline.measures.counts import Counts
from cutline.measures.metrics import RECALL, Formula
from cutline.measures.ranking import Ranking, distinct
from cutline.rule.scale import floored
from cutline.tuning.constraints import ConstrainedCuts
from cutline.tuning.goals import Goal
from cutline.tuning.unmet_notes import explain_unmet

PROBES = 8  # branch and bound evaluates this many evenly spaced cuts in each range that it explores
CELLS_AT_ONCE = 2**20  # the most cuts x labels that are counted in one pass, which limits memory


def candidate_cuts(ranking: Ranking, labels: Array) -> Array:
    """Return, in ascending order, a cut just under each positive of these labels, and one that flags nothing."""
    scores = distinct(np.sort(np.concatenate([ranking.positives[label].values for label in labels])))
    return np.append(np.nextafter(scores, -np.inf).astype(np.float64), np.inf)


def best_of(ranking: Ranking, cuts: Array, objective: Formula, tolerance: float = 0.0) -> float:
    """Return the one of the ascending `cuts` that maximises the objective, or comes within `tolerance` of that.

    `objective` turns counts (cuts x labels) into one value for each cut. The search is branch and bound. No cut in a
    range has more true positives than the lowest cut, or fewer false positives than the highest. The objective of these
    two counts is thus an upper bound, and a range is skipped if its bound cannot beat the best value so far.
    """
    positives, negatives = ranking.positives, ranking.negatives
    ranges_at_once = max(1, CELLS_AT_ONCE // len(ranking) // PROBES)
    best, best_index = -np.inf, 0
    open_ranges = [(np.inf, 0, len(cuts) - 1)]  # the bound, the first index and the last
    while open_ranges := sorted(entry for entry in open_ranges if entry[0] > best + tolerance):
        taken, open_ranges = open_ranges[-ranges_at_once:], open_ranges[:-ranges_at_once]
        probes = np.concatenate([np.linspace(low, high, PROBES).round().astype(np.int64) for _, low, high in taken])
        limits = np.broadcast_to(cuts[probes, None], (len(probes), len(ranking)))
        counts = Counts.of(positives.above(limits), negatives.above(limits), positives.total, negatives.total)
        best, best_index = max((best, best_index), *zip(objective(counts).tolist(), probes.tolist(), strict=True))
        bounds = objective(Counts(counts.tp[:-1], counts.fp[1:], counts.fn[:-1], counts.tn[1:]))
        is_in_one_range = np.arange(len(probes) - 1) % PROBES != PROBES - 1
        gaps = np.flatnonzero((np.diff(probes) > 1) & is_in_one_range)
        open_ranges += zip(bounds[gaps].tolist(), probes[gaps].tolist(), probes[gaps + 1].tolist(), strict=True)
    return float(cuts[best_index])


def clear_of_scores(ranking: Ranking, labels: Array, cut: float) -> float:
    """Return a cut that makes the same decisions as `cut` for all `labels`, well between their nearest scores."""
    below, above = -math.inf, math.inf
    for side in (ranking.positives, ranking.negatives):
        start, stop = side.start[labels], side.stop[labels]
        limit = floored(np.array(cut), side.values.dtype)
        unflagged = [
            side.values[first:end].searchsorted(limit, "right") for first, end in zip(start, stop, strict=True)
        ]
        first_flagged = start + unflagged
        below = max(below, float(side.values[first_flagged[first_flagged > start] - 1].max(initial=-np.inf)))
        above = min(above, float(side.values[first_flagged[first_flagged < stop]].min(initial=np.inf)))
    return ranking.scale.between(below, above)


class SharedConstraints:
    """Finds the shared cuts at which the labels meet one goal's constraints.

    `steps` maps each label to its `ConstrainedCuts`, which must be built with `every_cut=True`.
    """

    def __init__(self, goal: Goal, steps: Mapping[int, ConstrainedCuts]) -> None:
        self.goal, self.steps = goal, steps
        self.ranges = {label: _allowed_ranges(label_steps) for label, label_steps in steps.items()}

    def meeting_most(self, cuts: Array) -> Array:
        """Return the ascending cuts at which the most labels meet the constraints.

        The candidates are `cuts` and the ends of each label's allowed ranges. If no label can meet the constraints, the
        result is a single cut that flags everything or nothing.
        """
        ends = np.concatenate([[-np.inf], *self.ranges.values()])
        cuts = np.unique(np.concatenate([cuts, ends[ends < np.inf]]))
        labels_met = np.zeros(len(cuts), np.int64)
        for ranges in self.ranges.values():
            labels_met += _is_inside(ranges, cuts)
        if not labels_met.any():
            return np.array([-math.inf if self.goal.constraints[0].asks_for_flags else math.inf])
        return np.asarray(cuts[labels_met == labels_met.max()])

    def best_trade_off(self, cuts: Array) -> float:
        """Return the best of the ascending `cuts` for a goal that has constraints but no objective.

        As in `ConstrainedCuts.best_trade_off`, it has the best value of the metric that the first constraint gives up.
        Here that metric is computed on all labels' counts added together.
        """
        first = self.goal.constraints[0]
        if first.metric != RECALL:
            return float(cuts[-1 if first.asks_for_flags else 0])
        labels = (steps.label for steps in self.steps.values())
        counts = (Counts.of(label.positives.above(cuts), label.negatives.above(cuts), 0, 0) for label in labels)
        return float(cuts[sum(counts, next(counts)).precision.argmax()])

    def unmet(self, cut: float, explain: bool) -> dict[int, str]:
        """Return a note for each label that misses the goal at `cut`. It says why only if `explain` is true."""
        conflict = f"No shared threshold meets {self.goal.text} for this label and the others. Give it its own."
        return {
            label: conflict if len(ranges) or not explain else explain_unmet(self.steps[label], uses_fallback=False)
            for label, ranges in self.ranges.items()
            if not _is_inside(ranges, cut)
        }


def _allowed_ranges(steps: ConstrainedCuts) -> Array:
    """Return the ranges of cuts that meet a label's constraints, as ascending ends: from, to, from, to and so on."""
    changes = np.flatnonzero(np.diff(steps.meeting_all(steps.constraints), prepend=False, append=False))
    return np.append(steps.sweep.lowest.astype(np.float64), steps.floor)[changes][::-1]


def _is_inside(ranges: Array, cuts: Array | float) -> Array:
    """Return a mask of the `cuts` that lie in one of the `ranges`, which come from `_allowed_ranges`."""
    finite_cuts = np.minimum(cuts, np.finfo(np.float64).max)
    return np.asarray(ranges.searchsorted(finite_cuts, side="right") % 2 == 1)
