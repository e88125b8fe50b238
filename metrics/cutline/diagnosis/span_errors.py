"""What kind of mistake each wrong span is."""

from dataclasses import dataclass

import numpy as np

from cutline.arrays import Array
from cutline.core.spans import SpanDataset, Spans, overlapping, pair_off

KINDS = ("correct", "wrong type", "wrong boundary", "missed", "spurious")
CORRECT, WRONG_TYPE, WRONG_BOUNDARY, MISSED, SPURIOUS = range(5)


@dataclass(frozen=True)
class Judged:
    """One entry for each flagged span, then one for each true span that none accounts for."""

    row: Array
    true: Array  # the type; `none` where there is none
    flagged: Array
    kind: Array
    none: int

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


def judged(spans: SpanDataset, cuts: Array) -> Judged:
    kept, true, none = spans.kept(cuts), spans.true, len(spans.names)
    flagged, matched = spans.proposed[kept], spans.partners[kept]
    theirs, ours, shared = overlapping(true, flagged)
    same_place = (true.start[theirs] == flagged.start[ours]) & (true.end[theirs] == flagged.end[ours])
    order = np.lexsort((-shared, true.label[theirs] != flagged.label[ours], ~same_place))
    partners = pair_off(theirs[order], ours[order], matched)
    true_type = np.append(true.label, none)[partners]
    kind = np.select(
        [matched >= 0, partners < 0, true_type == flagged.label], [CORRECT, SPURIOUS, WRONG_BOUNDARY], WRONG_TYPE
    )
    missed = true[np.setdiff1d(np.arange(len(true)), partners)]
    return Judged(
        np.concatenate([flagged.row, missed.row]),
        np.concatenate([true_type, missed.label]),
        np.concatenate([flagged.label, np.full(len(missed), none)]),
        np.concatenate([kind, np.full(len(missed), MISSED)]),
        none,
    )


def token_labels(spans: SpanDataset, cuts: Array) -> tuple[Array, Array]:
    """Each token's true and flagged type; one past the last for O. Where spans overlap, the higher score wins."""

    def painted(side: Spans) -> Array:
        side = side[np.argsort(side.score, kind="stable")]
        labels = np.full(spans.tokens, len(spans.names))
        covered, owner = side.tokens()
        labels[covered] = side.label[owner]
        return labels

    return painted(spans.true), painted(spans.proposed[spans.kept(cuts)])


def marked_row(spans: SpanDataset, cuts: Array, row: int) -> list[list[tuple[str, str]]]:
    """A row's text twice, as (text, label or '') pieces: with its true spans, then with its flagged ones."""
    lines = []
    for side, scored in ((spans.true, False), (spans.proposed, spans.kind is not None)):
        here = side[(side.row == row) & (spans.kept(cuts) if side is spans.proposed else True)]
        marks = list(zip(here.start.tolist(), here.end.tolist(), here.label.tolist(), here.score.tolist(), strict=True))
        line = []
        for text, start, end in spans.pieces(row, [mark[:2] for mark in marks]):
            over = [(spans.names[label], score) for low, high, label, score in marks if low <= start and end <= high]
            line.append((text, ", ".join(f"{name} {score:.2f}" if scored else name for name, score in over)))
        lines.append(line)
    return lines
