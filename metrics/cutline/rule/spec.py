"""Describe a model's scores, and match new scores to the ones that a rule was made for.

*Ranked scores* are the model's scores in the form that cuts are compared with: one score for each label, where higher
always means more likely positive. `ScoreSpec.ranked` computes them. A *plain file* is a thresholds file that holds only
{label: threshold}.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.errors import AmbiguityError, InputError
from cutline.messages import Message, Option
from cutline.phrases import listing, quoted
from cutline.rule.names import order_of_same_labels, place_of_class, placeholder_numbers, positions_of
from cutline.rule.scale import LOG_OF_ZERO, Scale, softmax

TASKS = ("multilabel", "binary", "multiclass", "spans")

MANY_SCORES = 20  # real logits hardly ever keep this many values within 0 to 1
LIKE_LOGPROBS = Message(
    "These scores look like log-probabilities, but they are read as logits, which the thresholds are for. If they "
    "are log-probabilities, set ",
    Option("scores_are", "logprobs"),
    ".",
)
# A probability may exceed 1 by this much, and then counts as 1. fastText adds 1e-5 to every probability, and its
# hierarchical softmax does so at each level of its tree.
OVERSHOOT = 5e-4
LOG_OVERSHOOT = 1e-6  # a float32 log-probability may exceed 0 by this much
# The lowest and the highest valid score, for the kinds that have limits. Any other score need only be finite.
VALID_RANGES: dict[str | None, tuple[float, float]] = {
    "probabilities": (0.0, 1 + OVERSHOOT),
    "logprobs": (-math.inf, LOG_OVERSHOOT),
}


@dataclass(frozen=True)
class BinaryHead:
    """How the one or two score columns of a binary model relate to its two classes.

    Attributes:
        classes: The names of the classes, in column order if there are two columns. An unknown name is "".
        positive: The position of the positive class in `classes`.
        columns: The number of score columns.
        turned: Whether the only column scores the negative class, and so must be inverted.
    """

    classes: tuple[str, str] = ("0", "1")
    positive: int = 1
    columns: int = 1
    turned: bool = False

    @property
    def positive_class(self) -> str:
        return self.classes[self.positive]

    @property
    def positive_column(self) -> int | None:
        """The index of the positive class's score column, or None if the model has only one column."""
        return self.positive if self.columns == 2 else None

    @property
    def scored(self) -> int:
        """The position in `classes` of the class that a single column scores."""
        return 1 - self.positive if self.turned else self.positive


class Alignment(NamedTuple):
    """The result of matching new scores to a rule.

    Attributes:
        spec: How the new scores must be read.
        places: The position in the rule of each label of the new scores, or -1 for an entity type that the rule lacks.
        doubts: Warnings about what had to be assumed.
    """

    spec: "ScoreSpec"
    places: Array
    doubts: tuple[str, ...]


