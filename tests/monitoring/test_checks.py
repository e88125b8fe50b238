import numpy as np
import pytest

import cutline
from made import NAMES, multilabel


def check(data, chosen, required):
    return cutline.check(data, chosen, required).to_dict()


def predictions(rows=2000, labels=4, **keywords):
    return cutline.Predictions(*multilabel(rows, labels, **keywords), names=NAMES if labels == 4 else None)


@pytest.mark.parametrize("goal", ["precision>=0.7", "recall>=0.9", "fpr<=0.02"])
def test_a_healthy_model_seldom_fails_though_it_nearly_always_misses_some_floor(goal):
    alarms = literal = 0
    for seed in range(20):
        chosen = cutline.tune(predictions(1500, 14, seed=seed, prevalence=0.08), goal)
        for trial in range(5):
            result = check(predictions(4000, 14, seed=100 + 5 * seed + trial, prevalence=0.08), chosen, [])
            alarms += not result["passed"]
            literal += any(floor["p_value"] < 1 for floor in result["floors"])
    assert alarms < 5 and literal > 90


@pytest.mark.parametrize(
    ("goal", "required"), [("recall>=0.9", []), ("f1", ["macro-f1>=0.8"]), ("f1", ["joy:recall >= 75%"])]
)
def test_stale_thresholds_are_told_from_a_worse_model(goal, required):
    chosen = cutline.tune(predictions(), goal)
    scores, truth = multilabel(2000, seed=1)
    blurred = scores + np.random.default_rng(0).normal(size=scores.shape) * 7
    results = [
        check(cutline.Predictions(s, truth, names=NAMES), chosen, required) for s in (scores, scores - 4, blurred)
    ]
    assert [result["diagnosis"] and result["diagnosis"]["code"] for result in results] == [
        None,
        "stale-thresholds",
        "worse-model",
    ]


def test_conditions_hold_as_written():
    data = predictions()
    chosen = cutline.tune(data)
    f1 = cutline.evaluate(data, chosen).to_dict()["macro"]["f1"]
    result = check(
        data,
        chosen,
        [f"macro-f1>={f1!r}", f"macro-f1>{f1!r}", "micro-auc>0.9", "precision>=0.999", "fear:fpr<=0.2"],
    )
    assert [one["passed"] for one in result["conditions"]] == [True, False, True, False, True]
    assert result["conditions"][3]["failing_labels"] == NAMES
    assert check(data, chosen, ["macro-f1>=0.99"])["diagnosis"]["code"] == "out-of-reach"
    for text in ("macro-f1=0.6", "glee:f1>0.5", "speed>3"):
        with pytest.raises(cutline.InputError):
            check(data, chosen, [text])
