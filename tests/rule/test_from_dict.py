"""`Thresholds.from_dict` undoes `to_dict`, and checks its input as `load` does."""

import json
from pathlib import Path
from types import MappingProxyType

import numpy as np
import pytest
import torch

import cutline
from made import NAMES, multilabel


@pytest.fixture(scope="module")
def chosen():
    val = cutline.Predictions(*multilabel(), names=np.array(NAMES), columns={"site": np.arange(200) % 2})
    return cutline.tune(val, "precision>=0.9", review="recall>=0.95", by="site")


def test_thresholds_live_in_a_checkpoint(chosen, folder):
    torch.save({"epoch": 3, "thresholds": chosen.to_dict()}, "checkpoint.pt")
    assert cutline.Thresholds.from_dict(torch.load("checkpoint.pt", weights_only=True)["thresholds"]) == chosen


def test_a_plain_mapping_is_read_as_a_plain_file_is():
    plain = cutline.Thresholds.from_dict(MappingProxyType({0: np.float32(0.25), "fear": 0.8}))
    assert (plain.thresholds, plain.kind) == ({"0": 0.25, "fear": 0.8}, None)


def test_the_result_shares_nothing_with_the_document(chosen):
    document = chosen.to_dict() | {"owner": {"team": "search"}}
    restored = cutline.Thresholds.from_dict(document)
    document["owner"]["team"] = "other"
    assert restored.to_dict()["owner"] == {"team": "search"}


@pytest.mark.parametrize("damage", [{"version": 9}, {"task": "regression"}, {"labels": [{"name": "joy"}]}])
def test_a_damaged_document_is_refused_in_the_words_of_load(chosen, folder, damage):
    Path("bad.json").write_text(json.dumps(chosen.to_dict() | damage))
    with pytest.raises(cutline.InputError) as from_file:
        cutline.Thresholds.load("bad.json")
    with pytest.raises(cutline.InputError) as from_dict:
        cutline.Thresholds.from_dict(chosen.to_dict() | damage)
    assert str(from_file.value) == f"bad.json: {from_dict.value}"


@pytest.mark.parametrize(
    "document", ["thresholds.json", {}, {"joy": np.nan}, {"joy": torch.ones(2)}, {0: 0.1, "0": 0.2}]
)
def test_anything_else_is_refused(document):
    with pytest.raises(cutline.InputError):
        cutline.Thresholds.from_dict(document)
