import json
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

import cutline
from made import AWKWARD, NAMES, multiclass, multilabel, span_rows

LOGITS, TRUTH = multilabel(600, len(AWKWARD))
SITES = np.array(["<i>north", "south"])[np.arange(600) % 2]
VAL = cutline.Predictions(LOGITS, TRUTH, names=AWKWARD, kind="logits", columns={"site": SITES})
CHOSEN = cutline.tune(VAL)
WEAKER = cutline.Predictions(multilabel(600, len(AWKWARD), separation=1)[0], TRUTH, names=AWKWARD, kind="logits")


class Shown(HTMLParser):
    """The tags and the pieces of text that a browser would find."""

    def __init__(self, result):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(result._repr_html_())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture
def spans(tmp_path):
    pd.DataFrame(span_rows()).to_json(tmp_path / "spans.jsonl", orient="records", lines=True)
    return cutline.load(tmp_path / "spans.jsonl")


@pytest.mark.parametrize(
    "result",
    [
        lambda: CHOSEN,
        lambda: cutline.tune(VAL, "precision>=0.9", review="recall>=0.95", by="site"),
        lambda: cutline.show(VAL, 0.3).thresholds,
        lambda: cutline.evaluate(VAL, CHOSEN, by="site", intervals=True),
        lambda: cutline.check(VAL, cutline.tune(VAL, "recall>=0.8"), "f1>=0.99", by="site"),
        lambda: cutline.check(LOGITS, cutline.tune(VAL, "flagged<=20%")),
        lambda: cutline.check(LOGITS, CHOSEN),
        lambda: cutline.compare({"<i>old": WEAKER, "<i>new": VAL}),
    ],
)
@pytest.mark.slow
def test_results_show_as_tables_in_which_names_stay_text(result):
    shown = Shown(result())
    assert "table" in shown.tags and not shown.tags & {"img", "i", "script"}
    assert all(any(name in text for text in shown.texts) for name in AWKWARD)


def test_the_tables_hold_the_metrics_of_the_result():
    texts = Shown(cutline.evaluate(VAL)).texts
    assert all(f"{value:.3f}" in texts for value in f1_score(TRUTH, LOGITS > 0, average=None))
    assert all(repr(threshold) in Shown(CHOSEN).texts for threshold in CHOSEN.thresholds.values())
    verdicts = [Shown(cutline.check(VAL, CHOSEN, f"macro-f1>={bound}")).texts[-1] for bound in (0.1, 0.99)]
    assert verdicts == ["Passed.", "Failed."]


def test_a_long_table_says_that_it_is_cut_short():
    texts = Shown(cutline.evaluate(cutline.Predictions(*multilabel(labels=100)))).texts
    assert "label_59" in texts and "label_60" not in texts and any("60 rows of 100" in text for text in texts)


@pytest.mark.slow
def test_a_report_shows_as_its_page_and_is_still_text():
    page = cutline.report(VAL, CHOSEN)
    assert page.startswith("<!doctype html>") and Shown(page).tags == {"iframe"}


@pytest.mark.parametrize("name", ["bars", "precision-recall", "roc", "threshold", "counts", "confusion"])
@pytest.mark.slow
def test_every_task_gives_its_charts(name, spans):
    classes = cutline.Predictions(*multiclass(), names=NAMES)
    for predictions in (VAL, classes, cutline.Predictions(LOGITS[:, 0], TRUTH[:, 0]), *[spans] * (name != "roc")):
        result = cutline.evaluate(predictions)
        assert result.chart(name).data and "<b>x" not in json.dumps(json.loads(result.chart(name).to_json()))
        assert name == "confusion" or result.chart(name, predictions.names[0]).data


def test_charts_draw_the_results_figures():
    def dots(figure):
        return sorted(x for trace in figure.data for x in trace.x)

    assert dots(CHOSEN.chart()) == sorted(label["f1"] for label in CHOSEN.expected["labels"].values())
    comparison = cutline.compare([WEAKER, VAL])
    differences = [label["goal"]["difference"] for label in comparison.to_dict()["differences"][0]["labels"]]
    assert dots(comparison.chart()) == sorted(differences)
    row = cutline.evaluate(VAL).per_label.loc["NA"]
    marker = cutline.evaluate(VAL).chart("precision-recall", "NA").data[-1]
    assert (*marker.x, *marker.y) == (row.recall, row.precision)


def test_a_chart_that_there_is_not_is_refused(spans):
    calls = [
        lambda: cutline.evaluate(VAL).chart("pie"),
        lambda: cutline.evaluate(VAL).chart("roc", "no such label"),
        lambda: cutline.evaluate(spans).chart("roc"),
        lambda: cutline.show(VAL).thresholds.chart(),
        lambda: cutline.compare([WEAKER, VAL]).chart("model 1"),
    ]
    for call in calls:
        with pytest.raises(cutline.InputError):
            call()


def test_the_widget_starts_at_what_it_is_given_with_its_claims(spans):
    sliced = cutline.tune(VAL, "precision>=0.9", review="recall>=0.95", by="site")
    shown = cutline.show(VAL, sliced).thresholds
    assert shown.expected == sliced.expected
    for decide in ("apply", "for_review"):
        assert (getattr(shown, decide)(LOGITS, by=SITES) == getattr(sliced, decide)(LOGITS, by=SITES)).all()
    assert cutline.show(spans, {"ORG": 0.2}).thresholds.thresholds == {"ORG": 0.2, "PER": 0.5}
    tags = cutline.Predictions([["B-PER", "O"]], [["B-PER", "B-ORG"]])
    assert json.loads(cutline.show(tags)._board)["scored"] is False


def test_the_widget_asks_what_scores_are_if_they_cannot_be_what_was_tuned_on():
    probabilities = 1 / (1 + np.exp(-LOGITS))
    with pytest.raises(cutline.InputError, match='kind="probabilities"'):
        cutline.show(cutline.Predictions(probabilities, TRUTH, names=AWKWARD), CHOSEN)
    stated = cutline.Predictions(probabilities, TRUTH, names=AWKWARD, kind="probabilities")
    assert (cutline.show(stated, CHOSEN).thresholds.apply(probabilities) == CHOSEN.apply(LOGITS)).all()


def test_the_widget_warns_of_a_broken_file():
    shuffled = cutline.Predictions(np.roll(LOGITS, 1, axis=1), TRUTH, names=AWKWARD, kind="logits")
    assert (
        json.loads(cutline.show(shuffled)._board)["warnings"] and not json.loads(cutline.show(VAL)._board)["warnings"]
    )
