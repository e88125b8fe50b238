"""The review cut: a second, lower cut. A score between the two cuts is sent to a person.

A review goal is tuned like any other goal, with every score above the lower cut counted as flagged. The exception is
`flagged<=`. In a review goal, it is a *budget* for the share of rows in the review queue, over all labels together.

To fill a budget, each *cell* (one row's score for one label) gets a *priority*, which is the pooled model's log-odds
that the cell is positive. The search finds the priority above which the queue just fits, and converts that priority
back to a cut for each label.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from cutline.arrays import Array
from cutline.measures.metrics import FLAGGED
from cutline.stats.joint_counts import can_count_rows
from cutline.stats.missing_truth import labels_with_unknown_truth
from cutline.stats.sample_size import effective_size
from cutline.tuning.goals import Constraint, Fixed, Goal
from cutline.tuning.ranked_rows import RankedRows

NO_REVIEW = Fixed("", np.nan, np.inf)  # a review cut is capped at the cut that flags, so this makes the two equal
TIE_BREAK = 1e-3  # this share of a score is added to its priority, so that a higher score always comes first
FAR = 1e3  # a priority curve extends this many times the range of the scores in both directions
HALVINGS = 60  # rounds of bisection, which reach about the precision of float64


def budget_of(goal: Goal) -> Constraint | None:
    """Return a review goal's tightest bound on the share of rows in the queue, or None if it has none."""
    budgets = (constraint for constraint in goal.constraints if constraint.metric == FLAGGED)
    return min(budgets, key=lambda budget: budget.bound, default=None)


def without_its_budget(goal: Goal) -> Goal:
    """Return a review goal without its budget. If nothing else remains, return a fixed cut that every score passes."""
    if budget_of(goal) is None:
        return goal
    rest = goal.with_constraints(constraint for constraint in goal.constraints if constraint.metric != FLAGGED)
    return rest if rest.constraints or rest.objective else Fixed(goal.text, np.nan, -np.inf)


def guaranteed_share(rows: RankedRows, bound: float, confidence: float) -> float | None:
    """Return the largest share of these rows that may be queued, if the budget `bound` must hold on new rows.

    Returns None if the rows are too few for any guarantee. The rows of one group are assumed fully correlated.
    """
    groups, trials = rows.dataset.group_of_row, rows.weight
    if groups is not None:
        trials = effective_size(np.bincount(groups if rows.mask is None else groups[rows.mask]))
    if bound in (0, 1):
        return bound
    if (1 - bound) ** trials > 1 - confidence:
        return None
    return min(float(np.floor(scipy.special.bdtrik(1 - confidence, trials, bound))) / trials, bound)


