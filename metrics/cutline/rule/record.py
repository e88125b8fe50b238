"""What is known about a rule: what it was chosen for, on which data, and what it should score."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class LabelRecord:
    goal: str | None = None
    status: str = "fixed"  # or tuned, borrowed, few-positives, unmet
    note: str | None = None
    band: list[float] | None = None
    expected: dict[str, Any] | None = None
    tuned_on: dict[str, Any] = field(default_factory=dict)  # counts and areas, for `cutline check`
    more: Mapping[str, Any] = field(default_factory=dict)  # further keys of the label in the file

    def is_unmet(self, level: str = "flag", slice_name: str | None = None) -> bool:
        """Whether tuning could not meet the goal of this level ("flag" or "review"), overall or in one slice."""
        places = self.more.get("unmet_at")
        return self.status == "unmet" and (places is None or {"level": level, "slice": slice_name} in places)


@dataclass(frozen=True)
class Record:
    """Each field is a part of the thresholds file, which docs/thresholds-file.md describes."""

    labels: tuple[LabelRecord, ...]
    expected: Mapping[str, Any] = field(default_factory=dict)  # for all labels together
    settings: Mapping[str, Any] = field(default_factory=dict)
    reading: Mapping[str, Any] = field(default_factory=dict)  # the reading options that the user gave
    data: Mapping[str, Any] = field(default_factory=dict)
    findings: tuple[dict[str, Any], ...] = ()

    @property
    def column(self) -> str | None:
        """The lone column of scores that was tuned on, if it had a name."""
        column = self.data.get("column") or self.reading.get("column")
        return column if isinstance(column, str) else None
