"""Effective sample sizes: how many independent, equally weighted rows some weighted or grouped rows are worth.

The definitions are from Kish (1965). For the effective sample size of one particular metric, see
`intervals.CountsWithVariance.effective_trials`.
"""

import numpy as np

from cutline.arrays import Array
from cutline.measures.counts import Counts, outcome_of, ratio
from cutline.measures.metrics import Metric

# The variance between groups is itself an estimate. It tends to be too low in the very samples whose metric is too
# optimistic. So a guarantee uses an upper confidence bound of the variance, which is too low with this probability.
# `python -m benchmarks guarantees` tests the result.
VARIANCE_RISK = 0.1


def effective_size(weights: Array, groups: Array | None = None, repeats: Array | None = None) -> float:
    """Return Kish's effective sample size, or 0 if nothing has any weight.

    Args:
        weights: One weight for each row.
        groups: Each row's group, numbered from 0. The rows of a group count as copies of each other.
        repeats: For each weight, the number of rows that have it (by default 1). It cannot be used with `groups`.
    """
    units = np.asarray(weights, np.float64) if groups is None else np.bincount(groups, weights)
    totals = units if repeats is None else units * repeats
    return float(ratio(totals.sum() ** 2, (units * totals).sum()))


def design_effect(weights: Array, groups: Array | None = None) -> float:
    """Return the number of rows divided by their effective sample size, which is at least 1.

    It is the factor by which uneven weights and groups increase the variance of a mean.
    """
    size = effective_size(weights, groups)
    return max(len(weights) / size, 1.0) if size else 1.0


def measured_design_effect(metric: Metric, groups: Array, positive: Array, flagged: Array) -> float:
    """Estimate the factor by which grouping increases the variance of `metric`, a share such as precision.

    `design_effect` assumes that the rows of a group are copies of each other. This function instead measures how much
    the metric differs between groups. The result lies between 1 and the factor under that assumption. `groups`,
    `positive` and `flagged` have one value for each row.
    """
    cells = 4 * groups + outcome_of(flagged, positive)
    by_group = np.bincount(cells, minlength=4 * (int(groups.max(initial=0)) + 1)).reshape(-1, 4)
    return design_effect_of_units(metric, Counts(*by_group.T))


def design_effect_of_units(metric: Metric, by_unit: Counts) -> float:
    """Return `measured_design_effect`, given the four counts of each group, or of any other independent unit."""
    from scipy.special import gammaincinv  # reading a file imports this module, and must not wait for SciPy

    hits, trials = (part.astype(np.float64) for part in metric.fraction(by_unit))
    hits, trials = hits[trials > 0], trials[trials > 0]
    if not len(trials):
        return 1.0
    share, if_copies = hits.sum() / trials.sum(), float((trials**2).sum() / trials.sum())
    squares = (hits - share * trials) ** 2
    if len(trials) < 2 or not squares.any():
        return if_copies
    measured = squares.sum() / (share * (1 - share) * trials.sum()) * len(trials) / (len(trials) - 1)
    # Satterthwaite's degrees of freedom: a variance that comes mostly from a few groups is known only roughly.
    freedom = min(len(trials) - 1, 2 * effective_size(squares))
    upper_bound = measured * freedom / (2 * gammaincinv(freedom / 2, VARIANCE_RISK))
    return float(min(max(upper_bound, 1.0), if_copies))
