"""The dashboard in real Chromium: what is on screen must be the package's own metrics."""

import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import cutline
from browsing import click_chart, next_frame, on_screen, open_page, press_slider, server, settle, upload, visit
from made import AWKWARD, multilabel

pytestmark = pytest.mark.end_to_end

SCORES, TRUTH = multilabel(500, len(AWKWARD))
DATA = cutline.Predictions(SCORES, TRUTH, names=AWKWARD)


@pytest.fixture
def page(demo, tmp_path):
    """With our own file uploaded."""
    page = demo
    cutline.save(tmp_path / "mine.npz", SCORES, TRUTH, names=AWKWARD)
    upload(page, tmp_path / "mine.npz")
    expect(page.locator(".label .name")).to_have_text(AWKWARD)
    settle(page)
    return page


def assert_exact(page, chosen, mean="macro"):
    next_frame(page)
    result = cutline.evaluate(DATA, on_screen(page)).to_dict()
    for rate, title in (("precision", "precision"), ("recall", "recall"), ("f1", "F1")):
        shown = page.locator(f'[data-metric="{mean.title()} {title}"] b').inner_text()
        assert float(shown) == pytest.approx(result[mean][rate], abs=5.01e-4)
    bars = list(map(float, page.locator(".bar b").all_inner_texts()[2::3]))
    assert bars == pytest.approx([label["f1"] for label in result["labels"]], abs=5.01e-4)
    label = result["labels"][chosen]
    assert page.locator(".square b:visible").all_inner_texts() == [str(label[key]) for key in ("tp", "fn", "fp", "tn")]
    assert f"Finds {label['tp']} of {label['support']} " in page.locator(".sentence").inner_text()


def test_everything_follows_the_pointer_before_release(page):
    marker = page.locator("[data-chart=precision] .marker.flag")
    before = marker.bounding_box()
    press_slider(page, page.locator(".label input.flag").first, 0.2)
    assert_exact(page, 0)
    assert on_screen(page)[0] < 0.15 and marker.bounding_box()["x"] > before["x"] + 10
    page.mouse.up()
    page.get_by_role("button", name="Micro").click()
    settle(page)
    press_slider(page, page.locator(".shared input.flag"), 0.75)
    assert_exact(page, 0, "micro")
    held = on_screen(page)
    page.mouse.up()
    settle(page)
    assert on_screen(page) == held and held[0] < 0.15 and set(held[1:]) == {held[1]} and held[1] > 0.8
    assert_exact(page, 0, "micro")


def test_typing_nudging_following_undo_and_reset(page):
    box = page.locator(".label .value").nth(2)
    box.fill("0.0018")
    box.press("Enter")
    expect(box).to_have_attribute("title", "0.0018")
    assert_exact(page, 2)
    for _ in range(3):
        page.locator(".shared input.flag").press("ArrowRight")
    settle(page)
    assert on_screen(page)[:3] == [0.53, 0.53, 0.0018]
    for click, wanted in ((".own .link", 0.53), ("[data-action=undo]", 0.0018), ("[data-action=reset]", 0.5)):
        page.locator(click).click()
        settle(page)
        assert on_screen(page)[2] == wanted
    box.fill("700")
    box.press("Enter")
    box.blur()
    expect(box).to_have_value("0.5")
    page.get_by_role("button", name="Options").click()
    page.locator("[data-action=best-all]").click()
    expect(page.locator(".status")).to_contain_text("optimistic")
    best = cutline.tune(DATA, method="exact").expected["in_sample"]["macro"]["f1"]
    expect(page.locator('[data-metric="Macro F1"] b')).to_have_text(f"{best:.3f}")


def test_typing_the_present_value_pins_it_and_an_arrow_key_steps_from_what_was_typed(page):
    first, second = (page.locator(".label .value").nth(index) for index in range(2))
    first.fill("0.5")
    first.press("Enter")
    expect(page.locator(".label.own")).to_have_count(1)
    second.fill("0.0001")
    second.press("ArrowUp")
    settle(page)
    assert on_screen(page)[0] == 0.5 and 0.0001 < on_screen(page)[1] <= 0.0002


def test_work_survives_a_switch_a_refresh_and_a_bad_upload_and_stays_private(page, browser, address, tmp_path):
    press_slider(page, page.locator(".label input.flag").nth(1), 0.3)
    page.mouse.up()
    settle(page)
    held = on_screen(page)
    open_page(page, "Export")
    with page.expect_download() as thresholds:
        page.get_by_role("button", name="Download thresholds.json").click()
    assert list(cutline.Thresholds.load(thresholds.value.path()).thresholds.values()) == held
    with page.expect_download() as table:
        page.get_by_role("button", name="Download the per-label table").click()
    assert pd.read_csv(io.BytesIO(table.value.path().read_bytes()), dtype=str)["name"][3] == "'=1+1"
    open_page(page, "Thresholds")
    settle(page)
    page.reload()
    settle(page)
    np.savez(tmp_path / "bad.npz", logits=SCORES, labels=TRUTH[1:])
    upload(page, tmp_path / "bad.npz")
    expect(page.get_by_role("alert").first).to_contain_text("500 rows of scores but 499")
    assert on_screen(page) == held
    stranger = visit(browser, page.url)
    expect(stranger.locator(".cutline-title")).to_contain_text("Demo")
    stranger.context.close()


