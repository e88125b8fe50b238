"""From a large file to its result, beside pyarrow's bare read."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

import cutline
from benchmarks.arrays import with_cutline
from benchmarks.measuring import heading, made_up, measure, row
from cutline.arrays import Array

FORMATS = {
    "csv": (pyarrow.csv.write_csv, pyarrow.csv.read_csv),
    "parquet": (pyarrow.parquet.write_table, pyarrow.parquet.read_table),
}


def as_table(logits: Array, truth: Array) -> Any:
    sides = (("logit", logits), ("true", truth))
    return pa.table({f"{role}_l{at}": column for role, side in sides for at, column in enumerate(side.T.copy())})


def _compare(path: Path, rows: int, labels: int) -> None:
    arrays, (write, read) = made_up(rows, labels), FORMATS[path.suffix[1:]]
    write(as_table(*arrays), path)
    bare, evaluation = measure(lambda: read(path).num_rows), measure(lambda: with_cutline(*arrays))
    ours = measure(lambda: cutline.evaluate(cutline.load(path)).per_label.f1.tolist())
    assert ours.result == evaluation.result[0]
    times = (f"{one.seconds:.2f} s" for one in (ours, bare, evaluation))
    row(f"{rows:,} x {labels}, {path.suffix[1:]}", *times, f"{(ours.seconds - evaluation.seconds) / bare.seconds:.2f}x")


def run(folder: Path) -> None:
    heading("file", "load and evaluate", "bare read", "evaluation alone", "reading, against the bare read")
    for suffix in FORMATS:
        for shape in ((1_000_000, 50), (10_000_000, 1)):
            _compare(folder / f"big.{suffix}", *shape)
