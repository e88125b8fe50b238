"""Decide when two spellings name the same label, class or slice."""

import re
import struct
import unicodedata
from collections.abc import Sequence
from datetime import datetime

YES = frozenset({"1", "+1", "true", "yes", "y", "t", "pos", "positive", "wahr", "vrai", "verdadero", "ja", "oui"})
NO = frozenset({"0", "-1", "false", "no", "n", "f", "neg", "negative", "falsch", "faux", "falso", "nein", "non"})

# After one of these words, a number is a class (prob_0). After other words it may be a model or a fold (score_0).
CLASS_WORDS = frozenset(("p", "pr", "prob", "probs", "proba", "probability", "logprob", "logp", "class"))
HEAD_WORDS = frozenset(("logit", "logits", "label"))  # LABEL_0 may be one of two classes, or a model's only output
MEASURE_WORDS = (CLASS_WORDS - {"class"}) | frozenset(("logit", "logits", "score", "scores", "confidence"))
SCORE_WORDS = (
    CLASS_WORDS | HEAD_WORDS | MEASURE_WORDS | frozenset(("pred", "predicted", "prediction", "log", "is", "of", "y"))
)


# The exported Python (snippets/python.py) has the source of the next six functions. They may use only `re`, `struct`,
# `unicodedata`, `datetime`, `Sequence` and built-in names, also in their annotations.


def name_key(name: object) -> str:
    """Return a name without its letter case and separators, for matching when the exact spelling fails.

    A minus sign is no separator: -1 and 1 are different classes, and so are score_-1 and score_1. fastText's prefix
    __label__ is no part of a name.
    """
    signed = re.sub(r"(?<![^\s_])-(?=\d)", "\u2212", unicodedata.normalize("NFKC", str(name).removeprefix("__label__")))
    return re.sub(r"[\s_.\-]+", " ", signed).strip().casefold()


def value_text(value: object) -> str:
    """Return a class or a slice as text. Both 1.0 and 1 give "1", and a missing value gives ""."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    type_name = type(value).__name__
    if type_name in ("float", "float16", "float32", "float64", "longdouble") and hasattr(value, "__float__"):
        number = float(value)
        return "" if number != number else str(int(number)) if number.is_integer() else str(value)
    return "" if value is None or type_name in ("NAType", "NaTType") else str(value).strip()


def slice_key(text: str, may_be_a_number: bool = True) -> object:
    """Return a key that is the same for all spellings of one number, time or boolean. Other text is its own key."""
    if may_be_a_number and re.fullmatch(r"[+-]?\d{1,100}", text):
        return int(text)
    if may_be_a_number and re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]\d+)?", text):
        number = float(text)
        return number if number.is_integer() else struct.pack("f", number)  # a fraction may have been a float32
    if re.match(r"\d{4}-\d\d-\d\d", text):
        try:
            time = datetime.fromisoformat(re.sub(r"(\.\d{6})\d+", r"\1", text).replace("Z", "+00:00"))
            offset = time.utcoffset()
            return time.replace(tzinfo=None) - offset if offset else time.replace(tzinfo=None)  # in UTC
        except (ValueError, OverflowError):
            return text
    return {"true": 1, "false": 0}.get(text.lower(), text)


def slice_lookup(slices: list[str]) -> dict[object, int]:
    """Number the slices from 1, by their text and by each `slice_key` that only one of them has."""
    keys = [slice_key(name) for name in slices]
    table = {key: number for number, key in enumerate(keys, 1) if keys.count(key) == 1}
    table.update({name: number for number, name in enumerate(slices, 1)})
    return table


def slice_number(text: str, was_text: bool, table: dict[object, int]) -> int:
    """Look a value's text up in a `slice_lookup`, first exactly and then by its key. Return 0 if it has no slice.

    A value that `was_text` is never read as a number: the version "3.1" is not the version "3.10".
    """
    return table.get(text) or table.get(slice_key(text, may_be_a_number=not was_text), 0)


def positions_of(wanted: Sequence[str], names: Sequence[str], shared: bool = False) -> list[int]:
    """Return the position in `names` of each wanted name, or -1 if it is not there.

    A name that has no exact match may match by its `name_key`, if that is unambiguous. Two different wanted names
    cannot take the same position, unless `shared` is true: then "Joy" and "joy" may both match "joy".
    """
    exact = {name: position for position, name in enumerate(names)}
    keys = {name: name_key(name) for name in wanted if name not in exact}
    by_key: dict[str, int] = {}
    if keys:
        taken = set(() if shared else wanted)
        for position, name in enumerate(names):
            if name not in taken:
                key = name_key(name)
                by_key[key] = -1 if key in by_key else position
    seen = set()
    for key in () if shared else keys.values():
        if key in seen:
            by_key[key] = -1
        seen.add(key)
    return [exact[name] if name in exact else by_key.get(keys[name], -1) for name in wanted]


def order_of_same_labels(wanted: Sequence[str], names: Sequence[str]) -> list[int] | None:
    """Return `positions_of(wanted, names)` if both lists hold the same labels in some order, and otherwise None."""
    positions = positions_of(wanted, names)
    return positions if len(wanted) == len(names) and -1 not in positions else None


def _position_of(name: str, names: Sequence[str]) -> int | None:
    position = positions_of([name], names)[0] if name else -1
    return position if position >= 0 else None


def placeholder_numbers(names: Sequence[str]) -> list[int] | None:
    """Read names such as LABEL_0, LABEL_1 and LABEL_10 as positions, counted from 0.

    Return None unless all the names are such placeholders, and their numbers run from 0 or 1 without a gap.
    """
    found = [re.fullmatch(r"(?:label|class|c)?[ _]?(\d{1,9})", name, re.IGNORECASE) for name in names]
    numbers = [int(match[1]) for match in found if match]
    first = min(numbers, default=0)
    complete = first in (0, 1) and sorted(numbers) == list(range(first, first + len(names)))
    return [number - first for number in numbers] if complete else None


def place_of_class(name: str, classes: Sequence[str]) -> int | None:
    """Return the position of the class `name` among two `classes`, or None if it matches neither.

    Words for yes, such as "1", "true" and "positive", all match each other, and so do words for no.
    """
    if (position := _position_of(name, classes)) is not None:
        return position
    synonyms = YES if name.lower() in YES else NO if name.lower() in NO else frozenset()
    matches = [position for position, class_name in enumerate(classes) if class_name.lower() in synonyms]
    return matches[0] if len(matches) == 1 else None


def _words(column: str) -> list[str]:
    """Split a column's name into lower-case words and numbers: "probSpam_2" gives prob, spam and 2."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column).casefold())


