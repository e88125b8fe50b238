"""Cuts that resist overfitting: calibrate all labels together, then optimise the counts that the model expects.

The in-sample optimum chases single rows. Here each label's chance of being true is a smooth function of its
score and its rank, and the labels' coefficients share a Gaussian prior that is itself fitted (empirical Bayes),
so a rare label leans on the others and a common one does not. docs/tuning.md has the measurements.
"""

from dataclasses import dataclass

import numpy as np

from cutline.arrays import Array
from cutline.core.counts import Counts
from cutline.core.ranking import LabelRanking, Ranking, Sweep
from cutline.rule.scale import logit, sigmoid
from cutline.tuning.exact_search import near_best, slopes
from cutline.tuning.goal_figures import Merit

BINS = 180
ROUNDS = 6
# For the terms: constant, score, a bend below and one above the typical positive, and rank.
TYPICAL = np.array([-1.0, 1.5, 0.0, 0.0, 0.0])
TYPICAL_PULL = np.array([[0.02, 0.1, 0.25, 0.25, 0.25], [1.0, 1.0, 100.0, 100.0, 100.0]])
SPREAD, SPREAD_WEIGHT = np.diag([0.5, 0.25, 0.1, 0.1, 0.1]), 2.0


@dataclass(frozen=True)
class Model:
    """One label's scores in bins, from the top down, with each bin's log-odds of being true."""

    label: LabelRanking
    sweep: Sweep
    centres: Array
    sizes: Array
    log_odds: Array

    @property
    def weights(self) -> tuple[float, float]:
        return self.label.positives.mean_weight, self.label.negatives.mean_weight

    def expected(self) -> Counts:
        """The counts that the model expects at each step of `sweep`."""
        chance, (hit, false_flag), last = sigmoid(self.log_odds), self.weights, self.sweep.counts[-1]
        tp = np.append(0, np.cumsum(self.sizes * chance)) * hit
        fp = np.append(0, np.cumsum(self.sizes * (1 - chance))) * false_flag
        return Counts.of(tp, fp, tp[-1] + last.fn, fp[-1] + last.tn)

    def cut(self, merit: Merit) -> float:
        counts = self.expected()
        step = int(merit(counts).argmax())
        if self.label.positives.total:  # where the rows plainly contradict the model, the rows win
            credible = np.flatnonzero(near_best(self.sweep, merit, self.weights))
            if step not in credible:
                return self.label.cut_under(self.sweep.lowest[credible[abs(credible - step).argmin()]])
        if step in (0, len(self.centres)):
            return self.label.cut_under(self.sweep.lowest[step])
        # Between two bins, cut where flagging a row breaks even.
        gain, loss = slopes(merit, counts[step])
        hit, false_flag = self.weights
        even = np.log((loss * false_flag + 1e-300) / (gain * hit + 1e-300))
        over, under = max(self.log_odds[step - 1] - even, 1e-3), max(even - self.log_odds[step], 1e-3)
        share = min(max(over / (over + under), 0.02), 0.98)
        centre = self.centres[step - 1] + share * (self.centres[step] - self.centres[step - 1])
        return self.label.cut_near(float(self.label.scale.from_log_odds(centre)))


def _centres(label: LabelRanking, lowest: Array) -> Array:
    """The middle of each bin's scores, in log-odds. `lowest` is a sweep's."""
    highest = lowest[1:].astype(np.float64)
    for run in (label.positives, label.negatives):
        if len(run.values):
            at = run.values.searchsorted(lowest[:-1].astype(run.values.dtype))
            highest = np.maximum(highest, np.where(at > 0, run.values[at - 1], -np.inf))
    return np.asarray(label.scale.to_log_odds(highest) / 2 + label.scale.to_log_odds(lowest[1:]) / 2)


