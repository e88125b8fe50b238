"""Reduces the pooled model's curve of each label to a few knots, which the thresholds file stores as its calibration.

`rule.calibrator` applies the result. docs/probabilities.md has the method and the measurements.
"""

import math
from bisect import insort
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.truncation import truncation_of
from cutline.measures.ranking import Ranking, SortedScores
from cutline.parallel import parallel_map
from cutline.rule.record import CalibrationRecord
from cutline.stats.calibration import class_balance
from cutline.stats.missing_truth import labels_with_biased_truth
from cutline.tuning.pooled_model import PooledModel
from cutline.tuning.ranked_rows import RankedRows

MOST_KNOTS = 12
CLOSE_ENOUGH = 0.04  # no knot is added for a smaller error in log-odds, which is at most 0.01 in probability
LOG_ODDS_DECIMALS = 2
GAP_DIGITS = 2  # a knot's score is rounded to a hundredth of the distance to the nearest other knot, or less

Curves = tuple[CalibrationRecord | None, ...]

_CURVES: WeakKeyDictionary[Dataset, Curves] = WeakKeyDictionary()


def calibration_curves(dataset: Dataset, searched: RankedRows | None = None) -> Curves:
    """Return each label's calibration on all rows, or None for a label whose rows cannot support one.

    The result follows the dataset's weights and prevalence, and is kept as long as the dataset. `searched` holds all
    rows of a search for thresholds, whose model is used again if it is the one that is needed.
    """
    if dataset not in _CURVES:
        labels = range(len(dataset.names))
        if len(labels_without_usable_truth(dataset)) == len(labels):
            return (None,) * len(labels)
        _CURVES[dataset] = _curves_of(_model_of_all_rows(dataset, searched), dataset, labels)
    return _CURVES[dataset]


def curves_on_some_rows(dataset: Dataset, labels: Sequence[int], rows: Array) -> Curves:
    """Return the calibration of these `labels`, fitted as `calibration_curves` fits it but only to the mask `rows`."""
    ranking = _one_against_rest(dataset, labels, rows)
    if dataset.negative_factors is not None and not dataset.has_exclusive_labels:
        ranking = ranking.with_negatives_times(dataset.negative_factors[list(labels)])
    return _curves_of(PooledModel.of(ranking), dataset, labels)


def labels_without_usable_truth(dataset: Dataset) -> frozenset[int]:
    """Return the labels that get no calibration, because there is no truth or having it depends on the score.

    Rows that were labelled because they scored high say nothing about the others. One such class is enough to leave
    all classes without a calibration, since their probabilities depend on each other.
    """
    every_label = frozenset(range(len(dataset.names)))
    if not dataset.has_truth or dataset.kind is None:
        return every_label
    biased = frozenset(labels_with_biased_truth(dataset))
    return every_label if biased and dataset.has_exclusive_labels else biased


def _model_of_all_rows(dataset: Dataset, searched: RankedRows | None) -> PooledModel:
    """Return the pooled model of each label's one-against-rest scores. The arguments are `calibration_curves`'s."""
    ranking = dataset.curve_ranking
    if dataset.has_exclusive_labels:  # `class_balance` applies the prevalence
        ranking = ranking.without_prevalence or ranking
    return searched.model if searched and searched.ranking is ranking else RankedRows(dataset).model_of(ranking)


def _one_against_rest(dataset: Dataset, labels: Sequence[int], rows: Array) -> Ranking:
    """Return the `curve_ranking` of some labels on the mask `rows`, with the weights but without the prevalence."""

    def rank_label(label: int) -> tuple[SortedScores, SortedScores]:
        cells = dataset.scored_cells(label)
        used = positions if cells.rows is dataset.every_row else np.flatnonzero(rows[cells.rows])
        scores, truth = cells.scores[used], cells.truth[used]
        weights = None if dataset.weights is None else dataset.weights[cells.rows[used]]
        positives, negatives = (
            SortedScores.of(scores[mask], None if weights is None else weights[mask])
            for mask in (truth == 1, truth == 0)
        )
        return positives, negatives

    positions = np.flatnonzero(rows)
    return Ranking.of(dataset.scale, parallel_map(rank_label, labels, len(positions) * len(labels)))


def _curves_of(model: PooledModel, dataset: Dataset, labels: Sequence[int]) -> Curves:
    """Return the calibration of each label of the `model`. `labels` holds their positions in the dataset."""
    unusable, floors = labels_without_usable_truth(dataset), truncation_of(dataset).floors
    balance = class_balance(dataset) if dataset.has_exclusive_labels else None

    def curve_of(position: int, label: int) -> CalibrationRecord | None:
        scores, log_odds = model.rising_curve(position)
        if label in unusable or not len(scores):
            return None
        if floors[label] > -np.inf:
            # The first point is that of the scores that were not saved. It holds for any score under the saved ones.
            scores = np.maximum(scores, dataset.scale.to_log_odds(floors[label]))
        curve = through_few_knots(scores, log_odds)
        if balance is None:
            return curve
        return replace(curve, out_of_scope=balance.has_out_of_scope, factor=float(f"{balance.factors[label]:.4g}"))

    return tuple(curve_of(position, label) for position, label in enumerate(labels))


def through_few_knots(scores: Array, log_odds: Array) -> CalibrationRecord:
    """Approximate a rising curve by straight lines between at most `MOST_KNOTS` of its points.

    The first knots are the two ends. Each further knot is the point that lies farthest from the lines so far (Ramer
    1972). `scores` must not fall, and of several points with the same score, the first is used.
    """
    is_new = np.append(True, scores[1:] > scores[:-1])
    scores, log_odds = scores[is_new], log_odds[is_new]
    knots = sorted({0, len(scores) - 1})
    while len(knots) < MOST_KNOTS:
        at = np.array(knots)
        errors = np.abs(np.interp(scores, scores[at], log_odds[at]) - log_odds)
        farthest = int(errors.argmax())
        if not errors[farthest] > CLOSE_ENOUGH:
            break
        insort(knots, farthest)
    rounded_log_odds = log_odds[knots].round(LOG_ODDS_DECIMALS) + 0.0
    return CalibrationRecord(_with_few_digits(scores[knots].tolist()), tuple(rounded_log_odds.tolist()))


def _with_few_digits(scores: list[float]) -> tuple[float, ...]:
    """Round ascending scores by `GAP_DIGITS`. That keeps their order and the shape of the curve, on any scale."""
    if len(scores) == 1:  # the curve is flat, so the score of its only knot does not matter
        return (float(f"{scores[0]:.3g}"),)
    half_gaps = [upper / 2 - lower / 2 for lower, upper in pairwise(scores)]  # a whole gap could overflow
    nearest = map(min, [half_gaps[0], *half_gaps], [*half_gaps, half_gaps[-1]])
    return tuple(
        round(score, GAP_DIGITS - math.floor(math.log10(half_gap) + math.log10(2))) + 0.0 if half_gap else score
        for score, half_gap in zip(scores, nearest, strict=True)
    )
