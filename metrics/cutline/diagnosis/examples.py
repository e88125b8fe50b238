"""Lists example rows, such as a label's false positives, as data frames for people to read.

In every function, `most` is the largest number of rows to return, and None means all of them. `among` is a mask of the
rows that may be listed, as from a search, and None allows all of them. Rows are numbered from 0.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.data.cells import Mistakes
from cutline.data.corrections import as_listed, correctable
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.data.dense import MulticlassDataset
from cutline.data.truncation import was_saved
from cutline.data.truth import TRUTH_WORDS
from cutline.reading.corrections_file import LABEL, SCORE, TRUE_CLASS, TRUTH
from cutline.rule.names import value_text
from cutline.rule.rule import REVIEW
from cutline.rule.scale import FAR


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

    Its columns are the row number, then `first_columns`, and then every column that was saved with the scores.
    """
    columns = {"row": rows, **(first_columns or {})}
    for name in sorted(dataset.columns, key=lambda name: name != dataset.id_column):
        values = dataset.columns[name]
        values = values.iloc[rows].array if isinstance(values, pd.Series) else values[rows]
        title = f"{name} (saved)" if name in columns else name
        columns[title] = list(map(value_text, values)) if values.dtype.kind in "OS" else values
    return pd.DataFrame(columns | dataset.row_details(rows))


def shown_scores(dataset: Dataset, labels: Array | int, ranked: Array) -> Array:
    """Convert ranked scores to the units of the thresholds. A cell with no saved score gets NaN."""
    return np.where(was_saved(dataset, labels, ranked), dataset.scale.thresholds(ranked), np.nan)


def _lowest_first(keys: Array, most: int | None) -> Array:
    """Return the positions of the `most` lowest keys, in order. Equal keys keep their order."""
    if most is None or most >= len(keys):
        return np.argsort(keys, kind="stable")
    candidates = np.flatnonzero(keys <= np.partition(keys, most)[most])
    return candidates[np.argsort(keys[candidates], kind="stable")[:most]]


def _cells_frame(dataset: Dataset, label: int, picked: Array, first_columns: dict[str, Any]) -> pd.DataFrame:
    """Return a table of some of a label's decisions, with their scores.

    `picked` holds indices into `dataset.scored_cells(label)`. A cell is one row of the data, or one span for span data.
    """
    cells = dataset.scored_cells(label)
    columns = {**first_columns, SCORE: shown_scores(dataset, label, cells.scores[picked])}
    return rows_frame(dataset, cells.rows[picked], columns | dataset.cell_details(label, picked))


def examples(
    decisions: Decisions, label: int, outcome: str, nearest: bool, most: int | None, among: Array | None = None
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
    picked = np.flatnonzero(matches if among is None else matches & among[cells.rows])
    highest_first = wanted.is_flagged != nearest
    keys = cells.scores[picked] * (-1 if highest_first else 1)
    return len(picked), _cells_frame(dataset, label, picked[_lowest_first(keys, most)], {})


def near_the_threshold(
    decisions: Decisions, label: int, is_flagged: bool, most: int | None, among: Array | None = None
) -> tuple[int, pd.DataFrame]:
    """Return the number of a label's decisions on one side of its threshold, and a table of them, the nearest first.

    They are the first to change when the threshold moves. Those with no score, or another top class, are left out.
    """
    dataset = decisions.dataset
    dataset.need_rows("A list of examples")
    cells, cuts = dataset.cells(label), decisions.row_cuts()
    matches = (dataset.flags(cuts, label, cells) == is_flagged) & was_saved(dataset, label, cells.scores)
    picked = np.flatnonzero(matches if among is None else matches & among[cells.rows])
    past_the_cut = cells.scores[picked]
    if cuts.line_of_row is not None:
        past_the_cut = dataset.scale.to_log_odds(past_the_cut) - dataset.scale.to_log_odds(
            cuts.of(label, cells.rows[picked])
        )
    nearest = picked[_lowest_first(past_the_cut if is_flagged else -past_the_cut, most)]
    truth = np.array(TRUTH_WORDS)[cells.truth[nearest]]
    return len(picked), _cells_frame(dataset, label, nearest, {"flagged": is_flagged, "applies": truth})


def worst_errors(decisions: Decisions, most: int | None, among: Array | None = None) -> tuple[int, pd.DataFrame]:
    """Return the number of wrong decisions over all labels, and a table of them, the most confident first."""
    dataset, total, batches = decisions.dataset, 0, []
    dataset.need_rows("A list of errors")

    def worst_of(mistakes: Mistakes) -> Mistakes:
        return mistakes.where(_lowest_first(-_confidence(decisions, mistakes), most))

    for found in dataset.mistakes(decisions.row_cuts()):
        listed = found if among is None else found.where(among[found.rows])
        total += len(listed.rows)
        batches.append(worst_of(listed))
    worst = worst_of(Mistakes(*map(np.concatenate, zip(*batches, strict=True))))
    frame = _labelled_frame(dataset, worst.rows, worst.labels, worst.truth, worst.scores)
    if dataset.has_spans:
        spans = np.empty(len(frame), object)
        for label in np.unique(worst.labels).tolist():
            spans[worst.labels == label] = dataset.cell_details(label, worst.places[worst.labels == label])["span"]
        frame.insert(frame.shape[1], "span", spans, allow_duplicates=True)
    return total, frame


def _confidence(decisions: Decisions, mistakes: Mistakes) -> Array:
    """Return how sure the model is of each wrong decision: the log-odds that it gives the wrong answer.

    Raw scores have no odds, so their distance from the threshold is used. A cell with no score comes last.
    """
    scale = decisions.dataset.scale
    is_scored = was_saved(decisions.dataset, mistakes.labels, mistakes.scores)
    for_yes = scale.to_log_odds(np.where(is_scored, mistakes.scores, 0))
    if scale.units == "raw":
        for_yes = for_yes - decisions.row_cuts().of(mistakes.labels, mistakes.rows).clip(-FAR, FAR)
    return np.where(is_scored, np.where(mistakes.truth == 1, -for_yes, for_yes), -np.inf)


def corrected_cells(dataset: Dataset, most: int | None, among: Array | None = None) -> tuple[int, pd.DataFrame]:
    """Return the number of corrected labels, and a table of them in the order of the rows."""
    cells = as_listed(dataset)
    cells = cells if among is None else cells.where(among[cells.rows])
    first = cells.where(np.arange(len(cells.rows))[:most])
    scores = correctable(dataset).scores[first.labels, first.rows]
    return len(cells.rows), _labelled_frame(dataset, first.rows, first.labels, first.truth, scores)


def _labelled_frame(dataset: Dataset, rows: Array, labels: Array, truth: Array, scores: Array) -> pd.DataFrame:
    """Return a table of cells of any labels. With another truth in some lines, it is a corrections file."""
    names = np.array([*dataset.names, "(none)", "(unknown)"], object)
    columns = {LABEL: names[labels], TRUTH: truth.astype(np.int64), SCORE: shown_scores(dataset, labels, scores)}
    frame = rows_frame(dataset, rows, columns)
    if isinstance(dataset, MulticlassDataset):
        frame = frame.rename(columns={TRUE_CLASS: f"{TRUE_CLASS} (saved)"})
        frame[TRUE_CLASS] = names[dataset.classes[rows]]
    return frame


def changed(
    before: Decisions, after: Decisions, most: int | None, among: Array | None = None
) -> tuple[int, pd.DataFrame]:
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
        if among is not None:
            differing = differing[among[dataset.cells(label).rows[differing]]]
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
