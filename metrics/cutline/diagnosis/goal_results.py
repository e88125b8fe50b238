"""Measures how well thresholds meet their goals. The API, the commands and the pages all use these results."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.data.decisions import Decisions
from cutline.diagnosis.label_metrics import nan_as_none
from cutline.errors import InputError
from cutline.finding import Finding
from cutline.measures.counts import wilson
from cutline.measures.joint_metrics import JointMetric, goal_value_text
from cutline.measures.metrics import COST, F1, Metric
from cutline.messages import Message, Option
from cutline.phrases import counted, quoted, threshold_text
from cutline.rule.expected import GoalMetric
from cutline.rule.record import LabelRecord
from cutline.rule.thresholds import Thresholds
from cutline.stats.intervals import CountsWithVariance
from cutline.tuning.current import CurrentTuning
from cutline.tuning.goals import DEFAULT_GOAL, Goal, joint_metrics_of, leading_goal, recorded_goals
from cutline.tuning.label_goals import in_the_tasks_terms
from cutline.tuning.metrics_at_cuts import MetricsAtCuts
from cutline.tuning.shortfalls import about_shortfalls, could_be_guaranteed, label_shortfall
from cutline.tuning.undefined import has_no_value, why_no_value


class GoalValues(NamedTuple):
    """For each label, the value of the main metric of its goal. Arrays have shape (labels,), with NaN where unknown.

    Attributes:
        now: The value at the current thresholds.
        at_default: The value at the default threshold.
        without_a_model: The better of the values from flagging every row and from flagging none.
    """

    now: Array
    at_default: Array
    without_a_model: Array


@dataclass(frozen=True)
class GoalSummary:
    """The most common goal, its metrics combined over the labels that have it, and a sentence that reports them."""

    goal: str
    metrics: tuple[GoalMetric, ...]
    message: str

    def to_dict(self) -> dict[str, Any]:
        """Return the summary as JSON holds it."""
        metrics = [
            {"figure": metric.key, **{key: getattr(metric, key) for key in ("title", "value", "default", "no_model")}}
            for metric in self.metrics
        ]
        return {"goal": self.goal, "figures": metrics, "message": self.message}


@dataclass(frozen=True, eq=False)
class GoalResults:
    """Each label's goal, and how well the decisions meet it.

    Attributes:
        decisions: The thresholds and the rows.
        goals: One goal for each of the dataset's labels.
        missing_amount: If a cost was tuned with a column of amounts that this data lacks, the name of that column.
        was_tuned_on: Whether the thresholds were tuned on these very rows.
        unmet: The tuning records of the labels whose goal could not be met on these rows, by label index. Such a label
            counts as missing its goal even if its metric satisfies the constraint, which happens when there are too few
            rows for a guarantee.
        likely_misses: The tuning's finding `likely-to-miss`, for the labels that are as they were tuned on these rows.
    """

    decisions: Decisions
    goals: Sequence[Goal]
    missing_amount: str | None = None
    was_tuned_on: bool = False
    unmet: Mapping[int, LabelRecord] = field(default_factory=dict)
    likely_misses: Sequence[Finding] = ()

    @classmethod
    def of(cls, decisions: Decisions, chosen: Thresholds) -> "GoalResults":
        """Return the results for the goals that are recorded in `chosen`. A label with no goal is judged by F1.

        A threshold that was moved by hand after tuning is still judged by the label's recorded goal.
        """
        goals = _in_dataset_order(recorded_goals(chosen.record.labels), decisions)
        return cls._for_goals(CurrentTuning(decisions, chosen), goals)

    @classmethod
    def if_recorded(cls, decisions: Decisions, chosen: Thresholds | None) -> "GoalResults | None":
        """Return the same as `of`, or None if `chosen` has no valid goal to judge by. A fixed threshold is not one."""
        if chosen is None or all(label.goal is None for label in chosen.record.labels):
            return None
        try:
            return cls.of(decisions, chosen)._if_any()
        except InputError:  # a goal in the file was edited, and can no longer be parsed
            return None

    @classmethod
    def of_current(cls, current: CurrentTuning) -> "GoalResults | None":
        """Return the results for the goals that the labels have now, or None if all have only fixed thresholds."""
        return cls._for_goals(current, current.goals)._if_any()

    @classmethod
    def _for_goals(cls, current: CurrentTuning, goals: Sequence[Goal]) -> "GoalResults":
        dataset, tuned = current.decisions.dataset, current.tuned
        goals = [in_the_tasks_terms(goal, dataset.has_exclusive_labels) for goal in goals]
        if tuned is None:
            return cls(current.decisions, goals)
        # Only the dashboard gives `set_goals`. There, the user can switch amounts off, so they are not "missing".
        lacks_amounts = dataset.amounts is None and current.set_goals is None
        needs_records = any(record.status == "unmet" or label_shortfall(record) for record in tuned.record.labels)
        records = current.records if needs_records else [None] * len(goals)
        confidence, can_guarantee = tuned.record.settings.confidence, could_be_guaranteed(tuned.record)
        return cls(
            current.decisions,
            goals,
            missing_amount=tuned.record.settings.amount if lacks_amounts else None,
            was_tuned_on=current.made_estimates and current.is_same_rows,
            unmet={label: record for label, record in enumerate(records) if record and record.status == "unmet"},
            likely_misses=tuple(about_shortfalls(dataset.names, records, confidence, can_guarantee)),
        )

    def _if_any(self) -> "GoalResults | None":
        """Return these results, or None if no label has a goal to report on."""
        return self if self._labels_by_goal or self.unmet else None

    def on_other_rows(self, decisions: Decisions) -> "GoalResults":
        """Return the results of the same goals for `decisions`, which `Decisions.on` made for other rows."""
        amount = self.missing_amount or self.decisions.dataset.population.to_settings()["amount"]
        missing_amount = amount if decisions.dataset.amounts is None else None
        return GoalResults(decisions, _in_dataset_order(self.goals, decisions), missing_amount)

    @cached_property
    def now(self) -> MetricsAtCuts:
        """The metrics at the current thresholds."""
        return MetricsAtCuts.of(self.decisions)

    @cached_property
    def _at_default(self) -> MetricsAtCuts:
        return MetricsAtCuts.of(Decisions.of(self.decisions.dataset))

    @cached_property
    def _labels_by_goal(self) -> list[tuple[Goal, Array]]:
        """Each distinct goal, with the indices of the labels that have it. Fixed thresholds are left out.

        A joint goal is listed as what it asks of all labels together, so each of its labels has the same result.
        """
        labels_by_text: dict[str, list[int]] = {}
        for label, goal in enumerate(self.goals):
            if not goal.is_fixed:
                labels_by_text.setdefault(goal.text, []).append(label)
        return [(self.goals[labels[0]].asked, np.array(labels)) for labels in labels_by_text.values()]

    def _values_of(self, metric: Metric, measured: MetricsAtCuts) -> Array:
        cannot_be_priced = metric.key == COST.key and self.missing_amount is not None
        return np.full(len(self.goals), np.nan) if cannot_be_priced else measured.by_label(metric)

    @cached_property
    def values(self) -> GoalValues:
        """Each label's value in the main metric of its own goal."""
        now, at_default, without_a_model = np.full((3, len(self.goals)), np.nan)
        for goal, labels in self._labels_by_goal:
            now[labels] = self._values_of(goal.main_metric, self.now)[labels]
            at_default[labels] = self._values_of(goal.main_metric, self._at_default)[labels]
            baseline = goal.main_metric.without_a_model(self.now.of_rows, self.now.by_amount)
            if baseline is not None:
                without_a_model[labels] = np.where(np.isnan(now[labels]), np.nan, baseline[labels])
        return GoalValues(now, at_default, without_a_model)

    @cached_property
    def met(self) -> list[bool | None]:
        """For each label, whether it meets all its constraints. None means no constraints, or an undefined metric."""
        margins = np.full(len(self.goals), np.nan)
        for goal, labels in self._labels_by_goal:
            gaps = [
                (self.now.by_label(constraint.metric)[labels] - constraint.bound) * (1 if constraint.at_least else -1)
                for constraint in goal.constraints
            ]
            margins[labels] = np.min(gaps, axis=0) if gaps else np.nan
        margins[list(self.unmet)] = -np.inf
        return [None if margin is None else margin >= 0 for margin in nan_as_none(margins)]

    def is_within_chance(self) -> Array:
        """Return a mask of the labels that may meet their constraints, allowing for sampling noise.

        A label is included if, for each constraint, some value in the metric's 95% interval satisfies the constraint.
        """
        within = np.ones(len(self.goals), bool)
        evidence = CountsWithVariance.of(self.decisions.dataset, self.decisions.row_cuts())
        for goal, labels in self._labels_by_goal:
            for constraint in goal.constraints:
                value, (low, high) = self._with_interval(constraint.metric, evidence)
                gap = constraint.bound - self.now.by_label(constraint.metric)
                within[labels] &= (gap <= high - value if constraint.at_least else gap >= low - value)[labels]
        return within

    def _with_interval(self, metric: Metric, evidence: CountsWithVariance) -> tuple[Array, Array]:
        """Return each label's value of a share, and its 95% interval. `evidence` holds the labels' own counts."""
        if not isinstance(metric, JointMetric):
            return metric.of(evidence.counts), evidence.interval(metric)
        values = self.now.by_label(metric)
        trials = 0 if np.isnan(values[0]) else self.now.joint.effective_trials(metric)
        return values, np.array(wilson(values * trials, trials))

    @cached_property
    def is_not_f1(self) -> Array:
        """A mask of the labels whose goal is not plain F1. Each is judged by its goal, and gets no advice on F1."""
        mask = np.zeros(len(self.goals), bool)
        for goal, labels in self._labels_by_goal:
            mask[labels] = goal.main_metric.key != F1.key or bool(goal.constraints)
        return mask

    def label_dicts(self) -> list[dict[str, Any] | None]:
        """Return each label's result for JSON, or None for a label whose goal is a fixed threshold."""
        results: list[dict[str, Any] | None] = [None] * len(self.goals)
        now, at_default, without_a_model = map(nan_as_none, self.values)
        for goal, labels in self._labels_by_goal:
            names = {"goal": goal.text, "figure": goal.main_metric.key, "title": goal.main_metric.title}
            for label in labels.tolist():
                values = {"value": now[label], "default": at_default[label], "no_model": without_a_model[label]}
                results[label] = {**names, **values, "met": self.met[label]}
        return results

    @cached_property
    def summary(self) -> GoalSummary:
        """The result of the most common goal, over all of its labels together."""
        goal, labels = leading_goal(self.goals)
        metrics = tuple(self._over_labels(goal, metric, labels) for metric in goal.asked.metrics)
        scope = "" if len(labels) == len(self.goals) else f" of {counted(len(labels), 'label')}"
        clauses = self._joint_clauses(goal.joint) if goal.joint else self._clauses(goal, labels)
        message = f"For the goal {goal.text}{scope}: {'; '.join(clauses)}."
        if self.was_tuned_on:
            message += " The thresholds were tuned on these rows, so this is optimistic."
        return GoalSummary(goal.text, metrics, message)

    def _joint_clauses(self, joint: Goal) -> Iterator[str]:
        """Yield a clause on each metric of a joint goal."""
        for metric in joint_metrics_of(joint):
            both = np.array([measured.joint.known_value(metric) for measured in (self.now, self._at_default)])
            value, at_default = nan_as_none(both)
            measured = GoalMetric(metric.key, metric.title, value, default=at_default)
            yield f"the {_in_words(measured, self.decisions.dataset.default)}"

    def _clauses(self, goal: Goal, labels: Array) -> Iterator[str]:
        """Yield a clause on each of the goal's metrics. A mean leaves out the labels with no value, and says so."""
        labels, default, any_left_out = self.now.averaged(labels), self.decisions.dataset.default, False
        for metric in goal.metrics:
            kept, left_out = self._with_a_value(metric, labels)
            if not len(kept):
                yield f"there is no {metric.title}, because {left_out}"
                continue
            measured = self._over_labels(goal, metric, kept)
            if has_no_value(metric, self._at_default.counts)[kept].any():
                measured = replace(measured, default=None)
            if left_out:
                scope = f" for {counted(len(kept), 'label')}"
                yield f"{_in_words(measured, default, scope)}, and {left_out}"
            else:
                scope = " for both labels" if len(kept) == 2 else f" for all {len(kept):,} labels"
                yield _in_words(measured, default, scope if any_left_out else "")
            any_left_out |= bool(left_out)

    def _with_a_value(self, metric: Metric, labels: Array) -> tuple[Array, str]:
        """Return those of `labels` that have a value of `metric`, and words on the others: "2 labels flag nothing"."""
        if np.isnan(self._values_of(metric, self.now)[labels]).any():  # then no mean can be measured
            return labels, ""
        counts = self.now.counts[labels]
        lacks_truth = (counts.total == 0) & (metric.needs_truth and self.decisions.dataset.has_negatives)
        lacks_a_value = has_no_value(metric, counts) & ~lacks_truth
        reasons = []
        if number := int(lacks_a_value.sum()):
            reasons.append((number, why_no_value(metric, number)))
        if number := int(lacks_truth.sum()):
            reasons.append((number, "has no truth" if number == 1 else "have no truth"))
        words = [f"{'the label' if len(labels) == 1 else counted(number, 'label')} {why}" for number, why in reasons]
        return labels[~lacks_truth & ~lacks_a_value], " and ".join(words)

    def known_at_default(self) -> Array:
        """Return `values.at_default` for display, with NaN where a label has no value at the default threshold."""
        values = np.where([goal.joint is None for goal in self.goals], self.values.at_default, np.nan)
        for goal, labels in self._labels_by_goal:
            values[labels[has_no_value(goal.main_metric, self._at_default.counts)[labels]]] = np.nan
        return values

    def _over_labels(self, goal: Goal, metric: Metric, labels: Array) -> GoalMetric:
        """Return `metric` combined over `labels`: at the current thresholds, at the default, and without a model."""
        title = goal.title_over_labels(metric, len(labels))
        if np.isnan(self._values_of(metric, self.now)[labels]).any():
            return GoalMetric(metric.key, title)
        values = [measured.over_labels(goal, metric, labels) for measured in (self.now, self._at_default)]
        value, default, no_model = nan_as_none(np.array([*values, self.now.without_a_model(metric, labels)], float))
        return GoalMetric(metric.key, title, value, default=default, no_model=no_model)

    def findings(self) -> Iterator[Finding]:
        """Yield a warning if a cost cannot be computed, because its amounts are missing."""
        if self.missing_amount is not None:
            message = Message(
                f"The cost was tuned with the amounts in {quoted(self.missing_amount)}. This data has no such column, "
                "so no cost is given. Save that column, or name another with ",
                Option("amount"),
                ".",
            )
            yield Finding("amount-missing", message, severity="warning")


def _in_words(metric: GoalMetric, default_threshold: float, scope: str = "") -> str:
    """Return a clause such as "recall is 0.910 (0.640 at the default threshold of 0.5)". `scope` follows the value."""
    if metric.value is None:
        return f"{metric.title} cannot be measured"
    at_default = f"at the default threshold of {threshold_text(default_threshold)}"
    baselines = {at_default: metric.default, "with no model": metric.no_model}
    text = partial(goal_value_text, metric.key, metric.title)
    known = ", ".join(f"{text(value)} {where}" for where, value in baselines.items() if value is not None)
    clause = f"{metric.title} is {text(metric.value)}{unit_of(metric.key)}{scope}"
    return f"{clause} ({known})" if known else clause


def unit_of(key: str) -> str:
    """Return the words that follow a metric in a sentence: " per row" for a cost, and nothing for a share."""
    return " per row" if key == COST.key else ""


def _in_dataset_order(goals: Sequence[Goal], decisions: Decisions) -> list[Goal]:
    """Reorder goals from the rule's labels to the dataset's. A label that the rule lacks gets F1."""
    return [goals[place] if place >= 0 else DEFAULT_GOAL for place in decisions.places]
