"""The test of budgets, which are bounds on the share of rows that is flagged or sent to review.

A budget comes from a goal such as `flagged<=3%`, or from one of the user's conditions. It is *missed* if the measured
share is beyond its bound. It is *broken*, which fails the check, only if the miss is statistically significant. The
test is the same with or without true labels. With true labels, however, a user's condition must also hold exactly as
written (see `conditions.py`).

A *window* is either all rows together or one day or week (see `periods.py`). The *queue* is the set of rows that go to
review.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from cutline.arrays import Array
from cutline.data.decisions import Decisions
from cutline.data.slicing import Slicing
from cutline.finding import Finding
from cutline.measures.counts import ratio
from cutline.measures.joint_metrics import ANY_FLAGGED, JointMetric
from cutline.measures.metrics import COVERAGE, FLAGGED, REVIEW_SHARE
from cutline.monitoring.conditions import Condition, ConditionResult
from cutline.monitoring.constraint_results import ALL_LABELS, NOT_CHECKED, ConstraintResult
from cutline.monitoring.constraints import BLANK_SLICE, RecordedConstraint, slices_to_test
from cutline.monitoring.flag_rates import (
    FlagRates,
    can_count_queue,
    count_flags,
    count_rows,
    is_queued,
    label_records,
    rows_of_a_share,
)
from cutline.monitoring.joint_goal import claimed_joint_constraints, joint_not_checked
from cutline.monitoring.periods import ALL_ROWS, Periods, false_alarm_rate_per_test
from cutline.monitoring.tuning_noise import slice_shares_then_to_now, worth_at_the_present_mix
from cutline.rule.thresholds import Thresholds
from cutline.stats.histogram import relative_sizes
from cutline.stats.joint_counts import JointCounts, why_not_measured
from cutline.stats.significance import chance_of_missing
from cutline.tuning.goals import Constraint, parse_goal
from cutline.tuning.review import budget_of

FALSE_ALARM_RATE = 0.02  # on healthy data, for all budgets, slices and periods together
REVIEW_QUEUE = "(review queue)"  # takes the place of a label's name, because several labels can share a queue


@dataclass(frozen=True)
class Budget:
    """A bound on a share of rows.

    Attributes:
        text: The bound as it was written.
        share: The largest share of rows that is allowed, or the smallest if `at_most` is false.
        labels: The indices of the labels that it covers.
        applies_to: Which share is bounded: "each" for every label's own flag rate, "mean" for the labels' mean flag
            rate, "sum" for their sum, which is a multi-class model's coverage, "any" for the share of rows that any of
            them flags, or "queue" for the share of rows that any of them sends to review.
    """

    text: str
    share: float
    labels: tuple[int, ...]
    applies_to: Literal["each", "mean", "sum", "any", "queue"] = "each"
    at_most: bool = True

    @classmethod
    def of_condition(cls, condition: Condition, label_count: int) -> "Budget | None":
        """Return the budget that a condition states, or None if it is about anything else."""
        if condition.metric not in (FLAGGED, REVIEW_SHARE, ANY_FLAGGED, COVERAGE) or condition.scope == "weighted":
            return None
        labels = (condition.scope,) if isinstance(condition.scope, int) else tuple(range(label_count))
        budget = cls(condition.text, condition.bound, labels, at_most="<" in condition.comparison)
        if condition.metric == REVIEW_SHARE:
            return replace(budget, applies_to="queue")
        if condition.metric != FLAGGED:
            return replace(budget, applies_to="sum" if condition.metric == COVERAGE else "any")
        return budget if condition.is_about_labels else replace(budget, applies_to="mean")

    @property
    def parts(self) -> list["Budget"]:
        """The budgets to test separately: one per label if `applies_to` is "each", and otherwise only this one."""
        return [replace(self, labels=(label,)) for label in self.labels] if self.applies_to == "each" else [self]


@dataclass(frozen=True, eq=False)
class BudgetTest:
    """The test of one budget, for one label and one slice.

    Attributes:
        label: The label's name. It is None if the budget applies to several labels together.
        slice: The slice's name, or None for all slices together.
        shares: For each window, the measured share of rows that are flagged, or sent to review.
        p_values: For each window, the probability of missing the budget by this much if nothing is wrong.
            It is 1 where the budget is met.
    """

    budget: Budget
    label: str | None
    slice: str | None
    shares: Array
    p_values: Array


@dataclass(frozen=True, eq=False)
class BudgetCheck:
    """The tests of all budgets on one set of rows. `FALSE_ALARM_RATE` is divided among them.

    Attributes:
        required: The budgets from the user's conditions. They are tested as well as those in the file, `chosen`.
        periods, slicing: The periods and the slices in which every budget must hold too.
        known_rates: The flag rates in each window, if the caller has them already. They must be given with `periods`.
    """

    decisions: Decisions
    chosen: Thresholds
    required: Sequence[Budget] = ()
    periods: Periods | None = None
    slicing: Slicing | None = None
    known_rates: FlagRates | None = None

    @cached_property
    def _rates(self) -> FlagRates:
        return self.known_rates or FlagRates.of(self.decisions, self.chosen)

    @cached_property
    def _worth_of_mix(self) -> float:
        return worth_at_the_present_mix(self.decisions, self.chosen)

    @cached_property
    def of_goals(self) -> list[BudgetTest]:
        """The tests of the budgets in the thresholds file: first those on flag rates, then those on review queues.

        Each is tested overall and by slice. A label's budget is skipped where `RecordedConstraint.is_claimed` is false.
        A queue's budget wins over any other constraint, so it always holds in the slices that were tuned on.
        """
        tests, slicing = [], slices_to_test(self.decisions, self.slicing)
        for recorded in RecordedConstraint.all_of(self.decisions, self.chosen):
            if recorded.is_budget:
                budget = Budget(recorded.constraint.text, recorded.constraint.bound, (recorded.label,))
                in_slices = self._test(budget, slicing, was_tuned=True)
                tests += [test for test in in_slices if recorded.is_claimed(test.slice, self.slicing is not None)]
        for constraint, metric in self._joint_budgets:
            if not why_not_measured(self.decisions.dataset, metric):
                labels, is_coverage = tuple(range(len(self.decisions.dataset.names))), constraint.at_least
                budget = Budget(
                    constraint.text, constraint.bound, labels, "sum" if is_coverage else "any", not is_coverage
                )
                tests += self._test(budget, self.slicing, was_tuned=True)
        for budget in self._queue_budgets() if can_count_queue(self.decisions) else ():
            in_slices = self._test(budget, slicing, was_tuned=True)
            tests += [test for test in in_slices if test.slice != BLANK_SLICE or self.slicing is not None]
        return tests

    @cached_property
    def _joint_budgets(self) -> list[tuple[Constraint, JointMetric]]:
        """The constraints of a joint goal that need no truth: `any-flagged<=` and `coverage>=`."""
        return [(each, metric) for each, metric in claimed_joint_constraints(self.chosen) if not metric.needs_truth]

    @cached_property
    def of_conditions(self) -> list[list[BudgetTest]]:
        """One list of tests for each budget in `required`, with a test for each label and slice that it covers.

        The thresholds were not tuned for these budgets, so the tests allow for sampling noise in the new rows only.
        """
        return [
            [test for part in budget.parts for test in self._test(part, self.slicing, was_tuned=False)]
            for budget in self.required
        ]

    def findings(self) -> Iterator[Finding]:
        """Yield a warning for each budget that these rows cannot test."""
        for constraint, metric in self._joint_budgets:
            if reason := why_not_measured(self.decisions.dataset, metric):
                yield joint_not_checked(constraint, reason)
        for budget in () if can_count_queue(self.decisions) else self._queue_budgets():
            message = (
                f"The budget {budget.text} of the review queue was not checked. That needs to count whole rows, which "
                "is not possible with a summary or with a prevalence for each label."
            )
            yield Finding(NOT_CHECKED, message, severity="warning")

    @cached_property
    def tests(self) -> list[BudgetTest]:
        return [*self.of_goals, *(test for tests in self.of_conditions for test in tests)]

    @cached_property
    def _p_value_limits(self) -> Array:
        """For each window, the p-value below which a budget counts as broken."""
        return false_alarm_rate_per_test(FALSE_ALARM_RATE, len(self.tests), len(self._rates.now))

    def broken(self, test: BudgetTest) -> Array:
        """Return a mask of the windows in which `test` misses its budget by more than chance explains."""
        return test.p_values < self._p_value_limits

    def goal_result(self, test: BudgetTest) -> ConstraintResult:
        """Convert one test from `of_goals` to the result that the user sees.

        The value and the p-value are for all rows together, but the result passes only if no window breaks the budget.
        """
        together, level = (REVIEW_QUEUE, "review") if test.budget.applies_to == "queue" else (ALL_LABELS, None)
        name = together if test.label is None else test.label
        value, p_value, passed = (
            test.shares[ALL_ROWS].item(),
            test.p_values[ALL_ROWS].item(),
            not self.broken(test).any(),
        )
        return ConstraintResult(name, test.budget.text, value, p_value, passed, test.slice, level)

    def condition_result(self, tests: Sequence[BudgetTest]) -> ConditionResult:
        """Combine all tests of one of the user's budget conditions into a single pass or fail.

        `tests` is one of the lists in `of_conditions`. The condition fails if any label, slice or window breaks the
        budget. The reported value is the worst share among the labels and slices, with all periods together.
        """
        budget = tests[0].budget
        shares = [float(test.shares[ALL_ROWS]) for test in tests]
        failing = [test for test in tests if self.broken(test).any()]
        labels = list(dict.fromkeys(test.label for test in failing if test.label is not None))
        slices = list(dict.fromkeys(test.slice for test in failing if test.slice is not None))
        is_sliced = any(test.slice is not None for test in tests)
        worst = max(shares) if budget.at_most else min(shares)
        return ConditionResult(budget.text, worst, not failing, labels, slices if is_sliced else None)

    def _queue_budgets(self) -> Iterator[Budget]:
        """Yield the budgets on review queues. Labels that have the same review goal share one queue and one budget."""
        labels_by_goal: dict[str, list[int]] = {}
        for label, record in enumerate(label_records(self.decisions, self.chosen)):
            if record.review_goal and self.decisions.rule.has_review:
                labels_by_goal.setdefault(record.review_goal, []).append(label)
        for review_goal, labels in labels_by_goal.items():
            if constraint := budget_of(parse_goal(review_goal)):
                yield Budget(constraint.text, constraint.bound, tuple(labels), "queue")

    def _test(self, budget: Budget, slicing: Slicing | None, was_tuned: bool) -> Iterator[BudgetTest]:
        """Yield the tests of one budget: first for all slices together, and then for each slice that has rows.

        With `was_tuned`, the tests also allow for sampling noise in the rows that the thresholds were tuned on.
        """
        labels = list(budget.labels)
        name = self.decisions.dataset.names[labels[0]] if budget.applies_to == "each" else None
        counted_rows = self._counted_rows(budget)
        if counted_rows is not None:
            rows, tuning_rows = rows_of_a_share(self.decisions, counted_rows, self._rates, labels)
        else:
            rows, tuning_rows = self._rates.fewest_rows(labels)
        then_to_now: dict[str | None, float] = {None: self._worth_of_mix}
        if slicing is not None:
            changes = slice_shares_then_to_now(self.decisions, self.chosen, slicing)
            then_to_now |= zip((BLANK_SLICE, *slicing.names), changes.tolist(), strict=True)
        for slice_name, shares, size in self._shares_by_slice(budget, slicing, counted_rows):
            p_values = chance_of_missing(
                np.minimum(shares, 1),  # a row can have several spans
                budget.share,
                rows * size,
                tuning_rows * size[ALL_ROWS] * then_to_now[slice_name] if was_tuned else 0,
                at_least=not budget.at_most,
            )
            yield BudgetTest(budget, name, slice_name, shares, p_values)

    def _counted_rows(self, budget: Budget) -> Array | None:
        """Return a mask of the rows that count against a budget of whole rows, or None for any other budget."""
        decisions = self.decisions
        if budget.applies_to == "any":
            return JointCounts(decisions.dataset, decisions.row_cuts()).is_flagged
        return (
            is_queued(decisions, budget.labels) if budget.applies_to == "queue" and decisions.dataset.has_rows else None
        )

    def _shares_by_slice(
        self, budget: Budget, slicing: Slicing | None, counted_rows: Array | None
    ) -> Iterator[tuple[str | None, Array, Array]]:
        """Yield (name, shares, sizes): first for all slices together, with the name None, and then for each slice.

        Both arrays have one value for each window. `shares` is the share that the budget bounds, and `sizes` is the
        slice's effective number of rows, as a share of the window's. Slices with no rows are skipped.
        """
        decisions, periods, labels = self.decisions, self.periods, list(budget.labels)
        combine = np.sum if budget.applies_to == "sum" else np.mean
        if counted_rows is not None:
            overall = count_rows(counted_rows, decisions.dataset.row_weights(), periods, None).share
        elif budget.applies_to == "queue":  # of a summary, which has one label
            overall = (decisions.counts_with_review.flagged_share - decisions.counts.flagged_share)[None]
        else:
            overall = self._rates.now[:, labels]
        yield None, combine(overall, axis=1), np.ones(len(overall))
        if slicing is None:
            return
        if counted_rows is not None:
            counts = [count_rows(counted_rows, decisions.dataset.row_weights(), periods, slicing)]
        else:
            counts = [count_flags(decisions, label, periods, slicing) for label in labels]
        shares = combine([count.share for count in counts], axis=0)
        sizes = ratio(counts[0].total, counts[0].total.sum(axis=1, keepdims=True))
        if (weights := decisions.dataset.weights) is not None:  # a slice of few, heavy rows is noisier than its weight
            sizes *= ratio(relative_sizes(slicing.of_row, sizes.shape[1], weights), sizes[ALL_ROWS])
        for name, own_shares, size in zip((BLANK_SLICE, *slicing.names), shares.T, sizes.T, strict=True):
            if size[ALL_ROWS]:
                yield name, own_shares, size
