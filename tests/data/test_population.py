"""Weights and a prevalence reach every figure, as scikit-learn's `sample_weight` does."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import cutline
from made import multiclass, multilabel

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("prevalence", [None, 0.02])
def test_every_binary_metric_follows_the_population(prevalence):
    scores, truth = (side[:, 0] for side in multilabel(500))
    given = RNG.lognormal(size=500)
    result = cutline.evaluate(cutline.Predictions(scores, truth), weight=given, prevalence=prevalence)
    odds = np.average(truth, weights=given) / np.average(1 - truth, weights=given)
    weights = given * np.where(truth, 1, odds * (1 - prevalence) / prevalence if prevalence else 1)
    pair, same, found = (truth, scores > 0), {"sample_weight": weights}, result.to_dict()["labels"][0]
    wanted = {
        "precision": metrics.precision_score(*pair, **same),
        "specificity": metrics.recall_score(*pair, pos_label=0, **same),
        "npv": metrics.precision_score(*pair, pos_label=0, **same),
        "fpr": 1 - metrics.recall_score(*pair, pos_label=0, **same),
        "mcc": metrics.matthews_corrcoef(*pair, **same),
        "flagged": np.average(scores > 0, weights=weights),
        "roc_auc": metrics.roc_auc_score(truth, scores, **same),
        "average_precision": metrics.average_precision_score(truth, scores, **same),
    }
    assert {key: found[key] for key in wanted} == pytest.approx(wanted, abs=1e-9)
    assert result.exact_match == pytest.approx(metrics.accuracy_score(*pair, **same))
    np.testing.assert_allclose(result.confusion, metrics.confusion_matrix(*pair, labels=[1, 0], **same))
    precision, *_ = metrics.precision_recall_curve(truth, scores, **same)
    for label in ("positive", None):
        np.testing.assert_allclose(result.curve(label).precision[:0:-1], precision[:-1])


def test_whole_weights_count_as_repeated_rows_in_every_matrix():
    times = RNG.integers(1, 4, 200)
    for scores, truth in (multilabel(), multiclass()):
        weighted = cutline.evaluate(cutline.Predictions(scores, truth), 0.4, weight=times)
        repeated = cutline.evaluate(cutline.Predictions(scores.repeat(times, 0), truth.repeat(times, 0)), 0.4)
        pd.testing.assert_frame_equal(weighted.confusion, repeated.confusion, check_dtype=False)
        pd.testing.assert_frame_equal(weighted.per_label, repeated.per_label, check_dtype=False)
        assert weighted.exact_match == pytest.approx(repeated.exact_match)


def test_a_prevalence_for_each_label_scales_false_flags_and_does_not_apply_to_whole_rows():
    predictions = cutline.Predictions(*multiclass())
    result = cutline.evaluate(predictions, prevalence=0.01)
    matrix = result.confusion.to_numpy()
    np.testing.assert_allclose((matrix.sum(axis=0) - matrix.diagonal())[:-1], result.per_label.fp)
    with pytest.warns(UserWarning, match="ignores the prevalence"):
        assert result.exact_match == cutline.evaluate(predictions).exact_match


@pytest.mark.slow
def test_check_and_the_report_use_the_recorded_population_and_evaluate_says_when_it_does_not():
    scores, truth = multilabel(2000, 1)
    weights = np.where(truth[:, 0], 1, 20)
    with_weights, bare = (cutline.Predictions(scores, truth, columns=columns) for columns in ({"w": weights}, {}))
    chosen = cutline.tune(with_weights, weight="w")
    weighted = cutline.evaluate(with_weights, chosen, weight="w").to_dict()
    assert cutline.check(with_weights, chosen).to_dict()["macro"]["f1"] == weighted["macro"]["f1"]
    assert cutline.check(bare, chosen, weight=weights).to_dict()["macro"]["f1"] == weighted["macro"]["f1"]
    assert "rows weighted by &#x27;w&#x27;" in cutline.report(with_weights, chosen)
    assert "not-as-tuned" in {finding["code"] for finding in cutline.evaluate(bare, chosen).to_dict()["findings"]}
    for use in (cutline.check, cutline.report):
        with pytest.raises(cutline.InputError, match="weights in 'w'"):
            use(bare, chosen)
    with_values = cutline.tune(bare, weight=weights)
    with pytest.raises(cutline.InputError, match="given as values"):
        cutline.check(bare, with_values)
    with pytest.warns(UserWarning, match="given as values"):
        page = cutline.report(bare, with_values)
    assert "These metrics are without them" in page and "expected on new data" not in page


def test_a_multiclass_macro_average_leaves_out_a_class_that_never_occurs():
    scores, classes = multiclass()
    result = cutline.evaluate(cutline.Predictions(np.column_stack([scores, np.full(200, -9)]), classes)).to_dict()
    assert result["macro"]["f1"] == pytest.approx(metrics.f1_score(classes, scores.argmax(1), average="macro"))


@pytest.mark.slow
def test_weights_given_as_values_reach_neither_other_rows_nor_another_populations_estimates():
    predictions, weights = cutline.Predictions(*multilabel()), np.arange(200) % 5 + 1.0
    with pytest.raises(cutline.InputError, match="do not apply to other rows"):
        cutline.report(predictions, weight=weights, test=cutline.Predictions(*multilabel(seed=1)))
    chosen = cutline.tune(predictions, weight=weights)
    assert [
        "expected on new data" in cutline.report(predictions, chosen, weight=given) for given in (weights, 1 / weights)
    ] == [
        True,
        False,
    ]
