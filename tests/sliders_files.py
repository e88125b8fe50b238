"""Reads a file of sliders, and uses one in a browser."""

import json
import re
from contextlib import contextmanager
from pathlib import Path

from browsing import visit

DATA = re.compile(r'(?<=<script type="application/json" id="data">).*?(?=</script>)', re.DOTALL)


def data_of(page_text):
    return json.loads(DATA.search(page_text)[0])


@contextmanager
def opened(browser, page_text):
    """The file in a browser with no network. Nothing may fail in the page, and it may ask for nothing."""
    path = Path("sliders.html").resolve()
    path.write_text(page_text, encoding="utf-8")
    page, faults = visit(browser, "about:blank", offline=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url.startswith((path.as_uri(), "blob:")) or faults.append(request.url))
    page.add_init_script('addEventListener("cutline-focus", ({ detail }) => { window.board = detail; })')
    page.goto(path.as_uri())
    page.locator(".saving").wait_for()
    yield page
    page.context.close()
    assert faults == []


def saved_text(page):
    """Press the button that saves the thresholds, and return the file's text."""
    with page.expect_download() as download:
        page.get_by_role("button", name="Save thresholds").click()
    return Path(download.value.path()).read_text(encoding="utf-8")


def sentences(page):
    return page.locator(".label .says > :first-child").all_inner_texts()
