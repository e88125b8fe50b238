"""One rule, one answer: every surface makes the same decisions, and counts them as scikit-learn does."""

import io
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import confusion_matrix

import cutline
from agreement.drawing import KINDS, TASKS, Case, draw
from agreement.exports import EXPORTS, assert_agrees
from agreement.verdicts import flags_of, same_verdicts
from cutline.diagnosis.study import Study
from cutline.workspace.files import OpenFiles
from cutline.workspace.workspace import Workspace

pytestmark = pytest.mark.filterwarnings("ignore:The only score column")
COUNTS = ["tp", "fp", "fn", "tn"]


@dataclass
class Tuned:
    case: Case
    chosen: cutline.Thresholds
    flagged: np.ndarray  # by the rule as the manual states it
    in_review: np.ndarray

    def by(self, rows=slice(None)):
        return {"by": self.case.others["site"][rows]} if "by" in self.case.tuning else {}

    def counts(self):
        """Labels x COUNTS, for the case's population."""
        truth, population = self.case.true_cells(self.chosen.names), self.case.population
        weights = self.case.others["weight"] if "weight" in population else np.ones(len(truth))
        table = []
        for true, flags in zip(truth.T, self.flagged.T, strict=True):
            share = population.get("prevalence", np.average(true, weights=weights))
            factor = weights[true].sum() / weights[~true].sum() * (1 - share) / share
            (tn, fp), (fn, tp) = confusion_matrix(true, flags, sample_weight=np.where(true, 1, factor) * weights)
            table.append([tp, fp, fn, tn])
        return np.array(table)

    def assert_counts(self, labels):
        """`labels` as `evaluate --json` gives them, in any order if they have names."""
        by_name = {label["name"]: label for label in labels}
        ordered = [by_name[name] for name in self.chosen.names] if self.case.named and len(labels) > 1 else labels
        np.testing.assert_allclose([[entry[key] for key in COUNTS] for entry in ordered], self.counts(), atol=1e-6)

    def assert_metrics(self, result):
        """Check the metrics beyond the counts, in what `evaluate` or `check` gives."""
        tp, fp, fn, tn = self.counts().T
        total, flagged = tp + fp + fn + tn, np.maximum(tp + fp, 1e-300)
        wanted = {
            "precision": tp / flagged,
            "recall": tp / (tp + fn),
            "f1": 2 * tp / (2 * tp + fp + fn),
            "f2": 5 * tp / (5 * tp + fp + 4 * fn),
            "specificity": tn / (tn + fp),
            "npv": tn / np.maximum(tn + fn, 1e-300),
            "mcc": (tp * tn - fp * fn) / np.sqrt(np.maximum(flagged * (tp + fn) * (tn + fp) * (tn + fn), 1e-200)),
            "flagged": (tp + fp) / total,
            "balanced_accuracy": (tp / (tp + fn) + tn / (tn + fp)) / 2,
            "cost": len(tp) * (fp + 5 * fn) / total,  # the labels' costs add up
        }
        for key in ("specificity", "npv", "mcc", "flagged", "balanced_accuracy") if "labels" in result else ():
            assert sorted(label[key] for label in result["labels"]) == pytest.approx(sorted(wanted[key]), abs=1e-9)
        for metric in result["goal"]["figures"]:
            pooled = 2 * tp.sum() / (2 * tp + fp + fn).sum()
            assert metric["value"] == pytest.approx(
                pooled if "micro" in metric["title"] else wanted[metric["figure"]].mean()
            )
        if "review" in self.case.tuning and "prevalence" not in self.case.population:
            weights = self.case.others["weight"] if self.case.population else None
            assert result["review"]["review"] == pytest.approx(np.average(self.in_review.any(axis=1), weights=weights))


def by_the_manual(case, thresholds):
    """From the thresholds that people are shown, for all rows or for each, with none of cutline's code."""
    scores, limits = case.scores, np.array(thresholds)
    wide = scores.astype(np.float64)
    if case.kind == "raw":
        as_shown = scores
    elif case.kind == "logits" and case.task != "multilabel" and scores.shape[1] > 1:
        as_shown = torch.tensor(wide).softmax(1).numpy()
    else:
        as_shown = {"logits": 1 / (1 + np.exp(-wide)), "logprobs": np.exp(wide), "probabilities": scores}[case.kind]
    if case.task == "binary" and case.positive in case.columns:
        as_shown = as_shown[:, [case.columns.index(case.positive)]]
    elif case.task == "binary":
        as_shown = -wide if case.kind == "raw" else 1 - as_shown.astype(np.float64)
    with np.errstate(over="ignore"):
        limits = limits.astype(as_shown.dtype)
    passed = as_shown < limits if case.lower_is_positive else as_shown > limits
    return (
        passed & (np.arange(limits.shape[-1]) == as_shown.argmax(1)[:, None]) if case.task == "multiclass" else passed
    )


