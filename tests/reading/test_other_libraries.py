"""Other libraries' files and arrays mean here what they mean there."""

import bz2
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import scipy.sparse
import torch
from scipy.special import expit
from seqeval.metrics import f1_score as seqeval_f1
from seqeval.scheme import IOE2
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score

import cutline
from cutline import limits
from cutline.reading.source import Source
from cutline.reading.training_files import load_history
from cutline.reading.uploads import sort_uploads
from made import counts_of, multiclass, multilabel, wide

LOGITS, TRUTH = multilabel(60)
CHANCES = expit(LOGITS).round(4)
CODES = ["038.9", "250.00", "401.9", "428.0"]


def counts(predictions):
    return counts_of(cutline.evaluate(predictions))


WANTED = counts(cutline.Predictions(LOGITS, TRUTH))


def text(name, content):
    Path(name).write_text(content, encoding="utf-8")
    return name


def jsonl(rows, name="val.jsonl"):
    return text(name, "".join(json.dumps(row) + "\n" for row in rows))


def npy(name, array):
    np.save(name, array)
    return name


@pytest.mark.parametrize(
    "write",
    [
        lambda: npy("classes.npy", CODES),
        lambda: npy("classes.npy", np.array(CODES, "S")),
        lambda: text("names.txt", "\n".join(CODES)),
        lambda: text("names.csv", "\n".join(["code", *CODES])),
        lambda: text("names.csv", "\n".join(["diagnosis", *CODES])),
        lambda: text("names.csv", pd.Series(CODES).to_csv(index=False)),
    ],
)
def test_names_come_as_an_array_or_a_column_and_codes_stay_as_written(folder, write):
    np.savez("val.npz", LOGITS, TRUTH)
    assert cutline.load("val.npz", names=(path := write())).names == tuple(CODES)
    assert sort_uploads([Source.of(path), Source.of("val.npz")]).names.name == path


@pytest.mark.parametrize("cell", [";".join, json.dumps, " ".join])
@pytest.mark.slow
def test_codes_head_columns_and_fill_cells(folder, cell):
    scores = text("s.csv", pd.DataFrame(CHANCES, columns=CODES).to_csv(index=False))
    by_column = text("t.csv", pd.DataFrame(TRUTH, columns=CODES).iloc[:, ::-1].to_csv(index=False))
    cells = [cell([code for code, on in zip(CODES, row, strict=True) if on]) for row in TRUTH]
    listed = text("l.csv", pd.DataFrame({"id": range(60), "labels": cells}).to_csv(index=False))
    for truth in (by_column, listed):
        assert (cutline.load(scores, truth).names, counts(cutline.load(scores, truth))) == (tuple(CODES), WANTED)


def test_a_code_as_the_class_is_no_soft_truth(folder):
    logits, classes = multiclass(60)
    frame = pd.DataFrame(logits, columns=CODES).add_prefix("logit_")
    path = text("val.csv", frame.assign(label=np.array(CODES)[classes]).to_csv(index=False))
    assert counts(cutline.load(path)) == counts(cutline.Predictions(logits, classes))


@pytest.mark.parametrize("mark", ["", "\t1"])
def test_headerless_triples_with_the_positive_pairs(folder, mark):
    cells = [(f"doc{row}", f"K:{label}", row, label) for row in range(60) for label in range(4) if TRUTH[row].any()]
    text("s.tsv", "".join(f"{doc}\t{name}\t{CHANCES[row, label]}\n" for doc, name, row, label in cells))
    text("t.tsv", "".join(f"{doc}\t{name}{mark}\n" for doc, name, row, label in cells[::-1] if TRUTH[row, label]))
    kept = TRUTH.any(axis=1)
    assert counts(cutline.load("s.tsv", "t.tsv")) == counts(cutline.Predictions(LOGITS[kept], TRUTH[kept]))


