"""The types used to choose columns: the input tables, the candidates for a role, and the proposals that pair them.

A column's role is to be the scores or the truth. A `Field` (see table.py) is one column or array of a file.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cutline.arrays import Array
from cutline.data.population import SAMPLE_WEIGHT
from cutline.phrases import quoted
from cutline.reading.column_names import Rating, is_metadata
from cutline.reading.table import Field, Table
from cutline.rule.names import placeholder_numbers
from cutline.rule.read_options import ReadOptions
from cutline.rule.spec import ScoreSpec

SAMPLED_COLUMNS = 2000
SUM_TOLERANCE = 0.02  # probabilities that were saved with two digits may miss a sum of 1 by this much


@dataclass(frozen=True)
class InputTables:
    """The tables that are being read, with their rows in the same order.

    Attributes:
        scores: The table that holds the scores.
        truth: The table that holds the truth. It is the same object as `scores` if one file holds both.
        options: The user's options for reading the files.
        wanted: The task and labels that the scores should have, if existing thresholds will be applied to them.
    """

    scores: Table
    truth: Table
    options: ReadOptions
    wanted: ScoreSpec | None = None

    @property
    def is_one_file(self) -> bool:
        return self.truth is self.scores

    @property
    def default_blank(self) -> str | None:
        """The default of the option `blank`, which says what a blank truth cell means.

        It is "unknown" for a file from `cutline sample`, whose labelling may be unfinished. Otherwise it is None, and
        the meaning is inferred from the values.
        """
        return "unknown" if SAMPLE_WEIGHT in self.scores.by_name or SAMPLE_WEIGHT in self.truth.by_name else None

    @property
    def names(self) -> tuple[str, ...] | None:
        """The label names, if the user or a file lists them."""
        return self.options.names or self.scores.names or self.truth.names


@dataclass(frozen=True, eq=False)
class ColumnCandidate:
    """One field, or a group of fields with one for each label, that could be the scores or the truth.

    Attributes:
        title: The name shown to the user: the field's name, or a pattern such as "prob_*".
        fields: The fields, in the order of the labels.
        rating: How likely these fields are to be the scores (or the truth, for a truth candidate).
        names: The label name of each column, if the names are known.
        is_loose: Whether this is a *loose group*: columns that were grouped without a shared word such as "prob" or
            "true" in their names, for example all the numeric columns. Some of them may not be labels at all.
        convert: A function that takes `fields` and returns the single field to read, for example by splitting
            "joy|fear" into a list. It is None if the fields only need to be stacked as columns.
    """

    title: str
    fields: tuple[Field, ...]
    rating: Rating
    names: tuple[str, ...] | None = None
    is_loose: bool = False
    convert: Callable[..., Field] | None = None

    @classmethod
    def of(cls, field: Field, rating: Rating) -> "ColumnCandidate":
        return cls(field.name, (field,), rating, field.keys)

    @property
    def first(self) -> Field:
        return self.fields[0]

    @property
    def is_group(self) -> bool:
        """Whether it has a separate field for each label."""
        return len(self.fields) > 1 and self.convert is None

    @cached_property
    def members(self) -> frozenset[Field]:
        return frozenset(self.fields)

    @property
    def score_fields(self) -> frozenset[Field]:
        """The fields that hold the scores, without any column of predicted classes (see layouts/top_class.py).

        Two candidates with equal `score_fields` are outputs of the same model.
        """
        return frozenset(self.fields[:1]) if self.convert else self.members

    @property
    def width(self) -> int:
        """The number of values in each row, which for scores is the number of score columns."""
        return len(self.fields) if self.is_group else self.first.width

    @property
    def has_real_names(self) -> bool:
        """Whether its columns have label names other than placeholders such as LABEL_0."""
        return bool(self.names) and placeholder_numbers(self.names or ()) is None

    @property
    def is_constant(self) -> bool:
        return all(field.is_constant for field in self.fields)

    def rated_at_least(self, rating: Rating) -> "ColumnCandidate":
        return replace(self, rating=max(self.rating, rating))

    def rated_as_classes(self) -> "ColumnCandidate":
        """Return a copy with a higher rating, if these columns look like one model's scores for several classes.

        NAMED rises to CERTAIN. A lower rating rises to NAMED if each row sums to one.
        """
        if self.rating >= Rating.NAMED:
            return self.rated_at_least(Rating.CERTAIN)
        return self.rated_at_least(Rating.NAMED) if self.sums_to_one else self

    def select(self, positions: Sequence[int]) -> "ColumnCandidate":
        """Return the group with only the fields at these positions."""
        names = self.names and tuple(self.names[position] for position in positions)
        return replace(self, fields=tuple(self.fields[position] for position in positions), names=names)

    def where(self, keep: Callable[[Field], bool]) -> "ColumnCandidate":
        """Return the group with only the fields that `keep` accepts, or with its first field if it accepts none."""
        return self.select([position for position, field in enumerate(self.fields) if keep(field)] or [0])

    def without_metadata(self) -> "ColumnCandidate":
        """Drop columns such as ids and amounts from a loose group. Any other candidate is returned unchanged."""
        return self.where(lambda field: not is_metadata(field.name)) if self.is_loose and self.names else self

    @cached_property
    def sample(self) -> Array:
        """Evenly spaced rows as floats, of shape (sampled rows, columns), with 0 in place of NaN and infinity.

        The array has no rows if the fields are sparse, are not numbers, or need `convert`.
        """
        fields = self.fields[:SAMPLED_COLUMNS]
        if self.convert or any(field.is_sparse or field.sample.dtype == object for field in fields):
            return np.zeros((0, self.width))
        numbers = np.column_stack([field.sample for field in fields]).astype(np.float64)
        return np.nan_to_num(numbers, posinf=0, neginf=0)

    @cached_property
    def sums_to_one(self) -> bool:
        """Whether each sampled row is a probability distribution, as the output of a softmax is."""
        sample = self.sample
        return bool(len(sample) and sample.min() >= 0 and (abs(sample.sum(axis=1) - 1) < SUM_TOLERANCE).all())

    def __str__(self) -> str:
        if self.is_group:
            return f"{len(self.fields)} columns, {quoted(self.first.name)} to {quoted(self.fields[-1].name)}"
        return quoted(self.first.name) if self.first.named or self.first.name != "array" else "the array"


@dataclass(frozen=True, eq=False)
class Proposal:
    """One possible interpretation of the tables: which columns are the scores, and which are the truth.

    Attributes:
        scores: The columns of scores.
        truth: The columns of truth, or None if only scores are read.
        by_name: Whether the labels of the scores and of the truth match by name, rather than by position.
        left_out: The labels that have scores or truth, but not both.
        objection: None if the proposal is valid. Otherwise, an error message that says why the values rule it out. The
            user sees this message if no valid proposal is found.
    """

    scores: ColumnCandidate
    truth: ColumnCandidate | None = None
    by_name: bool = False
    left_out: tuple[str, ...] = ()
    objection: str | None = None

    @property
    def sides(self) -> tuple[ColumnCandidate, ...]:
        """The tuple (scores, truth), or (scores,) if there is no truth."""
        return (self.scores, self.truth) if self.truth else (self.scores,)

    @property
    def points(self) -> int:
        """The sum of the ratings of the scores and the truth. More points mean a more likely proposal."""
        return sum(columns.rating for columns in self.sides)

    def is_part_of(self, other: "Proposal") -> bool:
        """Return whether `other` uses all of these columns in the same roles, and at least one more."""
        pairs = [(part.members, whole.members) for part, whole in zip(self.sides, other.sides, strict=True)]
        return all(part <= whole for part, whole in pairs) and any(part < whole for part, whole in pairs)

    def with_fields(self, change: Callable[[Field], Field]) -> "Proposal":
        """Return a copy with `change` applied to each field of the scores and the truth, for example to select rows."""
        scores, *truth = (replace(part, fields=tuple(map(change, part.fields))) for part in self.sides)
        return replace(self, scores=scores, truth=truth[0] if truth else None)
