"""Detects overfitting: much better metrics on the training rows, or a validation loss that rises again.

A `history` is a data frame with the columns "step" (the training step), "train" and "validation" (the two losses).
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

# Every model does somewhat better on its training rows. A label is reported only if its F1 is lower by more than this
# gap and by more than chance, and its cross-entropy (if it has one) is higher by more than this factor.
WIDE_F1_GAP = 0.1
WORSE_LOSS_FACTOR = 1.25

SMALLEST_RISE = 0.03  # a smaller rise, as a share of the loss, is no reason to change checkpoints
USUAL_NOISE = 0.02  # the typical standard deviation of a validation loss, as a share of the loss
USUAL_NOISE_STEPS = 4  # the weight of USUAL_NOISE, in measurements, when it is averaged with the observed noise
BEYOND_NOISE = 4.0  # a rise must exceed this many standard errors, since noise alone gives about two
STEADY_RISES = 4  # this many rises in a row are seldom chance
MEDIAN_OF_NORMAL = 0.6745  # the median absolute value of a standard normal variable


def training_gaps(decisions: Decisions, train: Dataset) -> pd.DataFrame:
    """Return a table of each label's F1 and cross-entropy, on the training rows and on the rows of `decisions`.

    The largest F1 gap comes first. "beyond_chance" is true if the training F1's 95% interval is wholly above the other.
    """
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
    """Return whether the history has at least two validation losses, the fewest that can show a rise."""
    return bool(history.validation.count() >= 2)


def _relative_noise(losses: Array) -> float:
    """Estimate the standard deviation of the noise in a series of losses, as a share of the loss.

    The estimate uses second differences, because a smooth trend hardly affects them. Their variance is six times the
    variance of the noise. A short series says little, so the estimate is averaged with `USUAL_NOISE`.
    """
    losses = losses[np.argmax(losses <= losses[-1]) :]  # the first descent is curved, and is not noise
    bends = abs(np.diff(losses, 2)) / np.maximum(abs(losses[1:-1]), 1e-12)
    seen = float(np.median(bends)) / MEDIAN_OF_NORMAL / 6**0.5 if len(bends) > USUAL_NOISE_STEPS else USUAL_NOISE
    return float(np.sqrt(np.average([USUAL_NOISE**2, seen**2], weights=[USUAL_NOISE_STEPS, len(bends)])))


def _has_risen(losses: Array) -> bool:
    """Return whether a moving average of the losses ends above its minimum by more than noise would explain."""
    window = max(1, len(losses) // 5)
    smooth = np.convolve(losses, np.ones(window) / window, "valid")
    rise = (smooth[-1] - smooth.min()) / max(abs(float(smooth.min())), 1e-12)
    if not rise > SMALLEST_RISE:
        return False
    rises_steadily = len(losses) > STEADY_RISES and (np.diff(losses[-STEADY_RISES - 1 :]) > 0).all()
    return bool(rises_steadily or rise > BEYOND_NOISE * _relative_noise(losses) / window**0.5)


def parting_step(history: Any) -> float | None:
    """Return the training step at which overfitting begins, or None if there is no sign of it.

    This is the step with the lowest validation loss, provided that the validation loss then clearly rises while the
    training loss keeps falling.
    """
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