def calibrate(ranking: Ranking) -> list[Model]:
    labels = [ranking[at] for at in range(len(ranking))]
    sweeps = [label.sweep(label.landmarks(BINS)) for label in labels]
    lengths = [len(sweep.lowest) - 1 for sweep in sweeps]
    centres, hits, sizes = np.zeros((3, len(labels), max(*lengths, 1)))
    for at, (label, sweep, length) in enumerate(zip(labels, sweeps, lengths, strict=True)):
        centres[at, :length] = _centres(label, sweep.lowest)
        hits[at, :length] = np.diff(sweep.counts.tp) / label.positives.mean_weight
        sizes[at, :length] = hits[at, :length] + np.diff(sweep.counts.fp) / label.negatives.mean_weight
    log_odds = _fit(*_terms(centres, hits, sizes), hits, sizes)
    return [
        Model(label, sweep, centres[at, :length], sizes[at, :length], log_odds[at, :length])
        for at, (label, sweep, length) in enumerate(zip(labels, sweeps, lengths, strict=True))
    ]


def _terms(centres: Array, hits: Array, sizes: Array) -> tuple[Array, Array]:
    """Each bin's terms (labels x bins x 5), and each label's traits (labels x 2), on which its prior depends."""
    support, above = hits.sum(axis=1, keepdims=True), sizes.cumsum(axis=1)
    total = above[:, -1:]
    votes = hits * np.minimum(support, 10) / np.maximum(support, 1) if hits.any() else sizes + 1e-9
    low, middle, high = np.quantile(centres, [0.16, 0.5, 0.84], weights=votes, method="inverted_cdf")
    width = high / 2 - low / 2 or float(np.abs(centres[sizes > 0] - middle).sum() / max((sizes > 0).sum(), 1)) or 1.0
    score = ((centres - middle) / width).clip(-8, 8)
    rank = (logit((support + 1) / (total + 2)) - logit((above - sizes / 2 + 0.5) / (total + 1))) / 1.5
    terms = np.stack([np.ones_like(score), score, np.tanh(score + 1), np.tanh(score - 1), rank], axis=-1)
    top = np.take_along_axis(score, (above >= 0.005 * total).argmax(axis=1)[:, None], axis=1)
    return terms, np.column_stack([np.ones(len(top)), top - top.mean()])


def _fit(terms: Array, traits: Array, hits: Array, sizes: Array) -> Array:
    """Each bin's predictive log-odds. Newton steps for the labels alternate with updates of their shared prior."""
    count, width = len(terms), len(TYPICAL)
    prior, spread = np.tile(TYPICAL, (count, 1)), 4 * SPREAD
    weights = prior.copy()
    for round_number in range(ROUNDS):
        pull = np.linalg.inv(spread)
        for _ in range(25):
            chance = sigmoid((terms @ weights[..., None])[..., 0])
            gradient = ((sizes * chance - hits)[:, None] @ terms)[:, 0] + (weights - prior) @ pull
            curvature = (terms * (sizes * chance * (1 - chance))[..., None]).transpose(0, 2, 1) @ terms
            doubt = np.linalg.inv(curvature + pull)
            step = (doubt @ gradient[..., None])[..., 0]
            weights -= step / np.maximum(1, abs(terms @ step[..., None]).max(axis=1) / 4)
            if abs(step).max() < 0.05:
                break
        if round_number == ROUNDS - 1:
            break
        # Generalised least squares for the prior's mean, with each label's own weights integrated out.
        evidence = pull - pull @ doubt @ pull
        target = (weights - prior) @ pull + (evidence @ prior[..., None])[..., 0]
        normal = np.einsum("la,lb,lij->aibj", traits, traits, evidence).reshape(2 * width, 2 * width)
        known = traits.T @ target + TYPICAL_PULL * [TYPICAL, np.zeros(width)]
        moved = traits @ np.linalg.solve(normal + np.diag(TYPICAL_PULL.ravel()), known.ravel()).reshape(2, width)
        weights += (doubt @ ((moved - prior) @ pull)[..., None])[..., 0]
        prior, apart = moved, weights - moved
        spread = (apart.T @ apart + doubt.sum(axis=0) + SPREAD_WEIGHT * SPREAD) / (count + SPREAD_WEIGHT)
    variance = ((terms @ doubt) * terms).sum(axis=-1)
    return np.asarray((terms @ weights[..., None])[..., 0] / np.sqrt(1 + np.pi * variance / 8))  # MacKay's correction
