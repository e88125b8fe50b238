"""All labels together in the dashboard: the goal's scope, its estimates, the trade-off and the tables of rows."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import cutline
from app_testing import csv_upload, go_to, run, start, text, workspace_of
from browsing import choose_goal, click_chart, on_screen, open_page, settle, upload
from cutline.data.population import Population
from cutline.errors import InputError
from cutline.workspace.goal_menu import common_menu, goal_in_scope, goal_in_words, label_menu
from cutline.workspace.outcome import MOVED, outcome_of
from joint_cases import router, routes, tagger, tags, value_of
from made import wide

SCORES, TRUTH = tagger(1500)
NAMES = ["insult", "spam", "threat", "scam"]
WEIGHTS = np.arange(len(SCORES)) % 3 + 0.5
DATA = tags(SCORES, TRUTH, names=NAMES, columns={"w": WEIGHTS, "site": np.arange(len(SCORES)) % 2})
ROUTER_SCORES, CLASSES = router(1500)
ROUTER = routes(ROUTER_SCORES, CLASSES)


def workspace_for(data=DATA, goal=None, **settings):
    workspace = cutline.show(data)._workspace
    if goal:
        workspace.change_settings(goal=goal, **settings)
        workspace.tune()
    return workspace


@pytest.mark.parametrize(
    ("each", "together"),
    [
        ("fpr<=2%", "any-fpr<=2%"),
        ("precision>=80%", "micro-precision>=80%"),
        ("flagged<=3%", "any-flagged<=3%"),
        ("f2 and fpr<=5%", "any-f2 and any-fpr<=5%"),
    ],
)
def test_changing_the_scope_keeps_the_bound(each, together):
    data = workspace_for().state.data
    assert (goal_in_scope(data, each, "all"), goal_in_scope(data, together, "each")) == (together, each)
    assert goal_in_scope(data, together, "all") == together


def test_a_goal_with_no_counterpart_becomes_the_first_of_the_menu():
    tagging, routing = workspace_for().state.data, workspace_for(ROUTER).state.data
    assert [goal_in_scope(tagging, goal, "all") for goal in ("f1", "cost:fp=1,fn=5", "typo")] == ["any-fpr<=1%"] * 3
    assert goal_in_scope(routing, "fpr<=1%", "all") == "micro-precision>=95%"
    assert goal_in_scope(routing, "coverage>=80%", "each") == "f1"


@pytest.mark.slow
@pytest.mark.parametrize("data", [DATA, ROUTER])
def test_every_joint_entry_of_the_menu_can_be_tuned_and_has_an_estimate(data):
    dataset = workspace_for(data).state.data
    forms = [form for form in common_menu(dataset) if form.scope == "all"]
    assert len(forms) >= 3 and all(form.scope == "each" for form in label_menu(dataset))
    for form in forms:
        workspace = workspace_for(data, form.example)
        assert workspace.thresholds().thresholds == cutline.tune(data, form.example).thresholds
        assert outcome_of(workspace.state).estimates and "_" not in goal_in_words(form.example)


def test_the_tiles_of_a_guardrail_count_whole_rows():
    workspace = workspace_for(goal="any-fpr<=5%")
    flags = workspace.thresholds().apply(SCORES)
    shown = {tile["title"]: tile["counted"][0] for tile in workspace.payload()["tiles"]}
    keys = {"Harmless blocked": "fpr", "Harmful caught": "recall", "Rows flagged": "flagged"}
    assert shown == pytest.approx({title: value_of(f"any-{key}", flags, TRUTH) for title, key in keys.items()})


def test_moving_any_label_ends_the_joint_estimate_and_its_guarantee():
    workspace = workspace_for(goal="any-fpr<=5%", confidence=0.9, own_goals={2: "f1"})
    assert [each.title for each in outcome_of(workspace.state).estimates] == [
        "Harmless blocked",
        "Harmful caught",
    ]
    assert "promise" in [finding["code"] for finding in workspace.thresholds().findings]
    workspace.set_threshold(2, 0.01)
    outcome, exported = outcome_of(workspace.state), workspace.thresholds()
    assert (outcome.estimates, outcome.caption) == ([], MOVED)
    assert "goal" not in exported.expected and "promise" not in [finding["code"] for finding in exported.findings]
    assert not cutline.check(DATA, exported).passed


def test_a_locked_label_stays_and_counts_toward_the_goal():
    workspace = workspace_for()
    workspace.set_threshold(0, 0.6)
    workspace.set_lock(0, True)
    workspace.change_settings(goal="any-fpr<=5%")
    workspace.tune()
    chosen = workspace.thresholds()
    assert chosen.thresholds["insult"] == 0.6 and 0.03 < value_of("any-fpr", chosen.apply(SCORES), TRUTH) <= 0.05
    assert "locked threshold" in outcome_of(workspace.state).caption


def test_a_guarantee_that_most_labels_miss_offers_the_joint_one():
    scores, truth = tagger(1500, 12)
    workspace = workspace_for(tags(scores, truth), "precision>=90%", confidence=0.9)
    unmet = outcome_of(workspace.state).unmet
    assert len(unmet.labels) > 6 and unmet.ways_out[0].title == "Guarantee it for all labels together"
    workspace.take_way_out(unmet.ways_out[0].key)
    assert (workspace.state.settings.goal, workspace.state.confidence) == ("micro-precision>=90%", 0.9)
    assert outcome_of(workspace.state).unmet is None


def test_an_unmet_joint_goal_is_said_once_and_lists_no_label():
    workspace = workspace_for(goal="any-fpr<=0.01%", confidence=0.9)
    unmet = outcome_of(workspace.state).unmet
    assert unmet.sentence.startswith("No thresholds meet any-fpr<=0.01% with 90% confidence") and unmet.labels == []
    workspace.take_way_out(*(way.key for way in unmet.ways_out))
    assert outcome_of(workspace.state).unmet is None


@pytest.mark.parametrize(
    ("data", "scores", "truth", "goal"),
    [(DATA, SCORES, TRUTH, None), (DATA, SCORES, TRUTH, "micro-recall>=80%"), (ROUTER, ROUTER_SCORES, CLASSES, None)],
)
def test_a_click_on_the_trade_off_gives_exactly_the_point_that_was_clicked(data, scores, truth, goal):
    workspace = workspace_for(data, goal)
    workspace.set_lock(1, True)
    locked, trade_off = workspace.thresholds().labels[1].threshold, workspace.trade_off()
    for place in np.linspace(0, len(trade_off.steps) - 1, 7).astype(int):
        workspace.move_together(trade_off.steps[place])
        chosen = workspace.thresholds()
        assert workspace.trade_off() is trade_off and chosen.labels[1].threshold == locked
        for metric in (trade_off.x, trade_off.y):
            drawn = metric.of(trade_off.counts(metric))[place]
            assert value_of(metric.key, chosen.apply(scores), truth) == pytest.approx(drawn)


def test_the_trade_off_says_why_it_cannot_move_anything():
    workspace = workspace_for()
    with pytest.raises(InputError, match="no longer on the curve"):
        workspace.move_together(10**6)
    workspace.slice_by("site")
    with pytest.raises(InputError, match="differ by slice"):
        workspace.trade_off()
    workspace.undo()
    workspace.change_settings(own_goals=dict.fromkeys(range(4), "f1"))
    with pytest.raises(InputError, match="every label is locked or has a goal of its own"):
        workspace.trade_off()


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_what_a_label_alone_adds_is_what_switching_it_off_loses(weights):
    workspace = workspace_for()
    workspace.set_population(Population(weight=None if weights is None else "w"))
    whole_rows, flags, harmful = workspace.evaluation().whole_rows, SCORES > 0, TRUTH.any(axis=1)
    weights = np.ones(len(SCORES)) if weights is None else weights
    lost = [flags.any(axis=1) & ~np.delete(flags, label, axis=1).any(axis=1) for label in range(4)]
    assert whole_rows.contributions.harmful.tolist() == pytest.approx([weights @ (rows & harmful) for rows in lost])
    assert whole_rows.contributions.harmless.tolist() == pytest.approx([weights @ (rows & ~harmful) for rows in lost])


@pytest.mark.slow
def test_the_report_has_the_rows_the_contributions_and_the_trade_off(folder):
    chosen = cutline.tune(DATA, "any-fpr<=5%")
    cutline.report(DATA, chosen, out="report.html")
    page, blocked = (folder / "report.html").read_text(), value_of("any-fpr", chosen.apply(SCORES), TRUTH)
    assert f"{blocked:.2%} of the rows with no true label" in page and "harmless rows that only it blocks" in page
    assert "Harmful rows caught against harmless rows blocked" in page


@pytest.mark.slow
@pytest.mark.parametrize("page", ["curves", "errors", "export", "diagnose", "compare", "watch"])
def test_every_page_draws_under_a_joint_goal(page):
    app = start()
    workspace = workspace_of(app)
    workspace.change_settings(goal="any-fpr<=5%", confidence=0.9)
    workspace.tune()
    workspace.view.choices["curves-view"] = "All labels together"
    assert "Together, the labels flag" in text(run(app))
    assert ("cannot be compared by the joint goal" in text(go_to(app, page))) == (page == "compare")


@pytest.mark.slow
def test_rows_with_unknown_truth_are_said_to_be_left_out():
    truth = TRUTH.astype(float)
    truth[:30, 1] = np.nan
    app = start(csv_upload("mine.csv", wide(SCORES, truth, NAMES)))
    workspace_of(app).view.choices["curves-view"] = "All labels together"
    assert "leaves out 30 rows in which some label's truth is unknown" in text(go_to(app, "curves"))


def tune_for_all_together(page, title, number):
    page.get_by_label("Whom the goal is for").select_option(label="For all together")
    settle(page)
    choose_goal(page.locator(".goal-bar"), title, number)
    page.get_by_label("Guarantee it on new data").check()
    page.locator(".tune").click()
    settle(page)


def downloaded(page):
    with page.expect_download() as file:
        page.get_by_role("button", name="Download thresholds.json").click()
    return cutline.Thresholds.load(file.value.path())


@pytest.mark.end_to_end
def test_a_guardrail_from_file_to_export(demo, tmp_path):
    cutline.save(tmp_path / "mine.npz", SCORES, TRUTH, names=NAMES, kind="logits")
    upload(demo, tmp_path / "mine.npz")
    expect(demo.locator(".label .name")).to_have_count(4)
    tune_for_all_together(demo, "Block few harmless rows", "5")
    expect(demo.locator(".estimates")).to_contain_text("Harmless blocked")
    tuned = cutline.tune(DATA, "any-fpr<=5%", confidence=0.9)
    assert on_screen(demo) == list(tuned.thresholds.values()) and downloaded(demo).expected == tuned.expected
    demo.get_by_role("button", name="All labels together").click()
    trade_off = workspace_for(goal="any-fpr<=5%").trade_off()
    x, y = (metric.of(trade_off.counts(metric)) for metric in (trade_off.x, trade_off.y))
    click_chart(demo, "trade-off", np.log10(0.2), float(np.interp(0.2, x, y)))
    expect(demo.get_by_text("Moved 4 thresholds together.")).to_be_visible()
    open_page(demo, "Export")
    assert value_of("any-fpr", downloaded(demo).apply(SCORES), TRUTH) == pytest.approx(0.2, abs=0.02)


@pytest.mark.end_to_end
def test_a_router_with_out_of_scope_rows_from_file_to_export(demo, tmp_path):
    scores, truth = router(1500, 5)
    classes = np.array([*NAMES, "other"])[truth.argmax(axis=1)]
    pd.DataFrame(scores[:, :4], columns=NAMES).assign(label=classes).to_csv(tmp_path / "mine.csv", index=False)
    upload(demo, tmp_path / "mine.csv")
    expect(demo.locator(".label .name")).to_have_count(4)
    tune_for_all_together(demo, "Most answers are right", "85")
    expect(demo.locator(".estimates")).to_contain_text("Rows answered")
    open_page(demo, "Export")
    flags = downloaded(demo).apply(scores[:, :4])
    assert truth[:, :4][flags].mean() >= 0.85 and flags.any(axis=1).mean() > 0.2


def test_a_goal_typed_with_spaces_is_recorded_in_its_usual_spelling():
    assert workspace_for(goal="Any FPR at most 5 %").thresholds().labels[0].goal == "any-fpr<=5%"
