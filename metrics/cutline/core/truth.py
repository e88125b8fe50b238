"""The many ways to write truth, brought to 1, 0, and -1 for unknown."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cutline import limits
from cutline.arrays import Array, is_sequence
from cutline.core.transposing import by_label
from cutline.errors import InputError
from cutline.phrases import listing, quoted
from cutline.rule.names import NO, YES, positions_of, spelled

BLANK = frozenset({"", "nan", "none", "null", "<na>", "na", "n/a", "#n/a", "?", "-", "-100"})
IGNORED = -100


@dataclass(frozen=True)
class Classes:
    """One class a row: the sorted distinct `names`, and each row's place among them (-1: blank)."""

    names: list[str]
    codes: Array

    @classmethod
    def of(cls, values: Array) -> "Classes":
        if values.dtype.kind in "biu" and len(values) and -128 < int(values.min()) <= int(values.max()) < 128:
            small = values.astype(np.int8)  # no sort for the usual few classes
            low, high = int(small.min()), int(small.max())
            if (low, high) == (0, 1):
                return cls(["0", "1"], small)
            seen = [value for value in range(low, high + 1) if value in (low, high) or (small == value).any()]
            found: list[Any] = [value for value in seen if value != IGNORED]
            table = np.full(256, -1, np.int16)
            table[found] = range(len(found))
            return cls([str(value) for value in found], table[small.view(np.uint8)])
        if values.dtype.kind == "f" and len(values) and ((values == 0) | (values == 1)).all():
            return cls.of(values == 1)
        if values.dtype.kind in "biuf":
            unique, codes = np.unique(values, return_inverse=True)
            names = [spelled(value) for value in unique]
        else:
            places: dict[str, int] = {}
            codes = np.fromiter((places.setdefault(spelled(v), len(places)) for v in values), np.int64, len(values))
            names = list(places)
        return cls(names, codes).renamed({"": None, str(IGNORED): None})

    def renamed(self, changes: dict[str, str | None]) -> "Classes":
        """With some classes merged into others, or (None) made unknown."""
        after = [changes.get(name, name) for name in self.names]
        kept = {name for name in after if name is not None}
        names = sorted(kept, key=float if all(map(is_number, kept)) else str)
        places = {name: at for at, name in enumerate(names)}
        return Classes(names, np.array([-1 if name is None else places[name] for name in after] + [-1])[self.codes])

    def row_of(self, name: str) -> int:
        return int(np.argmax(self.codes == self.names.index(name))) + 1


def is_number(text: str) -> bool:
    return re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", text) is not None


def cut_soft(values: Array, above: float | None) -> Array:
    """Soft truth as 0 and 1, with unknowns kept."""
    if above is None or values.dtype.kind not in "biuf":
        return values
    if not np.isfinite(above):
        raise InputError(f"--truth-above takes a number, not {above}.")
    unknown = (values != values) | (values == IGNORED)
    if above >= 0 and values[~unknown].min(initial=0) == -1 and not ((values > -1) & (values < 0)).any():
        unknown |= (values == -1) & (values == 0).any()
    return np.where(unknown, IGNORED, values > above).astype(np.int8)


def not_yes_or_no(value: str, place: str) -> InputError:
    if is_number(value) and not float(value).is_integer():
        return InputError(
            f"truth must be 0 or 1, but {place} holds the fraction {float(value):.4g}. If the truth is soft, say where "
            "to cut it with --truth-above 0.5. If these are the scores, give them first."
        )
    return InputError(
        f"truth must be 0 or 1 (or true/false, yes/no), but {place} holds {quoted(value)}. Leave unknown truth blank "
        "or at -100; cut counts or ratings with --truth-above X."
    )


def yes_or_no(matrix: Array, names: Sequence[str]) -> Array:
    """Rows x labels of truth, as int8 labels x rows."""
    if matrix.dtype.kind not in "biuf":
        matrix = _words_as_numbers(matrix, names)
    truth, plain = by_label(matrix, np.int8, _is_plain)
    if all(plain):
        return truth
    by_row = matrix.T
    unknown = (by_row != by_row) | (by_row == np.int64(IGNORED))
    minus, zero = by_row == np.int64(-1), by_row == 0
    bad = ~(unknown | minus | zero | (by_row == 1))
    if bad.any():
        label, row = np.unravel_index(bad.argmax(), bad.shape)
        raise not_yes_or_no(spelled(by_row[label, row]), f"row {row + 1} of {quoted(names[label])}")
    truth[minus] = -1 if zero.any() else 0
    truth[unknown] = -1
    return truth


def _is_plain(tile: Array) -> bool:
    if tile.dtype.kind == "f":
        return bool(((tile == 0) | (tile == 1)).all())
    return tile.dtype.kind == "b" or bool(tile.min() >= 0 and tile.max() <= 1)


