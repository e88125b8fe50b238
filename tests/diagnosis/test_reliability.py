"""The Calibration view: the held-out test of the stored calibration, and what a threshold means."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import brier_score_loss, log_loss, precision_score

import cutline
from app_testing import csv_upload, go_to, run, start, text, workspace_of
from cutline.api.predictions import dataset_of
from cutline.data.decisions import Decisions
from cutline.data.population import Population
from cutline.diagnosis.reliability import reliability, threshold_meaning
from cutline.render.calibration import calibration_notes, losses_explained, meaning_sentence, share_in_words
from cutline.stats.folds import RowBlocks
from made import NAMES, multiclass, multilabel, wide

SCORES, TRUTH = multilabel(1500)
CLASS_SCORES, CLASSES = multiclass(1500)
CASES = {
    "multi-label": (2 * SCORES, TRUTH, TRUTH[:, 1]),
    "multi-class": (CLASS_SCORES, CLASSES, CLASSES == 1),
}


@pytest.mark.parametrize(("scores", "truth", "is_true"), CASES.values(), ids=CASES)
def test_the_losses_are_those_of_tuning_without_each_fold_of_groups(scores, truth, is_true):
    data, groups = cutline.Predictions(scores, truth, kind="logits"), np.arange(1500) // 10
    dataset = dataset_of(data).with_population(Population(groups=groups))
    folds, held_out = RowBlocks.of(dataset, 0).fold_of_row, np.empty(1500)
    for fold in range(5):
        held_out[folds == fold] = cutline.tune(data[folds != fold]).probabilities(scores[folds == fold])[:, 1]
    result = reliability(dataset, 1).losses.set_index("method").loc["calibrated"]
    assert [result.cross_entropy, result.brier] == pytest.approx(
        [log_loss(is_true, held_out), brier_score_loss(is_true, held_out)]
    )


def test_large_data_is_tested_on_some_rows_and_with_some_labels(monkeypatch):
    whole = reliability(dataset_of(cutline.Predictions(SCORES, TRUTH, kind="logits")), 3)
    for name, value in {"MOST_ROWS": 1000, "MOST_LABELS": 2}.items():
        monkeypatch.setattr(f"cutline.diagnosis.reliability.{name}", value)
    dataset = dataset_of(cutline.Predictions(SCORES, TRUTH, kind="logits"))
    result = reliability(dataset, 3)
    assert result.points.groupby("method").rows.sum().tolist() == [1000, 1000]
    assert result.losses.cross_entropy.tolist() == pytest.approx(whole.losses.cross_entropy.tolist(), abs=0.03)
    assert "1,000 of the 1,500 rows" in losses_explained(result, dataset)


def test_one_group_cannot_be_tested():
    dataset = dataset_of(cutline.Predictions(SCORES, TRUTH, kind="logits"))
    dataset = dataset.with_population(Population(groups=np.zeros(1500)))
    result = reliability(dataset, 0)
    assert result.losses.method.tolist() == ["as saved"] and "too few" in calibration_notes(result, dataset, 0)[0]


def test_a_threshold_means_the_probability_at_it_and_not_the_precision():
    data = cutline.Predictions(2 * SCORES + 2, TRUTH, kind="logits")
    meaning = threshold_meaning(Decisions.of(dataset_of(data), 0.75), 0)
    assert meaning.probability == pytest.approx(
        cutline.tune(data).probabilities([0.75] * 4, kind="probabilities")[0, 0]
    )
    assert meaning.precision == pytest.approx(precision_score(TRUTH[:, 0], expit(2 * SCORES[:, 0] + 2) > 0.75))
    assert meaning_sentence(meaning, dataset_of(data)).endswith("at the threshold (0.75), about 4 in 10 are true.")
    assert threshold_meaning(Decisions.of(dataset_of(data), 1.0), 0)[1:] == (None, None)


def test_a_share_is_never_rounded_to_none_or_all():
    words = [share_in_words(share) for share in (0.42, 0.06, 0.97, 0.0004, 1e-12)]
    assert words == ["about 4 in 10", "about 6 in 100", "about 97 in 100", "about 4 in 10,000", "almost none"]


FILES = {
    "multi-label": (wide(SCORES, TRUTH), "about 5 in 10 are true"),
    "raw": (pd.DataFrame({"score": 50 + SCORES[:, 0], "label": TRUTH[:, 0]}), "The saved scores are raw"),
    "multi-class": (
        pd.DataFrame(CLASS_SCORES, columns=[f"logit_{name}" for name in NAMES]).assign(label=np.array(NAMES)[CLASSES]),
        "whenever it has the top score",
    ),
    "truth for high scores only": (
        pd.DataFrame({"logit": SCORES[:, 0], "label": np.where(SCORES[:, 0] > -1, TRUTH[:, 0], np.nan)}),
        "there is no calibration",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize(("frame", "words"), FILES.values(), ids=FILES)
def test_the_page_explains_the_calibration(frame, words):
    app = start(csv_upload("val.csv", frame))
    go_to(app, "diagnose").button_group("diagnose-view").set_value("Calibration")
    assert words in text(run(app))
    has_calibration = "calibration" in workspace_of(app).thresholds().to_dict()["labels"][0]
    assert any("--probabilities" in code.value for code in app.code) == has_calibration
