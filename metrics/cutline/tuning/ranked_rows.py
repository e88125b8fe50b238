"""The rows that cuts are chosen on, ranked in each way that some goal needs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.slicing import Slicing
from cutline.measures.ranking import LabelRanking, Ranking, SortedScores
from cutline.stats.missing_truth import labels_with_biased_truth, labels_with_unknown_truth
from cutline.tuning.goals import Constraint, Goal
from cutline.tuning.groups import design_effect
from cutline.tuning.pooled_model import PooledModel


@dataclass(frozen=True, eq=False)
class RankedRows:
    """Those of the dataset's rows where `mask` is true, or all. A summary has no rows, but `stored` rankings."""

    dataset: Dataset
    mask: Array | None = None
    stored: Ranking | None = None

    @classmethod
    def without_each_fold(cls, dataset: Dataset, fold_of_row: Array | None) -> Iterator["RankedRows"]:
        if fold_of_row is None:
            return (cls(dataset, stored=ranking) for ranking in dataset.rankings_without_a_fold())
        return (cls(dataset, fold_of_row != fold) for fold in range(int(fold_of_row.max()) + 1))

    def of_slice(self, slicing: Slicing, number: int) -> "RankedRows":
        """Kept, since both levels of a rule ask. A tuning has one slicing."""
        if number not in self._slices:
            mask = slicing.of_row == number
            self._slices[number] = RankedRows(self.dataset, mask if self.mask is None else mask & self.mask)
        return self._slices[number]

    @cached_property
    def _slices(self) -> dict[int, "RankedRows"]:
        return {}

    @cached_property
    def ranking(self) -> Ranking:
        if self.stored is not None:
            return self.stored
        return self.dataset.ranking if self.mask is None else self.dataset.rank(self.mask)

    @cached_property
    def by_amount(self) -> Ranking:
        """With each positive weighed by the amount at stake."""
        if self.dataset.amounts is None:
            return self.ranking
        return self.dataset.ranking_by_amount if self.mask is None else self.dataset.rank(self.mask, by_amount=True)

    def ranking_for(self, goal: Goal) -> Ranking:
        return self.by_amount if goal.cost else self.ranking

    @cached_property
    def model(self) -> PooledModel:
        return PooledModel.of(self.ranking)

    @cached_property
    def _staked_model(self) -> PooledModel:
        return self.model if self.dataset.amounts is None else PooledModel.of(self.by_amount)

    def model_for(self, goal: Goal) -> PooledModel:
        return self._staked_model if goal.cost else self.model

    @cached_property
    def count(self) -> int:
        return self.dataset.rows if self.mask is None else int(self.mask.sum())

    @cached_property
    def weight(self) -> float:
        """Of these rows together."""
        weights = self.dataset.weights
        if weights is None:
            return self.count
        return float((weights if self.mask is None else weights[self.mask]).sum())

    @cached_property
    def _gaps(self) -> frozenset[int]:
        """A prevalence can rescale only the rows whose truth is known, so the others then stay out."""
        return frozenset(() if self.dataset.population.shares else labels_with_unknown_truth(self.dataset).tolist())

    def of_all_rows(self, label: int) -> LabelRanking | None:
        """The ranking of which a flagged share is a share, where that is not the label's own.

        Rows without truth are flagged like any others. For spans the rows stand in for the negatives.
        """
        own, weights = self.ranking[label], self.dataset.weights
        if not self.dataset.has_negatives:
            return replace(own, negatives=replace(own.negatives, total=self.weight - own.positives.total))
        if label not in self._gaps:
            return None
        cells = self.dataset.cells(label)
        others = cells.truth != 1 if self.mask is None else (cells.truth != 1) & self.mask
        return replace(
            own, negatives=SortedScores.of(cells.scores[others], None if weights is None else weights[others])
        )

    @cached_property
    def lowest_judged_cuts(self) -> dict[int, float]:
        """Where only the higher scores have truth: the cut below which nothing is known of a label's flags."""
        found = {}
        for label in labels_with_biased_truth(self.dataset):
            own = self.ranking[label]
            lowest = min(side.neighbours(-np.inf)[1] for side in (own.positives, own.negatives))
            if np.isfinite(lowest):
                scores = self.dataset.cells(label).scores
                found[label] = own.scale.between(float(scores[scores < lowest].max(initial=-np.inf)), lowest)
        return found

    def design_effect(self, label: int, floor: Constraint, cut: float) -> float:
        groups = self.dataset.group_of_row
        if groups is None:
            return 1.0
        cells = self.dataset.cells(label)
        truth = np.maximum(cells.truth, 0) if floor.rate == "flagged" and label in self._gaps else cells.truth
        counted = np.flatnonzero(truth >= 0 if self.mask is None else (truth >= 0) & self.mask[cells.rows])
        flagged = self.dataset.scale.flags(cells.scores[counted], cut)
        return design_effect(floor, groups[cells.rows[counted]], truth[counted] == 1, flagged)
