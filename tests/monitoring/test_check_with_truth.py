"""The check on rows that have true labels."""

import numpy as np
import pytest

import cutline
from cutline.api.predictions import dataset_of
from cutline.data.decisions import Decisions
from cutline.tuning.current import CurrentTuning
from made import NAMES, multilabel, wide


def check(data, chosen, required):
    return cutline.check(data, chosen, required).to_dict()


def predictions(rows=2000, labels=4, **keywords):
    return cutline.Predictions(*multilabel(rows, labels, **keywords), names=NAMES if labels == 4 else None)


@pytest.mark.parametrize("goal", ["precision>=0.7", "recall>=0.9", "fpr<=0.02"])
@pytest.mark.slow
def test_a_healthy_model_seldom_fails_though_it_nearly_always_misses_some_constraint(goal):
    alarms = literal = 0
    for seed in range(20):
        chosen = cutline.tune(predictions(1500, 14, seed=seed, prevalence=0.08), goal)
        for trial in range(5):
            result = check(predictions(4000, 14, seed=100 + 5 * seed + trial, prevalence=0.08), chosen, [])
            alarms += not result["passed"]
            literal += any(constraint["p_value"] < 1 for constraint in result["floors"])
    assert alarms < 5 and literal > 90


@pytest.mark.parametrize(
    ("goal", "required"), [("recall>=0.9", []), ("f1", ["macro-f1>=0.8"]), ("f1", ["joy:recall >= 75%"])]
)
def test_stale_thresholds_are_distinguished_from_a_worse_model(goal, required):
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
    assert [condition["passed"] for condition in result["conditions"]] == [True, False, True, False, True]
    assert result["conditions"][3]["failing_labels"] == NAMES
    assert check(data, chosen, ["macro-f1>=0.99"])["diagnosis"]["code"] == "out-of-reach"
    for text in ("macro-f1=0.6", "glee:f1>0.5", "speed>3"):
        with pytest.raises(cutline.InputError):
            check(data, chosen, [text])


def test_a_broken_model_fails_when_it_is_given_as_a_data_frame():
    chosen = cutline.tune(predictions(), "precision>=0.6")
    scores, truth = multilabel(2000, seed=1)
    assert cutline.check(wide(scores, truth), chosen).passed
    shuffled = np.random.default_rng(0).permutation(truth)
    assert cutline.check(wide(scores, shuffled), chosen).diagnosis.code == "worse-model"


@pytest.mark.parametrize("columns", ["logit|true|quarter", "logit|quarter"])
def test_by_never_stands_in_for_the_column_that_the_rule_needs(columns):
    scores, truth = multilabel(2000)
    site = np.arange(2000) % 3
    chosen = cutline.tune(cutline.Predictions(scores, truth, names=NAMES, columns={"site": site}), by="site")
    with pytest.raises(cutline.InputError, match="no column 'site'"):
        cutline.check(wide(scores, truth).assign(quarter=site).filter(regex=columns), chosen, by="quarter")


@pytest.mark.parametrize(("goal", "threshold"), [("recall>=0.8", 0.999), ("flagged<=5%", 0.5)])
def test_a_threshold_that_was_moved_by_hand_is_still_held_to_its_constraint(goal, threshold):
    data = predictions(labels=1)
    moved = Decisions.of(dataset_of(data), threshold)
    exported = CurrentTuning(moved, cutline.tune(data, goal)).thresholds
    result = cutline.check(predictions(labels=1, seed=1), exported)
    assert [(constraint.goal, constraint.passed) for constraint in result.constraints] == [(goal, False)]
    assert result.diagnosis.code == "stale-thresholds" and result.to_dict()["goal"]["goal"] == goal
