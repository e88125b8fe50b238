"""The result of a check, and its JSON. `render/monitoring.py` turns it into sentences and tables."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from cutline.data.reading import Reading
from cutline.diagnosis.goal_results import GoalSummary
from cutline.diagnosis.label_metrics import LabelMetrics
from cutline.finding import Finding
from cutline.measures.metrics import MAIN_KEYS
from cutline.monitoring.conditions import ConditionResult
from cutline.monitoring.constraints import ConstraintResult
from cutline.monitoring.likely_precision import LikelyPrecision
from cutline.rule.record import PopulationRecord
from cutline.tuning.metrics_at_cuts import Review


@dataclass(frozen=True)
class LabelDrift:
    """One label's flag rate in one window. `expected_band` is the range of rates that would not be a shift."""

    name: str
    flagged: float
    flagged_when_tuned: float | None
    expected_band: list[float] | None
    shifted: bool
    likely_precision: LikelyPrecision | None


@dataclass(frozen=True)
class WindowDrift:
    """The flag rates of all rows, or of the period that begins on `start`.

    `labels` are in the dataset's order. `order` lists their positions, with the label that moved most first.
    """

    start: str | None
    rows: int
    passed: bool
    labels: tuple[LabelDrift, ...]
    order: tuple[int, ...]

    @property
    def most_moved(self) -> list[LabelDrift]:
        return [self.labels[label] for label in self.order]

    def to_dict(self) -> dict[str, Any]:
        return {"start": self.start, "rows": self.rows, "passed": self.passed, "labels": list(map(asdict, self.labels))}


@dataclass(frozen=True)
class Overflow:
    """How many `periods` missed one budget, and how many of them missed it `beyond_chance`."""

    label: str | None
    bound: str
    periods: int
    beyond_chance: int


@dataclass(frozen=True)
class DriftResult:
    """The flag rates of all rows. With a column of times, `every` is "day" or "week", and each period has its own."""

    overall: WindowDrift
    every: str | None = None
    periods: tuple[WindowDrift, ...] = ()
    overflows: tuple[Overflow, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        document = {"labels": self.overall.to_dict()["labels"]}
        if self.every is not None:
            document["every"] = self.every
            document["periods"] = [period.to_dict() for period in self.periods]
            document["overflows"] = [asdict(overflow) for overflow in self.overflows]
        return document


@dataclass(frozen=True)
class QueueShare:
    """The share of rows that go to review, now and when the thresholds were tuned. Either is None if unknown."""

    review: float | None
    when_tuned: float | None


@dataclass(frozen=True)
class CheckMetrics:
    """What a check measures if the rows have true labels.

    Attributes:
        averages: Precision, recall and F1 under "macro", "micro" and "weighted". They are None if the truth is biased.
        goal: The result of the most common goal, if the thresholds have one.
        review: What goes to review, if there are review thresholds.
        estimates: Each label's metrics with intervals, if the rows are a weighted sample.
    """

    averages: Mapping[str, Mapping[str, float | None]]
    goal: GoalSummary | None
    review: Review | None
    estimates: LabelMetrics | None

    def to_dict(self) -> dict[str, Any]:
        document: dict[str, Any] = {name: dict(values) for name, values in self.averages.items()}
        if self.goal:
            document["goal"] = self.goal.to_dict()
        if self.review:
            document["review"] = self.review.to_dict()
        if self.estimates:
            document["estimates"] = [
                {key: label[key] for key in ("name", *MAIN_KEYS)}
                | {"intervals": {key: label["intervals"][key] for key in MAIN_KEYS}}
                for label in self.estimates.to_dicts()
            ]
        return document


@dataclass(frozen=True, repr=False, kw_only=True)
class CheckResult:
    """What `cutline.check` returns. It is true if the check passed, so `assert cutline.check(...)` works.

    Attributes:
        conditions: The result of each condition that the user required.
        constraints: The result of each constraint and budget that the thresholds file records.
        diagnosis: Why the check failed, or None if it passed.
        metrics: Set if the rows have true labels.
        drift: Set if they have none, or if there is a column of times.
        queue: Set if they have none, and there are review thresholds.
    """

    rows: int
    conditions: list[ConditionResult]
    constraints: list[ConstraintResult]
    diagnosis: Finding | None
    findings: list[Finding]
    population: PopulationRecord
    reading: Reading
    metrics: CheckMetrics | None = None
    drift: DriftResult | None = None
    queue: QueueShare | None = None

    @property
    def passed(self) -> bool:
        return self.diagnosis is None

    def to_dict(self) -> dict[str, Any]:
        """Return what `cutline check --json` prints."""
        return {
            "passed": self.passed,
            "rows": self.rows,
            "conditions": [condition.to_dict() for condition in self.conditions],
            "floors": [constraint.to_dict() for constraint in self.constraints],
            **(self.metrics.to_dict() if self.metrics else {"labelled": False}),
            **(self.drift.to_dict() if self.drift else {}),
            **({"review": asdict(self.queue)} if self.queue else {}),
            "population": self.population.to_dict(),
            "reading": self.reading.to_dict(),
            "diagnosis": self.diagnosis and self.diagnosis.to_dict(),
            "findings": [finding.to_dict() for finding in self.findings],
        }

    def __bool__(self) -> bool:
        return self.passed

    def _repr_html_(self) -> str:
        from cutline.render.html import notebook_html
        from cutline.render.monitoring import check_blocks

        return notebook_html(check_blocks(self))

    def __repr__(self) -> str:
        return "<Check: passed>" if self.diagnosis is None else f"<Check: failed. {self.diagnosis.message}>"
