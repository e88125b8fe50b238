"""In real Chromium, with the pointer still down: every metric on offer is what scikit-learn or a plain count gives."""

import json

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from scipy.special import expit
from sklearn import metrics

import cutline
from browsing import next_frame, on_screen, press_slider, settle, upload
from made import NAMES, multiclass, multilabel, wide

pytestmark = pytest.mark.end_to_end

SCORES, TRUTH = multilabel(600)
DASH = "\N{EN DASH}"
RNG = np.random.default_rng(0)
FRAME = wide(SCORES, TRUTH).assign(
    w=RNG.integers(1, 5, 600), eur=RNG.integers(1, 90, 600), site=["north", "south"] * 300
)


def open_frame(page, folder, frame, **tuning):
    """With the thresholds of a tuning, if one is asked for."""
    files = [folder / "val.csv"]
    frame.to_csv(files[0], index=False)
    if tuning:
        files.append(folder / "thresholds.json")
        cutline.tune(cutline.load(files[0]), **tuning).save(files[1])
    upload(page, *files)
    expect(page.locator(".cutline-title")).to_have_text("val.csv")
    expect(page.locator(".label .name").first).not_to_have_text("program")
    settle(page)


def drag(page, slider, position):
    press_slider(page, page.locator(slider).first, position)
    next_frame(page)


def release(page):
    page.mouse.up()
    settle(page)


def tile(page, title):
    text = page.locator(f'[data-metric="{title}"] b').inner_text().replace(",", "")
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def square(page):
    return [int(text.replace(",", "")) for text in page.locator(".square b:visible").all_inner_texts()]


def test_the_chosen_metrics_follow_a_drag_under_weights_a_prevalence_and_amounts(demo, tmp_path):
    open_frame(demo, tmp_path, FRAME, goal="cost:fp=20,fn=1", weight="w", prevalence=0.1, amount="eur")
    expect(demo.locator(".cutline-masthead")).to_contain_text("rows weighted by 'w', 10% positive")
    demo.get_by_role("button", name="View").click()
    demo.locator("[data-action=reset]").click()
    w, eur = FRAME.w.to_numpy()[:, None], FRAME.eur.to_numpy()[:, None]
    weights = w * np.where(TRUTH, 1, 9 * (w * TRUTH).sum(axis=0) / (w * (1 - TRUTH)).sum(axis=0))

    def macro(score, flags, **settings):
        return np.mean(
            [score(TRUTH[:, index], flags[:, index], sample_weight=weights[:, index], **settings) for index in range(4)]
        )

    def shares(values):
        return (weights * values).sum(axis=0) / weights.sum(axis=0)

    def type_a_goal(goal):
        demo.locator(".goal-bar .goal-text").fill(goal)
        demo.keyboard.press("Enter")

    def ask_for_the_workload():
        demo.locator(".show").select_option("workload")
        demo.locator(".volume input").fill("50,000")
        demo.keyboard.press("Enter")

    def clinical(flags):
        return {
            "Macro sensitivity": macro(metrics.recall_score, flags),
            "Macro specificity": macro(metrics.recall_score, flags, pos_label=0),
            "Macro NPV": macro(metrics.precision_score, flags, pos_label=0),
        }

    steps = (
        (lambda: None, lambda flags: {"Cost per row": shares(20 * (flags > TRUTH) + eur * (flags < TRUTH)).sum()}),
        (lambda: type_a_goal("mcc"), lambda flags: {"Macro MCC": macro(metrics.matthews_corrcoef, flags)}),
        (lambda: type_a_goal("f2"), lambda flags: {"Macro F2": macro(metrics.fbeta_score, flags, beta=2)}),
        (
            lambda: type_a_goal("youden"),
            lambda flags: {"Macro Youden's J": macro(metrics.balanced_accuracy_score, flags, adjusted=True)},
        ),
        (
            lambda: type_a_goal("balanced-accuracy"),
            lambda flags: {"Macro balanced accuracy": macro(metrics.balanced_accuracy_score, flags)},
        ),
        (lambda: demo.locator(".show").select_option("sensitivity, specificity, NPV"), clinical),
        (
            ask_for_the_workload,
            lambda flags: {"Flags a day": 50_000 * shares(flags).sum()},
        ),
    )
    for turn, (choose, wanted) in enumerate(steps):
        choose()
        settle(demo)
        drag(demo, ".label input.flag" if turn % 2 else ".shared input.flag", 0.3 + turn / 15)
        for title, value in wanted((expit(SCORES) > on_screen(demo)).astype(int)).items():
            assert tile(demo, title) == pytest.approx(
                value, abs=5.01e-4, rel=5e-3 if title == "Cost per row" else 1e-4
            ), title
        release(demo)


