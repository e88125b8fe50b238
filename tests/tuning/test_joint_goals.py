"""Tuning for a goal that holds for all labels together, judged by plain NumPy."""

import io
import json
import pickle

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binom
from sklearn.linear_model import LogisticRegression
from sklearn.multioutput import MultiOutputClassifier

import cutline
from joint_cases import (
    MULTICLASS_GOALS,
    MULTILABEL_GOALS,
    finding,
    holds,
    margins,
    router,
    routes,
    tagger,
    tags,
    value_of,
)
from made import NAMES, span_rows, wide

SCORES, TRUTH = tagger(600)
NEW_SCORES, NEW_TRUTH = tagger(20_000, seed=1)
ROUTER_SCORES, ROUTER_TRUTH = router(600)
COLUMNS = {"weight": np.random.default_rng(0).integers(1, 9, 600) / 2, "group": np.arange(600) // 3}
VAL = tags(SCORES, TRUTH, names=NAMES, columns=COLUMNS)
ROUTES = routes(ROUTER_SCORES, ROUTER_TRUTH, names=NAMES, columns=COLUMNS)


def metrics_of(chosen):
    return {metric["key"]: metric for metric in chosen.expected["goal"]["figures"]}


def assert_met_and_recorded(chosen, goal, scores, truth, weights=None):
    flags = chosen.apply(scores)
    assert not chosen.unmet and flags.any() and holds(goal, flags, truth, weights)
    for key, metric in metrics_of(chosen).items():
        assert metric["in_sample"] == pytest.approx(value_of(key, flags, truth, weights), abs=1e-6)
        assert metric["interval"][0] <= metric["value"] <= metric["interval"][1]


def summary_of(folder, frame):
    frame.to_parquet(folder / "shard.parquet")
    return cutline.summarize([folder / "shard.parquet"])


def spans_in(folder):
    (folder / "spans.jsonl").write_text("\n".join(map(json.dumps, span_rows(200))))
    return cutline.load(folder / "spans.jsonl")


# What is reached


@pytest.mark.parametrize("goal", MULTILABEL_GOALS)
def test_a_goal_holds_on_the_tuning_rows_and_its_estimates_are_near_the_truth(goal):
    chosen = cutline.tune(VAL, goal)
    assert_met_and_recorded(chosen, goal, SCORES, TRUTH)
    assert chosen.to_dict()["version"] == 1 and {label["goal"] for label in chosen.to_dict()["labels"]} == {goal}
    for key, metric in metrics_of(chosen).items():
        low, high = metric["interval"]
        assert abs(metric["value"] - value_of(key, chosen.apply(NEW_SCORES), NEW_TRUTH)) < high - low < 0.15


@pytest.mark.parametrize("goal", MULTICLASS_GOALS)
def test_a_routers_goal_holds_with_at_most_one_answer_for_each_row(goal):
    chosen = cutline.tune(ROUTES, goal)
    assert_met_and_recorded(chosen, goal, ROUTER_SCORES, ROUTER_TRUTH)
    assert chosen.apply(ROUTER_SCORES).sum(axis=1).max() == 1 and "any" not in chosen.expected


@pytest.mark.parametrize("goal", ["any-fpr<=5%", "any-recall>=0.9", "micro-precision>=0.8", "any-flagged<=20%"])
def test_a_constraint_is_met_with_little_to_spare(goal):
    assert 0 <= margins(goal, cutline.tune(VAL, goal).apply(SCORES), TRUTH)[0] < 0.02


@pytest.mark.parametrize(
    ("goal", "metric"), [("any-f1", "any-f1"), ("samples-f1", "samples-f1"), ("micro-precision>=0.8", "micro-recall")]
)
def test_miscalibrated_labels_do_better_than_with_one_shared_threshold(goal, metric):
    joint, shared = (cutline.tune(VAL, goal, shared=shared) for shared in (False, True))
    assert len(set(shared.thresholds.values())) == 1 and np.all(np.diff(list(joint.thresholds.values())) > 0)
    values = [value_of(metric, chosen.apply(NEW_SCORES), NEW_TRUTH) for chosen in (joint, shared)]
    assert values[0] > values[1] + 0.01


@pytest.mark.parametrize(
    ("goal", "metric"),
    [
        ("any-f1", "any-f1"),
        ("samples-f1", "samples-f1"),
        ("any-fpr<=5%", "any-recall"),
        ("any-recall>=0.9", "any-specificity"),
        ("micro-precision>=0.8", "micro-recall"),
        ("any-f2 and any-fpr<=10%", "any-f2"),
    ],
)
def test_a_shared_threshold_is_the_best_of_all_on_the_tuning_rows(goal, metric):
    scores, truth = tagger(120)
    every_rule = (scores > cut for cut in np.append(scores, -np.inf))
    best = max(value_of(metric, flags, truth) for flags in every_rule if holds(goal, flags, truth))
    assert value_of(metric, cutline.tune(tags(scores, truth), goal, shared=True).apply(scores), truth) == pytest.approx(
        best
    )


def test_samples_f1_is_the_best_even_if_nearly_all_rows_have_no_label():
    scores, truth = tagger(3000)
    scores, truth = np.where(truth, scores - 2, scores), truth.copy()
    scores[150:], truth[150:] = NEW_SCORES[~NEW_TRUTH.any(axis=1)][:2850], False
    best = max(value_of("samples-f1", scores[:150] > cut, truth[:150]) for cut in np.linspace(-8, 4, 100))
    flags = cutline.tune(tags(scores, truth), "samples-f1", shared=True).apply(scores)
    assert value_of("samples-f1", flags[:150], truth[:150]) > best - 0.005


def test_samples_f1_is_tuned_beside_labels_that_flag_every_row():
    scores, truth = tagger(300, 12)
    locks = {f"label_{label}": "fixed:0" for label in range(6)}
    flags = cutline.tune(tags(scores, truth), {**locks, "*": "samples-f1"}).apply(scores)
    assert flags[:, :6].all() and flags[:, 6:][truth[:, 6:]].mean() > 0.5


@pytest.mark.parametrize("options", [{"weight": "weight"}, {"groups": "group"}, {"shared": True}], ids=str)
@pytest.mark.parametrize("goal", ["any-fpr<=5%", "micro-precision>=0.8", "samples-f1", "coverage>=0.8"])
def test_weights_groups_and_a_shared_threshold_work(goal, options):
    val, *arrays = (ROUTES, ROUTER_SCORES, ROUTER_TRUTH) if "coverage" in goal else (VAL, SCORES, TRUTH)
    weights = COLUMNS["weight"] if "weight" in options else None
    assert_met_and_recorded(cutline.tune(val, goal, **options), goal, *arrays, weights)


@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_the_unit_of_the_weights_changes_nothing(factor):
    plain, scaled = (cutline.tune(VAL, "any-fpr<=5%", weight=COLUMNS["weight"] * each) for each in (1, factor))
    assert scaled.thresholds == pytest.approx(plain.thresholds)
    assert scaled.expected["any"]["intervals"]["fpr"] == pytest.approx(plain.expected["any"]["intervals"]["fpr"])


def test_a_prevalence_reweights_a_micro_average():
    flags = cutline.tune(VAL, "micro-precision>=0.8", prevalence=0.05).apply(SCORES)
    factors = TRUTH.sum(axis=0) / (~TRUTH).sum(axis=0) * 0.95 / 0.05
    tp, fp = (flags & TRUTH).sum(), (flags & ~TRUTH).sum(axis=0) @ factors
    assert 0.8 <= tp / (tp + fp) < 0.85


def test_the_same_seed_gives_the_same_thresholds():
    assert cutline.tune(VAL, "any-f1", seed=3).thresholds == cutline.tune(VAL, "any-f1", seed=3).thresholds


# Labels with their own goal, review, and tuning again


@pytest.mark.parametrize("own", ["fixed:0.9", "precision>=0.95", "recall>=0.3"])
def test_a_label_keeps_its_own_goal_and_counts_toward_the_joint_one(own):
    chosen = cutline.tune(VAL, {"fear": own, "*": "any-fpr<=5%"})
    assert chosen.thresholds["fear"] == cutline.tune(VAL, {"fear": own}).thresholds["fear"]
    assert_met_and_recorded(chosen, "any-fpr<=5%", SCORES, TRUTH)
    assert value_of("any-fpr", chosen.apply(SCORES), TRUTH) > 0.035


def test_a_single_label_can_carry_the_joint_goal():
    chosen = cutline.tune(VAL, {"anger": "any-fpr<=5%", "*": "fixed:0.95"})
    assert_met_and_recorded(chosen, "any-fpr<=5%", SCORES, TRUTH)


def test_a_locked_label_that_spends_the_whole_budget_is_blamed():
    chosen = cutline.tune(VAL, {"surprise": "fixed:0.1", "*": "any-fpr<=5%"})
    assert set(chosen.unmet) == set(NAMES[:3]) and not chosen.apply(SCORES)[:, :3].any()
    assert "locked or have their own goal count too" in finding(chosen, "goal-unmet")


@pytest.mark.parametrize("review", ["recall>=0.95", "flagged<=10%"])
def test_a_review_band_lies_under_the_same_thresholds(review):
    chosen = cutline.tune(VAL, "any-fpr<=5%", review=review)
    assert chosen.thresholds == cutline.tune(VAL, "any-fpr<=5%").thresholds
    queued, flags = chosen.for_review(SCORES), chosen.apply(SCORES)
    recalls = ((queued | flags) & TRUTH).sum(axis=0) / TRUTH.sum(axis=0)
    assert recalls.min() >= 0.95 if "recall" in review else 0.08 < queued.any(axis=1).mean() <= 0.1


def test_an_unmet_review_goal_does_not_hide_the_joint_guarantee():
    chosen = cutline.tune(VAL, "any-fpr<=5%", review="recall>=0.999", confidence=0.9)
    promises = [each["message"] for each in chosen.findings if each["code"] == "promise"]
    assert chosen.unmet and any("any-fpr<=5% holds for all labels together" in text for text in promises)


def test_like_repeats_the_joint_goal_its_guarantee_and_the_locks():
    goal = {"fear": "fixed:0.9", "*": "any-fpr<=5%"}
    new = tags(NEW_SCORES[:800], NEW_TRUTH[:800], names=NAMES)
    again = cutline.tune(new, like=cutline.tune(VAL, goal, confidence=0.9))
    assert again.thresholds == cutline.tune(new, goal, confidence=0.9).thresholds


# Guarantees


@pytest.mark.parametrize("goal", ["any-fpr<=5%", "any-recall>=0.8", "micro-precision>=0.8", "any-flagged<=20%"])
def test_a_guarantee_leaves_a_margin_that_grows_with_the_confidence(goal):
    tunings = [cutline.tune(VAL, goal, confidence=confidence) for confidence in (None, 0.9, 0.99)]
    assert np.all(np.diff([margins(goal, chosen.apply(SCORES), TRUTH)[0] for chosen in tunings]) > 0)
    assert finding(tunings[0], "promise") is None and "with probability 0.9," in finding(tunings[1], "promise")


def test_a_guaranteed_coverage_passes_the_binomial_test_at_the_final_thresholds():
    for seed in range(6):
        scores, truth = router(100, 12, seed)
        scores += np.linspace(-2, 2, 12)
        answered = cutline.tune(routes(scores, truth), "coverage>=0.7", confidence=0.9).apply(scores).sum()
        assert binom.sf(answered - 1, 100, 0.7) <= 0.1


@pytest.mark.slow
def test_a_guaranteed_precision_passes_the_binomial_test_at_the_final_thresholds():
    for seed in range(12):
        scores, truth = tagger(1500, seed=seed)
        blocked = cutline.tune(tags(scores, truth), "any-precision>=0.8", confidence=0.9).apply(scores).any(axis=1)
        assert binom.sf(truth[blocked].any(axis=1).sum() - 1, blocked.sum(), 0.8) <= 0.1


def test_copies_of_rows_do_not_tighten_a_guarantee_if_they_are_grouped():
    copies = tags(SCORES.repeat(8, axis=0), TRUTH.repeat(8, axis=0))
    tunings = (cutline.tune(copies, "any-fpr<=5%", confidence=0.9, groups=by) for by in (None, np.arange(4800) // 8))
    alone, grouped = (value_of("any-fpr", chosen.apply(SCORES), TRUTH) for chosen in tunings)
    assert grouped < 0.036 < alone


def test_too_few_rows_for_a_guarantee_give_one_finding_that_asks_for_more():
    chosen = cutline.tune(VAL, "any-fpr<=0.1%", confidence=0.9)
    assert set(chosen.unmet) == set(NAMES) and not chosen.apply(SCORES).any()
    assert "more labelled rows" in finding(chosen, "goal-unmet") and finding(chosen, "promise") is None


# Findings


def test_conflicting_constraints_keep_the_first_and_say_what_is_left_of_the_second():
    chosen = cutline.tune(VAL, "any-fpr<=1% and any-recall>=0.99")
    assert holds("any-fpr<=1%", chosen.apply(SCORES), TRUTH) and chosen.apply(SCORES).any()
    assert "so they keep any-fpr<=1%. The best share of harmful rows caught" in finding(chosen, "goal-unmet")


def test_a_goal_that_fails_only_on_held_out_rows_says_so():
    for seed in range(20):
        scores, truth = tagger(40, 3, seed)
        chosen = cutline.tune(tags(scores, truth), {"label_1": "recall>=1", "*": "any-fpr<=10%"})
        if "label_0" in chosen.unmet and holds("any-fpr<=10%", chosen.apply(scores), truth):
            assert "blocked on held-out rows is" in chosen.unmet["label_0"]
            return
    pytest.fail("no sample failed only on held-out rows")


@pytest.mark.parametrize(
    ("goal", "remedy"),
    [("fpr<=5%", "any-fpr<=5%"), ("specificity>=0.95", "any-fpr<=5%"), ("flagged<=0.1", "any-flagged<=10%")],
)
def test_bounds_for_each_label_that_add_up_are_pointed_out(goal, remedy):
    assert f"use the goal {remedy}." in finding(cutline.tune(VAL, goal), "goals-add-up")


def test_bounds_do_not_add_up_if_the_labels_flag_the_same_rows():
    copies = tags(SCORES[:, [0, 0, 0]], TRUTH[:, [0, 0, 0]])
    assert finding(cutline.tune(copies, "fpr<=5%"), "goals-add-up") is None
    assert finding(cutline.tune(VAL, "any-fpr<=5%"), "goals-add-up") is None


def test_samples_f1_warns_of_rows_with_no_label_only_if_there_are_many():
    share, has_label = 1 - TRUTH.any(axis=1).mean(), TRUTH.any(axis=1)
    assert finding(cutline.tune(VAL, "samples-f1"), "samples-ignores-empty-rows").startswith(f"{share:.0%} of rows")
    assert (
        finding(cutline.tune(tags(SCORES[has_label], TRUTH[has_label]), "samples-f1"), "samples-ignores-empty-rows")
        is None
    )


def test_samples_f1_does_not_advise_a_bound_that_the_goal_already_has():
    assert finding(cutline.tune(VAL, "samples-f1 and any-fpr<=10%"), "samples-ignores-empty-rows") is None


def test_a_label_that_the_goal_switches_off_is_named():
    scores = SCORES.copy()
    scores[:, 3] = np.random.default_rng(0).normal(-3, 1, len(scores))
    chosen = cutline.tune(tags(scores, TRUTH, names=NAMES), "micro-precision>=0.9")
    assert not chosen.apply(scores)[:, 3].any() and "'surprise'" in finding(chosen, "never-flagged")


def test_a_constraint_that_rests_on_a_few_flags_is_likely_to_be_missed():
    messages = (
        finding(cutline.tune(tags(*tagger(40, seed=seed)), "micro-precision>=0.95"), "likely-to-miss")
        for seed in range(10)
    )
    assert "micro-precision>=0.95 holds on the tuning rows" in next(filter(None, messages))
    assert finding(cutline.tune(VAL, "micro-precision>=0.8"), "likely-to-miss") is None


# Other kinds of data


@pytest.mark.parametrize(
    ("joint", "plain"),
    [("any-fpr<=5%", "fpr<=5%"), ("any-f1", "f1"), ("micro-precision>=0.9", "precision>=0.9"), ("ANY_F2", "f2")],
)
def test_with_one_label_a_joint_goal_is_the_plain_goal(joint, plain):
    val = cutline.Predictions(SCORES[:, 0], TRUTH[:, 0], kind="logits")
    assert cutline.tune(val, joint).to_dict()["labels"] == cutline.tune(val, plain).to_dict()["labels"]


def test_scores_without_truth_get_a_budget_of_whole_rows():
    chosen = cutline.tune(expit(SCORES), "any-flagged<=20%")
    assert chosen.apply(expit(SCORES)).any(axis=1).mean() == 0.2 and list(metrics_of(chosen)) == ["any_flagged"]


def test_a_routers_scores_without_truth_get_a_coverage():
    probabilities = np.exp(ROUTER_SCORES) / np.exp(ROUTER_SCORES).sum(axis=1, keepdims=True)
    assert cutline.tune(probabilities, "coverage>=0.8").apply(probabilities).any(axis=1).mean() == 0.8


def test_out_of_scope_rows_count_as_wrong_answers():
    classes = np.where(np.arange(600) < 100, -1, ROUTER_TRUTH.argmax(axis=1))
    chosen = cutline.tune(
        cutline.Predictions(ROUTER_SCORES, classes, kind="logits", out_of_scope=-1), "micro-precision>=0.75"
    )
    assert_met_and_recorded(chosen, "micro-precision>=0.75", ROUTER_SCORES, classes[:, None] == np.arange(4))


@pytest.mark.parametrize("goal", ["any-fpr<=5%", "samples-f1", "any-flagged<=20%"])
def test_rows_with_some_unknown_truth_count_only_toward_the_flagged_share(goal):
    is_unknown = np.random.default_rng(5).random(TRUTH.shape) < 0.1
    chosen = cutline.tune(tags(SCORES, np.where(is_unknown, np.nan, TRUTH), blank="unknown"), goal)
    rows = slice(None) if "flagged" in goal else ~is_unknown.any(axis=1)
    flags, (key, metric) = chosen.apply(SCORES)[rows], next(iter(metrics_of(chosen).items()))
    assert holds(goal, flags, TRUTH[rows]) and metric["in_sample"] == pytest.approx(
        value_of(key, flags, TRUTH[rows]), abs=1e-6
    )


def test_a_budget_of_whole_rows_needs_no_harmless_rows():
    scores, truth = SCORES[TRUTH.any(axis=1)], TRUTH[TRUTH.any(axis=1)]
    goal = "micro-f1 and any-flagged<=50%"
    assert_met_and_recorded(cutline.tune(tags(scores, truth), goal), goal, scores, truth)


@pytest.mark.parametrize("goal", ["micro-precision>=0.8", "micro-recall>=0.8"])
def test_a_summary_is_tuned_for_a_micro_average(goal, tmp_path):
    chosen = cutline.tune(summary_of(tmp_path, wide(SCORES, TRUTH.astype(int))), goal)
    assert_met_and_recorded(chosen, goal, SCORES, TRUTH)
    assert margins(goal, chosen.apply(SCORES), TRUTH)[0] < 0.03


@pytest.mark.parametrize("confidence", [None, 0.9])
@pytest.mark.parametrize("goal", ["coverage>=0.8", "micro-precision>=0.85"])
def test_a_routers_summary_is_tuned_and_can_have_a_guarantee(goal, confidence, tmp_path):
    frame = wide(ROUTER_SCORES, ROUTER_TRUTH).filter(like="logit").assign(label=np.array(NAMES)[ROUTER_TRUTH.argmax(1)])
    chosen = cutline.tune(summary_of(tmp_path, frame), goal, confidence=confidence)
    assert_met_and_recorded(chosen, goal, ROUTER_SCORES, ROUTER_TRUTH)


@pytest.mark.parametrize(("metric", "bound", "confidence"), [("precision", 0.9, None), ("recall", 0.7, 0.9)])
def test_spans_are_tuned_for_a_micro_average(metric, bound, confidence, tmp_path):
    spans = spans_in(tmp_path)
    chosen = cutline.tune(spans, f"micro-{metric}>={bound}", confidence=confidence)
    assert not chosen.unmet and bound <= cutline.evaluate(spans, chosen).to_dict()["micro"][metric] < bound + 0.06
    assert cutline.check(spans, chosen).passed


@pytest.mark.parametrize("goal", ["any-fpr<=5%", "samples-f1", "micro-recall>=0.4", "any-flagged<=90%"])
@pytest.mark.parametrize("storage", ["zeros", "dictionaries"])
def test_no_threshold_goes_below_the_scores_that_were_saved(goal, storage, tmp_path):
    saved = np.where(expit(SCORES) > 0.3, expit(SCORES), 0)
    val = tags(saved, TRUTH, names=NAMES, kind="probabilities")
    if storage == "dictionaries":
        rows = (
            {"scores": {NAMES[i]: scores[i] for i in np.flatnonzero(scores)}, "labels": np.array(NAMES)[truth].tolist()}
            for scores, truth in zip(saved, TRUTH, strict=True)
        )
        (tmp_path / "val.jsonl").write_text("\n".join(map(json.dumps, rows)))
        val = cutline.load(tmp_path / "val.jsonl")
    chosen = cutline.tune(val, goal)
    order = [NAMES.index(name) for name in chosen.names]
    assert min(chosen.thresholds.values()) >= 0.3
    assert_met_and_recorded(chosen, goal, saved[:, order], TRUTH[:, order])


def test_a_recall_that_needs_unsaved_scores_is_unmet():
    saved = np.where(expit(SCORES) > 0.3, expit(SCORES), 0)
    chosen = cutline.tune(tags(saved, TRUTH, kind="probabilities"), "any-recall>=0.99")
    assert "every saved score" in finding(chosen, "goal-unmet") and (chosen.apply(saved) == (saved > 0)).all()


# Refusals


@pytest.mark.parametrize(
    ("goal", "options", "cause"),
    [
        ("any-fpr<=5%", {"by": np.arange(600) % 2}, "cannot have thresholds by slice. Leave by= out"),
        ("any-fpr<=5%", {"method": "exact"}, "has no exact method"),
        ("f1", {"review": "any-recall>=0.9"}, "a review goal cannot be"),
        ("any-fpr<=5% and recall>=0.5", {}, "'recall>=0.5' is a goal for each label"),
        ("any-f1 and samples-f1", {}, "cannot be the best for both"),
        ("any-fpr<=5% and fixed:0.5", {}, "cannot be joined"),
        ({"joy": "any-f1", "*": "any-fpr<=5%"}, {}, "Keep one, or join them"),
        ({"joy": "f1", "*": "any-fpr<=5%"}, {"shared": True}, "one shared threshold serves one goal"),
        ("any-fpr<=5%", {"prevalence": 0.1}, "Use row weights instead"),
        ("samples-f1", {"prevalence": 0.1}, "Use row weights instead"),
        ("micro-precision>=0.8", {"prevalence": 0.1, "confidence": 0.9}, "Leave prevalence= or confidence= out"),
        ("any-fpr<=5%", {"weight": "weight", "confidence": 0.9}, "Leave weight= or confidence= out"),
        ("any-f1", {"confidence": 0.9}, "confidence is for constraints"),
        ("coverage>=0.8", {}, "only a multi-class model has a coverage"),
        ("any-fpr>=5%", {}, "Write any-fpr<=5%"),
        ("any-fpr<=5", {}, "needs a share from 0 to 1"),
        ("any-fpr", {}, "needs a bound"),
        ("samples-precision>=0.9", {}, "samples average cannot be tuned for"),
        ("micro-fpr<=0.1", {}, "micro average cannot be tuned for"),
    ],
)
def test_what_cannot_work_is_refused_by_name(goal, options, cause):
    with pytest.raises(cutline.InputError, match=cause):
        cutline.tune(VAL, goal, **options)


@pytest.mark.parametrize(
    ("make", "goal", "options", "cause"),
    [
        (lambda _: ROUTES, "any-fpr<=5%", {}, "Use micro-precision or coverage"),
        (lambda _: ROUTES, "samples-f1", {}, "Use micro-precision or coverage"),
        (lambda _: ROUTES, "coverage>=0.8", {"prevalence": 0.1}, "Use row weights instead"),
        (lambda _: expit(SCORES), "any-fpr<=5%", {}, "no truth was found"),
        (lambda _: tags(SCORES, TRUTH | [True, False, False, False]), "any-fpr<=5%", {}, "needs harmless rows"),
        (lambda _: cutline.Predictions(SCORES[:, 0], TRUTH[:, 0], kind="logits"), "samples-f1", {}, "only one label"),
        (
            lambda _: tags(SCORES, np.where(np.eye(4)[np.arange(600) % 4], np.nan, TRUTH), blank="unknown"),
            "any-f1",
            {},
            "no such row",
        ),
        (
            lambda _: tags(SCORES, np.where(SCORES > -2, TRUTH, np.nan), blank="unknown"),
            "micro-recall>=0.8",
            {},
            "depends on its score",
        ),
        (spans_in, "any-recall>=0.8", {}, "entities are counted one by one"),
        (lambda folder: summary_of(folder, wide(SCORES, 1 * TRUTH)), "any-f1", {}, "Open one of its shards"),
        (
            lambda folder: summary_of(folder, wide(SCORES, 1 * TRUTH)),
            "micro-recall>=0.8",
            {"confidence": 0.9},
            "which flags share a row",
        ),
    ],
)
def test_data_that_cannot_measure_the_goal_is_refused(make, goal, options, cause, tmp_path):
    with pytest.raises(cutline.InputError, match=cause):
        cutline.tune(make(tmp_path), goal, **options)


def test_compare_refuses_a_joint_goal():
    with pytest.raises(cutline.InputError, match="any-f1"):
        cutline.compare([VAL, tags(SCORES + 1, TRUTH, names=NAMES)], "any-f1")


# Files, adapters and the command


@pytest.mark.parametrize(("val", "goal"), [(VAL, "any-fpr<=5%"), (VAL, "samples-f1"), (ROUTES, "micro-precision>=0.9")])
def test_the_result_survives_saving_and_pickling(val, goal):
    chosen = cutline.tune(val, goal)
    loaded = cutline.Thresholds.load(io.StringIO(json.dumps(chosen.to_dict(), allow_nan=False)))
    for copy in (loaded, pickle.loads(pickle.dumps(chosen))):
        assert copy == chosen and copy.to_dict() == chosen.to_dict()
        assert cutline.check(val, copy).to_dict() == cutline.check(val, chosen).to_dict()


def test_editing_one_threshold_voids_the_joint_estimate_and_the_guarantee_but_not_the_check():
    document = cutline.tune(VAL, "any-fpr<=5%", confidence=0.9).to_dict()
    document["labels"][3]["threshold"] = 0.1
    del document["labels"][3]["cut"]
    edited = cutline.Thresholds.load(io.StringIO(json.dumps(document)))
    assert not edited.expected.get("any") and not edited.expected.get("goal") and finding(edited, "promise") is None
    assert not cutline.check(VAL, edited).passed


@pytest.mark.slow
def test_a_tuned_classifier_takes_a_joint_goal():
    model = cutline.TunedClassifier(MultiOutputClassifier(LogisticRegression()), "any-fpr<=5%").fit(SCORES, 1 * TRUTH)
    flags = pickle.loads(pickle.dumps(model)).predict(NEW_SCORES) == 1
    assert 0.025 < value_of("any-fpr", flags, NEW_TRUTH) < 0.075


@pytest.mark.parametrize(("goal", "key"), [("any-fpr<=5%", "any_recall"), ("samples-f1", "samples_f1")])
def test_a_trainer_gets_the_joint_goals_own_metric(goal, key):
    metrics = cutline.compute_metrics(NAMES, goal=goal)((SCORES, 1 * TRUTH))
    assert metrics[f"tuned_{key}"] == metrics_of(cutline.tune(VAL, goal))[key]["value"]


def test_the_command_prints_the_joint_estimate_in_plain_words(cli):
    wide(SCORES, 1 * TRUTH).to_csv("val.csv", index=False)
    result = cli("tune", "val.csv", "--goal", "any-fpr<=5%", "--confidence", 0.9, "--out", "thresholds.json")
    printed, expected = " ".join(result.out.split()), cutline.Thresholds.load("thresholds.json").expected["any"]
    assert result.status == 0 and printed.count("[promise]") == 1
    assert f"Expected share of harmless rows blocked on new data: {expected['fpr']:.2%} (95% interval" in printed
    assert f"Expected share of harmful rows caught: {expected['recall']:.1%}" in printed


def test_the_command_fails_with_one_note_if_the_goal_is_unmet(cli):
    wide(SCORES, 1 * TRUTH).to_csv("val.csv", index=False)
    result = cli("tune", "val.csv", "--goal", "any-fpr<=0.1%", "--confidence", 0.9, "--out", "thresholds.json")
    assert result.status != 0 and result.out.count("[goal-unmet]") == 1 and "cannot be met" in result.out
    refused = cli("tune", "val.csv", "--goal", "any-f1", "--method", "exact")
    assert refused.status != 0 and "Leave --method out" in refused.err
