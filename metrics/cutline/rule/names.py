"""When two spellings name the same label, class or slice."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

YES = frozenset({"1", "+1", "true", "yes", "y", "t", "pos", "positive", "wahr", "vrai", "verdadero", "ja", "oui"})
NO = frozenset({"0", "-1", "false", "no", "n", "f", "neg", "negative", "falsch", "faux", "falso", "nein", "non"})

# Beside one of these, a number is a class (prob_0). Beside the others it may be a model or a fold (score_0).
CLASS_WORDS = frozenset(("p", "pr", "prob", "probs", "proba", "probability", "logprob", "logp", "class"))
HEAD_WORDS = frozenset(("logit", "logits", "label"))  # LABEL_0 is a class of two, but also a one-logit head's only one
MEASURE_WORDS = (CLASS_WORDS - {"class"}) | frozenset(("logit", "logits", "score", "scores", "confidence"))
SCORE_WORDS = (
    CLASS_WORDS | HEAD_WORDS | MEASURE_WORDS | frozenset(("pred", "predicted", "prediction", "log", "is", "of", "y"))
)


def name_key(name: object) -> str:
    """A name with letter case and separators levelled, for matching when the exact spelling fails."""
    return re.sub(r"[\s_.\-]+", " ", unicodedata.normalize("NFKC", str(name))).strip().casefold()


def value_text(value: Any) -> str:
    """A class as text: 1.0 and 1 are both '1', and a missing value is ''."""
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(int(value)) if float(value).is_integer() else str(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    return "" if value is None or type(value).__name__ in ("NAType", "NaTType") else str(value).strip()


def positions_of(wanted: Sequence[str], names: Sequence[str], shared: bool = False) -> list[int]:
    """Where each wanted name stands in `names`; -1 where it does not. With `shared`, Joy and joy may both be joy."""
    exact = {name: at for at, name in enumerate(names)}
    loose: dict[str, int] = {}
    if any(name not in exact for name in wanted):
        taken = set(() if shared else wanted)
        for at, name in enumerate(names):
            if name not in taken:
                loose[name_key(name)] = -1 if name_key(name) in loose else at
    return [exact[name] if name in exact else loose.get(name_key(name), -1) for name in wanted]


def placeholder_numbers(names: Sequence[str]) -> list[int] | None:
    """For names such as LABEL_0, LABEL_1, LABEL_10, which stand for positions: each one's position, from 0."""
    found = [re.fullmatch(r"(?:label|class|c)?[ _]?(\d{1,9})", name, re.IGNORECASE) for name in names]
    numbers = [int(match[1]) for match in found if match]
    first = min(numbers, default=0)
    complete = first in (0, 1) and sorted(numbers) == list(range(first, first + len(names)))
    return [number - first for number in numbers] if complete else None


def place_of_class(name: str, classes: Sequence[str]) -> int | None:
    """Which of two `classes` is `name`. Every way to write yes is one class, and so is every way to write no."""
    if not name:
        return None
    if (at := positions_of([name], classes)[0]) >= 0:
        return at
    synonyms = YES if name.lower() in YES else NO if name.lower() in NO else frozenset()
    alike = [at for at, one in enumerate(classes) if one.lower() in synonyms]
    return alike[0] if len(alike) == 1 else None


def _words(column: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column).casefold())


def is_a_score(column: str) -> bool:
    return not MEASURE_WORDS.isdisjoint(_words(column))


def class_of_column(column: str, classes: Sequence[str]) -> int | None:
    """Which of two `classes` one of a pair of score columns speaks of: spam for prob_spam, and 1 for p1 or positive."""
    if column.lower() not in SCORE_WORDS and (at := place_of_class(column, classes)) is not None:
        return at
    words = _words(column)
    rest = " ".join(word for word in words if word not in SCORE_WORDS)
    may_be_a_model = rest.isdecimal() and (CLASS_WORDS | HEAD_WORDS).isdisjoint(words)
    return None if may_be_a_model else place_of_class(rest, classes)


def class_of_lone_column(column: str, classes: Sequence[str]) -> int | None:
    """Warier than `class_of_column`: alone, 'negative' may be a sentiment whose truth is 1, and LABEL_0 anything."""
    if column and (at := positions_of([column], classes)[0]) >= 0:
        return at
    words = _words(column)
    rest = " ".join(word for word in words if word not in SCORE_WORDS)
    if rest.isdecimal():
        return place_of_class(rest, classes) if not CLASS_WORDS.isdisjoint(words) or words == [rest] else None
    return at if rest and (at := positions_of([rest], classes)[0]) >= 0 else None


def classes_of_columns(columns: Sequence[str], classes: Sequence[str]) -> tuple[int, int] | None:
    """Which of two `classes` each of two score columns speaks of. One telling name settles both."""
    first, second = (class_of_column(column, classes) for column in columns)
    if first == second:
        return None
    return (0, 1) if first == 0 or second == 1 else (1, 0)
