"""Cuts that resist overfitting: calibrate all labels together, then optimise the counts that the model expects.

The in-sample optimum chases single rows. Here each label's chance of being true is a smooth function of its
score and its rank, and the labels' coefficients share a Gaussian prior that is itself fitted (empirical Bayes),
so a rare label leans on the others and a common one does not. docs/tuning.md has the equations and measurements.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cutline.arrays import Array
from cutline.measures.counts import Counts
from cutline.measures.ranking import Ranking
from cutline.parallel import parallel_map
from cutline.rule.scale import logit, sigmoid
from cutline.tuning.bins import ScoreBins
from cutline.tuning.exact_search import at_steps, near_best, nearest_among, slopes
from cutline.tuning.goal_figures import Merit

BINS = 180  # a label with up to 90 positives has one for each

# The terms are: a constant, the score, a bend below and one above the typical positive, and the rank.
# Before any label is seen, a typical positive's score is true one time in four, and the odds rise with the score alone.
TYPICAL = np.array([-1.0, 1.5, 0.0, 0.0, 0.0])
# The precision of that belief (first line) and of the belief that a label's trait changes nothing (second line).
# Both are weak for the constant and the score. The trait is kept from the other terms, where it would fit noise.
TYPICAL_PULL = np.array([[0.02, 0.1, 0.25, 0.25, 0.25], [1.0, 1.0, 100.0, 100.0, 100.0]])
# How labels' coefficients vary about their mean, and how many labels that guess is worth. It matters with few labels.
SPREAD, SPREAD_WEIGHT = np.diag([0.5, 0.25, 0.1, 0.1, 0.1]), 2.0
FIRST_SPREAD = 4  # times SPREAD, so that the first round hears the labels out before the prior narrows

MOST_VOTES = 10  # of one label's positives in what a typical positive is, so that common labels do not decide alone
FARTHEST_SCORE = 8  # in standard deviations of the positives' scores: one wild score has no leverage past it
RANK_UNIT = 1.5  # in log-odds; it gives the rank about the spread of the score
TOP_SHARE = 0.005  # a label's trait is the score that this share of its rows pass: low for one that was hardly learnt

ROUNDS = 6  # of fitting the prior; the cuts have stopped moving by then
NEWTON_STEPS, NEWTON_SETTLED = 25, 0.05  # the cut moves far less than a coefficient's last step
LONGEST_STEP = 4  # in any bin's log-odds: Newton's method overshoots where a label's classes do not overlap
LABELS_AT_ONCE = 256  # their terms stay in the cache

LEAST_GAP = 1e-3  # in log-odds, so that two bins with the same odds get a cut between them
CLEAR_OF_CENTRES = 0.02  # of the way between two bins, each of which may be one tied score
TINY = 1e-300


@dataclass(frozen=True, eq=False)
class PooledModel:
    """For each bin and label, its log-odds of being true, and its score in standard units."""

    bins: ScoreBins
    log_odds: Array
    scores: Array

    @classmethod
    def of(cls, ranking: Ranking) -> "PooledModel":
        bins = ScoreBins.of(ranking, BINS)
        centres, hits, sizes = (np.ascontiguousarray(part.T) for part in (bins.centres, bins.hits, bins.sizes))
        terms, traits = _terms(centres, hits, sizes)
        return cls(bins, _fit(terms, traits, hits, sizes).T, terms[..., 1].T)

    @cached_property
    def expected(self) -> Counts:
        """The counts that the model expects, steps x labels."""
        bins, chance, last = self.bins, sigmoid(self.log_odds), self.bins.counts[-1]
        tp, fp = running(bins.sizes * chance) * bins.hit, running(bins.sizes * (1 - chance)) * bins.false_flag
        return Counts.of(tp, fp, tp[-1] + last.fn, fp[-1] + last.tn)

    def cuts(self, merit: Merit) -> Array:
        """Each label's best cut. It may lie on an observed score: `LabelRanking.cut_near` clears it."""
        bins, best = self.bins, merit(self.expected).argmax(axis=0)
        credible = near_best(bins.counts, merit, bins.hit, bins.false_flag) | (bins.ranking.positives.total == 0)
        steps = nearest_among(credible, best)  # where the rows plainly contradict the model, the rows win
        even = break_even(*slopes(merit, at_steps(self.expected, steps)), bins.hit, bins.false_flag)
        cuts = self._between_bins(steps, even)
        for label in np.flatnonzero((steps != best) | (steps == 0) | (steps >= bins.lengths)).tolist():
            cuts[label] = bins.cut_at(label, steps[label])
        return cuts

    def _between_bins(self, steps: Array, even: Array) -> Array:
        """Where the log-odds are `even`, between the last bin that each step flags and the next."""
        labels, centres = np.arange(len(steps)), self.bins.centres
        above, below = (steps - 1, labels), (np.minimum(steps, len(centres) - 1), labels)
        over = np.maximum(self.log_odds[above] - even, LEAST_GAP)
        under = np.maximum(even - self.log_odds[below], LEAST_GAP)
        share = (over / (over + under)).clip(CLEAR_OF_CENTRES, 1 - CLEAR_OF_CENTRES)
        return self.bins.ranking.scale.from_log_odds(centres[above] + share * (centres[below] - centres[above]))


