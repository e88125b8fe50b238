"""Runs NumPy work on all cores. Sorts and copies release the GIL, so threads are enough."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from cutline.arrays import Array

Job = TypeVar("Job")
Result = TypeVar("Result")

FEWEST_CELLS_FOR_THREADS = 1_000_000


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map(work: Callable[[Job], Result], jobs: Sequence[Job], cells: int) -> list[Result]:
    """Return `[work(job) for job in jobs]`, using threads if the jobs together cover enough array `cells`."""
    workers = min(cores(), len(jobs))
    if workers < 2 or cells < FEWEST_CELLS_FOR_THREADS:
        return [work(job) for job in jobs]
    size = max(1, len(jobs) // (8 * workers))
    batches = [jobs[start : start + size] for start in range(0, len(jobs), size)]
    with ThreadPoolExecutor(workers) as pool:
        results = pool.map(lambda batch: [work(job) for job in batch], batches)
        return [result for batch in results for result in batch]


def by_label(matrix: Array, dtype: Any, inspect: Callable[[Array], Any]) -> tuple[Array, list[Any]]:
    """Transpose a (rows, labels) matrix into a new (labels, rows) array of `dtype`, one tile at a time.

    Also return what `inspect` gives for each tile. It is called while the tile is in the CPU's cache, which saves a
    second pass over the matrix.
    """
    rows, labels = matrix.shape
    out = np.empty((labels, rows), dtype)
    width = 1 if matrix.strides[0] == matrix.itemsize and rows > 2**16 else min(labels, 256)
    height = max(256, 2**17 // width) + 16  # not a power of two, which would thrash the cache

    def copy(corner: tuple[int, int]) -> Any:
        top, left = corner
        tile = matrix[top : top + height, left : left + width]
        inspected = inspect(tile)
        with np.errstate(invalid="ignore"):
            out[left : left + width, top : top + height] = tile.T
        return inspected

    corners = [(top, left) for left in range(0, labels, width) for top in range(0, rows, height)]
    return out, parallel_map(copy, corners, matrix.size)
