"""95% intervals for ROC-AUC and average precision.

Each row's influence on the area gives its variance: DeLong, DeLong and Clarke-Pearson (1988) for ROC-AUC, summed
within groups as Obuchowski (1997) does. The interval is Wilson's, on as many trials as would vary that much.
"""

from typing import NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.measures.counts import Z_95, ratio, wilson
from cutline.measures.ranking import LabelRanking, SortedScores
from cutline.parallel import parallel_map

# A small sample often lacks its rare, costly rows: a positive among the negatives, or the reverse. So each class gets
# this much of an imagined one. It is set by simulation, and its part of the variance fades as one over the rows.
IMAGINED_ROWS = np.array([0.2, 0.5])  # for ROC-AUC, and for AP
IMAGINED_PLACES = (np.arange(200) + 0.5) / 200  # quantiles of the other class's scores


def area_intervals(dataset: Dataset) -> Array:
    """(ROC-AUC, AP) x (low, high) x labels; NaN where the area is undefined."""
    areas, labels = dataset.areas, range(len(dataset.names))
    found = parallel_map(lambda label: _spread_of(dataset, label), labels, dataset.rows * len(labels))
    variances, shifts = (np.array(part).T for part in zip(*found, strict=True))
    smoothed = (areas + shifts).clip(1e-12, 1 - 1e-12)
    trials = ratio(smoothed * (1 - smoothed), variances)
    low, high = wilson(areas * trials, trials, Z_95)
    margin = 0 if dataset.area_errors is None else dataset.area_errors
    return np.stack([np.minimum(low, areas) - margin, np.maximum(high, areas) + margin], axis=1).clip(0, 1)


def _above_and_tied(side: SortedScores, scores: Array) -> tuple[Array, Array]:
    at_least = side.at_least(scores)
    above = side.weight_from(side.values.searchsorted(scores, side="right"))
    return above, at_least - above


def _influences(ranking: LabelRanking, areas: Array, scores: Array, positive: bool) -> Array:
    """2 x scores: by how much one more unit of weight at each score would move ROC-AUC and AP."""
    positives, negatives = ranking.positives, ranking.negatives
    tp, fp = positives.at_least(positives.values), negatives.at_least(positives.values)
    reached = positives.values.searchsorted(scores, side="right")  # the positives whose precision it enters
    above, tied = _above_and_tied(negatives if positive else positives, scores)
    if not positive:
        lowered = np.append(0, np.cumsum(positives.weights * tp / (tp + fp) ** 2))[reached]
        beaten_by = ratio(above + tied / 2, positives.total)
        return np.array([ratio(beaten_by - areas[0], negatives.total), ratio(-lowered, positives.total)])
    raised = np.append(0, np.cumsum(positives.weights * fp / (tp + fp) ** 2))[reached]
    hits = positives.at_least(scores)
    own = np.where(scores > -np.inf, ratio(hits, hits + above + tied), 0)
    beats = 1 - ratio(above + tied / 2, negatives.total)
    return ratio(np.array([beats - areas[0], own - areas[1] + raised]), positives.total)


class _Side(NamedTuple):
    """One class's rows. A summary's bin stands for `repeats` rows."""

    scores: Array
    weights: Array
    repeats: Array
    groups: Array | None

    @property
    def mass(self) -> Array:
        return np.asarray(self.weights * self.repeats)

    @property
    def typical_weight(self) -> float:
        return float(ratio((self.weights * self.mass).sum(), self.mass.sum()))

    @property
    def effective_rows(self) -> float:
        """Kish's, of the rows or of their groups."""
        squares = self.weights * self.mass if self.groups is None else np.bincount(self.groups, self.mass) ** 2
        return float(ratio(self.mass.sum() ** 2, squares.sum()))


