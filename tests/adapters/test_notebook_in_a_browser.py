import ast
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.special import expit

from browsing import choose_goal, chromium, press_slider
from made import multilabel
from notebooks import notebook, run_cell

pytestmark = pytest.mark.end_to_end

NAMES = ["joy", "<b>anger</b>", "$x$"]
CELLS = [
    f"import cutline\nval = cutline.load('val.npz', names={NAMES})\nwidget = cutline.show(val)\nwidget",
    "print(widget.thresholds.thresholds)",
    "widget.thresholds",
]


def test_a_drag_in_jupyterlab_moves_the_metrics_and_then_the_thresholds_in_python(tmp_path):
    logits, truth = multilabel(2000, 3)
    np.savez(tmp_path / "val.npz", logits=logits, truth=truth)
    with chromium() as browser, notebook(browser, tmp_path, CELLS) as page:
        hosts = set()
        page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        widget = run_cell(page, 0)

        def in_python():
            widget.locator('.board[data-settled="true"]').wait_for()
            return ast.literal_eval(run_cell(page, 1).inner_text())

        expect(widget.locator(".label .name")).to_have_text(NAMES, timeout=60_000)
        row, marker = widget.locator(".label").first, widget.locator('[data-chart="precision"] .marker.flag')
        row.scroll_into_view_if_needed()
        start = marker.get_attribute("style")
        press_slider(page, row.locator("input.flag"), 0.25)
        expect(marker).not_to_have_attribute("style", start)  # before the release, so without the kernel
        page.mouse.up()
        dragged = in_python()
        assert dragged == {**dict.fromkeys(NAMES, 0.5), "joy": float(row.locator(".value").input_value())}
        assert 0.1 < dragged["joy"] < 0.2
        hits = (truth[:, 0] & (expit(logits[:, 0]) > dragged["joy"])).sum()
        expect(widget.locator("[data-outcome=tp] b")).to_have_text(f"{hits:,}")

        widget.locator('[data-chart="precision"]').click()
        expect(row.locator(".value")).not_to_have_value(str(dragged["joy"]))
        assert in_python()["joy"] > 0.5

        widget.locator(".label .own-goal").nth(1).click()
        choose_goal(widget.locator(".label-goal"), "Type another goal")
        page.keyboard.type("recall>=0.99\n")  # JupyterLab has commands on these keys
        widget.get_by_role("button", name="Tune", exact=True).click()
        assert in_python()[NAMES[1]] < 0.1
        expect(page.locator(".jp-Notebook .jp-CodeCell")).to_have_count(len(CELLS))
        table = run_cell(page, 2)
        assert all(text in table.inner_text() for text in (*NAMES, "recall>=99%", "on new data"))
        assert hosts <= {"127.0.0.1", None}
