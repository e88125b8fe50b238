"""The default, "robust" method: calibrate all labels together, then optimise the counts that the model expects.

The best cut on the tuning rows overfits to single rows, and so does worse on new ones. This method replaces the
observed counts with smooth ones:

1. Each label's scores go into bins.
2. A logistic regression gives the probability that a row in the bin is positive, from the bin's score and rank.
3. The labels' coefficients share a Gaussian prior, which is itself fitted to all labels (empirical Bayes, with
   Laplace's approximation). A rare label is thus pooled with the others, while a common one relies on its own rows.
4. A label whose rows contradict that smooth curve moves to that of `piecewise_model`, which can have any shape.
5. The cut goes where flagging one more row neither adds to the objective nor takes from it.
6. If the observed counts clearly contradict that cut, it moves to the nearest cut that is consistent with them.

docs/tuning.md has the equations and the measurements.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cutline.arrays import Array
from cutline.measures.counts import Counts
from cutline.measures.metrics import Formula
from cutline.measures.ranking import Ranking
from cutline.parallel import parallel_map
from cutline.rule.scale import logit, sigmoid
from cutline.stats.sample_size import design_effect
from cutline.tuning import piecewise_model
from cutline.tuning.bins import ScoreBins, at_steps, cumulative, nearest_among, slopes

BINS = 180  # with so many, a label with up to 90 positives has one bin for each

# A bin has five features: a constant, the standardised score, two tanh terms that let the curve bend below and above
# the median positive's score, and the rank. These are the prior means of the five coefficients. They say that about one
# row in four is positive at the median positive's score, and that the log-odds rise linearly with the score.
PRIOR_MEAN = np.array([-1.0, 1.5, 0.0, 0.0, 0.0])
# The first row is the precision (inverse variance) of `PRIOR_MEAN`. A label's prior mean also depends linearly on its
# top score (see `TOP_SHARE`), and the second row is the precision of that effect, around 0. The high values keep the
# effect near 0 for the last three features, where it would only fit noise.
PRIOR_MEAN_PRECISION = np.array([[0.02, 0.1, 0.25, 0.25, 0.25], [1.0, 1.0, 100.0, 100.0, 100.0]])
# A prior for the covariance of the coefficients across labels, which has the weight of this many observed labels.
PRIOR_COVARIANCE, PRIOR_COVARIANCE_WEIGHT = np.diag([0.5, 0.25, 0.1, 0.1, 0.1]), 2.0
FIRST_WIDENING = 4  # the first round uses a wider prior, so that the labels can show how much they differ

MOST_VOTES = 10  # a label counts as at most this many positives in `_standardised`, so common labels do not dominate
FARTHEST_SCORE = 8  # in standard deviations of the positives' scores; it limits the leverage of an outlier
RANK_UNIT = 1.5  # in log-odds; it gives the rank about the same spread as the score
# A label's "top score" is the score that this share of rows exceed. It is low if the classifier barely knows the label.
TOP_SHARE = 0.005

ROUNDS = 6  # of fitting the prior; the cuts have stopped moving by then
NEWTON_STEPS, NEWTON_TOLERANCE = 25, 0.05  # a loose tolerance is enough, since cuts move far less than coefficients
LONGEST_STEP = 4  # the most that one Newton update may change a bin's log-odds; it overshoots on separable labels
LABELS_AT_ONCE = 256  # so that their features stay in the processor's cache

# Grades and votes need not be evenly spaced, so a smooth curve can miss some of them. If a label has at most this many
# distinct scores, each one's log-odds are expected to differ from the curve with this standard deviation.
MOST_LEVELS, LEVEL_SPREAD = 20, 0.2

LEAST_GAP = 1e-3  # in log-odds, so that two bins with the same odds get a cut between them
# A cut stays this share of the distance between two bin centres away from each, since a centre may be an actual score.
CLEAR_OF_CENTRES = 0.02
TINY = 1e-300


@dataclass(frozen=True, eq=False)
class PooledModel:
    """A calibration curve for each label, fitted to all labels together. `bins` defines *step* and *slopes*.

    Attributes:
        bins: The binned scores.
        log_odds: Bins x labels. The log-odds that a row in the bin is positive.
        scores: Bins x labels. The bin's score, standardised.
    """

    bins: ScoreBins
    log_odds: Array
    scores: Array

    @classmethod
    def of(cls, ranking: Ranking, row_weight: float | None = None) -> "PooledModel":
        """Fit the model to all labels of a ranking.

        `row_weight` is the mean weight of a row, for a ranking that cannot tell it. That of weighted sparse scores
        cannot, as it holds all of a label's unsaved negatives in one entry.
        """
        bins = ScoreBins.of(ranking, BINS)
        if row_weight is not None:
            factors = np.ones(len(ranking)) if ranking.negatives.factors is None else ranking.negatives.factors
            bins = replace(bins, negative_weight=row_weight * factors)
        centres, positives, sizes = (
            np.ascontiguousarray(part.T) for part in (bins.centres, bins.positives, bins.sizes)
        )
        features, label_features = _features(centres, positives, sizes)
        log_odds = _fit(features, label_features, positives, sizes)
        log_odds = piecewise_model.mixed_in(log_odds, positives, sizes, _design_effects(ranking))
        return cls(bins, log_odds.T, features[..., 1].T)

    @cached_property
    def expected(self) -> Counts:
        """The counts at each candidate cut, steps x labels, from the model's probabilities instead of the truth."""
        bins, probability = self.bins, sigmoid(self.log_odds)
        tp = cumulative(bins.sizes * probability) * bins.positive_weight
        fp = cumulative(bins.sizes * (1 - probability)) * bins.negative_weight
        last_step = bins.counts[-1]
        return Counts.of(tp, fp, tp[-1] + last_step.fn, fp[-1] + last_step.tn)

    def rising_curve(self, label: int) -> tuple[Array, Array]:
        """Return a label's calibration as the points of a curve that never falls. It is empty if there are no scores.

        The first array holds the bins' centres, ascending, as `Scale.to_log_odds` gives them. The second holds the
        log-odds that a row with that score is positive, under the weights and the prevalence of the ranking. Where the
        model's curve falls, the bins are pooled by isotonic regression. If the label has few distinct scores, each of
        them moves toward its observed share of positives, as far as its rows justify.
        """
        bins = self.bins
        ascending = np.flatnonzero(bins.sizes[: bins.lengths[label], label] > 0)[::-1]
        log_odds = self.log_odds[ascending, label]
        if len(ascending) <= MOST_LEVELS:
            log_odds = _toward_observed(log_odds, bins.positives[ascending, label], bins.sizes[ascending, label])
        if (np.diff(log_odds) < 0).any():
            pooled = _isotonic(sigmoid(log_odds), bins.sizes[ascending, label])
            log_odds = logit(pooled).clip(log_odds.min(), log_odds.max())
        # Without positives or without negatives, one of the two mean weights is unknown.
        has_both = bins.counts.tp[-1, label] > 0 and bins.counts.fp[-1, label] > 0
        weight_ratio = bins.positive_weight[label] / bins.negative_weight[label] if has_both else 1.0
        return bins.centres[ascending, label], log_odds + np.log(weight_ratio)

    def cuts(self, objective: Formula) -> Array:
        """Return each label's best cut for the objective. A cut may be equal to an observed score."""
        bins, best = self.bins, objective(self.expected).argmax(axis=0)
        is_credible = bins.near_best(objective) | (bins.ranking.positives.total == 0)
        steps = nearest_among(is_credible, best)
        gain, loss = slopes(objective, at_steps(self.expected, steps))
        cuts = self._between_bins(steps, self.break_even(gain, loss))
        cannot_interpolate = (steps != best) | (steps == 0) | (steps >= bins.lengths)
        for label in np.flatnonzero(cannot_interpolate).tolist():
            cuts[label] = bins.cut_at(label, steps[label])
        return cuts

    def break_even(self, gain: Array, loss: Array) -> Array:
        """Return each label's log-odds of being positive at which flagging a row neither helps nor hurts.

        `gain` is what a true positive adds to the objective, and `loss` is what a false positive takes from it.
        """
        bins = self.bins
        return np.asarray(np.log(loss * bins.negative_weight + TINY) - np.log(gain * bins.positive_weight + TINY))

    def _between_bins(self, steps: Array, target: Array) -> Array:
        """Return each label's cut at which the model's log-odds equal `target`.

        The cut is interpolated between the last bin that the label's entry in `steps` flags and the next lower bin.
        """
        labels, centres = np.arange(len(steps)), self.bins.centres
        above, below = (steps - 1, labels), (np.minimum(steps, len(centres) - 1), labels)
        over = np.maximum(self.log_odds[above] - target, LEAST_GAP)
        under = np.maximum(target - self.log_odds[below], LEAST_GAP)
        share = (over / (over + under)).clip(CLEAR_OF_CENTRES, 1 - CLEAR_OF_CENTRES)
        return self.bins.ranking.scale.from_log_odds(centres[above] + share * (centres[below] - centres[above]))


