"""The findings of a drift check: why it failed, and what it could not test."""

from collections.abc import Iterator, Sequence

import numpy as np

from cutline.arrays import Array
from cutline.data.population import SAMPLE_WEIGHT
from cutline.errors import InputError
from cutline.finding import Finding, most_severe_first
from cutline.messages import Message, Option
from cutline.monitoring.budgets import BudgetCheck
from cutline.monitoring.constraint_results import NOT_CHECKED
from cutline.monitoring.drift import DriftCheck, ShiftTest
from cutline.monitoring.flag_rates import FLAGGED_OR_NOT, FlagRates
from cutline.monitoring.periods import ALL_ROWS, Periods, window_phrase, window_to_report
from cutline.phrases import counted, listing, quoted
from cutline.rule.thresholds import Thresholds
from cutline.tuning.goals import recorded_goals

NOT_COMPARED = "not-compared"  # the code of the finding that some flag rates have nothing to be compared with
MIN_EFFECTIVE_ROWS = 100  # with fewer, a flag rate of 5% could triple without being noticed


def percent(share: float) -> str:
    """Write a share as a percentage with three significant digits, since a flag rate may be as small as 0.004%."""
    return np.format_float_positional(100 * share, precision=3, fractional=False, trim="-") + "%"


def drift_alarms(drift: DriftCheck) -> list[Finding]:
    """Return the reasons why the check failed. The list is empty if it passed."""
    return [
        *_shifted_labels(drift.shifts, drift.names, drift.periods),
        *_shifted_queue(drift.queue_shift, drift.periods),
        *_broken_budgets(drift.budgets, drift.periods),
    ]


def drift_findings(drift: DriftCheck) -> list[Finding]:
    """Return the alarms, the warnings and the notes on how the scores were read, the most severe first."""
    notes = [*drift.decisions.notes, *drift.decisions.dataset.notes]
    return most_severe_first([*drift_alarms(drift), *_blind_spots(drift), *notes])


def shift_warnings(chosen: Thresholds, flagged: Sequence[int], rows: int) -> list[str]:
    """Return the warnings that `apply` gives if flag rates have shifted since tuning.

    `flagged` holds each label's number of flagged rows, out of `rows`. These counts are unweighted, so thresholds that
    were tuned with weights get no warning. If the file's record of tuning is damaged, there is no warning and no error,
    because this test must never stop `apply`.
    """
    if chosen.task == "spans" or not rows or chosen.record.settings.weight not in (None, SAMPLE_WEIGHT):
        return []
    try:
        shifts = ShiftTest(FlagRates.from_totals(chosen, flagged, rows))
    except InputError:
        return []
    return [finding.message for finding in _shifted_labels(shifts, chosen.names, None)]


def _shifted_labels(shifts: ShiftTest, names: Sequence[str], periods: Periods | None) -> Iterator[Finding]:
    """Yield one finding if any flag rate has shifted. It describes the worst label and names the others."""
    if not shifts.shifted.any():
        return
    window = window_to_report(np.asarray(shifts.shifted.any(axis=1)))
    labels = [label for label in shifts.most_moved(window).tolist() if shifts.shifted[:, label].any()]
    worst, moved = labels[0], tuple(names[label] for label in labels)
    others = f" The flag rate of {listing(moved[1:], 4)} has moved too." if len(moved) > 1 else ""
    message = (
        f"{quoted(moved[0])} flags {percent(shifts.rates.now[window, worst])} of rows{window_phrase(window, periods)}, "
        f"and flagged {percent(shifts.rates.when_tuned[worst])} when its threshold was chosen."
        f"{_how_often(shifts.shifted[:, worst], periods)}{others} The scores have shifted, so the metrics from tuning "
        "may no longer hold. Check the model's inputs, and label a sample of rows."
    )
    yield Finding("scores-shifted", message, moved, "grave")


def _shifted_queue(queue: ShiftTest | None, periods: Periods | None) -> Iterator[Finding]:
    """Yield one finding if the share of rows that go to review has shifted."""
    if queue is None or not queue.shifted.any():
        return
    shifted = queue.shifted[:, 0]
    window = window_to_report(shifted)
    message = (
        f"{percent(queue.rates.now[window, 0])} of rows go to review{window_phrase(window, periods)}, and "
        f"{percent(queue.rates.when_tuned[0])} did when the thresholds were chosen.{_how_often(shifted, periods)}"
    )
    yield Finding("scores-shifted", message, severity="grave")


