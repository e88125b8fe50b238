"""Folders that the real `datasets` package saved."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import streamlit.web.cli
from datasets import Array2D, ClassLabel, Dataset, DatasetDict, Sequence
from scipy.special import expit, softmax
from sklearn.metrics import multilabel_confusion_matrix

import cutline
from cutline.workspace import launch
from made import counts_of, multiclass, multilabel

ANIMALS = ["dog", "cat", "bird"]


def classified(names=ANIMALS, seed=0, **columns):
    logits, classes = multiclass(labels=len(names), seed=seed)
    rows = Dataset.from_dict({"logits": logits, "label": classes, **columns})
    return rows.cast_column("label", ClassLabel(names=names)), logits, classes


def counts(truth, flagged):
    return [[tp, fp, fn, tp + fn] for (_, fp), (fn, tp) in multilabel_confusion_matrix(truth, flagged).tolist()]


def read(*files, **options):
    result = cutline.evaluate(cutline.load(*files, **options))
    return [label["name"] for label in result.to_dict()["labels"]], counts_of(result)


@pytest.mark.parametrize("names", [ANIMALS, ["2", "0", "1"], ["-1", "0", "1"]])
def test_class_labels_name_the_columns_of_scores(folder, names):
    rows, logits, classes = classified(names)
    rows.save_to_disk("preds", num_shards=4)
    assert read("preds") == (names, counts(classes, logits.argmax(axis=1)))


def test_shards_follow_the_state_file_and_others_are_ignored(folder):
    rows, logits, classes = classified()
    rows.remove_columns("logits").save_to_disk("truth", num_shards=3)
    state = json.loads(Path("truth/state.json").read_text())
    Path("truth", state["_data_files"][0]["filename"]).rename("truth/z.arrow")
    state["_data_files"][0]["filename"] = "z.arrow"
    Path("truth/state.json").write_text(json.dumps(state))
    Path("truth/cache-1.arrow").write_bytes(Path("truth/z.arrow").read_bytes())
    np.save("logits.npy", logits)
    assert read("logits.npy", "truth") == (ANIMALS, counts(classes, logits.argmax(axis=1)))


def test_a_missing_or_damaged_shard_is_named(folder):
    classified()[0].save_to_disk("preds", num_shards=2)
    shard = Path("preds/data-00001-of-00002.arrow")
    shard.write_bytes(shard.read_bytes()[:-500])
    with pytest.raises(cutline.InputError, match=rf"{shard.name}: .*damaged"):
        cutline.load("preds")
    shard.unlink()
    with pytest.raises(cutline.InputError, match=rf"{shard.name}: there is no such file"):
        cutline.load("preds")


@pytest.mark.parametrize("names", [["ham", "spam"], ["safe", "harmful"]])
def test_one_score_is_that_of_the_second_class_and_minus_one_is_unknown(folder, names):
    logits, truth = (column[:, 0] for column in multilabel(labels=1))
    rows = Dataset.from_dict({"probability": expit(logits), "label": [-1, *truth[1:].tolist()]})
    rows.cast_column("label", ClassLabel(names=names)).save_to_disk("preds")
    assert read("preds") == (names[1:], counts(truth[1:], logits[1:] > 0)[1:])


def test_a_predicted_class_with_its_confidence(folder):
    rows, logits, classes = classified()
    rows = rows.add_column("predicted", logits.argmax(axis=1)).add_column("confidence", softmax(logits, 1).max(axis=1))
    rows.remove_columns("logits").save_to_disk("preds")
    assert read("preds") == (ANIMALS, counts(classes, logits.argmax(axis=1)))


def test_lists_of_class_labels_are_multilabel(folder):
    logits, truth = multilabel(labels=3)
    rows = Dataset.from_dict({"logits": logits, "labels": [np.flatnonzero(row).tolist() for row in truth]})
    rows.cast_column("labels", Sequence(ClassLabel(names=ANIMALS))).save_to_disk("preds")
    assert read("preds") == (ANIMALS, counts(truth, logits > 0))


def test_token_logits_in_an_array_feature(folder):
    tags = [[1, 2, 0], [0, 1, 0]] * 5
    rows = Dataset.from_dict({"ner_tags": tags, "logits": (4 * np.eye(3)[tags] - 1.5).tolist()})
    rows = rows.cast_column("ner_tags", Sequence(ClassLabel(names=["O", "B-PER", "I-PER"])))
    rows.cast_column("logits", Array2D((3, 3), "float32")).save_to_disk("preds")
    assert read("preds") == (["PER"], [[10, 0, 0, 10]])


def test_another_class_label_gives_named_slices(cli):
    rows = classified(language=np.arange(200) % 2)[0]
    rows.cast_column("language", ClassLabel(names=["fr", "en"])).save_to_disk("preds")
    assert '"fr"' in cli("evaluate", "preds", "--by", "language", "--json").out


def test_splits_are_parts(cli):
    (validation, *_), (test, logits, classes) = classified(), classified(seed=1)
    DatasetDict(train=test.remove_columns("logits"), validation=validation, test=test).save_to_disk("preds")
    assert "'validation' and 'test'. Choose one with --sheet" in " ".join(cli("evaluate", "preds").err.split())
    assert read("preds", sheet="test") == (ANIMALS, counts(classes, logits.argmax(axis=1)))


def test_the_dashboard_and_the_commands_take_the_folder(cli, monkeypatch):
    classified()[0].save_to_disk("preds")
    monkeypatch.setattr(streamlit.web.cli, "main", lambda *_, **__: None)
    monkeypatch.setattr(launch, "launch", None)
    assert cli("preds").status == 0 and launch.launch.files.study.data.names == tuple(ANIMALS)
    assert cli("tune", "preds", "--out", "thresholds.json").status == 0
    assert cli("apply", "preds", "--thresholds", "thresholds.json", "--out", "flags.csv").status == 0


@pytest.mark.slow
def test_reading_does_not_import_datasets(folder):
    classified()[0].save_to_disk("preds")
    script = "import cutline, sys; cutline.load('preds'); assert 'datasets' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
