"""What a model's scores are, and the one place that matches them to a rule."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.errors import AmbiguityError, InputError
from cutline.phrases import listing, quoted
from cutline.rule.names import place_of_class, placeholder_numbers
from cutline.rule.scale import LOG_OF_ZERO, Scale, softmax

TASKS = ("multilabel", "binary", "multiclass", "spans")

MANY_SCORES = 20  # real logits hardly ever keep this many values within 0 to 1
LIKE_LOGPROBS = (
    "These scores look like log-probabilities, but the thresholds are for logits, and they are read as such. If they "
    'are log-probabilities, say so with kind="logprobs" or --scores-are logprobs.'
)
OVERSHOOT = 1e-6  # by which a sum of float32 probabilities may pass 1


@dataclass(frozen=True)
class BinaryHead:
    """How one or two score columns stand for two classes. With two columns, `classes` are in their order."""

    classes: tuple[str, str] = ("0", "1")  # '' for a class whose name was never seen
    positive: int = 1
    columns: int = 1
    turned: bool = False  # the lone column scores the negative class

    @property
    def positive_class(self) -> str:
        return self.classes[self.positive]

    @property
    def positive_column(self) -> int | None:
        return self.positive if self.columns == 2 else None

    @property
    def scored(self) -> int:
        """The class that a lone column scores."""
        return 1 - self.positive if self.turned else self.positive


class Alignment(NamedTuple):
    spec: "ScoreSpec"  # how the scores must be read
    places: Array  # for each of their labels, the rule's; -1 for an entity type that the rule lacks
    doubts: tuple[str, ...]  # what had to be assumed, for the user to hear


@dataclass(frozen=True)
class ScoreSpec:
    """`task` and `kind` are None in a plain {label: threshold} file; `kind` is also None for spans with no scores.

    `guessed` holds what nobody stated, and so yields to a rule: "kind", "positive", "direction", and "scored" for
    the class that a lone column scores.
    """

    task: str | None
    kind: str | None
    names: tuple[str, ...]
    named: bool = True  # False when the names were made up, so that labels can only match by position
    open_labels: bool = False  # the labels are just those that happened to occur
    head: BinaryHead | None = None
    lower_is_positive: bool = False
    from_tokens: bool = False  # spans whose scores are their tokens' mean probability
    tie_order: tuple[int, ...] | None = None  # of the classes, where a tie for the top does not go to the first column
    guessed: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        if self.lower_is_positive and self.kind != "raw":
            raise InputError(f"lower is positive only for raw scores, such as distances, and these are {self.kind}.")
        if self.lower_is_positive and self.task in ("multiclass", "spans"):
            raise InputError(
                f"lower cannot be positive in a {self.task} task. Negate the scores, and read them as raw."
            )

    @property
    def is_plain(self) -> bool:
        """Whether this comes from a plain {label: threshold} file, which does not say what the scores are."""
        return self.task is None

    @property
    def classes_compete(self) -> bool:
        """Whether a row gets at most one of the labels, its top class. This is so for multi-class data."""
        return self.task == "multiclass"

    @property
    def allows_many_labels(self) -> bool:
        """Whether a row can have any number of the labels. This is so for multi-label data."""
        return self.task == "multilabel"

    @property
    def scores_spans(self) -> bool:
        """Whether a score belongs to a span of text, and not to a row and a label. Spans have no true negatives."""
        return self.task == "spans"

    @cached_property
    def units(self) -> str:
        """Of the ranked scores, and so of the cuts."""
        normalised = self.from_tokens or (self.task == "multiclass" and self.kind != "raw")
        return "probabilities" if normalised or self.kind is None else self.kind

    @property
    def width(self) -> int:
        """How many score columns the model gives."""
        return self.head.columns if self.head else len(self.names)

    @property
    def ends_in_a_softmax(self) -> bool:
        """Then logits and log-probabilities decide alike."""
        return self.task == "multiclass" or self.width > len(self.names)

    @property
    def column_names(self) -> tuple[str, ...]:
        return self.head.classes if self.head and self.head.columns == 2 else self.names

    def scale(self, precision: str = "float64") -> Scale:
        """Of the ranked scores, when the model's were stored in this precision."""
        computed = self.units != self.kind or (self.head is not None and self._combines_columns(self.head))
        return Scale(self.units, "float64" if computed else precision, lower_is_positive=self.lower_is_positive)

    def _combines_columns(self, head: BinaryHead) -> bool:
        return head.turned or (head.columns == 2 and self.kind == "logits")

    def ranked(self, columns: Array) -> Array:
        """What cuts act on, labels x rows, from the model's columns x rows."""
        if self.kind == "logprobs":
            columns = np.maximum(columns, LOG_OF_ZERO, dtype=np.result_type(columns, np.float32))
        if self.head is not None:
            columns = self._of_the_positive_class(columns, self.head)
        elif self.task == "multiclass" and self.kind == "logits":
            return softmax(columns, axis=0)
        elif self.task == "multiclass" and self.kind == "logprobs":
            return np.asarray(np.exp(columns, dtype=np.float64))
        return -columns if self.lower_is_positive else columns

    def _of_the_positive_class(self, columns: Array, head: BinaryHead) -> Array:
        if head.columns == 2 and self.kind == "logits":  # the softmax of two logits is the sigmoid of their difference
            return np.asarray(np.subtract(columns[head.positive], columns[1 - head.positive], dtype=np.float64)[None])
        if head.columns == 2:
            return np.asarray(columns[head.positive][None])
        if not head.turned:
            return columns
        wide = columns.astype(np.float64)
        if self.kind == "logprobs":
            with np.errstate(divide="ignore"):
                return np.asarray(np.maximum(np.log(-np.expm1(np.minimum(wide, 0))), LOG_OF_ZERO))
        return 1 - wide if self.kind == "probabilities" else -wide

    def top_class(self, ranked: Array) -> Array:
        """Of each row, from classes x rows."""
        if self.tie_order is None:
            return np.asarray(ranked.argmax(axis=0))
        return np.asarray(np.array(self.tie_order)[ranked[list(self.tie_order)].argmax(axis=0)])

    def align(self, scores: "ScoreSpec", spare_labels: bool = False) -> Alignment:
        """How `scores` must be read for a rule made for this spec, and which of its labels each of theirs is.

        What was guessed about them yields to what is recorded here; what was stated is converted, or refused.
        With `spare_labels`, they may have entity types that the rule lacks.
        """
        is_one_label_either_way = {self.task, scores.task} == {"binary", "multilabel"}
        if self.task not in (None, scores.task) and not is_one_label_either_way:
            raise InputError(f"the thresholds are for a {self.task} task, and the data is {scores.task}. Check --task.")
        looked_like_logprobs = scores.kind == "logprobs" and not scores.ends_in_a_softmax
        scores = self._with_our_kind(scores)
        of_kind = (LIKE_LOGPROBS,) if looked_like_logprobs and scores.kind == "logits" else ()
        if self.head is not None and scores.head is not None:
            aligned = self._align_classes(self.head, scores, scores.head)
            return aligned._replace(doubts=(*of_kind, *aligned.doubts))
        places, doubts = self._places(scores, spare_labels)
        order = np.array(places, np.int64)
        if self.task == "multiclass":  # half precision often ties, and the order of columns must not decide
            rank = order if self.tie_order is None else np.argsort(self.tie_order)[order]
            ties = None if (np.diff(rank) > 0).all() else tuple(np.argsort(rank).tolist())
            scores = scores if ties == scores.tie_order else replace(scores, tie_order=ties)
        return Alignment(scores, order, (*of_kind, *doubts))

    def _with_our_kind(self, scores: "ScoreSpec") -> "ScoreSpec":
        if self.kind is None or scores.kind is None:
            return scores
        follows = "kind" in scores.guessed and not (self.from_tokens or scores.from_tokens)
        kind = self.kind if follows else scores.kind
        if (kind == "raw") != (self.kind == "raw"):
            raise InputError(f"the thresholds are for {self.kind} scores, and these are {kind}. Check --scores-are.")
        if scores.lower_is_positive != self.lower_is_positive and "direction" not in scores.guessed:
            ours, theirs = ("lower", "higher") if self.lower_is_positive else ("higher", "lower")
            raise InputError(f"the thresholds flag {ours} scores, and here {theirs} ones are positive. Tune again.")
        if (kind, self.lower_is_positive) == (scores.kind, scores.lower_is_positive):
            return scores
        return replace(scores, kind=kind, lower_is_positive=self.lower_is_positive)

    def _align_classes(self, ours: BinaryHead, scores: "ScoreSpec", theirs: BinaryHead) -> Alignment:
        positive, doubts = self._positive_among(ours, scores, theirs)
        if positive != theirs.positive and "positive" not in scores.guessed:
            raise InputError(
                f"the thresholds are for the class {quoted(ours.positive_class)}, and the positive class here is "
                f"{quoted(theirs.positive_class)}. Leave --positive out, or tune again."
            )
        is_nameless = theirs.columns == 1 and "scored" in scores.guessed
        turned = ours.turned if is_nameless else theirs.columns == 1 and theirs.scored != positive
        if is_nameless and ours.positive_column == 0:
            doubts += (f"The lone score column is taken for that of {quoted(ours.positive_class)}.",)
        head = replace(theirs, positive=positive, turned=turned and not self.lower_is_positive)
        if positive != theirs.positive:
            scores = replace(scores, names=self.names, named=self.named)
        return Alignment(replace(scores, head=head), np.zeros(1, np.int64), doubts)

    def _positive_among(self, ours: BinaryHead, scores: "ScoreSpec", theirs: BinaryHead) -> tuple[int, tuple[str, ...]]:
        for name in (ours.positive_class, self.names[0]):
            if (at := place_of_class(name, theirs.classes)) is not None:
                return at, ()
        if self.named and scores.named:
            raise InputError(
                f"labels do not match: the thresholds are for the class {quoted(ours.positive_class)}, and the data "
                f"has {listing(filter(None, theirs.classes))}. Give the same names."
            )
        by_column = ours.columns == theirs.columns == 2 and "positive" in scores.guessed
        at = ours.positive if by_column else theirs.positive
        doubt = f"The thresholds do not name their class, so {quoted(theirs.classes[at])} is taken for it."
        return at, (doubt,) if scores.named else ()

    def _places(self, scores: "ScoreSpec", spare_labels: bool) -> tuple[Sequence[int], tuple[str, ...]]:
        count, is_our_own_file = len(self.names), self.task is not None  # the order of a plain file means nothing
        if len(scores.names) != count:
            return self._places_by_name(scores, spare_labels), ()
        if (is_our_own_file and not scores.named) or (count == 1 and not (self.named and scores.named)):
            return range(count), ()
        if set(scores.names) != set(self.names):
            numbers = placeholder_numbers(scores.names)
            if is_our_own_file and numbers and not (self.named and placeholder_numbers(self.names)):
                return numbers, ()
            if not self.named:
                doubt = f"The thresholds have no label names, so they match {listing(scores.names)} by position."
                return range(count), (doubt,)
            if not scores.named and set(self.names) == set(map(str, range(count))):
                return [self.names.index(str(at)) for at in range(count)], ()
        return self._places_by_name(scores, spare_labels), ()

    def _places_by_name(self, scores: "ScoreSpec", spare_labels: bool) -> list[int]:
        ours, theirs = {name: at for at, name in enumerate(self.names)}, set(scores.names)
        extra = [] if spare_labels and scores.open_labels else [name for name in scores.names if name not in ours]
        absent = [] if scores.open_labels else [name for name in self.names if name not in theirs]
        remedy = "Give the same names, with --names if the file has none."
        if extra:
            lack = f"there is no threshold for {listing(extra)}, only {listing(self.names)}"
            raise InputError(f"labels do not match: {lack}. {remedy}")
        if absent:
            lack = f"the data has no label {listing(absent)}, only {listing(scores.names)}"
            raise InputError(f"labels do not match: {lack}. {remedy}")
        return [ours.get(name, -1) for name in scores.names]


