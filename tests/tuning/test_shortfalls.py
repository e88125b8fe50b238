"""The finding `likely-to-miss`: when it is given, which labels it names, and that its remedy is accepted."""

from dataclasses import replace

import numpy as np
import pytest

import cutline
from cutline.render.tuning import tuned_label_table
from cutline.rule.expected import Expected, ExpectedMetrics
from cutline.rule.record import LabelRecord, Record, UnmetPlace
from cutline.tuning.findings import about_labels
from cutline.tuning.shortfalls import about_the_budget, could_be_guaranteed, label_shortfall
from cutline.workspace.outcome import outcome_of, tuning_advice
from made import multilabel

NAMES = list("abcdef")


def label(goal, **metrics):
    return LabelRecord(goal, "tuned", expected=ExpectedMetrics(metrics))


def predictions():
    scores, truth = multilabel(400, len(NAMES), prevalence=0.08, separation=2)
    return cutline.Predictions(scores, truth, names=NAMES, kind="logits", columns={"w": np.arange(400) % 3 + 1.0})


def likely_misses(findings):
    return [finding for finding in findings if finding["code"] == "likely-to-miss"]


@pytest.mark.parametrize(
    ("goal", "key", "tolerated", "missed"),
    [
        ("precision>=0.9", "precision", 0.87, 0.86),
        ("f2 and recall>=0.8", "recall", 0.75, 0.74),
        ("fpr<=3%", "fpr", 0.04, 0.041),
        ("ppv>=0.5", "precision", 0.46, 0.44),
    ],
)
def test_a_small_miss_is_tolerated_and_a_larger_one_is_not(goal, key, tolerated, missed):
    assert label_shortfall(label(goal, **{key: tolerated})) is None
    assert label_shortfall(label(goal, **{key: None})) is None
    assert label_shortfall(label(goal, **{key: missed})).estimate.endswith(f" {missed:.3f}")


def test_a_review_goal_is_judged_with_review_even_if_the_other_goal_is_unmet():
    expected = ExpectedMetrics({"precision": 0.1, "recall": 0.2}, with_review=ExpectedMetrics({"recall": 0.8}))
    record = LabelRecord("precision>=0.9", "unmet", expected=expected, review_goal="recall>=0.95 and flagged<=5%")
    assert label_shortfall(record) is None
    only_flags_unmet = replace(record, unmet_at=(UnmetPlace("flag", None),))
    assert label_shortfall(only_flags_unmet).estimate == "recall 0.800 with review"


@pytest.mark.parametrize(
    ("goals", "share", "warns"),
    [
        (["flagged<=5%"] * 2, 0.08, True),
        (["flagged<=5%"] * 2, 0.06, False),
        (["flagged<=5%", "flagged<=4%"], 0.09, False),
        (["flagged<=5%", "recall>=0.9"], 0.5, False),
    ],
)
def test_the_share_in_review_is_compared_with_the_budget_that_covers_it(goals, share, warns):
    record = Record(tuple(LabelRecord("f1", review_goal=goal) for goal in goals), Expected(review=share))
    assert ["8.0% of rows in review" in finding.message for finding in about_the_budget(record)] == [True] * warns


def test_one_finding_names_every_label_with_the_worst_first():
    labels = [label("precision>=0.9", precision=0.1 * number + 0.1) for number in range(9)]
    (finding,) = about_labels(list("ihgfedcba"), labels, None)
    assert finding.labels == tuple("ihgfedcb") and "precision 0.100 for 'i'" in finding.message


@pytest.mark.parametrize(
    "options", [{}, {"weight": "w"}, {"prevalence": 0.2}, {"prevalence": 0.2, "goal": "recall>=0.9 and flagged<=90%"}]
)
def test_a_guarantee_is_offered_only_if_tuning_accepts_one(options):
    options = {"goal": "precision>=0.9"} | options
    chosen = cutline.tune(predictions(), **options)
    try:
        is_accepted = bool(cutline.tune(predictions(), confidence=0.9, **options))
    except cutline.InputError:
        is_accepted = False
    assert could_be_guaranteed(chosen.record) == is_accepted
    assert all(("confidence" in found["message"]) == is_accepted for found in likely_misses(chosen.findings))


def test_every_surface_names_the_same_labels_also_after_a_move():
    chosen = cutline.tune(predictions(), "precision>=0.9")
    (finding,) = likely_misses(chosen.findings)
    precisions = {name: expected["precision"] for name, expected in chosen.expected["labels"].items()}
    short = {
        name for name, value in precisions.items() if name not in chosen.unmet and 0 < (value or 0) < 0.9 - 0.1 / 3
    }
    assert set(finding["labels"]) == short and len(short) > 1
    assert likely_misses(cutline.evaluate(predictions(), chosen).to_dict()["findings"]) == [finding]

    assert {row[0] for row in tuned_label_table(chosen).text_rows() if row[-1] == "likely to miss"} == short

    workspace = cutline.show(predictions(), chosen)._workspace
    assert {row["name"] for row in workspace.payload()["rows"] if row["shortfall"]} == short
    assert outcome_of(workspace.state).warning.startswith(f"{len(short)} labels will likely miss")
    assert "likely-to-miss" not in [advice.code for advice in tuning_advice(workspace.state)]
    workspace.set_threshold(NAMES.index(finding["labels"][0]), 0.123)
    assert likely_misses(workspace.thresholds().findings)[0]["labels"] == finding["labels"][1:]