@dataclass(frozen=True, eq=False)
class ReviewQueue:
    """Fills a budget with the cells that are most likely to be true, whichever label they belong to.

    Attributes:
        all_rows: The rows whose model gives the priorities.
        rows: The rows that the budget is for: all of them, or one slice.
        labels: The labels that share the budget.
        flag_cuts: For each of those labels, the cut that flags. Cells above it need no review.
        lowest_cuts: For each of those labels, the lowest review cut that it may get.
    """

    all_rows: RankedRows
    rows: RankedRows
    labels: Array
    flag_cuts: Array
    lowest_cuts: Array

    def cuts(self, share: float) -> Array:
        """Return the labels' review cuts that queue at most this share of the rows."""
        find_priority = self._priority_from_rows if can_count_rows(self.rows.dataset) else self._priority_from_counts
        priority = find_priority(share)
        return np.minimum(self.lowest_cuts, self.flag_cuts) if priority == -np.inf else self._cuts_at(priority)

    @cached_property
    def _score_range(self) -> Array:
        """The lowest and the highest score, in log-odds."""
        dataset = self.all_rows.dataset
        ranges = [dataset.unweighted.ranking.score_range]
        for label in labels_with_unknown_truth(dataset).tolist():
            scores = dataset.cells(label).scores
            ranges += [(scores[scores > -np.inf].min(initial=ranges[0][0]), scores.max())]
        return dataset.scale.to_log_odds([np.min(ranges), np.max(ranges)])

    @cached_property
    def _curves(self) -> list[tuple[Array, Array]]:
        """For each label, a piecewise-linear map from score to priority, as two ascending arrays for `np.interp`.

        The first array holds scores, in log-odds, and the second holds their priorities.
        """
        width = float(np.ptp(self._score_range))
        ends = self._score_range.mean() + FAR * max(width, 1.0) * np.array([-1, 1])
        if len(self.labels) == 1 or not self.all_rows.ranking.positives.total.any():
            return [(ends, ends)] * len(self.labels)  # the score itself is the priority
        model, curves = self.all_rows.model, []
        for label in self.labels.tolist():
            length = max(model.bins.lengths[label], 1)
            scores = np.concatenate([ends[:1], model.bins.centres[:length, label][::-1], ends[1:]])
            log_odds = np.maximum.accumulate(model.log_odds[:length, label][::-1])
            curves.append((scores, np.pad(log_odds, 1, "edge") + TIE_BREAK * scores / max(width, 1e-300)))
        return curves

    def _cuts_at(self, priority: float) -> Array:
        """Return each label's review cut that queues the cells above this priority, within the label's limits."""
        scores = np.array([np.interp(priority, priorities, scores) for scores, priorities in self._curves])
        cuts = self.all_rows.ranking.scale.from_log_odds(scores)
        cuts = np.minimum(np.maximum(cuts, self.lowest_cuts), self.flag_cuts)
        return np.where(scores > self._score_range[1], self.flag_cuts, cuts)  # above every score, nothing is queued

    def _priority_from_rows(self, share: float) -> float:
        """Return the priority above which at most `share` of the rows are queued, or -inf if every candidate fits.

        A row's priority is the highest among its cells that could go to review.
        """
        dataset, scale, mask = self.rows.dataset, self.rows.dataset.scale, self.rows.mask
        best = np.full(dataset.rows, -np.inf)
        for label, high, low, curve in zip(self.labels, self.flag_cuts, self.lowest_cuts, self._curves, strict=True):
            cells = self.rows.cells(label)
            waiting = np.flatnonzero(scale.flags(cells.scores, low) & ~scale.flags(cells.scores, high))
            np.maximum.at(best, cells.rows[waiting], np.interp(scale.to_log_odds(cells.scores[waiting]), *curve))
        weights = dataset.row_weights()
        weights = np.ones(dataset.rows) if weights is None else weights
        if mask is not None:
            best, weights = best[mask], weights[mask]
        order = np.argsort(-best)
        fitting = int((weights[order].cumsum() / max(weights.sum(), 1e-300) <= share).sum())
        if fitting == len(order) or best[order[fitting]] == -np.inf:
            return -np.inf
        first_left_out = best[order[fitting]]
        last_queued = best[best > first_left_out].min(initial=first_left_out + 1)
        return float(first_left_out / 2 + last_queued / 2)

    def _priority_from_counts(self, share: float) -> float:
        """Return what `_priority_from_rows` does, for data that does not say which cells share a row.

        A summary does not, and neither do several labels that are each reweighted to a prevalence. Each queued cell
        then counts as one row, which can only overestimate the queue. The priority is found by bisection.
        """
        ranking = self.rows.ranking

        def flagged_share(cuts: Array) -> float:
            all_cuts = np.full(len(ranking), np.inf)
            all_cuts[self.labels] = cuts
            return float(ranking.counts(all_cuts).flagged_share.sum())

        most = share + flagged_share(self.flag_cuts)
        if flagged_share(np.minimum(self.lowest_cuts, self.flag_cuts)) <= most:
            return -np.inf
        low = min(priorities[0] for _, priorities in self._curves)
        high = max(priorities[-1] for _, priorities in self._curves)
        for _ in range(HALVINGS):
            middle = low / 2 + high / 2
            low, high = (low, middle) if flagged_share(self._cuts_at(middle)) <= most else (middle, high)
        return float(high)
