"""Histograms of each label's scores, which a thresholds file keeps to detect drift. docs/watching.md has the format."""

from dataclasses import dataclass

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.measures.counts import ratio
from cutline.measures.metrics import FLAGGED
from cutline.measures.ranking import SortedByLabel
from cutline.parallel import parallel_map
from cutline.rule.record import HistogramRecord
from cutline.rule.scale import Scale, floored
from cutline.stats.intervals import CountsWithVariance
from cutline.stats.missing_truth import labels_with_unknown_truth
from cutline.stats.sample_size import effective_size

BINS = 20
FEWEST_PER_SIDE = 4  # the fewest bins above the cut and below it, so that a shift in either direction shows
TAIL = 0.02  # this share of each class, at each end, is ignored when choosing the bins' width, as it may be outliers
SATURATED = 16.0  # in log-odds: beyond it, float32 probabilities are 0 or 1
ROUND_WIDTHS = np.array([1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10])
TRUTH_KINDS = ("unknown", "negatives", "positives")  # in the order of the truth: -1, 0 and 1


@dataclass(frozen=True, eq=False)
class HistogramBins:
    """The bins of one label's histogram. Bin k covers the scores above `edges[k - 1]` and up to `edges[k]`.

    The first and the last bin are open-ended. Edges are in log-odds. Raw scores have no log-odds, so their edges are in
    the units of their cuts.

    Bin `flagged_from` and all higher bins hold exactly the flagged rows. A slice's own threshold can give a row a
    decision that disagrees with the bin of its score. Such a row moves to the nearest bin that agrees.
    """

    edges: Array
    flagged_from: int

    def __len__(self) -> int:
        return len(self.edges) + 1

    def of_rows(self, decisions: Decisions, label: int) -> Array:
        """Return the bin of each row."""
        scale, scores = decisions.dataset.scale, decisions.dataset.cells(label).scores
        bins = np.zeros(len(scores), np.int8)
        for limit in floored(scale.from_log_odds(self.edges), scores.dtype):  # several times faster than a search
            bins += scores > limit
        first = self.flagged_from
        return np.where(decisions.flags(label), np.maximum(bins, first), np.minimum(bins, first - 1))

    def tally(self, decisions: Decisions, label: int, buckets: Array | None = None, size: int = 1) -> Array:
        """Return the total weight of the label's rows in each bin, as `size` x bins.

        To get several histograms at once, such as one for each day, pass `buckets`. It gives each row the number of its
        histogram, from 0 to `size` - 1.
        """
        dataset = decisions.dataset
        if not dataset.has_rows:
            cuts = dataset.scale.effective(dataset.scale.from_log_odds(self.edges))
            ranked, counts = dataset.ranking[label], decisions.counts[label]
            above = ranked.positives.above(cuts) + ranked.negatives.above(cuts)
            return _bin_weights(above[None], counts.flagged[None], counts.total[None], np.array([self.flagged_from]))
        bins = self.of_rows(decisions, label)
        places = bins if buckets is None else buckets * len(self) + bins
        return np.bincount(places, dataset.weights, size * len(self)).reshape(size, len(self)).astype(np.float64)


@dataclass(frozen=True, eq=False)
class Histogram:
    """One label's histogram of scores, with separate counts for positives, negatives and rows of unknown truth.

    Each of the three arrays holds the total weight of its rows in each bin. The weights represent the population that
    the label's `threshold` was tuned for.
    """

    bins: HistogramBins
    unknown: Array
    negatives: Array
    positives: Array
    effective_rows: float  # the effective sample size of the flag rate
    threshold: float

    @property
    def weights(self) -> Array:
        return np.asarray(self.unknown + self.negatives + self.positives)

    @property
    def flag_rate(self) -> float:
        return float(self.weights[self.bins.flagged_from :].sum() / self.weights.sum())

    def to_record(self) -> HistogramRecord:
        """Return the histogram as a thresholds file stores it."""
        return HistogramRecord(
            threshold=self.threshold,
            edges=tuple(self.bins.edges.tolist()),
            flagged_from=self.bins.flagged_from,
            positives=_rounded(self.positives),
            negatives=_rounded(self.negatives),
            unknown=_rounded(self.unknown),
            effective_rows=round(self.effective_rows, 1),
        )

    @classmethod
    def from_record(cls, record: HistogramRecord) -> "Histogram":
        """Return the histogram that a thresholds file stores. Raise ValueError if its parts do not fit together."""
        bins = HistogramBins(np.array(record.edges, np.float64), record.flagged_from)
        table = np.array([getattr(record, kind) or [0] * len(bins) for kind in TRUTH_KINDS], np.float64)
        is_ordered = (np.diff(bins.edges) >= 0).all() and np.isfinite(bins.edges).all()
        fits = (
            table.shape == (len(TRUTH_KINDS), len(bins)) and 0 < bins.flagged_from < len(bins) <= np.iinfo(np.int8).max
        )
        has_weight = table.min() >= 0 and 0 < table.sum() < np.inf and 0 <= record.effective_rows < np.inf
        if not (is_ordered and fits and has_weight):
            raise ValueError("its counts do not fit its edges")
        return cls(bins, table[0], table[1], table[2], float(record.effective_rows), float(record.threshold))


