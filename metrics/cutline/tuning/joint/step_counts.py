"""Counts a joint metric at every step of a path, on some of a dataset's rows."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.measures.counts import Counts, ratio
from cutline.measures.joint_metrics import ANY, SAMPLES, JointMetric
from cutline.measures.ranking import Ranking, SortedByLabel
from cutline.rule.scale import exceeds
from cutline.stats.joint_counts import from_summed_counts, true_labels_by_row, truth_of_rows
from cutline.tuning.joint.lookup import limits_under
from cutline.tuning.joint.paths import Path
from cutline.tuning.ranked_rows import RankedRows

# Samples-F1 is followed until the path has put about this many flags for each positive on the rows that have a label.
# Later steps count as 0, which saves most of the time, and could be the best only for a model that is nearly useless.
MOST_FLAGS_PER_POSITIVE = 5


@dataclass(frozen=True, eq=False)
class CountedRows:
    """The rows on which steps are counted: all rows, or those that one fold holds out.

    Attributes:
        all_rows: The whole dataset.
        left_out: The rows not to count, which are a fold's training rows, or None.
    """

    all_rows: RankedRows
    left_out: RankedRows | None = None

    @property
    def dataset(self) -> Dataset:
        return self.all_rows.dataset

    @cached_property
    def positions(self) -> Array | slice:
        """The positions of the rows in the dataset, which must not be a summary."""
        mask = None if self.left_out is None else self.left_out.mask
        return slice(None) if mask is None else np.flatnonzero(~mask)

    @cached_property
    def _ranking(self) -> Ranking:
        mask = None if self.left_out is None else self.left_out.mask
        return self.all_rows.ranking if mask is None else self.dataset.rank(~mask)

    def summed(self, limits: Array) -> Counts:
        """Return all labels' counts added together, at each step. `limits` is labels x steps, from `Scale.limits`."""
        counts = _summed(self._ranking, limits)
        if self.left_out is None or self.left_out.mask is not None:
            return counts
        return Counts(*(part.clip(0) for part in counts - _summed(self.left_out.ranking, limits)))  # of a summary


def _summed(ranking: Ranking, limits: Array) -> Counts:
    def flagged(side: SortedByLabel) -> Array:
        bounds = zip(side.start.tolist(), side.stop.tolist(), limits, strict=True)
        unflagged = np.array([side.values[start:stop].searchsorted(row, "right") for start, stop, row in bounds])
        return np.asarray(side.weight_from(unflagged.T).sum(axis=1))

    positives, negatives = ranking.positives, ranking.negatives
    return Counts.of(flagged(positives), flagged(negatives), positives.total.sum(), negatives.total.sum())


def _running_sums(values: Array, starts: Array) -> Array:
    """Return the cumulative sums of whole numbers, beginning again at each of the ascending positions in `starts`."""
    restarted = values.astype(np.int32)
    restarted[starts[1:]] -= np.add.reduceat(restarted, starts)[:-1]
    return np.asarray(restarted.cumsum(dtype=np.int32))


