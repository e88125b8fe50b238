"""What a check found."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cutline.finding import Finding
from cutline.monitoring.conditions import ConditionResult
from cutline.monitoring.constraints import ConstraintResult


@dataclass(frozen=True, repr=False)
class CheckResult:
    """What `cutline.check` returns."""

    passed: bool
    rows: int
    conditions: list[ConditionResult]
    floors: list[ConstraintResult]
    diagnosis: Finding | None  # why it failed
    findings: list[Finding]
    figures: Mapping[str, Any]  # the averages, the goal's own figures, and how the file was read

    def to_dict(self) -> dict[str, Any]:
        """What `cutline check --json` prints."""
        return {
            "passed": self.passed,
            "rows": self.rows,
            "conditions": [one.to_dict() for one in self.conditions],
            "floors": [one.to_dict() for one in self.floors],
            **self.figures,
            "diagnosis": None if self.diagnosis is None else self.diagnosis.to_dict(),
            "findings": [one.to_dict() for one in self.findings],
        }

    def __bool__(self) -> bool:
        """So that `assert cutline.check(...)` can fail."""
        return self.passed

    def _repr_html_(self) -> str:
        from cutline.render.notebook_tables import of_a_check

        return of_a_check(self)

    def __repr__(self) -> str:
        return (
            f"<Check: {'passed' if self.passed else 'failed'}{f'. {self.diagnosis.message}' if self.diagnosis else ''}>"
        )
