"""The conditions that a user passes to `check`, such as `macro-f1>=0.6`.

`Condition.judged` compares the measured value with the bound directly, with no allowance for sampling noise.
"""

import operator
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.diagnosis.goal_results import GoalResults
from cutline.diagnosis.label_metrics import SliceMetrics
from cutline.errors import InputError
from cutline.measures.counts import Counts
from cutline.measures.grammar import AVERAGES, AVERAGES_OF_ROWS, Clause, parse_clauses
from cutline.measures.joint_metrics import MICRO, SAMPLES, JointMetric, joint_metric
from cutline.measures.metrics import (
    ACCURACY,
    AREA_KEYS,
    COST,
    COVERAGE,
    FLAGGED,
    JACCARD,
    MAIN_METRICS,
    NAMES,
    RECALL,
    REVIEW_SHARE,
    Metric,
    metric_named,
)
from cutline.messages import Option
from cutline.phrases import listing, quoted
from cutline.rule.names import positions_of
from cutline.stats.joint_counts import JointCounts, why_not_measured
from cutline.tuning.goals import Constraint, Goal, parse_goal
from cutline.tuning.metrics_at_cuts import MetricsAtCuts, Review

OPERATORS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
OF_SAMPLES = {metric.formula_key for metric in MAIN_METRICS}  # the formulas that have a samples average


@dataclass(frozen=True)
class ConditionResult:
    """Whether one condition holds. `value` is the worst value among the labels and slices that it covers."""

    condition: str
    value: float | None
    passed: bool
    failing_labels: list[str]
    failing_slices: list[str] | None = None

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "failing_slices" or value is not None}


