"""fastText's predictions and test files give what the same scores and truth give as arrays."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import multilabel_confusion_matrix, roc_auc_score

import cutline
from made import multiclass, multilabel

WORDS = ["win", "a", '"free', "phone,", "3.5", "today", "café", "#1", "lunch;"]
CLASSES = [
    ["ham", "spam"],
    ["0", "1"],
    ["bird", "cat", "food-safety"],
    ["1", "2"],
    ["-1", "1"],
    ["1", "2", "3", "4", "5"],
    ["5", "10", "20"],
    ["eng_Latn", "zho_Hans", "日本語"],
]


def write_predictions(probabilities, names, top=None, least=0.0):
    """Write what `predict-prob` prints: the likeliest labels first, each 1e-5 too high, with six digits."""
    lines = (
        " ".join(f"__label__{names[at]} {row[at] + 1e-5:.6g}" for at in np.argsort(-row)[:top] if row[at] >= least)
        for row in probabilities
    )
    Path("pred.txt").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def write_test_file(truth, names, seed=0, anywhere=False):
    rng, lines = np.random.default_rng(seed), []
    for row in truth:
        words = [f"__label__{names[at]}" for at in np.flatnonzero(row)] + list(rng.choice(WORDS, rng.integers(1, 9)))
        lines.append(" ".join(rng.permutation(words) if anywhere else words))
    Path("test.txt").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def counts_by_name(data):
    labels = cutline.evaluate(data).to_dict()["labels"]
    return {
        label["name"].removeprefix("__label__"): [[label["tn"], label["fp"]], [label["fn"], label["tp"]]]
        for label in labels
    }


@pytest.mark.parametrize("top", [1, 2, None])
@pytest.mark.parametrize("names", CLASSES)
def test_classes_are_counted_as_scikit_learn_counts_them(folder, names, top):
    logits, classes = multiclass(labels=len(names))
    probabilities = softmax(2 * logits, axis=1)
    write_predictions(probabilities, names, top)
    write_test_file(np.eye(len(names))[classes], names, anywhere=top == 2)
    expected = dict(zip(names, multilabel_confusion_matrix(classes, logits.argmax(axis=1)).tolist(), strict=True))
    data = cutline.load("pred.txt", "test.txt")
    assert counts_by_name(data) == (expected if len(names) > 2 else {names[1]: expected[names[1]]})
    if len(names) == 2:
        auc = cutline.evaluate(data).to_dict()["labels"][0]["roc_auc"]
        assert auc == pytest.approx(roc_auc_score(classes, probabilities[:, 1]), abs=1e-3)


@pytest.mark.parametrize(("top", "least"), [(None, 0), (2, 0), (None, 0.5), (1, 0)])
@pytest.mark.parametrize("names", [["a", "b", "c", "d"], ["0", "1", "2", "3"], ["1", "2", "3", "7"], ["x", "y", "z"]])
def test_several_labels_a_line_are_multilabel(folder, names, top, least):
    logits, truth = multilabel(labels=len(names), prevalence=0.45)
    write_predictions(expit(logits), names, top, least)
    write_test_file(truth, names)
    is_saved = (-logits).argsort(axis=1).argsort(axis=1) < (top or len(names))
    expected = multilabel_confusion_matrix(truth, (logits > 0) & is_saved).tolist()
    assert counts_by_name(cutline.load("test.txt", "pred.txt")) == dict(zip(names, expected, strict=True))


def test_a_line_without_a_label_is_left_out_and_moves_no_other(folder):
    logits, classes = multiclass(labels=3)
    truth = np.eye(3)[classes]
    truth[[0, 7]] = 0
    write_predictions(softmax(logits, axis=1), "abc")
    write_test_file(truth, "abc")
    known = truth.any(axis=1)
    expected = multilabel_confusion_matrix(classes[known], logits.argmax(axis=1)[known]).tolist()
    assert list(counts_by_name(cutline.load("pred.txt", "test.txt")).values()) == expected


def test_a_line_may_list_thousands_of_labels(folder):
    (logits, classes), names = multiclass(rows=5, labels=4000), [f"n{at}" for at in range(4000)]
    write_predictions(softmax(logits, axis=1), names)
    write_test_file(classes[:, None] == np.arange(4000), names)
    assert set(counts_by_name(cutline.load("pred.txt", "test.txt"))) == set(names)


def test_a_line_that_was_cut_off_is_named(folder):
    Path("pred.txt").write_text("__label__a 0.9 __label__b 0.1\n" * 5 + "__label__a 0.9 __lab")
    with pytest.raises(cutline.InputError, match="line 6 is not fastText's"):
        cutline.load("pred.txt")


@pytest.mark.parametrize(
    "line",
    ["{label} {score}", "{score}\t{label}", "{label},{score}", "r{row}, {score}, {label}", "a b\t{label}\t{score}"],
)
def test_a_table_of_such_labels_and_scores_is_still_a_table(folder, line):
    logits, truth = (column[:, 0] for column in multilabel(labels=1))
    labels = np.array(["__label__ham", "__label__spam"])[truth]
    lines = (line.format(row=row, label=labels[row], score=score) for row, score in enumerate(expit(logits).round(4)))
    Path("val.txt").write_text("\n".join(lines))
    expected = multilabel_confusion_matrix(truth, logits > 0)[1].tolist()
    assert counts_by_name(cutline.load("val.txt")) == {"spam": expected}


def test_predictions_are_not_summarized_as_a_table_of_truth_and_scores(folder):
    write_predictions(softmax(multiclass(labels=2)[0], axis=1), ["ham", "spam"], top=1)
    with pytest.raises(cutline.InputError, match="Save the shards in one of those formats"):
        cutline.summarize("pred.txt")
