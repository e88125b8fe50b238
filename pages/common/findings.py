"""Draws findings on a page."""

from collections.abc import Iterable

from cutline.finding import Finding
from cutline.render.blocks import Findings
from pages.common.display import show_text


def show_findings(findings: Iterable[Finding]) -> None:
    for finding in Findings(list(findings)).distinct():
        show_text(finding.message, "error" if finding.severity == "grave" else finding.severity)
