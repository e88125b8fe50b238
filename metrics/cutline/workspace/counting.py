"""Precomputes the counts at every slider position, so that the browser can follow a drag without the server.

Terms used here:
    stop: A threshold at which a slider's handle can rest.
    level: Which of a label's two thresholds is meant: the one that flags (`FLAG`), or the one for review (`REVIEW`).
    open file: The predictions on which the thresholds are set, as opposed to the optional test file.
    rows in view: The rows of the slice that the user chose, or else all rows.

For labels that are not on screen, only sums over the labels are sent. The data sent to the browser therefore grows with
neither the number of rows nor the number of labels.
"""

import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.data.decisions import Decisions
from cutline.data.score_levels import flagged_levels, level_table
from cutline.data.spans import SpanDataset
from cutline.errors import InputError, message_of
from cutline.measures.counts import Counts
from cutline.measures.curves import Track
from cutline.measures.ranking import LabelRanking, Ranking
from cutline.rule.rule import FLAG, OVERALL, Rule
from cutline.rule.scale import Scale
from cutline.workspace.displayed_metrics import COST, LabelCosts, MetricLayout
from cutline.workspace.sliders import Sliders
from cutline.workspace.state import WorkspaceState


class CountsAndCost(NamedTuple):
    """Each label's TP, FP, FN and TN, and the total cost of those outcomes. All arrays have shape (..., labels)."""

    counts: Counts
    cost: Array


@dataclass(frozen=True, eq=False)
class RankedFile:
    """The open file or the test file, with each slice's scores sorted once, so that counting at any cut is fast.

    The two files may order their labels differently. Counts are always returned in the open file's order.

    Attributes:
        decisions: Supplies the dataset, the position of each of its labels in the open file, and each row's slice. The
            thresholds in it are not used, so a `RankedFile` stays valid when a slider moves.
        open_scale: The scale of the open file's scores, which converts between thresholds and cuts.
        label_count: The number of labels in the open file.
    """

    decisions: Decisions
    open_scale: Scale
    label_count: int
    _rankings: dict[tuple[int, bool], Ranking] = field(default_factory=dict)

    @cached_property
    def indices(self) -> Array:
        """For each label of the open file, its index in this file, or -1 if this file lacks it. Shape (labels,)."""
        indices = np.full(self.label_count + 1, -1)  # The last entry takes the labels that the open file lacks.
        indices[self.decisions.places] = range(len(self.decisions.places))
        return indices[:-1]

    def decisions_at(self, rule: Rule) -> Decisions:
        """Return the decisions that `rule` makes on this file. `rule` has the open file's labels and units."""
        dataset = self.decisions.dataset
        return replace(self.decisions, rule=rule.for_labels(dataset.spec, self.decisions.places, dataset.default))

    def ranking(self, slice_index: int, by_amount: bool = False) -> Ranking:
        """Return the sorted scores of one slice's rows. The slice `OVERALL` has the rows that are in no named slice.

        With `by_amount`, each positive is also weighted by its amount, if the file has amounts.
        """
        dataset, slice_of_row = self.decisions.dataset, self.decisions.slice_of_row
        by_amount = by_amount and dataset.amounts is not None
        if slice_of_row is None:
            return dataset.ranking_by_amount if by_amount else dataset.ranking
        if (slice_index, by_amount) not in self._rankings:
            self._rankings[slice_index, by_amount] = dataset.rank(np.asarray(slice_of_row == slice_index), by_amount)
        return self._rankings[slice_index, by_amount]

    @cached_property
    def rows_by_slice(self) -> Array:
        """The weighted number of rows in each slice."""
        dataset, slice_of_row = self.decisions.dataset, self.decisions.slice_of_row
        if slice_of_row is None:
            return np.array([dataset.rows if dataset.weights is None else dataset.weights.sum()])
        return np.bincount(slice_of_row, dataset.weights, len(self.decisions.rule.thresholds))

    def cuts(self, thresholds: Array, open_cuts: Array) -> Array:
        """Return the cuts of `thresholds` in this file's units, given their cuts in the open file's units."""
        scale = self.decisions.dataset.scale
        return open_cuts if scale.units == self.open_scale.units else scale.cuts(thresholds)

    def counts(self, slice_index: int, cuts: Array, label: int | None, by_amount: bool = False) -> Counts:
        """Return the counts of one slice's rows at `cuts`, in the same shape as `cuts`.

        `cuts` has shape (..., labels) if `label` is None, and shape (..., 1) for a single `label`. A label that this
        file lacks gets counts of 0. `by_amount` is as for `ranking`.
        """
        ranking = self.ranking(slice_index, by_amount)
        indices = self.indices if label is None else self.indices[[label]]
        if label is None:
            counts = ranking.counts(cuts[..., self.decisions.places])[..., indices]
        else:
            counts = ranking[int(indices[0])].counts(cuts)
        return Counts(*(count * (indices >= 0) for count in counts))


