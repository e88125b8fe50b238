"""Which labels are mistaken for which."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.errors import InputError

MOST_DENSE = 5_000


@dataclass(frozen=True)
class Confusion:
    """A sparse matrix with true labels down and flagged ones across. Its last row and column stand for none."""

    matrix: Any
    names: tuple[str, ...]
    no_truth: str
    no_flag: str

    def with_negatives_times(self, factors: Array | None) -> "Confusion":
        """Off the diagonal, a label's column holds its false flags. With one label, the last corner holds its TN."""
        if factors is None:
            return self
        cells = self.matrix.tocoo().astype(np.float64)
        scaled = np.where(cells.row != cells.col, np.append(factors, 1)[cells.col], 1)
        cells.data *= np.where(cells.row == 1, factors[0], 1) if len(factors) == 1 else scaled
        return replace(self, matrix=cells.tocsr())

    def labels(self, among: Array | None = None) -> tuple[Array, list[str], list[str]]:
        places = np.arange(len(self.names)) if among is None else among
        names = [self.names[at] for at in places]
        return np.append(places, len(self.names)), [*names, self.no_truth], [*names, self.no_flag]

    def frame(self, among: Array | None = None) -> Any:
        import pandas as pd

        places, down, across = self.labels(among)
        if len(places) > MOST_DENSE + 1:
            raise InputError(f"a full matrix is limited to {MOST_DENSE:,} labels. The dashboard lists the worst pairs.")
        return pd.DataFrame(self.matrix[places][:, places].toarray(), index=down, columns=across)

    def worst_pairs(self, most: int) -> list[tuple[int, int, int]]:
        """(true, flagged, count) for the commonest mix-ups of two labels."""
        cells = self.matrix[:-1][:, :-1].tocoo()
        off = np.flatnonzero((cells.row != cells.col) & (cells.data > 0))
        off = off[np.argsort(-cells.data[off], kind="stable")[:most]]
        return list(zip(cells.row[off].tolist(), cells.col[off].tolist(), cells.data[off].tolist(), strict=True))

    def most_confused(self, most: int) -> Array | None:
        """The labels to draw when there are more than `most`."""
        if len(self.names) <= most:
            return None
        paired = [label for pair in self.worst_pairs(20 * most) for label in pair[:2]]
        return np.sort(list(dict.fromkeys([*paired, *range(most)]))[:most])

    def pairs_frame(self, most: int) -> Any:
        import pandas as pd

        rows = [(self.names[true], self.names[flagged], count) for true, flagged, count in self.worst_pairs(most)]
        return pd.DataFrame(rows, columns=["true", "flagged", "count"])


def pair_counts(true: Array, flagged: Array, size: int, weights: Array | None) -> Any:
    """A sparse matrix of how often each pair of labels occurs."""
    from scipy import sparse

    each = np.ones(len(true), np.int64) if weights is None else weights
    return sparse.coo_array((each, (true, flagged)), shape=(size, size)).tocsr()


class Sides(NamedTuple):
    """For the multi-label confusion matrix of Heydarian, Doyle and Samavi (2022). Each is (labels + none) x rows."""

    hits: Array  # the diagonal
    down: Array  # within a row, each of these is paired with each of `across`
    across: Array

    @classmethod
    def of(cls, truth: Array, flags: Array) -> "Sides":
        true, flagged = truth == 1, flags & (truth >= 0)
        missed, extra = true & ~flagged, flagged & ~true
        any_missed, any_extra, no_truth = missed.any(axis=0), extra.any(axis=0), ~true.any(axis=0)
        hits = np.vstack([true & flagged, no_truth & ~any_extra & (truth >= 0).any(axis=0)])
        down = np.vstack([missed | (true & ~any_missed), no_truth])
        return cls(hits, down, np.vstack([extra, any_missed & ~any_extra]))

    def matrix(self, weights: Array | None) -> Any:
        from scipy import sparse

        def as_sparse(side: Array, of_row: Array | None) -> Any:
            labels, rows = np.divmod(np.flatnonzero(side), side.shape[1])
            each = np.ones(len(rows), np.int64) if of_row is None else of_row[rows]
            return sparse.csr_array((each, (labels, rows)), shape=side.shape)

        diagonal = self.hits.sum(axis=1) if weights is None else self.hits @ weights
        pairs = as_sparse(self.down, weights) @ as_sparse(self.across, None).T
        return pairs + sparse.diags_array(diagonal, dtype=diagonal.dtype)

    def rows_in_cell(self, true: int, flagged: int) -> Array:
        return np.flatnonzero(self.hits[true] if true == flagged else self.down[true] & self.across[flagged])
