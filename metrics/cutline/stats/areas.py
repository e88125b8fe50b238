"""95% intervals for ROC-AUC and average precision (AP), and a test of whether a model is better than chance.

An *area* is either of these two metrics. Its variance is computed from each row's *influence*: how much the area would
change if the row had one more unit of weight. For ROC-AUC, this is the method of DeLong, DeLong and Clarke-Pearson
(1988), with the influences summed within groups as Obuchowski (1997) does. The result is Wilson's interval for a
binomial proportion that has the same variance as the area.
"""

from typing import NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.measures.counts import Z_95, ratio, wilson
from cutline.measures.ranking import LabelRanking, SortedScores
from cutline.parallel import parallel_map
from cutline.stats.sample_size import effective_size

# A small sample often lacks the rare rows that lower an area most: a positive that scores like a negative, or the
# reverse. So we add a fraction of one such row, a "pseudo-row", to each class. The fractions were found by
# simulation. The larger the dataset, the less they matter.
PSEUDO_ROWS = np.array([0.2, 0.5])  # for ROC-AUC, and for AP
PSEUDO_ROW_QUANTILES = (np.arange(200) + 0.5) / 200  # its possible scores, as quantiles of the other class


def area_intervals(dataset: Dataset) -> Array:
    """Return the intervals as (ROC-AUC, AP) x (low, high) x labels, with NaN where an area is undefined."""
    areas, labels = dataset.areas, range(len(dataset.names))
    by_label = parallel_map(lambda label: _variances_and_shifts(dataset, label), labels, dataset.rows * len(labels))
    variances, shifts = (np.array(part).T for part in zip(*by_label, strict=True))
    smoothed = (areas + shifts).clip(1e-12, 1 - 1e-12)
    trials = ratio(smoothed * (1 - smoothed), variances)
    low, high = wilson(areas * trials, trials, Z_95)
    margin = 0 if dataset.area_errors is None else dataset.area_errors
    return np.stack([np.minimum(low, areas) - margin, np.maximum(high, areas) + margin], axis=1).clip(0, 1)


def _above_and_tied(ranked: SortedScores, scores: Array) -> tuple[Array, Array]:
    """For each of `scores`, return the total weight of the rows in `ranked` that score higher, and that tie."""
    at_least = ranked.at_least(scores)
    above = ranked.weight_from(ranked.values.searchsorted(scores, side="right"))
    return above, at_least - above


def _influences(ranking: LabelRanking, areas: Array, scores: Array, positive: bool) -> Array:
    """Return how much ROC-AUC and AP would change if a row of weight 1 were added at each score, as 2 x scores.

    `positive` is the truth of the added row. `areas` holds the label's current ROC-AUC and AP.
    """
    positives, negatives = ranking.positives, ranking.negatives
    tp, fp = positives.at_least(positives.values), negatives.at_least(positives.values)
    reached = positives.values.searchsorted(scores, side="right")  # it changes the precision at this many positives
    above, tied = _above_and_tied(negatives if positive else positives, scores)
    if not positive:
        lowered = np.append(0, np.cumsum(positives.weights * tp / (tp + fp) ** 2))[reached]
        beaten_by = ratio(above + tied / 2, positives.total)
        return np.array([ratio(beaten_by - areas[0], negatives.total), ratio(-lowered, positives.total)])
    raised = np.append(0, np.cumsum(positives.weights * fp / (tp + fp) ** 2))[reached]
    hits = positives.at_least(scores)
    own_precision = np.where(scores > -np.inf, ratio(hits, hits + above + tied), 0)
    beats = 1 - ratio(above + tied / 2, negatives.total)
    return ratio(np.array([beats - areas[0], own_precision - areas[1] + raised]), positives.total)


class _ClassRows(NamedTuple):
    """The positives of one label, or its negatives. Each array has one entry for each row.

    A summary has no rows. There, an entry is a bin of scores, and `repeats` is the number of rows in the bin.
    """

    scores: Array
    weights: Array
    repeats: Array
    groups: Array | None

    @property
    def total_weights(self) -> Array:
        return np.asarray(self.weights * self.repeats)

    @property
    def typical_weight(self) -> float:
        """The mean weight of a row, where the mean is itself weighted, so that heavy rows count for more."""
        return float(ratio((self.weights * self.total_weights).sum(), self.total_weights.sum()))

    @property
    def effective_rows(self) -> float:
        return effective_size(self.weights, self.groups, self.repeats if self.groups is None else None)


