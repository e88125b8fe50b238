"""Findings: what cutline tells the user about their data or thresholds, beside the metrics."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from cutline.messages import in_a_document, spell

# Grave: a sign of a broken file, an unmet goal or a failed check. Warning: a metric may mislead. Note: it informs.
Severity = Literal["grave", "warning", "note"]
LABELS_CORRECTED = "labels-corrected"  # It qualifies every estimate of a tuning, so it stays when a threshold moves.


@dataclass(frozen=True)
class Finding:
    """One thing that the user should know.

    Attributes:
        code: A name that programs can rely on, such as "class-order". It never changes once released.
        message: Whole sentences for people. It is a `Message` if it names an option.
        labels: The names of the labels that it is about, if it is not about all of them.
        severity: How much it matters.
        summary: A short line for a page, if the usual line for its code (see `render/finding_lines.py`) would say too
            little.
        in_test_file: Whether a check that any file gets found this in the test file. The message says so too, since
            neither this nor `summary` is written to files.
    """

    code: str
    message: str
    labels: tuple[str, ...] = ()
    severity: Severity = "note"
    summary: str = field(default="", compare=False, repr=False)
    in_test_file: bool = field(default=False, compare=False, repr=False)

    def to_dict(self) -> dict[str, Any]:
        message = spell(self.message, in_a_document)
        return {"code": self.code, "message": message, "labels": list(self.labels), "severity": self.severity}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Finding":
        severity: Severity = stored["severity"] if stored.get("severity") in get_args(Severity) else "note"
        return cls(str(stored["code"]), str(stored["message"]), tuple(stored.get("labels", ())), severity)


def most_severe_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: get_args(Severity).index(finding.severity))
