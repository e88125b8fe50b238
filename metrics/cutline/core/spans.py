"""Entity spans: matched once, after which they rank like any other cells."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from cutline.arrays import Array
from cutline.core.dataset import Cells, Dataset
from cutline.core.ranking import SortedByLabel, SortedScores


@dataclass(frozen=True)
class Spans:
    """Parallel arrays, one entry a span.

    `start` and `end` are in the row's own units (characters, or tokens) and decide what matches.
    `first` and `stop` are the tokens covered, numbered through all rows.
    """

    row: Array
    start: Array
    end: Array
    label: Array
    score: Array
    first: Array
    stop: Array

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, index: Any) -> "Spans":
        return Spans(*(getattr(self, part.name)[index] for part in fields(self)))

    def distinct(self) -> "Spans":
        """Sorted by label, then place. Of repeats, the best-scored one stays."""
        spans = self[np.lexsort((-self.score, self.end, self.start, self.row, self.label))]
        return spans[_differs_from_last(spans.label, spans.row, spans.start, spans.end)]

    def tokens(self) -> tuple[Array, Array]:
        """Every covered token, and the span that covers it."""
        sizes = self.stop - self.first
        owner = np.repeat(np.arange(len(self)), sizes)
        return np.arange(len(owner)) + (self.first - (np.cumsum(sizes) - sizes))[owner], owner


def _differs_from_last(*keys: Array) -> Array:
    differs = np.ones(len(keys[0]), bool)
    differs[1:] = np.any([key[1:] != key[:-1] for key in keys], axis=0)
    return differs


def exact_partners(true: Spans, proposed: Spans) -> Array:
    """For each proposed span, the true span with the same place and type, or -1. Neither side has repeats."""
    keys = [np.concatenate([getattr(true, key), getattr(proposed, key)]) for key in ("end", "start", "row", "label")]
    order = np.lexsort(keys)
    seconds = np.flatnonzero(~_differs_from_last(*(key[order] for key in keys)))
    partners = np.full(len(proposed), -1)
    partners[order[seconds] - len(true)] = order[seconds - 1]
    return partners


def overlapping(true: Spans, proposed: Spans) -> tuple[Array, Array, Array]:
    """Every (true, proposed) pair that overlaps, whatever the types, and by how much."""
    stride = max(true.end.max(initial=0), proposed.end.max(initial=0)) + 1
    order = np.lexsort((true.start, true.row))
    starts, ends = ((true.row * stride + edge)[order] for edge in (true.start, true.end))
    low = np.maximum.accumulate(ends).searchsorted(proposed.row * stride + proposed.start, side="right")
    sizes = np.maximum(starts.searchsorted(proposed.row * stride + proposed.end) - low, 0)
    ours = np.repeat(np.arange(len(proposed)), sizes)
    theirs = order[np.arange(len(ours)) + (low - (np.cumsum(sizes) - sizes))[ours]]
    shared = np.minimum(true.end[theirs], proposed.end[ours]) - np.maximum(true.start[theirs], proposed.start[ours])
    return theirs[shared > 0], ours[shared > 0], shared[shared > 0]


def pair_off(theirs: Array, ours: Array, partners: Array) -> Array:
    """Add pairs to `partners` in the order given, using each span at most once."""
    found, taken = partners.tolist(), set(partners.tolist())
    for true, proposed in zip(theirs.tolist(), ours.tolist(), strict=True):
        if found[proposed] < 0 and true not in taken:
            found[proposed] = true
            taken.add(true)
    return np.array(found, np.int64)


def overlap_partners(true: Spans, proposed: Spans) -> Array:
    """One-to-one matches by overlap. Higher scores choose first, so a match never depends on the threshold."""
    theirs, ours, shared = overlapping(true, proposed)
    order = np.lexsort((-shared, -proposed.score[ours]))
    order = order[true.label[theirs[order]] == proposed.label[ours[order]]]
    return pair_off(theirs[order], ours[order], np.full(len(proposed), -1))


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class SpanDataset(Dataset):
    """`true` and `proposed` are `distinct()`. A row's document is its text, its list of tokens, or None."""

    true: Spans
    proposed: Spans
    tokens: int
    documents: Sequence[Any] = field(default=())
    overlap: bool = False

    has_negatives: ClassVar[bool] = False
    unit: ClassVar[str] = "entities"

    @cached_property
    def partners(self) -> Array:
        return (overlap_partners if self.overlap else exact_partners)(self.true, self.proposed)

    @cached_property
    def _never_proposed(self) -> Spans:
        missed = np.ones(len(self.true), bool)
        missed[self.partners[self.partners >= 0]] = False
        return self.true[missed]

    def spans_of(self, label: int) -> tuple[Spans, Spans]:
        """The spans behind `cells(label)`, in the same order: those proposed, then those never proposed."""
        return self.proposed[_part(self.proposed, label)], self._never_proposed[_part(self._never_proposed, label)]

    def cells(self, label: int) -> Cells:
        proposed, missed = self.spans_of(label)
        return Cells(
            np.concatenate([proposed.row, missed.row]),
            np.concatenate([proposed.score, np.full(len(missed), -np.inf)]),
            np.concatenate([self.partners[_part(self.proposed, label)] >= 0, np.ones(len(missed), bool)]).view(np.int8),
        )

    @cached_property
    def areas(self) -> Array:
        undefined = np.full(len(self.names), np.nan)
        return np.array([undefined, self.ranking.areas[1] if self.kind else undefined])

    def weighted_areas(self, weights: Array, ranking: Any) -> Array:
        return np.where(np.isnan(self.areas), np.nan, ranking.areas)

    @cached_property
    def outside_tokens(self) -> SortedByLabel:
        """For each type, the tokens outside its true spans, each scored by the best proposed span over it."""
        runs = []
        for label in range(len(self.names)):
            inside = np.unique(self.true[_part(self.true, label)].tokens()[0])
            proposed = self.proposed[_part(self.proposed, label)]
            proposed = proposed[np.argsort(-proposed.score)]
            covered, owner = proposed.tokens()
            covered, best = np.unique(covered, return_index=True)
            scores = proposed.score[owner[best]][~np.isin(covered, inside, assume_unique=True)]
            runs.append(SortedScores(np.sort(scores), self.tokens - len(inside)))
        return SortedByLabel.of(runs)

    def token_tn(self, cuts: Array) -> Array:
        """The tokens in neither a true nor a flagged span of each type."""
        return np.asarray(self.outside_tokens.total - self.outside_tokens.above(self.scale.effective(cuts)))

    def kept(self, cuts: Array) -> Array:
        return np.asarray(self.proposed.score > self.scale.effective(cuts)[self.proposed.label])

    def matched(self, overlap: bool) -> "SpanDataset":
        return replace(self, overlap=overlap).described(matching="overlap" if overlap else "exact")

    def pieces(self, row: int, marks: Sequence[tuple[int, int]]) -> list[tuple[str, int, int]]:
        """A row's text, cut at the edges of `marks`, as (text, start, end)."""
        document = self.documents[row] if len(self.documents) else None
        size = len(document) if document is not None else max((end for _, end in marks), default=0)
        words = document if document is not None else [f"[{at}]" for at in range(size)]
        edges = sorted({0, size, *(edge for mark in marks for edge in mark)})
        if isinstance(words, str):
            return [(words[start:end], start, end) for start, end in pairwise(edges)]
        return [("".join(f"{word} " for word in words[start:end]), start, end) for start, end in pairwise(edges)]

    def text_of(self, row: int, start: int, end: int) -> str:
        return next((text for text, at, _ in self.pieces(row, [(start, end)]) if at == start), "").strip()


def _part(spans: Spans, label: int) -> slice:
    return slice(*spans.label.searchsorted([label, label + 1]))
