"""The thresholds file, and the lines that apply it."""

import json
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit, softmax

import cutline
from made import NAMES, counts_of, multiclass, multilabel, span_rows

SAMPLES = Path(__file__).parent.parent / "samples"
HEADS = {
    "logits": lambda: (*multilabel(3000), {}),
    "probabilities": lambda: (expit(multilabel(3000)[0]), multilabel(3000)[1], {}),
    "raw": lambda: (multilabel(3000)[0] * 9 + 50, multilabel(3000)[1], {"kind": "raw"}),
    "binary": lambda: (multilabel(3000)[0][:, 0], multilabel(3000)[1][:, 0], {}),
    "two logits": lambda: (*multiclass(3000, 2), {"positive": 0}),
    "two probabilities": lambda: (softmax(multiclass(3000, 2)[0], axis=1), multiclass(3000, 2)[1], {}),
    "class logits": lambda: (*multiclass(3000), {}),
    "class probabilities": lambda: (softmax(multiclass(3000)[0], axis=1), multiclass(3000)[1], {}),
}


def exported(chosen, library):
    chosen.save("thresholds.json")
    scope = {}
    exec(chosen.code(library), scope)
    return scope["flagged"]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("head", HEADS)
def test_the_exported_lines_make_the_decisions_of_apply(folder, head, dtype):
    scores, truth, keywords = HEADS[head]()
    predictions = cutline.Predictions(scores[:300], truth[:300], **keywords)
    chosen, new = cutline.tune(predictions, "precision>=0.85"), torch.tensor(scores).to(dtype)
    wanted = chosen.apply(new)
    assert 0 < wanted.mean() < 1
    np.testing.assert_array_equal(exported(chosen, "torch")(new), wanted)
    if dtype != torch.bfloat16:
        np.testing.assert_array_equal(exported(chosen, "numpy")(new.numpy()), wanted)
    evaluated = cutline.evaluate(cutline.Predictions(new, truth, **keywords), chosen).per_label
    np.testing.assert_array_equal(evaluated.tp + evaluated.fp, wanted.sum(axis=0))
    vectors = json.loads(Path("thresholds.json").read_text())["test_vectors"]
    flags = exported(chosen, "numpy")(np.array([vector["scores"] for vector in vectors]))
    assert flags.tolist() == [vector["flagged"] for vector in vectors] and 0 < flags.mean() < 1


def test_the_exported_lines_for_spans_and_for_a_turned_score(folder):
    Path("spans.json").write_text(json.dumps(span_rows()))
    chosen, spans = (
        cutline.tune(cutline.load("spans.json")),
        [s for row in span_rows(seed=1) for s in row["predictions"]],
    )
    assert exported(chosen, "numpy")(spans) == chosen.apply(spans).tolist()
    scores, truth = multilabel(labels=1)
    pd.DataFrame({"label": truth[:, 0], "prob_0": expit(-scores[:, 0])}).to_csv("val.csv")
    chosen = cutline.tune(cutline.load("val.csv"))
    np.testing.assert_array_equal(exported(chosen, "numpy")(expit(-scores)), chosen.apply(expit(-scores)))
    assert (chosen.apply(expit(-scores)) == truth).mean() > 0.8


def test_labels_match_by_name():
    scores, truth = multilabel()
    scores += [-2, 0, 1, 3]
    chosen = cutline.tune(cutline.Predictions(scores, truth, names=NAMES))
    wanted = counts_of(cutline.evaluate(cutline.Predictions(scores, truth), chosen))
    reversed_columns = cutline.Predictions(scores[:, ::-1], truth[:, ::-1], names=NAMES[::-1])
    assert counts_of(cutline.evaluate(reversed_columns, chosen)) == wanted[::-1]
    np.testing.assert_array_equal(chosen.apply(pd.DataFrame(scores, columns=NAMES)[NAMES[::-1]]), chosen.apply(scores))
    for names in (["glee", *NAMES[1:]], NAMES[:3]):
        with pytest.raises(cutline.InputError, match="labels do not match"):
            cutline.evaluate(cutline.Predictions(scores[:, : len(names)], truth[:, : len(names)], names=names), chosen)


