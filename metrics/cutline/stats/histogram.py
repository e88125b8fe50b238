"""A label's scores in a few bins: all that a thresholds file keeps of them. docs/watching.md has the format."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.measures.ranking import SortedByLabel
from cutline.parallel import parallel_map
from cutline.rule.scale import Scale, floored
from cutline.stats.intervals import CountsWithVariance
from cutline.stats.missing_truth import labels_with_unknown_truth

BINS = 20
FEWEST_A_SIDE = 4  # bins on each side of the cut, so that a move either way has somewhere to show
TAIL = 0.02  # of the positives and of the negatives, left to the open-ended bins so that outliers cannot set the width
SATURATED = 16.0  # in log-odds: beyond it, float32 probabilities are 0 or 1
ROUND_WIDTHS = np.array([1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10])
SIDES = ("unknown", "negatives", "positives")  # in the order of the truth: -1, 0 and 1


@dataclass(frozen=True, eq=False)
class HistogramBins:
    """Bin k lies above `edges[k - 1]`, in log-odds (for raw scores, as they are ranked).

    The bins from `flagged_from` up hold exactly the flagged rows. A row that its slice's cut decides against its score
    goes to the nearest bin on the side of its decision.
    """

    edges: Array
    flagged_from: int

    def __len__(self) -> int:
        return len(self.edges) + 1

    def of_rows(self, decisions: Decisions, label: int) -> Array:
        """Each row's bin."""
        scale, scores = decisions.dataset.scale, decisions.dataset.cells(label).scores
        bins = np.zeros(len(scores), np.int8)
        for limit in floored(scale.from_log_odds(self.edges), scores.dtype):  # several times faster than a search
            bins += scores > limit
        first = self.flagged_from
        return np.where(decisions.flags(label), np.maximum(bins, first), np.minimum(bins, first - 1))

    def tally(self, decisions: Decisions, label: int, buckets: Array | None = None, size: int = 1) -> Array:
        """The weight in each bin, buckets x bins, where `buckets` gives each row's."""
        dataset = decisions.dataset
        if not dataset.has_rows:
            cuts = dataset.scale.effective(dataset.scale.from_log_odds(self.edges))
            ranked, counts = dataset.ranking[label], decisions.counts[label]
            above = ranked.positives.above(cuts) + ranked.negatives.above(cuts)
            return _between(above[None], counts.flagged[None], counts.total[None], np.array([self.flagged_from]))
        bins = self.of_rows(decisions, label)
        places = bins if buckets is None else buckets * len(self) + bins
        return np.bincount(places, dataset.weights, size * len(self)).reshape(size, len(self)).astype(np.float64)


