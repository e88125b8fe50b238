"""Rows that belong to none of the classes are negatives of every class, on every surface."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.metrics import confusion_matrix, multilabel_confusion_matrix

import cutline
from cutline.workspace.files import InputFiles, OpenFiles
from cutline.workspace.workspace import Workspace
from made import NAMES, multiclass

ROWS, THRESHOLD = 400, 0.6
LOGITS, IN_SCOPE = multiclass(ROWS)
CHANCES = softmax(LOGITS, axis=1)
CLASSES = np.where(np.random.default_rng(1).random(ROWS) < 0.3, -1, IN_SCOPE)
ANSWERS = np.where(CHANCES.max(axis=1) > THRESHOLD, CHANCES.argmax(axis=1), -1)


def named(marker):
    return np.array([*NAMES, marker], object)[CLASSES]


def scores_with(truth):
    return pd.DataFrame(CHANCES, columns=NAMES).assign(label=truth)


def top_class(truth, names):
    predicted = np.array(names)[CHANCES.argmax(axis=1)]
    return pd.DataFrame({"true_label": truth, "prediction": predicted, "confidence": CHANCES.max(axis=1)})


def assert_counts(result, rows=slice(None)):
    wanted = multilabel_confusion_matrix(CLASSES[rows], ANSWERS[rows], labels=range(4)).reshape(4, 4)
    assert [[label[key] for key in ("tn", "fp", "fn", "tp")] for label in result["labels"]] == wanted.tolist()
    is_answered = ANSWERS[rows] >= 0
    assert result["coverage"] == pytest.approx(is_answered.mean())
    assert result["accuracy_when_answered"] == pytest.approx((ANSWERS == CLASSES)[rows][is_answered].mean())


LAYOUTS = {
    "a named class": (scores_with(named("other")), None),
    "a named class, confirmed": (scores_with(named("Other")), "other"),
    "minus one": (scores_with(CLASSES), "-1"),
    "one number more": (scores_with(CLASSES % 5), "4"),
    "the word none": (scores_with(named("None")), "none"),
    "blanks": (scores_with(named("")), ""),
    "a top class by number": (top_class(CLASSES, range(4)), "-1"),
    "a top class by name": (top_class(named("oos"), NAMES), "oos"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_python_the_commands_and_the_dashboard_count_as_scikit_learn_does(cli, layout):
    frame, marker = LAYOUTS[layout]
    frame.to_csv("val.csv", index=False)
    flags = [] if marker is None else ["--out-of-scope", marker]
    val = cutline.load("val.csv", out_of_scope=marker)
    result = cutline.evaluate(val, THRESHOLD)
    assert_counts(result.to_dict())
    assert "out-of-scope" in [finding.code for finding in result.findings]
    assert result.confusion.values.tolist() == confusion_matrix(CLASSES % 5, ANSWERS % 5).tolist()
    assert_counts(cli("evaluate", "val.csv", *flags, "--threshold", THRESHOLD, "--json").json)

    # The thresholds record the marker, so later commands need no option.
    assert cli("tune", "val.csv", *flags, "--goal", f"fixed:{THRESHOLD}", "--out", "t.json").status == 0
    chosen = cutline.Thresholds.load("t.json")
    assert chosen.expected["coverage"] == pytest.approx((ANSWERS >= 0).mean())
    assert_counts(cli("evaluate", "val.csv", "--thresholds", "t.json", "--json").json)
    checked = cli("check", "val.csv", "--thresholds", "t.json", "--require", "coverage>=0", "--json").json
    assert checked["conditions"][0]["value"] == pytest.approx((ANSWERS >= 0).mean())
    workspace = Workspace(OpenFiles.read(InputFiles(("val.csv",)), chosen.record.reading), chosen)
    assert_counts(workspace.evaluation().to_dict())


@pytest.mark.parametrize("layout", ["a named class", "minus one", "one number more"])
def test_a_summary_counts_them_even_in_a_shard_that_has_no_other_rows(folder, layout):
    frame, marker = LAYOUTS[layout]
    frame[CLASSES < 0].to_parquet("a.parquet"), frame[CLASSES >= 0].to_parquet("b.parquet")
    result = cutline.evaluate(cutline.summarize("*.parquet", out_of_scope=marker), 0).to_dict()
    assert sum(label["fp"] for label in result["labels"]) == (CHANCES.argmax(axis=1) != CLASSES).sum()


@pytest.mark.parametrize("frame", [scores_with(CLASSES), top_class(CLASSES, range(4))])
def test_minus_one_stays_unknown_and_its_finding_offers_the_option(cli, frame):
    frame.to_csv("val.csv", index=False)
    assert_counts(cli("evaluate", "val.csv", "--threshold", THRESHOLD, "--json").json, CLASSES >= 0)
    assert "--out-of-scope -1" in " ".join(cli("evaluate", "val.csv").out.split())


@pytest.mark.parametrize("truth", [CLASSES, np.eye(5, dtype=int)[CLASSES][:, :4]])
def test_arrays_take_the_option_too(truth):
    val = cutline.Predictions(CHANCES, truth, task="multiclass", out_of_scope=-1)
    assert_counts(cutline.evaluate(val, THRESHOLD).to_dict())


def test_two_classes_and_out_of_scope_rows_are_a_multi_class_task():
    truth = np.array(["cat", "dog", "other", "other"])[IN_SCOPE]
    with pytest.raises(cutline.InputError, match="out_of_scope="):
        cutline.Predictions(LOGITS[:, :2], truth, names=["cat", "dog"])
    val = cutline.Predictions(LOGITS[:, :2], truth, names=["cat", "dog"], out_of_scope="other")
    assert (val.task, cutline.evaluate(val).per_label.fp.sum()) == (
        "multiclass",
        (LOGITS[:, :2].argmax(1) != IN_SCOPE).sum(),
    )


def test_many_classes_with_only_top_scores_count_them_too(folder):
    rng = np.random.default_rng(0)
    predicted = rng.integers(1500, size=3000)
    truth = np.where(rng.random(3000) < 0.2, -1, predicted)
    pd.DataFrame({"true": truth, "pred": predicted, "confidence": rng.random(3000)}).to_csv("val.csv", index=False)
    result = cutline.evaluate(cutline.load("val.csv", out_of_scope=-1))
    assert result.per_label.fp.sum() == result.confusion.values[-1].sum() == (truth < 0).sum()


def test_a_typo_is_named_in_the_thresholds_file_with_the_class_that_it_resembles():
    truth = np.array(NAMES, object)[IN_SCOPE]
    truth[7] = "suprise"
    document = json.dumps(cutline.tune(cutline.Predictions(LOGITS, truth, names=NAMES)).to_dict()["findings"])
    assert "(1 row)" in document and "'suprise' resembles the class 'surprise'" in document


def test_a_labelled_sample_marks_them_with_no_for_every_class(cli):
    pd.DataFrame(CHANCES, columns=NAMES).to_csv("new.csv", index=False)
    cutline.tune(cutline.Predictions(CHANCES, IN_SCOPE, names=NAMES)).save("t.json")
    assert cli("sample", "new.csv", "--thresholds", "t.json", "--rows", ROWS, "--out", "sample.csv").status == 0
    sample = pd.read_csv("sample.csv")
    sample[list(sample.filter(like="true_"))] = np.eye(5, dtype=int)[CLASSES[sample["row"]]][:, :4]
    Path("sample.csv").write_text(sample.to_csv(index=False))
    assert_counts(cutline.evaluate(cutline.load("sample.csv"), THRESHOLD).to_dict())


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ((LOGITS, named("x")), {"names": list("abcd")}, "List the classes in column order"),
        ((LOGITS, CLASSES % 8), {}, "has class 7.*out_of_scope='7'"),
        ((LOGITS, named("joy")), {"names": NAMES, "out_of_scope": "JOY"}, "has a score column"),
        ((LOGITS, IN_SCOPE), {"names": NAMES, "out_of_scope": 2}, "has a score column"),
        ((LOGITS, CLASSES), {"out_of_scope": -100}, "always means unknown"),
        ((LOGITS[:, 0], CLASSES > 0), {"out_of_scope": -1}, "this task is binary"),
        ((LOGITS, LOGITS > 0), {"out_of_scope": -1}, "this task is multilabel"),
    ],
)
def test_what_cannot_be_out_of_scope_is_refused(arguments, keywords, message):
    with pytest.raises(cutline.InputError, match=message):
        cutline.Predictions(*arguments, **keywords)


def test_thresholds_from_a_summary_record_the_marker_and_python_warns_of_data_without_it(cli):
    scores_with(CLASSES).to_csv("val.csv", index=False)
    assert cli("summarize", "val.csv", "--out-of-scope", "-1", "--out", "summary.npz").status == 0
    assert cli("tune", "summary.npz", "--out", "t.json").status == 0
    labels = cli("evaluate", "val.csv", "--thresholds", "t.json", "--json").json["labels"]
    assert sum(labels[0][key] for key in ("tp", "fp", "fn", "tn")) == ROWS
    with pytest.warns(UserWarning, match="out_of_scope='-1'"):
        cutline.evaluate(cutline.load("val.csv"), "t.json")
