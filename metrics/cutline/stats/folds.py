"""Folds for cross-validation and resamples for the bootstrap. Both are built from random blocks of rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.summary import FOLDS
from cutline.errors import InputError

MOST_BLOCKS = 100  # with 100 blocks, a bootstrap standard error is accurate to about 7%
DRAWS = 400  # the number of bootstrap resamples
FEWEST_DRAWS, MOST_CELLS_DRAWN = 50, 2**22  # with very many labels, fewer draws keep the memory bounded


def independent_units(dataset: Dataset) -> int:
    """Return the number of groups, or of rows if there are no groups. Folds need at least two."""
    return dataset.rows if dataset.group_of_row is None else int(dataset.group_of_row.max()) + 1


@dataclass(frozen=True)
class RowBlocks:
    """A random division of the rows into `count` blocks, which never splits a group.

    `of_row` holds each row's block. Block b belongs to fold b % folds, and the bootstrap resamples whole blocks.
    """

    of_row: Array
    count: int

    @classmethod
    def of(cls, dataset: Dataset, seed: int) -> "RowBlocks | None":
        """Divide a dataset's rows into blocks. Return None for a summary, which stores its own folds but no rows."""
        if not dataset.has_rows:
            return None
        groups, units = dataset.group_of_row, independent_units(dataset)
        if units < 2:
            raise InputError(f"a held-out estimate needs at least two {'rows' if groups is None else 'groups'}.")
        count = min(MOST_BLOCKS, units)
        block_of_unit = np.random.default_rng(seed).permutation(units) % count
        return cls(block_of_unit if groups is None else block_of_unit[groups], count)

    @property
    def folds(self) -> int:
        return min(FOLDS, self.count)

    @cached_property
    def fold_of_row(self) -> Array:
        return self.of_row % self.folds


def bootstrap_weights(blocks: int, labels: int, seed: int) -> Array:
    """Return how many times each bootstrap resample contains each block, as resamples x blocks.

    `labels` is the number of labels. With very many labels, fewer resamples are drawn, to limit memory.
    """
    draws = max(FEWEST_DRAWS, min(DRAWS, MOST_CELLS_DRAWN // labels))
    return np.random.default_rng(seed).multinomial(blocks, np.full(blocks, 1 / blocks), draws).astype(np.float64)
