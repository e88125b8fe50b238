"""The check on rows that have truth."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from cutline.data.decisions import Decisions
from cutline.data.population import Column
from cutline.data.slicing import Slicing
from cutline.diagnosis.file_findings import file_findings
from cutline.diagnosis.goal_results import GoalResults
from cutline.diagnosis.label_metrics import SliceMetrics
from cutline.finding import Finding, most_severe_first
from cutline.measures.counts import RATES
from cutline.monitoring import constraints
from cutline.monitoring.conditions import Condition
from cutline.monitoring.constraints import ConstraintResult, Promise
from cutline.monitoring.failure_causes import collapse, diagnose
from cutline.monitoring.ranking_decay import Decay
from cutline.monitoring.result import CheckResult
from cutline.phrases import listing, quoted
from cutline.rule.thresholds import Thresholds
from cutline.stats.missing_truth import labels_with_biased_truth, missing_truth_findings
from cutline.tuning.goals import F1, Goal, parse_goal
from cutline.tuning.outcome import MetricsAtCuts, Review
from cutline.tuning.review import budget_of, without_its_budget


def check_labelled(
    decisions: Decisions, chosen: Thresholds, require: Sequence[str] = (), by: Column | None = None
) -> CheckResult:
    """`decisions` are those of `chosen`, standing for the population that it records."""
    dataset, goals = decisions.dataset, GoalResults.of(decisions, chosen)
    records = [chosen.record.labels[place] for place in decisions.places]
    conditions = [Condition.parse(text, dataset) for text in require]
    slicing = None if by is None else Slicing.of(dataset, by)
    slices = None if slicing is None else SliceMetrics(decisions, slicing)
    judged = [condition.judged(goals, slices) for condition in conditions]
    tested, unchecked = _tested(decisions, goals.goals, chosen, slices)
    of_review, also_unchecked = _tested_at_review(decisions, chosen, slicing)
    results = constraints.judged_together([*tested, *of_review])
    decay, diagnosis = Decay.of(decisions, records), None
    if len(collapsed := decay.collapsed()):
        diagnosis = collapse(decay, collapsed)
    elif not all(one.passed for one in judged) or not all(one.passed for one in results):
        diagnosis = diagnose(goals, decay, conditions, judged, results)
    findings = most_severe_first([*_findings(goals, chosen), *unchecked, *also_unchecked])
    return CheckResult(diagnosis is None, dataset.rows, judged, results, diagnosis, findings, _figures(goals, chosen))


def _tested(
    decisions: Decisions, goals: Sequence[Goal], chosen: Thresholds, slices: SliceMetrics | None, level: str = "flag"
) -> tuple[list[ConstraintResult], list[Finding]]:
    records, tuned_rows = [chosen.record.labels[place] for place in decisions.places], chosen.record.data.get("rows")
    promised = [
        Promise.of(at, floor, record, level, tuned_rows or 0)
        for at, (goal, record) in enumerate(zip(goals, records, strict=True))
        for floor in goal.floors
    ]
    promises, unchecked = _supported(MetricsAtCuts.of(decisions), promised)
    return _floor_results(decisions, promises, slices), unchecked


def _tested_at_review(
    decisions: Decisions, chosen: Thresholds, slicing: Slicing | None
) -> tuple[list[ConstraintResult], list[Finding]]:
    """The floors on what both cuts catch together, and the budgets for the queue."""
    if not decisions.rule.has_review:
        return [], []
    records = [chosen.record.labels[place] for place in decisions.places]
    goals = [parse_goal(one.more.get("review_goal", F1)) for one in records]
    caught = decisions.at_review()
    slices = None if slicing is None else SliceMetrics(caught, slicing)
    tested, unchecked = _tested(caught, list(map(without_its_budget, goals)), chosen, slices, "review")
    results = [replace(one, level="review") for one in tested]
    for text, budget in {goal.text: budget_of(goal) for goal in goals}.items():
        if budget is not None:
            labels = [at for at, goal in enumerate(goals) if goal.text == text]
            results += constraints.of_the_queue(decisions, budget, labels, chosen.record.data.get("rows") or 0)
    return results, unchecked


def _supported(outcome: MetricsAtCuts, promises: Sequence[Promise]) -> tuple[list[Promise], list[Finding]]:
    """The promises that these rows can test, and a word on the rest."""
    lacking = {figure: set(outcome.cannot_give(figure)) for figure in {one.floor.figure for one in promises}}
    untestable = [one for one in promises if one.label in lacking[one.floor.figure]]
    if not untestable:
        return list(promises), []
    names = tuple(dict.fromkeys(outcome.dataset.names[one.label] for one in untestable))
    message = f"Not checked, as the rows with truth cannot tell: {untestable[0].floor.text} for {listing(names)}."
    testable = [one for one in promises if one.label not in lacking[one.floor.figure]]
    return testable, [Finding("floor-not-checked", message, names, "warning")]


def _floor_results(
    decisions: Decisions, promises: Sequence[Promise], asked: SliceMetrics | None
) -> list[ConstraintResult]:
    """A rule with slices promises its floors in each of them, so those are tested unasked."""
    if not promises:
        return []
    rule, found = decisions.rule, list(constraints.overall(decisions, promises))
    if asked is not None:
        return [*found, *constraints.in_slices(asked, promises, with_blank=True)]
    if decisions.slice_of_row is not None:
        own = SliceMetrics(decisions, Slicing(rule.by, rule.slices, decisions.slice_of_row))
        return [*found, *constraints.in_slices(own, promises, with_blank=False)]
    return found


def _findings(goals: GoalResults, chosen: Thresholds) -> Iterator[Finding]:
    decisions, dataset = goals.decisions, goals.decisions.dataset
    yield from (*decisions.notes, *missing_truth_findings(dataset), *goals.findings())
    yield from (one for one in file_findings(dataset.unweighted) if one.severity == "grave" or one in dataset.notes)
    if chosen.unmet:
        message = f"Tuning could not meet the goal of {listing(chosen.unmet)}, so it is not checked where it was unmet."
        yield Finding("floor-not-checked", message, tuple(chosen.unmet), "warning")
    if (groups := chosen.record.settings.get("groups")) is not None and dataset.population.groups is None:
        message = (
            f"The thresholds were tuned on groups of rows ({quoted(groups)}), which this data does not name. Its rows "
            "count as independent, so a healthy floor may seem broken. Name the column with --groups."
        )
        yield Finding("groups-missing", message, severity="warning")


def _figures(goals: GoalResults, chosen: Thresholds) -> dict[str, Any]:
    decisions, dataset = goals.decisions, goals.decisions.dataset
    figures: dict[str, Any] = dict(dataset.averages(decisions.counts))
    if labels_with_biased_truth(dataset):
        figures = {mean: dict.fromkeys(RATES) for mean in figures}
    if any(label.status != "fixed" for label in chosen.record.labels):
        figures["goal"] = goals.to_dict()
    if decisions.rule.has_review:
        figures["review"] = Review.of(decisions).to_dict()
    return figures | {"population": dataset.population.to_settings(), "reading": dict(dataset.reading)}
