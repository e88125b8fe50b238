"""`TunedClassifier` beside scikit-learn's `TunedThresholdClassifierCV`: time to fit, and F1 on new rows."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import make_classification, make_multilabel_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.multioutput import MultiOutputClassifier

import cutline
from benchmarks.measuring import heading, row
from cutline.arrays import Array

NEW_ROWS = 20_000
FOLDS = 5  # the default of both tuners


def binary(rows: int, seed: int) -> tuple[Array, Array]:
    X, y = make_classification(rows, n_informative=5, weights=[0.95], random_state=seed)
    return X, y


def multilabel(rows: int, seed: int) -> tuple[Array, Array]:
    X, y = make_multilabel_classification(rows, n_classes=12, n_labels=1, length=15, random_state=seed)
    return X, y


def _rivals(is_binary: bool) -> list[Any]:
    """Return an untuned model, scikit-learn's tuner and cutline's. scikit-learn's gets one label at a time."""
    plain = LogisticRegression(max_iter=300)
    scikit_learns = TunedThresholdClassifierCV(plain, scoring="f1")
    if not is_binary:
        plain, scikit_learns = MultiOutputClassifier(plain), MultiOutputClassifier(scikit_learns)
    return [plain, scikit_learns, cutline.TunedClassifier(plain)]


def _trial(X: Array, y: Array, rows: int) -> list[tuple[float, float]]:
    """Fit each rival on the first `rows` rows. Return its CPU seconds, and its F1 on the other rows."""
    results = []
    if y.ndim == 2:
        y = y[:, y[:rows].sum(axis=0) >= FOLDS]  # scikit-learn's tuner fails on a rarer label
    for model in _rivals(y.ndim == 1):
        start = time.process_time()
        model.fit(X[:rows], y[:rows])
        seconds = time.process_time() - start
        score = f1_score(y[rows:], model.predict(X[rows:]), average="binary" if y.ndim == 1 else "macro")
        results.append((seconds, score))
    return results


def _compare(task: str, make: Callable[[int, int], tuple[Array, Array]], rows: int, seeds: int) -> None:
    seconds, scores = np.array([_trial(*make(rows + NEW_ROWS, seed), rows) for seed in range(seeds)]).T
    gain = 100 * (scores[2] - scores[1])
    difference = f"{gain.mean():+.1f} ± {gain.std(ddof=1) / np.sqrt(seeds):.1f}"
    ratio = f"{np.median(seconds[2] / seconds[1]):.2f}x"
    row(task, f"{rows:,}", seeds, *(f"{score:.3f}" for score in scores.mean(axis=1)), difference, ratio)


def run(_: Path) -> None:
    heading(
        "task", "rows", "seeds", "F1 at 0.5", "scikit-learn's", "cutline's", "gain, in points", "cutline's CPU time"
    )
    _compare("binary", binary, 1_000, 40)
    _compare("binary", binary, 100_000, 5)
    _compare("12 labels", multilabel, 1_000, 8)
