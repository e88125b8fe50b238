"""Confusion matrices, which show which labels are mistaken for which."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.errors import InputError

MOST_DENSE = 5_000  # labels in a matrix that is returned in full


@dataclass(frozen=True)
class Confusion:
    """A sparse confusion matrix, with a row for each true label and a column for each flagged label.

    One more row, headed `no_truth`, is for having no true label. One more column, headed `no_flag`, is for no flag.
    """

    matrix: Any
    names: tuple[str, ...]
    no_truth: str
    no_flag: str

    def with_negatives_times(self, factors: Array | None) -> "Confusion":
        """Return the matrix with each label's negatives rescaled by its factor, as a stated prevalence asks.

        A label's false flags are in its column, off the diagonal. With only one label, the second row is its negatives.
        """
        if factors is None:
            return self
        cells = self.matrix.tocoo().astype(np.float64)
        scaled = np.where(cells.row != cells.col, np.append(factors, 1)[cells.col], 1)
        cells.data *= np.where(cells.row == 1, factors[0], 1) if len(factors) == 1 else scaled
        return replace(self, matrix=cells.tocsr())

    def labels(self, among: Array | None = None) -> tuple[Array, list[str], list[str]]:
        """Return the matrix indices of these labels (by default all) and of "none", and the row and column headings."""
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
        """Return the indices of the `most` labels that are confused most often, or None if that is every label."""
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
    """What each row adds to the multi-label confusion matrix of Heydarian, Doyle and Samavi (2022).

    Each field is a mask of shape (labels + 1) x rows, whose last line is for "none".
    """

    diagonal: Array
    true: Array  # within a row, each of these labels is paired with each of `flagged`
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
        """Add the rows up into a sparse matrix, with one weight for each row if given."""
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
