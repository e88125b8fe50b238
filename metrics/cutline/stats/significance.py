"""Significance tests for shares. Numbers of trials may be effective sample sizes, so they need not be whole."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy  # It imports each subpackage at its first use, so the dashboard starts without them.

from cutline.arrays import Array
from cutline.measures.counts import ratio

HALVINGS = 40  # enough to narrow a range of rates to about 1e-12


def binomial_tail(successes: Any, trials: Any, share: Any) -> Array:
    """Return the probability of at least `successes` in `trials`, if each trial succeeds with probability `share`."""
    has_any = np.asarray(successes) > 0
    failures = np.maximum(trials - successes, 0)
    return np.where(
        has_any, scipy.special.betainc(np.where(has_any, successes, 1), failures + 1, np.clip(share, 0, 1)), 1.0
    )


def chance_of_missing(
    value: Any, bound: float, trials: Any, tuned_trials: Any = 0, *, at_least: bool, optimism: float = 0
) -> Array:
    """Return the p-value for a measured share that misses its bound. A small value means more than bad luck.

    The p-value is the probability of missing the bound by at least this much when nothing has changed since tuning.
    The threshold was tuned on a finite sample, so its true share is only known to lie near the bound. The count on new
    rows therefore follows a beta-binomial distribution. We return the larger of this distribution's tail probability
    and the plain binomial one.

    Args:
        value: The share that was measured. It broadcasts with `trials` and `tuned_trials`, as the result does.
        bound: The share that is required.
        trials: The effective sample size of the share's denominator on the new rows.
        tuned_trials: The same on the rows that the threshold was tuned on; 0 if it was not tuned for this bound.
        at_least: True if the share must be at least `bound`, and False if it must be at most `bound`.
        optimism: By how many trials the tuning rows may have overstated the share.

    Returns:
        The p-value, which is 1 where the bound is met or there are no trials.
    """
    from scipy.stats import hypergeom  # slow to import, and tuning does not need it

    # Tuning rows that are worth less than one trial are the least evidence, and must not be rounded to "not tuned".
    whole_tuned = np.maximum(np.round(tuned_trials), np.greater(tuned_trials, 0))
    value, trials, tuned = np.broadcast_arrays(np.asarray(value, np.float64), np.round(trials), whole_tuned)
    rate, needed = (value, bound) if at_least else (1 - value, 1 - bound)
    successes, is_missed = np.round(rate * trials), (rate < needed) & (trials > 0)
    chances = np.where(is_missed, binomial_tail(trials - successes, trials, 1 - needed), 1.0)
    if (was_tuned := is_missed & (tuned > 0)).any():
        successes, trials, tuned = (part[was_tuned].astype(np.int64) for part in (successes, trials, tuned))
        fewest_that_meet = np.maximum(np.ceil(needed * tuned - optimism - 1e-9), 1)
        # This equals betabinom.cdf(successes, trials, fewest, tuned - fewest + 1), which adds a term for each success.
        tail = hypergeom.sf(fewest_that_meet - 1, trials + tuned, tuned, successes + fewest_that_meet)
        chances[was_tuned] = np.maximum(chances[was_tuned], tail)
    return chances


def p_value_of_rise(then: Any, rows_then: Any, now: Any, rows_now: Any) -> Array:
    """Return the one-sided p-value for a rate that has risen from `then` to `now`.

    The null hypothesis is that both samples come from one population. `rows_then` and `rows_now` are their effective
    sample sizes. All four arguments broadcast together.

    Fisher's exact test would need whole numbers of rows. So we use the signed root of the likelihood ratio with a
    continuity correction, which is close to Fisher's test even when only a few rows are flagged.
    """
    then, now, rows_then, rows_now = np.broadcast_arrays(then, now, rows_then, rows_now)
    rows = np.array([rows_then, rows_now], np.float64)
    flagged = rows * np.array([then, now])
    expected = rows * ratio(flagged.sum(axis=0), rows.sum(axis=0))
    excess = np.maximum(flagged[1] - expected[1] - 0.5, 0)
    corrected = expected + np.array([-excess, excess])
    observed_table, expected_table = (
        np.array([corrected, rows - corrected]).clip(0),
        np.array([expected, rows - expected]),
    )
    deviance = 2 * scipy.special.xlogy(observed_table, ratio(observed_table, expected_table)).sum(axis=(0, 1))
    return np.asarray(scipy.special.ndtr(-np.sqrt(np.maximum(deviance, 0))))


def last_that_holds(holds: Callable[[Array], Array], start: Array, end: Array) -> Array:
    """Find by bisection the farthest point from `start` toward `end` at which `holds` is true, for each element."""
    start, end = np.broadcast_arrays(start, end)
    start = np.where(holds(end), end, start)
    for _ in range(HALVINGS):
        middle = (start + end) / 2
        is_inside = holds(middle)
        start, end = np.where(is_inside, middle, start), np.where(is_inside, end, middle)
    return start
