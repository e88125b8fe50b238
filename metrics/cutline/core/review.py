"""What a rule with review cuts sends to people."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.core.counts import Counts, ratio
from cutline.core.dataset import Dataset, RowCuts
from cutline.core.decisions import Decisions
from cutline.rule.rule import REVIEW


def rows_in_review(dataset: Dataset, flagging: RowCuts, reviewing: RowCuts, label: int | None = None) -> Array:
    """A mask of the rows that some label, or this one, sends to review."""
    dataset.need_rows("A list of the rows in review")
    queued = np.zeros(dataset.rows, bool)
    for at in range(len(dataset.names)) if label is None else [label]:
        cells = dataset.cells(at)
        queued[cells.rows[dataset.flags(reviewing, at, cells) & ~dataset.flags(flagging, at, cells)]] = True
    return queued


@dataclass(frozen=True)
class Review:
    """`acted` are the counts at the cuts that flag, and `caught` those at the review cuts."""

    acted: Counts
    caught: Counts
    share_of_rows: float | None  # a row counts once; None where rows cannot be told apart, as in a summary

    @classmethod
    def of(cls, decisions: Decisions) -> "Review":
        dataset, acted, caught = decisions.dataset, decisions.counts, decisions.counts_with_review
        if dataset.has_rows:
            queued = rows_in_review(dataset, decisions.row_cuts(), decisions.row_cuts(REVIEW))
            return cls(acted, caught, float(np.average(queued, weights=dataset.row_weights())))
        only_label = float(caught.flagged_share[0] - acted.flagged_share[0])
        return cls(acted, caught, only_label if len(dataset.names) == 1 else None)

    def by_label(self) -> dict[str, Array]:
        """The middle column of each label's 2x3, and the positives that neither cut catches."""
        return {
            "review_positives": self.caught.tp - self.acted.tp,
            "review_negatives": self.caught.fp - self.acted.fp,
            "missed": self.caught.fn,
        }

    def to_dict(self) -> dict[str, Any]:
        acted, caught, share = self.acted.sum(), self.caught.sum(), self.share_of_rows
        return {
            "automatic": None if share is None else 1 - share,
            "review": share,
            "precision": float(acted.precision),
            "missed": caught.fn.item(),
            "missed_share": float(ratio(caught.fn, caught.support)),
        }


def review_sentence(figures: dict[str, Any]) -> str:
    """From `Review.to_dict`."""
    rows = "A summary cannot count the rows that go to review."
    if figures["review"] is not None:
        automatic, queued = figures["automatic"], figures["review"]
        rows = f"{automatic:.1%} of rows are decided without a person, and {queued:.1%} go to review."
    return (
        f"{rows} What is acted on has a precision of {figures['precision']:.3f}. Neither cut catches "
        f"{figures['missed']:,.0f} positives ({figures['missed_share']:.1%})."
    )
