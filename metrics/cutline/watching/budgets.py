"""Bounds on the flag rate: the goals that a file records, and the conditions that a user adds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.core.counts import ratio
from cutline.core.decisions import Decisions
from cutline.core.review import rows_in_review
from cutline.core.slicing import Slicing
from cutline.rule.rule import REVIEW
from cutline.rule.thresholds import Thresholds
from cutline.tuning.goals import recorded_goals
from cutline.watching.chance import chance_of_a_rise, chance_of_so_high
from cutline.watching.periods import Periods
from cutline.watching.rates import Rates

BLANK_SLICE = ""


@dataclass(frozen=True)
class Bound:
    """On the flag rate of each of `labels`, or on their mean; with no labels, on the share of rows in review."""

    text: str
    share: float
    labels: tuple[int, ...]
    at_most: bool = True
    of_their_mean: bool = False


class Series(NamedTuple):
    """A share of rows, with a value for each stretch: all rows, and then each period."""

    slice: str | None
    rates: Array
    part: Array  # of the stretch's rows, that are in the slice


@dataclass(frozen=True, eq=False)
class Tested:
    """One series against one bound."""

    bound: Bound
    label: str | None  # None for a mean, and for the share in review
    slice: str | None
    rates: Array
    chances: Array  # of missing the bound so far with nothing wrong

    @property
    def missed(self) -> Array:
        """Whether by chance or not."""
        return _misses(self.bound, self.rates, self.chances < 1)


def _misses(bound: Bound, rates: Array, has_rows: Array) -> Array:
    return np.asarray(has_rows & (rates > bound.share if bound.at_most else rates < bound.share))


def _chance_of_missing(bound: Bound, rates: Array, rows: Array) -> Array:
    share, rising = (bound.share, rates) if bound.at_most else (1 - bound.share, 1 - rates)
    return np.where(_misses(bound, rates, rows > 0), chance_of_so_high(share, rising, rows), 1.0)


@dataclass(frozen=True, eq=False)
class Budgets:
    """`asked` are slices in each of which every bound must hold. A rule's own slices hold its goals unasked."""

    decisions: Decisions
    rates: Rates
    periods: Periods | None = None
    asked: Slicing | None = None

    def of_condition(self, bound: Bound) -> Iterator[Tested]:
        """A mean of rates varies no more than one rate would, however the labels go together."""
        together = bound.of_their_mean or not bound.labels
        for labels in [list(bound.labels)] if together else [[label] for label in bound.labels]:
            rows = self.rates.effective_rows[:, labels or slice(None)].min(axis=1)
            name = None if together else self.rates.names[labels[0]]
            for one in self._series(labels, self.asked):
                yield Tested(bound, name, one.slice, one.rates, _chance_of_missing(bound, one.rates, rows * one.part))

    def of_goals(self, chosen: Thresholds) -> Iterator[Tested]:
        goals = recorded_goals(chosen.record.labels)
        for label, place in enumerate(self.decisions.places.tolist()):
            floors = () if chosen.record.labels[place].status == "unmet" else goals[place].floors
            for floor in (one for one in floors if one.rate == "flagged"):
                yield from self._of_goal(Bound(floor.text, floor.bound, (label,)), label)

    def _of_goal(self, bound: Bound, label: int) -> Iterator[Tested]:
        """A threshold came from a sample too, so a budget is broken only by a rate that tuning could not have led to.

        A slice is taken to have been at its budget, and to have had the same part of the tuning rows as of these.
        """
        rates, rule, of_row = self.rates, self.decisions.rule, self.decisions.slice_of_row
        own = None if of_row is None else Slicing(rule.by, rule.slices, of_row)
        for one in self._series([label], self.asked or own):
            if one.slice == BLANK_SLICE and self.asked is None:
                continue
            rows = rates.effective_rows[:, label] * one.part
            chances = _chance_of_missing(bound, one.rates, rows)
            if rates.compared[label]:
                then = rates.before[label] if one.slice is None else bound.share
                rows_then = rates.effective_rows_then[label] * one.part[0]
                chances = np.maximum(chances, chance_of_a_rise(then, rows_then, one.rates, rows))
            yield Tested(bound, rates.names[label], one.slice, one.rates, chances)

    def _series(self, labels: Sequence[int], slicing: Slicing | None) -> Iterator[Series]:
        """For all rows, and then for each slice that occurs."""
        whole = np.ones(len(self.rates.rows))
        if labels:
            yield Series(None, self.rates.now[:, labels].mean(axis=1), whole)
        else:
            yield Series(None, self._by_slice(self._of_rows(labels), 0, 1)[0][:, 0], whole)
        if slicing is not None:
            names = (BLANK_SLICE, *slicing.names)
            rates, parts = self._by_slice(self._of_rows(labels), slicing.of_row, len(names))
            yield from (Series(name, rates[:, at], parts[:, at]) for at, name in enumerate(names) if parts[0, at])

    def _of_rows(self, labels: Sequence[int]) -> Array:
        decisions = self.decisions
        if not labels:
            return rows_in_review(decisions.dataset, decisions.row_cuts(), decisions.row_cuts(REVIEW))
        return np.asarray(sum(decisions.flags(label) / len(labels) for label in labels))

    def _by_slice(self, values: Array, slice_of_row: Array | int, slices: int) -> tuple[Array, Array]:
        """The mean of the rows' values, and the part of the weight: stretches x slices."""
        weights, stretches = self.decisions.dataset.weights, len(self.rates.rows)
        stretch = self.periods.of_row + 1 if self.periods else np.zeros(len(values), np.int64)
        sums, totals = (
            np.bincount(stretch * slices + slice_of_row, each, stretches * slices).reshape(stretches, slices)
            for each in (values if weights is None else values * weights, weights)
        )
        sums[0], totals[0] = sums.sum(axis=0), totals.sum(axis=0)
        return ratio(sums, totals), ratio(totals, totals.sum(axis=1, keepdims=True))
