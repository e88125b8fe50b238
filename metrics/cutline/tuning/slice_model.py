"""The robust method for slices: how each slice shifts a label's log-odds of being true.

It starts from the `PooledModel` of all rows, and adds two things:

- A *shift* for each slice and label. It is the slice's mean shift over all labels, plus a part of the label's own.
- Two *tilts* for each label. Slices that differ flatten the label's overall curve, and the tilts steepen it again.

All of these have Gaussian priors around 0, whose widths are fitted too. So a small slice stays near the overall
threshold, and a column that says nothing changes nothing. Every slice is then cut at the same break-even odds, unless
its own rows clearly contradict that cut. docs/tuning.md has the equations.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.slicing import Slicing
from cutline.measures.counts import Counts, ratio
from cutline.parallel import parallel_map
from cutline.rule.scale import logit, sigmoid
from cutline.tuning.bins import ScoreBins, at_steps, cumulative, nearest_among
from cutline.tuning.pooled_model import LONGEST_STEP, PooledModel

COARSE_BINS = 48  # a shift is one number, so it needs far fewer bins than a label's own curve
ROUNDS = 10  # each has one Newton step and one update of the priors' widths
FIRST_WIDTH, LEAST_WIDTH = 1.0, 0.01  # of the priors, in log-odds
TILT_WIDTH = 0.25  # of the tilts' prior, as a share of the shifts' width
CONTRADICTED = 3.0  # standard errors; more than for a label, since every slice of every label is tested
AGREED = 0.5  # standard errors; where the model is contradicted, the cut comes this near to the slice's own best
BREAK_EVEN_ROUNDS = 3  # the break-even odds converge as fast as Dinkelbach's iteration does
LEAST_RISE = 1e-6  # of a curve from bin to bin, so that it can be inverted
LEAST_PROBABILITY = 1e-12

# A function from all labels' counts to the slopes of their objective, as `bins.slopes` gives them.
Slopes = Callable[[Counts], tuple[Array, Array]]


@dataclass(frozen=True, eq=False)
class SlicedCells:
    """Counts the positives and negatives in each slice and coarse bin. The bins of all rows also serve every fold."""

    dataset: Dataset
    slicing: Slicing
    _totals: dict[bool, Array] = field(default_factory=dict, init=False)

    @cached_property
    def bins(self) -> ScoreBins:
        return ScoreBins.of(self.dataset.ranking, COARSE_BINS)

    @cached_property
    def _codes(self) -> list[tuple[Array, Array]]:
        """For each label, the code and the row of each of its cells.

        A code is 3 x the bin, plus 0 for unknown truth, 1 for a negative or 2 for a positive. One extra bin at the end
        holds the cells that no cut flags.
        """

        def of_label(label: int) -> tuple[Array, Array]:
            cells, lowest = self.dataset.cells(label), self.bins.lowest[:0:-1, label]
            bin_of_cell = len(lowest) - lowest.astype(cells.scores.dtype).searchsorted(cells.scores, side="right")
            return (3 * bin_of_cell + cells.truth + 1).astype(np.uint8), cells.rows

        labels = len(self.dataset.names)
        return parallel_map(of_label, range(labels), self.dataset.rows * labels)

    def _tally(self, mask: Array | None, by_amount: bool) -> Array:
        dataset, codes_per_slice = self.dataset, 3 * len(self.bins.lowest)
        size = (len(self.slicing.names) + 1) * codes_per_slice
        offset_of_row = self.slicing.of_row * codes_per_slice
        masked_rows = None if mask is None else np.flatnonzero(mask)

        def of_label(label: int) -> Array:
            codes, rows = self._codes[label]
            if mask is not None:
                taken = masked_rows if rows is dataset.every_row else np.flatnonzero(mask[rows])
                codes, rows = codes[taken], rows[taken]
            weights = None if dataset.weights is None else dataset.weights[rows]
            if by_amount and dataset.amounts is not None:
                weights = np.where(codes % 3 == 2, dataset.amounts[rows], 1) * (1 if weights is None else weights)
            totals = np.bincount(offset_of_row[rows] + codes, weights, size)
            return totals.reshape(-1, codes_per_slice // 3, 3)[..., 1:]

        table = np.stack(parallel_map(of_label, range(len(dataset.names)), dataset.rows * len(dataset.names)), axis=-1)
        return table.transpose(2, 1, 0, 3).astype(np.float64, order="C")

    def table(self, mask: Array | None, by_amount: bool) -> Array:
        """Return the weight of the rows under `mask`, as 2 (negatives, positives) x bins x slices x labels."""
        if by_amount not in self._totals:
            self._totals[by_amount] = self._tally(None, by_amount)
        left_out = 0 if mask is None else self._tally(~mask, by_amount)  # a fold leaves out fewer rows than it keeps
        table = np.maximum(self._totals[by_amount] - left_out, 0)
        table[0] *= 1 if self.dataset.negative_factors is None else self.dataset.negative_factors
        return np.asarray(table)


@dataclass(frozen=True, eq=False)
class SliceModel:
    """Finds a cut for each slice and label.

    Attributes:
        model: The model of all slices together.
        coarse: The bins of `table`.
        table: `SlicedCells.table` for the rows that `model` was fitted to.
        overall: Each label's best cut for all slices together.
    """

    model: PooledModel
    coarse: ScoreBins
    table: Array
    overall: Array

    def cuts(self, slopes: Slopes) -> Array:
        """Return the best cuts, slices x labels, for an objective with these `slopes`.

        A slice with no shift gets the overall cut, unless slicing changes the objective's break-even odds.
        """
        model = self.model
        fine = np.array([model.log_odds, model.scores])
        at_overall_cut = np.array([self._at_overall_cuts(values) for values in fine])[:, None]
        log_odds = logit(self._coarsened(sigmoid(model.log_odds)).clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY))
        features = np.array([log_odds, self._coarsened(model.scores)]) - at_overall_cut
        shifts, tilts = _fit(log_odds, features, self._positives, self._sizes)
        sliced_log_odds = (log_odds + (features * tilts[:, None]).sum(axis=0))[:, None] + shifts

        start = at_overall_cut[0, 0]
        break_even, expected = self._break_even(sliced_log_odds, start, slopes)
        unsliced_break_even, _ = self._break_even(log_odds[:, None], start, slopes)
        curves = ((fine - at_overall_cut) * tilts[:, None]).sum(axis=0) + fine[0] - start
        cuts = self._crossings(curves, break_even - unsliced_break_even - shifts)
        return self._corrected_by_the_rows(cuts, expected, slopes)

    @cached_property
    def _positives(self) -> Array:
        return np.asarray(self.table[1, :-1] / self.model.bins.positive_weight)

    @cached_property
    def _sizes(self) -> Array:
        return np.asarray(self._positives + self.table[0, :-1] / self.model.bins.negative_weight)

    def _coarsened(self, values: Array) -> Array:
        """Average values of the model's bins (bins x labels) over each coarse bin."""
        fine_sizes, edges = self.model.bins.sizes, cumulative(self._sizes.sum(axis=1))
        by_label = zip(edges.T, cumulative(fine_sizes).T, cumulative(fine_sizes * values).T, strict=True)
        sums = [np.interp(coarse_edges, fine_edges, fine_sums) for coarse_edges, fine_edges, fine_sums in by_label]
        return ratio(np.diff(sums).T, np.diff(edges, axis=0))

    @cached_property
    def _anchors(self) -> Array:
        """The overall cuts in log-odds, clipped to the range of the bins."""
        bins = self.model.bins
        lowest = bins.centres[np.maximum(bins.lengths - 1, 0), np.arange(len(self.overall))]
        return np.asarray(bins.ranking.scale.to_log_odds(self.overall).clip(lowest, bins.centres[0]))

    def _at_overall_cuts(self, values: Array) -> Array:
        """Interpolate values of the model's bins (bins x labels) at each label's overall cut."""
        bins = self.model.bins
        by_label = zip(self._anchors, bins.centres.T, values.T, np.maximum(bins.lengths, 1), strict=True)
        return np.array([np.interp(-anchor, -centres[:end], curve[:end]) for anchor, centres, curve, end in by_label])

    def _break_even(self, log_odds: Array, start: Array, slopes: Slopes) -> tuple[Array, Counts]:
        """Find each label's log-odds above which flagging helps the objective, by iterating from `start`.

        `log_odds` is bins x slices x labels. Returns those odds, and the counts of all slices that are expected there.
        """
        bins, never_flagged = self.model.bins, self.table[:, -1].sum(axis=1)
        positives = self._sizes * sigmoid(log_odds)
        negatives = self._sizes - positives
        all_positives = positives.sum(axis=(0, 1)) * bins.positive_weight + never_flagged[1]
        all_negatives = negatives.sum(axis=(0, 1)) * bins.negative_weight + never_flagged[0]
        break_even = start
        for _ in range(BREAK_EVEN_ROUNDS):
            flagged = log_odds > break_even
            tp = (positives * flagged).sum(axis=(0, 1)) * bins.positive_weight
            fp = (negatives * flagged).sum(axis=(0, 1)) * bins.negative_weight
            counts = Counts.of(tp, fp, all_positives, all_negatives)
            gain, loss = slopes(counts)
            break_even = np.where((gain > 0) & (loss > 0), self.model.break_even(gain, loss), break_even)
        return break_even, counts

    def _crossings(self, curves: Array, targets: Array) -> Array:
        """Walk away from each overall cut until the label's curve reaches a slice's target, and return those cuts.

        `curves` is bins x labels, and is 0 at the overall cuts. `targets` and the result are slices x labels.
        """
        bins, scale = self.model.bins, self.model.bins.ranking.scale
        cuts = np.tile(self.overall, (len(targets), 1))
        for label in np.flatnonzero(bins.lengths > 1).tolist():
            centres, curve = (part[: bins.lengths[label], label][::-1] for part in (bins.centres, curves))
            anchor, target, overall = self._anchors[label], targets[:, label], self.overall[label]
            under, over = centres < anchor, centres > anchor
            lower_part = np.minimum.accumulate(np.minimum(curve[under][::-1], 0))[::-1]
            rising = np.concatenate([lower_part, [0], np.maximum.accumulate(np.maximum(curve[over], 0))])
            rising += LEAST_RISE * (np.arange(len(rising)) - len(lower_part))
            knots = np.concatenate([centres[under], [anchor], centres[over]])
            moved = scale.from_log_odds(np.interp(target, rising, knots))
            moved = np.where(target > rising[-1], bins.below[0, label], moved)  # no observed score is worth flagging
            cuts[:, label] = np.where(target > 0, np.maximum(moved, overall), np.minimum(moved, overall))
        return cuts

    def _corrected_by_the_rows(self, cuts: Array, expected: Counts, slopes: Slopes) -> Array:
        """Move each cut that its slice's own rows clearly contradict to near the best cut on those rows."""
        fp, tp = (cumulative(side[:-1]) for side in self.table)
        counts = Counts.of(tp, fp, self.table[1].sum(axis=0), self.table[0].sum(axis=0))
        steps = (self.coarse.lowest[1:, None] > cuts).sum(axis=0)
        is_contradicted, moved = self._contradictions(counts, steps, *slopes(expected))
        if (failed := is_contradicted.any(axis=0)).any():  # then the slopes at the expected counts are doubtful too
            observed = at_steps(counts, moved).sum(axis=0)
            trusted = Counts(*np.where(failed, list(observed), list(expected)))
            is_contradicted, moved = self._contradictions(counts, steps, *slopes(trusted))
        for number, label in zip(*np.nonzero(is_contradicted), strict=True):
            cuts[number, label] = self.coarse.cut_at(label, min(moved[number, label], self.coarse.lengths[label]))
        return cuts

    def _contradictions(self, counts: Counts, steps: Array, gain: Array, loss: Array) -> tuple[Array, Array]:
        """Return a mask of the `steps` (slices x labels) that `counts` contradict, and the steps with those moved."""
        behind = self.model.bins.standard_errors_behind(counts, lambda step: gain * step.tp - loss * step.fp)
        either_side = np.array([steps, np.minimum(steps + 1, len(behind) - 1)])  # a cut lies between two steps
        is_contradicted = np.take_along_axis(behind, either_side, axis=0).min(axis=0) > CONTRADICTED
        moved = steps.copy()
        moved[is_contradicted] = nearest_among(behind[:, is_contradicted] <= AGREED, steps[is_contradicted])
        return is_contradicted, moved


