"""One label's cells, and the cuts that apply to them. A *cell* is one yes-or-no decision."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.rule.scale import Scale, exceeds


@dataclass(frozen=True)
class Cells:
    """The cells of one label, as parallel vectors.

    Attributes:
        rows: The row of each cell.
        scores: The ranked score of each cell. A cell with -inf is never flagged.
        truth: The truth of each cell: 1, 0, or -1 for unknown.
    """

    rows: Array
    scores: Array
    truth: Array


class Mistakes(NamedTuple):
    """Parallel vectors of some cells whose decision is wrong. `places` are their positions in their label's `Cells`."""

    rows: Array
    labels: Array
    scores: Array
    truth: Array
    places: Array

    def where(self, picked: Array) -> "Mistakes":
        """Return those that a mask or a vector of positions picks."""
        return Mistakes(*(part[picked] for part in self))


@dataclass(frozen=True, eq=False)
class RowCuts:
    """The cuts that apply to each row. They differ between rows only if the rule has slices.

    Attributes:
        table: The cuts, as slices x labels.
        line_of_row: Each row's slice, as an index into the first axis of `table`. If None, all rows use `table[0]`.
    """

    table: Array
    line_of_row: Array | None = None

    @classmethod
    def for_all(cls, cuts: Array) -> "RowCuts":
        """Return `RowCuts` that apply `cuts`, which holds one cut for each label, to every row."""
        return cls(np.asarray(cuts)[None])

    def of(self, labels: Any, rows: Array) -> Array:
        """Return the cut of each cell, given the cells' labels and rows."""
        return np.asarray(self.table[0 if self.line_of_row is None else self.line_of_row[rows], labels])

    def flags(self, scale: Scale, scores: Array, labels: Any, rows: Any) -> Array:
        """Return a mask of the flagged `scores`.

        `labels` and `rows` give each score's label and row, and must broadcast to the shape of `scores`.
        """
        if self.line_of_row is None:
            return scale.flags(scores, self.table[0, labels])
        if np.ndim(labels) == 0:
            return exceeds(scores, scale.limits(self.table[:, labels], scores.dtype)[self.line_of_row[rows]])
        return exceeds(scores, scale.limits(self.table, scores.dtype)[self.line_of_row[rows], labels])
