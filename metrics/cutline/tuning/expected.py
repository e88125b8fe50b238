"""`expected`, as the thresholds file and the results hold it. docs/tuning.md lists its keys."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.tuning.estimates import Estimates
from cutline.tuning.goal_figures import F1_FIGURE, PRECISION, RECALL, Figure
from cutline.tuning.goals import Goal, leading_goal
from cutline.tuning.outcome import MetricsAtCuts

USUAL = (PRECISION, RECALL, F1_FIGURE)
ANSWER_KEYS = ("coverage", "accuracy_when_answered")


def stored(value: float | None, digits: int = 6) -> float | None:
    """Short, and None for what is not known. A small cost keeps its digits."""
    if value is None or math.isnan(value):
        return None
    return round(float(value), digits) if abs(value) >= 0.01 else float(f"{value:.{digits - 2}g}")


def _interval(estimate: Sequence[float]) -> list[float | None] | None:
    value, low, high = estimate
    if math.isnan(value):
        return None
    kept = stored(value) or 0.0
    return [min(stored(low, 4) or 0.0, kept), max(stored(high, 4) or 0.0, kept)]


def told(estimates: dict[str, Any]) -> dict[str, Any]:
    """From (value, low, high) under each key."""
    values = {key: stored(one[0]) for key, one in estimates.items()}
    return values | {"intervals": {key: _interval(one) for key, one in estimates.items()}}


def of_labels(estimates: Estimates, goals: Sequence[Goal]) -> list[dict[str, Any]]:
    """Precision, recall and F1, and the figures of each label's own goal."""
    figures = {goal.text: (*USUAL, *goal.figures) for goal in goals}
    tables = {figure: estimates.by_label(figure).T.tolist() for some in figures.values() for figure in some}
    return [told({one.key: tables[one][at] for one in figures[goal.text]}) for at, goal in enumerate(goals)]


def averages(outcome: MetricsAtCuts) -> dict[str, Any]:
    every = np.arange(len(outcome.dataset.names))
    return {
        "macro": {figure.key: stored(outcome.by_label(figure)[outcome.averaged(every)].mean()) for figure in USUAL},
        "micro": {figure.key: stored(outcome.pooled(figure, every)) for figure in USUAL},
    }


def of_the_whole(
    estimates: Estimates, goals: Sequence[Goal], in_sample: MetricsAtCuts, default: MetricsAtCuts
) -> dict[str, Any]:
    every, dataset = np.arange(len(goals)), in_sample.dataset
    overall = dataset.overall(estimates.held_out.outcome.counts)
    return {
        "goal": of_the_goal(estimates, goals, in_sample, default),
        "macro": told({figure.key: estimates.macro(figure, every) for figure in USUAL}),
        "micro": told({figure.key: estimates.micro(figure, every) for figure in USUAL}),
        **{key: stored(overall[key]) for key in ANSWER_KEYS if key in overall},
        "in_sample": averages(in_sample),
        "default": averages(default) | {"threshold": dataset.default},
    }


def of_the_goal(
    estimates: Estimates, goals: Sequence[Goal], in_sample: MetricsAtCuts, default: MetricsAtCuts
) -> dict[str, Any]:
    """The leading goal's own figures, each beside what it is on these rows and at the default threshold."""
    goal, labels = leading_goal(goals)

    def entry(figure: Figure) -> dict[str, Any]:
        estimate: Array = estimates.of_all(goal, figure, labels)
        no_model = in_sample.without_a_model(figure, labels)
        return {
            "key": figure.key,
            "title": goal.title_of_all(figure, len(labels)),
            "value": stored(estimate[0]),
            "interval": _interval(estimate.tolist()),
            "in_sample": stored(in_sample.of_all(goal, figure, labels)),
            "default": stored(default.of_all(goal, figure, labels)),
            **({} if no_model is None else {"no_model": stored(no_model)}),
        }

    others = len(goals) - len(labels)
    return {"text": goal.text, "labels": len(labels), "other_labels": others, "figures": list(map(entry, goal.figures))}