def guessed_kind(low: float, high: float) -> str:
    """From the lowest and the highest score."""
    return "probabilities" if low >= 0 and high <= 1 else "logits"


def check_range(kind: str | None, low: float, high: float) -> None:
    """Refuse scores that cannot be of this kind."""
    if kind == "probabilities" and (low < 0 or high > 1 + OVERSHOOT):
        raise InputError(
            f"the scores should be probabilities, but run from {low:.6g} to {high:.6g}, outside 0 to 1. "
            "Add --scores-are logits, or --scores-are raw for a scale of your own."
        )
    if kind == "logprobs" and high > OVERSHOOT:
        raise InputError(
            f"the scores should be log-probabilities, which are never above 0, but reach {high:.6g}. "
            "Say what they are with --scores-are."
        )


def check_finite(scores: Array, names: Sequence[str], kind: str | None, low: float, high: float) -> None:
    """Refuse NaN and infinity in rows x columns of scores, but for the log of a probability of 0."""
    if math.isfinite(high) and math.isfinite(low):
        return
    bad = ~np.isfinite(scores) & ~((scores == -np.inf) & (kind == "logprobs"))
    if bad.any():
        row, column = divmod(int(bad.argmax()), bad.shape[1])
        what = "missing (NaN)" if np.isnan(scores[row, column]) else "infinite"
        more = f", one of {bad.sum():,} such scores" if bad.sum() > 1 else ""
        raise InputError(
            f"the score for {quoted(names[column])} in row {row + 1} (counting from 1) is {what}{more}. "
            "Drop those rows, or score them again; half precision often overflows."
        )


def kind_in_doubt(kind: str | None, low: float, high: float, count: int) -> AmbiguityError | None:
    """The question to ask when a rule for logits meets `count` scores that plainly are not."""
    if kind == "logits" and count >= MANY_SCORES and 0 <= low < high <= 1:
        cause = f"the thresholds are for logits, but all {count:,} of these scores lie within 0 to 1. They are"
        return AmbiguityError(cause, "scores_are", ["probabilities", "logits"])
    return None
