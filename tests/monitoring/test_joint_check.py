"""`check` on the constraints of a joint goal, and on conditions for all labels together."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import cutline
from joint_cases import finding, router, routes, tagger, tags, value_of
from made import NAMES, wide

ROWS = 2000
SCORES, TRUTH = tagger(ROWS, seed=1)
DAYS = pd.Timestamp("2026-03-02") + pd.to_timedelta(np.arange(ROWS) // 250, "D")
SITES = np.where(np.arange(ROWS) % 10, "large", "small")
HEALTHY = tags(SCORES, TRUTH, names=NAMES)


@cache
def tuned(goal):
    is_a_router = "coverage" in goal
    return cutline.tune(routes(*router(1500), names=NAMES) if is_a_router else tags(*tagger(1500), names=NAMES), goal)


def shifted(by):
    return tags(SCORES + np.reshape(by, (-1, 1)), TRUTH, names=NAMES)


def constraints(result):
    return {entry.get("slice"): entry for entry in result.to_dict()["floors"]}


@pytest.mark.parametrize(
    ("goal", "shift"),
    [
        ("any-fpr<=5%", 1),
        ("any-recall>=0.9", -1),
        ("any-flagged<=20%", 1),
        ("micro-precision>=0.8", 1),
        ("micro-recall>=0.8", -1),
        ("any-precision>=0.85", 1.5),
        ("any-npv>=0.9", -1.5),
    ],
)
def test_a_joint_constraint_is_tested_once_and_fails_only_after_a_harmful_shift(goal, shift):
    healthy, broken = (cutline.check(shifted(by), tuned(goal)) for by in (0, shift))
    (entry,) = healthy.to_dict()["floors"]
    value = value_of(goal.replace("<", ">").partition(">")[0], tuned(goal).apply(SCORES), TRUTH)
    assert (entry["label"], entry["goal"], entry["value"]) == ("(all labels)", goal, pytest.approx(value))
    assert healthy.passed and cutline.check(shifted(-shift), tuned(goal)).passed
    assert not broken.passed and not constraints(broken)[None]["passed"]


def test_a_failure_that_tuning_again_would_mend_is_not_called_out_of_reach():
    result = cutline.check(shifted(1.5), tuned("any-fpr<=5% and any-recall>=0.6"))
    assert result.diagnosis.code != "out-of-reach"
    assert cutline.check(HEALTHY, tuned("any-fpr<=5%"), "any-recall>=0.99").diagnosis.code == "out-of-reach"


def test_a_condition_on_a_joint_objective_is_within_reach_if_tuning_for_it_would_do():
    best = value_of("samples-f1", cutline.tune(HEALTHY, "samples-f1").apply(SCORES), TRUTH)
    assert cutline.check(HEALTHY, tuned("f1"), f"samples-f1>={best - 0.005:.3f}").diagnosis.code == "stale-thresholds"


def test_conditions_for_each_label_that_contradict_a_broken_joint_goal_are_out_of_reach():
    assert cutline.check(shifted(1.5), tuned("any-fpr<=5%"), "recall>=0.95").diagnosis.code == "out-of-reach"


@pytest.mark.parametrize("goal", ["any-fpr<=5%", "any-flagged<=20%", "micro-precision>=0.8"])
def test_a_slice_that_breaks_the_constraint_is_named(goal):
    by_slice = constraints(cutline.check(shifted(2.5 * (SITES == "small")), tuned(goal), by=SITES))
    assert by_slice["large"]["passed"] and not by_slice["small"]["passed"]
    assert cutline.check(HEALTHY, tuned(goal), by=SITES).passed


def test_a_budget_of_whole_rows_gets_the_same_verdict_without_truth():
    chosen = tuned("any-flagged<=20%")
    for shift in (0, 1):
        unlabelled = cutline.check(SCORES + shift, chosen)
        assert constraints(unlabelled) == constraints(cutline.check(shifted(shift), chosen))
        assert constraints(unlabelled)[None]["passed"] == (not shift)


def test_the_day_on_which_a_budget_breaks_is_found():
    is_last_day = np.arange(ROWS)[:, None] >= 1750
    result = cutline.check(SCORES + 2 * is_last_day, tuned("any-flagged<=20%"), time=DAYS, every="day")
    assert [day["passed"] for day in result.to_dict()["periods"]] == [True] * 7 + [False]
    assert result.to_dict()["overflows"][0]["beyond_chance"] == 1 and "2026-03-09" in finding(result, "budget-broken")


def test_a_routers_coverage_is_tested_with_or_without_truth():
    (scores, truth), chosen = router(ROWS, seed=1), tuned("coverage>=0.8")
    assert cutline.check(scores, chosen).passed and cutline.check(routes(scores, truth, names=NAMES), chosen).passed
    less_sure = np.where((SITES == "small")[:, None], scores / 4, scores)
    by_slice = constraints(cutline.check(less_sure, chosen, by=SITES))
    assert by_slice[None]["value"] == pytest.approx(chosen.apply(less_sure).any(axis=1).mean())
    assert by_slice["large"]["passed"] and not by_slice["small"]["passed"]


def test_a_constraint_that_needs_truth_is_not_tested_without_it():
    result = cutline.check(SCORES, tuned("any-fpr<=5%"))
    assert result.passed and not constraints(result)


def test_an_unmet_joint_goal_is_not_tested():
    result = cutline.check(HEALTHY, tuned("any-fpr<=1% and any-recall>=0.99"))
    assert result.passed and not constraints(result) and "could not meet" in finding(result, "floor-not-checked")


def test_rows_with_nothing_to_count_are_reported_as_not_checked():
    result = cutline.check(HEALTHY[TRUTH.any(axis=1)], tuned("any-fpr<=5%"))
    assert result.passed and "any-fpr<=5% was not checked" in finding(result, "floor-not-checked")


@pytest.mark.parametrize("goal", ["any-fpr<=5%", "any-flagged<=20%"])
def test_a_summary_cannot_test_whole_rows_and_says_so(goal, tmp_path):
    wide(SCORES, 1 * TRUTH).to_parquet(tmp_path / "shard.parquet")
    summary = cutline.summarize([tmp_path / "shard.parquet"])
    assert "a summary holds only each label's counts" in finding(
        cutline.check(summary, tuned(goal)), "floor-not-checked"
    )
    assert cutline.check(summary, tuned("micro-precision>=0.8")).passed


def test_the_recorded_weights_are_used():
    weights = np.where(SITES == "small", 9.0, 1.0)
    val = tags(SCORES, TRUTH, names=NAMES, columns={"weight": weights})
    chosen = cutline.tune(val, "any-fpr<=5%", weight="weight")
    wanted = value_of("any-fpr", chosen.apply(SCORES), TRUTH, weights)
    assert constraints(cutline.check(val, chosen))[None]["value"] == pytest.approx(wanted)


def test_copies_of_a_row_are_no_further_evidence_if_they_are_grouped():
    scores, truth = (part[:150].repeat(30, axis=0) for part in (SCORES + 1.0, TRUTH))
    copies, chosen = tags(scores, truth, names=NAMES), tuned("any-fpr<=5%")
    results = cutline.check(copies, chosen, groups=np.arange(len(scores)) // 30), cutline.check(copies[::30], chosen)
    grouped, once = (constraints(result)[None]["p_value"] for result in results)
    assert grouped == pytest.approx(once) and constraints(cutline.check(copies, chosen))[None]["p_value"] < once / 10


@pytest.mark.parametrize(
    "name", ["any-fpr", "samples-f1", "any-flagged", "any-f1", "any-mcc", "samples-precision", "samples-recall"]
)
def test_a_condition_is_compared_with_the_value_itself(name):
    chosen = tuned("f1")
    value = value_of(name, chosen.apply(SCORES), TRUTH)
    result = cutline.check(HEALTHY, chosen, [f"{name}>={value - 1e-6:.8f}", f"{name}>={value + 1e-6:.8f}"]).to_dict()
    assert [(entry["value"], entry["passed"]) for entry in result["conditions"]] == [
        (pytest.approx(value), passed) for passed in (True, False)
    ]


@pytest.mark.parametrize("condition", ["any-fpr<=10%", "samples-f1>=0.25"])
def test_a_condition_must_hold_in_every_slice(condition):
    change = (3 if "fpr" in condition else -4) * (SITES == "small")
    (entry,) = cutline.check(shifted(change), tuned("any-fpr<=5%"), condition, by=SITES).to_dict()["conditions"]
    assert entry["failing_slices"] == ["small"] and entry["failing_labels"] == []


def test_without_truth_only_a_condition_on_flags_can_be_checked():
    chosen = tuned("any-flagged<=20%")
    assert cutline.check(SCORES, chosen, "any-flagged<=25%").passed
    assert not cutline.check(SCORES, chosen, "any-flagged<=10%").passed
    with pytest.raises(cutline.InputError, match="'any-fpr<=5%' needs truth"):
        cutline.check(SCORES, chosen, "any-fpr<=5%")


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("any-roc-auc>=0.5", "has no any average"),
        ("samples-mcc>=0.5", "has no samples average"),
        ("joy:any-fpr<=1%", "both a label and an average"),
        ("coverage>=0.5", "only a multi-class model"),
    ],
)
def test_a_condition_that_has_no_meaning_is_refused(condition, cause):
    with pytest.raises(cutline.InputError, match=cause):
        cutline.check(HEALTHY, tuned("f1"), condition)


def test_a_router_refuses_a_condition_on_whole_rows():
    with pytest.raises(cutline.InputError, match="Use micro-precision or coverage"):
        cutline.check(routes(*router(), names=NAMES), tuned("coverage>=0.8"), "any-fpr<=5%")


def test_the_command_shows_the_joint_constraint_and_fails(cli):
    tuned("any-fpr<=5%").save("thresholds.json")
    wide(SCORES + 1.5, 1 * TRUTH).to_csv("new.csv", index=False)
    result = cli("check", "new.csv", "--thresholds", "thresholds.json")
    value = value_of("any-fpr", tuned("any-fpr<=5%").apply(SCORES + 1.5), TRUTH)
    assert result.status == 1 and f"(all labels): any-fpr<=5% {value:.3f} FAILED" in " ".join(result.out.split())
