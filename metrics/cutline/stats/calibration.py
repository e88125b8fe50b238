"""How good probabilities are: their losses, their reliability diagram and their calibration error.

Every number here is for the population that the dataset represents, so it follows the row weights and the prevalence.
"""

from typing import NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.caching import cached_per_object
from cutline.data.dataset import Dataset
from cutline.data.dense import MulticlassDataset
from cutline.errors import InputError
from cutline.measures.counts import ratio, wilson
from cutline.parallel import parallel_map
from cutline.stats.sample_size import effective_size

BINS = 10  # of a reliability diagram
FEW_ROWS = 10  # a point that rests on fewer rows shows only noise
NO_SHARE = 1e-9  # a smaller share of the rows is a rounding error
EPSILON = float(np.finfo(np.float64).eps)
# The losses need each row's probability, not only counts, so they are not in `measures.metrics.METRICS`.
LOSS_DESCRIPTIONS = {
    "cross_entropy": "The mean of -log of the probability given to the truth. Lower is better.",
    "calibration_error": "How far the chart's points lie from the diagonal, on average over the rows. Lower is better.",
    "brier": "The mean squared error of the probabilities. Lower is better.",
}


class ScoredRows(NamedTuple):
    """The cells of one label on which probabilities can be judged, as parallel vectors.

    Attributes:
        rows: The row of each cell.
        scores: The ranked scores.
        truth: Whether each cell is positive.
        weights: Each cell's weight in the population, or None if all weigh the same.
    """

    rows: Array
    scores: Array
    truth: Array
    weights: Array | None


class ReliabilityPoint(NamedTuple):
    """One bin of probabilities in a reliability diagram.

    Attributes:
        predicted: The mean probability.
        observed, low, high: The share of positives, and the ends of its 95% interval.
        rows: The number of rows.
        share: The bin's share of the total weight.
    """

    predicted: float
    observed: float
    low: float
    high: float
    rows: int
    share: float


class ClassBalance(NamedTuple):
    """How common the classes of a multi-class dataset are in its population, relative to its rows.

    Attributes:
        factors: What each class's rows are weighted by to reach the prevalence. The classes that have no stated
            prevalence and the out-of-scope rows keep a weight of 1, and so share what the others leave.
        has_out_of_scope: Whether some of the population belongs to none of the classes.
    """

    factors: Array
    has_out_of_scope: bool


@cached_per_object
def class_balance(dataset: Dataset) -> ClassBalance:
    """Return the `ClassBalance` of a multi-class dataset, after its row weights."""
    stated = dataset.ranking
    counted = stated.without_prevalence or stated
    observed, wanted = (
        ratio(ranking.positives.total, ranking.positives.total + ranking.negatives.total)
        for ranking in (counted, stated)
    )
    has_out_of_scope = bool(1 - observed.sum() > NO_SHARE)
    shares = dataset.population.shares
    is_stated = np.array([name in shares or "*" in shares for name in dataset.names]) & (observed > 0)
    observed_rest, wanted_rest = 1 - observed[is_stated].sum(), 1 - wanted[is_stated].sum()
    if observed_rest <= NO_SHARE or wanted_rest < -NO_SHARE:  # only the ratios of the stated shares can be followed
        unit = float(ratio(1 - observed_rest, 1 - wanted_rest))
    else:
        unit = observed_rest / max(wanted_rest, NO_SHARE)
    return ClassBalance(np.where(is_stated, unit * ratio(wanted, observed), 1.0), has_out_of_scope)


def has_probabilities(dataset: Dataset) -> bool:
    """Say whether each row has a score that can be read as a probability."""
    return dataset.has_rows and dataset.kind in ("logits", "probabilities", "logprobs")


