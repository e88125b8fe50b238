"""Estimating a label's precision from scores that have no true labels.

That is only possible under an assumption about what has changed since tuning, so we give two estimates.
"""

from dataclasses import dataclass

import numpy as np

from cutline.arrays import Array
from cutline.measures.counts import Z_95, ratio
from cutline.stats.histogram import Histogram
from cutline.stats.significance import last_that_holds

MIN_PROBABILITY = 1e-9  # so that a bin with only one class in it does not rule out the other class
MIN_MARGIN, MAX_MARGIN = 0.05, 0.1  # limits of `margin`: a smaller one is not needed, and a larger one is too vague


@dataclass(frozen=True)
class LikelyPrecision:
    """Two estimates of one label's precision, and how many true labels would decide between them.

    Attributes:
        if_calibration_holds: The precision if the inputs have changed, but a row with a given score is as likely to
            be positive as before (covariate shift).
        if_only_prevalence_moved: The precision if only the share of positives has changed (label shift).
        prevalence: The share of positives under that second assumption.
        flagged_rows_to_label: How many flagged rows to label for a 95% interval of plus or minus `margin`.
        margin: How exactly the precision must be known to rule out one of the two estimates.
    """

    if_calibration_holds: float
    if_only_prevalence_moved: float
    prevalence: float
    flagged_rows_to_label: int
    margin: float

    @classmethod
    def of(cls, if_calibration_holds: float, if_only_prevalence_moved: float, prevalence: float) -> "LikelyPrecision":
        """Take the two estimates, and compute the margin and the number of rows to label."""
        low, high = sorted((if_calibration_holds, if_only_prevalence_moved))
        margin = min(max((high - low) / 2, MIN_MARGIN), MAX_MARGIN)
        closest_to_half = min(max(0.5, low), high)  # the precision that has the widest interval
        hardest = min(max(closest_to_half, MIN_MARGIN), 1 - MIN_MARGIN)
        rows = int(np.ceil(hardest * (1 - hardest) * (Z_95 / margin) ** 2))
        return cls(if_calibration_holds, if_only_prevalence_moved, prevalence, rows, margin)


def positive_share_by_bin(histogram: Histogram) -> Array | None:
    """Return the share of positives in each bin, smoothed so that it rises with the score.

    Returns None unless the histogram has both positives and negatives.
    """
    if not (histogram.positives.any() and histogram.negatives.any()):
        return None
    from scipy.optimize import isotonic_regression  # slow to import, and the dashboard starts without it

    labelled = histogram.positives + histogram.negatives
    shares = ratio(histogram.positives, labelled)
    bins = np.arange(len(histogram.bins))
    # Each side of the cut is smoothed separately, so that the counts at the cut stay as they were.
    for side in np.split(bins, [histogram.bins.flagged_from]):
        if len(filled := side[labelled[side] > 0]):
            shares[filled] = isotonic_regression(shares[filled], weights=labelled[filled]).x
    return np.interp(bins, bins[labelled > 0], shares[labelled > 0])


def likely_precision(
    baseline: Histogram | None, bin_weights: Array, held_out_precision: float | None = None
) -> list[LikelyPrecision | None]:
    """Estimate one label's precision in each window of new rows: all rows together, and then each day or week.

    Args:
        baseline: The label's histogram on the tuning rows.
        bin_weights: The weight of the new rows in each of its bins, windows x bins.
        held_out_precision: The precision that tuning expected on new data. If the precision on the tuning rows
            was higher, it was optimistic, so both estimates are scaled down by the ratio of the two.

    Returns:
        An estimate for each window. It is None where nothing is flagged, or if tuning saw no true labels.
    """
    shares = None if baseline is None else positive_share_by_bin(baseline)
    if baseline is None or shares is None:
        return [None] * len(bin_weights)
    flagged_bins = slice(baseline.bins.flagged_from, None)
    if not (baseline.positives + baseline.negatives)[flagged_bins].any():
        return [None] * len(bin_weights)
    in_sample = np.average(shares[flagged_bins], weights=baseline.weights[flagged_bins])
    is_optimistic = held_out_precision is not None and held_out_precision < in_sample
    correction = held_out_precision / in_sample if is_optimistic else 1.0
    shares = shares.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    prevalence, adjusted_shares = _fit_prevalence(shares, np.average(shares, weights=baseline.weights), bin_weights)
    flagged = bin_weights[:, flagged_bins].sum(axis=1)

    def precision(share_by_bin: Array) -> list[float]:
        true_positives = (bin_weights * share_by_bin)[:, flagged_bins].sum(axis=1)
        return list((correction * ratio(true_positives, flagged)).tolist())

    estimates = zip(precision(shares), precision(adjusted_shares), prevalence.tolist(), strict=True)
    return [LikelyPrecision.of(*values) if weight else None for values, weight in zip(estimates, flagged, strict=True)]


def _fit_prevalence(shares: Array, old_prevalence: float, bin_weights: Array) -> tuple[Array, Array]:
    """Estimate the prevalence in each window, assuming that the scores of each class are distributed as before.

    `shares` is the share of positives in each bin at tuning time, and `bin_weights` is the histogram of the new rows,
    as windows x bins. The maximum-likelihood prevalence is the one that equals the rows' mean posterior probability of
    being positive (Saerens et al. 2002).

    Returns the prevalence of each window, and the posterior probabilities as windows x bins.
    """
    likelihood_if_positive = shares / old_prevalence
    likelihood_if_negative = (1 - shares) / (1 - old_prevalence)

    def posterior(prevalence: Array) -> Array:
        positive = prevalence[:, None] * likelihood_if_positive
        return np.asarray(positive / (positive + (1 - prevalence[:, None]) * likelihood_if_negative))

    def is_too_low(prevalence: Array) -> Array:
        return np.asarray((bin_weights * posterior(prevalence)).sum(axis=1) > prevalence * bin_weights.sum(axis=1))

    prevalence = last_that_holds(is_too_low, np.zeros(len(bin_weights)), np.ones(len(bin_weights)))
    return prevalence, posterior(prevalence)
