"""The counts to expect of tuned cuts on rows that the tuning has not seen. `estimates` turns them into metrics.

Counts on the tuning rows are optimistic, and cross-validation measures by how much. The procedure runs again without
each fold of rows. Its cuts are counted on the fold that they have not seen, and on all rows, and the difference is the
*optimism*. This is taken off the counts of the final cuts (corrected cross-validation, Burman 1989):

    expected = final cuts on all rows + each fold's cuts on that fold - the mean of the folds' cuts on all rows

Plain cross-validation is the middle term alone. It describes the folds' cuts, which nobody uses. They can be far from
the final cuts, because one row often decides where a constraint is met.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cutline.arrays import Array
from cutline.data.cells import RowCuts
from cutline.data.dataset import Dataset
from cutline.data.summary import FOLDS
from cutline.measures.counts import Counts
from cutline.parallel import parallel_map
from cutline.progress import report
from cutline.stats.folds import RowBlocks
from cutline.tuning.metrics_at_cuts import MetricsAtCuts
from cutline.tuning.ranked_rows import RankedRows


def training_sets(dataset: Dataset, blocks: RowBlocks | None) -> Iterator[RankedRows]:
    """Yield the training rows of each fold, and report the progress. `blocks` is None for a summary."""
    fold_of_row = None if blocks is None else blocks.fold_of_row
    for fold, rows in enumerate(RankedRows.without_each_fold(dataset, fold_of_row)):
        report("Estimating on held-out rows", (fold + 1) / (FOLDS + 1))
        yield rows


def correction_from_fold(rows: RankedRows, cuts: Array, folds: int) -> Counts:
    """Return what one of the `folds` adds to the final cuts' counts. It chose `cuts`, one for each label, on `rows`."""
    on_all_rows = rows.dataset.ranking.counts(cuts)
    return on_all_rows - rows.ranking.counts(cuts) - Counts(*(count / folds for count in on_all_rows))


