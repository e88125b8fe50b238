"""Datasets of which only the top scores were saved. Time and memory follow what was saved, not rows x labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cutline.arrays import Array, precision_of
from cutline.data.dataset import RowCuts
from cutline.data.dense import MatrixDataset, MulticlassDataset
from cutline.data.scores import Scores
from cutline.data.sparse_matrix import Sparse
from cutline.measures.counts import Counts, ratio
from cutline.measures.ranking import Ranking, SortedScores
from cutline.rule.spec import ScoreSpec, guessed_kind


@dataclass(frozen=True, eq=False, repr=False)
class SparseScores(Scores):
    values: Any  # a `Sparse` of columns x rows

    @classmethod
    def from_saved(cls, matrix: Sparse, spec: ScoreSpec) -> Scores:
        low, high = (float(end(matrix.values, initial=matrix.fill)) for end in (np.min, np.max))
        if spec.kind is None:
            spec = replace(spec, kind=guessed_kind(low, high), guessed=spec.guessed | {"kind"})
        return cls(spec, matrix.T, precision_of(matrix.values), low, high).read_as(spec)

    @cached_property
    def ranked(self) -> Any:
        saved = self.values
        if self.spec.task == "multiclass" and self.spec.kind == "logits":  # a softmax over each row's saved logits
            top = np.full(self.rows, -np.inf)
            np.maximum.at(top, saved.places, saved.values)
            powers = np.exp(saved.values - top[saved.places])
            return replace(saved, values=powers / np.bincount(saved.places, powers)[saved.places], fill=0.0)
        ranked = self.spec.ranked(np.append(saved.values, saved.dtype.type(saved.fill))[None])[0]
        return replace(saved, values=ranked[:-1], fill=ranked[-1])


class Listed(NamedTuple):
    """The cells whose score or truth was saved, by label. All others are `rest` in score, and alike in truth."""

    labels: Array
    rows: Array
    scores: Array
    truth: Array
    rest: float


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class SparseDataset(MatrixDataset):
    truth: Any  # a `Sparse` of labels x rows, filled with 0 or with -1

    @cached_property
    def _scored(self) -> Listed:
        scores: Any = self.scores
        keys = np.union1d(*(side.lines * self.rows + side.places for side in (scores, self.truth)))
        labels, rows = np.divmod(keys, self.rows)
        return Listed(labels, rows, scores[labels, rows], self.truth[labels, rows], scores.fill)

    @property
    def _listed(self) -> Listed:
        """As thresholds see them."""
        return self._scored

    def _rank(self, rows: Array | None, weights: Array | None, amounts: Array | None) -> Ranking:
        return self._rank_listed(self._listed, rows, weights, amounts)

    def _rank_listed(self, cells: Listed, rows: Array | None, weights: Array | None, amounts: Array | None) -> Ranking:
        counted = np.ones(self.rows, np.int64) if weights is None else weights
        counted = counted if rows is None else counted * rows
        weight, count = counted[cells.rows], len(self.names)
        by_amount = weight if amounts is None else weight * amounts[cells.rows]
        unlisted = np.maximum(counted.sum() - np.bincount(cells.labels, weight, count), 0) * (self.truth.fill == 0)
        bounds, rest = cells.labels.searchsorted(np.arange(count + 1)), np.array([cells.rest], cells.scores.dtype)

        def rank_label(label: int) -> tuple[SortedScores, SortedScores]:
            part = np.arange(bounds[label], bounds[label + 1])
            true, false = (part[cells.truth[part] == side] for side in (1, 0))
            false_weights = np.append(weight[false], unlisted[label].astype(weight.dtype))
            negatives = SortedScores.of(np.append(cells.scores[false], rest), false_weights)
            return SortedScores.of(cells.scores[true], by_amount[true]), negatives

        return Ranking.of(self.scale, [rank_label(label) for label in range(count)])

    def _flags_the_rest(self, cuts: RowCuts) -> bool:
        rest = np.full(cuts.table.shape, self._listed.rest, self._listed.scores.dtype)
        return bool(self.scale.flags(rest, cuts.table).any())

    def tally(
        self, cuts: RowCuts, buckets: Array, size: int, labels: Sequence[int] | None = None, by_amount: bool = False
    ) -> Counts:
        if labels is not None or by_amount or self._flags_the_rest(cuts):
            return super().tally(cuts, buckets, size, labels, by_amount)
        cells, count = self._listed, len(self.names)
        outcome = (cells.truth + 1) * 2 + cuts.flags(self.scale, cells.scores, cells.labels, cells.rows)
        weight = None if self.weights is None else self.weights[cells.rows]
        places = (buckets[cells.rows] * 6 + outcome) * count + cells.labels
        table = np.bincount(places, weight, size * 6 * count).reshape(size, 6, count)
        unlisted = (np.bincount(buckets, self.weights, size)[:, None] - table.sum(axis=1)) * (self.truth.fill == 0)
        counts = Counts(table[:, 5], table[:, 3], table[:, 4], table[:, 2] + unlisted)
        return counts if self.negative_factors is None else counts.with_negatives_times(self.negative_factors)

    def _judged_rows(self) -> Array:
        unknown = np.bincount(self.truth.places, self.truth.values < 0, self.rows)
        return np.asarray(
            unknown < (len(self.names) if self.truth.fill == 0 else np.bincount(self.truth.places, minlength=self.rows))
        )

    def exact_match(self, cuts: RowCuts) -> float:
        if self._flags_the_rest(cuts):
            return super().exact_match(cuts)
        cells, weights = self._listed, np.ones(self.rows) if self.weights is None else self.weights
        is_mistaken = cells.truth == ~cuts.flags(self.scale, cells.scores, cells.labels, cells.rows)
        return float(1 - ratio(weights[np.unique(cells.rows[is_mistaken])].sum(), weights[self._judged_rows()].sum()))


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class SparseMulticlassDataset(SparseDataset, MulticlassDataset):
    default: float = 0.0

    @cached_property
    def top(self) -> Array:
        saved: Any = self.scores
        order = np.array(self.spec.tie_order or range(len(self.names)))
        best_last = np.lexsort((-np.argsort(order)[saved.lines], saved.values))
        top = np.full(self.rows, order[0])
        top[saved.places[best_last]] = saved.lines[best_last]
        return top

    @cached_property
    def classes(self) -> Array:
        classes, is_true = np.full(self.rows, -1), self.truth.values == 1
        classes[self.truth.places[is_true]] = self.truth.lines[is_true]
        return classes

    @cached_property
    def _listed(self) -> Listed:
        cells = self._scored
        return cells._replace(
            scores=np.where(self.top[cells.rows] == cells.labels, cells.scores, -np.inf), rest=-np.inf
        )

    @cached_property
    def curve_ranking(self) -> Ranking:
        return self._rank_listed(self._scored, None, self.weights, None).with_negatives_times(self.negative_factors)
