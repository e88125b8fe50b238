"""Balanced accuracy is only an entry in the table of metrics, and every surface gives scikit-learn's value for it."""

import json

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

import cutline
from cutline.cli.main import main
from made import NAMES, multilabel, span_rows

pytestmark = pytest.mark.filterwarnings("ignore:A single label was found", "ignore:y_pred contains classes not in")
SCORES, TRUTH = multilabel(300)
VAL = cutline.Predictions(SCORES, TRUTH, names=NAMES, kind="logits")


def by_label(truth, flagged, weights=None):
    return [balanced_accuracy_score(*pair, sample_weight=weights) for pair in zip(truth.T, flagged.T, strict=True)]


@pytest.fixture(scope="module")
def chosen():
    return cutline.tune(VAL, "balanced-accuracy", method="exact")


def test_tuning_finds_the_best_threshold(chosen):
    flagged = SCORES[:, None] > np.append(-np.inf, SCORES)[:, None]  # rows x cuts x labels
    positive = TRUTH[:, None] == 1
    recall, specificity = (flagged.mean(axis=0, where=positive), (~flagged).mean(axis=0, where=~positive))
    assert by_label(TRUTH, chosen.apply(SCORES)) == pytest.approx(((recall + specificity) / 2).max(axis=0))
    assert chosen.expected["goal"]["figures"][0]["key"] == "balanced_accuracy"


def test_it_chooses_the_thresholds_of_youdens_index_which_it_rescales():
    assert cutline.tune(VAL, "Balanced Accuracy").thresholds == cutline.tune(VAL, "youden").thresholds


@pytest.mark.parametrize("weights", [None, np.random.default_rng(0).lognormal(size=300)])
def test_evaluate_gives_it_also_for_a_label_with_one_class(weights):
    truth = TRUTH.copy()
    truth[:, 0], truth[:, 1] = 0, 1
    table = cutline.evaluate(
        cutline.Predictions(SCORES, truth, kind="logits"), weight=weights, intervals=True
    ).per_label
    assert table.balanced_accuracy.tolist() == pytest.approx(by_label(truth, SCORES > 0, weights), abs=1e-9)
    assert (table.balanced_accuracy_low >= 0).all() and (table.balanced_accuracy_high <= 1).all()
    assert table.balanced_accuracy.between(table.balanced_accuracy_low, table.balanced_accuracy_high).all()


def test_check_compares_it_with_the_bound(chosen):
    values = by_label(TRUTH, chosen.apply(SCORES))
    require = ["balanced-accuracy>=0.99", "macro-balanced_accuracy at least 50%"]
    each, macro = cutline.check(VAL, chosen, require).to_dict()["conditions"]
    assert [each["value"], macro["value"]] == pytest.approx([min(values), np.mean(values)])
    assert (each["passed"], macro["passed"]) == (False, True)


@pytest.mark.slow
def test_the_command_and_the_report_show_it(chosen, folder, capsys):
    cutline.save("val.npz", SCORES, TRUTH, names=NAMES, kind="logits")
    chosen.save("thresholds.json")
    assert main(["evaluate", "val.npz", "--thresholds", "thresholds.json"]) == 0
    assert main(["report", "val.npz", "--thresholds", "thresholds.json", "--out", "report.html"]) == 0
    for text in (capsys.readouterr().out, (folder / "report.html").read_text(encoding="utf-8")):
        assert "balanced accuracy" in text.lower()
        assert all(f"{value:.3f}" in text for value in by_label(TRUTH, chosen.apply(SCORES)))


def test_it_is_refused_for_spans(tmp_path):
    (tmp_path / "spans.json").write_text(json.dumps(span_rows()))
    spans = cutline.load(tmp_path / "spans.json")
    assert "balanced_accuracy" not in cutline.evaluate(spans).per_label
    with pytest.raises(cutline.InputError, match="negative"):
        cutline.tune(spans, "balanced-accuracy")
    with pytest.raises(cutline.InputError, match="negative"):
        cutline.check(spans, cutline.tune(spans), "balanced-accuracy>=0.5")
