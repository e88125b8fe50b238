"""The Compare page tunes each model as the Tune button does: with the same goals, amounts, weights and prevalence."""

import numpy as np
import pytest

import cutline
from app_testing import csv_upload, go_to, start, text, upload, workspace_of
from cutline.data.population import Population
from made import multilabel, wide

pytestmark = pytest.mark.slow

SCORES, TRUTH = multilabel(500)
RNG = np.random.default_rng(0)
COLUMNS = {"eur": RNG.integers(1, 90, 500), "w": RNG.integers(1, 5, 500)}
FRAME = wide(SCORES, TRUTH).assign(**COLUMNS)
OTHER_FRAME = wide(SCORES + RNG.normal(size=SCORES.shape), TRUTH).assign(**COLUMNS)
COST = "cost:fp=1,fn=5"


def compare_page():
    return upload(go_to(start(csv_upload("val.csv", FRAME)), "compare"), csv_upload("other.csv", OTHER_FRAME))


@pytest.mark.parametrize(
    ("own_goals", "population"),
    [({}, {"amount": "eur"}), ({}, {"prevalence": 0.02, "weight": "w"}), ({"joy": "recall>=0.9"}, {})],
    ids=["amounts", "prevalence and weights", "a label's own goal"],
)
def test_each_models_cost_is_the_one_that_tuning_expects(folder, own_goals, population):
    app = compare_page()
    workspace = workspace_of(app)
    workspace.change_settings(goal=COST, confidence=None)
    for name, goal in own_goals.items():
        workspace.set_goal_of(workspace.state.data.index(name), goal)
    workspace.set_population(Population(**population))

    expected = []
    for frame in (FRAME, OTHER_FRAME):
        frame.to_csv("model.csv", index=False)
        tuned = cutline.tune(cutline.load("model.csv"), {"*": COST, **own_goals}, **population)
        expected.append(tuned.expected["goal"]["figures"][0]["value"])
    models = go_to(app, "compare").dataframe[0].value
    assert "cost" in models.columns[1]
    assert models.iloc[:, 1].tolist() == pytest.approx(expected, rel=1e-5)


def test_a_mistyped_goal_is_reported_and_not_replaced_by_f1():
    app = compare_page()
    workspace_of(app).change_settings(goal="recal>=0.9")
    assert "is not a goal" in text(go_to(app, "compare")) and not app.dataframe
