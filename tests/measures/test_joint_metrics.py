"""The metrics of all labels together, against scikit-learn, and how goals spell them."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from sklearn.metrics import confusion_matrix, matthews_corrcoef, precision_recall_fscore_support

import cutline
from cutline.measures.joint_metrics import find_joint_metric, joint_metric_named
from cutline.tuning.goals import is_same_goal, parse_goal
from joint_cases import MULTICLASS_GOALS, MULTILABEL_GOALS, router, routes, tagger, tags, value_of
from made import tables

MAIN = ("precision", "recall", "f1")


def assert_equals_scikit_learn(result, flags, truth, weights=None):
    options = {"sample_weight": weights, "zero_division": 0}
    samples = precision_recall_fscore_support(truth, flags, average="samples", **options)
    assert [result["samples"][key] for key in MAIN] == pytest.approx(samples[:3])
    harmful, blocked = truth.any(axis=1), flags.any(axis=1)
    counts = confusion_matrix(harmful, blocked, labels=[False, True], sample_weight=weights).ravel()
    assert [result["any"][key] for key in ("tn", "fp", "fn", "tp")] == pytest.approx(counts)
    of_rows = precision_recall_fscore_support(harmful, blocked, average="binary", **options)
    assert [result["any"][key] for key in MAIN] == pytest.approx(of_rows[:3])


@pytest.mark.slow
@settings(max_examples=40)
@given(tables(least_labels=2))
def test_any_and_samples_equal_scikit_learns_on_small_tied_tables(table):
    scores, truth = table
    assert_equals_scikit_learn(cutline.evaluate(tags(scores, truth)).to_dict(), scores > 0, truth == 1)


def test_any_and_samples_follow_the_weights():
    (scores, truth), weights = tagger(), np.arange(400) % 7 / 2
    result = cutline.evaluate(tags(scores, truth), weight=weights).to_dict()
    assert_equals_scikit_learn(result, scores > 0, truth, weights)
    wanted = matthews_corrcoef(truth.any(axis=1), (scores > 0).any(axis=1), sample_weight=weights)
    assert result["any"]["mcc"] == pytest.approx(wanted)


def test_a_row_with_any_unknown_truth_counts_only_toward_the_flagged_share():
    scores, truth = tagger()
    is_unknown = np.random.default_rng(5).random(truth.shape) < 0.1
    result = cutline.evaluate(tags(scores, np.where(is_unknown, np.nan, truth), blank="unknown")).to_dict()
    known = ~is_unknown.any(axis=1)
    assert_equals_scikit_learn(result, scores[known] > 0, truth[known])
    assert result["any"]["flagged"] == pytest.approx((scores > 0).any(axis=1).mean())


def test_the_intervals_of_whole_rows_are_those_of_one_label_with_the_highest_score():
    scores, truth = tagger()
    groups, merged = np.arange(400) // 4, cutline.Predictions(scores.max(axis=1), truth.any(axis=1), kind="logits")
    of_rows = cutline.evaluate(tags(scores, truth), intervals=True, groups=groups).to_dict()["any"]["intervals"]
    of_label = cutline.evaluate(merged, intervals=True, groups=groups).to_dict()["labels"][0]["intervals"]
    for key in (*MAIN, "specificity"):
        assert of_rows[key] == pytest.approx(of_label[key])


def test_only_multilabel_rows_have_any_and_samples():
    scores, truth = tagger()
    results = [
        cutline.evaluate(routes(*router())),
        cutline.evaluate(cutline.Predictions(scores[:, 0], truth[:, 0], kind="logits")),
        cutline.evaluate(tags(scores, truth), prevalence=0.1),
    ]
    assert not any({"any", "samples"} & set(result.to_dict()) for result in results)


def test_a_tuning_for_each_label_also_estimates_whole_rows():
    chosen, (scores, truth) = cutline.tune(tags(*tagger(1000))), tagger(20_000, seed=1)
    for key, (low, high) in chosen.expected["any"]["intervals"].items():
        assert low - 0.01 < value_of(f"any-{key}", chosen.apply(scores), truth) < high + 0.01 < low + 0.1


@pytest.mark.parametrize("goal", [*MULTILABEL_GOALS, *MULTICLASS_GOALS])
def test_a_joint_goal_keeps_its_spelling_and_its_metrics_can_be_found_by_key(goal):
    parsed = parse_goal(goal)
    assert parsed.text == goal and parsed.joint and not parsed.constraints and parsed.objective is None
    for metric in parsed.joint.metrics:
        assert joint_metric_named(metric.key).key == pickle.loads(pickle.dumps(metric)).key == metric.key


@pytest.mark.parametrize(
    ("written", "meaning"),
    [
        ("ANY-FPR at most 0.01", "any-fpr<=1%"),
        ("any_recall ≥ 90%", "any-recall>=0.9"),
        ("micro-precision > 0.9", "micro-precision>=0.9"),
        ("any-sensitivity>=0.9", "any-recall>=0.9"),
    ],
)
def test_other_spellings_mean_the_same_goal(written, meaning):
    assert is_same_goal(written, meaning) and not is_same_goal(written, meaning.partition("-")[2])


def test_micro_f1_alone_and_unknown_keys_are_not_joint():
    assert parse_goal("micro-f1").joint is None
    assert [find_joint_metric(key) for key in ("f1", "macro_f1", "any_nonsense")] == [None] * 3
