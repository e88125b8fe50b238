"""Choosing the rows that are most worth labelling, and laying them out as a table to fill in.

This is importance sampling (Sawade et al. 2010; Marchant and Rubinstein 2017). A row's probability of being drawn is
proportional to how much its true label could change the metrics, and its weight is 1 / that probability. The weighted
metrics are therefore right whatever this module assumes: a wrong guess about a row only widens their intervals.
"""

import os
from collections.abc import Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.data import sample_columns
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.data.dense import MatrixDataset
from cutline.data.population import SAMPLE_WEIGHT, Column, Population
from cutline.data.truth import NoTruthError
from cutline.data.unlabelled import without_truth
from cutline.errors import InputError
from cutline.measures.counts import ratio
from cutline.messages import Option
from cutline.monitoring.check import decisions_to_check
from cutline.monitoring.flag_rates import baselines_of
from cutline.monitoring.likely_precision import positive_share_by_bin
from cutline.phrases import quoted
from cutline.reading.loading import load_dataset
from cutline.rule.scale import exceeds, sigmoid
from cutline.rule.thresholds import Thresholds
from cutline.stats.histogram import Histogram
from cutline.writing import atomically, csv_text, write_text

SEPARATORS = {".csv": ",", ".tsv": "\t"}
SUFFIXES = (*SEPARATORS, ".parquet")
MAX_CELLS = 20_000_000  # rows times labels

UNIFORM_SHARE = 0.1  # this share of the sample is drawn uniformly, so that no row can get a huge weight
MIN_CLASS_PROBABILITY = 0.05  # we assume at least this chance that a flagged row is positive, or any row negative
PRIOR_POSITIVES = 5.0  # added to each label, so that a very rare label does not take the whole sample
ASSUMED_PREVALENCE = 0.05  # for raw scores, when nothing else is known about them
F1_ITERATIONS = 8
MICRO_WEIGHT = 0.5  # how much the micro averages count. Each label's own metrics get the rest.
PRECISION_RECALL_WEIGHT = 0.25  # how much precision and recall each count, where F1 counts 1


# The table that someone fills in


def decisions_to_sample(
    dataset: Dataset, chosen: Thresholds | None, by: Column | None = None, weight: Column | None = None
) -> Decisions:
    """Apply the thresholds to the rows that a sample will be drawn from. With none, apply the default threshold."""
    if by is not None and not (chosen and chosen.rule.slices):
        raise InputError("only thresholds with slices have a use for ", Option("by"), ". Leave it out.")
    scores = without_truth(dataset)
    if chosen is None:
        return Decisions.of(scores).with_population(Population(weight))
    scores.need_rows("A sample")
    # If the data lacks the slice column that the rule names, use the values of the column `by` in its place.
    slices = None if by is None or chosen.rule.by in scores.columns else scores.column(by)
    return decisions_to_check(scores, chosen, slices, weight)


def labelling_instructions(dataset: Dataset) -> str:
    """Return the sentences that tell someone how to fill in a sample of this dataset."""
    if dataset.has_exclusive_labels:
        marks = f"In each row, put 1 in the {sample_columns.TRUTH} column of its class. If it has none, put 0 in all."
    elif len(dataset.names) > 1:
        marks = f"Put 1 or 0 in each {sample_columns.TRUTH} column."
    else:
        marks = f"Put 1 or 0 under {quoted(sample_columns.TRUTH + dataset.names[0])}."
    return f"{marks} Work from the top: the rows are shuffled, so you may stop anywhere."


def check_can_sample(dataset: Dataset, size: int) -> None:
    """Raise InputError if the dataset is a summary or is already a sample, or if `size` rows would be too many."""
    dataset.need_rows("A sample")
    if SAMPLE_WEIGHT in dataset.columns:
        raise InputError(f"these rows are a sample already: they have a {SAMPLE_WEIGHT}. Give the file they came from.")
    if isinstance(size, int) and min(size, dataset.rows) * len(dataset.names) > MAX_CELLS:
        raise InputError(
            f"{size:,} rows by {len(dataset.names):,} labels is past a sample's limit of {MAX_CELLS:,} cells. "
            "Ask for fewer rows."
        )