@dataclass(frozen=True, eq=False)
class Histogram:
    """The weight in each bin, by truth, of the population that `threshold` was chosen for."""

    bins: HistogramBins
    unknown: Array
    negatives: Array
    positives: Array
    effective_rows: float  # as many independent, equally weighted rows would tell the flag rate as well
    threshold: float

    @property
    def weights(self) -> Array:
        return np.asarray(self.unknown + self.negatives + self.positives)

    @property
    def flag_rate(self) -> float:
        return float(self.weights[self.bins.flagged_from :].sum() / self.weights.sum())

    def to_dict(self) -> dict[str, Any]:
        return {
            "threshold": self.threshold,
            "edges": self.bins.edges.tolist(),
            "flagged_from": self.bins.flagged_from,
            **{side: _short(getattr(self, side)) for side in SIDES[::-1] if getattr(self, side).any()},
            "effective_rows": round(self.effective_rows, 1),
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Histogram":
        """Raises KeyError, TypeError or ValueError if it is damaged."""
        bins = HistogramBins(np.array(stored["edges"], np.float64), int(stored["flagged_from"]))
        table = np.array([stored.get(side, [0] * len(bins)) for side in SIDES], np.float64)
        rows = float(stored["effective_rows"])
        is_ordered = bins.edges.ndim == 1 and (np.diff(bins.edges) >= 0).all() and np.isfinite(bins.edges).all()
        fits = table.shape == (len(SIDES), len(bins)) and 0 < bins.flagged_from < len(bins) <= np.iinfo(np.int8).max
        if not (is_ordered and fits and table.min() >= 0 and 0 < table.sum() < np.inf and 0 <= rows < np.inf):
            raise ValueError("its counts do not fit its edges")
        return cls(bins, table[0], table[1], table[2], rows, float(stored["threshold"]))


def _short(weights: Array) -> list[float]:
    if (weights == (whole := weights.round())).all():
        return list(map(int, whole.tolist()))
    return [float(f"{weight:.6g}") for weight in weights.tolist()]


def effective_rows(decisions: Decisions) -> Array:
    """For each label's flag rate."""
    dataset = decisions.dataset
    every = (
        np.full(len(dataset.names), float(dataset.rows))
        if dataset.has_rows
        else 1.0 * decisions.unweighted.counts.total
    )
    if dataset.weights is None and dataset.group_of_row is None and dataset.negative_factors is None:
        return every
    of_known = CountsWithVariance.of(dataset, decisions.row_cuts()).effective_trials("flagged")
    return (
        of_known
        if dataset.negative_factors is not None
        else of_known * every / np.maximum(decisions.unweighted.counts.total, 1)
    )


def bins_for(decisions: Decisions) -> list[HistogramBins]:
    """Even bins of a round width, laid out from each label's cut, so that no edge gives away a row's score."""
    scale = decisions.dataset.scale
    low, high = _bulk(decisions.dataset.unweighted)
    span = np.where(high > low, high - low, 1.0)
    cut = _on_the_axis(scale, decisions.cuts).clip(low - span, high + span)
    low, high = np.minimum(low, cut), np.maximum(high, cut)
    width = np.maximum(high - low, span) / (BINS - 2)
    decade = 10.0 ** np.floor(np.log10(width))
    width = decade * ROUND_WIDTHS.take(ROUND_WIDTHS.searchsorted(width / decade), mode="clip")
    under = (np.ceil((cut - low) / width) + 1).clip(FEWEST_A_SIDE, BINS - FEWEST_A_SIDE).astype(np.int64)
    edges = cut[:, None] + width[:, None] * (np.arange(1, BINS) - under[:, None])
    digits = (2 - np.log10(decade)).round().astype(np.int64).tolist()
    return [
        HistogramBins(line.round(places), first)
        for line, places, first in zip(edges, digits, under.tolist(), strict=True)
    ]


def _on_the_axis(scale: Scale, scores: Array) -> Array:
    log_odds = scale.to_log_odds(scores)
    return log_odds if scale.units in ("logits", "raw") else log_odds.clip(-SATURATED, SATURATED)


def _bulk(dataset: Dataset) -> tuple[Array, Array]:
    """Between which log-odds nearly all of each label's positives, negatives and rows with no truth lie."""
    ranking = dataset.ranking

    def quantile(side: SortedByLabel, share: float, if_empty: float) -> Array:
        sizes = side.stop - side.start
        scores = side.values.take(side.start + (share * sizes).astype(np.int64), mode="clip")
        return np.where(sizes > 0, _on_the_axis(ranking.scale, scores), if_empty)

    sides = (ranking.positives, ranking.negatives)
    low = np.min([quantile(side, TAIL, np.inf) for side in sides], axis=0)
    high = np.max([quantile(side, 1 - TAIL, -np.inf) for side in sides], axis=0)
    for label in labels_with_unknown_truth(dataset).tolist():
        scores = dataset.cells(label).scores
        if len(scores := scores[scores > -np.inf]):
            least, most = _on_the_axis(ranking.scale, np.quantile(scores, [TAIL, 1 - TAIL], method="lower"))
            low[label], high[label] = min(low[label], least), max(high[label], most)
    return np.where(low <= high, low, 0.0), np.where(low <= high, high, 0.0)


def _between(above: Array, flagged: Array, total: Array, flagged_from: Array) -> Array:
    """Labels x bins, from the weight above each edge. The rule itself says what is above the edge at its cut."""
    place, flagged = np.arange(1, above.shape[1] + 1) - flagged_from[:, None], flagged[:, None]
    above = np.where(place < 0, np.maximum(above, flagged), np.where(place > 0, np.minimum(above, flagged), flagged))
    return np.asarray(np.maximum(-np.diff(above, prepend=total[:, None], append=0), 0), np.float64)


def _by_truth(decisions: Decisions, bins: list[HistogramBins]) -> Array:
    """Labels x `SIDES` x bins."""
    dataset, counts = decisions.dataset, decisions.counts
    table = np.zeros((len(bins), len(SIDES), BINS))
    edges, firsts = np.array([one.edges for one in bins]), np.array([one.flagged_from for one in bins])
    above = dataset.ranking.counts(dataset.scale.from_log_odds(edges.T))
    table[:, 1] = _between(above.fp.T, counts.fp, counts.negatives, firsts)
    table[:, 2] = _between(above.tp.T, counts.tp, counts.support, firsts)

    def from_the_rows(label: int) -> None:
        table[label] = bins[label].tally(decisions, label, dataset.cells(label).truth.astype(np.int64) + 1, len(SIDES))
        if dataset.negative_factors is not None:  # a prevalence can rescale only rows whose truth is known
            table[label] *= np.array([[0], [dataset.negative_factors[label]], [1]])

    not_in_the_ranking = (
        range(len(bins)) if decisions.slice_of_row is not None else labels_with_unknown_truth(dataset).tolist()
    )
    parallel_map(from_the_rows, not_in_the_ranking, dataset.rows * len(not_in_the_ranking))
    return table


def histograms_of(decisions: Decisions) -> list[Histogram | None]:
    """None for spans, whose flags are no share of anything, and for a label with no rows."""
    if not decisions.dataset.has_negatives:
        return [None] * len(decisions.dataset.names)
    bins = bins_for(decisions)
    each = zip(bins, _by_truth(decisions, bins), effective_rows(decisions), decisions.thresholds, strict=True)
    return [
        Histogram(own, table[0], table[1], table[2], float(rows), float(threshold)) if table.any() else None
        for own, table, rows, threshold in each
    ]
