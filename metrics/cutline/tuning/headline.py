"""Chooses the labels that a tuning's headline averages, and finds the estimates for exactly those labels.

An average over all labels misleads if some of them miss the goal, or have no value: a label that flags nothing would
count as a precision of 0. The commands, the notebook, the report and the dashboard all leave such labels out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cutline.measures.metrics import Metric
from cutline.rule.expected import Expected, GoalMetric
from cutline.rule.record import LabelRecord
from cutline.rule.thresholds import Thresholds
from cutline.tuning.goals import Goal, leading_goal, recorded_goals
from cutline.tuning.undefined import estimate_of, had_no_value_when_tuned

Records = Sequence[LabelRecord | None]


def misses_its_goal(label: LabelRecord | None, level: str = "flag") -> bool:
    """Return whether tuning could not meet the goal of one level, "flag" or "review", overall or in some slice."""
    if label is None or label.status != "unmet":
        return False
    return label.unmet_at is None or any(place.level == level for place in label.unmet_at)


def with_an_estimate(metric: Metric, records: Records, labels: Sequence[int]) -> list[int]:
    """Return those of `labels` that have a value of `metric` on the tuning rows, and an estimate of it."""
    had_no_value = had_no_value_when_tuned(metric, records).tolist()
    return [
        label
        for label in labels
        if not had_no_value[label] and (record := records[label]) and estimate_of(metric, record.expected) is not None
    ]


def recorded_estimates(
    expected: Expected, names: Sequence[str], goals: Sequence[Goal], labels: Sequence[int]
) -> dict[str, GoalMetric]:
    """Return the tuner's estimates of the leading goal's metrics by key, if they cover exactly `labels`."""
    if expected.goal is None:
        return {}
    met = expected.goal.met
    if met is not None and set(met.labels) == {names[label] for label in labels}:
        return {estimate.key: estimate for estimate in met.goal_metrics}
    if leading_goal(goals)[1].tolist() == list(labels):
        return {estimate.key: estimate for estimate in expected.goal.goal_metrics}
    return {}


def mean_of_estimates(metric: Metric, records: Records, labels: Sequence[int]) -> GoalMetric:
    """Average the labels' estimates. An interval would need the held-out rows, so only a single label has one."""
    by_label = [record.expected if (record := records[label]) else None for label in labels]
    values = [estimate_of(metric, expected) for expected in by_label]
    title = metric.title_over(len(labels))
    if not values or None in values:
        return GoalMetric(metric.key, title)
    interval = by_label[0].interval(metric.key) if len(labels) == 1 and by_label[0] else None
    return GoalMetric(metric.key, title, float(metric.over_labels(np.array(values))), interval)


@dataclass(frozen=True)
class GoalEstimates:
    """What to expect of the leading goal, for the labels on which that means something. Labels are indices.

    Attributes:
        goal: The leading goal.
        covered: The labels that have this goal, or a fixed threshold.
        unmet: Those of them that miss the goal. They are left out of `labels`, unless no label meets it.
        labels: The labels that the estimates are for.
        metrics: An estimate of each of the goal's metrics. Its value is None if there is none.
    """

    goal: Goal
    covered: list[int]
    unmet: list[int]
    labels: list[int]
    metrics: tuple[GoalMetric, ...]

    @classmethod
    def of(cls, chosen: Thresholds) -> "GoalEstimates | None":
        """Return the estimates that `chosen` records for its leading goal, or None if it records none."""
        records, expected = chosen.record.labels, chosen.record.expected
        if not expected.goal:
            return None
        goals = recorded_goals(records)
        goal, covered = leading_goal(goals)
        of_all = cls(goal, covered.tolist(), [], covered.tolist(), expected.goal.goal_metrics)
        if goal.joint:
            return replace(
                of_all,
                unmet=[label for label in covered.tolist() if goals[label].joint and misses_its_goal(records[label])],
            )
        unmet = [label for label in of_all.covered if misses_its_goal(records[label])]
        met_names = set(expected.goal.met.labels if expected.goal.met else ())
        labels = [label for label in of_all.covered if chosen.names[label] in met_names]
        if not labels or all(goals[label].is_fixed for label in labels):
            labels = _labels_to_average(of_all, records, goals)
        recorded = recorded_estimates(expected, chosen.names, goals, labels)
        by_key = {metric.key: metric for metric in goal.metrics}

        def estimate(stored: GoalMetric) -> GoalMetric:
            if (metric := by_key.get(stored.key)) is None:  # the goal was edited in the file
                return stored
            found = recorded.get(stored.key) or mean_of_estimates(metric, records, labels)
            if with_an_estimate(metric, records, labels) or not all(records[label].expected for label in labels):
                return found
            return replace(found, value=None, interval=None, in_sample=None)  # no label has one, and the file says 0

        return cls(goal, of_all.covered, unmet, labels, tuple(map(estimate, expected.goal.goal_metrics)))


def _labels_to_average(of_all: GoalEstimates, records: Sequence[LabelRecord], goals: Sequence[Goal]) -> list[int]:
    """Choose the labels from their own records, for a file that names none. No step leaves out every tuned label.

    A micro average cannot be rebuilt from the labels' estimates, so it keeps all its labels.
    """
    labels = of_all.covered
    if of_all.goal.is_micro:
        return labels
    meeting = [label for label in labels if not misses_its_goal(records[label])]
    if any(not goals[label].is_fixed for label in meeting):
        labels = meeting
    for metric in of_all.goal.metrics:
        labels = with_an_estimate(metric, records, labels) or labels
    return labels
