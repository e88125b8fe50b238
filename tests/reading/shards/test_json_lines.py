"""Shards of JSON Lines give the counts that the same rows give as arrays."""

import json
from pathlib import Path

import pandas as pd
import pytest

import cutline
from made import NAMES, counts_of, multilabel, wide

SCORES, TRUTH = multilabel(300)
EXPECTED = counts_of(cutline.evaluate(cutline.Predictions(SCORES, TRUTH, names=NAMES, kind="logits")))
LAYOUTS = {
    "columns": lambda: wide(SCORES, TRUTH),
    "lists": lambda: pd.DataFrame({"logits": SCORES.tolist(), "labels": TRUTH.tolist()}),
    "objects whose keys change order": lambda: pd.DataFrame(
        {
            "logits": [
                dict(list(zip(NAMES, scores, strict=True))[:: 1 if row < 150 else -1])
                for row, scores in enumerate(SCORES.tolist())
            ],
            "labels": [[name for name, is_true in zip(NAMES, row, strict=True) if is_true] for row in TRUTH],
        }
    ),
}


@pytest.fixture(autouse=True)
def small_batches(folder, monkeypatch):
    monkeypatch.setattr("cutline.reading.shards.shard.TEXT_BLOCK", 2**13)


@pytest.mark.parametrize("name", ["{}.jsonl", "part-{}.json", "{}.ndjson.gz"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_folder_of_json_lines_has_all_its_rows(layout, name):
    frame = LAYOUTS[layout]()
    Path("shards").mkdir()
    for number, part in enumerate([frame[:149], frame[149:150], frame[150:], frame[:0]]):
        part.to_json(Path("shards", name.format(number)), orient="records", lines=True, double_precision=15)
    assert counts_of(cutline.evaluate(cutline.summarize("shards"))) == EXPECTED


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\n\n"), ("cp1252", "\r")])
def test_named_file_is_json_lines_whatever_its_name_and_encoding(encoding, newline):
    records = wide(SCORES, TRUTH).assign(text="é…, b").to_dict("records")
    Path("rows").write_bytes(newline.join(json.dumps(row, ensure_ascii=False) for row in records).encode(encoding))
    assert counts_of(cutline.evaluate(cutline.summarize("rows"))) == EXPECTED


@pytest.mark.parametrize("keywords", [{"orient": "records"}, {"orient": "columns"}, {"orient": "records", "indent": 2}])
def test_other_json_is_refused(keywords):
    wide(SCORES, TRUTH).to_json("rows.json", **keywords)
    with pytest.raises(cutline.InputError, match=r"rows\.json: .*not JSON Lines"):
        cutline.summarize("rows.json")


def test_line_that_was_cut_off_is_refused():
    Path("rows.jsonl").write_text(wide(SCORES, TRUTH).to_json(orient="records", lines=True)[:-9])
    with pytest.raises(cutline.InputError, match=r"rows\.jsonl: counting from line .* cut off"):
        cutline.summarize("rows.jsonl")
