"""Each label's flag rate now, beside the one that it was tuned to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cutline.arrays import Array
from cutline.data.decisions import Decisions
from cutline.errors import InputError
from cutline.measures.counts import ratio
from cutline.monitoring.periods import Periods
from cutline.parallel import parallel_map
from cutline.phrases import quoted
from cutline.rule.record import LabelRecord
from cutline.rule.thresholds import Thresholds
from cutline.stats.histogram import Histogram, HistogramBins, effective_rows
from cutline.stats.tests import last_that_holds, p_value_of_rise

MATTERS = 1.25  # the factor by which the odds of a flag must move: from 3% to 3.7%, or from 50% to 56%
SHIFT_ALARMS = 0.02  # on healthy data, for all labels and periods together; budgets take as much again
QUEUE_ALARMS = 0.005


@dataclass(frozen=True, eq=False)
class FlagRates:
    """Arrays are stretches x labels. Stretch 0 is all the rows, and stretch k + 1 is period k."""

    names: tuple[str, ...]
    then: list[Histogram | None]
    tallies: list[Array]  # for each label, stretches x the bins of `then`
    rows: Array  # of each stretch
    effective_rows: Array
    effective_rows_then: Array  # one for each label
    alarms: float = SHIFT_ALARMS

    @classmethod
    def of(cls, decisions: Decisions, chosen: Thresholds, periods: Periods | None = None) -> "FlagRates":
        dataset, then = decisions.dataset, baselines(chosen, decisions.places)
        buckets, size = (periods.of_row, len(periods.starts)) if periods else (None, 1)

        def tally(label: int) -> Array:
            table = _bins(then[label]).tally(decisions, label, buckets, size)
            return np.vstack([table.sum(axis=0), table]) if periods else table

        tallies = parallel_map(tally, range(len(then)), dataset.rows * len(then) * dataset.has_rows)
        rows = np.array([dataset.rows, *(np.bincount(periods.of_row) if periods else ())])
        weight = np.array([table.sum(axis=1) for table in tallies]).T
        has_groups = dataset.group_of_row is not None
        now, before = _with_groups_shared(chosen, then, effective_rows(decisions), dataset.rows, has_groups)
        return cls(dataset.names, then, tallies, rows, now * ratio(weight, weight[0]), before)

    @classmethod
    def of_counts(cls, chosen: Thresholds, flagged: Sequence[int], rows: int) -> "FlagRates":
        """From how many of the rows each of the rule's labels flagged."""
        then, tallies = baselines(chosen, np.arange(len(flagged))), []
        for histogram, count in zip(then, flagged, strict=True):
            tallies.append(np.zeros((1, len(_bins(histogram)))))
            tallies[-1][0, [0, -1]] = rows - count, count
        now, before = _with_groups_shared(chosen, then, np.full(len(then), float(rows)), rows, has_groups=False)
        return cls(chosen.names, then, tallies, np.array([rows]), now[None], before)

    def of_the_queue(self, before: float, now: Array) -> "FlagRates":
        """The share of rows in review as one more label, which varies no more than the least certain of these."""
        rows_then, nothing = self.effective_rows_then.min(keepdims=True), np.zeros(2)
        then = Histogram(FLAGGED_OR_NOT, np.array([1 - before, before]), nothing, nothing, rows_then.item(), np.nan)
        rows_now = self.effective_rows.min(axis=1, keepdims=True)
        return FlagRates(("",), [then], [np.c_[1 - now, now]], self.rows, rows_now, rows_then, QUEUE_ALARMS)

    @cached_property
    def now(self) -> Array:
        firsts = [_bins(one).flagged_from for one in self.then]
        each = zip(self.tallies, firsts, strict=True)
        return np.array([ratio(table[:, first:].sum(axis=1), table.sum(axis=1)) for table, first in each]).T

    @cached_property
    def compared(self) -> Array:
        """A mask of the labels that the file remembers."""
        return np.array([one is not None for one in self.then])

    @cached_property
    def before(self) -> Array:
        """One for each label; 0 where it is not `compared`."""
        return np.array([one.flag_rate if one else 0.0 for one in self.then])

    def allowance(self, alarms: float, tests: int) -> Array:
        """The chance of a false alarm that each of a stretch's `tests` gets. The whole takes half, the periods half."""
        periods = len(self.rows) - 1
        shares = np.array([0.5, *[0.5 / periods] * periods] if periods else [1.0])
        return np.asarray(alarms * shares[:, None] / max(tests, 1))

    def chance_of_moving_to(self, rate: Array) -> Array:
        """Two-sided."""
        then, now = (self.before, self.effective_rows_then), (rate, self.effective_rows)
        return np.asarray(2 * np.minimum(p_value_of_rise(*then, *now), p_value_of_rise(*now, *then)))

    def _is_a_shift(self, rate: Array) -> Array:
        odds_now, odds_then = rate * (1 - self.before), self.before * (1 - rate)
        matters = (odds_now > MATTERS * odds_then) | (odds_then > MATTERS * odds_now)
        beyond_chance = self.chance_of_moving_to(rate) < self.allowance(self.alarms, int(self.compared.sum()))
        return np.asarray(self.compared & matters & beyond_chance)

    @cached_property
    def shifted(self) -> Array:
        return self._is_a_shift(self.now)

    @cached_property
    def band(self) -> Array:
        """(low, high) x stretches x labels: the rates that would be no shift."""
        before = np.broadcast_to(self.before, self.now.shape)
        return np.array(
            [last_that_holds(lambda rate: ~self._is_a_shift(rate), before, np.array(end)) for end in (0, 1)]
        )

    def most_moved(self, stretch: int) -> Array:
        """The labels: those that shifted first. On the scale of the arcsine, chance moves all rates alike."""
        size = abs(np.arcsin(np.sqrt(self.now[stretch])) - np.arcsin(np.sqrt(self.before))) * self.compared
        return np.lexsort((-size, ~self.shifted.any(axis=0), ~self.shifted[stretch]))


