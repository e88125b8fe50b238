"""Choosing the rows that are most worth labelling, by importance sampling.

A row's probability of being drawn is proportional to how much its true label could change the metrics (Sawade et al.
2010; Marchant and Rubinstein 2017). Its weight is 1 / that probability. The weighted metrics are therefore right
whatever this module assumes: a wrong guess about which rows are positive only widens their intervals.
"""

from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.errors import InputError
from cutline.measures.counts import ratio
from cutline.monitoring.likely_precision import positive_share_by_bin
from cutline.phrases import quoted
from cutline.rule.scale import sigmoid
from cutline.stats.histogram import Histogram

UNIFORM_SHARE = 0.1  # of the sample is drawn uniformly, which limits the weights where the scores are misleading
MIN_DOUBT = 0.05  # the least probability that we give to a flagged row being positive, or to any row being negative
PRIOR_POSITIVES = 5.0  # added to each label, so that a very rare label does not take the whole sample
ASSUMED_PREVALENCE = 0.05  # for raw scores, when nothing else is known about them
F1_ITERATIONS = 8
MICRO_WEIGHT = 0.5  # how much the micro averages count. Each label's own metrics get the rest.
PRECISION_RECALL_WEIGHT = 0.25  # how much precision and recall each count, where F1 counts 1


class Sample(NamedTuple):
    """The positions of the drawn rows, in shuffled order, and how many rows each of them represents."""

    rows: Array
    weights: Array


class Influence(NamedTuple):
    """How much each row's true labels matter.

    Attributes:
        of_row: The standard deviation that each row's unknown truth adds to the metrics, up to a constant factor.
        order: All row positions, sorted so that similar rows are next to each other.
    """

    of_row: Array
    order: Array


def draw_sample(influence: Influence, size: int, seed: int) -> Sample:
    """Draw `size` rows by systematic sampling along `influence.order`, so that every range of scores is covered."""
    for name, value, minimum in (("the number of rows", size, 1), ("the seed", seed, 0)):
        if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < minimum:
            raise InputError(f"{name} must be a whole number, {minimum} or more, not {quoted(value)}.")
    rng = np.random.default_rng(seed)
    probabilities = inclusion_probabilities(influence.of_row, size)
    certain = np.flatnonzero(probabilities == 1)
    others = influence.order[probabilities[influence.order] < 1]
    # Shuffle the rows that compete for the same draw, or the draws could follow a repeating pattern in their order.
    draw_of_row = np.floor(np.cumsum(probabilities[others]))
    others = others[np.argsort(draw_of_row + rng.random(len(others)))]
    points = rng.random() + np.arange(min(size, len(probabilities)) - len(certain))
    drawn = others.take(np.cumsum(probabilities[others]).searchsorted(points, side="right"), mode="clip")
    rows = rng.permutation(np.union1d(certain, drawn))
    return Sample(rows, 1 / probabilities[rows])


def inclusion_probabilities(influence: Array, size: int) -> Array:
    """Return each row's probability of being in a sample of `size` rows.

    No probability is 0. Where one would be above 1, the excess is shared among the other rows.
    """
    if size >= len(influence):
        return np.ones(len(influence))
    wanted = (1 - UNIFORM_SHARE) * ratio(influence, influence.sum()) + UNIFORM_SHARE / len(influence)
    is_certain = np.zeros(len(wanted), bool)
    while True:
        probabilities = np.where(is_certain, 1, wanted * (size - is_certain.sum()) / wanted[~is_certain].sum())
        if not (probabilities > 1).any():
            return probabilities
        is_certain |= probabilities > 1