@cache
def tuned_for(seed):
    case = draw(seed)
    chosen = cutline.tune(case.predictions(**case.stated), **case.tuning, **case.population)
    labels = chosen.to_dict()["labels"]
    entries = [[label.get("slices", {}).get(site, label) for label in labels] for site in case.others["site"]]
    flagged = by_the_manual(case, [[entry["threshold"] for entry in row] for row in entries])
    caught = by_the_manual(case, [[entry.get("review", entry)["threshold"] for entry in row] for row in entries])
    return Tuned(case, chosen, flagged, caught & ~flagged)


@pytest.fixture(params=range(2 * len(TASKS) * len(KINDS)))
def tuned(request, folder):
    found = tuned_for(request.param)
    print(found.case)
    found.chosen.save("thresholds.json")
    assert 0 < found.flagged.mean() < 1 or found.chosen.unmet
    return found


def test_apply_and_the_saved_file(tuned):
    case, by = tuned.case, tuned.by()
    for chosen in (tuned.chosen, cutline.Thresholds.load("thresholds.json")):
        for scores in (case.scores, torch.tensor(case.scores), *[case.frame(case.order)] * case.named):
            np.testing.assert_array_equal(chosen.apply(scores, **by), tuned.flagged)
            np.testing.assert_array_equal(chosen.for_review(scores, **by), tuned.in_review)
        one_by_one = [chosen.apply(case.scores[[row]], **tuned.by([row]))[0] for row in range(9)]
        np.testing.assert_array_equal(one_by_one, tuned.flagged[:9])


def test_both_snippets_and_the_test_vectors(tuned):
    document = json.loads(Path("thresholds.json").read_text())
    assert document["version"] == 1 + bool({"by", "review"} & set(tuned.case.tuning) or tuned.case.lower_is_positive)
    vectors = pd.DataFrame(document["test_vectors"])
    for library, as_array in (("numpy", np.array), ("torch", torch.tensor)):
        scope = {}
        exec(tuned.chosen.code(library), scope)
        made_up = as_array(np.array(vectors.scores.tolist())), *([vectors["slice"]] if tuned.by() else [])
        with np.errstate(over="ignore"):
            np.testing.assert_array_equal(scope["flagged"](as_array(tuned.case.scores), **tuned.by()), tuned.flagged)
            if "review" in tuned.case.tuning:
                queued = scope["for_review"](as_array(tuned.case.scores), **tuned.by())
                np.testing.assert_array_equal(queued, tuned.in_review)
                assert scope["for_review"](*made_up).tolist() == vectors.review.tolist()
        assert scope["flagged"](*made_up).tolist() == vectors.flagged.tolist()


@pytest.mark.parametrize("export", ["module", "sql", "javascript"])
def test_the_other_exports(tuned, export):
    """SQLite has only doubles, so it decides as `apply` does for float64 scores."""
    scores = tuned.case.scores
    if scores.dtype.name not in EXPORTS[export].precisions:
        scores = scores.astype(np.float64)
    assert_agrees(export, tuned.chosen, scores, **tuned.by())


def test_evaluate_with_nothing_stated_and_with_the_thresholds_copied(tuned):
    case = tuned.case
    result = cutline.evaluate(case.predictions(case.order), tuned.chosen, **case.population, by="site").to_dict()
    tuned.assert_counts(result["labels"])
    tuned.assert_metrics(result)
    slices = [[[label[key] for key in COUNTS] for label in entry["labels"]] for entry in result["slices"]]
    np.testing.assert_allclose(np.sum(slices, axis=0), [[label[key] for key in COUNTS] for label in result["labels"]])
    if not tuned.by():
        copied = cutline.evaluate(case.predictions(**case.stated), tuned.chosen.thresholds, **case.population)
        tuned.assert_counts(copied.to_dict()["labels"])


def test_check_in_python(tuned):
    predictions = tuned.case.predictions(tuned.case.order)
    tuned.assert_metrics(cutline.check(predictions, tuned.chosen).to_dict())


def test_labels_for_and_a_pipelines_output(tuned):
    case, chosen = tuned.case, tuned.chosen
    wanted = [[name for name, flag in zip(chosen.names, row, strict=True) if flag] for row in tuned.flagged]
    assert chosen.labels_for(case.scores, **tuned.by()) == wanted
    labels = case.columns if case.named else [f"LABEL_{index}" for index in range(len(case.columns))]
    piped = [[{"label": labels[index], "score": row[index]} for index in np.argsort(-row)] for row in case.scores]
    assert chosen.labels_for(piped, kind=case.kind, **tuned.by()) == wanted


