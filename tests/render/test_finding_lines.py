"""On a page, a finding is one short line, and its details hold the whole message and the whole names."""

import ast
import re
from pathlib import Path

import numpy as np
import pytest

import cutline
from app_testing import csv_upload, go_to, start, text
from cutline.finding import Finding
from cutline.render.finding_lines import LONGEST_LINE, LONGEST_SUMMARY, SUMMARIES, finding_lines
from made import multilabel, wide

PACKAGE = Path(cutline.__file__).parent
LONG_NAMES = [
    f"S72.0 Displaced fracture of the base of the neck of the femur on the {side} side, with delayed healing"
    for side in ("left", "right")
]


def codes_in_the_source():
    """Return each text that is passed to `Finding` as its code, or assigned to a variable named `code`."""
    codes = set()
    for path in PACKAGE.rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        for node in ast.walk(ast.parse(source)) if "Finding(" in source else ():
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Finding":
                codes.add(getattr(node.args[0], "value", None))
            elif isinstance(node, ast.Assign):
                targets, values = (getattr(side, "elts", [side]) for side in (node.targets[0], node.value))
                pairs = zip(targets, values, strict=False)
                codes |= {getattr(value, "value", None) for name, value in pairs if getattr(name, "id", "") == "code"}
    return {code for code in codes if isinstance(code, str)}


def test_every_code_in_the_package_or_the_manual_has_a_short_line():
    manual = (PACKAGE.parent.parent / "docs" / "metrics.md").read_text(encoding="utf-8")
    table = manual.split("## Findings")[1].split("\n## ")[0]
    documented = re.findall(r"`([a-z0-9-]+)`", " ".join(re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)))
    codes = codes_in_the_source() | set(documented)
    assert {"goal-unmet", "stale-thresholds", "few-rows"} <= codes
    assert codes - set(SUMMARIES) == set(), "add a line to SUMMARIES in render/finding_lines.py"
    assert [summary for summary in SUMMARIES.values() if len(summary) > LONGEST_SUMMARY] == []


def test_a_line_names_its_labels_if_they_fit_and_else_counts_them():
    def line(*labels):
        return finding_lines([Finding("goal-unmet", "No.", labels)])[0].text

    assert line("joy", "fear") == "The goal cannot be met: 'joy' and 'fear'"
    assert line(*"abcd") == "The goal cannot be met: 4 labels"
    assert line(*LONG_NAMES) == "The goal cannot be met: 2 labels"


def test_findings_of_one_code_share_a_line_with_the_worst_severity():
    findings = [Finding("goal-unmet", "One.", ("a",)), Finding("promise", "Two.")]
    first, second = finding_lines([*findings, Finding("goal-unmet", "Three.", ("b", "a"), "grave"), *findings])
    assert (first.messages, first.labels, first.severity) == (("One.", "Three."), ("a", "b"), "grave")
    assert second.messages == ("Two.",)


def test_an_unknown_code_shows_the_start_of_its_message():
    stored = [{"code": "new", "message": message} for message in ("It is short.", "It is long. " * 20, "x" * 200, "")]
    short, long, one_word, empty = (line.text for line in finding_lines(map(Finding.from_dict, stored)))
    assert (short, empty) == ("It is short.", "new")
    assert long.startswith("It is long.") and long.endswith("…") and max(len(long), len(one_word)) <= LONGEST_LINE


@pytest.mark.slow
def test_the_page_gives_whole_names_as_text_in_the_details():
    names = [*LONG_NAMES, "<img src=x>"]
    scores, truth = multilabel(labels=3)
    app = go_to(start(csv_upload("long.csv", wide(np.minimum(scores, -0.1), truth, names))), "diagnose")
    details = re.search(r"Never flagged[^<]*: 3 labels</span></summary><p>(.*?)</p>(.*?)</details>", text(app))
    assert all(name in details[1] and name in details[2] for name in names)
    assert not any("<img" in element.proto.body for element in app.get("html"))
