"""One rule, one answer, for spans: every surface keeps the same spans, and counts them as a plain loop does."""

import io
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import cutline
from agreement.verdicts import flags_of, same_verdicts
from made import span_rows

GOALS = ["f1", "f2", "micro-f1", "precision>=0.9", "recall>=0.7", "recall>=0.99", "cost:fp=1,fn=5"]
COUNTS = ["tp", "fp", "fn"]


@dataclass
class TunedSpans:
    rows: list
    chosen: cutline.Thresholds
    population: dict

    def is_kept(self, row, span):
        label = next(label for label in self.chosen.to_dict()["labels"] if label["name"] == span["label"])
        return span["score"] > label.get("slices", {}).get(row["site"], label)["threshold"]

    def counts(self):
        """TP, FP and FN by label. A kept span is right if a true span has the same type and edges."""
        counts = {name: np.zeros(3) for name in self.chosen.names}
        for row in self.rows:
            for name in counts:
                kept = {
                    span["start"] for span in row["predictions"] if span["label"] == name and self.is_kept(row, span)
                }
                true = {span["start"] for span in row["spans"] if span["label"] == name}
                weight = row["weight"] if self.population else 1
                counts[name] += weight * np.array([len(kept & true), len(kept - true), len(true - kept)])
        return {name: values.tolist() for name, values in counts.items()}

    def assert_counts(self, labels):
        assert {label["name"]: [label[key] for key in COUNTS] for label in labels} == self.counts()


@pytest.fixture(params=range(2 * len(GOALS)))
def tuned(request, folder):
    rng = np.random.default_rng(request.param)
    rows = [
        row | {"site": str(rng.choice(["east", "west"])), "weight": int(rng.integers(1, 9)) / 2}
        for row in span_rows(120, request.param)
    ]
    Path("spans.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    population = {"weight": "weight"} if rng.random() < 0.5 else {}
    slicing = {"by": "site"} if request.param % 2 else {}
    chosen = cutline.tune(cutline.load("spans.jsonl"), GOALS[request.param // 2], **slicing, **population)
    chosen.save("thresholds.json")
    return TunedSpans(rows, chosen, population)


def test_apply_keeps_the_same_spans_in_python_and_in_the_command(tuned, cli):
    loaded = cutline.Thresholds.load("thresholds.json")
    assert cli("apply", "spans.jsonl", "--thresholds", "thresholds.json", "--out", "kept.jsonl").status == 0
    written = map(json.loads, Path("kept.jsonl").read_text().splitlines())
    for row, output in zip(tuned.rows, written, strict=True):
        wanted = [tuned.is_kept(row, span) for span in row["predictions"]]
        slicing = {"by": row["site"]} if "by" in loaded.to_dict() else {}
        assert loaded.apply(row["predictions"], **slicing).ravel().tolist() == wanted
        kept = [span["start"] for span, is_kept in zip(row["predictions"], wanted, strict=True) if is_kept]
        assert sorted(span["start"] for span in output["predictions"]) == kept


@pytest.mark.slow
def test_evaluate_check_and_the_dashboard_count_alike(tuned, cli):
    predictions, rule = cutline.load("spans.jsonl"), ("--thresholds", "thresholds.json")
    tuned.assert_counts(cutline.evaluate(predictions, tuned.chosen, **tuned.population).to_dict()["labels"])
    tuned.assert_counts(cli("evaluate", "spans.jsonl", *rule, *flags_of(tuned.population), "--json").json["labels"])
    workspace = cutline.show(predictions, tuned.chosen)._workspace
    tuned.assert_counts(workspace.evaluation().to_dict()["labels"])
    assert cutline.Thresholds.load(io.StringIO(workspace.thresholds_text())).thresholds == tuned.chosen.thresholds
    tp, _, fn = np.sum(list(tuned.counts().values()), axis=0)
    checked = cli("check", "spans.jsonl", *rule, "--require", "micro-recall>=0", "--json").json
    assert checked["conditions"][0]["value"] == pytest.approx(tp / (tp + fn))
    assert checked == cutline.check(predictions, tuned.chosen, "micro-recall>=0").to_dict() | {
        "reading": checked["reading"]
    }


@pytest.mark.slow
def test_every_surface_gives_the_same_verdicts(tuned, cli):
    verdicts = same_verdicts(cli, cutline.load("spans.jsonl"), "spans.jsonl", "thresholds.json", tuned.population)
    assert {verdicts[name] for name in tuned.chosen.unmet} <= {"misses its goal"}
