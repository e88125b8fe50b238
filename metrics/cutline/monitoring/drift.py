"""Detecting drift from scores alone: whether flag rates have shifted since tuning, or budgets are broken.

A *window* is either all rows together or one day or week (see `periods.py`). A label's *baseline* is the histogram of
its scores on the tuning rows, which the thresholds file records.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cutline.arrays import Array
from cutline.data.decisions import Decisions
from cutline.data.slicing import Slicing
from cutline.errors import InputError
from cutline.messages import Option
from cutline.monitoring.budgets import Budget, BudgetCheck
from cutline.monitoring.flag_rates import (
    FLAGGED_OR_NOT,
    FlagRates,
    RowCount,
    baselines_of,
    count_rows,
    is_queued,
    label_records,
    rows_of_a_share,
)
from cutline.monitoring.likely_precision import LikelyPrecision, likely_precision
from cutline.monitoring.periods import Periods, false_alarm_rate_per_test, window_to_report
from cutline.monitoring.result import DriftResult, LabelDrift, Overflow, WindowDrift
from cutline.parallel import parallel_map
from cutline.rule.thresholds import Thresholds
from cutline.stats.histogram import Histogram, HistogramBins
from cutline.stats.significance import last_that_holds, p_value_of_rise

MIN_ODDS_RATIO = 1.25  # a smaller change is not a shift. This ratio is a change from 3% to 3.7%, or from 50% to 56%.
LABEL_FALSE_ALARM_RATE = 0.02  # on healthy data, for all labels and periods together
QUEUE_FALSE_ALARM_RATE = 0.005


@dataclass(frozen=True, eq=False)
class ShiftTest:
    """The two-sided test of whether each label's flag rate has shifted since tuning.

    A change counts as a shift only if it is statistically significant and its odds ratio is above `MIN_ODDS_RATIO`. A
    label that has no baseline is never reported as shifted.
    """

    rates: FlagRates
    false_alarm_rate: float = LABEL_FALSE_ALARM_RATE

    @cached_property
    def shifted(self) -> Array:
        """A mask of the rates that have shifted, windows x labels."""
        return self._would_be_shift(self.rates.now)

    @cached_property
    def band(self) -> Array:
        """The lowest and the highest rate that would not count as a shift, as (low, high) x windows x labels.

        Both are NaN for a label that has no baseline.
        """
        start = np.broadcast_to(np.nan_to_num(self.rates.when_tuned), self.rates.now.shape)
        ends = [last_that_holds(lambda now: ~self._would_be_shift(now), start, np.array(end)) for end in (0, 1)]
        return np.where(self.rates.has_baseline, ends, np.nan)

    def most_moved(self, window: int) -> Array:
        """Return the indices of all labels, with the most worrying first.

        The labels that shifted in this window come first, then those that shifted in another window, and then the rest.
        Within each part, a larger change of flag rate in this window comes first.
        """
        # On the arcsine scale, sampling noise has the same size for small rates as for large ones.
        distance = abs(np.arcsin(np.sqrt(self.rates.now[window])) - np.arcsin(np.sqrt(self.rates.when_tuned)))
        return np.lexsort((-np.nan_to_num(distance), ~self.shifted.any(axis=0), ~self.shifted[window]))

    def _would_be_shift(self, now: Array) -> Array:
        """Return a mask of the rates in `now` (windows x labels) that would count as shifts if they were measured."""
        rates, before = self.rates, np.nan_to_num(self.rates.when_tuned)
        odds_now, odds_before = now * (1 - before), before * (1 - now)  # the odds, scaled so as not to divide by 0
        is_large = (odds_now > MIN_ODDS_RATIO * odds_before) | (odds_before > MIN_ODDS_RATIO * odds_now)
        old, new = (before, rates.effective_rows_when_tuned), (now, rates.effective_rows)
        p_values = 2 * np.minimum(p_value_of_rise(*old, *new), p_value_of_rise(*new, *old))
        limits = false_alarm_rate_per_test(self.false_alarm_rate, int(rates.has_baseline.sum()), len(now))
        return np.asarray(rates.has_baseline & is_large & (p_values < limits[:, None]))


@dataclass(frozen=True, eq=False)
class DriftCheck:
    """The tests of shipped thresholds that need no true labels: shifts in flag rates, and broken budgets.

    `decisions` must have no truth and no prevalence, as `check.ignoring_truth` returns them. The other fields are
    described in `BudgetCheck`.
    """

    decisions: Decisions
    chosen: Thresholds
    required: Sequence[Budget] = ()
    periods: Periods | None = None
    slicing: Slicing | None = None

    def __post_init__(self) -> None:
        if not (self.shifts.rates.has_baseline.any() or self.budgets.tests):
            raise InputError(
                "these thresholds do not record what share of rows they flagged, so scores with no truth have nothing "
                "to be compared with. Tune them with cutline, or add a condition such as ",
                Option("require", "flagged<=3%"),
                ".",
            )

    @cached_property
    def baselines(self) -> list[Histogram | None]:
        """Each label's histogram from tuning, or None."""
        return baselines_of(self.chosen, self.decisions.places)

    @cached_property
    def bin_weights(self) -> list[Array]:
        """The histograms of the new rows, in the same bins as the baselines: one array of windows x bins per label."""
        decisions, dataset, periods = self.decisions, self.decisions.dataset, self.periods

        def weigh(label: int) -> Array:
            if periods is None:
                return self._bins[label].tally(decisions, label)
            by_period = self._bins[label].tally(decisions, label, periods.of_row, len(periods.starts))
            return np.vstack([by_period.sum(axis=0), by_period])

        return parallel_map(weigh, range(len(self._bins)), dataset.rows * len(self._bins) * dataset.has_rows)

    @cached_property
    def _bins(self) -> list[HistogramBins]:
        return [baseline.bins if baseline else FLAGGED_OR_NOT for baseline in self.baselines]

    @cached_property
    def shifts(self) -> ShiftTest:
        """The test of the labels' flag rates."""
        counts = [
            RowCount(weights[:, bins.flagged_from :].sum(axis=1, keepdims=True), weights.sum(axis=1, keepdims=True))
            for bins, weights in zip(self._bins, self.bin_weights, strict=True)
        ]
        return ShiftTest(FlagRates.from_counts(self.decisions, self.chosen, self.baselines, counts))

    @cached_property
    def queue_shift(self) -> ShiftTest | None:
        """The test of whether the share of rows that go to review has shifted, or None if it cannot be tested."""
        rates, when_tuned = self.shifts.rates, self.chosen.record.data.in_review
        is_recorded = when_tuned is not None and 0 <= when_tuned <= 1 and rates.has_baseline.all()
        if not (self.decisions.rule.has_review and self.decisions.dataset.has_rows and is_recorded):
            return None
        labels = range(len(self.names))
        queued = is_queued(self.decisions, labels)
        now = count_rows(queued, self.decisions.dataset.row_weights(), self.periods, None).share
        rows_now, rows_then = rows_of_a_share(self.decisions, queued, rates, labels)
        queue = FlagRates(now, rows_now[:, None], np.array([when_tuned]), np.array([rows_then]))
        return ShiftTest(queue, QUEUE_FALSE_ALARM_RATE)

    @cached_property
    def budgets(self) -> BudgetCheck:
        return BudgetCheck(self.decisions, self.chosen, self.required, self.periods, self.slicing, self.shifts.rates)

    @property
    def names(self) -> tuple[str, ...]:
        return self.decisions.dataset.names

    @cached_property
    def rows(self) -> Array:
        """The number of rows in each window."""
        return np.array([self.decisions.dataset.rows, *(np.bincount(self.periods.of_row) if self.periods else ())])

    @cached_property
    def failing(self) -> Array:
        """A mask of the windows in which a rate has shifted or a budget is broken."""
        shifted = [test.shifted.any(axis=1) for test in (self.shifts, self.queue_shift) if test]
        return np.asarray(np.any([*shifted, *map(self.budgets.broken, self.budgets.tests)], axis=0))

    @property
    def passed(self) -> bool:
        return not self.failing.any()

    @property
    def focus(self) -> int:
        """The index of the window that charts and messages show by default. See `window_to_report`."""
        return window_to_report(self.failing)

    @cached_property
    def _likely_precision(self) -> list[list[LikelyPrecision | None]]:
        """The precision as estimated without true labels, indexed as [label][window]."""
        expected = (record.expected for record in label_records(self.decisions, self.chosen))
        held_out = (metrics.value("precision") if metrics else None for metrics in expected)
        return list(map(likely_precision, self.baselines, self.bin_weights, held_out))

    def window_result(self, window: int) -> WindowDrift:
        """Return every label's result in one window."""
        shifts, rates = self.shifts, self.shifts.rates
        labels = tuple(
            LabelDrift(
                name=name,
                flagged=float(rates.now[window, label]),
                flagged_when_tuned=float(rates.when_tuned[label]) if rates.has_baseline[label] else None,
                expected_band=shifts.band[:, window, label].tolist() if rates.has_baseline[label] else None,
                shifted=bool(shifts.shifted[window, label]),
                likely_precision=self._likely_precision[label][window],
            )
            for label, name in enumerate(self.names)
        )
        start = self.periods.starts[window - 1] if self.periods and window else None
        order = tuple(shifts.most_moved(window).tolist())
        return WindowDrift(start, int(self.rows[window]), not self.failing[window], labels, order)

    def overflows(self) -> tuple[Overflow, ...]:
        """Count the periods that missed each budget, with all slices together."""
        found = {}
        for test in self.budgets.tests:
            if test.slice is None:
                missed, broken = test.p_values[1:] < 1, self.budgets.broken(test)[1:]
                found[test.label, test.budget] = Overflow(
                    test.label, test.budget.text, int(missed.sum()), int(broken.sum())
                )
        return tuple(found.values())

    def result(self) -> DriftResult:
        """Return the flag rates of all rows and of every period."""
        overall, *periods = map(self.window_result, range(len(self.rows)))
        if self.periods is None:
            return DriftResult(overall)
        return DriftResult(overall, self.periods.every, tuple(periods), self.overflows())
