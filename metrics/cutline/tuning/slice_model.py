"""How each slice shifts a label's log-odds of being true, shrunk toward no shift. docs/tuning.md has the equations."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.slicing import Slicing
from cutline.measures.counts import Counts, ratio
from cutline.parallel import parallel_map
from cutline.rule.scale import logit, sigmoid
from cutline.tuning.bins import ScoreBins
from cutline.tuning.exact_search import at_steps, errors_behind, nearest_among
from cutline.tuning.pooled_model import LONGEST_STEP, PooledModel, break_even, running

COARSE_BINS = 48  # a shift is one number, so it needs far fewer than a label's own curve
ROUNDS = 10  # of one Newton step and one update of the priors' widths
FIRST_WIDTH, LEAST_WIDTH = 1.0, 0.01  # of the priors, in log-odds
# Slices that differ flatten a label's overall curve, so the curve may steepen again: by this much of their width.
TILT = 0.25
CONTRADICTED = 3.0  # standard errors. More than for a label, since every slice of every label is put to this test
AGREED = 0.5  # standard errors. Once the model has failed for a slice, the cut comes this near to its own best
LEVEL_ROUNDS = 3  # the break-even odds settle as fast as Dinkelbach's iteration does
LEAST_RISE = 1e-6  # of a curve from bin to bin, so that it can be inverted
SURE = 1e-12

# From all labels' counts, what one more hit adds to their merit and one more false flag takes from it.
Slopes = Callable[[Counts], tuple[Array, Array]]


@dataclass(frozen=True, eq=False)
class SlicedCells:
    """Every cell's slice and coarse bin, found once. The bins are those of all rows, and serve every fold."""

    dataset: Dataset
    slicing: Slicing

    @cached_property
    def bins(self) -> ScoreBins:
        return ScoreBins.of(self.dataset.ranking, COARSE_BINS)

    @cached_property
    def _codes(self) -> list[tuple[Array, Array]]:
        """For each label's cells: 3 x the bin + (0 unknown, 1 negative, 2 positive), and the row.

        The last bin holds what no cut flags.
        """

        def of_label(label: int) -> tuple[Array, Array]:
            cells, lowest = self.dataset.cells(label), self.bins.lowest[:0:-1, label]
            place = len(lowest) - lowest.astype(cells.scores.dtype).searchsorted(cells.scores, side="right")
            return (3 * place + cells.truth + 1).astype(np.uint8), cells.rows

        labels = len(self.dataset.names)
        return parallel_map(of_label, range(labels), self.dataset.rows * labels)

    def _tally(self, rows: Array | None, by_amount: bool) -> Array:
        dataset, width = self.dataset, 3 * len(self.bins.lowest)
        size, first = (len(self.slicing.names) + 1) * width, self.slicing.of_row * width
        listed = None if rows is None else np.flatnonzero(rows)

        def of_label(label: int) -> Array:
            codes, row = self._codes[label]
            if rows is not None:
                taken = listed if row is dataset.every_row else np.flatnonzero(rows[row])
                codes, row = codes[taken], row[taken]
            weights = None if dataset.weights is None else dataset.weights[row]
            if by_amount and dataset.amounts is not None:
                weights = np.where(codes % 3 == 2, dataset.amounts[row], 1) * (1 if weights is None else weights)
            return np.bincount(first[row] + codes, weights, size).reshape(-1, width // 3, 3)[..., 1:]

        table = np.stack(parallel_map(of_label, range(len(dataset.names)), dataset.rows * len(dataset.names)), axis=-1)
        return table.transpose(2, 1, 0, 3).astype(np.float64, order="C")

    @cached_property
    def _of_all_rows(self) -> dict[bool, Array]:
        return {}

    def table(self, rows: Array | None, by_amount: bool) -> Array:
        """(negatives, positives) x bins x slices x labels, by weight, of the rows under the mask `rows`."""
        if by_amount not in self._of_all_rows:
            self._of_all_rows[by_amount] = self._tally(None, by_amount)
        table = np.maximum(self._of_all_rows[by_amount] - (0 if rows is None else self._tally(~rows, by_amount)), 0)
        table[0] *= 1 if self.dataset.negative_factors is None else self.dataset.negative_factors
        return np.asarray(table)


@dataclass(frozen=True, eq=False)
class SliceModel:
    """`model` is of all slices together, `table` is `SlicedCells.table` for its rows, and `overall` its best cuts."""

    model: PooledModel
    coarse: ScoreBins
    table: Array
    overall: Array

    @cached_property
    def _hits(self) -> Array:
        return np.asarray(self.table[1, :-1] / self.model.bins.hit)

    @cached_property
    def _sizes(self) -> Array:
        return np.asarray(self._hits + self.table[0, :-1] / self.model.bins.false_flag)

    def _coarsened(self, values: Array) -> Array:
        """From a value for each of the model's bins, the mean over each coarse one."""
        fine, edges = self.model.bins.sizes, running(self._sizes.sum(axis=1))
        sums = zip(edges.T, running(fine).T, running(fine * values).T, strict=True)
        return ratio(np.diff([np.interp(*one) for one in sums]).T, np.diff(edges, axis=0))

    @cached_property
    def _anchors(self) -> Array:
        """The overall cuts in log-odds, kept within the bins."""
        bins = self.model.bins
        lowest = bins.centres[np.maximum(bins.lengths - 1, 0), np.arange(len(self.overall))]
        return np.asarray(bins.ranking.scale.to_log_odds(self.overall).clip(lowest, bins.centres[0]))

    def _at_the_anchors(self, values: Array) -> Array:
        bins = self.model.bins
        each = zip(self._anchors, bins.centres.T, values.T, np.maximum(bins.lengths, 1), strict=True)
        return np.array([np.interp(-anchor, -centres[:length], own[:length]) for anchor, centres, own, length in each])

    def cuts(self, slopes: Slopes) -> Array:
        """Slices x labels. A slice with no shift, under a merit that slices do not change, gets the overall cut."""
        model = self.model
        fine = np.array([model.log_odds, model.scores])
        anchored = np.array([self._at_the_anchors(part) for part in fine])[:, None]
        chance = self._coarsened(sigmoid(model.log_odds)).clip(SURE, 1 - SURE)
        log_odds = logit(chance)
        terms = np.array([log_odds, self._coarsened(model.scores)]) - anchored
        shifts, tilts = _fit(log_odds, terms, self._hits, self._sizes)
        sliced = (log_odds + (terms * tilts[:, None]).sum(axis=0))[:, None] + shifts
        start = anchored[0, 0]
        (even, counts), (plain, _) = (self._level(one, start, slopes) for one in (sliced, log_odds[:, None]))
        curves = ((fine - anchored) * tilts[:, None]).sum(axis=0) + fine[0] - start
        return self._where_the_rows_agree(self._crossings(curves, even - plain - shifts), counts, slopes)

    def _level(self, log_odds: Array, even: Array, slopes: Slopes) -> tuple[Array, Counts]:
        """The log-odds above which flagging serves the merit of all rows together, and the counts expected there."""
        bins, hits = self.model.bins, self._sizes * sigmoid(log_odds)
        others, never = self._sizes - hits, self.table[:, -1].sum(axis=1)
        positives = hits.sum(axis=(0, 1)) * bins.hit + never[1]
        negatives = others.sum(axis=(0, 1)) * bins.false_flag + never[0]
        for _ in range(LEVEL_ROUNDS):
            flagged = log_odds > even
            tp, fp = (hits * flagged).sum(axis=(0, 1)) * bins.hit, (others * flagged).sum(axis=(0, 1)) * bins.false_flag
            counts = Counts.of(tp, fp, positives, negatives)
            gain, loss = slopes(counts)
            even = np.where((gain > 0) & (loss > 0), break_even(gain, loss, bins.hit, bins.false_flag), even)
        return even, counts

    def _crossings(self, curves: Array, targets: Array) -> Array:
        """The cuts at which `curves`, which are 0 at the overall cuts, first reach `targets` on the way from there."""
        bins, scale = self.model.bins, self.model.bins.ranking.scale
        cuts = np.tile(self.overall, (len(targets), 1))
        for label in np.flatnonzero(bins.lengths > 1).tolist():
            centres, curve = (part[: bins.lengths[label], label][::-1] for part in (bins.centres, curves))
            anchor, target = self._anchors[label], targets[:, label]
            under, over = centres < anchor, centres > anchor
            falling = np.minimum.accumulate(np.minimum(curve[under][::-1], 0))[::-1]
            rising = np.concatenate([falling, [0], np.maximum.accumulate(np.maximum(curve[over], 0))])
            rising += LEAST_RISE * (np.arange(len(rising)) - len(falling))
            moved = scale.from_log_odds(
                np.interp(target, rising, np.concatenate([centres[under], [anchor], centres[over]]))
            )
            moved = np.where(target > rising[-1], bins.below[0, label], moved)  # no score seen is worth flagging
            overall = self.overall[label]
            cuts[:, label] = np.where(target > 0, np.maximum(moved, overall), np.minimum(moved, overall))
        return cuts

    def _where_the_rows_agree(self, cuts: Array, expected: Counts, slopes: Slopes) -> Array:
        """Where a slice's own rows plainly contradict its cut, they win."""
        fp, tp = (running(side[:-1]) for side in self.table)
        counts = Counts.of(tp, fp, self.table[1].sum(axis=0), self.table[0].sum(axis=0))
        steps = (self.coarse.lowest[1:, None] > cuts).sum(axis=0)
        is_contradicted, moved = self._contradictions(counts, steps, *slopes(expected))
        if (failed := is_contradicted.any(axis=0)).any():  # the model's slopes are then not to be trusted either
            seen = at_steps(counts, moved).sum(axis=0)
            trusted = Counts(*np.where(failed, list(seen), list(expected)))
            is_contradicted, moved = self._contradictions(counts, steps, *slopes(trusted))
        for at, label in zip(*np.nonzero(is_contradicted), strict=True):
            cuts[at, label] = self.coarse.cut_at(label, min(moved[at, label], self.coarse.lengths[label]))
        return cuts

    def _contradictions(self, counts: Counts, steps: Array, gain: Array, loss: Array) -> tuple[Array, Array]:
        """Which `steps` the counts speak against, and the steps with each of those moved to where they do not."""
        bins = self.model.bins
        behind = errors_behind(counts, lambda at: gain * at.tp - loss * at.fp, bins.hit, bins.false_flag)
        either_side = np.array([steps, np.minimum(steps + 1, len(behind) - 1)])  # a cut lies between two steps
        is_contradicted = np.take_along_axis(behind, either_side, axis=0).min(axis=0) > CONTRADICTED
        moved = steps.copy()
        moved[is_contradicted] = nearest_among(behind[:, is_contradicted] <= AGREED, steps[is_contradicted])
        return is_contradicted, moved


def _fit(log_odds: Array, terms: Array, hits: Array, sizes: Array) -> tuple[Array, Array]:
    """The shifts (slices x labels) and the tilts (2 x labels) that multiply `terms` (2 x bins x labels).

    A shift is its slice's mean shift plus the label's own. Each has a Gaussian prior about 0, whose width follows
    MacKay's fixed point, and falls to nothing where slices do not differ.
    """
    shifts, tilts, means = np.zeros(hits.shape[1:]), np.zeros(terms[:, 0].shape), np.zeros((hits.shape[1], 1))
    own = shared = FIRST_WIDTH**2
    for _ in range(ROUNDS):
        chance = sigmoid((log_odds + (terms * tilts[:, None]).sum(axis=0))[:, None] + shifts)
        expected = sizes * chance
        surplus, variance = hits - expected, expected * (1 - chance)
        pulls = (shifts - means) / own, 1 / own, 1 / (TILT**2 * (own + shared))
        shift_step, tilt_step = _newton_step(terms, surplus, variance, tilts, *pulls)
        shifts, tilts = shifts + shift_step, tilts + tilt_step

        information = variance.sum(axis=0)
        heard = information / (1 + own * information)  # by a slice's mean, with the label's own part integrated out
        told = heard.sum(axis=1, keepdims=True)
        moved = (((shifts - means) / own).sum(axis=1, keepdims=True) + told * means) / (told + 1 / shared)
        shifts, means = shifts + (moved - means) / (1 + own * information), moved
        own = max(float(ratio(((shifts - means) ** 2).sum(), own * heard.sum())), LEAST_WIDTH**2)
        shared = max(float(ratio((means**2).sum(), (told / (told + 1 / shared)).sum())), LEAST_WIDTH**2)
    return shifts, tilts


def _newton_step(
    terms: Array, surplus: Array, variance: Array, tilts: Array, pulled: Array, shift_pull: float, tilt_pull: float
) -> tuple[Array, Array]:
    """For the shifts and the tilts together. The shifts' curvature is diagonal, so they are solved out first."""
    gradient, curvature = surplus.sum(axis=0) - pulled, variance.sum(axis=0) + shift_pull
    coupling = np.einsum("ibl,bsl->isl", terms, variance)
    normal = np.einsum("ibl,jbl,bl->lij", terms, terms, variance.sum(axis=1)) + tilt_pull * np.eye(len(terms))
    normal -= np.einsum("isl,jsl->lij", coupling, coupling / curvature)
    known = (
        (terms * surplus.sum(axis=1)).sum(axis=1) - tilt_pull * tilts - (coupling * gradient / curvature).sum(axis=1)
    )
    tilt_step = np.linalg.solve(normal, known.T[..., None])[..., 0].T
    shift_step = (gradient - (coupling * tilt_step[:, None]).sum(axis=0)) / curvature
    longest = LONGEST_STEP / 2
    return shift_step.clip(-longest, longest), tilt_step / np.maximum(1, abs(tilt_step).max(axis=0) * longest)
