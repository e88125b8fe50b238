"""The precision that scores with no truth likely have. It rests on an assumption, and there are two."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from cutline.arrays import Array
from cutline.measures.counts import Z_95, ratio
from cutline.stats.histogram import Histogram
from cutline.stats.tests import last_that_holds

NEVER_SURE = 1e-9  # keeps a bin that held one class only from ruling the other out
CLOSEST, ROUGHEST = 0.05, 0.1  # of precision: nobody needs it closer, and a rougher one settles nothing


class LikelyPrecision(NamedTuple):
    """Each has one value a period; NaN where nothing is flagged."""

    if_calibration_holds: Array  # a score means what it meant, and the inputs moved
    if_only_prevalence_moved: Array  # positives and negatives score as they did, and their mix moved
    prevalence: Array  # the share of positives under the second assumption

    @property
    def margin(self) -> Array:
        """How closely labels must give the precision to rule one of the two out."""
        return np.asarray(
            np.clip(abs(self.if_calibration_holds - self.if_only_prevalence_moved) / 2, CLOSEST, ROUGHEST)
        )

    @property
    def flagged_rows_to_label(self) -> Array:
        """For a 95% interval of that `margin`, whichever of the two is right."""
        both = np.array([self.if_calibration_holds, self.if_only_prevalence_moved])
        hardest = np.clip(0.5, both.min(axis=0), both.max(axis=0)).clip(CLOSEST, 1 - CLOSEST)
        return np.asarray(np.ceil(hardest * (1 - hardest) * (Z_95 / self.margin) ** 2))

    def at(self, period: int) -> dict[str, float] | None:
        if np.isnan(self.if_calibration_holds[period]):
            return None
        one = LikelyPrecision(*(np.asarray(part[period]) for part in self))
        figures = {key: float(value) for key, value in one._asdict().items()}
        return figures | {"flagged_rows_to_label": int(one.flagged_rows_to_label), "margin": float(one.margin)}


def share_positive(then: Histogram) -> Array | None:
    """In each bin, smoothed to rise with the score on each side of the cut. None unless both classes were seen."""
    if not (then.positives.any() and then.negatives.any()):
        return None
    known, places = then.positives + then.negatives, np.arange(len(then.bins))
    shares, first = ratio(then.positives, known), then.bins.flagged_from
    for side in (places[:first], places[first:]):  # apart, so that the counts at the cut stay as they were
        if len(seen := side[known[side] > 0]):
            shares[seen] = isotonic_regression(shares[seen], weights=known[seen]).x
    return np.interp(places, places[known > 0], shares[known > 0])


def likely_precision(then: Histogram, now: Array, held_out: float | None = None) -> LikelyPrecision | None:
    """`now` is periods x bins. `held_out` is the precision that tuning expected, where its own rows flatter it."""
    shares, first = share_positive(then), then.bins.flagged_from
    if shares is None or not (then.positives + then.negatives)[first:].any():
        return None
    in_sample = np.average(shares[first:], weights=then.weights[first:])
    flattery = 1.0 if held_out is None or held_out >= in_sample else held_out / in_sample
    shares = shares.clip(NEVER_SURE, 1 - NEVER_SURE)
    before = np.average(shares, weights=then.weights)
    if_positive, if_negative = shares / before, (1 - shares) / (1 - before)

    def shares_at(prevalence: Array) -> Array:
        positive = prevalence[:, None] * if_positive
        return np.asarray(positive / (positive + (1 - prevalence[:, None]) * if_negative))

    def is_too_low(prevalence: Array) -> Array:
        """The likeliest prevalence is the one that its own posteriors average to (Saerens et al. 2002)."""
        return np.asarray((now * shares_at(prevalence)).sum(axis=1) > prevalence * now.sum(axis=1))

    def precision(by_bin: Array) -> Array:
        flagged = now[:, first:].sum(axis=1)
        return np.where(flagged > 0, flattery * ratio((now * by_bin)[:, first:].sum(axis=1), flagged), np.nan)

    prevalence = last_that_holds(is_too_low, np.zeros(len(now)), np.ones(len(now)))
    return LikelyPrecision(precision(shares), precision(shares_at(prevalence)), prevalence)
