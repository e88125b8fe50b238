"""`tune` with its estimate, beside the usual loop and beside `evaluate`; and with slices, beside itself."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import f1_score

import cutline
from benchmarks.arrays import with_cutline
from benchmarks.measuring import heading, made_up, measure, row
from cutline.arrays import Array
from cutline.rule.scale import sigmoid

SLICES = 20


def usual_loop(logits: Array, truth: Array) -> list[float]:
    grid = np.linspace(0.05, 0.95, 19)
    return [
        max(f1_score(y, p > t, zero_division=0) for t in grid) for y, p in zip(truth.T, sigmoid(logits).T, strict=True)
    ]


def _compare(rows: int, labels: int, against_loop: bool) -> None:
    arrays = made_up(rows, labels)
    tuning = measure(lambda: cutline.tune(cutline.Predictions(*arrays, kind="logits")))
    peer = measure(lambda: (usual_loop if against_loop else with_cutline)(*arrays))
    what = "the loop of `f1_score` over 19 thresholds" if against_loop else "`evaluate`"
    row(f"{rows:,} x {labels:,}", f"{tuning.seconds:.2f} s", f"{tuning.seconds / peer.seconds:.2f}x the time of {what}")


def _by_slice(rows: int, labels: int, goal: str) -> None:
    (logits, truth), slices = made_up(rows, labels), np.random.default_rng(1).integers(SLICES, size=rows)
    logits += np.linspace(-1, 1, SLICES, dtype=np.float32)[slices, None]
    tuning = measure(lambda: cutline.tune(cutline.Predictions(logits, truth, kind="logits"), goal, by=slices))
    plain = measure(lambda: cutline.tune(cutline.Predictions(logits, truth, kind="logits"), goal))
    title = f"{rows:,} x {labels:,}, `{goal}` in {SLICES} slices"
    row(title, f"{tuning.seconds:.2f} s", f"{tuning.seconds / plain.seconds:.2f}x the time of one threshold a label")


def _with_every_option(rows: int, labels: int, slice_count: int) -> None:
    (logits, truth), rng = made_up(rows, labels), np.random.default_rng(1)
    slices, groups = rng.integers(slice_count, size=rows), rng.integers(rows // 4, size=rows)
    logits += np.linspace(-1, 1, slice_count, dtype=np.float32)[slices, None]
    options: dict[str, Any] = {"by": slices, "confidence": 0.9, "review": "recall>=0.9", "groups": groups}
    tuning = measure(
        lambda: cutline.tune(cutline.Predictions(logits, truth, kind="logits"), "precision>=0.8", **options), patience=8
    )
    plain = measure(lambda: cutline.tune(cutline.Predictions(logits, truth, kind="logits")))
    title = f"{rows:,} x {labels:,}, with {slice_count} slices, a guarantee, review and groups"
    row(title, f"{tuning.seconds:.2f} s", f"{tuning.seconds / plain.seconds:.2f}x the time of a plain `tune`")


def run(_: Path) -> None:
    heading("rows x labels", "`tune`", "which is")
    _compare(5_000, 100, against_loop=True)
    _compare(1_000_000, 100, against_loop=False)
    _compare(20_000, 5_000, against_loop=False)
    for rows, labels in ((5_000, 100), (200_000, 100)):
        for goal in ("f1", "recall>=0.9"):
            _by_slice(rows, labels, goal)
    for slice_count in (5, SLICES):
        _with_every_option(20_000, 100, slice_count)
