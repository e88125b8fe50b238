"""Cells that name their labels: one class, a list, or several joined as in joy|fear."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cutline.arrays import is_sequence, objects
from cutline.data.truth import places_of
from cutline.reading.table import Field
from cutline.rule.names import value_text

JOINERS = ("|", ";", ",", " ", "+", "/")
MOST_CELLS = 2000  # distinct ones that are enough to tell the joiner


class Mentioned(NamedTuple):
    labels: list[str]
    joiner: str | None = None  # "" for a string of 0s and 1s


def _split(cell: str, joiner: str) -> list[str]:
    return [part.strip() for part in cell.split(joiner) if part.strip()]


def labels_mentioned(truth: Field, names: Sequence[str], width: int) -> Mentioned:
    """The labels in a column of truth, and what joins them within a cell."""
    if not truth.is_vector:
        return Mentioned(list({value_text(item) for cell in truth.values if is_sequence(cell) for item in cell}))
    cells = truth.distinct[: max(MOST_CELLS, 2 * width)]
    if not truth.is_text or min(places_of(cells, names), default=0) >= 0:
        return Mentioned(cells)
    if all(len(cell) == width and set(cell) <= {"0", "1"} for cell in cells):
        return Mentioned([], "")

    def merit(parts: list[str]) -> float:
        places = places_of(parts, names)
        known = sum(at >= 0 or part.isdecimal() for part, at in zip(parts, places, strict=True))
        return known / max(len(parts), 1) if names or known else -abs(len(parts) - width)

    splits = {joiner: list({part for cell in cells for part in _split(cell, joiner)}) for joiner in JOINERS}
    best = max(JOINERS, key=lambda joiner: merit(splits[joiner]))
    return Mentioned(splits[best], best) if merit(splits[best]) > merit(cells) else Mentioned(cells)


def split_cells(joiner: str, width: int, truth: Field) -> Field:
    """A list of labels a row; or rows x labels, where each cell spells out a 0 or 1 for every label."""
    if not joiner:
        return replace(truth, values=np.array([list(cell.ljust(width, "?")) for cell in truth.array], object))
    lists = [_split(value_text(cell), joiner) or None for cell in truth.array]
    is_spelled_out = all(cell and len(cell) == width and set(cell) <= {"0", "1"} for cell in lists)
    if is_spelled_out:
        return replace(truth, values=np.array(lists, object))
    return replace(truth, values=objects(lists if any(lists) else [[] for _ in lists]))


def as_lists(truth: Field) -> Field:
    """For lists of label numbers that happen to be equally long."""
    return replace(truth, values=objects(truth.values.tolist()))
