"""Guarantees: which cuts meet a constraint on new rows too, with a stated confidence.

A constraint is restated as "at least this share of these trials succeed", and each cut gets a binomial test of that.
How the tests are combined depends on the metric:

- Recall, specificity, the false-positive rate and the flagged share only ever move one way as the cut falls. Taking
  the last cut that passes is then a bound on an order statistic (Tong, Feng and Li 2018), and needs no correction.
- Precision and NPV can move both ways, so some cut may pass by luck. Their tests run in a fixed sequence, which stops
  at the first failure (Learn then Test, Angelopoulos et al. 2021). Three such sequences share the risk.

Two adjustments are approximate. Rows in groups count as fewer trials, by their design effect. Under a stated
prevalence, the required share is converted to the class balance of the rows that were counted.
"""

import math
from typing import TypeVar

import numpy as np

from cutline.arrays import Array
from cutline.measures.counts import Counts
from cutline.stats.significance import binomial_tail
from cutline.tuning.goals import Constraint

SEQUENCES = 3
FIRST_START = 1.5  # times the fewest trials that could pass, so that one early mistake does not end the sequence
LAST_START = 8  # the last sequence starts at no fewer than this many times those trials

Factor = TypeVar("Factor", float, Array)


def moves_both_ways(constraint: Constraint) -> bool:
    """Return whether the constraint's metric may rise or fall as the cut falls. Precision and NPV do."""
    return constraint.metric.truth_needed in ("flagged", "unflagged")


def with_odds_times(share: float, factor: Factor) -> Factor:
    """Return the share whose odds are `factor` times those of `share`."""
    return share * factor / (share * factor + 1 - share)


def odds_factor(constraint: Constraint, negative_factor: Factor) -> Factor:
    """Return the metric's odds on the counted rows, divided by its odds at the stated prevalence."""
    factors = {"precision": negative_factor, "npv": 1 / negative_factor}
    return factors.get(constraint.metric.key, negative_factor**0)


def required_share(constraint: Constraint, negative_factor: Factor) -> Factor:
    """Return the share of counted trials that must succeed, for the constraint to hold at the stated prevalence."""
    share = constraint.bound if constraint.at_least else 1 - constraint.bound
    return with_odds_times(share, odds_factor(constraint, negative_factor))


def risk_of_one_test(constraint: Constraint, confidence: float) -> float:
    """Return the p-value that one test must reach."""
    return (1 - confidence) / (SEQUENCES if moves_both_ways(constraint) else 1)


def fewest_trials(constraint: Constraint, confidence: float, negative_factor: float = 1.0) -> float:
    """Return the number of independent trials below which there is no guarantee, even if all of them succeed."""
    share = required_share(constraint, negative_factor)
    if not 0 < share < 1:
        return math.inf if share else 0.0
    fewest = math.log(risk_of_one_test(constraint, confidence)) / math.log(share)
    return fewest * (FIRST_START if moves_both_ways(constraint) else 1)


def guaranteed_steps(
    constraint: Constraint, counts: Counts, confidence: float, negative_factor: float, design_effect: float
) -> Array:
    """Return a mask of the steps at which the constraint is guaranteed.

    `counts` holds unweighted counts for each step, from the top score down. `design_effect` rows make one trial.
    """
    successes, trials, _ = constraint.successes(counts)
    successes, trials = successes / design_effect, trials / design_effect
    share = required_share(constraint, negative_factor)
    if not 0 < share < 1:
        return np.full(len(trials), share == 0)
    p_values = binomial_tail(successes, trials, share)
    if not moves_both_ways(constraint):
        return np.asarray(p_values <= 1 - confidence)
    by_trials = slice(None, None, -1 if constraint.asks_for_flags else 1)
    first, rows = fewest_trials(constraint, confidence, negative_factor), float(counts.total[0]) / design_effect
    return _test_in_sequence(p_values[by_trials], trials[by_trials], first, rows, 1 - confidence)[by_trials]


def _test_in_sequence(p_values: Array, trials: Array, first: float, rows: float, risk: float) -> Array:
    """From each start, accept steps until a test fails. Return the mask of accepted steps.

    `trials` must ascend. The starts depend only on the number of trials, never on the truth. Each start has an equal
    share of the `risk`, and a sequence that reaches the next start passes its share on.
    """
    fewest = first / FIRST_START
    last = max(LAST_START * fewest, math.sqrt(fewest * rows) / 2)
    starts = trials.searchsorted(np.ceil(np.geomspace(first, last, SEQUENCES))).tolist()
    passed, available_risk = np.zeros(len(trials), bool), 0.0
    for start, stop in zip(starts, [*starts[1:], len(passed)], strict=True):
        available_risk += risk / SEQUENCES
        passed[start:stop] = np.logical_and.accumulate(p_values[start:stop] <= available_risk)
        if not passed[start:stop].all():
            available_risk = 0.0
    return passed
