"""Spreading NumPy work over the cores. Sorts and copies release the GIL, so threads are enough."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

WORTH_THREADS = 1_000_000  # cells


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spread(work: Callable[[Job], Result], jobs: Sequence[Job], cells: int) -> list[Result]:
    """`[work(job) for job in jobs]`, on every core when the jobs cover enough `cells` to pay for threads."""
    workers = min(cores(), len(jobs))
    if workers < 2 or cells < WORTH_THREADS:
        return [work(job) for job in jobs]
    size = max(1, len(jobs) // (8 * workers))
    runs = [jobs[at : at + size] for at in range(0, len(jobs), size)]
    with ThreadPoolExecutor(workers) as pool:
        return [result for run in pool.map(lambda run: [work(job) for job in run], runs) for result in run]
