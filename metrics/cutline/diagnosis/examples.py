"""The rows behind a count."""

from typing import Any

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.rule.names import value_text
from cutline.rule.rule import REVIEW

# (truth, flagged, in review)
OUTCOMES = {
    "fp": (0, True, False),
    "fn": (1, False, False),
    "tp": (1, True, False),
    "tn": (0, False, False),
    "review-true": (1, False, True),
    "review-false": (0, False, True),
}


def rows_frame(dataset: Dataset, rows: Array, first: dict[str, Any] | None = None) -> Any:
    """These rows' numbers (from 1), the columns in `first`, and all that was kept beside them."""
    columns = {"row": rows + 1, **(first or {})}
    for name in sorted(dataset.columns, key=lambda name: name != dataset.id_column):
        values = dataset.columns[name]
        values = values.iloc[rows].to_numpy() if hasattr(values, "iloc") else values[rows]
        title = f"{name} (saved)" if name in columns else name
        columns[title] = list(map(value_text, values)) if values.dtype == object else values
    return pd.DataFrame(columns | dataset.row_details(rows))


def _cells_frame(dataset: Dataset, label: int, picked: Array, extra: dict[str, Any]) -> Any:
    cells = dataset.scored_cells(label)
    scores = cells.scores[picked]
    first = {**extra, "score": np.where(np.isfinite(scores), dataset.scale.thresholds(scores), np.nan)}
    return rows_frame(dataset, cells.rows[picked], first | dataset.cell_details(label, picked))


def examples(decisions: Decisions, label: int, outcome: str, nearest: bool, most: int | None) -> tuple[int, Any]:
    """How many cells have this outcome, and the first `most`: the most confident, or those `nearest` the cut."""
    dataset = decisions.dataset
    dataset.need_rows("A list of examples")
    cells, (truth, flagged, in_review) = dataset.scored_cells(label), OUTCOMES[outcome]
    flags = decisions.flags(label)
    in_band = decisions.flags(label, REVIEW) & ~flags
    picked = np.flatnonzero((cells.truth == truth) & (flags == flagged) & (in_band == in_review))
    scores = cells.scores
    keys = scores[picked] * (-1 if flagged != nearest else 1)
    order = np.argpartition(keys, most)[:most] if most is not None and most < len(keys) else np.arange(len(keys))
    return len(picked), _cells_frame(dataset, label, picked[order[np.argsort(keys[order], kind="stable")]], {})


def changed(before: Decisions, after: Decisions, most: int | None) -> tuple[int, Any]:
    """How many decisions a move changed, and the first `most` of them."""
    dataset = after.dataset
    dataset.need_rows("A list of changed decisions")
    old, new = before.row_cuts().table, after.row_cuts().table
    moved = (old != new).any(axis=0) if old.shape == new.shape else np.ones(len(dataset.names), bool)
    frames, total = [], 0
    for label in np.flatnonzero(moved).tolist():
        cells, now = dataset.cells(label), after.flags(label)
        picked = np.flatnonzero(now != before.flags(label))
        room = None if most is None else max(most - total, 0)
        total += len(picked)
        if len(picked := picked[:room]):
            result = np.where(
                cells.truth[picked] < 0, "unknown", np.where(cells.truth[picked] == now[picked], "right", "wrong")
            )
            extra = {
                "label": dataset.names[label],
                "now": np.where(now[picked], "flagged", "not flagged"),
                "which is": result,
            }
            frames.append(_cells_frame(dataset, label, picked, extra))
    return total, pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()


def cell_rows_frame(dataset: Dataset, rows: Array, true: int, flagged: int, nearest: bool, most: int | None) -> Any:
    """A confusion cell's rows, with the two labels' scores, the most confident first."""
    labels = [label for label in dict.fromkeys((flagged, true)) if label < len(dataset.names)]
    scores = {at: found for at in labels if (found := dataset.scores_of_rows(at, rows)) is not None}
    order = np.arange(len(rows))
    if scores:
        falling = (labels[0] == flagged) != nearest
        order = np.argsort(scores[labels[0]] * (-1 if falling else 1), kind="stable")
    shown = {f"score of {dataset.names[at]}": dataset.scale.thresholds(one[order[:most]]) for at, one in scores.items()}
    return rows_frame(dataset, rows[order[:most]], shown)


def preview(dataset: Dataset, rows: int = 20, labels: int = 12) -> Any:
    """The first rows as they were understood."""
    shown = np.arange(min(rows, dataset.rows))
    return rows_frame(dataset, shown, dataset.as_understood(shown, labels))