@dataclass(frozen=True, eq=False)
class StepCounts:
    """The counts of any joint metric at each step of one path, on these `rows`."""

    rows: CountedRows
    path: Path
    _by_metric: dict[str, Counts] = field(default_factory=dict, init=False)

    def of(self, metric: JointMetric) -> Counts:
        """Return what `JointCounts.counts` would at each step."""
        if metric.key not in self._by_metric:
            if metric.average == ANY:
                counts = self._of_whole_rows(metric)
            elif metric.average == SAMPLES:
                counts = self._of_samples(metric)
            else:
                counts = from_summed_counts(metric, self._summed, len(self.rows.dataset.names))
            self._by_metric[metric.key] = counts
        return self._by_metric[metric.key]

    @cached_property
    def _limits(self) -> Array:
        """Labels x steps. A score is flagged at the steps whose limit it exceeds."""
        dataset = self.rows.dataset
        return dataset.scale.limits(self.path.cuts(), dataset.ranking.positives.values.dtype)

    @cached_property
    def _summed(self) -> Counts:
        return self.rows.summed(self._limits)

    def _first_steps(self, label: int, scores: Array) -> Array:
        """Return the first step that flags each of a label's scores, or the number of steps if none does."""
        are_probabilities = self.rows.dataset.scale.units == "probabilities"
        return len(self.path.levels) - limits_under(self._limits[label, ::-1], scores, are_probabilities)

    @cached_property
    def _first_step_of_rows(self) -> Array:
        """The first step at which any label flags each row."""
        dataset, positions = self.rows.dataset, self.rows.positions
        first = np.full(len(dataset.every_row[positions]), len(self.path.levels))
        for label, limits in enumerate(self._limits):
            scores, limit_before = dataset.cells(label).scores[positions], np.insert(limits, 0, np.inf)
            sooner = np.flatnonzero(exceeds(scores, limit_before.take(first)))
            first[sooner] = self._first_steps(label, scores[sooner])
        return first

    def _of_whole_rows(self, metric: JointMetric) -> Counts:
        first, weights, steps = self._first_step_of_rows, self._weights, len(self.path.levels)
        truth = truth_of_rows(self.rows.dataset)[self.rows.positions] if metric.needs_truth else np.zeros_like(first)
        by_step = np.bincount(3 * first + truth + 1, weights, 3 * (steps + 1)).reshape(-1, 3).cumsum(axis=0)
        (_, fp, tp), (_, negatives, positives) = by_step[:-1].T, by_step[-1]
        return Counts.of(tp, fp, positives, negatives)

    @cached_property
    def _weights(self) -> Array | None:
        weights = self.rows.dataset.weights
        return None if weights is None else weights[self.rows.positions]

    def _of_samples(self, metric: JointMetric) -> Counts:
        """Add up what each flag changes in its row's value, taking each row's flags in the order of their steps."""
        dataset, positions, steps = self.rows.dataset, self.rows.positions, len(self.path.levels)
        truth, positives = truth_of_rows(dataset)[positions], true_labels_by_row(dataset)[positions]
        weights = np.ones(len(truth)) if self._weights is None else self._weights
        followed = self._steps_worth_following(float(ratio(weights[truth == 1].sum(), weights.sum())))
        row, step, is_right = self._flags_in_order(truth == 1, followed - 1)
        starts = np.flatnonzero(np.diff(row, prepend=-1))
        tp, fp = _running_sums(is_right, starts), _running_sums(1 - is_right, starts)
        values = metric.base.of(Counts(tp, fp, positives.take(row) - tp, fp))
        changes = np.diff(values, prepend=0)
        changes[starts] = values[starts]
        total = np.bincount(step, changes if self._weights is None else changes * weights.take(row), steps).cumsum()
        total[followed:] = 0
        return Counts.of(total, np.zeros(steps), weights[truth >= 0].sum(), 0)

    def _steps_worth_following(self, share_with_a_label: float) -> int:
        """Return the number of steps within `MOST_FLAGS_PER_POSITIVE`, if the wrong flags fall evenly on all rows."""
        summed = self._summed
        flags = summed.tp + share_with_a_label * summed.fp
        within = np.count_nonzero(flags - flags[0] <= MOST_FLAGS_PER_POSITIVE * summed.support)
        return min(int(within) + 1, len(flags))

    def _flags_in_order(self, is_counted: Array, last_step: int) -> tuple[Array, Array, Array]:
        """Return the row, the first step and the truth of each flag up to `last_step`, sorted by row and then step."""
        dataset, counted, parts = self.rows.dataset, np.flatnonzero(is_counted), []
        positions, step_bits = dataset.every_row[self.rows.positions][counted], len(self.path.levels).bit_length()
        for label, limits in enumerate(self._limits):
            cells = dataset.cells(label)
            scores = cells.scores.take(positions)
            flagged = np.flatnonzero(exceeds(scores, limits[last_step]))
            row_and_step = (counted[flagged] << step_bits) | self._first_steps(label, scores[flagged])
            parts.append((row_and_step << 1) | cells.truth.take(positions[flagged]))
        keys = np.sort(np.concatenate(parts))  # sorting one packed number is much faster than sorting by two
        return keys >> (step_bits + 1), (keys >> 1) & (2**step_bits - 1), keys & 1