def _bins(then: Histogram | None) -> HistogramBins:
    return then.bins if then else FLAGGED_OR_NOT


def _with_groups_shared(
    chosen: Thresholds, then: list[Histogram | None], now: Array, rows: int, has_groups: bool
) -> tuple[Array, Array]:
    """Effective rows now and then. Where only one side knows how alike a group's rows are, it speaks for both."""
    before = np.array([one.effective_rows if one else 0.0 for one in then])
    has_histogram = np.array([one is not None and one.bins is not FLAGGED_OR_NOT for one in then])
    known_then = has_histogram & (chosen.record.settings.get("groups") is not None)
    if has_groups:
        return now, np.where(known_then, before, before * np.minimum(now / rows, 1))
    rows_then = chosen.record.data.get("rows")
    if isinstance(rows_then, int) and rows_then > 0:
        return np.where(known_then, np.minimum(now, rows * before / rows_then), now), before
    return now, before


FLAGGED_OR_NOT = HistogramBins(np.zeros(1), 1)  # the decision alone says which bin, so the edge means nothing


def baselines(chosen: Thresholds, places: Array) -> list[Histogram | None]:
    """For the labels at these places. None where the file kept nothing, or its threshold was edited since."""
    thresholds = list(chosen.thresholds.values())
    return [_baseline(chosen, place, thresholds[place]) for place in places.tolist()]


def _baseline(chosen: Thresholds, place: int, threshold: float) -> Histogram | None:
    label = chosen.record.labels[place]
    if label.more.get("edited"):
        return None
    if "histogram" not in label.more:
        is_weighted = chosen.record.settings.get("weight") is not None  # and its four counts are not
        counted = None if is_weighted else _from_counts(label, threshold)
        return counted and _at_the_prevalence(counted, _prevalence(chosen, place))
    try:
        histogram = Histogram.from_dict(label.more["histogram"])
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(
            f"the histogram of {quoted(chosen.names[place])} is damaged ({error}). Write it again with `cutline tune`."
        ) from None
    return histogram if math.isclose(histogram.threshold, threshold, rel_tol=1e-9) else None


def _from_counts(label: LabelRecord, threshold: float) -> Histogram | None:
    """An older file has four counts, which make a histogram of two bins."""
    tp, fp, fn, tn = counts = [max(float(label.tuned_on.get(key) or 0), 0) for key in ("tp", "fp", "fn", "tn")]
    if not sum(counts):
        return None
    return Histogram(FLAGGED_OR_NOT, np.zeros(2), np.array([tn, fp]), np.array([fn, tp]), sum(counts), threshold)


def _prevalence(chosen: Thresholds, place: int) -> float | None:
    stated = chosen.record.settings.get("prevalence")
    share = stated.get(chosen.names[place], stated.get("*")) if isinstance(stated, dict) else stated
    return share if isinstance(share, float) and 0 < share < 1 else None


def _at_the_prevalence(counted: Histogram, share: float | None) -> Histogram:
    """The four counts are of the rows as they were, where production has the stated share of positives."""
    positives, negatives = counted.positives.sum(), counted.negatives.sum()
    if share is None or not positives or not negatives:
        return counted
    rescaled = replace(
        counted, positives=counted.positives * share / positives, negatives=counted.negatives * (1 - share) / negatives
    )
    heaviest = max(share / positives, (1 - share) / negatives)
    return replace(rescaled, effective_rows=float(1 / heaviest))
