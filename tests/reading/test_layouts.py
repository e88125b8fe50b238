"""One table, written in many ways, must give one result."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax

import cutline
from made import AWKWARD, NAMES, counts_of, multiclass, multilabel, wide

LAYOUTS = {}


def layout(write):
    LAYOUTS[write.__name__] = write
    return write


def text(name, content):
    Path(name).write_text(content, encoding="utf-8")
    return name


def csv(frame, name="val.csv", **keywords):
    return text(name, frame.to_csv(**{"index": False, **keywords}))


def jsonl(rows, name="val.jsonl"):
    return text(name, "".join(json.dumps(row) + "\n" for row in rows))


def listed(truth):
    return [[name for name, on in zip(NAMES, row, strict=True) if on] for row in truth]


def keyed(scores):
    return [dict(zip(NAMES, row, strict=True)) for row in scores.tolist()]


def long(scores, truth):
    ids = np.repeat([f"r{row}" for row in range(len(scores))], 4)
    return pd.DataFrame({"id": ids, "label": NAMES * len(scores), "score": scores.ravel(), "y_true": truth.ravel()})


def file_layout(name, write):
    def run(scores, truth):
        write(scores, truth, name)
        return [name]

    LAYOUTS[name] = run


T = torch.tensor
file_layout("unnamed.npz", lambda scores, truth, path: np.savez(path, truth, scores))
file_layout(
    "hard-beside.npz",
    lambda scores, truth, path: np.savez(
        path, y_pred=(scores > 0.5).astype(int), y_prob=scores, y_true=truth, thresholds=scores[0], labels=NAMES
    ),
)
file_layout(
    "logits-beside.npz",
    lambda scores, truth, path: np.savez(
        path, logits=np.log(scores / (1 - scores)), probs=scores, targets=truth, features=scores.repeat(3, 1)
    ),
)
file_layout("pair.pth", lambda scores, truth, path: torch.save((T(scores), T(truth)), path))
file_layout("list-pair.pt", lambda scores, truth, path: torch.save([T(scores), T(truth).float()], path))
file_layout(
    "pair-of-batches.pt",
    lambda scores, truth, path: torch.save((list(T(scores).split(16)), list(T(truth).split(16))), path),
)
file_layout(
    "batches-of-pairs.pt",
    lambda scores, truth, path: torch.save(list(zip(T(scores).split(16), T(truth).split(16), strict=True)), path),
)
file_layout(
    "batches-of-dicts.pt",
    lambda scores, truth, path: torch.save(
        [{"probs": a, "labels": b} for a, b in zip(T(scores).split(16), T(truth).split(16), strict=True)], path
    ),
)
file_layout(
    "legacy.pt",
    lambda scores, truth, path: torch.save(
        {"epoch": 3, "val": {"probs": T(scores), "y": T(truth)}}, path, _use_new_zipfile_serialization=False
    ),
)
file_layout(
    "val.safetensors",
    lambda scores, truth, path: safetensors.torch.save_file({"probs": T(scores), "labels": T(truth).bool()}, path),
)
file_layout("val.parquet", lambda scores, truth, path: wide(scores, truth, score="{}_prob").to_parquet(path))
file_layout(
    "structs.parquet",
    lambda scores, truth, path: pd.DataFrame({"scores": keyed(scores), "tags": listed(truth)}).to_parquet(path),
)
file_layout(
    "val.feather",
    lambda scores, truth, path: pd.DataFrame({"probs": list(scores), "target": list(truth)}).to_feather(path),
)
file_layout(
    "val.xlsx",
    lambda scores, truth, path: wide(scores, truth > 0, score="P({})", true="{} (actual)").to_excel(
        path, startrow=2, startcol=1
    ),
)
file_layout("val.csv.gz", lambda scores, truth, path: wide(scores, truth, score="pred_{}", true="{}").to_csv(path))
file_layout("val.csv.zip", lambda scores, truth, path: wide(scores, truth, score="{}", true="{}_true").to_csv(path))
file_layout(
    "camel.tsv",
    lambda scores, truth, path: wide(scores, truth, [n.title() for n in NAMES], "prob{}", "is{}").to_csv(
        path, sep="\t"
    ),
)
file_layout("merged.csv", lambda scores, truth, path: wide(scores, truth, score="{}_x", true="{}_y").to_csv(path))
file_layout(
    "numbered.csv", lambda scores, truth, path: wide(scores, truth, range(4), "p{}", "y{}").to_csv(path, index=False)
)
file_layout("repeated.csv", lambda scores, truth, path: wide(scores, truth).to_csv(path, index=False, header=NAMES * 2))
file_layout(
    "two-headers.csv",
    lambda scores, truth, path: (
        wide(scores, truth)
        .set_axis(pd.MultiIndex.from_product([["true", "prob"], NAMES]), axis=1)
        .to_csv(path, index=False)
    ),
)
file_layout(
    "with-hard.csv",
    lambda scores, truth, path: (
        wide(scores, truth, score="prob_{}")
        .join(pd.DataFrame(scores > 0.5, columns=NAMES).add_prefix("pred_"))
        .assign(fold=1, amount=scores[:, 0] * 99)
        .to_csv(path)
    ),
)
file_layout("headerless.txt", lambda scores, truth, path: np.savetxt(path, np.hstack([scores, truth])))
file_layout(
    "aligned.txt", lambda scores, truth, path: text(path, wide(scores, truth, score="prob_{}").to_string(index=False))
)
file_layout(
    "long.csv", lambda scores, truth, path: long(scores, truth).sort_values("label", kind="stable").to_csv(path)
)
file_layout(
    "long-without-ids.csv", lambda scores, truth, path: long(scores, truth).drop(columns="id").to_csv(path, index=False)
)
file_layout(
    "numpy-cells.csv",
    lambda scores, truth, path: pd.DataFrame({"probs": list(scores), "labels": list(truth)}).to_csv(path),
)
file_layout(
    "tensor-cells.csv",
    lambda scores, truth, path: pd.DataFrame(
        {"probs": map(repr, T(scores)), "labels": [[np.int64(v) for v in r] for r in truth]}
    ).to_csv(path),
)
file_layout(
    "python-cells.csv",
    lambda scores, truth, path: pd.DataFrame({"scores": keyed(scores), "labels": listed(truth)}).to_csv(path),
)
file_layout(
    "array-of-names.csv",
    lambda scores, truth, path: (
        pd.DataFrame(scores, columns=NAMES).assign(gold=list(map(np.array, listed(truth)))).to_csv(path)
    ),
)
file_layout(
    "comma-joined.csv",
    lambda scores, truth, path: (
        pd.DataFrame(scores, columns=NAMES)
        .assign(labels=list(map(", ".join, listed(truth))), age=scores[:, 0] * 80)
        .to_csv(path)
    ),
)
file_layout(
    "joined-numbers.csv",
    lambda scores, truth, path: (
        pd.DataFrame(scores)
        .add_prefix("prob_")
        .assign(labels=[",".join(map(str, np.flatnonzero(r))) for r in truth])
        .to_csv(path)
    ),
)
file_layout(
    "bits.csv",
    lambda scores, truth, path: pd.DataFrame(
        {"probs": [" ".join(map(str, r)) for r in scores], "truth": ["".join(map(str, r)) for r in truth]}
    ).to_csv(path),
)
file_layout(
    "lists.json",
    lambda scores, truth, path: text(
        path, json.dumps({"f1": 0.5, "y_score": scores.tolist(), "y_true": truth.tolist(), "classes": NAMES})
    ),
)
file_layout(
    "wrapped.json",
    lambda scores, truth, path: text(
        path,
        json.dumps(
            {
                "model": "m",
                "results": [{"scores": a, "gold": b} for a, b in zip(keyed(scores), keyed(truth), strict=True)],
            }
        ),
    ),
)
file_layout(
    "zero-shot.jsonl",
    lambda scores, truth, path: jsonl(
        [
            {"labels": sorted(a, key=a.get), "scores": sorted(a.values()), "true": b}
            for a, b in zip(keyed(scores), listed(truth), strict=True)
        ],
        path,
    ),
)
file_layout(
    "nested.jsonl",
    lambda scores, truth, path: jsonl(
        [
            {"out": {"probs": a, "pred": [1]}, "example": {"labels": b}}
            for a, b in zip(scores.tolist(), truth.tolist(), strict=True)
        ],
        path,
    ),
)
file_layout(
    "quoted-numbers.json",
    lambda scores, truth, path: text(
        path, json.dumps({"probs": scores.astype(str).tolist(), "labels": truth.astype(str).tolist()})
    ),
)
file_layout(
    "mixed-case.jsonl",
    lambda scores, truth, path: jsonl(
        [
            {"scores": a, "labels": [n.upper() if index % 2 else n for n in b]}
            for index, (a, b) in enumerate(zip(keyed(scores), listed(truth), strict=True))
        ],
        path,
    ),
)
file_layout(
    "spaced-amounts.tsv",
    lambda scores, truth, path: (
        wide(scores, truth, score="prob_{}").assign(amount="1 234 567.5").to_csv(path, sep="\t")
    ),
)
file_layout(
    "batch-axis.npz", lambda scores, truth, path: np.savez(path, scores.reshape(5, 8, 4), truth.reshape(5, 8, 4))
)
file_layout(
    "trainer-tuple.json",
    lambda scores, truth, path: text(path, json.dumps([scores.tolist(), truth.tolist(), {"loss": 0.3}])),
)
file_layout(
    "long-by-disease.csv",
    lambda scores, truth, path: long(scores, truth).set_axis(["id", "disease", "prob", "label"], axis=1).to_csv(path),
)
for orient in ("records", "columns", "index", "split", "table"):
    file_layout(
        f"{orient}.json",
        lambda scores, truth, path, orient=orient: wide(scores, truth, score="prob_{}").to_json(path, orient=orient),
    )


@layout
def truth_first(scores, truth):
    np.save("s.npy", scores)
    np.save("t.npy", truth)
    return ["t.npy", "s.npy"]


@layout
def default_pandas_headers(scores, truth):
    return [csv(pd.DataFrame(scores), "s.csv"), csv(pd.DataFrame(truth), "t.csv", index=True)]


@layout
def shuffled_by_id(scores, truth):
    ids = np.arange(len(scores)) + 7
    truth = pd.DataFrame(truth, columns=[name.upper() for name in NAMES]).assign(ImageId=ids, comment="a, b")
    return [csv(pd.DataFrame(scores, columns=NAMES).assign(id=ids), "s.csv"), csv(truth.iloc[::-1, ::-1], "t.csv")]


@layout
def shuffled_by_text(scores, truth):
    texts = [f"text number {row}" for row in range(len(scores))]
    truth = [{"text": a, "labels": b} for a, b in zip(texts, listed(truth), strict=True)]
    return [csv(pd.DataFrame(scores, columns=NAMES).assign(text=texts)), jsonl(truth[::-1])]


@layout
def shuffled_by_an_unheaded_id(scores, truth):
    ids = [f"r{row}" for row in range(len(scores))]
    return [
        csv(pd.DataFrame(side, ids)[::step], f"{step}.csv", index=True, header=False)
        for side, step in ((scores, 1), (truth, -1))
    ]


@layout
def shuffled_by_two_ids(scores, truth):
    ids = dict(zip(("user_id", "item_id"), np.divmod(np.arange(len(scores)), 8), strict=True))
    return [
        csv(pd.DataFrame(side, columns=NAMES).assign(**ids)[::step], f"{step}.csv")
        for side, step in ((scores, 1), (truth, -1))
    ]


@layout
def dictionaries_in_the_models_order(scores, truth):
    rows = zip(scores.tolist(), truth.tolist(), strict=True)
    return [jsonl([{"probs": dict(zip(NAMES[::-1], a, strict=True)), "labels": b} for a, b in rows])]


@layout
def unheaded_label_numbers(scores, truth):
    np.save("s.npy", scores)
    rows = {
        "text": "some words",
        "labels": [",".join(map(str, np.flatnonzero(row))) for row in truth],
        "id": [f"r{index}" for index in range(len(truth))],
    }
    return ["s.npy", csv(pd.DataFrame(rows), "t.tsv", sep="\t", header=False)]


@layout
def long_in_two_files(scores, truth):
    table = long(scores, truth)
    return [csv(table.drop(columns="y_true"), "s.csv"), csv(table.drop(columns="score")[::-1], "t.csv")]


@layout
def pipeline_output(scores, truth):
    rows = [[{"label": name, "score": row[name]} for name in sorted(row, key=row.get)] for row in keyed(scores)]
    return [text("s.json", json.dumps(rows)), text("t.json", json.dumps(listed(truth)))]


@layout
def dictionaries_by_id(scores, truth):
    scores, truth = ({f"r{index}": row for index, row in enumerate(side)} for side in (keyed(scores), listed(truth)))
    return [text("s.json", json.dumps(scores)), text("t.json", json.dumps(dict(reversed(truth.items()))))]


@layout
def two_sheets(scores, truth):
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"note": ["made", "up"]}).to_excel(book, sheet_name="about")
        pd.DataFrame(scores, columns=NAMES).to_excel(book, sheet_name="scores", index=False)
        pd.DataFrame(truth, columns=NAMES).to_excel(book, sheet_name="truth", index=False)
    return ["book.xlsx"]


def table(seed, rows=40):
    logits, truth = multilabel(rows, seed=seed, separation=1.5)
    return expit(logits).round(3).clip(0.001, 0.999), truth


def metrics_of(predictions):
    result = cutline.evaluate(predictions, 0.4005)
    return predictions.task, len(predictions), counts_of(result), result.per_label.roc_auc.round(9).tolist()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_one_result(folder, name, seed):
    scores, truth = table(seed)
    assert metrics_of(cutline.load(*LAYOUTS[name](scores, truth))) == metrics_of(cutline.Predictions(scores, truth))


@pytest.mark.slow
@given(
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    above=st.sampled_from(["", "\n\n", "Validation run 3, March\n\n", "# a comment\n", "Results{pad}\n{pad}\n"]),
    below=st.sampled_from(["", "\n\n", "{pad}\n"]),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    words=st.sampled_from([("0", "1"), ("FALSE", "TRUE"), ("no", "Yes"), ("-1", "+1"), ("0.0", "1.0")]),
    quoting=st.sampled_from([0, 1]),
    packed=st.booleans(),
    seed=st.integers(0, 9),
)
def test_every_dialect_gives_one_result(
    folder, separator, decimal, encoding, end, above, below, case, words, quoting, packed, seed
):
    scores, truth = table(seed)
    frame = wide(scores, np.array(words)[truth], score="prob_{}").assign(note='café; "x", y').rename(columns=case)
    body = (above + frame.to_csv(index=False, sep=separator, decimal=decimal, quoting=quoting) + below).replace(
        "{pad}", separator * 8
    )
    data = body.replace("\n", end).encode(encoding)
    Path("val.csv").write_bytes(gzip.compress(data) if packed else data)
    assert metrics_of(cutline.load("val.csv")) == metrics_of(cutline.Predictions(scores, truth))


@pytest.mark.parametrize(
    "write",
    [
        lambda p, c: [
            csv(
                pd.DataFrame(p, columns=NAMES).assign(label=np.array(NAMES)[c], prediction=np.array(NAMES)[p.argmax(1)])
            )
        ],
        lambda p, c: [
            csv(pd.DataFrame(p).add_prefix("prob_").assign(y_true=c, y_pred=p.argmax(1), confidence=p.max(1)))
        ],
        lambda p, c: [
            csv(pd.DataFrame(p, columns=NAMES).add_prefix("p_").assign(label_id=c, label_name=np.array(NAMES)[c]))
        ],
        lambda p, c: [csv(pd.DataFrame(p).add_prefix("LABEL_").assign(target=c))],
        lambda p, c: [csv(pd.DataFrame(p).assign(label=c + 1).set_axis([*"1234", "label"], axis=1))],
        lambda p, c: [csv(pd.DataFrame(p), "s.csv", header=False), text("t.txt", "\n".join(np.array(NAMES)[c]))],
        lambda p, c: [csv(pd.DataFrame(p), "s.csv"), csv(pd.Series(c), "t.csv")],
        lambda p, c: [csv(long(p, p).assign(y_true=np.repeat(np.array(NAMES)[c], 4)))],
    ],
)
def test_multiclass_layouts(folder, write):
    logits, classes = multiclass(60)
    chances = softmax(logits, axis=1)
    assert metrics_of(cutline.load(*write(chances, classes))) == metrics_of(cutline.Predictions(chances, classes))


@pytest.mark.parametrize(
    "columns",
    [
        lambda p, y: {
            "row_id": range(60),
            "fold": np.arange(60) % 2,
            "amount": p * 500,
            "Class": y,
            "pred": (p > 0.5) * 1,
            "score": p,
        },
        lambda p, y: {"fraud": y, "alert": (p > 0.5) * 1, "xgb": p},
        lambda p, y: {"y": y, "prob_0": 1 - p, "prob_1": p},
        lambda p, y: {"y": y, "prob_0": 1 - p},
        lambda p, y: {"predict": (p > 0.5) * 1, "p0": 1 - p, "p1": p, "label": y},
        lambda p, y: {"label": y * 1.0, "probability": [[1 - v, v] for v in p], "prediction": (p > 0.5) * 1.0},
        lambda p, y: {"label": np.where(y, np.tile(["volé", "Vole\u0301"], 30), "sain"), "score": p},
        lambda p, y: {"label": np.where(y, "abuse", "fine"), "prob_abuse": p},
        lambda p, y: {"label": np.where(y, "spam", "ham"), "spam": p, "ham": 1 - p},
        lambda p, y: {"label": y, "logit": np.log(p / (1 - p)), "probability": p},
        lambda p, y: {"label": y, "credit_score": (p * 800).astype(int), "proba": p},
        lambda p, y: {
            "true_label": y,
            "label": np.where(p > 0.5, "POSITIVE", "NEGATIVE"),
            "score": np.maximum(p, 1 - p),
        },
        lambda p, y: {"actual": y, "predicted": (p > 0.5) * 1, "confidence": np.maximum(p, 1 - p)},
        lambda p, y: {"target": y, "prediction": [f"{100 * value:.1f}%" for value in p]},
    ],
)
def test_binary_layouts(folder, columns):
    scores, truth = (side[:, 0] for side in table(1, 60))
    actual, wanted = (
        metrics_of(cutline.load(csv(pd.DataFrame(columns(scores, truth))))),
        metrics_of(cutline.Predictions(scores, truth)),
    )
    assert actual[:3] == wanted[:3]
    assert actual[3] == pytest.approx(wanted[3], abs=2e-3)  # 1 - (1 - p) can break a tie


def test_class_numbers_follow_the_given_names_and_not_the_alphabet(folder):
    logits, classes = multiclass(60)
    chances, names = softmax(logits, axis=1), NAMES[::-1]
    rows = [
        {"label": int(c), "output": [{"label": names[index], "score": p[index]} for index in np.argsort(p)]}
        for p, c in zip(chances, classes, strict=True)
    ]
    assert metrics_of(cutline.load(jsonl(rows), names=names)) == metrics_of(cutline.Predictions(chances, classes))
    assert "class-order" in str(cutline.evaluate(cutline.load(jsonl(rows))).to_dict()["findings"])


def test_equally_long_batches_of_vectors(folder):
    logits, classes = multiclass(64)
    torch.save({"logits": list(T(logits).split(16)), "labels": list(T(classes).split(16))}, "classes.pt")
    assert metrics_of(cutline.load("classes.pt")) == metrics_of(cutline.Predictions(logits, classes))
    torch.save({"logits": list(T(logits[:, 0]).split(16)), "labels": list(T(classes == 0).split(16))}, "binary.pt")
    with pytest.raises(cutline.InputError, match="task="):
        cutline.load("binary.pt")
    assert metrics_of(cutline.load("binary.pt", task="binary")) == metrics_of(
        cutline.Predictions(logits[:, 0], classes == 0)
    )


@pytest.mark.slow
def test_lists_of_50_000_labels_fit_in_cells(folder):
    scores, truth = multilabel(3, 50_000)
    predictions = cutline.load(csv(pd.DataFrame({"logits": scores.tolist(), "labels": truth.tolist()})))
    np.testing.assert_array_equal(predictions._dataset.scores, scores.T)


def test_names_and_ids_stay_as_written(folder):
    ids = [f"{row:04}" for row in range(200)]
    scores, truth = multilabel(labels=len(AWKWARD))
    predictions = cutline.load(csv(wide(scores, truth, AWKWARD).assign(id=ids, country="NA")))
    assert predictions.names == tuple(AWKWARD)
    assert (list(predictions._dataset.column("id")), set(predictions._dataset.column("country"))) == (ids, {"NA"})


@pytest.mark.parametrize(
    "content",
    [
        "007\nNA\n\nc d\r\ne\n",
        '["007", "NA", "c d", "e"]',
        '{"id2label": {"3": "e", "0": "007", "2": "c d", "1": "NA"}}',
        "007,NA,c d,e",
    ],
)
def test_names_come_from_a_list_or_a_config(folder, content):
    np.savez("val.npz", *multilabel())
    assert cutline.load("val.npz", names=text("names.txt", content)).names == ("007", "NA", "c d", "e")


def test_missing_scores_count_as_zero_with_a_finding(folder):
    scores, truth = table(0)
    scores[:, 1] = 0.1
    rows = [
        {"scores": {k: v for k, v in a.items() if v > 0.3}, "labels": b}
        for a, b in zip(keyed(scores), listed(truth), strict=True)
    ]
    predictions = cutline.load(jsonl(rows))
    assert metrics_of(predictions) == metrics_of(cutline.Predictions(scores * (scores > 0.3), truth))
    assert "truncated-scores" in str(cutline.evaluate(predictions).to_dict()["findings"])


def test_rows_and_labels_with_no_partner_are_reported(folder):
    scores, truth = (pd.DataFrame(side, columns=NAMES).assign(id=[f"r{row}" for row in range(40)]) for side in table(0))
    result = cutline.evaluate(
        cutline.load(csv(scores[2:], "s.csv"), csv(truth[:-1].drop(columns="fear"), "t.csv"))
    ).to_dict()
    messages = {finding["code"]: finding["message"] for finding in result["findings"]}
    assert (result["rows"], result["reading"]["rows_left_out"], result["reading"]["joined"]) == (37, 3, "by 'id'")
    assert "1 row of scores ('r39') and 2 rows of truth" in messages["unmatched-rows"]
    assert "'fear'" in messages["labels-left-out"]


def test_soft_truth_is_cut_where_the_user_says(folder):
    scores, truth = table(0)
    path = csv(wide(scores, truth * 0.5 + 0.25, score="prob_{}"))
    with pytest.raises(cutline.InputError, match="truth_above="):
        cutline.load(path)
    assert metrics_of(cutline.load(path, truth_above=0.5)) == metrics_of(cutline.Predictions(scores, truth))


def test_two_possible_readings_raise_a_question(folder):
    (scores, truth), (other, noise) = table(0), table(1)
    wanted = metrics_of(cutline.Predictions(scores, truth))
    both = wide(scores, truth, score="bert_prob_{}").join(pd.DataFrame(other, columns=NAMES).add_prefix("lstm_prob_"))
    np.savez("splits.npz", val_probs=scores, val_labels=truth, test_probs=other[:30], test_labels=noise[:30])
    parts = {
        name: [{"probs": a, "labels": b} for a, b in zip(scores.tolist(), truth.tolist(), strict=True)]
        for name, scores in (("val", scores), ("test", other))
    }
    shuffled = np.random.default_rng(0).permutation(40)
    indexed = [
        csv(pd.DataFrame(scores, columns=NAMES), "s.csv", index=True),
        csv(pd.DataFrame(truth, shuffled, NAMES), "t.csv", index=True),
    ]
    for files, message, answer in (
        ([csv(both)], "bert_prob_.*lstm_prob_.*column=", {"column": "bert"}),
        (["splits.npz"], "val_probs.*test_probs.*column=", {"column": "val_probs"}),
        ([text("parts.json", json.dumps(parts))], "val.*test.*sheet=", {"sheet": "val"}),
        (indexed, "position.*join=", {"join": "position"}),
    ):
        with pytest.raises(cutline.InputError, match=message):
            cutline.load(*files)
        assert metrics_of(cutline.load(*files, **answer)) == wanted
    with pytest.raises(cutline.InputError, match=r"churned.*returned.*truth_column="):
        cutline.load(csv(pd.DataFrame({"churned": truth[:, 0], "returned": noise[:, 0], "score": scores[:, 0]})))
