"""Draws findings on a page, each as one short line that unfolds to its details."""

from collections.abc import Iterable
from html import escape

import streamlit as st

from cutline.diagnosis.checks import Check
from cutline.finding import Finding
from cutline.render.finding_lines import FindingLine, finding_lines
from cutline.workspace.wording import for_a_page

# For each severity: its class in page.css, and the word that tells it apart without colour.
TONES = {"grave": ("error", "Problem"), "warning": ("warning", "Warning"), "note": ("note", "Note")}


def show_findings(findings: Iterable[Finding], most: int | None = None) -> None:
    """Draw the findings in the order given. With `most`, draw only that many lines."""
    if lines := finding_lines(findings)[:most]:
        st.html(f'<div class="cutline-findings">{"".join(map(_line_html, lines))}</div>')


def show_checks(checks: Iterable[Check]) -> None:
    """Draw a row for each check: what was looked for, the outcome, and either the findings or how it was checked."""
    rows = []
    for check in checks:
        lines = "".join(map(_line_html, finding_lines(check.findings)))
        how = "" if check.findings and check.was_made else escape(for_a_page(check.how))
        rows.append(
            f'<tr><th scope="row">{escape(check.problem)}</th><td data-outcome="{check.outcome}">{check.outcome}</td>'
            f'<td><div class="cutline-findings">{lines}{how}</div></td></tr>'
        )
    st.html(f'<table class="cutline-checks">{"".join(rows)}</table>')


def _line_html(line: FindingLine) -> str:
    tone, word = TONES[line.severity]
    details = "".join(f"<p>{escape(for_a_page(message))}</p>" for message in line.messages)
    if line.labels:
        details += f'<ul aria-label="Labels">{"".join(f"<li>{escape(label)}</li>" for label in line.labels)}</ul>'
    summary = f"<summary><b>{word}</b><span>{escape(line.text)}</span></summary>"
    return f'<details class="cutline-finding cutline-{tone}">{summary}{details}</details>'
