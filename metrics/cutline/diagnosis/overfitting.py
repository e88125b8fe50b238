"""Detects overfitting: much better metrics on the training rows, or losses that rise again or fail.

A `history` is a data frame with the columns "step" (the training step), "train" and "validation" (the two losses).
A loss is NaN at a step where it is missing, and infinite where the log says that it was NaN or infinite.
Its `attrs[BLANK_MAY_BE_NAN]` is true for a table, which writes a NaN loss and a missing one in the same way.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.diagnosis.checks import Check
from cutline.diagnosis.file_findings import FEW_POSITIVES, file_findings, same_goes_for
from cutline.errors import InputError, message_of
from cutline.finding import Finding
from cutline.measures.metrics import F1
from cutline.phrases import quoted
from cutline.reading.training_files import BLANK_MAY_BE_NAN
from cutline.stats.calibration import has_probabilities, losses
from cutline.stats.intervals import CountsWithVariance

# Every model does somewhat better on its training rows. A label is reported only if its F1 is lower by more than this
# gap and by more than chance, and its cross-entropy (if it has one) is higher by more than this factor.
WIDE_F1_GAP = 0.1
WORSE_LOSS_FACTOR = 1.25
SCORES_DO_NOT_FIT = ("columns-misaligned", "inverted-scores", "no-better-than-chance")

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


def gap_check(problem: str, decisions: Decisions, train: Dataset) -> Check:
    """Look for labels that score far better on the training rows, if those rows can be compared with these."""
    try:
        on_train, table = decisions.unweighted.on(train), training_gaps(decisions, train)
    except InputError as refusal:  # The training file may lack the column of the slices.
        return Check.not_made(problem, "In the training file, " + message_of(refusal))
    if any(finding.code in SCORES_DO_NOT_FIT for finding in file_findings(on_train.dataset.unweighted)):
        return Check.not_made(problem, "The training file's scores do not fit its truth. Check its columns.")
    findings = tuple(_gap_findings(table))
    if min(side.counts.support.max() for side in (on_train, decisions.unweighted)) < FEW_POSITIVES:
        return Check(problem, "There are too few positives to compare.", findings, was_made=False)
    return Check(problem, "Compared each label's F1 and cross-entropy.", findings)


def _gap_findings(table: pd.DataFrame) -> Iterator[Finding]:
    """Warn of the labels with a wide gap in a table from `training_gaps`."""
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
        yield Finding("overfit", message, names, "warning", "Far better on the training rows (overfitting)")


def _finite(history: Any, column: str) -> Any:
    """Return one loss as a Series that is indexed by the step, without the steps at which it is not a number."""
    losses = history.set_index("step")[column]
    return losses[np.isfinite(losses)]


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
    if len(losses) < 2:
        return False
    window = max(1, len(losses) // 5)
    smooth = np.convolve(losses, np.ones(window) / window, "valid")
    rise = (smooth[-1] - smooth.min()) / max(abs(float(smooth.min())), 1e-12)
    if not rise > SMALLEST_RISE:
        return False
    rises_steadily = len(losses) > STEADY_RISES and (np.diff(losses[-STEADY_RISES - 1 :]) > 0).all()
    return bool(rises_steadily or rise > BEYOND_NOISE * _relative_noise(losses) / window**0.5)


def _diverges(history: Any) -> bool:
    """Return whether the training loss rises again: along with the validation loss, or to above where it began."""
    train, validation = _finite(history, "train"), _finite(history, "validation")
    if not _has_risen(train.to_numpy()):
        return False
    window = max(1, len(train) // 5)
    earlier = train.loc[: validation.idxmin()].tail(window) if _has_risen(validation.to_numpy()) else train.head(window)
    return bool(train.tail(window).mean() > earlier.mean() + SMALLEST_RISE * abs(earlier.mean()))


def parting_step(history: Any) -> float | None:
    """Return the training step at which overfitting begins, or None if there is no sign of it.

    This is the step with the lowest validation loss, provided that the validation loss then clearly rises and the
    training loss does not.
    """
    validation = _finite(history, "validation")
    return float(validation.idxmin()) if _has_risen(validation.to_numpy()) and not _diverges(history) else None


def rising_loss_check(problem: str, history: Any) -> Check:
    """Look for a validation loss that rises again, and for a training loss that does."""
    train, validation = _finite(history, "train"), _finite(history, "validation")
    findings = []
    if _diverges(history):
        message = (
            f"The training loss is lowest at step {train.idxmin():g}. It rises from {train.min():.4g} there to "
            f"{train.iloc[-1]:.4g}, so training diverged. Use an earlier checkpoint, or lower the learning rate."
        )
        findings.append(Finding("loss-diverges", message, severity="grave"))
    elif (step := parting_step(history)) is not None:
        message = (
            f"The validation loss is lowest at step {step:g}. It rises from {validation.min():.4g} there to "
            f"{validation.iloc[-1]:.4g}, while the training loss does not. Compare that checkpoint with the last."
        )
        summary = f"The validation loss rises after step {step:g} (overfitting)"
        findings.append(Finding("overfit", message, (), "warning", summary))
    if len(validation) < 2:
        return Check(problem, "This needs at least two validation losses.", tuple(findings), was_made=False)
    return Check(problem, f"Followed both losses up to step {validation.index[-1]:g}.", tuple(findings))


def failed_loss_check(problem: str, history: Any) -> Check:
    """Look for a loss that is NaN or infinite. That is grave if the loss never becomes a number again."""
    findings = []
    for column, name in (("train", "training"), ("validation", "validation")):
        steps = _finite(history, column).index.to_numpy(float)
        last = steps.max(initial=-np.inf)
        failed = history.step[np.isinf(history[column])]
        if len(for_good := failed[failed > last]):
            message = (
                f"The {name} loss is NaN or infinite from step {for_good.iloc[0]:g} on, so training has "
                "probably failed. Use an earlier checkpoint, or lower the learning rate."
            )
            findings.append(Finding("loss-not-finite", message, severity="grave"))
        elif len(failed):
            message = f"The {name} loss is NaN or infinite at step {failed.iloc[0]:g}, but it recovers later."
            findings.append(Finding("loss-not-finite", message, severity="warning"))
        elif history.attrs.get(BLANK_MAY_BE_NAN) and _stops_early(steps, history.step):
            message = (
                f"The {name} loss is blank or NaN after step {last:g}, though the log goes on to step "
                f"{history.step.max():g}. If it was still being measured, training has failed."
            )
            findings.append(Finding("loss-not-finite", message, severity="warning"))
    return Check(problem, "Read every logged loss.", tuple(findings))


def _stops_early(steps: Array, all_steps: Any) -> bool:
    """Return whether a loss that has values at `steps` is then missing at two steps where it was due."""
    if len(steps) < 2:
        return False
    waits = (all_steps - steps[-1]) // np.diff(steps).max()
    return bool(waits[waits >= 1].nunique() >= 2)
