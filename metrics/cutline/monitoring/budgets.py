"""Bounds on the flag rate: the goals that a file records, and the conditions that a user adds."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Literal, NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.data.decisions import Decisions
from cutline.data.slicing import Slicing
from cutline.measures.counts import ratio
from cutline.monitoring.flag_rates import FlagRates
from cutline.monitoring.periods import Periods
from cutline.rule.record import LabelRecord
from cutline.rule.rule import REVIEW
from cutline.rule.thresholds import Thresholds
from cutline.stats.tests import chance_of_so_high, p_value_of_rise
from cutline.tuning.claims import slices_without_guarantee
from cutline.tuning.goals import parse_goal, recorded_goals
from cutline.tuning.outcome import rows_in_review
from cutline.tuning.review import budget_of

BLANK_SLICE = ""


@dataclass(frozen=True)
class Bound:
    """On the flag rate of each of `labels`, on their mean one, or on the share of rows that they send to review."""

    text: str
    share: float
    labels: tuple[int, ...]
    at_most: bool = True
    on: Literal["each", "mean", "review"] = "each"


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


def queue_budgets(records: Sequence[LabelRecord]) -> Iterator[Bound]:
    """The labels that have one review goal share its budget."""
    texts = [record.more.get("review_goal") for record in records]
    for text in dict.fromkeys(str(text) for text in texts if text):
        if budget := budget_of(parse_goal(text)):
            labels = tuple(label for label, own in enumerate(texts) if own == text)
            yield Bound(budget.text, budget.bound, labels, on="review")


@dataclass(frozen=True, eq=False)
class Budgets:
    """`asked` are slices in each of which every bound must hold. A rule's own slices hold its goals unasked."""

    decisions: Decisions
    rates: FlagRates
    periods: Periods | None = None
    asked: Slicing | None = None

    def of_condition(self, bound: Bound) -> Iterator[Tested]:
        """A mean of rates varies no more than one rate would, however the labels go together."""
        for labels in [[label] for label in bound.labels] if bound.on == "each" else [list(bound.labels)]:
            rows = self.rates.effective_rows[:, labels].min(axis=1)
            name = self.rates.names[labels[0]] if bound.on == "each" else None
            for one in self._series(labels, self.asked, bound.on == "review"):
                yield Tested(bound, name, one.slice, one.rates, _chance_of_missing(bound, one.rates, rows * one.part))

    def of_goals(self, chosen: Thresholds) -> Iterator[Tested]:
        """A summary cannot count the rows in review."""
        records = [chosen.record.labels[place] for place in self.decisions.places]
        for label, (record, goal) in enumerate(zip(records, recorded_goals(records), strict=True)):
            if (not_promised := slices_without_guarantee(record)) is None:
                continue
            for floor in (one for one in goal.floors if one.rate == "flagged"):
                yield from self._of_goal(Bound(floor.text, floor.bound, (label,)), label, not_promised)
        for bound in queue_budgets(records) if self.decisions.dataset.has_rows else ():
            yield self._of_a_queue(bound)

    def _of_a_queue(self, bound: Bound) -> Tested:
        """Its budget is for all rows together, whatever the slices."""
        labels = list(bound.labels)
        now, rows = self.share_in_review(labels), self.rates.effective_rows[:, labels].min(axis=1)
        by_luck = p_value_of_rise(bound.share, self.rates.effective_rows_then[labels].min(), now, rows)
        return Tested(bound, None, None, now, np.maximum(_chance_of_missing(bound, now, rows), by_luck))

    def share_in_review(self, labels: Sequence[int]) -> Array:
        """Of each stretch's rows, those that some of these labels send there."""
        return self._by_slice(self._in_review(labels), 0, 1)[0][:, 0]

    def _of_goal(self, bound: Bound, label: int, not_promised: Collection[str]) -> Iterator[Tested]:
        """A threshold came from a sample too, so a budget is broken only by a rate that tuning could not have led to.

        A slice is taken to have been at its budget, and to have had the same part of the tuning rows as of these.
        """
        rates, rule, of_row = self.rates, self.decisions.rule, self.decisions.slice_of_row
        own = None if of_row is None else Slicing(rule.by, rule.slices, of_row)
        for one in self._series([label], self.asked or own):
            if one.slice in (BLANK_SLICE, *not_promised) and self.asked is None:
                continue
            rows = rates.effective_rows[:, label] * one.part
            chances = _chance_of_missing(bound, one.rates, rows)
            if rates.compared[label]:
                then = rates.before[label] if one.slice is None else bound.share
                rows_then = rates.effective_rows_then[label] * one.part[0]
                chances = np.maximum(chances, p_value_of_rise(then, rows_then, one.rates, rows))
            yield Tested(bound, rates.names[label], one.slice, one.rates, chances)

    def _series(self, labels: Sequence[int], slicing: Slicing | None, in_review: bool = False) -> Iterator[Series]:
        """For all rows, and then for each slice that occurs."""
        whole = np.ones(len(self.rates.rows))
        of_rows = self._in_review if in_review else self._flagged
        if in_review:
            yield Series(None, self.share_in_review(labels), whole)
        else:
            yield Series(None, self.rates.now[:, labels].mean(axis=1), whole)
        if slicing is not None:
            names = (BLANK_SLICE, *slicing.names)
            rates, parts = self._by_slice(of_rows(labels), slicing.of_row, len(names))
            yield from (Series(name, rates[:, at], parts[:, at]) for at, name in enumerate(names) if parts[0, at])

    def _flagged(self, labels: Sequence[int]) -> Array:
        return np.asarray(sum(self.decisions.flags(label) / len(labels) for label in labels))

    def _in_review(self, labels: Sequence[int]) -> Array:
        dataset, cuts = self.decisions.dataset, (self.decisions.row_cuts(), self.decisions.row_cuts(REVIEW))
        return np.asarray(reduce(np.logical_or, (rows_in_review(dataset, *cuts, label) for label in labels)))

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
