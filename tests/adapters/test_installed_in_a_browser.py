import pytest
from playwright.sync_api import expect

from browsing import chromium, server, settle, visit
from installing import install, installs
from notebooks import notebook, run_cell

pytestmark = pytest.mark.end_to_end

CELL = """import cutline
print(cutline.__file__)
cutline.show(cutline.Predictions([[0.9, 0.2], [0.1, 0.7]], [[1, 0], [0, 1]], names=["a", "b"]))"""


def test_an_install_outside_the_checkout_serves_the_dashboard_and_with_its_extra_the_widget(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    with chromium() as browser:
        for python in installs(tmp_path):
            with server(python=python, cwd=tmp_path) as url:
                page = visit(browser, url)
                settle(page)
                expect(page.locator(".label .name")).to_have_count(26)
                expect(page.locator("[data-chart=precision]")).to_be_visible(timeout=60_000)
                page.context.close()
        install(python, f"{next(tmp_path.glob('*.whl'))}[notebook]", "ipykernel")
        with notebook(browser, tmp_path, [CELL], python) as page:
            output = run_cell(page, 0)
            expect(output.locator(".label .name")).to_have_text(["a", "b"], timeout=60_000)
            expect(output.locator("[data-chart]")).to_have_count(3)
            expect(output).to_contain_text("site-packages")
