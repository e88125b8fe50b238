"""Spreading NumPy work over the cores. Sorts and copies release the GIL, so threads are enough."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from cutline.arrays import Array

Job = TypeVar("Job")
Result = TypeVar("Result")

WORTH_THREADS = 1_000_000  # cells


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map(work: Callable[[Job], Result], jobs: Sequence[Job], cells: int) -> list[Result]:
    """`[work(job) for job in jobs]`, on every core when the jobs cover enough `cells` to pay for threads."""
    workers = min(cores(), len(jobs))
    if workers < 2 or cells < WORTH_THREADS:
        return [work(job) for job in jobs]
    size = max(1, len(jobs) // (8 * workers))
    runs = [jobs[at : at + size] for at in range(0, len(jobs), size)]
    with ThreadPoolExecutor(workers) as pool:
        return [result for run in pool.map(lambda run: [work(job) for job in run], runs) for result in run]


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
    return out, parallel_map(copy, corners, matrix.size)
