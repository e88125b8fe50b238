"""Chooses the one or two estimates for new data that the first screen shows, and the labels that they cover."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cutline.data.decisions import Decisions
from cutline.diagnosis.goal_results import unit_of
from cutline.measures.metrics import MAIN_METRICS, Metric
from cutline.phrases import metric_text, threshold_text
from cutline.rule.expected import Expected, ExpectedMetrics, GoalMetric
from cutline.tuning.goals import DEFAULT_GOAL, Goal, leading_goal
from cutline.tuning.metrics_at_cuts import MetricsAtCuts
from cutline.workspace.goal_settings import parsed_goal
from cutline.workspace.state import WorkspaceState
from cutline.workspace.unmet_goals import unmet_records

MOST_ESTIMATES = 2
LONGEST_CAPTION = 70  # characters


@dataclass(frozen=True)
class Estimate:
    """A metric to expect on new data, as text: its name, its value, and its 95% interval or ""."""

    title: str
    value: str
    interval: str


class _Reason(NamedTuple):
    """What the labels in an average have in common, worded to follow "labels that" and "label that"."""

    plural: str
    singular: str


_AS_TUNED = _Reason("are as tuned", "is as tuned")
_MEET_THE_GOAL = _Reason("meet the goal on this file", "meets the goal on this file")
# By the rows that a metric is a share of: the flagged ones for precision, and the others for NPV.
_WHERE_DEFINED = {
    "flagged": _Reason("flag enough rows", "flags enough rows"),
    "unflagged": _Reason("pass over some rows", "passes over some rows"),
}


@dataclass(frozen=True)
class _Scope:
    """The labels that an average covers, and a reason for each way in which others were left out."""

    labels: list[int]
    reasons: tuple[_Reason, ...] = ()

    def only(self, is_kept: Callable[[int], bool], reason: _Reason) -> "_Scope":
        kept = list(filter(is_kept, self.labels))
        return self if len(kept) == len(self.labels) else _Scope(kept, tuple(dict.fromkeys([*self.reasons, reason])))


def headline_estimates(state: WorkspaceState) -> tuple[list[Estimate], str] | None:
    """Return the estimates of the most common goal's metrics with their caption, or None if there are none.

    An average covers only the labels for which it means something. If that is not all of them, the caption says so.
    """
    records = state.current_tuning.records
    by_label = {label: record.expected for label, record in enumerate(records) if record and record.expected}
    if state.tuned is None or not by_label:
        return None
    goals = [(record and parsed_goal(record.goal or "")) or DEFAULT_GOAL for record in records]
    goal, scope = _goal_and_scope(
        state, goals, _Scope(list(range(len(records)))).only(by_label.__contains__, _AS_TUNED)
    )
    metrics = goal.metrics[:MOST_ESTIMATES]
    for metric in metrics:
        scope = _where_defined(state.decisions, by_label, metric, scope)
    expected = state.tuned.record.expected if all(records) else Expected()
    recorded = _recorded_estimates(expected, goals, scope.labels)
    if not all(metric.key in recorded for metric in metrics):  # A locked label has estimates only of the main metrics.
        scope = scope.only(lambda label: all(metric.key in by_label[label].metrics for metric in metrics), _AS_TUNED)
    if not scope.labels:
        return None
    averaged = [
        by_label[label] for label in MetricsAtCuts.of(state.decisions).averaged(np.array(scope.labels)).tolist()
    ]
    found = {metric: recorded.get(metric.key) or _average(metric, averaged) for metric in metrics}
    found = {metric: estimate for metric, estimate in found.items() if estimate.value is not None}
    if not found:
        return None
    estimates = [_as_text(metric, estimate, covers_all_labels=not scope.reasons) for metric, estimate in found.items()]
    return estimates, _scope_caption(goal, scope, len(records)) if scope.reasons else _baseline_caption(state, found)


def _goal_and_scope(state: WorkspaceState, goals: Sequence[Goal], scope: _Scope) -> tuple[Goal, _Scope]:
    """Return the most common kind of goal among the labels that meet theirs, and narrow `scope` to those labels.

    Goals are of one kind if they differ only in a bound, as precision>=0.9 and precision>=0.6 do. A label with a fixed
    threshold counts for any goal. If no label meets its goal, the unmet ones stay.
    """
    unmet = unmet_records(state)
    if any(label not in unmet and not goals[label].is_fixed for label in scope.labels):
        scope = scope.only(lambda label: label not in unmet, _MEET_THE_GOAL)
    tuned = {label: goals[label].text for label in scope.labels if not goals[label].is_fixed}
    if not tuned:
        return DEFAULT_GOAL, scope
    by_text = {text: goals[label] for label, text in tuned.items()}
    kinds = {
        text: (goal.is_micro, goal.objective, *(part.key for part in goal.metrics)) for text, goal in by_text.items()
    }
    kind = Counter(kinds[text] for text in tuned.values()).most_common(1)[0][0]
    goal = next(goal for text, goal in by_text.items() if kinds[text] == kind)
    reason = _Reason(f"are tuned for {goal.main_metric.title}", f"is tuned for {goal.main_metric.title}")
    return goal, scope.only(lambda label: label not in tuned or kinds[tuned[label]] == kind, reason)


def _where_defined(
    decisions: Decisions, by_label: Mapping[int, ExpectedMetrics], metric: Metric, scope: _Scope
) -> _Scope:
    """Leave out the labels that have no precision because they flag nothing, or no NPV because they flag everything.

    A label may also have flagged none of the held-out rows. Its estimate is then 0, with an interval from 0 to 1.
    """
    if metric.truth_needed not in _WHERE_DEFINED:
        return scope
    is_undefined = metric.is_undefined(decisions.counts).tolist()

    def is_defined(label: int) -> bool:
        expected = by_label[label]
        return not is_undefined[label] and (expected.value(metric.key), expected.interval(metric.key)) != (0, (0, 1))

    return scope.only(is_defined, _WHERE_DEFINED[metric.truth_needed])


def _recorded_estimates(expected: Expected, goals: Sequence[Goal], labels: list[int]) -> dict[str, GoalMetric]:
    """Return those of the tuner's averages that cover exactly `labels`, by the metric's key. They have intervals."""
    if expected.goal and leading_goal(goals)[1].tolist() == labels:
        return {estimate.key: estimate for estimate in expected.goal.goal_metrics}
    macro, default = expected.macro, expected.default.macro if expected.default else {}
    if macro is None or len(labels) < len(goals):
        return {}
    return {
        metric.key: GoalMetric(
            metric.key,
            metric.title_over(len(labels)),
            macro.value(metric.key),
            macro.interval(metric.key),
            default=default.get(metric.key),
        )
        for metric in MAIN_METRICS
    }


def _average(metric: Metric, by_label: Sequence[ExpectedMetrics]) -> GoalMetric:
    """Average the labels' estimates. An interval would need the held-out rows, so only a single label has one."""
    values = [expected.value(metric.key) for expected in by_label]
    value = None if None in values else float(metric.over_labels(np.array(values)))
    interval = by_label[0].interval(metric.key) if len(by_label) == 1 else None
    return GoalMetric(metric.key, metric.title_over(len(by_label)), value, interval)


