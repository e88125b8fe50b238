"""The calibration that a tuning stores, against simulations in which the true probabilities are known."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from scipy.special import expit, logit, softmax
from sklearn.isotonic import isotonic_regression
from sklearn.metrics import log_loss

import cutline
from cutline.api.predictions import dataset_of
from cutline.data.sparse import SparseDataset
from cutline.tuning.calibrating import MOST_KNOTS, through_few_knots
from cutline.tuning.pooled_model import PooledModel, _isotonic
from made import NAMES, span_rows, tables, wide


def simulated(rows=10_000, labels=3, seed=0, mean=-2.0):
    """The true log-odds of each cell, and its truth."""
    rng = np.random.default_rng(seed)
    log_odds = rng.normal(mean, 2, (rows, labels))
    return log_odds, rng.random(log_odds.shape) < expit(log_odds)


def classes_from(chances, seed=0):
    """Draw each row's class. What the row's chances leave of 1 goes to the class -1."""
    drawn = (np.random.default_rng(seed).random((len(chances), 1)) > chances.cumsum(axis=1)).sum(axis=1)
    return np.where(drawn < chances.shape[1], drawn, -1)


LOG_ODDS, TRUTH = simulated()
DISTORTIONS = {
    "overconfident logits": (3 * LOG_ODDS + 2, {"kind": "logits"}),
    "probabilities": (expit(LOG_ODDS / 2), {"kind": "probabilities"}),
    "log-probabilities": (np.log(expit(LOG_ODDS + 1)), {"kind": "logprobs"}),
    "distances": (30 - LOG_ODDS, {"kind": "raw", "lower_is_positive": True}),
    "tiny raw scores": (1e-9 * LOG_ODDS, {"kind": "raw"}),
    "raw scores far from 0": (1e9 + LOG_ODDS, {"kind": "raw"}),
    "raw scores with a long tail": (np.exp(LOG_ODDS / 2), {"kind": "raw"}),
}


@pytest.mark.parametrize(("scores", "stated"), DISTORTIONS.values(), ids=DISTORTIONS)
def test_the_true_probabilities_are_recovered_from_distorted_scores(scores, stated):
    chosen = cutline.tune(cutline.Predictions(scores, TRUTH, **stated))
    assert abs(chosen.probabilities(scores) - expit(LOG_ODDS)).mean() < 0.012


def test_neither_the_goal_nor_the_method_changes_the_calibration():
    data = cutline.Predictions(LOG_ODDS[:500], TRUTH[:500], kind="logits")
    tunings = (
        cutline.tune(data),
        cutline.tune(data, "recall>=0.9", method="exact"),
        cutline.tune(data, "cost:fp=1,fn=2", amount=np.arange(500)),
    )
    first, *others = ([label["calibration"] for label in chosen.to_dict()["labels"]] for chosen in tunings)
    assert others == [first, first]


@pytest.mark.parametrize("population", ["weight", "prevalence"])
def test_a_sample_with_few_negatives_is_corrected(population):
    log_odds, truth = (part[:, 0] for part in simulated(100_000, 1, mean=-5))
    kept = truth | (np.random.default_rng(1).random(len(truth)) < 0.05)
    correction = {"weight": np.where(truth[kept], 1, 20), "prevalence": truth.mean()}[population]
    chosen = cutline.tune(cutline.Predictions(log_odds[kept], truth[kept], kind="logits"), **{population: correction})
    assert chosen.probabilities(log_odds).mean() == pytest.approx(truth.mean(), rel=0.08)


@pytest.mark.parametrize("weight", [1e-6, 1e6])
def test_a_label_without_positives_is_unlikely_in_any_unit_of_weight(weight):
    data = cutline.Predictions(LOG_ODDS[:1000], TRUTH[:1000] & [False, True, True], kind="logits")
    probabilities = cutline.tune(data, weight=np.full(1000, weight)).probabilities(LOG_ODDS)
    assert 0 < probabilities[:, 0].mean() < 0.005
    assert abs(probabilities - cutline.tune(data).probabilities(LOG_ODDS)).mean() < 0.01


@pytest.mark.parametrize("rates", [[0.3], [0.02, 0.6], [0.02, 0.1, 0.35, 0.5, 0.9]])
def test_each_of_a_few_distinct_scores_gets_its_share_of_positives(rates):
    rng = np.random.default_rng(0)
    levels = rng.integers(len(rates), size=20_000)
    chosen = cutline.tune(cutline.Predictions(levels / 4, rng.random(20_000) < np.array(rates)[levels], kind="raw"))
    assert chosen.probabilities(np.arange(len(rates)) / 4)[:, 0] == pytest.approx(rates, abs=0.025)


def test_every_score_under_the_saved_ones_gets_the_share_of_the_unsaved_rows():
    saved = np.where(expit(LOG_ODDS) > 0.3, expit(LOG_ODDS), 0)
    chosen = cutline.tune(cutline.Predictions(saved, TRUTH, kind="probabilities"))
    unsaved = chosen.probabilities(np.repeat([[0], [0.001], [0.25]], 3, axis=1))
    assert unsaved == pytest.approx(TRUTH[saved == 0].mean(), abs=0.01)


def test_weighted_sparse_scores_are_calibrated(folder, monkeypatch, cli):
    monkeypatch.setattr("cutline.data.scores.DENSE_CELLS", 0)
    log_odds, truth = simulated(4000, 4, mean=-5)
    saved, names = np.where(log_odds > -2, expit(log_odds), 0), np.array(NAMES)
    rows = (
        {"scores": dict(zip(names[scores > 0], scores[scores > 0], strict=True)), "gold": [*names[true]], "w": 2.0}
        for scores, true in zip(saved, truth, strict=True)
    )
    Path("val.jsonl").write_text("\n".join(map(json.dumps, rows)))
    data = cutline.load("val.jsonl")
    assert isinstance(dataset_of(data), SparseDataset)
    chosen = cutline.tune(data, weight="w")
    probabilities = chosen.probabilities(dict(zip(NAMES, saved.T, strict=True)))[:, [*map(chosen.names.index, NAMES)]]
    assert probabilities[saved > 0.4].mean() == pytest.approx(truth[saved > 0.4].mean(), abs=0.05)

    chosen.save("t.json")
    Path("new.jsonl").write_text('{"scores": {"joy": 0.7}}\n{"scores": {"fear": 0.4, "joy": 0.2}}')
    assert cli("apply", "new.jsonl", "--thresholds", "t.json", "--probabilities", "--out", "p.npy").status == 0
    filled = dict.fromkeys(NAMES, (0, 0)) | {"joy": (0.7, 0.2), "fear": (0, 0.4)}
    np.testing.assert_allclose(np.load("p.npy"), chosen.probabilities(filled), atol=1e-6)


def test_a_summary_gives_the_probabilities_that_its_rows_give(folder):
    wide(2 * LOG_ODDS, TRUTH.astype(int), NAMES[:3]).to_parquet("val.parquet")
    of_rows, of_summary = (cutline.tune(read("val.parquet")) for read in (cutline.load, cutline.summarize))
    assert abs(of_rows.probabilities(2 * LOG_ODDS) - of_summary.probabilities(2 * LOG_ODDS)).mean() < 0.003


def test_scores_without_truth_give_no_probabilities():
    with pytest.raises(cutline.InputError, match=r"no calibration.*Tune again, on rows that have truth"):
        cutline.tune(LOG_ODDS[:200], "flagged<=5%").probabilities(LOG_ODDS)


@pytest.mark.parametrize("has_truth", [LOG_ODDS[:2000, 0] > -1, np.zeros(2000, bool)], ids=["if high", "never"])
def test_a_label_without_usable_truth_gets_nan_and_a_warning(has_truth):
    truth = TRUTH[:2000].astype(float)
    truth[~has_truth, 0] = np.nan
    chosen = cutline.tune(cutline.Predictions(LOG_ODDS[:2000], truth, names=NAMES[:3], kind="logits"))
    with pytest.warns(UserWarning, match="no calibration for 'anger'"):
        assert np.isnan(chosen.probabilities(LOG_ODDS[:1])).tolist() == [[True, False, False]]


def test_multiclass_probabilities_sum_to_one_and_repair_overconfidence():
    logits = np.random.default_rng(1).normal(0, 2, (6000, 4))
    classes = classes_from(softmax(logits, axis=1))
    probabilities = cutline.tune(cutline.Predictions(3 * logits, classes, kind="logits")).probabilities(3 * logits)
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert log_loss(classes, probabilities) < 1.02 * log_loss(classes, softmax(logits, axis=1))


def test_the_remainder_of_a_row_is_the_chance_that_it_is_out_of_scope():
    logits = np.random.default_rng(1).normal(0, 2, (6000, 4))
    classes = classes_from(0.7 * softmax(logits, axis=1))
    chosen = cutline.tune(cutline.Predictions(logits, classes, kind="logits", out_of_scope=-1))
    probabilities = chosen.probabilities(logits)
    assert probabilities.sum(axis=1).max() <= 1 + 1e-12
    assert abs(probabilities - 0.7 * softmax(logits, axis=1)).mean() < 0.015


@pytest.mark.parametrize("prevalence", [{"anger": 0.02}, {"anger": 0.02, "*": 0.98 / 3}])
@pytest.mark.parametrize("in_scope", [1, 0.8])
def test_multiclass_probabilities_follow_the_prevalence_by_bayes_rule(prevalence, in_scope):
    logits = np.random.default_rng(1).normal(0, 2, (8000, 4))
    chances = in_scope * softmax(logits, axis=1)
    classes = classes_from(chances)
    data = cutline.Predictions(logits, classes, names=NAMES, kind="logits", out_of_scope=-1)
    observed = np.bincount(classes % 5, minlength=5) / len(classes)
    wanted = (
        np.r_[0.02, 0.98 * observed[1:] / observed[1:].sum()]
        if len(prevalence) == 1
        else np.r_[0.02, [0.98 / 3] * 3, 0]
    )
    shifted = np.c_[chances, np.full(8000, 1 - in_scope)] * wanted / np.maximum(observed, 1e-9)
    expected = (shifted / shifted.sum(axis=1, keepdims=True))[:, :4]
    assert abs(cutline.tune(data, prevalence=prevalence).probabilities(logits) - expected).mean() < 0.015


def test_a_span_gets_the_probability_that_it_is_correct(cli):
    rows = span_rows(600)
    rows[0]["spans"].append({"start": 36, "end": 39, "label": "NEVER_PROPOSED"})
    Path("val.jsonl").write_text("\n".join(map(json.dumps, rows)))
    chosen, spans = cutline.tune(cutline.load("val.jsonl")), [span for row in rows for span in row["predictions"]]
    scores = np.array([span["score"] for span in spans])
    true_odds = (0.4 * 0.9 * 30 * scores**4 * (1 - scores)) / (0.6 * 0.3 * 20 * scores * (1 - scores) ** 3)
    assert abs(chosen.probabilities(spans) - expit(np.log(true_odds))).mean() < 0.025
    assert chosen.probabilities([]).shape == (0,)
    with pytest.warns(UserWarning, match="no calibration for 'NEVER_PROPOSED'"):
        assert np.isnan(chosen.probabilities([{"label": "NEVER_PROPOSED", "score": 0.5}])).all()

    chosen.save("t.json")
    assert cli("apply", "val.jsonl", "--thresholds", "t.json", "--probabilities", "--out", "p.json").status == 0
    written = [span["probability"] for row in json.loads(Path("p.json").read_text()) for span in row["predictions"]]
    assert written == pytest.approx(chosen.probabilities(spans))


def test_the_knots_are_few_and_short_and_follow_the_model():
    model = PooledModel.of(dataset_of(cutline.Predictions(LOG_ODDS, TRUTH, kind="logits")).ranking)
    scores, log_odds = model.rising_curve(0)
    curve = through_few_knots(scores, log_odds)
    assert len(curve.scores) <= MOST_KNOTS and len(json.dumps(curve.to_dict())) < 220
    assert abs(np.interp(scores, curve.scores, curve.log_odds) - log_odds).max() < 0.1


def test_the_isotonic_regression_is_scikit_learns():
    values, weights = np.random.default_rng(0).random((2, 100)) + np.linspace(0, 1, 100)
    assert _isotonic(values, weights) == pytest.approx(isotonic_regression(values, sample_weight=weights))


@pytest.mark.slow
@given(tables(least_rows=2))
def test_any_table_gives_a_rising_curve_that_loads(table):
    scores, truth = table
    chosen = cutline.tune(cutline.Predictions(scores, truth, kind="logits", task="multilabel"))
    chosen = cutline.Thresholds.load(io.StringIO(json.dumps(chosen.to_dict())))
    rising = np.tile(np.r_[-1e300, logit(np.linspace(0.001, 0.999, 50)), 1e300][:, None], scores.shape[1])
    probabilities = chosen.probabilities(rising, kind="logits")
    assert (np.diff(probabilities, axis=0) >= 0).all() and probabilities.min() > 0 and probabilities.max() <= 1
