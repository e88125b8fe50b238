"""Testing the constraints of a recorded joint goal, such as `any-fpr<=1%`, on new rows with true labels.

The test is that of `constraints.py`. A joint constraint that needs no truth is a budget, which `budgets.py` tests.
"""

import numpy as np

from cutline.data.decisions import Decisions
from cutline.data.slicing import Slicing
from cutline.finding import Finding
from cutline.measures.counts import ratio
from cutline.measures.joint_metrics import JointMetric
from cutline.monitoring.constraint_results import ALL_LABELS, BIASED_TRUTH, NOT_CHECKED, ConstraintResult
from cutline.rule.thresholds import Thresholds
from cutline.stats.joint_counts import JointCounts, summed_in_buckets, why_not_measured
from cutline.stats.significance import chance_of_missing
from cutline.tuning.goals import Constraint, recorded_goals
from cutline.tuning.headline import misses_its_goal


def claimed_joint_constraints(chosen: Thresholds) -> list[tuple[Constraint, JointMetric]]:
    """Return each constraint of the file's joint goal with its metric. There are none if tuning could not meet it."""
    labels = zip(recorded_goals(chosen.record.labels), chosen.record.labels, strict=True)
    goals = {goal.text: goal for goal, record in labels if goal.joint and not misses_its_goal(record)}
    constraints = dict.fromkeys(constraint for goal in goals.values() for constraint in goal.all_constraints)
    return [(each, each.metric) for each in constraints if isinstance(each.metric, JointMetric)]


def joint_not_checked(constraint: Constraint, reason: str) -> Finding:
    """Return the warning that a joint constraint was not tested. `reason` follows the word "because"."""
    return Finding(NOT_CHECKED, f"{constraint.text} was not checked, because {reason}.", severity="warning")


def check_joint_constraints(
    decisions: Decisions, chosen: Thresholds, slicing: Slicing | None
) -> tuple[list[ConstraintResult], list[Finding]]:
    """Test each joint constraint that needs true labels, on all rows and in each slice of `slicing`.

    Returns the results, whose `passed` is not yet set, and warnings about constraints that these rows cannot test.
    """
    dataset, results, findings = decisions.dataset, [], []
    joint = JointCounts(dataset, decisions.row_cuts(), decisions.counts)
    for constraint, metric in claimed_joint_constraints(chosen):
        if not metric.needs_truth:
            continue
        if np.isnan(joint.value(metric)):
            findings.append(joint_not_checked(constraint, why_not_measured(dataset, metric) or BIASED_TRUTH))
        elif metric.is_undefined(joint.counts(metric)):
            findings.append(
                joint_not_checked(constraint, f"these rows have nothing to compute the {metric.title} from")
            )
            results.append(ConstraintResult(ALL_LABELS, constraint.text, None, 1.0))
        else:
            results += _tested(joint, chosen, constraint, metric, slicing)
    return results, findings


def _tested(
    joint: JointCounts, chosen: Thresholds, constraint: Constraint, metric: JointMetric, slicing: Slicing | None
) -> list[ConstraintResult]:
    """Test one constraint. A slice is taken to have had the same share of the trials when tuned as it has now."""
    names: list[str | None] = [None]
    values, shares = [joint.value(metric)], [1.0]
    if slicing is not None:
        size = len(slicing.names) + 1
        trials = metric.fraction(summed_in_buckets(joint.by_row(metric), slicing.of_row, size))[1]
        names += ["", *slicing.names]
        values += metric.of(joint.in_buckets(metric, slicing.of_row, size)).tolist()
        shares += ratio(trials, trials.sum()).tolist()
    now = joint.effective_trials(metric)
    then = _trials_when_tuned(chosen, metric, now / joint.dataset.rows)
    sizes = np.array(shares)
    p_values = chance_of_missing(values, constraint.bound, now * sizes, then * sizes, at_least=constraint.at_least)
    return [
        ConstraintResult(ALL_LABELS, constraint.text, value, p_value, slice=name)
        for name, value, p_value, share in zip(names, values, p_values.tolist(), shares, strict=True)
        if share
    ]


def _trials_when_tuned(chosen: Thresholds, metric: JointMetric, trials_in_a_row: float) -> float:
    """Return the metric's effective sample size on the tuning rows. If the file lacks it, go by their number."""
    goal = chosen.record.expected.goal
    recorded = (estimate.trials for estimate in goal.goal_metrics if estimate.key == metric.key) if goal else iter(())
    return max(next(recorded, None) or (chosen.record.data.rows or 0) * trials_in_a_row, 0)