def influence_of(decisions: Decisions, baselines: Sequence[Histogram | None] | None) -> Influence:
    """Estimate how much each row's true labels would change F1, precision and recall.

    `baselines` has each label's histogram from tuning. If it is None, no thresholds have been chosen yet, and we use
    those that the scores suggest for the best F1.
    """
    dataset = decisions.dataset
    weights = np.ones(dataset.rows) if dataset.weights is None else dataset.weights / dataset.weights.mean()
    macro_variance, micro_variance = np.zeros((2, dataset.rows))
    # Rows are sorted by the label that they matter most for, then by its decision, and then by its score.
    top_variance, top_score = np.zeros((2, dataset.rows))
    top_label_and_flag = np.zeros(dataset.rows, np.int64)
    for label in range(len(dataset.names)):
        probability = _probability_of_positive(dataset, label, baselines[label] if baselines else None)
        flagged = decisions.flags(label) if baselines else _flags_for_best_f1(dataset, label, probability)
        variance, label_size = _variance_by_row(probability, flagged, weights)
        macro_variance += variance
        micro_variance += variance * label_size**2
        rows = np.flatnonzero(variance > top_variance)
        top_variance[rows] = variance[rows]
        top_label_and_flag[rows] = 2 * label + flagged[rows]
        top_score[rows] = dataset.scored_cells(label).scores[rows]
    macro, micro = (ratio(variance, np.sqrt(variance).sum() ** 2) for variance in (macro_variance, micro_variance))
    deviation = np.sqrt((1 - MICRO_WEIGHT) * macro + MICRO_WEIGHT * micro)
    return Influence(deviation, np.lexsort((top_score, top_label_and_flag)))


def _probability_of_positive(dataset: Dataset, label: int, baseline: Histogram | None) -> Array:
    """Guess how likely each row is to have the label.

    The best guide is the histogram from tuning. Without one we use the score as a probability, or a raw score's rank.
    """
    scores = dataset.scored_cells(label).scores
    shares = positive_share_by_bin(baseline) if baseline and len(baseline.bins) > 2 else None
    if baseline and shares is not None and not dataset.has_exclusive_labels:
        log_odds = dataset.scale.to_log_odds(scores)
        return np.asarray(np.interp(log_odds, _bin_centres(baseline), _without_zeros(baseline, shares)))
    if dataset.scale.units != "raw":
        return sigmoid(dataset.scale.to_log_odds(scores))
    ascending = np.sort(scores)
    mid_rank = (ascending.searchsorted(scores) + ascending.searchsorted(scores, "right")) / 2
    share_above = 1 - mid_rank / len(scores)
    return np.asarray(1 / (1 + (share_above / ASSUMED_PREVALENCE) ** 2))


def _bin_centres(histogram: Histogram) -> Array:
    edges = histogram.bins.edges
    width = float(edges[1] - edges[0])
    return np.asarray(np.append(edges, edges[-1] + width) - width / 2)


def _without_zeros(histogram: Histogram, shares: Array) -> Array:
    """Raise the shares of positives that are 0, as if those bins held half a positive row between them."""
    labelled = histogram.positives + histogram.negatives
    rows_in_those_bins = histogram.effective_rows * labelled[shares == 0].sum() / labelled.sum()
    smallest = min(0.5 / (rows_in_those_bins + 1), shares[shares > 0].min())
    return np.asarray(np.maximum(shares, smallest))


def _flags_for_best_f1(dataset: Dataset, label: int, probability: Array) -> Array:
    """Flag the rows that give the best expected F1. That threshold is half the F1 itself (Lipton et al. 2014)."""
    can_be_flagged = dataset.cells(label).scores > -np.inf
    threshold = 0.0
    for _ in range(F1_ITERATIONS):
        flagged = can_be_flagged & (probability > threshold)
        threshold = float(ratio(probability[flagged].sum(), flagged.sum() + probability.sum()))
    return np.asarray(flagged)


def _variance_by_row(probability: Array, flagged: Array, weights: Array) -> tuple[Array, float]:
    """Return what each row's unknown truth adds to the variance of one label's F1, precision and recall.

    Also returns the label's size (its flags plus its expected positives), which is its weight in a micro average.
    """
    probability = np.minimum(np.where(flagged, np.maximum(probability, MIN_DOUBT), probability), 1 - MIN_DOUBT)
    true_positives = (weights * probability)[flagged].sum() + PRIOR_POSITIVES / 2
    flags = weights[flagged].sum() + PRIOR_POSITIVES
    support = weights @ probability + PRIOR_POSITIVES
    size = flags + support
    f1, recall = 2 * true_positives / size, true_positives / support
    # The squared change in the three metrics when one row turns out to be positive.
    if_flagged = ((2 - f1) / size) ** 2 + PRECISION_RECALL_WEIGHT * (flags**-2 + ((1 - recall) / support) ** 2)
    if_not_flagged = (f1 / size) ** 2 + PRECISION_RECALL_WEIGHT * (recall / support) ** 2
    return np.where(flagged, if_flagged, if_not_flagged) * probability * (1 - probability) * weights**2, float(size)
