"""Runs the dashboard's pages without a browser, through Streamlit's AppTest."""

import html
from pathlib import Path

from streamlit.testing.v1 import AppTest

ROOT = Path(__file__).parent.parent


def csv_upload(name, frame):
    return name, frame.to_csv(index=False).encode(), "text/csv"


def run(app):
    app.run()
    assert not app.exception, app.exception[0].stack_trace
    return app


def start(*files):
    """Open the first screen, and upload any `files` there."""
    app = run(AppTest.from_file(ROOT / "app.py", default_timeout=120))
    return upload(app, *files) if files else app


def workspace_of(app):
    return app.session_state["storage"].workspace


def upload(app, *files, box=0):
    app.file_uploader[box].set_value(list(files))
    return run(app)


def go_to(app, page):
    return run(app.switch_page(f"pages/{page}.py"))


def text(app):
    """Return the page's plain text elements, as unescaped HTML."""
    bodies = (element.proto.body for element in app.get("html"))
    return html.unescape(" ".join(body for body in bodies if "<style" not in body))


def press(app, label):
    next(button for button in app.button if button.label.startswith(label)).click()
    return run(app)


def select(app, label, value):
    next(box for box in app.selectbox if box.label == label).select(value)
    return app