def sample_frame(decisions: Decisions, chosen: Thresholds | None, size: int, seed: int) -> pd.DataFrame:
    """Draw `size` rows from what `decisions_to_sample` returned, and lay them out as the table to fill in."""
    dataset = decisions.dataset
    check_can_sample(dataset, size)
    assert isinstance(dataset, MatrixDataset)
    baselines = baselines_of(chosen, decisions.places) if chosen else None
    rows, weights = draw_sample(influence_of(decisions, baselines), size, seed)
    columns = {
        sample_columns.ROW: rows,
        **_other_columns(dataset, rows),
        **dict(zip(sample_columns.score_columns(dataset.spec), _scores(decisions, dataset, rows), strict=True)),
        SAMPLE_WEIGHT: weights,
        **{sample_columns.TRUTH + name: np.full(len(rows), np.nan) for name in dataset.names},
    }
    return pd.DataFrame(columns)


def _other_columns(dataset: Dataset, rows: Array) -> dict[str, Any]:
    """Return the ids, texts and other extra columns of these rows, as {name: values}.

    If a name clashes with one of the sample's own columns, it gets the prefix "saved_".
    """
    kept: dict[str, Any] = {}
    for name, values in dataset.columns.items():
        while sample_columns.is_taken(name) or name in kept:
            name = f"saved_{name}"
        kept[name] = values.iloc[rows].array if isinstance(values, pd.Series) else np.asarray(values)[rows]
    return kept


def _scores(decisions: Decisions, dataset: MatrixDataset, rows: Array) -> Array:
    """Return the model's scores, columns x rows, as float64 values that get the same decisions as the originals.

    A float32 or float16 score is compared with a cut that is rounded to the same precision, but a text file does not
    record the precision. A score that equals the rounded cut could then become flagged when the file is read back.
    To prevent that, such a score is replaced by the exact cut.
    """
    values, scale = np.asarray(dataset.given.values[:, rows], np.float64), dataset.scale
    has_rounded_cuts = scale.precision != "float64" and scale.units in ("probabilities", "raw")
    if not has_rounded_cuts or dataset.has_exclusive_labels:
        return values
    sign = -1 if dataset.spec.lower_is_positive else 1
    head = dataset.spec.head
    deciding_columns = slice(head.positive, head.positive + 1) if head and head.columns == 2 else slice(None)
    slice_of_row = 0 if decisions.slice_of_row is None else decisions.slice_of_row[rows]
    for cuts_by_slice in np.moveaxis(decisions.rule.cuts_on(scale), 1, 0):  # the flag cuts, then any review cuts
        cuts = np.atleast_2d(cuts_by_slice[slice_of_row]).T
        scores = sign * values[deciding_columns]
        would_change = exceeds(scores, cuts) & ~exceeds(scores, scale.effective(cuts))
        values[deciding_columns] = sign * np.where(would_change, cuts, scores)
    return values


def check_destination(path: str | os.PathLike[str]) -> None:
    """Refuse a file name of an unknown type, and an existing file that may hold someone's labels."""
    if Path(path).suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: end the name with one of {', '.join(SUFFIXES)}, which says what to write.")
    file = Path(path).expanduser()
    if not file.is_file() or not file.stat().st_size:
        return
    try:
        load_dataset(path)
    except NoTruthError:
        return
    except InputError:
        problem = "exists, and may hold someone's labels"
    else:
        problem = "has truth filled in, which writing would destroy"
    raise InputError(f"{path}: this file {problem}. Choose another name with ", Option("out"), ".")