def _fit(log_odds: Array, features: Array, positives: Array, sizes: Array) -> tuple[Array, Array]:
    """Fit the shifts (slices x labels), and the tilts (2 x labels) that multiply `features` (2 x bins x labels).

    `log_odds` is bins x labels; `positives` and `sizes` are bins x slices x labels. The priors' variances follow
    MacKay's fixed-point update, and fall to almost nothing where the slices do not differ.
    """
    shifts, tilts = np.zeros(positives.shape[1:]), np.zeros(features[:, 0].shape)
    slice_means = np.zeros((positives.shape[1], 1))
    label_variance = slice_variance = FIRST_WIDTH**2
    for _ in range(ROUNDS):
        probability = sigmoid((log_odds + (features * tilts[:, None]).sum(axis=0))[:, None] + shifts)
        expected = sizes * probability
        residual, variance = positives - expected, expected * (1 - probability)
        prior_gradient = (shifts - slice_means) / label_variance
        precisions = 1 / label_variance, 1 / (TILT_WIDTH**2 * (label_variance + slice_variance))
        shift_step, tilt_step = _newton_step(features, residual, variance, tilts, prior_gradient, precisions)
        shifts, tilts = shifts + shift_step, tilts + tilt_step

        # What each label, and then all labels, say about a slice's mean, with the labels' own parts integrated out.
        information = variance.sum(axis=0)
        from_label = information / (1 + label_variance * information)
        from_all = from_label.sum(axis=1, keepdims=True)
        mean_precision = from_all + 1 / slice_variance
        mean_gradient = ((shifts - slice_means) / label_variance).sum(axis=1, keepdims=True)
        new_means = (mean_gradient + from_all * slice_means) / mean_precision
        shifts, slice_means = shifts + (new_means - slice_means) / (1 + label_variance * information), new_means

        label_variance = _variance(shifts - slice_means, label_variance * from_label.sum())
        slice_variance = _variance(slice_means, (from_all / mean_precision).sum())
    return shifts, tilts


