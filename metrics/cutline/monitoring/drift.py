"""What scores with no truth can say about shipped thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.data.decisions import Decisions
from cutline.data.slicing import Slicing
from cutline.errors import InputError
from cutline.finding import Finding, most_severe_first
from cutline.monitoring import alarms as telling
from cutline.monitoring.budgets import Bound, Budgets, Tested
from cutline.monitoring.flag_rates import FlagRates
from cutline.monitoring.likely_precision import LikelyPrecision, likely_precision
from cutline.monitoring.periods import Periods
from cutline.rule.thresholds import Thresholds

BUDGET_ALARMS = 0.02  # on healthy data, for all goals and conditions together


@dataclass(frozen=True, eq=False)
class DriftCheck:
    """`decisions` are from `in_production`. `conditions` holds the tests of each bound that the user gave."""

    decisions: Decisions
    chosen: Thresholds
    periods: Periods | None
    rates: FlagRates
    goals: list[Tested]
    conditions: list[list[Tested]]
    queue: FlagRates | None  # the share of rows in review, if the file remembers it

    @classmethod
    def of(
        cls,
        decisions: Decisions,
        chosen: Thresholds,
        bounds: Sequence[Bound] = (),
        periods: Periods | None = None,
        by: Slicing | None = None,
    ) -> "DriftCheck":
        rates = FlagRates.of(decisions, chosen, periods)
        budgets = Budgets(decisions, rates, periods, by)
        goals = list(budgets.of_goals(chosen))
        if not (rates.compared.any() or goals or bounds):
            raise InputError(
                "these thresholds do not say what share of rows they flagged when they were chosen, so scores with no "
                "truth have nothing to be compared with. Write the file with `cutline tune`, or add a condition such "
                "as --require 'flagged<=3%'."
            )
        conditions = [list(budgets.of_condition(one)) for one in bounds]
        return cls(decisions, chosen, periods, rates, goals, conditions, _queue(budgets, chosen))

    @cached_property
    def budgets(self) -> list[Tested]:
        return [*self.goals, *(test for tests in self.conditions for test in tests)]

    def broken(self, test: Tested) -> Array:
        """In each stretch, whether the bound is missed beyond chance."""
        return np.asarray(test.chances < self.rates.allowance(BUDGET_ALARMS, len(self.budgets))[:, 0])

    @cached_property
    def failing(self) -> Array:
        """For each stretch."""
        shifted = [rates.shifted.any(axis=1) for rates in (self.rates, self.queue) if rates]
        return np.asarray(np.any([*shifted, *map(self.broken, self.budgets)], axis=0))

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
    def alarms(self) -> list[Finding]:
        """Why it did not pass."""
        budgets = [(test, self.broken(test)) for test in self.budgets]
        of_the_queue = telling.about_the_queue(self.queue, self.periods) if self.queue else ()
        return [
            *telling.about_shifts(self.rates, self.periods),
            *of_the_queue,
            *telling.about_budgets(budgets, self.periods),
        ]

    @cached_property
    def findings(self) -> list[Finding]:
        decisions = self.decisions
        blind_spots = telling.about_blind_spots(self.rates, decisions, self.chosen)
        return most_severe_first([*self.alarms, *blind_spots, *decisions.notes, *decisions.dataset.notes])

    @property
    def focus(self) -> int:
        """The stretch most worth a look."""
        return telling.worst_stretch(self.failing) if self.failing.any() else 0

    @property
    def overflows(self) -> list[dict[str, Any]]:
        """For each bound on all rows: in how many periods it was missed, and in how many of those beyond chance."""
        return [
            {
                "label": test.label,
                "bound": test.bound.text,
                "periods": int(np.count_nonzero(test.missed[1:])),
                "beyond_chance": int(np.count_nonzero(self.broken(test)[1:])),
            }
            for test in {(one.label, one.bound): one for one in self.budgets if one.slice is None}.values()
        ]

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


def _queue(budgets: Budgets, chosen: Thresholds) -> FlagRates | None:
    rates, decisions, before = budgets.rates, budgets.decisions, chosen.record.data.get("in_review")
    is_remembered = isinstance(before, float) and 0 <= before <= 1 and rates.compared.all()
    if not (decisions.rule.has_review and decisions.dataset.has_rows and is_remembered):
        return None
    return rates.of_the_queue(chosen.record.data["in_review"], budgets.share_in_review(range(len(rates.names))))
