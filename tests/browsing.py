"""A dashboard server and a real Chromium, for tests and benchmarks."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
NO_BROWSER = (
    "These tests need Chromium, and it could not be downloaded. Install it with `sudo apt-get install chromium` or "
    f"`{sys.executable} -m playwright install --with-deps chromium`, or set CUTLINE_CHROMIUM to a Chrome binary."
)


@contextmanager
def chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    path = os.environ.get("CUTLINE_CHROMIUM") or next(filter(None, map(shutil.which, names)), None)
    with sync_playwright() as playwright:
        missing = path is None and not Path(playwright.chromium.executable_path).exists()
        if missing and subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"]).returncode:
            raise RuntimeError(NO_BROWSER)
        browser = playwright.chromium.launch(executable_path=path, args=QUIET)
        yield browser
        browser.close()


@contextmanager
def server(*arguments, python=sys.executable, cwd=None, port=0):
    """Runs `cutline` with these arguments, and gives its address."""
    command = [python, "-m", "cutline", *map(str, arguments), "--no-browser", "--port"]
    with serving(command, cwd, port) as (address, _):
        yield address


@contextmanager
def serving(command, cwd=None, port=0):
    """Runs a Streamlit server, whose port is added to the end of `command`. Gives its address and its process."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        probe.bind(("127.0.0.1", port))
        port = probe.getsockname()[1]
    command = [*command, str(port)]
    with subprocess.Popen(
        command, cwd=cwd, stdout=subprocess.DEVNULL, env=os.environ | {"STREAMLIT_LOGGER_LEVEL": "warning"}
    ) as process:
        try:
            for _ in range(3600):
                assert process.poll() is None, "the server stopped"
                try:
                    urllib.request.urlopen(f"http://localhost:{port}/_stcore/health", timeout=5).close()
                    break
                except urllib.error.HTTPError:  # it answers, under a base path
                    break
                except OSError:
                    time.sleep(0.05)
            yield f"http://localhost:{port}/", process
        finally:
            process.kill()


def visit(browser, address, **settings):
    """A page in a browser profile of its own."""
    page = browser.new_context(viewport={"width": 1440, "height": 900}, **settings).new_page()
    page.set_default_timeout(60_000)
    page.goto(address)
    return page


def settle(page):
    page.locator('.board[data-settled="true"]').wait_for()
    page.locator('[data-test-script-state="notRunning"]').wait_for()


def next_frame(page):
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def open_page(page, name):
    """Follow the link in the navigation whose title starts with `name`."""
    is_in_the_menu = name.startswith(("Diagnose", "Compare", "Watch"))
    if is_in_the_menu:
        page.get_by_test_id("stTopNavSection").click()
    page.get_by_role("menuitem" if is_in_the_menu else "link", name=re.compile(f"^{name}")).first.click()


def choose_goal(picker, title, number=None):
    """Choose the entry that starts with `title` in a menu of goals, and type `number` into its box."""
    menu = picker.locator(".goal-form")
    menu.select_option(label=next(text for text in menu.locator("option").all_inner_texts() if text.startswith(title)))
    if number is not None:
        picker.locator(".goal-number input, .goal-text").locator("visible=true").fill(number)


def upload(page, *paths):
    page.locator("input[type=file]").first.set_input_files(paths)


def on_screen(page, box=".value"):
    return [float(text) for text in page.locator(f".label {box} + span").all_inner_texts()]


def press_slider(page, slider, position):
    """Press on a slider, and drag to `position` (0 to 1) without letting go."""
    box = slider.bounding_box()
    middle = box["y"] + box["height"] / 2
    page.mouse.move(box["x"] + 7 + (box["width"] - 14) * float(slider.input_value()), middle)
    page.mouse.down()
    page.mouse.move(box["x"] + 7 + (box["width"] - 14) * position, middle, steps=8)


def click_chart(page, name, x, y):
    plot = page.locator(f".st-key-chart-{name} .js-plotly-plot")
    plot.locator(".scatterlayer .trace").first.wait_for(state="attached")
    if page.locator(".board").count():
        settle(page)
    place = "(p, [x, y]) => [p._fullLayout.xaxis, p._fullLayout.yaxis].map((a, i) => a._offset + a.l2p([x, y][i]))"
    (left, top), box = plot.evaluate(place, [x, y]), plot.bounding_box()
    page.mouse.move(box["x"] + left, box["y"] + top)  # once: Plotly drops a click while a second hover is pending
    plot.locator(".hovertext").wait_for()
    page.mouse.down()
    page.mouse.up()
