"""A label whose scores are shaped unlike the others' leaves the pooled curve, and an ordinary label does not."""

import itertools

import numpy as np
import pytest
from scipy.special import expit, logit
from scipy.stats import norm

import cutline
from cutline.measures.ranking import Ranking, SortedScores
from cutline.rule.scale import Scale
from cutline.tuning import piecewise_model
from cutline.tuning.pooled_model import PooledModel


def ordinary(rng, rows, labels, prevalence=0.03):
    truth = rng.random((rows, labels)) < prevalence
    return 1.5 * (rng.normal(size=truth.shape) + 2.5 * truth) - 5, truth


def with_hard_negatives(rng, rows):
    """The last label has a narrow scale, and 5% of its negatives score above all its positives."""
    logits, truth = ordinary(rng, rows, 5)
    is_hard = ~truth[:, -1] & (rng.random(rows) < 0.05)
    logits[:, -1] = 0.1 * (rng.normal(size=rows) + 4 * truth[:, -1] + 10 * is_hard)
    return logits, truth


def changed_labels(monkeypatch, logits, truth, weights=None):
    """Say for each label whether its curve differs from the smooth one."""
    weights = np.ones(len(truth)) if weights is None else weights
    sides = [
        tuple(SortedScores.of(scores[rows], weights[rows]) for rows in (positive, ~positive))
        for scores, positive in zip(logits.T, truth.T, strict=True)
    ]
    ranking = Ranking.of(Scale("logits"), sides)
    mixed = PooledModel.of(ranking).log_odds
    with monkeypatch.context() as patch:
        patch.setattr(piecewise_model, "mixed_in", lambda smooth, *_: smooth)
        return (mixed != PooledModel.of(ranking).log_odds).any(axis=0)


def test_likelihood_and_curve_equal_a_sum_over_every_sequence_of_levels():
    positives, sizes = np.array([0, 2.5, 1, 0]), np.array([6, 3, 2, 400.0])
    chances, jump = expit(piecewise_model.LEVELS), 0.5  # with so few bins, the chance of a jump is at its limit
    paths = np.array(list(itertools.product(chances, repeat=len(sizes))))
    moves = jump / len(chances) + (1 - jump) * (paths[:, 1:] == paths[:, :-1])
    joint = moves.prod(axis=1) / len(chances) * (paths**positives * (1 - paths) ** (sizes - positives)).prod(axis=1)

    padded = np.pad(positives, (0, 3))[None], np.pad(sizes, (0, 3))[None]
    assert piecewise_model._log_likelihood(*padded)[0] == pytest.approx(np.log(joint.sum()), abs=1e-4)
    assert piecewise_model._probabilities(*padded)[0, :4] == pytest.approx(joint @ paths / joint.sum(), rel=1e-4)


@pytest.mark.slow
def test_a_rare_label_under_hard_negatives_gets_nearly_the_best_possible_f1():
    def true_f1(cut, prevalence=0.03):
        tp = prevalence * norm.sf(10 * cut - 4)
        fp = (1 - prevalence) * (0.95 * norm.sf(10 * cut) + 0.05 * norm.sf(10 * cut - 10))
        return 2 * tp / (tp + fp + prevalence)

    rng, grid = np.random.default_rng(0), np.linspace(-0.5, 1.5, 2001)
    reached = []
    for _ in range(15):
        chosen = cutline.tune(cutline.Predictions(*with_hard_negatives(rng, 400), kind="logits"))
        flagged = chosen.apply(np.tile(grid[:, None], 5))[:, -1]
        reached.append(true_f1(grid[~flagged].max()))
    assert np.mean(reached) > 0.9 * true_f1(grid).max()


def test_only_the_odd_label_leaves_the_smooth_curve(monkeypatch):
    logits, truth = with_hard_negatives(np.random.default_rng(1), 1000)
    truth[:, 0] = False
    assert changed_labels(monkeypatch, logits, truth).tolist() == [False, False, False, False, True]


def test_repeated_rows_are_not_taken_for_odd_shapes(monkeypatch):
    logits, truth = ordinary(np.random.default_rng(2), 500, 30)
    assert changed_labels(monkeypatch, logits.repeat(8, axis=0), truth.repeat(8, axis=0)).sum() <= 1


def test_one_heavy_row_is_not_taken_for_an_odd_shape(monkeypatch):
    logits, truth = ordinary(np.random.default_rng(3), 1000, 5)
    truth[0], logits[0] = [False, False, False, False, True], -5
    assert not changed_labels(monkeypatch, logits, truth, np.r_[40.0, np.ones(999)]).any()


def test_the_curve_is_right_among_a_hundred_million_rows():
    chances, sizes = np.array([[expit(-3), expit(2), expit(-6), 0]]), np.array([[1e4, 1e4, 1e6, 1e8]])
    curve = logit(piecewise_model._probabilities(chances * sizes, sizes))
    assert curve[0] == pytest.approx([-3, 2, -6, -20], abs=0.01)
