"""The check of shipped thresholds on new rows, with or without true labels.

Both `cutline.check` in Python and the command `cutline check` run this code.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions, groups_that_new_data_needs, recorded_population
from cutline.data.population import SAMPLE_WEIGHT, Column, Population
from cutline.data.reading import NO_TRUTH
from cutline.data.slicing import Slicing
from cutline.data.unlabelled import without_truth
from cutline.diagnosis.corrected_labels import corrected_label_findings
from cutline.diagnosis.file_findings import file_findings
from cutline.diagnosis.goal_results import GoalResults
from cutline.diagnosis.label_metrics import LabelMetrics, SliceMetrics
from cutline.errors import InputError
from cutline.finding import Finding, most_severe_first
from cutline.measures.metrics import MAIN_KEYS
from cutline.messages import Message, Option
from cutline.monitoring.budgets import Budget, BudgetCheck
from cutline.monitoring.conditions import Condition, parse_conditions
from cutline.monitoring.constraint_results import ALL_LABELS, NO_TRUTH_GIVEN, NOT_CHECKED, ConstraintResult
from cutline.monitoring.constraints import check_constraints, not_checked
from cutline.monitoring.drift import DriftCheck
from cutline.monitoring.drift_findings import drift_alarms, drift_findings
from cutline.monitoring.failure_causes import diagnose
from cutline.monitoring.flag_rates import can_count_queue
from cutline.monitoring.periods import ALL_ROWS, Periods
from cutline.monitoring.result import CheckMetrics, CheckResult, QueueShare
from cutline.phrases import listing, quoted
from cutline.rule.record import PopulationRecord
from cutline.rule.thresholds import Thresholds
from cutline.stats.missing_truth import labels_with_biased_truth, missing_truth_findings
from cutline.tuning.metrics_at_cuts import Review


def decisions_to_check(
    dataset: Dataset,
    chosen: Thresholds,
    by: Column | None = None,
    weight: Column | None = None,
    groups: Column | None = None,
) -> Decisions:
    """Apply the thresholds to new rows, which are weighted to represent the population that the file records.

    `weight` and `groups` take the place of the recorded columns. `by` is as for `Decisions.of`.
    """
    _refuse_summary_of_the_other_class(dataset, chosen)
    decisions = Decisions.of(dataset, chosen, by)
    population = recorded_population(chosen, decisions.dataset, weight)
    decisions = _handle_copied_truth(decisions)
    if groups is not None:
        population = replace(population, groups=groups)
    return (
        decisions.with_population(population) if decisions.dataset.has_truth else ignoring_truth(decisions, population)
    )


def _handle_copied_truth(decisions: Decisions) -> Decisions:
    """Add a warning if the detected truth column equals the thresholds' decisions in every row.

    Such a column is probably the model's own logged output, and it would pass any check. If the reader had only guessed
    that the column is the truth (the finding "truth-assumed"), the truth is also removed from the returned decisions. A
    column that the user named is always trusted.
    """
    dataset, reading = decisions.dataset, decisions.dataset.reading
    was_detected = (
        dataset.has_truth and dataset.has_score_matrix and reading.truth_column and not reading.options.truth_column
    )
    if not was_detected or (decisions.counts.fp + decisions.counts.fn).any():
        return decisions
    cause = f"The truth ({reading.truth}) equals these thresholds' decisions in every row."
    if any(note.code == "truth-assumed" for note in dataset.notes):
        message = Message(
            f"{cause} It is ignored. If it really is the truth, name it with ", Option("truth_column"), "."
        )
        other_notes = tuple(note for note in dataset.notes if note.code != "truth-assumed")
        dataset, code = replace(without_truth(dataset), notes=other_notes), "truth-passed-over"
    else:
        remedy = Option("truth_column", NO_TRUTH)
        message = Message(f"{cause} If it is the model's own output, this check proves nothing: set ", remedy, ".")
        code = "truth-assumed"
    return replace(decisions, dataset=dataset.with_reading([Finding(code, message, severity="warning")]))


def ignoring_truth(decisions: Decisions, population: Population | None = None) -> Decisions:
    """Return the decisions without their true labels, as they would be seen in production.

    The weights and groups come from `population`, or by default from the dataset. The prevalence and the amounts are
    dropped: both need true labels, and production rows already have the real prevalence.
    """
    population = replace(population or decisions.dataset.population, prevalence=None, amount=None)
    return replace(decisions, dataset=without_truth(decisions.dataset)).with_population(population)


def _refuse_summary_of_the_other_class(dataset: Dataset, chosen: Thresholds) -> None:
    """Raise InputError if a summary took its scores to be for the opposite class from the one used in tuning.

    Given one score column and no truth, `cutline summarize` assumes that the column scores the positive class. That is
    wrong if the thresholds were tuned on a score of the negative class, and a summary cannot be corrected later.
    """
    tuned_head, given_head = chosen.rule.spec.head, dataset.spec.head
    if dataset.has_rows or dataset.has_truth or tuned_head is None or given_head is None:
        return
    if tuned_head.turned and given_head.columns == 1 and not given_head.turned:
        negative_class = quoted(tuned_head.classes[tuned_head.scored])
        raise InputError(
            f"the thresholds were tuned on a score of the negative class, {negative_class}, but this summary read its "
            "column as a score of the positive class. Name that column prob_0, or check the shards."
        )


def run_check(
    decisions: Decisions,
    chosen: Thresholds,
    require: Sequence[str] = (),
    by: Column | None = None,
    time: Column | None = None,
    every: str | None = None,
) -> CheckResult:
    """Check the decisions that `decisions_to_check` returned. The other arguments are those of `cutline.check`."""
    if every is not None and time is None:
        raise InputError("a check by day or week needs a column of times. Name one with ", Option("time"), ".")
    dataset = decisions.dataset
    conditions = parse_conditions(require, dataset)
    periods = None if time is None else Periods.of(dataset, time, every)
    slicing = None if by is None else Slicing.of(dataset, by)
    if not dataset.has_truth:
        required = [_as_budget(condition, decisions) for condition in conditions]
        return _result_without_truth(DriftCheck(decisions, chosen, required, periods, slicing))

    goals, slices = GoalResults.of(decisions, chosen), SliceMetrics(decisions, slicing) if slicing else None
    condition_results = [condition.judged(goals, slices) for condition in conditions]
    required = [budget for condition in conditions if (budget := Budget.of_condition(condition, len(dataset.names)))]
    # All rows together are judged by their true labels, and each period by its flag rates.
    drift = DriftCheck(ignoring_truth(decisions), chosen, required, periods, slicing) if periods else None
    # Budgets ignore the true labels, so that they get the same verdict as on the scores alone. There are two
    # exceptions: a recorded prevalence rescales the rows by their truth, and spans exist only with their truth.
    if dataset.has_spans or dataset.population.shares:
        budgets = BudgetCheck(decisions, chosen, required, slicing=slicing)
    else:
        budgets = drift.budgets if drift else BudgetCheck(ignoring_truth(decisions), chosen, required, slicing=slicing)
    constraint_results, untested = check_constraints(decisions, chosen, slices, len(budgets.of_goals))
    untested += _conditions_without_truth(conditions, decisions)
    missed = [result for result in constraint_results if not result.passed]
    missed += [budgets.goal_result(test) for test in budgets.of_goals if budgets.broken(test)[ALL_ROWS]]
    result = CheckResult(
        rows=dataset.rows,
        population=PopulationRecord(**dataset.population.to_settings()),
        reading=dataset.reading,
        conditions=condition_results,
        constraints=_in_order_of_goals([*constraint_results, *map(budgets.goal_result, budgets.of_goals)], goals),
        diagnosis=diagnose(goals, chosen, conditions, condition_results, missed),
        findings=most_severe_first([*_findings_with_truth(goals, chosen), *untested, *budgets.findings()]),
        metrics=_metrics(goals, chosen),
    )
    return _with_drift(result, drift) if drift else result


def _conditions_without_truth(conditions: Sequence[Condition], decisions: Decisions) -> Iterator[Finding]:
    """Yield a warning for each condition that covers a label with no truth, since nothing is known about that label."""
    names, has_no_truth = decisions.dataset.names, decisions.counts.total == 0
    for condition in conditions:
        covered = [condition.scope] if isinstance(condition.scope, int) else range(len(names))
        labels = [names[label] for label in covered if has_no_truth[label]]
        if labels and condition.needs_truth:
            yield not_checked(condition.text, labels, NO_TRUTH_GIVEN)


def _with_drift(result: CheckResult, drift: DriftCheck) -> CheckResult:
    """Add the check of each period to the result of a check with true labels."""
    known_codes = {NOT_CHECKED, *(finding.code for finding in result.findings)}
    findings = [*result.findings, *(finding for finding in drift_findings(drift) if finding.code not in known_codes)]
    diagnosis = result.diagnosis or next(iter(drift_alarms(drift)), None)
    by_period = map(drift.budgets.condition_result, drift.budgets.of_conditions)
    failed = {tested.condition: tested for tested in by_period if not tested.passed}
    conditions = [failed.get(tested.condition, tested) if tested.passed else tested for tested in result.conditions]
    findings = most_severe_first(findings)
    return replace(result, conditions=conditions, diagnosis=diagnosis, findings=findings, drift=drift.result())


def _result_without_truth(drift: DriftCheck) -> CheckResult:
    """Build the result of a check on rows that have no true labels, from the drift and budget tests alone."""
    decisions, budgets, queue_when_tuned = drift.decisions, drift.budgets, drift.chosen.record.data.in_review
    return CheckResult(
        rows=decisions.dataset.rows,
        population=PopulationRecord(**decisions.dataset.population.to_settings()),
        reading=decisions.dataset.reading,
        conditions=list(map(budgets.condition_result, budgets.of_conditions)),
        constraints=list(map(budgets.goal_result, budgets.of_goals)),
        diagnosis=next(iter(drift_alarms(drift)), None),
        findings=drift_findings(drift),
        drift=drift.result(),
        queue=QueueShare(Review.of(decisions).review, queue_when_tuned) if decisions.rule.has_review else None,
    )


def _as_budget(condition: Condition, decisions: Decisions) -> Budget:
    """Return the budget that a condition states, or refuse a condition that scores alone cannot test."""
    text = quoted(condition.text)
    budget = Budget.of_condition(condition, len(decisions.dataset.names))
    if budget is None:
        raise InputError(
            f"{text} needs truth, and these scores have none. Give the truth, or label a few rows with "
            "`cutline sample`. Without it, a condition can bound only `flagged`, `any-flagged`, `coverage` or `review`."
        )
    if budget.applies_to == "queue":
        condition.need_review(decisions)
        if not can_count_queue(decisions):
            decisions.dataset.need_rows(text)
    condition.need_measurable(decisions.dataset)
    return budget


def _in_order_of_goals(results: Sequence[ConstraintResult], goals: GoalResults) -> list[ConstraintResult]:
    """Sort the results for display: overall results before those of slices, and the results of review goals last.

    Overall and slice results are each sorted by label, and then by the constraint's position in the label's goal.
    """
    positions = goals.decisions.dataset.positions

    def place(result: ConstraintResult) -> tuple[bool, int, int]:
        if result.label == ALL_LABELS:
            return result.slice is not None, -1, 0
        label = positions[result.label]
        return result.slice is not None, label, goals.goals[label].text.find(result.goal)

    of_goals = sorted((result for result in results if result.level is None), key=place)
    return [*of_goals, *(result for result in results if result.level is not None)]


def _findings_with_truth(goals: GoalResults, chosen: Thresholds) -> Iterator[Finding]:
    """Yield the notes and warnings of a check with true labels. They do not decide whether the check passes."""
    decisions, dataset = goals.decisions, goals.decisions.dataset
    yield from (*decisions.notes, *missing_truth_findings(dataset), *goals.findings())
    yield from corrected_label_findings(decisions, goals)
    for finding in file_findings(dataset.unweighted):
        if finding.severity == "grave" or finding in dataset.notes:
            yield finding
    if chosen.unmet:
        message = f"Tuning could not meet the goal of {listing(chosen.unmet)}, so it is not checked where it was unmet."
        yield Finding(NOT_CHECKED, message, tuple(chosen.unmet), "warning")
    if (groups := groups_that_new_data_needs(chosen)) is not None and dataset.population.groups is None:
        message = Message(
            f"The thresholds were tuned on groups of rows ({quoted(groups)}), and this data has no such column. Its "
            "rows count as independent, so a healthy constraint may seem broken. Name the column with ",
            Option("groups"),
            ".",
        )
        yield Finding("groups-missing", message, severity="warning")


def _metrics(goals: GoalResults, chosen: Thresholds) -> CheckMetrics:
    decisions, dataset = goals.decisions, goals.decisions.dataset
    averages = dataset.averages(decisions.counts)
    is_biased = bool(labels_with_biased_truth(dataset))
    has_goal = any(record.goal for record in chosen.record.labels) and not all(goal.is_fixed for goal in goals.goals)
    # Conditions make no allowance for chance, so show intervals if the rows are a sample from `cutline sample`.
    is_sample = SAMPLE_WEIGHT in dataset.columns
    return CheckMetrics(
        averages={name: dict.fromkeys(MAIN_KEYS) for name in averages} if is_biased else averages,
        goal=goals.summary if has_goal else None,
        review=Review.of(decisions) if decisions.rule.has_review else None,
        estimates=LabelMetrics.of(decisions, with_intervals=True) if is_sample else None,
    )