def ranked_files(state: WorkspaceState) -> tuple[list[RankedFile], str | None]:
    """Return the files to count, and an error message or None.

    The list has the open file, followed by the test file if there is a usable one. The message says why a test file
    cannot be used.
    """
    decisions, cause = [state.decisions], None
    if state.study.test:
        try:
            on_test = state.study.on_test(state.decisions)
            if state.data.amounts is not None and on_test.dataset.amounts is None:
                raise InputError("the test file: it lacks the amounts at stake, so its costs would not be comparable.")
            decisions.append(on_test)
        except InputError as error:
            cause = message_of(error)
    return [RankedFile(each, state.data.scale, len(state.data.names)) for each in decisions], cause


class SliderCounter:
    """Computes the counts of the rows in view, for any position of the sliders.

    The user views either one slice or all rows. With all rows in view, the sliders move the overall thresholds, and a
    slice that has a custom threshold keeps that threshold.

    Attributes:
        slices: The indices of the slices whose rows are in view.
        unmoved: A mask of shape (slices, labels). It is True for the cuts that the sliders on screen do not move.
        global_stops: The thresholds at which the global slider can stop.
        keeps_present_stops: Whether the present thresholds are stops too. A host that can count only at the stops
            needs this, so that a slider can return to where it was.
    """

    def __init__(
        self,
        files: list[RankedFile],
        state: WorkspaceState,
        slice_index: int,
        layout: MetricLayout,
        keeps_present_stops: bool = False,
    ) -> None:
        self.files, self.metrics, self.costs = files, layout.metrics, LabelCosts.of(state.settings)
        sliders = state.sliders
        self.data, self.rule, self.cuts = sliders.data, sliders.rule, sliders.cuts
        self.levels = range(len(sliders.global_thresholds))
        self.slices = [slice_index] if slice_index != OVERALL else list(range(len(sliders.custom)))
        self.unmoved = _unmoved_cuts(sliders, slice_index)
        self.track = Track.of(self.data.ranking)
        self.keeps_present_stops = keeps_present_stops
        present = sliders.global_thresholds if keeps_present_stops else np.zeros(0)
        self.global_stops = np.union1d(self._at_bin_edges(self.track.shared_stops), present)
        self._label_tables: dict[int, str] = {}
        self._terms_at_stops: dict[tuple[int, int], Array] = {}
        self._sums_at_stops: dict[tuple[int, int], tuple[bytes, list[list[float]]]] = {}

    @staticmethod
    def cache_key(sliders: Sliders, slice_index: int) -> tuple[object, ...]:
        """Return the parts of `sliders` that a counter depends on. A counter can be reused while they are unchanged."""
        unmoved = _unmoved_cuts(sliders, slice_index)
        return slice_index, sliders.cuts.shape, unmoved.tobytes(), sliders.cuts.swapaxes(1, 2)[unmoved].tobytes()

    def _at_bin_edges(self, thresholds: Array) -> Array:
        """Return `thresholds` moved to bin edges if the data is a summary, which has counts only at those edges.

        Duplicates are then removed. For other data, `thresholds` is returned unchanged.
        """
        scale = self.data.scale
        return thresholds if scale.edges is None else np.unique(scale.stated(scale.effective(scale.cuts(thresholds))))

    def count(
        self, file: RankedFile, level: int, thresholds: Array, cuts: Array, label: int | None = None
    ) -> CountsAndCost:
        """Return the counts and the cost that `file` would have if the sliders were moved to `thresholds`.

        `file` is the open file or the test file. Only the slices in view are counted, and a cut that is marked in
        `self.unmoved` keeps its current value. `level` is FLAG or REVIEW.

        `cuts` holds the same thresholds in the units of the open file's scores. Both have shape (..., labels). A last
        axis of length 1 applies to `label` if that is given, and otherwise to every label.
        """
        labels = np.arange(file.label_count) if label is None else np.array([label])

        def sum_over_slices(by_amount: bool) -> Counts:
            parts = []
            for index in self.slices:
                slice_cuts = file.cuts(self.rule.thresholds[index, level, labels], self.cuts[index, level, labels])
                used_cuts = np.where(self.unmoved[index, labels], slice_cuts, file.cuts(thresholds, cuts))
                parts.append(file.counts(index, used_cuts, label, by_amount))
            return sum(parts[1:], parts[0])

        counts, dataset = sum_over_slices(by_amount=False), file.decisions.dataset
        by_amount = sum_over_slices(by_amount=True) if self.costs and dataset.amounts is not None else counts
        cost = self.costs.total(counts, by_amount, labels.tolist()) if self.costs else np.zeros(counts.tp.shape)
        return CountsAndCost(dataset.with_rows_as_total(counts, file.rows_by_slice[self.slices].sum()), cost)

    def terms(self, counted: CountsAndCost) -> Array:
        """Return the per-label numbers that the browser needs, summed over the labels, to compute any average.

        The shape is (6 + metrics, ..., labels). Along the first axis are TP, FP, the cost, a 1 if the label is part of
        the macro average (or else 0), a 1 if it is part of it but flags nothing, a 1 if it is part of it and flags
        every row, and then each of `self.metrics`.
        """
        counts = counted.counts
        in_macro = (counts.support + counts.flagged > 0) | (not self.skips_absent_labels)
        values = (metric.values(*counted) * in_macro for metric in self.metrics)
        flags_nothing, flags_all = in_macro & (counts.flagged == 0), in_macro & (counts.fn + counts.tn == 0)
        return np.array([counts.tp, counts.fp, counted.cost, in_macro, flags_nothing, flags_all, *values])

    @cached_property
    def skips_absent_labels(self) -> bool:
        """Whether the macro average leaves out a label that has no positives and no flags."""
        with_an_absent_label = Counts.of(np.array([1, 0]), np.zeros(2), np.array([1, 0]), 1)
        return not self.data.in_macro(with_an_absent_label).all()

    def sums_at_global_stops(self, file_index: int, level: int, custom: Array) -> list[list[float]]:
        """Return `terms` at each stop of the global slider, summed over the labels that use the global threshold.

        `custom` is a mask of the other labels, of shape (labels,). The result has shape (stops, 6 + metrics).
        """
        key, stops = (file_index, level), self.global_stops[:, None]
        if key not in self._terms_at_stops:
            counted = self.count(self.files[file_index], level, stops, self.data.scale.cuts(stops))
            self._terms_at_stops[key] = self.terms(counted)
        if key not in self._sums_at_stops or self._sums_at_stops[key][0] != custom.tobytes():
            sums = self._terms_at_stops[key] @ ~custom
            self._sums_at_stops[key] = custom.tobytes(), sums.T.round(9).tolist()
        return self._sums_at_stops[key][1]

    def curve_subject(self, label: int, slice_index: int) -> tuple[LabelRanking, tuple[float, float]]:
        """Return the sorted scores behind a label's curves in one slice, and its ROC-AUC and average precision."""
        if slice_index == OVERALL:
            return self.data.curve_ranking[label], tuple(self.data.areas[:, label])
        ranking = self.files[0].ranking(slice_index)[label]
        return ranking, ranking.areas()

    def full_bar_cost(self, label: int) -> float:
        """Return the cost per row at which the label's cost bar is drawn full: the cost of flagging no row.

        The result is 1 if that cost is 0, or if the goal is not a cost.
        """
        if self.costs is None:
            return 1.0
        infinity = np.array([np.inf])
        return abs(COST.values(*self.count(self.files[0], FLAG, infinity, infinity, label)).item()) or 1.0

    def true_negative_tokens(self, label: int, cuts: Array) -> Array | None:
        """For span data, return the number of true negative tokens of `label` at each of `cuts`.

        Spans have no true negatives, so the page shows tokens instead: those that are outside every true entity and are
        not flagged. The result is None for other data, and if the rule has slices.
        """
        if not isinstance(self.data, SpanDataset) or self.rule.slices:
            return None
        outside = self.data.outside_tokens[label]
        return np.asarray(outside.total - outside.above(cuts))

    def label_table(self, label: int) -> str:
        """Return the label's counts at every stop of its slider, as JSON text.

        It is sent as text so that the browser need not parse it until the user drags this slider.
        """
        if label not in self._label_tables:
            self._label_tables[label] = json.dumps(self._label_table(label), separators=(",", ":"))
        return self._label_tables[label]

    def _label_table(self, label: int) -> dict[str, Any]:
        """Return the content of `label_table`: the "stops", and under "levels" the counts for each level and file.

        If the scores take only a few values, such as ratings, there are two more keys. "steps" has the thresholds that
        separate those values, and "words" describes each stop, such as "6 or more".
        """
        scale, score_levels = self.data.scale, level_table(self.data, label)
        table: dict[str, Any] = {}
        present = self.rule.thresholds[..., label].ravel() if self.keeps_present_stops else np.zeros(0)
        stops = np.union1d(self.global_stops, present)
        if score_levels is None:
            stops = np.union1d(stops, self._at_bin_edges(self.track.stops(self.data.ranking[label])))
        else:  # The scores take only a few values, so the slider steps from one to the next.
            steps = np.unique(scale.stated(score_levels[1]))
            stops = np.union1d(stops, steps)
            words = [flagged_levels(self.data, label, cut) for cut in scale.cuts(stops)]
            table = {"steps": steps.tolist(), "words": words}
        levels = [self._counts_at_stops(label, level, stops) for level in self.levels]
        return table | {"stops": stops.tolist(), "levels": levels}

    def _counts_at_stops(self, label: int, level: int, stops: Array) -> list[dict[str, list[float]]]:
        """Return one dictionary for each file, with the label's counts at each of `stops`.

        The keys are "tp" and "fp", with "cost" for a cost goal, and "tn" if `true_negative_tokens` gives a count.
        """
        cuts, by_file = self.data.scale.cuts(stops), []
        for file in self.files:
            counts, cost = self.count(file, level, stops[:, None], cuts[:, None], label)
            columns = {"tp": counts.tp, "fp": counts.fp} | ({"cost": cost} if self.costs else {})
            by_file.append({name: values[:, 0].tolist() for name, values in columns.items()})
        if (tokens := self.true_negative_tokens(label, cuts)) is not None:
            by_file[0]["tn"] = tokens.tolist()
        return by_file


def _unmoved_cuts(sliders: Sliders, slice_index: int) -> Array:
    """Return a mask of the cuts that stay fixed while the sliders of `slice_index` move. Shape (slices, labels).

    With all rows in view, these are the custom cuts of the named slices. With one slice in view, there are none.
    """
    is_named_slice = np.arange(len(sliders.custom)) != OVERALL
    return np.asarray(sliders.custom & is_named_slice[:, None] & (slice_index == OVERALL))
