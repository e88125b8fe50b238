"""Entity spans, and which proposed span matches which true one."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from cutline.arrays import Array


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


KINDS = ("correct", "wrong type", "wrong boundary", "missed", "spurious")
CORRECT, WRONG_TYPE, WRONG_BOUNDARY, MISSED, SPURIOUS = range(5)


@dataclass(frozen=True)
class SpanOutcomes:
    """One entry for each flagged span, then one for each true span that none accounts for."""

    row: Array
    true: Array  # the type; `none` where there is none
    flagged: Array
    kind: Array
    none: int

    @classmethod
    def of(cls, true: Spans, flagged: Spans, matched: Array, none: int) -> "SpanOutcomes":
        """`matched` is the true span that each flagged one is right about, or -1."""
        theirs, ours, shared = overlapping(true, flagged)
        same_place = (true.start[theirs] == flagged.start[ours]) & (true.end[theirs] == flagged.end[ours])
        order = np.lexsort((-shared, true.label[theirs] != flagged.label[ours], ~same_place))
        partners = pair_off(theirs[order], ours[order], matched)
        true_type = np.append(true.label, none)[partners]
        kind = np.select(
            [matched >= 0, partners < 0, true_type == flagged.label], [CORRECT, SPURIOUS, WRONG_BOUNDARY], WRONG_TYPE
        )
        missed = true[np.setdiff1d(np.arange(len(true)), partners)]
        return cls(
            np.concatenate([flagged.row, missed.row]),
            np.concatenate([true_type, missed.label]),
            np.concatenate([flagged.label, np.full(len(missed), none)]),
            np.concatenate([kind, np.full(len(missed), MISSED)]),
            none,
        )

    def cells(self) -> tuple[Array, Array, Array]:
        """True type, flagged type and row. A wrong boundary is both missed and spurious, so the diagonal is TP."""
        split = self.kind == WRONG_BOUNDARY
        return (
            np.concatenate([self.true, np.full(split.sum(), self.none)]),
            np.concatenate([np.where(split, self.none, self.flagged), self.flagged[split]]),
            np.concatenate([self.row, self.row[split]]),
        )

    @property
    def label(self) -> Array:
        return np.where(self.kind == SPURIOUS, self.flagged, self.true)

    def by_kind(self) -> Array:
        """Counts, types x `KINDS`."""
        return np.bincount(self.label * len(KINDS) + self.kind, minlength=self.none * len(KINDS)).reshape(
            -1, len(KINDS)
        )
