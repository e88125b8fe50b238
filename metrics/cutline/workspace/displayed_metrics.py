"""Which metrics the sliders show, and how. Their definitions come from `cutline.measures.metrics`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.measures import metrics
from cutline.measures.counts import Counts, ratio
from cutline.measures.metrics import Cost, FBeta, Metric, metric_named
from cutline.render.charts.style import COLOURS, SERIES
from cutline.workspace.goal_settings import GoalSettings, parsed_goal

# The choices in the "Show" menu.
FOR_THE_GOAL = "the goal's metrics"
STANDARD = "precision, recall, F1"
CLINICAL = "sensitivity, specificity, NPV"
WORKLOAD = "workload"

_COLOURS = {**COLOURS, "fbeta": COLOURS["f1"], "npv": SERIES[2], "cost": SERIES[1]}  # By the metric's formula key.


@dataclass(frozen=True)
class DisplayedMetric:
    """A metric, with what is needed to show it in a label's bar or in a tile (a large number above the sliders).

    Attributes:
        name: The metric's name, as it is written in the middle of a sentence.
        help: The text of the tooltip.
        over: Which rows count as predicted positive: the flagged rows ("flag"), the flagged and the reviewed rows
            together ("review"), or only the reviewed rows ("band").
        rows_per_day: If given, the metric is a share of rows, and is multiplied by this number to show a daily count.
    """

    metric: Metric
    name: str
    help: str
    over: Literal["flag", "review", "band"] = "flag"
    rows_per_day: float | None = None

    @classmethod
    def of(cls, metric: Metric) -> "DisplayedMetric":
        name = "cost per row" if isinstance(metric, Cost) else metric.short_title or metric.title
        return cls(metric, name, metric.description)

    @property
    def title(self) -> str:
        return self.name[0].upper() + self.name[1:]

    @property
    def is_cost(self) -> bool:
        return isinstance(self.metric, Cost)

    @property
    def adds_up(self) -> bool:
        """Whether the value for all labels together is the sum of the labels' values, rather than an average."""
        return self.is_cost or self.rows_per_day is not None

    def values(self, counts: Counts, total_cost: Array) -> Array:
        """Return the metric for each entry of `counts`.

        `total_cost` has the same shape as `counts`. It is used only if the metric is a cost, which is shown per row.
        """
        if self.is_cost:  # The prices can differ between labels, so the cost was counted beforehand.
            return ratio(total_cost, counts.total)
        return self.metric.of(counts) * (self.rows_per_day or 1)

    def to_dict(self) -> dict[str, str | float | None]:
        """Return the description from which the browser computes and draws this metric.

        "formula" names a formula in the JavaScript. "factor" is that formula's parameter: beta for an F-score, or else
        the number of rows a day, or 1. "full" is the value at which a bar is drawn full.
        """
        metric, scale = self.metric, self.rows_per_day or 1.0
        return {
            "name": self.name,
            "short": self.title,
            "help": self.help,
            "formula": metric.formula_key,
            "factor": metric.beta if isinstance(metric, FBeta) else scale,
            "over": self.over,
            "colour": SERIES[3] if self.rows_per_day else _COLOURS.get(metric.formula_key, SERIES[0]),
            "format": "count" if self.rows_per_day else metric.unit,
            "full": None if self.is_cost else scale * metric.limits[1],
        }


PRECISION, RECALL, F1 = STANDARD_METRICS = tuple(map(DisplayedMetric.of, metrics.MAIN_METRICS))
CLINICAL_METRICS = tuple(
    DisplayedMetric.of(metric_named(name)) for name in ("sensitivity", "specificity", "npv", "ppv")
)
FLAGGED, COST, COVERAGE = map(DisplayedMetric.of, (metrics.FLAGGED, metrics.COST, metrics.COVERAGE))
IN_REVIEW = replace(DisplayedMetric.of(metrics.REVIEW_SHARE), metric=metrics.FLAGGED, over="band")
AS_A_PERCENTAGE, AS_A_RATE = FLAGGED, F1  # the looks of a tile whose value the server computes
CAUGHT = DisplayedMetric(
    metrics.RECALL, "recall with review", "The share of positives that are flagged or reviewed.", "review"
)


