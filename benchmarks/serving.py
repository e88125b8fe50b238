"""Deciding one row, as a service does."""

import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np

import cutline
from benchmarks.measuring import heading, made_up, row

LABELS = (1, 26, 1000)
CALLS = 1000


def _microseconds(job: Callable[[], object]) -> float:
    return min(timeit.repeat(job, number=CALLS, repeat=9)) / CALLS * 1e6


def _one_row(labels: int) -> None:
    logits, truth = made_up(2000, labels)
    chosen = cutline.tune(cutline.Predictions(logits, truth, kind="logits"), method="exact")
    scores, cuts = logits[:1], np.array([label["cut"] for label in chosen.to_dict()["labels"]])
    np.testing.assert_array_equal(chosen.apply(logits), logits.astype(np.float64) > cuts)
    applied, bare = _microseconds(lambda: chosen.apply(scores)), _microseconds(lambda: scores.astype(np.float64) > cuts)
    row(f"{labels:,}", f"{applied:.1f} µs", f"{applied / bare:.1f}x")


def run(_: Path) -> None:
    heading("labels", "`apply` on one row", "of the bare comparison")
    for labels in LABELS:
        _one_row(labels)
