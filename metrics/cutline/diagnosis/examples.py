"""Lists example rows, such as a label's false positives, as data frames for people to read.

In every function, `most` is the largest number of rows to return, and None means all of them.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.rule.names import value_text
from cutline.rule.rule import REVIEW


class _Outcome(NamedTuple):
    truth: int
    is_flagged: bool = False
    is_in_review: bool = False


OUTCOMES = {
    "fp": _Outcome(truth=0, is_flagged=True),
    "fn": _Outcome(truth=1),
    "tp": _Outcome(truth=1, is_flagged=True),
    "tn": _Outcome(truth=0),
    "review-true": _Outcome(truth=1, is_in_review=True),
    "review-false": _Outcome(truth=0, is_in_review=True),
}


def rows_frame(dataset: Dataset, rows: Array, first_columns: dict[str, Any] | None = None) -> pd.DataFrame:
    """Return a table of the rows with the indices `rows`.

    Its columns are the row number (from 1), then `first_columns`, and then every column that was saved with the scores.
    """
    columns = {"row": rows + 1, **(first_columns or {})}
    for name in sorted(dataset.columns, key=lambda name: name != dataset.id_column):
        values = dataset.columns[name]
        values = values.iloc[rows].array if isinstance(values, pd.Series) else values[rows]
        title = f"{name} (saved)" if name in columns else name
        columns[title] = list(map(value_text, values)) if values.dtype.kind in "OS" else values
    return pd.DataFrame(columns | dataset.row_details(rows))


def _cells_frame(dataset: Dataset, label: int, picked: Array, first_columns: dict[str, Any]) -> pd.DataFrame:
    """Return a table of some of a label's decisions, with their scores.

    `picked` holds indices into `dataset.scored_cells(label)`. A cell is one row of the data, or one span for span data.
    """
    cells = dataset.scored_cells(label)
    scores = cells.scores[picked]
    columns = {**first_columns, "score": np.where(np.isfinite(scores), dataset.scale.thresholds(scores), np.nan)}
    return rows_frame(dataset, cells.rows[picked], columns | dataset.cell_details(label, picked))


def examples(
    decisions: Decisions, label: int, outcome: str, nearest: bool, most: int | None
) -> tuple[int, pd.DataFrame]:
    """Return the number of a label's decisions that have `outcome` (a key of `OUTCOMES`), and a table of them.

    The table starts with the scores that are farthest from the threshold or, with `nearest`, nearest to it.
    """
    dataset = decisions.dataset
    dataset.need_rows("A list of examples")
    cells, wanted = dataset.scored_cells(label), OUTCOMES[outcome]
    flagged = decisions.flags(label)
    in_review = decisions.flags(label, REVIEW) & ~flagged
    matches = (cells.truth == wanted.truth) & (flagged == wanted.is_flagged) & (in_review == wanted.is_in_review)
    picked = np.flatnonzero(matches)
    highest_first = wanted.is_flagged != nearest
    keys = cells.scores[picked] * (-1 if highest_first else 1)
    first = np.argpartition(keys, most)[:most] if most is not None and most < len(keys) else np.arange(len(keys))
    in_order = first[np.argsort(keys[first], kind="stable")]
    return len(picked), _cells_frame(dataset, label, picked[in_order], {})


def changed(before: Decisions, after: Decisions, most: int | None) -> tuple[int, pd.DataFrame]:
    """Return the number of decisions that differ between `before` and `after`, and a table of those decisions.

    Both must be for the same rows.
    """
    dataset = after.dataset
    dataset.need_rows("A list of changed decisions")
    old, new = before.row_cuts().table, after.row_cuts().table
    moved = (old != new).any(axis=0) if old.shape == new.shape else np.ones(len(dataset.names), bool)
    frames, total = [], 0
    for label in np.flatnonzero(moved).tolist():
        flagged = after.flags(label)
        differing = np.flatnonzero(flagged != before.flags(label))
        picked = differing if most is None else differing[: max(most - total, 0)]
        total += len(differing)
        if len(picked):
            truth = dataset.cells(label).truth[picked]
            columns = {
                "label": dataset.names[label],
                "now": np.where(flagged[picked], "flagged", "not flagged"),
                "which is": np.where(truth < 0, "unknown", np.where(truth == flagged[picked], "right", "wrong")),
            }
            frames.append(_cells_frame(dataset, label, picked, columns))
    return total, pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()


def cell_rows_frame(
    dataset: Dataset, rows: Array, true: int, flagged: int, nearest: bool, most: int | None
) -> pd.DataFrame:
    """Return a table of `rows`, which are the rows in one cell of the label-against-label confusion matrix.

    `true` and `flagged` are the indices of the cell's two labels, and the table shows the scores of both. An index
    equal to the number of labels means "no label". `nearest` sets the order, as in `examples`.
    """
    labels = [label for label in dict.fromkeys((flagged, true)) if label < len(dataset.names)]
    scores = {label: found for label in labels if (found := dataset.scores_of_rows(label, rows)) is not None}
    order = np.arange(len(rows))
    if scores:
        highest_first = (labels[0] == flagged) != nearest
        order = np.argsort(scores[labels[0]] * (-1 if highest_first else 1), kind="stable")
    picked = order[:most]
    columns = {f"score of {dataset.names[label]}": dataset.scale.thresholds(scores[label][picked]) for label in scores}
    return rows_frame(dataset, rows[picked], columns)


def preview(dataset: Dataset, rows: int = 20, labels: int = 12) -> pd.DataFrame:
    """Return the first rows, with the scores and truth of the first labels as cutline understood them."""
    shown = np.arange(min(rows, dataset.rows))
    return rows_frame(dataset, shown, dataset.preview_columns(shown, labels))
