"""How many more labelled rows it would take to guarantee constraints that so far hold only on the tuning rows.

The counts at each cut are projected onto a larger sample that includes these rows, and the guarantee's own tests are
run on the projection. The best cut of a sample usually looks better than it is, so the new rows are expected to do
worse than these. The allowance is set by simulation, so that the number is enough at least about half of the time.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.measures.counts import Counts, ratio, wilson
from cutline.tuning import guarantees
from cutline.tuning.goals import Constraint

MOST_GROWTH = 1e6  # no answer asks for more than this many times the present rows
CAUTION = 2.0  # new rows are expected to do this many standard errors worse than these,
# but to lose at most this share of the margin by which these meet the constraint. The first is for a bound of 0, and
# the second for a bound of 1. A few lucky rows clear a low bound by a wide margin.
MOST_OF_THE_MARGIN = (0.8, 0.4)
MOST_STEPS = 150  # of the candidate cuts, about this many are projected
PRECISE_ENOUGH = 1.0005  # the search ends when the growth is known to within this factor


class Evidence(NamedTuple):
    """A constraint, the unweighted counts that it is tested on at each candidate cut, and their design effect."""

    constraint: Constraint
    counts: Counts
    design_effect: float


def growth_needed(evidence: Sequence[Evidence], confidence: float, negative_factor: float) -> float | None:
    """Return by what factor the rows must grow until one cut guarantees every constraint, or None if none would."""
    steps, luck = _thinned(evidence), share_of_luck(evidence)
    evidence = [part._replace(counts=part.counts[steps]) for part in evidence]
    new_rows = [_expected_of_new_rows(part, negative_factor, luck) for part in evidence]

    def is_enough(growth: float) -> bool:
        passed = np.ones(len(steps), bool)
        for (constraint, counts, effect), new in zip(evidence, new_rows, strict=True):
            grown = Counts(*(now + (growth - 1) * more for now, more in zip(counts, new, strict=True)))
            passed &= guarantees.guaranteed_steps(constraint, grown, confidence, negative_factor, effect)
        return bool(passed.any())

    high = next((growth for growth in np.geomspace(2, MOST_GROWTH, 12).tolist() if is_enough(growth)), None)
    if high is None:
        return None
    low = 1.0
    while high > low * PRECISE_ENOUGH:
        middle = (low * high) ** 0.5
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return float(high)


def share_of_luck(evidence: Sequence[Evidence]) -> float:
    """Return how much of the caution applies, from 0 to 1. It depends on how freely the best cut is chosen.

    The peak of a precision may lie anywhere. Opposing constraints leave a narrow range. For recall alone, the best cut
    is always the lowest.
    """
    constraints = [part.constraint for part in evidence]
    if len({constraint.asks_for_flags for constraint in constraints}) > 1:
        return 0.5
    return float(any(map(guarantees.moves_both_ways, constraints)))


def _thinned(evidence: Sequence[Evidence]) -> Array:
    """Return the ascending indices of the cuts to project. They are densest at the ends, where few trials decide."""
    count = len(evidence[0].counts.tp)
    if count <= MOST_STEPS:
        return np.arange(count)
    from_an_end = np.geomspace(1, count, MOST_STEPS // 3).astype(np.int64) - 1
    evenly = np.linspace(0, count - 1, MOST_STEPS // 3).astype(np.int64)
    return np.unique(np.concatenate([from_an_end, count - 1 - from_an_end, evenly]))


def _expected_of_new_rows(evidence: Evidence, negative_factor: float, luck: float) -> Counts:
    """Return the counts to expect of as many rows again, in which some of the successes have become failures."""
    constraint, counts, effect = evidence
    if not luck:
        return counts
    successes, trials, _ = constraint.successes(counts)
    share, required = ratio(successes, trials), guarantees.required_share(constraint, negative_factor)
    most_lost = (share - required) * np.interp(required, (0, 1), MOST_OF_THE_MARGIN)
    lower_bound = wilson(successes / effect, trials / effect, CAUTION)[0]
    lost = luck * trials * np.minimum(share - lower_bound, most_lost).clip(0)
    tp, fp, fn, tn = counts
    return {
        "precision": Counts(tp - lost, fp + lost, fn, tn),
        "recall": Counts(tp - lost, fp, fn + lost, tn),
        "npv": Counts(tp, fp, fn + lost, tn - lost),
    }.get(constraint.metric.formula_key, Counts(tp, fp + lost, fn, tn - lost))
