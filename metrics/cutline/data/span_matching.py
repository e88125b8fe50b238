"""Entity spans, and how predicted spans are matched to true ones."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from cutline.arrays import Array


@dataclass(frozen=True)
class Spans:
    """Parallel vectors with one entry for each span.

    Attributes:
        row, label, score: The span's row, the position of its type, and its score.
        start, end: Its edges in the row's own units, which are characters or tokens. Matching uses these.
        first, stop: The range of tokens that it covers. Tokens are numbered through all rows.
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
        """Return the spans sorted by label and then by position. Of duplicates, the one with the best score is kept."""
        spans = self[np.lexsort((-self.score, self.end, self.start, self.row, self.label))]
        return spans[_differs_from_last(spans.label, spans.row, spans.start, spans.end)]

    def tokens(self) -> tuple[Array, Array]:
        """Return two parallel vectors: every covered token, and the span that covers it."""
        sizes = self.stop - self.first
        owner = np.repeat(np.arange(len(self)), sizes)
        return np.arange(len(owner)) + (self.first - (np.cumsum(sizes) - sizes))[owner], owner


def _differs_from_last(*keys: Array) -> Array:
    """Return a mask of the entries at which any of `keys` differs from the entry before."""
    differs = np.ones(len(keys[0]), bool)
    differs[1:] = np.any([key[1:] != key[:-1] for key in keys], axis=0)
    return differs


def exact_partners(true: Spans, proposed: Spans) -> Array:
    """Return, for each proposed span, the true span with the same edges and type, or -1.

    Neither side may hold duplicates.
    """
    keys = [np.concatenate([getattr(true, key), getattr(proposed, key)]) for key in ("end", "start", "row", "label")]
    order = np.lexsort(keys)
    seconds = np.flatnonzero(~_differs_from_last(*(key[order] for key in keys)))
    partners = np.full(len(proposed), -1)
    partners[order[seconds] - len(true)] = order[seconds - 1]
    return partners


def overlapping(true: Spans, proposed: Spans) -> tuple[Array, Array, Array]:
    """Find every pair of spans that overlap, whatever their types.

    Returns:
        For each pair: the position of the true span, that of the proposed span, and the length that they share.
    """
    stride = max(true.end.max(initial=0), proposed.end.max(initial=0)) + 1
    order = np.lexsort((true.start, true.row))
    starts, ends = ((true.row * stride + edge)[order] for edge in (true.start, true.end))
    low = np.maximum.accumulate(ends).searchsorted(proposed.row * stride + proposed.start, side="right")
    sizes = np.maximum(starts.searchsorted(proposed.row * stride + proposed.end) - low, 0)
    proposed_index = np.repeat(np.arange(len(proposed)), sizes)
    true_index = order[np.arange(len(proposed_index)) + (low - (np.cumsum(sizes) - sizes))[proposed_index]]
    shared = np.minimum(true.end[true_index], proposed.end[proposed_index]) - np.maximum(
        true.start[true_index], proposed.start[proposed_index]
    )
    return true_index[shared > 0], proposed_index[shared > 0], shared[shared > 0]


def pair_off(true_index: Array, proposed_index: Array, partners: Array) -> Array:
    """Add (true, proposed) pairs to `partners` in the order given, and use each span at most once.

    `partners` and the result hold the true span of each proposed span, or -1.
    """
    found, taken = partners.tolist(), set(partners.tolist())
    for true, proposed in zip(true_index.tolist(), proposed_index.tolist(), strict=True):
        if found[proposed] < 0 and true not in taken:
            found[proposed] = true
            taken.add(true)
    return np.array(found, np.int64)


def overlap_partners(true: Spans, proposed: Spans) -> Array:
    """Return, for each proposed span, an overlapping true span of the same type, or -1.

    Matches are one to one. Higher scores choose first, so a match never depends on the threshold.
    """
    true_index, proposed_index, shared = overlapping(true, proposed)
    order = np.lexsort((-shared, -proposed.score[proposed_index]))
    order = order[true.label[true_index[order]] == proposed.label[proposed_index[order]]]
    return pair_off(true_index[order], proposed_index[order], np.full(len(proposed), -1))


KINDS = ("correct", "wrong type", "wrong boundary", "missed", "spurious")
CORRECT, WRONG_TYPE, WRONG_BOUNDARY, MISSED, SPURIOUS = range(5)


@dataclass(frozen=True)
class SpanOutcomes:
    """Parallel vectors with an entry for each flagged span, and then for each true span that was missed.

    Attributes:
        true, flagged: The true and the flagged type, or `none` where there is no such span.
        kind: The outcome, as a position in `KINDS`.
        none: The number of types.
    """

    row: Array
    true: Array
    flagged: Array
    kind: Array
    none: int

    @classmethod
    def of(cls, true: Spans, flagged: Spans, matched: Array, none: int) -> "SpanOutcomes":
        """Classify the outcomes. `matched` holds the true span that each flagged span gets right, or -1."""
        true_index, proposed_index, shared = overlapping(true, flagged)
        same_place = (true.start[true_index] == flagged.start[proposed_index]) & (
            true.end[true_index] == flagged.end[proposed_index]
        )
        order = np.lexsort((-shared, true.label[true_index] != flagged.label[proposed_index], ~same_place))
        partners = pair_off(true_index[order], proposed_index[order], matched)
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
        """Return the true type, the flagged type and the row of each entry of the confusion matrix.

        A wrong boundary counts as both missed and spurious, so that the diagonal holds only true positives.
        """
        split = self.kind == WRONG_BOUNDARY
        return (
            np.concatenate([self.true, np.full(split.sum(), self.none)]),
            np.concatenate([np.where(split, self.none, self.flagged), self.flagged[split]]),
            np.concatenate([self.row, self.row[split]]),
        )

    @property
    def label(self) -> Array:
        """The type that each outcome is counted under: the true type, or the flagged type of a spurious span."""
        return np.where(self.kind == SPURIOUS, self.flagged, self.true)

    def by_kind(self) -> Array:
        """Return the number of outcomes, as types x `KINDS`."""
        counts = np.bincount(self.label * len(KINDS) + self.kind, minlength=self.none * len(KINDS))
        return counts.reshape(-1, len(KINDS))