@dataclass(frozen=True)
class Condition:
    """One bound on one metric. `parse_conditions` makes these.

    Attributes:
        text: The condition as the user wrote it.
        scope: What the bound is on: one of `AVERAGES`, "each" label, the "whole" dataset, or one label's index.
        metric: The metric under its own key, whichever synonym was written.
        comparison: One of `OPERATORS`.
        bound: The number that the metric is compared with.
    """

    text: str
    scope: str | int
    metric: Metric
    comparison: str
    bound: float

    @property
    def is_about_labels(self) -> bool:
        """Whether the condition is tested on individual labels, rather than on an average or the whole dataset."""
        return self.scope == "each" or isinstance(self.scope, int)

    @property
    def needs_truth(self) -> bool:
        """Whether it can be checked only with true labels. A weighted average needs them for its weights."""
        return self.metric.needs_truth or self.scope == "weighted"

    def as_constraint(self) -> Constraint | None:
        """Convert the condition to a constraint that tuning can aim for, or return None if that is not possible.

        It is not possible for a micro or weighted average, for a metric that goals cannot constrain, or for a bound
        that asks for a worse value, such as `recall<=0.5`.
        """
        points_the_right_way = self.metric.lower_is_better == ("<" in self.comparison)
        if not (self.metric.is_constraint and points_the_right_way) or self.scope in ("micro", "weighted", "whole"):
            return None
        return Constraint(self.text, self.metric, float(np.clip(self.bound, 0, 1)))

    def as_joint_constraint(self) -> Constraint | None:
        """Convert a condition on all labels together to the constraint of a joint goal, or return None if none fits."""
        name = f"{self.scope}-{self.metric.name}" if self.scope == MICRO else self.metric.name
        try:
            goal = parse_goal(f"{name}{self.comparison}{self.bound!r}")
        except InputError:
            return None
        return goal.all_constraints[0] if goal.joint else None

    def as_joint_objective(self) -> Goal | None:
        """Return the joint goal that maximises this condition's metric, such as samples-f1, or else None."""
        if not isinstance(self.metric, JointMetric) or ">" not in self.comparison:
            return None
        try:
            return parse_goal(self.metric.name)
        except InputError:
            return None

    def holds(self, values: Array) -> Array:
        """Return a mask of the values that satisfy the comparison. NaN never does."""
        return np.asarray(OPERATORS[self.comparison](values, self.bound))

    def judged(self, goals: GoalResults, slices: SliceMetrics | None = None) -> ConditionResult:
        """Check the condition on all rows. With `slices`, also check it in each slice that has anything to count."""
        values = self.values(goals)[None]
        failing = ~self.holds(values)
        failing_slices = None
        if slices is not None:
            sliced = self._values_by_slice(slices)
            missed = ~self.holds(sliced) & ~np.isnan(sliced)
            failing_slices = [slices.names[index] for index in np.flatnonzero(missed.any(axis=1))]
            values, failing = np.vstack([values, np.where(missed, sliced, values)]), np.vstack([failing, missed])
        worst = float(values.min() if ">" in self.comparison else values.max())
        failing_labels = self._names_where(np.asarray(failing.any(axis=0)), goals.decisions.dataset.names)
        return ConditionResult(
            self.text, None if np.isnan(worst) else worst, not failing.any(), failing_labels, failing_slices
        )

    def values(self, goals: GoalResults) -> Array:
        """Return the values that must pass: one for each label if the scope is "each", and otherwise just one."""
        dataset, outcome, metric = goals.decisions.dataset, goals.now, self.metric
        if metric == REVIEW_SHARE:
            return np.array([self._share_in_review(goals.decisions)])
        self._refuse_biased_truth(outcome)
        if isinstance(metric, JointMetric):
            self.need_measurable(dataset)
            return np.array([outcome.joint.value(metric)])
        if metric == COST:
            return np.array([self._cost(goals)])
        if metric == COVERAGE:
            return np.atleast_1d(metric.over_labels(metric.of(outcome.counts)))
        if metric.source == "counts":
            return self._in_scope(outcome.by_label(metric), outcome.counts, dataset)
        area = AREA_KEYS.index(metric.key)
        if self.scope == "micro":
            return np.array([dataset.curve_ranking.micro_areas[area]])
        return self._in_scope(dataset.areas[area], outcome.counts, dataset)

    def _in_scope(self, values: Array, counts: Counts, dataset: Dataset) -> Array:
        """Select or average `values`, which has one value for each label, as `scope` requires.

        The result is unchanged for the scope "each". For one label or for an average, it is an array of length 1.
        """
        if self.scope == "micro":
            return np.atleast_1d(values.mean() if self.metric == FLAGGED else self.metric.of(counts.sum()))
        if self.scope in AVERAGES:
            weights = counts.support if self.scope == "weighted" else dataset.in_macro(counts)
            has_no_truth = (counts.total == 0) & self.metric.needs_truth & dataset.has_negatives
            weights = np.where(np.isnan(values) | has_no_truth, 0, weights)
            return np.array([np.average(np.nan_to_num(values), weights=weights) if weights.any() else np.nan])
        return np.atleast_1d(values[self.scope] if isinstance(self.scope, int) else values)

    def _names_where(self, failing: Array, names: Sequence[str]) -> list[str]:
        """Return the names of the labels whose values fail. An average that fails names no label."""
        covered = [names[self.scope]] if isinstance(self.scope, int) else names
        return [covered[index] for index in np.flatnonzero(failing).tolist()] if self.is_about_labels else []

    def _refuse_biased_truth(self, outcome: MetricsAtCuts) -> None:
        """Raise InputError if the metric is invalid because the rows with truth do not represent all rows."""
        biased = outcome.unmeasurable_labels(self.metric)
        if isinstance(self.scope, int):
            biased = [label for label in biased if label == self.scope]
        if names := [outcome.dataset.names[label] for label in biased]:
            raise InputError(
                f"{quoted(self.text)} cannot be checked: whether a row has truth for {listing(names)} depends on its "
                "score, so those rows do not represent the rest. Label rows from all over the range of scores."
            )

    def need_measurable(self, dataset: Dataset) -> None:
        """Refuse this condition if it is on a joint metric that the data does not have."""
        if isinstance(self.metric, JointMetric) and (reason := why_not_measured(dataset, self.metric)):
            raise InputError(f"{quoted(self.text)} cannot be checked, because {reason}.")

    def need_review(self, decisions: Decisions) -> None:
        """Refuse this condition on the share in review if the thresholds send nothing to review."""
        if not decisions.rule.has_review:
            raise InputError(
                f"{quoted(self.text)} needs thresholds with review cuts. Tune them with ", Option("review"), "."
            )

    def _share_in_review(self, decisions: Decisions) -> float:
        self.need_review(decisions)
        share = Review.of(decisions).review
        if share is None:
            raise InputError(
                f"{quoted(self.text)} needs to count whole rows, which is not possible with a summary or with a "
                "prevalence for each label."
            )
        return share

    def _cost(self, goals: GoalResults) -> float:
        """Return the total cost per row of the labels in scope, each at the prices of its own goal."""
        labels = [label for label, goal in enumerate(goals.goals) if goal.cost and self.scope in ("whole", label)]
        if not labels:
            raise InputError(f"{quoted(self.text)} takes its prices from a cost goal, and the thresholds have none.")
        for finding in goals.findings():
            raise InputError(f"{quoted(self.text)} cannot be checked. ", finding.message)
        return float(goals.values.now[labels].sum())

    def _values_by_slice(self, slices: SliceMetrics) -> Array:
        """Return what `values` would give in each slice, as slices x values, with NaN where it is undefined."""
        metric, counts, dataset = self.metric, slices.counts, slices.decisions.dataset
        if isinstance(metric, JointMetric):
            in_slices = JointCounts(dataset, slices.decisions.row_cuts()).in_buckets(
                metric, slices.slicing.of_row, len(slices.rows)
            )
            return np.where(
                (metric if metric.share else JACCARD).is_undefined(in_slices), np.nan, metric.of(in_slices)
            )[:, None]
        if metric.source != "counts" or metric == COST:
            raise InputError(f"{quoted(self.text)} cannot be checked by slice. Leave ", Option("by"), " out for it.")
        if metric == FLAGGED:
            values = np.where(slices.rows[:, None] > 0, slices.flagged_shares(), np.nan)
        else:
            # A metric that is not a share has nothing to count where no row is flagged or positive.
            is_empty = (metric if metric.share else JACCARD).is_undefined(counts)
            values = np.where(is_empty, np.nan, metric.of(counts))
        in_scope = np.array([self._in_scope(values[index], counts[index], dataset) for index in range(len(values))])
        return np.where(np.isnan(values).all(axis=1, keepdims=True), np.nan, in_scope)


