"""Picking rows to label, and reading them back."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, precision_score, recall_score

import cutline
import made
from cutline.api.predictions import dataset_of
from cutline.data.decisions import Decisions
from cutline.monitoring.sampling import Influence, draw_sample, inclusion_probabilities
from cutline.rule.scale import sigmoid, softmax
from cutline.tuning.current import untuned_thresholds


def filled(todo, truth, names):
    return todo.assign(**{f"true_{name}": truth[todo["row"], label] for label, name in enumerate(names)})


def labels_of(result):
    return result.to_dict()["labels"]


@pytest.fixture
def shipped(folder):
    """Thresholds in t.json, and production's rows in live.csv. Gives them with the truth that nobody has."""
    chosen = cutline.tune(cutline.Predictions(*made.multilabel(3000, prevalence=0.05), names=made.NAMES))
    chosen.save("t.json")
    scores, truth = made.multilabel(8000, seed=1, prevalence=0.05)
    ids = {"id": [f"{row:05}" for row in range(8000)], "text": [f"=text number {row}" for row in range(8000)]}
    pd.DataFrame(ids | {f"logit_{name}": scores[:, label] for label, name in enumerate(made.NAMES)}).to_csv(
        "live.csv", index=False
    )
    return chosen, scores, truth


@pytest.mark.slow
def test_each_row_is_drawn_with_the_chance_that_its_weight_states():
    influence = Influence(np.append(np.zeros(10), np.geomspace(0.01, 50, 30)), np.arange(40))
    probabilities, drawn = inclusion_probabilities(influence.of_row, 12), np.zeros(40)
    assert probabilities.sum() == pytest.approx(12) and probabilities.min() > 0 and probabilities.max() == 1
    for seed in range(4000):
        rows, weights = draw_sample(influence, 12, seed)
        assert len(set(rows)) == 12 and np.allclose(weights, 1 / probabilities[rows])
        drawn[rows] += 1
    assert (abs(drawn - 4000 * probabilities) <= 4 * np.sqrt(4000 * probabilities * (1 - probabilities))).all()


@pytest.mark.parametrize("with_thresholds", [True, False])
@pytest.mark.slow
def test_a_sample_gives_f1_closer_than_as_many_random_rows(with_thresholds):
    chosen = cutline.tune(cutline.Predictions(*made.multilabel(5000, 1, prevalence=0.02)))
    scores, truth = made.multilabel(10_000, 1, seed=1, prevalence=0.02)
    flagged, truth, sampled, uniform = chosen.apply(scores)[:, 0], truth[:, 0], [], []
    for seed in range(60):
        todo = cutline.sample(scores, chosen if with_thresholds else None, 300, seed=seed)
        drawn, random = todo["row"], np.random.default_rng(seed).choice(10_000, 300, replace=False)
        sampled.append(f1_score(truth[drawn], flagged[drawn], sample_weight=todo["cutline_weight"]))
        uniform.append(f1_score(truth[random], flagged[random]))
    errors = np.array([sampled, uniform]) - f1_score(truth, flagged)
    assert 4 * (errors[0] ** 2).mean() < (errors[1] ** 2).mean() and abs(errors[0].mean()) < 0.015


def test_a_sample_is_shuffled_and_the_same_for_the_same_seed(shipped):
    chosen, scores, _ = shipped
    todo = cutline.sample(scores, chosen, 400)
    assert todo.equals(cutline.sample(scores, chosen, 400)) and not todo.equals(
        cutline.sample(scores, chosen, 400, seed=1)
    )
    assert max(abs(todo[column].corr(pd.Series(range(400)), "spearman")) for column in ("row", "cutline_weight")) < 0.15


def test_asking_for_more_rows_than_there_are_gives_each_once():
    todo = cutline.sample([0.1, 0.9, 0.4])
    assert sorted(todo["row"]) == [0, 1, 2] and set(todo["cutline_weight"]) == {1}
    assert list(todo) == ["row", "prob_positive", "cutline_weight", "true_positive"]


