"""Goals and conditions share one grammar, and each refuses the clauses that it does not support."""

import numpy as np
import pytest

import cutline
from cutline.api.predictions import dataset_of
from cutline.monitoring.conditions import parse_conditions
from cutline.tuning.goals import parse_goal
from made import multiclass, multilabel

LABELS = ["joy", "topic:music", "rock and roll", "recall and safety", "cost", "age ≥ 65", "at least once"]
DATASET = dataset_of(cutline.Predictions(*multilabel(50, len(LABELS)), names=LABELS))


def conditions(text):
    return [
        (condition.scope, condition.metric.key, condition.comparison, condition.bound)
        for condition in parse_conditions([text], DATASET)
    ]


@pytest.mark.parametrize(
    ("text", "stored", "comparison"),
    [
        ("recall at least 0.8", "recall>=0.8", ">="),
        ("Recall AT LEAST 80 %", "recall>=80%", ">="),
        ("Sensitivity ≥ .8", "sensitivity>=.8", ">="),
        ("recall>8E-1", "recall>=8e-1", ">"),
        ("FPR at most 80%", "fpr<=80%", "<="),
        ("flagged ≤ 0.8", "flagged<=0.8", "<="),
        ("fpr < 0.8", "fpr<=0.8", "<"),
    ],
)
def test_a_bound_has_the_same_spellings_in_both_and_is_strict_only_in_a_condition(text, stored, comparison):
    (constraint,) = parse_goal(text).constraints
    assert (parse_goal(text).text, constraint.bound) == (stored, 0.8)
    assert conditions(text) == [("each", constraint.metric.key, comparison, 0.8)]


@pytest.mark.parametrize(
    ("text", "stored"),
    [
        (" Macro_F1 ", "macro_f1"),
        ("micro F1", "microf1"),
        ("F2.0  AND  PPV ≥ 20% and ppv>=20%", "f2.0 and ppv>=20%"),
        ("Cost: FN=20, FP=1", "cost:fn=20,fp=1"),
        ("fixed: -1.5", "fixed:-1.5"),
    ],
)
def test_a_goal_is_stored_in_a_normal_form_that_reads_back(text, stored):
    assert parse_goal(text).text == stored and parse_goal(stored) == parse_goal(text)


@pytest.mark.parametrize("label", LABELS)
def test_a_label_may_contain_anything_that_the_grammar_uses(label):
    own = (LABELS.index(label), "recall", ">=", 0.9)
    assert conditions(f"{label}: recall at least 90%") == [own]
    assert conditions(f"macro f1>0.5 and {label}:recall>=0.9 and {label}:recall>=0.9") == [
        ("macro", "f1", ">", 0.5),
        own,
        own,
    ]


def test_a_condition_on_coverage_counts_the_rows_that_are_answered():
    logits, classes = multiclass()
    predictions = cutline.Predictions(logits, classes)
    chosen = cutline.tune(predictions, "fixed:0.6")
    (condition,) = cutline.check(predictions, chosen, "coverage>=1").to_dict()["conditions"]
    assert condition["value"] == pytest.approx(np.mean(chosen.apply(logits).any(axis=1))) and not condition["passed"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("joy:f2", "a label's own goal"),
        ("recall", "needs a bound"),
        ("accuracy", "cannot be tuned for"),
        ("cost", "needs prices"),
        ("f1>=0.5", "cannot put a bound on F1"),
        ("macro-recall>=0.9", "holds for each label"),
        ("micro-f2", "micro average of F2"),
        ("weighted-f1", "weighted average of F1"),
        ("recall<0.9", "wrong way"),
        ("recall at least 90", "from 0 to 1"),
        ("f0", "beta above 0"),
        ("f1 and ", "'' is not a goal"),
    ],
)
def test_a_goal_refuses_what_it_cannot_tune_for(text, message):
    with pytest.raises(cutline.InputError, match=message):
        parse_goal(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("f1", "a metric and a bound"),
        ("fixed:0.3", "a metric and a bound"),
        ("cost:fp=1,fn=2", "a metric and a bound"),
        ("joy:macro-f1>=0.5", "both a label and an average"),
        ("macro-cost<=1", "no macro average"),
        ("joy:review<=5%", "all labels together"),
        ("coverage>=0.9", "only a multi-class"),
        ("fpr<=0 5", "a space in it"),
        (":f1>=0.5", "not a condition"),
        ("rock and soul:f1>=0.5", "no label 'rock and soul'"),
    ],
)
def test_a_condition_refuses_what_it_cannot_check(text, message):
    with pytest.raises(cutline.InputError, match=message):
        conditions(text)


def test_each_clause_of_a_joined_condition_passes_or_fails_alone():
    predictions = cutline.Predictions([0.1, 0.4, 0.6, 0.9], [0, 1, 0, 1])
    result = cutline.check(predictions, cutline.tune(predictions, "fixed:0.5"), "recall at least 50% and precision>0.5")
    found = [(condition["condition"], condition["passed"]) for condition in result.to_dict()["conditions"]]
    assert found == [("recall at least 50%", True), ("precision>0.5", False)] and not result.passed
