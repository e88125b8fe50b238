"""Pickles, a sample to label and work kept in a browser, as release 283f984 wrote them to tests/samples.

The samples are never written again: every later release must read these very bytes. They were all made from
predictions-v1.npz and the thresholds files beside it. test_thresholds_file.py opens the other samples.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

import cutline
from cutline.api.predictions import dataset_of
from cutline.diagnosis.study import Study
from cutline.workspace.files import OpenFiles
from cutline.workspace.saving import export_thresholds, from_memo

SAMPLES = Path(__file__).parent.parent / "samples"
PREDICTIONS = cutline.load(SAMPLES / "predictions-v1.npz")
LOGITS = np.load(SAMPLES / "predictions-v1.npz")["logits"]
TRUTH = dataset_of(PREDICTIONS).truth.T


def test_pickled_thresholds_keep_their_record_and_their_decisions():
    chosen = pickle.loads((SAMPLES / "thresholds.pickle").read_bytes())
    document = json.loads((SAMPLES / "thresholds-v2.json").read_text())
    assert chosen.to_dict() == document
    assert chosen.record.expected.macro.value("f1") == chosen.expected["macro"]["f1"]
    cuts = [label["slices"]["tr"]["cut"] for label in document["labels"]]
    np.testing.assert_array_equal(chosen.apply(LOGITS[:, :2], by="tr"), LOGITS[:, :2] > cuts)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_pickled_classifier_predicts_at_its_threshold():
    model = pickle.loads((SAMPLES / "estimator.pickle").read_bytes())
    # scikit-learn's attributes differ between its versions, so give the inner model any that it lacks.
    vars(model.estimator_).update(vars(type(model.estimator_)()) | vars(model.estimator_))
    wanted = np.where(model.predict_proba(LOGITS)[:, 0] > 0.21, "anger", "calm")
    np.testing.assert_array_equal(model.predict(LOGITS), wanted)
    assert (wanted == "anger").sum() == 104 and model.thresholds_.record.labels[0].goal == "recall>=0.9"


def test_a_sample_is_weighted_once_it_is_labelled(folder):
    sample = pd.read_csv(SAMPLES / "sample-to-label.csv")
    truth, chosen = TRUTH[sample["row"]], cutline.Thresholds.load(SAMPLES / "thresholds-v1.json")
    sample[[f"true_{name}" for name in PREDICTIONS.names]] = truth
    sample.to_csv("labelled.csv", index=False)
    wanted = f1_score(truth, chosen.apply(LOGITS[sample["row"]]), average=None, sample_weight=sample["cutline_weight"])
    assert cutline.evaluate(cutline.load("labelled.csv"), chosen).per_label.f1.tolist() == pytest.approx(wanted)


def test_work_kept_in_a_browser_is_restored():
    kept, dataset = json.loads((SAMPLES / "browser-work.json").read_text()), dataset_of(PREDICTIONS)
    assert kept["fingerprint"] == dataset.fingerprint
    state, warnings = from_memo(OpenFiles(Study("predictions", dataset)), kept["memo"], kept["tuning"])
    restored = export_thresholds(state)
    assert restored.thresholds == {"anger": 0.25, "fear": 0.35, "joy": 0.2576918, "surprise": 0.5174929}
    workspace = restored.to_dict()["tuning"]["workspace"]
    assert (workspace["locked"], workspace["own_goals"], warnings) == (["fear"], {"joy": "recall>=0.8"}, [])
    assert state.tuned == cutline.Thresholds.load(SAMPLES / "thresholds-v1.json")


def test_a_file_with_long_texts_opens():
    texts = cutline.load(SAMPLES / "predictions-v1-long-texts.npz").column("text").tolist()
    assert [text.strip() for text in texts] == [("What a joy, déjà vu. " * 5).strip(), "Short."]
