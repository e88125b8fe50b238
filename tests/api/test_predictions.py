"""The decision rule, and what Predictions takes and refuses."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse

import cutline
from made import AWKWARD, NAMES, counts_of, multiclass, multilabel


def flagged(scores, threshold, **keywords):
    (label,) = cutline.evaluate(cutline.Predictions(scores, [1] * len(scores), **keywords), threshold).to_dict()[
        "labels"
    ]
    return label["tp"]


def test_score_equal_to_threshold_is_not_flagged():
    assert flagged([0.5, 0.5000001], 0.5) == 1
    assert flagged([0.0, 1e-300], 0.5, kind="logits") == 1
    assert flagged([10, 50, 51], 50, kind="raw") == 1


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("threshold", [0.1, 0.3, 0.7, 0.9])
def test_probabilities_are_compared_as_torch_compares_them(dtype, threshold):
    chances = (threshold + torch.arange(-20, 21, dtype=torch.float64) / 2000).to(dtype)
    assert flagged(chances, threshold) == (chances > threshold).sum()


def test_logits_never_saturate():
    predictions = cutline.Predictions(torch.tensor([20.0, 30, 50, 60], dtype=torch.bfloat16), [0, 0, 1, 1])
    assert cutline.evaluate(predictions).per_label.roc_auc.item() == 1
    assert cutline.tune(predictions, method="exact").apply([30.0, 50.0]).ravel().tolist() == [False, True]


FORMS = {
    "lists": lambda s, t: (s.tolist(), t.tolist()),
    "tensors that need grad": lambda s, t: (torch.tensor(s, requires_grad=True), torch.tensor(t).bool()),
    "batches": lambda s, t: (list(torch.tensor(s).split(64)), list(torch.tensor(t).split(64))),
    "rows of tensors": lambda s, t: (list(torch.tensor(s)), list(torch.tensor(t))),
    "frames in two orders": lambda s, t: (pd.DataFrame(s, columns=NAMES), pd.DataFrame(t, columns=NAMES)[NAMES[::-1]]),
    "nullable frames": lambda s, t: (pd.DataFrame(s).astype("Float64"), pd.DataFrame(t).astype("boolean")),
    "series of lists": lambda s, t: (pd.Series(list(s)), pd.Series(t.tolist())),
    "signs": lambda s, t: (s, 2 * t - 1),
    "unsigned": lambda s, t: (s, t.astype(np.uint8)),
    "words": lambda s, t: (s, np.where(t, "Yes", "no")),
    "sparse": lambda s, t: (s, sparse.csr_matrix(t)),
    "label lists": lambda s, t: (s, [[n for n, on in zip(NAMES, row, strict=True) if on] for row in t]),
    "index lists": lambda s, t: (s, [np.flatnonzero(row).tolist() for row in t]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_container_gives_one_result(form):
    scores, truth = multilabel()
    wanted = counts_of(cutline.evaluate(cutline.Predictions(scores, truth)))
    assert counts_of(cutline.evaluate(cutline.Predictions(*FORMS[form](scores, truth), names=NAMES))) == wanted


def test_predictions_and_thresholds_travel_to_other_processes():
    predictions = cutline.Predictions(*multilabel())
    sent = predictions, cutline.tune(predictions)
    assert cutline.evaluate(*pickle.loads(pickle.dumps(sent))).to_dict() == cutline.evaluate(*sent).to_dict()


def test_changing_the_input_afterwards_changes_nothing():
    scores, truth = multilabel(labels=1)
    wanted = counts_of(cutline.evaluate(cutline.Predictions(scores, truth)))
    predictions = cutline.Predictions(scores, truth)
    scores[:], truth[:] = 0, 0
    assert counts_of(cutline.evaluate(predictions)) == wanted


@pytest.mark.parametrize(
    ("truth", "keywords", "name", "support"),
    [
        ([0, 1, 1], {}, "positive", 2),
        ([-1, 1, 1], {}, "positive", 2),
        (["Yes", "no", "NO"], {}, "positive", 1),
        (["spam", "ham", "ham"], {}, "spam", 1),
        (["spam", "ham", "ham"], {"positive": "ham"}, "ham", 2),
        ([0, 1, 1], {"positive": 0}, "0", 1),
        ([2, 10, 10], {}, "10", 2),
        ([0, 0, 0], {}, "positive", 0),
        ([0, 1, -1], {"names": ["fraud"]}, "fraud", 1),
    ],
)
def test_the_positive_class(truth, keywords, name, support):
    (label,) = cutline.evaluate(cutline.Predictions([0.2, 0.7, 0.9], truth, **keywords)).to_dict()["labels"]
    assert (label["name"], label["support"]) == (name, support)


@pytest.mark.parametrize(("positive", "column"), [(None, 1), ("ham", 0)])
def test_two_logits_go_through_a_softmax(positive, column):
    logits, classes = multiclass(labels=2)
    predictions = cutline.Predictions(logits, classes, names=["ham", "spam"], positive=positive)
    chances = torch.tensor(logits).softmax(1)[:, column].numpy()
    assert cutline.evaluate(predictions, 0.7).per_label.tp.item() == ((chances > 0.7) & (classes == column)).sum()


def test_classes_may_come_as_a_frame_of_one_column():
    logits, classes = multiclass()
    assert cutline.Predictions(logits, pd.DataFrame({"label": classes})).names == ("0", "1", "2", "3")


def test_the_task_can_be_overridden():
    logits, classes = multiclass()
    one_hot = np.eye(4)[classes]
    assert "suggests-multiclass" in str(cutline.evaluate(cutline.Predictions(logits, one_hot)).to_dict()["findings"])
    for task, given, plain in (("multiclass", one_hot, classes), ("multilabel", classes, one_hot)):
        overridden = cutline.Predictions(logits, given, task=task)
        assert counts_of(cutline.evaluate(overridden)) == counts_of(
            cutline.evaluate(cutline.Predictions(logits, plain))
        )


def test_thresholds_in_every_form():
    predictions = cutline.Predictions(*multilabel(), names=NAMES)
    values = [0.5, 0.2, 0.5, 0.5]
    for form in (
        values,
        np.array(values),
        torch.tensor(values, dtype=torch.float64),
        {"fear": 0.2},
        pd.Series({"fear": 0.2}),
    ):
        assert cutline.evaluate(predictions, form).per_label.threshold.tolist() == values


@pytest.mark.parametrize(
    ("thresholds", "message"),
    [
        (1.5, "from 0 to 1"),
        (float("nan"), "from 0 to 1"),
        ([0.5], "1 threshold for 4"),
        ({"glee": 0.5}, "glee"),
        ("x", "numbers"),
    ],
)
def test_bad_thresholds_are_refused(thresholds, message):
    with pytest.raises(cutline.InputError, match=message):
        cutline.evaluate(cutline.Predictions(*multilabel(), names=NAMES), thresholds)


@pytest.mark.parametrize(
    ("scores", "truth", "keywords", "message"),
    [
        ([], [], {}, "empty"),
        (None, None, {}, "must each be an array"),
        ([[0.1, np.nan]], [[0, 1]], {"names": ["a", "b"]}, "'b' in row 1 .* NaN|missing"),
        ([0.1, np.inf], [0, 1], {}, "row 2 .* infinite"),
        ([0.1, 0.2], [0], {}, "2 rows of scores but 1"),
        ([[0.1, 0.2]], [[0, 1, 1]], {}, "2 columns of scores but 3"),
        ([[0.1, 0.2], [0.3], [0.1, 0.2]], [[0, 1]] * 3, {}, "row 2 has 1"),
        ([[0.1, 0.2]], [[0.4, 1]], {}, "truth_above="),
        ([[0.1, 0.2]], [[2, 1]], {}, "0 or 1"),
        (["high", "low"], [0, 1], {}, "must be numbers"),
        ([2.0, 0.5], [0, 1], {"kind": "probabilities"}, "outside 0 to 1"),
        ([0.1], [0], {"kind": "odds"}, "kind of score"),
        ([[0.1, 0.2]], [[0, 1]], {"names": ["a", "a"]}, "more than once"),
        ([[0.1, 0.2]], [[0, 1]], {"names": ["a"]}, "1 name for 2"),
        ([[0.1, 0.2, 0.7]], [5], {}, "class 5"),
        ([0.1, 0.2, 0.3], [0, 1, 2], {}, "3 classes"),
        ([0.1, 0.2], [np.nan, -100], {}, "unknown"),
        (np.zeros((1, 100_001)), np.zeros((1, 100_001)), {}, "limit"),
    ],
)
def test_bad_input_is_refused_with_its_cause(scores, truth, keywords, message):
    with pytest.raises(cutline.InputError, match=message):
        cutline.Predictions(scores, truth, **keywords)


@pytest.mark.parametrize(
    ("scores", "truth", "keywords"),
    [
        (*multilabel(labels=len(AWKWARD)), {"names": AWKWARD, "columns": {"id": [f"{n:03}" for n in range(200)]}}),
        (torch.tensor([0.3, 0.31, 0.9], dtype=torch.bfloat16), ["b", "a", "b"], {}),
        ([0.2, 0.9, 0.4], [0, 1, None], {"kind": "logits"}),
        ([10, 90, 40], [0, 1, 1], {"kind": "raw"}),
        (*multiclass(), {"names": NAMES}),
        (*multiclass(labels=2), {}),
        (*multilabel(4, 4), {"names": NAMES}),
        (*multilabel(1, 4), {}),
        (np.eye(3)[[[1, 2, 0], [0, 1, 1]]] * 4, [[1, 2, -100], [0, 1, 2]], {"names": ["O", "B-X", "I-X"]}),
    ],
)
def test_saved_predictions_load_as_they_were(tmp_path, scores, truth, keywords):
    cutline.save(tmp_path / "new" / "val.npz", scores, truth, **keywords)
    pair = cutline.Predictions(scores, truth, **keywords), cutline.load(tmp_path / "new" / "val.npz")
    before, after = ({**cutline.evaluate(predictions, 0.3).to_dict(), "reading": None} for predictions in pair)
    assert after == before
    assert list(pair[1]._dataset.columns) == list(keywords.get("columns", ()))


def test_a_refused_save_leaves_the_old_file(tmp_path):
    (tmp_path / "val.npz").write_text("old")
    with pytest.raises(cutline.InputError):
        cutline.save(tmp_path / "val.npz", [0.1, 0.2], [1])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
