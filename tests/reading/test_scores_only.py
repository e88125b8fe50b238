"""Scores with no truth are read by the same evidence, and `apply` hands back what came with them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import cutline
from cutline.reading.loading import load_scores
from made import NAMES, multiclass, multilabel

LOGITS, TRUTH = multilabel(80)
CHANCES = expit(LOGITS).round(4)
P, Y = CHANCES[:, 0], TRUTH[:, 0]


def applied(cli, frame, out="o.csv", *more):
    frame.to_parquet("new.parquet") if out.endswith("parquet") else frame.to_csv("new.csv", index=False)
    run = cli(
        "apply", "new.parquet" if out.endswith("parquet") else "new.csv", "--thresholds", "t.json", "--out", out, *more
    )
    assert run.status == 0, run.err
    return run


@pytest.mark.parametrize(
    "columns",
    [
        {"score": P, "amount": 90 * P, "feature": CHANCES[:, 1]},
        {"prob_spam": P, "prob_ham": 1 - P},
        {"prob_ham": 1 - P},
        {"spam": P, "eggs": CHANCES[:, 1], "bacon": CHANCES[:, 2]},
        {"label": np.where(P > 0.5, "spam", "ham"), "score": np.maximum(P, 1 - P)},
        {"predicted": np.where(P > 0.5, "spam", "ham"), "confidence": np.maximum(P, 1 - P)},
        {"logit": LOGITS[:, 0], "label": np.where(Y, "spam", "ham")},
    ],
)
def test_a_binary_rule_finds_its_class_in_any_layout(cli, columns):
    chosen = cutline.tune(cutline.Predictions(P, np.where(Y, "spam", "ham")))
    chosen.save("t.json")
    applied(cli, pd.DataFrame(columns))
    assert pd.read_csv("o.csv").spam.tolist() == chosen.apply(P).ravel().tolist()


def test_the_rules_labels_pick_the_columns_and_a_stranger_is_refused(cli):
    chosen = cutline.tune(cutline.Predictions(CHANCES, TRUTH, names=NAMES))
    chosen.save("t.json")
    frame = pd.DataFrame(CHANCES, columns=NAMES).iloc[:, ::-1]
    applied(cli, frame.assign(score=P, other=P[::-1]))
    np.testing.assert_array_equal(pd.read_csv("o.csv")[NAMES], chosen.apply(CHANCES))
    frame.rename(columns={"joy": "glee"}).add_prefix("prob_").to_csv("new.csv")
    assert "labels do not match" in cli("apply", "new.csv", "--thresholds", "t.json", "--out", "o.csv").err


@pytest.mark.parametrize(
    ("frame", "task", "names"),
    [
        (pd.DataFrame(CHANCES, columns=NAMES).add_prefix("prob_"), "multilabel", NAMES),
        (pd.DataFrame(softmax(multiclass(80)[0], axis=1), columns=NAMES), "multiclass", NAMES),
        (pd.DataFrame({"ham": 1 - P, "spam": P}), "binary", ["spam"]),
        (pd.DataFrame({"score": P}), "binary", ["positive"]),
    ],
)
def test_with_no_rule_the_scores_show_their_own_task(folder, frame, task, names):
    frame.assign(id=[f"{row:03}" for row in range(80)], amount=99 * P).to_csv("new.csv", index=False)
    scores = load_scores("new.csv")
    assert (scores.spec.task, list(scores.spec.names), list(scores.columns)) == (task, names, ["id", "amount"])
    np.testing.assert_array_equal(scores.values, frame.to_numpy().T)


@pytest.mark.parametrize("out", ["o.parquet", "o.csv"])
@pytest.mark.parametrize("ids", [pd.array([2**53 + 1, None, 3], "Int64"), ["007", " 7", "7.0"], ["-a", "=b", "@c"]])
@pytest.mark.slow
def test_ids_come_back_unchanged(cli, ids, out):
    Path("t.json").write_text('{"positive": 0.5}')
    frame = pd.DataFrame({"id": ids, "prob": [0.1, 0.9, 0.6]})
    run = applied(cli, frame, out)
    is_guarded = out == "o.csv" and ids[0] == "-a"
    assert ("apostrophe" in run.err) == is_guarded
    if out == "o.parquet":
        assert pd.read_parquet(out).id.tolist() == frame.id.tolist()
    else:
        pd.read_csv(out, dtype=str).assign(prob=0.5).to_csv("again.csv", index=False)
        assert load_scores("again.csv").columns["id"].tolist() == ["" if pd.isna(key) else str(key) for key in ids]


def test_json_ids_with_a_gap_keep_every_digit(cli):
    Path("t.json").write_text('{"positive": 0.5}')
    Path("new.jsonl").write_text("\n".join(json.dumps({"id": key, "prob": 0.7}) for key in (2**53 + 1, None)))
    for out in ("o.jsonl", "o.npz"):
        assert cli("apply", "new.jsonl", "--thresholds", "t.json", "--out", out).status == 0
    assert [json.loads(line)["id"] for line in Path("o.jsonl").read_text().splitlines()] == [2**53 + 1, None]
    assert np.load("o.npz")["id"].tolist() == [str(2**53 + 1), ""]


@pytest.mark.parametrize("marked_by", ["labels", "attention_mask"])
def test_padding_gives_no_entities(cli, marked_by):
    Path("t.json").write_text('{"X": 0.5}')
    logits, is_token = np.tile([0.0, 5.5], (3, 4, 1)), np.tile([1, 1, 0, 0], (3, 1))
    marks = is_token if marked_by == "attention_mask" else np.where(is_token, 0, -100)
    np.savez("new.npz", logits=logits, names=["O", "B-X"], **{marked_by: marks})
    assert cli("apply", "new.npz", "--thresholds", "t.json", "--out", "o.jsonl").status == 0
    assert [len(json.loads(line)["predictions"]) for line in Path("o.jsonl").read_text().splitlines()] == [2, 2, 2]


@pytest.mark.parametrize("keys", [["+123", "1e5", "1.10"], ["NA", "1", "2"], [" a", "b ", "c"]])
def test_a_key_under_any_name_comes_back_as_written(cli, keys):
    Path("t.json").write_text('{"positive": 0.5}')
    applied(cli, pd.DataFrame({"artikel": keys, "prob": [0.1, 0.9, 0.6]}), "o.jsonl")
    assert [json.loads(line)["artikel"] for line in Path("o.jsonl").read_text().splitlines()] == keys


def test_a_guessed_kind_is_a_warning_only_under_thresholds_that_record_none(cli):
    Path("t.json").write_text('{"positive": 0.5}')
    frame = pd.DataFrame({"score": LOGITS[:, 0]})
    assert "suggests logits" in applied(cli, frame).err
    cutline.tune(cutline.Predictions(LOGITS[:, 0], Y)).save("t.json")
    assert "--scores-are" not in applied(cli, frame).err + applied(cli, abs(frame)).err


def test_review_and_slices_are_written_as_python_decides_them(cli):
    logits, truth = (side[:, 0] for side in multilabel(2000, separation=1.5))
    site = np.resize(["a", "b"], 2000)
    val = cutline.Predictions(logits + (site == "a"), truth, columns={"site": site})
    chosen = cutline.tune(val, "precision>=0.8", review="recall>=0.95", by="site")
    chosen.save("t.json")
    site[:7] = "c"
    assert "7 rows" in applied(cli, pd.DataFrame({"logit": logits, "place": site}), "o.csv", "--by", "place").err
    flagged, doubtful = (decide(logits, by=site).ravel() for decide in (chosen.apply, chosen.for_review))
    wanted = np.where(flagged, "flag", np.where(doubtful, "review", "pass"))
    assert pd.read_csv("o.csv").positive.tolist() == wanted.tolist() and len(set(wanted)) == 3
    assert "no column 'site'" in cli("apply", "new.csv", "--thresholds", "t.json", "--out", "o.csv").err
