"""Every view of every page, for every task, with Streamlit's AppTest."""

import io
import json
from pathlib import Path

import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

import cutline
from cutline.study import Study
from cutline.tuning.claims import with_claims
from cutline.workspace.board import Board
from cutline.workspace.sliders import Sliders
from made import AWKWARD, multiclass, multilabel, span_rows, wide
from pages.common.navigation import PAGES

ROOT = Path(__file__).parent.parent.parent


def csv(name, frame):
    return name, frame.to_csv(index=False).encode(), "text/csv"


def saved(*arrays, **keywords):
    cutline.save("val.npz", *arrays, **keywords)
    return "val.npz", Path("val.npz").read_bytes(), "application/zip"


FILES = {
    "demo": None,
    "awkward names": lambda: saved(
        *multilabel(labels=len(AWKWARD)), names=AWKWARD, columns={"row": range(200), "score": ["a"] * 200}
    ),
    "many labels": lambda: saved(*multilabel(60, 120, prevalence=0.02)),
    "binary": lambda: saved(*multiclass(labels=2)),
    "raw": lambda: saved(multilabel()[0] * 100, multilabel()[1], kind="raw"),
    "one row": lambda: saved([[0.2, 0.9]], [[0, 0]]),
    "multiclass": lambda: saved(*multiclass()),
    "spans": lambda: ("val.json", json.dumps(span_rows(40)).encode(), "application/json"),
    "tags": lambda: ("out.conll", b"Ann B-PER B-PER\nsat O B-LOC\n\n" * 9, "text/plain"),
    "summary": lambda: ("summary.npz", (ROOT / "tests/samples/summary-v1.npz").read_bytes(), "application/zip"),
}


def run(app):
    app.run()
    assert not app.exception, app.exception[0].stack_trace
    return app


def start(*files):
    app = run(AppTest.from_file(ROOT / "app.py", default_timeout=120))
    return drop(app, *files) if files else app


def drop(app, *files, box=0):
    app.file_uploader[box].set_value(list(files))
    return run(app)


def go(app, page):
    return run(app.switch_page(f"pages/{page}.py"))


def text(app):
    return " ".join(element.proto.body for element in app.get("html"))


def press(app, label):
    next(button for button in app.button if button.label.startswith(label)).click()
    return run(app)


def select(app, label, value):
    next(box for box in app.selectbox if box.label == label).select(value)
    return app


@pytest.mark.parametrize("name", FILES)
def test_every_view_of_every_page_draws(folder, name):
    app = start(FILES[name]()) if FILES[name] else start()
    workspace = app.session_state["workspace"]
    assert workspace.study.title.startswith("Demo") == (name == "demo")
    if name not in ("tags", "one row"):
        press(go(app, "tune"), "Tune")
        assert f"{workspace.tuned.expected['macro']['f1']:.3f} on new rows" in text(app)
        assert workspace.sliders.thresholds.tolist() == list(workspace.tuned.thresholds.values())
    for page in PAGES:
        go(app, page)
        for key, options in [(control.key, control.options) for control in app.button_group]:
            for option in options:
                app.button_group(key).set_value(option)
                assert "cutline-" in text(run(app)) or app.get("plotly_chart")


def test_an_ambiguous_file_asks_in_a_menu_and_the_other_column_can_be_compared():
    scores, truth = multilabel(labels=2)
    app = start(
        csv("oof.csv", pd.DataFrame({"label": truth[:, 0], "xgb_score": scores[:, 1], "lgbm_score": scores[:, 0]}))
    )
    workspace = app.session_state["workspace"]
    assert workspace.study.title.startswith("Demo") and app.selectbox[0].options == ["xgb_score", "lgbm_score"]
    run(select(app, "Choose one", "lgbm_score"))
    assert workspace.data.reading["scores"] == "'lgbm_score'"
    assert "is worse than" in text(run(select(go(app, "compare"), "Or another column of this file", "xgb_score")))


def test_a_guess_can_be_corrected_and_a_wrong_correction_loses_nothing():
    app = go(start(csv("val.csv", wide(*multilabel(), score="score_{}"))), "data")
    workspace = app.session_state["workspace"]
    press(select(app, "Kind of score", "probabilities"), "Read it this way")
    assert "outside 0 to 1" in text(app) and workspace.data.kind == "logits"
    press(select(app, "Kind of score", "raw"), "Read it this way")
    assert workspace.data.kind == "raw"


def test_names_thresholds_and_companions_arrive_by_upload():
    frames = [pd.DataFrame(side) for side in multilabel()]
    names, plain = (
        ("classes.txt", b"a\nb c\n007\nd\n", "text/plain"),
        ("t.json", b'{"a": 0.1, "b c": 0.2, "007": 0.3, "d": 0.5}', "text/plain"),
    )
    app = start(csv("truth.csv", frames[1]), plain, names, csv("scores.csv", frames[0]))
    workspace = app.session_state["workspace"]
    assert (workspace.data.names, workspace.sliders.own.tolist()) == (
        ("a", "b c", "007", "d"),
        [True, True, True, False],
    )
    drop(go(app, "data"), csv("test.csv", wide(*multilabel(90), workspace.data.names)), box=1)
    drop(app, csv("losses.csv", pd.DataFrame({"loss": [0.9, 0.5, 0.2], "val_loss": [0.8, 0.6, 0.9]})), box=3)
    assert workspace.study.test.rows == 90 and workspace.sliders.thresholds[0] == 0.1
    assert "part at step 2" in text(go(app, "diagnose"))
    drop(go(app, "compare"), csv("other.csv", frames[0] + 1))
    assert "is noise" in text(app)


def test_a_floor_in_the_users_terms_lands_on_the_sliders():
    app = go(start(csv("val.csv", wide(*multilabel(2000)))), "tune")
    press(run(select(app, "What matters most?", "A miss is costly, as with fraud or a diagnosis")), "Tune")
    assert (app.session_state["workspace"].evaluation().per_label.recall > 0.95).all()


def test_an_export_keeps_the_tuners_claims_only_for_unmoved_labels():
    predictions = cutline.Predictions(*multilabel())
    data, tuned = predictions._dataset, cutline.tune(predictions)
    sliders = Sliders.of(data, tuned)
    assert with_claims(sliders.on(data), tuned) == tuned
    sliders = sliders.with_own(1, 0.9, data.scale.cuts(0.9))
    moved = cutline.Thresholds.load(io.StringIO(json.dumps(with_claims(sliders.on(data), tuned).to_dict())))
    assert (
        list(moved.expected) == ["labels"]
        and "label_1" not in moved.expected["labels"]
        and moved.thresholds["label_1"] == 0.9
    )


def test_what_is_sent_to_the_browser_grows_with_neither_rows_nor_labels():
    def size(rows, labels):
        data = cutline.Predictions(*multilabel(rows, labels))._dataset
        return len(json.dumps(Board(Study("", data)).payload(Sliders.at(data, 0.5), list(range(20)), [None] * labels)))

    assert max(size(100_000, 20), size(1000, 2000)) < 1.5 * size(1000, 20)
