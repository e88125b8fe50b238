"""A claim about tuned thresholds ends, on every surface, when something that it depends on changes."""

import io
import json
from dataclasses import fields, replace

import numpy as np
import pandas as pd
import pytest

import cutline
from cutline.data.population import Population
from cutline.render.report import report_page
from cutline.workspace import saving
from cutline.workspace.goal_settings import GoalSettings
from cutline.workspace.outcome import outcome_of
from made import NAMES, multilabel, wide

ROWS = 300
SCORES, TRUTH = multilabel(ROWS)
COLUMNS = {"euros": np.arange(ROWS) % 7 * 10.0 + 1, "patient": np.arange(ROWS) // 3}
COST = "cost:fp=1,fn=2"

# Another value for every field. A new field has none, and fails its test until it is added here.
OTHER_POPULATION = {"weight": "euros", "prevalence": 0.01, "amount": "euros", "groups": "patient"}
OTHER_SETTINGS = {
    "goal": "mcc",
    "own_goals": {1: "mcc"},
    "review": "recall>=0.9",
    "confidence": 0.8,
    "shared": True,
    "method": "exact",
    "seed": 1,
}


def predictions(**columns):
    return cutline.Predictions(SCORES, TRUTH, names=NAMES, kind="logits", columns=COLUMNS | columns)


def tuned_state(goal=COST, review=None, **population):
    workspace = cutline.show(predictions())._workspace
    workspace.change_settings(goal=goal, confidence=None)
    workspace.set_review(review)
    workspace.set_population(Population(**population))
    workspace.tune()
    return workspace.state


def has_estimates(state):
    """Return whether there are estimates, after checking that the page and the exported file agree on that."""
    on_the_page = bool(outcome_of(state).estimates)
    assert bool(saving.export_thresholds(state).expected) == on_the_page
    return on_the_page


@pytest.fixture(scope="module")
def for_a_cost():
    return tuned_state()


@pytest.fixture(scope="module")
def with_review():
    return tuned_state("precision>=0.8", review="recall>=0.95")


@pytest.mark.slow
@pytest.mark.parametrize("name", [field.name for field in fields(Population)])
def test_any_change_to_the_population_ends_the_estimates_until_it_is_undone(for_a_cost, name):
    changed = for_a_cost.with_population(Population(**{name: OTHER_POPULATION[name]}))
    assert not has_estimates(changed) and "no longer apply" in outcome_of(changed).warning
    assert changed.bands == [None] * len(NAMES)
    assert outcome_of(changed.with_population(Population())) == outcome_of(for_a_cost)
    removed = tuned_state(**{name: OTHER_POPULATION[name]}).with_population(Population())
    assert not outcome_of(removed).estimates


@pytest.mark.parametrize("name", [field.name for field in fields(GoalSettings)])
def test_any_change_to_the_request_keeps_the_estimates_and_asks_for_a_tuning(with_review, name):
    changed = replace(with_review, settings=replace(with_review.settings, **{name: OTHER_SETTINGS[name]}))
    assert "Press Tune" not in outcome_of(with_review).warning
    assert "Press Tune" in outcome_of(changed).warning
    assert outcome_of(changed).estimates == outcome_of(with_review).estimates != []


def test_another_spelling_of_the_goal_is_no_change(with_review):
    respelled = replace(with_review, settings=replace(with_review.settings, goal="precision >= 80%"))
    assert outcome_of(respelled).warning == outcome_of(with_review).warning


def test_a_cost_is_not_expected_at_other_prices(for_a_cost):
    changed = replace(for_a_cost, settings=replace(for_a_cost.settings, goal="cost:fp=1,fn=50"))
    assert not has_estimates(changed) and "other costs" in outcome_of(changed).warning


@pytest.mark.slow
def test_the_dashboards_report_does_not_repeat_a_cost_without_the_chosen_amounts(for_a_cost):
    changed = for_a_cost.with_population(Population(amount="euros"))
    report = report_page(changed.study, changed.current_tuning, with_examples=False)
    assert "tuned with other amounts" in report and "Expected cost" not in report


def test_amounts_do_not_end_an_estimate_that_is_not_a_cost(with_review):
    assert outcome_of(with_review.with_population(Population(amount="euros"))) == outcome_of(with_review)


def test_a_released_file_that_was_saved_with_a_stale_cost_loses_it_when_it_is_opened(for_a_cost):
    document = saving.export_thresholds(for_a_cost).to_dict()
    document["tuning"]["workspace"]["population"]["amount"] = "euros"
    released = cutline.Thresholds.load(io.StringIO(json.dumps(document)))
    resumed, _ = saving.load_thresholds(for_a_cost.files, released, GoalSettings())
    assert resumed.data.population.amount == "euros" and not outcome_of(resumed).estimates


@pytest.mark.slow
def test_a_report_notices_other_values_in_a_column_of_the_same_name(cli, folder):
    chosen = cutline.tune(predictions(), COST, amount="euros", groups="patient")
    report = cutline.report(predictions(**{name: values // 2 for name, values in COLUMNS.items()}), chosen)
    assert "tuned with other groups of rows and other amounts" in report and "expected on new data" not in report
    chosen.save("thresholds.json")
    shuffled = pd.concat([wide(SCORES, TRUTH), pd.DataFrame(COLUMNS)], axis=1).sample(frac=1, random_state=0)
    shuffled.to_csv("val.csv", index=False)
    cli("report", "val.csv", "--thresholds", "thresholds.json", "--out", "report.html")
    assert "expected on new data" in (folder / "report.html").read_text(encoding="utf-8")


def test_evaluate_remembers_an_unmet_guarantee_without_being_given_the_groups():
    chosen = cutline.tune(predictions(), "recall>=0.999", confidence=0.9, groups="patient")
    assert set(cutline.evaluate(predictions(), chosen).per_label.verdict) == {"misses its goal"}
