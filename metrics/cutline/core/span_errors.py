"""What kind of mistake each wrong span is."""

from dataclasses import dataclass

import numpy as np

from cutline.arrays import Array
from cutline.core.spans import Spans, overlapping, pair_off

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

    @classmethod
    def of(cls, true: Spans, flagged: Spans, matched: Array, none: int) -> "Judged":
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