def test_names_in_another_letter_case(tuned):
    case, chosen, by = tuned.case, tuned.chosen, tuned.by()
    if not case.named or case.task == "binary":
        return
    frame = case.frame(case.order).rename(columns=str.upper)
    np.testing.assert_array_equal(chosen.apply(frame, **by), tuned.flagged)
    truth = pd.DataFrame(case.truth, columns=case.columns) if case.task == "multilabel" else case.truth
    loud = cutline.Predictions(frame, truth, columns=case.others)
    labels = cutline.evaluate(loud, chosen, **case.population).to_dict()["labels"]
    tuned.assert_counts([label | {"name": label["name"].lower()} for label in labels])
    tuned.assert_metrics(cutline.check(loud, chosen).to_dict())
    exported = Workspace(OpenFiles(Study("", loud._dataset)), chosen).thresholds()
    np.testing.assert_array_equal(exported.apply(case.scores, **by), tuned.flagged)


def test_the_widget_and_picked_rows(tuned):
    case = tuned.case
    shown = cutline.show(case.predictions(case.order), tuned.chosen).thresholds
    np.testing.assert_array_equal(shown.apply(case.scores, **tuned.by()), tuned.flagged)
    backwards = case.predictions(case.order)[::-1]
    tuned.assert_counts(cutline.evaluate(backwards, tuned.chosen, **case.population).to_dict()["labels"])


def test_the_dashboards_numbers_and_its_export(tuned):
    case = tuned.case
    workspace = Workspace(OpenFiles(Study("", case.predictions(case.order)._dataset)), tuned.chosen)
    rows = json.loads(json.dumps(workspace.payload()))["rows"]
    if not tuned.by():
        shown = [(row["name"], row["counts"][0][0], row["totals"][0]) for row in rows]
        tuned.assert_counts(
            [
                {
                    "name": name,
                    **counts,
                    "fn": totals["positives"] - counts["tp"],
                    "tn": totals["negatives"] - counts["fp"],
                }
                for name, counts, totals in shown
            ]
        )
    tuned.assert_counts(workspace.evaluation().to_dict()["labels"])
    exported = cutline.Thresholds.load(io.StringIO(workspace.thresholds_text()))
    np.testing.assert_array_equal(exported.apply(case.scores, **tuned.by()), tuned.flagged)
    np.testing.assert_array_equal(exported.for_review(case.scores, **tuned.by()), tuned.in_review)
    assert exported.expected["macro"] == tuned.chosen.expected["macro"]


@pytest.mark.slow
def test_every_surface_gives_the_same_verdicts(tuned, cli):
    case = tuned.case
    verdicts = same_verdicts(
        cli, case.predictions(case.order), case.write("labelled"), "thresholds.json", case.population
    )
    assert {verdicts[name] for name in tuned.chosen.unmet} <= {"misses its goal"}


def test_the_commands(tuned, cli):
    case, rule = tuned.case, ("--thresholds", "thresholds.json")
    labelled = case.write("labelled")
    result = cli("evaluate", labelled, *rule, *flags_of(case.population), "--test", labelled, "--json").json
    for entry in (result, result["test"]):
        tuned.assert_counts(entry["labels"])
        tuned.assert_metrics(entry)
    tp, fp, _, _ = tuned.counts().sum(axis=0)
    checked = cli("check", labelled, *rule, "--require", "micro-precision>=0", "--json").json
    assert checked["conditions"][0]["value"] == pytest.approx(tp / (tp + fp) if tp else 0) and checked["passed"]
    outcome = cli("apply", case.write("unlabelled", with_truth=False), *rule, "--out", "decisions.csv")
    assert outcome.status == 0, outcome.err
    words = np.where(tuned.flagged, "flag", np.where(tuned.in_review, "review", "pass"))
    written = pd.read_csv("decisions.csv")[list(tuned.chosen.names)]
    np.testing.assert_array_equal(written, words if "review" in case.tuning else tuned.flagged)


def test_a_summary(tuned):
    """It moves each cut to the nearest edge of a bin, says so, and counts exactly there."""
    case = tuned.case
    if case.kind == "raw" or case.format not in ("parquet", "csv", "jsonl"):
        with pytest.raises(cutline.InputError):
            cutline.summarize(case.write("shard"), scores_are=case.kind)
        return
    cutline.summarize(case.write("shard"), out="summary.npz", scores_are=case.kind, positive=case.positive)
    if tuned.by():
        with pytest.raises(cutline.InputError, match="a summary holds only counts"):
            cutline.evaluate(cutline.load("summary.npz"), tuned.chosen)
        return
    population = {key: value for key, value in case.population.items() if key != "weight"}
    labels = cutline.evaluate(cutline.load("summary.npz"), tuned.chosen, **population).to_dict()["labels"]
    snapped = {label["name"]: label["threshold"] for label in labels}
    snapped = [snapped[name] for name in tuned.chosen.names] if len(labels) > 1 else list(snapped.values())
    np.testing.assert_allclose(snapped, np.clip(list(tuned.chosen.thresholds.values()), 0, 1), atol=0.002)
    as_summarized = Case(**{**vars(case), "population": population})
    Tuned(as_summarized, tuned.chosen, by_the_manual(case, snapped), None).assert_counts(labels)
