"""What the browser needs to follow a drag by itself: exact counts at every stop of the sliders on screen.

Labels off screen reach it only as sums, so what is sent grows with neither the rows nor the number of labels.
"""

import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.data.decisions import Decisions
from cutline.data.score_levels import flagged_levels, level_table
from cutline.data.spans import SpanDataset
from cutline.measures.counts import Counts
from cutline.measures.curves import Track
from cutline.measures.ranking import Ranking
from cutline.rule.rule import OVERALL, Rule
from cutline.rule.scale import Scale
from cutline.workspace.measures import COST, Measure, Prices, Tally
from cutline.workspace.sliders import Sliders


@dataclass(frozen=True, eq=False)
class Side:
    """The open file or the test file, ranked slice by slice. Figures come in the open file's order of labels."""

    decisions: Decisions  # only its dataset, places and slices are used, so it outlasts every move
    scale: Scale  # of the open file
    labels: int
    _rankings: dict[tuple[int, bool], Ranking] = field(default_factory=dict)

    @cached_property
    def places(self) -> Array:
        """Where each of the open file's labels is in this one, or -1."""
        places = np.full(self.labels + 1, -1)
        places[self.decisions.places] = range(len(self.decisions.places))
        return places[:-1]

    def at(self, rule: Rule) -> Decisions:
        """The open file's rule on this one."""
        there = self.decisions
        return replace(there, rule=rule.for_labels(there.dataset.spec, there.places, there.dataset.default))

    def _rows_of(self, line: int) -> Array | None:
        slice_of_row = self.decisions.slice_of_row
        return None if slice_of_row is None else np.asarray(slice_of_row == line)

    def ranking(self, line: int, by_amount: bool = False) -> Ranking:
        """Of one slice's rows. The overall slice holds those that belong to no other."""
        dataset = self.decisions.dataset
        key = line, by_amount and dataset.amounts is not None
        if key not in self._rankings:
            rows = self._rows_of(line)
            whole = rows is None
            self._rankings[key] = (
                (dataset.ranking_by_amount if key[1] else dataset.ranking) if whole else dataset.rank(rows, key[1])
            )
        return self._rankings[key]

    @cached_property
    def rows_by_slice(self) -> Array:
        dataset, slice_of_row = self.decisions.dataset, self.decisions.slice_of_row
        if slice_of_row is None:
            return np.array([dataset.rows if dataset.weights is None else dataset.weights.sum()])
        return np.bincount(slice_of_row, dataset.weights, len(self.decisions.rule.thresholds))

    def cuts(self, thresholds: Array, cuts: Array) -> Array:
        scale = self.decisions.dataset.scale
        return cuts if scale.units == self.scale.units else scale.cuts(thresholds)

    def counts(self, line: int, cuts: Array, label: int | None, by_amount: bool = False) -> Counts:
        """`cuts` has all labels on its last axis, or only `label`."""
        ranking = self.ranking(line, by_amount)
        places = self.places if label is None else self.places[[label]]
        if label is None:
            counts = ranking.counts(cuts[..., self.decisions.places])[..., places]
        else:
            counts = ranking[int(places[0])].counts(cuts)
        return Counts(*(part * (places >= 0) for part in counts))


