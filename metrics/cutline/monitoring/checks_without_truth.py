"""The check on scores that have no truth."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from cutline.data.decisions import Decisions
from cutline.errors import InputError
from cutline.finding import most_severe_first
from cutline.monitoring.budgets import Bound, Tested
from cutline.monitoring.conditions import Condition, ConditionResult
from cutline.monitoring.constraints import ConstraintResult
from cutline.monitoring.drift import DriftCheck
from cutline.monitoring.result import CheckResult
from cutline.phrases import quoted
from cutline.tuning.outcome import Review

THE_QUEUE = "(review queue)"  # in place of a label, for a budget that several may share


def bounds_of(require: Sequence[str], decisions: Decisions, has_truth: bool = False) -> list[Bound]:
    """With `has_truth`, the conditions that need it are another check's, and are left out. Else they are refused."""
    bounds = []
    for condition in (Condition.parse(text, decisions.dataset) for text in require):
        if condition.figure.key in ("flagged", "review") and condition.scope != "weighted":
            bounds.append(_bound(condition, decisions))
        elif not has_truth:
            raise InputError(
                f"{quoted(condition.text)} needs truth, and these scores have none. Give the truth, or label a few "
                "rows with `cutline sample`. Without it, a condition can bound only `flagged` or `review`."
            )
    return bounds


def _bound(condition: Condition, decisions: Decisions) -> Bound:
    scope, labels = condition.scope, tuple(range(len(decisions.dataset.names)))
    if condition.figure.key == "review":
        if not decisions.rule.has_review:
            raise InputError(f"{quoted(condition.text)} needs review cuts, and these thresholds have none.")
        decisions.dataset.need_rows(f"Without truth, {quoted(condition.text)}")
    labels = (scope,) if isinstance(scope, int) else labels
    bound = Bound(condition.text, condition.bound, labels, "<" in condition.comparison)
    return bound if condition.is_about_labels else replace(bound, on="review" if scope == "whole" else "mean")


def result_of(watch: DriftCheck) -> CheckResult:
    dataset, diagnosis = watch.decisions.dataset, next(iter(watch.alarms), None)
    figures = {"labelled": False, **_figures(watch), "population": dataset.population.to_settings()}
    if watch.decisions.rule.has_review:
        share = Review.of(watch.decisions).share_of_rows
        figures["review"] = {"review": share, "when_tuned": watch.chosen.record.data.get("in_review")}
    conditions, floors = [_judged(watch, tests) for tests in watch.conditions], [_floor(watch, t) for t in watch.goals]
    figures["reading"] = dict(dataset.reading)
    return CheckResult(watch.passed, dataset.rows, conditions, floors, diagnosis, watch.findings, figures)


def with_periods(labelled: CheckResult, watch: DriftCheck) -> CheckResult:
    """Rows with truth are judged by it as a whole, and by their flag rates in each period."""
    said = {one.code for one in labelled.findings} | {"floor-not-checked"}
    return replace(
        labelled,
        passed=labelled.passed and watch.passed,
        diagnosis=labelled.diagnosis or next(iter(watch.alarms), None),
        findings=most_severe_first([*labelled.findings, *(one for one in watch.findings if one.code not in said)]),
        figures={**labelled.figures, **_figures(watch)},
    )


def _floor(watch: DriftCheck, test: Tested) -> ConstraintResult:
    value, chance, passed = float(test.rates[0]), float(test.chances[0]), not watch.broken(test).any()
    level = "review" if test.bound.on == "review" else None
    return ConstraintResult(test.label or THE_QUEUE, test.bound.text, value, chance, passed, test.slice, level)


def _judged(watch: DriftCheck, tests: Sequence[Tested]) -> ConditionResult:
    bound, failing = tests[0].bound, [test for test in tests if watch.broken(test).any()]
    worst = (max if bound.at_most else min)(float(test.rates[0]) for test in tests)
    labels = list(dict.fromkeys(test.label for test in failing if test.label is not None))
    slices = list(dict.fromkeys(test.slice for test in failing if test.slice is not None))
    return ConditionResult(
        bound.text, worst, not failing, labels, slices if len(tests) > len({t.label for t in tests}) else None
    )


def _figures(watch: DriftCheck) -> dict[str, Any]:
    figures: dict[str, Any] = {"labels": watch.labels_in(0)}
    if watch.periods is None:
        return figures
    periods = [
        {
            "start": start,
            "rows": int(watch.rates.rows[at]),
            "passed": not watch.failing[at],
            "labels": watch.labels_in(at),
        }
        for at, start in enumerate(watch.periods.starts, 1)
    ]
    return figures | {"every": watch.periods.every, "periods": periods, "overflows": watch.overflows}
