"""From arrays to each label's F1, ROC-AUC and average precision."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import cutline
from benchmarks.measuring import Measurement, heading, in_a_new_process, made_up, measure, row
from cutline.arrays import Array

SHAPES = ((200_000, 50), (2_000_000, 50), (10_000_000, 1), (20_000, 5_000))


def with_cutline(logits: Array, truth: Array) -> Any:
    labels = cutline.evaluate(cutline.Predictions(logits, truth, kind="logits")).to_dict()["labels"]
    return [[label[key] for label in labels] for key in ("f1", "roc_auc", "average_precision")]


def with_sklearn(logits: Array, truth: Array) -> Any:
    from sklearn import metrics

    if truth.shape[1] == 1:
        logits, truth = logits[:, 0], truth[:, 0]
    f1 = metrics.f1_score(truth, logits > 0, average=None if truth.ndim > 1 else "binary")
    return np.vstack(
        [f1, *(area(truth, logits, average=None) for area in (metrics.roc_auc_score, metrics.average_precision_score))]
    )


def with_torchmetrics(logits: Array, truth: Array) -> Any:
    import torch
    from torchmetrics.functional import classification

    names = ("f1_score", "auroc", "average_precision")
    scores, true = torch.from_numpy(logits), torch.from_numpy(truth).long()
    if truth.shape[1] == 1:
        return [[getattr(classification, f"binary_{name}")(scores[:, 0], true[:, 0]).item()] for name in names]
    return [
        getattr(classification, f"multilabel_{name}")(scores, true, truth.shape[1], average=None).tolist()
        for name in names
    ]


def label_by_label(logits: Array, truth: Array, library: Any) -> Any:
    """Measure a library that takes one label at a time. F1 is left to NumPy, which is faster at it."""
    metrics = []
    for scores, true in zip(np.ascontiguousarray(logits.T), np.ascontiguousarray(truth.T).view(bool), strict=True):
        flagged = scores > 0
        f1 = 2 * np.count_nonzero(flagged & true) / (np.count_nonzero(flagged) + np.count_nonzero(true))
        metrics.append([f1, library.roc_auc(true, scores), library.average_precision(true, scores)])
    return np.transpose(metrics)


def with_scors(logits: Array, truth: Array) -> Any:
    import scors

    return label_by_label(logits, truth, scors)


def with_rapidstats(logits: Array, truth: Array) -> Any:
    from rapidstats import metrics

    return label_by_label(logits, truth, metrics)


# Each with how closely it must agree. torchmetrics ranks after a float32 sigmoid, which makes new ties.
PEERS: dict[str, tuple[Callable[[Array, Array], Any], float]] = {
    "scikit-learn": (with_sklearn, 1e-9),
    "torchmetrics": (with_torchmetrics, 2e-3),
    "scors": (with_scors, 1e-6),
    "rapidstats": (with_rapidstats, 1e-6),
}


def _measure(work: Callable[[Array, Array], Any], rows: int, labels: int) -> Measurement:
    work(*made_up(5000, min(labels, 2)))  # imports and first calls are not timed
    arrays = made_up(rows, labels)
    return measure(lambda: work(*arrays))


def run(_: Path) -> None:
    heading("rows x labels", "cutline", "its memory", *PEERS)
    measured = []
    for rows, labels in SHAPES:
        baseline, cells = in_a_new_process(_measure, with_cutline, rows, labels), []
        for name, (work, tolerance) in PEERS.items():
            peer = in_a_new_process(_measure, work, rows, labels)
            np.testing.assert_allclose(baseline.result, peer.result, atol=tolerance, rtol=0, err_msg=name)
            cells.append(f"{peer.seconds / baseline.seconds:.1f}x, {peer.megabytes:,.0f} MB")
        share = baseline.megabytes / (5 * rows * labels / 1e6)
        row(
            f"{rows:,} x {labels:,}",
            f"{baseline.seconds:.3f} s",
            f"{baseline.megabytes:,.0f} MB, {share:.1f}x the input",
            *cells,
        )
        measured.append(baseline)
    small, large = measured[:2]
    print(
        f"\nTen times the rows: {large.seconds / small.seconds:.1f}x the time, "
        f"{large.megabytes / small.megabytes:.1f}x the memory."
    )