@pytest.mark.slow
def test_the_command_keeps_ids_and_texts_and_its_file_opens_weighted(shipped, cli):
    chosen, scores, truth = shipped
    assert cli("sample", "live.csv", "--thresholds", "t.json", "--rows", 900, "--out", "todo.csv").status == 0
    todo = pd.read_csv("todo.csv", dtype={"id": str})
    assert todo["row"].tolist() == cutline.sample("live.csv", "t.json", 900)["row"].tolist()
    assert todo["id"].tolist() == [f"{row:05}" for row in todo["row"]] and todo["text"].str.startswith("'=text").all()
    filled(todo, truth, made.NAMES).to_csv("todo.csv", index=False)
    got = cli("evaluate", "todo.csv", "--thresholds", "t.json", "--json").json
    drawn, weights = todo["row"], todo["cutline_weight"]
    by_sklearn = f1_score(truth[drawn], chosen.apply(scores)[drawn], average=None, sample_weight=weights)
    assert [label["f1"] for label in got["labels"]] == pytest.approx(by_sklearn)
    for label, real in zip(got["labels"], f1_score(truth, chosen.apply(scores), average=None), strict=True):
        assert label["intervals"]["f1"][0] - 0.02 < real < label["intervals"]["f1"][1] + 0.02
    for command in (["evaluate"], ["check", "--thresholds", "t.json"], ["tune"]):
        assert "weighted by 'cutline_weight'" in " ".join(cli(*command, "todo.csv").out.split())
    cli("report", "todo.csv", "--out", "report.html")
    assert "cutline_weight" in open("report.html", encoding="utf-8").read()  # noqa: SIM115


@pytest.mark.slow
def test_thresholds_tuned_on_a_sample_ask_no_weights_of_other_rows(shipped, cli):
    _, scores, truth = shipped
    filled(cutline.sample("live.csv", rows=1500), truth, made.NAMES).to_csv("todo.csv", index=False)
    made.wide(scores, truth).to_csv("all.csv", index=False)
    assert cli("tune", "todo.csv", "--goal", "precision>=0.6", "--test", "all.csv", "--out", "new.json").status == 0
    flagged = cutline.Thresholds.load("new.json").apply(scores)
    assert precision_score(truth, flagged, average="macro") == pytest.approx(0.6, abs=0.05)
    assert "not-as-tuned" not in cli("evaluate", "all.csv", "--thresholds", "new.json").out
    assert [cli("check", file, "--thresholds", "new.json").status for file in ("live.csv", "all.csv")] == [0, 0]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.slow
def test_a_partly_filled_sample_still_represents_all_rows(shipped, suffix):
    chosen, scores, truth = shipped
    todo = filled(cutline.sample("live.csv", chosen, 1200), truth, made.NAMES)
    todo[[f"true_{name}" for name in made.NAMES]] = todo.filter(like="true_").iloc[:600].replace({1: "yes", 0: "no"})
    todo = todo.assign(notes="").iloc[:, ::-1].drop(columns="text")
    todo.to_csv("todo.csv", index=False, sep=";") if suffix == "csv" else todo.to_excel("todo.xlsx", index=False)
    got = {label["name"]: label for label in labels_of(cutline.evaluate(cutline.load(f"todo.{suffix}"), chosen))}
    drawn, weights = todo["row"][:600], todo["cutline_weight"][:600]
    recalls = recall_score(truth[drawn], chosen.apply(scores)[drawn], average=None, sample_weight=weights)
    assert [got[name]["recall"] for name in made.NAMES] == pytest.approx(recalls)
    assert sum(got["joy"][key] for key in ("tp", "fp", "fn", "tn")) == pytest.approx(todo["cutline_weight"].sum())


@pytest.mark.slow
def test_marks_with_no_zeros_are_a_question(shipped, cli):
    chosen, _, truth = shipped
    todo = filled(cutline.sample("live.csv", chosen, 300), truth, made.NAMES)
    todo.to_csv("whole.csv", index=False)
    todo.replace({f"true_{name}": {0: "", 1: "x"} for name in made.NAMES}).to_csv("marks.csv", index=False)
    assert "--blank" in cli("evaluate", "marks.csv").err
    marks, whole = cli("evaluate", "marks.csv", "--blank", "no", "--json"), cli("evaluate", "whole.csv", "--json")
    assert marks.json["labels"] == whole.json["labels"]