def _toward_observed(log_odds: Array, positives: Array, sizes: Array) -> Array:
    """Return each bin's posterior log-odds, under a beta prior around `log_odds` that has the spread `LEVEL_SPREAD`."""
    prior_positives, prior_negatives = (1 + np.exp(np.array([log_odds, -log_odds]))) / LEVEL_SPREAD**2
    return np.asarray(np.log(positives + prior_positives) - np.log(sizes - positives + prior_negatives))


def _isotonic(values: Array, weights: Array) -> Array:
    """Return the sequence that never falls and is closest to `values` in weighted least squares.

    This is the pool-adjacent-violators algorithm. Importing SciPy's would take longer than many a whole tuning.
    """
    pools: list[tuple[float, float, int]] = []  # each one's mean, weight and length
    for mean, weight in zip(values.tolist(), weights.tolist(), strict=True):
        length = 1
        while pools and pools[-1][0] > mean:
            last_mean, last_weight, last_length = pools.pop()
            mean = (mean * weight + last_mean * last_weight) / (weight + last_weight)
            weight, length = weight + last_weight, length + last_length
        pools.append((mean, weight, length))
    means, _, lengths = zip(*pools, strict=True)
    return np.repeat(means, lengths)


def _design_effects(ranking: Ranking) -> Array:
    """Return each label's design effect from uneven weights: the larger of its positives' and its negatives'."""
    effects = np.ones(len(ranking))
    for side in (ranking.positives, ranking.negatives):
        if side.mass is not None:
            runs = (side[label] for label in range(len(ranking)))
            effects = np.maximum(effects, [design_effect(run.weights) if run.has_weights else 1 for run in runs])
    return effects


