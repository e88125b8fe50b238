"""Python, the command, a saved file and the dashboard's export give the same probabilities, and never stale ones."""

import io

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import brier_score_loss

import cutline
from agreement.drawing import KINDS, TASKS, draw
from cutline.api.predictions import dataset_of
from cutline.data.population import Population
from cutline.diagnosis.study import Study
from cutline.workspace.files import OpenFiles
from cutline.workspace.workspace import Workspace
from made import NAMES, multilabel

pytestmark = pytest.mark.filterwarnings("ignore:The only score column")
SCORES, TRUTH = multilabel(500)
DATA = cutline.Predictions(SCORES, TRUTH, names=NAMES, kind="logits", columns={"w": 1 + 4 * TRUTH[:, 0]})


def workspace_for(predictions, thresholds=None):
    return Workspace(OpenFiles(Study("val", dataset_of(predictions))), thresholds)


def exported(workspace):
    return cutline.Thresholds.load(io.StringIO(workspace.thresholds_text()))


@pytest.mark.parametrize("seed", range(len(TASKS) * len(KINDS)))
def test_every_surface_gives_the_same_probabilities(seed, cli):
    case = draw(seed)
    chosen = cutline.tune(case.predictions(**case.stated), **case.tuning, **case.population)
    wanted, truth = chosen.probabilities(case.scores), case.true_cells(chosen.names)
    if "prevalence" not in case.population:
        constant = np.broadcast_to(truth.mean(axis=0), truth.shape)
        assert brier_score_loss(truth.ravel(), wanted.ravel()) < 0.7 * brier_score_loss(truth.ravel(), constant.ravel())

    chosen.save("thresholds.json")
    for scores in (case.scores, torch.tensor(case.scores), *[case.frame(case.order)] * case.named):
        np.testing.assert_allclose(cutline.Thresholds.load("thresholds.json").probabilities(scores), wanted)
    new = case.write("new", with_truth=False)
    assert cli("apply", new, "--thresholds", "thresholds.json", "--probabilities", "--out", "p.csv").status == 0
    np.testing.assert_allclose(pd.read_csv("p.csv")[list(chosen.names)], wanted)
    resumed = workspace_for(case.predictions(case.order, **case.stated), chosen)
    np.testing.assert_allclose(exported(resumed).probabilities(case.scores), wanted)


def test_an_export_has_the_calibration_whether_it_was_tuned_or_moved():
    workspace, wanted = workspace_for(DATA), cutline.tune(DATA).probabilities(SCORES)
    steps = (lambda: None, workspace.tune, lambda: workspace.set_threshold(0, 0.9), lambda: workspace.set_lock(0, True))
    for step in (*steps, workspace.tune):
        step()
        np.testing.assert_array_equal(exported(workspace).probabilities(SCORES), wanted)


@pytest.mark.parametrize("population", [{"weight": "w"}, {"prevalence": 0.02}])
def test_an_export_follows_a_population_that_changed_after_tuning(population):
    workspace = workspace_for(DATA)
    workspace.tune()
    workspace.set_population(Population(**population))
    wanted = cutline.tune(DATA, **population).probabilities(SCORES)
    np.testing.assert_array_equal(exported(workspace).probabilities(SCORES), wanted)


def test_an_export_is_calibrated_on_the_open_rows():
    workspace = workspace_for(DATA[:200], cutline.tune(DATA))
    wanted = cutline.tune(DATA[:200]).probabilities(SCORES)
    np.testing.assert_array_equal(exported(workspace).probabilities(SCORES), wanted)


def test_the_first_screen_and_a_move_fit_no_calibration(monkeypatch):
    monkeypatch.setattr("cutline.tuning.calibrating.PooledModel", None)
    workspace = workspace_for(DATA[:300])
    workspace.payload()
    workspace.set_threshold(0, 0.7)
    workspace.payload()
