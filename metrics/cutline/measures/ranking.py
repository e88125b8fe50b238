"""Each label's scores, sorted once. The counts at any cut are then two binary searches."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.measures.counts import Counts
from cutline.parallel import parallel_map
from cutline.rule.scale import Scale, exceeds, floored

FEW_SEARCHES = 300  # with fewer labels, one search for each is faster than the vectorised search
CHUNK = 2**18  # scores that are handled at once, which bounds the temporary memory


@dataclass(frozen=True)
class SortedScores:
    """The scores of one label's positives, or of its negatives.

    Attributes:
        values: The scores in ascending order.
        total: Their total weight. It includes positives or negatives that no cut can flag, such as  an entity that was
            never proposed, or a class that is not its row's top class.
        mass: `mass[i]` is the weight of `values[i:]`, so it ends with a 0. None means that every score weighs 1.
        factor: A multiplier for every weight, used to apply the user's prevalence. `total` already includes it.
    """

    values: Array
    total: float
    mass: Array | None = None
    factor: float = 1.0

    @classmethod
    def of(cls, scores: Array, weights: Array | None = None) -> "SortedScores":
        """Sort `scores`. A score of -inf can never be flagged, so it counts in `total` but is not in `values`."""
        flaggable = scores > -np.inf
        if weights is None:
            return cls(np.sort(scores[flaggable]), len(scores))
        flaggable &= weights > 0
        values = scores[flaggable]
        order = np.argsort(values)
        mass = np.append(np.cumsum(weights[flaggable][order][::-1])[::-1], 0)
        return cls(values[order], (mass[0] + weights[~flaggable].sum()).item(), mass)

    def weight_from(self, index: Any) -> Array:
        """Return the weight of `values[index:]`, for one index or an array of them."""
        weight = len(self.values) - index if self.mass is None else self.mass[index]
        return np.asarray(weight if self.factor == 1 else weight * self.factor)

    @property
    def weights(self) -> Array:
        """The weight of each score."""
        return -np.diff(self.weight_from(np.arange(len(self.values) + 1)))

    @property
    def has_weights(self) -> bool:
        """Whether rows have their own weights. In a summary, `mass` holds integer numbers of rows instead."""
        return self.mass is not None and self.mass.dtype.kind == "f" and len(self.values) > 0

    @property
    def mean_weight(self) -> float:
        """The mean weight of a row. Without weights of their own, all rows weigh `factor`."""
        return float(self.weight_from(0)) / len(self.values) if self.has_weights else self.factor

    def above(self, cuts: Array) -> Array:
        """Return the weight of the scores that are strictly above each cut."""
        return self.weight_from(self.values.searchsorted(floored(cuts, self.values.dtype), side="right"))

    def at_least(self, scores: Array) -> Array:
        """Return the weight of the scores that are equal to or above each of `scores`."""
        return self.weight_from(self.values.searchsorted(scores.astype(self.values.dtype, copy=False)))

    def neighbours(self, cut: float) -> tuple[float, float]:
        """Return the highest score that `cut` does not flag (or -inf), and the lowest that it flags (or +inf)."""
        index = int(self.values.searchsorted(floored(np.array(cut), self.values.dtype), side="right"))
        below = float(self.values[index - 1]) if index else -np.inf
        return below, float(self.values[index]) if index < len(self.values) else np.inf

    def highest_under(self, score: float) -> float:
        """Return the highest of the scores that are lower than `score`, or -inf. `score` must fit their float type."""
        index = self.values.searchsorted(self.values.dtype.type(score))
        return float(self.values[index - 1]) if index else -np.inf

    def quantiles(self, shares: Array) -> Array:
        """Return weighted quantiles, counted from the top: a share of 0.1 gives the score with 10% above it."""
        size = len(self.values)
        if not size:
            return self.values
        if self.mass is None:
            places = size - 1 - (shares * size).astype(np.int64)
        else:
            places = np.searchsorted(-self.mass, -shares * self.mass[0]) - 1
        return np.asarray(self.values.take(places, mode="clip"))


@dataclass(frozen=True)
class Sweep:
    """The counts at a series of cuts, from the highest cut to the lowest.

    `counts[k]` is the result of flagging every score that is at least `lowest[k]`. `lowest[0]` is +inf, so `counts[0]`
    flags nothing.
    """

    lowest: Array
    counts: Counts


@dataclass(frozen=True)
class LabelRanking:
    """One label's scores, sorted separately for its positives and its negatives.

    If the user gave a prevalence, the negatives are reweighted to match it. `without_prevalence` then holds the ranking
    from before the reweighting.
    """

    scale: Scale
    positives: SortedScores
    negatives: SortedScores
    without_prevalence: "LabelRanking | None" = None

    @property
    def counted(self) -> "LabelRanking":
        """The ranking before any reweighting for a prevalence. Guarantees use it, as they need the real counts."""
        return self.without_prevalence or self

    def counts(self, cuts: Any) -> Counts:
        """Return the counts at one cut or an array of cuts, in the shape of `cuts`."""
        effective = self.scale.effective(cuts)
        return self._counts(self.positives.above(effective), self.negatives.above(effective))

    def _counts(self, tp: Array, fp: Array) -> Counts:
        return Counts.of(tp, fp, self.positives.total, self.negatives.total)

    def sweep(self, scores: Array | None = None) -> Sweep:
        """Return the counts that result from using each of the ascending `scores` as the lowest flagged score.

        By default, the positives' scores are used, because a best cut always lies just under one of them.
        """
        steps = np.concatenate([distinct(self.positives.values if scores is None else scores), [np.inf]])
        counts = self._counts(self.positives.at_least(steps), self.negatives.at_least(steps))
        return Sweep(steps[::-1], counts[::-1])

    def full_sweep(self) -> Sweep:
        """Return a `sweep` over every distinct score, of positives and of negatives."""
        return self.sweep(np.sort(np.concatenate([self.positives.values, self.negatives.values])))

    def landmarks(self, size: int) -> Array:
        """Return about `size` of the observed scores, ascending. They are densest where the metrics change most."""
        if len(self.positives.values) + len(self.negatives.values) <= size:
            return distinct(np.sort(np.concatenate([self.positives.values, self.negatives.values])))
        # Precision depends most on the highest negatives, so take more quantiles there, spaced geometrically.
        rows = len(self.negatives.values) if self.negatives.has_weights else float(self.negatives.weight_from(0))
        small_shares = max(rows, 2) ** -_evenly(size // 3)
        shares = np.concatenate([[0], small_shares, _evenly(size // 6)])
        picked = [self.positives.quantiles(_evenly(size // 2)), self.negatives.quantiles(shares)]
        return distinct(np.sort(np.concatenate(picked)))

    def neighbours(self, cut: float) -> tuple[float, float]:
        """Return the highest score that `cut` does not flag and the lowest that it does, of either class."""
        below, above = zip(self.positives.neighbours(cut), self.negatives.neighbours(cut), strict=True)
        return max(below), min(above)

    def cut_under(self, score: float, is_rounded: bool = True) -> float:
        """Return a cut that flags `score` and nothing lower. `score` is an observed score, or inf.

        With `is_rounded`, its threshold has few digits if that is possible, which takes longer.
        """
        below = max(self.positives.highest_under(score), self.negatives.highest_under(score))
        return (self.scale.between if is_rounded else self.scale.halfway)(below, float(score))

    def cut_near(self, cut: float) -> float:
        """Return a cut whose threshold has few digits, and which makes the same decisions as `cut` on these scores."""
        return self.scale.between(*self.neighbours(cut), near=cut)

    def areas(self) -> tuple[float, float]:
        """Return ROC-AUC and average precision, computed from the positives' ranks. An undefined area is NaN."""
        positives, negatives = self.positives, self.negatives
        if not positives.total:
            return np.nan, np.nan
        ordered_pairs = precision_sum = 0.0
        for start in range(0, len(positives.values), CHUNK):
            chunk = positives.values[start : start + CHUNK]
            firsts = np.flatnonzero(np.concatenate([[True], chunk[1:] != chunk[:-1], [True]]))
            scores, weight_from = chunk[firsts[:-1]], positives.weight_from(firsts + start)
            weights, tp = weight_from[:-1] - weight_from[1:], weight_from[:-1]
            tp[0] = positives.at_least(scores[:1])[0]  # a tie may reach back into the previous chunk
            left = negatives.values.searchsorted(scores)
            fp = negatives.weight_from(left)
            ordered_pairs += float((weights * (float(negatives.total) - fp)).sum())
            if len(negatives.values):
                tied = np.flatnonzero(negatives.values.take(left, mode="clip") == scores)
                strictly_above = negatives.weight_from(negatives.values.searchsorted(scores[tied], side="right"))
                ordered_pairs += float((weights[tied] * 0.5 * (fp[tied] - strictly_above)).sum())
            precision_sum += float((weights * (tp / (tp + fp))).sum())
        auc = ordered_pairs / positives.total / negatives.total if negatives.total else np.nan
        return auc, precision_sum / positives.total


