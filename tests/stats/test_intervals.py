"""Intervals, against published examples and against known truth."""

import numpy as np
import pytest
from scipy.stats import norm

import cutline
from cutline.measures.counts import Counts
from cutline.measures.metrics import metric_named
from cutline.stats.areas import PSEUDO_ROWS, _variances_and_shifts

APART, CUT = 2.0, 1.4


def intervals(*arrays, threshold=None, **more):
    predictions = cutline.Predictions(*arrays, kind="raw")
    return [
        label["intervals"]
        for label in cutline.evaluate(predictions, threshold, intervals=True, **more).to_dict()["labels"]
    ]


@pytest.mark.parametrize(
    ("hits", "trials", "published"),
    [(81, 263, [0.2553, 0.3662]), (15, 148, [0.0624, 0.1605]), (0, 20, [0, 0.1611]), (1, 29, [0.0061, 0.1718])],
)
@pytest.mark.parametrize("weight", [None, 7.5])
def test_a_share_has_the_score_interval_of_newcombe_1998(hits, trials, published, weight):
    scores, truth = np.append(np.arange(trials) < hits, [0, 1]), np.append(np.ones(trials), [0, 0])
    weights = weight and np.full(len(truth), weight)
    assert intervals(scores, truth, weight=weights)[0]["recall"] == pytest.approx(published, abs=5e-5)
    assert intervals(1 - scores, 1 - truth, weight=weights)[0]["specificity"] == pytest.approx(published, abs=5e-5)


def test_roc_auc_has_delongs_variance_on_the_ct_ratings_of_hanley_and_mcneil_1982(monkeypatch):
    normal, abnormal = np.repeat(np.arange(1, 6), [33, 6, 6, 11, 2]), np.repeat(np.arange(1, 6), [3, 2, 2, 11, 33])
    scores, truth = np.append(normal, abnormal), np.append(0 * normal, 0 * abnormal + 1)
    wins = (abnormal[:, None] > normal) + (abnormal[:, None] == normal) / 2
    error = np.sqrt(wins.mean(1).var(ddof=1) / len(abnormal) + wins.mean(0).var(ddof=1) / len(normal))
    assert round(wins.mean(), 3) == 0.893
    low, high = intervals(scores, truth, threshold=3.5)[0]["roc_auc"]
    assert low < 0.893 - 1.96 * error < high and (high - low) / (2 * 1.96 * error) == pytest.approx(1, abs=0.1)
    monkeypatch.setattr("cutline.stats.areas.PSEUDO_ROWS", 0 * PSEUDO_ROWS)
    variances, _ = _variances_and_shifts(cutline.Predictions(scores, truth, kind="raw")._dataset, 0)
    assert np.sqrt(variances[0]) == pytest.approx(error)


def true_metrics(prevalence):
    recall, fpr = norm.sf(CUT - APART), norm.sf(CUT)
    counts = Counts.of(prevalence * recall, (1 - prevalence) * fpr, prevalence, 1 - prevalence)
    cuts = np.linspace(-8, 12, 4001)
    hits = prevalence * norm.sf(cuts - APART)
    precision = hits / (hits + (1 - prevalence) * norm.sf(cuts))
    areas = {
        "roc_auc": norm.cdf(APART / 2**0.5),
        "average_precision": np.average(precision, weights=norm.pdf(cuts - APART)),
    }
    return {
        key: float(metric_named(key).of(counts))
        for key in ("precision", "recall", "f1", "npv", "fpr", "mcc", "flagged")
    } | areas


@pytest.mark.slow
@pytest.mark.parametrize("design", ["plain", "few positives", "weights", "groups", "prevalence"])
def test_intervals_cover_the_truth(design):
    rng, rows, labels = np.random.default_rng(0), 240 if design == "few positives" else 1600, 400
    truth, noise = rng.random((rows, labels)) < 0.1, rng.normal(size=(rows, labels))
    if design == "groups":
        truth = truth[: rows // 8].repeat(8, axis=0)
        noise = 0.7**0.5 * noise[: rows // 8].repeat(8, axis=0) + 0.3**0.5 * rng.normal(size=noise.shape)
    population = {
        "weights": {"weight": rng.lognormal(0, 1, rows)},
        "groups": {"groups": np.arange(rows) // 8},
        "prevalence": {"prevalence": 0.03},
    }
    found = intervals(noise + APART * truth, truth, threshold=CUT, **population.get(design, {}))
    for key, value in true_metrics(0.03 if design == "prevalence" else 0.1).items():
        covered = np.mean([label[key][0] <= value <= label[key][1] for label in found])
        assert 0.91 <= covered <= 0.995, key


def test_copies_of_a_row_in_one_group_add_no_evidence():
    scores, truth = np.random.default_rng(0).normal(size=300) + np.arange(300) % 2, np.arange(300) % 2
    (once,), (copied,) = (
        intervals(scores, truth),
        intervals(scores.repeat(5), truth.repeat(5), groups=np.arange(1500) // 5),
    )
    for key, ends in once.items():
        assert copied[key] == pytest.approx(ends, abs=2e-3), key


def test_a_summary_has_the_intervals_of_its_rows(folder):
    rng = np.random.default_rng(0)
    truth = rng.random(3000) < 0.2
    with open("shard.csv", "w") as file:
        file.write("label,logit\n" + "".join(f"{int(t)},{rng.normal() + 2 * t - 1}\n" for t in truth))
    rows, summary = (
        cutline.evaluate(predictions, intervals=True).to_dict()["labels"][0]
        for predictions in (cutline.load("shard.csv"), cutline.summarize("shard.csv"))
    )
    for key, ends in rows["intervals"].items():
        assert summary["intervals"][key] == pytest.approx(ends, abs=summary.get(f"{key}_error", 0) * 2 + 1e-3), key
