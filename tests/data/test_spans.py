import json

import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.special import softmax
from seqeval import scheme
from seqeval.metrics import classification_report

import cutline
from cutline.data.cells import RowCuts
from cutline.data.span_matching import KINDS
from made import counts_of, span_rows


def load_rows(tmp_path, rows, **options):
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return cutline.load(tmp_path / "rows.jsonl", **options)


def tag_pairs(prefixes):
    tags = st.sampled_from(["O", *(f"{prefix}-{name}" for prefix in prefixes for name in ("PER", "GEO-AREA"))])
    return st.lists(st.lists(st.tuples(tags, tags), min_size=1, max_size=8), min_size=1, max_size=6)


def assert_like_seqeval(predictions, true, predicted, **keywords):
    wanted = classification_report(true, predicted, output_dict=True, zero_division=0, **keywords)
    for label in cutline.evaluate(predictions).to_dict()["labels"]:
        expected = wanted.get(label["name"], dict.fromkeys(("precision", "recall", "f1-score", "support"), 0))
        assert [label[key] for key in ("precision", "recall", "f1", "support")] == pytest.approx(
            list(expected.values())
        )


@given(st.sampled_from(["BI", "BIES"]).flatmap(tag_pairs))
@pytest.mark.slow
def test_tags_score_as_in_seqeval(rows):
    true, predicted = ([[pair[side] for pair in row] for row in rows] for side in (0, 1))
    assume(any(tag != "O" for row in true for tag in row))
    assert_like_seqeval(cutline.Predictions(predicted, true), true, predicted)


@pytest.mark.parametrize(("prefixes", "name"), [("BI", "IOB2"), ("BIES", "IOBES"), ("BILU", "BILOU")])
@given(data=st.data())
@pytest.mark.slow
def test_strict_tags_score_as_in_seqeval(tmp_path, prefixes, name, data):
    sound = f"{prefixes[0] if prefixes == 'BI' else prefixes[-1]}-PER"
    rows = [[(sound, sound)], *data.draw(tag_pairs(prefixes))]
    true, predicted = ([[pair[side] for pair in row] for row in rows] for side in (0, 1))
    (tmp_path / "out.conll").write_text("\n\n".join("\n".join(f"word {a} {b}" for a, b in row) for row in rows))
    predictions = cutline.load(tmp_path / "out.conll", strict=True)
    assert_like_seqeval(predictions, true, predicted, mode="strict", scheme=getattr(scheme, name))


@pytest.mark.parametrize("threshold", [0.0, 0.4, 0.8])
def test_span_counts_equal_set_arithmetic(tmp_path, threshold):
    rows = span_rows()
    for label in cutline.evaluate(load_rows(tmp_path, rows), threshold).to_dict()["labels"]:
        true, kept = (
            {
                (row["id"], s["start"])
                for row in rows
                for s in row[key]
                if s["label"] == label["name"] and s.get("score", 1) > threshold
            }
            for key in ("spans", "predictions")
        )
        wanted = [len(true & kept), len(kept - true), len(true - kept), 1500 - len(true | kept)]
        assert [label[key] for key in ("tp", "fp", "fn", "token_tn")] == wanted
        assert label["roc_auc"] is None and "tn" not in label


def test_a_span_of_token_logits_scores_the_mean_of_its_tokens():
    logits = np.array([[[0, 3, 0], [9, 9, 9], [0, 0, 1], [2, 0, 0]]], float)
    predictions = cutline.Predictions(logits, [[1, -100, 2, 0]], names=["O", "B-PER", "I-PER"])
    mean = softmax(logits[0, [0, 2]], axis=1).max(axis=1).mean()
    assert [counts_of(cutline.evaluate(predictions, t))[0][0] for t in (None, mean - 1e-9, mean + 1e-9)] == [1, 1, 0]


