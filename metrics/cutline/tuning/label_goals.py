"""Gives each of a dataset's labels its goal, adapted to the task, and refuses a goal that the data cannot have."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from cutline.data.dataset import Dataset
from cutline.errors import InputError
from cutline.measures.joint_metrics import (
    ANSWERED_RIGHT,
    ANY,
    MICRO,
    MICRO_PRECISION,
    SAMPLES,
)
from cutline.measures.metrics import RECALL
from cutline.phrases import listing, quoted
from cutline.stats.joint_counts import why_not_measured
from cutline.tuning.goals import DEFAULT_GOAL, Goal, joint_metrics_of, parse_goal


def goals_for(dataset: Dataset, given: object, otherwise: Goal = DEFAULT_GOAL) -> list[Goal]:
    """Return one goal for each label of the dataset.

    `given` is one goal for all labels, or a mapping from label to goal. The labels that a mapping leaves out take its
    "*" entry, or else `otherwise`.
    """
    by_label = goals_by_label(dataset, given)
    goals = [parse_goal(by_label.pop("*", otherwise))] * len(dataset.names)
    for name, goal in by_label.items():
        goals[dataset.index(name)] = parse_goal(goal)
    by_text = {goal.text: goal for goal in goals if goal.joint}
    fitted = {text: _joint_goal_for(dataset, goal) for text, goal in by_text.items()}
    goals = [fitted[goal.text] if goal.joint else goal for goal in goals]
    return goals if dataset.has_negatives else [_without_negatives(goal) for goal in goals]


def _joint_goal_for(dataset: Dataset, goal: Goal) -> Goal:
    """Adapt a joint goal to the data, or refuse it. With a single label, it becomes a goal of that label."""
    assert goal.joint is not None
    metrics = joint_metrics_of(goal.joint)
    if len(dataset.names) == 1 and all(metric.average in (ANY, MICRO) for metric in metrics):
        return parse_goal(re.sub(rf"\b({ANY}|{MICRO})[-_]?", "", goal.text))
    for metric in metrics:
        has_one_label = metric.average == SAMPLES and len(dataset.names) == 1
        if reason := "there is only one label. Use f1" if has_one_label else why_not_measured(dataset, metric):
            raise InputError(f"the goal {quoted(goal.text)} cannot be tuned for, because {reason}.")
    return in_the_tasks_terms(goal, dataset.has_exclusive_labels)


def in_the_tasks_terms(goal: Goal, is_multiclass: bool) -> Goal:
    """Return `goal`, but for a multi-class model with micro-precision named as the share of right answers."""
    if goal.joint is None or not is_multiclass:
        return goal
    constraints = (
        replace(constraint, metric=ANSWERED_RIGHT) if constraint.metric == MICRO_PRECISION else constraint
        for constraint in goal.joint.constraints
    )
    return replace(goal, joint=goal.joint.with_constraints(constraints))


def goals_by_label(dataset: Dataset, given: Any) -> dict[str, Any]:
    """Return `given` as {label: goal}, with each label spelled as the dataset spells it.

    A single goal for all labels gets the key "*". Two spellings of one label, such as Joy and JOY, are refused.
    """
    if not isinstance(given, Mapping):
        return {"*": given}
    spelling_of: dict[str, object] = {}
    for spelling in given:
        name = "*" if spelling == "*" else dataset.names[dataset.index(spelling)]
        if name in spelling_of:
            raise InputError(f"{listing([spelling_of[name], spelling])} are the same label. Give it one goal.")
        spelling_of[name] = spelling
    return {name: given[spelling] for name, spelling in spelling_of.items()}


def _without_negatives(goal: Goal) -> Goal:
    """Adapt a goal to data without true negatives (spans). Raise an `InputError` if its metrics need them."""
    # Sensitivity is shown beside specificity, which needs negatives. As recall, it is shown beside precision.
    goal = goal.with_constraints(
        replace(constraint, metric=RECALL) if constraint.metric.key == RECALL.key else constraint
        for constraint in goal.constraints
    )
    if any(metric.needs_negatives for metric in goal.metrics):
        raise InputError(
            f"the goal {quoted(goal.text)} needs true negatives, and spans have none, since the non-entities "
            "cannot be counted. Use f1, a constraint on precision or recall, or a cost."
        )
    return goal