class Counter:
    """Counts for the rows on view, all or one slice's, as the sliders on view move.

    With all rows on view, a slice that has thresholds of its own stays at them.
    """

    def __init__(
        self, sides: list[Side], sliders: Sliders, at_slice: int, measures: tuple[Measure, ...], prices: Prices | None
    ) -> None:
        self.sides, self.measures, self.prices, self.data = sides, measures, prices, sliders.data
        self.rule, self.cuts, self.levels = sliders.rule, sliders.cuts, range(len(sliders.shared))
        self.lines = [at_slice] if at_slice != OVERALL else list(range(len(sliders.own)))
        self.staying = self._staying(sliders, at_slice)
        self.track = Track.of(self.data.ranking)
        self.stops = self._snapped(self.track.shared_stops)
        self._tables: dict[int, str] = {}
        self._at_stops: dict[tuple[int, int], Array] = {}
        self._following: dict[tuple[int, int], tuple[bytes, list[list[float]]]] = {}

    @staticmethod
    def _staying(sliders: Sliders, at_slice: int) -> Array:
        """Slices x labels: whose cuts the sliders on view do not move."""
        return np.asarray(sliders.own & (np.arange(len(sliders.own)) != OVERALL)[:, None] & (at_slice == OVERALL))

    @classmethod
    def key(cls, sliders: Sliders, at_slice: int) -> tuple[object, ...]:
        """What a counter takes from the sliders. While that stays the same, so do its tables."""
        staying = cls._staying(sliders, at_slice)
        return at_slice, sliders.cuts.shape, staying.tobytes(), sliders.cuts.swapaxes(1, 2)[staying].tobytes()

    def _snapped(self, thresholds: Array) -> Array:
        scale = self.data.scale
        return thresholds if scale.edges is None else np.unique(scale.stated(scale.effective(scale.cuts(thresholds))))

    def tally(self, side: Side, level: int, thresholds: Array, cuts: Array, label: int | None = None) -> Tally:
        """With the sliders on view at these thresholds, which have all labels on their last axis, or only `label`."""
        labels = np.arange(side.labels) if label is None else np.array([label])

        def counted(by_amount: bool) -> Counts:
            parts = []
            for line in self.lines:
                stays_at = side.cuts(self.rule.thresholds[line, level, labels], self.cuts[line, level, labels])
                there = np.where(self.staying[line, labels], stays_at, side.cuts(thresholds, cuts))
                parts.append(side.counts(line, there, label, by_amount))
            return sum(parts[1:], parts[0])

        counts, dataset = counted(by_amount=False), side.decisions.dataset
        by_amount = counted(by_amount=True) if self.prices and dataset.amounts is not None else counts
        cost = self.prices.cost(counts, by_amount, labels.tolist()) if self.prices else np.zeros(counts.tp.shape)
        rows = counts.total if dataset.has_negatives else np.full(counts.tp.shape, side.rows_by_slice[self.lines].sum())
        return Tally(counts, cost, rows)

    def parts(self, tally: Tally) -> Array:
        """What adds up over labels, on a new first axis: TP, FP, the cost, a 1 for the mean, and then each measure."""
        counts = tally.counts
        counted = (counts.support + counts.flagged > 0) | (not self.skips_absent_labels)
        return np.array(
            [counts.tp, counts.fp, tally.cost, counted, *(one.of(tally) * counted for one in self.measures)]
        )

    @cached_property
    def skips_absent_labels(self) -> bool:
        """Whether a macro average leaves out a label that is neither true nor flagged."""
        one_absent = Counts.of(np.array([1, 0]), np.zeros(2), np.array([1, 0]), 1)
        return not self.data.in_macro(one_absent).all()

    def following(self, side: int, level: int, own: Array) -> list[list[float]]:
        """At each global stop, `parts` summed over the labels that follow it."""
        key, stops = (side, level), self.stops[:, None]
        if key not in self._at_stops:
            self._at_stops[key] = self.parts(self.tally(self.sides[side], level, stops, self.data.scale.cuts(stops)))
        if self._following.get(key, (None,))[0] != own.tobytes():
            self._following[key] = own.tobytes(), (self._at_stops[key] @ ~own).T.round(9).tolist()
        return self._following[key][1]

    @cached_property
    def untuned(self) -> Array:
        """`parts` for all labels, with every slice at the default threshold."""
        at_default = Sliders.at_default(self.data).with_slices(self.rule.by, self.rule.slices)
        plain = Counter(self.sides, at_default, self.lines[0], self.measures, self.prices)
        tally = plain.tally(self.sides[0], 0, at_default.rule.thresholds[0, 0], at_default.cuts[0, 0])
        return np.asarray(self.parts(tally).sum(axis=-1))

    def dearest(self, label: int) -> float:
        """What fills a bar of cost: that of flagging nothing, for each row."""
        if self.prices is None:
            return 1.0
        nothing = np.array([np.inf])
        tally = self.tally(self.sides[0], 0, nothing, nothing, label)
        return abs(COST.of(tally).item()) or 1.0

    def outside_tokens(self, label: int, cuts: Array) -> Array | None:
        """What stands in for the true negatives of spans. It is known only for all rows at one cut."""
        if not isinstance(self.data, SpanDataset) or self.rule.slices:
            return None
        outside = self.data.outside_tokens[label]
        return np.asarray(outside.total - outside.above(cuts))

    def table(self, label: int) -> str:
        """As text, made once; the browser parses it only when that slider moves."""
        if label not in self._tables:
            self._tables[label] = json.dumps(self._table(label), separators=(",", ":"))
        return self._tables[label]

    def _table(self, label: int) -> dict[str, Any]:
        scale, levels = self.data.scale, level_table(self.data, label)
        steps = None if levels is None else np.unique(scale.stated(levels[1]))
        stops = (
            self._snapped(self.track.stops(self.data.ranking[label]))
            if steps is None
            else np.union1d(self.stops, steps)
        )
        cuts = scale.cuts(stops)
        table: dict[str, Any] = {"stops": stops.tolist(), "levels": []}
        for level in self.levels:
            tallies = (self.tally(side, level, stops[:, None], cuts[:, None], label) for side in self.sides)
            table["levels"].append([self._columns(tally) for tally in tallies])
            if (tokens := self.outside_tokens(label, cuts)) is not None:
                table["levels"][level][0]["tn"] = tokens.tolist()
        if steps is not None:
            table |= {"steps": steps.tolist(), "words": [flagged_levels(self.data, label, cut) for cut in cuts]}
        return table

    def _columns(self, tally: Tally) -> dict[str, list[float]]:
        columns = {"tp": tally.counts.tp, "fp": tally.counts.fp, **({"cost": tally.cost} if self.prices else {})}
        return {name: values[:, 0].tolist() for name, values in columns.items()}
