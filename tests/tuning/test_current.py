"""Which goal a label has, and what is kept of its tuning, after its threshold is moved by hand."""

import pytest
from sklearn.metrics import recall_score

import cutline
from cutline.data.decisions import Decisions
from cutline.tuning.current import CurrentTuning
from made import NAMES, multilabel

SCORES, TRUTH = multilabel(800)
PREDICTIONS = cutline.Predictions(SCORES, TRUTH, names=NAMES)


def with_anger_moved(tuned, set_goals=None):
    decisions = Decisions.of(PREDICTIONS._dataset, tuned)
    cuts, thresholds = decisions.cuts.copy(), decisions.thresholds.copy()
    cuts[0], thresholds[0] = decisions.dataset.scale.cuts(0.95), 0.95
    return CurrentTuning(Decisions.at_cuts(decisions.dataset, cuts, thresholds), tuned, set_goals)


@pytest.mark.parametrize(
    ("tuned_for", "set_goal", "goal_now"),
    [
        ("recall>=0.8", "recall>=0.8", "recall>=0.8"),
        ("recall>=0.8", "mcc", "mcc"),
        ("recall>=0.8", None, "recall>=0.8"),  # locked
        ("recall>=0.8", "recal>=", "recall>=0.8"),  # mistyped
        ("recall>=0.8", "f1", "fixed:0.95"),
        ("f1", None, "fixed:0.95"),
        ("fixed:0.3", "fixed:0.3", "fixed:0.95"),
    ],
)
def test_a_moved_label_takes_the_set_goal_or_its_last_one_and_the_others_keep_theirs(tuned_for, set_goal, goal_now):
    current = with_anger_moved(cutline.tune(PREDICTIONS, tuned_for), [set_goal] * 4)
    goals = [goal_now, *[tuned_for] * 3]
    assert [goal.text for goal in current.goals] == [label.goal for label in current.thresholds.labels] == goals


def test_a_moved_label_loses_its_estimates_and_its_guarantee_but_is_still_checked():
    tuned = cutline.tune(PREDICTIONS, {"anger": "recall>=0.8", "*": "f1"}, confidence=0.9)
    exported = with_anger_moved(tuned).thresholds

    anger = exported.labels[0]
    assert (anger.status, anger.expected, anger.band) == ("fixed", None, None)
    assert exported.labels[1:] == tuned.labels[1:] and "macro" not in exported.expected
    assert "promise" in {finding["code"] for finding in tuned.findings}
    assert "promise" not in {finding["code"] for finding in exported.findings}
    assert recall_score(TRUTH[:, 0], exported.apply(SCORES)[:, 0]) < 0.5
    assert cutline.check(PREDICTIONS, tuned).passed and not cutline.check(PREDICTIONS, exported).passed


def test_an_exported_move_follows_a_goal_that_is_set_later():
    exported = with_anger_moved(cutline.tune(PREDICTIONS, "recall>=0.8")).thresholds
    current = CurrentTuning(Decisions.of(PREDICTIONS._dataset, exported), exported, ["mcc"] * 4)
    assert [label.goal for label in current.thresholds.labels] == ["mcc", *["recall>=0.8"] * 3]


@pytest.mark.parametrize("goal", ["f1", "precision>=0.7"])
def test_on_other_rows_every_label_keeps_its_goal_and_nothing_is_expected(goal):
    tuned, other = cutline.tune(PREDICTIONS, goal), cutline.Predictions(*multilabel(800, seed=1), names=NAMES)
    current = CurrentTuning(Decisions.of(other._dataset, tuned), tuned)
    assert [label.goal for label in current.thresholds.labels] == [goal] * 4
    assert not current.is_same_data and current.thresholds.expected == {}


def test_thresholds_that_did_not_move_are_exported_unchanged():
    tuned = cutline.tune(PREDICTIONS, "precision>=0.7", review="recall>=0.95", confidence=0.8)
    assert CurrentTuning(Decisions.of(PREDICTIONS._dataset, tuned), tuned, ["mcc"] * 4).thresholds == tuned
