"""Cross-fitting: each fold of rows is judged by the cuts that the other folds chose."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset, RowCuts
from cutline.data.population import Column, Population
from cutline.data.summary import FOLDS
from cutline.errors import InputError
from cutline.measures.counts import Counts
from cutline.progress import report
from cutline.tuning.outcome import MetricsAtCuts
from cutline.tuning.ranked_rows import RankedRows

BLOCKS = 100  # enough that a standard error from them is off by about 7%
DRAWS, FEWEST_DRAWS, CELLS_DRAWN = 400, 50, 2**22  # with very many labels, fewer draws bound the memory


@dataclass(frozen=True)
class Blocks:
    """Rows dealt into blocks, a group never split. Block b is in fold b % folds; intervals resample blocks."""

    of_row: Array
    count: int

    @classmethod
    def of(cls, dataset: Dataset, seed: int) -> "Blocks | None":
        """None for a summary, which stores folds of its own."""
        return cls._of_units(dataset.rows, dataset.group_of_row, seed) if dataset.has_rows else None

    @classmethod
    def deal(cls, dataset: Dataset, groups: Column | None, seed: int) -> "Blocks":
        return cls._of_units(dataset.rows, dataset.with_population(Population(groups=groups)).group_of_row, seed)

    @classmethod
    def _of_units(cls, rows: int, group_of_row: Array | None, seed: int) -> "Blocks":
        size = rows if group_of_row is None else int(group_of_row.max()) + 1
        if size < 2:
            raise InputError(f"a held-out estimate needs at least two {'rows' if group_of_row is None else 'groups'}.")
        count = min(BLOCKS, size)
        dealt = np.random.default_rng(seed).permutation(size) % count
        return cls(dealt if group_of_row is None else dealt[group_of_row], count)

    @property
    def folds(self) -> int:
        return min(FOLDS, self.count)

    @cached_property
    def fold_of_row(self) -> Array:
        return self.of_row % self.folds


def training_sets(dataset: Dataset, blocks: Blocks | None) -> Iterator[RankedRows]:
    """The rows without each fold in turn."""
    fold_of_row = None if blocks is None else blocks.fold_of_row
    for fold, rows in enumerate(RankedRows.without_each_fold(dataset, fold_of_row)):
        report("Estimating on held-out rows", (fold + 1) / (FOLDS + 1))
        yield rows


def counts_left_out(rows: RankedRows, cuts: Array) -> Counts:
    """Of the dataset's other rows, at one cut for each label."""
    return rows.dataset.ranking.counts(cuts) - rows.ranking.counts(cuts)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """`table` is folds x slices x labels: the cuts that were chosen without each fold."""

    dataset: Dataset
    blocks: Blocks | None
    table: Array
    slice_of_row: Array | None = None

    @cached_property
    def cuts(self) -> RowCuts:
        """Those that each row meets. A summary has no rows, and only its `parts` can be counted."""
        lines = self.table.reshape(-1, self.table.shape[-1])
        if self.blocks is None:
            return RowCuts(lines)
        first_line = self.blocks.fold_of_row * self.table.shape[1]
        return RowCuts(lines, first_line if self.slice_of_row is None else first_line + self.slice_of_row)

    @cached_property
    def parts(self) -> Counts:
        """Blocks x labels; for a summary, folds x labels."""
        if self.blocks is not None:
            return self.dataset.tally(self.cuts, self.blocks.of_row, self.blocks.count)
        folds = zip(RankedRows.without_each_fold(self.dataset, None), self.table[:, 0], strict=True)
        return Counts(*map(np.stack, zip(*(counts_left_out(rows, cuts) for rows, cuts in folds), strict=True)))

    @cached_property
    def parts_by_amount(self) -> Counts | None:
        if self.blocks is None or self.dataset.amounts is None:
            return None
        return self.dataset.tally(self.cuts, self.blocks.of_row, self.blocks.count, by_amount=True)

    @cached_property
    def outcome(self) -> MetricsAtCuts:
        return MetricsAtCuts(self.dataset, self.cuts, self.parts.sum(axis=0))


def cross_fit(dataset: Dataset, procedure: Callable[[RankedRows], Array], blocks: Blocks | None) -> HeldOut:
    """For a `procedure` that gives one cut for each label."""
    return HeldOut(dataset, blocks, np.array([procedure(rows) for rows in training_sets(dataset, blocks)])[:, None])


def resampling(blocks: int, labels: int, seed: int) -> Array:
    """How often each bootstrap draw takes each block."""
    draws = max(FEWEST_DRAWS, min(DRAWS, CELLS_DRAWN // labels))
    return np.random.default_rng(seed).multinomial(blocks, np.full(blocks, 1 / blocks), draws).astype(np.float64)
