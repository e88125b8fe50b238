"""Padding tags are no entities. seqeval, on the rows without their padding, is the oracle."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from seqeval.metrics.sequence_labeling import get_entities

import cutline

TAGS, LENGTH = ["O", "B-PER", "I-PER", "B-PAD"], 30


def padded_rows(pad, seed):
    """Return true and predicted tag numbers. The model also predicts padding on words, and entities on padding."""
    rng = np.random.default_rng(seed)
    true = rng.choice(4, (40, LENGTH), p=[0.5, 0.2, 0.2, 0.1])
    true[np.arange(LENGTH) >= rng.integers(1, 5, (40, 1))] = 4
    predicted = np.where(rng.random(true.shape) < 0.3, rng.integers(5, size=true.shape), true)
    return np.array([*TAGS, pad]), true, predicted


def in_lists(names, true, predicted):
    rows = ({"true_tags": list(t), "pred_tags": list(p)} for t, p in zip(names[true], names[predicted], strict=True))
    Path("tags.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return cutline.load("tags.jsonl")


def in_conll(names, true, predicted):
    words = np.where(true == 4, "[PAD]", "word")
    sentences = np.stack([words, names[true], names[predicted]], axis=-1)
    Path("out.conll").write_text("\n\n".join("\n".join(map(" ".join, sentence)) for sentence in sentences))
    return cutline.load("out.conll")


def in_a_table_of_tokens(names, true, predicted):
    columns = {"true_tag": names[true].ravel(), "pred_tag": names[predicted].ravel()}
    pd.DataFrame({"sentence": np.arange(len(true)).repeat(LENGTH), **columns}).to_csv("tokens.csv", index=False)
    return cutline.load("tokens.csv")


def as_logits(names, true, predicted):
    return cutline.Predictions(5 * np.eye(5)[predicted] - 1, true, names=list(names))


def as_numbers(names, true, predicted):
    np.savez("tags.npz", predictions=predicted, labels=true, names=names)
    return cutline.load("tags.npz")


@pytest.mark.parametrize("pad", ["<PAD>", "[PAD]", "PAD", "<pad>", "[SEP]"])
@pytest.mark.parametrize("layout", [in_lists, in_conll, as_logits, in_a_table_of_tokens, as_numbers])
def test_padding_is_left_out(folder, layout, pad):
    names, true, predicted = padded_rows(pad, seed=len(pad))
    true_spans, found = (
        set(get_entities([[[*TAGS, "O"][tag] for tag in row[kept]] for row, kept in zip(tags, true < 4, strict=True)]))
        for tags in (true, predicted)
    )
    outcomes = (true_spans & found, found - true_spans, true_spans - found)
    expected = {name: [sum(span[0] == name for span in spans) for spans in outcomes] for name in ("PAD", "PER")}
    result = cutline.evaluate(layout(names, true, predicted)).to_dict()
    assert {label["name"]: [label["tp"], label["fp"], label["fn"]] for label in result["labels"]} == expected
    assert any(f"{(true == 4).sum():,} tokens" in finding["message"] for finding in result["findings"])


def test_tags_without_a_prefix_may_be_padded(folder):
    true = np.array([[1, 1, 0, 0, 2, 2, 2, 2, 2]] * 5)
    labels = cutline.evaluate(in_lists(np.array(["O", "PER", "PAD"]), true, true)).to_dict()["labels"]
    assert [(label["name"], label["tp"]) for label in labels] == [("PER", 5)]


def test_a_span_may_have_the_type_pad(folder):
    span = {"start": 0, "end": 3, "entity": "PAD"}
    Path("spans.json").write_text(
        json.dumps([{"text": "PAD", "spans": [span], "predictions": [span | {"score": 0.9}]}])
    )
    assert cutline.evaluate(cutline.load("spans.json")).to_dict()["labels"][0]["tp"] == 1
