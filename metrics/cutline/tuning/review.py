"""The second, lower cut, from which cells go to a person, and the budget for that queue."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import bdtrik

from cutline.arrays import Array
from cutline.stats.missing_truth import labels_with_unknown_truth
from cutline.tuning.goals import Constraint, Fixed, Goal
from cutline.tuning.ranked_rows import RankedRows

NO_REVIEW = Fixed("", np.nan, np.inf)  # a review cut is never above the one that flags, so this makes them equal
TIE_BREAK = 1e-3  # of a score's log-odds, added to its priority so that a higher score always comes first
FAR = 1e3  # times the range of the scores: where a priority's curve ends
HALVINGS = 60  # of the range of priorities, which is about as fine as float64


def budget_of(goal: Goal) -> Constraint | None:
    """In a review goal, `flagged<=` bounds the share of rows in the queue."""
    return min((floor for floor in goal.floors if floor.rate == "flagged"), key=lambda floor: floor.bound, default=None)


def without_its_budget(goal: Goal) -> Goal:
    """What the review cut is chosen for, before the budget raises it. With nothing else asked, it takes any score."""
    if budget_of(goal) is None:
        return goal
    floors = tuple(floor for floor in goal.floors if floor.rate != "flagged")
    return replace(goal, floors=floors) if floors or goal.merit else Fixed(goal.text, np.nan, -np.inf)


def promised_share(rows: RankedRows, bound: float, confidence: float) -> float | None:
    """The most of these rows that may be queued, for the bound to hold on new ones; None if they are too few.

    Rows of one group are counted as if they were copies.
    """
    groups, units = rows.dataset.group_of_row, rows.weight
    if groups is not None:
        sizes = np.bincount(groups if rows.mask is None else groups[rows.mask]).astype(np.float64)
        units = float(sizes.sum() ** 2 / max((sizes**2).sum(), 1))
    if bound in (0, 1):
        return bound
    if (1 - bound) ** units > 1 - confidence:
        return None
    return min(float(np.floor(bdtrik(1 - confidence, units, bound))) / units, bound)


@dataclass(frozen=True, eq=False)
class Queue:
    """Fills a budget of rows with the cells most likely to be true, whichever of `labels` they belong to.

    A cell may go in if it passes its label's `lowest` cut and not its `flagging` one. `ranked` are all the rows
    whose model says how likely that is, and `rows` those that the budget is for.
    """

    ranked: RankedRows
    rows: RankedRows
    labels: Array
    flagging: Array
    lowest: Array

    @cached_property
    def _ends(self) -> Array:
        """The lowest and the highest score, in log-odds."""
        dataset = self.ranked.dataset
        ranges = [dataset.unweighted.ranking.score_range]
        for label in labels_with_unknown_truth(dataset).tolist():
            scores = dataset.cells(label).scores
            ranges += [(scores[scores > -np.inf].min(initial=ranges[0][0]), scores.max())]
        return dataset.scale.to_log_odds([np.min(ranges), np.max(ranges)])

    @cached_property
    def _curves(self) -> list[tuple[Array, Array]]:
        """For each label, ascending knots: scores in log-odds, and their priority."""
        ranking = self.ranked.ranking
        ends = self._ends
        far = ends.mean() + FAR * max(float(np.ptp(ends)), 1.0) * np.array([-1, 1])
        if len(self.labels) == 1 or not ranking.positives.total.any():
            return [(far, far)] * len(self.labels)
        model, curves = self.ranked.model, []
        for label in self.labels.tolist():
            length = max(model.bins.lengths[label], 1)
            knots = np.concatenate([far[:1], model.bins.centres[:length, label][::-1], far[1:]])
            chances = np.maximum.accumulate(model.log_odds[:length, label][::-1])
            curves.append((knots, np.pad(chances, 1, "edge") + TIE_BREAK * knots / max(float(np.ptp(ends)), 1e-300)))
        return curves

    def _cuts_at(self, priority: float) -> Array:
        scale = self.ranked.ranking.scale
        cuts = np.array([np.interp(priority, own, knots) for knots, own in self._curves])
        raised = np.minimum(np.maximum(scale.from_log_odds(cuts), self.lowest), self.flagging)
        return np.where(cuts > self._ends[1], self.flagging, raised)  # past every score, the band is closed

    def cuts(self, share: float) -> Array:
        """The review cuts that queue at most this share of the rows."""
        priority = self._last_of_rows(share) if self.rows.dataset.has_rows else self._last_of_counts(share)
        return np.minimum(self.lowest, self.flagging) if priority == -np.inf else self._cuts_at(priority)

    def _last_of_rows(self, share: float) -> float:
        """The priority above which rows fit. A row has that of its best cell, and counts once."""
        dataset, scale = self.rows.dataset, self.rows.dataset.scale
        best = np.full(dataset.rows, -np.inf)
        for label, flagging, lowest, curve in zip(self.labels, self.flagging, self.lowest, self._curves, strict=True):
            cells = dataset.cells(label)
            between = scale.flags(cells.scores, lowest) & ~scale.flags(cells.scores, flagging)
            waiting = np.flatnonzero(between if self.rows.mask is None else between & self.rows.mask[cells.rows])
            np.maximum.at(best, cells.rows[waiting], np.interp(scale.to_log_odds(cells.scores[waiting]), *curve))
        weights = dataset.row_weights()
        weights = np.ones(dataset.rows) if weights is None else weights
        if self.rows.mask is not None:
            best, weights = best[self.rows.mask], weights[self.rows.mask]
        order = np.argsort(-best)
        fitting = int((weights[order].cumsum() / max(weights.sum(), 1e-300) <= share).sum())
        if fitting == len(order) or best[order[fitting]] == -np.inf:
            return -np.inf
        left_out = best[order[fitting]]
        return float(left_out / 2 + best[best > left_out].min(initial=left_out + 1) / 2)

    def _last_of_counts(self, share: float) -> float:
        """A summary cannot tell rows apart, so it takes no two cells to be in the same row."""
        ranking = self.rows.ranking

        def flagged(cuts: Array) -> float:
            every = np.full(len(ranking), np.inf)
            every[self.labels] = cuts
            return float(ranking.counts(every).flagged_share.sum())

        most = share + flagged(self.flagging)
        if flagged(np.minimum(self.lowest, self.flagging)) <= most:
            return -np.inf
        low, high = min(own[0] for _, own in self._curves), max(own[-1] for _, own in self._curves)
        return _least(lambda priority: flagged(self._cuts_at(priority)) <= most, low, high)


def _least(fits: Callable[[float], bool], low: float, high: float) -> float:
    for _ in range(HALVINGS):
        middle = low / 2 + high / 2
        low, high = (low, middle) if fits(middle) else (middle, high)
    return high
