"""The first screen in real Chromium, used as a newcomer would."""

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.special import expit
from sklearn.metrics import average_precision_score

import cutline
from browsing import choose_goal, next_frame, on_screen, open_page, press_slider, settle, upload
from cutline.workspace.rates import percent_text, read_rate
from made import multilabel

pytestmark = pytest.mark.end_to_end

SIDES = [(side, visit) for side in ("right", "left") for visit in ("initial", "subsequent")]
NAMES = [f"Fracture of the neck of the {side} femur, {visit} encounter for closed fracture" for side, visit in SIDES]
SCORES, TRUTH = multilabel(900, separation=3)
SCORES[:, 3] = np.random.default_rng(0).normal(size=900) + TRUTH[:, 3] - 1  # too weak for a precision of 90%
DATA = cutline.Predictions(SCORES, TRUTH, names=NAMES, kind="logits")


@pytest.fixture
def page(demo, tmp_path):
    demo.set_viewport_size({"width": 1280, "height": 720})
    cutline.save(tmp_path / "mine.npz", SCORES, TRUTH, names=NAMES, kind="logits")
    upload(demo, tmp_path / "mine.npz")
    expect(demo.locator(".label .name")).to_have_count(4)
    settle(demo)
    return demo


def tune(page):
    page.locator(".tune").click()
    settle(page)


def test_a_newcomer_gets_thresholds_for_a_precision_and_a_way_out_of_an_unmet_goal(page):
    for part in (".label .bar", ".square", "[data-chart=precision]", "[data-chart=roc]"):
        expect(page.locator(part).last).to_be_in_viewport(ratio=1)
    goal_bar, guarantee = page.locator(".goal-bar"), page.get_by_label("Guarantee it on new data")
    choose_goal(goal_bar, "High precision")
    number, understood = goal_bar.locator(".goal-number input"), goal_bar.locator(".number-field .understood")
    for typed in ("90", "1", "1.5", "0,07", ".5 %", "1e-3", "0.57", "0.9"):
        number.fill(typed)
        expect(understood).to_have_text(f"= {percent_text(read_rate(typed))}")
    expect(guarantee).not_to_be_checked()
    tune(page)
    assert on_screen(page) == list(cutline.tune(DATA, "precision>=0.9").thresholds.values())
    expect(page.locator(".tune")).to_be_focused()

    number.fill("ninety")
    tune(page)
    expect(number).to_be_focused()  # Tune leads to the mistake, and does not tune for the number before it.
    number.fill("90")
    guarantee.check()
    page.get_by_label("Confidence").fill("95")
    expect(page.locator(".confidence .understood")).to_have_text("= 95%")
    tune(page)
    wanted = cutline.tune(DATA, "precision>=0.9", confidence=0.95)
    assert on_screen(page) == list(wanted.thresholds.values()) and NAMES[3] in wanted.unmet
    expect(page.locator(".unmet > b")).to_contain_text(f"{len(wanted.unmet)} of 4 labels")
    page.get_by_role("button", name="Use F1").click()
    expect(page.locator(".unmet")).to_be_hidden()
    goals = {"*": "precision>=0.9"} | dict.fromkeys(wanted.unmet, "f1")
    assert on_screen(page) == list(cutline.tune(DATA, goals, confidence=0.95).thresholds.values())
    page.get_by_role("button", name="Use it for all labels").click()
    tune(page)
    assert on_screen(page) == list(wanted.thresholds.values())


def test_typing_and_dragging_are_not_overtaken_by_the_server(page):
    shown = page.locator(".label .name").all_inner_texts()
    assert all(side in name and visit[:4] in name for name, (side, visit) in zip(shown, SIDES, strict=True))

    # The answer to an edit in a row arrives while the goal's number is being typed.
    choose_goal(page.locator(".goal-bar"), "High recall")
    settle(page)
    page.locator(".label .value").nth(1).fill("70%")
    number = page.locator(".goal-bar .goal-number input")
    number.fill("8")
    settle(page)
    number.press_sequentially("0\n")
    settle(page)
    expect(number).to_have_value("80")
    assert on_screen(page)[1] == 0.7
    page.get_by_role("button", name=f"Reset {NAMES[1]}").click()
    expect(page.locator(".label input.flag").nth(1)).to_be_focused()

    page.get_by_role("button", name=f"Goal of {NAMES[2]}").click()
    choose_goal(page.locator(".label-goal"), "High precision", "0.6")
    tune(page)
    goals = {"*": "recall>=0.8", NAMES[2]: "precision>=0.6"}
    assert on_screen(page) == list(cutline.tune(DATA, goals).thresholds.values())

    # While a label that was not chosen is dragged, the curve under its name is its own.
    curve, chart = page.locator("[data-chart=precision] .curve"), page.locator("[data-chart=precision]")
    press_slider(page, page.locator(".label input.flag").nth(3), 0.4)
    next_frame(page)
    expect(page.locator(".full-name")).to_have_text(NAMES[3])
    assert "Average precision" not in chart.text_content()
    flagged = expit(SCORES[:, 3]) > on_screen(page)[3]
    hits = TRUTH[flagged, 3].sum()
    pixel = f"{40 + 200 * hits / TRUTH[:, 3].sum():.1f},{204 - 162 * hits / flagged.sum():.1f}"
    assert pixel in curve.get_attribute("points").split()
    page.mouse.up()
    expect(chart).to_contain_text(f"Average precision: {average_precision_score(TRUTH[:, 3], SCORES[:, 3]):.3f}")


def test_old_addresses_open_and_pages_share_the_chosen_label(demo, address, tmp_path):
    assert demo.locator("header a[href]:visible, [data-testid=stTopNavSection]:visible").count() == 6
    expect(demo.locator(".options")).to_be_hidden()
    demo.goto(address + "tune")
    prevalence = demo.get_by_label("Share of positives in production")
    prevalence.fill("2")
    expect(demo.locator("[data-option=prevalence] .understood")).to_have_text("= 2%")
    prevalence.press("Enter")
    expect(demo.locator(".cutline-masthead")).to_contain_text("2% positive")
    expect(prevalence).to_be_focused()

    demo.goto(address + "thresholds")
    demo.locator(".label .name", has_text="daemon").click()
    settle(demo)
    expect(demo.get_by_role("dialog")).to_have_count(0)
    for name, content in (("Curves", ".cutline-marker"), ("Errors", ".card")):
        open_page(demo, name)
        demo.locator(content).first.wait_for()
        settle(demo)
        expect(demo.get_by_role("combobox", name="Label", exact=True)).to_have_value("daemon")

    # What is being typed when other data opens was meant for the old data.
    open_page(demo, "Thresholds")
    expect(demo.locator(".label .name")).to_have_count(26)
    settle(demo)
    demo.locator(".label .value").first.fill("0.77")
    cutline.save(tmp_path / "mine.npz", SCORES, TRUTH, names=NAMES, kind="logits")
    upload(demo, tmp_path / "mine.npz")
    expect(demo.locator(".label .name")).to_have_count(4)
    settle(demo)
    assert on_screen(demo) == [0.5] * 4
