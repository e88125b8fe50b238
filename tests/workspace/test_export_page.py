"""The code on the Export page."""

import json

import pytest

from app_testing import csv_upload, go_to, run, start, text, workspace_of
from cutline.rule.snippets import LANGUAGES
from made import multilabel, span_rows, wide

pytestmark = pytest.mark.slow


def show(app, title):
    workspace_of(app).view.choices["language"] = title
    return run(app)


def test_the_page_shows_the_code_of_the_present_thresholds_in_each_language():
    app = start(csv_upload("val.csv", wide(*multilabel())))
    workspace_of(app).tune()
    go_to(app, "export")
    for name, language in LANGUAGES.items():
        assert show(app, language.title).code[0].value == workspace_of(app).thresholds().code(name).strip()
        assert ("are inside this code" in text(app)) == (name in ("sql", "javascript"))
        assert f"Download thresholds{language.suffix}" in [button.label for button in app.button]


def test_a_language_that_cannot_hold_the_rule_says_why():
    app = go_to(start(csv_upload("val.csv", wide(*multilabel(labels=2), names=["Joy", "joy"]))), "export")
    assert "SQL would take 'Joy' and 'joy' for one column" in text(show(app, "SQL"))
    assert "export function flagged" in show(app, "JavaScript").code[0].value


def test_spans_have_code_too():
    app = go_to(start(("spans.json", json.dumps(span_rows()).encode(), "application/json")), "export")
    assert "def flagged(spans)" in app.code[0].value
    assert "a row for each span" in show(app, "SQL").code[0].value
