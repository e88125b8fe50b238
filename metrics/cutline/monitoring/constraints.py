"""Testing the constraints that a thresholds file records, such as `recall>=0.9`, on new rows with true labels.

A healthy model misses some constraint nearly every time, by chance. So a constraint fails only if it is missed by
more than chance explains. Constraints on the flag rate need no true labels, and `budgets.py` tests those.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cutline.arrays import Array
from cutline.data.decisions import Decisions
from cutline.data.slicing import Slicing
from cutline.diagnosis.label_metrics import SliceMetrics
from cutline.finding import Finding
from cutline.measures.counts import Counts, ratio
from cutline.measures.metrics import FLAGGED, Metric
from cutline.monitoring.constraint_results import BIASED_TRUTH, NO_TRUTH_GIVEN, NOT_CHECKED, ConstraintResult
from cutline.monitoring.flag_rates import label_records
from cutline.monitoring.joint_goal import check_joint_constraints
from cutline.monitoring.tuning_noise import (
    TuningEvidence,
    optimism_of_slices,
    slice_shares_then_to_now,
    worth_at_the_present_mix,
)
from cutline.phrases import listing
from cutline.rule.record import LabelRecord
from cutline.rule.thresholds import Thresholds
from cutline.stats.intervals import CountsWithVariance
from cutline.stats.significance import chance_of_missing
from cutline.tuning.goals import DEFAULT_GOAL, Constraint, parse_goal, recorded_goals
from cutline.tuning.metrics_at_cuts import MetricsAtCuts
from cutline.tuning.review import without_its_budget

# The aim is 5% for all constraints together. We keep half in reserve, because a precision that was tuned for is more
# optimistic than the test assumes.
FALSE_ALARM_RATE = 0.025
BLANK_SLICE = ""  # the name of the slice that holds the rows with no value

# The rows in each metric's denominator.
ROWS_NEEDED = {
    "precision": "flagged",
    "recall": "positive",
    "specificity": "negative",
    "fpr": "negative",
    "npv": "left unflagged",
}


@dataclass(frozen=True)
class RecordedConstraint:
    """One constraint of one label's goal, as the thresholds file records it.

    `level` says which threshold it is about: "flag" for the label's main threshold, or "review" for the looser review
    threshold. At the review level, rows that go to review count as flagged too.
    """

    label: int
    constraint: Constraint
    record: LabelRecord
    level: str = "flag"

    @classmethod
    def all_of(cls, decisions: Decisions, chosen: Thresholds, level: str = "flag") -> list["RecordedConstraint"]:
        """List the constraints of every label's goal at one level. The budget of a review queue is left out."""
        records = label_records(decisions, chosen)
        goals = recorded_goals(records)
        if level == "review":
            goals = [without_its_budget(parse_goal(record.review_goal or DEFAULT_GOAL)) for record in records]
        return [
            cls(label, bound, records[label], level) for label, goal in enumerate(goals) for bound in goal.constraints
        ]

    @property
    def is_budget(self) -> bool:
        return self.constraint.metric == FLAGGED

    def is_claimed(self, slice_name: str | None = None, with_blank_slice: bool = False) -> bool:
        """Say whether the constraint is expected to hold, and so should be tested, in a slice or (with None) overall.

        It is not expected to hold where tuning could not meet the goal, or in a slice that had too few tuning rows. The
        slice of rows that have no slice value is tested only if `with_blank_slice` is true.
        """
        if slice_name in self.record.small_slices or (slice_name == BLANK_SLICE and not with_blank_slice):
            return False
        return not self.record.is_unmet(self.level, slice_name)

    def is_spoiled_by_a_slice(self, tuned: TuningEvidence) -> bool:
        """Say whether a slice where the goal is unmet kept the tuning rows as a whole from meeting the constraint.

        This is assumed if the file lacks the counts to tell, as it does for a review threshold.
        """
        if not any(self.record.is_unmet(self.level, place.slice) for place in self.record.unmet_at or ()):
            return False
        counts = tuned.weighted_counts if self.level == "flag" else None
        return counts is None or bool(self.constraint.margin(counts).item() < 0)

    def test(
        self, name: str, value: float, trials: float, tuned: float, in_slice: str | None, optimism: float = 0
    ) -> ConstraintResult:
        """Return a result with the p-value of the measured `value`. `check_constraints` sets `passed` later.

        `name` is the label's name. `trials` and `tuned` are the metric's effective sample sizes on the new rows and on
        the tuning rows. `optimism` is as for `chance_of_missing`.
        """
        constraint, level = self.constraint, None if self.level == "flag" else self.level
        p_value = float(
            chance_of_missing(value, constraint.bound, trials, tuned, at_least=constraint.at_least, optimism=optimism)
        )
        return ConstraintResult(name, constraint.text, value if trials else None, p_value, slice=in_slice, level=level)


