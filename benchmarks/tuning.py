"""`tune` with its estimate, beside the usual loop and beside `evaluate`."""

from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score

import cutline
from benchmarks.arrays import with_cutline
from benchmarks.measuring import heading, made_up, measure, row
from cutline.arrays import Array
from cutline.rule.scale import sigmoid


def usual_loop(logits: Array, truth: Array) -> list[float]:
    grid = np.linspace(0.05, 0.95, 19)
    return [
        max(f1_score(y, p > t, zero_division=0) for t in grid) for y, p in zip(truth.T, sigmoid(logits).T, strict=True)
    ]


def _compare(rows: int, labels: int, against_loop: bool) -> None:
    arrays = made_up(rows, labels)
    ours = measure(lambda: cutline.tune(cutline.Predictions(*arrays, kind="logits")))
    peer = measure(lambda: (usual_loop if against_loop else with_cutline)(*arrays))
    what = "the loop of `f1_score` over 19 thresholds" if against_loop else "`evaluate`"
    row(f"{rows:,} x {labels:,}", f"{ours.seconds:.2f} s", f"{ours.seconds / peer.seconds:.2f}x the time of {what}")


def run(_: Path) -> None:
    heading("rows x labels", "`tune`", "which is")
    _compare(5_000, 100, against_loop=True)
    _compare(1_000_000, 100, against_loop=False)
    _compare(20_000, 5_000, against_loop=False)
