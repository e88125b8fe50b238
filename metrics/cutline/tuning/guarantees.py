"""Which cuts meet a floor on new rows too, with a stated confidence."""

import math
from typing import TypeVar

import numpy as np
from scipy.special import betainc

from cutline.arrays import Array
from cutline.measures.counts import Counts
from cutline.tuning.goals import Constraint

# Precision and NPV can move either way with the cut. Their tests walk from a few starts, which share the risk.
WALKED, STARTS = ("precision", "npv"), 3
FIRST_START = 1.5  # times the fewest trials that could pass, so that one early mistake does not end the walk
LAST_START = 8  # at least so many times those

Factor = TypeVar("Factor", float, Array)


def chance_of_as_many(successes: Array, trials: Array, share: float | Array) -> Array:
    """The binomial p-value of `successes` or more, were the true share only `share`."""
    return np.where(successes > 0, betainc(np.where(successes > 0, successes, 1), trials - successes + 1, share), 1.0)


def odds_scaled(share: float, factor: Factor) -> Factor:
    return share * factor / (share * factor + 1 - share)


def odds_factor(floor: Constraint, factor: Factor) -> Factor:
    """The floor's odds among the counted rows, over its odds once the negatives are multiplied by `factor`."""
    return {"precision": factor, "npv": 1 / factor}.get(floor.rate, factor**0)


def risk_of_one_test(floor: Constraint, confidence: float) -> float:
    return (1 - confidence) / (STARTS if floor.rate in WALKED else 1)


def fewest_trials(floor: Constraint, confidence: float, factor: float = 1.0) -> float:
    """With fewer independent trials the floor cannot be promised, though every one of them succeeds."""
    share = odds_scaled(floor.bound if floor.at_least else 1 - floor.bound, odds_factor(floor, factor))
    if not 0 < share < 1:
        return math.inf if share else 0.0
    return (
        math.log(risk_of_one_test(floor, confidence)) / math.log(share) * (FIRST_START if floor.rate in WALKED else 1)
    )


def certified(floor: Constraint, counts: Counts, confidence: float, factor: float, design_effect: float = 1.0) -> Array:
    """Which steps of a sweep can be promised. `counts` are of rows, `design_effect` of which make one trial."""
    successes, trials, share = floor.successes(counts)
    successes, trials = successes / design_effect, trials / design_effect
    share = odds_scaled(share, odds_factor(floor, factor))
    if not 0 < share < 1:
        return np.full(len(trials), share == 0)
    chances = chance_of_as_many(successes, trials, share)
    if floor.rate not in WALKED:  # a bound on an order statistic (Tong, Feng and Li 2018)
        return np.asarray(chances <= 1 - confidence)
    growing = slice(None, None, -1 if floor.asks_for_flags else 1)
    first, rows = fewest_trials(floor, confidence, factor), float(counts.total[0]) / design_effect
    return _walk(chances[growing], trials[growing], first, rows, 1 - confidence)[growing]


def _walk(chances: Array, trials: Array, first: float, rows: float, risk: float) -> Array:
    """Learn then Test (Angelopoulos et al. 2021): from each start, go on while the binomial tests pass.

    The starts depend on the number of trials alone, never on the truth. Each has a share of the risk,
    and a walk that reaches the next start hands its share on.
    """
    fewest = first / FIRST_START
    last = max(LAST_START * fewest, math.sqrt(fewest * rows) / 2)
    starts = trials.searchsorted(np.ceil(np.geomspace(first, last, STARTS))).tolist()
    passed, held = np.zeros(len(trials), bool), 0.0
    for start, stop in zip(starts, [*starts[1:], len(passed)], strict=True):
        held += risk / STARTS
        walk = np.logical_and.accumulate(chances[start:stop] <= held)
        passed[start:stop] = walk
        held *= bool(walk.all())
    return passed