@dataclass(frozen=True)
class ScoreSpec:
    """What a model's scores are: their task, their kind and their labels.

    Attributes:
        task: One of `TASKS`. None for a plain {label: threshold} file.
        kind: One of `KINDS`. None for a plain file, and for spans that have no scores.
        names: The labels. A binary task has one.
        named: False if cutline made the names up, so that labels can match only by position.
        open_labels: Whether the labels are only those that happened to occur, as entity types are.
        head: The columns and classes of a binary task.
        lower_is_positive: Whether the scores are distances.
        from_tokens: Whether each score is the mean probability of a span's tokens.
        tie_order: The order in which classes win a tie for the top score. None means column order.
        guessed: The properties that cutline guessed, and that `align` may therefore replace with a rule's values. They
            are "kind", "positive" (the positive class), "direction" (`lower_is_positive`) and "scored" (the class
            that a single column scores).
    """

    task: str | None
    kind: str | None
    names: tuple[str, ...]
    named: bool = True
    open_labels: bool = False
    head: BinaryHead | None = None
    lower_is_positive: bool = False
    from_tokens: bool = False
    tie_order: tuple[int, ...] | None = None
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
        """The units of the ranked scores, and so of the cuts."""
        normalised = self.from_tokens or (self.classes_compete and self.kind != "raw")
        return "probabilities" if normalised or self.kind is None else self.kind

    @property
    def width(self) -> int:
        """The number of score columns that the model gives."""
        return self.head.columns if self.head else len(self.names)

    @property
    def ends_in_a_softmax(self) -> bool:
        """Whether the columns are the classes of one softmax: a multi-class model, or a binary one with two columns.

        If so, reading log-probabilities as logits does not change the decisions.
        """
        return self.classes_compete or self.width > len(self.names)

    @property
    def column_names(self) -> tuple[str, ...]:
        """The name of each of the model's score columns."""
        return self.head.classes if self.head and self.head.columns == 2 else self.names

    def scale(self, precision: str = "float64") -> Scale:
        """Return the scale of the ranked scores, given the precision in which the model's scores were stored."""
        computed = self.units != self.kind or (self.head is not None and self._combines_columns(self.head))
        return Scale(self.units, "float64" if computed else precision, lower_is_positive=self.lower_is_positive)

    def _combines_columns(self, head: BinaryHead) -> bool:
        """Return whether the ranked score is computed, by inverting one column or by subtracting two logits."""
        return head.turned or (head.columns == 2 and self.kind == "logits")

    def ranked(self, columns: Array) -> Array:
        """Turn the model's scores (columns x rows) into the ranked scores that cuts apply to (labels x rows).

        A higher ranked score is always more likely to be positive. A binary model's columns become one score for the
        positive class, multi-class logits and log-probabilities become probabilities, and distances are negated. The
        values are not sorted, and are not ranks.
        """
        if self.kind == "logprobs":
            columns = np.maximum(columns, LOG_OF_ZERO, dtype=np.result_type(columns, np.float32))
        if self.head is not None:
            columns = self._positive_class_scores(columns, self.head)
        elif self.classes_compete and self.kind == "logits":
            return softmax(columns, axis=0)
        elif self.classes_compete and self.kind == "logprobs":
            return np.asarray(np.exp(columns, dtype=np.float64))
        return -columns if self.lower_is_positive else columns

    def _positive_class_scores(self, columns: Array, head: BinaryHead) -> Array:
        """Turn a binary model's one or two columns (columns x rows) into the positive class's scores (1 x rows)."""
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
        """Return the top class of each row, from ranked scores of shape classes x rows."""
        if self.tie_order is None:
            return np.asarray(ranked.argmax(axis=0))
        return np.asarray(np.array(self.tie_order)[ranked[list(self.tie_order)].argmax(axis=0)])

    def align(self, scores: "ScoreSpec", spare_labels: bool = False) -> Alignment:
        """Work out how to apply a rule that was made for this spec to new scores, which `scores` describes.

        Where a property of the new scores was only guessed, this spec's value replaces the guess. Where the user gave a
        value that differs from this spec's, it is kept if the cuts can be converted, and otherwise an `InputError` is
        raised. If `spare_labels` is true, the new scores may have entity types that the rule lacks.
        """
        may_be_one_label = {self.task, scores.task} == {"binary", "multilabel"}
        if self.task not in (None, scores.task) and not may_be_one_label:
            mismatch = f"the thresholds are for a {self.task} task, and the data is {scores.task}. "
            raise InputError(mismatch, "Check ", Option("task"), ".")
        looked_like_logprobs = scores.kind == "logprobs" and not scores.ends_in_a_softmax
        scores = self._with_recorded_kind(scores)
        kind_doubts = (LIKE_LOGPROBS,) if looked_like_logprobs and scores.kind == "logits" else ()
        if self.head is not None and scores.head is not None:
            aligned = self._align_binary(self.head, scores, scores.head)
            return aligned._replace(doubts=(*kind_doubts, *aligned.doubts))
        positions, label_doubts = self._match_labels(scores, spare_labels)
        places = np.array(positions, np.int64)
        if self.classes_compete and (tie_order := self._tie_order_for(places)) != scores.tie_order:
            scores = replace(scores, tie_order=tie_order)
        return Alignment(scores, places, (*kind_doubts, *label_doubts))

    def _tie_order_for(self, places: Array) -> tuple[int, ...] | None:
        """Return the `tie_order` for reordered columns, so that the same class wins a tie as under this spec.

        `places` gives the position in this spec of each new column. Ties are common in half precision.
        """
        rank = places if self.tie_order is None else np.argsort(self.tie_order)[places]
        return None if (np.diff(rank) > 0).all() else tuple(np.argsort(rank).tolist())

    def _with_recorded_kind(self, scores: "ScoreSpec") -> "ScoreSpec":
        """Return `scores` with this spec's `kind` and `lower_is_positive` in place of values that were guessed.

        Raise `InputError` if only one of the two specs is for raw scores, or if the user asked for the other direction.
        """
        if self.kind is None or scores.kind is None:
            return scores
        is_guess = "kind" in scores.guessed and not (self.from_tokens or scores.from_tokens)
        kind = self.kind if is_guess else scores.kind
        if (kind == "raw") != (self.kind == "raw"):
            mismatch = f"the thresholds are for {self.kind} scores, and these are {kind}. "
            raise InputError(mismatch, "Check ", Option("scores_are"), ".")
        if scores.lower_is_positive != self.lower_is_positive and "direction" not in scores.guessed:
            recorded, given = ("lower", "higher") if self.lower_is_positive else ("higher", "lower")
            raise InputError(f"the thresholds flag {recorded} scores, and here {given} ones are positive. Tune again.")
        if (kind, self.lower_is_positive) == (scores.kind, scores.lower_is_positive):
            return scores
        return replace(scores, kind=kind, lower_is_positive=self.lower_is_positive)

    def _align_binary(self, recorded: BinaryHead, scores: "ScoreSpec", given: BinaryHead) -> Alignment:
        """Do the work of `align` for a binary task. `recorded` is `self.head`, and `given` is `scores.head`."""
        positive, doubts = self._find_positive_class(recorded, scores, given)
        if positive != given.positive and "positive" not in scores.guessed:
            raise InputError(
                f"the thresholds are for the class {quoted(recorded.positive_class)}, and the positive class here is "
                f"{quoted(given.positive_class)}. Leave ",
                Option("positive"),
                " out, or tune again.",
            )
        names_no_class = given.columns == 1 and "scored" in scores.guessed
        turned = recorded.turned if names_no_class else given.columns == 1 and given.scored != positive
        if names_no_class and recorded.positive_column == 0:
            doubts += (f"The only score column is assumed to score the class {quoted(recorded.positive_class)}.",)
        head = replace(given, positive=positive, turned=turned and not self.lower_is_positive)
        if positive != given.positive:
            scores = replace(scores, names=self.names, named=self.named)
        return Alignment(replace(scores, head=head), np.zeros(1, np.int64), doubts)

    def _find_positive_class(
        self, recorded: BinaryHead, scores: "ScoreSpec", given: BinaryHead
    ) -> tuple[int, tuple[str, ...]]:
        """Return which of the `given` classes is the `recorded` positive class, and a warning if that is a guess."""
        for name in (recorded.positive_class, self.names[0]):
            if (position := place_of_class(name, given.classes)) is not None:
                return position, ()
        if self.named and scores.named:
            raise InputError(
                f"labels do not match: the thresholds are for the class {quoted(recorded.positive_class)}, and the "
                f"data has {listing(filter(None, given.classes))}. Give the same names."
            )
        by_column = recorded.columns == given.columns == 2 and "positive" in scores.guessed
        position = recorded.positive if by_column else given.positive
        doubt = f"The thresholds do not name their class, so it is assumed to be {quoted(given.classes[position])}."
        return position, (doubt,) if scores.named else ()

    def _match_labels(self, scores: "ScoreSpec", spare_labels: bool) -> tuple[Sequence[int], tuple[str, ...]]:
        """Return the position in this spec of each label of `scores`, and a warning if the match is a guess."""
        count, is_ordered = len(self.names), not self.is_plain  # the order of a plain file means nothing
        if len(scores.names) != count:
            return self._match_labels_by_name(scores, spare_labels), ()
        if (is_ordered and not scores.named) or (count == 1 and not (self.named and scores.named)):
            return range(count), ()
        if order_of_same_labels(scores.names, self.names) is None:
            numbers = placeholder_numbers(scores.names)
            if is_ordered and numbers and not (self.named and placeholder_numbers(self.names)):
                return numbers, ()
            if not self.named:
                doubt = f"The thresholds have no label names, so they match {listing(scores.names)} by position."
                return range(count), (doubt,)
            if not scores.named and set(self.names) == set(map(str, range(count))):
                return [self.names.index(str(number)) for number in range(count)], ()
        return self._match_labels_by_name(scores, spare_labels), ()

    def _match_labels_by_name(self, scores: "ScoreSpec", spare_labels: bool) -> list[int]:
        """Return the position in this spec of each label of `scores`, in any letter case. Refuse names that differ.

        Entity types are an exception: the data may lack some, and with `spare_labels` an unknown type gets -1.
        """
        positions = positions_of(scores.names, self.names, shared=scores.open_labels)
        unknown, found = [name for name, at in zip(scores.names, positions, strict=True) if at < 0], set(positions)
        extra = [] if spare_labels and scores.open_labels else unknown
        absent = [] if scores.open_labels else [name for at, name in enumerate(self.names) if at not in found]
        if extra:
            cause = f"there is no threshold for {listing(extra)}, only {listing(self.names)}"
        elif absent:
            cause = f"the data has no label {listing(absent)}, only {listing(scores.names)}"
        else:
            return positions
        raise InputError(
            f"labels do not match: {cause}. Give the same names, with ", Option("names"), " if the file has none."
        )


