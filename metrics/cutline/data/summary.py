"""A dataset that is too large for memory, kept as counts in narrow fixed bins of the logit."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from cutline import limits
from cutline.arrays import Array
from cutline.data.dataset import Dataset, Unlabelled
from cutline.errors import InputError
from cutline.measures.ranking import Ranking, SortedScores
from cutline.messages import Option
from cutline.phrases import listing
from cutline.rule.scale import Scale

FOLDS = 5


def bin_edges(units: str) -> Array:
    """Return the sorted bin edges as cuts in `units`, such as "logits" or "probabilities".

    In logits, the edges are 1/64 apart from -12 to 12, and 1/4 apart from -30 to 30. Round thresholds such as 0.35 and
    0.001 are edges too, so that the counts at them are exact.
    """
    fine = np.concatenate([np.arange(-768, 769) / 64, np.arange(-120, 121) / 4])
    small = [float(f"{digit}e-{power}") for power in range(3, 7) for digit in range(1, 10)]
    round_thresholds = np.concatenate([np.arange(201) / 200, small, np.round(1 - np.array(small), 6)])
    return np.unique(np.concatenate([Scale(units).from_log_odds(fine), Scale(units).cuts(round_thresholds)]))


def _histogram(ranking: Ranking, edges: Array) -> Array:
    """Count each label's scores in the bins between `edges`. The shape is 2 (negatives, positives) x labels x bins.

    Bin 0 holds the scores that no cut flags. Bin k holds those above `edges[k - 1]`, up to and including `edges[k]`.
    """
    cuts, table = ranking.scale.effective(edges), np.empty((2, len(ranking), len(edges)), np.int64)
    for label in range(len(ranking)):
        for truth, runs in enumerate((ranking.negatives, ranking.positives)):
            table[truth, label] = -np.diff(runs[label].above(cuts), prepend=runs.total[label])
    return table


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Summary(Dataset):
    """The counts of positives and negatives in each bin of each label's scores.

    Attributes:
        bins: The counts, as folds x 2 (negatives, positives) x labels x bins.
        curve_bins: For a multi-class task, the one-vs-rest counts for the curves, as 2 x labels x bins. They are needed
            because `bins` has a class's score only for the rows where it is the top class.
    """

    bins: Array
    curve_bins: Array | None = None

    has_rows: ClassVar[bool] = False

    @staticmethod
    def of(dataset: Dataset, folds: Array) -> "Summary":
        """Summarize a dataset. `folds` holds each row's fold, from 0 to `FOLDS` - 1."""
        if not dataset.has_score_matrix or dataset.kind == "raw":
            raise InputError(
                "a summary bins logits or probabilities, so it cannot hold raw scores or entity spans. "
                "If these are logits, set ",
                Option("scores_are", "logits"),
                ".",
            )
        if len(dataset.names) > limits.SUMMARY_LABELS:
            raise InputError(f"{len(dataset.names):,} labels is past a summary's limit of {limits.SUMMARY_LABELS:,}.")
        edges = bin_edges(dataset.scale.units)
        curves = dataset.curve_ranking if dataset.has_exclusive_labels else None
        bins = np.empty((FOLDS, 2, len(dataset.names), len(edges)), np.int64)
        for fold in range(FOLDS):
            bins[fold] = _histogram(dataset.rank(folds == fold), edges)
        return summary_class(dataset.has_truth)(
            spec=replace(dataset.spec, guessed=frozenset()),  # binned scores cannot be reinterpreted later
            scale=Scale(dataset.scale.units, edges=edges),
            rows=dataset.rows,
            default=dataset.default,
            reading=dataset.reading,
            notes=dataset.notes,
            bins=bins,
            curve_bins=None if curves is None else _histogram(curves, edges),
        )

    def __add__(self, other: "Summary") -> "Summary":
        if (self.task, self.kind, self.names) != (other.task, other.kind, other.names):
            expected, found = (f"{part.task} {part.kind} for {listing(part.names)}" for part in (self, other))
            raise InputError(
                f"it holds {found}, but the others hold {expected}. Only summaries of the same kind add up."
            )
        if self.has_truth != other.has_truth:
            raise InputError("some of these have truth and some have none. Only summaries of the same kind add up.")
        curves = None if self.curve_bins is None or other.curve_bins is None else self.curve_bins + other.curve_bins
        codes = {note.code for note in self.notes}
        notes = (*self.notes, *(note for note in other.notes if note.code not in codes))
        return replace(self, rows=self.rows + other.rows, bins=self.bins + other.bins, curve_bins=curves, notes=notes)

    def _rank_bins(self, table: Array, lowest: float = -np.inf) -> Ranking:
        """Build a ranking from a `table` of counts, of shape 2 (negatives, positives) x labels x bins.

        All rows in a bin get the score at the bin's centre. The rows in bin 0 get the score `lowest`.
        """
        values = np.append(lowest, self.scale.bin_centres)
        labels = [
            (SortedScores.of(values, table[1, label]), SortedScores.of(values, table[0, label]))
            for label in range(len(self.names))
        ]
        return Ranking.of(self.scale, labels)

    def _rank(self, rows: Array | None, weights: Array | None, amounts: Array | None) -> Ranking:
        return self._rank_bins(self.bins.sum(axis=0))

    def rankings_without_a_fold(self) -> Iterator[Ranking]:
        total = self.bins.sum(axis=0)
        return (self._rank_bins(total - fold).with_negatives_times(self.negative_factors) for fold in self.bins)

    @cached_property
    def _curve_table(self) -> Array:
        """The counts from which the curves are computed, as 2 (negatives, positives) x labels x bins."""
        return np.asarray(self.bins.sum(axis=0) if self.curve_bins is None else self.curve_bins)

    @cached_property
    def curve_ranking(self) -> Ranking:
        below_every_bin = 0.0 if self.scale.units == "probabilities" else -39.0
        return self._rank_bins(self._curve_table, below_every_bin).with_negatives_times(self.negative_factors)

    @cached_property
    def area_errors(self) -> Array:
        """The largest possible error that binning causes in ROC-AUC and average precision, as 2 x labels.

        The order of the rows inside a bin is lost, so the bounds assume the best and the worst order.
        """
        negatives, positives = self._curve_table[:, :, ::-1].astype(np.float64)
        negatives *= 1 if self.negative_factors is None else self.negative_factors[:, None]
        tp, fp = positives.cumsum(axis=1), negatives.cumsum(axis=1)
        first = tp - positives + 1
        with np.errstate(invalid="ignore", divide="ignore"):
            auc = (positives * negatives).sum(axis=1) / (2 * tp[:, -1] * fp[:, -1])
            worst = (positives * first / (first + fp)).sum(axis=1) / tp[:, -1]
            best = (positives * tp / np.maximum(tp + fp - negatives, 1)).sum(axis=1) / tp[:, -1]
        return np.array([auc, np.maximum(best - self.areas[1], self.areas[1] - worst)])


class UnlabelledSummary(Unlabelled, Summary):
    """A summary of scores that have no truth."""


def summary_class(has_truth: bool) -> type[Summary]:
    """Return the class for a summary with or without truth."""
    return Summary if has_truth else UnlabelledSummary
