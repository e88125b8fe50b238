"""Top scores stay sparse, and give the metrics that the filled-in matrix gives."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import f1_score, roc_auc_score

import cutline
from cutline.data.decisions import Decisions
from cutline.data.sparse import SparseDataset
from made import counts_of, multiclass, multilabel

ROWS, LABELS, TOP = 300, 40, 4
NAMES = [f"l{index:02}" for index in range(LABELS)]
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, ROWS)


def top_file(task, logits=False):
    scores, truth = multiclass(ROWS, LABELS) if task == "multiclass" else multilabel(ROWS, LABELS, prevalence=0.06)
    scores = scores if logits else (softmax(scores, axis=1) if task == "multiclass" else expit(scores)).round(2) + 0.0
    top = np.argsort(-scores, axis=1)[:, :TOP]
    rows = (
        {
            "scores": {NAMES[index]: scores[row, index] for index in top[row]},
            "gold": NAMES[truth[row]]
            if task == "multiclass"
            else [NAMES[index] for index in np.flatnonzero(truth[row])],
            "w": WEIGHTS[row],
        }
        for row in range(ROWS)
    )
    Path("val.jsonl").write_text("\n".join(map(json.dumps, rows)))
    filled = np.full(scores.shape, -1000.0 if logits else 0.0)
    np.put_along_axis(filled, top, np.take_along_axis(scores, top, 1), 1)
    return filled, truth


@pytest.fixture(autouse=True)
def small_files_stay_sparse(monkeypatch):
    monkeypatch.setattr("cutline.data.scores.DENSE_CELLS", 0)


@pytest.mark.slow
@pytest.mark.parametrize("task", ["multilabel", "multiclass"])
@pytest.mark.parametrize("logits", [False, True])
def test_every_metric_is_that_of_the_filled_in_matrix(cli, task, logits):
    filled, truth = top_file(task, logits)
    sparse, dense = cutline.load("val.jsonl"), cutline.Predictions(filled, truth, names=NAMES, columns={"w": WEIGHTS})
    assert isinstance(sparse._dataset, SparseDataset)
    for threshold, more in ((0.3, {}), (0, {}), (0.3, {"weight": "w"}), (0.3, {"prevalence": 0.01})):
        actual, expected = (cutline.evaluate(predictions, threshold, **more) for predictions in (sparse, dense))
        pd.testing.assert_frame_equal(actual.per_label, expected.per_label, check_dtype=False)
        np.testing.assert_allclose(actual.confusion, expected.confusion)
        assert actual.exact_match == pytest.approx(expected.exact_match)
    tallies = [
        predictions._dataset.tally(Decisions.of(predictions._dataset, 0.3).row_cuts(), np.arange(ROWS) % 3, 3)
        for predictions in (sparse, dense)
    ]
    np.testing.assert_array_equal(*map(list, tallies))
    chosen = cutline.tune(sparse, method="exact")
    assert counts_of(cutline.evaluate(sparse, chosen)) == counts_of(
        cutline.evaluate(dense, cutline.tune(dense, method="exact"))
    )
    chosen.save("t.json")
    assert cli("apply", "val.jsonl", "--thresholds", "t.json", "--out", "o.npy").status == 0
    np.testing.assert_array_equal(np.load("o.npy"), chosen.apply(filled))
    assert cli("report", "val.jsonl", "--out", "r.html", "--examples").status == 0


def test_the_metrics_are_scikit_learns(folder):
    filled, truth = top_file("multilabel")
    table = cutline.evaluate(cutline.load("val.jsonl")).per_label
    assert table.roc_auc.tolist() == pytest.approx(roc_auc_score(truth, filled, average=None))
    assert table.f1.tolist() == pytest.approx(f1_score(truth, filled > 0.5, average=None, zero_division=0))


@pytest.mark.slow
def test_memory_follows_what_was_saved(folder):
    rows = ({"scores": {f"l{row}": 0.9, f"l{row // 2}": 0.4}, "labels": [f"l{row}"]} for row in range(5000))
    Path("val.jsonl").write_text("\n".join(map(json.dumps, rows)))
    tracemalloc.start()
    dataset = cutline.load("val.jsonl")._dataset
    assert dataset.ranking.positives.total.sum() == 5000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5000 * 5000  # less than a byte a cell