def heads():
    logits, truth = (part[:, 0] for part in made.multilabel(600, 1))
    p, words = sigmoid(logits), np.array(["ham", "spam"])[truth]
    many, classes = made.multiclass(600)
    several, truths = made.multilabel(600, len(made.AWKWARD))
    return {
        "two logits": (np.c_[-logits, logits] / 2, truth, {}),
        "two named columns": (np.c_[p, 1 - p], words, {"names": ["spam", "ham"], "positive": "spam"}),
        "the other class's score": (pd.Series(1 - p, name="prob_0"), truth, {}),
        "class 0 is positive": (np.c_[1 - p, p], truth, {"positive": 0}),
        "a named label": (p, truth, {"names": ["fraud"]}),
        "log-probabilities": (np.log(p), truth, {"kind": "logprobs"}),
        "distances": (5 - logits / 9, truth, {"lower_is_positive": True}),
        "raw": (p / 2, truth, {"kind": "raw"}),
        "multi-class logits": (many, classes, {}),
        "multi-class probabilities": (softmax(many, 1), classes, {"names": made.NAMES}),
        "awkward names": (several, truths, {"names": made.AWKWARD}),
        "no names": (several.astype(np.float32), truths, {}),
    }


@pytest.mark.parametrize("head", heads())
@pytest.mark.slow
def test_any_kind_of_scores_comes_back_as_it_was_meant(head, folder):
    scores, truth, how = heads()[head]
    predictions = cutline.Predictions(scores, truth, **how)
    chosen, known = cutline.tune(predictions), predictions._dataset.truth.T
    known = np.where(known == 1, 1, np.nan) if predictions.task == "multiclass" else known
    filled(cutline.sample(np.asarray(scores), chosen, 600), known, chosen.names).to_csv("todo.csv", index=False)
    back = cutline.load("todo.csv")
    assert (back.task, back.kind, back.names) == (predictions.task, predictions.kind, predictions.names)
    assert made.counts_of(cutline.evaluate(back, chosen)) == made.counts_of(cutline.evaluate(predictions, chosen))
    again = cutline.tune(back, method="exact").apply(np.asarray(scores))
    assert (again == cutline.tune(predictions, method="exact").apply(np.asarray(scores))).all()


def test_a_narrow_score_on_the_threshold_stays_unflagged_in_the_file(folder):
    scores, truth = np.array([0.1, 0.3, 0.3, 0.9], np.float32), np.array([[0], [1], [0], [1]])
    chosen = cutline.tune(cutline.Predictions(scores, truth), "fixed:0.3")
    filled(cutline.sample(scores, chosen), truth, ["positive"]).to_csv("todo.csv", index=False)
    assert made.counts_of(cutline.evaluate(cutline.load("todo.csv"), chosen)) == [[1, 0, 1, 2]]


def test_recorded_weights_multiply_a_samples_own_and_a_recorded_prevalence_yields_to_it(folder):
    scores, truth = made.multilabel(4000, 1)
    worth = np.where(scores[:, 0] > 1, 5.0, 1.0)
    predictions = cutline.Predictions(scores, truth, columns={"worth": worth})
    chosen = cutline.tune(predictions, weight="worth", prevalence=0.01)
    todo = filled(cutline.sample(pd.DataFrame({"logit": scores[:, 0], "worth": worth}), chosen), truth, ["positive"])
    todo.to_csv("todo.csv", index=False)
    drawn, got = todo["row"], cutline.check("todo.csv", chosen).to_dict()["micro"]["precision"]
    weights = todo["cutline_weight"] * todo["worth"]
    assert got == pytest.approx(precision_score(truth[drawn], chosen.apply(scores)[drawn], sample_weight=weights))


