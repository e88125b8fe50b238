"""The rows behind a count."""

from typing import Any

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.core.dataset import Dataset
from cutline.core.matrix import MatrixDataset
from cutline.core.spans import SpanDataset
from cutline.core.truth import spelled

# (truth, flagged)
OUTCOMES = {"fp": (0, True), "fn": (1, False), "tp": (1, True), "tn": (0, False)}


def rows_frame(dataset: Dataset, rows: Array, first: dict[str, Any] | None = None) -> Any:
    """These rows' numbers (from 1), the columns in `first`, and all that was kept beside them."""
    columns = {"row": rows + 1, **(first or {})}
    for name in sorted(dataset.columns, key=lambda name: name != dataset.id_column):
        values = dataset.columns[name]
        values = values.iloc[rows].to_numpy() if hasattr(values, "iloc") else values[rows]
        title = f"{name} (saved)" if name in columns else name
        columns[title] = list(map(spelled, values)) if values.dtype == object else values
    if isinstance(dataset, SpanDataset) and len(dataset.documents) and not isinstance(dataset.documents[0], str):
        columns["tokens"] = [" ".join(map(str, dataset.documents[row])) for row in rows]
    return pd.DataFrame(columns)


def _cells_frame(dataset: Dataset, label: int, picked: Array, extra: dict[str, Any]) -> Any:
    cells = dataset.cells(label)
    scores = dataset.scores[label, picked] if isinstance(dataset, MatrixDataset) else cells.scores[picked]
    first = {**extra, "score": np.where(np.isfinite(scores), dataset.scale.thresholds(scores), np.nan)}
    if isinstance(dataset, SpanDataset):
        starts, ends = (
            np.concatenate([getattr(s, edge) for s in dataset.spans_of(label)]) for edge in ("start", "end")
        )
        first["span"] = [dataset.text_of(cells.rows[at], starts[at], ends[at]) for at in picked]
    elif isinstance(dataset, MatrixDataset) and len(dataset.names) > 1 and len(picked) * len(dataset.names) < 2**24:
        names = np.array(dataset.names, object)
        first["true labels"] = [", ".join(names[truth == 1]) for truth in dataset.truth[:, picked].T]
    return rows_frame(dataset, cells.rows[picked], first)


def examples(
    dataset: Dataset, label: int, cut: float, outcome: str, nearest: bool, most: int | None
) -> tuple[int, Any]:
    """How many cells have this outcome, and the first `most`: the most confident, or those `nearest` the cut."""
    dataset.need_rows("A list of examples")
    cells, (truth, flagged) = dataset.cells(label), OUTCOMES[outcome]
    picked = np.flatnonzero((cells.truth == truth) & (dataset.flags(cells, cut) == flagged))
    scores = dataset.scores[label] if isinstance(dataset, MatrixDataset) else cells.scores
    keys = scores[picked] * (-1 if flagged != nearest else 1)
    order = np.argpartition(keys, most)[:most] if most is not None and most < len(keys) else np.arange(len(keys))
    return len(picked), _cells_frame(dataset, label, picked[order[np.argsort(keys[order], kind="stable")]], {})


def changed(dataset: Dataset, before: Array, after: Array, most: int | None) -> tuple[int, Any]:
    """How many decisions a move changed, and the first `most` of them."""
    dataset.need_rows("A list of changed decisions")
    frames, total = [], 0
    for label in np.flatnonzero(before != after).tolist():
        cells = dataset.cells(label)
        now = dataset.flags(cells, after[label])
        picked = np.flatnonzero(now != dataset.flags(cells, before[label]))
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
    if not isinstance(dataset, MatrixDataset):
        return rows_frame(dataset, rows[:most])
    labels = [label for label in dict.fromkeys((flagged, true)) if label < len(dataset.names)]
    if labels:
        falling = (labels[0] == flagged) != nearest
        rows = rows[np.argsort(dataset.scores[labels[0], rows] * (-1 if falling else 1), kind="stable")]
    rows = rows[:most]
    scores = {f"score of {dataset.names[at]}": dataset.scale.thresholds(dataset.scores[at, rows]) for at in labels}
    return rows_frame(dataset, rows, scores)


def preview(dataset: Dataset, rows: int = 20, labels: int = 12) -> Any:
    """The first rows as they were understood."""
    shown = np.arange(min(rows, dataset.rows))
    first: dict[str, Any] = {}
    if isinstance(dataset, SpanDataset):
        for title, side in (("true spans", dataset.true), ("predicted spans", dataset.proposed)):
            here = [side[side.row == row] for row in shown]
            first[title] = [
                "; ".join(
                    f"{dataset.text_of(*at[:3])} ({dataset.names[at[3]]})"
                    for at in zip(s.row, s.start, s.end, s.label, strict=True)
                )
                for s in here
            ]
    elif isinstance(dataset, MatrixDataset):
        for at, name in enumerate(dataset.names[:labels]):
            first[f"{name}: score"] = dataset.scores[at, shown]
            first[f"{name}: truth"] = np.array(["no", "yes", "unknown"])[dataset.truth[at, shown]]
    return rows_frame(dataset, shown, first)
