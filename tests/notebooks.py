"""A real JupyterLab, and a notebook in it."""

import json
import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import nbformat
from playwright.sync_api import expect

from browsing import visit

OFFLINE = [
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false"},
    "notebook-extension/tracker": {"windowingMode": "none"},  # or cells out of sight are not drawn
}


def _write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value), encoding="utf-8")


@contextmanager
def notebook(browser, folder, cells, python=sys.executable):
    """A page that has these cells open, with a kernel of this `python`. Nothing of the user's Jupyter is touched."""
    kernel = {"display_name": "tested", "language": "python"}
    argv = [str(python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    _write_json(folder / "DATA/kernels/tested/kernel.json", kernel | {"argv": argv})
    for plugin, values in SETTINGS.items():
        _write_json(folder / f"CONFIG/lab/user-settings/@jupyterlab/{plugin}.jupyterlab-settings", values)
    document = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    document.metadata["kernelspec"] = kernel | {"name": "tested"}
    nbformat.write(document, folder / "test.ipynb")

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port, token = probe.getsockname()[1], secrets.token_hex()
    own = {f"JUPYTER_{name}_DIR": str(folder / name) for name in ("CONFIG", "DATA", "RUNTIME")}
    own |= {"IPYTHONDIR": str(folder / "IPYTHON"), "JUPYTER_TOKEN": token}
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}", "--log-level=ERROR", *OFFLINE]
    options += ["--KernelSpecManager.allowed_kernelspecs=tested", "--MappingKernelManager.default_kernel_name=tested"]
    with subprocess.Popen([sys.executable, "-m", "jupyterlab", *options], cwd=folder, env=os.environ | own) as lab:
        try:
            _wait_for(port, lab)
            page = visit(browser, f"http://127.0.0.1:{port}/doc/tree/test.ipynb?token={token}")
            # The toolbar's indicator shows "idle" before there is a kernel, so wait for the status bar. A cell that is
            # run too early makes JupyterLab start a second kernel, and widgets are then never drawn.
            page.locator("#jp-main-statusbar").get_by_text("tested | Idle").wait_for()
            yield page
            page.context.close()
        finally:
            lab.terminate()  # which stops the kernel too


def _wait_for(port, process):
    for _ in range(1200):
        assert process.poll() is None, "JupyterLab stopped"
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.1)


def run_cell(page, number):
    """Its output, once it has run."""
    cell = page.locator(".jp-Notebook .jp-CodeCell").nth(number)
    prompt = cell.locator(".jp-InputPrompt")
    before = prompt.inner_text()
    for _ in range(10):  # just after it opens, JupyterLab may still move the focus and drop a key
        cell.locator(".cm-content").click()
        page.keyboard.press("Control+Enter")
        with suppress(AssertionError):
            expect(prompt).not_to_have_text(before, timeout=5_000)
            break
    prompt.filter(has_not_text=before).filter(has_not_text="*").filter(has_text="]").wait_for()
    return cell.locator(".jp-OutputArea")