def within_range(counts: Counts) -> Counts:
    """Return corrected counts with none below 0. The numbers of positives and of negatives stay the same."""
    support, negatives = np.maximum(counts.support, 0), np.maximum(counts.negatives, 0)
    return Counts.of(counts.tp.clip(0, support), counts.fp.clip(0, negatives), support, negatives)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The final cuts of a tuning, with the cuts that the same procedure chose without each fold.

    Attributes:
        dataset: All rows.
        blocks: The division of the rows into blocks and folds, or None for a summary, which stores its own folds.
        cuts: The final cuts.
        fold_cuts: Folds x slices x labels. The cuts that were chosen without each fold.
    """

    dataset: Dataset
    blocks: RowBlocks | None
    cuts: RowCuts
    fold_cuts: Array
    _tallies: dict[bool, tuple[Counts, Counts]] = field(default_factory=dict, init=False)

    @cached_property
    def in_sample(self) -> MetricsAtCuts:
        """The metrics of the final cuts on the tuning rows."""
        by_amount = None if self.dataset.amounts is None else self._by_block(by_amount=True)[0].sum(axis=0)
        return MetricsAtCuts(self.dataset, self.cuts, self._by_block()[0].sum(axis=0), by_amount)

    @cached_property
    def outcome(self) -> MetricsAtCuts:
        """The metrics of the expected counts."""
        by_amount = None if self.dataset.amounts is None else within_range(self.parts(by_amount=True).sum(axis=0))
        return MetricsAtCuts(self.dataset, self.cuts, within_range(self.parts().sum(axis=0)), by_amount)

    def parts(self, by_amount: bool = False) -> Counts:
        """Return what each block adds to the expected counts, blocks x labels. A summary is a single block.

        With `by_amount`, each positive is weighted by its amount.
        """
        in_sample, corrections = self._by_block(by_amount)
        return in_sample + corrections

    def corrections(self, by_amount: bool = False) -> Counts:
        """Return the part of `parts` that takes the optimism off."""
        return self._by_block(by_amount)[1]

    def tally(self, buckets: Array, size: int, by_amount: bool = False) -> Counts:
        """Return the expected counts in each bucket of rows. The arguments are those of `Dataset.tally`."""
        in_sample = self.dataset.tally(self.cuts, buckets, size, by_amount=by_amount)
        return within_range(in_sample + self._tally_corrections(buckets, size, by_amount))

    def _by_block(self, by_amount: bool = False) -> tuple[Counts, Counts]:
        """Return the counts of the final cuts, and their corrections, each as blocks x labels."""
        if by_amount not in self._tallies:
            blocks = self.blocks
            self._tallies[by_amount] = self._of_a_summary() if blocks is None else self._of_rows(blocks, by_amount)
        return self._tallies[by_amount]

    def _of_rows(self, blocks: RowBlocks, by_amount: bool) -> tuple[Counts, Counts]:
        in_sample = self.dataset.tally(self.cuts, blocks.of_row, blocks.count, by_amount=by_amount)
        return in_sample, self._tally_corrections(blocks.of_row, blocks.count, by_amount)

    def _of_a_summary(self) -> tuple[Counts, Counts]:
        folds = zip(RankedRows.without_each_fold(self.dataset, None), self.fold_cuts[:, 0], strict=True)
        corrections = [correction_from_fold(rows, cuts, FOLDS) for rows, cuts in folds]
        return self.dataset.counts(self.cuts)[None], sum(corrections[1:], corrections[0])[None]

    def _tally_corrections(self, buckets: Array, size: int, by_amount: bool) -> Counts:
        """Return the corrections in each bucket of rows, as buckets x labels."""
        dataset = self.dataset

        def extra_flags(label: int) -> Array:
            rows, truth, change = self._changes[label]
            if dataset.weights is not None:
                change = change * dataset.weights[rows]
            if by_amount and dataset.amounts is not None:
                change = change * np.where(truth == 1, dataset.amounts[rows], 1)
            return np.bincount(2 * buckets[rows] + truth, change, 2 * size).reshape(size, 2).T

        fp, tp = np.stack([extra_flags(label) for label in range(len(dataset.names))], axis=-1)
        factors = 1 if dataset.negative_factors is None else dataset.negative_factors
        return Counts.of(tp, fp, 0, 0).with_negatives_times(factors)

    @property
    def cuts_by_fold(self) -> list[RowCuts]:
        """The cuts that were chosen without each fold."""
        return [RowCuts(table, self.cuts.line_of_row) for table in self.fold_cuts]

    def correction(self, by_fold: Array, rows: Array) -> Array:
        """Return what to add to some rows' values at the final cuts, given those at each fold's cuts (folds x rows)."""
        assert self.blocks is not None
        return np.asarray(by_fold[self.blocks.fold_of_row[rows], np.arange(len(rows))] - by_fold.mean(axis=0))

    @cached_property
    def _changes(self) -> list[tuple[Array, Array, Array]]:
        """For each label, the cells on which the folds disagree: their rows, their truth and their `correction`."""
        dataset, lowest, highest = self.dataset, self.fold_cuts.min(axis=0), self.fold_cuts.max(axis=0)
        lowest, highest = (RowCuts(table, self.cuts.line_of_row) for table in (lowest, highest))

        def of_label(label: int) -> tuple[Array, Array, Array]:
            cells = dataset.cells(label)
            disputed = np.flatnonzero(dataset.flags(lowest, label, cells) != dataset.flags(highest, label, cells))
            disputed = disputed[cells.truth[disputed] >= 0]
            rows, scores = cells.rows[disputed], cells.scores[disputed]
            by_fold = np.array([cuts.flags(dataset.scale, scores, label, rows) for cuts in self.cuts_by_fold])
            return rows, cells.truth[disputed], self.correction(by_fold, rows)

        return parallel_map(of_label, range(len(dataset.names)), dataset.rows * len(dataset.names))
