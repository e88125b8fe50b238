"""Makes data for the benchmarks, measures time and memory, and prints tables."""

import multiprocessing
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cutline.arrays import Array


@dataclass(frozen=True)
class Measurement:
    seconds: float
    megabytes: float  # the peak, above what the process held before
    result: Any


def made_up(rows: int, labels: int, seed: int = 0) -> tuple[Array, Array]:
    """Return float32 logits and int8 truth, with prevalences from 0.2% to 20% (3% for one label)."""
    rng, shares = np.random.default_rng(seed), np.geomspace(0.002, 0.2, labels) if labels > 1 else 0.03
    truth = (rng.random((rows, labels), np.float32) < shares).view(np.int8)
    logits = rng.standard_normal((rows, labels), np.float32)
    logits *= 1.5
    logits += 4 * truth - 4
    return logits, truth


def memory(counter: str, process: int | str = "self") -> float:
    found = re.search(rf"{counter}:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    assert found
    return int(found[1]) * 1024 / 1e6


def measure(job: Callable[[], Any], patience: float = 3.0) -> Measurement:
    """Return the first run's peak memory and the best time of up to five runs, or of `patience` seconds of them."""
    Path("/proc/self/clear_refs").write_text("5")
    before, times, peak = memory("VmRSS"), list[float](), 0.0
    while len(times) < 5 and sum(times) < patience:
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
        peak = peak or memory("VmHWM") - before
    return Measurement(min(times), peak, result)


def in_a_new_process(work: Callable[..., Any], *arguments: Any) -> Any:
    """Call `work` in a fresh process, so that it inherits no memory or threads from an earlier measurement."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def heading(*cells: str) -> None:
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