def write_sample(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a sample as CSV, TSV or Parquet, depending on the end of the file's name."""
    if separator := SEPARATORS.get(Path(path).suffix.lower()):
        write_text(path, csv_text(frame, separator))
        return
    with atomically(path) as file:
        frame.to_parquet(file, index=False)


# Which rows to draw


class Influence(NamedTuple):
    """How much each row's true labels matter.

    Attributes:
        of_row: The standard deviation that each row's unknown truth adds to the metrics, up to a constant factor.
        order: All row positions, sorted so that similar rows are next to each other.
    """

    of_row: Array
    order: Array


def draw_sample(influence: Influence, size: int, seed: int) -> tuple[Array, Array]:
    """Draw `size` rows by systematic sampling along `influence.order`, so that every range of scores is covered.

    Returns the positions of the rows, in shuffled order, and how many rows each of them represents.
    """
    for name, value, minimum in (("the number of rows", size, 1), ("the seed", seed, 0)):
        if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < minimum:
            raise InputError(f"{name} must be a whole number, {minimum} or more, not {quoted(value)}.")
    rng = np.random.default_rng(seed)
    probabilities = inclusion_probabilities(influence.of_row, size)
    certain = np.flatnonzero(probabilities == 1)
    others = influence.order[probabilities[influence.order] < 1]
    # One row is drawn per unit of cumulative probability. Shuffle the rows within each unit, so that a periodic
    # pattern in their order cannot line up with the evenly spaced draws.
    draw_of_row = np.floor(np.cumsum(probabilities[others]))
    others = others[np.argsort(draw_of_row + rng.random(len(others)))]
    points = rng.random() + np.arange(min(size, len(probabilities)) - len(certain))
    drawn = others.take(np.cumsum(probabilities[others]).searchsorted(points, side="right"), mode="clip")
    rows = rng.permutation(np.union1d(certain, drawn))
    return rows, 1 / probabilities[rows]


def inclusion_probabilities(influence: Array, size: int) -> Array:
    """Return each row's probability of being in a sample of `size` rows.

    No probability is 0. Where one would be above 1, the excess is shared among the other rows.
    """
    if size >= len(influence):
        return np.ones(len(influence))
    wanted = (1 - UNIFORM_SHARE) * ratio(influence, influence.sum()) + UNIFORM_SHARE / len(influence)
    is_certain = np.zeros(len(wanted), bool)
    while True:
        probabilities = np.where(is_certain, 1, wanted * (size - is_certain.sum()) / wanted[~is_certain].sum())
        if not (probabilities > 1).any():
            return probabilities
        is_certain |= probabilities > 1


def influence_of(decisions: Decisions, baselines: Sequence[Histogram | None] | None) -> Influence:
    """Estimate how much each row's true labels would change F1, precision and recall.

    `baselines` has each label's histogram from tuning. If it is None, no thresholds have been chosen yet, and we use
    the thresholds that would give the best F1 if the estimated probabilities were right.
    """
    dataset = decisions.dataset
    weights = np.ones(dataset.rows) if dataset.weights is None else dataset.weights / dataset.weights.mean()
    macro_variance, micro_variance = np.zeros((2, dataset.rows))
    # Rows are sorted by the label that they matter most for, then by its decision, and then by its score.
    top_variance, top_score = np.zeros((2, dataset.rows))
    top_label_and_flag = np.zeros(dataset.rows, np.int64)
    for label in range(len(dataset.names)):
        probability = _probability_of_positive(dataset, label, baselines[label] if baselines else None)
        flagged = decisions.flags(label) if baselines else _flags_for_best_f1(dataset, label, probability)
        variance, label_size = _variance_by_row(probability, flagged, weights)
        macro_variance += variance
        micro_variance += variance * label_size**2
        rows = np.flatnonzero(variance > top_variance)
        top_variance[rows] = variance[rows]
        top_label_and_flag[rows] = 2 * label + flagged[rows]
        top_score[rows] = dataset.scored_cells(label).scores[rows]
    macro, micro = (ratio(variance, np.sqrt(variance).sum() ** 2) for variance in (macro_variance, micro_variance))
    deviation = np.sqrt((1 - MICRO_WEIGHT) * macro + MICRO_WEIGHT * micro)
    return Influence(deviation, np.lexsort((top_score, top_label_and_flag)))


def _probability_of_positive(dataset: Dataset, label: int, baseline: Histogram | None) -> Array:
    """Guess how likely each row is to have the label.

    The best guide is the histogram from tuning. Without one we use the score as a probability, or a raw score's rank.
    """
    scores = dataset.scored_cells(label).scores
    shares = positive_share_by_bin(baseline) if baseline and len(baseline.bins) > 2 else None
    if baseline and shares is not None and not dataset.has_exclusive_labels:
        log_odds = dataset.scale.to_log_odds(scores)
        return np.asarray(np.interp(log_odds, _bin_centres(baseline), _without_zeros(baseline, shares)))
    if dataset.scale.units != "raw":
        return sigmoid(dataset.scale.to_log_odds(scores))
    ascending = np.sort(scores)
    mid_rank = (ascending.searchsorted(scores) + ascending.searchsorted(scores, "right")) / 2
    share_above = 1 - mid_rank / len(scores)
    return np.asarray(1 / (1 + (share_above / ASSUMED_PREVALENCE) ** 2))


def _bin_centres(histogram: Histogram) -> Array:
    edges = histogram.bins.edges
    width = float(edges[1] - edges[0])
    return np.asarray(np.append(edges, edges[-1] + width) - width / 2)


def _without_zeros(histogram: Histogram, shares: Array) -> Array:
    """Return `shares`, the share of positives in each bin, with every 0 replaced by a small positive value.

    The value is about what those bins would have if, all together, they held half of one positive row.
    """
    labelled = histogram.positives + histogram.negatives
    rows_in_those_bins = histogram.effective_rows * labelled[shares == 0].sum() / labelled.sum()
    smallest = min(0.5 / (rows_in_those_bins + 1), shares[shares > 0].min())
    return np.asarray(np.maximum(shares, smallest))


def _flags_for_best_f1(dataset: Dataset, label: int, probability: Array) -> Array:
    """Return a mask of the rows to flag for the best expected F1, given each row's `probability` of being positive.

    The best threshold equals half of the best F1 (Lipton et al. 2014), so it is found by fixed-point iteration.
    """
    can_be_flagged = dataset.cells(label).scores > -np.inf
    threshold = 0.0
    for _ in range(F1_ITERATIONS):
        flagged = can_be_flagged & (probability > threshold)
        threshold = float(ratio(probability[flagged].sum(), flagged.sum() + probability.sum()))
    return np.asarray(flagged)


def _variance_by_row(probability: Array, flagged: Array, weights: Array) -> tuple[Array, float]:
    """Return what each row's unknown truth adds to the variance of one label's F1, precision and recall.

    Also returns the label's size (its flags plus its expected positives), which is its weight in a micro average.
    """
    probability = np.minimum(
        np.where(flagged, np.maximum(probability, MIN_CLASS_PROBABILITY), probability), 1 - MIN_CLASS_PROBABILITY
    )
    true_positives = (weights * probability)[flagged].sum() + PRIOR_POSITIVES / 2
    flags = weights[flagged].sum() + PRIOR_POSITIVES
    support = weights @ probability + PRIOR_POSITIVES
    size = flags + support
    f1, recall = 2 * true_positives / size, true_positives / support
    # The squared change in the three metrics when one row turns out to be positive.
    if_flagged = ((2 - f1) / size) ** 2 + PRECISION_RECALL_WEIGHT * (flags**-2 + ((1 - recall) / support) ** 2)
    if_not_flagged = (f1 / size) ** 2 + PRECISION_RECALL_WEIGHT * (recall / support) ** 2
    return np.where(flagged, if_flagged, if_not_flagged) * probability * (1 - probability) * weights**2, float(size)
