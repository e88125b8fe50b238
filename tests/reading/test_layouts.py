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


def long(s, t):
    ids = np.repeat([f"r{row}" for row in range(len(s))], 4)
    return pd.DataFrame({"id": ids, "label": NAMES * len(s), "score": s.ravel(), "y_true": t.ravel()})


def one_file(name, write):
    def run(s, t):
        write(s, t, name)
        return [name]

    LAYOUTS[name] = run


T = torch.tensor
one_file("unnamed.npz", lambda s, t, f: np.savez(f, t, s))
one_file(
    "hard-beside.npz",
    lambda s, t, f: np.savez(f, y_pred=(s > 0.5).astype(int), y_prob=s, y_true=t, thresholds=s[0], labels=NAMES),
)
one_file(
    "logits-beside.npz",
    lambda s, t, f: np.savez(f, logits=np.log(s / (1 - s)), probs=s, targets=t, features=s.repeat(3, 1)),
)
one_file("pair.pth", lambda s, t, f: torch.save((T(s), T(t)), f))
one_file("list-pair.pt", lambda s, t, f: torch.save([T(s), T(t).float()], f))
one_file("pair-of-batches.pt", lambda s, t, f: torch.save((list(T(s).split(16)), list(T(t).split(16))), f))
one_file("batches-of-pairs.pt", lambda s, t, f: torch.save(list(zip(T(s).split(16), T(t).split(16), strict=True)), f))
one_file(
    "batches-of-dicts.pt",
    lambda s, t, f: torch.save(
        [{"probs": a, "labels": b} for a, b in zip(T(s).split(16), T(t).split(16), strict=True)], f
    ),
)
one_file(
    "legacy.pt",
    lambda s, t, f: torch.save(
        {"epoch": 3, "val": {"probs": T(s), "y": T(t)}}, f, _use_new_zipfile_serialization=False
    ),
)
one_file("val.safetensors", lambda s, t, f: safetensors.torch.save_file({"probs": T(s), "labels": T(t).bool()}, f))
one_file("val.parquet", lambda s, t, f: wide(s, t, score="{}_prob").to_parquet(f))
one_file("structs.parquet", lambda s, t, f: pd.DataFrame({"scores": keyed(s), "tags": listed(t)}).to_parquet(f))
one_file("val.feather", lambda s, t, f: pd.DataFrame({"probs": list(s), "target": list(t)}).to_feather(f))
one_file(
    "val.xlsx", lambda s, t, f: wide(s, t > 0, score="P({})", true="{} (actual)").to_excel(f, startrow=2, startcol=1)
)
one_file("val.csv.gz", lambda s, t, f: wide(s, t, score="pred_{}", true="{}").to_csv(f))
one_file("val.csv.zip", lambda s, t, f: wide(s, t, score="{}", true="{}_true").to_csv(f))
one_file("camel.tsv", lambda s, t, f: wide(s, t, [n.title() for n in NAMES], "prob{}", "is{}").to_csv(f, sep="\t"))
one_file("merged.csv", lambda s, t, f: wide(s, t, score="{}_x", true="{}_y").to_csv(f))
one_file("numbered.csv", lambda s, t, f: wide(s, t, range(4), "p{}", "y{}").to_csv(f, index=False))
one_file("repeated.csv", lambda s, t, f: wide(s, t).to_csv(f, index=False, header=NAMES * 2))
one_file(
    "two-headers.csv",
    lambda s, t, f: (
        wide(s, t).set_axis(pd.MultiIndex.from_product([["true", "prob"], NAMES]), axis=1).to_csv(f, index=False)
    ),
)
one_file(
    "with-hard.csv",
    lambda s, t, f: (
        wide(s, t, score="prob_{}")
        .join(pd.DataFrame(s > 0.5, columns=NAMES).add_prefix("pred_"))
        .assign(fold=1, amount=s[:, 0] * 99)
        .to_csv(f)
    ),
)
one_file("headerless.txt", lambda s, t, f: np.savetxt(f, np.hstack([s, t])))
one_file("aligned.txt", lambda s, t, f: text(f, wide(s, t, score="prob_{}").to_string(index=False)))
one_file("long.csv", lambda s, t, f: long(s, t).sort_values("label", kind="stable").to_csv(f))
one_file("long-without-ids.csv", lambda s, t, f: long(s, t).drop(columns="id").to_csv(f, index=False))
one_file("numpy-cells.csv", lambda s, t, f: pd.DataFrame({"probs": list(s), "labels": list(t)}).to_csv(f))
one_file(
    "tensor-cells.csv",
    lambda s, t, f: pd.DataFrame({"probs": map(repr, T(s)), "labels": [[np.int64(v) for v in r] for r in t]}).to_csv(f),
)
one_file("python-cells.csv", lambda s, t, f: pd.DataFrame({"scores": keyed(s), "labels": listed(t)}).to_csv(f))
one_file(
    "array-of-names.csv",
    lambda s, t, f: pd.DataFrame(s, columns=NAMES).assign(gold=list(map(np.array, listed(t)))).to_csv(f),
)
one_file(
    "comma-joined.csv",
    lambda s, t, f: (
        pd.DataFrame(s, columns=NAMES).assign(labels=list(map(", ".join, listed(t))), age=s[:, 0] * 80).to_csv(f)
    ),
)
one_file(
    "joined-numbers.csv",
    lambda s, t, f: (
        pd.DataFrame(s).add_prefix("prob_").assign(labels=[",".join(map(str, np.flatnonzero(r))) for r in t]).to_csv(f)
    ),
)
one_file(
    "bits.csv",
    lambda s, t, f: pd.DataFrame(
        {"probs": [" ".join(map(str, r)) for r in s], "truth": ["".join(map(str, r)) for r in t]}
    ).to_csv(f),
)
one_file(
    "lists.json",
    lambda s, t, f: text(f, json.dumps({"f1": 0.5, "y_score": s.tolist(), "y_true": t.tolist(), "classes": NAMES})),
)
one_file(
    "wrapped.json",
    lambda s, t, f: text(
        f,
        json.dumps(
            {"model": "m", "results": [{"scores": a, "gold": b} for a, b in zip(keyed(s), keyed(t), strict=True)]}
        ),
    ),
)
one_file(
    "zero-shot.jsonl",
    lambda s, t, f: jsonl(
        [
            {"labels": sorted(a, key=a.get), "scores": sorted(a.values()), "true": b}
            for a, b in zip(keyed(s), listed(t), strict=True)
        ],
        f,
    ),
)
one_file(
    "nested.jsonl",
    lambda s, t, f: jsonl(
        [
            {"out": {"probs": a, "pred": [1]}, "example": {"labels": b}}
            for a, b in zip(s.tolist(), t.tolist(), strict=True)
        ],
        f,
    ),
)
one_file(
    "quoted-numbers.json",
    lambda s, t, f: text(f, json.dumps({"probs": s.astype(str).tolist(), "labels": t.astype(str).tolist()})),
)
one_file(
    "mixed-case.jsonl",
    lambda s, t, f: jsonl(
        [
            {"scores": a, "labels": [n.upper() if at % 2 else n for n in b]}
            for at, (a, b) in enumerate(zip(keyed(s), listed(t), strict=True))
        ],
        f,
    ),
)
one_file(
    "spaced-amounts.tsv", lambda s, t, f: wide(s, t, score="prob_{}").assign(amount="1 234 567.5").to_csv(f, sep="\t")
)
one_file("batch-axis.npz", lambda s, t, f: np.savez(f, s.reshape(5, 8, 4), t.reshape(5, 8, 4)))
one_file("trainer-tuple.json", lambda s, t, f: text(f, json.dumps([s.tolist(), t.tolist(), {"loss": 0.3}])))
one_file(
    "long-by-disease.csv", lambda s, t, f: long(s, t).set_axis(["id", "disease", "prob", "label"], axis=1).to_csv(f)
)
for orient in ("records", "columns", "index", "split", "table"):
    one_file(f"{orient}.json", lambda s, t, f, orient=orient: wide(s, t, score="prob_{}").to_json(f, orient=orient))


