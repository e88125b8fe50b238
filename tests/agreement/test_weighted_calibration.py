"""Calibration and the losses follow row weights and a prevalence, as scikit-learn's do with `sample_weight`."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import brier_score_loss, log_loss

import cutline
from cutline.api.predictions import dataset_of
from cutline.data.population import Population
from cutline.diagnosis.reliability import reliability
from cutline.stats.calibration import losses

RNG = np.random.default_rng(0)
ALL_LOGITS = RNG.normal(-3.5, 1.8, 30_000)
ALL_TRUTH = RNG.random(30_000) < expit(ALL_LOGITS)
# The scores are calibrated, but this sample has every positive and only a tenth of the negatives.
KEPT = ALL_TRUTH | (RNG.random(30_000) < 0.1)
LOGITS, TRUTH = ALL_LOGITS[KEPT], ALL_TRUTH[KEPT]
SAMPLING_WEIGHTS = np.where(TRUTH, 1.0, 10.0)
UNEVEN_WEIGHTS = RNG.choice([0, 0.5, 1, 7], len(TRUTH))


def at_prevalence(weights, prevalence):
    return weights * np.where(TRUTH, prevalence / weights[TRUTH].sum(), (1 - prevalence) / weights[~TRUTH].sum())


POPULATIONS = {
    "weights": (Population(weight=SAMPLING_WEIGHTS), SAMPLING_WEIGHTS),
    "prevalence": (Population(prevalence=0.02), at_prevalence(np.ones(len(TRUTH)), 0.02)),
    "both": (Population(weight=UNEVEN_WEIGHTS, prevalence=0.02), at_prevalence(UNEVEN_WEIGHTS, 0.02)),
}


def dataset_for(population):
    return dataset_of(cutline.Predictions(LOGITS, TRUTH, kind="logits")).with_population(population)


@pytest.mark.parametrize(("population", "weights"), POPULATIONS.values(), ids=POPULATIONS)
def test_losses_and_reliability_equal_weighted_means(population, weights):
    dataset, probabilities = dataset_for(population), expit(LOGITS)
    expected = [loss(TRUTH, probabilities, sample_weight=weights) for loss in (log_loss, brier_score_loss)]
    result = reliability(dataset, 0)
    assert losses(dataset)[:, 0] == pytest.approx(expected)
    assert result.losses.set_index("method").loc["as saved", ["cross_entropy", "brier"]].tolist() == pytest.approx(
        expected
    )

    points, bins = result.points.query("method == 'as saved'"), (10 * probabilities).astype(int)
    rows = np.bincount(bins, weights > 0).cumsum()
    bins = points.rows.cumsum().searchsorted(rows)[bins]  # nearly empty bins share a point
    totals = np.bincount(bins, weights)
    assert points.observed.tolist() == pytest.approx(np.bincount(bins, weights * TRUTH) / totals)
    assert points.predicted.tolist() == pytest.approx(np.bincount(bins, weights * probabilities) / totals)
    error = abs(np.bincount(bins, weights * (TRUTH - probabilities))).sum() / weights.sum()
    assert result.losses.calibration_error[0] == pytest.approx(error)


def test_recalibrating_gains_nothing_on_a_weighted_sample_of_calibrated_scores():
    saved, calibrated = reliability(dataset_for(Population(weight=SAMPLING_WEIGHTS)), 0).losses.cross_entropy
    assert calibrated == pytest.approx(saved, rel=0.02)
    assert saved == pytest.approx(log_loss(ALL_TRUTH, expit(ALL_LOGITS)), rel=0.03)


def test_the_unit_of_the_weights_changes_nothing():
    small, large = (reliability(dataset_for(Population(weight=SAMPLING_WEIGHTS * unit)), 0) for unit in (1e-6, 1e6))
    assert small.losses.cross_entropy.tolist() == pytest.approx(large.losses.cross_entropy.tolist())
    small_lows, large_lows = (result.points.query("method == 'as saved'").low.tolist() for result in (small, large))
    assert small_lows == pytest.approx(large_lows)
