"""The check on rows that have truth."""

from collections.abc import Iterator, Sequence
from typing import Any

from cutline.core.counts import RATES
from cutline.core.decisions import Decisions
from cutline.core.finding import Finding, gravest_first
from cutline.core.missing_truth import lopsided_labels, missing_truth_findings
from cutline.core.population import Column
from cutline.core.review import Review
from cutline.core.slicing import Slicing
from cutline.diagnosis.file_findings import file_findings
from cutline.diagnosis.gate import floors
from cutline.diagnosis.gate.conditions import Condition
from cutline.diagnosis.gate.decay import Decay
from cutline.diagnosis.gate.diagnosing import collapse, diagnose
from cutline.diagnosis.gate.floors import FloorResult, Promise
from cutline.diagnosis.gate.result import CheckResult
from cutline.diagnosis.goal_results import GoalResults
from cutline.diagnosis.label_figures import SliceFigures
from cutline.phrases import listing, quoted
from cutline.rule.record import LabelRecord
from cutline.rule.thresholds import Thresholds
from cutline.tuning.outcome import Outcome


def check_labelled(
    decisions: Decisions, chosen: Thresholds, require: Sequence[str] = (), by: Column | None = None
) -> CheckResult:
    """`decisions` are those of `chosen`, standing for the population that it records."""
    dataset, goals = decisions.dataset, GoalResults.of(decisions, chosen)
    records = [chosen.record.labels[place] for place in decisions.places]
    conditions = [Condition.parse(text, dataset) for text in require]
    slicing = None if by is None else Slicing.of(dataset, by)
    slices = None if slicing is None else SliceFigures(decisions, slicing)
    judged = [condition.judged(goals, slices) for condition in conditions]
    promises, unchecked = _supported(goals.now, _promises(goals, records, chosen))
    results = floors.judged_together(_floor_results(decisions, promises, slices))
    decay, diagnosis = Decay.of(decisions, records), None
    if len(collapsed := decay.collapsed()):
        diagnosis = collapse(decay, collapsed)
    elif not all(one.passed for one in judged) or not all(one.passed for one in results):
        diagnosis = diagnose(goals, decay, conditions, judged, results)
    findings = gravest_first([*_findings(goals, chosen), *unchecked])
    return CheckResult(diagnosis is None, dataset.rows, judged, results, diagnosis, findings, _figures(goals, chosen))


def _promises(goals: GoalResults, records: Sequence[LabelRecord], chosen: Thresholds) -> list[Promise]:
    tuned_rows = chosen.record.data.get("rows") or 0
    return [
        Promise.of(at, floor, record, tuned_rows)
        for at, (goal, record) in enumerate(zip(goals.goals, records, strict=True))
        for floor in goal.floors
        if record.status != "unmet"
    ]


def _supported(outcome: Outcome, promises: Sequence[Promise]) -> tuple[list[Promise], list[Finding]]:
    """The promises that these rows can test, and a word on the rest."""
    lacking = {figure: set(outcome.cannot_give(figure)) for figure in {one.floor.figure for one in promises}}
    untestable = [one for one in promises if one.label in lacking[one.floor.figure]]
    if not untestable:
        return list(promises), []
    names = tuple(dict.fromkeys(outcome.dataset.names[one.label] for one in untestable))
    message = f"Not checked, as the rows with truth cannot tell: {untestable[0].floor.text} for {listing(names)}."
    testable = [one for one in promises if one.label not in lacking[one.floor.figure]]
    return testable, [Finding("floor-not-checked", message, names, "warning")]


def _floor_results(decisions: Decisions, promises: Sequence[Promise], asked: SliceFigures | None) -> list[FloorResult]:
    """A rule with slices promises its floors in each of them, so those are tested unasked."""
    if not promises:
        return []
    rule, found = decisions.rule, list(floors.overall(decisions, promises))
    if asked is not None:
        return [*found, *floors.in_slices(asked, promises, with_blank=True)]
    if decisions.slice_of_row is not None:
        own = SliceFigures(decisions, Slicing(rule.by, rule.slices, decisions.slice_of_row))
        return [*found, *floors.in_slices(own, promises, with_blank=False)]
    return found


def _findings(goals: GoalResults, chosen: Thresholds) -> Iterator[Finding]:
    decisions, dataset = goals.decisions, goals.decisions.dataset
    yield from (*decisions.notes, *missing_truth_findings(dataset), *goals.findings())
    yield from (one for one in file_findings(dataset.raw) if one.severity == "grave" or one in dataset.notes)
    if (groups := chosen.record.settings.get("groups")) is not None and dataset.population.groups is None:
        message = (
            f"The thresholds were tuned on groups of rows ({quoted(groups)}), which this data does not name. Its rows "
            "count as independent, so a healthy floor may seem broken. Name the column with --groups."
        )
        yield Finding("groups-missing", message, severity="warning")


def _figures(goals: GoalResults, chosen: Thresholds) -> dict[str, Any]:
    decisions, dataset = goals.decisions, goals.decisions.dataset
    figures: dict[str, Any] = dict(dataset.averages(decisions.counts))
    if lopsided_labels(dataset):
        figures = {mean: dict.fromkeys(RATES) for mean in figures}
    if any(label.status != "fixed" for label in chosen.record.labels):
        figures["goal"] = goals.to_dict()
    if decisions.rule.has_review:
        figures["review"] = Review.of(decisions).to_dict()
    return figures | {"population": dataset.population.to_settings(), "reading": dict(dataset.reading)}
