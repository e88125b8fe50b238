"""Guarantees: which cuts meet a constraint on new rows too, with a stated confidence.

A constraint is restated as "at least this share of these trials succeed", and each cut gets a binomial test of that.
How the tests are combined depends on the metric:

- Recall, specificity, the false-positive rate and the flagged share only ever move one way as the cut falls. Taking
  the last cut that passes is then a bound on an order statistic (Tong, Feng and Li 2018), and needs no correction.
- Precision and NPV can move both ways, so some cut may pass by luck. Their tests run in a fixed sequence, which stops
  at the first failure (Learn then Test, Angelopoulos et al. 2021). Three such sequences share the risk.

Two adjustments are approximate. Rows in groups count as fewer trials, by their design effect (the number
of rows that are worth one independent row). If the user gives a prevalence, the required share is converted to the
class balance of the tuning rows. `negative_factor` is the weight of a negative that gives that prevalence, or else 1.
"""

import math
from typing import TypeVar

import numpy as np

from cutline.arrays import Array
from cutline.measures.counts import Counts
from cutline.stats.significance import binomial_tail
from cutline.tuning.goals import Constraint

SEQUENCES = 3
# Where the sequences of tests start, in multiples of the fewest trials that could pass a test.
FIRST_START = 1.5  # the first sequence starts above 1, so that one early mistake does not end it
LAST_START = 8  # the last sequence starts here, or later if there are many rows

Factor = TypeVar("Factor", float, Array)


def moves_both_ways(constraint: Constraint) -> bool:
    """Return whether the constraint's metric may rise or fall as the cut falls. Precision and NPV do."""
    return constraint.metric.truth_needed in ("flagged", "unflagged")


def with_odds_times(share: float, factor: Factor) -> Factor:
    """Return the share whose odds are `factor` times those of `share`."""
    return share * factor / (share * factor + 1 - share)


def odds_factor(constraint: Constraint, negative_factor: Factor) -> Factor:
    """Return the factor that converts a metric's odds at the user's prevalence to its odds on the tuning rows.

    The odds of a share p are p / (1 - p). The factor is 1 except for precision and NPV.
    """
    factors = {"precision": negative_factor, "npv": 1 / negative_factor}
    return factors.get(constraint.metric.key, negative_factor**0)


def required_share(constraint: Constraint, negative_factor: Factor) -> Factor:
    """Return the share of trials that must succeed on the tuning rows, to meet the bound at the user's prevalence."""
    share = constraint.bound if constraint.at_least else 1 - constraint.bound
    return with_odds_times(share, odds_factor(constraint, negative_factor))


def risk_of_one_test(constraint: Constraint, confidence: float) -> float:
    """Return the significance level of one test: 1 - confidence, divided among the sequences if there are several."""
    return (1 - confidence) / (SEQUENCES if moves_both_ways(constraint) else 1)


def fewest_trials(constraint: Constraint, confidence: float, negative_factor: float = 1.0) -> float:
    """Return the number of independent trials below which there is no guarantee, even if all of them succeed."""
    share = required_share(constraint, negative_factor)
    if not 0 < share < 1:
        return math.inf if share else 0.0
    fewest = math.log(risk_of_one_test(constraint, confidence)) / math.log(share)
    return fewest * (FIRST_START if moves_both_ways(constraint) else 1)


def p_values_of(constraint: Constraint, counts: Counts, negative_factor: float, design_effect: float) -> Array:
    """Return the p-value of each cut's own binomial test. A small one is evidence that the constraint holds there."""
    successes, trials, _ = constraint.successes(counts)
    successes, trials = successes / design_effect, trials / design_effect
    share = required_share(constraint, negative_factor)
    if not 0 < share < 1:
        return np.full(len(trials), float(share != 0))
    p_values, may_pass = np.ones(len(trials)), successes >= share * trials  # the others need no slow test
    p_values[may_pass] = binomial_tail(successes[may_pass], trials[may_pass], share)
    return p_values


def guaranteed_steps(
    constraint: Constraint, counts: Counts, confidence: float, negative_factor: float, design_effect: float
) -> Array:
    """Return a mask of the candidate cuts (steps) at which the constraint is guaranteed.

    `counts` holds the unweighted counts at each cut, from the highest cut down. Every `design_effect` rows count as one
    independent trial.
    """
    p_values = p_values_of(constraint, counts, negative_factor, design_effect)
    if not moves_both_ways(constraint) or not 0 < required_share(constraint, negative_factor) < 1:
        return np.asarray(p_values <= 1 - confidence)
    trials = constraint.share(counts)[1] / design_effect
    by_trials = slice(None, None, -1 if constraint.asks_for_flags else 1)
    first, rows = fewest_trials(constraint, confidence, negative_factor), float(counts.total[0]) / design_effect
    if not constraint.asks_for_flags:  # under a joint goal, other labels may flag rows before the first step
        trials = trials - trials[0]
    return _test_in_sequence(p_values[by_trials], trials[by_trials], first, rows, 1 - confidence)[by_trials]


def _test_in_sequence(p_values: Array, trials: Array, first: float, rows: float, risk: float) -> Array:
    """Run the fixed-sequence tests, and return a mask of the cuts that pass.

    Each sequence begins at its own starting cut, and accepts cuts in order until a test fails. The starts depend only
    on the number of trials, never on the truth. Each sequence gets an equal share of the `risk`. A sequence that
    reaches the next start without a failure adds its share to the next sequence.

    Args:
        p_values, trials: One entry for each cut, ordered so that `trials` ascends.
        first: The number of trials at which the first sequence starts.
        rows: The effective number of rows, which sets how late the last sequence starts.
        risk: The allowed probability of any false guarantee, which is 1 - confidence.
    """
    fewest = first / FIRST_START
    last = max(LAST_START * fewest, math.sqrt(fewest * rows) / 2)
    sizes = [math.ceil(first * (last / first) ** (index / (SEQUENCES - 1))) for index in range(SEQUENCES)]
    starts = trials.searchsorted(sizes).tolist()
    passed, available_risk = np.zeros(len(trials), bool), 0.0
    for start, stop in zip(starts, [*starts[1:], len(passed)], strict=True):
        available_risk += risk / SEQUENCES
        passed[start:stop] = np.logical_and.accumulate(p_values[start:stop] <= available_risk)
        if not passed[start:stop].all():
            available_risk = 0.0
    return passed
