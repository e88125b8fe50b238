"""Tests a label's calibration on held-out rows, and says what its threshold means as a probability.

The calibration is the one that the thresholds file stores. Each fold's rows get their probabilities from curves that
were fitted in the same way to the other folds.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.caching import cached_per_object
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.data.dense import MulticlassDataset
from cutline.progress import report
from cutline.rule.calibrator import Calibrator
from cutline.stats.calibration import (
    LOSS_DESCRIPTIONS,
    ReliabilityPoint,
    ScoredRows,
    calibration_error,
    has_probabilities,
    losses_of,
    reliability_points,
    scored_rows,
)
from cutline.stats.folds import RowBlocks, independent_units
from cutline.tuning.calibrating import calibration_curves, curves_on_some_rows, labels_without_usable_truth

AS_SAVED, CALIBRATED = "as saved", "calibrated"
# These bound the time on large data. A random sample of the rows is used, and a label is pooled with only some others.
MOST_ROWS, MOST_CELLS, MOST_LABELS = 1_000_000, 10_000_000, 200
FEWEST_ROWS = 2000  # the smallest such sample, however many classes there are
NO_FOLD = -1


@dataclass(frozen=True, eq=False)
class Reliability:
    """How good one label's probabilities are, by method: `AS_SAVED` and, on held-out rows, `CALIBRATED`.

    The first is left out for raw scores, and the second if the rows cannot support it.

    Attributes:
        losses: One row for each method, with the columns method, cross_entropy, calibration_error and brier.
        points: One row for each method and bin, with the columns method, predicted, observed, low, high and rows.
        positives: The number of positives that the probabilities were tested on.
        sampled_rows: The number of rows that were used, if they are only a sample.
    """

    losses: pd.DataFrame
    points: pd.DataFrame
    positives: int
    sampled_rows: int | None

    @property
    def is_calibrated(self) -> bool:
        """Whether the calibration could be tested."""
        return bool((self.losses.method == CALIBRATED).any())


class ThresholdMeaning(NamedTuple):
    """What a label's overall threshold means.

    Attributes:
        threshold: The threshold.
        probability: The probability that a row which scores exactly the threshold is positive. It is None if the
            threshold is 0, or lies beyond all the scores.
        precision: The share of positives among all flagged rows, or None if none is flagged.
    """

    threshold: float
    probability: float | None
    precision: float | None


@cached_per_object
def reliability(dataset: Dataset, label: int) -> Reliability:
    """Return the losses and the reliability diagram of one label, as saved and after calibration."""
    dataset.need_rows("Testing the calibration")
    dataset.need_truth()
    fold_of_row = _fold_of_row(dataset)
    is_used = fold_of_row != NO_FOLD
    scored, by_method = scored_rows(dataset, label, is_used), {}
    if len(scored.rows) and has_probabilities(dataset):
        by_method[AS_SAVED] = dataset.scale.thresholds(scored.scores)
    if len(scored.rows) and (held_out := _held_out_probabilities(dataset, label, scored)) is not None:
        by_method[CALIBRATED] = held_out
    loss_rows, point_rows = [], []
    for method, probabilities in by_method.items():
        logits = scored.scores if method == AS_SAVED and dataset.scale.units == "logits" else None
        cross_entropy, brier = losses_of(probabilities, scored, logits)
        points = reliability_points(probabilities, scored)
        loss_rows.append((method, cross_entropy, calibration_error(points), brier))
        point_rows += [(method, *point) for point in points]
    return Reliability(
        pd.DataFrame(loss_rows, columns=["method", *LOSS_DESCRIPTIONS]),
        pd.DataFrame(point_rows, columns=["method", *ReliabilityPoint._fields]).drop(columns="share"),
        positives=int(scored.truth.sum()),
        sampled_rows=None if is_used.all() else int(is_used.sum()),
    )


def threshold_meaning(decisions: Decisions, label: int) -> ThresholdMeaning | None:
    """Return what the label's present threshold means, or None if the label has no calibration."""
    dataset, cut, counts = decisions.dataset, decisions.cuts[label], decisions.counts
    curves = calibration_curves(dataset)
    if curves[label] is None:
        return None
    below, above = dataset.curve_ranking[label].neighbours(float(dataset.scale.effective(cut)))
    is_zero = dataset.scale.units != "raw" and decisions.thresholds[label] <= 0
    probability = None
    if math.isfinite(below) and math.isfinite(above) and not is_zero:
        probability = float(Calibrator(dataset.spec, curves).of_label(label, cut, dataset.scale))
        if dataset.has_exclusive_labels and dataset.negative_factors is not None:  # such a curve has no prevalence
            probability /= probability + (1 - probability) * float(dataset.negative_factors[label])
    precision = float(counts.precision[label]) if counts.flagged[label] > 0 else None
    return ThresholdMeaning(float(decisions.thresholds[label]), probability, precision)


