"""A joint goal gives the same thresholds, counts and verdicts on every surface."""

import html
import io
import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch

import cutline
from agreement.drawing import KINDS, TASKS, draw
from agreement.test_one_answer import Tuned, by_the_manual
from agreement.verdicts import flags_of, same_verdicts
from cutline.data.population import Population
from cutline.diagnosis.study import Study
from cutline.workspace.files import OpenFiles
from cutline.workspace.workspace import Workspace
from joint_cases import holds, value_of

GOALS = {
    "multilabel": [
        {"goal": "any-fpr<=10%"},
        {"goal": "samples-f1"},
        {"goal": "micro-precision>=0.8", "confidence": 0.9},
        {"goal": "any-recall>=0.9", "review": "recall>=0.97"},
        {"goal": "any-f1 and any-flagged<=60%", "shared": True},
        {"goal": "any-fpr<=1% and any-recall>=0.99"},  # it cannot be met
    ],
    "multiclass": [{"goal": "micro-precision>=0.9"}, {"goal": "coverage>=0.7", "confidence": 0.9}],
}


@cache
def tuned_for(number):
    """Two cases in three are multi-label. The numbers run through every kind of score."""
    is_a_router, kind = number % 3 == 2, (number + number // len(KINDS)) % len(KINDS)
    case = draw(len(TASKS) * (len(KINDS) * number + kind) + is_a_router)
    tuning = GOALS[case.task][(number // 3 if is_a_router else number - number // 3) % len(GOALS[case.task])]
    is_weighted = "weight" in case.population and "confidence" not in tuning
    case = replace(case, tuning=tuning, population={"weight": "weight"} if is_weighted else {})
    chosen = cutline.tune(case.predictions(**case.stated), **tuning, **case.population)
    labels = chosen.to_dict()["labels"]
    flagged = by_the_manual(case, [label["threshold"] for label in labels])
    caught = by_the_manual(case, [label.get("review", label)["threshold"] for label in labels])
    return Tuned(case, chosen, flagged, caught & ~flagged)


@pytest.fixture(params=range(12))
def tuned(request, folder):
    found = tuned_for(request.param)
    print(found.case)
    found.chosen.save("thresholds.json")
    return found


def arrays_of(tuned):
    case = tuned.case
    return tuned.flagged, case.true_cells(tuned.chosen.names), case.others["weight"] if case.population else None


def assert_joint_values(tuned, result):
    """Check the goal's metrics and any metrics of whole rows, in the JSON of `evaluate` or `check`."""
    found = {metric["figure"]: metric["value"] for metric in result["goal"]["figures"]}
    assert list(found) == [metric["key"] for metric in tuned.chosen.expected["goal"]["figures"]]
    if "labels" in result and tuned.case.task == "multilabel":
        found |= {f"any_{key}": result["any"][key] for key in ("precision", "recall", "specificity", "flagged")}
        found["samples_f1"] = result["samples"]["f1"]
    assert found == pytest.approx({key: value_of(key, *arrays_of(tuned)) for key in found})


def test_the_file_and_the_exported_code_decide_as_the_manual_says(tuned):
    case, chosen = tuned.case, cutline.Thresholds.load("thresholds.json")
    assert holds(case.tuning["goal"], *arrays_of(tuned)) == (not chosen.unmet)
    np.testing.assert_array_equal(chosen.apply(case.scores), tuned.flagged)
    np.testing.assert_array_equal(chosen.for_review(case.scores), tuned.in_review)
    for library, as_array in (("numpy", np.array), ("torch", torch.tensor)):
        scope = {}
        exec(chosen.code(library), scope)
        with np.errstate(over="ignore"):
            np.testing.assert_array_equal(scope["flagged"](as_array(case.scores)), tuned.flagged)


def test_tune_evaluate_and_check_count_alike(tuned):
    predictions = tuned.case.predictions(tuned.case.order)
    for metric in tuned.chosen.expected["goal"]["figures"]:
        assert metric["in_sample"] == pytest.approx(value_of(metric["key"], *arrays_of(tuned)), abs=1e-6)
    evaluated = cutline.evaluate(predictions, tuned.chosen, **tuned.case.population).to_dict()
    checked = cutline.check(predictions, tuned.chosen).to_dict()
    tuned.assert_counts(evaluated["labels"])
    assert_joint_values(tuned, evaluated)
    assert_joint_values(tuned, checked)
    assert checked["passed"]


def test_the_dashboard_tunes_counts_and_exports_the_same(tuned):
    case = tuned.case
    workspace = Workspace(OpenFiles(Study("", case.predictions(**case.stated)._dataset)))
    workspace.set_population(Population(**case.population))
    workspace.set_review(case.tuning.get("review"))
    workspace.change_settings(**case.tuning)
    workspace.tune()
    reopened = Workspace(OpenFiles(Study("", case.predictions(case.order)._dataset)), tuned.chosen)
    for each in (workspace, reopened):
        exported, result = cutline.Thresholds.load(io.StringIO(each.thresholds_text())), each.evaluation().to_dict()
        assert exported.thresholds == tuned.chosen.thresholds and exported.unmet == tuned.chosen.unmet
        assert exported.expected["goal"] == tuned.chosen.expected["goal"]
        tuned.assert_counts(result["labels"])
        assert_joint_values(tuned, result)


def test_the_commands_tune_count_and_decide_the_same(tuned, cli):
    case, rule = tuned.case, ("--thresholds", "thresholds.json")
    labelled = case.write("labelled")
    again = cli("tune", labelled, "--like", "thresholds.json", "--out", "again.json")
    assert (again.status == 0) == (not tuned.chosen.unmet), again.err
    assert cutline.Thresholds.load("again.json").thresholds == pytest.approx(tuned.chosen.thresholds)
    assert_joint_values(tuned, cli("evaluate", labelled, *rule, *flags_of(case.population), "--json").json)
    checked = cli("check", labelled, *rule, "--json").json
    assert_joint_values(tuned, checked)
    in_python = cutline.check(case.predictions(case.order), tuned.chosen).to_dict()
    assert checked["passed"] and checked["floors"] == list(map(pytest.approx, in_python["floors"]))
    assert cli("apply", case.write("unlabelled", with_truth=False), *rule, "--out", "decisions.csv").status == 0
    written = pd.read_csv("decisions.csv")[list(tuned.chosen.names)]
    np.testing.assert_array_equal(written.isin([True, "flag"]), tuned.flagged)


@pytest.mark.slow
def test_every_surface_gives_the_same_verdicts_and_the_report_the_same_numbers(tuned, cli):
    case = tuned.case
    verdicts = same_verdicts(
        cli, case.predictions(case.order), case.write("labelled"), "thresholds.json", case.population
    )
    assert ("misses its goal" in verdicts.values()) == bool(tuned.chosen.unmet)
    with open("report.html", encoding="utf-8") as file:
        report = " ".join(html.unescape(re.sub(r"<[^>]*>", " ", file.read())).split())
    for metric in tuned.chosen.expected["goal"]["figures"]:
        shown = re.search(rf"{re.escape(metric['title'])} is ([\d.]*\d)(%?)", report)
        value = float(shown[1]) / (100 if shown[2] else 1)
        assert value == pytest.approx(value_of(metric["key"], *arrays_of(tuned)), abs=6e-4)
