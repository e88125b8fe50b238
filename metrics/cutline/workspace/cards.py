"""Rows as cards: the text or the image, then the true and the flagged labels. pages/common/cards.js draws them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cutline.data.corrections import may_have_no_class, replaced_truth
from cutline.data.decisions import Decisions
from cutline.data.dense import MatrixDataset, MulticlassDataset
from cutline.data.spans import SpanDataset
from cutline.data.truth import TRUTH_WORDS
from cutline.diagnosis.examples import shown_scores
from cutline.phrases import rough_text, shortened
from cutline.rule.rule import FLAG, REVIEW
from cutline.workspace.images import ImageFolder
from cutline.workspace.row_texts import saved_values, text_columns

LONGEST_TEXT = 50_000  # characters
LONGEST_FACT = 120
MOST_FACTS, MOST_LABELS = 10, 12


class Entry(NamedTuple):
    """A row in a list, with the label that it is listed for, if any. For entities, `span` says which one is meant."""

    row: int
    label: int | None = None
    span: str = ""


class Button(NamedTuple):
    """A button on a card, with the action that it sends: a key of `ACTIONS`, and then its arguments."""

    text: str
    action: tuple[Any, ...]


@dataclass(frozen=True)
class LabelLine:
    """One label on a card. `in_the_file` is the truth before it was corrected, or "" if it was not."""

    name: str
    score: str
    decision: str
    truth: str
    is_wrong: bool
    in_the_file: str
    buttons: list[Button]


@dataclass(frozen=True)
class Card:
    """One row.

    Attributes:
        texts: The row's texts, by column.
        facts: Its other saved values, by column.
        image: Its thumbnail as a data URL. It is "" if the file cannot be shown, and None if the data has no images.
        marked: For entities, the text with its true and with its flagged spans, each as (text, tag) pieces.
        labels: The label that the row is listed for, and then those that are true, flagged or corrected.
        note: Which entity is meant, how many labels were left out, or that the row has no class.
    """

    row: int
    texts: list[tuple[str, str]]
    facts: list[tuple[str, str]]
    image: str | None
    marked: list[list[tuple[str, str]]] = field(default_factory=list)
    labels: list[LabelLine] = field(default_factory=list)
    note: str = ""


def entries_of(decisions: Decisions, frame: pd.DataFrame, label: int | None) -> list[Entry]:
    """Return the lines of a table of examples as entries. If `label` is None, the table has a column for it."""
    data = decisions.dataset
    if frame.empty:
        return []
    labels = [data.positions[name] for name in frame["label"]] if label is None else [label] * len(frame)
    spans = [""] * len(frame)
    if data.has_spans and "span" in frame and "score" in frame:
        spans = [
            f"“{span}” as {data.names[label]}" + ("" if np.isnan(score) else f", with the score {rough_text(score)}")
            for span, label, score in zip(frame["span"], labels, frame["score"], strict=True)
        ]
    listed = zip(frame["row"].tolist(), labels, spans, strict=True)
    return [Entry(row, label if label < len(data.names) else None, span) for row, label, span in listed]


def cards_of(decisions: Decisions, entries: list[Entry], images: ImageFolder | None) -> list[Card]:
    data = decisions.dataset
    prose, image_column = text_columns(data), images and images.column_in(data)

    def card(entry: Entry) -> Card:
        values = saved_values(data, entry.row)
        texts = [(name, _at_most(text, LONGEST_TEXT)) for name, text in values.items() if name in prose]
        other_columns = [name for name in values if name not in prose][:MOST_FACTS]
        facts = [(name, shortened(values[name], LONGEST_FACT)) for name in other_columns]
        image = (images.thumbnail(values.get(image_column, "")) or "") if images and image_column else None
        if isinstance(data, SpanDataset):
            marked = data.marked_row(decisions.row_cuts(), entry.row)
            whole = "".join(text for text, _ in marked[0]).strip()
            texts = [(name, text) for name, text in texts if values[name] != whole]
            marked = [[(_at_most(text, LONGEST_TEXT), tag) for text, tag in pieces] for pieces in marked]
            return Card(entry.row, texts, facts, image, marked, note=entry.span)
        lines, left_out = _label_lines(decisions, entry)
        note = f"{left_out:,} more true or flagged labels are not shown." if left_out else ""
        if isinstance(data, MulticlassDataset) and data.classes[entry.row] == len(data.names):
            note = "In truth, this row belongs to none of the classes."
        return Card(entry.row, texts, facts, image, labels=lines, note=note)

    return [card(entry) for entry in entries]


def _at_most(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]} […and {len(text) - length:,} more characters]"


def _label_lines(decisions: Decisions, entry: Entry) -> tuple[list[LabelLine], int]:
    """Return the lines of a row's labels, and the number of labels that did not fit on the card."""
    data, row = decisions.dataset, entry.row
    assert isinstance(data, MatrixDataset)
    every_label = np.arange(len(data.names))
    scores, truth = data.scores[:, [row]][:, 0], data.truth[:, [row]][:, 0]
    flagged, reviewed = (
        decisions.row_cuts(level).flags(data.scale, scores, every_label, row) for level in (FLAG, REVIEW)
    )
    is_shown = reviewed | flagged
    if isinstance(data, MulticlassDataset):
        is_shown = every_label == data.top[row]
        flagged, reviewed = flagged & is_shown, np.zeros_like(flagged)
    replaced = replaced_truth(data)
    replaced = replaced.where(replaced.rows == row)
    in_the_file = dict(zip(replaced.labels.tolist(), replaced.truth.tolist(), strict=True))
    is_shown |= truth == 1
    is_shown[replaced.labels[replaced.truth == 1] if data.has_exclusive_labels else replaced.labels] = True
    others = np.flatnonzero(is_shown)
    first = [entry.label] if entry.label is not None else [0] if len(data.names) == 1 else []
    labels = list(dict.fromkeys([*first, *others[np.argsort(-scores[others], kind="stable")].tolist()]))

    def line(label: int) -> LabelLine:
        score, known = float(shown_scores(data, label, scores[label])), int(truth[label])
        is_corrected = label in in_the_file
        return LabelLine(
            name=data.names[label],
            score="no saved score" if np.isnan(score) else f"score {rough_text(score)}",
            decision="flagged" if flagged[label] else "in review" if reviewed[label] else "not flagged",
            truth=TRUTH_WORDS[known],
            is_wrong=known >= 0 and known != int(flagged[label]),
            in_the_file=TRUTH_WORDS[in_the_file[label]] if is_corrected else "",
            buttons=[Button("Take back", ("take-back", row, label))]
            if is_corrected
            else _buttons(data, row, label, known),
        )

    return [line(label) for label in labels[:MOST_LABELS]], len(labels[MOST_LABELS:])


def _buttons(data: MatrixDataset, row: int, label: int, truth: int) -> list[Button]:
    """Return the buttons that correct a label which has this `truth` now."""
    yes, no = (("correct", row, label, value) for value in (True, False))
    if not isinstance(data, MulticlassDataset):
        return [Button("Change truth to yes", yes)] * (truth != 1) + [Button("Change truth to no", no)] * (truth != 0)
    if truth != 1:
        return [Button("Make it the true class", yes)]
    return [Button("Change to no class", no)] if may_have_no_class(data) else []
