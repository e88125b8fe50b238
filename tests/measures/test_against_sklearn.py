"""Every metric that `evaluate` reports, against scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit, softmax
from sklearn import metrics

import cutline
from cutline.measures.curves import Track, curve, histograms
from made import multiclass, multilabel, tables

RATES = ("precision", "recall", "f1")


def assert_like_sklearn(label, truth, scores, flagged, weight=None):
    tn, fp, fn, tp = metrics.confusion_matrix(truth, flagged, labels=[0, 1], sample_weight=weight).ravel()
    assert [label[key] for key in ("tp", "fp", "fn", "tn")] == pytest.approx([tp, fp, fn, tn], abs=1e-9)
    rates = metrics.precision_recall_fscore_support(truth, flagged, labels=[1], zero_division=0, sample_weight=weight)
    assert [label[key] for key in (*RATES, "support")] == pytest.approx(np.ravel(rates), abs=1e-9)
    assert label["accuracy"] == pytest.approx(metrics.accuracy_score(truth, flagged, sample_weight=weight), abs=1e-9)
    auc = metrics.roc_auc_score(truth, scores, sample_weight=weight) if 0 < truth.sum() < len(truth) else None
    precision = metrics.average_precision_score(truth, scores, sample_weight=weight) if truth.any() else None
    assert [label["roc_auc"], label["average_precision"]] == pytest.approx([auc, precision], abs=1e-9)


@pytest.mark.slow
@given(tables(least_labels=2), st.sampled_from([0.0, 0.1, 0.5, 0.62, 1.0]))
def test_multilabel_metrics_equal_sklearn(table, threshold):
    scores, truth = table
    result = cutline.evaluate(cutline.Predictions(scores, truth, kind="logits"), threshold)
    summary, flagged = result.to_dict(), (scores.astype(float) > logit(threshold)).astype(int)
    for index, label in enumerate(summary["labels"]):
        assert_like_sklearn(label, truth[:, index], scores[:, index].astype(float), flagged[:, index])
    for mean in ("macro", "micro", "weighted"):
        expected = metrics.precision_recall_fscore_support(truth, flagged, average=mean, zero_division=0)[:3]
        assert [summary[mean][rate] for rate in RATES] == pytest.approx(expected, abs=1e-9)
    assert result.exact_match == pytest.approx(metrics.accuracy_score(truth, flagged))
    assert result.hamming_loss == pytest.approx(metrics.hamming_loss(truth, flagged))
    assert cutline.macro_f1_score(truth, flagged) == pytest.approx(summary["macro"]["f1"])
    assert cutline.micro_f1_score(truth, flagged) == pytest.approx(summary["micro"]["f1"])


@pytest.mark.slow
@given(tables(), st.integers(0, 99))
def test_weighted_metrics_equal_sklearn(table, seed):
    scores, truth = table
    weight = np.random.default_rng(seed).uniform(0.1, 5, len(truth))
    result = cutline.evaluate(cutline.Predictions(scores, truth, kind="logits"), weight=weight).to_dict()
    for index, label in enumerate(result["labels"]):
        assert_like_sklearn(
            label, truth[:, index], scores[:, index].astype(float), (scores[:, index] > 0).astype(int), weight
        )


@pytest.mark.slow
def test_large_inputs_cross_every_tile_and_chunk_boundary():
    scores, truth = multilabel(600_001, 2, prevalence=0.6)
    scores = scores.round(1).astype(np.float32)
    for index, label in enumerate(cutline.evaluate(cutline.Predictions(scores, truth)).to_dict()["labels"]):
        assert_like_sklearn(label, truth[:, index], scores[:, index], (scores[:, index] > 0).astype(int))
    scores, truth = multilabel(2000, 601)
    result = cutline.evaluate(cutline.Predictions(np.asfortranarray(scores), truth)).per_label
    np.testing.assert_array_equal(result.tp, ((scores > 0) & (truth == 1)).sum(axis=0))
    assert result.roc_auc.iloc[-1] == pytest.approx(metrics.roc_auc_score(truth[:, -1], scores[:, -1]), abs=1e-9)


@pytest.mark.parametrize(
    ("counts", "expected", "digits"),
    [((70, 10, 20, 80), [0.875, 0.778, 0.824, 0.833], 3), ((40, 5, 10, 45), [0.89, 0.80, 0.84, 0.85], 2)],
)
def test_worked_examples(counts, expected, digits):
    predictions = cutline.Predictions(np.repeat([0.9, 0.9, 0.1, 0.1], counts), np.repeat([1, 0, 1, 0], counts))
    (label,) = cutline.evaluate(predictions).to_dict()["labels"]
    assert [round(label[key], digits) for key in (*RATES, "accuracy")] == expected


@pytest.mark.parametrize("threshold", [None, 0.6])
def test_multiclass_predicts_the_top_class_or_abstains(threshold):
    logits, classes = multiclass()
    chances = softmax(logits, axis=1)
    answers = np.where(chances.max(axis=1) > (threshold or 0), chances.argmax(axis=1), 4)
    result = cutline.evaluate(cutline.Predictions(logits, classes), threshold)
    summary = result.to_dict()
    for index, label in enumerate(summary["labels"]):
        assert_like_sklearn(label, (classes == index).astype(int), chances[:, index], (answers == index).astype(int))
    assert (summary["accuracy"], summary["coverage"]) == pytest.approx(
        [np.mean(answers == classes), np.mean(answers < 4)]
    )
    np.testing.assert_array_equal(result.confusion, metrics.confusion_matrix(classes, answers, labels=range(5)))


def test_unknown_truth_is_left_out_for_its_label_only():
    scores, truth = multilabel()
    marked = truth.astype(float)
    marked[:50, 0], marked[50:60, 1], marked[60:65, 2] = np.nan, -100, -1
    result = cutline.evaluate(cutline.Predictions(scores, marked)).to_dict()
    for index, label in enumerate(result["labels"]):
        known = marked[:, index] >= 0
        assert_like_sklearn(label, truth[known, index], scores[known, index], (scores[known, index] > 0).astype(int))
    assert "65 cells" in next(
        finding["message"] for finding in result["findings"] if finding["code"] == "unknown-truth"
    )


def test_curves_equal_sklearn():
    scores, truth = multilabel()
    scores = scores.round(1)
    result = cutline.evaluate(cutline.Predictions(scores, truth))
    for name, flat in (("label_1", (truth[:, 1], scores[:, 1])), (None, (truth.ravel(), scores.ravel()))):
        fpr, tpr, _ = metrics.roc_curve(*flat, drop_intermediate=False)
        precision, _, _ = metrics.precision_recall_curve(*flat)
        points = result.curve(name)
        np.testing.assert_allclose([points.fpr, points.recall], [fpr, tpr])
        np.testing.assert_allclose(points.precision[1:], precision[-2::-1])


def test_drawn_points_are_few_and_exact():
    scores, truth = multilabel(20_000, 1)
    ranking = cutline.Predictions(scores, truth)._dataset.ranking
    points = curve(ranking[0])
    assert len(points.cuts) < 310
    np.testing.assert_array_equal(points.counts.tp, ((scores > points.cuts) & (truth == 1)).sum(axis=0))
    assert (points.counts.flagged[0], points.counts.flagged[-1]) == (20_000, 0)
    _, positives, negatives = histograms(ranking[0], Track.of(ranking))
    assert (positives.sum(), negatives.sum()) == (truth.sum(), 20_000 - truth.sum())


def test_another_prevalence_moves_precision_and_not_recall():
    scores, truth = multilabel(2000, 1)
    predictions = cutline.Predictions(scores, truth)
    (before,), (after,) = (cutline.evaluate(predictions, prevalence=p).to_dict()["labels"] for p in (None, 0.01))
    hits, false = 0.01 * before["recall"], 0.99 * before["fp"] / (before["fp"] + before["tn"])
    assert (after["recall"], after["precision"]) == pytest.approx([before["recall"], hits / (hits + false)])
