"""`cutline score` with a model that tags tokens."""

import json

import datasets
import pandas as pd
import pytest
import transformers

import cutline

pytestmark = pytest.mark.slow

TAGS = ("B-LOC", "O", "I-LOC", "B-PER", "I-PER")
TAGGER = {"kind": transformers.BertForTokenClassification}
WORDS = [["ann", "to", "yorkville", "films"], ["yorkville"], ["good", "plots", "to", "ann", "york"]]
TRUTH = [["B-PER", "O", "B-LOC", "O"], ["B-LOC"], ["O", "O", "O", "B-PER", "I-PER"]]


def counts(val):
    return cutline.evaluate(val).per_label[["tp", "fp", "fn"]].to_dict()


def test_conll_gives_the_spans_and_scores_of_the_pipeline(model, cli, folder):
    sentences = ("".join(map("{} NN B-NP {}\n".format, *row)) for row in zip(WORDS, TRUTH, strict=True))
    (folder / "val.conll").write_text("\n".join(sentences))
    assert cli("score", model(TAGS, **TAGGER), "val.conll", "--out", "val.npz").status == 0
    val = cutline.load("val.npz")
    assert counts(val) == counts(cutline.score(model(TAGS, **TAGGER), "val.conll"))
    assert cutline.evaluate(val).per_label.support.to_dict() == {"LOC": 2, "PER": 2}
    assert "yorkville" in cutline.evaluate(val).errors().to_string()

    cutline.tune(val, "fixed:0").save("thresholds.json")
    pd.DataFrame({"tokens": WORDS}).to_json("new.jsonl", orient="records", lines=True)
    assert cli("score", model(TAGS, **TAGGER), "new.jsonl", "--out", "new.npz").status == 0
    assert cli("apply", "new.npz", "--thresholds", "thresholds.json", "--out", "spans.jsonl").status == 0
    found = [json.loads(line)["predictions"] for line in (folder / "spans.jsonl").read_text().splitlines()]
    tagger = transformers.pipeline("token-classification", model(TAGS, **TAGGER), aggregation_strategy="first")
    expected = tagger([" ".join(words) for words in WORDS])
    assert any(expected) and [[(span["label"], span["score"]) for span in spans] for spans in found] == [
        [(span["entity_group"], pytest.approx(span["score"], abs=1e-4)) for span in spans] for spans in expected
    ]


def test_an_entity_that_was_cut_off_counts_as_missed(model):
    frame = pd.DataFrame({"tokens": [["good"] * 30 + ["ann", "\u200b"]], "ner_tags": [["O"] * 30 + ["B-PER", "B-LOC"]]})
    with pytest.warns(UserWarning, match="1 of 1 text.*counts as missed"):
        assert counts(cutline.score(model(TAGS, **TAGGER), frame))["fn"] == {"LOC": 1, "PER": 1}


@pytest.mark.filterwarnings("error::UserWarning")
def test_tag_numbers_follow_their_own_class_label_among_several(model, folder):
    order, lists_of = sorted(TAGS), lambda names: datasets.Sequence(datasets.ClassLabel(names=names))
    rows = {"tokens": WORDS, "ner_tags": [list(map(order.index, tags)) for tags in TRUTH]}
    rows["pos_tags"] = [[0] * len(words) for words in WORDS]
    data = datasets.Dataset.from_dict(rows).cast_column("ner_tags", lists_of(order))
    data.cast_column("pos_tags", lists_of(["NN", "VB"])).save_to_disk("val")
    by_name = cutline.score(model(TAGS, **TAGGER), pd.DataFrame({"tokens": WORDS, "tags": TRUTH}))
    assert counts(cutline.score(model(TAGS, **TAGGER), "val")) == counts(by_name)


def test_bare_tag_numbers_say_what_they_were_taken_for(model):
    frame = pd.DataFrame({"tokens": WORDS, "tags": [list(map(TAGS.index, tags)) for tags in TRUTH]})
    with pytest.warns(UserWarning, match="0 means 'B-LOC', 1 means 'O'"):
        val = cutline.score(model(TAGS, **TAGGER), frame)
    assert counts(val) == counts(cutline.score(model(TAGS, **TAGGER), frame.assign(tags=TRUTH)))


@pytest.mark.parametrize(
    ("labels", "data", "message"),
    [
        (TAGS, {"text": ["ann to york"]}, "list of words"),
        (TAGS, {"tokens": WORDS}, "without their truth"),
        (TAGS, {"tokens": WORDS, "tags": TRUTH[::-1]}, "row 1 has 5 tags for 4 words"),
        (TAGS, {"tokens": [["ann", "to"]], "tags": [["B-ORG", "O"]]}, "the tag 'B-ORG'"),
        (TAGS, {"tokens": [["ann"]], "entities": [[{"start": 0, "end": 3, "label": "PER"}]]}, "one tag for each word"),
        (5, {"tokens": WORDS, "tags": TRUTH}, "no 'O'.*id2label"),
    ],
)
def test_data_that_does_not_fit_a_tagger_is_refused(model, labels, data, message):
    with pytest.raises(cutline.InputError, match=message):
        cutline.score(model(labels, **TAGGER), pd.DataFrame(data))
