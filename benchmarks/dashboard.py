"""In Chromium: from the command to the first chart, frames a second in a drag, and the memory of an upload."""

import os
import shutil
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd

import cutline
from benchmarks.measuring import heading, made_up, memory, row

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from browsing import chromium, open_page, press_slider, server, serving, settle, upload, visit

SHAPES = ((5_000, 30), (1_000_000, 100), (20_000, 5_000))
STARTS = 5
CUTLINE = [sys.executable, "-m", "cutline", "--no-browser", "--port"]
FIRST_CHART = "svg[data-chart=precision] .curve"
BARE_PAGE = """
import plotly.graph_objects as go
import streamlit as st

st.plotly_chart(go.Figure(go.Scatter(x=[0, 1], y=[1, 0])))
"""

# One move in every frame, for two seconds.
DRAG = """async (slider) => {
  const start = await new Promise(requestAnimationFrame);
  for (let frame = 0; frame < 120; frame++) {
    slider.value = 0.2 + (0.6 * frame) / 120;
    slider.dispatchEvent(new Event("input"));
    await new Promise(requestAnimationFrame);
  }
  return 120000 / (performance.now() - start);
}"""
# From the pointer's release until the server has answered, its run has ended, and a frame has been drawn.
RELEASE = """(board) => {
  window.released = new Promise((done) => addEventListener("pointerup", async () => {
    const start = performance.now();
    const busy = () => board.dataset.settled !== "true"
      || !document.querySelector('[data-test-script-state="notRunning"]');
    do await new Promise(requestAnimationFrame); while (busy());
    await new Promise(requestAnimationFrame);
    done(performance.now() - start);
  }, { once: true }));
}"""


def _wait_for(page: Any, selector: str) -> None:
    """Wait for an element. Playwright's own waiting looks only twice a second, which is too coarse for a timing."""
    deadline = time.monotonic() + 120
    while not page.locator(selector).count():
        assert time.monotonic() < deadline, f"{selector} never appeared"
        time.sleep(0.04)


def _seconds_to_chart(browser: Any, command: list[str], chart: str) -> float:
    page, started = visit(browser, "about:blank"), time.perf_counter()
    with serving(command) as (address, _):
        page.goto(address)
        _wait_for(page, chart)
        seconds = time.perf_counter() - started
        page.context.close()
    return seconds


def _measure(browser: Any, *arguments: Path) -> tuple[float, float, float, float]:
    received: list[int] = []
    page, started = visit(browser, "about:blank"), time.perf_counter()
    with server(*arguments) as address:
        page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: received.append(len(frame))))
        page.goto(address)
        _wait_for(page, FIRST_CHART)
        first_chart = time.perf_counter() - started
        settle(page)
        sliders, times = (page.locator(".shared input.flag"), page.locator(".label input.flag").first), []
        frames = statistics.median(sliders[0].evaluate(DRAG) for _ in range(3))
        received.clear()
        for turn in range(12):
            page.locator(".board").evaluate(RELEASE)
            press_slider(page, sliders[turn % 2], 0.3 + turn / 30)
            page.mouse.up()
            times.append(page.evaluate("window.released"))
        page.context.close()
    return first_chart, frames, statistics.median(times), sum(received) / len(times)


def time_the_start(browser: Any, folder: Path) -> None:
    """Start the demo and a bare Streamlit page in turns. The bare page has the dashboard's server settings."""
    (folder / "bare.py").write_text(BARE_PAGE)
    shutil.copytree(Path(__file__).parent.parent / ".streamlit", folder / ".streamlit", dirs_exist_ok=True)
    streamlit = [sys.executable, "-m", "streamlit", "run", str(folder / "bare.py"), "--server.headless=true"]
    starts = ((CUTLINE, FIRST_CHART), ([*streamlit, "--server.port"], ".scatterlayer .trace"))
    turns = np.array([[_seconds_to_chart(browser, *start) for start in starts] for _ in range(1 + STARTS)])
    ours, bare = np.median(turns[1:], axis=0)  # The first turn fills the caches.
    heading("command to first chart, the demo", "a bare Streamlit page with one Plotly chart", "ratio")
    row(f"{ours:.1f} s", f"{bare:.1f} s", f"{ours / bare:.2f}x")


def time_the_sliders(browser: Any, folder: Path) -> None:
    drags = "frames a second, moving every label", "release to redrawn", "against the demo", "sent on release"
    heading("data", "command to first chart", *drags)
    demo = _measure(browser)
    for shape in (None, *SHAPES):
        if shape:
            cutline.save(folder / "val.npz", *made_up(*shape), kind="logits")
        start, frames, release, size = _measure(browser, folder / "val.npz") if shape else demo
        name = f"{shape[0]:,} x {shape[1]:,}" if shape else "the demo"
        after = f"{release:.0f} ms", f"{release / demo[2]:.2f}x", f"{size / 1e3:.0f} kB"
        row(name, f"{start:.1f} s", f"{frames:.0f}", *after)


def _large_files(folder: Path) -> Iterator[Path]:
    """Write files of about 500 MB, one at a time."""
    scores, truth = made_up(1_000_000, 100)
    np.savez(folder / "upload.npz", logits=scores, labels=truth)
    yield folder / "upload.npz"
    columns = {f"score_{label}": scores[:, label] for label in range(38)}
    pd.DataFrame(columns | {f"true_{label}": truth[:, label] for label in range(38)}).to_csv(
        folder / "upload.csv", index=False
    )
    yield folder / "upload.csv"


def measure_uploads(browser: Any, folder: Path) -> None:
    """Measure how much the server's resident memory has grown since it showed the demo, as a multiple of the file."""
    later = "after Tune", "after a refresh and a second tab", "after the micro average's curves"
    heading("upload", "held when it is open", *later, "peak")
    for path in _large_files(folder):
        with serving(CUTLINE) as (address, process):
            page = visit(browser, address)
            page.context.set_default_timeout(600_000)
            page.set_default_timeout(600_000)
            settle(page)
            before, held = memory("VmRSS", process.pid), []
            upload(page, path)
            page.locator(".cutline-title", has_text=path.name).wait_for()
            settle(page)
            held.append(memory("VmRSS", process.pid))
            page.locator(".tune").click()
            settle(page)
            held.append(memory("VmRSS", process.pid))
            for tab in (page, page.context.new_page()):
                tab.goto(address)
                settle(tab)
            held.append(memory("VmRSS", process.pid))
            open_page(page, "Curves")
            page.get_by_text("Micro average", exact=True).click()
            page.locator(".st-key-chart-micro-threshold").wait_for()
            page.locator('[data-test-script-state="notRunning"]').wait_for()
            held += [memory("VmRSS", process.pid), memory("VmHWM", process.pid)]
            page.context.close()
        size = path.stat().st_size / 1e6
        row(f"{size:.0f} MB, {path.suffix[1:].upper()}", *(f"{(value - before) / size:.2f}x" for value in held))


def run(folder: Path) -> None:
    # The servers keep their compiled modules, as after `pip install`, even where Python is set not to write them.
    with_bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    with mock.patch.dict(os.environ, with_bytecode), chromium() as browser:
        for section in (time_the_start, time_the_sliders, measure_uploads):
            section(browser, folder)
            print()