def _spread_of(dataset: Dataset, label: int) -> tuple[Array, Array]:
    """The variances of a label's two areas, and how far the imagined rows would move them."""
    ranking, areas = dataset.curve_ranking[label], np.nan_to_num(dataset.areas[:, label])
    ranked = {True: ranking.positives, False: ranking.negatives}
    sides = {positive: _side(dataset, label, positive) for positive in ranked}
    variances, shifts, by_group = np.zeros(2), np.zeros(2), np.zeros((2, 1))
    for positive, side in sides.items():
        if not (size := side.effective_rows):
            continue
        influences = _influences(ranking, areas, side.scores, positive)
        if dataset.negative_factors is not None:  # the prevalence is stated, so it does not vary
            influences -= np.average(influences, axis=1, weights=side.mass)[:, None]
        influences *= np.sqrt(size / max(size - 1, 1))  # as a sample's variance divides by n - 1
        if side.groups is None:
            variances += (side.weights * side.mass * influences**2).sum(axis=1)
        else:
            by_group = by_group + [np.bincount(side.groups, side.mass * one, dataset.rows) for one in influences]
        other = ranked[not positive]
        if len(other.values):  # a sample's weights follow the score, so the imagined row weighs what its neighbours do
            weight = max(
                side.mass.sum() / size, sides[not positive].typical_weight / other.factor * ranked[positive].factor
            )
            imagined = weight * _influences(ranking, areas, other.quantiles(IMAGINED_PLACES), positive)
            variances += IMAGINED_ROWS * (imagined**2).mean(axis=1)
            shifts += IMAGINED_ROWS * imagined.mean(axis=1)
    return variances + (by_group**2).sum(axis=1), shifts


def _side(dataset: Dataset, label: int, positive: bool) -> _Side:
    ranking = dataset.curve_ranking[label]
    ranked = ranking.positives if positive else ranking.negatives
    if not dataset.has_rows:
        return _Side(ranked.values, np.full(len(ranked.values), ranked.factor), ranked.weights / ranked.factor, None)
    cells = dataset.scored_cells(label)
    picked = np.flatnonzero(cells.truth == int(positive))
    picked = picked[np.argsort(cells.scores[picked])]  # binary searches are several times quicker in order
    rows, ones = cells.rows[picked], np.ones(len(picked))
    weights = ranked.factor * (ones if dataset.weights is None else dataset.weights[rows])
    groups = None if dataset.group_of_row is None else dataset.group_of_row[rows]
    return _Side(cells.scores[picked], weights, ones, groups)


CLEAR = 2.33  # standard errors that chance passes once in a hundred times
UNMISTAKABLE = 5  # for the best of many labels
NEGLIGIBLE = 0.02  # of ROC-AUC, which is worth nothing even where there are rows enough to prove it
TOO_GOOD_FOR_CHANCE = 0.2  # a handful of rows proves nothing, but 0.7 or more is no sign of a fault either


class Skill(NamedTuple):
    """The labels' mean ROC-AUC, each weighed by how well it is known. NaN where no label has both classes."""

    auc: float
    error: float  # its standard error, were the scores noise
    stands_out: bool  # some one label is far from chance

    @property
    def lead(self) -> float:
        """Over chance, either way: inverted scores predict well too. 0 where there is nothing to measure."""
        return float(np.nan_to_num(abs(self.auc - 0.5)))

    @property
    def is_chance(self) -> bool:
        within_noise = self.lead < max(NEGLIGIBLE, min(CLEAR * self.error, TOO_GOOD_FOR_CHANCE))
        return not np.isnan(self.auc) and within_noise and not self.stands_out

    @property
    def is_clear(self) -> bool:
        return self.lead > max(5 * NEGLIGIBLE, CLEAR * self.error)


def skill_of(dataset: Dataset) -> Skill:
    auc = dataset.areas[0]
    known = ~np.isnan(auc)
    if not known.any():
        return Skill(np.nan, np.inf, False)
    ranking = dataset.curve_ranking
    positives, negatives = (side.total[known].astype(np.float64) for side in (ranking.positives, ranking.negatives))
    precision = 12 * positives * negatives / (positives + negatives + 1)  # 1 / the variance of Mann and Whitney's U
    leads = abs(auc[known] - 0.5)
    stands_out = (leads > np.maximum(UNMISTAKABLE / np.sqrt(precision), 5 * NEGLIGIBLE)).any()
    return Skill(float(np.average(auc[known], weights=precision)), float(precision.sum() ** -0.5), bool(stands_out))