def _labels_pooled_with(dataset: Dataset, label: int) -> range:
    """Return the labels that are fitted together with this one: all, or an even spread of at most `MOST_LABELS`.

    The classes of a multi-class model are always fitted together, since their probabilities depend on each other.
    """
    labels = len(dataset.names)
    step = 1 if dataset.has_exclusive_labels else math.ceil(labels / MOST_LABELS)
    return range(label % step, labels, step)


@cached_per_object
def _fold_of_row(dataset: Dataset) -> Array:
    """Return each row's fold, which never splits a group. It is `NO_FOLD` for rows that a large dataset leaves out."""
    blocks = None if independent_units(dataset) < 2 else RowBlocks.of(dataset, seed=0)
    folds = np.zeros(dataset.rows, np.int8) if blocks is None else blocks.fold_of_row.astype(np.int8)
    most_rows = min(MOST_ROWS, max(FEWEST_ROWS, MOST_CELLS // len(_labels_pooled_with(dataset, 0))))
    if dataset.rows > most_rows:
        is_used = np.zeros(dataset.rows, bool)
        is_used[np.random.default_rng(0).choice(dataset.rows, most_rows, replace=False)] = True
        folds[~is_used] = NO_FOLD
    return folds


@cached_per_object
def _fold_calibrators(dataset: Dataset, labels: range) -> list[Calibrator]:
    """Return, for each fold, the calibrator of these labels that is fitted to the other folds."""
    fold_of_row, calibrators = _fold_of_row(dataset), []
    spec, folds = replace(dataset.spec, names=tuple(dataset.names[label] for label in labels)), fold_of_row.max() + 1
    for fold in range(folds):
        report("Testing the calibration on held-out rows", fold / folds)
        training = (fold_of_row != fold) & (fold_of_row != NO_FOLD)
        calibrators.append(Calibrator(spec, curves_on_some_rows(dataset, labels, training)))
    return calibrators


def _held_out_probabilities(dataset: Dataset, label: int, scored: ScoredRows) -> Array | None:
    """Return each of the `scored` cells' probability from the other folds, or None if the rows cannot give one."""
    folds = _fold_of_row(dataset)[scored.rows]
    if label in labels_without_usable_truth(dataset) or folds.min() == folds.max():
        return None
    labels = _labels_pooled_with(dataset, label)
    calibrators = _fold_calibrators(dataset, labels)
    probabilities = np.empty(len(folds))
    for fold, calibrator in enumerate(calibrators):
        in_fold = folds == fold
        if isinstance(dataset, MulticlassDataset):
            all_classes = dataset.scores[:, scored.rows[in_fold]]
            probabilities[in_fold] = calibrator.probabilities(all_classes, dataset.scale)[:, label]
        else:
            probabilities[in_fold] = calibrator.of_label(labels.index(label), scored.scores[in_fold], dataset.scale)
    return probabilities