def _rounded(weights: Array) -> tuple[float, ...]:
    """Return weights as the thresholds file stores them.

    They become integers if all are whole numbers, and are otherwise rounded to six significant digits. If all are 0,
    the result is empty.
    """
    if not weights.any():
        return ()
    if (weights == (whole := weights.round())).all():
        return tuple(map(int, whole.tolist()))
    return tuple(float(f"{weight:.6g}") for weight in weights.tolist())


def effective_rows(decisions: Decisions) -> Array:
    """Return the effective sample size of each label's flag rate."""
    dataset = decisions.dataset
    if dataset.has_rows:
        rows = np.full(len(dataset.names), float(dataset.rows))
    else:
        rows = decisions.unweighted.counts.total.astype(np.float64)
    if dataset.weights is None and dataset.group_of_row is None and dataset.negative_factors is None:
        return rows
    of_known = CountsWithVariance.of(dataset, decisions.row_cuts()).effective_trials(FLAGGED)
    if dataset.negative_factors is not None:  # a prevalence can rescale only rows whose truth is known
        return of_known
    return np.asarray(of_known * rows / np.maximum(decisions.unweighted.counts.total, 1))


def effective_size_of_share(is_counted: Array, weights: Array | None, groups: Array | None) -> float:
    """Return the effective sample size of the weighted share of rows in a mask, or infinity if that share is 0 or 1."""
    weights = np.ones(len(is_counted)) if weights is None else weights
    share = np.average(is_counted, weights=weights)
    deviations = weights * (is_counted - share) / weights.sum()
    variance = ((deviations if groups is None else np.bincount(groups, deviations)) ** 2).sum()
    return float(share * (1 - share) / variance) if 0 < share < 1 and variance else np.inf


def relative_sizes(slice_of_row: Array, slices: int, weights: Array | None) -> Array:
    """Return each slice's effective number of rows, as a share of that of all rows.

    Without weights, this is the slice's share of the rows. With them, the shares may add up to more than 1.
    """
    if weights is None:
        return np.asarray(np.bincount(slice_of_row, minlength=slices) / len(slice_of_row))
    totals, squares = (np.bincount(slice_of_row, values, slices) for values in (weights, weights**2))
    return np.asarray(ratio(totals**2, squares) / effective_size(weights))


def bins_for(decisions: Decisions) -> list[HistogramBins]:
    """Choose the histogram bins of each label.

    The edges are placed at multiples of a round width from the label's cut. They are not observed scores, so the
    thresholds file does not reveal any row's score.
    """
    scale = decisions.dataset.scale
    low, high = _central_range(decisions.dataset.unweighted)
    span = np.where(high > low, high - low, 1.0)
    cut = _clipped_log_odds(scale, decisions.cuts).clip(low - span, high + span)
    low, high = np.minimum(low, cut), np.maximum(high, cut)
    width = np.maximum(high - low, span) / (BINS - 2)
    decade = 10.0 ** np.floor(np.log10(width))
    width = decade * ROUND_WIDTHS.take(ROUND_WIDTHS.searchsorted(width / decade), mode="clip")
    flagged_from = (np.ceil((cut - low) / width) + 1).clip(FEWEST_PER_SIDE, BINS - FEWEST_PER_SIDE).astype(np.int64)
    edges = cut[:, None] + width[:, None] * (np.arange(1, BINS) - flagged_from[:, None])
    digits = (2 - np.log10(decade)).round().astype(np.int64).tolist()
    return [
        HistogramBins(label_edges.round(places), first)
        for label_edges, places, first in zip(edges, digits, flagged_from.tolist(), strict=True)
    ]


