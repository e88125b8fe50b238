"""A budget gets the same test, the same verdict and the same name with or without true labels."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import betabinom

import cutline
import made

ROWS = 3000
# Each case: the number of labels, the goal, the options of `tune`, and the options of `check`.
CASES = {
    "one label": (1, "flagged<=5%", {}, {}),
    "several labels": (3, "flagged<=5%", {}, {}),
    "beside another constraint": (2, "flagged<=8% and precision>=0.3", {}, {}),
    "weights and groups": (2, "flagged<=5%", {"weight": "worth", "groups": "patient"}, {}),
    "the rule's slices": (1, "flagged<=5%", {"by": "site"}, {}),
    "slices to check": (1, "flagged<=5%", {}, {"by": "site"}),
    "periods": (1, "flagged<=5%", {}, {"time": "day"}),
    "a condition too": (1, "flagged<=5%", {}, {"require": "flagged<=50%"}),
    "the queue of one label": (1, "fixed:0.95", {"review": "flagged<=10%"}, {}),
    "a shared, weighted queue": (3, "fixed:0.95", {"review": "flagged<=10%", "weight": "worth"}, {}),
}


def draw(labels, seed, shift=0.0):
    """Return the same rows twice: as `Predictions` with their truth, and as a data frame of scores alone."""
    scores, truth = made.multilabel(ROWS, labels, seed, prevalence=0.1)
    rng, names = np.random.default_rng(seed), made.NAMES[:labels]
    columns = {
        "worth": rng.uniform(0.5, 3, ROWS),
        "patient": np.arange(ROWS) // 3,
        "site": rng.choice(["north", "south", "west"], ROWS),
        "day": np.datetime64("2025-03-03") + np.arange(ROWS) % 3,
    }
    frame = pd.DataFrame(scores + shift, columns=[f"logit_{name}" for name in names]).assign(**columns)
    return cutline.Predictions(scores + shift, truth, names=names, kind="logits", columns=columns), frame


def budgets_of(result):
    budgets = [budget for budget in result.to_dict()["floors"] if budget["goal"].startswith("flagged")]
    return sorted(budgets, key=lambda budget: (budget["label"], budget.get("slice", "")))


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_a_budget_has_the_same_result_with_or_without_labels(case):
    labels, goal, tune_options, check_options = CASES[case]
    chosen = cutline.tune(draw(labels, 0)[0], goal, **tune_options)
    verdicts = set()
    for shift in (-0.5, 0.3, 0.6, 0.9, 1.2, 2.0):
        with_labels, without = (
            budgets_of(cutline.check(rows, chosen, **check_options)) for rows in draw(labels, 1, shift)
        )
        assert with_labels == [pytest.approx(budget) for budget in without]
        verdicts.add(all(budget["passed"] for budget in with_labels))
    assert verdicts == {True, False}


def test_the_p_value_of_a_budget_is_the_beta_binomial_tail():
    chosen = cutline.tune(draw(1, 0)[0], "flagged<=5%")
    for rows in draw(1, 1, shift=0.6):
        (budget,) = budgets_of(cutline.check(rows, chosen))
        unflagged, unflagged_when_tuned = round(ROWS * (1 - budget["value"])), round(ROWS * 0.95)
        expected = betabinom.cdf(unflagged, ROWS, unflagged_when_tuned, ROWS - unflagged_when_tuned + 1)
        assert budget["value"] > 0.05 and budget["p_value"] == pytest.approx(expected)


@pytest.mark.parametrize("labels", [1, 3])
def test_the_review_queue_has_one_name(labels):
    chosen = cutline.tune(draw(labels, 0)[0], "fixed:0.95", review="flagged<=10%")
    predictions, frame = draw(labels, 1)
    share = chosen.for_review(frame.filter(like="logit").to_numpy()).any(axis=1).mean()
    for rows in (predictions, frame):
        (queue,) = budgets_of(cutline.check(rows, chosen))
        assert (queue["label"], queue["level"], queue["value"]) == ("(review queue)", "review", share)


@pytest.mark.parametrize("with_truth", [True, False])
def test_a_summary_tests_the_queue_of_one_label_and_warns_of_a_shared_one(with_truth, folder):
    for labels in (1, 2):
        chosen = cutline.tune(draw(labels, 0)[0], "fixed:0.95", review="flagged<=10%")
        scores, truth = made.multilabel(ROWS, labels, seed=1, prevalence=0.1)
        table = made.wide(scores + 2, truth, made.NAMES[:labels])
        (table if with_truth else table.filter(like="logit")).to_parquet("shard.parquet")
        result = cutline.check(cutline.summarize("shard.parquet"), chosen)
        assert [queue["passed"] for queue in budgets_of(result)] == ([False] if labels == 1 else [])
        assert ("floor-not-checked" in [finding.code for finding in result.findings]) == (labels == 2)


@pytest.mark.parametrize("review", [None, "flagged<=10%"])
def test_an_edited_threshold_is_still_held_to_its_budget(review, folder):
    document = cutline.tune(draw(1, 0)[0], "fixed:0.95" if review else "flagged<=5%", review=review).to_dict()
    label = document["labels"][0]
    (label["review"] if review else label).update(threshold=0.01, cut=None)
    (folder / "edited.json").write_text(json.dumps(document))
    for rows in draw(1, 1):
        result = cutline.check(rows, "edited.json")
        assert not result.passed and [budget["passed"] for budget in budgets_of(result)] == [False]


@pytest.mark.slow
def test_a_healthy_model_seldom_breaks_its_budgets_though_it_often_misses_one():
    missed = broken = 0
    for seed in range(0, 200, 2):
        chosen = cutline.tune(draw(3, seed)[0], "flagged<=5%")
        budgets = budgets_of(cutline.check(draw(3, seed + 1)[0], chosen))
        missed += any(budget["value"] > 0.05 for budget in budgets)
        broken += not all(budget["passed"] for budget in budgets)
    assert missed > 70 and broken <= 5


def test_a_required_budget_that_breaks_on_one_day_is_listed_as_failed_with_or_without_truth():
    rng, day = np.random.default_rng(0), np.arange(3000) % 10
    truth = rng.random(3000) < 0.1
    logits = rng.normal(size=3000) + 3 * truth - 2
    chosen = cutline.tune(cutline.Predictions(logits, truth, kind="logits"), "fixed:0.5")
    logits, time = logits + 3 * (day == 9), np.datetime64("2025-01-01") + day
    for rows in cutline.Predictions(logits, truth, kind="logits"), logits:
        (condition,) = cutline.check(rows, chosen, "flagged<=30%", time=time, every="day").to_dict()["conditions"]
        assert condition["value"] < 0.3 and not condition["passed"]
