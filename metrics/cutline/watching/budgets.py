"""Bounds on the flag rate: the goals that a file records, and the conditions that a user adds."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cutline.arrays import Array
from cutline.core.counts import ratio
from cutline.core.decisions import Decisions
from cutline.rule.thresholds import Thresholds
from cutline.tuning.goals import recorded_goals
from cutline.watching.chance import chance_of_a_rise, chance_of_so_high
from cutline.watching.rates import Rates


@dataclass(frozen=True)
class Bound:
    """On the flag rate of each of `labels`, or with `of_their_mean` on the mean of those."""

    text: str
    share: float
    labels: tuple[int, ...]
    at_most: bool = True
    of_their_mean: bool = False


@dataclass(frozen=True, eq=False)
class Tested:
    """One rate against one bound. The arrays have a value for each stretch: all rows, and then each period."""

    text: str
    label: str | None  # None for a mean
    share: float
    at_most: bool
    rates: Array
    chances: Array  # of missing the bound so far with nothing wrong
    slice: str | None = None

    @property
    def missed(self) -> Array:
        """Whether by chance or not."""
        return np.asarray(self.rates > self.share if self.at_most else self.rates < self.share)


def _chance_of_missing(share: float, rates: Array, rows: Array, at_most: bool = True) -> Array:
    if not at_most:
        return _chance_of_missing(1 - share, 1 - rates, rows)
    return np.where(rates > share, chance_of_so_high(share, rates, rows), 1.0)


def condition_tests(bound: Bound, rates: Rates) -> Iterator[Tested]:
    """A mean of rates varies no more than one rate would, however the labels go together."""
    for labels in [list(bound.labels)] if bound.of_their_mean else [[label] for label in bound.labels]:
        now, rows = rates.now[:, labels].mean(axis=1), rates.effective_rows[:, labels].min(axis=1)
        name = None if bound.of_their_mean else rates.names[labels[0]]
        chances = _chance_of_missing(bound.share, now, rows, bound.at_most)
        yield Tested(bound.text, name, bound.share, bound.at_most, now, chances)


def goal_tests(decisions: Decisions, chosen: Thresholds, rates: Rates, period_of_row: Array | None) -> Iterator[Tested]:
    """A threshold came from a sample too, so a budget is broken only by a rate that tuning could not have led to."""
    goals = recorded_goals(chosen.record.labels)
    for label, place in enumerate(decisions.places.tolist()):
        record, name = chosen.record.labels[place], rates.names[label]
        floors = () if record.status == "unmet" else goals[place].floors
        for floor in (one for one in floors if one.rate == "flagged"):
            now, rows, rows_then = rates.now[:, label], rates.effective_rows[:, label], rates.effective_rows_then[label]
            then = rates.before[label] if rates.compared[label] else None
            yield Tested(floor.text, name, floor.bound, True, now, _chance(floor.bound, now, rows, then, rows_then))
            for value, there, part in _by_slice(decisions, label, period_of_row, len(now)):
                part_then = chosen.record.data.get("slice_shares", {}).get(value, part[0])
                then = floor.bound if rates.compared[label] else None
                chances = _chance(floor.bound, there, rows * part, then, rows_then * part_then)
                yield Tested(floor.text, name, floor.bound, True, there, chances, value)


def _chance(share: float, now: Array, rows: Array, then: float | None, rows_then: float) -> Array:
    of_missing = _chance_of_missing(share, now, rows)
    return of_missing if then is None else np.maximum(of_missing, chance_of_a_rise(then, rows_then, now, rows))


def _by_slice(
    decisions: Decisions, label: int, period_of_row: Array | None, stretches: int
) -> Iterator[tuple[str, Array, Array]]:
    """Each tuned slice that occurs, with its flag rate and its part of the rows in each stretch."""
    if decisions.slice_of_row is None:
        return
    slices, weights = len(decisions.rule.slices) + 1, decisions.dataset.weights
    stretch = 0 if period_of_row is None else period_of_row + 1
    places = 2 * (stretch * slices + decisions.slice_of_row) + decisions.flags(label)
    table = np.bincount(places, weights, 2 * slices * stretches).reshape(stretches, slices, 2)
    table[0] = table.sum(axis=0)
    totals = table.sum(axis=2)
    rates, parts = ratio(table[..., 1], totals), ratio(totals, totals.sum(axis=1, keepdims=True))
    for at, value in enumerate(decisions.rule.slices, 1):
        if totals[0, at]:
            yield value, rates[:, at], parts[:, at]
