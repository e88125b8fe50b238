"""Groups each label's scores into bins, and finds the bin edges that are about as good a cut as the best one.

The whole package uses these terms:

- A *step* is the index of a candidate cut. Steps run from the top score down: step 0 flags nothing, and each further
  step flags more. Here, each step flags one more bin.
- An *objective* is a function from counts to the value that a goal maximises.
- An objective's *slopes* are the `gain` from one more true positive and the `loss` from one more false positive.

All labels get arrays of the same shape, so that the search works on all of them at once.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cutline.arrays import Array
from cutline.measures.counts import Counts
from cutline.measures.metrics import Formula
from cutline.measures.ranking import Ranking, SortedByLabel

NEAR_BEST = 2.0  # standard errors
SLOPE_STEP = 1e-3  # the fraction of a row by which the counts are changed to measure an objective's slopes


@dataclass(frozen=True, eq=False)
class ScoreBins:
    """The binned scores of all labels, with the confusion counts at each step (candidate cut).

    Attributes:
        ranking: The sorted scores that were binned.
        lowest: Steps x labels. The lowest score that each step flags.
        below: Steps x labels. The highest score that each step does not flag.
        counts: Steps x labels. The true and false positives and negatives at each step.
        lengths: The number of bins of each label. A label with fewer bins is padded by repeating its last step.
        positive_weight: The mean weight of a positive row, for each label.
        negative_weight: The mean weight of a negative row, for each label.
    """

    ranking: Ranking
    lowest: Array
    below: Array
    counts: Counts
    lengths: Array
    positive_weight: Array
    negative_weight: Array

    @classmethod
    def of(cls, ranking: Ranking, size: int) -> "ScoreBins":
        """Split each label's scores into about `size` bins, which are narrow where the counts change most."""
        labels = [ranking[label] for label in range(len(ranking))]
        all_edges = [label.landmarks(size)[::-1] for label in labels]
        lengths = np.array([len(edges) for edges in all_edges])
        lowest = np.full((len(labels), max(lengths.max(), 1) + 1), np.inf, ranking.positives.values.dtype)
        positions = np.empty((2, *lowest.shape), np.int64)
        for index, (label, edges) in enumerate(zip(labels, all_edges, strict=True)):
            lowest[index, 1 : len(edges) + 1] = edges
            lowest[index, len(edges) + 1 :] = edges[-1] if len(edges) else np.inf
            positions[0, index] = label.positives.values.searchsorted(lowest[index])
            positions[1, index] = label.negatives.values.searchsorted(lowest[index])
        tp, next_positive = _weight_from(ranking.positives, positions[0].T)
        fp, next_negative = _weight_from(ranking.negatives, positions[1].T)
        below = np.maximum(next_positive, next_negative)
        counts = Counts.of(tp, fp, ranking.positives.total, ranking.negatives.total)
        mean_weights = np.array([(label.positives.mean_weight, label.negatives.mean_weight) for label in labels], float)
        return cls(ranking, lowest.T.astype(np.float64), below, counts, lengths, *mean_weights.T)

    @cached_property
    def is_real(self) -> Array:
        """A mask, steps x labels, that is false for the padding after a label's last step."""
        return np.asarray(np.arange(len(self.lowest))[:, None] <= self.lengths)

    @cached_property
    def centres(self) -> Array:
        """The middle of each bin's scores, in log-odds, bins x labels."""
        real, scale = self.is_real[1:], self.ranking.scale
        top, bottom = (scale.to_log_odds(np.where(real, end, 0)) for end in (self.below[:-1], self.lowest[1:]))
        return np.where(real, top / 2 + bottom / 2, 0)

    @cached_property
    def positives(self) -> Array:
        """The number of positives in each bin, bins x labels. A row of the mean weight counts as 1."""
        return np.asarray(np.diff(self.counts.tp, axis=0) / self.positive_weight)

    @cached_property
    def sizes(self) -> Array:
        """The number of rows in each bin, bins x labels. A row with the mean weight of its class counts as 1."""
        return np.asarray(self.positives + np.diff(self.counts.fp, axis=0) / self.negative_weight)

    def cut_at(self, label: int, step: int) -> float:
        """Return a cut that flags exactly the scores that this step flags."""
        return self.ranking.scale.between(float(self.below[step, label]), float(self.lowest[step, label]))

    def near_best(self, objective: Formula) -> Array:
        """Return a mask, steps x labels, of the steps whose objective is within two standard errors of the best."""
        return np.asarray(self.standard_errors_behind(self.counts, objective) <= NEAR_BEST)

    def standard_errors_behind(self, counts: Counts, objective: Formula) -> Array:
        """Return how far each step's objective is below that of the label's best step, in standard errors.

        `counts` has steps on the first axis and labels on the last, and the result has the same shape. Two cuts differ
        only in the positives and the negatives that score between them. The standard error treats these two numbers as
        Poisson counts.
        """
        values = objective(counts)
        best = at_steps(counts, values.argmax(axis=0))
        gain, loss = slopes(objective, best)
        extra_tp, extra_fp = counts.tp - best.tp, counts.fp - best.fp
        tp_variance = gain**2 * self.positive_weight * (abs(extra_tp) + self.positive_weight)
        fp_variance = loss**2 * self.negative_weight * (abs(extra_fp) + self.negative_weight)
        error = np.sqrt(tp_variance + fp_variance)
        linear_gap = loss * extra_fp - gain * extra_tp  # a ratio such as F1 flattens far from its peak
        gap = np.maximum(values.max(axis=0) - values, linear_gap)
        return np.asarray(np.divide(gap, error, out=np.where(gap > 0, np.inf, 0.0), where=error > 0))


def _weight_from(scores: SortedByLabel, positions: Array) -> tuple[Array, Array]:
    """For each position in a label's sorted scores, return the weight at or above it, and the next lower score.

    `positions` and both results are steps x labels. The next lower score is -inf if there is none.
    """
    below = np.where(positions > 0, scores.values[scores.start + positions - 1].astype(np.float64), -np.inf)
    return scores.weight_from(positions), below


def slopes(objective: Formula, counts: Counts) -> tuple[Array, Array]:
    """Return (gain, loss): the objective's rise for one more true positive, and fall for one more false positive."""
    value = objective(counts)
    with_tp = objective(Counts(counts.tp + SLOPE_STEP, counts.fp, counts.fn - SLOPE_STEP, counts.tn))
    with_fp = objective(Counts(counts.tp, counts.fp + SLOPE_STEP, counts.fn, counts.tn - SLOPE_STEP))
    return np.maximum(with_tp - value, 0) / SLOPE_STEP, np.maximum(value - with_fp, 0) / SLOPE_STEP


def at_steps(counts: Counts, steps: Array) -> Counts:
    """Return the counts at the given `steps`, which index the first axis of `counts` and have the shape of the rest."""
    return Counts(*(np.take_along_axis(part, steps[None], axis=0)[0] for part in counts))


def nearest_among(allowed: Array, steps: Array) -> Array:
    """Move each of `steps` to the nearest step that is allowed. `allowed` is a mask with steps on its first axis."""
    distance = abs(np.arange(len(allowed)).reshape(-1, *[1] * steps.ndim) - steps)
    return np.asarray(np.where(allowed, distance, len(allowed)).argmin(axis=0))


def cumulative(by_bin: Array) -> Array:
    """Turn values for each bin (first axis) into sums over the bins that each step flags."""
    return np.concatenate([np.zeros_like(by_bin[:1]), by_bin.cumsum(axis=0)])
