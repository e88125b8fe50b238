"""What the file of sliders holds, and what it refuses."""

import html
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cutline
from app_testing import ROOT, go_to, start, text, workspace_of
from cutline.api.predictions import dataset_of
from cutline.diagnosis.study import Study
from cutline.finding import Finding
from cutline.limits import SLIDERS_FILE_LABELS
from cutline.sharing.sliders_page import sliders_page
from cutline.workspace.files import OpenFiles
from cutline.workspace.state import WorkspaceState
from made import NAMES, multilabel, span_rows, wide
from sliders_files import DATA, data_of

SCORES, TRUTH = multilabel(400)
COLUMNS = {"site": np.array(["east", "west"] * 200), "weight": np.arange(400) % 3 + 1.0}
VAL = cutline.Predictions(SCORES, TRUTH, names=NAMES, kind="logits", columns=COLUMNS)
REMAKE = "cutline report data/debtags-validation.npz --sliders --out docs/sliders.html"


def saved_unmoved(page_text):
    return json.loads(data_of(page_text)["thresholdsFile"])


def test_the_file_opens_at_thresholds_that_are_not_round():
    opening = data_of(cutline.report(VAL, 0.123456789, sliders=True))["opening"]
    assert opening["shared"]["thresholds"] == [0.123456789] and 0.123456789 in opening["shared"]["stops"]
    assert all(0.123456789 in json.loads(row["table"])["stops"] for row in opening["rows"])


def test_with_no_move_it_saves_the_tuning_with_its_estimates():
    chosen = cutline.tune(VAL, "recall>=0.8")
    page_text = cutline.report(VAL, chosen, sliders=True)
    saved = saved_unmoved(page_text)
    del saved["tuning"]["workspace"]
    assert saved == chosen.to_dict()
    assert "tuned for recall of at least 80%" in page_text and data_of(page_text)["opening"]["outcome"]["estimates"]


def test_estimates_for_other_rows_are_neither_shown_nor_saved():
    other = cutline.Predictions(*multilabel(300, seed=1), names=NAMES, kind="logits")
    page_text = cutline.report(other, cutline.tune(VAL), sliders=True)
    assert data_of(page_text)["opening"]["outcome"]["estimates"] == [] and saved_unmoved(page_text)["expected"] == {}


@pytest.mark.parametrize("weight", ["weight", COLUMNS["weight"]], ids=["column", "values"])
@pytest.mark.parametrize("is_tuned", [False, True])
def test_given_weights_are_counted_and_named(weight, is_tuned):
    page_text = cutline.report(VAL, cutline.tune(VAL) if is_tuned else None, weight=weight, sliders=True)
    data = data_of(page_text)
    assert data["opening"]["rows"][0]["totals"][0]["rows"] == COLUMNS["weight"].sum()
    assert data["labels"][0]["rowsInWords"] == "weighted rows" and "weighted to represent production" in page_text


@pytest.mark.slow
def test_no_id_or_text_is_in_the_file_unless_examples_are_asked_for(cli):
    rows = wide(SCORES, TRUTH).assign(id=[f"secret-id-{row}" for row in range(400)])
    rows.filter(regex="^(id|logit_)").assign(text="secret text of " + rows["id"]).to_csv("scores.csv", index=False)
    rows.filter(regex="^(id|true_)")[3:].to_csv("truth.csv", index=False)  # a finding quotes the unmatched ids
    assert cli("tune", "scores.csv", "truth.csv", "--out", "thresholds.json").status == 0
    command = "report", "scores.csv", "truth.csv", "--thresholds", "thresholds.json", "--sliders", "--out", "out.html"
    assert cli(*command).status == 0 and "secret" not in Path("out.html").read_text(encoding="utf-8")
    assert cli(*command, "--examples").status == 0
    assert "secret text of secret-id-" in Path("out.html").read_text(encoding="utf-8")


def test_serious_findings_and_corrected_labels_are_shown():
    corrected = Finding(
        "labels-corrected", "Three labels were corrected, so <these> metrics are optimistic.", severity="warning"
    )
    data = replace(dataset_of(cutline.Predictions(-SCORES, TRUTH, names=NAMES, kind="logits")), notes=(corrected,))
    page_text = sliders_page(WorkspaceState.at_default(OpenFiles(Study("val", data))), with_examples=False)
    assert "Negatives score higher than positives" in page_text and html.escape(corrected.message) in page_text


def test_thresholds_with_slices_are_refused():
    with pytest.raises(cutline.InputError, match="these thresholds differ by 'site'"):
        cutline.report(VAL, cutline.tune(VAL, by="site"), sliders=True)


def test_too_many_labels_are_refused(folder):
    predictions = cutline.Predictions(*multilabel(20, SLIDERS_FILE_LABELS + 1), kind="logits")
    with pytest.raises(cutline.InputError, match="at most 2,000 labels, and this data has 2,001"):
        cutline.report(predictions, sliders=True, out="out.html")
    assert not Path("out.html").exists()


def test_truth_for_only_the_flagged_rows_is_refused():
    truth = pd.DataFrame(np.where(SCORES > 0, TRUTH, -100), columns=NAMES)
    with pytest.raises(cutline.InputError, match="the misses cannot be counted"):
        cutline.report(cutline.Predictions(SCORES, truth, names=NAMES, kind="logits"), sliders=True)


def test_spans_without_scores_are_refused(cli):
    rows = [row | {"predictions": row["spans"]} for row in span_rows(20)]
    Path("val.jsonl").write_text("\n".join(map(json.dumps, rows)))
    result = cli("report", "val.jsonl", "--sliders", "--out", "out.html")
    assert result.status == 2 and "no scores" in result.err


@pytest.mark.slow
def test_the_export_page_offers_the_file_or_says_why_not():
    app = go_to(start(), "export")
    assert "Download the sliders" in [button.label for button in app.button]
    workspace = workspace_of(app)
    workspace.open_files(OpenFiles(Study("val", dataset_of(VAL))))
    workspace.slice_by("site")
    assert "Download the sliders" not in [button.label for button in go_to(app, "export").button]
    assert "these thresholds differ by 'site'" in text(app)


def comparable(value):
    """Parse nested JSON, and allow for the last digits, which differ between CPUs and releases of the libraries."""
    if isinstance(value, str) and value.startswith("{"):
        value = json.loads(value)
    if isinstance(value, dict):
        return {key: comparable(part) for key, part in value.items() if key not in ("calibration", "fingerprint")}
    if isinstance(value, list):
        return [comparable(part) for part in value]
    return f"{value:.5g}" if isinstance(value, float) else value


@pytest.mark.slow
def test_the_demo_in_the_manual_is_up_to_date():
    committed = (ROOT / "docs" / "sliders.html").read_text(encoding="utf-8")
    fresh = cutline.report(cutline.load(ROOT / "data" / "debtags-validation.npz"), sliders=True)
    is_same_page = DATA.sub("", committed) == DATA.sub("", fresh)
    is_same_data = comparable(data_of(committed)) == comparable(data_of(fresh))
    assert is_same_page and is_same_data, f"Run `{REMAKE}`."
    assert len(fresh.encode()) < 1_000_000
