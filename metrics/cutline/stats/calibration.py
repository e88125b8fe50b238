"""Calibration: whether the scores are good probabilities, and what recalibrating them would change.

Every number here is for the population that the dataset represents, so it follows the row weights and the prevalence.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.caching import cached_per_object
from cutline.data.dataset import Dataset
from cutline.errors import InputError
from cutline.measures.counts import ratio, wilson
from cutline.parallel import parallel_map
from cutline.stats.sample_size import effective_size

FOLDS = 5
MOST_ROWS = 200_000  # recalibration uses a random sample of a larger dataset
BINS = 10  # of a reliability diagram
NO_SHARE = 1e-9  # a smaller share of the rows is a rounding error
EPSILON = float(np.finfo(np.float64).eps)
# The losses need each row's probability, not only counts, so they are not in `measures.metrics.METRICS`.
LOSS_DESCRIPTIONS = {
    "cross_entropy": "The mean of -log of the probability given to the truth. Lower is better.",
    "brier": "The mean squared error of the probabilities. Lower is better.",
}


class Calibration(NamedTuple):
    """How well one label's probabilities are calibrated, under each calibration method.

    The methods are "as saved" (the model's own scores), "Platt" and "isotonic". The last two are left out if the label
    has fewer than `FOLDS` positives or negatives.
    """

    losses: pd.DataFrame  # columns: method, cross_entropy, brier
    reliability: pd.DataFrame  # one row for each method and bin; columns: method, predicted, observed, low, high, rows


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
    """Return each label's cross-entropy and Brier score, as 2 x labels."""

    def of_label(label: int) -> tuple[float, float]:
        scores, truth, weights = _scored_rows(dataset, label)
        logits = scores if dataset.scale.units == "logits" else None
        return _losses(dataset.scale.thresholds(scores), truth, weights, logits)

    labels = range(len(dataset.names))
    return np.array(parallel_map(of_label, labels, dataset.rows * len(labels))).T


@cached_per_object
def calibration(dataset: Dataset, label: int) -> Calibration:
    """Return one label's losses under each calibration method, and the points of its reliability diagram."""
    scores, truth, weights = _scored_rows(dataset, label)
    weights = np.ones(len(truth)) if weights is None else weights
    if len(truth) > MOST_ROWS:
        sample = np.random.default_rng(0).choice(len(truth), MOST_ROWS, replace=False)
        scores, truth, weights = scores[sample], truth[sample], weights[sample]
    recalibrated = _recalibrated(dataset.scale.to_log_odds(scores), truth, weights)
    loss_rows, points = [], []
    for method, probabilities in {"as saved": dataset.scale.thresholds(scores), **recalibrated}.items():
        logits = scores if method == "as saved" and dataset.scale.units == "logits" else None
        loss_rows.append((method, *_losses(probabilities, truth, weights, logits)))
        points += [(method, *point) for point in _reliability(probabilities, truth, weights)]
    return Calibration(
        pd.DataFrame(loss_rows, columns=["method", *LOSS_DESCRIPTIONS]),
        pd.DataFrame(points, columns=["method", "predicted", "observed", "low", "high", "rows"]),
    )


def _scored_rows(dataset: Dataset, label: int) -> tuple[Array, Array, Array | None]:
    """Return a label's scores, boolean truth and weights. The weights are None if the dataset is unweighted.

    Rows with unknown truth, no score or a weight of 0 are left out. For spans, there is one entry for each span that
    the model proposed.
    """
    if not has_probabilities(dataset):
        raise InputError("calibration needs each row's logit or probability, which this data does not have.")
    cells = dataset.scored_cells(label)
    counted = (cells.truth >= 0) & (cells.scores > -np.inf)
    if dataset.weights is not None:
        counted &= dataset.weights[cells.rows] > 0
    truth = cells.truth[counted] == 1
    weights = None if dataset.weights is None else dataset.weights[cells.rows[counted]]
    if dataset.negative_factors is not None:
        factors = np.where(truth, 1.0, dataset.negative_factors[label])
        weights = factors if weights is None else weights * factors
    return cells.scores[counted].astype(np.float64), truth, weights


def _losses(probabilities: Array, truth: Array, weights: Array | None, logits: Array | None) -> tuple[float, float]:
    """Return the cross-entropy and the Brier score, or two NaNs if there are no rows.

    If `logits` are given, the cross-entropy is computed from them, so it is exact even where a probability has been
    rounded to 0 or 1.
    """
    if not len(truth):
        return np.nan, np.nan
    if logits is None:
        entropy = -np.log(np.where(truth, probabilities, 1 - probabilities).clip(EPSILON))
    else:
        entropy = np.logaddexp(0, np.where(truth, -logits, logits))
    squared_errors = (probabilities - truth) ** 2
    return float(np.average(entropy, weights=weights)), float(np.average(squared_errors, weights=weights))


def _recalibrated(log_odds: Array, truth: Array, weights: Array) -> dict[str, Array]:
    """Return {method: each row's recalibrated probability} for Platt scaling and for isotonic regression.

    The probabilities are cross-validated: each comes from a fit on the other folds. The result is empty if there are
    fewer than `FOLDS` positives or negatives.
    """
    from sklearn.isotonic import IsotonicRegression
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold

    if min(truth.sum(), (~truth).sum()) < FOLDS:
        return {}
    weights = weights / weights.mean()  # so that the strength of the penalty does not depend on the weights' unit
    platt, isotonic = np.empty((2, len(truth)))
    feature = log_odds.clip(-100, 100)[:, None]
    for train, held_out in StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(feature, truth):
        logistic = LogisticRegression(C=100).fit(feature[train], truth[train], sample_weight=weights[train])
        platt[held_out] = logistic.predict_proba(feature[held_out])[:, 1]
        # One mistake at a probability of 0 or 1 has infinite loss, so keep a margin of about 0.5 / rows from both.
        half_positive, half_negative = (0.5 * weights[side].mean() / weights[train].sum() for side in (truth, ~truth))
        regression = IsotonicRegression(y_min=half_positive, y_max=1 - half_negative, out_of_bounds="clip")
        regression.fit(log_odds[train], truth[train], sample_weight=weights[train])
        isotonic[held_out] = regression.predict(log_odds[held_out])
    return {"Platt": platt, "isotonic": isotonic}


def _reliability(probabilities: Array, truth: Array, weights: Array) -> Iterator[tuple[float, ...]]:
    """Yield one point of a reliability diagram for each bin of probabilities that contains rows.

    A point is (mean probability, share of positives, low, high, number of rows). Low and high are the ends of the 95%
    interval for the share of positives.
    """
    bins = np.minimum(probabilities * BINS, BINS - 1).astype(np.int64)
    for number in np.unique(bins):
        inside = bins == number
        predicted, observed = (np.average(values[inside], weights=weights[inside]) for values in (probabilities, truth))
        trials = effective_size(weights[inside])
        low, high = wilson(observed * trials, trials)
        yield predicted, observed, min(float(low), observed), max(float(high), observed), int(inside.sum())
