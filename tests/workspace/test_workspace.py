"""The workspace, with no browser: what it keeps, and which estimates it shows."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

import cutline
from cutline.data.population import Population
from cutline.measures.curves import curve
from cutline.messages import Message, Option
from cutline.reading.source import Source
from cutline.render.charts import bars, curves, heatmaps, style
from cutline.render.report import report_page
from cutline.rule.read_options import ReadOptions
from cutline.tuning.goals import PLAIN_OBJECTIVES
from cutline.workspace.browser_storage import BrowserStorage, SavedWork
from cutline.workspace.files import InputFiles, OpenFiles
from cutline.workspace.outcome import outcome_in_words, outcome_of
from cutline.workspace.pending import PendingUploads
from cutline.workspace.wording import error_sentence, for_a_page
from cutline.workspace.workspace import Workspace
from made import NAMES, multiclass, multilabel, wide


def csv(name, frame):
    return Source(name, frame.to_csv(index=False).encode())


def npz(name, scores, truth):
    file = io.BytesIO()
    np.savez(file, logits=scores, labels=truth)
    return Source(name, file.getvalue())


def opened(*sources, **options):
    return Workspace(OpenFiles.read(InputFiles(sources, ReadOptions(**options))))


def exported(workspace):
    return Source("thresholds.json", workspace.thresholds_text().encode())


def status_text(workspace):
    return outcome_of(workspace.state).error or outcome_in_words(workspace.state)


def thresholds(workspace):
    return workspace.state.decisions.thresholds.tolist()


def report(workspace):
    return report_page(workspace.state.study, workspace.state.current_tuning, False)


def two_models(seed):
    scores, truth = multilabel(400, 2, seed)
    return pd.DataFrame({"label": truth[:, 0], "xgb_score": scores[:, 1], "lgbm_score": scores[:, 0]})


VALIDATION = csv("val.csv", wide(*multilabel(400)))
NAMES_FILE = Source("names.txt", "\n".join(NAMES).encode())


def test_an_action_is_done_once_however_often_it_is_sent_and_never_on_other_data():
    workspace = opened(VALIDATION)
    message = {
        "client": "a",
        "data_id": workspace.data_id,
        "actions": [[1, "set", 0, 0.2], [2, "set", 0, 0.3], [3, "undo"]],
    }
    for _ in range(2):
        workspace.receive(message)
    assert thresholds(workspace)[0] == 0.2 and workspace.payload()["acknowledged"] == {"a": 3}
    workspace.open([npz("other.npz", *multilabel())])
    workspace.receive({**message, "actions": [[4, "set", 0, 0.9]]})
    assert thresholds(workspace)[0] == 0.5


def test_a_goal_with_a_typing_error_is_kept_and_stops_the_tuner():
    workspace = opened(VALIDATION)
    workspace.receive(
        {"client": "a", "data_id": workspace.data_id, "actions": [[1, "goal-of", 2, "recal>=0.9"], [2, "tune"]]}
    )
    assert workspace.state.tuned is None and status_text(workspace).startswith("'joy': 'recal>=90%' is not a goal")
    assert workspace.payload()["rows"][2]["goal"]["text"] == "recal>=90%"


def test_names_keep_the_companions_the_thresholds_and_the_estimates():
    workspace = opened(npz("val.npz", *multilabel(400)))
    workspace.add_companion("test", [npz("test.npz", *multilabel(seed=1))])
    workspace.tune()
    before = thresholds(workspace), status_text(workspace)
    workspace.open([NAMES_FILE])
    assert list(workspace.state.data.names) == list(workspace.state.study.test.names) == NAMES
    assert (thresholds(workspace), status_text(workspace)) == before


def test_thresholds_that_cannot_follow_a_correction_are_named_and_come_back_with_undo():
    workspace = opened(VALIDATION)
    workspace.set_threshold(1, 0.2)
    workspace.read_again(ReadOptions(scores_are="raw"))
    assert workspace.notice.is_warning and "thresholds would now mean something else" in workspace.notice.text
    workspace.undo()
    assert workspace.state.data.kind == "logits" and thresholds(workspace)[1] == 0.2


def test_the_test_file_follows_a_corrected_score_column():
    test = two_models(1)
    workspace = opened(csv("val.csv", two_models(0)), column="xgb_score")
    workspace.add_companion("test", [csv("test.csv", test)])
    workspace.read_again(ReadOptions(column="lgbm_score"))
    assert workspace.test_decisions().counts.f1[0] == pytest.approx(f1_score(test.label, test.lgbm_score > 0))


def test_the_main_files_answer_is_not_forced_on_a_test_file_without_that_column():
    workspace = opened(csv("val.csv", two_models(0)), column="lgbm_score")
    workspace.add_companion(
        "test", [csv("test.csv", two_models(1)[["label", "lgbm_score"]].rename(columns={"lgbm_score": "score"}))]
    )
    assert workspace.state.study.test.reading.scores == "'score'"


def test_a_test_file_without_the_amounts_gives_no_cost():
    workspace = opened(csv("val.csv", wide(*multilabel()).assign(eur=30)))
    workspace.add_companion("test", [csv("test.csv", wide(*multilabel(seed=1)))])
    workspace.set_population(Population(amount="eur"))
    assert len(workspace.payload()["sides"]) == 1 and "lacks the amounts" in workspace.test_file_problem()


def test_the_open_rows_are_refused_as_their_own_test_file():
    workspace = opened(VALIDATION)
    with pytest.raises(cutline.InputError, match="the same rows that are open"):
        workspace.add_companion("test", [csv("copy.csv", wide(*multilabel(400))[::-1])])


def test_a_file_answers_the_question_that_its_data_would_ask():
    source, workspace = csv("val.csv", two_models(0)), opened(VALIDATION)
    first = opened(source, column="lgbm_score")
    first.tune()
    workspace.open([exported(first), source])
    assert workspace.state.data.reading.scores == "'lgbm_score'" and status_text(workspace) == status_text(first)


def test_a_file_from_python_brings_its_goals_locks_and_names():
    scores, truth = multilabel(400)
    goals = {"*": "f2", "joy": "recall>=0.9", "fear": "fixed:0.3"}
    chosen = cutline.tune(cutline.Predictions(scores, truth, names=NAMES), goals, confidence=0.8)
    workspace = opened(npz("val.npz", scores, truth))
    workspace.open([Source("thresholds.json", json.dumps(chosen.to_dict()).encode())])
    settings = workspace.state.settings
    assert (settings.goal, settings.own_goals, settings.confidence) == ("f2", {2: "recall>=0.9"}, 0.8)
    assert workspace.state.sliders.locked.tolist() == [False, True, False, False]
    workspace.tune()
    assert workspace.thresholds().thresholds == chosen.thresholds


def test_a_damaged_record_of_goals_is_refused_and_nothing_is_lost():
    workspace = opened(VALIDATION)
    workspace.set_threshold(0, 0.2)
    document = workspace.thresholds().to_dict()
    document["tuning"]["workspace"]["own_goals"] = 7
    with pytest.raises(cutline.InputError, match=r"t\.json: its record of goals and locks is damaged"):
        workspace.open([Source("t.json", json.dumps(document).encode())])
    assert thresholds(workspace)[0] == 0.2


@pytest.mark.slow
def test_thresholds_over_another_models_scores_have_no_estimates():
    first, other = opened(VALIDATION), opened(csv("other.csv", wide(*multilabel(400, separation=1))))
    first.tune()
    other.open([exported(first)])
    assert thresholds(other) == thresholds(first) and "tuned with other scores" in status_text(other)
    assert not other.thresholds().expected and f"{first.thresholds().expected['macro']['f1']:.3f} (" not in report(
        other
    )


def test_other_weights_end_the_estimates_and_the_old_ones_bring_them_back():
    workspace = opened(VALIDATION)
    workspace.tune()
    workspace.set_population(Population(prevalence=0.01))
    assert not workspace.thresholds().expected
    workspace.set_population(Population())
    assert "macro" in workspace.thresholds().expected


@pytest.mark.slow
def test_a_move_after_tuning_ends_only_that_labels_estimates():
    workspace = opened(VALIDATION)
    workspace.set_goal_of(2, "precision>=0.9999")
    workspace.change_settings(confidence=0.9)
    workspace.tune()
    workspace.set_threshold(0, 0.9)
    chosen = workspace.thresholds()
    assert list(chosen.expected) == ["labels"] and list(chosen.expected["labels"]) == NAMES[1:]
    assert list(chosen.unmet) == ["joy"] and "goal-unmet" in [finding["code"] for finding in chosen.findings]
    assert "the 2 labels that are as tuned and meet" in status_text(workspace) and "precision&gt;=0.9999" in report(
        workspace
    )


def test_a_guarantee_that_is_asked_for_after_tuning_asks_for_another_tuning():
    workspace = opened(VALIDATION)
    workspace.change_settings(goal="recall>=0.8", confidence=None)
    workspace.tune()
    assert "Press Tune" not in status_text(workspace)
    workspace.change_settings(confidence=0.9)
    assert "Press Tune" in status_text(workspace)


def test_a_constraint_on_weighted_rows_is_tuned_with_no_guarantee():
    workspace = opened(csv("val.csv", wide(*multilabel(400)).assign(w=[1, 3] * 200)))
    workspace.change_settings(goal="recall>=0.8", confidence=0.9)
    assert workspace.state.confidence == 0.9
    workspace.set_population(Population("w"))
    workspace.tune()
    assert workspace.thresholds().to_dict()["tuning"]["confidence"] is None and "Press Tune" not in status_text(
        workspace
    )


def test_the_remaining_estimate_is_in_the_goals_own_metric():
    workspace = opened(VALIDATION)
    workspace.change_settings(goal="cost:fp=1,fn=5")
    workspace.tune()
    workspace.set_threshold(0, 0.9)
    cost = sum(label["cost"] for label in workspace.thresholds().expected["labels"].values())
    assert f"Cost per row {cost:.3f}. For the 3 labels that are as tuned." in status_text(workspace)


@pytest.mark.parametrize("rule", [{"review": "recall>=0.95"}, {"by": "site"}, {"review": "flagged<=5%", "by": "site"}])
@pytest.mark.slow
def test_review_and_slices_are_tuned_as_python_tunes_them(rule):
    scores, truth = multilabel(400)
    site = ["north", "south"] * 200
    workspace = opened(csv("val.csv", wide(scores, truth).assign(site=site)))
    workspace.change_settings(goal="precision>=0.9", confidence=None)
    workspace.set_review(rule.get("review"))
    workspace.slice_by(rule.get("by"))
    workspace.tune()
    wanted = cutline.tune(
        cutline.Predictions(scores, truth, names=NAMES, columns={"site": site}), "precision>=0.9", **rule
    )
    assert np.array_equal(workspace.thresholds().rule.cuts, wanted.rule.cuts)
    assert workspace.thresholds().expected == wanted.expected


def test_a_threshold_locked_at_its_best_f1_is_not_expected_on_new_rows():
    workspace = opened(VALIDATION)
    workspace.move_to_best_f1(range(4))
    best = thresholds(workspace)
    for label in range(4):
        workspace.set_lock(label, True)
    with pytest.raises(cutline.InputError, match="every label is locked"):
        workspace.tune()
    workspace.set_lock(3, False)
    workspace.tune()
    assert thresholds(workspace)[:3] == best[:3]
    assert list(workspace.thresholds().expected) == ["labels"] and list(workspace.thresholds().expected["labels"]) == [
        "surprise"
    ]


def click_on_the_curve(workspace, label, recall):
    ranking = workspace.state.data.curve_ranking
    points = curve(ranking.micro if label < 0 else ranking[label])
    workspace.move_to_point(label, points.cuts[np.argmin(abs(points.counts.recall - recall))])
    return workspace.notice and workspace.notice.text


def test_a_click_that_cannot_land_on_its_point_says_why():
    workspace = opened(VALIDATION)
    for label, threshold in ((curves.MICRO, 0.6), (0, 0.3)):
        assert click_on_the_curve(workspace, label, threshold).startswith("Moved the ")
        assert workspace.notice.can_be_undone and not workspace.notice.is_warning
    assert "1 of the labels keep a custom threshold" in click_on_the_curve(workspace, curves.MICRO, 0.9)
    assert "top class" in click_on_the_curve(opened(npz("val.npz", *multiclass())), 0, 0.99)


def test_a_charts_table_holds_the_labels_that_it_does_not_draw():
    decisions = opened(npz("val.npz", *multilabel(50, 500))).state.decisions
    data, counts, drawn = decisions.dataset, decisions.counts, np.arange(20)
    assert len(bars.rate_bars(data.names, counts, drawn).table) == 500
    assert heatmaps.two_by_twos(data, counts, drawn, False).table.tp.tolist() == counts.tp.tolist()


def test_the_cell_of_tokens_outside_every_entity_lists_its_rows():
    decisions = opened(Source("out.conll", b"Ann B-PER B-PER\nsat O O\n\nBob B-PER B-PER\n\n")).state.decisions
    assert decisions.rows_in_cell(1, 1, tokens=True).tolist() == [0]


def test_losses_are_not_drawn_as_gains_and_zero_is_in_view():
    table = pd.DataFrame(
        {"label": [*"abc"], "f1": [0.2, 0.1, -0.2], "f1_low": [0.1, -0.1, -0.3], "f1_high": [0.3, 0.2, -0.1]}
    )
    figure = bars.intervals("", table, "label", "f1", "", gain=1).figure
    colours = {trace.hovertext[0]: trace.marker.color for trace in figure.data}
    assert (
        colours == {"a": bars.GAIN, "b": style.NEGATIVE, "c": bars.LOSS} and figure.layout.xaxis.rangemode == "tozero"
    )


def test_long_names_that_begin_alike_stay_apart_in_charts():
    names = [f"Diseases of the circulatory system, chapter {index}" for index in range(9)]
    assert len(set(style.as_texts(names, 26))) == 9


@pytest.mark.parametrize(
    ("option", "spelled"),
    [
        (Option("scores_are", "logits"), "“Kind of score” to logits"),
        (Option("column"), "“Score column”"),
        (Option("shared", True), "“One threshold for all labels”"),
        (Option("like"), "the command-line option --like"),
    ],
)
def test_a_page_spells_an_option_as_its_field(option, spelled):
    assert for_a_page(Message("Set ", option, ".")) == f"Set {spelled}."


def test_a_name_that_looks_like_a_flag_is_shown_as_it_is():
    assert error_sentence(cutline.InputError("no column is called '--task'.")) == "No column is called '--task'."


def test_an_error_from_reading_a_file_names_its_field():
    workspace = opened(VALIDATION)
    with pytest.raises(cutline.InputError) as refusal:
        workspace.read_again(ReadOptions(scores_are="probabilities"))
    assert "“Kind of score”" in error_sentence(refusal.value) and "--" not in error_sentence(refusal.value)


@pytest.mark.parametrize("metric", PLAIN_OBJECTIVES, ids=lambda metric: metric.key)
def test_every_objective_in_the_metric_table_is_in_the_menu_and_on_the_sliders(metric):
    workspace = opened(VALIDATION)
    form = next(form for form in workspace.payload()["menus"]["common"] if metric.title in form["title"])
    workspace.change_settings(goal=form["template"])
    payload = workspace.payload()
    assert payload["measures"][payload["lead"]]["formula"] == metric.key
    sum_over_labels = payload["sides"][0]["levels"][0]["now"][6 + payload["lead"]]
    assert sum_over_labels == pytest.approx(metric.of(workspace.state.decisions.counts).sum())


def test_scores_and_truth_can_be_dropped_one_after_the_other():
    workspace, tray = opened(VALIDATION), PendingUploads()
    for name, values in zip(("scores.csv", "truth.csv"), multilabel(77), strict=True):
        tray.drop([csv(name, pd.DataFrame(values, columns=NAMES))], workspace.open)
    assert tray.refusal is None and workspace.state.data.rows == 77


def test_thresholds_that_are_dropped_before_their_data_wait_for_it():
    first, workspace, tray = opened(VALIDATION), opened(npz("demo.npz", *multiclass(labels=7))), PendingUploads()
    first.set_threshold(1, 0.2)
    for source in (exported(first), VALIDATION):
        tray.drop([source], workspace.open)
    assert thresholds(workspace) == thresholds(first)


def test_the_browser_keeps_corrected_work_under_the_files_first_reading_and_no_row():
    frame = two_models(0).drop(columns="xgb_score").assign(text="a private note")
    before = BrowserStorage(opened(csv("val.csv", frame)))
    assert before.request()["memo"] is None
    before.workspace.read_again(ReadOptions(positive="0"))
    before.workspace.change_settings(goal="f2")
    before.workspace.tune()
    stored, tuning = before.request(), before.tuning_text()
    assert "private" not in stored["memo"] + tuning

    after = BrowserStorage(opened(csv("val.csv", frame)))
    assert after.request()["fingerprints"] == stored["fingerprints"][:1]
    after.receive(after.workspace.data_id, SavedWork(stored["fingerprints"][0], stored["memo"], tuning))
    after.workspace.set_threshold(0, 0.9)
    assert after.request()["memo"] is None
    after.accept_offer()
    assert after.workspace.thresholds() == before.workspace.thresholds() and after.offer is None


@pytest.mark.slow
def test_what_is_sent_to_the_browser_grows_with_neither_rows_nor_labels():
    def size(rows, labels):
        return len(json.dumps(opened(npz("val.npz", *multilabel(rows, labels))).payload()))

    assert max(size(50_000, 40), size(1000, 2000)) < 1.5 * size(1000, 40)
