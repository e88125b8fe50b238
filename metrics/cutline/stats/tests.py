"""Whether two flag rates differ beyond chance. Rows are effective rows, so they need not be whole."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import betainc, ndtr, xlogy

from cutline.arrays import Array
from cutline.measures.counts import ratio

HALVINGS = 40  # of a range of rates: to about 1e-12


def p_value_of_rise(then: Any, rows_then: Any, now: Any, rows_now: Any) -> Array:
    """How likely a rate is to come out this much higher in a second sample of the same population.

    Fisher's exact test needs whole rows. This is the signed root of the likelihood ratio with a continuity
    correction, which follows it closely even for a handful of flags.
    """
    rows = np.array(np.broadcast_arrays(rows_then, rows_now, then, now)[:2], np.float64)
    flagged = rows * np.array(np.broadcast_arrays(then, now, rows_then, rows_now)[:2])
    expected = rows * ratio(flagged.sum(axis=0), rows.sum(axis=0))
    excess = np.maximum(flagged[1] - expected[1] - 0.5, 0)
    flagged = expected + np.array([-excess, excess])
    seen, expected = np.array([flagged, rows - flagged]).clip(0), np.array([expected, rows - expected])
    deviance = 2 * xlogy(seen, ratio(seen, expected)).sum(axis=(0, 1))
    return np.asarray(ndtr(-np.sqrt(np.maximum(deviance, 0))))


def chance_of_so_high(bound: Any, now: Any, rows_now: Any) -> Array:
    """How likely a rate that is truly `bound` is to come out at `now` or higher: the binomial tail."""
    flagged = np.asarray(now * rows_now, np.float64)
    tail = betainc(np.maximum(flagged, 1e-300), np.maximum(rows_now - flagged, 0) + 1, np.clip(bound, 0, 1))
    return np.where(flagged > 0, tail, 1.0)


def last_that_holds(holds: Callable[[Array], Array], start: Array, end: Array) -> Array:
    """The farthest point from `start` toward `end` at which something still `holds`, by bisection."""
    start, end = np.broadcast_arrays(start, end)
    start = np.where(holds(end), end, start)
    for _ in range(HALVINGS):
        middle = (start + end) / 2
        is_inside = holds(middle)
        start, end = np.where(is_inside, middle, start), np.where(is_inside, end, middle)
    return start
