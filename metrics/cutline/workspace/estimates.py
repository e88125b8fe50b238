"""Chooses the one or two estimates for new data that the first screen shows, and the labels that they cover."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cutline.data.decisions import Decisions
from cutline.diagnosis.goal_results import unit_of
from cutline.measures.metrics import MAIN_METRICS, Metric
from cutline.phrases import metric_text, share_text, threshold_text
from cutline.rule.expected import Expected, GoalMetric
from cutline.rule.record import LabelRecord
from cutline.tuning.goals import DEFAULT_GOAL, Goal
from cutline.tuning.headline import mean_of_estimates, misses_its_goal, recorded_estimates, with_an_estimate
from cutline.tuning.label_goals import goals_for
from cutline.tuning.metrics_at_cuts import MetricsAtCuts
from cutline.tuning.shortfalls import has_a_joint_goal
from cutline.tuning.undefined import has_no_value
from cutline.workspace.goal_settings import goal_error, parsed_goal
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
_HAVE_AN_ESTIMATE = _Reason("have an estimate", "has an estimate")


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
    as_tuned = {label for label, record in enumerate(records) if record and record.expected}
    if state.tuned is None or not as_tuned:
        return None
    if has_a_joint_tuning(state):
        return _joint_estimates(state)
    goals = [(record and parsed_goal(record.goal or "")) or DEFAULT_GOAL for record in records]
    goal, scope = _goal_and_scope(
        state, goals, _Scope(list(range(len(records)))).only(as_tuned.__contains__, _AS_TUNED)
    )
    for metric in goal.metrics:
        scope = _where_estimated(records, metric, scope)
    expected = state.tuned.record.expected if all(records) else Expected()
    recorded = _recorded_estimates(expected, state.data.names, goals, scope.labels)
    averaged = MetricsAtCuts.of(state.decisions).averaged(np.array(scope.labels)).tolist()
    found = {
        metric: recorded.get(metric.key) or mean_of_estimates(metric, records, averaged)
        for metric in goal.metrics[:MOST_ESTIMATES]
        if with_an_estimate(metric, records, scope.labels)
    }
    found = {metric: estimate for metric, estimate in found.items() if estimate.value is not None}
    if not found:
        return None
    estimates = [_as_text(metric, estimate, covers_all_labels=not scope.reasons) for metric, estimate in found.items()]
    return estimates, _scope_caption(goal, scope, len(records)) if scope.reasons else _baseline_caption(state, found)


def has_a_joint_tuning(state: WorkspaceState) -> bool:
    """Return whether some label is still as a tuning for a joint goal left it."""
    return any(record and record.expected and has_a_joint_goal(record) for record in state.current_tuning.records)


def _joint_estimates(state: WorkspaceState) -> tuple[list[Estimate], str] | None:
    """Return the estimates of a joint goal. They depend on every label, so there are none once any has moved."""
    assert state.tuned is not None
    expected = state.tuned.record.expected.goal
    if expected is None or not all(state.current_tuning.records) or goal_error(state.data, expected.text):
        return None
    by_key = {metric.key: metric for metric in goals_for(state.data, expected.text)[0].asked.metrics}
    known = [each for each in expected.goal_metrics if each.value is not None and each.key in by_key]
    found = {by_key[each.key]: each for each in known[:MOST_ESTIMATES]}
    if not found:
        return None
    estimates = [
        _as_text(metric, replace(each, title=metric.short_title or metric.title), covers_all_labels=True)
        for metric, each in found.items()
    ]
    return estimates, _baseline_caption(state, found)


def _goal_and_scope(state: WorkspaceState, goals: Sequence[Goal], scope: _Scope) -> tuple[Goal, _Scope]:
    """Return the most common kind of goal among the labels that meet theirs, and narrow `scope` to those labels.

    Goals are of one kind if they differ only in a bound, as precision>=0.9 and precision>=0.6 do. A label with a fixed
    threshold counts for any goal. If no label meets its goal, the unmet ones stay.
    """
    unmet = {label for label, record in unmet_records(state).items() if misses_its_goal(record)}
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


def _where_estimated(records: Sequence[LabelRecord | None], metric: Metric, scope: _Scope) -> _Scope:
    """Leave out the labels that have no estimate of `metric`, as one that flags nothing has none of its precision.

    If no label has one, they all stay, and the metric is not shown.
    """
    kept = set(with_an_estimate(metric, records, scope.labels))
    return scope.only(kept.__contains__, _HAVE_AN_ESTIMATE) if kept else scope


def _recorded_estimates(
    expected: Expected, names: Sequence[str], goals: Sequence[Goal], labels: list[int]
) -> dict[str, GoalMetric]:
    """Return those of the tuner's averages that cover exactly `labels`, by the metric's key. They have intervals."""
    if of_the_goal := recorded_estimates(expected, names, goals, labels):
        return of_the_goal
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


def _as_text(metric: Metric, estimate: GoalMetric, covers_all_labels: bool) -> Estimate:
    """Write an estimate for the screen, where a mean is called "macro" if, and only if, it covers all labels."""
    average = "macro " if covers_all_labels else "mean "
    title = re.sub("^(macro-|mean )", average, estimate.title).replace("micro-", "micro ") + unit_of(metric.key)
    interval = " to ".join(_value_text(metric, end) for end in estimate.interval or ())
    return Estimate(title[0].upper() + title[1:], _value_text(metric, estimate.value), interval)


def _value_text(metric: Metric, value: float | None) -> str:
    return share_text(value) if value is not None and metric.unit == "percent" else metric_text(value)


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
        if estimate.default is None or has_no_value(metric, at_default).any():
            return f"For all {len(data.names):,} labels." if len(data.names) > 1 else "Estimated by cross-validation."
    values = " and ".join(_value_text(metric, estimate.default) for metric, estimate in found.items())
    return f"With {'every' if len(data.names) > 1 else 'the'} threshold at {threshold_text(data.default)}: {values}."
