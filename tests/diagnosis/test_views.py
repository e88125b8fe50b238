"""Confusion, examples, slices, calibration and comparison."""

import numpy as np
import pytest
from hypothesis import given
from scipy.special import expit
from sklearn import metrics

import cutline
from cutline.data.decisions import Decisions
from cutline.data.population import Population
from cutline.diagnosis.comparison import compare
from cutline.diagnosis.examples import changed, examples
from cutline.diagnosis.slices import slices
from cutline.stats import calibration
from made import NAMES, multilabel, tables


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
    table = slices(Decisions.of(data).with_population(Population("weight")), "country", None)
    assert table["slice"][0] == "NA"
    for row in table.itertuples():
        inside = country == row.slice
        assert row.f1 == pytest.approx(
            metrics.f1_score(truth[inside], scores[inside] > 0, average="micro", sample_weight=weight[inside])
        )
        assert row.f1_low < row.f1 < row.f1_high
    assert slices(Decisions.of(data), "age", 0).support.sum() == truth[:, 0].sum()


def test_losses_equal_sklearn_and_recalibration_repairs_overconfidence():
    scores, truth = multilabel(3000, 1, separation=1.5)
    data, chances = dataset(3 * scores, truth), expit(3 * scores)
    assert calibration.losses(data)[:, 0] == pytest.approx(
        [metrics.log_loss(truth, chances), metrics.brier_score_loss(truth, chances)]
    )
    saved, platt, isotonic = calibration.calibration(data, 0)[0].cross_entropy
    assert platt == pytest.approx(metrics.log_loss(truth, expit(scores)), abs=0.005) and isotonic < saved


def test_comparison_tells_a_real_difference_from_a_shift_or_noise():
    scores, truth = multilabel(1500, separation=2)
    rng, ids = np.random.default_rng(5), np.arange(1500).astype(str)
    order = rng.permutation(1500)
    models = {
        "base": dataset(scores, truth, names=NAMES, columns={"id": ids}),
        "shifted and shuffled": dataset(
            scores[order, ::-1] + 3, truth[order, ::-1], names=NAMES[::-1], columns={"id": ids[order]}
        ),
        "blurred": dataset(scores + rng.normal(size=scores.shape) * [0, 0, 4, 0], truth, names=NAMES),
    }
    comparison = compare(models)
    same, worse = comparison.to_dict()["differences"]
    assert "is noise" in same["message"] and same["rows_that_disagree"] < 20
    assert "is worse" in worse["message"]
    assert [label["average_precision"]["verdict"] for label in worse["labels"]] == ["noise", "noise", "worse", "noise"]
    total, frame = comparison.disagreement_frame(comparison.entrants[2], 2, None)
    assert (frame["right"] == "base").sum() > total / 2 > 50


def test_equal_models_are_seldom_called_different():
    called = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        scores, truth = multilabel(600, 2, seed)
        pair = {name: dataset(scores + 2 * rng.normal(size=scores.shape), truth) for name in "ab"}
        called += compare(pair).to_dict()["differences"][0]["macro_f1"]["verdict"] != "noise"
    assert called <= 5


def test_models_on_other_rows_are_refused():
    with pytest.raises(cutline.InputError, match=r"b: its truth .* differs"):
        compare({"a": dataset(*multilabel()), "b": dataset(*multilabel(seed=1))})
