"""The checks of the test, training and loss files find what is there, stay quiet otherwise, and say what they did."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cutline
from cutline.data.decisions import Decisions
from cutline.diagnosis.study import Study
from cutline.errors import InputError
from cutline.reading.training_files import Training, load_history
from cutline.render.finding_lines import finding_lines
from cutline.workspace.files import OpenFiles
from cutline.workspace.workspace import Workspace
from made import NAMES, multiclass, multilabel, wide

OPEN_IN_TRAINING, TEST_IN_TRAINING, TEST_IN_OPEN, BROKEN_TEST, GAP, RISING_LOSS, FAILED_LOSS = range(7)


def data(scores, truth, rows=slice(None), **columns):
    return cutline.Predictions(scores, truth, columns=columns)._dataset.subset(rows)


def checks(open_data, test=None, train=None, history=None):
    study = Study("", open_data, test, train and Training(train, train.columns, train.rows), history)
    return study.checks(Decisions.of(open_data))


def outcomes(*files, **more):
    return [check.outcome for check in checks(*files, **more)]


def leak_check(scores, truth, **columns):
    """Check the first 300 rows against the others as the training rows."""
    parts = (data(scores, truth, rows, **columns) for rows in (slice(300), slice(300, None)))
    return checks(next(parts), train=next(parts))[OPEN_IN_TRAINING]


def binary(rows=1000, seed=0, **settings):
    scores, truth = multilabel(rows, 1, seed, **settings)
    return scores[:, 0], truth[:, 0]


def test_with_no_other_file_nothing_counts_as_checked():
    assert set(outcomes(data(*multilabel()))) == {"Not checked"}


@pytest.mark.parametrize("key", ["id", "text", None])
@pytest.mark.parametrize(
    ("test_rows", "found"),
    [(slice(600, 900), None), (slice(550, 900), TEST_IN_TRAINING), (np.r_[:50, 600:900], TEST_IN_OPEN)],
)
def test_a_test_file_that_overlaps_another_file_is_found_by_id_text_or_scores(test_rows, found, key):
    columns = {key: [f"{number:x}" for number in np.random.default_rng(0).permutation(9000)[:900]]} if key else {}
    files = [data(*multilabel(900), rows, **columns) for rows in (slice(300), test_rows, slice(300, 600))]
    assert outcomes(*files)[:5] == ["Found" if place == found else "No sign" for place in range(5)]
    assert found is None or checks(*files)[found].findings[0].message.startswith("50 of 350 test rows share their")


@pytest.mark.parametrize("decimals", [1, 2, 3, 5])
def test_rounded_scores_that_match_by_chance_are_no_leak(decimals):
    for seed in range(3):
        scores, truth = binary(2000, seed)
        check = leak_check(scores.round(decimals), truth)
        assert check.outcome == ("Not checked" if decimals < 5 else "No sign")


@pytest.mark.parametrize("template", ["{}", "sample_{}", "images/{:05}.png"])
@pytest.mark.parametrize("truth", [np.repeat([0, 1], 150), np.tile([0, 0, 1], 100)])
def test_ids_that_restart_prove_nothing_if_both_files_have_their_classes_in_one_pattern(template, truth):
    truth, ids = np.tile(truth, 2), [template.format(row % 300) for row in range(600)]
    check = leak_check(np.random.default_rng(0).normal(size=600) + truth, truth, id=ids)
    assert check.outcome == "Not checked" and "ignored" in check.how


def test_ids_that_count_from_the_start_are_a_leak_only_if_the_truth_agrees():
    (scores, truth), ids = binary(600), [f"img_{row % 300}.png" for row in range(600)]
    assert leak_check(scores, truth, id=ids).outcome == "No sign"
    assert leak_check(scores, np.tile(truth[:300], 2), id=ids).outcome == "Found"
    only_ids = Study(
        "", data(scores, truth, slice(300), id=ids), None, Training(None, {"id": np.array(ids[:300])}, 300)
    )
    check = only_ids.checks(Decisions.of(only_ids.data))[OPEN_IN_TRAINING]
    assert check.outcome == "Not checked" and "ignored" in check.findings[0].message


@pytest.mark.parametrize("patients", [4, 18])
def test_a_few_patients_are_a_leak_only_if_they_decide_the_truth(patients):
    (scores, truth), patient = binary(), np.arange(1000) % patients
    assert leak_check(scores, patient % 2, patient_id=patient).outcome == "Found"
    assert leak_check(scores, truth, patient_id=patient).outcome in ("No sign", "Unlikely")


def test_equal_ids_are_a_leak_only_if_their_rows_have_the_same_truth():
    (scores, truth), ids = binary(600), 5000 + np.arange(600) % 300 * 7
    assert leak_check(scores, truth, id=ids).outcome == "No sign"
    assert leak_check(scores, np.tile(truth[:300], 2), id=ids).outcome == "Found"


@pytest.mark.parametrize("groups", [40, 120, 500])
def test_shared_groups_are_a_leak_only_if_they_give_the_truth_away(groups):
    rng, (scores, truth) = np.random.default_rng(groups), binary()
    group = rng.integers(groups, size=1000)
    assert [finding.severity for finding in leak_check(scores, truth, store_id=group).findings] == ["note"]
    assert leak_check(scores, rng.integers(2, size=groups)[group], patient_id=group).outcome == "Found"


def test_short_texts_that_recur_by_chance_are_no_leak_but_long_ones_are():
    phrases = np.random.default_rng(0).zipf(1.3, 1000).astype(str)
    assert [finding.severity for finding in leak_check(*binary(), text=phrases).findings] == ["note"]
    assert leak_check(*binary(), text=np.char.add("A long report. " * 5, phrases)).outcome == "Found"


def leak_severities(predictions):
    findings = cutline.evaluate(predictions).findings
    return [finding.severity for finding in findings if finding.code == "possible-leakage"]


def test_a_perfect_label_is_no_alarm_among_nearly_perfect_ones():
    scores, classes = multiclass(700, 10)
    scores += np.eye(10)[classes] * [6, *[2] * 9]
    predictions = cutline.Predictions(scores, classes)
    assert cutline.evaluate(predictions).per_label.roc_auc.max() == 1 and leak_severities(predictions) == []


@pytest.mark.parametrize(("rows", "severity"), [(300, "warning"), (3000, "grave")])
def test_a_perfect_binary_model_is_grave_only_on_many_rows(rows, severity):
    assert leak_severities(cutline.Predictions(*binary(rows, separation=12))) == [severity]


@pytest.mark.slow
def test_swapped_columns_in_the_test_file_reach_the_page_the_commands_and_the_report(cli):
    scores, truth = multilabel(seed=1)
    wide(*multilabel()).to_csv("val.csv", index=False)
    wide(scores[:, [1, 0, 2, 3]], truth).to_csv("test.csv", index=False)
    val, test = cutline.load("val.csv"), cutline.load("test.csv")
    findings = Workspace(OpenFiles(Study("", val._dataset, test._dataset))).evaluation().findings
    assert finding_lines(findings)[0].text.startswith("Test file: score columns seem to be swapped")
    assert set(findings[0].labels) == set(NAMES[:2])
    for command in ("evaluate", "tune"):
        assert findings[0].to_dict() in cli(command, "val.csv", "--test", "test.csv", "--json").json["findings"]
    assert "In the test file: The scores of" in cutline.report(val, test=test)


def test_one_shuffled_column_in_the_test_file_is_found():
    scores, truth = multilabel(seed=1)
    scores[:, 2] = scores[::-1, 2]
    (finding,) = checks(data(*multilabel()), data(scores, truth))[BROKEN_TEST].findings
    assert (finding.code, len(finding.labels)) == ("worse-on-test", 1)


def test_a_broken_training_file_cannot_rule_out_overfitting():
    scores, truth = multilabel(seed=1)
    assert outcomes(data(*multilabel()), train=data(scores[::-1], truth))[GAP] == "Not checked"


def test_files_without_the_column_of_the_slices_are_still_compared():
    scores, truth = multilabel(400)
    other = data(scores, truth, slice(100, 400))
    open_data = data(scores, truth, slice(200), language=["en", "de"] * 200)
    workspace = Workspace(OpenFiles(Study("", open_data, other, Training(other, {}, other.rows))))
    workspace.slice_by("language")
    assert {"test-not-held-out", "possible-leakage"} <= {finding.code for finding in workspace.evaluation().findings}


def loss_codes(path):
    return {
        finding.code
        for check in checks(data(*multilabel(50)), history=load_history(path))
        for finding in check.findings
    }


@pytest.mark.parametrize("path", ["trainer_state.json", "losses.csv"])
@pytest.mark.parametrize(
    ("train", "validation", "codes"),
    [
        ([0.9, 0.5, 0.4, 0.3, 0.25, 0.2], [0.8, 0.6, 0.5, 0.45, 0.44, 0.44], set()),
        ([2.0, 1.0, 0.3, 0.5, 0.7, 0.9], [1.5, 0.9, 0.5, 0.7, 1.1, 1.6], {"loss-diverges"}),
        ([0.9, 0.5, 0.4, 0.4, 0.4, 0.4], [0.8, 0.6, 0.5, 0.6, 0.7, 0.8], {"overfit"}),
        ([0.9, 0.5, 0.4, np.nan, np.nan, np.nan], [0.8, 0.6, 0.5, np.nan, np.nan, np.nan], {"loss-not-finite"}),
        ([0.9, 0.5, 0.4, 0.3, 0.25, 0.2], [0.8, 0.6, 0.5, 0.45, np.nan, np.nan], {"loss-not-finite"}),
        ([0.9, 0.5, np.inf, 0.3, 0.25, 0.2], [0.8, 0.6, 0.5, 0.45, 0.44, 0.44], {"loss-not-finite"}),
    ],
)
def test_a_loss_that_diverges_or_fails_is_found(folder, train, validation, codes, path):
    log = pd.DataFrame({"step": 100 * np.arange(1, 7), "loss": train, "eval_loss": validation})
    Path("trainer_state.json").write_text(json.dumps({"log_history": log.to_dict("records")}))
    log.to_csv("losses.csv", index=False)
    assert loss_codes(path) == codes


def test_a_loss_that_is_logged_less_often_has_not_failed(folder):
    log = [{"epoch": n, "train_loss": 1 / n, "val_loss": 2 / n if n % 3 == 0 else None} for n in range(1, 9)]
    pd.DataFrame([*log, {"epoch": 9, "test_accuracy": 0.9}]).to_csv("losses.csv", index=False)
    assert loss_codes("losses.csv") == set()


@pytest.mark.parametrize(
    ("path", "validation"),
    [("trainer_state.json", [0.8, 0.6]), ("losses.csv", [0.8]), ("losses.csv", [0.8, 0.6, 0.5, 0.4, 0.3])],
)
def test_a_loss_that_was_not_logged_has_not_failed(folder, path, validation):
    log = [{"step": step, "loss": 1 / step} for step in range(1, 7)]
    log += [{"step": step, "eval_loss": loss} for step, loss in enumerate(validation, 1)]
    Path("trainer_state.json").write_text(json.dumps({"log_history": log}))
    pd.DataFrame(log).to_csv("losses.csv", index=False)
    assert loss_codes(path) == set()


@pytest.mark.parametrize("names", [("train_acc", "val_acc"), ("train_f1", "val_f1"), ("train", "val")])
def test_accuracies_are_not_taken_for_losses(folder, names):
    pd.DataFrame([[0.6, 0.6], [0.7, 0.65], [0.8, 0.7]], columns=names).to_csv("rising.csv", index=False)
    with pytest.raises(InputError, match=r"higher is better|looks like an accuracy"):
        load_history("rising.csv")


@pytest.mark.parametrize(("accuracy", "error"), [("acc", "mse"), ("score", "brier_score")])
def test_a_falling_error_counts_as_a_loss_beside_an_accuracy(folder, accuracy, error):
    columns = [f"{split}_{metric}" for metric in (accuracy, error) for split in ("train", "val")]
    pd.DataFrame([[0.6, 0.6, 0.5, 0.6], [0.7, 0.65, 0.3, 0.4]], columns=columns).to_csv("log.csv", index=False)
    assert load_history("log.csv").validation.tolist() == [0.6, 0.4]
