"""Whether the scores mean what they say as probabilities, and what recalibrating would change."""

from typing import Any

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.caching import cached_per_object
from cutline.data.dataset import Dataset
from cutline.errors import InputError
from cutline.measures.counts import wilson
from cutline.parallel import parallel_map

FOLDS, MOST_ROWS = 5, 200_000
EPSILON = float(np.finfo(np.float64).eps)


def has_probabilities(dataset: Dataset) -> bool:
    return dataset.has_rows and dataset.kind in ("logits", "probabilities", "logprobs")


def scored_cells(dataset: Dataset, label: int) -> tuple[Array, Array]:
    """A label's scores and truth, where both are known. For spans: those that were proposed."""
    if not has_probabilities(dataset):
        raise InputError("calibration needs each row's logit or probability, which this data does not have.")
    cells = dataset.scored_cells(label)
    known = (cells.truth >= 0) & (cells.scores > -np.inf)
    return cells.scores[known].astype(np.float64), cells.truth[known] == 1


def _losses(probabilities: Array, truth: Array, logits: Array | None = None) -> tuple[float, float]:
    if not len(truth):
        return np.nan, np.nan
    if logits is None:
        entropy = -np.log(np.where(truth, probabilities, 1 - probabilities).clip(EPSILON))
    else:
        entropy = np.logaddexp(0, np.where(truth, -logits, logits))
    return float(entropy.mean()), float(((probabilities - truth) ** 2).mean())


@cached_per_object
def losses(dataset: Dataset) -> Array:
    """Cross-entropy and Brier score, 2 x labels."""

    def of_label(label: int) -> tuple[float, float]:
        scores, truth = scored_cells(dataset, label)
        return _losses(dataset.scale.thresholds(scores), truth, scores if dataset.scale.units == "logits" else None)

    labels = range(len(dataset.names))
    return np.array(parallel_map(of_label, labels, dataset.rows * len(labels))).T


def recalibrated(log_odds: Array, truth: Array) -> dict[str, Array]:
    """Each row's probability from Platt and isotonic calibration, fitted on the other folds."""
    from sklearn.isotonic import IsotonicRegression
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold

    if min(truth.sum(), (~truth).sum()) < FOLDS:
        return {}
    platt, isotonic = np.empty((2, len(truth)))
    x = log_odds.clip(-100, 100)[:, None]
    for fit, held in StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(x, truth):
        platt[held] = LogisticRegression(C=100).fit(x[fit], truth[fit]).predict_proba(x[held])[:, 1]
        steps = IsotonicRegression(y_min=0.5 / len(fit), y_max=1 - 0.5 / len(fit), out_of_bounds="clip")
        isotonic[held] = steps.fit(log_odds[fit], truth[fit]).predict(log_odds[held])
    return {"Platt": platt, "isotonic": isotonic}


@cached_per_object
def calibration(dataset: Dataset, label: int) -> tuple[Any, Any]:
    """One label's losses under each method, and its reliability diagram's points."""
    scores, truth = scored_cells(dataset, label)
    if len(truth) > MOST_ROWS:
        sample = np.random.default_rng(0).choice(len(truth), MOST_ROWS, replace=False)
        scores, truth = scores[sample], truth[sample]
    methods = {
        "as saved": dataset.scale.thresholds(scores),
        **recalibrated(dataset.scale.to_log_odds(scores), truth),
    }
    summary, points = [], []
    for method, chances in methods.items():
        exact = scores if method == "as saved" and dataset.scale.units == "logits" else None
        summary.append((method, *_losses(chances, truth, exact)))
        bins = np.minimum(chances * 10, 9).astype(np.int64)
        for at in np.unique(bins):
            inside = truth[bins == at]
            low, high = wilson(inside.sum(), len(inside))
            points.append((method, chances[bins == at].mean(), inside.mean(), float(low), float(high), len(inside)))
    return (
        pd.DataFrame(summary, columns=["method", "cross_entropy", "brier"]),
        pd.DataFrame(points, columns=["method", "predicted", "observed", "low", "high", "rows"]),
    )
