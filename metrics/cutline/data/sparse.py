"""Datasets that hold only the top scores. Time and memory grow with what was saved, not with rows x labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.data.cells import Mistakes, RowCuts
from cutline.data.dataset import Dataset
from cutline.data.dense import MatrixDataset, MulticlassDataset
from cutline.measures.counts import Counts
from cutline.measures.ranking import Ranking, SortedScores


class SavedCells(NamedTuple):
    """Parallel vectors of the cells whose score or truth was saved, sorted by label.

    Every other cell has the score `fill`. Its truth is the `fill` of the dataset's truth matrix: 0, or -1 for unknown.
    """

    labels: Array
    rows: Array
    scores: Array
    truth: Array
    fill: float


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class SparseDataset(MatrixDataset):
    """A multi-label dataset whose scores and truth are `Sparse` matrices."""

    truth: Any  # a `Sparse` of labels x rows, filled with 0 or with -1

    @cached_property
    def _scored(self) -> SavedCells:
        """The saved cells with the model's real scores, as in `Dataset.scored_cells`."""
        scores: Any = self.scores
        keys = np.union1d(*(matrix.lines * self.rows + matrix.places for matrix in (scores, self.truth)))
        labels, rows = np.divmod(keys, self.rows)
        return SavedCells(labels, rows, scores[labels, rows], self.truth[labels, rows], scores.fill)

    @property
    def _ranked_cells(self) -> SavedCells:
        """The saved cells with the scores that cuts are compared with, as in `Dataset.cells`."""
        return self._scored

    def _rank(self, rows: Array | None, weights: Array | None, amounts: Array | None) -> Ranking:
        return self._rank_saved(self._ranked_cells, rows, weights, amounts)

    def _rank_saved(
        self, cells: SavedCells, rows: Array | None, weights: Array | None, amounts: Array | None
    ) -> Ranking:
        """Sort each label's saved scores. The other arguments are those of `Dataset._rank_cells`.

        A label's unsaved negatives all have the same score, so they become one entry with their total weight.
        """
        counted = np.ones(self.rows, np.int64) if weights is None else weights
        counted = counted if rows is None else counted * rows
        weight, count = counted[cells.rows], len(self.names)
        by_amount = weight if amounts is None else weight * amounts[cells.rows]
        unsaved = np.maximum(counted.sum() - np.bincount(cells.labels, weight, count), 0) * (self.truth.fill == 0)
        bounds = cells.labels.searchsorted(np.arange(count + 1))
        fill = np.array([cells.fill], cells.scores.dtype)

        def rank_label(label: int) -> tuple[SortedScores, SortedScores]:
            part = np.arange(bounds[label], bounds[label + 1])
            true, false = (part[cells.truth[part] == value] for value in (1, 0))
            false_weights = np.append(weight[false], unsaved[label].astype(weight.dtype))
            negatives = SortedScores.of(np.append(cells.scores[false], fill), false_weights)
            return SortedScores.of(cells.scores[true], by_amount[true]), negatives

        return Ranking.of(self.scale, [rank_label(label) for label in range(count)])

    def _flags_unsaved_cells(self, cuts: RowCuts) -> bool:
        """Return whether some cut is so low that it flags the cells with no saved score."""
        fills = np.full(cuts.table.shape, self._ranked_cells.fill, self._ranked_cells.scores.dtype)
        return bool(self.scale.flags(fills, cuts.table).any())

    def tally(
        self, cuts: RowCuts, buckets: Array, size: int, labels: Sequence[int] | None = None, by_amount: bool = False
    ) -> Counts:
        if labels is not None or by_amount or self._flags_unsaved_cells(cuts):
            return super().tally(cuts, buckets, size, labels, by_amount)
        cells, count = self._ranked_cells, len(self.names)
        outcome = (cells.truth + 1) * 2 + cuts.flags(self.scale, cells.scores, cells.labels, cells.rows)
        weight = None if self.weights is None else self.weights[cells.rows]
        places = (buckets[cells.rows] * 6 + outcome) * count + cells.labels
        table = np.bincount(places, weight, size * 6 * count).reshape(size, 6, count)
        unsaved = (np.bincount(buckets, self.weights, size)[:, None] - table.sum(axis=1)) * (self.truth.fill == 0)
        counts = Counts(table[:, 5], table[:, 3], table[:, 4], table[:, 2] + unsaved)
        return counts if self.negative_factors is None else counts.with_negatives_times(self.negative_factors)

    def flags_by_row(self, cuts: RowCuts, truth: int | None = None) -> Array:
        if self._flags_unsaved_cells(cuts):
            return Dataset.flags_by_row(self, cuts, truth)
        cells = self._ranked_cells
        flags = cuts.flags(self.scale, cells.scores, cells.labels, cells.rows)
        return np.bincount(cells.rows[flags if truth is None else flags & (cells.truth == truth)], minlength=self.rows)

    def truth_by_row(self, truth: int) -> Array:
        places = self.truth.places
        unsaved = len(self.names) - np.bincount(places, minlength=self.rows)
        saved = np.bincount(places[self.truth.values == truth], minlength=self.rows)
        return np.asarray(saved + unsaved * (self.truth.fill == truth))

    def _labelled_rows(self) -> Array:
        unknown = np.bincount(self.truth.places, self.truth.values < 0, self.rows)
        candidates = len(self.names) if self.truth.fill == 0 else np.bincount(self.truth.places, minlength=self.rows)
        return np.asarray(unknown < candidates)

    def mistakes(self, cuts: RowCuts) -> Iterator[Mistakes]:
        if self.has_exclusive_labels or self._flags_unsaved_cells(cuts):
            yield from super().mistakes(cuts)
            return
        cells = self._ranked_cells
        is_wrong = cells.truth == ~cuts.flags(self.scale, cells.scores, cells.labels, cells.rows)
        yield Mistakes(cells.rows, cells.labels, cells.scores, cells.truth, cells.rows).where(is_wrong)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class SparseMulticlassDataset(SparseDataset, MulticlassDataset):
    """A multi-class dataset whose scores and truth are `Sparse` matrices."""

    default: float = 0.0

    @cached_property
    def top(self) -> Array:
        saved: Any = self.scores
        order = np.array(self.spec.tie_order or range(len(self.names)))
        best_last = np.lexsort((-np.argsort(order)[saved.lines], saved.values))
        top = np.full(self.rows, order[0])
        top[saved.places[best_last]] = saved.lines[best_last]
        return top

    @cached_property
    def classes(self) -> Array:
        classes, is_true = np.where(self._labelled_rows(), len(self.names), -1), self.truth.values == 1
        classes[self.truth.places[is_true]] = self.truth.lines[is_true]
        return classes

    @cached_property
    def _ranked_cells(self) -> SavedCells:
        cells = self._scored
        return cells._replace(
            scores=np.where(self.top[cells.rows] == cells.labels, cells.scores, -np.inf), fill=-np.inf
        )

    @cached_property
    def curve_ranking(self) -> Ranking:
        return self._rank_saved(self._scored, None, self.weights, None).with_negatives_times(self.negative_factors)
