"""The check allows for the noise of the tuning rows, whatever their weights, prevalence, groups and slices."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import betabinom

import cutline
from cutline.api.predictions import dataset_of
from cutline.data.decisions import Decisions
from cutline.measures.metrics import PRECISION, RECALL
from cutline.monitoring.tuning_noise import TuningEvidence
from cutline.stats.histogram import effective_size_of_share
from cutline.stats.significance import chance_of_missing


def rows(rng, size, positives=0.1, negative_weight=1, weight_spread=0, slices=(1,), shift=0):
    """`shift`, which may have one value for each slice, moves the positives and the negatives toward each other."""
    truth, slice_of_row = rng.random(size) < positives, rng.choice(len(slices), size, p=slices)
    shifts = np.broadcast_to(shift, len(slices))[slice_of_row]
    logits = rng.normal(size=size) + np.where(truth, -0.5 - shifts, -2 + shifts)
    weights = np.where(truth, 1, negative_weight) * rng.lognormal(0, weight_spread, size)
    columns = {"weight": weights, "slice": np.array(list("abc"))[slice_of_row]}
    return cutline.Predictions(logits, truth, kind="logits", columns=columns)


def evidence(data, chosen, level="flag"):
    decisions = Decisions.of(dataset_of(data), chosen)
    return TuningEvidence.of_labels(decisions.at_review() if level == "review" else decisions, chosen, level)[0]


def changed(chosen, folder, **keys):
    """Return the thresholds after replacing keys of their only label in the file."""
    document = chosen.to_dict()
    document["labels"][0] |= keys
    (folder / "changed.json").write_text(json.dumps(document))
    return cutline.Thresholds.load(folder / "changed.json")


def test_trials_of_weighted_rows_give_the_variance_of_a_simulation():
    rng = np.random.default_rng(0)
    data = rows(rng, 4000, positives=0.5, negative_weight=30)
    chosen = cutline.tune(data, "fixed:0.5", weight="weight")
    tp, fp, fn, _ = counts = np.array(chosen.record.labels[0].tuned_on.counts)
    drawn = rng.multinomial(4000, counts / 4000, 5000)
    precision = drawn[:, 0] / (drawn[:, 0] + 30 * drawn[:, 1])
    simulated = precision.mean() * (1 - precision.mean()) / precision.var()
    assert simulated < (tp + fp) / 2
    assert evidence(data, chosen).trials(PRECISION, efficiency_now=1) == pytest.approx(simulated, rel=0.1)
    assert evidence(data, chosen).trials(RECALL, efficiency_now=0.1) == pytest.approx(tp + fn, rel=0.01)


@pytest.mark.parametrize(("kind", "sign"), [("logits", 1), ("raw", -1)])
def test_trials_of_a_review_goal_are_counted_at_the_review_threshold(kind, sign):
    rng = np.random.default_rng(0)
    truth = rng.random(4000) < 0.1
    scores = sign * (rng.normal(size=4000) + 1.5 * truth - 9)
    data = cutline.Predictions(scores, truth, kind=kind, lower_is_positive=sign < 0)
    chosen = cutline.tune(data, "precision>=0.8", review="precision>=0.3")
    counted = chosen.apply(scores).sum() + chosen.for_review(scores).sum()
    assert evidence(data, chosen, "review").trials(PRECISION, efficiency_now=1) == pytest.approx(counted, rel=0.05)


def test_a_label_with_no_usable_histogram_is_still_checked(folder):
    rng = np.random.default_rng(0)
    chosen = cutline.tune(rows(rng, 2000, positives=0.5), "recall>=0.8", prevalence=0.1)
    healthy, shifted = rows(rng, 5000), rows(rng, 5000, shift=0.5)
    damaged = chosen.to_dict()["labels"][0]["histogram"] | {"positives": [1]}
    for histogram in (None, damaged):
        loaded = changed(chosen, folder, histogram=histogram)
        assert cutline.check(healthy, loaded).passed and not cutline.check(shifted, loaded).passed


def test_the_histogram_of_an_edited_threshold_is_not_evidence(folder):
    data = rows(np.random.default_rng(0), 2000, positives=0.5)
    edited = changed(cutline.tune(data, "recall>=0.8", prevalence=0.1), folder, threshold=0.5, cut=0.0)
    assert evidence(data, edited).histogram is None and not cutline.check(data, edited).passed


@pytest.mark.slow
@pytest.mark.parametrize(
    ("then", "now", "options"),
    [
        ({"positives": 0.5}, {"positives": 0.03}, {"review": "precision>=0.15", "prevalence": 0.03}),
        ({"weight_spread": 1.5}, {}, {"goal": "precision>=0.6", "weight": "weight"}),
        (
            {"positives": 0.48, "negative_weight": 30, "slices": (0.7, 0.2, 0.1)},
            {"positives": 0.03, "slices": (0.7, 0.2, 0.1)},
            {"goal": "precision>=0.3", "weight": "weight", "by": "slice"},
        ),
        ({"slices": (0.9, 0.1)}, {"slices": (0.1, 0.9)}, {"goal": "recall>=0.8", "by": "slice"}),
    ],
    ids=["prevalence and review", "uneven weights", "weights and slices", "a small slice grows"],
)
def test_healthy_rows_seldom_fail_and_shifted_rows_mostly_do(then, now, options):
    rng, failed = np.random.default_rng(0), []
    healthy, shifted = rows(rng, 30_000, **now), rows(rng, 5000, **now, shift=0.7)
    for _ in range(40):
        chosen = cutline.tune(rows(rng, 2000, **then), **options)
        failed.append([not cutline.check(new, chosen).passed for new in (healthy, shifted)])
    false_alarms, caught = np.sum(failed, axis=0)
    assert false_alarms <= 3 and caught >= 34


def test_a_slice_with_an_unmet_goal_does_not_fail_all_rows_together():
    rng, slices = np.random.default_rng(0), {"slices": (0.6, 0.4), "shift": (-0.5, 0.75)}
    chosen = cutline.tune(rows(rng, 5000, **slices), "precision>=0.4 and recall>=0.4", by="slice")
    record = chosen.record.labels[0]
    assert [place.slice for place in record.unmet_at] == ["b"]
    assert record.tuned_on.tp / (record.tuned_on.tp + record.tuned_on.fp) < 0.35
    result = cutline.check(rows(rng, 20_000, **slices), chosen)
    assert result.passed and [tested.goal for tested in result.constraints if tested.slice is None] == ["recall>=0.4"]


@pytest.mark.parametrize("has_truth", [True, False])
def test_a_review_budget_is_tested_in_each_slice(has_truth):
    rng = np.random.default_rng(0)
    truth, slices = rng.random(20_000) < 0.05, np.where(rng.random(20_000) < 0.03, "de", "en")
    logits = rng.normal(size=20_000) + 3 * truth - 3
    tuned_on = cutline.Predictions(logits, truth, kind="logits", columns={"language": slices})
    chosen = cutline.tune(tuned_on, "fixed:0.95", review="flagged<=10%", by="language")
    logits = logits + 0.8 * (slices == "de")
    new = cutline.Predictions(logits, truth, kind="logits", columns={"language": slices})
    result = cutline.check(new if has_truth else pd.DataFrame({"logit": logits, "language": slices}), chosen)
    (failed,) = [constraint for constraint in result.constraints if not constraint.passed]
    assert (failed.slice, failed.level, result.passed) == ("de", "review", False)
    assert failed.value == pytest.approx(chosen.for_review(logits, by=slices)[slices == "de"].mean())


def test_optimism_counts_as_fewer_successes_on_the_tuning_rows():
    p_value = chance_of_missing(0.7, 0.8, 1000, 100, at_least=True, optimism=3)
    assert p_value == pytest.approx(betabinom.cdf(700, 1000, 77, 100 - 77 + 1))


def test_copies_of_a_row_add_nothing_to_the_size_of_a_share():
    is_counted = np.arange(100) < 20
    assert effective_size_of_share(is_counted, None, None) == pytest.approx(100)
    assert effective_size_of_share(is_counted.repeat(4), None, np.arange(400) // 4) == pytest.approx(100)