def _words_as_numbers(matrix: Array, names: Sequence[str]) -> Array:
    classes = Classes.of(matrix.reshape(-1))
    numbers = []
    for at, word in enumerate(classes.names):
        lower = word.lower()
        if not (is_number(word) or lower in YES or lower in NO or lower in BLANK):
            row, label = divmod(int(np.argmax(classes.codes == at)), matrix.shape[1])
            raise not_yes_or_no(word, f"row {row + 1} of {quoted(names[label])}")
        numbers.append(float(word) if is_number(word) else np.nan if lower in BLANK else float(lower in YES))
    return np.array([*numbers, np.nan])[classes.codes].reshape(matrix.shape)


def two_classes(values: Array) -> Classes:
    """The classes of a binary task, with spellings of yes and no merged and unknowns taken out."""
    classes = Classes.of(values)
    if len(classes.names) > 1:
        real = [name for name in classes.names if name.lower() not in BLANK]
        if len(real) >= 2 or all(name.lower() in YES | NO for name in real):
            first: dict[str, str] = {}
            changes = {
                name: first.setdefault(unicodedata.normalize("NFKC", name).casefold(), name) if name in real else None
                for name in reversed(classes.names)
            }
            if any(name != new for name, new in changes.items()):
                classes = classes.renamed(changes)
    if "-1" in classes.names and "0" in classes.names:
        classes = classes.renamed({"-1": None})
    for name in classes.names:
        if is_number(name) and not float(name).is_integer():
            raise not_yes_or_no(name, f"row {classes.row_of(name)}")
    return classes


def class_indices(classes: Classes, names: Sequence[str] | None, width: int) -> tuple[Array, list[str], str | None]:
    """Each row's score column (-1: unknown), the columns' names, and how the two were matched if it was a guess."""
    found, guess = classes.names, None
    places = positions_of(found, names, shared=True) if names else [-1] * len(found)
    odd = [name for name, place in zip(found, places, strict=True) if place < 0 and name.lower() not in BLANK | {"-1"}]
    real = [name for name in found if name.lower() not in BLANK]
    if odd and all(re.fullmatch(r"-?\d+", name) for name in real):
        numbers = [int(name) if name in real else -1 for name in found]
        start = int(max(numbers) == width and 0 not in numbers)
        if start:
            guess = f"class numbers run from 1, so 1 is the first of the {width} score columns"
        places = [number - start if number != -1 else -1 for number in numbers]
        for name, number, place in zip(found, numbers, places, strict=True):
            if number != -1 and not 0 <= place < width:
                raise InputError(
                    f"row {classes.row_of(name)} has class {name}, but there are {width} score columns, numbered from "
                    "0. Renumber the classes, or list them in column order with --names."
                )
    elif odd and names is None and len(found) == width and not any(map(is_number, found)):
        names, places = found, list(range(width))
        guess = "the score columns have no names, so they are the classes in sorted order, as in scikit-learn"
    elif odd:
        if is_number(odd[0]) and not float(odd[0]).is_integer():
            raise not_yes_or_no(odd[0], f"row {classes.row_of(odd[0])}")
        have = f"the score columns are {listing(names)}" if names else f"the {width} score columns have no names"
        raise InputError(
            f"row {classes.row_of(odd[0])} has class {quoted(odd[0])}, but {have}. "
            "List the classes in column order with --names."
        )
    return np.array([*places, -1])[classes.codes], list(names or map(str, range(width))), guess


def is_label_lists(values: Array) -> bool:
    return values.dtype == object and values.ndim == 1 and any(is_sequence(cell) for cell in values[:1000])


def from_label_lists(
    lists: Array, names: Sequence[str] | None, width: int
) -> tuple[Array, list[str] | None, list[str]]:
    """Rows x labels of truth, the labels' names, and the listed labels that have no score column."""
    cells = [list(cell) if is_sequence(cell) else [cell] if spelled(cell) else [] for cell in lists]
    rows = np.repeat(np.arange(len(cells)), [len(cell) for cell in cells])
    flat = [item.item() if hasattr(item, "item") else item for cell in cells for item in cell]
    classes = Classes.of(np.fromiter(flat, object, len(flat)))
    numeric = all(name.isdecimal() for name in classes.names)
    if numeric and set(classes.names) == {"0", "1"} and any(len(cell) > len(set(cell)) for cell in cells):
        row = next(row for row, cell in enumerate(cells) if len(cell) != width)
        raise InputError(f"row {row + 1} has {len(cells[row])} truth values for {width} scores. Save one a label.")
    places = positions_of(classes.names, names or [], shared=True)
    if numeric and -1 in places:
        places = [int(name) if int(name) < width else -1 for name in classes.names]
    elif names is None and classes.names:
        if len(classes.names) != width:
            raise InputError(
                f"the truth names {len(classes.names)} labels, but the {width} score columns have no names. "
                "List the labels in column order with --names."
            )
        names, places = classes.names, list(range(width))
    unscored = [name for name, place in zip(classes.names, places, strict=True) if place < 0]
    if unscored and len(unscored) == len(places):
        raise InputError(f"the truth lists {listing(unscored)}, and no score column has such a name. Check --names.")
    limits.check_shape(len(cells), width)
    labels = np.array([*places, -1])[classes.codes]
    matrix = np.zeros((len(cells), width), np.int8)
    matrix[rows[labels >= 0], labels[labels >= 0]] = 1
    return matrix, None if names is None else list(names), unscored
