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

FEW_SEARCHES = 300  # fewer are quicker one by one than all at once


@dataclass(frozen=True)
class SortedScores:
    """The scores of one label's positives, or of its negatives, ascending.

    `mass[i]` is the weight of `values[i:]`, with one more 0 at the end; None means that each weighs 1.
    `total` also counts what no cut can flag: an entity never proposed, a class that is not the row's top one.
    `factor` multiplies every weight, and is already in `total`: that is how a stated prevalence enters.
    """

    values: Array
    total: float
    mass: Array | None = None
    factor: float = 1.0

    @classmethod
    def of(cls, scores: Array, weights: Array | None = None) -> "SortedScores":
        """Sort `scores`, in which -inf marks what can never be flagged."""
        live = scores > -np.inf
        if weights is None:
            return cls(np.sort(scores[live]), len(scores))
        live &= weights > 0
        values = scores[live]
        order = np.argsort(values)
        mass = np.append(np.cumsum(weights[live][order][::-1])[::-1], 0)
        return cls(values[order], (mass[0] + weights[~live].sum()).item(), mass)

    def weight_from(self, index: Any) -> Array:
        weight = len(self.values) - index if self.mass is None else self.mass[index]
        return np.asarray(weight if self.factor == 1 else weight * self.factor)

    @property
    def weights(self) -> Array:
        return -np.diff(self.weight_from(np.arange(len(self.values) + 1)))

    @property
    def mean_weight(self) -> float:
        """What one row weighs. A summary's whole numbers count rows, and are no weights."""
        has_weights = self.mass is not None and self.mass.dtype.kind == "f" and len(self.values) > 0
        return float(self.weight_from(0)) / len(self.values) if has_weights else self.factor

    def above(self, cuts: Array) -> Array:
        return self.weight_from(self.values.searchsorted(floored(cuts, self.values.dtype), side="right"))

    def at_least(self, scores: Array) -> Array:
        return self.weight_from(self.values.searchsorted(scores.astype(self.values.dtype, copy=False)))

    def neighbours(self, cut: float) -> tuple[float, float]:
        """The highest score that `cut` does not flag, and the lowest that it does."""
        at = int(self.values.searchsorted(floored(np.array(cut), self.values.dtype), side="right"))
        below = float(self.values[at - 1]) if at else -np.inf
        return below, float(self.values[at]) if at < len(self.values) else np.inf

    def quantiles(self, shares: Array) -> Array:
        """The scores above which lie these shares of the weight."""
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
    """The counts as a cut comes down. Step 0 flags nothing; step k flags every score from `lowest[k]` up."""

    lowest: Array
    counts: Counts


