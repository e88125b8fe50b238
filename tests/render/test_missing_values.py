"""A metric with no value, or with no estimate, is never shown or averaged as 0."""

import io
import json
import re

import numpy as np
import pytest
from sklearn.metrics import precision_score, recall_score

import cutline
from cutline.diagnosis.evaluation import with_blanks_for_no_value
from cutline.render.comparison import models_note, models_table
from cutline.render.evaluation import averages_note
from cutline.render.tuning import baseline_table, headline, tuned_label_table
from cutline.workspace.outcome import outcome_in_words
from made import NAMES, multilabel

SCORES, TRUTH = multilabel(500, 4, separation=4)
SCORES[:, 2:] = np.random.default_rng(1).normal(size=(500, 2))  # the last two labels cannot reach a high precision
PREDICTIONS = cutline.Predictions(SCORES, TRUTH, names=NAMES, kind="logits")
GOAL = "precision>=0.9"


@pytest.fixture(scope="module")
def chosen():
    return cutline.tune(PREDICTIONS, GOAL, confidence=0.9)


def loaded(document):
    return cutline.Thresholds.load(io.StringIO(json.dumps(document)))


def on_the_dashboard(thresholds):
    return outcome_in_words(cutline.show(PREDICTIONS, thresholds)._workspace.state)


@pytest.mark.parametrize("is_older_file", [False, True])
def test_the_headline_counts_and_averages_the_labels_that_meet_the_goal(chosen, is_older_file):
    document = chosen.to_dict()
    if is_older_file:
        del document["expected"]["goal"]["met"]
    mean = f"{np.mean([chosen.expected['labels'][name]['precision'] for name in NAMES[:2]]):.3f}"
    value = mean + ("." if is_older_file else " (95% interval")
    assert headline(loaded(document)).startswith(
        "2 of 4 labels meet the goal precision>=0.9, and the other 2 flag nothing. "
        f"Expected mean precision on new data, for those 2 labels: {value}"
    )
    table = baseline_table(loaded(document))
    assert table.headings[1] == "mean precision of 2 labels" and table.text_rows()[0][1].startswith(mean)
    assert f"Mean precision {mean}{';' if is_older_file else ' (95% interval'}" in on_the_dashboard(loaded(document))


def test_a_label_that_flags_every_row_has_no_npv():
    alone = cutline.tune(cutline.Predictions(SCORES[:, 3], TRUTH[:, 3], kind="logits"), "npv>=0.999", confidence=0.9)
    assert "There is no NPV, because the label flags every row." in headline(alone)
    assert "flags every row" in tuned_label_table(alone).text_rows()[0]


def test_an_evaluation_keeps_the_macro_precision_of_scikit_learn_and_says_what_counts_as_zero(chosen):
    evaluation = cutline.evaluate(PREDICTIONS, chosen)
    each = precision_score(TRUTH, chosen.apply(SCORES), average=None, zero_division=0)
    document = evaluation.to_dict()
    assert document["macro"]["precision"] == document["goal"]["figures"][0]["value"] == pytest.approx(each.mean())
    assert f"mean precision is {each[:2].mean():.3f} for 2 labels" in document["goal"]["message"]
    assert "2 labels that flag nothing count as 0" in averages_note(evaluation)
    assert evaluation.per_label.precision.tolist() == pytest.approx(each)
    assert with_blanks_for_no_value(evaluation).precision.isna().tolist() == [False, False, True, True]


def test_a_check_leaves_a_label_with_no_truth_out_of_the_mean_recall():
    tuned, truth = cutline.tune(PREDICTIONS, "recall>=0.8"), TRUTH.astype(float)
    truth[:, 3] = np.nan
    result = cutline.check(cutline.Predictions(SCORES, truth, names=NAMES, kind="logits"), tuned)
    recall = recall_score(TRUTH[:, :3], tuned.apply(SCORES)[:, :3], average="macro")
    assert re.search(f"mean recall is {recall:.3f} for 3 labels .*1 label has no truth", result.metrics.goal.message)


@pytest.mark.parametrize(
    ("condition", "is_explained"), [("macro-precision>=0.8", True), ("joy:ppv>=0.5", True), ("recall>=0.99", False)]
)
def test_a_failed_condition_says_that_no_precision_counts_as_zero(chosen, condition, is_explained):
    result = cutline.check(PREDICTIONS, chosen, require=[condition])
    assert not result.passed and ("a condition counts it as 0" in result._repr_html_()) == is_explained


def test_a_comparison_averages_the_precision_of_the_labels_that_flag_something():
    truth = TRUTH.copy()
    truth[:, 2:] = 0
    val = cutline.Predictions(SCORES, truth, names=NAMES, kind="logits")
    comparison = cutline.compare({"old": val, "new": val}, goal=GOAL)
    expected = cutline.tune(val, GOAL).expected["labels"]
    mean = np.mean([expected[name]["precision"] for name in NAMES[:2]])
    assert models_table(comparison).columns[1].values == pytest.approx([mean, mean], abs=1e-5)
    assert "covers only 2 labels of 'old' and 2 labels of 'new'" in models_note(comparison)


def without_estimates(part):
    """Replace every estimate and interval in a part of a thresholds file with null."""
    for key, value in part.items():
        if key in ("precision", "recall", "f1", "value", "interval"):
            part[key] = None
        elif isinstance(value, dict | list):
            for child in [value] if isinstance(value, dict) else value:
                without_estimates(child) if isinstance(child, dict) else None


@pytest.mark.parametrize("goal", ["f1", "recall>=0.8"])
@pytest.mark.parametrize("labels_without", [1, 4])
def test_a_missing_estimate_is_said_in_words_and_not_averaged(goal, labels_without):
    tuned = cutline.tune(PREDICTIONS, goal)
    document, key = tuned.to_dict(), goal.split(">")[0]
    for label in document["labels"][:labels_without]:
        without_estimates(label["expected"])
    for part in ("goal", "macro", "micro"):
        without_estimates(document["expected"][part])
    trimmed = loaded(document)
    texts = [headline(trimmed), trimmed._repr_html_(), on_the_dashboard(trimmed)]
    assert not re.search(r"\b(None|nan|unknown)\b", " ".join(texts))
    assert "no estimate" in texts[0] and "no estimate" in tuned_label_table(trimmed).text_rows()[0]
    if labels_without == 1:
        mean = f"{np.mean([tuned.expected['labels'][name][key] for name in NAMES[1:]]):.3f}"
        assert f"for 3 of the 4 labels: {mean}" in texts[0] and mean in texts[2]
    else:
        assert "no estimate" in texts[2]
