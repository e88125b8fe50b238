"""Copying rows x labels into labels x rows, so that each label's values lie side by side."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.core.parallel import spread


def by_label(matrix: Array, dtype: Any, inspect: Callable[[Array], Any]) -> tuple[Array, list[Any]]:
    """A labels x rows copy of a rows x labels matrix, and `inspect` of each tile while it is in cache."""
    rows, labels = matrix.shape
    out = np.empty((labels, rows), dtype)
    width = 1 if matrix.strides[0] == matrix.itemsize and rows > 2**16 else min(labels, 256)
    height = max(256, 2**17 // width) + 16  # off a power of two, which would thrash the cache

    def copy(corner: tuple[int, int]) -> Any:
        top, left = corner
        tile = matrix[top : top + height, left : left + width]
        seen = inspect(tile)
        with np.errstate(invalid="ignore"):
            out[left : left + width, top : top + height] = tile.T
        return seen

    corners = [(top, left) for left in range(0, labels, width) for top in range(0, rows, height)]
    return out, spread(copy, corners, matrix.size)
