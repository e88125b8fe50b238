"""A binary task: which two classes there are, which is positive, and which score column is whose."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.data import truth as truths
from cutline.data.hints import ArrayHints
from cutline.errors import InputError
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
    codes: Array  # each row's place in `names`; -1 where unknown
    names: list[str]
    usual_positive: int | None = None  # where the truth is yes or no: the class that yes stands for
    guess: str | None = None  # how classes and columns were matched, if that was assumed


def read_binary(truth: Array, width: int, hints: ArrayHints) -> tuple[ScoreSpec, Array, str | None]:
    """The spec of `width` score columns, the truth as 1 x rows, and what was assumed."""
    pair = hints.names if hints.names and len(hints.names) == 2 else None
    codes, names, usual, guess = _two_classes(truth, width, pair, hints)
    scored = hints.scored_class or (hints.names[0] if hints.names and not pair else None)
    at = _positive(names, hints.positive, scored, usual)
    known = (codes == at).view(np.int8)[None]
    if codes.min() < 0:
        known[0, codes < 0] = -1
    is_anonymous = names[at].lower() in YES and not pair
    name = (hints.names[0] if hints.names else hints.subject or "positive") if is_anonymous else names[at]
    spec, both = hints.spec("binary", [name], not is_anonymous), (names[0], names[1] if len(names) > 1 else "")
    can_be_turned = scored is not None and width == 1 and not hints.lower_is_positive
    scored_place = class_of_lone_column(scored, both) if scored and can_be_turned else None
    head = BinaryHead(both, at, width, turned=scored_place == 1 - at)
    guessed = spec.guessed | ({"scored"} if scored_place is None else set())
    return replace(spec, head=head, guessed=guessed), known, guess


def _two_classes(truth: Array, width: int, pair: Sequence[str] | None, hints: ArrayHints) -> TwoClasses:
    """With two score columns, the classes come in their order."""
    classes = truths.two_classes(truth, hints.seen)
    if len(classes.names) > 2:
        raise InputError(
            f"the truth has {len(classes.names):,} classes ({listing(classes.names)}), but there "
            f"{'is one score' if width == 1 else 'are two scores'} a row. Save a score for every class, or cut the "
            "truth with --truth-above X."
        )
    is_plain = all(name.lower() in YES | NO for name in classes.names)
    if width == 1 and not pair:
        lacking = ["1" if not classes.names or classes.names[0].lower() in NO else "0"]
        return _with_yes(classes.codes, classes.names + lacking * (is_plain and len(classes.names) < 2))
    pair = _classes_in_column_order(pair, classes.names, is_plain)
    if not is_plain or (pair and min(truths.places_of(classes.names, pair), default=0) >= 0):
        codes, names, guess = truths.class_indices(classes, pair, 2)
        return _with_yes(codes, names)._replace(guess=guess)
    names = list(pair or ("0", "1"))
    are_indices = set(classes.names) <= {"0", "1"} and truth.dtype != bool and not hints.are_headings
    yes = 1 if are_indices else _column_of_yes(names, hints.subject)
    codes = np.array([yes if name.lower() in YES else 1 - yes for name in classes.names] + [-1], np.int8)[classes.codes]
    worded = _with_yes(codes, names).usual_positive
    return TwoClasses(codes, names, yes if worded is None or width == 1 else worded)


def _with_yes(codes: Array, names: list[str]) -> TwoClasses:
    return TwoClasses(codes, names, next((at for at, name in enumerate(names) if name.lower() in YES), None))


def _column_of_yes(pair: Sequence[str], subject: str | None) -> int:
    """The second, unless the names show otherwise: positive and negative, or fake and real beside is_fake."""
    first, second = (name.lower() for name in pair)
    is_second_no = second in NO or (NEGATED.match(second) and not NEGATED.match(first))
    return int(not (first in YES or is_second_no or (subject and positions_of([subject], pair)[0] == 0)))


def _classes_in_column_order(pair: Sequence[str] | None, classes: list[str], is_plain: bool) -> Sequence[str] | None:
    """Columns called prob_1 and prob_0 stand for the classes 1 and 0. Other names are kept as they are."""
    both = ["0", "1"] if is_plain else classes
    if pair is None or len(both) < 2 or any(place_of_class(name, both) is not None for name in pair):
        return pair
    order = classes_of_columns(pair, both)
    is_as_expected = order == (0, 1) and is_plain
    return pair if order is None or is_as_expected else [both[at] for at in order]


def _positive(names: list[str], asked: object, scored: str | None, usual: int | None) -> int:
    """Which of the one or two classes is positive. One that was asked for and never occurs is added to `names`."""
    if asked is not None:
        word = value_text(asked)
        if (at := positions_of([word], names)[0]) >= 0:
            return at
        if word.lower() in YES | NO and usual is not None:
            return usual if word.lower() in YES else 1 - usual
        if len(names) > 1:
            raise InputError(f"the positive class {quoted(word)} is not in the truth, which has {listing(names)}.")
        names.append(word)
        return len(names) - 1
    if usual is not None:
        return usual
    if scored and (at := positions_of([scored], names)[0]) >= 0:
        return at
    if len(names) < 2:
        raise InputError(f"the truth has only the class {listing(names)}. Name the positive class with --positive.")
    negated = [name.lower() in NO or NEGATED.match(name) is not None for name in names]
    if sum(negated) == 1:  # Fraud beside Not Fraud
        return negated.index(False)
    return max(range(2), key=lambda at: float(names[at]) if all(map(truths.is_number, names)) else names[at])
