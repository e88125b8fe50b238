"""Confusion, examples, slices and calibration."""

import numpy as np
import pytest
from hypothesis import given
from scipy.special import expit
from sklearn import metrics

import cutline
from cutline.data.decisions import Decisions
from cutline.data.population import Population
from cutline.diagnosis.examples import changed, examples
from cutline.diagnosis.reliability import reliability
from cutline.diagnosis.slices import worst_slices
from cutline.stats import calibration
from made import multilabel, tables


def dataset(*arrays, **keywords):
    return cutline.Predictions(*arrays, **keywords)._dataset


def test_the_published_example_of_the_multilabel_matrix():
    truth, flags = (
        [list(map(float, row)) for row in text.split()]
        for text in ("110 111 000 100 110 000 100 110 110", "110 101 000 111 111 011 011 101 001")
    )
    assert cutline.evaluate(cutline.Predictions(flags, truth)).confusion.to_numpy().tolist() == [
        [5, 2, 4, 0],
        [0, 2, 3, 1],
        [0, 0, 1, 0],
        [0, 1, 1, 1],
    ]


def cells_of_row(true, flagged, none):
    missed, extra = true - flagged, flagged - true
    cells = [(hit, hit) for hit in true & flagged] + [(none, none)] * (not true and not flagged)
    return cells + [(a, b) for a in missed or true or {none} for b in extra or ({none} if missed else ())]


@pytest.mark.slow
@given(tables(least_labels=2))
def test_the_matrix_and_its_rows_equal_a_plain_loop_after_every_move(table):
    scores, truth = table
    data, size = dataset(scores, truth, kind="logits"), truth.shape[1]
    for cuts in (np.zeros(size), np.eye(size)[0] * 3, np.full(size, -2.0)):
        rows = [
            cells_of_row(set(np.flatnonzero(t)), set(np.flatnonzero(s > cuts)), size)
            for s, t in zip(scores, truth, strict=True)
        ]
        matrix = Decisions.at_cuts(data, cuts).confusion().frame().to_numpy()
        for cell in np.ndindex(matrix.shape):
            wanted = [row for row, cells in enumerate(rows) if cell in cells]
            assert (matrix[cell], Decisions.at_cuts(data, cuts).rows_in_cell(*cell).tolist()) == (len(wanted), wanted)


def test_examples_come_most_confident_or_nearest_first():
    data = dataset([0.9, 0.6, 0.7, 0.1, 0.4, 0.8], [0, 0, 0, 1, 1, 1], columns={"text": list("abcdef")})

    def texts(outcome, nearest, most=None):
        return "".join(examples(Decisions.of(data), 0, outcome, nearest, most)[1]["text"])

    assert [texts("fp", False), texts("fp", True), texts("fn", False), texts("fn", True), texts("fp", False, 2)] == [
        "acb",
        "bca",
        "de",
        "ed",
        "ac",
    ]
    total, frame = changed(Decisions.of(data), Decisions.of(data, 0.85), None)
    assert (total, "".join(frame["text"]), frame["which is"].tolist()) == (3, "bcf", ["right", "right", "wrong"])


def test_slices_equal_sklearn_and_the_worst_comes_first():
    scores, truth = multilabel(900)
    country, weight = np.repeat(["de", "NA", "fr"], 300), np.arange(900) % 3 + 1.0
    scores[300:600] = np.random.default_rng(0).normal(size=(300, 4))
    data = dataset(scores, truth, columns={"country": country, "weight": weight, "age": np.arange(900)})
    table = worst_slices(Decisions.of(data).with_population(Population("weight")), "country", None)
    assert table["slice"][0] == "NA"
    for row in table.itertuples():
        inside = country == row.slice
        assert row.f1 == pytest.approx(
            metrics.f1_score(truth[inside], scores[inside] > 0, average="micro", sample_weight=weight[inside])
        )
        assert row.f1_low < row.f1 < row.f1_high
    assert worst_slices(Decisions.of(data), "age", 0).support.sum() == truth[:, 0].sum()


def test_losses_equal_sklearn_and_recalibration_repairs_overconfidence():
    scores, truth = multilabel(3000, 1, separation=1.5)
    data, chances = dataset(3 * scores, truth), expit(3 * scores)
    assert calibration.losses(data)[:, 0] == pytest.approx(
        [metrics.log_loss(truth, chances), metrics.brier_score_loss(truth, chances)]
    )
    saved, calibrated = reliability(data, 0).losses.cross_entropy
    assert calibrated == pytest.approx(metrics.log_loss(truth, expit(scores)), abs=0.005) and calibrated < saved
