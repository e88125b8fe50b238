"""A threshold that is moved by hand keeps its goal: on the page, in the CSV, in the report and in the exported file."""

import html
import re

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import recall_score

import cutline
from app_testing import csv_upload, go_to, start, workspace_of
from cutline.data.population import Population
from cutline.render.report import report_page
from made import NAMES, multilabel, wide

SCORES, TRUTH = multilabel(600)
GOAL = "recall>=0.8"


def verdict_in_the_report(workspace, name):
    report = report_page(workspace.state.study, workspace.state.current_tuning, with_examples=False)
    section = report.split("Thresholds and metrics")[-1]
    return html.unescape(re.search(rf">{name}</t[dh]>\s*<td[^>]*>([^<]*)<", section)[1])


@pytest.mark.slow
@pytest.mark.parametrize(("threshold", "verdict"), [(0.002, "meets its goal"), (0.99, "misses its goal")])
def test_every_surface_judges_a_moved_threshold_by_its_goal(cli, folder, threshold, verdict):
    is_met = recall_score(TRUTH[:, 0], expit(SCORES[:, 0]) > threshold) >= 0.8
    assert is_met == (verdict == "meets its goal")
    app = start(csv_upload("val.csv", wide(SCORES, TRUTH)))
    workspace = workspace_of(app)
    workspace.change_settings(goal=GOAL)
    workspace.tune()
    workspace.set_threshold(0, threshold)

    assert go_to(app, "diagnose").dataframe[0].value.verdict[0] == verdict
    assert workspace.evaluation().per_label.verdict[NAMES[0]] == verdict
    assert verdict_in_the_report(workspace, NAMES[0]) == verdict

    (folder / "thresholds.json").write_text(workspace.thresholds_text())
    wide(SCORES, TRUTH).to_csv("val.csv", index=False)
    exported = cutline.Thresholds.load("thresholds.json")
    assert exported.to_dict()["labels"][0]["goal"] == GOAL and NAMES[0] not in exported.expected["labels"]
    assert cutline.evaluate(cutline.load("val.csv"), exported).per_label.verdict[NAMES[0]] == verdict
    assert cli("check", "val.csv", "--thresholds", "thresholds.json").status == (0 if is_met else 1)


def open_workspace():
    columns = {"amount": np.arange(600) % 7 + 1.0, "cents": np.arange(600) % 7 * 100.0, "patient": np.arange(600) // 2}
    predictions = cutline.Predictions(SCORES, TRUTH, names=NAMES, kind="logits", columns=columns)
    return predictions, cutline.show(predictions)._workspace


@pytest.mark.parametrize("threshold", [0.5, 0.99])
def test_a_locked_label_keeps_its_goal_through_another_tuning(threshold):
    predictions, workspace = open_workspace()
    workspace.change_settings(goal="recall>=0.95")
    workspace.tune()
    workspace.set_threshold(0, threshold)
    workspace.set_lock(0, True)
    workspace.tune()
    exported = workspace.thresholds()
    assert exported.to_dict()["labels"][0]["goal"] == "recall>=0.95"
    assert workspace.evaluation().verdicts[0] == "misses its goal" and not cutline.check(predictions, exported).passed


@pytest.mark.parametrize("change", [{"amount": "cents"}, {"amount": "amount", "groups": "patient"}])
def test_the_first_screen_notices_other_amounts_or_groups(change):
    _, workspace = open_workspace()
    workspace.set_population(Population(amount="amount"))
    workspace.change_settings(goal="cost:fp=1,fn=1")
    workspace.tune()
    assert workspace.payload()["outcome"]["estimates"]
    workspace.set_population(Population(**change))
    assert "tuned with other" in workspace.payload()["outcome"]["warning"]


def test_a_moved_label_is_exported_with_the_amounts_that_its_cost_uses():
    predictions, workspace = open_workspace()
    workspace.tune()
    workspace.change_settings(goal="cost:fp=1,fn=1")
    workspace.set_population(Population(amount="amount"))
    workspace.set_threshold(0, 0.3)
    flagged, positive = expit(SCORES[:, 0]) > 0.3, TRUTH[:, 0] == 1
    cost = ((flagged & ~positive) + (~flagged & positive) * predictions.column("amount")).mean()
    checked = cutline.check(predictions, workspace.thresholds(), f"{NAMES[0]}:cost<=100").to_dict()
    assert checked["conditions"][0]["value"] == pytest.approx(cost)