def _evenly(count: int) -> Array:
    """Return `count` evenly spaced shares from 0 to 1."""
    return np.arange(count) / (count - 1)


def distinct(ascending: Array) -> Array:
    """Return a sorted array without its repeated values."""
    is_new = np.ones(len(ascending), bool)
    np.not_equal(ascending[1:], ascending[:-1], out=is_new[1:])
    return np.asarray(ascending[is_new])


@dataclass(frozen=True)
class SortedByLabel:
    """The `SortedScores` of many labels in one buffer, so that one vectorised search serves them all.

    A label's scores are `values[start[label]:stop[label]]`. `total` and `factors` have one value for each label.
    """

    values: Array
    start: Array
    stop: Array
    total: Array
    mass: Array | None = None
    factors: Array | None = None

    @classmethod
    def of(cls, runs: Sequence[SortedScores]) -> "SortedByLabel":
        """Join the labels' `SortedScores` into one buffer. `runs` has one entry for each label."""
        sizes = np.array([len(run.values) for run in runs])
        stop = np.cumsum(sizes + 1) - 1  # a spare slot after each label holds the final 0 of its `mass`
        values = np.concatenate([part for run in runs for part in (run.values, np.zeros(1, run.values.dtype))])
        masses = [run.mass for run in runs if run.mass is not None]
        total = np.array([run.total for run in runs])
        return cls(values, stop - sizes, stop, total, np.concatenate(masses) if masses else None)

    def __getitem__(self, label: int) -> SortedScores:
        start, stop = self.start[label], self.stop[label]
        mass = None if self.mass is None else self.mass[start : stop + 1]
        factor = 1.0 if self.factors is None else float(self.factors[label])
        return SortedScores(self.values[start:stop], self.total[label].item(), mass, factor)

    def above(self, cuts: Array) -> Array:
        """Return the weight of the scores that are strictly above each cut. The last axis of `cuts` is the labels."""
        if cuts.ndim == 1 and len(cuts) == len(self.start) < FEW_SEARCHES:
            values = repeat(self.values.data)  # as Python floats, which need no rounding of the cuts
            index = np.fromiter(map(bisect_right, values, cuts.tolist(), *self._bounds), np.int64, len(cuts))
        else:
            index = np.broadcast_to(self.start, cuts.shape)
            for power in reversed(range(int((self.stop - self.start).max()).bit_length())):
                probe = np.minimum(index + (1 << power), self.stop)
                index = np.where(exceeds(self.values[probe - 1], cuts), index, probe)
        return self.weight_from(index - self.start)

    def weight_from(self, positions: Array) -> Array:
        """Return the weight of each label's sorted scores from a position on. The last axis is the labels."""
        index = self.start + positions
        weights = self.stop - index if self.mass is None else self.mass[index]
        return np.asarray(weights if self.factors is None else weights * self.factors)

    def times(self, factors: Array) -> "SortedByLabel":
        """Return a copy in which each label's weights are multiplied by its factor."""
        return replace(self, total=self.total * factors, factors=factors)

    @cached_property
    def _bounds(self) -> tuple[list[int], list[int]]:
        return self.start.tolist(), self.stop.tolist()

    def merged(self) -> SortedScores:
        """Return all labels' scores sorted together."""
        runs = [self[label] for label in range(len(self.start))]
        is_unweighted = self.mass is None and self.factors is None
        weights = None if is_unweighted else np.concatenate([run.weights for run in runs])
        run = SortedScores.of(np.concatenate([run.values for run in runs]), weights)
        return SortedScores(run.values, self.total.sum().item(), run.mass)


