"""Several files that each hold scores and truth are parts of one set."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import f1_score

import cutline
from made import NAMES, counts_of, multiclass, multilabel, span_rows, wide

ROWS = 240
LOGITS, TRUTH = multilabel(ROWS)
CLASS_LOGITS, CLASSES = multiclass(ROWS)
CHANCES, CLASS_NAMES = softmax(CLASS_LOGITS, axis=1), np.array(NAMES)[CLASSES]
IDS = np.array([f"doc{number}" for number in np.random.default_rng(0).choice(10**6, ROWS, replace=False)])


def codes(predictions):
    return [finding.code for finding in cutline.evaluate(predictions).findings]


def json_lines(name, records):
    Path(name).write_text("\n".join(map(json.dumps, records)))


def top_two(row):
    return {NAMES[label]: CHANCES[row, label] for label in np.argsort(-CHANCES[row])[:2]}


def long_table(rows):
    cells = [
        (number, name, LOGITS[row, at], TRUTH[row, at])
        for number, row in enumerate(rows)
        for at, name in enumerate(NAMES)
    ]
    return pd.DataFrame(cells, columns=["id", "label", "logit", "y_true"])


def rasa(row):
    prediction = {"name": NAMES[CHANCES[row].argmax()], "confidence": CHANCES[row].max()}
    return {"text": f"message {row}", "intent": CLASS_NAMES[row], "intent_prediction": prediction}


WRITERS = {
    "saved.npz": lambda name, rows: cutline.save(name, LOGITS[rows], TRUTH[rows], names=NAMES),
    "unnamed.npz": lambda name, rows: np.savez(name, LOGITS[rows], TRUTH[rows]),
    "wide.csv": lambda name, rows: wide(LOGITS[rows], TRUTH[rows]).assign(id=IDS[rows]).to_csv(name),
    "long.csv": lambda name, rows: long_table(rows).to_csv(name, index=False),
    "binary.csv": lambda name, rows: pd.DataFrame({"gone": TRUTH[rows, 0], "p": expit(LOGITS[rows, 0])}).to_csv(
        name, index=False
    ),
    "headerless.csv": lambda name, rows: np.savetxt(name, np.c_[TRUTH[rows, 0], LOGITS[rows, 0]], "%.6g", ","),
    "book.xlsx": lambda name, rows: wide(LOGITS[rows], TRUTH[rows]).to_excel(name, index=False),
    "classes.parquet": lambda name, rows: (
        pd.DataFrame(CHANCES[rows], columns=NAMES).assign(label=CLASS_NAMES[rows]).to_parquet(name)
    ),
    "top.jsonl": lambda name, rows: json_lines(
        name, ({"scores": top_two(row), "label": CLASS_NAMES[row]} for row in rows)
    ),
    "rasa.json": lambda name, rows: Path(name).write_text(json.dumps(list(map(rasa, rows)))),
    "spans.jsonl": lambda name, rows: json_lines(name, np.array(span_rows(ROWS))[rows]),
    "tags.conll": lambda name, rows: Path(name).write_text(
        "".join(
            f"w{row} B-PER {'B-PER' if TRUTH[row, 0] else 'O'}\nx O {'B-ORG' if TRUTH[row, 1] else 'O'}\n\n"
            for row in rows
        )
    ),
}


@pytest.mark.parametrize("layout", WRITERS)
@pytest.mark.parametrize("ends", [[120], [3], [50, 52, 170]])
def test_parts_give_the_counts_of_the_whole(folder, layout, ends):
    parts = np.split(np.arange(ROWS), ends)
    names = [f"{number}{layout}" for number in range(len(parts))]
    for name, rows in zip([*names, layout], [*parts, np.arange(ROWS)], strict=True):
        WRITERS[layout](name, rows)
    stacked, whole = cutline.load(names), cutline.load(layout)
    assert (stacked.names, stacked.task, stacked.kind) == (whole.names, whole.task, whole.kind)
    assert counts_of(cutline.evaluate(stacked)) == counts_of(cutline.evaluate(whole))
    assert stacked.column("file").tolist() == np.repeat(names, list(map(len, parts))).tolist()
    assert "files-stacked" in codes(stacked) and "rows-recur" not in codes(stacked)


def folds(count=3):
    for fold in range(count):
        WRITERS["saved.npz"](f"fold{fold}.npz", np.arange(fold, ROWS, count))
    return [f"fold{fold}.npz" for fold in range(count)]


def test_every_surface_gives_each_files_metrics_with_their_mean_and_deviation(cli):
    files = folds()
    wanted = [f1_score(TRUTH[fold::3], LOGITS[fold::3] > 0, average="macro") for fold in range(3)]
    found = cli("evaluate", *files, "--json").json["files"]
    assert found == cutline.evaluate(cutline.load(folder_file for folder_file in files)).to_dict()["files"]
    assert [(file["name"], file["rows"]) for file in found["each"]] == [(name, 80) for name in files]
    assert [file["macro"]["f1"] for file in found["each"]] == pytest.approx(wanted)
    mean, deviation = np.mean(wanted), np.std(wanted, ddof=1)
    assert (found["mean"]["macro"]["f1"], found["standard_deviation"]["macro"]["f1"]) == pytest.approx(
        (mean, deviation)
    )
    assert cli("report", *files, "--out", "report.html").status == 0
    for shown in (cli("evaluate", *files).out, Path("report.html").read_text(encoding="utf-8")):
        assert all(text in shown for text in ("standard deviation", f"{mean:.3f}", f"{deviation:.3f}"))
    tuned = cli("tune", *files, "--json", "--out", "t.json").json
    assert cutline.Thresholds.load("t.json").thresholds == cutline.tune(cutline.load(files)).thresholds
    assert tuned["files"] == cli("evaluate", *files, "--thresholds", "t.json", "--json").json["files"]
    assert cli("check", *files, "--thresholds", "t.json").status == 0
    assert "also an input" in cli("tune", *files, "--out", files[2]).err


def test_two_folds_as_two_arguments_are_stacked_too(folder):
    assert len(cutline.load(*folds(2))) == ROWS


def test_rasas_successes_and_errors_are_one_set(folder):
    is_right = CHANCES.argmax(axis=1) == CLASSES
    WRITERS["rasa.json"]("successes.json", np.flatnonzero(is_right))
    WRITERS["rasa.json"]("errors.json", np.flatnonzero(~is_right))
    for files in (["successes.json", "errors.json"], ["errors.json", "successes.json"]):
        assert cutline.evaluate(cutline.load(files)).to_dict()["accuracy"] == pytest.approx(is_right.mean())


@pytest.mark.parametrize("change", [lambda frame: frame, lambda frame: frame.round(3)[::-1], lambda frame: frame[40:]])
def test_a_second_file_with_the_same_scores_gives_the_truth(folder, change):
    wide(LOGITS, TRUTH).assign(id=IDS).to_csv("first.csv", index=False)
    corrected = change(wide(LOGITS, TRUTH | (LOGITS > -1)).assign(id=IDS))
    corrected.to_csv("corrected.csv", index=False)
    result = cutline.evaluate(cutline.load("first.csv", "corrected.csv"))
    assert result.per_label.support.tolist() == corrected.filter(like="true_").sum().tolist()


def test_a_file_that_is_named_as_the_truth_is_never_stacked(cli):
    cutline.save("a.npz", LOGITS, TRUTH), cutline.save("b.npz", LOGITS + multilabel(ROWS, seed=1)[0], TRUTH)
    assert cli("evaluate", "a.npz", "--test", "b.npz", "--test-truth", "a.npz", "--json").json["test"]["rows"] == ROWS
    assert cli("compare", "a.npz", "b.npz", "--truth", "a.npz").status == 0


def seeds(order=lambda seed: np.arange(ROWS), **columns):
    frames = []
    for seed in range(3):
        noise = 0.1 * np.random.default_rng(seed).normal(size=LOGITS.shape)
        frames.append(wide(LOGITS + noise, TRUTH).assign(**columns).iloc[order(seed)].reset_index(drop=True))
    return frames


def shuffled(seed):
    return np.random.default_rng(seed).permutation(ROWS)


@pytest.mark.parametrize(
    ("frames", "column"),
    [
        (seeds(), "example"),
        (seeds(shuffled, id=IDS), "id"),
        (seeds(shuffled, index=range(ROWS)), "index"),
        (seeds(shuffled, text=[f"the text of {name}" for name in IDS]), "text"),
    ],
)
def test_the_rows_of_several_seeds_are_groups(folder, frames, column):
    stacked = cutline.load(frames)
    whole = pd.concat(frames)
    by_hand = cutline.Predictions(whole.filter(like="logit_").values, whole.filter(like="true_").values, names=NAMES)
    chosen = cutline.tune(stacked)
    assert (
        chosen.expected
        == cutline.tune(by_hand, groups=stacked.column(column)).expected
        != cutline.tune(by_hand).expected
    )
    assert "rows-recur" in codes(stacked)
    new = cutline.Predictions(*multilabel(seed=5), names=NAMES)  # one model's rows need no groups
    assert cutline.tune(new, like=chosen).names == chosen.names
    assert "groups-missing" not in [finding["code"] for finding in cutline.check(new, chosen).to_dict()["findings"]]


@pytest.mark.parametrize("truth", [np.repeat([0, 1], 60), np.tile([0, 1, 1], 40), None])
def test_folds_that_number_their_rows_from_zero_are_not_groups(truth):
    frames = []
    for rng in map(np.random.default_rng, range(3)):
        labels = rng.integers(2, size=120) if truth is None else truth
        frames.append(pd.DataFrame({"id": range(120), "label": labels, "logit": labels + rng.normal(size=120)}))
    assert "rows-recur" not in codes(cutline.load(frames))


def test_other_columns_and_their_order_do_not_matter_and_a_column_called_file_is_kept(folder):
    frame = wide(LOGITS, TRUTH).assign(file=IDS)
    for run, part in (
        ("a", frame[:100].assign(latency=LOGITS[:100, 0] ** 2)),
        ("b", frame[100:].iloc[:, ::-1].rename(columns=str.upper)),
    ):
        Path(run).mkdir(), part.to_csv(f"{run}/val.csv", index=False)
    stacked = cutline.load(["a/val.csv", "b/val.csv"])
    assert cutline.evaluate(stacked).per_label.support.tolist() == TRUTH.sum(axis=0).tolist()
    assert set(stacked.column("file")) == {"a/val.csv", "b/val.csv"} and stacked.column("file (2)").tolist() == list(
        IDS
    )


HALF = wide(LOGITS[:120], TRUTH[:120], score="score_{}")
OTHER_HALF = wide(LOGITS[120:], TRUTH[120:], score="score_{}")


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        ([HALF, wide(expit(LOGITS[120:]), TRUTH[120:], score="score_{}")], "seems to hold probabilities"),
        ([HALF, wide(LOGITS[120:], TRUTH[120:])], "each file holds its own scores and truth"),
        ([HALF, OTHER_HALF.drop(columns=["score_joy", "true_joy"])], "not every file has 'score_joy' and 'true_joy'"),
        ([HALF, OTHER_HALF, HALF], "hold the same scores"),
        ([HALF, OTHER_HALF, HALF.filter(like="true_")], "not parts of one set"),
        ([HALF, OTHER_HALF.assign(score_joy=[np.nan, *LOGITS[121:, 2]])], "row 121.*from row 121"),
        ([HALF, OTHER_HALF[5:].drop(columns="score_joy")], "cannot be stacked: not every file has"),
        ([], "no files were given"),
    ],
)
def test_files_that_cannot_be_stacked_are_refused_with_the_cause(frames, message):
    with pytest.raises(cutline.InputError, match=message):
        cutline.load(frames)


def test_files_that_list_their_labels_in_different_orders_are_refused(folder):
    cutline.save("a.npz", LOGITS[:120], TRUTH[:120], names=NAMES)
    cutline.save("b.npz", LOGITS[120:], TRUTH[120:], names=NAMES[::-1])
    with pytest.raises(cutline.InputError, match="same labels in the same order"):
        cutline.load(["a.npz", "b.npz"])


def test_models_whose_folds_have_other_file_names_can_be_compared(folder):
    files = folds()
    for name in files:
        Path(f"other-{name}").write_bytes(Path(name).read_bytes())
    comparison = cutline.compare([cutline.load(files), cutline.load([f"other-{name}" for name in files])])
    assert len(comparison.to_dict()["models"]) == 2


P, Y = expit(LOGITS[:, 0]), TRUTH[:, 0]
NOISE = np.random.default_rng(1).random(ROWS)
SOFT = 0.6 * Y + 0.4 * NOISE
CORRECTED = pd.DataFrame({"label": Y, "score": P})
PAIRS = {
    "soft truth under the same names": ({"amount": NOISE, "target": P}, {"amount": NOISE[::-1], "target": SOFT}, 0.5),
    "a pipeline, and truth with a score": ({"label": (P > 0.5) * 1, "score": P}, {"label": Y, "score": 1.0}, None),
    "a pipeline, and truth with a baseline": ({"label": (P > 0.5) * 1, "score": P}, {"label": Y, "score": SOFT}, None),
    "a copy with one decimal": (CORRECTED.assign(label=Y[::-1]), CORRECTED.round(1), None),
    "a copy with an edited score": (CORRECTED.assign(label=Y[::-1]), CORRECTED.assign(score=[0.5, *P[1:]]), None),
}


@pytest.mark.parametrize("pair", PAIRS)
def test_scores_and_truth_that_share_their_columns_are_not_stacked(pair):
    *columns, truth_above = PAIRS[pair]
    frames = [pd.DataFrame(part).assign(id=IDS) for part in columns]
    result = cutline.evaluate(cutline.load(frames, truth_above=truth_above)).to_dict()
    assert (result["rows"], result["macro"]["f1"]) == (ROWS, pytest.approx(f1_score(Y, P > 0.5)))


def test_two_confident_seeds_are_not_taken_for_copies():
    frames = [CORRECTED.assign(score=expit(6 * LOGITS[:, 0] + 3 * noise).round(2)) for noise in (NOISE, -NOISE)]
    assert len(cutline.load(frames)) == 2 * ROWS


@pytest.mark.parametrize("columns", [{}, {"id": IDS}])
def test_examples_may_recur_in_any_of_the_files(columns):
    first, second, _ = seeds(**columns)
    stacked = cutline.load([first[:100], first[100:], second[100:]])
    assert len(set(stacked.column("id" if columns else "example"))) == ROWS and "rows-recur" in codes(stacked)


def test_stacked_seeds_still_show_that_a_test_file_has_their_rows(cli):
    for seed, frame in enumerate(seeds(shuffled, id=IDS)):
        frame.to_csv(f"{seed}.csv", index=False)
    assert "240 of 240 test rows" in " ".join(cli("evaluate", "0.csv", "1.csv", "--test", "2.csv").out.split())


def test_files_that_were_saved_with_other_settings_are_refused(folder):
    (
        cutline.save("a.npz", LOGITS[:120], TRUTH[:120]),
        cutline.save("b.npz", -LOGITS[120:], TRUTH[120:], lower_is_positive=True),
    )
    with pytest.raises(cutline.InputError, match="whether lower scores are positive"):
        cutline.load(["a.npz", "b.npz"])