def _features(centres: Array, positives: Array, sizes: Array) -> tuple[Array, Array]:
    """Build the regression's inputs from the bins' centres, positives and sizes, each of which is labels x bins.

    Returns two arrays. The first holds each bin's features, labels x bins x 5. The second holds the features that
    predict a label's prior mean, labels x 2: a constant, and the label's top score.
    """
    support, above = positives.sum(axis=1, keepdims=True), sizes.cumsum(axis=1)
    total = above[:, -1:]
    score = _standardised(centres, positives, sizes)
    # The rank is 0 where as many rows score higher as the label has positives.
    rank = (logit((support + 1) / (total + 2)) - logit((above - sizes / 2 + 0.5) / (total + 1))) / RANK_UNIT
    features = np.stack([np.ones_like(score), score, np.tanh(score + 1), np.tanh(score - 1), rank], axis=-1)
    top_score = np.take_along_axis(score, (above >= TOP_SHARE * total).argmax(axis=1)[:, None], axis=1)
    return features, np.column_stack([np.ones(len(top_score)), top_score - top_score.mean()])


def _standardised(centres: Array, positives: Array, sizes: Array) -> Array:
    """Return the bins' `centres` (labels x bins), standardised so that the priors suit any scale of score.

    The median and the spread are those of the positives' scores, over all labels together.
    """
    support = positives.sum(axis=1, keepdims=True)
    votes = positives * np.minimum(support, MOST_VOTES) / np.maximum(support, 1) if positives.any() else sizes + 1e-9
    low, median, high = np.quantile(
        centres[votes > 0], [0.16, 0.5, 0.84], weights=votes[votes > 0], method="inverted_cdf"
    )
    spread = high / 2 - low / 2
    if not spread:  # the positives are tied, so use the spread of all scores
        spread = float(np.abs(centres[sizes > 0] - median).sum() / max((sizes > 0).sum(), 1)) or 1.0
    return np.asarray(((centres - median) / spread).clip(-FARTHEST_SCORE, FARTHEST_SCORE))


