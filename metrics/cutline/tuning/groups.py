"""How much less than so many independent rows a promise may count on, when rows come in groups."""

import numpy as np
from scipy.special import gammaincinv

from cutline.arrays import Array
from cutline.measures.counts import Counts
from cutline.tuning.goals import Constraint

# The groups' variance is itself estimated, and comes out low just when the rows look better than they are.
# So a promise uses an upper bound of it, which is too low this often. `python -m benchmarks promises` tests the result.
VARIANCE_RISK = 0.1


def design_effect(floor: Constraint, groups: Array, positive: Array, flagged: Array) -> float:
    """How many of these cells are worth one independent trial of the floor's share (Kish 1965).

    It lies between 1 and what it would be if the rows of a group were copies of each other.
    """
    outcome = 2 * ~flagged + ~positive
    table = np.bincount(4 * groups + outcome, minlength=4 * (int(groups.max(initial=0)) + 1)).reshape(-1, 4)
    hits, trials = (part.astype(np.float64) for part in floor.share(Counts(*table.T)))
    hits, trials = hits[trials > 0], trials[trials > 0]
    if not len(trials):
        return 1.0
    share, if_copies = hits.sum() / trials.sum(), float((trials**2).sum() / trials.sum())
    squares = (hits - share * trials) ** 2
    if len(trials) < 2 or not squares.any():
        return if_copies
    measured = squares.sum() / (share * (1 - share) * trials.sum()) * len(trials) / (len(trials) - 1)
    # Satterthwaite's degrees of freedom: a variance that rests on a few groups is known only roughly.
    freedom = min(len(trials) - 1, 2 * squares.sum() ** 2 / (squares**2).sum())
    at_most = measured * freedom / (2 * gammaincinv(freedom / 2, VARIANCE_RISK))
    return float(min(max(at_most, 1.0), if_copies))
