"""From a large file to its result, beside pyarrow's bare read."""

import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

import cutline
from benchmarks.arrays import with_cutline
from benchmarks.measuring import heading, in_a_new_process, made_up, measure, memory, row
from cutline.arrays import Array

DEMO = Path(__file__).parent.parent / "data" / "debtags-test.npz"
FORMATS = {
    "csv": (pyarrow.csv.write_csv, pyarrow.csv.read_csv),
    "parquet": (pyarrow.parquet.write_table, pyarrow.parquet.read_table),
}


def as_table(logits: Array, truth: Array) -> Any:
    sides = (("logit", logits), ("true", truth))
    return pa.table({f"{role}_l{label}": column for role, side in sides for label, column in enumerate(side.T.copy())})


def _compare(path: Path, rows: int, labels: int) -> None:
    arrays, (write, read) = made_up(rows, labels), FORMATS[path.suffix[1:]]
    write(as_table(*arrays), path)
    bare, evaluation = measure(lambda: read(path).num_rows), measure(lambda: with_cutline(*arrays))
    loaded = measure(lambda: cutline.evaluate(cutline.load(path)).per_label.f1.tolist())
    assert loaded.result == evaluation.result[0]
    times = (f"{timing.seconds:.2f} s" for timing in (loaded, bare, evaluation))
    row(
        f"{rows:,} x {labels}, {path.suffix[1:]}",
        *times,
        f"{(loaded.seconds - evaluation.seconds) / bare.seconds:.2f}x",
    )


def _write_top_five(path: Path, rows: int, labels: int) -> None:
    rng = np.random.default_rng(0)
    with path.open("w") as file:
        for _ in range(rows):
            top = {f"l{label}": round(rng.random(), 3) for label in rng.choice(labels, 5, replace=False)}
            print(json.dumps({"scores": top, "labels": [name for name in top if rng.random() < top[name]]}), file=file)


def _evaluate_alone(path: Path) -> tuple[float, float, float]:
    """CPU seconds, those of only parsing the lines, and the whole process's peak memory."""
    cutline.load(DEMO)  # so that imports are not timed
    start = time.process_time()
    cutline.evaluate(cutline.load(path)).to_dict()
    middle, peak = time.process_time(), memory("VmHWM")
    _ = [json.loads(line) for line in path.read_text().splitlines()]
    return middle - start, time.process_time() - middle, peak


def _top_scores(folder: Path) -> None:
    print()
    heading("top-5 scores in JSON Lines", "file", "CPU time", "against json.loads", "peak memory of the process")
    for rows, labels in ((15_000, 3_000), (150_000, 30_000)):
        _write_top_five(path := folder / "top.jsonl", rows, labels)
        seconds, parsing, peak = in_a_new_process(_evaluate_alone, path)
        size = f"{path.stat().st_size / 1e6:.1f} MB"
        row(f"{rows:,} x {labels:,}", size, f"{seconds:.1f} s", f"{seconds / parsing:.0f}x", f"{peak:.0f} MB")


def run(folder: Path) -> None:
    heading("file", "load and evaluate", "bare read", "evaluation alone", "reading, against the bare read")
    for suffix in FORMATS:
        for shape in ((1_000_000, 50), (10_000_000, 1)):
            _compare(folder / f"big.{suffix}", *shape)
    _top_scores(folder)
