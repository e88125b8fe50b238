"""Every label's scores in bins, as arrays of one shape, so that all labels are worked on at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cutline.arrays import Array
from cutline.measures.counts import Counts
from cutline.measures.ranking import Ranking, SortedByLabel


@dataclass(frozen=True, eq=False)
class ScoreBins:
    """Arrays are steps x labels, from the top score down. Step 0 flags nothing, and step k flags bins 0 to k - 1.

    Step k flags the scores from `lowest[k]` up, and `below[k]` is the highest that it leaves. A label has
    `lengths` bins; its later ones are empty. `hit` and `false_flag` are the mean weight of a positive and a negative.
    """

    ranking: Ranking
    lowest: Array
    below: Array
    counts: Counts
    lengths: Array
    hit: Array
    false_flag: Array

    @classmethod
    def of(cls, ranking: Ranking, size: int) -> "ScoreBins":
        """About `size` bins a label, narrow where the counts change most."""
        labels = [ranking[at] for at in range(len(ranking))]
        edges = [label.landmarks(size)[::-1] for label in labels]
        lengths = np.array([len(one) for one in edges])
        lowest = np.full((len(labels), max(lengths.max(), 1) + 1), np.inf, ranking.positives.values.dtype)
        places = np.empty((2, *lowest.shape), np.int64)
        for at, (label, own) in enumerate(zip(labels, edges, strict=True)):
            lowest[at, 1 : len(own) + 1], lowest[at, len(own) + 1 :] = own, own[-1] if len(own) else np.inf
            places[0, at] = label.positives.values.searchsorted(lowest[at])
            places[1, at] = label.negatives.values.searchsorted(lowest[at])
        tp, below_hit = _from_places(ranking.positives, places[0].T)
        fp, below_false_flag = _from_places(ranking.negatives, places[1].T)
        return cls(
            ranking,
            lowest.T.astype(np.float64),
            np.maximum(below_hit, below_false_flag),
            Counts.of(tp, fp, ranking.positives.total, ranking.negatives.total),
            lengths,
            np.array([label.positives.mean_weight for label in labels], np.float64),
            np.array([label.negatives.mean_weight for label in labels], np.float64),
        )

    @cached_property
    def is_real(self) -> Array:
        """Which steps are a label's own, and not a repeat of its last."""
        return np.asarray(np.arange(len(self.lowest))[:, None] <= self.lengths)

    @cached_property
    def centres(self) -> Array:
        """The middle of each bin's scores, in log-odds."""
        real, scale = self.is_real[1:], self.ranking.scale
        top, bottom = (scale.to_log_odds(np.where(real, end, 0)) for end in (self.below[:-1], self.lowest[1:]))
        return np.where(real, top / 2 + bottom / 2, 0)

    @cached_property
    def hits(self) -> Array:
        """The positives in each bin, counted in rows of the mean weight."""
        return np.asarray(np.diff(self.counts.tp, axis=0) / self.hit)

    @cached_property
    def sizes(self) -> Array:
        return np.asarray(self.hits + np.diff(self.counts.fp, axis=0) / self.false_flag)

    def cut_at(self, label: int, step: int) -> float:
        return self.ranking.scale.between(float(self.below[step, label]), float(self.lowest[step, label]))


def _from_places(side: SortedByLabel, places: Array) -> tuple[Array, Array]:
    """The weight from each place in a label's sorted scores up, and the score just under it."""
    at = side.start + places
    weight = side.stop - at if side.mass is None else side.mass[at]
    below = np.where(places > 0, side.values[at - 1].astype(np.float64), -np.inf)
    return weight if side.factors is None else weight * side.factors, below
