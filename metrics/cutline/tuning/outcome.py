"""How some cuts fare on a dataset, in any figure that a goal names."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cutline.arrays import Array
from cutline.core.counts import Counts
from cutline.core.dataset import Dataset, RowCuts
from cutline.core.decisions import Decisions
from cutline.core.missing_truth import flagged_of_all_rows, unsupported
from cutline.rule.rule import FLAG
from cutline.tuning.goal_figures import Figure, with_rows_as_total
from cutline.tuning.goals import Goal


@dataclass(frozen=True, eq=False)
class Outcome:
    """`counts` are the dataset's at `cuts`. A figure that the rows with truth cannot give for all rows is NaN."""

    dataset: Dataset
    cuts: RowCuts
    counts: Counts

    @classmethod
    def of(cls, decisions: Decisions, level: int = FLAG) -> "Outcome":
        counts = decisions.counts if level == FLAG else decisions.counts_with_review
        return cls(decisions.dataset, decisions.row_cuts(level), counts)

    @cached_property
    def staked(self) -> Counts | None:
        """`counts` with each positive weighed by its amount, if there is one."""
        if self.dataset.amounts is None:
            return None
        if self.cuts.line_of_row is None:
            return self.dataset.staked_ranking.counts(self.cuts.table[0])
        return self.dataset.tally(self.cuts, np.zeros(self.dataset.rows, np.int64), 1, staked=True)[0]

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
        values = np.array(figure.of(self.of_rows, self.staked), np.float64)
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
        values = figure.without_a_model(self.of_rows, self.staked)
        if values is None:
            return None
        return np.nan if np.isin(self.cannot_give(figure), labels).any() else float(figure.of_all(values[labels]))
