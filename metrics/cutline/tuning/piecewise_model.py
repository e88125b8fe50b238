"""A calibration curve of any shape, for a label whose rows contradict the smooth curve of `pooled_model`.

The smooth curve cannot rise and fall sharply, whatever its coefficients. So it cannot describe, for example, a cluster
of negatives that score above all positives. Here, the log-odds stay at one level from bin to bin, and now and then jump
to any other level. This is a hidden Markov model, and the forward-backward algorithm averages over all places and sizes
of the jumps. It uses only the order of a label's own bins, so neither the scale of the scores nor other labels matter.

`positives` and `sizes` count each bin's positives and rows, as labels x bins, with empty bins as padding at the end.
"""

import numpy as np

from cutline.arrays import Array
from cutline.measures.counts import ratio
from cutline.parallel import parallel_map
from cutline.rule.scale import logit, sigmoid

# The log-odds that a bin can have, all equally likely beforehand. The lowest stands for "no positives", even among
# millions of rows.
LEVELS = np.array([-20.0, -10, -8, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4])
JUMPS = 3  # the number that a label is expected to have: up to its positives, down again, and one to spare
LEAST_LOG_LIKELIHOOD = -50  # of a level, relative to the bin's best level; it keeps single precision from underflowing

PRIOR_SHARE = 0.25  # the probability of the piecewise curve, as against the smooth one, before a label's rows are seen
LEAST_SHARE = 0.1  # a piecewise curve that ends up less probable than this hardly moves a cut, and is not computed

BLOCKS = 8  # `_dispersion` counts positives in this many blocks of bins, few enough that similar rows share a block
FITTED = 2  # about this many of their degrees of freedom go into a label's smooth curve: its height and its slope
LABELS_AT_ONCE = 256  # it bounds the memory


def mixed_in(smooth: Array, positives: Array, sizes: Array, design_effects: Array) -> Array:
    """Average each label's `smooth` log-odds with its piecewise curve, by how probable its rows make each of the two.

    The comparison favours the smooth curve, which was fitted to the same rows, while this model's likelihood is a mean
    over all the curves that it allows. So nearly all labels keep the smooth curve exactly. So does a label without
    positives, which shows no shape, and a label on its own, in which a shape cannot be told from clumps of rows.

    `smooth` and the result are labels x bins. `design_effects` says by what factor each label's weights overstate the
    evidence in its rows.
    """
    labels = np.flatnonzero(positives.any(axis=1))
    if len(labels) < 2:
        return smooth
    dispersion = np.maximum(design_effects, _dispersion(smooth[labels], positives[labels], sizes[labels]))[:, None]
    mixed = smooth.copy()

    def mix_labels(start: int) -> None:
        batch = labels[start : start + LABELS_AT_ONCE]
        hits, rows, curves = positives[batch] / dispersion[batch], sizes[batch] / dispersion[batch], smooth[batch]
        smooth_log_likelihood = (hits * curves - rows * np.logaddexp(0, curves)).sum(axis=1)
        share = sigmoid(logit(PRIOR_SHARE) + _log_likelihood(hits, rows) - smooth_log_likelihood)
        if (odd := share > LEAST_SHARE).any():
            own, pooled = _probabilities(hits[odd], rows[odd]), sigmoid(curves[odd])
            mixed[batch[odd]] = logit(pooled + share[odd, None] * (own - pooled))

    parallel_map(mix_labels, range(0, len(labels), LABELS_AT_ONCE), sizes.size)
    return mixed


def _dispersion(smooth: Array, positives: Array, sizes: Array) -> float:
    """Return the number of rows that carry as much evidence as one independent row, which is at least 1.

    Repeated rows and rows of one group put positives in clumps, which look like jumps. Unlike an odd shape, they do so
    in every label. So this is Pearson's estimate of overdispersion, for the median label.
    """
    probability = sigmoid(smooth)
    variance = sizes * probability * (1 - probability)
    share_above = ratio(variance.cumsum(axis=1) - variance / 2, variance.sum(axis=1, keepdims=True))
    block = np.minimum(BLOCKS * share_above, BLOCKS - 1).astype(np.int64) + BLOCKS * np.arange(len(sizes))[:, None]
    residuals, variances = (
        np.bincount(block.ravel(), by_bin.ravel(), BLOCKS * len(sizes)).reshape(-1, BLOCKS)
        for by_bin in (positives - sizes * probability, variance)
    )
    degrees_of_freedom = np.maximum((variances > 0).sum(axis=1) - FITTED, 1)
    by_label = ratio(residuals**2, variances).sum(axis=1) / degrees_of_freedom
    return max(float(np.quantile(by_label, 0.5, method="lower")), 1.0)


def _log_likelihood(positives: Array, sizes: Array) -> Array:
    """Return the log of the probability that this model gives to each label's truth."""
    likelihoods, log_scale = _likelihoods(positives, sizes)
    _, totals = _forward(likelihoods, _jump_chance(sizes))
    return np.asarray(log_scale + np.log(totals).sum(axis=0))


def _probabilities(positives: Array, sizes: Array) -> Array:
    """Return the probability that a row in each bin is positive, labels x bins."""
    (likelihoods, _), jump_chance = _likelihoods(positives, sizes), _jump_chance(sizes)
    given_higher, _ = _forward(likelihoods, jump_chance)
    given_lower, _ = _forward(likelihoods[::-1], jump_chance)
    posterior = (given_higher * given_lower[::-1]).astype(np.float64) * likelihoods
    return np.asarray(sigmoid(LEVELS) @ posterior / posterior.sum(axis=1)).T


def _jump_chance(sizes: Array) -> Array:
    """Return each label's probability that a bin's level is drawn anew, instead of staying that of its neighbour."""
    return np.asarray(JUMPS / np.maximum((sizes > 0).sum(axis=1), 2 * JUMPS), np.float32)


def _likelihoods(positives: Array, sizes: Array) -> tuple[Array, Array]:
    """Return each level's likelihood, bins x levels x labels, divided by that of the bin's best level.

    Also return the sum of the logs of those divisors, for each label.
    """
    by_row = np.column_stack([LEVELS, -np.logaddexp(0, LEVELS)]).astype(np.float32)
    logs = by_row @ np.stack([positives.T, sizes.T], axis=1, dtype=np.float32)
    best = logs.max(axis=1, keepdims=True)
    logs -= best
    np.maximum(logs, LEAST_LOG_LIKELIHOOD, out=logs)
    return np.exp(logs, out=logs), best.sum(axis=(0, 1), dtype=np.float64)


def _forward(likelihoods: Array, jump_chance: Array) -> tuple[Array, Array]:
    """Go through the bins in order, and predict each from those before it.

    Returns the predicted probability of each level (bins x levels x labels), and the likelihood of each bin under that
    prediction (bins x labels).
    """
    predicted, totals = np.empty_like(likelihoods), np.empty_like(likelihoods[:, 0])
    stay, arrive = 1 - jump_chance, jump_chance / len(LEVELS)
    levels = np.full_like(likelihoods[0], 1 / len(LEVELS))
    for index, likelihood in enumerate(likelihoods):
        predicted[index] = levels
        levels *= likelihood
        levels *= stay / levels.sum(axis=0, out=totals[index])
        levels += arrive
    return predicted, totals