@pytest.mark.parametrize("zeros", [True, False])
def test_a_label_missing_from_a_truth_dictionary_is_unknown_only_beside_explicit_zeros(folder, zeros):
    known = np.random.default_rng(0).random(TRUTH.shape) < 0.8 if zeros else TRUTH == 1
    rows = [
        {
            "scores": dict(zip("abcd", s, strict=True)),
            "cats": {k: v for k, v, on in zip("abcd", t, shown, strict=True) if on},
        }
        for s, t, shown in zip(CHANCES.tolist(), (TRUTH * 1.0).tolist(), known, strict=True)
    ]
    assert counts(cutline.load(jsonl(rows))) == counts(
        cutline.Predictions(LOGITS, np.where(known | (not zeros), TRUTH, -100))
    )


def test_a_two_label_config_gives_names_and_is_not_the_truth(folder):
    text("config.json", json.dumps({"architectures": ["BertForSequenceClassification"], "model_type": "bert"}))
    np.savez("val.npz", logits=LOGITS[:, :2], labels=TRUTH[:, 0])
    assert (
        cutline.load("val.npz", "config.json").names
        == cutline.load("val.npz", names="config.json").names
        == ("LABEL_1",)
    )
    assert sort_uploads([Source.of("config.json"), Source.of("val.npz")]).names.name == "config.json"


def test_a_loss_on_training_rows_is_not_the_validation_loss(folder):
    log = [
        {"step": n, key: value}
        for n in (1, 2)
        for key, value in (("eval_train_loss", 1), ("eval_val_loss", 2), ("loss", 3))
    ]
    assert load_history(text("trainer_state.json", json.dumps({"log_history": log}))).validation.tolist() == [2, 2]


def test_a_torch_that_could_run_a_files_code_is_refused(folder, monkeypatch):
    torch.save({"logits": torch.tensor(LOGITS), "labels": torch.tensor(TRUTH)}, "val.pt")
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.9.1+cpu"))
    with pytest.raises(cutline.InputError, match=r"before 2\.10"):
        cutline.load("val.pt")


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
def test_scipy_sparse_truth(folder, form):
    scipy.sparse.save_npz("truth.npz", scipy.sparse.csr_array(TRUTH).asformat(form))
    assert counts(cutline.load(npy("logits.npy", LOGITS), "truth.npz")) == WANTED


def test_big_endian_arrays_arrow_booleans_and_light_bzip2(folder):
    big = LOGITS.astype(">f4"), TRUTH.astype(">i4")
    assert (
        counts(cutline.load(npy("s.npy", big[0]), npy("t.npy", big[1]))) == counts(cutline.Predictions(*big)) == WANTED
    )
    assert counts(cutline.Predictions(pa.array(LOGITS[:, 0]), pa.array(TRUTH[:, 0] == 1))) == WANTED[:1]
    assert (
        counts(
            cutline.Predictions(*(pa.table(dict(zip("abcd", side.T, strict=True))) for side in (LOGITS, TRUTH == 1)))
        )
        == WANTED
    )
    Path("val.csv.bz2").write_bytes(bz2.compress(wide(LOGITS, TRUTH).to_csv().encode(), 1))
    assert counts(cutline.load("val.csv.bz2")) == WANTED


@pytest.mark.parametrize("some_sparse", [False, True])
def test_sparks_vector_columns(folder, some_sparse):
    def vector(values, sparse=False):
        return {
            "type": 1 - sparse,
            "size": 2 if sparse else None,
            "indices": [0, 1] if sparse else None,
            "values": values,
        }

    pairs = list(zip(CHANCES[:, 0].tolist(), LOGITS[:, 0].tolist(), strict=True))
    columns = {
        "features": [vector([z, 1.5]) for _, z in pairs],
        "label": TRUTH[:, 0] * 1.0,
        "rawPrediction": [vector([-z, z]) for _, z in pairs],
        "probability": [vector([1 - p, p], some_sparse and p < 0.1) for p, _ in pairs],
        "prediction": (CHANCES[:, 0] > 0.5) * 1.0,
    }
    pyarrow.parquet.write_table(pa.table(columns), "val.parquet")
    predictions = cutline.load("val.parquet")
    assert (predictions.kind, counts(predictions)) == ("probabilities", WANTED[:1])


