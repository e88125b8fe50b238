"""Finds the places of many unsorted scores among a path's limits, several times faster than a binary search."""

import numpy as np

from cutline.arrays import Array

BUCKETS = 2**15  # so many that few of them hold a limit, and so few that their table stays in the processor's cache
FEWEST_SCORES = 4000  # with fewer, making the table takes longer than it saves


def limits_under(limits: Array, scores: Array, are_probabilities: bool = False) -> Array:
    """Return `limits.searchsorted(scores)`: the number of the ascending `limits` that each score exceeds.

    The range of the limits is divided into buckets. A score whose bucket holds no limit gets its answer from a table,
    and only the others are searched for. The result is exact, because a higher value never gets a lower bucket.
    """
    if len(scores) < FEWEST_SCORES:
        return limits.searchsorted(scores)
    of_limits, of_scores = (_spread_out(values, are_probabilities) for values in (limits, scores))
    finite = of_limits[np.isfinite(of_limits)]
    if not len(finite) or not 1e-30 < float(finite[-1]) - float(finite[0]) < 1e30:
        return limits.searchsorted(scores)

    def buckets(values: Array) -> Array:
        values = values.clip(finite[0], finite[-1]) - finite[0]
        values *= (BUCKETS - 1) / (finite[-1] - finite[0])
        return np.asarray(values.astype(np.intp))

    in_bucket = np.bincount(buckets(of_limits), minlength=BUCKETS)
    places = np.where(in_bucket, -1, in_bucket.cumsum()).take(buckets(of_scores))
    unsure = np.flatnonzero(places < 0)
    places[unsure] = limits.searchsorted(scores[unsure])
    return np.asarray(places)


def _spread_out(values: Array, are_probabilities: bool) -> Array:
    """Return the values as float32, in the same order. Probabilities crowd near 0, so they get their fourth root."""
    with np.errstate(over="ignore"):
        values = values.astype(np.float32, copy=False)
    return np.asarray(np.sqrt(np.sqrt(np.maximum(values, 0))) if are_probabilities else values)
