"""The robust method for slices: a model of how each slice changes the probability that a score is a positive.

The `PooledModel` of all rows gives each label a calibration curve, which maps a score to the log-odds of being
positive. This module adds two kinds of parameter to that curve:

- A *shift* (an intercept) for each slice and label. It is the sum of a part that all labels share in the slice, and a
  part for the one label.
- Two *slope corrections* for each label, which multiply the pooled log-odds and the score. Mixing slices that differ
  makes the pooled curve flatter than the curve within a slice, and the corrections undo this.

All parameters have Gaussian priors with mean 0, whose variances are fitted too. So a small slice stays near the overall
threshold, and slicing by an uninformative column changes nothing.

Every slice is then cut where its curve reaches the label's *break-even* log-odds, at which flagging one more row
neither helps nor hurts the objective. A cut is moved only if the slice's own rows clearly contradict it.

Two sets of bins are used: the *fine* bins of the `PooledModel`, and the fewer *coarse* bins in which each slice's rows
are counted. `bins` defines *step* and *slopes*, and docs/tuning.md has the equations.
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
ROUNDS = 10  # each round of the fit takes one Newton step, and then updates the priors' variances
FIRST_WIDTH, LEAST_WIDTH = 1.0, 0.01  # the first and the smallest standard deviation of the shifts' priors, in log-odds
CORRECTION_WIDTH = 0.25  # the standard deviation of the slope corrections' prior, relative to that of the shifts
# A slice's rows contradict a cut that is this many standard errors worse than their best cut. The limit is higher than
# `bins.NEAR_BEST`, because every slice of every label is tested.
CONTRADICTED = 3.0
AGREED = 0.5  # a contradicted cut moves until it is within this many standard errors of the slice's best cut
BREAK_EVEN_ROUNDS = 3  # iterations that find the break-even log-odds, which converge quickly
LEAST_RISE = 1e-6  # a curve is made to rise by at least this much from bin to bin, so that it can be inverted
LEAST_PROBABILITY = 1e-12

# Takes all labels' counts, and returns each label's gain from a true positive and loss from a false positive.
Slopes = Callable[[Counts], tuple[Array, Array]]


@dataclass(frozen=True, eq=False)
class SlicedCells:
    """Counts the positives and the negatives in each combination of coarse bin, slice and label.

    A *cell* is one row's score and truth for one label. The bins are computed once from all rows, and every
    cross-validation fold reuses them.
    """

    dataset: Dataset
    slicing: Slicing
    _totals: dict[bool, Array] = field(default_factory=dict, init=False)

    @cached_property
    def bins(self) -> ScoreBins:
        """The coarse bins of each label's scores."""
        return ScoreBins.of(self.dataset.ranking, COARSE_BINS)

    @cached_property
    def _codes(self) -> list[tuple[Array, Array]]:
        """For each label, two arrays with one entry per cell: a code for the cell's bin and truth, and the cell's row.

        The code is 3 x the bin's index, plus 0 for unknown truth, 1 for a negative or 2 for a positive. One `bincount`
        can then count all of them. An extra bin at the end holds the cells that no cut flags.
        """

        def of_label(label: int) -> tuple[Array, Array]:
            cells, lowest = self.dataset.cells(label), self.bins.lowest[:0:-1, label]
            bin_of_cell = len(lowest) - lowest.astype(cells.scores.dtype).searchsorted(cells.scores, side="right")
            return (3 * bin_of_cell + cells.truth + 1).astype(np.uint8), cells.rows

        labels = len(self.dataset.names)
        return parallel_map(of_label, range(labels), self.dataset.rows * labels)

    def _tally(self, mask: Array | None, by_amount: bool) -> Array:
        """Count the rows that `mask` selects, in the shape of `table`, without reweighting to a prevalence."""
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
        """Return the total weight of the rows, as 2 (negatives, positives) x coarse bins x slices x labels.

        `mask` selects the rows, and None selects all. With `by_amount`, each positive is also weighted by its amount.
        The last bin holds the cells that no cut flags.
        """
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
        model: The pooled model, which was fitted without regard to slices.
        coarse: The coarse bins, in which `table` is counted.
        table: The negatives and positives in each bin, slice and label (`SlicedCells.table`), on the rows of `model`.
        overall: Each label's best cut for all slices together.
    """

    model: PooledModel
    coarse: ScoreBins
    table: Array
    overall: Array

    def cuts(self, slopes: Slopes) -> Array:
        """Fit the shifts and the slope corrections, and return the best cuts, slices x labels.

        `slopes` describes the objective: it gives the gain from a true positive and the loss from a false positive. A
        slice whose shift is 0 gets the overall cut, unless slicing changes the break-even log-odds.
        """
        model = self.model
        fine = np.array([model.log_odds, model.scores])
        at_overall_cut = np.array([self._at_overall_cuts(values) for values in fine])[:, None]
        log_odds = logit(self._coarsened(sigmoid(model.log_odds)).clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY))
        features = np.array([log_odds, self._coarsened(model.scores)]) - at_overall_cut
        shifts, corrections = _fit(log_odds, features, self._positives, self._sizes)
        sliced_log_odds = (log_odds + (features * corrections[:, None]).sum(axis=0))[:, None] + shifts

        start = at_overall_cut[0, 0]
        break_even, expected = self._break_even(sliced_log_odds, start, slopes)
        unsliced_break_even, _ = self._break_even(log_odds[:, None], start, slopes)
        curves = ((fine - at_overall_cut) * corrections[:, None]).sum(axis=0) + fine[0] - start
        cuts = self._crossings(curves, break_even - unsliced_break_even - shifts)
        return self._corrected_by_the_rows(cuts, expected, slopes)

    @cached_property
    def _positives(self) -> Array:
        """The number of positives, coarse bins x slices x labels. A positive of the mean weight counts as 1."""
        return np.asarray(self.table[1, :-1] / self.model.bins.positive_weight)

    @cached_property
    def _sizes(self) -> Array:
        """The number of rows, coarse bins x slices x labels. A row with the mean weight of its class counts as 1."""
        return np.asarray(self._positives + self.table[0, :-1] / self.model.bins.negative_weight)

    def _coarsened(self, values: Array) -> Array:
        """Average `values` (fine bins x labels) over the rows of each coarse bin, giving coarse bins x labels."""
        fine_sizes, edges = self.model.bins.sizes, cumulative(self._sizes.sum(axis=1))
        by_label = zip(edges.T, cumulative(fine_sizes).T, cumulative(fine_sizes * values).T, strict=True)
        sums = [np.interp(coarse_edges, fine_edges, fine_sums) for coarse_edges, fine_edges, fine_sums in by_label]
        return ratio(np.diff(sums).T, np.diff(edges, axis=0))

    @cached_property
    def _overall_log_odds(self) -> Array:
        """Each label's overall cut on the log-odds scale of the scores, clipped to the range of the fine bins."""
        bins = self.model.bins
        lowest = bins.centres[np.maximum(bins.lengths - 1, 0), np.arange(len(self.overall))]
        return np.asarray(bins.ranking.scale.to_log_odds(self.overall).clip(lowest, bins.centres[0]))

    def _at_overall_cuts(self, values: Array) -> Array:
        """Interpolate `values` (fine bins x labels) at the overall cuts, giving one value for each label."""
        bins = self.model.bins
        by_label = zip(self._overall_log_odds, bins.centres.T, values.T, np.maximum(bins.lengths, 1), strict=True)
        return np.array([np.interp(-anchor, -centres[:end], curve[:end]) for anchor, centres, curve, end in by_label])

    def _break_even(self, log_odds: Array, start: Array, slopes: Slopes) -> tuple[Array, Counts]:
        """Find each label's break-even log-odds, above which flagging a row improves the objective.

        The break-even point depends on the counts, and the counts depend on what is flagged. So the two are computed in
        turn, beginning with the log-odds `start`. `log_odds` is coarse bins x slices x labels.

        Returns each label's break-even log-odds, and the counts that the model expects there, summed over the slices.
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
        """Return the cuts, slices x labels, at which each label's calibration curve reaches each slice's target.

        `curves` (fine bins x labels) and `targets` (slices x labels) are log-odds, relative to the value at the overall
        cut. So a positive target raises the cut, and a negative target lowers it. If a curve reaches a target more than
        once, the crossing that is nearest to the overall cut is used.
        """
        bins, scale = self.model.bins, self.model.bins.ranking.scale
        cuts = np.tile(self.overall, (len(targets), 1))
        for label in np.flatnonzero(bins.lengths > 1).tolist():
            centres, curve = (part[: bins.lengths[label], label][::-1] for part in (bins.centres, curves))
            anchor, target, overall = self._overall_log_odds[label], targets[:, label], self.overall[label]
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
        """Check the model's `cuts` (slices x labels) against each slice's observed counts, and correct them in place.

        A cut that is clearly worse than the best cut on the slice's rows moves close to that best cut. `expected` holds
        each label's counts according to the model, at which the objective's slopes are computed.
        """
        fp, tp = (cumulative(by_bin[:-1]) for by_bin in self.table)
        counts = Counts.of(tp, fp, self.table[1].sum(axis=0), self.table[0].sum(axis=0))
        steps = (self.coarse.lowest[1:, None] > cuts).sum(axis=0)
        is_contradicted, moved = self._contradictions(counts, steps, *slopes(expected))
        if (failed := is_contradicted.any(axis=0)).any():  # the model is wrong for these labels, so use observed counts
            observed = at_steps(counts, moved).sum(axis=0)
            trusted = Counts(*np.where(failed, list(observed), list(expected)))
            is_contradicted, moved = self._contradictions(counts, steps, *slopes(trusted))
        for number, label in zip(*np.nonzero(is_contradicted), strict=True):
            cuts[number, label] = self.coarse.cut_at(label, min(moved[number, label], self.coarse.lengths[label]))
        return cuts

    def _contradictions(self, counts: Counts, steps: Array, gain: Array, loss: Array) -> tuple[Array, Array]:
        """Find the cuts that are clearly worse than the best cut on their slice's rows.

        `counts` holds the observed counts, steps x slices x labels, and `steps` (slices x labels) locates the cuts in
        it. Cuts are compared by `gain` x TP - `loss` x FP. Returns a mask of the contradicted cuts, and a copy of
        `steps` in which each of them has moved to the nearest step that is almost as good as the best.
        """
        behind = self.model.bins.standard_errors_behind(counts, lambda step: gain * step.tp - loss * step.fp)
        neighbours = np.array([steps, np.minimum(steps + 1, len(behind) - 1)])  # a cut lies between two steps
        is_contradicted = np.take_along_axis(behind, neighbours, axis=0).min(axis=0) > CONTRADICTED
        moved = steps.copy()
        moved[is_contradicted] = nearest_among(behind[:, is_contradicted] <= AGREED, steps[is_contradicted])
        return is_contradicted, moved


def _fit(log_odds: Array, features: Array, positives: Array, sizes: Array) -> tuple[Array, Array]:
    """Fit the logistic model, and return the shifts (slices x labels) and the slope corrections (2 x labels).

    The priors' variances follow MacKay's fixed-point update, and fall to almost 0 if the slices do not differ.

    Args:
        log_odds: Coarse bins x labels. The pooled model's log-odds, to which the fitted terms are added.
        features: 2 x coarse bins x labels. The values that the slope corrections multiply.
        positives, sizes: Coarse bins x slices x labels. The number of positives, and the number of rows.
    """
    shifts, corrections = np.zeros(positives.shape[1:]), np.zeros(features[:, 0].shape)
    slice_means = np.zeros((positives.shape[1], 1))
    label_variance = slice_variance = FIRST_WIDTH**2
    for _ in range(ROUNDS):
        probability = sigmoid((log_odds + (features * corrections[:, None]).sum(axis=0))[:, None] + shifts)
        expected = sizes * probability
        residual, variance = positives - expected, expected * (1 - probability)
        prior_gradient = (shifts - slice_means) / label_variance
        precisions = 1 / label_variance, 1 / (CORRECTION_WIDTH**2 * (label_variance + slice_variance))
        shift_step, correction_step = _newton_step(
            features, residual, variance, corrections, prior_gradient, precisions
        )
        shifts, corrections = shifts + shift_step, corrections + correction_step

        # Update the part of the shift that a slice's labels share, with each label's own part integrated out.
        # `from_label` and `from_all` are the precision (inverse variance) that one label and all labels contribute.
        information = variance.sum(axis=0)
        from_label = information / (1 + label_variance * information)
        from_all = from_label.sum(axis=1, keepdims=True)
        mean_precision = from_all + 1 / slice_variance
        mean_gradient = ((shifts - slice_means) / label_variance).sum(axis=1, keepdims=True)
        new_means = (mean_gradient + from_all * slice_means) / mean_precision
        shifts, slice_means = shifts + (new_means - slice_means) / (1 + label_variance * information), new_means

        label_variance = _variance(shifts - slice_means, label_variance * from_label.sum())
        slice_variance = _variance(slice_means, (from_all / mean_precision).sum())
    return shifts, corrections


def _variance(values: Array, degrees_of_freedom: float) -> float:
    """Estimate a prior's variance from the fitted `values` and their effective number, with a small lower limit."""
    return max(float(ratio((values**2).sum(), degrees_of_freedom)), LEAST_WIDTH**2)


