"""Finds the out-of-scope rows of a multi-class truth: those that belong to none of the model's classes.

Such a row is a negative of every class, so any answer to it is wrong. That differs from a row whose truth is unknown,
which is left out.
"""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.data.hints import ArrayHints
from cutline.data.truth import BLANK, IGNORED, UNKNOWN_TRUTH, ClassCodes, blanks_in, class_indices, is_number, places_of
from cutline.errors import InputError
from cutline.finding import Finding
from cutline.messages import Message, Option
from cutline.phrases import counted, listing, quoted
from cutline.rule.names import name_key, value_text

OUT_OF_SCOPE = "out-of-scope"  # the code of the findings about such rows
MEANING = "They are negatives of every class, so any answer to them is wrong."
OPTION = Option("out_of_scope")
MOST_COMPARED = 5  # only this many classes with no score are searched for a likely misspelling


class RowClasses(NamedTuple):
    """The class of each row.

    Attributes:
        indices: Each row's score column. It is -1 for unknown truth, and `len(names)` for an out-of-scope row.
        names: The name of each score column.
        guess: A sentence on how the classes were matched to the columns, if that had to be assumed.
        notes: Findings about the rows that are, or may be, out of scope.
    """

    indices: Array
    names: list[str]
    guess: str | None
    notes: list[Finding]


def row_classes(truth: Array, width: int, hints: ArrayHints) -> RowClasses:
    """Match a vector of classes to `width` score columns.

    A row is out of scope if it has the truth `hints.out_of_scope`, or a class whose name no score column has.
    """
    classes, marker = ClassCodes.of(truth, hints.seen), _marker(hints)
    marked = [name for name in classes.names if is_marker(name, marker)]
    unscored = _without_scores([name for name in classes.names if name not in marked], hints)
    is_outside = np.isin(classes.codes, [classes.names.index(name) for name in (*marked, *unscored)])
    if marker == "" and (blanks := blanks_in(truth)) is not None:
        is_outside |= blanks
    inside = classes.renamed(dict.fromkeys([*marked, *unscored])) if marked or unscored else classes
    indices, names, guess = class_indices(inside, hints.names, width)
    if marker and (places_of([marker], names)[0] >= 0 or _numbers_a_column(marker, inside, names)) and not guess:
        raise InputError(
            f"the class {quoted(marker)} has a score column, so its rows are not out of scope. Leave ", OPTION, " out."
        )
    rows = None if hints.seen else int(is_outside.sum())  # one batch cannot count the rows of a whole table
    notes = [*_outside_notes(marker, unscored, names, rows), *_offer_for_unknown(inside, indices)]
    return RowClasses(np.where(is_outside, width, indices), names, guess, notes)


def is_marker(name: str, marker: object) -> bool:
    """Return whether the class `name` is the value that the user gave as `out_of_scope`, which may be None."""
    if marker is None:
        return False
    text = value_text(marker)
    return float(name) == float(text) if is_number(name) and is_number(text) else name_key(name) == name_key(text)


def refuse_out_of_scope(marker: object, task: str) -> None:
    """Refuse the option `out_of_scope`, if it is set, for a `task` that has no such rows."""
    if marker is not None:
        cause = f" needs one true class in each row and a score for each class, and this task is {task}. Leave it out."
        raise InputError(OPTION, cause)


def _marker(hints: ArrayHints) -> str | None:
    marker = None if hints.out_of_scope is None else value_text(hints.out_of_scope)
    if marker == str(IGNORED):
        raise InputError(f"{IGNORED} always means unknown truth. Mark the rows with another value for ", OPTION, ".")
    return marker


def _without_scores(found: Sequence[str], hints: ArrayHints) -> list[str]:
    """Return the named classes among `found` that have no score column.

    The result is empty unless enough other classes match by name. Otherwise the names are more likely to be wrong.
    """
    names = hints.names or ()
    named = [name for name in found if name.lower() not in BLANK and name != "-1"]
    places = places_of(named, names)
    matched = len(set(places) - {-1})
    if not hints.matches_by_name and 2 * matched < max(min(len(named), len(names)), 1):
        return []
    return [name for name, place in zip(named, places, strict=True) if place < 0 and not is_number(name)]


def _numbers_a_column(marker: str, inside: ClassCodes, names: Sequence[str]) -> bool:
    """Return whether the truth gives classes by their position, and `marker` is one of those positions."""
    is_by_position = max(places_of(inside.names, names), default=0) < 0
    return is_by_position and marker.isdecimal() and int(marker) < len(names)


def _outside_notes(marker: str | None, unscored: list[str], names: list[str], rows: int | None) -> list[Finding]:
    """Return a finding on the out-of-scope rows, of which there are `rows`, or an unknown number if that is None."""
    count = "" if rows is None else f" ({counted(rows, 'row')})"
    if unscored:
        alike = (
            f" {quoted(name)} resembles the class {quoted(match)}."
            for name in unscored[:MOST_COMPARED]
            for match in get_close_matches(name, names, n=1, cutoff=0.75)
        )
        cause = f"The model has no score for {listing(unscored)}, so rows with that truth are out of scope{count}."
        remedy = f"{''.join(alike)} If this is a typo, correct the truth. If it is not, you can set "
        message = Message(f"{cause} {MEANING}", remedy, Option("out_of_scope", unscored[0]), ".")
        return [Finding(OUT_OF_SCOPE, message, severity="warning")]
    if marker is None:
        return []
    if rows == 0:
        return [Finding(OUT_OF_SCOPE, f"No row has the truth {quoted(marker)}, so none is out of scope.")]
    return [Finding(OUT_OF_SCOPE, f"Rows with the truth {quoted(marker)} are out of scope{count}. {MEANING}")]


def _offer_for_unknown(classes: ClassCodes, indices: Array) -> list[Finding]:
    """If a value such as -1 or "none" was read as unknown truth, return a finding that offers the other meaning."""
    codes = classes.codes[(indices < 0) & (classes.codes >= 0)]
    if not len(codes):
        return []
    value = classes.names[int(np.bincount(codes).argmax())]
    message = Message(
        f"If {quoted(value)} means that a row belongs to none of the classes, set ",
        Option("out_of_scope", value),
        ". Wrong answers to such rows are not counted without it.",
    )
    return [Finding(UNKNOWN_TRUTH, message)]


def rows_with_no_class(truth: Array) -> list[Finding]:
    """Return a finding if classes x rows of truth say no to every class in some rows."""
    rows = int((truth == 0).all(axis=0).sum())
    message = f"The truth says no to every class in {counted(rows, 'row')}. Such rows are out of scope. {MEANING}"
    return [Finding(OUT_OF_SCOPE, message)] if rows else []


def never_predicted(classes: Sequence[str]) -> Finding:
    """Return the finding for true classes that have no score in a file of only each row's top scores."""
    message = Message(
        f"No row has a score for {listing(classes)}, so it counts as a class that the model never predicts. If it "
        "means none of the classes, set ",
        Option("out_of_scope", classes[0]),
        ".",
    )
    return Finding(OUT_OF_SCOPE, message)