MIXED = {
    "text": "Ann Lee met Acme in Old Town by Rome today",
    "spans": [[0, 7, "PER"], [12, 16, "ORG"], [20, 28, "LOC"], [32, 36, "LOC"]],
    "predictions": [
        [0, 7, "PER", 0.9],
        [12, 16, "PER", 0.8],
        [24, 28, "LOC", 0.7],
        [20, 23, "LOC", 0.2],
        [37, 42, "ORG", 0.6],
    ],
}


def test_errors_have_kinds_and_cells_have_rows(tmp_path):
    spans, cuts = (
        load_rows(tmp_path, [MIXED, {"text": "none", "spans": [], "predictions": []}])._dataset,
        np.full(3, 0.5),
    )
    cuts = RowCuts.for_all(cuts)
    assert dict(zip(KINDS, spans.judged(cuts).by_kind().sum(axis=0), strict=True)) == dict.fromkeys(KINDS, 1)
    assert spans.confusion(cuts).frame().to_numpy().tolist() == [
        [0, 0, 0, 2],
        [0, 0, 1, 0],
        [0, 0, 1, 0],
        [1, 1, 0, 0],
    ]
    assert spans.confusion(cuts, tokens=True).frame().to_numpy().tolist() == [
        [1, 0, 0, 2],
        [0, 0, 1, 0],
        [0, 0, 2, 0],
        [0, 1, 0, 4],
    ]
    assert spans.rows_in_cell(cuts, 1, 2).tolist() == spans.rows_in_cell(cuts, 1, 2, tokens=True).tolist() == [0]
    assert spans.marked_row(cuts, 0)[1][:3] == [("Ann Lee", "PER 0.90"), (" met ", ""), ("Acme", "PER 0.80")]


def test_an_overlapping_true_span_is_found_only_once(tmp_path):
    assert counts_of(cutline.evaluate(load_rows(tmp_path, [MIXED], overlap=True), 0.1))[0] == [1, 1, 1, 2]


def test_thresholds_tuned_by_overlap_say_so_when_spans_are_matched_exactly(tmp_path):
    exact, by_overlap = (load_rows(tmp_path, [MIXED] * 10, overlap=overlap) for overlap in (False, True))
    chosen = cutline.tune(by_overlap)
    findings = [str(cutline.evaluate(spans, chosen).to_dict()["findings"]) for spans in (exact, by_overlap)]
    assert "set the overlap option" in findings[0] and "overlap" not in findings[1]


def test_rejected_and_unannotated_rows_are_left_out_but_empty_ones_count(tmp_path):
    guess = {"text": "Acme", "predictions": [{"start": 0, "end": 4, "label": "ORG"}]}
    rows = [
        guess | {"spans": []},
        guess,
        guess | {"answer": "accept"},
        guess | {"spans": guess["predictions"], "answer": "reject"},
    ]
    result = cutline.evaluate(load_rows(tmp_path, rows)).to_dict()
    assert (result["rows"], result["labels"][0]["fp"], result["score_kind"]) == (2, 2, None)
    assert {"unknown-truth", "no-scores"} <= {finding["code"] for finding in result["findings"]}


def test_offsets_count_leading_spaces_and_a_pipeline_is_aggregated(tmp_path):
    pieces = [("B-PER", 2, 5, "Ann"), ("B-PER", 5, 6, "##a"), ("I-PER", 7, 10, "Lee")]
    tokens = [
        {"entity": tag, "start": a, "end": b, "word": word, "index": position, "score": 0.3 * (position + 1)}
        for position, (tag, a, b, word) in enumerate(pieces)
    ]
    predictions = load_rows(tmp_path, [{"text": "  Anna Lee", "gold": [[2, 10, "PER"]], "output": tokens}])
    assert [counts_of(cutline.evaluate(predictions, t))[0][:2] for t in (0.59, 0.61)] == [[1, 0], [0, 0]]


