"""What a layout proposes: some columns as the scores, some as the truth, and the evidence for both."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cutline.arrays import Array
from cutline.data.population import SAMPLE_WEIGHT
from cutline.data.sparse_matrix import Sparse
from cutline.phrases import quoted
from cutline.reading.column_names import Claim
from cutline.reading.options import ReadOptions
from cutline.reading.table import Field, Table
from cutline.rule.names import placeholder_numbers
from cutline.rule.spec import ScoreSpec

SAMPLED_COLUMNS = 2000
ROUNDING = 0.02  # by which probabilities that were saved with two digits may miss a sum of 1


@dataclass(frozen=True)
class Tables:
    """What is being read. `truth` is `scores` itself where one file holds both, and their rows are in step."""

    scores: Table
    truth: Table
    options: ReadOptions
    wanted: ScoreSpec | None = None  # what some thresholds are for

    @property
    def is_one_file(self) -> bool:
        return self.truth is self.scores

    @property
    def usual_blank(self) -> str | None:
        """In a sample that is being labelled, a blank is not yet known, even if only 1s are filled in so far."""
        return "unknown" if SAMPLE_WEIGHT in self.scores.by_name or SAMPLE_WEIGHT in self.truth.by_name else None

    @property
    def names(self) -> tuple[str, ...] | None:
        """Of the labels, where the user or a file lists them."""
        return self.options.names or self.scores.names or self.truth.names


@dataclass(frozen=True, eq=False)
class Side:
    """The scores or the truth of a proposal: one field, or several vectors side by side."""

    title: str
    fields: tuple[Field, ...]
    claim: Claim
    names: tuple[str, ...] | None = None  # of its columns
    loose: bool = False  # a group that no role word holds together, so some members may not belong
    convert: Callable[..., Field] | None = None  # makes one field of `fields`, where setting them side by side will not

    @classmethod
    def of(cls, one: Field, claim: Claim) -> "Side":
        return cls(one.name, (one,), claim, one.keys)

    @property
    def first(self) -> Field:
        return self.fields[0]

    @property
    def is_group(self) -> bool:
        return len(self.fields) > 1 and self.convert is None

    @cached_property
    def members(self) -> frozenset[Field]:
        return frozenset(self.fields)

    @property
    def model(self) -> frozenset[Field]:
        """The columns of scores among the members, which may also hold a predicted class."""
        return frozenset(self.fields[:1]) if self.convert else self.members

    @property
    def width(self) -> int:
        return len(self.fields) if self.is_group else self.first.width

    @property
    def has_real_names(self) -> bool:
        """Rather than none, or placeholders such as LABEL_0."""
        return bool(self.names) and placeholder_numbers(self.names or ()) is None

    @property
    def is_constant(self) -> bool:
        return all(one.is_constant for one in self.fields)

    def claiming(self, least: Claim) -> "Side":
        return replace(self, claim=max(self.claim, least))

    def only(self, places: Sequence[int]) -> "Side":
        names = self.names and tuple(self.names[at] for at in places)
        return replace(self, fields=tuple(self.fields[at] for at in places), names=names)

    def where(self, keep: Callable[[Field], bool]) -> "Side":
        return self.only([at for at, one in enumerate(self.fields) if keep(one)] or [0])

    def with_fields(self, change: Callable[[Field], Field]) -> "Side":
        return replace(self, fields=tuple(map(change, self.fields)))

    @cached_property
    def sample(self) -> Array:
        """Some rows as numbers, rows x columns; no rows if they are not plain numbers."""
        fields = self.fields[:SAMPLED_COLUMNS]
        if self.convert or any(isinstance(one.values, Sparse) or one.sample.dtype == object for one in fields):
            return np.zeros((0, self.width))
        return np.nan_to_num(np.column_stack([one.sample for one in fields]).astype(np.float64), posinf=0, neginf=0)

    @cached_property
    def sums_to_one(self) -> bool:
        sample = self.sample
        return bool(len(sample) and sample.min() >= 0 and (abs(sample.sum(axis=1) - 1) < ROUNDING).all())

    def __str__(self) -> str:
        if self.is_group:
            return f"{len(self.fields)} columns, {quoted(self.first.name)} to {quoted(self.fields[-1].name)}"
        return quoted(self.first.name) if self.first.named or self.first.name != "array" else "the array"


@dataclass(frozen=True, eq=False)
class Proposal:
    scores: Side
    truth: Side | None = None  # None where only scores are wanted
    by_name: bool = False  # the labels of the two sides match by name, not by position
    left_out: tuple[str, ...] = ()  # labels with scores or truth, but not both
    objection: str | None = None  # why the values rule this reading out, and the remedy

    @property
    def sides(self) -> tuple[Side, ...]:
        return (self.scores, self.truth) if self.truth else (self.scores,)

    @property
    def points(self) -> int:
        return sum(side.claim for side in self.sides)

    def is_part_of(self, other: "Proposal") -> bool:
        pairs = list(zip(self.sides, other.sides, strict=True))
        return all(a.members <= b.members for a, b in pairs) and any(a.members < b.members for a, b in pairs)

    def with_fields(self, change: Callable[[Field], Field]) -> "Proposal":
        """The same reading of other rows."""
        truth = self.truth and self.truth.with_fields(change)
        return replace(self, scores=self.scores.with_fields(change), truth=truth)
