"""The test of budgets, which are bounds on the share of rows that is flagged or sent to review.

It is the same test with or without true labels. A budget comes from a goal such as `flagged<=3%`, or from one of the
user's conditions. It is broken only if it is missed by more than chance explains.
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
from cutline.measures.metrics import FLAGGED, REVIEW_SHARE
from cutline.monitoring.conditions import Condition, ConditionResult
from cutline.monitoring.constraints import BLANK_SLICE, ConstraintResult, RecordedConstraint, slices_to_test
from cutline.monitoring.flag_rates import FlagRates, can_count_queue, count_flags, count_queue, label_records
from cutline.monitoring.periods import ALL_ROWS, Periods, false_alarm_rate_per_test
from cutline.rule.thresholds import Thresholds
from cutline.stats.significance import chance_of_missing
from cutline.tuning.goals import parse_goal
from cutline.tuning.review import budget_of

FALSE_ALARM_RATE = 0.02  # on healthy data, for all budgets, slices and periods together
REVIEW_QUEUE = "(review queue)"  # takes the place of a label's name, because several labels can share a queue


@dataclass(frozen=True)
class Budget:
    """A bound on a share of rows.

    Attributes:
        text: The bound as it was written.
        share: The most rows that are allowed, or the fewest if `at_most` is false.
        labels: The labels that it covers.
        applies_to: The flag rate of "each" label, their "mean" flag rate, or the "queue" that they fill together.
    """

    text: str
    share: float
    labels: tuple[int, ...]
    applies_to: Literal["each", "mean", "queue"] = "each"
    at_most: bool = True

    @classmethod
    def of_condition(cls, condition: Condition, label_count: int) -> "Budget | None":
        """Return the budget that a condition states, or None if it is about anything else."""
        if condition.metric not in (FLAGGED, REVIEW_SHARE) or condition.needs_truth:
            return None
        labels = (condition.scope,) if isinstance(condition.scope, int) else tuple(range(label_count))
        budget = cls(condition.text, condition.bound, labels, at_most="<" in condition.comparison)
        if condition.metric == REVIEW_SHARE:
            return replace(budget, applies_to="queue")
        return budget if condition.is_about_labels else replace(budget, applies_to="mean")

    @property
    def parts(self) -> list["Budget"]:
        """The same budget once for each label, if it applies to each, and otherwise just itself."""
        return [replace(self, labels=(label,)) for label in self.labels] if self.applies_to == "each" else [self]


@dataclass(frozen=True, eq=False)
class BudgetTest:
    """The test of one budget, for one label and one slice.

    Attributes:
        label: The label's name. It is None for a mean and for a queue.
        slice: The slice's name, or None for all slices together.
        shares: The share of rows in each window.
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
    """The tests of all budgets on one set of rows. They share one false-alarm rate.

    Attributes:
        required: The user's own budgets, which are tested beside those that `chosen` records.
        periods, slicing: The periods and the slices in which every budget must hold too.
        known_rates: The flag rates in these periods. Without periods it may be None, and they are counted if needed.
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
    def of_goals(self) -> list[BudgetTest]:
        """The tests of the file's budgets: each label's wherever the file claims it, and then each queue's."""
        tests, slicing = [], slices_to_test(self.decisions, self.slicing)
        for recorded in RecordedConstraint.all_of(self.decisions, self.chosen):
            if recorded.is_budget:
                budget = Budget(recorded.constraint.text, recorded.constraint.bound, (recorded.label,))
                in_slices = self._test(budget, slicing, was_tuned=True)
                tests += [test for test in in_slices if recorded.is_claimed(test.slice, self.slicing is not None)]
        for budget in self._queue_budgets() if can_count_queue(self.decisions) else ():
            tests += self._test(budget, slicing=None, was_tuned=True)  # a queue's budget is for all slices together
        return tests

    @cached_property
    def of_conditions(self) -> list[list[BudgetTest]]:
        """The tests of each required budget. No threshold was tuned for those, so only the new rows are a sample."""
        return [
            [test for part in budget.parts for test in self._test(part, self.slicing, was_tuned=False)]
            for budget in self.required
        ]

    def findings(self) -> Iterator[Finding]:
        """Yield a warning for each budget that these rows cannot test."""
        for budget in () if can_count_queue(self.decisions) else self._queue_budgets():
            message = (
                f"The budget {budget.text} of the review queue was not checked. That needs to count whole rows, which "
                "is not possible with a summary or with a prevalence for each label."
            )
            yield Finding("floor-not-checked", message, severity="warning")

    @cached_property
    def tests(self) -> list[BudgetTest]:
        return [*self.of_goals, *(test for tests in self.of_conditions for test in tests)]

    @cached_property
    def _p_value_limits(self) -> Array:
        return false_alarm_rate_per_test(FALSE_ALARM_RATE, len(self.tests), len(self._rates.now))

    def broken(self, test: BudgetTest) -> Array:
        """Return a mask of the windows in which `test` misses its budget by more than chance explains."""
        return test.p_values < self._p_value_limits

    def goal_result(self, test: BudgetTest) -> ConstraintResult:
        """Return the result of one test in `of_goals`. It passes if no window breaks the budget."""
        name = REVIEW_QUEUE if test.label is None else test.label
        level = "review" if test.budget.applies_to == "queue" else None
        value, p_value, passed = (
            test.shares[ALL_ROWS].item(),
            test.p_values[ALL_ROWS].item(),
            not self.broken(test).any(),
        )
        return ConstraintResult(name, test.budget.text, value, p_value, passed, test.slice, level)

    def condition_result(self, tests: Sequence[BudgetTest]) -> ConditionResult:
        """Return the result of one entry in `of_conditions`."""
        budget = tests[0].budget
        shares = [float(test.shares[ALL_ROWS]) for test in tests]
        failing = [test for test in tests if self.broken(test).any()]
        labels = list(dict.fromkeys(test.label for test in failing if test.label is not None))
        slices = list(dict.fromkeys(test.slice for test in failing if test.slice is not None))
        is_sliced = any(test.slice is not None for test in tests)
        worst = max(shares) if budget.at_most else min(shares)
        return ConditionResult(budget.text, worst, not failing, labels, slices if is_sliced else None)

    def _queue_budgets(self) -> Iterator[Budget]:
        """Yield the budget of each review goal that has one. The labels with the same review goal share it."""
        labels_by_goal: dict[str, list[int]] = {}
        for label, record in enumerate(label_records(self.decisions, self.chosen)):
            if record.review_goal and self.decisions.rule.has_review:
                labels_by_goal.setdefault(record.review_goal, []).append(label)
        for review_goal, labels in labels_by_goal.items():
            if constraint := budget_of(parse_goal(review_goal)):
                yield Budget(constraint.text, constraint.bound, tuple(labels), "queue")

    def _test(self, budget: Budget, slicing: Slicing | None, was_tuned: bool) -> Iterator[BudgetTest]:
        """Test the share of rows that the budget bounds: for all slices together, then in each that has rows.

        With `was_tuned`, the test also allows for the noise of the rows that the thresholds were tuned on. A slice is
        assumed to have had the same part of those rows as it has of the new ones.
        """
        labels = list(budget.labels)
        name = self.decisions.dataset.names[labels[0]] if budget.applies_to == "each" else None
        # A share over several labels is taken to be as noisy as that of the label with the fewest effective rows.
        rows = self._rates.effective_rows[:, labels].min(axis=1)
        tuning_rows = self._rates.effective_rows_when_tuned[labels].min() if was_tuned else 0
        for slice_name, shares, size in self._shares_by_slice(labels, slicing, budget.applies_to == "queue"):
            capped = np.minimum(shares, 1)  # a row can have several spans
            trials, tuned_trials = rows * size, tuning_rows * size[ALL_ROWS]
            p_values = chance_of_missing(capped, budget.share, trials, tuned_trials, at_least=not budget.at_most)
            yield BudgetTest(budget, name, slice_name, shares, p_values)

    def _shares_by_slice(
        self, labels: list[int], slicing: Slicing | None, is_queue: bool
    ) -> Iterator[tuple[str | None, Array, Array]]:
        """Yield each slice's name and, for each window, its share of counted rows and its own share of the window."""
        decisions, periods = self.decisions, self.periods
        overall = count_queue(decisions, labels, periods).share if is_queue else self._rates.now[:, labels]
        yield None, overall.mean(axis=1), np.ones(len(overall))
        if slicing is None:
            return
        if is_queue:
            counts = [count_queue(decisions, labels, periods, slicing)]
        else:
            counts = [count_flags(decisions, label, periods, slicing) for label in labels]
        shares = np.mean([count.share for count in counts], axis=0)
        sizes = ratio(counts[0].total, counts[0].total.sum(axis=1, keepdims=True))
        for name, own_shares, size in zip((BLANK_SLICE, *slicing.names), shares.T, sizes.T, strict=True):
            if size[ALL_ROWS]:
                yield name, own_shares, size
