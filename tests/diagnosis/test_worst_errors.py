"""The lists of errors and of rows near a threshold, against brute force."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax

import cutline
from cutline.diagnosis import examples
from made import NAMES, multiclass, multilabel, span_rows, tables


@given(tables(least_labels=2), st.sampled_from([0.2, 0.5, 0.9]), st.integers(0, 12))
def test_errors_are_the_wrong_cells_with_the_most_extreme_logits(table, threshold, most):
    logits, truth = table
    val = cutline.Predictions(logits, truth, names=NAMES[: truth.shape[1]], kind="logits", task="multilabel")
    result, logits = cutline.evaluate(val, threshold), logits.astype(float)
    is_wrong = (logits > np.log(threshold / (1 - threshold))) != truth
    every = result.errors(None)
    labels = every.label.map(NAMES.index).to_numpy(int)
    assert sorted(zip(every.row, labels, strict=True)) == list(zip(*np.nonzero(is_wrong), strict=True))
    assert every.truth.tolist() == truth[every.row, labels].tolist()
    confidence = np.where(truth, -logits, logits)[every.row, labels]
    assert (np.diff(confidence) <= 0).all()
    pd.testing.assert_frame_equal(result.errors(most), every.head(most), check_dtype=False)


def test_the_saved_columns_follow_and_never_replace_ours():
    columns = {"truth": ["a", "b", "c"], "id": [7, 8, 9]}
    errors = cutline.evaluate(cutline.Predictions([0.1, 0.7, 0.95], [1, 1, 0], columns=columns)).errors()
    assert errors.to_dict("list") == {
        "row": [2, 0],
        "label": ["positive"] * 2,
        "truth": [0, 1],
        "score": [0.95, 0.1],
        "id": [9, 7],
        "truth (saved)": ["c", "a"],
    }


def test_unknown_truth_is_no_error_and_distances_are_ranked_from_the_threshold():
    val = cutline.Predictions([1.0, 9.0, 30.0, 2.0, 4.0], [0, 1, 1, -100, 0], kind="raw", lower_is_positive=True)
    assert cutline.evaluate(val, 6).errors()[["row", "score"]].values.tolist() == [[2, 30], [0, 1], [1, 9], [4, 4]]


@pytest.mark.parametrize("threshold", [0, 0.6])
def test_a_multiclass_row_is_listed_once(threshold):
    logits, classes = multiclass()
    errors = cutline.evaluate(cutline.Predictions(logits, classes, names=NAMES), threshold).errors(None)
    is_answered = softmax(logits, axis=1).max(axis=1) > threshold
    assert sorted(errors.row) == np.flatnonzero(~is_answered | (logits.argmax(axis=1) != classes)).tolist()
    assert errors.label.tolist() == [NAMES[i] for i in np.where(is_answered, logits.argmax(1), classes)[errors.row]]
    assert errors["true class"].tolist() == [NAMES[index] for index in classes[errors.row]]
    assert errors.truth.tolist() == (~is_answered[errors.row]).tolist()


def test_entities_that_were_never_proposed_come_last(folder):
    pd.DataFrame(span_rows()).to_json("ner.jsonl", orient="records", lines=True)
    result = cutline.evaluate(cutline.load("ner.jsonl"))
    errors = result.errors(None)
    assert len(errors) == result.per_label[["fp", "fn"]].to_numpy().sum() and set(errors.span) == {"abc"}
    assert errors.score.isna().any() and errors.score.isna().is_monotonic_increasing


def test_a_missed_label_whose_score_was_not_saved_comes_last(folder):
    logits, truth = multilabel(60)
    top = [{NAMES[label]: expit(row[label]) for label in np.argsort(-row)[:2]} for row in logits]
    true = [[name for name, is_true in zip(NAMES, row, strict=True) if is_true] for row in truth]
    records = [[{"label": name, "score": score} for name, score in row.items()] for row in top]
    pd.DataFrame({"predictions": records, "labels": true}).to_json("top.jsonl", orient="records", lines=True)
    errors = cutline.evaluate(cutline.load("top.jsonl")).errors(None)
    is_unsaved = [label not in top[row] for row, label in zip(errors.row, errors.label, strict=True)]
    assert any(is_unsaved) and errors.score.isna().tolist() == is_unsaved == sorted(is_unsaved)


@pytest.mark.parametrize("number", [-1, 2.5, "ten", True])
def test_a_number_of_errors_that_is_not_a_count_is_refused(number):
    with pytest.raises(cutline.InputError, match="whole number"):
        cutline.evaluate(cutline.Predictions([0.1, 0.9], [1, 0])).errors(number)


@pytest.mark.parametrize("is_flagged", [True, False])
def test_the_nearest_rows_are_the_first_to_change_when_the_threshold_moves(is_flagged):
    logits, truth = multilabel()
    decisions = cutline.evaluate(cutline.Predictions(logits, truth, kind="logits"), 0.5).decisions
    total, frame = examples.near_the_threshold(decisions, 2, is_flagged, 5)
    side = np.flatnonzero((logits[:, 2] > 0) == is_flagged)
    assert total == len(side) and frame.row.tolist() == side[np.argsort(abs(logits[side, 2]))][:5].tolist()
    assert (frame.applies == "yes").tolist() == truth[frame.row, 2].tolist()
