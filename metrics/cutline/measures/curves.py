"""The thresholds at which curves are drawn and at which a slider can stop.

Only a few hundred thresholds are chosen for each label, but the counts at each of them are exact.
"""

from dataclasses import dataclass

import numpy as np

from cutline.arrays import Array
from cutline.measures.counts import Counts
from cutline.measures.ranking import LabelRanking, Ranking
from cutline.phrases import rough_text

_SMALL = [float(f"{digit}e-{power}") for power in (3, 4) for digit in range(1, 10)] + [1e-5, 1e-6, 0.015, 0.025]
ROUND_THRESHOLDS = np.unique(np.concatenate([np.arange(101) / 100, _SMALL, np.round(1 - np.array(_SMALL), 6)]))


@dataclass(frozen=True)
class Curve:
    """One label's counts at ascending cuts. The first cut flags as many rows as possible, and the last flags none."""

    cuts: Array
    thresholds: Array
    counts: Counts


def curve(label: LabelRanking, size: int = 300) -> Curve:
    """Return a label's curve, with about `size` points."""
    scale, scores = label.scale, label.landmarks(size).astype(np.float64)
    if not len(scores):
        cuts = scale.cuts([0.5])
    elif scale.edges is not None:  # a summary has only binned scores, so the cuts must be bin edges
        cuts = scale.edges[np.append(0, scale.edges.searchsorted(scores))]
    else:
        under_all = scores[0] - 1 - abs(scores[0]) / 1e6
        cuts = np.append(under_all if scale.units in ("logits", "raw") else scale.between(-np.inf, scores[0]), scores)
    return Curve(cuts, scale.thresholds(cuts), label.counts(cuts))


@dataclass(frozen=True)
class Track:
    """The scale of a threshold slider. It maps thresholds to positions from 0 to 1, and back.

    For probabilities, an arcsine transform gives more room to values near 0 and 1, because the best threshold can be as
    extreme as 0.002 or 0.996. For `raw` scores, the scale is linear from `low` to `high`.
    """

    raw: bool = False
    low: float = 0.0
    high: float = 1.0

    @classmethod
    def of(cls, ranking: Ranking) -> "Track":
        """Return the track for these scores. For raw scores, it covers their range with a small margin."""
        if ranking.scale.units != "raw":
            return cls()
        low, high = sorted(ranking.scale.thresholds(ranking.score_range).tolist())
        margin = (high - low) / 100 or 1.0
        return cls(True, low - margin, high + margin)

    def position(self, thresholds: Array) -> Array:
        share = np.clip((thresholds - self.low) / (self.high - self.low), 0, 1)
        return np.asarray(share if self.raw else np.arcsin(np.sqrt(share)) * 2 / np.pi)

    def threshold(self, positions: Array) -> Array:
        return np.asarray(
            self.low + (self.high - self.low) * positions if self.raw else np.sin(positions * np.pi / 2) ** 2
        )

    @property
    def shared_stops(self) -> Array:
        """The round thresholds at which every label's slider can stop."""
        if not self.raw:
            return ROUND_THRESHOLDS
        digits = 2 - int(np.floor(np.log10(self.high - self.low)))
        return np.unique(np.linspace(self.low, self.high, 151).round(digits))

    @property
    def ticks(self) -> Array:
        """The thresholds that are marked on the axis."""
        stops = self.shared_stops
        return stops[:: max(1, len(stops) // 5)] if self.raw else np.array([0, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1])

    def stops(self, label: LabelRanking) -> Array:
        """Return the thresholds at which this label's slider can stop: `shared_stops`, and more near its scores."""
        own = [float(rough_text(value)) for value in label.scale.thresholds(label.landmarks(120)).tolist()]
        return np.unique(np.concatenate([self.shared_stops, own]))


def histograms(label: LabelRanking, track: Track, bins: int = 50) -> tuple[Array, Array, Array]:
    """Return a label's histogram as (edges, weight of positives in each bin, weight of negatives in each bin).

    The `bins` + 1 edges are thresholds, and they are evenly spaced on the slider's `track`.
    """
    edges = track.threshold(np.linspace(0, 1, bins + 1))
    cuts = np.sort(label.scale.cuts(edges))
    counts, along_the_track = label.counts(cuts), slice(None, None, -1 if label.scale.lower_is_positive else 1)
    tp = np.append(label.positives.weight_from(0), counts.tp[1:])
    fp = np.append(label.negatives.weight_from(0), counts.fp[1:])
    return edges, -np.diff(tp)[along_the_track], -np.diff(fp)[along_the_track]