def test_an_index_that_pandas_keeps_in_the_metadata_joins_rows(folder):
    index = pd.RangeIndex(1000, 1060, name="id")
    pd.DataFrame({"score": CHANCES[:, 0]}, index).to_parquet("s.parquet")
    truth = text("t.csv", pd.DataFrame({"label": TRUTH[:, 0]}, index)[::-1].to_csv())
    assert counts(cutline.load("s.parquet", truth)) == WANTED[:1]


def test_a_stray_cell_far_to_the_right_adds_no_columns(folder):
    wide(LOGITS, TRUTH).to_excel("val.xlsx", index=False)
    book = openpyxl.load_workbook("val.xlsx")
    book.active.cell(3, 16_000, "note")
    book.save("val.xlsx")
    predictions = cutline.load("val.xlsx")
    assert counts(predictions) == WANTED and len(predictions._dataset.columns) <= 1


@pytest.mark.parametrize(
    ("name", "limit"), [("val.parquet", "TABLE_CELLS"), ("val.feather", "TABLE_CELLS"), ("val.json", "RECORD_CELLS")]
)
def test_a_limits_message_gives_the_true_size(folder, monkeypatch, name, limit):
    frame = wide(LOGITS, TRUTH)
    frame.to_json(name, orient="records") if name == "val.json" else getattr(frame, f"to_{name[4:]}")(name)
    monkeypatch.setattr(limits, limit, 400)
    with pytest.raises(cutline.InputError, match="60 rows by 8 is past the limit of 400 cells"):
        cutline.load(name)


@pytest.mark.parametrize("names", [{0: "positive", 1: "negative"}, ["yes", "no"], {0: "good", 1: "bad"}])
def test_integer_truth_indexes_the_names_but_not_a_frames_headings(folder, names):
    logits, classes = multiclass(labels=2)
    headings = list(names.values()) if isinstance(names, dict) else names
    wanted = f1_score(classes, logits.argmax(1), pos_label=int(headings[0] == "good"))
    cutline.save("val.npz", logits, classes, names=names)
    for predictions in (cutline.Predictions(logits, classes, names=names), cutline.load("val.npz")):
        assert cutline.evaluate(predictions).per_label.f1.item() == pytest.approx(wanted)
    frame = pd.DataFrame({"positive": logits[:, 1], "negative": logits[:, 0]})
    cutline.save("val.npz", frame, classes)
    for predictions in (cutline.Predictions(frame, classes), cutline.load("val.npz")):
        assert cutline.evaluate(predictions).per_label.f1.item() == pytest.approx(f1_score(classes, logits.argmax(1)))


def test_a_multi_output_predict_proba_even_with_a_label_that_was_never_true(folder):
    truth = TRUTH * [1, 1, 0, 1]
    forest = RandomForestClassifier(5, max_depth=2, random_state=0).fit(LOGITS, truth)
    cutline.save("val.npz", forest.predict_proba(LOGITS), truth)
    for predictions in (cutline.Predictions(forest.predict_proba(LOGITS), truth), cutline.load("val.npz")):
        wanted = f1_score(truth, forest.predict(LOGITS), average=None, zero_division=0)
        assert cutline.evaluate(predictions).per_label.f1.tolist() == pytest.approx(wanted)


