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
from cutline.monitoring.constraint_results import NOT_CHECKED, ConstraintResult
from cutline.monitoring.likely_precision import LikelyPrecision
from cutline.rule.record import PopulationRecord
from cutline.tuning.metrics_at_cuts import Review


@dataclass(frozen=True)
class LabelDrift:
    """One label's flag rate on all new rows or in one period, compared with its flag rate at tuning time.

    `expected_band` is [low, high], the range of flag rates that would not count as a shift. It and `flagged_when_tuned`
    are None if the thresholds file records no flag rate for the label.
    """

    name: str
    flagged: float
    flagged_when_tuned: float | None
    expected_band: list[float] | None
    shifted: bool
    likely_precision: LikelyPrecision | None


@dataclass(frozen=True)
class WindowDrift:
    """Every label's flag rate in the day or week that begins on `start`, or on all rows if `start` is None.

    `labels` are in the dataset's order. `order` holds indices into `labels`: the labels that have shifted come first,
    and then the labels are sorted by how far their flag rates moved.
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
    """How often one budget, such as `flagged<=3%`, was missed in a check by day or by week.

    Attributes:
        label: The label's name, or None if the budget is on the labels' mean flag rate or on a review queue.
        bound: The budget as it was written.
        periods: The number of days or weeks in which the budget was missed, by any amount.
        beyond_chance: The number of those periods in which the miss was statistically significant.
    """

    label: str | None
    bound: str
    periods: int
    beyond_chance: int


@dataclass(frozen=True)
class DriftResult:
    """The flag rates that a drift check measured. `overall` is for all rows together.

    The other fields are set only if the check had a column of times. `every` is then "day" or "week", `periods` has the
    flag rates of each period, and `overflows` counts the periods that missed each budget.
    """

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
        averages: Precision, recall and F1 under "macro", "micro" and "weighted". The values are None if the rows that
            have truth do not represent all rows (see `stats/missing_truth.py`).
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
        metrics: Precision, recall and other metrics. It is None if the rows have no true labels.
        drift: The flag rates, compared with tuning. It is set if there are no true labels, or a column of times.
        queue: The share of rows in review. It is set if there are review thresholds but no true labels.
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
        if self.diagnosis is not None:
            return f"<Check: failed. {self.diagnosis.message}>"
        gaps = [finding.message for finding in self.findings if finding.code == NOT_CHECKED]
        return f"<Check: passed, but not everything was checked. {gaps[0]}>" if gaps else "<Check: passed>"