def test_the_recorded_kind_wins_over_a_guess_but_not_over_a_statement():
    chosen = cutline.tune(cutline.Predictions([-2.0, 0.3, 0.7, 3.0], [0, 0, 1, 1]), method="exact")
    assert counts_of(cutline.evaluate(cutline.Predictions([0.35, 0.55], [0, 1]), chosen)) == [[1, 0, 0, 1]]
    assert counts_of(cutline.evaluate(cutline.Predictions([0.6, 0.65], [0, 1], kind="probabilities"), chosen)) == [
        [1, 0, 0, 1]
    ]


def test_a_plain_file_loads_and_saves(folder):
    Path("plain.json").write_text('{"b": 0.2, "a": 0.9}', encoding="utf-16")
    cutline.Thresholds.load("plain.json").save("again.json")
    predictions = cutline.Predictions([[1.0, -1.0]], [[1, 1]], names=["a", "b"])
    assert cutline.evaluate(predictions, cutline.Thresholds.load("again.json")).per_label.tp.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda file: file.update(version=3), "Upgrade"),
        (lambda file: file.update(operator=">="), "operator"),
        (lambda file: file.pop("task"), "damaged"),
        (lambda file: file["labels"][0].update(threshold=0.123), "delete that label's cut"),
        (lambda file: file["labels"][0].update(cut="x"), "must be a number"),
        (lambda file: file["labels"].append(file["labels"][0]), "more than once"),
    ],
)
def test_a_damaged_file_is_refused(folder, change, message):
    document = json.loads((SAMPLES / "thresholds-v1.json").read_text())
    change(document)
    Path("thresholds.json").write_text(json.dumps(document))
    with pytest.raises(cutline.InputError, match=message):
        cutline.Thresholds.load("thresholds.json")


def test_a_failed_write_leaves_the_old_file(folder, monkeypatch):
    Path("thresholds.json").write_text("old")
    monkeypatch.setattr("os.fsync", lambda _: (_ for _ in ()).throw(OSError(28, "No space left on device")))
    with pytest.raises(cutline.InputError, match="No space"):
        cutline.Thresholds.load(SAMPLES / "thresholds-v1.json").save("thresholds.json")
    assert [path.read_text() for path in folder.iterdir()] == ["old"]


def test_files_of_format_version_1_open_whole():
    """The samples are never written again: every later release must read these very bytes."""
    document = json.loads((SAMPLES / "thresholds-v1.json").read_text())
    chosen, predictions = (
        cutline.Thresholds.load(SAMPLES / "thresholds-v1.json"),
        cutline.load(SAMPLES / "predictions-v1.npz"),
    )
    assert chosen.to_dict() == document
    wanted = [[label["tuned_on"][key] for key in ("tp", "fp", "fn")] for label in document["labels"]]
    assert [counts[:3] for counts in counts_of(cutline.evaluate(predictions, chosen))] == wanted
    assert counts_of(cutline.evaluate(cutline.load(SAMPLES / "summary-v1.npz"))) == counts_of(
        cutline.evaluate(predictions)
    )


@pytest.mark.parametrize("name", ["thresholds-v2.json", "thresholds-v2-distances.json"])
def test_files_of_format_version_2_open_whole(name):
    """The samples are never written again: every later release must read these very bytes."""
    document, chosen = json.loads((SAMPLES / name).read_text()), cutline.Thresholds.load(SAMPLES / name)
    assert chosen.to_dict() == document and document["version"] == 2
    for vector in document["test_vectors"]:
        by = {"by": [vector["slice"]]} if "slice" in vector else {}
        assert chosen.apply([vector["scores"]], **by)[0].tolist() == vector["flagged"]
        assert chosen.for_review([vector["scores"]], **by)[0].tolist() == vector.get("review", [0])


def test_a_summary_of_format_version_2_opens_whole():
    """It holds the scores of predictions-v1.npz, without their truth."""
    rule, summary = SAMPLES / "thresholds-v1.json", SAMPLES / "summary-v2.npz"
    with_truth = counts_of(cutline.evaluate(cutline.load(SAMPLES / "summary-v1.npz"), rule))
    shares = [label["flagged"] for label in cutline.check(summary, rule).to_dict()["labels"]]
    assert shares == pytest.approx([(tp + fp) / 300 for tp, fp, *_ in with_truth])
    with pytest.raises(cutline.InputError, match="no truth"):
        cutline.load(summary)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda file: file.update(version=1), "belong to format version 2"),
        (
            lambda file: file["labels"][0]["review"].update(threshold=0.9999, cut=None),
            "stricter than the one that flags",
        ),
        (lambda file: file["labels"][0]["slices"]["de"].update(threshold=0.123), "in 'de' .* no longer agrees"),
        (lambda file: file["labels"][0]["slices"].pop("de"), "damaged"),
        (lambda file: file["slices"].remove("de"), "does not list"),
    ],
)
def test_a_damaged_file_of_version_2_is_refused(folder, change, message):
    document = json.loads((SAMPLES / "thresholds-v2.json").read_text())
    change(document)
    Path("thresholds.json").write_text(json.dumps(document))
    with pytest.raises(cutline.InputError, match=message):
        cutline.Thresholds.load("thresholds.json")


