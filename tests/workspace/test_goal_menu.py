"""Goals, rates and options as they are typed on a page."""

from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cutline
from cutline.api.predictions import dataset_of
from cutline.diagnosis.study import Study
from cutline.tuning.goals import parse_goal
from cutline.workspace.files import OpenFiles
from cutline.workspace.goal_menu import REVIEW_MENU, chosen_goal, common_menu, goal_from_a_page, goal_in_words
from cutline.workspace.options import set_option
from cutline.workspace.rates import percent_text, read_rate
from cutline.workspace.workspace import Workspace
from made import multilabel

COLUMNS = {"site": ["north", "south"] * 300, "w": [1, 2, 3] * 200, " patient ": list(range(100)) * 6}
VALIDATION = cutline.Predictions(*multilabel(600), kind="logits", columns=COLUMNS)


def new_workspace():
    return Workspace(OpenFiles(Study("val", dataset_of(VALIDATION))))


@given(st.integers(101, 10_000))
def test_a_share_a_percentage_and_a_bare_number_above_one_mean_the_same(hundredths):
    percent = Decimal(hundredths) / 100
    spellings = [f"{percent / 100}", f"{percent}%", f" {percent} % ", f"{percent}", f"{percent}".replace(".", ",")]
    assert set(map(read_rate, spellings)) == {hundredths / 10_000}
    assert read_rate(percent_text(hundredths / 10_000)) == hundredths / 10_000
    for typed in spellings:
        assert parse_goal(goal_from_a_page(f"precision>={typed}")).constraints[0].bound == hundredths / 10_000


@pytest.mark.parametrize("text", ["", "101", "-0.1", "ninety", "0.9.1", "nan", "90%%"])
def test_what_is_not_a_rate_is_refused(text):
    with pytest.raises(cutline.InputError, match="is not a rate"):
        read_rate(text)


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("precision>=1", "precision of at least 100%"),
        ("fpr <= 0.5%", "false-positive rate of at most 0.5%"),
        (
            "f2 and Recall at least 80 and flagged≤5",
            "the best F2 and recall of at least 80% and flagged share of at most 5%",
        ),
        ("cost:fp=1,fn=20", "the lowest cost"),
        ("fixed:3", "a fixed threshold of 3"),
    ],
)
def test_a_typed_goal_is_said_back_in_words(typed, words):
    assert goal_in_words(goal_from_a_page(typed)) == words


def test_every_entry_of_a_menu_is_found_again_from_its_goal():
    for menu in (common_menu(dataset_of(VALIDATION)), REVIEW_MENU):
        for form in menu:
            shown = chosen_goal(form.example, menu)
            assert (shown["form"], shown["number"]) == (form.template, form.default)
    assert chosen_goal("recall>=0.805", REVIEW_MENU)["number"] == "80.5%"
    assert chosen_goal("recall>=0.8 and flagged<=0.5", REVIEW_MENU)["form"] is None


@pytest.mark.parametrize(
    ("name", "typed", "value"),
    [
        ("confidence", "80", 0.8),
        ("prevalence", "2", 0.02),
        ("review", "flagged<=5", "flagged<=5%"),
        ("by", "site", "site"),
        ("weight", "w", "w"),
        ("groups", " patient ", " patient "),
        ("shared", True, True),
        ("method", True, "exact"),
        ("seed", "7", 7),
    ],
)
@pytest.mark.slow
def test_each_option_tunes_as_the_same_argument_does_in_python(name, typed, value):
    workspace = new_workspace()
    workspace.change_settings(goal="precision>=70%")
    set_option(workspace, name, typed)
    workspace.tune()
    wanted = cutline.tune(VALIDATION, "precision>=70%", **{name: value})
    assert workspace.thresholds().thresholds == wanted.thresholds and workspace.thresholds().expected == wanted.expected
    in_use = [field["name"] for field in workspace.payload()["options"] if field["isSet"]]
    assert in_use == ([] if name == "confidence" else [name])
    set_option(workspace, name, "")
    assert not any(field["isSet"] for field in workspace.payload()["options"]) and workspace.state.confidence is None


def test_tune_does_not_run_behind_a_refusal_that_the_user_has_not_seen():
    workspace, actions = new_workspace(), [[1, "option", "weight", "site"], [2, "choose", 1], [3, "tune"]]
    for sent in (actions[:1], actions[:2], actions):  # Each message repeats what the browser has not seen answered.
        workspace.receive({"client": "a", "data_id": workspace.data_id, "actions": sent})
    assert workspace.state.tuned is None and workspace.refusal.startswith("Nothing was tuned.")
    workspace.receive({"client": "a", "data_id": workspace.data_id, "actions": [[4, "tune"]]})
    assert workspace.state.tuned is not None and workspace.refusal is None


def test_a_goal_that_one_lucky_flag_meets_is_not_shown_as_safe():
    scores, truth = multilabel(2000, 2, separation=4)
    scores[:, 1] = np.random.default_rng(0).normal(size=2000)
    scores[truth[:, 1].argmax(), 1] = 3.7
    scores[truth[:, 1].argmin(), 1] = 3.6
    workspace = Workspace(OpenFiles(Study("val", dataset_of(cutline.Predictions(scores, truth, names=["a", "b"])))))
    workspace.change_settings(goal="precision>=90%")
    workspace.tune()
    payload = workspace.payload()
    assert [bool(row["shortfall"]) for row in payload["rows"]] == [False, True]
    assert payload["outcome"]["warning"].startswith("'b' will likely miss the goal on new data")


@pytest.mark.parametrize(("name", "typed"), [("confidence", "1"), ("prevalence", "0"), ("seed", "-1")])
def test_an_impossible_option_is_refused_and_changes_nothing(name, typed):
    workspace = new_workspace()
    with pytest.raises(cutline.InputError, match="“"):
        set_option(workspace, name, typed)
    assert not workspace.history.done
