"""In Chromium: from the command to the first chart, frames a second in a drag, and from release to redrawn."""

import statistics
import sys
import time
from pathlib import Path
from typing import Any

import cutline
from benchmarks.measuring import heading, made_up, row

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from browsing import chromium, press_slider, server, settle, visit

SHAPES = ((5_000, 30), (1_000_000, 100), (20_000, 5_000))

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


def _measure(browser: Any, *arguments: Path) -> tuple[float, float, float, float]:
    received: list[int] = []
    page, started = visit(browser, "about:blank"), time.perf_counter()
    with server(*arguments) as address:
        page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: received.append(len(frame))))
        page.goto(address)
        page.locator(".st-key-chart-precision .scatterlayer .trace").first.wait_for(state="attached")
        first_chart = time.perf_counter() - started
        settle(page)
        page.locator(".st-key-chart-threshold .cutline-marker").wait_for()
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


def run(folder: Path) -> None:
    drags = "frames a second, moving every label", "release to redrawn", "against the demo", "sent on release"
    heading("data", "command to first chart", *drags)
    with chromium() as browser:
        demo = _measure(browser)
        for shape in (None, *SHAPES):
            if shape:
                cutline.save(folder / "val.npz", *made_up(*shape), kind="logits")
            start, frames, release, size = _measure(browser, folder / "val.npz") if shape else demo
            name = f"{shape[0]:,} x {shape[1]:,}" if shape else "the demo"
            after = f"{release:.0f} ms", f"{release / demo[2]:.2f}x", f"{size / 1e3:.0f} kB"
            row(name, f"{start:.1f} s", f"{frames:.0f}", *after)
