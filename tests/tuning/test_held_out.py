"""Held-out estimates and guarantees against known truth. `test_simulation.py` combines the options."""

import numpy as np
import pytest
from scipy.stats import norm

import cutline
from cutline.data.population import Population
from cutline.render.tuning import headline
from cutline.stats.folds import RowBlocks
from cutline.tuning.label_goals import goals_for
from cutline.tuning.tune import held_out_tuning
from made import multilabel


def simulated(seed, rows, labels, prevalence, separation, group=1):
    """Return normal scores and their truth. Rows of a group share their truth and 70% of their noise."""
    rng = np.random.default_rng(seed)
    truth = np.repeat(rng.random((rows // group, labels)) < prevalence, group, axis=0)
    shared = np.repeat(rng.normal(size=(rows // group, labels)), group, axis=0)
    return 0.7**0.5 * shared + 0.3**0.5 * rng.normal(size=truth.shape) + separation * truth, truth


def true_metrics(chosen, prevalence, separation):
    """Return what each threshold scores on the population that `simulated` draws from."""
    cuts = np.array(list(chosen.thresholds.values()))
    hits, false_flags = prevalence * norm.sf(cuts - separation), (1 - prevalence) * norm.sf(cuts)
    return {
        "recall": hits / prevalence,
        "f1": 2 * hits / (prevalence + hits + false_flags),
        "cost": false_flags + 20 * (prevalence - hits),
        "precision": hits / np.maximum(hits + false_flags, 1e-300),
        "npv": (1 - prevalence - false_flags) / np.maximum(1 - hits - false_flags, 1e-300),
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("goal", "keywords", "group"),
    [
        ("precision>=0.8", {"confidence": 0.9}, 1),
        ("precision>=0.8", {}, 1),
        ("f1", {"weight": np.random.default_rng(0).lognormal(0, 2, 2000)}, 1),
        ("cost:fp=1,fn=20", {}, 1),
        ("f1", {"groups": np.arange(2000) // 4}, 4),
    ],
)
def test_expected_covers_what_the_returned_thresholds_score(goal, keywords, group):
    chosen = cutline.tune(cutline.Predictions(*simulated(0, 2000, 200, 0.04, 3, group), kind="raw"), goal, **keywords)
    for key, values in true_metrics(chosen, 0.04, 3).items():
        if key in chosen.labels[0].expected and key != "precision":
            low, high = np.array([label.expected["intervals"][key] for label in chosen.labels]).T
            assert ((low - 1e-4 <= values) & (values <= high + 1e-4)).mean() >= 0.91, key
            assert np.median(high - low) < 0.75


@pytest.mark.slow
@pytest.mark.parametrize(("key", "bound"), [("recall", 0.9), ("precision", 0.8), ("npv", 0.98)])
def test_a_guarantee_holds_for_rows_in_groups_and_breaks_if_they_are_ignored(key, bound):
    val = cutline.Predictions(*simulated(0, 8000, 150, 0.1, 2.5, group=8), kind="raw")
    kept, ignored = (
        cutline.tune(val, f"{key}>={bound}", confidence=0.9, groups=g) for g in (np.arange(8000) // 8, None)
    )
    is_guaranteed = np.array([label.status != "unmet" for label in kept.labels])
    broken, otherwise = (true_metrics(chosen, 0.1, 2.5)[key] < bound for chosen in (kept, ignored))
    assert is_guaranteed.mean() > 0.8 and (broken & is_guaranteed).mean() <= 0.1 < otherwise.mean()


@pytest.mark.slow
def test_groups_whose_rows_are_independent_cost_a_guarantee_little():
    val = cutline.Predictions(*simulated(0, 4000, 50, 0.1, 2.5), kind="raw")
    grouped, plain = (cutline.tune(val, "recall>=0.9", confidence=0.9, groups=g) for g in (np.arange(4000) // 80, None))
    assert true_metrics(grouped, 0.1, 2.5)["recall"].mean() < true_metrics(plain, 0.1, 2.5)["recall"].mean() + 0.01


@pytest.fixture
def truth_for_high_scores():
    scores, truth = multilabel(20_000, 1, prevalence=0.05)
    return scores, cutline.Predictions(scores, np.where(scores > np.quantile(scores, 0.95), truth, np.nan))


def test_no_recall_is_expected_where_only_high_scores_have_truth(truth_for_high_scores):
    chosen = cutline.tune(truth_for_high_scores[1], "recall>=0.8", confidence=0.9)
    assert "cannot say whether recall>=0.8 holds" in chosen.unmet["positive"]
    assert chosen.expected["macro"]["recall"] is None is chosen.expected["in_sample"]["micro"]["f1"]
    assert chosen.expected["macro"]["precision"] > 0.7 and "no estimate of recall" in headline(chosen)
    codes = {finding["code"] for finding in chosen.findings}
    assert "truth-depends-on-score" in codes and "promise" not in codes


def test_a_precision_constraint_flags_no_lower_than_the_truth_reaches(truth_for_high_scores):
    scores, val = truth_for_high_scores
    chosen = cutline.tune(val, "precision>=0.3", confidence=0.9)
    assert not chosen.unmet and chosen.apply(scores).mean() == 0.05


@pytest.mark.parametrize("budget", [0.02, 0.2])
def test_a_flagged_share_is_of_all_rows(truth_for_high_scores, budget):
    scores, val = truth_for_high_scores
    chosen = cutline.tune(val, f"flagged<={budget}")
    low, high = chosen.labels[0].expected["intervals"]["flagged"]
    assert not chosen.unmet and chosen.apply(scores).mean() == budget and budget - 0.01 < low < budget < high


def test_truth_that_is_missing_at_random_changes_no_estimate():
    scores, truth = multilabel(5000, 1)
    truth = np.where(np.random.default_rng(1).random(truth.shape) < 0.5, truth, np.nan)
    chosen = cutline.tune(cutline.Predictions(scores, truth), "recall>=0.8")
    assert not chosen.unmet and chosen.expected["macro"]["recall"] == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize(
    ("goal", "confidence"), [("f1", None), ("precision>=0.8", 0.9), ("cost:fp=1,fn=2", None), ("micro-f1", None)]
)
def test_the_estimate_for_a_comparison_equals_that_of_tune(goal, confidence):
    predictions = cutline.Predictions(*multilabel(600))
    amount = np.random.default_rng(0).lognormal(size=600) if goal.startswith("cost") else None
    population = {"prevalence": 0.2, "amount": amount, "groups": np.arange(600) // 2}
    chosen = cutline.tune(predictions, goal, confidence=confidence, seed=3, **population)

    dataset = predictions._dataset.with_population(Population(**population))
    goals = goals_for(dataset, goal)
    tuning = held_out_tuning(dataset, goals, RowBlocks.of(dataset, 3), confidence=confidence)

    value = tuning.held_out.outcome.over_labels(goals[0], goals[0].main_metric, np.arange(4))
    assert value == pytest.approx(chosen.expected["goal"]["figures"][0]["value"], abs=1e-6)
    assert tuning.cuts.tolist() == [label.cut for label in chosen.labels]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("goal", ["f1", "recall>=0.8"])
def test_the_expected_counts_are_those_of_corrected_cross_validation(goal, seed):
    scores, truth = (part[:, 0] for part in simulated(seed, 400, 1, 0.3, 1.5))
    weights = np.random.default_rng(seed).lognormal(size=400) if seed % 2 else np.ones(400)

    def flags_when_tuned_on(rows):
        predictions = cutline.Predictions(scores[rows], truth[rows], kind="raw")
        return cutline.tune(predictions, goal, method="exact", weight=weights[rows]).apply(scores)[:, 0]

    predictions = cutline.Predictions(scores, truth, kind="raw")
    fold_of_row = RowBlocks.of(predictions._dataset.with_population(Population(weight=weights)), 0).fold_of_row
    by_fold = np.array([flags_when_tuned_on(fold_of_row != fold) for fold in range(5)])
    flags = flags_when_tuned_on(slice(None)) + (by_fold[fold_of_row, np.arange(400)] - by_fold.mean(axis=0))
    hits = (weights * flags)[truth].sum()

    expected = cutline.tune(predictions, goal, method="exact", weight=weights).labels[0].expected
    assert expected["recall"] == pytest.approx(hits / weights[truth].sum(), abs=1e-6)
    assert expected["precision"] == pytest.approx(hits / (weights * flags).sum(), abs=1e-6)


def with_one_positive_of_the_last_label():
    scores, truth = multilabel(600)
    truth[:, -1] = np.arange(600) == 0
    return cutline.Predictions(scores, truth, names=list("abcd"))


def missing_estimates(chosen):
    return [finding for finding in chosen.findings if finding["code"] == "no-estimate"]


def test_a_label_with_one_positive_gets_a_threshold_but_no_estimate():
    chosen = cutline.tune(with_one_positive_of_the_last_label())
    assert [chosen.expected["labels"]["d"][key] for key in ("precision", "recall", "f1")] == [None] * 3
    assert [finding["labels"] for finding in missing_estimates(chosen)] == [["d"]] and "d" in chosen.thresholds
    low, high = chosen.expected["macro"]["intervals"]["f1"]
    others = sum(chosen.expected["labels"][name]["f1"] for name in "abc")
    assert low < others / 4 and (others + 1) / 4 < high


def test_under_a_prevalence_a_label_with_one_positive_spoils_the_micro_average():
    chosen = cutline.tune(with_one_positive_of_the_last_label(), prevalence=0.1)
    assert chosen.expected["micro"]["f1"] is None and chosen.expected["macro"]["f1"] is not None
    assert "Micro averages" in missing_estimates(chosen)[-1]["message"]


@pytest.mark.parametrize(("tuned_at", "stated"), [(0.03, 0.2), (0.3, 0.02)])
def test_a_review_budget_for_several_labels_holds_at_the_stated_prevalence(tuned_at, stated):
    predictions = cutline.Predictions(*simulated(0, 8000, 3, tuned_at, 2), kind="raw")
    chosen = cutline.tune(predictions, "fixed:3", review="flagged<=5%", prevalence=stated)
    share = chosen.for_review(simulated(1, 50_000, 3, stated, 2)[0]).any(axis=1).mean()
    assert 0.04 < share < 0.06 and chosen.expected["review"] is None
    assert "share of rows in review has no estimate" in missing_estimates(chosen)[0]["message"]


def test_the_headline_has_an_interval_for_the_labels_that_have_an_estimate():
    chosen = cutline.tune(with_one_positive_of_the_last_label())
    mean = np.mean([chosen.expected["labels"][name]["f1"] for name in "abc"])
    assert f"for 3 of the 4 labels: {mean:.3f} (95% interval" in headline(chosen)


def test_a_label_that_flags_nothing_at_the_default_gives_the_headline_no_precision_there():
    scores, truth = simulated(0, 2000, 2, 0.3, 3)
    chosen = cutline.tune(cutline.Predictions(scores - [0, 9], truth, kind="logits"), "precision>=0.8")
    precision, recall = chosen.expected["goal"]["met"]["figures"]
    assert precision["default"] is None
    assert recall["default"] == pytest.approx((scores[truth[:, 0], 0] > 0).mean() / 2, abs=1e-6)
    with_zero = chosen.expected["goal"]["figures"][0]["default"]
    assert with_zero == pytest.approx(truth[scores[:, 0] > 0, 0].mean() / 2, abs=1e-6)


@pytest.mark.parametrize("labels", [1, 3])
def test_a_trainer_still_gets_its_tuned_metric_when_positives_are_too_few(labels):
    scores, truth = np.linspace(-2, 2, 20 * labels).reshape(20, labels), np.eye(20, labels, dtype=int)
    assert cutline.compute_metrics(goal="f1")((scores, truth))["tuned_macro_f1"] == 0


def test_an_averaged_precision_allows_for_labels_that_meet_their_bound_only_by_luck():
    """Every label's top score has a true precision of 0.7, so any that meets `precision>=0.8` was lucky."""
    rng, lows = np.random.default_rng(0), []
    for _ in range(30):
        is_high = rng.random((600, 40)) < 0.02
        truth = rng.random(is_high.shape) < np.where(is_high, 0.7, 0.05)
        data = cutline.Predictions(np.where(is_high, 0.8, 0.2), truth, kind="probabilities", task="multilabel")
        expected = cutline.tune(data, "precision>=0.8").expected
        headline_figure = next(figure for figure in expected["goal"]["met"]["figures"] if figure["key"] == "precision")
        lows.append([expected["micro"]["intervals"]["precision"][0], headline_figure["interval"][0]])
    assert (np.mean(np.array(lows) <= 0.7, axis=0) >= 0.9).all() and (np.median(lows, axis=0) > 0.5).all()


@pytest.mark.parametrize(("flags", "precision"), [(1, 2 / 3), (2, 3 / 4)])
def test_one_or_two_right_flags_do_not_promise_a_perfect_precision(flags, precision):
    scores = np.r_[np.full(flags, 0.9), np.full(200, 0.1)]
    truth = np.r_[np.ones(flags, bool), np.arange(200) % 10 == 0]
    chosen = cutline.tune(cutline.Predictions(scores, truth, kind="probabilities"), "precision>=0.9")
    assert chosen.apply(scores).sum() == flags
    assert chosen.expected["labels"][chosen.names[0]]["precision"] == pytest.approx(precision, abs=1e-4)
    assert "likely-to-miss" in {finding["code"] for finding in chosen.findings}
