"""A fixed table of real scores, from which rows are drawn with replacement. What a rule truly scores is then known."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.special import expit

import cutline
from benchmarks.simulation.combinations import PREVALENCE, Combination
from cutline.api.predictions import dataset_of
from cutline.arrays import Array

DEMO = tuple(Path(__file__).parents[2] / "data" / f"debtags-{split}.npz" for split in ("validation", "test"))

MOST_ROWS = 20_000  # of a file; every trial scores its thresholds on all of them
FEWEST_POSITIVES = 10  # a label with fewer in the whole file is not used
SLICES = {"large": (0.7, 0.0), "medium": (0.22, -1.0), "small": (0.08, 1.0)}  # share of rows, and shift in log-odds
LARGEST_GROUP = 8
TWIN_NOISE = 0.5  # in log-odds: how much the scores of two correlated labels differ
COPIED = 0.6  # the chance that a row of a group repeats the group's first row

# Each shape turns log-odds into scores of some kind. None changes their order, but most merge some of them.
SHAPES: dict[str, tuple[str, Callable[[Array], Array]]] = {
    "real": ("logits", lambda logits: logits),
    "ties": ("logits", lambda logits: np.round(2 * logits) / 2),
    "two modes": ("logits", lambda logits: 6 * np.tanh(3 * logits) + logits / 4),
    "saturation": ("probabilities", lambda logits: expit(8 * logits).astype(np.float32)),
    "few levels": ("probabilities", lambda logits: np.round(5 * expit(logits)) / 5),
}


@dataclass(frozen=True)
class RealScores:
    """The log-odds and the truth of a model's outputs, each as rows x labels."""

    logits: Array
    truth: Array

    @classmethod
    def load(cls, paths: Sequence[Path] = DEMO) -> "RealScores":
        """Stack the rows of files that have the same labels. Each class of a multi-class file becomes a label."""
        logits, truth = [], []
        for path in paths:
            dataset = dataset_of(cutline.load(path))
            if not dataset.has_score_matrix:
                raise cutline.InputError(f"{path}: the simulation needs a score for every row and label.")
            cells = [dataset.scored_cells(label) for label in range(len(dataset.names))]
            logits.append(dataset.scale.to_log_odds(np.transpose([label.scores for label in cells])))
            truth.append(np.transpose([label.truth for label in cells]))
        all_logits, all_truth = np.concatenate(logits), np.concatenate(truth)
        rows = np.random.default_rng(0).permutation(np.flatnonzero((all_truth >= 0).all(axis=1)))[:MOST_ROWS]
        labels = all_truth[rows].sum(axis=0) >= FEWEST_POSITIVES
        if not labels.any():
            raise cutline.InputError(f"the simulation needs a label with {FEWEST_POSITIVES} positives or more.")
        return cls(all_logits[rows][:, labels].astype(np.float64), all_truth[rows][:, labels] == 1)


def _as_classes(logits: Array, truth: Array) -> tuple[Array, Array]:
    """Keep the rows that have a label, and make each one's rarest label its class. Drop classes with few rows."""
    classes = truth & (np.arange(truth.shape[1]) == (truth / truth.sum(axis=0)).argmax(axis=1)[:, None])
    is_kept = classes.sum(axis=0) >= FEWEST_POSITIVES
    cells = np.ix_(classes[:, is_kept].any(axis=1), is_kept)
    return logits[cells], classes[cells]


@dataclass(frozen=True)
class Population:
    """All the rows that could ever be drawn for one combination.

    Attributes:
        scores, truth: Rows x labels.
        kind: The kind of the scores.
        columns: Each row's "slice", "weight" and "amount", whether or not the combination uses them.
    """

    combination: Combination
    scores: Array
    truth: Array
    kind: str
    columns: dict[str, Array]

    @classmethod
    def of(cls, real: RealScores, combination: Combination, rng: np.random.Generator) -> "Population":
        """Pick labels at random, shift each slice's scores, give them their shape, and add weights and amounts."""
        labels = rng.permutation(real.truth.shape[1])[: combination.labels]
        logits, truth = real.logits[:, labels], real.truth[:, labels]
        if combination.correlated:
            twins = np.arange(len(labels)) // 2
            logits, truth = logits[:, twins] + rng.normal(0, TWIN_NOISE, logits.shape), truth[:, twins]
        if combination.multiclass:
            logits, truth = _as_classes(logits, truth)
        rows = len(truth)
        shares, shifts = np.transpose(list(SLICES.values()))
        slice_of_row = rng.choice(len(SLICES), rows, p=shares)
        if combination.slices:
            logits = logits + shifts[slice_of_row, None]
        columns = {
            "slice": np.array(list(SLICES))[slice_of_row],
            "weight": rng.lognormal(0, 1, rows) * np.where(truth[:, 0], 1, 2),  # as if negatives had been thinned out
            "amount": rng.lognormal(-0.5, 1, rows),
        }
        kind, shape = SHAPES[combination.shape]
        return cls(combination, shape(logits), truth, kind, columns)

    def draw(self, rng: np.random.Generator, size: int, in_production: bool = False) -> cutline.Predictions:
        """Draw rows with replacement. With groups, each row is still a fair draw, but a group's rows are alike.

        With `in_production`, the rows of a single label have the class balance of any stated prevalence.
        """
        rows, group = rng.integers(0, len(self.truth), size), np.arange(size)
        if in_production and self.combination.prevalence and self.truth.shape[1] == 1:
            is_positive = self.truth[:, 0]
            chances = np.where(is_positive, PREVALENCE / is_positive.sum(), (1 - PREVALENCE) / (~is_positive).sum())
            rows = rng.choice(len(chances), size, p=chances)
        if self.combination.groups:
            group = np.repeat(group, rng.integers(1, LARGEST_GROUP + 1, size))[:size]
            rows = np.where(rng.random(size) < COPIED, rows[group.searchsorted(group)], rows)
        columns = {name: values[rows] for name, values in self.columns.items()} | {"group": group}
        task = "binary" if self.truth.shape[1] == 1 else "multilabel"
        truth, names = self.truth[rows], [f"label {label}" for label in range(self.truth.shape[1])]
        if self.combination.multiclass:
            task, truth = "multiclass", truth.argmax(axis=1)
        return cutline.Predictions(self.scores[rows], truth, names=names, kind=self.kind, task=task, columns=columns)

    @cached_property
    def cell_weights(self) -> Array:
        """The weight of each row for each label. A prevalence rescales each label's negatives."""
        of_row = self.columns["weight"] if self.combination.weights else np.ones(len(self.truth))
        weights = np.broadcast_to(of_row[:, None], self.truth.shape)
        if not self.combination.prevalence:
            return weights
        odds = (of_row @ self.truth) / (of_row @ ~self.truth)
        return np.where(self.truth, weights, weights * odds * (1 - PREVALENCE) / PREVALENCE)
