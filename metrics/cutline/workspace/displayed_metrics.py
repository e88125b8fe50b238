"""The figures that bars and headline can show. browser/figures.js has the same formulas, under the same names."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.measures.counts import Counts, ratio
from cutline.render.charts.style import COLOURS, SERIES
from cutline.tuning.goal_figures import Cost, FBeta, Figure
from cutline.workspace.goal_settings import GoalSettings, parsed_goal


class CountsAndCost(NamedTuple):
    """Labels run along the last axis."""

    counts: Counts
    cost: Array
    rows: Array


FORMULAS: dict[str, Callable[[CountsAndCost, float], Array]] = {
    "precision": lambda tally, _: tally.counts.precision,
    "recall": lambda tally, _: tally.counts.recall,
    "fbeta": lambda tally, beta: FBeta("", "", beta).of(tally.counts),
    "fpr": lambda tally, _: tally.counts.fpr,
    "specificity": lambda tally, _: tally.counts.specificity,
    "npv": lambda tally, _: tally.counts.npv,
    "youden": lambda tally, _: tally.counts.recall - tally.counts.fpr,
    "mcc": lambda tally, _: tally.counts.mcc,
    "flagged": lambda tally, volume: volume * ratio(tally.counts.flagged, tally.rows),
    "coverage": lambda tally, _: ratio(tally.counts.flagged, tally.counts.support),
    "cost": lambda tally, _: ratio(tally.cost, tally.rows),
}


@dataclass(frozen=True)
class DisplayedMetric:
    name: str  # as it reads within a sentence
    formula: str
    help: str
    colour: str = SERIES[0]
    format: Literal["rate", "percent", "count", "amount"] = "rate"
    factor: float = 1.0  # beta, or the rows a day
    full: float | None = 1.0  # what fills a bar; None for a cost, whose scale is each label's own
    adds_up: bool = False  # over labels, where a rate is averaged
    over: Literal["flag", "review", "band"] = "flag"

    @property
    def title(self) -> str:
        return self.name[0].upper() + self.name[1:]

    def of(self, tally: CountsAndCost) -> Array:
        return FORMULAS[self.formula](tally, self.factor)


PRECISION = DisplayedMetric("precision", "precision", "The share of flags that are right", COLOURS["precision"])
RECALL = DisplayedMetric("recall", "recall", "The share of true cases that are found", COLOURS["recall"])
F1 = DisplayedMetric("F1", "fbeta", "The harmonic mean of precision and recall", COLOURS["f1"])
SENSITIVITY, PPV = replace(RECALL, name="sensitivity"), replace(PRECISION, name="PPV")
SPECIFICITY = DisplayedMetric("specificity", "specificity", "The share of negatives that are not flagged")
NPV = DisplayedMetric("NPV", "npv", "The share of rows not flagged that are truly negative", SERIES[2])
FPR = DisplayedMetric(
    "FPR", "fpr", "The false-positive rate: the share of negatives that are flagged", format="percent"
)
FLAGGED = DisplayedMetric("flagged", "flagged", "The share of rows that are flagged", format="percent")
COST = DisplayedMetric(
    "cost", "cost", "The cost for each row, at the goal's prices", SERIES[1], "amount", full=None, adds_up=True
)
MCC = DisplayedMetric("MCC", "mcc", "Matthews correlation")
YOUDEN = DisplayedMetric("Youden's J", "youden", "Recall minus the false-positive rate")
COVERAGE = DisplayedMetric(
    "coverage", "coverage", "The share of rows that are answered; the model abstains on the rest"
)
IN_REVIEW = replace(FLAGGED, name="in review", help="The share of rows that go to a person", over="band")
CAUGHT = replace(RECALL, name="caught", help="The share of true cases that are flagged or reviewed", over="review")

BY_KEY = {one.formula: one for one in (PRECISION, RECALL, SPECIFICITY, NPV, FPR, FLAGGED, COST, MCC, YOUDEN)}
BY_CLINICAL_TITLE = {one.name: one for one in (SENSITIVITY, PPV)}
FOR_THE_GOAL, USUAL, CLINICAL, WORKLOAD = (
    "the goal's figures",
    "precision, recall, F1",
    "sensitivity, specificity, NPV",
    "workload",
)
RATES = (PRECISION, RECALL, F1)
CLINICAL_MEASURES = (SENSITIVITY, SPECIFICITY, NPV, PPV)


def _measure_of(figure: Figure) -> DisplayedMetric:
    if not isinstance(figure, FBeta):
        return BY_CLINICAL_TITLE.get(figure.title) or BY_KEY[figure.key]
    weighing = f"F-beta: recall matters {figure.beta:g} times as much as precision"
    return F1 if figure.beta == 1 else replace(F1, name=figure.title, help=weighing, factor=figure.beta)


def named_by(goal: str) -> list[DisplayedMetric]:
    """The figures that tell how a goal fares, the leading one first."""
    parsed = parsed_goal(goal)
    return [] if parsed is None else list(map(_measure_of, parsed.figures))


def layouts_for(data: Dataset) -> list[str]:
    return [FOR_THE_GOAL, USUAL, *[CLINICAL] * data.has_negatives, WORKLOAD]


@dataclass(frozen=True)
class MetricLayout:
    """`headline` leads with the figure that matters most; `bars` are three."""

    headline: tuple[DisplayedMetric, ...]
    bars: tuple[DisplayedMetric, ...]

    @classmethod
    def of(cls, choice: str, goal: str, has_review: bool, volume: float | None) -> "MetricLayout":
        if choice == CLINICAL:
            return cls(CLINICAL_MEASURES, CLINICAL_MEASURES[:3])
        if choice == WORKLOAD:
            load = (FLAGGED, PRECISION, RECALL) if volume is None else (_a_day(volume), FLAGGED, PRECISION, RECALL)
            return cls(load, (load[0], PRECISION, RECALL))
        if choice == FOR_THE_GOAL and has_review:
            return cls((PRECISION, RECALL, IN_REVIEW, CAUGHT), (PRECISION, IN_REVIEW, CAUGHT))
        named = named_by(goal) if choice == FOR_THE_GOAL else []
        speaks_clinically = any(one in CLINICAL_MEASURES for one in named)
        rest = CLINICAL_MEASURES if speaks_clinically else RATES
        leading = tuple(dict.fromkeys([*(named or [F1]), *rest]))[:3]
        return cls(leading, RATES if set(leading) == set(RATES) else leading)

    @property
    def metrics(self) -> tuple[DisplayedMetric, ...]:
        return tuple(dict.fromkeys([*self.headline, *self.bars, PRECISION, COVERAGE]))


def _a_day(volume: float) -> DisplayedMetric:
    about = f"Flags a day, among {volume:,.0f} rows"
    return DisplayedMetric("flags a day", "flagged", about, SERIES[3], "count", volume, full=volume, adds_up=True)


@dataclass(frozen=True)
class LabelCosts:
    """Each label's cost goal. One that has another goal is priced as the common goal says."""

    common: Cost
    own: tuple[tuple[int, Cost], ...]

    @classmethod
    def of(cls, settings: GoalSettings) -> "LabelCosts | None":
        if (common := _cost_in(settings.goal)) is None:
            return None
        return cls(
            common, tuple((label, cost) for label, goal in settings.own_goals.items() if (cost := _cost_in(goal)))
        )

    def total(self, counts: Counts, by_amount: Counts, labels: Sequence[int]) -> Array:
        """The counts hold these `labels` on their last axis. In `by_amount`, each positive weighs its amount."""
        costs, own = np.array(self.common.total(counts, by_amount), np.float64), dict(self.own)
        for at, label in enumerate(labels):
            if label in own:
                costs[..., at] = own[label].total(counts[..., at], by_amount[..., at])
        return costs


def _cost_in(goal: str) -> Cost | None:
    parsed = parsed_goal(goal)
    return parsed.cost if parsed else None