@dataclass(frozen=True)
class Ranking:
    """The sorted positives and negatives of every label. `ranking[label]` gives one `LabelRanking`."""

    scale: Scale
    positives: SortedByLabel
    negatives: SortedByLabel
    without_prevalence: "Ranking | None" = None

    @classmethod
    def of(cls, scale: Scale, labels: Sequence[tuple[SortedScores, SortedScores]]) -> "Ranking":
        """Build a ranking from each label's (positives, negatives)."""
        positives, negatives = zip(*labels, strict=True)
        return cls(scale, SortedByLabel.of(positives), SortedByLabel.of(negatives))

    def __len__(self) -> int:
        return len(self.positives.start)

    def __getitem__(self, label: int) -> LabelRanking:
        counted = None if self.without_prevalence is None else self.without_prevalence[label]
        return LabelRanking(self.scale, self.positives[label], self.negatives[label], counted)

    def with_negatives_times(self, factors: Array | None) -> "Ranking":
        """Apply a prevalence: return the ranking with each label's negatives multiplied by the label's factor."""
        return self if factors is None else Ranking(self.scale, self.positives, self.negatives.times(factors), self)

    @cached_property
    def score_range(self) -> tuple[float, float]:
        """The lowest and the highest ranked score."""
        sides = (self.positives, self.negatives)
        ends = np.concatenate(
            [side.values[end[side.stop > side.start]] for side in sides for end in (side.start, side.stop - 1)]
        )
        return (float(ends.min()), float(ends.max())) if len(ends) else (0.0, 0.0)

    def counts(self, cuts: Array) -> Counts:
        """Return the counts at `cuts`, whose last axis holds one cut for each label, or one cut for all."""
        effective = self.scale.effective(cuts)
        effective = np.broadcast_to(effective, (*effective.shape[:-1], len(self)))
        tp, fp = self.positives.above(effective), self.negatives.above(effective)
        return Counts.of(tp, fp, self.positives.total, self.negatives.total)

    @cached_property
    def areas(self) -> Array:
        """Each label's ROC-AUC and average precision, as 2 x labels."""
        positives = int(self.positives.total.sum())
        # With few positives for each label, threads would mostly wait for the GIL.
        work = 20 * positives if positives > 2000 * len(self) else 0
        return np.array(parallel_map(lambda label: self[label].areas(), range(len(self)), work)).T

    @cached_property
    def micro(self) -> LabelRanking:
        """The ranking of all labels' scores as if they were one label, which gives the micro average."""
        return LabelRanking(self.scale, self.positives.merged(), self.negatives.merged())

    @cached_property
    def micro_areas(self) -> tuple[float, float]:
        """The micro-averaged ROC-AUC and average precision."""
        return self.micro.areas()