def slices_to_test(decisions: Decisions, requested: Slicing | None) -> Slicing | None:
    """Return the slices in which constraints must hold: those that the user asked for, or else the rule's own."""
    if requested is not None or decisions.slice_of_row is None:
        return requested
    return Slicing(decisions.rule.by, decisions.rule.slices, decisions.slice_of_row)


def check_constraints(
    decisions: Decisions, chosen: Thresholds, slices: SliceMetrics | None, budget_tests: int
) -> tuple[list[ConstraintResult], list[Finding]]:
    """Test every recorded constraint that needs true labels, with Bonferroni's correction.

    Args:
        slices: The slices that the user asked for, if any.
        budget_tests: The number of budgets that are tested too. They count in the correction.

    Returns:
        The results, and warnings about any constraints that these rows cannot test.
    """
    results, findings = _test_level(decisions, chosen, "flag", slices)
    of_all_labels, joint_findings = check_joint_constraints(decisions, chosen, slices.slicing if slices else None)
    results, findings = of_all_labels + results, joint_findings + findings
    if decisions.rule.has_review:
        with_review = decisions.at_review()
        slices = slices and SliceMetrics(with_review, slices.slicing)
        of_review, review_findings = _test_level(with_review, chosen, "review", slices)
        results, findings = results + of_review, findings + review_findings
    limit = FALSE_ALARM_RATE / max(len(results) + budget_tests, 1)
    return [replace(result, passed=result.p_value >= limit) for result in results], findings


def _test_level(
    decisions: Decisions, chosen: Thresholds, level: str, requested: SliceMetrics | None
) -> tuple[list[ConstraintResult], list[Finding]]:
    """Test the constraints of one level ("flag" or "review"), overall and in each slice.

    `decisions` must have been made with the thresholds of that level. Returns the results, and warnings if some
    constraints cannot be tested.
    """
    recorded_constraints = RecordedConstraint.all_of(decisions, chosen, level)
    constraints = [recorded for recorded in recorded_constraints if not recorded.is_budget]
    measured = MetricsAtCuts.of(decisions)
    metrics = {recorded.constraint.metric for recorded in constraints}
    biased = {metric: set(measured.unmeasurable_labels(metric)) for metric in metrics}
    testable = [recorded for recorded in constraints if recorded.label not in biased[recorded.constraint.metric]]
    untestable = [recorded for recorded in constraints if recorded.label in biased[recorded.constraint.metric]]
    names = decisions.dataset.names
    findings = _warnings(names, [(recorded, BIASED_TRUTH) for recorded in untestable])
    if not testable:
        return [], findings
    tuned = TuningEvidence.of_labels(decisions, chosen, level)
    results = list(_test_overall(decisions, chosen, tuned, measured, testable))
    skipped = list(_with_nothing_to_count(decisions, testable))
    if slicing := slices_to_test(decisions, requested.slicing if requested else None):
        slices = requested or SliceMetrics(decisions, slicing)
        results += _test_in_slices(slices, chosen, tuned, testable, requested is not None)
        skipped += _in_slices_without_truth(slices, testable, requested is not None)
    return results, findings + _warnings(names, skipped)


def not_checked(requirement: str, labels: Sequence[str], reason: str) -> Finding:
    """Return the warning that a constraint or a condition, such as "recall>=0.9", was not tested for some labels."""
    message = f"{requirement} was not checked for {listing(labels)}, because {reason}."
    return Finding(NOT_CHECKED, message, tuple(labels), "warning")


def _warnings(names: Sequence[str], skipped: Sequence[tuple[RecordedConstraint, str]]) -> list[Finding]:
    """Return one warning for each constraint and reason in `skipped`, naming all the labels that it applies to."""
    labels: dict[tuple[str, str], list[str]] = {}
    for recorded, reason in skipped:
        labels.setdefault((recorded.constraint.text, reason), []).append(names[recorded.label])
    return [not_checked(text, own_labels, reason) for (text, reason), own_labels in labels.items()]


