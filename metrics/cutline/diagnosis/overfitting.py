"""What the training data and the loss history say about the validation figures."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.core.counts import rate_intervals
from cutline.core.dataset import Dataset
from cutline.core.decisions import Decisions
from cutline.core.finding import Finding
from cutline.core.remembering import remembered
from cutline.diagnosis.calibration import has_probabilities, losses
from cutline.diagnosis.file_findings import also
from cutline.phrases import counted, quoted
from cutline.reading import column_names
from cutline.reading.joining import counts_up, id_texts
from cutline.reading.training_files import Training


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
    worse_loss = ~(table.cross_entropy <= 1.25 * table.train_cross_entropy)
    wide = table[table.beyond_chance & (table.f1_gap > 0.1) & worse_loss]
    if len(wide):
        first, names = wide.iloc[0], tuple(wide.label)
        entropy = f" (cross-entropy {first.train_cross_entropy:.3f} against {first.cross_entropy:.3f})"
        message = (
            f"{quoted(names[0])} has an F1 of {first.train_f1:.2f} on the training rows but {first.f1:.2f} here"
            f"{'' if np.isnan(first.cross_entropy) else entropy}.{also(names)} "
            "Try an earlier checkpoint or more data, and never tune thresholds on training rows."
        )
        yield Finding("overfit", message, names, severity="warning")


def shared_rows(dataset: Dataset, train_columns: Mapping[str, Any]) -> tuple[Array, list[str]]:
    """Which rows have an id or a text that the training file has too, and the columns that showed it."""
    shared, by = np.zeros(dataset.rows, bool), []
    for name in dataset.columns:
        is_text = name.lower() in (*column_names.TEXTS, "title", "description", "comment", "comment_text")
        if name not in train_columns or not (is_text or column_names.is_id(name)):
            continue
        ours, theirs = (id_texts(side[name]).str.strip() for side in (dataset.columns, train_columns))
        if is_text:
            ours, theirs = (side.str.lower().str.replace(r"\s+", " ", regex=True) for side in (ours, theirs))
        elif (counts_up(ours) and counts_up(theirs)) or ours.nunique() < 0.05 * len(ours):
            continue  # row numbers, or a category that is merely called an id
        found = (ours.isin(theirs) & (ours != "")).to_numpy()
        if found.any():
            shared |= found
            by.append(name)
    return shared, by


@remembered
def _shared_with(dataset: Dataset, training: Training) -> tuple[Array, list[str]]:
    return shared_rows(dataset, training.columns)


def _leakage(decisions: Decisions, training: Training) -> Iterator[Finding]:
    dataset = decisions.dataset
    shared, by = _shared_with(dataset, training)
    if count := int(shared.sum()):
        now, clean = (
            decisions.counts.averages(),
            dataset.tally(decisions.row_cuts(), shared.view(np.int8), 2)[0].averages(),
        )
        without = (
            f"Without them, macro-F1 is {clean['macro']['f1']:.3f}, not {now['macro']['f1']:.3f}, and micro-F1 "
            f"{clean['micro']['f1']:.3f}, not {now['micro']['f1']:.3f}. "
        )
        message = (
            f"{count:,} of {counted(dataset.rows, 'row')} share their {' or '.join(map(quoted, by))} with the training "
            f"file. {without if count < dataset.rows else ''}Split the data so that no such row is on both sides."
        )
        yield Finding("possible-leakage", message, severity="grave")


def training_findings(decisions: Decisions, training: Training) -> list[Finding]:
    overfit = _overfit(decisions, training.dataset) if training.dataset else ()
    return [*_leakage(decisions.raw, training), *overfit]


def parting_step(history: Any) -> float | None:
    """Where the validation loss is lowest, if it then rises while the training loss goes on falling."""
    validation, train = (history.dropna(subset=name) for name in ("validation", "train"))
    if len(validation) < 2:
        return None
    best, last = validation.loc[validation.validation.idxmin()], validation.iloc[-1]
    later, earlier = train.train[train.step > best.step], train.train[train.step <= best.step]
    falling = not len(later) or not len(earlier) or later.tail(3).mean() < earlier.tail(3).mean()
    return float(best.step) if last.validation > best.validation + 0.03 * abs(best.validation) and falling else None


def history_findings(history: Any) -> list[Finding]:
    step = parting_step(history)
    if step is None:
        return []
    seen = history.validation.dropna()
    message = (
        f"The losses part at step {step:g}: the validation loss rises from {seen.min():.4g} there to "
        f"{seen.iloc[-1]:.4g}, "
        "while the training loss keeps falling. Compare that checkpoint with the last."
    )
    return [Finding("overfit", message, severity="warning")]