def rank_matrix(scale: Scale, scores: Array, truth: Array, rows: Array | None = None) -> Ranking:
    """Sort each label's unweighted scores into its positives and its negatives.

    `scores` and `truth` are labels x rows, and truth is 1, 0, or -1 for unknown. `rows` holds the indices of the rows
    to use, or None for all.

    The result uses one buffer of shape labels x rows, in which `buffer[label]` ends up as [sorted negatives | unused |
    sorted positives]. To get there, the positives are copied out, and every score that is not a negative's is set to
    +inf. One plain sort then puts the negatives first, which is several times faster than an argsort.
    """
    labels, width = len(scores), scores.shape[1] if rows is None else len(rows)
    buffer = np.empty((labels, width), scores.dtype)
    positives, negatives = np.empty(labels, np.int64), np.empty(labels, np.int64)
    height = max(1, CHUNK // max(width, 1))

    def rank_block(top: int) -> None:
        block_labels = slice(top, top + height)
        block, block_truth = buffer[block_labels], truth[block_labels]
        if rows is None:
            block[:] = scores[block_labels]
        else:
            scores[block_labels].take(rows, axis=1, out=block, mode="clip")
            block_truth = block_truth.take(rows, axis=1)
        flat, non_negatives = block.reshape(-1), np.flatnonzero(block_truth != 0)
        is_positive = block_truth.reshape(-1)[non_negatives] > 0
        starts = np.arange(len(block) + 1) * width
        negatives[block_labels] = width - np.diff(non_negatives.searchsorted(starts))
        positive_cells = non_negatives if is_positive.all() else non_negatives[is_positive]
        positive_scores, bounds = flat[positive_cells], positive_cells.searchsorted(starts)
        positives[block_labels] = np.diff(bounds)
        flat[non_negatives] = np.inf
        block.sort(axis=1)
        for label_scores, start, stop in zip(block, bounds[:-1], bounds[1:], strict=True):
            positive_scores[start:stop].sort()
            label_scores[width - (stop - start) :] = positive_scores[start:stop]

    parallel_map(rank_block, range(0, labels, height), buffer.size)
    flat, start = buffer.reshape(-1), np.arange(labels) * width
    return Ranking(
        scale,
        SortedByLabel(flat, start + width - positives, start + width, positives),
        SortedByLabel(flat, start, start + negatives, negatives),
    )
