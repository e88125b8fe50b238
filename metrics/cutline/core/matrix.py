"""Tasks with one score for every row and label: multi-label, binary and multi-class."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from cutline.arrays import Array
from cutline.core.dataset import Cells, Dataset
from cutline.core.ranking import Ranking, rank_matrix
from cutline.rule.scale import floored


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class MatrixDataset(Dataset):
    """`scores` and `truth` are labels x rows; truth is 1, 0, or -1 for unknown."""

    scores: Array
    truth: Array
    positive_column: int | None = None  # of a head with two columns
    rebuild: "Callable[[str], MatrixDataset] | None" = None  # set when the kind of score was a guess

    def cells(self, label: int) -> Cells:
        return Cells(self.every_row, self.scores[label], self.truth[label])

    def rank(self, rows: Array | None = None, weights: Array | None = None, amounts: Array | None = None) -> Ranking:
        if weights is not None or amounts is not None:
            return super().rank(rows, weights, amounts)
        return rank_matrix(self.scale, self.scores, self.truth, None if rows is None else np.flatnonzero(rows))

    def as_kind(self, kind: str) -> Self:
        if kind == self.kind or self.rebuild is None:
            return self
        if ("kind", kind) not in self.memo:
            other = self.rebuild(kind)
            self.memo["kind", kind] = replace(self, kind=kind, scale=other.scale, scores=other.scores, rebuild=None)
        again: Self = self.memo["kind", kind]
        return again

    def decisions(self, cuts: Array, rows: Array | slice = slice(None)) -> Array:
        """Which cells are flagged, labels x rows."""
        return np.asarray(self.scores[:, rows] > floored(self.scale.effective(cuts), self.scores.dtype)[:, None])

    def exact_match(self, cuts: Array) -> float:
        """The share of rows with every known label right, among rows with any known label."""
        wrong, known = np.zeros(self.rows, bool), np.zeros(self.rows, bool)
        for label, cut in enumerate(cuts):
            cells = self.cells(label)
            wrong |= cells.truth == ~self.flags(cells, cut)
            known |= cells.truth >= 0
        return float(1 - wrong.sum() / known.sum())


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class MulticlassDataset(MatrixDataset):
    """Multi-class: `scores` are probabilities, and only a row's top class can be flagged."""

    @cached_property
    def top(self) -> Array:
        step = max(1, 2**20 // len(self.names))
        return np.concatenate([self.scores[:, at : at + step].argmax(axis=0) for at in range(0, self.rows, step)])

    @cached_property
    def classes(self) -> Array:
        """Each row's true class; -1 where unknown."""
        classes = np.full(self.rows, -1)
        for label, truth in enumerate(self.truth):
            classes[truth == 1] = label
        return classes

    def cells(self, label: int) -> Cells:
        return Cells(self.every_row, np.where(self.top == label, self.scores[label], -np.inf), self.truth[label])

    def rank(self, rows: Array | None = None, weights: Array | None = None, amounts: Array | None = None) -> Ranking:
        return self._rank_cells(self.cells, rows, weights, amounts)

    @cached_property
    def curve_ranking(self) -> Ranking:
        return rank_matrix(self.scale, self.scores, self.truth)

    def weighted_areas(self, weights: Array, ranking: Ranking) -> Array:
        return self._rank_cells(super().cells, None, weights, None).areas

    def decisions(self, cuts: Array, rows: Array | slice = slice(None)) -> Array:
        return np.asarray(super().decisions(cuts, rows) & (np.arange(len(self.names))[:, None] == self.top[rows]))
