"""The rows that a search runs on: all rows, a fold's training rows, or one slice of either."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from cutline.arrays import Array
from cutline.data.cells import Cells
from cutline.data.dataset import Dataset
from cutline.data.slicing import Slicing
from cutline.data.sparse import SparseDataset
from cutline.data.truncation import truncation_of
from cutline.measures.metrics import FLAGGED
from cutline.measures.ranking import LabelRanking, Ranking, SortedScores
from cutline.stats.missing_truth import labels_with_biased_truth, labels_with_unknown_truth
from cutline.stats.sample_size import measured_design_effect
from cutline.tuning.goals import Constraint, Goal
from cutline.tuning.pooled_model import PooledModel


@dataclass(frozen=True, eq=False)
class RankedRows:
    """Some of a dataset's rows. Their rankings and models are built when a goal first needs them, and then kept.

    Attributes:
        dataset: All rows.
        mask: The rows to use, or None for all.
        stored: A summary has no rows to mask, so this holds the ranking that it stores for a fold.
        fold: For a fold's training rows, the number of the fold that they leave out.
    """

    dataset: Dataset
    mask: Array | None = None
    stored: Ranking | None = None
    fold: int | None = None
    _slices: dict[int, "RankedRows"] = field(default_factory=dict, init=False)

    @classmethod
    def without_each_fold(cls, dataset: Dataset, fold_of_row: Array | None) -> Iterator["RankedRows"]:
        """Yield the training rows of each fold. `fold_of_row` is None for a summary."""
        if fold_of_row is None:
            return (cls(dataset, None, ranking, fold) for fold, ranking in enumerate(dataset.rankings_without_a_fold()))
        return (cls(dataset, fold_of_row != fold, fold=fold) for fold in range(int(fold_of_row.max()) + 1))

    def of_slice(self, slicing: Slicing, number: int) -> "RankedRows":
        """Return those of these rows that are in one slice. Every call must pass the same `slicing`."""
        if number not in self._slices:
            mask = slicing.of_row == number
            self._slices[number] = RankedRows(self.dataset, mask if self.mask is None else mask & self.mask)
        return self._slices[number]

    @cached_property
    def ranking(self) -> Ranking:
        """Each label's sorted scores on these rows."""
        if self.stored is not None:
            return self.stored
        return self.dataset.ranking if self.mask is None else self.dataset.rank(self.mask)

    @cached_property
    def by_amount(self) -> Ranking:
        """The ranking in which each positive is also weighted by its amount."""
        if self.dataset.amounts is None:
            return self.ranking
        return self.dataset.ranking_by_amount if self.mask is None else self.dataset.rank(self.mask, by_amount=True)

    def ranking_for(self, goal: Goal) -> Ranking:
        """Return the ranking that the goal's objective is computed on."""
        return self.by_amount if goal.cost else self.ranking

    @cached_property
    def model(self) -> PooledModel:
        """The pooled model, fitted to these rows."""
        return self.model_of(self.ranking)

    def model_of(self, ranking: Ranking) -> PooledModel:
        """Fit the pooled model to any ranking of this dataset's scores."""
        weights = self.dataset.weights
        if isinstance(self.dataset, SparseDataset) and weights is not None:
            return PooledModel.of(ranking, row_weight=float(weights[weights > 0].mean()))
        return PooledModel.of(ranking)

    @cached_property
    def _model_by_amount(self) -> PooledModel:
        return self.model if self.dataset.amounts is None else self.model_of(self.by_amount)

    def model_for(self, goal: Goal) -> PooledModel:
        """Return the pooled model that is fitted to `ranking_for(goal)`."""
        return self._model_by_amount if goal.cost else self.model

    @cached_property
    def count(self) -> int:
        """The number of rows."""
        return self.dataset.rows if self.mask is None else int(self.mask.sum())

    @cached_property
    def weight(self) -> float:
        """The total weight of the rows."""
        weights = self.dataset.weights
        if weights is None:
            return self.count
        return float((weights if self.mask is None else weights[self.mask]).sum())

    @cached_property
    def _labels_flagging_unknown_rows(self) -> frozenset[int]:
        """The labels that have rows without truth, which must be counted in the flagged share.

        The set is empty if the user gave a prevalence, because a row without truth cannot be reweighted by its class.
        """
        return frozenset(() if self.dataset.population.shares else labels_with_unknown_truth(self.dataset).tolist())

    def of_all_rows(self, label: int) -> LabelRanking | None:
        """Return the ranking on which the label's flagged share is measured, or None if `ranking[label]` will do.

        The flagged share is a share of all rows, so two cases need a different ranking. Rows without truth can be
        flagged too, so they are added as negatives. Spans have no true negatives, so the total of the negatives is set
        such that positives and negatives add up to the number of rows.
        """
        ranking, weights = self.ranking[label], self.dataset.weights
        if not self.dataset.has_negatives:
            return replace(ranking, negatives=replace(ranking.negatives, total=self.weight - ranking.positives.total))
        if label not in self._labels_flagging_unknown_rows:
            return None
        cells = self.dataset.cells(label)
        others = cells.truth != 1 if self.mask is None else (cells.truth != 1) & self.mask
        negatives = SortedScores.of(cells.scores[others], None if weights is None else weights[others])
        return replace(ranking, negatives=negatives)

    def for_a_budget(self, label: int, goal: Goal) -> LabelRanking | None:
        """Return `of_all_rows` if the goal has a budget such as flagged<=2%, and otherwise None."""
        has_budget = any(constraint.metric == FLAGGED for constraint in goal.constraints)
        return self.of_all_rows(label) if has_budget else None

    @cached_property
    def floors(self) -> Array:
        """For each label, the cut under which no scores were saved, or -inf. It is the same for any of the rows."""
        return truncation_of(self.dataset).floors

    @cached_property
    def lowest_cuts_with_truth(self) -> dict[int, float]:
        """The lowest cut that the truth can support, for each label whose truth is known mainly for high scores.

        The cut lies just under the lowest score that has truth. Nothing is known about the rows below it.
        """
        cuts = {}
        for label in labels_with_biased_truth(self.dataset):
            ranking = self.ranking[label]
            lowest = min(part.neighbours(-np.inf)[1] for part in (ranking.positives, ranking.negatives))
            if np.isfinite(lowest):
                scores = self.dataset.cells(label).scores
                cuts[label] = ranking.scale.between(float(scores[scores < lowest].max(initial=-np.inf)), lowest)
        return cuts

    def design_effect(self, label: int, constraint: Constraint, lowest_flagged: float) -> float:
        """Return how many of these rows are worth one independent trial of the constraint's metric, at some cut."""
        groups = self._group_of_row
        if groups is None:
            return 1.0
        cells = self.cells(label)
        counts_unknown_rows = constraint.metric == FLAGGED and label in self._labels_flagging_unknown_rows
        used = slice(None) if counts_unknown_rows else cells.truth >= 0
        positive, flagged = cells.truth[used] == 1, cells.scores[used] >= lowest_flagged
        return measured_design_effect(constraint.metric, groups[cells.rows[used]], positive, flagged)

    def cells(self, label: int) -> Cells:
        """Return the label's cells that are in these rows."""
        cells = self.dataset.cells(label)
        if self.mask is None:
            return cells
        used = self._rows if cells.rows is self.dataset.every_row else np.flatnonzero(self.mask[cells.rows])
        return Cells(cells.rows[used], cells.scores[used], cells.truth[used])

    @cached_property
    def _rows(self) -> Array:
        return self.dataset.every_row if self.mask is None else np.flatnonzero(self.mask)

    @cached_property
    def _group_of_row(self) -> Array | None:
        """The group of each of the dataset's rows, numbered among these rows alone. It is -1 for the other rows."""
        if self.dataset.group_of_row is None:
            return None
        groups = np.full(self.dataset.rows, -1)
        groups[self._rows] = np.unique(self.dataset.group_of_row[self._rows], return_inverse=True)[1]
        return groups
