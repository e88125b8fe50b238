"""How some cuts fare on a dataset, in any figure that a goal names."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset, RowCuts
from cutline.data.decisions import Decisions
from cutline.measures.counts import Counts, ratio
from cutline.rule.rule import FLAG, REVIEW
from cutline.stats.missing_truth import flagged_of_all_rows, unsupported
from cutline.tuning.goal_figures import Figure, with_rows_as_total
from cutline.tuning.goals import Goal


@dataclass(frozen=True, eq=False)
class MetricsAtCuts:
    """`counts` are the dataset's at `cuts`. A figure that the rows with truth cannot give for all rows is NaN."""

    dataset: Dataset
    cuts: RowCuts
    counts: Counts

    @classmethod
    def of(cls, decisions: Decisions, level: int = FLAG) -> "MetricsAtCuts":
        counts = decisions.counts if level == FLAG else decisions.counts_with_review
        return cls(decisions.dataset, decisions.row_cuts(level), counts)

    @cached_property
    def by_amount(self) -> Counts | None:
        """`counts` with each positive weighed by its amount, if there is one."""
        if self.dataset.amounts is None:
            return None
        if self.cuts.line_of_row is None:
            return self.dataset.ranking_by_amount.counts(self.cuts.table[0])
        return self.dataset.tally(self.cuts, np.zeros(self.dataset.rows, np.int64), 1, by_amount=True)[0]

    @cached_property
    def of_rows(self) -> Counts:
        return with_rows_as_total(self.dataset, self.counts)

    @cached_property
    def _unsupported(self) -> dict[int, tuple[str, ...]]:
        return unsupported(self.dataset, self.cuts)

    def cannot_give(self, figure: Figure) -> list[int]:
        """The labels for which having truth depends too much on the score."""
        one_sided = figure.key in ("precision", "npv")
        lacking = [at for at, keys in self._unsupported.items() if figure.key in keys or not one_sided]
        return [] if figure.key == "flagged" else lacking

    def by_label(self, figure: Figure) -> Array:
        values = np.array(figure.of(self.of_rows, self.by_amount), np.float64)
        if figure.key == "flagged":
            return flagged_of_all_rows(self.dataset, self.cuts, values)
        values[self.cannot_give(figure)] = np.nan
        return values

    def pooled(self, figure: Figure, labels: Array) -> float:
        """Over all the cells of these labels together: the micro average."""
        is_known = not np.isin(self.cannot_give(figure), labels).any()
        return float(figure.of(self.counts[labels].sum())) if is_known else np.nan

    def of_all(self, goal: Goal, figure: Figure, labels: Array) -> float:
        """One of the goal's figures for these labels together: a macro average, micro-F1, or the summed cost."""
        if goal.pools(figure):
            return self.pooled(figure, labels)
        return float(figure.of_all(self.by_label(figure)[self.averaged(labels)]))

    def averaged(self, labels: Array) -> Array:
        """Those of `labels` that count in a macro average."""
        counting = labels[self.dataset.in_macro(self.counts)[labels]]
        return np.asarray(counting if len(counting) else labels)

    def without_a_model(self, figure: Figure, labels: Array) -> float | None:
        values = figure.without_a_model(self.of_rows, self.by_amount)
        if values is None:
            return None
        return np.nan if np.isin(self.cannot_give(figure), labels).any() else float(figure.of_all(values[labels]))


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
