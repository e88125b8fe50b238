"""A threshold and its cut that were both changed by hand, in new files and in released ones."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

import cutline
from made import NAMES, multiclass, multilabel

SAMPLES = Path(__file__).parent.parent / "samples"


def released(name):
    return json.loads((SAMPLES / f"thresholds-{name}.json").read_text(encoding="utf-8"))


def loaded(document):
    return cutline.Thresholds.load(io.StringIO(json.dumps(document)))


def edited_labels(document):
    return [label["name"] for label in loaded(document).to_dict()["labels"] if label.get("edited")]


def lower(document, label, *path, by=0.01):
    part = document["labels"][label]
    for key in path:
        part = part[key]
    part["cut"] -= by
    part["threshold"] = float(expit(part["cut"])) if document["cut_units"] == "logits" else part["cut"]
    return document


@pytest.fixture(scope="module")
def sliced():
    predictions = cutline.Predictions(*multilabel(1000, 2), names=NAMES[:2], columns={"site": np.arange(1000) % 5})
    return json.dumps(cutline.tune(predictions, "precision>=0.9", review="recall>=0.97", by="site").to_dict())


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("v1", ()),
        ("v2", ("slices", "tr", "review")),
        ("v2-distances", ()),
        ("v2", ()),
        ("v2", ("review",)),
        ("v2", ("slices", "de")),
    ],
)
def test_an_edit_of_a_released_file_is_noticed(name, path):
    assert edited_labels(released(name)) == []
    document = lower(released(name), -1, *path)
    assert edited_labels(document) == [document["labels"][-1]["name"]]


@pytest.mark.parametrize("path", [("slices", "4", "review"), ("slices", "4"), ("review",), ()])
def test_changing_the_cut_too_gives_the_same_file_as_deleting_it(sliced, path):
    assert edited_labels(json.loads(sliced)) == []
    document = lower(json.loads(sliced), 1, *path)
    chosen = loaded(document)
    assert list(chosen.expected) == ["labels"] and list(chosen.expected["labels"]) == NAMES[:1]
    assert all(finding["labels"] == NAMES[:1] for finding in chosen.findings)
    del document["labels"][1]["cut"]
    assert chosen.record.labels == loaded(document).record.labels
    assert loaded(chosen.to_dict()) == chosen


@pytest.mark.parametrize("has_histograms", [True, False])
def test_an_edit_of_any_competing_class_is_noticed(has_histograms):
    document = cutline.tune(cutline.Predictions(*multiclass(600), names=NAMES), "precision>=0.9").to_dict()
    for label in () if has_histograms else document["labels"]:
        del label["histogram"]
    assert edited_labels(document) == []
    assert edited_labels(lower(lower(document, 1), 3, by=0.3)) == [NAMES[1], NAMES[3]]


@pytest.mark.parametrize("name", ["v1", "v2"])
def test_other_changes_to_a_file_are_not_taken_for_an_edited_threshold(name):
    document = released(name)
    assert edited_labels(document | {"labels": document["labels"][::-1]}) == []
    assert edited_labels(document | {"labels": document["labels"][1:]}) == []
    for vectors in None, 3, [], [{"scores": "x"}] * 3, [{"scores": [None] * 4}] * 3:
        assert edited_labels(document | {"test_vectors": vectors}) == []


def test_sorted_keys_and_fewer_digits_are_no_edit(sliced):
    rounded = json.loads(sliced, parse_float=lambda text: float(f"{float(text):.12g}"))
    assert edited_labels(json.loads(json.dumps(rounded, sort_keys=True))) == []
