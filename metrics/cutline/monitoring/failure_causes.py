"""Explaining why a check with true labels failed: a worse model, stale thresholds, or too much being asked."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.data.population import Population
from cutline.diagnosis.file_findings import auc_error
from cutline.diagnosis.goal_results import GoalResults
from cutline.errors import InputError
from cutline.finding import Finding
from cutline.measures.joint_metrics import JointMetric
from cutline.measures.metrics import AREA_KEYS, AVERAGE_PRECISION, F1, REVIEW_SHARE, ROC_AUC, Metric
from cutline.monitoring.conditions import Condition, ConditionResult
from cutline.monitoring.constraint_results import ALL_LABELS, ConstraintResult
from cutline.monitoring.flag_rates import label_records
from cutline.phrases import listing
from cutline.rule.rule import FLAG, OVERALL
from cutline.rule.thresholds import Thresholds
from cutline.stats.folds import RowBlocks
from cutline.stats.missing_truth import labels_with_biased_truth
from cutline.stats.sample_size import design_effect
from cutline.tuning.goals import DEFAULT_GOAL, Goal, joint_goal_among, parse_goal
from cutline.tuning.joint.search import with_joint_cuts
from cutline.tuning.label_goals import goals_for
from cutline.tuning.procedure import ChosenCuts, Procedure
from cutline.tuning.ranked_rows import RankedRows
from cutline.tuning.request import check_plans
from cutline.tuning.search import SearchPlan

FALSE_ALARM_RATE = 0.005  # used twice: for testing the labels one by one, and for testing their summed change
# A ranking has "collapsed" if it has lost more than this share of its lead over a random ranking. For example, a
# ROC-AUC of 0.9 has collapsed if it falls below 0.7.
MAX_LEAD_LOST = 0.5
MIN_USEFUL_AUC = 0.6  # if the file records no ROC-AUC, we assume that it was at least this high at tuning time


def diagnose(
    goals: GoalResults,
    chosen: Thresholds,
    conditions: Sequence[Condition],
    condition_results: Sequence[ConditionResult],
    missed: Sequence[ConstraintResult],
) -> Finding | None:
    """Return the reason why a check fails, or None if it passes.

    It fails if the ranking has collapsed (see `MAX_LEAD_LOST`), if a condition has failed, or if there are any
    `missed` constraints.
    """
    ranking = RankingChange.of(goals.decisions, chosen)
    if len(collapsed := ranking.collapsed_labels()):
        return ranking.worse_model("The ranking has collapsed for", collapsed)
    failed = [result for result in condition_results if not result.passed]
    if not failed and not missed:
        return None
    suspects = {*(result.label for result in missed), *(name for result in failed for name in result.failing_labels)}
    # If an average or a joint goal failed, suspect every label.
    is_about_labels = all(result.failing_labels for result in failed) and ALL_LABELS not in suspects
    if len(worse := ranking.worse_labels(suspects if is_about_labels else ())):
        return ranking.worse_model("The model ranks worse on", worse)

    slices = [result.slice for result in missed if result.slice is not None]
    fails_only_in_slices = len(slices) == len(missed)
    slices += [name for result in failed for name in result.failing_slices or ()]
    broken_labels = {result.label for result in missed if result.level is None}
    if slices and fails_only_in_slices and all(condition.judged(goals).passed for condition in conditions):
        code = "slices-differ"
        were_tuned = set(slices) <= set(chosen.rule.slices)
        remedy = "Tune the thresholds of the slices again." if were_tuned else "Tune a threshold for each slice."
        cause = f"All rows together pass, but not {listing(dict.fromkeys(slices))}. {remedy}"
    elif goals.decisions.dataset.kind and _tuning_again_would_pass(goals, conditions, broken_labels):
        code, cause = "stale-thresholds", "The thresholds are stale: tuning again on these rows meets every condition."
    else:
        code = "out-of-reach"
        cause = "Tuning again would not meet the conditions either. They ask for more than this model gives here."
    comparison = ranking.describe(np.flatnonzero(ranking.is_comparable))
    as_before = f"The model ranks about as well as before ({comparison}). " if comparison else ""
    return Finding(code, as_before + cause, severity="grave")


def _tuning_again_would_pass(goals: GoalResults, conditions: Sequence[Condition], broken: Collection[str]) -> bool:
    """Tune on the new rows, and say whether that meets the conditions and the goals of the `broken` labels."""
    dataset = goals.decisions.dataset
    to_meet = _goals_to_meet(goals.goals, conditions, bool(broken))
    if joint := _joint_goal_to_meet(goals.goals, conditions, dataset):
        to_meet = [goal if goal.constraints else joint for goal in to_meet]
    procedure, rows = Procedure((SearchPlan(to_meet),), np.full((1, 1, len(to_meet)), np.nan)), RankedRows(dataset)
    blocks = RowBlocks.of(dataset, seed=0) if joint else None
    chosen = ChosenCuts(with_joint_cuts(procedure, rows, blocks), rows)
    cuts = chosen.cuts[OVERALL, FLAG]
    unmet = {ALL_LABELS if to_meet[label].joint else dataset.names[label] for label in chosen.unmet[FLAG]}
    if unmet.intersection(broken):
        return False
    retuned = replace(goals, decisions=Decisions.at_cuts(dataset, cuts))
    # If every label had a constraint of its own, none was tuned for the joint goal. So measure it.
    for constraint in joint.all_constraints if joint and ALL_LABELS in broken else ():
        assert isinstance(constraint.metric, JointMetric)
        if not constraint.holds(retuned.now.joint.counts(constraint.metric)):
            return False
    return all(condition.judged(retuned).passed for condition in conditions if condition.metric != REVIEW_SHARE)


def _goals_to_meet(recorded: Sequence[Goal], conditions: Sequence[Condition], has_broken_goal: bool) -> list[Goal]:
    """Return the goal to tune each label for, in order to find out whether new thresholds could pass the check.

    This is the label's recorded goal, plus each condition that can be written as a constraint. A fixed threshold or
    a joint goal is replaced by the default goal. If the only condition is on micro-F1 and no recorded goal was broken,
    every label gets the goal micro-F1 instead.
    """
    goals = [DEFAULT_GOAL if goal.is_fixed or goal.joint else goal for goal in recorded]
    if [(condition.scope, condition.metric) for condition in conditions] == [("micro", F1)] and not has_broken_goal:
        return [parse_goal("micro-f1")] * len(goals)
    for condition in conditions:
        if constraint := condition.as_constraint():
            for label in [condition.scope] if isinstance(condition.scope, int) else range(len(goals)):
                goals[label] = goals[label].with_constraints((*goals[label].constraints, constraint))
    return goals


def _joint_goal_to_meet(recorded: Sequence[Goal], conditions: Sequence[Condition], dataset: Dataset) -> Goal | None:
    """Join any recorded joint goal and the conditions on all labels together into one goal.

    The result is None if there are neither, or if these rows cannot be tuned for that goal.
    """
    joint = joint_goal_among(recorded)
    parts = [joint, *(condition.as_joint_constraint() for condition in conditions)]
    if joint is None or joint.asked.objective is None:
        parts.append(next(filter(None, (condition.as_joint_objective() for condition in conditions)), None))
    if not any(parts):
        return None
    try:
        goals = goals_for(dataset, " and ".join(part.text for part in parts if part))
        check_plans(dataset, [SearchPlan(goals)])
        RowBlocks.of(dataset, seed=0)
    except InputError:
        return None
    return goals[0]


@dataclass(frozen=True, eq=False)
class RankingChange:
    """How well each label's scores rank its rows, now and when the thresholds were tuned.

    Attributes:
        metric: ROC-AUC, which does not change with the prevalence. For spans, it is average precision.
        when_tuned, now: The metric for each label, with NaN where it is not known.
        error: The standard error of their difference.
    """

    names: Sequence[str]
    metric: Metric
    when_tuned: Array
    now: Array
    error: Array

    @classmethod
    def of(cls, decisions: Decisions, chosen: Thresholds) -> "RankingChange":
        dataset = decisions.dataset
        metric = ROC_AUC if dataset.has_negatives else AVERAGE_PRECISION
        tuned_on = [record.tuned_on for record in label_records(decisions, chosen)]
        when_tuned = np.array([getattr(record, metric.key) for record in tuned_on], np.float64)
        as_sampled = dataset.with_population(Population())  # unweighted, except for the weights of a sample
        now = as_sampled.areas[AREA_KEYS.index(metric.key)].copy()
        now[labels_with_biased_truth(dataset)] = np.nan  # rows that were picked by their score always rank worse
        tp, fp, fn, tn = np.array([record.counts for record in tuned_on], np.float64).T
        midpoint = np.nan_to_num((when_tuned + now) / 2, nan=0.5)
        error_when_tuned = np.where(np.isnan(when_tuned), 0, auc_error(midpoint, tp + fn, fp + tn))
        ranking = dataset.unweighted.ranking
        error_now = auc_error(midpoint, ranking.positives.total, ranking.negatives.total)
        error = np.hypot(error_when_tuned, error_now) * np.sqrt(_design_effects(dataset, as_sampled.weights))
        return cls(dataset.names, metric, when_tuned, now, error)

    @property
    def is_comparable(self) -> Array:
        """A mask of the labels whose metric is known both then and now."""
        return np.asarray(~np.isnan(self.when_tuned + self.now))

    def worse_labels(self, suspects: Collection[str]) -> Array:
        """Return the indices of the labels, among the names in `suspects`, that rank significantly worse than before.

        If no label's drop is significant alone but the sum of the drops is, return every suspect that dropped. If
        `suspects` is empty, all labels are tested.
        """
        labels = np.flatnonzero(self.is_comparable & [not suspects or name in suspects for name in self.names])
        drop, error = (self.when_tuned - self.now)[labels], self.error[labels]
        fell_alone = drop > _critical_z(len(labels)) * error
        fell_together = drop.sum() > _critical_z(1) * np.linalg.norm(error)
        return np.asarray(labels[drop > 0 if fell_together and not fell_alone.any() else fell_alone])

    def collapsed_labels(self) -> Array:
        """Return the indices of the labels whose ranking has collapsed (see `MAX_LEAD_LOST`), beyond chance."""
        if np.isnan(self.when_tuned).all():
            return self._labels_of_a_useless_model()
        random = 0.5 if self.metric == ROC_AUC else 0.0
        labels = np.flatnonzero((self.when_tuned > random) & ~np.isnan(self.now))
        drop, error = (self.when_tuned - self.now)[labels], self.error[labels]
        allowed = MAX_LEAD_LOST * (self.when_tuned[labels] - random)
        if drop.sum() > max(allowed.sum(), _critical_z(1) * np.linalg.norm(error)):
            return np.asarray(labels[drop > allowed])
        return np.asarray(labels[(drop > allowed) & (drop > _critical_z(len(labels)) * error)])

    def _labels_of_a_useless_model(self) -> Array:
        """Return all measurable labels if their mean ROC-AUC is significantly below `MIN_USEFUL_AUC`, or else none.

        This test is used when the thresholds file records no ROC-AUC to compare with.
        """
        labels = np.flatnonzero(~np.isnan(self.now))
        if not len(labels) or self.metric != ROC_AUC:
            return labels[:0]
        margin = _critical_z(1) * np.linalg.norm(self.error[labels]) / len(labels)
        return labels if self.now[labels].mean() + margin < MIN_USEFUL_AUC else labels[:0]

    def describe(self, labels: Array) -> str:
        """Return the mean metric of these labels, then and now, as text. With no labels, return ""."""
        if not len(labels):
            return ""
        then, now, title = self.when_tuned[labels].mean(), self.now[labels].mean(), self.metric.title
        return f"{title} {now:.3f}" if np.isnan(then) else f"{title} {then:.3f} when tuned, {now:.3f} now"

    def worse_model(self, opening: str, labels: Array) -> Finding:
        """Return the finding that blames the model. `opening` is the start of its sentence, before the labels."""
        names = tuple(self.names[label] for label in labels)
        remedy = "New thresholds cannot repair that. Retrain the model, or check its inputs."
        return Finding("worse-model", f"{opening} {listing(names)} ({self.describe(labels)}). {remedy}", names, "grave")


def _critical_z(tests: int) -> float:
    """Return the z-score above which a one-sided test is significant, with Bonferroni's correction for `tests`."""
    return NormalDist().inv_cdf(1 - FALSE_ALARM_RATE / max(tests, 1))


def _design_effects(dataset: Dataset, sample_weights: Array | None) -> Array:
    """Return, for each label, the factor by which groups and `sample_weights` increase the variance of its metric.

    Only the positives are used, because they determine most of the error of ROC-AUC and of average precision.
    """
    effects = np.ones(len(dataset.names))
    if dataset.group_of_row is None and sample_weights is None:
        return effects
    for label in range(len(effects)):
        cells = dataset.cells(label)
        positives = cells.rows[cells.truth == 1]
        if dataset.group_of_row is not None:
            effects[label] *= design_effect(np.ones(len(positives)), dataset.group_of_row[positives])
        if sample_weights is not None:
            effects[label] *= design_effect(sample_weights[positives])
    return effects
