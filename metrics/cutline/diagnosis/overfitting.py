"""What the training rows say about the validation figures."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from cutline.core.counts import rate_intervals
from cutline.core.dataset import Dataset
from cutline.core.decisions import Decisions
from cutline.core.finding import Finding
from cutline.diagnosis.calibration import has_probabilities, losses
from cutline.diagnosis.file_findings import also
from cutline.diagnosis.leaks import leakage_findings
from cutline.phrases import quoted
from cutline.reading.training_files import Training

# Every model does somewhat better on its training rows. Overfitting takes both of these, beyond chance.
WIDE_GAP, WORSE_LOSS = 0.1, 1.25


def gaps(decisions: Decisions, train: Dataset) -> Any:
    """Each label's F1 and cross-entropy on the training rows and on these, the widest gap first."""
    here, there = decisions.raw, decisions.raw.on(train)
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
    return [*leakage_findings(decisions.raw, training), *overfit]
