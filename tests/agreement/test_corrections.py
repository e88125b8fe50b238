"""Corrected data gives what a file with the right truth gives, in Python, the commands and the dashboard."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import f1_score

import cutline
from cutline.api.predictions import dataset_of, wrapped
from cutline.data.corrections import uncorrected
from cutline.data.sparse import SparseDataset
from cutline.diagnosis.corrected_labels import corrected_truth_frame, corrections_frame
from cutline.reading.corrections_file import with_corrections_from
from cutline.workspace.files import InputFiles, OpenFiles
from cutline.workspace.workspace import Workspace
from cutline.writing import csv_text
from made import NAMES, counts_of, multiclass, multilabel, tables

ROWS = 120


def planted(task):
    """Return scores, the right truth, a truth with wrong and unknown labels, the names, and the corrections."""
    rows = np.random.default_rng(1).choice(ROWS, 12, replace=False)
    if task == "multiclass":
        scores, right = multiclass(ROWS)
        wrong = right.copy()
        wrong[rows] = (right[rows] + 1) % 4
        wrong[rows[0]] = -100
        return (
            scores,
            right,
            wrong,
            NAMES,
            pd.DataFrame({"row": rows, "label": np.array(NAMES)[right[rows]], "truth": 1}),
        )
    scores, right = multilabel(ROWS, labels=4 if task == "multilabel" else 1)
    labels, wrong = rows % right.shape[1], right.copy()
    wrong[rows, labels] ^= 1
    wrong[rows[0], labels[0]] = -100
    fixes = pd.DataFrame({"row": rows, "label": np.array(NAMES)[labels], "truth": right[rows, labels]})
    return scores, right, wrong, NAMES[: right.shape[1]], fixes


def without_findings(document):
    return {key: value for key, value in document.items() if key not in ("findings", "reading")}


def about_corrections(findings):
    (message,) = [finding["message"] for finding in findings if finding["code"] == "labels-corrected"]
    return message


@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize("task", ["multilabel", "binary", "multiclass"])
def test_every_surface_agrees_with_a_file_that_has_the_right_truth(cli, task, has_ids):
    scores, right, wrong, names, fixes = planted(task)
    columns = {"id": [f"=r{row}" for row in range(ROWS)]} if has_ids else None
    for name, truth in (("right.npz", right), ("wrong.npz", wrong)):
        cutline.save(name, scores, truth, names=names, kind="logits", columns=columns)
    fixes.to_csv("fixes.csv", index=False)
    wanted = without_findings(cutline.evaluate(cutline.load("right.npz")).to_dict())

    in_python = cutline.evaluate(cutline.load("wrong.npz", corrections=fixes)).to_dict()
    by_command = cli("evaluate", "wrong.npz", "--corrections", "fixes.csv", "--json").json
    workspace = Workspace(OpenFiles.read(InputFiles(("wrong.npz",))))
    for row, label, truth in fixes.itertuples(index=False):
        workspace.correct(row, names.index(label), bool(truth))
    results = [in_python, by_command, workspace.evaluation().to_dict()]
    assert [without_findings(result) for result in results] == [wanted] * 3
    assert len({about_corrections(result["findings"]) for result in results}) == 1
    assert about_corrections(in_python["findings"]).startswith("12 true labels were corrected.")
    assert "unknown-truth" not in [finding["code"] for finding in in_python["findings"]]

    downloaded = io.StringIO(csv_text(corrections_frame(workspace.state.data)))
    assert without_findings(cutline.evaluate(cutline.load("wrong.npz", corrections=downloaded)).to_dict()) == wanted
    with open("truth.csv", "w") as file:
        file.write(csv_text(corrected_truth_frame(workspace.state.data)))
    pd.DataFrame((columns or {}) | {f"logit_{name}": scores[:, i] for i, name in enumerate(names)}).to_csv(
        "scores.csv", index=False
    )
    assert counts_of(cutline.evaluate(cutline.load("scores.csv", "truth.csv"))) == counts_of(workspace.evaluation())

    workspace.tune()
    tuned = cli("tune", "wrong.npz", "--corrections", "fixes.csv", "--out", "tuned.json", "--json").json
    exported = json.loads(workspace.thresholds_text())
    assert cutline.Thresholds.load("tuned.json").thresholds == cutline.tune(cutline.load("right.npz")).thresholds
    assert workspace.thresholds().thresholds == cutline.Thresholds.load("tuned.json").thresholds
    assert about_corrections(tuned["findings"]) == about_corrections(exported["findings"])


def test_the_finding_is_in_a_check_and_in_the_report_and_gives_the_goals_metric(cli):
    scores, right, wrong, names, fixes = planted("multilabel")
    wrong = np.where(wrong < 0, 1 - right, wrong)
    cutline.save("val.npz", scores, wrong, names=names, kind="logits")
    fixes.to_csv("fixes.csv", index=False)
    before, after = (f"{f1_score(truth, scores > 0, average='macro'):.3f}" for truth in (wrong, right))
    message = about_corrections(cli("evaluate", "val.npz", "--corrections", "fixes.csv", "--json").json["findings"])
    assert (
        f"the macro-F1 is {before} without the corrections and {after} with them" in message and "optimistic" in message
    )

    cli("tune", "val.npz", "--goal", "recall>=0.9", "--out", "tuned.json")
    arguments = "val.npz", "--thresholds", "tuned.json", "--corrections", "fixes.csv"
    assert "recall is" in about_corrections(cli("check", *arguments, "--json").json["findings"])
    for flags in ([], ["--sliders"]):
        assert cli("report", *arguments, *flags, "--out", "report.html").status == 0
        with open("report.html") as report:
            assert "12 true labels were corrected" in report.read()
    assert cli("report", *arguments, "--out", "fixes.csv").status == 2


@given(tables(least_labels=2, least_rows=2), st.data())
def test_any_corrections_count_as_the_edited_truth_does_also_in_a_subset(table, data):
    logits, truth = table
    cell = st.tuples(st.integers(0, len(truth) - 1), st.integers(0, truth.shape[1] - 1))
    cells = data.draw(st.dictionaries(cell, st.integers(0, 1), min_size=1))
    fixes = pd.DataFrame([(row, NAMES[label], value) for (row, label), value in cells.items()])
    edited = truth.copy()
    edited[tuple(np.transpose(list(cells)))] = list(cells.values())

    def predictions(values):
        return cutline.Predictions(logits, values, names=NAMES[: truth.shape[1]], kind="logits", task="multilabel")

    fixed = with_corrections_from(dataset_of(predictions(truth)), fixes.set_axis(["row", "label", "truth"], axis=1))
    for rows in (slice(None), slice(None, None, -2)):
        part = wrapped(fixed)[rows]
        assert counts_of(cutline.evaluate(part)) == counts_of(cutline.evaluate(predictions(edited)[rows]))
        assert (truth[rows] == uncorrected(dataset_of(part)).truth.T).all()


@pytest.mark.slow
def test_top_scores_among_many_labels_stay_sparse_when_corrected(folder):
    rng, rows, labels = np.random.default_rng(0), 3000, 4000
    top = np.argsort(rng.random((rows, labels), np.float32), axis=1)[:, :3]
    scores = sparse.csr_matrix((rng.random(3 * rows), (np.arange(rows).repeat(3), top.ravel())), (rows, labels))
    truth = sparse.csr_matrix((np.ones(2 * rows), (np.arange(rows).repeat(2), top[:, :2].ravel())), (rows, labels))
    sparse.save_npz("scores.npz", scores), sparse.save_npz("truth.npz", truth)
    errors = cutline.evaluate(cutline.load("scores.npz", "truth.npz")).errors(None)
    assert errors.score.notna().all() and len(errors) == ((scores > 0.5) != truth.astype(bool)).sum()
    fixed = cutline.load("scores.npz", "truth.npz", corrections=errors.assign(truth=1 - errors.truth))
    assert isinstance(dataset_of(fixed), SparseDataset) and cutline.evaluate(fixed).exact_match == 1
    listed = corrected_truth_frame(dataset_of(fixed)).labels.map(json.loads).map(len)
    assert listed.tolist() == (scores > 0.5).sum(axis=1).A1.tolist()
