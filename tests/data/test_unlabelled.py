import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cutline
from cutline.api.inputs import open_data
from cutline.data.decisions import Decisions
from cutline.data.unlabelled import without_truth
from cutline.measures.metrics import FLAGGED, FPR, METRICS, RECALL
from made import span_rows

SCORES = np.random.default_rng(0).dirichlet(np.ones(3), 200)
TRUTH = np.arange(200) % 3


@pytest.mark.parametrize("task", ["multilabel", "multiclass"])
def test_dropping_the_truth_keeps_the_flags_and_no_metric_that_needs_truth(task):
    labelled = open_data(cutline.Predictions(SCORES, TRUTH, task=task))
    unlabelled = without_truth(labelled)

    is_candidate = SCORES.max(axis=1, keepdims=True) == SCORES if task == "multiclass" else True
    flagged = is_candidate & np.greater(SCORES, 0.4)
    assert Decisions.of(unlabelled, 0.4).counts.flagged.tolist() == flagged.sum(axis=0).tolist()
    assert unlabelled.default == labelled.default
    assert unlabelled.supports(FLAGGED) and not unlabelled.supports(RECALL)
    assert all(map(labelled.supports, METRICS))
    assert not unlabelled.subset(slice(50)).has_truth


def test_spans_support_no_metric_that_needs_true_negatives(folder):
    (folder / "spans.jsonl").write_text("\n".join(map(json.dumps, span_rows(20))))
    spans = open_data("spans.jsonl")

    assert spans.supports(RECALL) and not spans.supports(FPR)
    with pytest.raises(cutline.InputError, match="without their truth"):
        cutline.load("spans.jsonl", truth_column="none")


def test_rows_with_no_truth_gain_no_positives_when_the_other_class_is_positive():
    dataset = open_data(SCORES[:, 0], truth="optional")
    other = dataset.read_as(replace(dataset.spec, head=replace(dataset.spec.head, positive=0)))

    assert other.ranking.positives.total.tolist() == [0]


def test_load_can_leave_the_truth_out(folder):
    pd.DataFrame({"prob": SCORES[:, 0], "label": TRUTH == 0}).to_csv("val.csv", index=False)
    scores = pickle.loads(pickle.dumps(cutline.load("val.csv", truth_column="none")))

    chosen = cutline.tune(scores, "flagged<=10%")

    assert 0.05 < chosen.apply(SCORES[:, 0]).mean() <= 0.1
    assert "reading" not in chosen.to_dict()
    with pytest.raises(cutline.InputError, match="these scores have no truth"):
        cutline.evaluate(scores)


def test_a_summary_with_no_truth_is_version_2_and_opens_as_unlabelled(folder):
    pd.DataFrame({"prob": SCORES[:, 0]}).to_csv("shard.csv", index=False)
    cutline.summarize("shard.csv", out="summary.npz")

    about = json.loads(np.load("summary.npz")["cutline_summary"].item())
    summary = open_data("summary.npz", truth="optional")

    assert (about["version"], about["reading"]["truth"]) == (2, "none")
    assert not summary.has_truth and not (summary + summary).has_truth
    assert Decisions.of(summary, 0.5).counts.flagged.tolist() == [(SCORES[:, 0] > 0.5).sum()]
    with pytest.raises(cutline.InputError, match="no truth"):
        cutline.load("summary.npz")