def running(by_bin: Array) -> Array:
    """Sums over the first so many bins, for each step."""
    return np.concatenate([np.zeros_like(by_bin[:1]), by_bin.cumsum(axis=0)])


def break_even(gain: Array, loss: Array, hit: Array, false_flag: Array) -> Array:
    """The log-odds at which flagging a row neither adds to the merit nor takes from it."""
    return np.asarray(np.log(loss * false_flag + TINY) - np.log(gain * hit + TINY))


def _terms(centres: Array, hits: Array, sizes: Array) -> tuple[Array, Array]:
    """Each bin's terms (labels x bins x 5), and each label's traits (labels x 2), on which its prior depends."""
    support, above = hits.sum(axis=1, keepdims=True), sizes.cumsum(axis=1)
    total = above[:, -1:]
    score = _in_standard_units(centres, hits, sizes)
    # 0 where as many rows score higher as the label has positives
    rank = (logit((support + 1) / (total + 2)) - logit((above - sizes / 2 + 0.5) / (total + 1))) / RANK_UNIT
    terms = np.stack([np.ones_like(score), score, np.tanh(score + 1), np.tanh(score - 1), rank], axis=-1)
    top = np.take_along_axis(score, (above >= TOP_SHARE * total).argmax(axis=1)[:, None], axis=1)
    return terms, np.column_stack([np.ones(len(top)), top - top.mean()])


def _in_standard_units(centres: Array, hits: Array, sizes: Array) -> Array:
    """By the median and the width of all labels' positives, so that the priors suit scores on any scale."""
    support = hits.sum(axis=1, keepdims=True)
    votes = hits * np.minimum(support, MOST_VOTES) / np.maximum(support, 1) if hits.any() else sizes + 1e-9
    low, middle, high = np.quantile(
        centres[votes > 0], [0.16, 0.5, 0.84], weights=votes[votes > 0], method="inverted_cdf"
    )
    width = high / 2 - low / 2 or float(np.abs(centres[sizes > 0] - middle).sum() / max((sizes > 0).sum(), 1)) or 1.0
    return np.asarray(((centres - middle) / width).clip(-FARTHEST_SCORE, FARTHEST_SCORE))


def _fit(terms: Array, traits: Array, hits: Array, sizes: Array) -> Array:
    """Each bin's predictive log-odds. Fits of the labels' coefficients alternate with fits of their shared prior."""
    count, width = len(terms), len(TYPICAL)
    means, covariance = np.tile(TYPICAL, (count, 1)), FIRST_SPREAD * SPREAD
    weights, doubt = means.copy(), np.empty((count, width, width))

    def fit_labels(start: int) -> None:
        some = slice(start, start + LABELS_AT_ONCE)
        weights[some], doubt[some] = _newton(terms[some], hits[some], sizes[some], weights[some], means[some], pull)

    for round_number in range(1, ROUNDS + 1):
        pull = np.linalg.inv(covariance)
        parallel_map(fit_labels, range(0, count, LABELS_AT_ONCE), terms.size)
        if round_number < ROUNDS:
            moved = _prior_means(traits, weights, doubt, means, pull)
            weights += (doubt @ ((moved - means) @ pull)[..., None])[..., 0]
            means, apart = moved, weights - moved
            covariance = (apart.T @ apart + doubt.sum(axis=0) + SPREAD_WEIGHT * SPREAD) / (count + SPREAD_WEIGHT)
    variance = ((terms @ doubt) * terms).sum(axis=-1)
    return np.asarray((terms @ weights[..., None])[..., 0] / np.sqrt(1 + np.pi * variance / 8))  # MacKay's correction


def _newton(terms: Array, hits: Array, sizes: Array, weights: Array, means: Array, pull: Array) -> tuple[Array, Array]:
    """Each label's most likely coefficients under a prior of these `means` and this precision, and their covariance."""
    for _ in range(NEWTON_STEPS):
        chance = sigmoid((terms @ weights[..., None])[..., 0])
        gradient = ((sizes * chance - hits)[:, None] @ terms)[:, 0] + (weights - means) @ pull
        curvature = (terms * (sizes * chance * (1 - chance))[..., None]).transpose(0, 2, 1) @ terms
        doubt = np.linalg.inv(curvature + pull)
        step = (doubt @ gradient[..., None])[..., 0]
        weights = weights - step / np.maximum(1, abs(terms @ step[..., None]).max(axis=1) / LONGEST_STEP)
        if abs(step).max() < NEWTON_SETTLED:
            break
    return weights, doubt


def _prior_means(traits: Array, weights: Array, doubt: Array, means: Array, pull: Array) -> Array:
    """Generalised least squares on the traits, with each label's own coefficients integrated out."""
    width = len(TYPICAL)
    evidence = pull - pull @ doubt @ pull
    target = (weights - means) @ pull + (evidence @ means[..., None])[..., 0]
    normal = np.einsum("la,lb,lij->aibj", traits, traits, evidence).reshape(2 * width, 2 * width)
    known = traits.T @ target + TYPICAL_PULL * [TYPICAL, np.zeros(width)]
    return np.asarray(traits @ np.linalg.solve(normal + np.diag(TYPICAL_PULL.ravel()), known.ravel()).reshape(2, width))
