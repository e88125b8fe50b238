"""The check without truth, and a sample on its way out and back, decide as every other surface does."""

import numpy as np
import pandas as pd
import pytest

from agreement.test_one_answer import tuned  # noqa: F401  (a fixture)

RULE = ("--thresholds", "thresholds.json")


def test_the_check_counts_the_flags_that_apply_gives(tuned, cli):  # noqa: F811
    case = tuned.case
    outcome = cli("check", case.write("unlabelled", with_truth=False), *RULE, "--json")
    assert outcome.status in (0, 1), outcome.err
    rates = {label["name"]: label["flagged"] for label in outcome.json["labels"]}
    rates = [rates[name] for name in tuned.chosen.names] if case.named and len(rates) > 1 else list(rates.values())
    weights = case.others["weight"] if "weight" in case.population else None
    assert rates == pytest.approx(np.average(tuned.flagged, axis=0, weights=weights))
    assert outcome.json["labelled"] is False and (outcome.json["passed"] or "prevalence" in case.population)


def test_a_sample_of_all_rows_comes_back_with_the_same_counts(tuned, cli):  # noqa: F811
    case, rows = tuned.case, len(tuned.flagged)
    outcome = cli("sample", case.write("unlabelled", with_truth=False), *RULE, "--rows", rows, "--out", "todo.csv")
    assert outcome.status == 0, outcome.err
    todo = pd.read_csv("todo.csv", dtype=str, keep_default_na=False)
    truth = case.true_cells(tuned.chosen.names)[todo["row"].astype(int)].astype(int)
    columns = [name for name in todo if name.startswith("true_")]
    todo[[f"true_{name}" for name in tuned.chosen.names] if case.named and len(columns) > 1 else columns] = truth
    todo.to_csv("todo.csv", index=False)
    population = [word for key, value in case.population.items() for word in (f"--{key}", value)]
    outcome = cli("evaluate", "todo.csv", *RULE, *population, "--json")
    assert outcome.status == 0, outcome.err
    tuned.assert_counts(outcome.json["labels"])
