"""A label's band: the range of thresholds that do about as well as the tuned one, given the noise in the tuning rows.

If the goal has an objective, the band covers the cuts that meet any constraints and whose objective is within two
standard errors of the best value. If the goal has only constraints, the band covers the cuts at which the rows cannot
show whether a constraint is met, because the bound lies inside the metric's 95% interval.
"""

import numpy as np

from cutline.arrays import Array
from cutline.measures.counts import wilson
from cutline.measures.metrics import FLAGGED
from cutline.tuning.bins import ScoreBins
from cutline.tuning.constraints import ConstrainedCuts
from cutline.tuning.guarantees import odds_factor, with_odds_times
from cutline.tuning.search import CutSearch

BAND_STEPS = 600  # about this many candidate cuts are tried for each label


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
        near_best = None if goal.optimised is None else bins.near_best(search.objective(goal))
        for label in labels.tolist():
            if label in search.unmet or not bins.counts.tp[-1, label] > 0:
                continue
            if near_best is None:
                in_band = _near_a_bound(search.steps(label), bins.lowest[:, label])
            elif goal.constraints:
                in_band = near_best[:, label] & goal.met(search.steps(label).at_scores(bins.lowest[:, label]))
            else:
                in_band = near_best[:, label]
            found[label] = _band_ends(search, bins, label, np.flatnonzero(in_band & bins.is_real[:, label]))
    return found


def _near_a_bound(steps: ConstrainedCuts, lowest: Array) -> Array:
    """Return a mask of the candidate cuts at which some constraint's bound is inside the metric's 95% interval.

    `lowest` describes the candidates of one label: for each, it holds the lowest score that is flagged.
    """
    is_near = np.zeros(len(lowest), bool)
    for constraint in steps.constraints:
        is_budget = constraint.metric == FLAGGED
        counts = steps.at_scores(lowest, of_all_rows=is_budget)
        counts = counts.with_negatives_times(1 if is_budget else 1 / steps.negative_factor)
        low, high = wilson(*constraint.share(counts))
        bound = with_odds_times(constraint.bound, odds_factor(constraint, steps.negative_factor))
        is_near |= (low <= bound) & (bound <= high)
    return is_near


def _band_ends(search: CutSearch, bins: ScoreBins, label: int, steps: Array) -> tuple[float, float]:
    """Return the lowest and the highest cut of one label's band.

    `steps` holds the ascending indices of the candidate cuts in `bins` that belong to the band. The range is widened to
    include the tuned cut, unless all labels share one threshold. If `steps` is empty, both ends are the tuned cut.
    """
    cut = float(search.cuts[label])
    if not len(steps):
        return cut, cut
    low = bins.cut_at(label, steps[-1])
    high = bins.cut_at(label, steps[0]) if steps[0] else float(bins.lowest[1, label])
    return (low, high) if search.plan.shared else (min(low, cut), max(high, cut))