def test_slices_are_never_left_out_or_given_in_vain():
    sliced, plain = (cutline.Thresholds.load(SAMPLES / f"thresholds-v{version}.json") for version in (2, 1))
    scores = multilabel(200, 2)[0]
    for by, message in ((None, "differ by slice"), ("language", "not its name"), (["de"] * 3, "each of the 200 rows")):
        with pytest.raises(cutline.InputError, match=message):
            sliced.apply(scores, by=by)
    with pytest.raises(cutline.InputError, match="no slices"):
        plain.apply(multilabel()[0], by="de")
    overall = expit(scores) > list(sliced.thresholds.values())
    for unseen in ("fi", "", [None] * 200, np.full(200, np.nan)):
        with pytest.warns(UserWarning, match="takes the overall cuts") if len(unseen) == 200 else nullcontext():
            np.testing.assert_array_equal(sliced.apply(scores, by=unseen), overall)
    assert (sliced.apply(scores, by="tr") != overall).any()


def test_spans_with_slices_and_review_decide_alike_everywhere(folder):
    rows = [row | {"source": ("news", "chat")[number % 2]} for number, row in enumerate(span_rows(400))]
    Path("spans.json").write_text(json.dumps(rows))
    predictions = cutline.load("spans.json")
    chosen = cutline.tune(predictions, "precision>=0.95", review="recall>=0.85", by="source")
    spans, by = zip(*((span, row["source"]) for row in rows for span in row["predictions"]), strict=True)
    flagged, queued, scope = chosen.apply(spans, by=by), chosen.for_review(spans, by=by), {}
    chosen.save("thresholds.json")
    exec(chosen.code("numpy"), scope)
    assert (scope["flagged"](spans, by), scope["for_review"](spans, by)) == (flagged.tolist(), queued.tolist())
    table = cutline.evaluate(predictions, chosen).per_label
    assert (table.tp + table.fp).sum() == flagged.sum() > 0
    assert (table.review_positives + table.review_negatives).sum() == queued.sum() > 0


def test_the_exported_lines_take_whole_scores_and_slices_that_are_numbers(folder):
    logits, truth = multilabel(900, 2)
    site = np.arange(900) % 2 + 1.0
    steps = (9 - logits - 3 * site[:, None]).round().astype(int)
    chosen = cutline.tune(cutline.Predictions(steps, truth, lower_is_positive=True), by=site)
    for library, as_array in (("numpy", np.array), ("torch", torch.tensor)):
        np.testing.assert_array_equal(
            exported(chosen, library)(as_array(steps), as_array(site)), chosen.apply(steps, by=site)
        )


@pytest.mark.parametrize("cut", [None, float(np.log(9))])
@pytest.mark.slow
def test_a_threshold_edited_by_hand_keeps_its_goal_and_loses_its_estimates(folder, cut):
    predictions = cutline.Predictions(*multilabel(900), names=NAMES)
    document = cutline.tune(predictions, "recall>=0.9").to_dict()
    document["labels"][0].update(threshold=0.9, cut=cut)
    Path("edited.json").write_text(json.dumps(document))
    edited = cutline.Thresholds.load("edited.json")
    assert (list(edited.expected), list(edited.expected["labels"])) == (["labels"], NAMES[1:])
    assert "On new rows" not in cutline.report(predictions, edited) and not cutline.check(predictions, edited).passed


def test_a_null_in_an_optional_key_counts_as_missing(folder):
    document = json.loads((SAMPLES / "thresholds-v2.json").read_text(encoding="utf-8"))
    document["labels"][0]["status"] = document["expected"]["macro"]["intervals"] = None
    Path("nulls.json").write_text(json.dumps(document))
    assert (
        cutline.Thresholds.load("nulls.json").thresholds
        == cutline.Thresholds.load(SAMPLES / "thresholds-v2.json").thresholds
    )