def _fit(features: Array, label_features: Array, positives: Array, sizes: Array) -> Array:
    """Fit the labels' coefficients and their shared prior in turn, and return each bin's log-odds, labels x bins.

    The first two arguments come from `_features`. `positives` and `sizes` count each bin's positives and rows.
    """
    labels, width = len(features), len(PRIOR_MEAN)
    means, covariance = np.tile(PRIOR_MEAN, (labels, 1)), FIRST_WIDENING * PRIOR_COVARIANCE
    weights, posterior_covariance = means.copy(), np.empty((labels, width, width))

    def fit_labels(start: int) -> None:
        batch = slice(start, start + LABELS_AT_ONCE)
        weights[batch], posterior_covariance[batch] = _newton(
            features[batch], positives[batch], sizes[batch], weights[batch], means[batch], precision
        )

    for round_number in range(1, ROUNDS + 1):
        precision = np.linalg.inv(covariance)
        parallel_map(fit_labels, range(0, labels, LABELS_AT_ONCE), features.size)
        if round_number < ROUNDS:
            new_means = _prior_means(label_features, weights, posterior_covariance, means, precision)
            weights += (posterior_covariance @ ((new_means - means) @ precision)[..., None])[..., 0]
            means, residuals = new_means, weights - new_means
            scatter = residuals.T @ residuals + posterior_covariance.sum(axis=0)
            covariance = (scatter + PRIOR_COVARIANCE_WEIGHT * PRIOR_COVARIANCE) / (labels + PRIOR_COVARIANCE_WEIGHT)
    # Uncertain log-odds are shrunk toward 0 (MacKay 1992).
    variance = ((features @ posterior_covariance) * features).sum(axis=-1)
    return np.asarray((features @ weights[..., None])[..., 0] / np.sqrt(1 + np.pi * variance / 8))


def _newton(
    features: Array, positives: Array, sizes: Array, weights: Array, means: Array, precision: Array
) -> tuple[Array, Array]:
    """Find each label's most likely coefficients by Newton's method, starting from `weights`.

    The prior has these `means` (labels x 5) and this `precision` (5 x 5). Returns the coefficients (labels x 5) and
    their posterior covariance (labels x 5 x 5).
    """
    for _ in range(NEWTON_STEPS):
        probability = sigmoid((features @ weights[..., None])[..., 0])
        gradient = ((sizes * probability - positives)[:, None] @ features)[:, 0] + (weights - means) @ precision
        curvature = (features * (sizes * probability * (1 - probability))[..., None]).transpose(0, 2, 1) @ features
        covariance = np.linalg.inv(curvature + precision)
        step = (covariance @ gradient[..., None])[..., 0]
        weights = weights - step / np.maximum(1, abs(features @ step[..., None]).max(axis=1) / LONGEST_STEP)
        if abs(step).max() < NEWTON_TOLERANCE:
            break
    return weights, covariance


def _prior_means(label_features: Array, weights: Array, covariance: Array, means: Array, precision: Array) -> Array:
    """Return each label's new prior mean, labels x 5.

    This is generalised least squares on the labels' features, with each label's own coefficients integrated out.
    """
    width = len(PRIOR_MEAN)
    information = precision - precision @ covariance @ precision
    target = (weights - means) @ precision + (information @ means[..., None])[..., 0]
    normal = np.einsum("la,lb,lij->aibj", label_features, label_features, information).reshape(2 * width, 2 * width)
    right_side = label_features.T @ target + PRIOR_MEAN_PRECISION * [PRIOR_MEAN, np.zeros(width)]
    solution = np.linalg.solve(normal + np.diag(PRIOR_MEAN_PRECISION.ravel()), right_side.ravel())
    return np.asarray(label_features @ solution.reshape(2, width))
