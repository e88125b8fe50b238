"""Wrong labels are planted in the support demo, and then found, corrected, kept and exported in Chromium."""

from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

import cutline
from browsing import chromium, open_page, server, settle, upload, visit

pytestmark = pytest.mark.end_to_end

DEMO = pd.read_csv(Path(__file__).parents[2] / "data" / "support.csv")


def download(page, button, path):
    with page.expect_download() as started:
        page.get_by_role("button", name=button).click()
    started.value.save_as(path)
    return path


def test_planted_labels_are_found_corrected_kept_and_exported(folder):
    rows = DEMO[DEMO.true_spam == 1].nlargest(3, "prob_spam").index.tolist()
    planted = DEMO.copy()
    planted.loc[rows, "true_spam"] = 0
    planted.loc[rows, "text"] += " <img src=x> planted"
    planted.to_csv("val.csv", index=False)
    original = Path("val.csv").read_bytes()

    with chromium() as browser:
        with server("val.csv") as address:
            page = visit(browser, address)
            cards, badge = page.locator(".card"), page.locator(".cutline-in-force")
            page.get_by_role("button", name="Tune", exact=True).click()
            settle(page)
            other_tab = page.context.new_page()
            other_tab.goto(address)
            settle(other_tab)
            open_page(page, "Errors")
            page.get_by_placeholder("Search texts and ids").fill("PLANTED")
            page.keyboard.press("Enter")
            expect(cards).to_have_count(3, timeout=60_000)
            expect(cards.first.locator(".text")).to_have_text(planted.text[rows[0]])
            cards.first.get_by_role("button", name="Change truth to yes: spam").dblclick()
            for key in ("ArrowDown", "x", "ArrowDown", "x"):
                page.keyboard.press(key)
            expect(page.locator(".has-correction")).to_have_count(3, timeout=60_000)
            page.keyboard.press("Control+z")
            expect(badge).to_have_text("2 corrections", timeout=60_000)
            expect(page.locator(".has-correction")).to_have_count(2, timeout=60_000)
            page.keyboard.press("x")
            expect(badge).to_have_text("3 corrections", timeout=60_000)
            page.reload()
            expect(badge).to_have_text("3 corrections", timeout=60_000)
            settle(page)
            stored = page.evaluate("Object.values(localStorage).join()")
            other_tab.locator(".label input.flag").first.press("ArrowRight")  # it must not erase the corrections
            other_tab.wait_for_function("(old) => Object.values(localStorage).join() !== old", arg=stored)
            settle(other_tab)
            context = page.context
            page.close(), other_tab.close()

        with server("val.csv", port=int(address.strip("/").rpartition(":")[2])):
            page = context.new_page()
            page.set_default_timeout(60_000)
            page.goto(address)
            page.get_by_role("button", name="Restore them").click()
            page.get_by_text("other scores or truth").first.wait_for()
            page.get_by_role("button", name="Tune", exact=True).click()
            page.get_by_text("other scores or truth").first.wait_for(state="hidden")
            settle(page)
            chosen = cutline.Thresholds.load(download(page, "Download thresholds.json", "thresholds.json"))
            open_page(page, "Export")
            fixes = pd.read_csv(download(page, "Download the corrections", "fixes.csv"))

            fresh = visit(browser, address)
            settle(fresh)
            upload(fresh, "fixes.csv")
            expect(fresh.locator(".cutline-in-force")).to_have_text("3 corrections", timeout=60_000)

    assert fixes.values.tolist() == [[row, "spam", 1, DEMO.id[row]] for row in sorted(rows)]
    assert chosen.thresholds == cutline.tune(cutline.load(DEMO)).thresholds
    assert "labels-corrected" in [finding["code"] for finding in chosen.findings]
    assert Path("val.csv").read_bytes() == original