def _variances_and_shifts(dataset: Dataset, label: int) -> tuple[Array, Array]:
    """Return the variances of a label's two areas, and how much the pseudo-rows (`PSEUDO_ROWS`) change each area.

    Both arrays have two values: for ROC-AUC, and for AP.
    """
    ranking, areas = dataset.curve_ranking[label], np.nan_to_num(dataset.areas[:, label])
    ranked = {True: ranking.positives, False: ranking.negatives}
    sides = {positive: _class_rows(dataset, label, positive) for positive in ranked}
    variances, shifts, by_group = np.zeros(2), np.zeros(2), np.zeros((2, 1))
    for positive, side in sides.items():
        if not (size := side.effective_rows):
            continue
        influences = _influences(ranking, areas, side.scores, positive)
        if dataset.negative_factors is not None:  # the user fixed the prevalence, so it adds no variance
            influences -= np.average(influences, axis=1, weights=side.total_weights)[:, None]
        influences *= np.sqrt(size / max(size - 1, 1))  # as a sample's variance divides by n - 1
        if side.groups is None:
            variances += (side.weights * side.total_weights * influences**2).sum(axis=1)
        else:
            by_group = by_group + [
                np.bincount(side.groups, weighted, dataset.rows) for weighted in side.total_weights * influences
            ]
        other = ranked[not positive]
        if len(other.values):
            # In a sample from `cutline sample`, a row's weight depends on its score. The pseudo-row scores like the
            # other class, so it must weigh at least as much as a typical row of that class.
            neighbours_weight = sides[not positive].typical_weight / other.factor * ranked[positive].factor
            weight = max(side.total_weights.sum() / size, neighbours_weight)
            pseudo_influences = weight * _influences(ranking, areas, other.quantiles(PSEUDO_ROW_QUANTILES), positive)
            variances += PSEUDO_ROWS * (pseudo_influences**2).mean(axis=1)
            shifts += PSEUDO_ROWS * pseudo_influences.mean(axis=1)
    return variances + (by_group**2).sum(axis=1), shifts


def _class_rows(dataset: Dataset, label: int, positive: bool) -> _ClassRows:
    """Return the label's positives, or its negatives if `positive` is false, in ascending order of score."""
    ranking = dataset.curve_ranking[label]
    ranked = ranking.positives if positive else ranking.negatives
    if not dataset.has_rows:
        return _ClassRows(
            ranked.values, np.full(len(ranked.values), ranked.factor), ranked.weights / ranked.factor, None
        )
    cells = dataset.scored_cells(label)
    picked = np.flatnonzero(cells.truth == int(positive))
    picked = picked[np.argsort(cells.scores[picked])]  # binary searches are several times faster in order
    rows, ones = cells.rows[picked], np.ones(len(picked))
    weights = ranked.factor * (ones if dataset.weights is None else dataset.weights[rows])
    groups = None if dataset.group_of_row is None else dataset.group_of_row[rows]
    return _ClassRows(cells.scores[picked], weights, ones, groups)


Z_99 = 2.33  # a normal variable is this many standard errors above its mean with probability 1%
Z_OF_BEST_LABEL = 5  # a stricter limit for a single label, because one of many labels can be lucky
# Distances of ROC-AUC from 0.5:
NEGLIGIBLE = 0.02  # a model that is closer than this is useless, even if the distance is statistically significant
TOO_GOOD_FOR_CHANCE = 0.2  # a model that is farther than this is never called noise, however few rows there are


class MeanAuc(NamedTuple):
    """The labels' mean ROC-AUC, weighted by inverse variance. It is NaN if no label has both classes."""

    auc: float
    error: float  # its standard error if the scores were noise
    stands_out: bool  # whether any single label is far from chance

    @property
    def lead(self) -> float:
        """How far `auc` is from 0.5, or 0 if it is NaN. Either direction counts, as inverted scores predict too."""
        return float(np.nan_to_num(abs(self.auc - 0.5)))

    @property
    def is_chance(self) -> bool:
        """Whether the scores look no better than noise."""
        within_noise = self.lead < max(NEGLIGIBLE, min(Z_99 * self.error, TOO_GOOD_FOR_CHANCE))
        return not np.isnan(self.auc) and within_noise and not self.stands_out

    @property
    def is_clear(self) -> bool:
        """Whether the scores clearly predict the truth. With few rows, neither this nor `is_chance` may hold."""
        return self.lead > max(5 * NEGLIGIBLE, Z_99 * self.error)


def mean_auc(dataset: Dataset) -> MeanAuc:
    """Return the labels' mean ROC-AUC, with the standard error that is needed to compare it with chance."""
    auc = dataset.areas[0]
    known = ~np.isnan(auc)
    if not known.any():
        return MeanAuc(np.nan, np.inf, False)
    ranking = dataset.curve_ranking
    positives, negatives = (side.total[known].astype(np.float64) for side in (ranking.positives, ranking.negatives))
    inverse_variance = 12 * positives * negatives / (positives + negatives + 1)  # from Mann and Whitney's U
    distances = abs(auc[known] - 0.5)
    stands_out = (distances > np.maximum(Z_OF_BEST_LABEL / np.sqrt(inverse_variance), 5 * NEGLIGIBLE)).any()
    mean = np.average(auc[known], weights=inverse_variance)
    return MeanAuc(float(mean), float(inverse_variance.sum() ** -0.5), bool(stands_out))
