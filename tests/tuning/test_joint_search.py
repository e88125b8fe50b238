"""The search for a joint goal on odd scores, and the counts at every step of its paths against brute force."""

import json

import numpy as np
import pytest
import torch
from scipy.special import expit, log_expit, log_softmax, softmax

import cutline
from cutline.api.inputs import open_data
from cutline.data.population import Population
from cutline.measures.joint_metrics import joint_metric_named
from cutline.rule.rule import Rule
from cutline.stats.folds import RowBlocks
from cutline.tuning.joint.lookup import limits_under
from cutline.tuning.joint.search import JointSearch
from cutline.tuning.joint.step_counts import CountedRows, StepCounts
from cutline.tuning.label_goals import goals_for
from cutline.tuning.procedure import Procedure
from cutline.tuning.ranked_rows import RankedRows
from cutline.tuning.search import SearchPlan
from joint_cases import MULTICLASS_GOALS, MULTILABEL_GOALS, holds, router, routes, tagger, tags, value_of

pytestmark = pytest.mark.filterwarnings("error")

# Each turns logits and their truth into scores, with the options that describe them.
SCORES = {
    "float16 probabilities": lambda logits, _: (expit(3 * logits).astype(np.float16), {"kind": "probabilities"}),
    "few values": lambda logits, _: (np.round(logits / 3) * 3, {}),
    "distances": lambda logits, _: (20 - logits, {"kind": "raw", "lower_is_positive": True}),
    "logits": lambda logits, _: (logits, {}),
    "saturated": lambda logits, _: (expit(10 * logits).astype(np.float32), {"kind": "probabilities"}),
    "bfloat16": lambda logits, _: (torch.tensor(expit(logits)).bfloat16(), {"kind": "probabilities"}),
    "log-probabilities": lambda logits, _: (log_expit(logits).astype(np.float32), {"kind": "logprobs"}),
    "float16 raw scores": lambda logits, _: ((500 + 7 * logits).astype(np.float16), {"kind": "raw"}),
    "huge logits": lambda logits, _: (1000 * logits, {}),
    "separable": lambda _, truth: (10.0 * truth - 5, {}),
    "all tied": lambda logits, _: (0 * logits + 0.3, {}),
    "worse than chance": lambda logits, _: (-logits, {}),
}
ROUTER_SCORES = {
    "a class that is never on top": lambda logits: (logits - [50, 0, 0, 0], {}),
    "float16 probabilities": lambda logits: (softmax(3 * logits, 1).astype(np.float16), {"kind": "probabilities"}),
    "log-probabilities": lambda logits: (log_softmax(logits, 1), {"kind": "logprobs"}),
    "raw scores": lambda logits: (50 + 7 * logits, {"kind": "raw"}),
    "one class always on top": lambda logits: (logits - [0, 50, 50, 50], {}),
    "all tied": lambda logits: (0 * logits, {}),
}


def search_for(predictions, goal, weight=None, shared=False):
    dataset = open_data(predictions).with_population(Population(weight))
    procedure = Procedure(
        (SearchPlan(goals_for(dataset, goal), shared=shared),), np.full((1, 1, len(dataset.names)), np.nan)
    )
    return JointSearch.of(procedure, RankedRows(dataset), RowBlocks.of(dataset, 0))


def flags_at(search, cuts):
    dataset = search.dataset
    return np.transpose([dataset.scale.flags(dataset.cells(label).scores, cut) for label, cut in enumerate(cuts)])


def assert_honest(chosen, goal, scores, truth):
    """The goal holds or is reported as unmet, the recorded values are true, and the file is valid JSON."""
    flags = chosen.apply(scores)
    assert chosen.unmet or holds(goal, flags, truth), goal
    for metric in chosen.expected["goal"]["figures"]:
        assert metric["in_sample"] in (None, pytest.approx(value_of(metric["key"], flags, truth), abs=1e-6))
    json.dumps(chosen.to_dict(), allow_nan=False)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", ["logits", "few values", "float16 probabilities", "distances"])
