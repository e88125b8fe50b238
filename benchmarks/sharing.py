"""The sliders in one file: its size, the time to write it, and in Chromium the time to open it and to move a slider."""

import statistics
import sys
import time
from pathlib import Path
from typing import Any

import cutline
from benchmarks.dashboard import DRAG, FIRST_CHART
from benchmarks.measuring import heading, made_up, row
from cutline.limits import SLIDERS_FILE_LABELS

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from browsing import chromium, visit

DEMO = Path(__file__).parent.parent / "data" / "debtags-validation.npz"
SHAPES = ((1_000_000, 26), (5_000, 1_000), (5_000, SLIDERS_FILE_LABELS))
OPENINGS = 5

# From the start of the navigation until a frame has been drawn with the first sliders in it.
SLIDERS_ARE_DRAWN = """window.drawn = new Promise((done) => addEventListener("cutline-focus", () =>
  requestAnimationFrame(() => setTimeout(() => done(performance.now()))), { once: true }))"""
# The report has no sliders, so the end of its loading stands in for that.
REPORT_IS_DRAWN = """window.drawn = new Promise((done) => addEventListener("load", () =>
  requestAnimationFrame(() => setTimeout(() => done(performance.now())))))"""
RELEASE = """async (slider) => {
  const start = performance.now();
  slider.dispatchEvent(new Event("change"));
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - start;
}"""


def _seconds_to_open(browser: Any, path: Path, script: str) -> float:
    """Return the median time to open a file, each time in a new browser profile."""
    milliseconds = []
    for _ in range(OPENINGS):
        page = visit(browser, "about:blank", offline=True)
        page.add_init_script(script)
        page.goto(path.as_uri())
        milliseconds.append(page.evaluate("drawn"))
        page.context.close()
    return float(statistics.median(milliseconds)) / 1000


def _measure(browser: Any, title: str, predictions: cutline.Predictions, path: Path) -> float:
    """Print a row of the table, and return the seconds that the file takes to open."""
    start = time.perf_counter()
    cutline.report(predictions, out=path, sliders=True)
    to_write = time.perf_counter() - start
    to_open = _seconds_to_open(browser, path, SLIDERS_ARE_DRAWN)
    page = visit(browser, path.as_uri(), offline=True)
    page.locator(FIRST_CHART).wait_for()
    slider = page.get_by_role("slider", name="Global threshold")
    frames, release = slider.evaluate(DRAG), slider.evaluate(RELEASE)
    page.context.close()
    size = f"{path.stat().st_size / 1e6:.2f} MB"
    row(title, size, f"{to_write:.1f} s", f"{to_open:.2f} s", f"{frames:.0f}", f"{release:.0f} ms")
    return to_open


def run(folder: Path) -> None:
    demo, sliders, report = cutline.load(DEMO), folder / "sliders.html", folder / "report.html"
    cutline.report(demo, out=report)
    heading("data", "size", "to write", "to open", "frames a second, moving every label", "release to redrawn")
    with chromium() as browser:
        to_open = _measure(browser, "The demo", demo, sliders)
        share_of_size = sliders.stat().st_size / report.stat().st_size
        share_of_time = to_open / _seconds_to_open(browser, report, REPORT_IS_DRAWN)
        for rows, labels in SHAPES:
            predictions = cutline.Predictions(*made_up(rows, labels), kind="logits")
            _measure(browser, f"{rows:,} x {labels:,}", predictions, sliders)
    print(f"\nAgainst the demo's report: {share_of_size:.2f}x the size, and {share_of_time:.2f}x the time to open.")
