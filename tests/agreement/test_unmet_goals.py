"""A goal that tuning could not meet is missed on every surface, while the rows and the threshold stay the same."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score

import cutline
from app_testing import csv_upload, go_to, start, workspace_of
from cutline.render.report import report_page
from cutline.writing import csv_text
from made import NAMES, multilabel, wide

GOAL, CONFIDENCE, MEETS, MISSES = "recall>=0.95", 0.9, "meets its goal", "misses its goal"

# Twelve positives cannot guarantee this recall, even when all are found: 0.95 ** 12 is far above 1 - CONFIDENCE.
SCORES, TRUTH = multilabel(600, separation=1.5)
TRUTH[np.flatnonzero(TRUTH[:, 0])[12:], 0] = 0
WANTED = [MISSES, MEETS, MEETS, MEETS]
ANY_VERDICT = "(good|poor|in between|[a-z]+ its goal)"


def verdicts_in_html(page):
    rows = re.findall("<tr>(.*?)</tr>", page)
    named = (row for row in rows if row.startswith(tuple(f"<td>{name}</td>" for name in NAMES)))
    return [found[1] for row in named if (found := re.search(f"<td>{ANY_VERDICT}</td>", row))]


def verdicts_in_csv(evaluation):
    return pd.read_csv(io.StringIO(csv_text(evaluation.per_label))).verdict.tolist()


def assert_agreement(cli, thresholds_file, wanted):
    """Check Python, the notebook, the report and the command, from a saved file."""
    wide(SCORES, TRUTH).to_csv("val.csv", index=False)
    predictions = cutline.load("val.csv")
    evaluation = cutline.evaluate(predictions, thresholds_file)
    command = ("evaluate", "val.csv", "--thresholds", thresholds_file)
    for result in (evaluation.to_dict(), cli(*command, "--json").json):
        assert [label["verdict"] for label in result["labels"]] == wanted
        assert [label["goal"]["met"] for label in result["labels"]] == [verdict == MEETS for verdict in wanted]
        assert ("goal-unmet" in [finding["code"] for finding in result["findings"]]) == (MISSES in wanted)
    assert verdicts_in_csv(evaluation) == wanted
    assert verdicts_in_html(evaluation._repr_html_()) == wanted
    assert verdicts_in_html(cutline.report(predictions, thresholds_file).partition("<body>")[2]) == wanted
    assert re.findall(f"  {ANY_VERDICT}$", cli(*command).out, re.MULTILINE) == wanted


@pytest.mark.slow
def test_an_unmet_goal_is_missed_although_these_rows_pass_its_bound(cli):
    chosen = cutline.tune(cutline.Predictions(SCORES, TRUTH, names=NAMES), GOAL, confidence=CONFIDENCE)
    assert list(chosen.unmet) == [NAMES[0]]
    assert recall_score(TRUTH[:, 0], chosen.apply(SCORES)[:, 0]) >= 0.95
    chosen.save("thresholds.json")
    assert_agreement(cli, "thresholds.json", WANTED)


def test_on_other_rows_an_unmet_goal_is_judged_by_those_rows():
    chosen = cutline.tune(cutline.Predictions(SCORES, TRUTH, names=NAMES), GOAL, confidence=CONFIDENCE)
    label = cutline.evaluate(cutline.Predictions(SCORES + 1, TRUTH, names=NAMES), chosen).to_dict()["labels"][0]
    assert (label["recall"], label["verdict"], label["goal"]["met"]) == (1, MEETS, True)


@pytest.mark.slow
@pytest.mark.parametrize("is_moved", [False, True])
def test_the_workspace_agrees_with_the_file_that_it_exports(cli, folder, is_moved):
    app = start(csv_upload("val.csv", wide(SCORES, TRUTH)))
    workspace = workspace_of(app)
    workspace.change_settings(goal=GOAL, confidence=CONFIDENCE)
    workspace.tune()
    if is_moved:  # a threshold that is set by hand has no guarantee to miss
        workspace.set_threshold(0, 1e-6)
    wanted = [MEETS] * 4 if is_moved else WANTED

    assert go_to(app, "diagnose").dataframe[0].value.verdict.tolist() == wanted
    assert verdicts_in_csv(workspace.evaluation()) == wanted
    report = report_page(workspace.state.study, workspace.state.current_tuning, with_examples=False)
    assert verdicts_in_html(report.partition("<body>")[2]) == wanted
    (folder / "thresholds.json").write_text(workspace.thresholds_text())
    assert_agreement(cli, "thresholds.json", wanted)
