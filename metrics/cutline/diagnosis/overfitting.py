"""What the training rows say about the validation figures."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.diagnosis.file_findings import also
from cutline.diagnosis.leaks import leakage_findings
from cutline.finding import Finding
from cutline.measures.counts import rate_intervals
from cutline.phrases import quoted
from cutline.reading.training_files import Training
from cutline.stats.calibration import has_probabilities, losses

# Every model does somewhat better on its training rows. Overfitting takes both of these, beyond chance.
WIDE_GAP, WORSE_LOSS = 0.1, 1.25


def gaps(decisions: Decisions, train: Dataset) -> Any:
    """Each label's F1 and cross-entropy on the training rows and on these, the widest gap first."""
    here, there = decisions.unweighted, decisions.unweighted.on(train)
    dataset, train, places = here.dataset, there.dataset, there.places
    ours, theirs = here.counts[places], there.counts
    scored = has_probabilities(dataset) and has_probabilities(train)
    frame = pd.DataFrame(
        {
            "label": [dataset.names[at] for at in places],
            "train_f1": theirs.f1,
            "f1": ours.f1,
            "f1_gap": theirs.f1 - ours.f1,
            "train_cross_entropy": losses(train)[0] if scored else np.nan,
            "cross_entropy": losses(dataset)[0][places] if scored else np.nan,
            "beyond_chance": rate_intervals(theirs)[2, 0] > rate_intervals(ours)[2, 1],
        }
    )
    return frame[places >= 0].sort_values("f1_gap", ascending=False, kind="stable").reset_index(drop=True)


def _overfit(decisions: Decisions, train: Dataset) -> Iterator[Finding]:
    table = gaps(decisions, train)
    worse_loss = ~(table.cross_entropy <= WORSE_LOSS * table.train_cross_entropy)
    wide = table[table.beyond_chance & (table.f1_gap > WIDE_GAP) & worse_loss]
    if len(wide):
        first, names = wide.iloc[0], tuple(wide.label)
        entropy = f" (cross-entropy {first.train_cross_entropy:.3f} against {first.cross_entropy:.3f})"
        message = (
            f"{quoted(names[0])} has an F1 of {first.train_f1:.2f} on the training rows but {first.f1:.2f} here"
            f"{'' if np.isnan(first.cross_entropy) else entropy}.{also(names)} "
            "Try an earlier checkpoint or more data, and never tune thresholds on training rows."
        )
        yield Finding("overfit", message, names, severity="warning")


def training_findings(decisions: Decisions, training: Training) -> list[Finding]:
    overfit = _overfit(decisions, training.dataset) if training.dataset else ()
    return [*leakage_findings(decisions.unweighted, training), *overfit]


WORTH_TELLING = 0.03  # a smaller rise, as a share of the loss, is no reason to change checkpoints
USUAL_JITTER, ITS_WEIGHT = 0.02, 4  # a short history cannot show its own jitter, so this counts as four steps of it
BEYOND_JITTER = 4.0  # standard errors: the lowest of many noisy losses lies about two of them under their mean
STEADY_RISES = 4  # so many rises in a row are seldom chance
MEDIAN_OF_NORMAL = 0.6745  # of the size of a standard normal value


def can_be_judged(history: Any) -> bool:
    return bool(history.validation.count() >= 2)


def _jitter(losses: Array) -> float:
    """From second differences, which a smooth trend hardly enters and which vary six times as much as the noise."""
    losses = losses[np.argmax(losses <= losses[-1]) :]  # the first descent bends, and is no noise
    bends = abs(np.diff(losses, 2)) / np.maximum(abs(losses[1:-1]), 1e-12)
    seen = float(np.median(bends)) / MEDIAN_OF_NORMAL / 6**0.5 if len(bends) > ITS_WEIGHT else USUAL_JITTER
    return float(np.sqrt(np.average([USUAL_JITTER**2, seen**2], weights=[ITS_WEIGHT, len(bends)])))


def _has_risen(losses: Array) -> bool:
    window = max(1, len(losses) // 5)
    smooth = np.convolve(losses, np.ones(window) / window, "valid")
    lowest = max(abs(float(smooth.min())), 1e-12)
    rise = (smooth[-1] - smooth.min()) / lowest
    rises_steadily = len(losses) > STEADY_RISES and bool((np.diff(losses[-STEADY_RISES - 1 :]) > 0).all())
    return bool(rise > WORTH_TELLING and (rises_steadily or rise > BEYOND_JITTER * _jitter(losses) / window**0.5))


def parting_step(history: Any) -> float | None:
    """Where the validation loss is lowest, if it then rises while the training loss goes on falling."""
    if not can_be_judged(history):
        return None
    validation, train = (history.dropna(subset=name) for name in ("validation", "train"))
    best = validation.step[validation.validation.idxmin()]
    later, earlier = train.train[train.step > best], train.train[train.step <= best]
    still_falling = not len(later) or not len(earlier) or later.tail(3).mean() < earlier.tail(3).mean()
    return float(best) if still_falling and _has_risen(validation.validation.to_numpy()) else None


def history_findings(history: Any) -> list[Finding]:
    step = parting_step(history)
    if step is None:
        return []
    seen = history.validation.dropna()
    message = (
        f"The losses part at step {step:g}: the validation loss rises from {seen.min():.4g} there to "
        f"{seen.iloc[-1]:.4g}, while the training loss keeps falling. Compare that checkpoint with the last."
    )
    return [Finding("overfit", message, severity="warning")]