@pytest.mark.slow
def test_labels_are_never_written_over(shipped, cli):
    arguments = ("sample", "live.csv", "--rows", 20, "--out", "todo.csv")
    assert [cli(*arguments).status, cli(*arguments, "--seed", 1).status] == [0, 0]
    assert "no truth yet" in cli("evaluate", "todo.csv").err
    for work in ({"true_joy": [1] + [None] * 19}, {"true_joy": 0}, {"true_joy": "perhaps"}):
        pd.read_csv("todo.csv").assign(**work).to_csv("todo.csv", index=False)
        before = pd.read_csv("todo.csv")
        assert cli(*arguments).status == 2 and pd.read_csv("todo.csv").equals(before)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["live.csv", "--rows", 0], "1 or more"),
        (["live.csv", "--seed", -1], "0 or more"),
        (["live.csv", "--by", "id"], "only thresholds with slices"),
        (["first.csv"], "a sample already"),
        (["spans.jsonl"], "entity spans cannot"),
    ],
)
@pytest.mark.slow
def test_what_cannot_be_sampled_is_refused(shipped, cli, arguments, message):
    cutline.sample("live.csv").to_csv("first.csv", index=False)
    pd.DataFrame(made.span_rows()).to_json("spans.jsonl", orient="records", lines=True)
    outcome = cli("sample", *arguments, "--out", "todo.csv")
    assert outcome.status == 2 and message in " ".join(outcome.err.split())


@pytest.mark.slow
def test_top_scores_of_many_labels_are_checked_and_sampled_without_filling_in_the_rest(folder):
    rng = np.random.default_rng(0)
    tops = [{f"tag{(row + step) % 1500}": rng.random() for step in (0, 7, 90)} for row in range(3000)]
    frame = pd.DataFrame({"predictions": [[{"label": k, "score": v} for k, v in top.items()] for top in tops]})
    frame.to_json("live.jsonl", orient="records", lines=True, double_precision=15)
    frame["labels"] = [[f"tag{row % 1500}"] for row in range(3000)]
    frame.to_json("val.jsonl", orient="records", lines=True, double_precision=15)
    chosen = untuned_thresholds(Decisions.of(dataset_of(cutline.load("val.jsonl", task="multilabel")), 0.5))
    labels = cutline.check("live.jsonl", chosen).to_dict()["labels"]
    assert sum(label["flagged"] for label in labels) * 3000 == pytest.approx(
        sum(v > 0.5 for t in tops for v in t.values())
    )
    first = cutline.sample("live.jsonl", chosen, 20).iloc[0]
    saved = {f"prob_{name}": score for name, score in tops[int(first["row"])].items()}
    assert first.filter(like="prob_").loc[lambda scores: scores > 0].to_dict() == pytest.approx(saved)


@pytest.mark.slow
def test_a_sharp_models_sample_is_mostly_hard_rows_which_is_no_collapse(folder, cli):
    cutline.tune(cutline.Predictions(*made.multilabel(20_000, 1, separation=3.5))).save("t.json")
    scores, truth = made.multilabel(100_000, 1, seed=1, separation=3.5)
    todo = filled(cutline.sample(scores, "t.json", 1500), truth, ["positive"])
    todo.to_csv("todo.csv", index=False)
    got = cli("check", "todo.csv", "--thresholds", "t.json", "--require", "f1>=0.999", "--json").json
    low, high = got["estimates"][0]["intervals"]["f1"]
    assert low < f1_score(truth, cutline.Thresholds.load("t.json").apply(scores)) < high
    assert got["diagnosis"]["code"] == "out-of-reach"
    todo.assign(true_positive=np.random.default_rng(0).permutation(todo["true_positive"])).to_csv(
        "todo.csv", index=False
    )
    assert cli("check", "todo.csv", "--thresholds", "t.json").status == 1


@pytest.mark.parametrize("nothing", [None, [], np.zeros((0, 3)), pd.DataFrame({"prob": []})])
def test_no_scores_are_refused(nothing):
    with pytest.raises(cutline.InputError):
        cutline.sample(nothing)


def test_a_frames_named_index_and_mixed_ids_come_along():
    frame = pd.DataFrame({"prob": [0.2, 0.7], "ref": [7, "b"]}, index=pd.Index([40, 50], name="id"))
    assert cutline.sample(frame).sort_values("row")[["id", "ref"]].to_numpy().tolist() == [[40, "7"], [50, "b"]]