def _broken_budgets(budgets: BudgetCheck, periods: Periods | None) -> Iterator[Finding]:
    """Yield one finding, which describes the most clearly broken budget and counts the others."""
    broken = sorted(
        (test for test in budgets.tests if budgets.broken(test).any()), key=lambda test: test.p_values.min()
    )
    if not broken:
        return
    worst, budget = broken[0], broken[0].budget
    failing = budgets.broken(worst)
    window = window_to_report(failing)
    subject = {
        "each": f"{quoted(worst.label)} flags",
        "mean": "The labels flag on average",
        "sum": "The model answers",
        "any": "Together, the labels flag",
        "queue": "The thresholds send to review",
    }[budget.applies_to]
    in_slice = "" if worst.slice is None else f" in {quoted(worst.slice)}"
    message = (
        f"{subject} {percent(worst.shares[window])} of rows{in_slice}{window_phrase(window, periods)}, which misses "
        f"{quoted(budget.text)} by more than chance explains.{_how_often(failing, periods)}"
    )
    if len(broken) > 1:
        message += f" {counted(len(broken) - 1, 'other budget is', 'other budgets are')} broken too."
    if budget.at_most and budget.applies_to != "queue":
        message += " You can tune a budget again on these scores. That needs no truth."
    names = tuple(dict.fromkeys(test.label for test in broken if test.label is not None))
    yield Finding("budget-broken", message, names, "grave")


def _how_often(failing: Array, periods: Periods | None) -> str:
    """Return a sentence that says how many periods failed, with a leading space, or "" if no period failed.

    `failing` is a mask with one value for each window (see `periods.py`).
    """
    failing_periods = np.flatnonzero(failing[1:])
    if periods is None or not len(failing_periods):
        return ""
    is_first_named_already = len(failing_periods) == 1 and window_to_report(failing) != ALL_ROWS
    first = "" if is_first_named_already else f", first{window_phrase(int(failing_periods[0]) + 1, periods)}"
    return f" That shows in {len(failing_periods):,} of {counted(len(periods.starts), periods.every)}{first}."


def _blind_spots(drift: DriftCheck) -> Iterator[Finding]:
    """Yield a warning for each thing that the check could not test, or could test only roughly."""
    chosen, dataset = drift.chosen, drift.decisions.dataset
    if names := tuple(name for name, baseline in zip(drift.names, drift.baselines, strict=True) if baseline is None):
        message = (
            f"The thresholds do not record what share of rows {listing(names)} flagged at the present threshold, so "
            "a shift there would not be noticed. Tune again to record it."
        )
        yield Finding(NOT_COMPARED, message, names, "warning")
    needs_truth = {
        name: constraint.text
        for name, goal in zip(chosen.names, recorded_goals(chosen.record.labels), strict=True)
        for constraint in goal.all_constraints
        if constraint.metric.needs_truth
    }
    if needs_truth:
        message = f"{next(iter(needs_truth.values()))} was not checked for {listing(needs_truth)}, as that needs truth."
        yield Finding(
            NOT_CHECKED, message, tuple(needs_truth), "warning", summary="The goal cannot be checked without truth"
        )
    yield from drift.budgets.findings()
    has_only_counts = any(baseline and baseline.bins is FLAGGED_OR_NOT for baseline in drift.baselines)
    if has_only_counts and chosen.record.settings.groups and dataset.group_of_row is None:
        message = Message(
            "The thresholds were tuned on groups of rows, and this data has no groups. The check therefore "
            "underestimates chance, and may raise a false alarm. Name the column of groups with ",
            Option("groups"),
            ".",
        )
        yield Finding("groups-missing", message, severity="warning")
    if drift.shifts.rates.effective_rows[ALL_ROWS].max() < MIN_EFFECTIVE_ROWS:
        message = f"With {counted(dataset.rows, 'row')}, only a very large shift can be detected."
        yield Finding("few-rows", message, severity="warning")
