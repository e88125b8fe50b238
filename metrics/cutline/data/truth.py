"""Converts the many ways of writing truth to 1, 0, and -1 for unknown."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cutline.arrays import Array, is_sequence
from cutline.data.hints import ArrayHints
from cutline.data.sparse_matrix import Sparse
from cutline.errors import InputError
from cutline.finding import Finding
from cutline.messages import Message, Option
from cutline.parallel import by_label
from cutline.phrases import counted, listing, quoted
from cutline.rule.names import NO, YES, positions_of, value_text
from cutline.rule.spec import ScoreSpec

BLANK = frozenset({"", "nan", "none", "null", "<na>", "na", "n/a", "#n/a", "?", "-", "-100"})
IGNORED = -100
UNKNOWN_TRUTH = "unknown-truth"  # the code of the finding about it
TRUTH_WORDS = ("no", "yes", "unknown")  # indexed by a truth of 0, 1 or -1
BLANK_IS_NO = Finding(
    "blank-means-no",
    Message(
        "The truth holds only one value and blanks, so a blank is read as no. If it means unknown, set ",
        Option("blank", "unknown"),
        ".",
    ),
)


class NoTruthError(InputError):
    """There are scores, but no truth or only blank truth. They can still be read alone."""


@dataclass(frozen=True)
class ClassCodes:
    """A vector of class values, encoded as integers like a pandas `Categorical`.

    Attributes:
        names: The distinct classes as text, sorted.
        codes: Each row's position in `names`, or -1 where it is blank.
    """

    names: list[str]
    codes: Array

    @classmethod
    def of(cls, values: Array, seen: Sequence[str] = ()) -> "ClassCodes":
        """Encode a vector of values. The classes in `seen` are included even if no row here has them."""
        present = cls._present(values)
        others = [name for name in seen if name not in ("", str(IGNORED), *present.names)]
        if not others:
            return present
        names = [*present.names, *others]
        return cls(names, np.where(present.codes < 0, len(names), present.codes)).renamed({})

    @classmethod
    def _present(cls, values: Array) -> "ClassCodes":
        """Encode a vector of values, with only the classes that occur in it. Blanks and -100 get the code -1."""
        if values.dtype.kind in "biu" and len(values) and -128 < int(values.min()) <= int(values.max()) < 128:
            small = values.astype(np.int8)  # small integers are encoded with a lookup table, which avoids a sort
            low, high = int(small.min()), int(small.max())
            if (low, high) == (0, 1):
                return cls(["0", "1"], small)
            seen = [value for value in range(low, high + 1) if value in (low, high) or (small == value).any()]
            found: list[Any] = [value for value in seen if value != IGNORED]
            table = np.full(256, -1, np.int16)
            table[found] = range(len(found))
            return cls([str(value) for value in found], table[small.view(np.uint8)])
        if values.dtype.kind == "f" and len(values) and ((values == 0) | (values == 1)).all():
            return cls._present(values == 1)
        if values.dtype.kind in "biuf":
            unique, codes = np.unique(values, return_inverse=True)
            names = [value_text(value) for value in unique]
        else:
            places: dict[str, int] = {}
            codes = np.fromiter((places.setdefault(value_text(v), len(places)) for v in values), np.int64, len(values))
            names = list(places)
        return cls(names, codes).renamed({"": None, str(IGNORED): None})

    def renamed(self, changes: dict[str, str | None]) -> "ClassCodes":
        """Return a copy with the classes renamed by `changes`, which is {old name: new name}, and sorted again.

        Classes that end up with the same name are merged. A new name of None makes the class's rows unknown.
        """
        after = [changes.get(name, name) for name in self.names]
        kept = {name for name in after if name is not None}
        names = sorted(kept, key=float if all(map(is_number, kept)) else str)
        places = {name: position for position, name in enumerate(names)}
        return ClassCodes(names, np.array([-1 if name is None else places[name] for name in after] + [-1])[self.codes])

    def row_of(self, name: str) -> int:
        """Return the first row that has this class, counted from 1 for a message."""
        return int(np.argmax(self.codes == self.names.index(name))) + 1


def is_number(text: str) -> bool:
    return re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", text) is not None


def places_of(found: Sequence[str], names: Sequence[str]) -> list[int]:
    """Return the position in `names` of each class in `found`, or -1 if it is not there.

    Numeric names also match by value, because a class code such as "250.00" may have been read as the number 250.
    """
    places = positions_of(found, names, shared=True)
    if min(places, default=0) >= 0:
        return places
    by_value: dict[float, int] = {}
    for position, name in enumerate(names):
        if "." in name and is_number(name):
            by_value[float(name)] = -1 if float(name) in by_value else position
    if not by_value:
        return places
    pairs = zip(found, places, strict=True)
    return [by_value.get(float(name), -1) if position < 0 and is_number(name) else position for name, position in pairs]


def settled(
    truth: Array | Sparse, is_yes_or_no: bool, hints: ArrayHints
) -> tuple[Array | Sparse, tuple[str, ...], list[Finding]]:
    """Apply the user's options `blank` and `truth_above` to the truth.

    Blanks become 0 if `blank` is "no". They also do if `blank` is unset and the truth marks only the positives. With
    `truth_above`, numbers above that value become 1 and the others 0. `is_yes_or_no` says that the truth answers yes or
    no for each label, and does not name one of several classes.

    Returns:
        The converted truth, in the same shape; `hints.seen`, converted in the same way; and findings about what was
        assumed.
    """
    values = np.append(truth.values, truth.fill) if isinstance(truth, Sparse) else truth
    seen, notes = hints.seen, []
    blanks = None if hints.blank == "unknown" else blanks_in(values)
    if hints.blank == "no":
        seen = tuple(name or "0" for name in seen)
    if blanks is not None and blanks.any():
        if hints.blank == "no" and not is_yes_or_no:
            raise InputError(
                Option("blank", "no"), " needs a truth of yes and no, and this one names classes. Leave it out."
            )
        if hints.blank == "no" or (is_yes_or_no and _only_says_yes([*seen, *ClassCodes.of(values[~blanks]).names])):
            values = np.where(blanks, "0" if values.dtype.kind == "U" else 0, values)
            seen, notes = tuple(name or "0" for name in seen), [BLANK_IS_NO] * (hints.blank is None)
    if hints.truth_above is not None and values.dtype.kind in "biuf":
        values, seen = _binarized(values, hints.truth_above, seen), ("0", "1") * bool(seen)
    if isinstance(truth, Sparse):
        return replace(truth, values=values[:-1], fill=values[-1]), seen, notes
    return values, seen, notes


def blanks_in(values: Array) -> Array | None:
    """Return a mask of the blank values, or None if values of this type cannot be blank."""
    if values.dtype.kind in "OU":
        flat = values.reshape(-1)
        return np.fromiter((not value_text(cell) for cell in flat), bool, len(flat)).reshape(values.shape)
    return np.isnan(values) if values.dtype.kind == "f" else None


def _only_says_yes(names: Sequence[str]) -> bool:
    """Return whether there are values other than blanks, and all of them mean yes, as 1, "yes" and "x" do."""
    marks = {name.lower() for name in names} - BLANK
    return bool(marks) and marks <= YES | {"x", "1.0"}


def _binarized(values: Array, above: float, seen: Sequence[str]) -> Array:
    """Convert soft truth to 1 where a value is greater than `above`, 0 where it is not, and `IGNORED` if unknown.

    NaN and -100 are unknown. So is -1, if `above` is not negative, no other value is negative, and there is also a 0 in
    `values` or in `seen` (see `ArrayHints.seen`).
    """
    if not np.isfinite(above):
        raise InputError(Option("truth_above"), f" takes a number, not {above}.")
    unknown = (values != values) | (values == IGNORED)
    if above >= 0 and values[~unknown].min(initial=0) == -1 and not ((values > -1) & (values < 0)).any():
        unknown |= (values == -1) & ("0" in seen or (values == 0).any())
    return np.where(unknown, IGNORED, values > above).astype(np.int8)


def unknown_truth(spec: ScoreSpec, rows: int, known: Array) -> list[Finding]:
    """Return a finding if some truth is unknown. `known` holds each label's number of rows with known truth.

    Raises:
        NoTruthError: None of the truth is known.
    """
    if not known.any():
        raise NoTruthError("all of the truth is blank or unknown. To flag unlabelled scores, use `cutline apply`.")
    unknown = rows - known
    names = tuple(name for name, count in zip(spec.names, unknown, strict=True) if count)
    where = f"{counted(unknown[0], 'row')}, left out"
    if spec.allows_many_labels:
        where = f"{counted(unknown.sum(), 'cell')} of {listing(names)}, each left out for its own label only"
    return [Finding(UNKNOWN_TRUTH, f"The truth is unknown in {where}.", names)] if names else []


def with_unknown_counted(notes: Sequence[Finding], spec: ScoreSpec, rows: int, known: Array) -> tuple[Finding, ...]:
    """Return `notes` with the finding of `unknown_truth`. An earlier offer of an option is merged into it."""
    about_unknown = [note.message for note in notes if note.code == UNKNOWN_TRUTH]
    offer = next((Message(" ", text) for text in about_unknown if isinstance(text, Message)), "")
    counts = (replace(note, message=note.message + offer) for note in unknown_truth(spec, rows, known))
    return (*(note for note in notes if note.code != UNKNOWN_TRUTH), *counts)


def not_yes_or_no(value: str, place: str) -> InputError:
    """Return the error for a truth that is neither yes nor no. `place` says where it is, as in "row 3"."""
    if is_number(value) and not float(value).is_integer():
        return InputError(
            f"truth must be 0 or 1, but {place} holds the fraction {float(value):.4g}. If the truth is soft, say where "
            "to cut it with ",
            Option("truth_above", 0.5),
            ". If these are the scores, give them first.",
        )
    return InputError(
        f"truth must be 0 or 1 (or true/false, yes/no), but {place} holds {quoted(value)}. Leave unknown truth blank "
        "or at -100; cut counts or ratings with ",
        Option("truth_above"),
        ".",
    )


def yes_or_no(matrix: Array, names: Sequence[str], seen: Sequence[str] = ()) -> Array:
    """Convert rows x labels of truth to labels x rows of int8: 1, 0, or -1 for unknown.

    A -1 in the input means no, unless there is also a 0, here or in `seen`. Then it means unknown.
    """
    if matrix.dtype.kind not in "biuf":
        matrix = _words_as_numbers(matrix, names)
    truth, plain = by_label(matrix, np.int8, _is_zero_or_one)
    if all(plain):
        return truth
    by_row = matrix.T
    unknown = (by_row != by_row) | (by_row == np.int64(IGNORED))
    minus, zero = by_row == np.int64(-1), by_row == 0
    bad = ~(unknown | minus | zero | (by_row == 1))
    if bad.any():
        label, row = np.unravel_index(bad.argmax(), bad.shape)
        raise not_yes_or_no(value_text(by_row[label, row]), f"row {row + 1} of {quoted(names[label])}")
    truth[minus] = -1 if zero.any() or any(name.lower() in NO - {"-1"} for name in seen) else 0
    truth[unknown] = -1
    return truth


def sparse_yes_or_no(matrix: Sparse, names: Sequence[str]) -> Sparse:
    """Convert sparse rows x labels of truth to sparse labels x rows of 1, 0, or -1 for unknown, like `yes_or_no`.

    The fill value of `matrix` must mean no or unknown.
    """
    saved = np.append(matrix.values, matrix.fill)
    bad = ~(np.isin(saved, (0, 1, -1, IGNORED)) | np.isnan(saved))
    if bad.any():
        position = int(bad.argmax())
        raise not_yes_or_no(
            value_text(saved[position]), f"row {matrix.lines[position] + 1} of {quoted(names[matrix.places[position]])}"
        )
    truth = yes_or_no(saved[:, None], names[:1])[0]
    return replace(matrix, values=truth[:-1], fill=int(truth[-1])).T


def _is_zero_or_one(tile: Array) -> bool:
    """Return whether `tile` holds only 0 and 1."""
    if tile.dtype.kind == "f":
        return bool(((tile == 0) | (tile == 1)).all())
    return tile.dtype.kind == "b" or bool(tile.min() >= 0 and tile.max() <= 1)


def _words_as_numbers(matrix: Array, names: Sequence[str]) -> Array:
    """Convert a matrix of words such as yes and no to 1 and 0, with NaN for blanks."""
    classes = ClassCodes.of(matrix.reshape(-1))
    numbers = []
    for position, word in enumerate(classes.names):
        lower = word.lower()
        lower = "1" if lower == "x" else lower
        if not (is_number(word) or lower in YES or lower in NO or lower in BLANK):
            row, label = divmod(int(np.argmax(classes.codes == position)), matrix.shape[1])
            raise not_yes_or_no(word, f"row {row + 1} of {quoted(names[label])}")
        numbers.append(float(word) if is_number(word) else np.nan if lower in BLANK else float(lower in YES))
    return np.array([*numbers, np.nan])[classes.codes].reshape(matrix.shape)


def two_classes(values: Array, seen: Sequence[str] = ()) -> ClassCodes:
    """Encode the truth of a binary task. Unknown values get the code -1, and fractions are refused.

    Spellings that differ only in case or Unicode form are merged. The caller must check that at most two classes
    remain.
    """
    classes = ClassCodes.of(values, seen)
    if len(classes.names) > 1:
        not_blank = [name for name in classes.names if name.lower() not in BLANK]
        if len(not_blank) >= 2 or all(name.lower() in YES | NO for name in not_blank):
            first: dict[str, str] = {}
            changes = {
                name: first.setdefault(unicodedata.normalize("NFKC", name).casefold(), name)
                if name in not_blank
                else None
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


def class_indices(classes: ClassCodes, names: Sequence[str] | None, width: int) -> tuple[Array, list[str], str | None]:
    """Match each row's class to one of `width` score columns. `names` are the columns' names, if they have any.

    Returns:
        Each row's column (-1 for unknown), the names of the columns, and a sentence on what was assumed, if anything.
    """
    found, guess = classes.names, None
    places = places_of(found, names or ())
    not_blank = [name for name in found if name.lower() not in BLANK]
    not_found = [name for name, place in zip(found, places, strict=True) if place < 0 and name in not_blank]
    unmatched = [name for name in not_found if name != "-1"]
    are_numbers = all(re.fullmatch(r"-?\d+", name) for name in not_blank)
    if not_found and are_numbers and (unmatched or max(places) < 0):
        places, guess = _by_number(classes, not_blank, width)
    elif unmatched and names is None and len(found) == width and not any(map(is_number, found)):
        names, places = found, list(range(width))
        guess = "the score columns have no names, so they are the classes in sorted order, as in scikit-learn"
    elif unmatched:
        if is_number(unmatched[0]) and not float(unmatched[0]).is_integer():
            raise not_yes_or_no(unmatched[0], f"row {classes.row_of(unmatched[0])}")
        have = f"the score columns are {listing(names)}" if names else f"the {width} score columns have no names"
        raise InputError(
            f"row {classes.row_of(unmatched[0])} has class {quoted(unmatched[0])}, but {have}. "
            "List the classes in column order with ",
            Option("names"),
            _or_out_of_scope(unmatched[0]),
        )
    return np.array([*places, -1])[classes.codes], list(names or map(str, range(width))), guess


def _or_out_of_scope(name: str) -> Message:
    """Return the end of an error about the class `name`, which matches no score column."""
    return Message(". If it means none of the classes, set ", Option("out_of_scope", name), ".")


def _by_number(classes: ClassCodes, not_blank: list[str], width: int) -> tuple[list[int], str | None]:
    """Match classes that are integers to the `width` score columns. `not_blank` lists the classes that are not blank.

    Return the column of each class in `classes.names` (-1 for unknown), and a sentence on what was assumed, or None.
    Normally class 0 is the first column and -1 means unknown. But if the numbers fit the columns only when counted from
    1 or from -1, that number is taken as the first column.
    """
    numbers = sorted(map(int, not_blank))
    starts_at_minus_one = width > 2 and numbers == list(range(-1, width - 1))
    start = -1 if starts_at_minus_one else int(numbers[-1] == width and 0 not in numbers)
    places = [int(name) - start if name in not_blank and (name != "-1" or start < 0) else -1 for name in classes.names]
    for name, place in zip(classes.names, places, strict=True):
        if name in not_blank and name != "-1" and not 0 <= place < width:
            raise InputError(
                f"row {classes.row_of(name)} has class {name}, but there are {width} score columns, numbered from "
                "0. Renumber the classes, or list them in column order with ",
                Option("names"),
                _or_out_of_scope(name),
            )
    guess = f"class numbers run from {start}, so {start} is the first of the {width} score columns"
    return places, guess if start else None


def is_label_lists(values: Array) -> bool:
    """Return whether `values` is a vector that holds a list of labels for each row."""
    return values.dtype == object and values.ndim == 1 and any(is_sequence(cell) for cell in values[:1000])


def from_label_lists(
    lists: Array, names: Sequence[str] | None, width: int, blank: str | None
) -> tuple[Sparse, list[str] | None, list[str]]:
    """Convert each row's list of labels to a sparse 0/1 matrix, with one column for each of the `width` scores.

    `names` are the score columns' names, if they have any. If `blank` is "unknown", a row with no list is unknown.

    Returns:
        Rows x labels of truth, the names of the labels, and the listed labels that have no score column.
    """
    cells = [list(cell) if is_sequence(cell) else [cell] if value_text(cell) else [] for cell in lists]
    rows = np.repeat(np.arange(len(cells)), [len(cell) for cell in cells])
    flat = [item.item() if hasattr(item, "item") else item for cell in cells for item in cell]
    classes = ClassCodes.of(np.fromiter(flat, object, len(flat)))
    numeric = all(name.isdecimal() for name in classes.names)
    if numeric and set(classes.names) == {"0", "1"} and any(len(cell) > len(set(cell)) for cell in cells):
        row = next(row for row, cell in enumerate(cells) if len(cell) != width)
        raise InputError(f"row {row + 1} has {len(cells[row])} truth values for {width} scores. Save one a label.")
    places = places_of(classes.names, names or [])
    if numeric and -1 in places:
        places = [int(name) if int(name) < width else -1 for name in classes.names]
    elif names is None and classes.names:
        if len(classes.names) != width:
            raise InputError(
                f"the truth names {len(classes.names)} labels, but the {width} score columns have no names. "
                "List the labels in column order with ",
                Option("names"),
                ".",
            )
        names, places = classes.names, list(range(width))
    unscored = [name for name, place in zip(classes.names, places, strict=True) if place < 0]
    if unscored and len(unscored) == len(places):
        raise InputError(
            f"the truth lists {listing(unscored)}, and no score column has such a name. Check ", Option("names"), "."
        )
    labels = np.array([*places, -1])[classes.codes]
    rows, labels = rows[labels >= 0], labels[labels >= 0]
    values = np.ones(len(rows), np.int8)
    if blank == "unknown":  # only a missing list is unknown; an empty list means that no label applies
        absent = np.flatnonzero([not is_sequence(cell) and not value_text(cell) for cell in lists])
        rows, labels = np.append(rows, absent.repeat(width)), np.append(labels, np.tile(np.arange(width), len(absent)))
        values = np.append(values, np.full(len(absent) * width, IGNORED, np.int8))
    return Sparse.of((len(cells), width), rows, labels, values, 0), None if names is None else list(names), unscored
