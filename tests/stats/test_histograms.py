"""What a thresholds file keeps of the scores."""

import json

import numpy as np
import pytest
from hypothesis import given, settings

import cutline
import made
from cutline.api.predictions import dataset_of
from cutline.data.decisions import Decisions
from cutline.data.population import Population
from cutline.data.unlabelled import without_truth
from cutline.rule.record import HistogramRecord
from cutline.rule.rule import Rule
from cutline.rule.scale import sigmoid
from cutline.stats.histogram import Histogram, histograms_of


def stored(chosen):
    return [label["histogram"] for label in chosen.to_dict()["labels"]]


@pytest.mark.parametrize("kind", ["logits", "probabilities", "logprobs", "raw"])
def test_the_bins_hold_what_numpy_counts(kind):
    logits, truth = made.multilabel(800)
    scores = {"probabilities": sigmoid(logits), "logprobs": np.log(sigmoid(logits))}.get(kind, logits)
    chosen = cutline.tune(cutline.Predictions(scores, truth, kind=kind))
    for label, histogram in enumerate(stored(chosen)):
        edges = [-np.inf, *histogram["edges"], np.inf]
        edges[histogram["flagged_from"]] = logits[~chosen.apply(scores)[:, label], label].max() + 1e-9
        assert histogram["positives"] == np.histogram(logits[truth[:, label] == 1, label], edges)[0].tolist()
        assert histogram["negatives"] == np.histogram(logits[truth[:, label] == 0, label], edges)[0].tolist()
        assert max(np.add(histogram["positives"], histogram["negatives"])) < 200, "the bins follow the scores"


@pytest.mark.slow
@settings(max_examples=60, deadline=None, derandomize=True)
@given(made.tables())
def test_the_flagged_bins_hold_exactly_the_flagged_rows(table):
    dataset = dataset_of(cutline.Predictions(*table, kind="logits", task="multilabel"))
    for threshold in (-1, 0.0, 0.5, 1.0):
        decisions = Decisions.of(dataset, threshold)
        for label, histogram in enumerate(histograms_of(decisions)):
            text = json.dumps(histogram.to_record().to_dict(), allow_nan=False)
            again = Histogram.from_record(HistogramRecord.from_dict(json.loads(text)))
            assert again.flag_rate == decisions.flags(label).mean()
            assert again.bins.tally(decisions, label)[0].tolist() == histogram.weights.tolist()


def test_no_edge_is_a_rows_score_and_the_size_does_not_grow_with_the_rows():
    scores, truth = made.multilabel(20_000, 2)
    for label, histogram in enumerate(stored(cutline.tune(cutline.Predictions(scores, truth)))):
        assert not np.isin(histogram["edges"], scores[:, label]).any()
        assert len(json.dumps(histogram)) < 500


def test_rows_with_unknown_truth_count_in_the_flag_rate():
    scores, truth = made.multilabel(1000, 1)
    known = np.where(scores > -1, truth, -100)
    (histogram,) = histograms_of(Decisions.of(dataset_of(cutline.Predictions(scores, known)), 0.5))
    assert histogram.flag_rate == (scores > 0).mean() and histogram.unknown.sum() == (known < 0).sum()


def test_scores_without_truth_are_stored_as_unknown():
    scores, truth = made.multilabel(1000, 1)
    (histogram,) = histograms_of(Decisions.of(without_truth(dataset_of(cutline.Predictions(scores, truth))), 0.5))
    record = histogram.to_record()
    assert (sum(record.unknown), record.negatives, record.positives) == (1000, (), ())
    assert histogram.flag_rate == (scores > 0).mean()


def test_weights_and_a_prevalence_are_in_the_histogram():
    scores, truth = made.multilabel(1000, 1)
    weights, dataset = np.random.default_rng(0).lognormal(size=1000), dataset_of(cutline.Predictions(scores, truth))
    (weighted,) = histograms_of(Decisions.of(dataset.with_population(Population(weights)), 0.5))
    assert weighted.flag_rate == pytest.approx(np.average(scores[:, 0] > 0, weights=weights))
    assert weighted.effective_rows < 600
    (rare,) = histograms_of(Decisions.of(dataset.with_population(Population(prevalence=0.01)), 0.5))
    recall, fpr = ((scores[truth == side] > 0).mean() for side in (1, 0))
    assert rare.flag_rate == pytest.approx(0.01 * recall + 0.99 * fpr)


def test_a_slices_own_cut_decides_the_side_of_its_rows():
    scores, truth = made.multilabel(1000, 1)
    language = np.array(["de", "tr"] * 500)
    dataset = dataset_of(cutline.Predictions(scores, truth, columns={"language": language}))
    rule = Rule.at_cuts(dataset.spec, np.array([[[0.0]], [[2.0]], [[-3.0]]]), "language", ("de", "tr"))
    (histogram,) = histograms_of(Decisions.of(dataset, rule))
    assert histogram.flag_rate == (scores[:, 0] > np.where(language == "de", 2, -3)).mean()
