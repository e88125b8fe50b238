"""What a rule with review cuts sends to people."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.core.counts import Counts, ratio
from cutline.core.dataset import Dataset, RowCuts
from cutline.core.decisions import Decisions
from cutline.core.missing_truth import unsupported
from cutline.rule.rule import REVIEW


def rows_in_review(dataset: Dataset, flagging: RowCuts, reviewing: RowCuts, label: int | None = None) -> Array:
    """A mask of the rows that some label, or this one, sends to review."""
    dataset.need_rows("A list of the rows in review")
    queued = np.zeros(dataset.rows, bool)
    for at in range(len(dataset.names)) if label is None else [label]:
        cells = dataset.cells(at)
        queued[cells.rows[dataset.flags(reviewing, at, cells) & ~dataset.flags(flagging, at, cells)]] = True
    return queued


def can_count_rows(dataset: Dataset) -> bool:
    """A prevalence for each of several labels says nothing of whole rows."""
    return dataset.has_rows and (len(dataset.names) == 1 or not dataset.population.shares)


@dataclass(frozen=True)
class Review:
    """`acted` are the counts at the cuts that flag, and `caught` those at the review cuts."""

    acted: Counts
    caught: Counts
    share_of_rows: float | None  # a row counts once; None where rows cannot be told apart, as in a summary
    unsupported: frozenset[str] = frozenset()  # the figures that the rows with truth cannot give, for some label

    @classmethod
    def of(cls, decisions: Decisions) -> "Review":
        dataset, acted, caught = decisions.dataset, decisions.counts, decisions.counts_with_review
        doubtful = frozenset().union(*unsupported(dataset, decisions.row_cuts()).values())
        if can_count_rows(dataset):
            queued = rows_in_review(dataset, decisions.row_cuts(), decisions.row_cuts(REVIEW))
            return cls(acted, caught, float(np.average(queued, weights=dataset.row_weights())), doubtful)
        only_label = float(caught.flagged_share[0] - acted.flagged_share[0])
        return cls(acted, caught, only_label if len(dataset.names) == 1 else None, doubtful)

    def by_label(self) -> dict[str, Array]:
        """The middle column of each label's 2x3, and the positives that neither cut catches."""
        return {
            "review_positives": self.caught.tp - self.acted.tp,
            "review_negatives": self.caught.fp - self.acted.fp,
            "missed": self.caught.fn,
        }

    def to_dict(self) -> dict[str, Any]:
        acted, caught, share = self.acted.sum(), self.caught.sum(), self.share_of_rows
        knows_misses = "recall" not in self.unsupported
        return {
            "automatic": None if share is None else 1 - share,
            "review": share,
            "precision": None if "precision" in self.unsupported else float(acted.precision),
            "missed": caught.fn.item() if knows_misses else None,
            "missed_share": float(ratio(caught.fn, caught.support)) if knows_misses else None,
        }


def review_sentence(figures: dict[str, Any]) -> str:
    """From `Review.to_dict`."""
    automatic, queued, precision, missed = (figures[key] for key in ("automatic", "review", "precision", "missed"))
    sentences = [
        "The rows that go to review cannot be counted from a summary, or under a prevalence for each label."
        if queued is None
        else f"{automatic:.1%} of rows are decided without a person, and {queued:.1%} go to review.",
        "" if precision is None else f"What is acted on has a precision of {precision:.3f}.",
        "The rows with truth cannot say how many positives neither cut catches."
        if missed is None
        else f"Neither cut catches {missed:,.0f} positives ({figures['missed_share']:.1%}).",
    ]
    return " ".join(filter(None, sentences))
