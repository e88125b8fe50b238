"""The Watch page, in a real browser."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn.metrics import precision_score
from streamlit.testing.v1 import AppTest

import cutline
import made
from browsing import chromium, open_page, server, settle, upload, visit
from cutline.reading.source import Source

pytestmark = pytest.mark.end_to_end

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def running():
    with chromium() as browser, server() as address:
        yield browser, address


@pytest.fixture
def page(running):
    page = visit(*running)
    settle(page)
    open_page(page, "Watch")
    page.get_by_text("they need no true labels").wait_for()
    yield page
    expect(page.get_by_test_id("stException")).to_have_count(0)
    page.context.close()


def test_the_demo_shows_the_label_of_its_section_moving(page):
    page.get_by_role("button", name="Show it on the demo").click()
    expect(page.locator(".cutline-error")).to_contain_text("That shows in 3 of 12 days")
    expect(page.get_by_text("The precision of 'game'")).to_contain_text("if calibration holds")
    expect(page.locator(".js-plotly-plot")).to_have_count(3)
    open_page(page, "Thresholds")
    settle(page)
    open_page(page, "Watch")
    page.get_by_role("button", name="Remove these scores").click()
    expect(page.get_by_text("they need no true labels")).to_be_visible()


def test_scores_go_in_a_sample_comes_out_and_its_labels_come_back(page, folder):
    names = ["<b>x</b>", "=1+1"]
    chosen = cutline.tune(cutline.Predictions(*made.multilabel(3000, 2), names=names))
    chosen.save("thresholds.json")
    scores, truth = made.multilabel(4000, 2, seed=1)
    scores = scores + np.array([3, 0])
    made.wide(scores, truth, names).filter(like="logit").to_csv("live.csv", index=False)
    upload(page, "live.csv")
    expect(page.locator(".cutline-error")).to_contain_text("labels do not match")
    upload(page, "thresholds.json")
    share = 100 * chosen.apply(scores)[:, 0].mean()
    expect(page.get_by_text(f"'<b>x</b>' flags {share:.3g}% of rows")).to_be_visible()

    with page.expect_download() as download:
        page.get_by_role("button", name="Download the sample").click()
    todo = pd.read_csv(download.value.path())
    assert todo["row"].tolist() == cutline.sample("live.csv", chosen)["row"].tolist()
    todo.assign(**{f"true_{name}": truth[todo["row"], label] for label, name in enumerate(names)}).to_csv(
        "todo.csv", index=False
    )
    page.locator("input[type=file]").nth(1).set_input_files("todo.csv")
    expect(page.get_by_text("Estimated from the labelled sample")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download as CSV").last.click()
    drawn, weights = todo["row"], todo["cutline_weight"]
    precision = precision_score(truth[drawn, 0], chosen.apply(scores)[drawn, 0], sample_weight=weights)
    assert pd.read_csv(download.value.path())["precision"][0].startswith(f"{precision:.3f} (")

    page.get_by_role("button", name="Open the sample, to tune again").click()
    expect(page.locator(".cutline-masthead")).to_contain_text("rows weighted by 'cutline_weight'")


def test_what_is_opened_later_does_not_change_what_the_scores_are_compared_with(folder):
    def page_text():
        assert not app.run().exception
        return " ".join(element.proto.body for element in app.get("html"))

    def drop(name, box):
        app.file_uploader[box].set_value([(name, Path(name).read_bytes(), "text/csv")])
        return page_text()

    def press(label):
        next(button for button in app.button if button.label.startswith(label)).click()
        return page_text()

    scores, truth = made.multilabel(3000, seed=1)
    made.wide(*made.multilabel(3000)).to_csv("val.csv", index=False)
    made.wide(scores + 3, truth).filter(like="logit").to_csv("live.csv", index=False)
    todo = cutline.sample("live.csv")
    todo[[f"true_{name}" for name in made.NAMES]] = truth[todo["row"]]
    todo.to_csv("todo.csv", index=False)
    app = AppTest.from_file(Path(__file__).parents[2] / "app.py", default_timeout=120).run()
    workspace = app.session_state["storage"].workspace
    workspace.open([Source.of("val.csv")])
    app.switch_page("pages/watch.py").run()
    then = re.search(r"and flagged [\d.]+%", drop("live.csv", 0))[0]
    workspace.open([Source.of("val.csv")])
    assert "may be another model" in page_text() and then in press("Watch it under")
    assert "cutline tune" not in drop("todo.csv", 1) and then in press("Open the sample")
    workspace.change_settings(goal="recall>=0.8")
    workspace.tune()
    assert workspace.state.tuned.record.settings.weight == "cutline_weight"