def _with_nothing_to_count(
    decisions: Decisions, constraints: Sequence[RecordedConstraint]
) -> Iterator[tuple[RecordedConstraint, str]]:
    """Yield each constraint whose metric is 0/0 on these rows, such as recall with no positives, and the reason."""
    for recorded in filter(RecordedConstraint.is_claimed, constraints):
        counts, metric = decisions.unweighted.counts[recorded.label], recorded.constraint.metric
        if not counts.total:
            yield recorded, NO_TRUTH_GIVEN
        elif metric.is_undefined(counts):
            yield recorded, f"no row with truth is {ROWS_NEEDED.get(metric.key, 'counted by it')}"


def _in_slices_without_truth(
    slices: SliceMetrics, constraints: Sequence[RecordedConstraint], with_blank_slice: bool
) -> Iterator[tuple[RecordedConstraint, str]]:
    """Yield each constraint whose label has truth in some slices but none at all in others, and the reason."""
    for recorded in constraints:
        has_truth = slices.counts[:, recorded.label].total > 0
        blind = [slices.names[index] for index in np.flatnonzero((slices.rows > 0) & ~has_truth)]
        blind = [name for name in blind if recorded.is_claimed(name, with_blank_slice)]
        if blind and has_truth.any():
            yield recorded, f"the truth is blank in every row of {listing(blind)}"


def _test_overall(
    decisions: Decisions,
    chosen: Thresholds,
    tuned: Sequence[TuningEvidence],
    measured: MetricsAtCuts,
    constraints: Sequence[RecordedConstraint],
) -> Iterator[ConstraintResult]:
    """Yield a result for each constraint, measured on all slices together. Goals that were unmet are skipped."""
    evidence, counts = CountsWithVariance.of(decisions.dataset, decisions.row_cuts()), decisions.unweighted.counts
    metrics = {recorded.constraint.metric for recorded in constraints}
    by_metric = {metric: (measured.by_label(metric), *_trials(metric, evidence, counts)) for metric in metrics}
    worth_of_mix, optimism = worth_at_the_present_mix(decisions, chosen), optimism_of_slices(chosen)
    for recorded in constraints:
        if not recorded.is_claimed() or recorded.is_spoiled_by_a_slice(tuned[recorded.label]):
            continue
        value, trials, efficiency = (float(values[recorded.label]) for values in by_metric[recorded.constraint.metric])
        name = decisions.dataset.names[recorded.label]
        when_tuned = tuned[recorded.label].trials(recorded.constraint.metric, efficiency) * worth_of_mix
        yield recorded.test(name, value, trials * efficiency, when_tuned, None, optimism)


def _test_in_slices(
    slices: SliceMetrics,
    chosen: Thresholds,
    tuned: Sequence[TuningEvidence],
    constraints: Sequence[RecordedConstraint],
    with_blank_slice: bool,
) -> Iterator[ConstraintResult]:
    """Yield a result for each constraint in each slice where the metric's denominator is not 0.

    The test needs the slice's trials on the tuning rows. We assume that the slice had the same share of the trials as
    now, apart from any change in its share of the rows.
    """
    decisions, dataset = slices.decisions, slices.decisions.dataset
    counts = dataset.unweighted.tally(decisions.row_cuts(), slices.slicing.of_row, len(slices.rows))
    then_to_now = slice_shares_then_to_now(decisions, chosen, slices.slicing)
    for recorded in constraints:
        label, metric = recorded.label, recorded.constraint.metric
        name, values = dataset.names[label], metric.of(slices.counts[:, label])
        # A stated prevalence fixes the class balance of all rows together. That of one slice still varies by chance.
        evidence = replace(slices.evidence[label], has_stated_prevalence=False)
        trials, efficiency = _trials(metric, evidence, counts[:, label])
        now = trials * efficiency
        in_all_slices = tuned[label].trials(metric, float(ratio(now.sum(), trials.sum())))
        when_tuned = in_all_slices * np.minimum(ratio(trials, trials.sum()) * then_to_now, 1)
        for index, slice_name in enumerate(slices.names):
            if trials[index] and recorded.is_claimed(slice_name, with_blank_slice):
                yield recorded.test(name, float(values[index]), now[index], when_tuned[index], slice_name)


def _trials(metric: Metric, evidence: CountsWithVariance, unweighted: Counts) -> tuple[Array, Array]:
    """Return the unweighted number of rows in the metric's denominator, and the *efficiency* of those rows.

    The efficiency is the effective sample size divided by the number of rows. It is at most 1, and weights or groups
    lower it.
    """
    trials = metric.fraction(unweighted)[1]
    return trials, np.where(trials > 0, np.minimum(ratio(evidence.effective_trials(metric), trials), 1), 1)
