"""Comparing models: real differences are told from noise, and each model gets the estimate that tuning gives it."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

import cutline
from cutline.data.population import SAMPLE_WEIGHT, Population
from cutline.diagnosis.compare_models import compare_models
from cutline.render.comparison import difference_tables
from made import NAMES, multilabel

ROWS = 600
SCORES, TRUTH = multilabel(ROWS)
BLURRED = SCORES + np.random.default_rng(1).normal(size=SCORES.shape) * 2
COLUMNS = {"id": np.arange(ROWS).astype(str), "euros": np.random.default_rng(2).lognormal(size=ROWS)}


def dataset(*arrays, **keywords):
    return cutline.Predictions(*arrays, **keywords)._dataset


def shuffled_rival():
    """Return the blurred model with its rows and labels in another order, and with no column but the id."""
    order = np.random.default_rng(3).permutation(ROWS)
    return dataset(BLURRED[order, ::-1], TRUTH[order, ::-1], names=NAMES[::-1], columns={"id": COLUMNS["id"][order]})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("goal", "population", "settings"),
    [
        ("f1", {}, {}),
        ("cost:fp=1,fn=5", {"amount": "euros", "prevalence": 0.05}, {}),
        ("f2", {"weight": "euros", "prevalence": {"joy": 0.01}}, {"shared": True}),
        ({"*": "recall>=0.8", "joy": "cost:fp=1,fn=5"}, {}, {"confidence": 0.9}),
    ],
)
def test_each_model_gets_the_estimate_that_tuning_gives_it(goal, population, settings):
    models = {"base": dataset(SCORES, TRUTH, names=NAMES, columns=COLUMNS), "rival": shuffled_rival()}
    compared = compare_models(models, goal, Population(**population), **settings).to_dict()["models"]
    for scores, model in zip((SCORES, BLURRED), compared, strict=True):
        predictions = cutline.Predictions(scores, TRUTH, names=NAMES, columns=COLUMNS)
        tuned = cutline.tune(predictions, goal, **population, **settings)
        for found, wanted in zip(model["figures"], tuned.expected["goal"]["figures"], strict=True):
            assert (found["value"], found["default"]) == pytest.approx((wanted["value"], wanted["default"]), abs=1e-6)
        assert {label["name"]: label["threshold"] for label in model["labels"]} == pytest.approx(tuned.thresholds)


def test_each_label_is_compared_in_the_metric_of_its_own_goal():
    models = {"base": dataset(SCORES, TRUTH, names=NAMES, columns=COLUMNS), "rival": shuffled_rival()}
    comparison = compare_models(models, {"*": "f1", "joy": "cost:fp=1,fn=5"})
    tables = {
        metric.key: table.frame() for metric, table in difference_tables(comparison, comparison.differences[0]).items()
    }
    assert sorted(tables["f1"].label) == ["anger", "fear", "surprise"] and tables["cost"].label.tolist() == ["joy"]
    assert (tables["f1"].f1 < 0).all() and tables["cost"].cost[0] > 0 and tables["cost"].cost_verdict[0] == "worse"


def test_the_weights_of_a_sample_apply_to_every_model():
    weights = COLUMNS["euros"]
    sample = cutline.Predictions(SCORES, TRUTH, names=NAMES, columns={**COLUMNS, SAMPLE_WEIGHT: weights})
    result = compare_models({"base": sample._dataset, "rival": shuffled_rival()}).to_dict()
    wanted = [average_precision_score(TRUTH, scores, sample_weight=weights) for scores in (SCORES, BLURRED)]
    assert [model["macro"]["average_precision"] for model in result["models"]] == pytest.approx(wanted)
    assert 0 < result["differences"][0]["rows_that_disagree"] <= ROWS


def test_comparison_tells_a_real_difference_from_a_shift_or_noise():
    scores, truth = multilabel(1500, separation=2)
    rng, ids = np.random.default_rng(5), np.arange(1500).astype(str)
    order = rng.permutation(1500)
    models = {
        "base": dataset(scores, truth, names=NAMES, columns={"id": ids}),
        "shifted and shuffled": dataset(
            scores[order, ::-1] + 3, truth[order, ::-1], names=NAMES[::-1], columns={"id": ids[order]}
        ),
        "blurred": dataset(scores + rng.normal(size=scores.shape) * [0, 0, 4, 0], truth, names=NAMES),
    }
    comparison = compare_models(models)
    same, worse = comparison.to_dict()["differences"]
    assert "is noise" in same["message"] and same["rows_that_disagree"] < 20
    assert "is worse" in worse["message"]
    assert [label["average_precision"]["verdict"] for label in worse["labels"]] == ["noise", "noise", "worse", "noise"]
    total, frame = comparison.disagreement_frame(comparison.models[2], 2, None)
    assert (frame["right"] == "base").sum() > total / 2 > 50


@pytest.mark.slow
def test_equal_models_are_seldom_called_different():
    called = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        scores, truth = multilabel(600, 2, seed)
        pair = {name: dataset(scores + 2 * rng.normal(size=scores.shape), truth) for name in "ab"}
        called += compare_models(pair).to_dict()["differences"][0]["macro_f1"]["verdict"] != "noise"
    assert called <= 5


def test_models_on_other_rows_are_refused():
    with pytest.raises(cutline.InputError, match=r"b: its truth .* differs"):
        compare_models({"a": dataset(*multilabel()), "b": dataset(*multilabel(seed=1))})