def is_a_score(column: str) -> bool:
    """Return whether a column's name contains a word such as prob, logit or score."""
    return not MEASURE_WORDS.isdisjoint(_words(column))


def class_of_column(column: str, classes: Sequence[str]) -> int | None:
    """Return which of two `classes` a column from a pair of score columns is named after, or None.

    For example, prob_spam is named after "spam", and both p1 and positive are named after "1".
    """
    if column.lower() not in SCORE_WORDS and (position := place_of_class(column, classes)) is not None:
        return position
    words = _words(column)
    rest = " ".join(word for word in words if word not in SCORE_WORDS)
    may_be_a_model = rest.isdecimal() and (CLASS_WORDS | HEAD_WORDS).isdisjoint(words)
    return None if may_be_a_model else place_of_class(rest, classes)


def class_of_lone_column(column: str, classes: Sequence[str]) -> int | None:
    """Return the position in `classes` of the class that a model's only score column is named after, or None.

    This is stricter than `class_of_column`, because the name of a single column is weaker evidence. A column "negative"
    may score negative sentiment, which is the class 1, and a column LABEL_0 may score either class.
    """
    if (position := _position_of(column, classes)) is not None:
        return position
    words = _words(column)
    rest = " ".join(word for word in words if word not in SCORE_WORDS)
    if rest.isdecimal():
        return place_of_class(rest, classes) if not CLASS_WORDS.isdisjoint(words) or words == [rest] else None
    return _position_of(rest, classes)


def classes_of_columns(columns: Sequence[str], classes: Sequence[str]) -> tuple[int, int] | None:
    """Return the position in `classes` of the class of each of two score columns: (0, 1) or (1, 0).

    It is enough that one column is named after a class. Return None if the names do not tell the columns apart.
    """
    first, second = (class_of_column(column, classes) for column in columns)
    if first == second:
        return None
    return (0, 1) if first == 0 or second == 1 else (1, 0)
