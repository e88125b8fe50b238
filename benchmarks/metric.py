"""One `update` of `ThresholdMetric`, beside torchmetrics' F1 at one threshold and its curve with 100 thresholds."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torchmetrics.classification import MultilabelF1Score, MultilabelPrecisionRecallCurve

import cutline
from benchmarks.measuring import heading, made_up, row

SHAPES = ((32, 10), (256, 50), (4096, 50), (256, 1000))
BATCHES = 30


def _seconds_of_an_update(metric: Any, logits: torch.Tensor, truth: torch.Tensor) -> float:
    start = time.perf_counter()
    metric.update(logits, truth)
    if logits.is_cuda:
        torch.cuda.synchronize()
    return time.perf_counter() - start


def _one_shape(rows: int, labels: int, device: str) -> None:
    ours, f1 = cutline.ThresholdMetric(labels, goal="f1"), MultilabelF1Score(labels)
    metrics = [metric.to(device) for metric in (ours, f1, MultilabelPrecisionRecallCurve(labels, thresholds=100))]
    logits, truth = (torch.tensor(side).to(device).split(rows) for side in made_up(rows * BATCHES, labels))
    times = [[_seconds_of_an_update(metric, *batch) for batch in zip(logits, truth, strict=True)] for metric in metrics]
    start = time.perf_counter()
    result = ours.compute()
    computing = time.perf_counter() - start
    np.testing.assert_allclose(result["macro_f1"].item(), f1.compute().item(), atol=1e-6)
    update, of_f1, of_curve = np.median(times, axis=1)
    ratios = f"{update / of_f1:.1f}x", f"{of_curve / update:.0f}x"
    row(f"{rows:,} x {labels:,}", f"{update * 1e3:.2f} ms", *ratios, f"{computing:.2f} s")


def run(_: Path) -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    heading(
        f"batch, on the {device}", "`update`", "of `MultilabelF1Score`'s", "the curve takes", "`compute` with a goal"
    )
    for rows, labels in SHAPES:
        _one_shape(rows, labels, device)