@layout
def truth_first(s, t):
    np.save("s.npy", s)
    np.save("t.npy", t)
    return ["t.npy", "s.npy"]


@layout
def default_pandas_headers(s, t):
    return [csv(pd.DataFrame(s), "s.csv"), csv(pd.DataFrame(t), "t.csv", index=True)]


@layout
def shuffled_by_id(s, t):
    ids = np.arange(len(s)) + 7
    truth = pd.DataFrame(t, columns=[name.upper() for name in NAMES]).assign(ImageId=ids, comment="a, b")
    return [csv(pd.DataFrame(s, columns=NAMES).assign(id=ids), "s.csv"), csv(truth.iloc[::-1, ::-1], "t.csv")]


@layout
def shuffled_by_text(s, t):
    texts = [f"text number {row}" for row in range(len(s))]
    truth = [{"text": a, "labels": b} for a, b in zip(texts, listed(t), strict=True)]
    return [csv(pd.DataFrame(s, columns=NAMES).assign(text=texts)), jsonl(truth[::-1])]


@layout
def shuffled_by_an_unheaded_id(s, t):
    ids = [f"r{row}" for row in range(len(s))]
    return [
        csv(pd.DataFrame(side, ids)[::step], f"{step}.csv", index=True, header=False)
        for side, step in ((s, 1), (t, -1))
    ]


@layout
def shuffled_by_two_ids(s, t):
    ids = dict(zip(("user_id", "item_id"), np.divmod(np.arange(len(s)), 8), strict=True))
    return [
        csv(pd.DataFrame(side, columns=NAMES).assign(**ids)[::step], f"{step}.csv") for side, step in ((s, 1), (t, -1))
    ]


@layout
def dictionaries_in_the_models_order(s, t):
    rows = zip(s.tolist(), t.tolist(), strict=True)
    return [jsonl([{"probs": dict(zip(NAMES[::-1], a, strict=True)), "labels": b} for a, b in rows])]


