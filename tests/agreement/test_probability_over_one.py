"""A probability just over 1, as fastText writes it, counts as 1 everywhere."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit, softmax

import cutline
from made import multiclass, multilabel, span_rows

LOGITS, TRUTH = (column[:, 0] for column in multilabel(labels=1))
CLASS_LOGITS, CLASSES = multiclass(labels=3)
ONE_COLUMN, THREE_COLUMNS = expit(3 * LOGITS).round(2), softmax(3 * CLASS_LOGITS, axis=1).round(2)
NAMES = np.array(["ant", "bee", "cow"])
LAYOUTS = {
    "one column": lambda over: {"label": TRUTH, "score": over(ONE_COLUMN)},
    "a column with an odd name": lambda over: {"label": TRUTH, "xgb": over(ONE_COLUMN), "a": "x", "b": "y"},
    "a column for each class": lambda over: {
        "label": NAMES[CLASSES],
        **dict(zip(NAMES, over(THREE_COLUMNS).T, strict=True)),
    },
    "the top of two classes": lambda over: {
        "true": NAMES[TRUTH],
        "predicted": NAMES[(LOGITS > 0) * 1],
        "confidence": over(np.maximum(ONE_COLUMN, 1 - ONE_COLUMN)),
    },
    "the top of three classes": lambda over: {
        "true": NAMES[CLASSES],
        "predicted": NAMES[THREE_COLUMNS.argmax(axis=1)],
        "confidence": over(THREE_COLUMNS.max(axis=1)),
    },
}


def over_one(probabilities, by=1e-5):
    assert (probabilities == 1).any()
    return probabilities + by * (probabilities == 1)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_file_is_read_as_if_it_held_ones(layout):
    plain, over = (cutline.load(pd.DataFrame(LAYOUTS[layout](change))) for change in (np.asarray, over_one))
    assert cutline.evaluate(over).to_dict() == cutline.evaluate(plain).to_dict()


def test_a_summary_is_as_if_it_held_ones(folder):
    for name, scores in (("plain.csv", ONE_COLUMN), ("over.csv", over_one(ONE_COLUMN))):
        pd.DataFrame({"label": TRUTH, "score": scores}).to_csv(name, index=False)
    plain, over = (cutline.evaluate(cutline.summarize(name)).to_dict() for name in ("plain.csv", "over.csv"))
    assert (over["score_kind"], over["labels"]) == ("probabilities", plain["labels"])


def test_a_large_file_of_top_scores_stays_sparse(folder):
    rows = [{"scores": {f"n{row}": 1.00001, f"n{row + 1}": 0.1}, "labels": [f"n{row}"]} for row in range(2100)]
    Path("top.json").write_text(json.dumps(rows))
    result = cutline.evaluate(cutline.load("top.json")).to_dict()
    assert (result["score_kind"], result["micro"]["f1"]) == ("probabilities", 1)


def test_more_than_rounding_is_refused():
    with pytest.raises(cutline.InputError, match="outside 0 to 1"):
        cutline.Predictions(over_one(ONE_COLUMN, by=1e-3), TRUTH, kind="probabilities")


def at_threshold(data, threshold):
    """Save and return thresholds for `data` that all have this value."""
    cutline.tune(data).save("thresholds.json")
    document = json.loads(Path("thresholds.json").read_text())
    for label in document["labels"]:
        label["threshold"] = label["cut"] = threshold
    Path("thresholds.json").write_text(json.dumps(document))
    return cutline.Thresholds.load("thresholds.json")


@pytest.mark.parametrize("threshold", [1.0, 0.99])
def test_apply_and_the_exported_code_agree(cli, threshold):
    chosen, scores = at_threshold(cutline.Predictions(ONE_COLUMN, TRUTH), threshold), over_one(ONE_COLUMN)
    expected = (threshold < ONE_COLUMN).tolist()
    assert chosen.apply(scores).ravel().tolist() == expected
    for library, array in (("numpy", np.asarray), ("torch", torch.tensor)):
        exec(chosen.code(library), exported := {})
        assert exported["flagged"](array(scores)).ravel().tolist() == expected
    np.save("new.npy", scores)
    cli("apply", "new.npy", "--thresholds", "thresholds.json", "--out", "flags.csv")
    assert pd.read_csv("flags.csv").iloc[:, -1].tolist() == expected


@pytest.mark.parametrize("threshold", [1.0, 0.99])
def test_spans_agree_too(folder, threshold):
    rows = span_rows()
    span = next(span for row in rows for span in row["predictions"])
    span["score"] = 1.00001
    Path("spans.json").write_text(json.dumps(rows))
    chosen = at_threshold(cutline.load("spans.json"), threshold)
    exec(chosen.code("numpy"), exported := {})
    assert chosen.apply([span]).tolist() == exported["flagged"]([span]) == [threshold < 1]