def _as_text(metric: Metric, estimate: GoalMetric, covers_all_labels: bool) -> Estimate:
    """Write an estimate for the screen, where a mean is called "macro" if, and only if, it covers all labels."""
    average = "macro " if covers_all_labels else "mean "
    title = re.sub("^(macro-|mean )", average, estimate.title).replace("micro-", "micro ") + unit_of(metric.key)
    interval = " to ".join(_value_text(metric, end) for end in estimate.interval or ())
    return Estimate(title[0].upper() + title[1:], _value_text(metric, estimate.value), interval)


def _value_text(metric: Metric, value: float | None) -> str:
    return (
        f"{value:.{2 if value < 0.1 else 1}%}" if value is not None and metric.unit == "percent" else metric_text(value)
    )


def _scope_caption(goal: Goal, scope: _Scope, all_labels: int) -> str:
    count, reasons = len(scope.labels), scope.reasons
    if count == 1:
        caption = f"For the only label that {' and '.join(reason.singular for reason in reasons)}."
    else:
        labels = f"the {count:,} labels that {' and '.join(reason.plural for reason in reasons)}"
        caption = f"{'For' if goal.cost else 'Mean of'} {labels}."
    return caption if len(caption) <= LONGEST_CAPTION else f"For {count:,} of the {all_labels:,} labels."


def _baseline_caption(state: WorkspaceState, found: Mapping[Metric, GoalMetric]) -> str:
    """Give the same metrics at the default threshold, unless some label has no value there and would count as 0."""
    data, at_default = state.data, Decisions.of(state.data).counts
    for metric, estimate in found.items():
        if estimate.default is None or (
            metric.truth_needed in _WHERE_DEFINED and metric.is_undefined(at_default).any()
        ):
            return f"For all {len(data.names):,} labels." if len(data.names) > 1 else "Estimated by cross-validation."
    values = " and ".join(_value_text(metric, estimate.default) for metric, estimate in found.items())
    return f"With {'every' if len(data.names) > 1 else 'the'} threshold at {threshold_text(data.default)}: {values}."
