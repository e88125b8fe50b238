"""Every view of every page, for every task, with Streamlit's AppTest."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cutline
from app_testing import ROOT, csv_upload, go_to, press, run, select, start, text, upload, workspace_of
from cutline.workspace.options import set_option
from made import AWKWARD, multiclass, multilabel, span_rows, wide
from pages.common.navigation import PAGES

pytestmark = pytest.mark.slow


def saved(*arrays, **keywords):
    cutline.save("val.npz", *arrays, **keywords)
    return "val.npz", Path("val.npz").read_bytes(), "application/zip"


FILES = {
    "demo": None,
    "awkward names": lambda: saved(
        *multilabel(labels=len(AWKWARD)),
        names=AWKWARD,
        columns={"row": range(200), "score": ["a"] * 200, "site": ["<i>", "b"] * 100},
    ),
    "many labels": lambda: saved(*multilabel(60, 120, prevalence=0.02)),
    "binary": lambda: saved(*multiclass(labels=2)),
    "raw": lambda: saved(multilabel()[0] * 100, multilabel()[1], kind="raw"),
    "distances": lambda: csv_upload(
        "val.csv", pd.DataFrame({"distance": 20 - multilabel()[0][:, 0], "label": multilabel()[1][:, 0]})
    ),
    "levels": lambda: saved(multilabel()[0].clip(-4, 5).round() + 5, multilabel()[1], kind="raw"),
    "one row": lambda: saved([[0.2, 0.9]], [[0, 0]]),
    "multiclass": lambda: saved(*multiclass()),
    "spans": lambda: ("val.json", json.dumps(span_rows(40)).encode(), "application/json"),
    "tags": lambda: ("out.conll", b"Ann B-PER B-PER\nsat O B-LOC\n\n" * 9, "text/plain"),
    "summary": lambda: ("summary.npz", (ROOT / "tests/samples/summary-v1.npz").read_bytes(), "application/zip"),
}


@pytest.mark.parametrize("name", FILES)
def test_every_view_of_every_page_draws(folder, name):
    app = start(FILES[name]()) if FILES[name] else start()
    workspace = workspace_of(app)
    assert workspace.state.study.title.startswith("Demo") == (name == "demo")
    if name not in ("tags", "one row"):
        workspace.tune()
        assert workspace.payload()["outcome"]["estimates"]
        app.session_state["all-estimates"] = True
        assert run(app).dataframe
        assert workspace.state.decisions.thresholds.tolist() == list(workspace.state.tuned.thresholds.values())
        if name == "awkward names":  # with all that a rule can have, and another goal
            workspace.change_settings(goal="cost:fp=1,fn=5")
            workspace.set_review("flagged<=10%")
            workspace.slice_by("site")
            workspace.tune()
            workspace.choose_slice(1)
    for page in PAGES:
        go_to(app, page)
        # The first control chooses the view, and some views lack the later ones.
        for key, options in [(control.key, control.options) for control in reversed(app.button_group)]:
            for option in options:
                app.button_group(key).set_value(option)
                assert "cutline-" in text(run(app)) or app.get("plotly_chart")


def test_an_ambiguous_file_asks_in_a_menu_and_the_other_column_can_be_compared():
    scores, truth = multilabel(labels=2)
    app = start(
        csv_upload(
            "oof.csv", pd.DataFrame({"label": truth[:, 0], "xgb_score": scores[:, 1], "lgbm_score": scores[:, 0]})
        )
    )
    workspace = workspace_of(app)
    assert workspace.state.study.title.startswith("Demo") and app.selectbox[0].options == ["xgb_score", "lgbm_score"]
    run(select(app, "Which column holds the model's scores?", "lgbm_score"))
    assert workspace.state.data.reading.scores == "'lgbm_score'"
    assert "is worse than" in text(run(select(go_to(app, "compare"), "Or another column of this file", "xgb_score")))


def test_a_guess_can_be_corrected_and_a_wrong_correction_loses_nothing():
    app = go_to(start(csv_upload("val.csv", wide(*multilabel(), score="score_{}"))), "data")
    workspace = workspace_of(app)
    press(select(app, "Kind of score", "probabilities"), "Read it this way")
    assert "outside 0 to 1" in text(app) and workspace.state.data.kind == "logits"
    press(select(app, "Kind of score", "raw"), "Read it this way")
    assert workspace.state.data.kind == "raw"


def test_names_thresholds_and_companions_arrive_by_upload():
    frames = [pd.DataFrame(side) for side in multilabel()]
    names, plain = (
        ("classes.txt", b"a\nb c\n007\nd\n", "text/plain"),
        ("t.json", b'{"a": 0.1, "b c": 0.2, "007": 0.3, "d": 0.5}', "text/plain"),
    )
    app = start(csv_upload("truth.csv", frames[1]), plain, names, csv_upload("scores.csv", frames[0]))
    workspace = workspace_of(app)
    assert (workspace.state.data.names, workspace.state.sliders.custom[0].tolist()) == (
        ("a", "b c", "007", "d"),
        [True, True, True, False],
    )
    upload(go_to(app, "data"), csv_upload("test.csv", wide(*multilabel(90), workspace.state.data.names)), box=1)
    upload(app, csv_upload("losses.csv", pd.DataFrame({"loss": [0.9, 0.5, 0.2], "val_loss": [0.8, 0.6, 0.9]})), box=3)
    assert workspace.state.study.test.rows == 90 and workspace.state.decisions.thresholds[0] == 0.1
    assert "lowest at step 2" in text(go_to(app, "diagnose"))
    upload(go_to(app, "compare"), csv_upload("other.csv", frames[0] + 1))
    assert "is noise" in text(app)


def test_another_model_with_only_ids_and_scores_is_matched_by_the_id_that_does_not_repeat():
    scores, truth = multilabel(300, 1)
    ids = {"patient_id": [f"p{index // 3}" for index in range(300)], "scan_id": [f"s{index}" for index in range(300)]}
    frame = pd.DataFrame({**ids, "score": scores[:, 0], "label": truth[:, 0]})
    app = upload(
        go_to(start(csv_upload("val.csv", frame)), "compare"), csv_upload("copy.csv", frame.drop(columns="label")[::-1])
    )
    assert "were matched by 'scan_id'" in text(app) and "macro" not in " ".join(app.dataframe[0].value.columns)
    app.button_group("compare-view").set_value("Rows on which they disagree")
    assert "differently: 0" in text(run(app))


def test_a_goal_that_cannot_be_guaranteed_is_not_reported_as_met():
    app = start(csv_upload("val.csv", wide(*multilabel(60))))
    workspace_of(app).change_settings(goal="recall>=0.99", confidence=0.9)
    workspace_of(app).tune()
    assert "No threshold meets recall>=0.99" in text(go_to(app, "diagnose"))
    assert set(app.dataframe[0].value.verdict) == {"misses its goal"}


def test_a_prevalence_is_shown_on_every_page_and_moves_the_metrics():
    scores, truth = multilabel(600)
    app = start(csv_upload("val.csv", wide(scores, truth)))
    set_option(workspace_of(app), "prevalence", "2")
    assert all("2% positive" in text(go_to(app, page)) for page in PAGES)
    wanted = cutline.evaluate(cutline.Predictions(scores, truth), prevalence=0.02).per_label.precision
    assert workspace_of(app).state.decisions.counts.precision == pytest.approx(wanted)


def test_the_training_view_says_what_could_not_be_checked():
    app = go_to(start(csv_upload("val.csv", wide(*multilabel()))), "data")
    upload(app, csv_upload("train.csv", wide(*multilabel(seed=1))), box=2)
    go_to(app, "diagnose").button_group("diagnose-view").set_value("Training")
    outcomes = dict(re.findall(r'<th scope="row">(.*?)</th><td data-outcome="(.*?)"', text(run(app))))
    assert [problem for problem, outcome in outcomes.items() if outcome != "Not checked"] == [
        "Rows of this file that were trained on",
        "Far better results on the training rows",
    ]
    assert "Compared only the scores" in text(app) and "This needs a test file." in text(app)


@pytest.mark.parametrize("typed", ["0.6", "60%", "60"])
def test_a_verdict_limit_takes_a_share_or_a_percentage_and_shows_what_was_understood(typed):
    app = go_to(start(csv_upload("val.csv", wide(*multilabel()))), "diagnose")
    app.text_input[0].set_value(typed)
    assert run(app).text_input[0].value == "60%" and "F1 above 0.6" in text(app)
    app.text_input[0].set_value("40")
    assert run(app).text_input[0].value == "60%" and "cannot be above" in workspace_of(app).error


def test_row_tables_keep_every_digit_of_the_users_numbers():
    frame = wide(*multilabel()).assign(amount=39575.27, small=np.float32(0.1))
    app = go_to(start(csv_upload("val.csv", frame)), "errors")
    app.button_group("rows-as").set_value("Table")
    table = run(app).dataframe[0]
    assert (table.value.amount[0], table.value.small[0]) == (39575.27, 0.1)


def test_a_bad_file_leaves_the_box_and_does_not_block_the_next():
    app = start(("bad.csv", b"a,b\n0.5,x\n", "text/csv"))
    assert "bad.csv" in text(app) and "--" not in text(app) and not app.file_uploader[0].value
    upload(app, csv_upload("val.csv", wide(*multilabel())))
    assert "val.csv" in text(app) and "bad.csv" not in text(app)


def test_picked_labels_and_the_micro_average_are_remembered(folder):
    app = go_to(start(csv_upload("val.csv", wide(*multilabel()))), "curves")
    app.button_group("curves-view").set_value("Several labels")
    run(app)
    app.multiselect[0].set_value(["joy", "fear"])
    run(app)
    app.toggle[0].set_value(True)
    run(app)
    chart = json.loads(go_to(go_to(app, "data"), "curves").get("plotly_chart")[0].proto.spec)
    assert [trace["name"].split(",")[0] for trace in chart["data"] if trace.get("name")] == [
        "joy",
        "fear",
        "micro average",
    ]