def _variance(values: Array, degrees_of_freedom: float) -> float:
    return max(float(ratio((values**2).sum(), degrees_of_freedom)), LEAST_WIDTH**2)


def _newton_step(
    features: Array, residual: Array, variance: Array, tilts: Array, prior_gradient: Array, precisions: Sequence[float]
) -> tuple[Array, Array]:
    """Return a Newton step for the shifts and the tilts. The shifts' curvature is diagonal, so they are eliminated."""
    shift_precision, tilt_precision = precisions
    gradient, curvature = residual.sum(axis=0) - prior_gradient, variance.sum(axis=0) + shift_precision
    coupling = np.einsum("ibl,bsl->isl", features, variance)
    normal = np.einsum("ibl,jbl,bl->lij", features, features, variance.sum(axis=1))
    normal += tilt_precision * np.eye(len(features))
    normal -= np.einsum("isl,jsl->lij", coupling, coupling / curvature)
    tilt_gradient = (features * residual.sum(axis=1)).sum(axis=1) - tilt_precision * tilts
    right_side = tilt_gradient - (coupling * gradient / curvature).sum(axis=1)
    tilt_step = np.linalg.solve(normal, right_side.T[..., None])[..., 0].T
    shift_step = (gradient - (coupling * tilt_step[:, None]).sum(axis=0)) / curvature
    longest = LONGEST_STEP / 2
    return shift_step.clip(-longest, longest), tilt_step / np.maximum(1, abs(tilt_step).max(axis=0) * longest)
