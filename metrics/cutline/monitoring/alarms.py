"""What watching found, in words."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.data.decisions import Decisions
from cutline.data.population import SAMPLE_WEIGHT
from cutline.errors import InputError
from cutline.finding import Finding
from cutline.monitoring.budgets import Tested, queue_budgets
from cutline.monitoring.flag_rates import FLAGGED_OR_NOT, FlagRates
from cutline.monitoring.periods import Periods
from cutline.phrases import counted, listing, quoted
from cutline.rule.thresholds import Thresholds
from cutline.tuning.goals import recorded_goals

FEW_ROWS = 100  # effective ones: with fewer, a flag rate of 5% could triple unnoticed


def percent(share: float) -> str:
    """With three digits that matter, since a flag rate may be 0.004%."""
    return np.format_float_positional(100 * share, precision=3, fractional=False, trim="-") + "%"


def when(stretch: int, periods: Periods | None) -> str:
    """Empty for all rows; else with a space in front."""
    if not stretch or periods is None:
        return ""
    start = periods.starts[stretch - 1]
    return f" on {start}" if periods.every == "day" else f" in the week of {start}"


def worst_stretch(failing: Array) -> int:
    """The latest period that fails, unless that is over and all rows fail together."""
    return 0 if failing[0] and not failing[-1] else int(np.flatnonzero(failing)[-1])


def _how_often(failing: Array, periods: Periods | None) -> str:
    if periods is None or not failing[1:].any():
        return ""
    first = when(int(failing[1:].argmax()) + 1, periods)
    since = f", first{first}" if failing[1:].sum() > 1 or worst_stretch(failing) == 0 else ""
    return f" That shows in {failing[1:].sum():,} of {counted(len(periods.starts), periods.every)}{since}."


def about_shifts(rates: FlagRates, periods: Periods | None = None) -> Iterator[Finding]:
    if not rates.shifted.any():
        return
    stretch = worst_stretch(np.asarray(rates.shifted.any(axis=1)))
    moved = [label for label in rates.most_moved(stretch).tolist() if rates.shifted[:, label].any()]
    label, names = moved[0], tuple(rates.names[at] for at in moved)
    others = f" The flag rate of {listing(names[1:], 4)} has moved too." if len(names) > 1 else ""
    message = (
        f"{quoted(names[0])} flags {percent(rates.now[stretch, label])} of rows{when(stretch, periods)}, and flagged "
        f"{percent(rates.before[label])} when its threshold was chosen."
        f"{_how_often(rates.shifted[:, label], periods)}{others} The scores have shifted, so the tuned figures may no "
        "longer hold. Check the model's inputs, and label a few rows (`cutline sample`)."
    )
    yield Finding("scores-shifted", message, names, "grave")


def about_the_queue(queue: FlagRates, periods: Periods | None) -> Iterator[Finding]:
    if (shifted := queue.shifted[:, 0]).any():
        stretch = worst_stretch(shifted)
        message = (
            f"{percent(queue.now[stretch, 0])} of rows go to review{when(stretch, periods)}, and "
            f"{percent(queue.before[0])} did when the thresholds were chosen.{_how_often(shifted, periods)}"
        )
        yield Finding("scores-shifted", message, severity="grave")


def about_budgets(tests: Sequence[tuple[Tested, Array]], periods: Periods | None) -> Iterator[Finding]:
    """Each test comes with the stretches in which it is broken."""
    broken = sorted((pair for pair in tests if pair[1].any()), key=lambda pair: pair[0].chances.min())
    if not broken:
        return
    (test, failing), names = broken[0], tuple(dict.fromkeys(one.label for one, _ in broken if one.label is not None))
    stretch = worst_stretch(failing)
    of_all = "The labels flag on average" if test.bound.on == "mean" else "The thresholds send to review"
    who = of_all if test.label is None else f"{quoted(test.label)} flags"
    where = "" if test.slice is None else f" in {quoted(test.slice)}"
    others = f" {counted(len(broken) - 1, 'other bound is', 'other bounds are')} broken too." * (len(broken) > 1)
    is_a_budget = test.bound.at_most and test.bound.on != "review"
    remedy = " A budget can be tuned again on these scores, with no truth (`cutline tune --like`)." * is_a_budget
    message = (
        f"{who} {percent(test.rates[stretch])} of rows{where}{when(stretch, periods)}, which breaks "
        f"{quoted(test.bound.text)} beyond chance.{_how_often(failing, periods)}{others}{remedy}"
    )
    yield Finding("budget-broken", message, names, "grave")


def about_blind_spots(rates: FlagRates, decisions: Decisions, chosen: Thresholds) -> Iterator[Finding]:
    if forgotten := tuple(name for name, then in zip(rates.names, rates.then, strict=True) if then is None):
        message = (
            f"The thresholds do not say what share of rows {listing(forgotten)} flagged at the present threshold, so "
            "a shift there goes unnoticed. Tune again (`cutline tune --like`)."
        )
        yield Finding("not-compared", message, forgotten, "warning")
    goals = dict(zip(chosen.names, recorded_goals(chosen.record.labels), strict=True))
    floors = {name: one.text for name, goal in goals.items() for one in goal.floors if one.rate != "flagged"}
    if floors:
        message = f"Not checked, as that takes truth: {next(iter(floors.values()))} for {listing(floors)}."
        yield Finding("floor-not-checked", message, tuple(floors), "warning")
    for bound in () if decisions.dataset.has_rows else queue_budgets(chosen.record.labels):
        message = f"Not checked, as a summary cannot count the rows in review: {bound.text} for the review queue."
        yield Finding("floor-not-checked", message, severity="warning")
    has_only_counts = any(then and then.bins is FLAGGED_OR_NOT for then in rates.then)
    if has_only_counts and chosen.record.settings.get("groups") and decisions.dataset.group_of_row is None:
        message = (
            "The thresholds were tuned on grouped rows, and these have no groups, so chance is underrated and an "
            "alarm may be false. Name their column with --groups."
        )
        yield Finding("groups-missing", message, severity="warning")
    if rates.effective_rows[0].max() < FEW_ROWS:
        message = f"With {counted(rates.rows[0], 'row')}, only a very large move can be told from chance."
        yield Finding("few-rows", message, severity="warning")


def far_from_tuned(chosen: Thresholds, flagged: Sequence[int], rows: int) -> list[str]:
    """For `apply`, from how many rows each label flagged. It knows no weights, and a word is never worth a failure."""
    if chosen.task == "spans" or not rows or chosen.record.settings.get("weight") not in (None, SAMPLE_WEIGHT):
        return []
    try:
        return [finding.message for finding in about_shifts(FlagRates.of_counts(chosen, flagged, rows))]
    except InputError:
        return []


def overflows_in_words(overflows: Sequence[Mapping[str, Any]], periods: int, every: str) -> list[str]:
    """From `DriftCheck.overflows`, the most frequent first."""
    return [
        f"{one['bound']}{'' if one['label'] is None else ' for ' + quoted(one['label'])} was missed in "
        f"{one['periods']:,} of {counted(periods, every)}, {one['beyond_chance']:,} of them beyond chance."
        for one in sorted(overflows, key=lambda one: (-one["beyond_chance"], -one["periods"]))
    ]


def likely_in_words(label: Mapping[str, Any], at: str = "") -> str | None:
    """From one of `DriftCheck.labels_in`."""
    if (likely := label["likely_precision"]) is None:
        return None
    return (
        f"The precision of {quoted(label['name'])}{at} is likely {likely['if_calibration_holds']:.2f} if calibration "
        f"holds (a score means what it meant), or {likely['if_only_prevalence_moved']:.2f} if only the share of "
        f"positives moved (to {percent(likely['prevalence'])}). Neither need be so: the truth of about "
        f"{counted(likely['flagged_rows_to_label'], 'flagged row')} would settle it to within {likely['margin']:.2f}."
    )