def _clipped_log_odds(scale: Scale, scores: Array) -> Array:
    """Convert scores to log-odds. For probabilities, clip the result, which would be infinite at 0 and at 1."""
    log_odds = scale.to_log_odds(scores)
    return log_odds if scale.units in ("logits", "raw") else log_odds.clip(-SATURATED, SATURATED)


def _central_range(dataset: Dataset) -> tuple[Array, Array]:
    """Return the low and the high end of the range that holds nearly all of each label's scores, in log-odds.

    The range leaves out at most the share `TAIL` at each end of the positives, of the negatives and, if some truth is
    unknown, of all rows. Both arrays have one value for each label.
    """
    ranking = dataset.ranking

    def quantile(side: SortedByLabel, share: float, if_empty: float) -> Array:
        sizes = side.stop - side.start
        scores = side.values.take(side.start + (share * sizes).astype(np.int64), mode="clip")
        return np.where(sizes > 0, _clipped_log_odds(ranking.scale, scores), if_empty)

    sides = (ranking.positives, ranking.negatives)
    low = np.min([quantile(side, TAIL, np.inf) for side in sides], axis=0)
    high = np.max([quantile(side, 1 - TAIL, -np.inf) for side in sides], axis=0)
    for label in labels_with_unknown_truth(dataset).tolist():
        scores = dataset.cells(label).scores
        if len(scores := scores[scores > -np.inf]):
            least, most = _clipped_log_odds(ranking.scale, np.quantile(scores, [TAIL, 1 - TAIL], method="lower"))
            low[label], high[label] = min(low[label], least), max(high[label], most)
    return np.where(low <= high, low, 0.0), np.where(low <= high, high, 0.0)


def _bin_weights(above: Array, flagged: Array, total: Array, flagged_from: Array) -> Array:
    """Convert the total weight above each edge (`above`, labels x edges) to the weight in each bin (labels x bins).

    The other arguments have one value for each label: the flagged weight, the total weight, and the first flagged bin.
    The edge at the cut has been rounded, so the exact weight `flagged` replaces the weight above that edge.
    """
    past_the_cut, flagged = np.arange(1, above.shape[1] + 1) - flagged_from[:, None], flagged[:, None]
    above = np.where(past_the_cut <= 0, np.maximum(above, flagged), above)
    above = np.where(past_the_cut >= 0, np.minimum(above, flagged), above)
    return np.asarray(np.maximum(-np.diff(above, prepend=total[:, None], append=0), 0), np.float64)


def _by_truth(decisions: Decisions, bins: list[HistogramBins]) -> Array:
    """Return the weight in each bin, as labels x `TRUTH_KINDS` x bins."""
    dataset, counts = decisions.dataset, decisions.counts
    table = np.zeros((len(bins), len(TRUTH_KINDS), BINS))
    edges = np.array([label_bins.edges for label_bins in bins])
    firsts = np.array([label_bins.flagged_from for label_bins in bins])
    above = dataset.ranking.counts(dataset.scale.from_log_odds(edges.T))
    table[:, 1] = _bin_weights(above.fp.T, counts.fp, counts.negatives, firsts)
    table[:, 2] = _bin_weights(above.tp.T, counts.tp, counts.support, firsts)

    def from_the_rows(label: int) -> None:
        table[label] = bins[label].tally(
            decisions, label, dataset.cells(label).truth.astype(np.int64) + 1, len(TRUTH_KINDS)
        )
        if dataset.negative_factors is not None:  # a prevalence can rescale only rows whose truth is known
            table[label] *= np.array([[0], [dataset.negative_factors[label]], [1]])

    not_in_the_ranking = (
        range(len(bins)) if decisions.slice_of_row is not None else labels_with_unknown_truth(dataset).tolist()
    )
    parallel_map(from_the_rows, not_in_the_ranking, dataset.rows * len(not_in_the_ranking))
    if not dataset.has_truth:  # such a dataset ranks all its rows as negatives
        table[:, [0, 1]] = table[:, [1, 0]]
    return table


def histograms_of(decisions: Decisions) -> list[Histogram | None]:
    """Return each label's histogram. It is None for spans, which have no flag rate, and for a label with no rows."""
    if not decisions.dataset.has_negatives:
        return [None] * len(decisions.dataset.names)
    bins = bins_for(decisions)
    by_label = zip(bins, _by_truth(decisions, bins), effective_rows(decisions), decisions.thresholds, strict=True)
    return [
        Histogram(label_bins, table[0], table[1], table[2], float(rows), float(threshold)) if table.any() else None
        for label_bins, table, rows, threshold in by_label
    ]
