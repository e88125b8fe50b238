"""What scores with no truth can say about shipped thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.core.decisions import Decisions
from cutline.core.finding import Finding, gravest_first
from cutline.core.review import Review
from cutline.errors import InputError
from cutline.rule.thresholds import Thresholds
from cutline.watching import telling
from cutline.watching.budgets import Bound, Tested, condition_tests, goal_tests
from cutline.watching.periods import Periods
from cutline.watching.precision import LikelyPrecision, likely_precision
from cutline.watching.rates import Rates

BUDGET_ALARMS = 0.02  # on healthy data, for all goals and conditions together


@dataclass(frozen=True, eq=False)
class Watch:
    """`decisions` are from `in_production`. `conditions` holds the tests of each bound that the user gave."""

    decisions: Decisions
    chosen: Thresholds
    periods: Periods | None
    rates: Rates
    goals: list[Tested]
    conditions: list[list[Tested]]

    @classmethod
    def of(
        cls, decisions: Decisions, chosen: Thresholds, bounds: Sequence[Bound] = (), periods: Periods | None = None
    ) -> "Watch":
        rates = Rates.of(decisions, chosen, periods)
        goals = list(goal_tests(decisions, chosen, rates, periods.of_row if periods else None))
        if not (rates.compared.any() or goals or bounds):
            raise InputError(
                "these thresholds do not say what share of rows they flagged when they were chosen, so scores with no "
                "truth have nothing to be compared with. Write the file with `cutline tune`, or add a condition such "
                "as --require 'flagged<=3%'."
            )
        return cls(decisions, chosen, periods, rates, goals, [list(condition_tests(one, rates)) for one in bounds])

    @cached_property
    def _budgets(self) -> list[Tested]:
        return [*self.goals, *(test for tests in self.conditions for test in tests)]

    def broken(self, test: Tested) -> Array:
        """In each stretch, whether the bound is missed beyond chance."""
        return np.asarray(test.chances < self.rates.allowance(BUDGET_ALARMS, len(self._budgets))[:, 0])

    @cached_property
    def failing(self) -> Array:
        """For each stretch."""
        return np.asarray(np.any([self.rates.shifted.any(axis=1), *map(self.broken, self._budgets)], axis=0))

    @property
    def passed(self) -> bool:
        return not self.failing.any()

    @cached_property
    def likely(self) -> list[LikelyPrecision | None]:
        """For each label; None unless tuning saw its truth."""
        records = (self.chosen.record.labels[place] for place in self.decisions.places)
        return [
            likely_precision(then, tally, (record.expected or {}).get("precision")) if then else None
            for then, tally, record in zip(self.rates.then, self.rates.tallies, records, strict=True)
        ]

    @cached_property
    def findings(self) -> list[Finding]:
        found = [
            *telling.about_shifts(self.rates, self.periods),
            *telling.about_budgets([(test, self.broken(test)) for test in self._budgets], self.periods),
            *telling.about_blind_spots(self.rates, self.decisions, self.chosen),
            *self.decisions.notes,
            *self.decisions.dataset.notes,
        ]
        return gravest_first(found)

    def to_dict(self) -> dict[str, Any]:
        """docs/watching.md lists the keys."""
        return {
            "passed": self.passed,
            "labelled": False,
            "rows": self.decisions.dataset.rows,
            "conditions": list(map(self._condition, self.conditions)),
            "floors": list(map(self._floor, self.goals)),
            "labels": self.labels_in(0),
            **self._review(),
            **({"every": self.periods.every, "periods": self._periods(self.periods)} if self.periods else {}),
            "findings": [finding.to_dict() for finding in self.findings],
        }

    def labels_in(self, stretch: int) -> list[dict[str, Any]]:
        rates = self.rates
        return [
            {
                "name": name,
                "flagged": float(rates.now[stretch, at]),
                "flagged_when_tuned": float(rates.before[at]) if rates.compared[at] else None,
                "expected_band": rates.band[:, stretch, at].tolist() if rates.compared[at] else None,
                "shifted": bool(rates.shifted[stretch, at]),
                "likely_precision": likely.at(stretch) if (likely := self.likely[at]) else None,
            }
            for at, name in enumerate(rates.names)
        ]

    def _periods(self, periods: Periods) -> list[dict[str, Any]]:
        return [
            {
                "start": start,
                "rows": int(self.rates.rows[at]),
                "passed": not self.failing[at],
                "labels": self.labels_in(at),
            }
            for at, start in enumerate(periods.starts, 1)
        ]

    def _review(self) -> dict[str, Any]:
        if not self.decisions.rule.has_review:
            return {}
        now = Review.of(self.decisions).share_of_rows
        return {"review": {"now": now, "when_tuned": self.chosen.expected.get("review")}}

    def _floor(self, test: Tested) -> dict[str, Any]:
        return {
            "label": test.label,
            **({} if test.slice is None else {"slice": test.slice}),
            "goal": test.text,
            "value": float(test.rates[0]),
            "p_value": float(test.chances[0]),
            "passed": not self.broken(test).any(),
            **self._overflows([test]),
        }

    def _condition(self, tests: list[Tested]) -> dict[str, Any]:
        worst, failing = max if tests[0].at_most else min, [test for test in tests if self.broken(test).any()]
        return {
            "condition": tests[0].text,
            "value": worst(float(test.rates[0]) for test in tests),
            "p_value": min(float(test.chances[0]) for test in tests),
            "passed": not failing,
            "failing_labels": [test.label for test in failing if test.label is not None],
            **self._overflows(tests),
        }

    def _overflows(self, tests: list[Tested]) -> dict[str, int]:
        if self.periods is None:
            return {}
        missed, broken = (
            np.any(masks, axis=0)[1:] for masks in zip(*((t.missed, self.broken(t)) for t in tests), strict=True)
        )
        return {"periods_missed": int(missed.sum()), "periods_broken": int(broken.sum())}