def parse_conditions(texts: Iterable[str], dataset: Dataset) -> list[Condition]:
    """Return the conditions in these texts. A text that joins several with "and" gives one `Condition` for each."""

    def is_label(name: str) -> bool:
        return positions_of([name], dataset.names)[0] >= 0

    clauses = (clause for text in texts for clause in parse_clauses(text, _not_a_condition, is_label))
    return [_condition_of(clause, dataset) for clause in clauses]


def _not_a_condition(written: str, reason: str = "") -> InputError:
    because = f": {reason}" if reason else ""
    return InputError(
        f"{quoted(written)} is not a condition{because}. Write macro-f1>=0.6, any-fpr<=1%, LABEL:recall>=0.9, or "
        f"precision>=0.8 for every label, in quotes. The metrics are {', '.join(NAMES)}, and F-scores such as f2."
    )


def _condition_of(clause: Clause, dataset: Dataset) -> Condition:
    """Return the condition that one clause describes, or refuse a clause that cannot be checked on this data."""
    text, metric = clause.written, clause.metric
    if metric is None or not clause.comparison:
        raise _not_a_condition(text, "it needs a metric and a bound")
    if re.search(r"[\d.]\s+[\d.]", text.rpartition(":")[2]):
        raise _not_a_condition(text, "a number has a space in it")
    if metric.name != metric.key:  # a synonym
        metric = metric_named(metric.key)
    scope = _scope_of(clause, metric, dataset)
    if clause.average in AVERAGES_OF_ROWS:
        if metric.source != "counts" or (clause.average == SAMPLES and metric.formula_key not in OF_SAMPLES):
            raise _not_a_condition(text, f"{metric.title} has no {clause.average} average")
        return Condition(text, "whole", joint_metric(clause.average, metric), clause.comparison, clause.number)
    if not dataset.has_negatives and (metric.needs_negatives or metric == FLAGGED):
        raise InputError(f"spans have no true negatives, so {quoted(text)} cannot be checked.")
    if metric == COVERAGE and not dataset.has_exclusive_labels:
        raise InputError(f"{quoted(text)} cannot be checked: only a multi-class model has a coverage.")
    if metric == ACCURACY and scope == "each" and dataset.has_exclusive_labels:
        scope, metric = "micro", RECALL  # for a multi-class model, accuracy equals micro-averaged recall
    return Condition(text, scope, metric, clause.comparison, clause.number)


def _scope_of(clause: Clause, metric: Metric, dataset: Dataset) -> str | int:
    """Return the `Condition.scope` that a clause asks for. Raise InputError if the metric cannot have that scope."""
    is_one_number = metric.source == "rows" or metric == COST
    if clause.average and clause.label:
        raise _not_a_condition(clause.written, "it names both a label and an average")
    if clause.average and is_one_number:
        raise _not_a_condition(clause.written, f"the {metric.title} has no {clause.average} average")
    if clause.label and metric.source == "rows":
        raise _not_a_condition(clause.written, f"the {metric.title} is for all labels together")
    if clause.label:
        return dataset.index(clause.label)
    return "whole" if is_one_number else clause.average or "each"