@dataclass(frozen=True)
class LabelRanking:
    scale: Scale
    positives: SortedScores
    negatives: SortedScores
    without_prevalence: "LabelRanking | None" = None

    @property
    def counted(self) -> "LabelRanking":
        """With the negatives as they were counted, before `negatives.factor`. Promises rest on these."""
        return self.without_prevalence or self

    def counts(self, cuts: Any) -> Counts:
        effective = self.scale.effective(cuts)
        return self._counts(self.positives.above(effective), self.negatives.above(effective))

    def _counts(self, tp: Array, fp: Array) -> Counts:
        return Counts.of(tp, fp, self.positives.total, self.negatives.total)

    def sweep(self, scores: Array | None = None) -> Sweep:
        """Steps at these ascending `scores`; by default at each positive, where any best cut must lie."""
        steps = np.append(distinct(self.positives.values if scores is None else scores), np.inf)
        counts = self._counts(self.positives.at_least(steps), self.negatives.at_least(steps))
        return Sweep(steps[::-1], counts[::-1])

    def full_sweep(self) -> Sweep:
        return self.sweep(np.sort(np.concatenate([self.positives.values, self.negatives.values])))

    def landmarks(self, size: int) -> Array:
        """About `size` observed scores, ascending, dense where the counts change most."""
        if len(self.positives.values) + len(self.negatives.values) <= size:
            return distinct(np.sort(np.concatenate([self.positives.values, self.negatives.values])))
        top = max(float(self.negatives.weight_from(0)), 2) ** -_evenly(size // 3)
        shares = np.concatenate([[0], top, _evenly(size // 6)])
        picked = [self.positives.quantiles(_evenly(size // 2)), self.negatives.quantiles(shares)]
        return distinct(np.sort(np.concatenate(picked)))

    def neighbours(self, cut: float) -> tuple[float, float]:
        below, above = zip(self.positives.neighbours(cut), self.negatives.neighbours(cut), strict=True)
        return max(below), min(above)

    def cut_under(self, score: float) -> float:
        """The cut that flags `score` and nothing lower."""
        return self.scale.between(self.neighbours(float(np.nextafter(score, -np.inf)))[0], float(score))

    def cut_near(self, cut: float) -> float:
        """A short cut that makes the same decisions as `cut`, clear of the observed scores."""
        return self.scale.between(*self.neighbours(cut), near=cut)

    def areas(self) -> tuple[float, float]:
        """ROC-AUC and average precision, from the positives' ranks; NaN where undefined."""
        positives, negatives = self.positives, self.negatives
        if not positives.total:
            return np.nan, np.nan
        beaten = precision = 0.0
        for start in range(0, len(positives.values), 2**18):  # in pieces, to bound the memory
            chunk = positives.values[start : start + 2**18]
            firsts = np.flatnonzero(np.concatenate([[True], chunk[1:] != chunk[:-1], [True]]))
            scores, onwards = chunk[firsts[:-1]], positives.weight_from(firsts + start)
            weights, tp = onwards[:-1] - onwards[1:], onwards[:-1]
            tp[0] = positives.at_least(scores[:1])[0]  # a tie may reach back into the last piece
            left = negatives.values.searchsorted(scores)
            fp = negatives.weight_from(left)
            beaten += float((weights * (float(negatives.total) - fp)).sum())
            if len(negatives.values):
                tied = np.flatnonzero(negatives.values.take(left, mode="clip") == scores)
                over = negatives.weight_from(negatives.values.searchsorted(scores[tied], side="right"))
                beaten += float((weights[tied] * 0.5 * (fp[tied] - over)).sum())
            precision += float((weights * (tp / (tp + fp))).sum())
        auc = beaten / positives.total / negatives.total if negatives.total else np.nan
        return auc, precision / positives.total


def _evenly(count: int) -> Array:
    return np.arange(count) / (count - 1)


def distinct(ascending: Array) -> Array:
    return ascending[np.append(True, ascending[1:] != ascending[:-1])] if len(ascending) else ascending


@dataclass(frozen=True)
class SortedByLabel:
    """Many labels' sorted scores in one buffer, so that one vectorised search serves them all."""

    values: Array
    start: Array
    stop: Array
    total: Array
    mass: Array | None = None
    factors: Array | None = None

    @classmethod
    def of(cls, runs: Sequence[SortedScores]) -> "SortedByLabel":
        sizes = np.array([len(run.values) for run in runs])
        stop = np.cumsum(sizes + 1) - 1  # a spare slot after each run holds its mass's final 0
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
        """The weight above each cut; `cuts` has the labels on its last axis."""
        if cuts.ndim == 1 and len(cuts) == len(self.start) < FEW_SEARCHES:
            values = repeat(self.values.data)  # as Python floats, which need no rounding of the cuts
            at = np.fromiter(map(bisect_right, values, cuts.tolist(), *self._bounds), np.int64, len(cuts))
        else:
            at = np.broadcast_to(self.start, cuts.shape)
            for power in reversed(range(int((self.stop - self.start).max()).bit_length())):
                probe = np.minimum(at + (1 << power), self.stop)
                at = np.where(exceeds(self.values[probe - 1], cuts), at, probe)
        weights = self.stop - at if self.mass is None else self.mass[at]
        return np.asarray(weights if self.factors is None else weights * self.factors)

    def times(self, factors: Array) -> "SortedByLabel":
        return replace(self, total=self.total * factors, factors=factors)

    @cached_property
    def _bounds(self) -> tuple[list[int], list[int]]:
        return self.start.tolist(), self.stop.tolist()

    def pooled(self) -> SortedScores:
        runs = [self[label] for label in range(len(self.start))]
        is_counted = self.mass is None and self.factors is None
        weights = None if is_counted else np.concatenate([run.weights for run in runs])
        run = SortedScores.of(np.concatenate([run.values for run in runs]), weights)
        return SortedScores(run.values, self.total.sum().item(), run.mass)


@dataclass(frozen=True)
class Ranking:
    scale: Scale
    positives: SortedByLabel
    negatives: SortedByLabel
    without_prevalence: "Ranking | None" = None

    @classmethod
    def of(cls, scale: Scale, labels: Sequence[tuple[SortedScores, SortedScores]]) -> "Ranking":
        return cls(
            scale, SortedByLabel.of([pair[0] for pair in labels]), SortedByLabel.of([pair[1] for pair in labels])
        )

    def __len__(self) -> int:
        return len(self.positives.start)

    def __getitem__(self, label: int) -> LabelRanking:
        counted = None if self.without_prevalence is None else self.without_prevalence[label]
        return LabelRanking(self.scale, self.positives[label], self.negatives[label], counted)

    def with_negatives_times(self, factors: Array | None) -> "Ranking":
        return self if factors is None else Ranking(self.scale, self.positives, self.negatives.times(factors), self)

    @cached_property
    def score_range(self) -> tuple[float, float]:
        """The lowest and the highest ranked score."""
        sides = (self.positives, self.negatives)
        ends = np.concatenate([s.values[at[s.stop > s.start]] for s in sides for at in (s.start, s.stop - 1)])
        return (float(ends.min()), float(ends.max())) if len(ends) else (0.0, 0.0)

    def counts(self, cuts: Array) -> Counts:
        """Counts at `cuts`, whose last axis holds one cut for each label, or one for all."""
        effective = self.scale.effective(cuts)
        effective = np.broadcast_to(effective, (*effective.shape[:-1], len(self)))
        tp, fp = self.positives.above(effective), self.negatives.above(effective)
        return Counts.of(tp, fp, self.positives.total, self.negatives.total)

    @cached_property
    def areas(self) -> Array:
        """ROC-AUC and average precision, 2 x labels."""
        busy = int(self.positives.total.sum())
        cells = 20 * busy if busy > 2000 * len(self) else 0  # with few positives a label, threads fight over the GIL
        return np.array(parallel_map(lambda label: self[label].areas(), range(len(self)), cells)).T

    @cached_property
    def pooled(self) -> LabelRanking:
        """All cells as one label: the micro average."""
        return LabelRanking(self.scale, self.positives.pooled(), self.negatives.pooled())

    @cached_property
    def pooled_areas(self) -> tuple[float, float]:
        return self.pooled.areas()


def rank_matrix(scale: Scale, scores: Array, truth: Array, rows: Array | None = None) -> Ranking:
    """Rank labels x rows `scores`, or only the given `rows` of them. Truth is 1, 0, or -1 for unknown.

    Each label's line of one buffer ends as [sorted negatives | unused | sorted positives]: all but the
    negatives are set to +inf before one plain sort, which is several times faster than an argsort.
    """
    labels, width = len(scores), scores.shape[1] if rows is None else len(rows)
    buffer = np.empty((labels, width), scores.dtype)
    positives, negatives = np.empty(labels, np.int64), np.empty(labels, np.int64)
    height = max(1, 2**18 // max(width, 1))

    def rank_block(top: int) -> None:
        lines = slice(top, top + height)
        block, known = buffer[lines], truth[lines]
        if rows is None:
            block[:] = scores[lines]
        else:
            scores[lines].take(rows, axis=1, out=block, mode="clip")
            known = known.take(rows, axis=1)
        flat, others = block.reshape(-1), np.flatnonzero(known != 0)
        is_positive = known.reshape(-1)[others] > 0
        starts = np.arange(len(block) + 1) * width
        negatives[lines] = width - np.diff(others.searchsorted(starts))
        hits = others if is_positive.all() else others[is_positive]
        found, bounds = flat[hits], hits.searchsorted(starts)
        positives[lines] = np.diff(bounds)
        flat[others] = np.inf
        block.sort(axis=1)
        for line, start, stop in zip(block, bounds[:-1], bounds[1:], strict=True):
            found[start:stop].sort()
            line[width - (stop - start) :] = found[start:stop]

    parallel_map(rank_block, range(0, labels, height), buffer.size)
    flat, start = buffer.reshape(-1), np.arange(labels) * width
    return Ranking(
        scale,
        SortedByLabel(flat, start + width - positives, start + width, positives),
        SortedByLabel(flat, start, start + negatives, negatives),
    )
