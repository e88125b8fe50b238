"""100 million rows under a 2 GB memory cap."""

import resource
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet

import cutline
from benchmarks.files import as_table
from benchmarks.measuring import heading, in_a_new_process, made_up, memory, row

SHARDS, ROWS, LABELS, CAP = 20, 5_000_000, 4, 2 * 10**9


def _under_the_cap(folder: Path) -> tuple[float, float]:
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    start = time.perf_counter()
    cutline.summarize(folder, out=folder / "summary.npz")
    return time.perf_counter() - start, memory("VmHWM")


def run(folder: Path) -> None:
    hits = np.zeros(LABELS, np.int64)
    for shard in range(SHARDS):
        logits, truth = made_up(ROWS, LABELS, seed=shard)
        hits += ((logits > 0) & (truth == 1)).sum(axis=0)
        pyarrow.parquet.write_table(as_table(logits, truth), folder / f"{shard}.parquet", use_dictionary=False)
    seconds, peak = in_a_new_process(_under_the_cap, folder)
    result = cutline.evaluate(cutline.load(folder / "summary.npz")).per_label
    np.testing.assert_array_equal(result.tp, hits)
    heading("rows x labels", "time", "peak memory, under a 2 GB cap", "summary", "error bound on AUC, AP")
    size, bounds = (
        (folder / "summary.npz").stat().st_size,
        f"{result.roc_auc_error.max():.1g}, {result.average_precision_error.max():.1g}",
    )
    row(f"{SHARDS * ROWS:,} x {LABELS}", f"{seconds:.0f} s", f"{peak:.0f} MB", f"{size / 1e3:.0f} kB", bounds)