@dataclass(frozen=True)
class MetricLayout:
    """Which metrics are shown where.

    Attributes:
        headline: The metrics of the tiles (the large numbers above the sliders), with the most important one first.
        bars: The metrics of the three bars beside each label's slider.
    """

    headline: tuple[DisplayedMetric, ...]
    bars: tuple[DisplayedMetric, ...]

    @staticmethod
    def choices(data: Dataset) -> list[str]:
        """Return the choices in the "Show" menu that suit `data`."""
        return [FOR_THE_GOAL, STANDARD, *([CLINICAL] if data.has_negatives else []), WORKLOAD]

    @classmethod
    def of(cls, choice: str, goal: str, has_review: bool, rows_per_day: float | None) -> "MetricLayout":
        """Return the layout for `choice`, an entry of the "Show" menu. `goal` is the text of the common goal."""
        if choice == CLINICAL:
            return cls(CLINICAL_METRICS, CLINICAL_METRICS[:3])
        if choice == WORKLOAD:
            load = FLAGGED if rows_per_day is None else _flags_per_day(rows_per_day)
            return cls((load, PRECISION, RECALL), (load, PRECISION, RECALL))
        if choice == FOR_THE_GOAL and has_review:
            return cls((PRECISION, IN_REVIEW, CAUGHT), (PRECISION, IN_REVIEW, CAUGHT))
        parsed = parsed_goal(goal) if choice == FOR_THE_GOAL else None
        of_goal = list(map(DisplayedMetric.of, parsed.metrics)) if parsed else [F1]
        others = CLINICAL_METRICS if set(of_goal) & set(CLINICAL_METRICS) else STANDARD_METRICS
        headline = tuple(dict.fromkeys([*of_goal, *others]))[:3]
        return cls(headline, STANDARD_METRICS if set(headline) == set(STANDARD_METRICS) else headline)

    @property
    def metrics(self) -> tuple[DisplayedMetric, ...]:
        """Every metric that is sent to the browser, each listed once.

        The last four are always included, because the tiles of multi-class data and of whole rows need them.
        """
        return tuple(dict.fromkeys([*self.headline, *self.bars, PRECISION, COVERAGE, AS_A_PERCENTAGE, AS_A_RATE]))


def _flags_per_day(rows_per_day: float) -> DisplayedMetric:
    help_text = f"The number of flags a day, among {rows_per_day:,.0f} rows."
    return DisplayedMetric(metrics.FLAGGED, "flags a day", help_text, rows_per_day=rows_per_day)


@dataclass(frozen=True)
class LabelCosts:
    """The price of each outcome (TP, FP, FN and TN) for every label.

    Attributes:
        common: The prices in the common goal. They apply to every label that is not in `own`.
        own: The prices of the labels that have a cost goal of their own, by the label's index.
    """

    common: Cost
    own: dict[int, Cost]

    @classmethod
    def of(cls, settings: GoalSettings) -> "LabelCosts | None":
        """Return the prices in `settings`, or None if the common goal is not a cost."""
        if (common := _cost_in(settings.goal)) is None:
            return None
        return cls(common, {label: cost for label, goal in settings.own_goals.items() if (cost := _cost_in(goal))})

    def total(self, counts: Counts, by_amount: Counts, labels: Sequence[int]) -> Array:
        """Return the total cost of each of `labels`, from counts of shape (..., len(labels)).

        `by_amount` has the same counts, with each positive weighted by its amount.
        """
        totals = np.array(self.common.total(counts, by_amount), np.float64)
        for column, label in enumerate(labels):
            if label in self.own:
                totals[..., column] = self.own[label].total(counts[..., column], by_amount[..., column])
        return totals


def _cost_in(goal: str) -> Cost | None:
    parsed = parsed_goal(goal)
    return parsed.cost if parsed else None
