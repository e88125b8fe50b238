"""A label with one positive has no estimate on any surface, and all of them average the same other labels."""

import json

import numpy as np
import pytest

import cutline
from app_testing import csv_upload, start, workspace_of
from made import NAMES, multilabel, wide

SCORES, TRUTH = multilabel(600)
TRUTH[:, 0] = np.arange(600) == 0


@pytest.mark.slow
def test_python_the_command_the_workspace_and_the_report_give_the_same_estimates(cli, folder):
    table = wide(SCORES, TRUTH)
    table.to_csv("val.csv", index=False)
    predictions = cutline.load("val.csv")
    chosen = cutline.tune(predictions)
    printed = " ".join(cli("tune", "val.csv", "--out", "thresholds.json").out.split())
    workspace = workspace_of(start(csv_upload("val.csv", table)))
    workspace.tune()

    for text in ((folder / "thresholds.json").read_text(), workspace.thresholds_text()):
        saved = json.loads(text)
        assert saved["expected"] == chosen.to_dict()["expected"]
        assert [entry["labels"] for entry in saved["findings"] if entry["code"] == "no-estimate"] == [[NAMES[0]]]
    mean = np.mean([chosen.expected["labels"][name]["f1"] for name in NAMES[1:]])
    assert chosen.expected["labels"][NAMES[0]]["f1"] is None
    for surface in (printed, cutline.report(predictions, chosen)):
        assert f"for 3 of the 4 labels: {mean:.3f}" in surface