def test_the_counts_at_every_step_equal_brute_force_on_all_rows_and_on_a_fold(kind, weighted):
    logits, truth = tagger(40)
    scores, options = SCORES[kind](logits, truth)
    weights = np.arange(40) % 5 / 2 if weighted else None
    search = search_for(tags(scores, truth, **options), {"label_1": "f1", "*": "any-f1"}, weights)
    is_held_out, rows = np.arange(40) % 3 == 0, RankedRows(search.dataset)
    on_a_fold = StepCounts(CountedRows(rows, RankedRows(search.dataset, ~is_held_out)), search.path)
    flags = [flags_at(search, cuts) for cuts in search.path.cuts().T]
    for counts, used in ((search.in_sample, slice(None)), (on_a_fold, is_held_out)):
        for key in ("any_mcc", "any_flagged", "micro_precision", "micro_recall", "samples_f1"):
            metric, used_weights = joint_metric_named(key), weights[used] if weighted else None
            wanted = np.array([value_of(key, at_step[used], truth[used], used_weights) for at_step in flags])
            found = metric.of(counts.of(metric))
            followed = np.flatnonzero(found).max() + 1 if key == "samples_f1" else None
            np.testing.assert_allclose(found[:followed], wanted[:followed], atol=1e-9, err_msg=key)
            assert found.max() == pytest.approx(wanted.max())


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_the_lookup_of_many_scores_equals_a_binary_search(dtype):
    rng, largest = np.random.default_rng(0), np.finfo(dtype).max
    logits = rng.normal(0, 5, 5000)
    for values in (logits, expit(4 * logits), 1 + 1e-9 * logits, np.round(logits), 0 * logits, logits / 30 * largest):
        scores = values.astype(dtype)
        for ends in ([], [-np.inf, np.inf], [-1, 1], [-largest, largest]):
            limits = np.sort(np.concatenate([scores[:300], np.array(ends, dtype)]))
            for are_probabilities in (False, True):
                np.testing.assert_array_equal(
                    limits_under(limits, scores, are_probabilities), limits.searchsorted(scores)
                )


def test_a_routers_counts_at_every_step_equal_brute_force():
    scores, truth = router(60)
    search = search_for(routes(scores, truth), "coverage>=0.8")
    for key in ("coverage", "micro_precision"):
        metric = joint_metric_named(key)
        wanted = [value_of(key, flags_at(search, cuts), truth) for cuts in search.path.cuts().T]
        np.testing.assert_allclose(metric.of(search.in_sample.of(metric)), wanted, atol=1e-9)


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("kind", SCORES)
def test_a_path_runs_from_nothing_to_everything_and_its_saved_thresholds_decide_as_counted(kind, shared):
    logits, truth = tagger(30, 3, seed=1)
    scores, options = SCORES[kind](logits, truth)
    search = search_for(tags(scores, truth, **options), "any-f1", shared=shared)
    flags = np.array([flags_at(search, cuts) for cuts in search.path.cuts().T])
    assert not flags[0].any() and flags[-1].all() and (flags[1:] >= flags[:-1]).all()
    for step, counted in enumerate(flags):
        rule = Rule.at_cuts(search.dataset.spec, search.rounded_cuts(step)[None, None])
        np.testing.assert_array_equal(flags_at(search, rule.cuts_on(search.dataset.scale)[0, 0]), counted)


@pytest.mark.parametrize("goal", ["any-fpr<=5%", "micro-precision>=0.9", "any-recall>=0.9"])
def test_a_met_constraint_holds_on_held_out_rows_too(goal):
    for seed in range(3):
        choice = search_for(tags(*tagger(150, seed=seed)), goal).choice
        (constraint,) = choice.goal.constraints
        assert all(
            constraint.holds(rows[constraint.metric.key])[choice.step] for rows in (choice.held_out, choice.in_sample)
        )


@pytest.mark.parametrize("kind", SCORES)
def test_odd_scores_give_an_honest_result(kind):
    logits, truth = tagger(120)
    scores, options = SCORES[kind](logits, truth)
    for goal in ("any-fpr<=5%", "micro-precision>=0.8", "samples-f1", "any-recall>=0.9"):
        assert_honest(cutline.tune(tags(scores, truth, **options), goal), goal, scores, truth)


@pytest.mark.parametrize("kind", ROUTER_SCORES)
def test_a_routers_odd_scores_give_an_honest_result(kind):
    logits, truth = router(120)
    scores, options = ROUTER_SCORES[kind](logits)
    for goal in MULTICLASS_GOALS[:3]:
        assert_honest(cutline.tune(routes(scores, truth, **options), goal), goal, scores, truth)


@pytest.mark.parametrize("goal", ["any-f1", "samples-f1", "any-fpr<=5%", "any-recall>=1", "micro-precision>=0.8"])
def test_separable_scores_are_decided_without_a_mistake(goal):
    _, truth = tagger(120)
    scores = 10.0 * truth - 5
    np.testing.assert_array_equal(cutline.tune(tags(scores, truth), goal).apply(scores), truth)


@pytest.mark.parametrize("goal", MULTILABEL_GOALS)
def test_two_rows_or_no_positives_give_an_honest_result(goal):
    scores, _ = tagger(30, 3)
    for truth in (np.array([[True, False, False], [False] * 3]), np.zeros((30, 3), bool)):
        assert_honest(cutline.tune(tags(scores[: len(truth)], truth), goal), goal, scores[: len(truth)], truth)


@pytest.mark.slow
def test_a_thousand_rare_labels_stay_near_their_budget_on_new_rows():
    (scores, truth), (new_scores, new_truth) = (tagger(rows, 1000, seed) for rows, seed in ((600, 0), (3000, 1)))
    chosen = cutline.tune(tags(scores, truth), "any-fpr<=10%")
    assert_honest(chosen, "any-fpr<=10%", scores, truth)
    assert 0.03 < value_of("any-fpr", chosen.apply(new_scores), new_truth) < 0.15
