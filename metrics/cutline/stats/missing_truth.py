"""Whether the rows that have truth can speak for the rest.

Where only flagged rows are reviewed, or blocked payments never get a label, they cannot: their recall is no one's.
"""

from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.caching import cached_per_object
from cutline.data.dataset import Dataset, RowCuts
from cutline.finding import Finding
from cutline.measures.counts import ratio, wilson
from cutline.measures.metrics import METRICS
from cutline.phrases import listing, quoted

# A score splits the rows in two, and one part has truth less often than the other, by this factor beyond chance.
UNEVEN = 0.9  # worth a warning
LOPSIDED = 0.6  # figures that span both parts say nothing of all rows
FALSE_ALARMS = 0.01  # over all labels and splits
SPLITS = np.concatenate([1 - np.geomspace(0.001, 0.5, 10), np.geomspace(0.001, 0.25, 9)])  # quantiles of the scores
OF_ALL_ROWS = tuple(metric.key for metric in METRICS if metric.is_reported and metric.truth_needed == "all")


class Split(NamedTuple):
    evenness: float  # at most this: the share with truth in the poorer part, over that in the richer
    above: float  # the share with truth among the higher scores
    below: float


@cached_per_object
def labels_with_unknown_truth(dataset: Dataset) -> Array:
    """The labels whose truth is unknown in some row. A summary has dropped such rows, and spans have none."""
    if not (dataset.has_rows and dataset.has_negatives):
        return np.zeros(0, np.int64)
    ranking = dataset.unweighted.ranking
    return np.flatnonzero(ranking.positives.total + ranking.negatives.total < dataset.rows)


def _least_even(dataset: Dataset, label: int, among: Array | None = None) -> Split:
    cells = dataset.cells(label)
    counted = np.ones(dataset.rows, bool) if dataset.weights is None else dataset.weights > 0
    counted = counted if among is None else counted & among
    every, known = np.sort(cells.scores[counted]), np.sort(cells.scores[counted & (cells.truth >= 0)])
    if len(known) in (0, len(every)):
        return Split(float(len(known) == len(every)), 0.0, 0.0)
    edges = [np.nextafter(known[0], -np.inf), known[-1]]  # where the truth may simply stop
    splits = np.append(every[(SPLITS * len(every)).astype(np.int64)], edges)
    rows, with_truth = (
        np.array([len(side) - under, under])
        for side in (every, known)
        for under in [side.searchsorted(splits, "right")]
    )
    z = NormalDist().inv_cdf(1 - FALSE_ALARMS / (len(splits) * len(dataset.names)))
    # One row more, and one fewer, since Wilson's interval is too bold for a count of 1 or 2.
    high, low = wilson(np.minimum(with_truth + 1, rows), rows, z)[1], wilson(np.maximum(with_truth - 1, 0), rows, z)[0]
    evenness, share = (high / np.maximum(low[::-1], 1e-12)).min(axis=0), ratio(with_truth, rows)
    at = int(evenness.argmin())
    return Split(float(evenness[at]), float(share[0, at]), float(share[1, at]))


@cached_per_object
def _splits(dataset: Dataset) -> dict[int, Split]:
    has_some_truth = dataset.unweighted.ranking.positives.total + dataset.unweighted.ranking.negatives.total > 0
    return {
        label: _least_even(dataset, label)
        for label in labels_with_unknown_truth(dataset).tolist()
        if has_some_truth[label]
    }


def labels_with_biased_truth(dataset: Dataset) -> list[int]:
    """The labels for which having truth depends so much on the score that no figure of all rows can be had."""
    return [label for label, split in _splits(dataset).items() if split.evenness < LOPSIDED]


def unsupported(dataset: Dataset, cuts: RowCuts) -> dict[int, tuple[str, ...]]:
    """By label, the figures that the rows with truth cannot give for all rows. The flagged share needs no truth."""
    found = {}
    for label in labels_with_biased_truth(dataset):
        flagged = dataset.flags(cuts, label, dataset.cells(label))
        sides = {"precision": flagged, "npv": ~flagged}
        uneven = [key for key, side in sides.items() if _least_even(dataset, label, side).evenness < UNEVEN]
        found[label] = (*uneven, *OF_ALL_ROWS)
    return found


def flagged_of_all_rows(dataset: Dataset, cuts: RowCuts, of_known: Array, slice_of_row: Array | None = None) -> Array:
    """Each label's flagged share, rows with no truth included. `of_known` is that share among the rest.

    With `slice_of_row`, both are slices x labels.
    """
    shares = np.array(of_known, np.float64, ndmin=2)
    if dataset.negative_factors is None:  # a prevalence can rescale only rows whose truth is known
        for label in labels_with_unknown_truth(dataset).tolist():
            slices = np.zeros(dataset.rows, np.int64) if slice_of_row is None else slice_of_row
            flags = dataset.flags(cuts, label, dataset.cells(label))
            passed, flagged = np.bincount(2 * slices + flags, dataset.weights, 2 * len(shares)).reshape(-1, 2).T
            shares[:, label] = ratio(flagged, flagged + passed)
    return shares.reshape(np.shape(of_known))


def missing_truth_findings(dataset: Dataset) -> Iterator[Finding]:
    uneven = sorted((split, label) for label, split in _splits(dataset).items() if split.evenness < UNEVEN)
    if not uneven:
        return
    worst, names = uneven[0][0], tuple(dataset.names[label] for _, label in uneven)
    is_lopsided = worst.evenness < LOPSIDED
    others = f" The same goes for {listing(names[1:], 4)}." if len(names) > 1 else ""
    so = "cannot give recall, F1 or ROC-AUC for all rows" if is_lopsided else "may give figures that are somewhat off"
    message = (
        f"Having truth depends on the score: {worst.above:.0%} of the higher-scored rows have it for "
        f"{quoted(names[0])}, and {worst.below:.0%} of the lower.{others} The rows with truth {so}. "
        "Label rows from all over the range of scores."
    )
    yield Finding("truth-depends-on-score", message, names, "grave" if is_lopsided else "warning")
