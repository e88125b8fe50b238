"""Entity spans, and how predicted spans are matched to true ones.

A *proposed* span is one that the model predicted, before any threshold. It is *flagged* if its score is above the cut.
"""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from cutline.arrays import Array


@dataclass(frozen=True)
class Spans:
    """Parallel vectors with one entry for each span.

    Attributes:
        row, label, score: The span's row, the position of its type, and its score.
        start, end: The span's offsets within its row, in characters or tokens. `end` is exclusive. Matching uses these.
        first, stop: The span's first token, and one past its last. Token numbers run on from one row to the next.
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
        """Expand the spans into tokens. Return two parallel vectors: each token's number, and the index of its span."""
        sizes = self.stop - self.first
        owner = np.repeat(np.arange(len(self)), sizes)
        return np.arange(len(owner)) + (self.first - (np.cumsum(sizes) - sizes))[owner], owner


def _differs_from_last(*keys: Array) -> Array:
    """Return a mask of the entries at which any of `keys` differs from the entry before."""
    differs = np.ones(len(keys[0]), bool)
    differs[1:] = np.any([key[1:] != key[:-1] for key in keys], axis=0)
    return differs


def exact_partners(true: Spans, proposed: Spans) -> Array:
    """Return, for each proposed span, the index of the true span with the same row, offsets and type, or -1.

    Neither `true` nor `proposed` may hold duplicates.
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
        Three vectors with one entry for each pair: the index in `true`, the index in `proposed`, and the length of the
        overlap.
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
    """Match spans greedily, one to one, and return a copy of `partners` with the new matches added.

    `partners` holds, for each proposed span, the index of its true span, or -1. `true_index` and `proposed_index` list
    the candidate pairs, the best first. A pair is accepted if neither of its spans is matched yet.
    """
    found, taken = partners.tolist(), set(partners.tolist())
    for true, proposed in zip(true_index.tolist(), proposed_index.tolist(), strict=True):
        if found[proposed] < 0 and true not in taken:
            found[proposed] = true
            taken.add(true)
    return np.array(found, np.int64)


def overlap_partners(true: Spans, proposed: Spans) -> Array:
    """Return, for each proposed span, the index of an overlapping true span of the same type, or -1.

    Matches are one to one. Spans with higher scores are matched first, so a match never depends on the threshold.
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
        none: The number of types. In `true` and `flagged`, this value means "no span".
    """

    row: Array
    true: Array
    flagged: Array
    kind: Array
    none: int

    @classmethod
    def of(cls, true: Spans, flagged: Spans, matched: Array, none: int) -> "SpanOutcomes":
        """Classify each flagged span and each missed true span as one of `KINDS`.

        `matched` holds, for each flagged span, the index of the true span that it correctly matches, or -1. `none` is
        the number of types.
        """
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
        """Return what the confusion matrix counts, as three parallel vectors: true type, flagged type and row.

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
