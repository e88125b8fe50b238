"""The file of sliders counts as `evaluate` does, and saves what the dashboard would export after the same moves."""

import io
import json
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import cutline
from agreement.drawing import draw
from browsing import chromium
from cutline.api.predictions import dataset_of
from cutline.diagnosis.study import Study
from cutline.workspace.files import OpenFiles
from cutline.workspace.workspace import Workspace
from made import NAMES, multilabel, span_rows, wide
from sliders_files import data_of, opened, saved_text

pytestmark = pytest.mark.filterwarnings("ignore:The only score column")

ONLY_PYTHON_WRITES = ("histogram", "checksum", "tuned_on")


def drawn(seed):
    case = draw(seed)
    predictions = case.predictions(**case.stated)
    options = {name: value for name, value in case.tuning.items() if name != "by"}
    return predictions, cutline.tune(predictions, **options, **case.population), case.population


def from_json_lines(rows):
    with TemporaryDirectory() as folder:
        Path(folder, "val.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return cutline.load(Path(folder, "val.jsonl"))


def spans():
    predictions = from_json_lines(span_rows())
    return predictions, cutline.tune(predictions, "precision>=0.8"), {}


def top_scores():
    logits, truth = multilabel(300, 40, prevalence=0.06)
    rows = (
        {
            "scores": {f"l{label}": expit(scores[label]) for label in np.argsort(-scores)[:4]},
            "gold": [f"l{label}" for label in np.flatnonzero(true)],
        }
        for scores, true in zip(logits, truth, strict=True)
    )
    predictions = from_json_lines(rows)
    return predictions, cutline.tune(predictions), {}


def summary():
    with TemporaryDirectory() as folder:
        wide(*multilabel(600)).to_parquet(Path(folder, "part-0.parquet"))
        predictions = cutline.summarize(str(Path(folder, "part-0.parquet")))
    return predictions, cutline.tune(predictions, "recall>=0.8"), {}


def unknown_truth():
    logits, truth = multilabel(600)
    truth = pd.DataFrame(np.where(np.random.default_rng(1).random(truth.shape) < 0.2, -100, truth), columns=NAMES)
    predictions = cutline.Predictions(logits, truth, names=NAMES, kind="logits")
    return predictions, cutline.tune(predictions, "any-fpr<=10%"), {}


def cut_that_no_probability_expresses():
    logits, truth = multilabel(300)
    predictions = cutline.Predictions(logits + 60, truth, names=NAMES, kind="logits")
    return predictions, cutline.tune(predictions, method="exact"), {}


# These seeds give every task and every kind of score, with and without weights, a prevalence and review.
CASES = {f"drawn {seed}": partial(drawn, seed) for seed in (0, 4, 6, 10, 12, 18, 20, 22, 25, 26)} | {
    make.__name__: make for make in (spans, top_scores, summary, unknown_truth, cut_that_no_probability_expresses)
}


@cache
def case_named(name):
    predictions, chosen, population = CASES[name]()
    return predictions, chosen, population, cutline.report(predictions, chosen, sliders=True)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_the_counts_at_the_stops_are_those_of_evaluate(name):
    predictions, chosen, population, page_text = case_named(name)
    rows = data_of(page_text)["opening"]["rows"]
    tables = [json.loads(row["table"]) for row in rows]
    at_opening = cutline.evaluate(predictions, chosen, **population).per_label
    assert [row["thresholds"][0] for row in rows] == [chosen.thresholds[name] for name in at_opening.index]
    counts = [[row["counts"][0][0][key] for key in ("tp", "fp")] for row in rows]
    np.testing.assert_allclose(counts, at_opening[["tp", "fp"]], atol=1e-9)
    for share in np.linspace(0, 1, 7):
        stops = [round(share * (len(table["stops"]) - 1)) for table in tables]
        thresholds = [table["stops"][stop] for table, stop in zip(tables, stops, strict=True)]
        counts = [
            [each["levels"][0][0][key][at] for key in ("tp", "fp")] for each, at in zip(tables, stops, strict=True)
        ]
        wanted = cutline.evaluate(predictions, thresholds, **population).per_label[["tp", "fp"]]
        np.testing.assert_allclose(counts, wanted, atol=1e-9)


def random_moves(opening, rng):
    """Moves of the global slider and of every label's but the first, if there are several. Handles may cross."""
    labels, levels = range(min(1, opening["labels"] - 1), opening["labels"]), len(opening["shared"]["thresholds"])
    moves = []
    for _ in range(8):
        label, level = int(rng.choice(labels)), int(rng.integers(levels))
        moves.append(["set", label, float(rng.choice(json.loads(opening["rows"][label]["table"])["stops"])), level])
        moves.append(["share", float(rng.choice(opening["shared"]["stops"])), level])
    return [*moves, ["undo"], ["undo"], ["redo"]]


def without(keys, entry):
    return {key: value for key, value in entry.items() if key not in keys}


@pytest.mark.end_to_end
@pytest.mark.parametrize("name", CASES)
def test_the_same_moves_give_what_the_dashboard_shows_and_exports(name, browser, folder):
    predictions, chosen, _, page_text = case_named(name)
    workspace = Workspace(OpenFiles(Study("Predictions", dataset_of(predictions))), chosen)
    moves = random_moves(data_of(page_text)["opening"], np.random.default_rng(0))
    actions = [[number, *move] for number, move in enumerate(moves, 1)]
    workspace.receive({"client": "test", "data_id": workspace.data_id, "actions": actions})
    with opened(browser, page_text) as page:
        page.evaluate("(moves) => moves.forEach((move) => board.act(...move))", moves)
        shown = page.evaluate("({ rows: board.live.data.rows, sums: board.live.sums(0, 0) })")
        text = saved_text(page)

    payload = workspace.payload()
    assert shown["sums"] == pytest.approx(payload["sides"][0]["levels"][0]["now"], abs=1e-7)
    for row, wanted in zip(shown["rows"], payload["rows"], strict=True):
        assert (row["thresholds"], row["own"]) == (wanted["thresholds"], wanted["own"])
        for [counts], [wanted_counts] in zip(row["counts"], wanted["counts"], strict=True):
            assert [counts[key] for key in wanted_counts] == pytest.approx(list(wanted_counts.values()), abs=1e-7)

    saved = cutline.Thresholds.load(io.StringIO(text))
    document, exported = saved.to_dict(), workspace.thresholds().to_dict()
    assert document["expected"] == exported["expected"] == {}
    assert document["test_vectors"] == exported["test_vectors"]
    assert document["tuning"]["workspace"] == exported["tuning"]["workspace"]
    for label, wanted in zip(document["labels"], exported["labels"], strict=True):
        if wanted["goal"].startswith("fixed:"):  # JavaScript spells 1.0 as 1
            assert float(label["goal"].removeprefix("fixed:")) == wanted["threshold"]
            label["goal"] = wanted["goal"]
        assert without(ONLY_PYTHON_WRITES, label) == without(ONLY_PYTHON_WRITES, wanted)
        assert all(label.get(key) in (wanted.get(key), None, {}) for key in ONLY_PYTHON_WRITES)
    moved = {label["name"] for label in exported["labels"] if label["expected"] is None}
    assert all(finding["labels"] and moved.isdisjoint(finding["labels"]) for finding in document["findings"])
    assert "in_review" not in document["data"]
    condition = "macro-f1>=0"
    checked, checked_export = (cutline.check(predictions, each, condition) for each in (saved, workspace.thresholds()))
    assert checked.to_dict()["conditions"] == checked_export.to_dict()["conditions"]
