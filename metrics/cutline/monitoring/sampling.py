"""Which rows to label.

A row's chance is in proportion to how far its truth could move the labels' figures (Sawade et al. 2010; Marchant and
Rubinstein 2017), and its weight is one over that chance. So the figures are right whatever is assumed here: a wrong
guess at which rows are positive only widens their intervals.
"""

from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.errors import InputError
from cutline.measures.counts import ratio
from cutline.monitoring.likely_precision import share_positive
from cutline.phrases import quoted
from cutline.rule.scale import sigmoid
from cutline.stats.histogram import Histogram

UNIFORM = 0.1  # of the rows are drawn evenly, which bounds the weights where the scores mislead
DOUBT = 0.05  # a flagged row is never taken to be surer than this, either way
IMAGINED_POSITIVES = 5.0  # keep a label that hardly occurs from taking the whole sample
GUESSED_SHARE = 0.05  # of positives, for raw scores of which nothing else is known
F1_ROUNDS = 8
MICRO = 0.5  # how much the micro averages count, beside each label's own figures
OTHER_RATES = 0.25  # how much precision and recall each count, beside F1


class Sample(NamedTuple):
    rows: Array  # positions in the input, shuffled
    weights: Array


class Influence(NamedTuple):
    """`of_row` is the deviation that a row's truth adds to all labels' figures; `order` puts like rows together."""

    of_row: Array
    order: Array


def pick(influence: Influence, rows: int, seed: int) -> Sample:
    """Systematically along `order`, so that every stretch of the scores gets its due."""
    for what, value, least in (("the number of rows", rows, 1), ("the seed", seed, 0)):
        if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
            raise InputError(f"{what} is a whole number, {least} or more, not {quoted(value)}.")
    rng, chances = np.random.default_rng(seed), chances_for(influence.of_row, rows)
    certain = np.flatnonzero(chances == 1)
    rest = influence.order[chances[influence.order] < 1]
    # Rows that share one draw are shuffled, or the draws could fall in with a rhythm in their order.
    rest = rest[np.argsort(np.floor(np.cumsum(chances[rest])) + rng.random(len(rest)))]
    marks = rng.random() + np.arange(min(rows, len(chances)) - len(certain))
    drawn = rest.take(np.cumsum(chances[rest]).searchsorted(marks, side="right"), mode="clip")
    picked = rng.permutation(np.union1d(certain, drawn))
    return Sample(picked, 1 / chances[picked])


def chances_for(influence: Array, rows: int) -> Array:
    """Each row's chance to be among so many. None is 0, and what passes 1 is shared among the rest."""
    if rows >= len(influence):
        return np.ones(len(influence))
    wanted = (1 - UNIFORM) * ratio(influence, influence.sum()) + UNIFORM / len(influence)
    certain = np.zeros(len(wanted), bool)
    while True:
        chances = np.where(certain, 1, wanted * (rows - certain.sum()) / wanted[~certain].sum())
        if not (chances > 1).any():
            return chances
        certain |= chances > 1


def influence_of(decisions: Decisions, then: Sequence[Histogram | None] | None) -> Influence:
    """With `then` None there are no thresholds yet, and those that the scores themselves suggest stand in."""
    dataset = decisions.dataset
    heft = np.ones(dataset.rows) if dataset.weights is None else dataset.weights / dataset.weights.mean()
    by_label, pooled, largest, leading_score = np.zeros((4, dataset.rows))
    leading_side = np.zeros(dataset.rows, np.int64)
    for label in range(len(dataset.names)):
        positive = _chance_positive(dataset, label, then[label] if then else None)
        flagged = decisions.flags(label) if then else _likely_flags(dataset, label, positive)
        own, size = _variance(positive, flagged, heft)
        by_label += own
        pooled += own * size**2  # a label counts in a micro average by its size
        leads = np.flatnonzero(own > largest)
        largest[leads], leading_side[leads] = own[leads], 2 * label + flagged[leads]
        leading_score[leads] = dataset.scored_cells(label).scores[leads]
    macro, micro = (ratio(one, np.sqrt(one).sum() ** 2) for one in (by_label, pooled))
    return Influence(np.sqrt((1 - MICRO) * macro + MICRO * micro), np.lexsort((leading_score, leading_side)))


def _chance_positive(dataset: Dataset, label: int, then: Histogram | None) -> Array:
    """From the shares that tuning saw; else from the score, as a probability or by its rank."""
    scores = dataset.scored_cells(label).scores
    shares = share_positive(then) if then and len(then.bins) > 2 else None
    if then and shares is not None and dataset.task != "multiclass":
        return np.asarray(np.interp(dataset.scale.to_log_odds(scores), _centres(then), _never_sure(then, shares)))
    if dataset.scale.units != "raw":
        return sigmoid(dataset.scale.to_log_odds(scores))
    ascending = np.sort(scores)
    at_least_as_high = 1 - (ascending.searchsorted(scores) + ascending.searchsorted(scores, "right")) / 2 / len(scores)
    return np.asarray(1 / (1 + (at_least_as_high / GUESSED_SHARE) ** 2))


def _centres(then: Histogram) -> Array:
    edges = then.bins.edges
    width = float(edges[1] - edges[0])
    return np.asarray(np.append(edges, edges[-1] + width) - width / 2)


def _never_sure(then: Histogram, shares: Array) -> Array:
    """Bins with no positive in them are given half of one between them."""
    known = then.positives + then.negatives
    rows_with_none = then.effective_rows * known[shares == 0].sum() / known.sum()
    least = min(0.5 / (rows_with_none + 1), shares[shares > 0].min())
    return np.asarray(np.maximum(shares, least))


def _likely_flags(dataset: Dataset, label: int, positive: Array) -> Array:
    """The best F1 comes at a threshold of half that F1 (Lipton et al. 2014), which a few rounds find."""
    can_be_flagged, threshold = dataset.cells(label).scores > -np.inf, 0.0
    for _ in range(F1_ROUNDS):
        flagged = can_be_flagged & (positive > threshold)
        threshold = float(ratio(positive[flagged].sum(), flagged.sum() + positive.sum()))
    return np.asarray(flagged)


def _variance(positive: Array, flagged: Array, heft: Array) -> tuple[Array, float]:
    """What each row's truth adds to the variance of one label's F1, precision and recall; and the label's size."""
    positive = np.where(flagged, positive.clip(DOUBT, 1 - DOUBT), np.minimum(positive, 1 - DOUBT))
    hits = (heft * positive)[flagged].sum() + IMAGINED_POSITIVES / 2
    flags, support = heft[flagged].sum() + IMAGINED_POSITIVES, heft @ positive + IMAGINED_POSITIVES
    f1, recall = 2 * hits / (flags + support), hits / support
    if_flagged = ((2 - f1) / (flags + support)) ** 2 + OTHER_RATES * (flags**-2 + ((1 - recall) / support) ** 2)
    if_not = (f1 / (flags + support)) ** 2 + OTHER_RATES * (recall / support) ** 2
    return np.where(flagged, if_flagged, if_not) * positive * (1 - positive) * heft**2, float(flags + support)
