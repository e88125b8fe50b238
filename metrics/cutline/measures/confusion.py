"""Confusion matrices, which show which labels are mistaken for which."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.errors import InputError

MOST_DENSE = 5_000  # the most labels for which a dense matrix is returned


@dataclass(frozen=True)
class Confusion:
    """A sparse confusion matrix, with a row for each true label and a column for each flagged label.

    An extra last row, with the heading `no_truth`, counts the examples that have no true label. An extra last column,
    with the heading `no_flag`, counts the cases where no label was flagged in place of the true one.
    """

    matrix: Any
    names: tuple[str, ...]
    no_truth: str
    no_flag: str

    def with_negatives_times(self, factors: Array | None) -> "Confusion":
        """Apply a prevalence: return the matrix with each label's negatives multiplied by the label's factor.

        With several labels, this scales each label's false positives, which are in its column, off the diagonal. With
        one label, it scales the second row, which holds all the negatives.
        """
        if factors is None:
            return self
        cells = self.matrix.tocoo().astype(np.float64)
        scaled = np.where(cells.row != cells.col, np.append(factors, 1)[cells.col], 1)
        cells.data *= np.where(cells.row == 1, factors[0], 1) if len(factors) == 1 else scaled
        return replace(self, matrix=cells.tocsr())

    def labels(self, among: Array | None = None) -> tuple[Array, list[str], list[str]]:
        """Return (indices, row headings, column headings) for the part of the matrix that shows the labels `among`.

        By default all labels are shown. Each of the three ends with an entry for the extra row or column.
        """
        places = np.arange(len(self.names)) if among is None else among
        names = [self.names[label] for label in places]
        return np.append(places, len(self.names)), [*names, self.no_truth], [*names, self.no_flag]

    def frame(self, among: Array | None = None) -> Any:
        """Return the matrix for these labels (by default all) as a data frame."""
        import pandas as pd

        places, row_headings, column_headings = self.labels(among)
        if len(places) > MOST_DENSE + 1:
            raise InputError(f"a full matrix is limited to {MOST_DENSE:,} labels. The dashboard lists the worst pairs.")
        return pd.DataFrame(self.matrix[places][:, places].toarray(), index=row_headings, columns=column_headings)

    def worst_pairs(self, most: int) -> list[tuple[int, int, int]]:
        """Return (true label, flagged label, count) for the `most` commonest confusions of two labels."""
        cells = self.matrix[:-1][:, :-1].tocoo()
        confused = np.flatnonzero((cells.row != cells.col) & (cells.data > 0))
        worst = confused[np.argsort(-cells.data[confused], kind="stable")[:most]]
        return list(zip(cells.row[worst].tolist(), cells.col[worst].tolist(), cells.data[worst].tolist(), strict=True))

    def most_confused(self, most: int) -> Array | None:
        """Choose which labels to show in a matrix that has room for only `most`, and return their sorted indices.

        The labels in the most frequent confusions are preferred. Returns None if there is room for all labels.
        """
        if len(self.names) <= most:
            return None
        paired = [label for pair in self.worst_pairs(20 * most) for label in pair[:2]]
        return np.sort(list(dict.fromkeys([*paired, *range(most)]))[:most])

    def pairs_frame(self, most: int) -> Any:
        """Return `worst_pairs` as a data frame, with the labels' names."""
        import pandas as pd

        rows = [(self.names[true], self.names[flagged], count) for true, flagged, count in self.worst_pairs(most)]
        return pd.DataFrame(rows, columns=["true", "flagged", "count"])


def pair_counts(true: Array, flagged: Array, size: int, weights: Array | None) -> Any:
    """Return a sparse `size` x `size` matrix of how often each pair of a true and a flagged label occurs."""
    from scipy import sparse

    values = np.ones(len(true), np.int64) if weights is None else weights
    return sparse.coo_array((values, (true, flagged)), shape=(size, size)).tocsr()


class ConfusionMasks(NamedTuple):
    """What each row of data adds to the multi-label confusion matrix of Heydarian, Doyle and Samavi (2022).

    Each field is a mask of shape (labels + 1) x rows, where the last index on the first axis means "no label". A row
    adds to the diagonal cell of each label that is set in `diagonal`. It also adds to cell (i, j) for every label i
    that is set in `true` and every label j that is set in `flagged`.
    """

    diagonal: Array
    true: Array
    flagged: Array

    @classmethod
    def of(cls, truth: Array, flags: Array) -> "ConfusionMasks":
        """Build the masks from truth (1, 0, or -1 for unknown) and flags, both labels x rows."""
        true, flagged = truth == 1, flags & (truth >= 0)
        missed, extra = true & ~flagged, flagged & ~true
        any_missed, any_extra, no_truth = missed.any(axis=0), extra.any(axis=0), ~true.any(axis=0)
        diagonal = np.vstack([true & flagged, no_truth & ~any_extra & (truth >= 0).any(axis=0)])
        paired_truth = np.vstack([missed | (true & ~any_missed), no_truth])
        return cls(diagonal, paired_truth, np.vstack([extra, any_missed & ~any_extra]))

    def matrix(self, weights: Array | None) -> Any:
        """Sum over the rows of data to get the sparse confusion matrix. `weights` has one weight for each row."""
        from scipy import sparse

        def as_sparse(mask: Array, of_row: Array | None) -> Any:
            labels, rows = np.divmod(np.flatnonzero(mask), mask.shape[1])
            values = np.ones(len(rows), np.int64) if of_row is None else of_row[rows]
            return sparse.csr_array((values, (labels, rows)), shape=mask.shape)

        diagonal = self.diagonal.sum(axis=1) if weights is None else self.diagonal @ weights
        pairs = as_sparse(self.true, weights) @ as_sparse(self.flagged, None).T
        return pairs + sparse.diags_array(diagonal, dtype=diagonal.dtype)

    def rows_in_cell(self, true: int, flagged: int) -> Array:
        """Return the indices of the rows that one cell of the matrix counts."""
        return np.flatnonzero(self.diagonal[true] if true == flagged else self.true[true] & self.flagged[flagged])
