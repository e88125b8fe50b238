"""The sentences and tables of tunings and evaluations."""

import copy
import io
import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import jaccard_score

import cutline
from cutline.measures import metrics
from cutline.render.tuning import headline
from made import NAMES, multilabel

SCORES, TRUTH = multilabel(400)
PREDICTIONS = cutline.Predictions(SCORES, TRUTH, names=NAMES, columns={"site": np.arange(400) % 2})

RELEASED_COLUMNS = (
    "name threshold support tp fp fn tn precision recall f1 specificity npv fpr mcc flagged accuracy roc_auc "
    "average_precision verdict goal precision_low precision_high recall_low recall_high f1_low f1_high "
    "specificity_low specificity_high npv_low npv_high fpr_low fpr_high mcc_low mcc_high flagged_low flagged_high "
    "roc_auc_low roc_auc_high average_precision_low average_precision_high"
)


def test_the_headline_gives_the_estimate_its_interval_and_the_default():
    chosen = cutline.tune(PREDICTIONS)
    macro, default = chosen.expected["macro"], chosen.expected["default"]["macro"]["f1"]
    low, high = macro["intervals"]["f1"]
    assert headline(chosen) == (
        f"Expected macro-F1 on new data: {macro['f1']:.3f} (95% interval {low:.3f} to {high:.3f}). "
        f"With every threshold at 0.5: {default:.3f}."
    )


def without_each_key(document, path):
    """Yield copies of the document that each lack one key, at any depth under `path`."""
    part = document
    for step in path:
        part = part[step]
    for key, value in enumerate(part) if isinstance(part, list) else part.items():
        if isinstance(part, dict):
            trimmed = copy.deepcopy(document)
            parent = trimmed
            for step in path:
                parent = parent[step]
            del parent[key]
            yield trimmed
        if isinstance(value, dict | list):
            yield from without_each_key(document, (*path, key))


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"goal": "cost:fp=1,fn=4", "review": "recall>=0.99", "by": "site"}])
def test_a_file_that_lacks_any_estimate_is_shown_or_refused(options):
    shown = 0
    for document in without_each_key(cutline.tune(PREDICTIONS, **options).to_dict(), ("expected",)):
        try:
            trimmed = cutline.Thresholds.load(io.StringIO(json.dumps(document)))
        except cutline.InputError:
            continue
        assert "<td>anger</td>" in trimmed._repr_html_()
        shown += 1
    assert shown > 30


@pytest.mark.slow
def test_the_report_of_a_file_without_its_baselines_keeps_its_estimate():
    document = cutline.tune(PREDICTIONS).to_dict()
    for key in ("shared", "default", "in_sample"):
        del document["expected"][key]
    page = cutline.report(PREDICTIONS, cutline.Thresholds.load(io.StringIO(json.dumps(document))))
    assert f"Expected macro-F1 on new data: {document['expected']['macro']['f1']:.3f}" in page


def test_the_released_columns_of_the_per_label_table_come_first_and_in_their_order():
    table = cutline.evaluate(PREDICTIONS, cutline.tune(PREDICTIONS), intervals=True).per_label
    assert " ".join(table.columns).startswith(RELEASED_COLUMNS)


@pytest.mark.slow
def test_a_new_entry_in_the_metric_table_appears_everywhere(cli, monkeypatch):
    overlap = replace(metrics.JACCARD, key="overlap", title="overlap", is_reported=True)
    monkeypatch.setattr(metrics, "METRICS", (overlap, *metrics.METRICS))
    monkeypatch.setitem(metrics._BY_NAME, "overlap", overlap)
    wanted = jaccard_score(TRUTH, SCORES > 0, average=None)
    result = cutline.evaluate(PREDICTIONS, intervals=True, by="site")
    assert [label["overlap"] for label in result.to_dict()["labels"]] == pytest.approx(wanted)
    table = result.per_label
    assert table.columns.get_loc("overlap") > table.columns.get_loc("average_precision_high")
    assert (table.overlap_low < wanted).all() and "overlap" in result.per_slice
    cutline.save("val.npz", SCORES, TRUTH)
    terminal = cli("evaluate", "val.npz", "--out", "table.md").out
    with open("table.md") as paper:
        for text in (terminal, paper.read(), result._repr_html_(), cutline.report(PREDICTIONS).partition("<body>")[2]):
            assert "overlap" in text.lower() and f"{wanted[0]:.3f}" in text