def could_be_probabilities(low: float, high: float) -> bool:
    """Return whether scores from `low` to `high` lie within 0 to 1, allowing for `OVERSHOOT`."""
    return float(low) >= 0 and float(high) <= 1 + OVERSHOOT


def guessed_kind(low: float, high: float) -> str:
    """Guess the kind of some scores from their lowest and highest value."""
    return "probabilities" if could_be_probabilities(low, high) else "logits"


def check_range(kind: str | None, low: float, high: float) -> None:
    """Refuse scores from `low` to `high` if they cannot be of this kind."""
    if kind == "probabilities" and not could_be_probabilities(low, high):
        raise InputError(
            f"the scores should be probabilities, but run from {low:.6g} to {high:.6g}, outside 0 to 1. Set ",
            Option("scores_are", "logits"),
            ", or ",
            Option("scores_are", "raw"),
            " for a scale of your own.",
        )
    if kind == "logprobs" and high > LOG_OVERSHOOT:
        raise InputError(
            f"the scores should be log-probabilities, which are never above 0, but reach {high:.6g}. "
            "Say what they are with ",
            Option("scores_are"),
            ".",
        )


def check_finite(scores: Array, names: Sequence[str], kind: str | None, low: float, high: float) -> None:
    """Refuse NaN and infinity in `scores` (rows x columns). A log-probability may be minus infinity."""
    if math.isfinite(high) and math.isfinite(low):
        return
    is_invalid = ~np.isfinite(scores) & ~((scores == -np.inf) & (kind == "logprobs"))
    if is_invalid.any():
        row, column = divmod(int(is_invalid.argmax()), is_invalid.shape[1])
        problem = "missing (NaN)" if np.isnan(scores[row, column]) else "infinite"
        others = f", one of {is_invalid.sum():,} such scores" if is_invalid.sum() > 1 else ""
        raise InputError(
            f"the score for {quoted(names[column])} in row {row + 1} (counting from 1) is {problem}{others}. "
            "Drop those rows, or score them again; half precision often overflows."
        )


def kind_in_doubt(kind: str | None, low: float, high: float, count: int) -> AmbiguityError | None:
    """Return an error that asks for the kind, if a rule for logits is given what look like probabilities.

    Otherwise return None. `kind` is the rule's kind. `low`, `high` and `count` are the minimum, maximum and number of
    the new scores. The caller decides whether to raise the error or only to warn.
    """
    if kind == "logits" and count >= MANY_SCORES and low < high and could_be_probabilities(low, high):
        cause = f"the thresholds are for logits, but all {count:,} of these scores lie within 0 to 1. They are"
        return AmbiguityError(cause, "scores_are", ["probabilities", "logits"])
    return None
