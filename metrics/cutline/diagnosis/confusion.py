"""Which labels are mistaken for which."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from cutline.arrays import Array
from cutline.core.dataset import Dataset
from cutline.core.matrix import MatrixDataset, MulticlassDataset
from cutline.core.spans import SpanDataset
from cutline.diagnosis.span_errors import judged, token_labels
from cutline.errors import InputError

MOST_DENSE = 5_000


@dataclass(frozen=True)
class Confusion:
    """A sparse matrix with true labels down and flagged ones across. Its last row and column stand for none."""

    matrix: Any
    names: tuple[str, ...]
    no_truth: str
    no_flag: str

    def labels(self, among: Array | None = None) -> tuple[Array, list[str], list[str]]:
        places = np.arange(len(self.names)) if among is None else among
        names = [self.names[at] for at in places]
        return np.append(places, len(self.names)), [*names, self.no_truth], [*names, self.no_flag]

    def frame(self, among: Array | None = None) -> Any:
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
        rows = [(self.names[true], self.names[flagged], count) for true, flagged, count in self.worst_pairs(most)]
        return pd.DataFrame(rows, columns=["true", "flagged", "count"])


def _pair_counts(true: Array, flagged: Array, size: int) -> Any:
    return sparse.coo_array((np.ones(len(true), np.int64), (true, flagged)), shape=(size, size)).tocsr()


def _mlcm_sides(grid: MatrixDataset, cuts: Array, rows: Array | slice) -> tuple[Array, Array, Array]:
    """For the multi-label confusion matrix of Heydarian, Doyle and Samavi (2022), each (labels + none) x rows:
    the diagonal's hits, and the two sides whose every pairing within a row is counted."""
    truth = grid.truth[:, rows]
    true, flagged = truth == 1, grid.decisions(cuts, rows) & (truth >= 0)
    missed, extra = true & ~flagged, flagged & ~true
    any_missed, any_extra, no_truth = missed.any(axis=0), extra.any(axis=0), ~true.any(axis=0)
    hits = np.vstack([true & flagged, no_truth & ~any_extra & (truth >= 0).any(axis=0)])
    return hits, np.vstack([missed | (true & ~any_missed), no_truth]), np.vstack([extra, any_missed & ~any_extra])


def _mlcm(grid: MatrixDataset, cuts: Array, rows: Array | None) -> Any:
    size, step = len(grid.names) + 1, max(1, 2**23 // len(grid.names))
    total = sparse.csr_array((size, size), dtype=np.int64)
    for start in range(0, grid.rows if rows is None else len(rows), step):
        part = slice(start, start + step)
        hits, down, across = _mlcm_sides(grid, cuts, part if rows is None else rows[part])
        left, right = (
            sparse.csr_array((np.ones(len(at), np.int64), np.divmod(at, side.shape[1])), shape=side.shape)
            for side in (down, across)
            for at in [np.flatnonzero(side)]
        )
        total = total + left @ right.T + sparse.diags_array(hits.sum(axis=1), dtype=np.int64)
    return total


def _multilabel_matrix(grid: MatrixDataset, cuts: Array) -> Any:
    """After a move, only the rows whose decision changed are counted again."""
    before, matrix = grid.memo.get("confusion", (None, None))
    moved = np.flatnonzero(cuts != before).tolist() if before is not None else []
    if before is None or len(moved) > 8:
        matrix = _mlcm(grid, cuts, None)
    elif len(moved):
        changed = [grid.flags(grid.cells(at), cuts[at]) != grid.flags(grid.cells(at), before[at]) for at in moved]
        rows = np.flatnonzero(np.any(changed, axis=0))
        matrix = matrix + _mlcm(grid, cuts, rows) - _mlcm(grid, before, rows)
    grid.memo["confusion"] = cuts.copy(), matrix
    return matrix


def _answers(grid: MulticlassDataset, cuts: Array) -> Array:
    """Each row's predicted class; one past the last where it abstains."""
    sure = grid.scores[grid.top, grid.every_row] > grid.scale.effective(cuts)[grid.top]
    return np.where(sure, grid.top, len(grid.names))


def confusion(dataset: Dataset, cuts: Array, tokens: bool = False) -> Confusion:
    """For spans, `tokens` counts tokens rather than entities."""
    dataset.need_rows("A label-against-label matrix")
    names, size = dataset.names, len(dataset.names) + 1
    if isinstance(dataset, SpanDataset):
        if tokens:
            return Confusion(_pair_counts(*token_labels(dataset, cuts), size), names, "O", "O")
        true, flagged, _ = judged(dataset, cuts).cells()
        return Confusion(_pair_counts(true, flagged, size), names, "(spurious)", "(missed)")
    if isinstance(dataset, MulticlassDataset):
        known = dataset.classes >= 0
        matrix = _pair_counts(dataset.classes[known], _answers(dataset, cuts)[known], size)
        return Confusion(matrix, names, "(no true label)", "(abstained)")
    assert isinstance(dataset, MatrixDataset)
    return Confusion(_multilabel_matrix(dataset, cuts), names, "(no true label)", "(nothing flagged)")


def rows_in_cell(dataset: Dataset, cuts: Array, true: int, flagged: int, tokens: bool = False) -> Array:
    """The rows that one cell of `confusion` counts."""
    if isinstance(dataset, SpanDataset):
        if tokens:
            down, across = token_labels(dataset, cuts)
            inside = np.append(0, np.cumsum((down == true) & (across == flagged)))
            spans = (dataset.true, dataset.proposed[dataset.kept(cuts)])
            return np.unique(np.concatenate([side.row[inside[side.stop] > inside[side.first]] for side in spans]))
        down, across, rows = judged(dataset, cuts).cells()
        return np.unique(rows[(down == true) & (across == flagged)])
    if isinstance(dataset, MulticlassDataset):
        return np.flatnonzero((dataset.classes == true) & (_answers(dataset, cuts) == flagged))
    assert isinstance(dataset, MatrixDataset)
    found, step = [], max(1, 2**23 // len(dataset.names))
    for start in range(0, dataset.rows, step):
        hits, down, across = _mlcm_sides(dataset, cuts, slice(start, start + step))
        found.append(start + np.flatnonzero(hits[true] if true == flagged else down[true] & across[flagged]))
    return np.concatenate(found)
