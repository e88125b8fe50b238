"""What the first screen claims after a tuning: the estimates, the unmet goals and the ways out of them."""

import json
from dataclasses import asdict, replace

import numpy as np
import pytest

import cutline
from cutline.data.population import Population
from cutline.errors import InputError
from cutline.workspace import saving
from cutline.workspace.goal_settings import GoalSettings
from cutline.workspace.outcome import outcome_in_words, outcome_of
from cutline.workspace.tuning import take_way_out
from cutline.workspace.unmet_goals import DROP_GUARANTEE, TAKE_THE_BEST, USE_F1
from made import multilabel

ROWS = 600
NAMES = ["easy", "clear", "lucky", "hard"]


def open_workspace(without_positives=False):
    """Two labels can have a high precision. "lucky" has it only at its top score, and "hard" has it nowhere."""
    parts = [multilabel(ROWS, 2, 0, separation=4), multilabel(ROWS, 2, 1, prevalence=0.15, separation=0.8)]
    scores, truth = (np.hstack(part) for part in zip(*parts, strict=True))
    top = np.argsort(-scores, axis=0)
    truth[top[:5, 2], 2], truth[top[:5, 3], 3] = [1, 0, 0, 0, 0], 0
    if without_positives:
        truth[:, 3] = 0
    columns = {"site": np.array(["a", "b"] * (ROWS // 2)), "w": np.arange(ROWS) % 3 + 1.0}
    return cutline.show(cutline.Predictions(scores, truth, names=NAMES, kind="logits", columns=columns))._workspace


def tuned(goal="precision>=90%", workspace=None, **settings):
    workspace = workspace or open_workspace()
    workspace.change_settings(goal=goal, **{"confidence": None, **settings})
    workspace.tune()
    return workspace


def keys_of(outcome):
    return [way.key for way in outcome.unmet.ways_out]


def finding_codes(state):
    return [finding["code"] for finding in saving.export_thresholds(state).findings]


@pytest.fixture(scope="module")
def guaranteed():
    return tuned(confidence=0.9).state


def test_the_estimate_is_the_tuners_own_beside_the_default():
    workspace = open_workspace()
    assert not outcome_of(workspace.state).estimates and "Press Tune" in outcome_of(workspace.state).caption
    workspace.tune()
    expected, outcome = workspace.thresholds().expected, outcome_of(workspace.state)
    low, high = expected["macro"]["intervals"]["f1"]
    assert json.loads(json.dumps(asdict(outcome))) == {
        "estimates": [
            {"title": "Macro F1", "value": f"{expected['macro']['f1']:.3f}", "interval": f"{low:.3f} to {high:.3f}"}
        ],
        "caption": f"With every threshold at 0.5: {expected['default']['macro']['f1']:.3f}.",
        "warning": "",
        "error": "",
        "unmet": None,
    }
    workspace.change_settings(goal="recal>=0.9")
    assert "is not a goal" in outcome_of(workspace.state).error


def test_unmet_goals_are_counted_and_left_out_of_the_mean_precision(guaranteed):
    outcome, by_label = outcome_of(guaranteed), saving.export_thresholds(guaranteed).expected["labels"]
    assert outcome.unmet.sentence == (
        "2 of 4 labels cannot reach precision of at least 90% with 90% confidence, so they now flag nothing."
    )
    assert [label.name for label in outcome.unmet.labels] == NAMES[2:]
    assert keys_of(outcome) == [DROP_GUARANTEE, TAKE_THE_BEST, USE_F1]
    precision = np.mean([by_label[name]["precision"] for name in NAMES[:2]])
    low, high = map(float, outcome.estimates[0].interval.split(" to "))
    assert outcome.estimates[0].value == f"{precision:.3f}" and low < precision < high
    assert (outcome.estimates[0].title, outcome.caption) == (
        "Mean precision",
        "Mean of the 2 labels that meet the goal on this file.",
    )
    assert outcome_in_words(guaranteed).startswith(outcome.unmet.sentence)


@pytest.mark.parametrize(
    ("goal", "settings", "ending"),
    [
        ("recall>=0.999", {"confidence": 0.9}, "with 90% confidence, so they now flag every row."),
        ("recall>=0.9 and precision>=0.9", {}, "precision of at least 90%. They still flag some rows."),
        ("precision>=0.9", {"shared": True}, "at one shared threshold"),
    ],
)
def test_the_sentence_says_what_the_unmet_labels_really_do(goal, settings, ending):
    state = tuned(goal, **settings).state
    unmet = outcome_of(state).unmet
    assert ending in unmet.sentence
    flagged = state.decisions.counts.flagged[[label.label for label in unmet.labels]]
    assert ("nothing" in unmet.sentence) == (flagged == 0).any()


def test_an_unmet_review_goal_is_not_blamed_on_the_flags():
    workspace = open_workspace()
    workspace.set_review("recall>=0.999")
    outcome = outcome_of(tuned("f1", workspace, confidence=0.9).state)
    assert "the review goal" in outcome.unmet.sentence and "every unflagged row to review" in outcome.unmet.sentence
    assert keys_of(outcome) == [DROP_GUARANTEE]


def test_the_best_that_can_be_had_is_useful_and_claims_no_guarantee(guaranteed):
    dropped, best = take_way_out(guaranteed, DROP_GUARANTEE), take_way_out(guaranteed, TAKE_THE_BEST)
    assert dropped.decisions.counts.tp[2] == 1 and [label.name for label in outcome_of(dropped).unmet.labels] == [
        "hard"
    ]
    assert outcome_of(best).unmet is None and (best.decisions.counts.tp >= 10).all()
    assert "promise" in finding_codes(guaranteed) and "promise" not in finding_codes(best)
    goals = [label.goal for label in saving.export_thresholds(best).labels]
    assert goals == ["precision>=90%"] * 2 + [best.settings.own_goals[2], best.settings.own_goals[3]]
    estimate = outcome_of(best).estimates[0]
    assert estimate.title == "Macro precision" and estimate.interval
    assert "Press Tune" not in outcome_of(best).warning


def test_using_f1_keeps_the_other_labels_guarantee(guaranteed):
    state = take_way_out(guaranteed, USE_F1)
    assert state.settings.own_goals == {2: "f1", 3: "f1"} and outcome_of(state).unmet is None
    assert (state.decisions.cuts[:2] == guaranteed.decisions.cuts[:2]).all() and "promise" in finding_codes(state)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "key"),
    [("shared", USE_F1), *((case, TAKE_THE_BEST) for case in ("shared", "slices", "weights", "conflict"))],
)
def test_no_goal_stays_unmet_after_a_way_out(case, key):
    workspace = open_workspace()
    workspace.slice_by("site" if case == "slices" else None)
    workspace.set_population(Population("w" if case == "weights" else None))
    goal = "f2 and recall>=0.9 and precision>=0.9" if case == "conflict" else "precision>=0.9"
    state = tuned(goal, workspace, confidence=0.9, shared=case == "shared").state
    assert "hard" in [label.name for label in outcome_of(state).unmet.labels]
    assert ("confidence" in outcome_of(state).unmet.sentence) == (case != "weights")
    assert outcome_of(take_way_out(state, key)).unmet is None


def test_a_label_that_no_goal_can_help_is_said_to_be_so():
    state = tuned(workspace=open_workspace(without_positives=True)).state
    outcome = outcome_of(state)
    assert keys_of(outcome) == [USE_F1] and outcome.unmet.labels[0].reach == "no positives in these rows"
    assert outcome.unmet.sentence.endswith("it now flags nothing. A lower goal would not help: label more rows.")
    with pytest.raises(InputError, match="no longer applies"):
        take_way_out(state, TAKE_THE_BEST)


def test_no_way_out_overrides_a_goal_that_was_changed_since(guaranteed):
    outcome = outcome_of(replace(guaranteed, settings=replace(guaranteed.settings, goal="mcc")))
    assert keys_of(outcome) == [] and "Press Tune" in outcome.warning


def test_resumed_work_does_not_speak_of_a_lock_that_is_not_there():
    workspace = tuned("f1")
    workspace.set_threshold(0, 0.9)
    workspace.set_lock(0, True)
    workspace.tune()
    workspace.set_lock(0, False)
    resumed, _ = saving.load_thresholds(workspace.state.files, workspace.thresholds(), GoalSettings())
    messages = [finding["message"] for finding in saving.export_thresholds(resumed).findings]
    assert "locked" not in " ".join([outcome_in_words(resumed), *messages])
    assert outcome_of(resumed).caption == "Mean of the 3 labels that are as tuned."


def test_a_locked_label_that_has_an_estimate_is_not_said_to_have_none():
    workspace = tuned("f1")
    before = outcome_of(workspace.state).estimates[0].value
    workspace.set_lock(0, True)
    workspace.tune()
    outcome = outcome_of(workspace.state)
    assert (outcome.estimates[0].value, outcome.caption, outcome.warning) == (before, "For all 4 labels.", "")
    assert "locked-on-these-rows" not in finding_codes(workspace.state)


def test_a_guarantee_is_not_claimed_for_a_label_that_was_locked_before_it():
    workspace = tuned("recall>=0.8")
    workspace.set_lock(0, True)
    findings = tuned("recall>=0.8", workspace, confidence=0.9).thresholds().findings
    assert any(finding["message"].endswith("There is no guarantee for 'easy'.") for finding in findings)
