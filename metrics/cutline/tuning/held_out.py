"""What thresholds will score on new rows: the whole procedure, cross-fitted."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.core.counts import RATES, Counts, rate_intervals
from cutline.core.dataset import Dataset, RowCuts
from cutline.core.progress import report
from cutline.core.ranking import Ranking
from cutline.core.summary import FOLDS
from cutline.core.truth import Classes
from cutline.errors import InputError

BLOCKS, DRAWS = 100, 400

# From the training folds' ranking, and the same with amounts at stake, to one set of cuts for each rival.
Procedure = Callable[[Ranking, Ranking | None], list[Array]]


@dataclass(frozen=True)
class Blocks:
    """Rows dealt into blocks, a group never split. Block b is in fold b % folds; intervals resample blocks."""

    of_row: Array
    count: int

    @classmethod
    def of(cls, dataset: Dataset, seed: int) -> "Blocks | None":
        """None for a summary, which stores folds of its own."""
        groups = dataset.population.groups
        return cls.deal(dataset, groups, seed) if dataset.has_rows or groups is not None else None

    @classmethod
    def deal(cls, dataset: Dataset, groups: Any, seed: int) -> "Blocks":
        units, size = dataset.every_row, dataset.rows
        if groups is not None:
            classes = Classes.of(dataset.column(groups))
            loners = classes.codes < 0  # rows with no group are each their own
            units = np.where(loners, len(classes.names) + np.cumsum(loners) - 1, classes.codes)
            size = len(classes.names) + int(loners.sum())
        if size < 2:
            raise InputError(f"a held-out estimate needs at least two {'rows' if groups is None else 'groups'}.")
        count = min(BLOCKS, size)
        return cls((np.random.default_rng(seed).permutation(size) % count)[units], count)

    @property
    def folds(self) -> int:
        return min(FOLDS, self.count)


def cross_fit(dataset: Dataset, procedure: Procedure, blocks: Blocks | None) -> list[Counts]:
    """For each rival, held-out counts, parts x labels. The first rival's parts are blocks; others' are folds."""
    whole, cuts, held_out = dataset.ranking, [], []
    for fold, (ranking, staked) in enumerate(_training_sets(dataset, blocks)):
        report("Estimating on held-out rows", (fold + 1) / (FOLDS + 1))
        cuts.append(np.array(procedure(ranking, staked)))
        held_out.append(whole.counts(cuts[-1]) - ranking.counts(cuts[-1]))
    by_fold = Counts(*(np.stack(parts, axis=1) for parts in zip(*held_out, strict=True)))
    rivals = [by_fold[rival] for rival in range(len(cuts[0]))]
    if blocks is not None:
        by_block = np.array(cuts)[np.arange(blocks.count) % blocks.folds, 0]
        rivals[0] = dataset.tally(RowCuts(by_block, blocks.of_row), blocks.of_row, blocks.count)
    return rivals


def _training_sets(dataset: Dataset, blocks: Blocks | None) -> Iterator[tuple[Ranking, Ranking | None]]:
    if blocks is None:
        yield from ((ranking, None) for ranking in dataset.rankings_without_a_fold())
        return
    folds = blocks.of_row % blocks.folds
    for fold in range(blocks.folds):
        rows = folds != fold
        yield dataset.rank(rows), None if dataset.amounts is None else dataset.rank(rows, staked=True)


def resampling(blocks: int, labels: int, seed: int) -> Array:
    """How often each bootstrap draw takes each block."""
    draws = max(50, min(DRAWS, 2**22 // labels))
    return np.random.default_rng(seed).multinomial(blocks, np.full(blocks, 1 / blocks), draws).astype(np.float64)


def resampled(parts: Counts, seed: int) -> Counts:
    """Bootstrap draws x labels. Blocks are resampled; with too few of them, each count varies as a Poisson one."""
    times, rng = resampling(len(parts.tp), parts.tp.shape[1], seed), np.random.default_rng(seed)
    if len(parts.tp) <= FOLDS:
        return Counts(*(rng.poisson(np.maximum(part, 0), (len(times), len(part))) for part in parts.sum(axis=0)))
    return Counts(*(times @ part for part in parts))


def with_intervals(parts: Counts, factors: Array | None, seed: int) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Macro and micro figures, then each label's, with 95% intervals."""
    factors = np.ones(parts.tp.shape[1]) if factors is None else factors
    counts = parts.sum(axis=0)
    draws = resampled(parts.with_negatives_times(1 / factors), seed).with_negatives_times(factors)
    rates, drawn = counts.rates(), draws.rates()

    def around(value: Array, samples: Array) -> Array:
        margin = 1.96 * samples.std(axis=1)
        return np.stack([value - margin, value + margin], axis=1).clip(0, 1)

    def told(values: Array, bounds: Array) -> dict[str, Any]:
        intervals = dict(zip(RATES, bounds.round(4).tolist(), strict=True))
        return {**dict(zip(RATES, values.round(6).tolist(), strict=True)), "intervals": intervals}

    macro, micro = rates.mean(axis=1), counts.sum().rates()
    averages = {
        "macro": told(macro, around(macro, drawn.mean(axis=2))),
        "micro": told(micro, around(micro, draws.sum().rates())),
    }
    # A bootstrap knows nothing of what never happened, so a rare label's interval also covers Wilson's.
    bounds, binomial = around(rates, drawn), rate_intervals(counts)
    bounds = np.stack([np.minimum(bounds[:, 0], binomial[:, 0]), np.maximum(bounds[:, 1], binomial[:, 1])], axis=1)
    return averages, [told(rates[:, at], bounds[:, :, at]) for at in range(rates.shape[1])]