def test_tags_in_two_files_or_a_table_give_one_result(folder):
    sentences = [[("Ann", "B-PER", "B-PER"), ("Lee", "I-PER", "O")], [("in", "O", "O"), ("Rome", "B-LOC", "I-LOC")]]
    for name, side in (("gold.txt", 1), ("pred.txt", 2)):
        lines = "\n\n".join("\n".join(f"{token[0]}\t{token[side]}" for token in tokens) for tokens in sentences)
        (folder / name).write_text("-DOCSTART-\tO\n\n" + lines)
    rows = "".join(f"{position},{','.join(token)}\n" for position, tokens in enumerate(sentences) for token in tokens)
    (folder / "table.csv").write_text("sentence_id,word,true_tag,pred_tag\n" + rows)
    lists = [dict(zip(("tokens", "ner_tags", "pred"), zip(*tokens, strict=True), strict=True)) for tokens in sentences]
    for predictions in (cutline.load("pred.txt", "gold.txt"), cutline.load("table.csv"), load_rows(folder, lists)):
        assert (len(predictions), counts_of(cutline.evaluate(predictions))) == (2, [[1, 0, 0, 1], [0, 1, 1, 1]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"spans": [[0, 99, "PER"]]}, "outside its 42 characters"),
        ({"predictions": [{"start": 0, "label": "PER"}]}, "whole numbers for its start and end"),
        ({"predictions": [[0, 3, "PER", 0.4], [4, 7, "PER"]]}, "has no score"),
    ],
)
def test_bad_spans_are_refused(tmp_path, change, message):
    with pytest.raises(cutline.InputError, match=message):
        load_rows(tmp_path, [MIXED | change])


def test_other_ways_to_save_tags_give_one_result(folder):
    names = ["O", "B-PER", "I-PER"]
    true, predicted = [[1, 2, 0, 1], [0, -100, 0]], [[1, 2, 0, 0], [1, 1, 0]]
    tags = [["B-PER I-PER O B-PER", "O O"], ["B-PER I-PER O O", "B-PER O"]]
    for name, lines in zip(("true.txt", "pred.txt"), tags, strict=True):
        (folder / name).write_text("\n".join(lines))
    (folder / "joined.csv").write_text("labels,predictions\n" + "\n".join(map(",".join, zip(*tags, strict=True))))
    (folder / "numbers.json").write_text(json.dumps({"labels": true, "predictions": predicted}))
    batches = {
        "logits": [torch.eye(3)[row][None] * 3.5 - 1 for row in predicted],
        "labels": [torch.tensor([row]) for row in true],
    }
    torch.save(batches, "batches.pt")
    (folder / "pairs.json").write_text(
        json.dumps([["a b c d", {"entities": [[0, 3, "PER"], [6, 7, "PER"]]}], ["e f", {"entities": []}]])
    )
    for files in (
        ["pred.txt", "true.txt"],
        ["joined.csv"],
        ["numbers.json"],
        ["batches.pt"],
        ["pred.txt", "pairs.json"],
    ):
        assert counts_of(cutline.evaluate(cutline.load(*files, names=names))) == [[1, 1, 1, 2]], files


def test_two_spellings_of_a_type_are_pointed_out(tmp_path):
    result = cutline.evaluate(load_rows(tmp_path, [MIXED | {"spans": [[0, 7, "per"], [12, 16, " ORG"]]}])).to_dict()
    assert [label["name"] for label in result["labels"]] == ["LOC", "ORG", "PER", "per"]
    assert result["findings"][0]["code"] == "similar-names"


def test_files_with_different_texts_are_refused(folder):
    (folder / "pred.jsonl").write_text(json.dumps({"text": MIXED["text"], "predictions": MIXED["predictions"]}))
    (folder / "gold.jsonl").write_text(json.dumps({"text": MIXED["text"].upper(), "spans": MIXED["spans"]}))
    with pytest.raises(cutline.InputError, match="same texts"):
        cutline.load("pred.jsonl", "gold.jsonl")