def test_the_review_handle_moves_the_2x3_and_its_marker_and_never_passes_the_other(demo, tmp_path):
    open_frame(demo, tmp_path, FRAME, goal="precision>=0.95", review="recall>=0.9")
    marker = demo.locator("[data-chart=precision] .marker.review")
    before = marker.bounding_box()
    drag(demo, ".label input.review", 0.1)
    flagged, passed = (expit(SCORES) > on_screen(demo, box) for box in (".value", ".review-value"))
    outcome, true = (flagged.astype(int) + passed)[:, 0], TRUTH[:, 0]
    assert square(demo) == [((true == line) & (outcome == column)).sum() for line in (1, 0) for column in (2, 1, 0)]
    assert marker.bounding_box()["x"] > before["x"]
    release(demo)
    assert tile(demo, "Rows in review") == pytest.approx((passed & ~flagged).any(axis=1).mean(), abs=5.01e-4)
    drag(demo, ".label input.review", 1)
    release(demo)
    assert 0.5 < on_screen(demo, ".review-value")[0] <= on_screen(demo)[0]
    demo.locator("[data-action=undo]").click()
    settle(demo)
    demo.locator("[data-outcome=review-false]").click()
    expect(
        demo.get_by_text(f"In review, and negative for 'anger': {((true == 0) & (outcome == 1)).sum()}")
    ).to_be_visible()


def test_a_slices_threshold_moves_alone_and_is_exported(demo, tmp_path):
    open_frame(demo, tmp_path, FRAME, by="site")
    overall = on_screen(demo)
    demo.locator(".slice").select_option(label="site: south")
    settle(demo)
    drag(demo, ".label input.flag", 0.2)
    moved = on_screen(demo)[0]
    counts = metrics.confusion_matrix(TRUTH[1::2, 0], expit(SCORES[1::2, 0]) > moved, labels=[1, 0])
    assert square(demo) == counts.ravel().tolist()
    release(demo)
    demo.locator(".slice").select_option(label="All rows")
    settle(demo)
    with demo.expect_download() as file:
        demo.get_by_role("button", name="Download thresholds.json").click()
    assert on_screen(demo) == overall
    assert json.loads(file.value.path().read_text())["labels"][0]["slices"]["south"]["threshold"] == moved
    flags = cutline.Thresholds.load(file.value.path()).apply(SCORES, by=FRAME.site)
    assert tile(demo, "Macro F1") == pytest.approx(metrics.f1_score(TRUTH, flags, average="macro"), abs=5.01e-4)


def test_distances_flag_what_lies_below_and_grades_read_as_grades(demo, tmp_path):
    distances, true = 40 - SCORES[:, 0], TRUTH[:, 0]
    open_frame(demo, tmp_path, pd.DataFrame({"distance": distances, "label": true}))
    drag(demo, ".label input.flag", 0.3)
    assert (
        square(demo) == metrics.confusion_matrix(true, distances < on_screen(demo)[0], labels=[1, 0]).ravel().tolist()
    )
    release(demo)
    grades = (SCORES[:, 0].clip(-4, 5).round() + 5).astype(int)
    cutline.save(tmp_path / "grades.npz", grades, true, kind="raw")
    upload(demo, tmp_path / "grades.npz")
    expect(demo.locator(".subject")).to_contain_text("or more")
    drag(demo, ".label input.flag", 0.5)
    expect(demo.locator(".label .value + span")).to_have_text("6 or more")
    assert square(demo) == metrics.confusion_matrix(true, grades >= 6, labels=[1, 0]).ravel().tolist()


def test_no_recall_is_shown_where_only_high_scores_have_truth(demo, tmp_path):
    scores, true = (side[:, 0] for side in multilabel(3000, 1))
    cutline.save(tmp_path / "val.npz", scores, np.where(scores > -1, true, np.nan), kind="logits")
    upload(demo, tmp_path / "val.npz")
    expect(demo.locator(".bar b")).to_have_text([f"{true[scores > 0].mean():.3f}", DASH, DASH])
    expect(demo.locator('[data-metric="Recall"] b')).to_have_text(DASH)


def test_a_class_that_never_occurs_is_left_out_of_the_macro_average(demo, tmp_path):
    scores, classes = multiclass(300, 3)
    scores = np.column_stack([scores, np.full(300, -9.0)])
    cutline.save(tmp_path / "val.npz", scores, classes, names=NAMES)
    upload(demo, tmp_path / "val.npz")
    expect(demo.locator(".label .name")).to_have_text(NAMES)
    drag(demo, ".shared input.flag", 0.1)
    assert tile(demo, "Macro F1") == pytest.approx(
        metrics.f1_score(classes, scores.argmax(axis=1), average="macro"), abs=5.01e-4
    )
