import pytest
from playwright.sync_api import expect

from browsing import chromium, server, settle, visit

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="session")
def address(tmp_path_factory):
    with server(cwd=tmp_path_factory.mktemp("elsewhere")) as url:
        yield url


@pytest.fixture
def demo(browser, address):
    """The first screen in a new browser. Nothing may fail in the page, or leave the machine."""
    page, faults = visit(browser, "about:blank"), []
    local = (address, "data:", "blob:")
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
    page.goto(address)
    settle(page)
    yield page
    assert faults == []
    expect(page.get_by_test_id("stException")).to_have_count(0)
    page.context.close()
