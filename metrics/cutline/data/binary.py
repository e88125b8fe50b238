"""Reads a binary task: its two classes, which of them is positive, and which score column belongs to which."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.data import truth as truths
from cutline.data.hints import ArrayHints
from cutline.errors import InputError
from cutline.messages import Message, Option
from cutline.phrases import listing, quoted
from cutline.rule.names import (
    NO,
    YES,
    class_of_lone_column,
    classes_of_columns,
    place_of_class,
    positions_of,
    value_text,
)
from cutline.rule.spec import BinaryHead, ScoreSpec

NEGATED = re.compile(r"(no|not|non)[ _-]", re.IGNORECASE)


class TwoClasses(NamedTuple):
    """The truth of a binary task.

    Attributes:
        codes: Each row's position in `names`, or -1 where the truth is unknown.
        names: The classes.
        usual_positive: The position of the class that means yes (such as 1 or "true"), or None if no class does.
        guess: A sentence on how the classes were matched to the score columns, if that had to be assumed.
    """

    codes: Array
    names: list[str]
    usual_positive: int | None = None
    guess: str | None = None


def read_binary(truth: Array, width: int, hints: ArrayHints) -> tuple[ScoreSpec, Array, str | None]:
    """Read the truth of a binary task: one class for each row. `width` is the number of score columns, 1 or 2.

    Returns:
        The spec of the scores; the truth as 1 x rows of 1, 0, or -1 for unknown; and a sentence on what was assumed,
        or None.
    """
    pair = hints.names if hints.names and len(hints.names) == 2 else None
    codes, names, usual, guess = _two_classes(truth, width, pair, hints)
    scored = hints.scored_class or (hints.names[0] if hints.names and not pair else None)
    positive = _positive(names, hints.positive, scored, usual)
    known = (codes == positive).view(np.int8)[None]
    if codes.min() < 0:
        known[0, codes < 0] = -1
    is_anonymous = names[positive].lower() in YES and not pair
    name = (hints.names[0] if hints.names else hints.subject or "positive") if is_anonymous else names[positive]
    spec = hints.spec("binary", [name], not is_anonymous)
    both = (names[0], names[1] if len(names) > 1 else "")
    can_be_turned = scored is not None and width == 1 and not hints.lower_is_positive
    scored_place = class_of_lone_column(scored, both) if scored and can_be_turned else None
    head = BinaryHead(both, positive, width, turned=scored_place == 1 - positive)
    guessed = spec.guessed | ({"scored"} if scored_place is None else set())
    return replace(spec, head=head, guessed=guessed), known, guess


def _two_classes(truth: Array, width: int, pair: Sequence[str] | None, hints: ArrayHints) -> TwoClasses:
    """Find the two classes in the truth. With two score columns, they are returned in the order of the columns.

    `width` is the number of score columns. `pair` holds the names in `hints` if there are exactly two of them.
    """
    classes = truths.two_classes(truth, hints.seen)
    if len(classes.names) > 2:
        raise InputError(
            f"the truth has {len(classes.names):,} classes ({listing(classes.names)}), but there "
            f"{'is one score' if width == 1 else 'are two scores'} a row. Save a score for every class, or turn the "
            "truth into yes and no with ",
            Option("truth_above"),
            ".",
            Message(" If one means none of the classes, name it with ", Option("out_of_scope"), ".")
            if width == 2
            else "",
        )
    is_yes_no = all(name.lower() in YES | NO for name in classes.names)
    if width == 1 and not pair:
        names = classes.names
        if is_yes_no and len(names) < 2:  # add the class that never occurs
            names = [*names, "1" if not names or names[0].lower() in NO else "0"]
        return _with_usual_positive(classes.codes, names)
    pair = _classes_in_column_order(pair, classes.names, is_yes_no)
    if not is_yes_no or (pair and min(truths.places_of(classes.names, pair), default=0) >= 0):
        codes, names, guess = truths.class_indices(classes, pair, 2)
        return _with_usual_positive(codes, names)._replace(guess=guess)
    names = list(pair or ("0", "1"))
    are_indices = set(classes.names) <= {"0", "1"} and truth.dtype != bool and not hints.are_headings
    yes = 1 if are_indices else _column_of_yes(names, hints.subject)
    codes = np.array([yes if name.lower() in YES else 1 - yes for name in classes.names] + [-1], np.int8)[classes.codes]
    yes_by_name = _with_usual_positive(codes, names).usual_positive
    return TwoClasses(codes, names, yes if yes_by_name is None or width == 1 else yes_by_name)


def _with_usual_positive(codes: Array, names: list[str]) -> TwoClasses:
    """Return `TwoClasses` whose `usual_positive` is the first of `names` that means yes, if any does."""
    return TwoClasses(
        codes, names, next((position for position, name in enumerate(names) if name.lower() in YES), None)
    )


def _column_of_yes(pair: Sequence[str], subject: str | None) -> int:
    """Return which of the two score columns named in `pair` means yes: 0 or 1.

    It is the second, unless the names show otherwise. Examples are "positive" and "negative", or "fake" and "real" when
    `subject`, the topic of the truth column, is "fake".
    """
    first, second = (name.lower() for name in pair)
    is_second_no = second in NO or (NEGATED.match(second) and not NEGATED.match(first))
    return int(not (first in YES or is_second_no or (subject and positions_of([subject], pair)[0] == 0)))


def _classes_in_column_order(pair: Sequence[str] | None, classes: list[str], is_yes_no: bool) -> Sequence[str] | None:
    """Translate the names of two score columns to classes: "prob_1" and "prob_0" give "1" and "0".

    `pair` holds the column names, and `classes` holds the classes in the truth. `pair` is returned unchanged if it
    already names a class, if it refers to no class, or if the truth is yes or no and the columns are in the usual order
    (no, yes).
    """
    both = ["0", "1"] if is_yes_no else classes
    if pair is None or len(both) < 2 or any(place_of_class(name, both) is not None for name in pair):
        return pair
    order = classes_of_columns(pair, both)
    is_as_expected = order == (0, 1) and is_yes_no
    return pair if order is None or is_as_expected else [both[position] for position in order]


def _positive(names: list[str], asked: object, scored: str | None, usual: int | None) -> int:
    """Return the position of the positive class in `names`. A requested class that never occurs is appended to it.

    Args:
        asked: The class that the user named as positive.
        scored: The class that the only score column is named after.
        usual: The position of the class that means yes.
    """
    if asked is not None:
        word = value_text(asked)
        if (position := positions_of([word], names)[0]) >= 0:
            return position
        if word.lower() in YES | NO and usual is not None:
            return usual if word.lower() in YES else 1 - usual
        if len(names) > 1:
            raise InputError(f"the positive class {quoted(word)} is not in the truth, which has {listing(names)}.")
        names.append(word)
        return len(names) - 1
    if usual is not None:
        return usual
    if scored and (position := positions_of([scored], names)[0]) >= 0:
        return position
    if len(names) < 2:
        raise InputError(
            f"the truth has only the class {listing(names)}. Name the positive class with ", Option("positive"), "."
        )
    negated = [name.lower() in NO or NEGATED.match(name) is not None for name in names]
    if sum(negated) == 1:  # such as Fraud and Not Fraud
        return negated.index(False)
    return max(
        range(2), key=lambda position: float(names[position]) if all(map(truths.is_number, names)) else names[position]
    )
