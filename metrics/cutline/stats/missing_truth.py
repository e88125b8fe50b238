"""Detecting when the rows that have true labels are not representative of all rows.

This happens if only flagged rows are reviewed, or if blocked payments never get a label. Recall on the labelled rows
then says nothing about recall on all rows. We say that such a label has *biased truth*.

To detect it, we split the rows at some score, and compute the share of rows that have truth in each of the two parts.
The *evenness* of the split is the smaller share divided by the larger. We use an upper confidence bound of this ratio,
so that chance alone does not make it low.
"""

from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.caching import cached_per_object
from cutline.data.cells import RowCuts
from cutline.data.dataset import Dataset
from cutline.finding import Finding
from cutline.measures.counts import ratio, wilson
from cutline.measures.metrics import METRICS
from cutline.phrases import listing, quoted

UNEVEN = 0.9  # a lower evenness gets a warning
BIASED = 0.6  # with a lower evenness, metrics that use rows from both parts are not valid
FALSE_ALARMS = 0.01  # the false-alarm rate for all labels and splits together
SPLITS = np.concatenate([1 - np.geomspace(0.001, 0.5, 10), np.geomspace(0.001, 0.25, 9)])  # quantiles of the scores
NEED_ALL_ROWS = tuple(metric.key for metric in METRICS if metric.is_reported and metric.truth_needed == "all")


class _TruthSplit(NamedTuple):
    """The share of rows that have truth above some score and below it, and the evenness of that split."""

    evenness: float  # an upper confidence bound of the smaller share divided by the larger
    above: float  # the share with truth among the higher scores
    below: float


@cached_per_object
def labels_with_unknown_truth(dataset: Dataset) -> Array:
    """Return the indices of the labels whose truth is unknown in some row. Summaries and spans have no such rows."""
    if not (dataset.has_rows and dataset.has_negatives):
        return np.zeros(0, np.int64)
    ranking = dataset.unweighted.ranking
    return np.flatnonzero(ranking.positives.total + ranking.negatives.total < dataset.rows)


def _above_and_below(ascending: Array, splits: Array) -> Array:
    """Return how many scores lie above each split and how many do not, as 2 x splits."""
    below = ascending.searchsorted(splits, "right")
    return np.array([len(ascending) - below, below])


def _least_even(dataset: Dataset, label: int, among: Array | None = None) -> _TruthSplit:
    """Try splitting a label's rows at several scores, and return the split that has the lowest evenness.

    If `among` is given, only the rows in that mask are used.
    """
    cells = dataset.cells(label)
    counted = np.ones(dataset.rows, bool) if dataset.weights is None else dataset.weights > 0
    counted = counted if among is None else counted & among
    every, known = np.sort(cells.scores[counted]), np.sort(cells.scores[counted & (cells.truth >= 0)])
    if len(known) in (0, len(every)):
        return _TruthSplit(float(len(known) == len(every)), 0.0, 0.0)
    edges = [np.nextafter(known[0], -np.inf), known[-1]]  # the truth may simply stop at some score
    splits = np.append(every[(SPLITS * len(every)).astype(np.int64)], edges)
    rows, with_truth = _above_and_below(every, splits), _above_and_below(known, splits)
    z = NormalDist().inv_cdf(1 - FALSE_ALARMS / (len(splits) * len(dataset.names)))
    # Wilson's interval is too narrow for a count of 1 or 2, so widen it by moving the count by 1 for each end.
    high, low = wilson(np.minimum(with_truth + 1, rows), rows, z)[1], wilson(np.maximum(with_truth - 1, 0), rows, z)[0]
    evenness, share = (high / np.maximum(low[::-1], 1e-12)).min(axis=0), ratio(with_truth, rows)
    worst = int(evenness.argmin())
    return _TruthSplit(float(evenness[worst]), float(share[0, worst]), float(share[1, worst]))


@cached_per_object
def _splits(dataset: Dataset) -> dict[int, _TruthSplit]:
    """Return the least even split of each label that has truth in some rows but not in all."""
    has_some_truth = dataset.unweighted.ranking.positives.total + dataset.unweighted.ranking.negatives.total > 0
    return {
        label: _least_even(dataset, label)
        for label in labels_with_unknown_truth(dataset).tolist()
        if has_some_truth[label]
    }


def labels_with_biased_truth(dataset: Dataset) -> list[int]:
    """Return the indices of the labels whose evenness is below `BIASED`, which makes most metrics invalid."""
    return [label for label, split in _splits(dataset).items() if split.evenness < BIASED]


def unsupported(dataset: Dataset, cuts: RowCuts) -> dict[int, tuple[str, ...]]:
    """Return {label: keys of the reported metrics that are invalid at `cuts`}, for each label with biased truth.

    Precision needs the truth of flagged rows only, and NPV of unflagged rows only. Such a metric stays valid if, among
    the rows that it needs, having truth does not depend on the score.
    """
    invalid = {}
    for label in labels_with_biased_truth(dataset):
        flagged = dataset.flags(cuts, label, dataset.cells(label))
        sides = {"flagged": flagged, "unflagged": ~flagged}
        uneven = [side for side, rows in sides.items() if _least_even(dataset, label, rows).evenness < UNEVEN]
        one_sided = [metric.key for metric in METRICS if metric.truth_needed in uneven]
        invalid[label] = (*one_sided, *NEED_ALL_ROWS)
    return invalid


def flagged_of_all_rows(dataset: Dataset, cuts: RowCuts, of_known: Array, slice_of_row: Array | None = None) -> Array:
    """Return each label's flag rate over all rows, including the rows whose truth is unknown.

    `of_known` holds each label's flag rate over the rows that have truth. It is returned unchanged for labels with no
    unknown truth, and if a prevalence is set. With `slice_of_row`, both `of_known` and the result are slices x labels.
    """
    shares = np.array(of_known, np.float64, ndmin=2)
    if dataset.negative_factors is None:  # a prevalence can rescale only rows whose truth is known
        for label in labels_with_unknown_truth(dataset).tolist():
            slices = np.zeros(dataset.rows, np.int64) if slice_of_row is None else slice_of_row
            flags = dataset.flags(cuts, label, dataset.cells(label))
            unflagged, flagged = np.bincount(2 * slices + flags, dataset.weights, 2 * len(shares)).reshape(-1, 2).T
            shares[:, label] = ratio(flagged, flagged + unflagged)
    return shares.reshape(np.shape(of_known))


def missing_truth_findings(dataset: Dataset) -> Iterator[Finding]:
    """Yield one finding if, for any label, having truth depends on the score."""
    uneven = sorted((split, label) for label, split in _splits(dataset).items() if split.evenness < UNEVEN)
    if not uneven:
        return
    worst, names = uneven[0][0], tuple(dataset.names[label] for _, label in uneven)
    is_biased = worst.evenness < BIASED
    others = f" The same goes for {listing(names[1:], 4)}." if len(names) > 1 else ""
    effect = "cannot give recall, F1 or ROC-AUC for all rows" if is_biased else "may give somewhat biased metrics"
    message = (
        f"Having truth depends on the score: {worst.above:.0%} of the higher-scored rows have it for "
        f"{quoted(names[0])}, and {worst.below:.0%} of the lower.{others} The rows with truth {effect}. "
        "Label rows from all over the range of scores."
    )
    yield Finding("truth-depends-on-score", message, names, "grave" if is_biased else "warning")