def test_clicks_on_a_curve_a_count_and_a_cell(page):
    curve = cutline.evaluate(DATA).curve(AWKWARD[0])
    point = curve[curve.recall >= 0.4].iloc[0]
    chart = page.locator("[data-chart=precision]")
    scale = chart.bounding_box()["width"] / 250
    chart.click(position={"x": scale * (40 + 200 * point.recall), "y": scale * (204 - 162 * point.precision)})
    expect(page.locator(".label.own")).to_have_count(1)
    result = cutline.evaluate(DATA, on_screen(page))
    assert result.per_label.recall.iloc[0] == pytest.approx(0.4, abs=0.03)
    page.locator("[data-outcome=fn]").click()
    expect(page.get_by_text(f"Missed (FN) for '007': {result.per_label.fn.iloc[0]}")).to_be_visible()
    page.get_by_text("Confusion matrix", exact=True).first.click()
    click_chart(page, "confusion", 3, 2)
    expect(
        page.get_by_text(f"Truly '<b>x</b>', wrongly flagged as '=1+1': {result.confusion.iloc[2, 3]}")
    ).to_be_visible()
    page.wait_for_function(
        "document.querySelector('.st-key-chart-confusion .js-plotly-plot')?.layout?.shapes[0].x0 === 2.5"
    )
    page.locator(".label .value").fill("1")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Truly '<b>x</b>', wrongly flagged as '=1+1': 0")).to_be_visible()
    assert page.locator(".st-key-chart-confusion .ytick text").all_text_contents()[: len(AWKWARD)] == AWKWARD


def test_labels_off_screen_count_in_the_live_metrics(page, tmp_path):
    scores, truth = multilabel(300, 500)
    np.save(tmp_path / "scores.npy", scores)
    np.save(tmp_path / "truth.npy", truth)
    upload(page, tmp_path / "truth.npy", tmp_path / "scores.npy")
    expect(page.locator(".pager span")).to_have_text("1 to 40 of 500 labels")
    press_slider(page, page.locator(".shared input.flag"), 0.2)
    next_frame(page)
    wanted = cutline.evaluate(cutline.Predictions(scores, truth), on_screen(page)[0]).to_dict()["macro"]["f1"]
    expect(page.locator('[data-metric="Macro F1"] b')).to_have_text(f"{wanted:.3f}")
    page.mouse.up()
    page.locator(".search").fill("_49")
    expect(page.locator(".label .name")).to_have_count(11)


def test_a_chart_is_saved_as_svg_and_png_with_its_labels_name_as_text(page):
    page.locator(".label .name").nth(2).click()
    open_page(page, "Curves")
    chart = page.locator(".st-key-chart-precision:has(.cutline-save)")
    chart.locator(".cutline-marker").wait_for()
    saved = {}
    for kind in ("SVG", "PNG"):
        with page.expect_download() as file:
            chart.get_by_role("button", name=kind).click()
        saved[kind] = file.value.path().read_bytes()
    assert "<b>x</b>: Precision-recall" in "".join(ElementTree.fromstring(saved["SVG"]).itertext())
    assert saved["PNG"].startswith(b"\x89PNG")


def test_a_deep_link_to_a_fresh_server_has_the_file_and_the_navigation(browser, tmp_path):
    cutline.save(tmp_path / "mine.npz", SCORES, TRUTH, names=AWKWARD)
    with server("mine.npz", cwd=tmp_path) as url:
        page = visit(browser, url + "data")
        expect(page.locator(".cutline-title")).to_have_text("mine.npz")
        open_page(page, "Thresholds")
        settle(page)
        assert_exact(page, 0)
        page.context.close()


def test_the_report_draws_offline_and_keeps_names_as_text(browser, cli, folder):
    cutline.save("mine.npz", SCORES, TRUTH, names=AWKWARD)
    cli("report", "mine.npz", "--out", "report.html")
    page = visit(browser, (folder / "report.html").as_uri(), offline=True)
    expect(page.locator(".js-plotly-plot")).to_have_count(6)
    assert page.locator("#chart-0 .xtick text").all_text_contents() == AWKWARD
    assert page.locator("img").count() == 0 and page.get_by_role("cell", name="<b>x</b>").count() == 2
    for kind, start in (("SVG", b"<svg"), ("PNG", b"\x89PNG")):
        with page.expect_download() as saved:
            page.get_by_role("link", name=kind).first.click()
        assert saved.value.path().read_bytes().startswith(start)
    page.context.close()
