"""Signs of overfitting: a gap between the training rows and these, and a validation loss that rises again.

A `history` is a data frame with the columns "step", "train" and "validation", which hold the losses during training.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.diagnosis.file_findings import same_goes_for
from cutline.finding import Finding
from cutline.measures.metrics import F1
from cutline.phrases import quoted
from cutline.stats.calibration import has_probabilities, losses
from cutline.stats.intervals import CountsWithVariance

# Every model does somewhat better on its training rows. Overfitting takes both of these, beyond chance.
WIDE_F1_GAP = 0.1
WORSE_LOSS_FACTOR = 1.25

SMALLEST_RISE = 0.03  # a smaller rise, as a share of the loss, is no reason to change checkpoints
USUAL_NOISE = 0.02  # of a validation loss from step to step, as a share of the loss
USUAL_NOISE_STEPS = 4  # a short history cannot show its own noise, so the usual noise counts as this many steps
BEYOND_NOISE = 4.0  # standard errors: the lowest of many noisy losses lies about two of them under their mean
STEADY_RISES = 4  # this many rises in a row are seldom chance
MEDIAN_OF_NORMAL = 0.6745  # the median absolute value of a standard normal variable


def training_gaps(decisions: Decisions, train: Dataset) -> pd.DataFrame:
    """Return each label's F1 and cross-entropy on the training rows and on these rows, the widest gap first."""
    on_train = decisions.unweighted.on(train)
    dataset, train, labels = decisions.dataset.unweighted, on_train.dataset, on_train.places
    counts, train_counts = decisions.unweighted.counts[labels], on_train.counts
    has_losses = has_probabilities(dataset) and has_probabilities(train)
    lowest_train_f1, _ = CountsWithVariance.of_rows(train_counts).interval(F1)
    _, highest_f1 = CountsWithVariance.of_rows(counts).interval(F1)
    frame = pd.DataFrame(
        {
            "label": [dataset.names[label] for label in labels],
            "train_f1": train_counts.f1,
            "f1": counts.f1,
            "f1_gap": train_counts.f1 - counts.f1,
            "train_cross_entropy": losses(train)[0] if has_losses else np.nan,
            "cross_entropy": losses(dataset)[0][labels] if has_losses else np.nan,
            "beyond_chance": lowest_train_f1 > highest_f1,
        }
    )
    return frame[labels >= 0].sort_values("f1_gap", ascending=False, kind="stable").reset_index(drop=True)


def gap_findings(decisions: Decisions, train: Dataset) -> Iterator[Finding]:
    """Warn of labels that score far better on the training rows than on these."""
    table = training_gaps(decisions, train)
    has_worse_loss = ~(table.cross_entropy <= WORSE_LOSS_FACTOR * table.train_cross_entropy)  # true for NaN too
    overfit = table[table.beyond_chance & (table.f1_gap > WIDE_F1_GAP) & has_worse_loss]
    if len(overfit):
        worst, names = overfit.iloc[0], tuple(overfit.label)
        both_losses = f" (cross-entropy {worst.train_cross_entropy:.3f} against {worst.cross_entropy:.3f})"
        message = (
            f"{quoted(names[0])} has an F1 of {worst.train_f1:.2f} on the training rows but {worst.f1:.2f} here"
            f"{'' if np.isnan(worst.cross_entropy) else both_losses}.{same_goes_for(names)} "
            "Try an earlier checkpoint or more data, and never tune thresholds on training rows."
        )
        yield Finding("overfit", message, names, severity="warning")


def has_enough_losses(history: Any) -> bool:
    """Return whether the history has the two validation losses that it takes to see a rise."""
    return bool(history.validation.count() >= 2)


def _relative_noise(losses: Array) -> float:
    """Estimate the noise in a series of losses, as a share of the loss.

    It comes from second differences, which a smooth trend hardly changes, and whose variance is six times the noise's.
    """
    losses = losses[np.argmax(losses <= losses[-1]) :]  # the first descent is curved, and is not noise
    bends = abs(np.diff(losses, 2)) / np.maximum(abs(losses[1:-1]), 1e-12)
    seen = float(np.median(bends)) / MEDIAN_OF_NORMAL / 6**0.5 if len(bends) > USUAL_NOISE_STEPS else USUAL_NOISE
    return float(np.sqrt(np.average([USUAL_NOISE**2, seen**2], weights=[USUAL_NOISE_STEPS, len(bends)])))


def _has_risen(losses: Array) -> bool:
    """Return whether the losses end clearly above their lowest value."""
    window = max(1, len(losses) // 5)
    smooth = np.convolve(losses, np.ones(window) / window, "valid")
    rise = (smooth[-1] - smooth.min()) / max(abs(float(smooth.min())), 1e-12)
    if not rise > SMALLEST_RISE:
        return False
    rises_steadily = len(losses) > STEADY_RISES and (np.diff(losses[-STEADY_RISES - 1 :]) > 0).all()
    return bool(rises_steadily or rise > BEYOND_NOISE * _relative_noise(losses) / window**0.5)


def parting_step(history: Any) -> float | None:
    """Return the step with the lowest validation loss, if that loss then rises while the training loss still falls."""
    if not has_enough_losses(history):
        return None
    validation, train = (history.dropna(subset=name) for name in ("validation", "train"))
    best = validation.step[validation.validation.idxmin()]
    later, earlier = train.train[train.step > best], train.train[train.step <= best]
    still_falls = not len(later) or not len(earlier) or later.tail(3).mean() < earlier.tail(3).mean()
    return float(best) if still_falls and _has_risen(validation.validation.to_numpy()) else None


def history_findings(history: Any) -> Iterator[Finding]:
    """Warn of a validation loss that rises while the training loss falls."""
    if (step := parting_step(history)) is not None:
        validation = history.validation.dropna()
        message = (
            f"The validation loss is lowest at step {step:g}. It rises from {validation.min():.4g} there to "
            f"{validation.iloc[-1]:.4g}, while the training loss keeps falling. Compare that checkpoint with the last."
        )
        yield Finding("overfit", message, severity="warning")