def _newton_step(
    features: Array,
    residual: Array,
    variance: Array,
    corrections: Array,
    prior_gradient: Array,
    precisions: Sequence[float],
) -> tuple[Array, Array]:
    """Return the changes that one Newton update makes to the shifts and to the slope corrections.

    The Hessian of the shifts is diagonal. So they are eliminated first (a Schur complement), which leaves a 2 x 2
    system for each label. Both changes are capped, to prevent overshooting.

    Args:
        features, corrections: As in `_fit`.
        residual: Coarse bins x slices x labels. The observed number of positives minus the expected number.
        variance: The binomial variance of that number, in the same shape.
        prior_gradient: Slices x labels. The gradient of the shifts' negative log prior.
        precisions: The inverse variance of the shifts' prior, and that of the slope corrections' prior.
    """
    shift_precision, correction_precision = precisions
    gradient, curvature = residual.sum(axis=0) - prior_gradient, variance.sum(axis=0) + shift_precision
    coupling = np.einsum("ibl,bsl->isl", features, variance)
    normal = np.einsum("ibl,jbl,bl->lij", features, features, variance.sum(axis=1))
    normal += correction_precision * np.eye(len(features))
    normal -= np.einsum("isl,jsl->lij", coupling, coupling / curvature)
    correction_gradient = (features * residual.sum(axis=1)).sum(axis=1) - correction_precision * corrections
    right_hand_side = correction_gradient - (coupling * gradient / curvature).sum(axis=1)
    correction_step = np.linalg.solve(normal, right_hand_side.T[..., None])[..., 0].T
    shift_step = (gradient - (coupling * correction_step[:, None]).sum(axis=0)) / curvature
    longest = LONGEST_STEP / 2
    return shift_step.clip(-longest, longest), correction_step / np.maximum(
        1, abs(correction_step).max(axis=0) * longest
    )