@layout
def unheaded_label_numbers(s, t):
    np.save("s.npy", s)
    rows = {
        "text": "some words",
        "labels": [",".join(map(str, np.flatnonzero(row))) for row in t],
        "id": [f"r{at}" for at in range(len(t))],
    }
    return ["s.npy", csv(pd.DataFrame(rows), "t.tsv", sep="\t", header=False)]


@layout
def long_in_two_files(s, t):
    table = long(s, t)
    return [csv(table.drop(columns="y_true"), "s.csv"), csv(table.drop(columns="score")[::-1], "t.csv")]


@layout
def pipeline_output(s, t):
    rows = [[{"label": name, "score": row[name]} for name in sorted(row, key=row.get)] for row in keyed(s)]
    return [text("s.json", json.dumps(rows)), text("t.json", json.dumps(listed(t)))]


@layout
def dictionaries_by_id(s, t):
    scores, truth = ({f"r{at}": row for at, row in enumerate(side)} for side in (keyed(s), listed(t)))
    return [text("s.json", json.dumps(scores)), text("t.json", json.dumps(dict(reversed(truth.items()))))]


@layout
def two_sheets(s, t):
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"note": ["made", "up"]}).to_excel(book, sheet_name="about")
        pd.DataFrame(s, columns=NAMES).to_excel(book, sheet_name="scores", index=False)
        pd.DataFrame(t, columns=NAMES).to_excel(book, sheet_name="truth", index=False)
    return ["book.xlsx"]


def table(seed, rows=40):
    logits, truth = multilabel(rows, seed=seed, separation=1.5)
    return expit(logits).round(3).clip(0.001, 0.999), truth


def figures(predictions):
    result = cutline.evaluate(predictions, 0.4005)
    return predictions.task, len(predictions), counts_of(result), result.per_label.roc_auc.round(9).tolist()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_one_result(folder, name, seed):
    scores, truth = table(seed)
    assert figures(cutline.load(*LAYOUTS[name](scores, truth))) == figures(cutline.Predictions(scores, truth))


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
    assert figures(cutline.load("val.csv")) == figures(cutline.Predictions(scores, truth))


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
    assert figures(cutline.load(*write(chances, classes))) == figures(cutline.Predictions(chances, classes))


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
    ours, wanted = (
        figures(cutline.load(csv(pd.DataFrame(columns(scores, truth))))),
        figures(cutline.Predictions(scores, truth)),
    )
    assert ours[:3] == wanted[:3]
    assert ours[3] == pytest.approx(wanted[3], abs=2e-3)  # 1 - (1 - p) can break a tie


def test_class_numbers_follow_the_given_names_and_not_the_alphabet(folder):
    logits, classes = multiclass(60)
    chances, names = softmax(logits, axis=1), NAMES[::-1]
    rows = [
        {"label": int(c), "output": [{"label": names[at], "score": p[at]} for at in np.argsort(p)]}
        for p, c in zip(chances, classes, strict=True)
    ]
    assert figures(cutline.load(jsonl(rows), names=names)) == figures(cutline.Predictions(chances, classes))
    assert "class-order" in str(cutline.evaluate(cutline.load(jsonl(rows))).to_dict()["findings"])


def test_equally_long_batches_of_vectors(folder):
    logits, classes = multiclass(64)
    torch.save({"logits": list(T(logits).split(16)), "labels": list(T(classes).split(16))}, "classes.pt")
    assert figures(cutline.load("classes.pt")) == figures(cutline.Predictions(logits, classes))
    torch.save({"logits": list(T(logits[:, 0]).split(16)), "labels": list(T(classes == 0).split(16))}, "binary.pt")
    with pytest.raises(cutline.InputError, match="task="):
        cutline.load("binary.pt")
    assert figures(cutline.load("binary.pt", task="binary")) == figures(cutline.Predictions(logits[:, 0], classes == 0))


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
    assert figures(predictions) == figures(cutline.Predictions(scores * (scores > 0.3), truth))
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
    assert figures(cutline.load(path, truth_above=0.5)) == figures(cutline.Predictions(scores, truth))


def test_two_readings_are_put_to_the_user(folder):
    (scores, truth), (other, noise) = table(0), table(1)
    wanted = figures(cutline.Predictions(scores, truth))
    both = wide(scores, truth, score="bert_prob_{}").join(pd.DataFrame(other, columns=NAMES).add_prefix("lstm_prob_"))
    np.savez("splits.npz", val_probs=scores, val_labels=truth, test_probs=other[:30], test_labels=noise[:30])
    parts = {
        name: [{"probs": a, "labels": b} for a, b in zip(s.tolist(), truth.tolist(), strict=True)]
        for name, s in (("val", scores), ("test", other))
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
        assert figures(cutline.load(*files, **answer)) == wanted
    with pytest.raises(cutline.InputError, match=r"churned.*returned.*truth_column="):
        cutline.load(csv(pd.DataFrame({"churned": truth[:, 0], "returned": noise[:, 0], "score": scores[:, 0]})))