@cached_per_object
def losses(dataset: Dataset) -> Array:
    """Return the cross-entropy and the Brier score of each label's scores as they were saved, as 2 x labels."""
    if not has_probabilities(dataset):
        raise InputError("the losses need each row's logit or probability, which this data does not have.")

    def of_label(label: int) -> tuple[float, float]:
        scored = scored_rows(dataset, label)
        logits = scored.scores if dataset.scale.units == "logits" else None
        return losses_of(dataset.scale.thresholds(scored.scores), scored, logits)

    labels = range(len(dataset.names))
    return np.array(parallel_map(of_label, labels, dataset.rows * len(labels))).T


def scored_rows(dataset: Dataset, label: int, among: Array | None = None) -> ScoredRows:
    """Return a label's cells that have truth, a score and some weight. `among` is a mask of the rows to use.

    For spans, there is one entry for each span that the model proposed.
    """
    cells = dataset.scored_cells(label)
    counted = (cells.truth >= 0) & (cells.scores > -np.inf)
    if among is not None:
        counted &= among[cells.rows]
    if dataset.weights is not None:
        counted &= dataset.weights[cells.rows] > 0
    rows, truth = cells.rows[counted], cells.truth[counted] == 1
    weights = None if dataset.weights is None else dataset.weights[rows]
    if dataset.negative_factors is not None:
        if isinstance(dataset, MulticlassDataset):
            factors = np.append(class_balance(dataset).factors, 1.0)[dataset.classes[rows]]
        else:
            factors = np.where(truth, 1.0, dataset.negative_factors[label])
        weights = factors if weights is None else weights * factors
    return ScoredRows(rows, cells.scores[counted].astype(np.float64), truth, weights)


def losses_of(probabilities: Array, scored: ScoredRows, logits: Array | None = None) -> tuple[float, float]:
    """Return the cross-entropy and the Brier score of the rows' `probabilities`, or two NaNs if there are no rows.

    If `logits` are given, the cross-entropy is computed from them, so it is exact even where a probability has been
    rounded to 0 or 1.
    """
    truth, weights = scored.truth, scored.weights
    if not len(truth):
        return np.nan, np.nan
    if logits is None:
        entropy = -np.log(np.where(truth, probabilities, 1 - probabilities).clip(EPSILON))
    else:
        entropy = np.logaddexp(0, np.where(truth, -logits, logits))
    squared_errors = (probabilities - truth) ** 2
    return float(np.average(entropy, weights=weights)), float(np.average(squared_errors, weights=weights))


def reliability_points(probabilities: Array, scored: ScoredRows) -> list[ReliabilityPoint]:
    """Return a point for each of the `BINS` equally wide bins of probability. Nearly empty bins share a point."""
    weights = np.ones(len(probabilities)) if scored.weights is None else scored.weights
    bins, points = np.minimum(probabilities * BINS, BINS - 1).astype(np.int64), []
    for joined in _joined_bins(np.bincount(bins).tolist()):
        inside = np.flatnonzero((bins >= joined[0]) & (bins <= joined[-1]))
        predicted, observed = (
            float(np.average(values[inside], weights=weights[inside])) for values in (probabilities, scored.truth)
        )
        trials, share = effective_size(weights[inside]), float(weights[inside].sum() / weights.sum())
        low, high = map(float, wilson(observed * trials, trials))
        points.append(
            ReliabilityPoint(predicted, observed, min(low, observed), max(high, observed), len(inside), share)
        )
    return points


def _joined_bins(sizes: list[int]) -> list[list[int]]:
    """Group the numbers of the bins that have rows. Small neighbours are joined until they have `FEW_ROWS`."""
    groups: list[list[int]] = []
    for number, size in enumerate(sizes):
        if 0 < size < FEW_ROWS and groups and sum(sizes[other] for other in groups[-1]) < FEW_ROWS:
            groups[-1].append(number)
        elif size:
            groups.append([number])
    return groups


def calibration_error(points: list[ReliabilityPoint]) -> float:
    """Return the expected calibration error: the mean distance of a row's point from the diagonal."""
    return sum(point.share * abs(point.observed - point.predicted) for point in points)
