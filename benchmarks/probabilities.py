"""Calibrated probabilities: their log loss on the demo beside scikit-learn's methods, and the time that they take."""

from functools import partial
from pathlib import Path

import numpy as np
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import cutline
from benchmarks.measuring import heading, made_up, measure, row
from cutline.api.predictions import dataset_of
from cutline.arrays import Array
from cutline.diagnosis.reliability import reliability
from cutline.rule.scale import sigmoid
from cutline.tuning.calibrating import calibration_curves
from cutline.tuning.ranked_rows import RankedRows

DEMO = Path(__file__).parent.parent / "data"
DRAWS = 10


def _platt(scores: Array, truth: Array, new: Array) -> Array:
    """Platt scaling with his smoothed targets, which also suit a label that has no positives."""
    target = np.where(truth, (truth.sum() + 1) / (truth.sum() + 2), 1 / ((~truth).sum() + 2))
    both_ways = np.tile(scores, 2)[:, None], np.repeat([1, 0], len(scores)), np.r_[target, 1 - target]
    return np.asarray(LogisticRegression(C=1e4).fit(*both_ways).predict_proba(new[:, None])[:, 1])


def _isotonic(scores: Array, truth: Array, new: Array) -> Array:
    """Isotonic regression that stays half a row away from 0 and 1, where one mistake has infinite loss."""
    margin = 0.5 / len(scores)
    regression = IsotonicRegression(y_min=margin, y_max=1 - margin, out_of_bounds="clip")
    return np.asarray(regression.fit(scores, truth).predict(new))


def _demo(split: str) -> tuple[Array, Array]:
    file = np.load(DEMO / f"debtags-{split}.npz")
    return file["logits"].astype(np.float64), file["truth"] > 0


def _log_losses(rows: int) -> None:
    """Fit each method to random validation rows, and print its mean log loss on the test file."""
    (all_logits, all_truth), (new, new_truth), losses = _demo("validation"), _demo("test"), []
    for seed in range(DRAWS):
        drawn = np.random.default_rng(seed).permutation(len(all_logits))[:rows]
        logits, truth = all_logits[drawn], all_truth[drawn]
        peers = (np.column_stack(list(map(fit, logits.T, truth.T, new.T))) for fit in (_platt, _isotonic))
        ours = cutline.tune(cutline.Predictions(logits, truth, kind="logits")).probabilities(new)
        losses.append([log_loss(new_truth.ravel(), table.ravel()) for table in (sigmoid(new), *peers, ours)])
    row(f"{rows:,}", *(f"{loss:.4f}" for loss in np.mean(losses, axis=0)))


def _times(rows: int, labels: int) -> None:
    logits, truth = made_up(rows, labels)
    tuning = measure(lambda: cutline.tune(cutline.Predictions(logits, truth, kind="logits")))
    dataset = dataset_of(cutline.Predictions(logits, truth, kind="logits"))
    searched = RankedRows(dataset)
    _ = searched.model  # the search fits it anyway
    once = 1e-9  # these results are cached, so only the first run counts
    fitting = measure(lambda: calibration_curves(dataset, searched), patience=once)
    view = measure(lambda: reliability(dataset, 0), patience=once)
    one_row, all_rows = (measure(partial(tuning.result.probabilities, part)) for part in (logits[:1], logits))
    row(
        f"{rows:,} x {labels:,}",
        f"{fitting.seconds:.3f} s of {tuning.seconds:.2f} s",
        f"{1000 * one_row.seconds:.2f} ms",
        f"{all_rows.seconds:.2f} s",
        f"{view.seconds:.2f} s",
    )


def run(_: Path) -> None:
    heading("tuning rows", "as saved", "Platt", "isotonic", "cutline")
    for rows in (200, 1000, 4000):
        _log_losses(rows)
    print()
    heading("rows x labels", "part of `tune`", "`probabilities`, one row", "all rows", "the page's held-out test")
    _times(200_000, 50)
    _times(20_000, 5_000)