def test_equal_batches_a_trainers_tuple_and_classes_from_minus_one(folder):
    logits, classes = multiclass(120, 3)
    wanted = counts(cutline.Predictions(logits, classes))
    for scores, truth, names in (
        (np.split(logits, 6), np.split(classes, 6), None),
        ((logits, np.zeros((120, 5, 8))), classes, None),
        (logits, classes - 1, None),
        (logits, classes - 1.0, np.array([-1.0, 0.0, 1.0])),
    ):
        cutline.save("val.npz", scores, truth, names=names)
        assert counts(cutline.load("val.npz")) == wanted
    batches = np.split(logits[:, 0], 6), np.split(classes == 0, 6)
    with pytest.raises(cutline.InputError, match="batches"):
        cutline.save("val.npz", *batches)
    cutline.save("val.npz", *batches, task="binary")
    assert counts(cutline.load("val.npz")) == counts(cutline.Predictions(logits[:, 0], classes == 0))


def test_a_saved_file_keeps_that_lower_is_positive(folder):
    cutline.save("val.npz", 5 - LOGITS, TRUTH, lower_is_positive=True)
    assert counts_of(cutline.evaluate(cutline.load("val.npz"), 5)) == WANTED


def test_strict_ioe2_scores_as_in_seqeval(folder):
    rng = np.random.default_rng(0)
    true, predicted = ([[*map(str, rng.choice(["O", "I-X", "E-X", "E-Y"], 6))] for _ in range(80)] for _ in range(2))
    path = jsonl([{"gold": a, "pred": b} for a, b in zip(true, predicted, strict=True)])
    micro = cutline.evaluate(cutline.load(path, strict=True)).to_dict()["micro"]["f1"]
    assert micro == pytest.approx(seqeval_f1(true, predicted, mode="strict", scheme=IOE2)) and micro > 0


@pytest.mark.parametrize(
    "write",
    [
        lambda rows: text("o.txt", ("".join(" ".join(row) + "\n" for row in rows) + "\n") * 5),
        lambda rows: jsonl([dict(zip(("tokens", "labels", "pred"), zip(*rows, strict=True), strict=True))] * 5),
        lambda rows: text(
            "o.csv", "sentence,word,gold,pred\n" + "".join(f"{n},{','.join(r)}\n" for n in range(5) for r in rows)
        ),
    ],
)
def test_a_run_of_tags_with_no_prefix_is_one_entity(folder, write):
    rows = [("Big", "ORG", "ORG"), ("Shop", "ORG", "O"), ("hired", "O", "O"), ("Ann", "PER", "PER"), ("now", "O", "O")]
    assert counts(cutline.load(write(rows))) == [[0, 5, 5, 5], [5, 0, 0, 5]]


def span(start, end, label, **more):
    return {"start": start, "end": end, "label": label, **more}


def test_a_space_before_a_predicted_word_is_not_part_of_it(folder):
    row = {"text": "We met Anna", "spans": [span(7, 11, "PER")], "predictions": [span(6, 11, "PER", score=0.9)]}
    assert counts(cutline.load(jsonl([row]))) == [[1, 0, 0, 1]]


@pytest.mark.parametrize("apart", [False, True])
def test_prodigys_binary_answers_judge_one_span_each(folder, apart):
    ann, bob, met, cy = span(0, 3, "PER"), span(8, 11, "PER"), span(4, 7, "PER"), span(16, 18, "PER")
    predicted = {
        "text": "Ann met Bob and Cy",
        "predictions": [record | {"score": 0.9} for record in (ann, bob, met, cy)],
    }
    answers = [
        {
            "_view_id": "ner",
            "_input_hash": 7,
            "text": predicted["text"],
            "spans": [record | {"score": 0.6}],
            "answer": answer,
        }
        for record, answer in ((met, "reject"), (ann, "accept"), (cy, "ignore"), (bob, "accept"))
    ]
    files = (
        [jsonl([predicted]), jsonl(answers, "gold.jsonl")]
        if apart
        else [jsonl([record | predicted for record in answers])]
    )
    predictions = cutline.load(*files)
    assert (len(predictions), counts(predictions)) == (1, [[2, 1, 0, 2]])
