"""In real Chromium: each tab keeps its own work, a download holds what its tab shows, and notices keep clear."""

import io

import pandas as pd
import pytest
from playwright.sync_api import expect

import cutline
from browsing import on_screen, open_page, press_slider, settle, upload
from made import multilabel

pytestmark = pytest.mark.end_to_end

SCORES, TRUTH = multilabel(300, 3)
NAMES = ["cat", "dog", "eel"]


def downloaded(page, button):
    with page.expect_download() as file:
        page.get_by_role("button", name=button, exact=True).click()
    return file.value.path().read_text(encoding="utf-8-sig")


def thresholds_in(text):
    return cutline.Thresholds.load(io.StringIO(text)).thresholds


def type_threshold(page, label, value):
    box = page.locator(".label .value").nth(label)
    box.fill(value)
    box.press("Enter")
    settle(page)


def test_each_tab_downloads_and_keeps_what_it_shows(demo, address, tmp_path):
    first = demo
    cutline.save(tmp_path / "mine.npz", SCORES, TRUTH, names=NAMES)
    cutline.save(tmp_path / "other.npz", *multilabel(200, 2), names=["x", "y"])
    upload(first, tmp_path / "mine.npz")
    expect(first.locator(".label .name")).to_have_text(NAMES)
    type_threshold(first, 0, "0.3")

    second = first.context.new_page()
    second.goto(address)
    settle(second)
    assert on_screen(second) == [0.3, 0.5, 0.5]
    type_threshold(second, 1, "0.8")
    assert thresholds_in(downloaded(first, "Download thresholds.json")) == {"cat": 0.3, "dog": 0.5, "eel": 0.5}
    assert thresholds_in(downloaded(second, "Download thresholds.json")) == {"cat": 0.3, "dog": 0.8, "eel": 0.5}

    upload(second, tmp_path / "other.npz")
    expect(second.locator(".label .name")).to_have_text(["x", "y"])
    first.reload()
    settle(first)
    assert on_screen(first) == [0.3, 0.5, 0.5]

    # The release and the click happen in one step of the browser, so the server cannot have answered between them.
    press_slider(first, first.locator(".label input.flag").nth(2), 0.8)
    first.get_by_role("button", name="Download thresholds.json").evaluate(
        "(button) => addEventListener('pointerup', () => setTimeout(() => button.click()), { once: true })"
    )
    with first.expect_download() as file:
        first.mouse.up()
    shown = dict(zip(NAMES, on_screen(first), strict=True))
    assert thresholds_in(file.value.path().read_text()) == shown and shown["eel"] > 0.8

    open_page(first, "Export")
    expected = cutline.evaluate(cutline.Predictions(SCORES, TRUTH, names=NAMES), shown).per_label
    table = pd.read_csv(io.StringIO(downloaded(first, "Download the per-label table")))
    assert table["tp"].tolist() == expected["tp"].tolist() and table["threshold"].tolist() == list(shown.values())
    assert "eel" in downloaded(first, "LaTeX")
    report = downloaded(first, "Download the report")
    assert "mine.npz" in report and f">{shown['eel']}" in report


def test_a_notice_neither_covers_nor_moves_the_sliders(demo, tmp_path):
    cutline.save(tmp_path / "mine.npz", SCORES, TRUTH, names=NAMES)
    upload(demo, tmp_path / "mine.npz")
    expect(demo.locator(".label .name")).to_have_text(NAMES)
    settle(demo)
    notice, slider = demo.locator("[class*=st-key-notice-]"), demo.locator(".label input.flag").first
    notice_place = notice.bounding_box()
    assert notice_place["y"] + notice_place["height"] <= demo.locator(".cutline-masthead").bounding_box()["y"]

    demo.set_viewport_size({"width": 1000, "height": 500})  # There is no room for it in the header now.
    slider_place, page_area = slider.bounding_box(), demo.locator(".stMain").bounding_box()
    assert page_area["y"] + page_area["height"] <= notice.bounding_box()["y"] + 1
    notice.get_by_role("button", name="Close").click()
    expect(notice).to_have_count(0)
    assert slider.bounding_box() == slider_place
