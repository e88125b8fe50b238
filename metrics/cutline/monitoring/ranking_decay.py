"""Whether the model ranks worse than it did when the thresholds were tuned."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.data.population import Population
from cutline.diagnosis.file_findings import auc_error
from cutline.measures.counts import ratio
from cutline.rule.record import LabelRecord
from cutline.stats.missing_truth import labels_with_biased_truth

FALSE_ALARMS = 0.005  # for each of the two tests: of single labels, and of their sum
COLLAPSED = 0.5  # of its lead over chance: a ranking that keeps less has collapsed, whatever the goal
USEFUL_AUC = 0.6  # what a file with no record of its ranking is taken to have had at the least


def _z(tests: int) -> float:
    return NormalDist().inv_cdf(1 - FALSE_ALARMS / max(tests, 1))


@dataclass(frozen=True, eq=False)
class Decay:
    """ROC-AUC then and now, since only that ignores a change in prevalence; for spans, average precision."""

    names: Sequence[str]
    title: str
    chance: float  # the figure of a model that knows nothing
    then: Array
    now: Array
    error: Array  # of their difference

    @classmethod
    def of(cls, decisions: Decisions, records: Sequence[LabelRecord]) -> "Decay":
        dataset = decisions.dataset
        raw, is_auc = dataset.unweighted, dataset.has_negatives
        then = np.array([one.tuned_on.get("roc_auc" if is_auc else "average_precision") for one in records], np.float64)
        now = raw.with_population(Population()).areas[0 if is_auc else 1].copy()  # a sample's, by its weights
        now[labels_with_biased_truth(dataset)] = np.nan  # rows picked by their score always rank worse
        sizes = np.array(
            [[one.tuned_on.get(key) or 0 for key in ("tp", "fn", "fp", "tn")] for one in records], np.float64
        )
        middle = np.nan_to_num((then + now) / 2, nan=0.5)
        old = np.where(np.isnan(then), 0, auc_error(middle, sizes[:, :2].sum(axis=1), sizes[:, 2:].sum(axis=1)))
        new = auc_error(middle, raw.ranking.positives.total, raw.ranking.negatives.total)
        error = np.hypot(old, new) * np.sqrt(_design_effects(decisions) * _of_a_samples_weights(raw))
        return cls(dataset.names, "ROC-AUC" if is_auc else "average precision", 0.5 * is_auc, then, now, error)

    def _beyond_chance(self, drop: Array, labels: Array) -> Array:
        """Of these labels, those that fell; one by one, or failing that all together."""
        if not len(labels):
            return labels
        drop, error = drop[labels], self.error[labels]
        fell = drop > _z(len(labels)) * error
        together = drop.sum() > _z(1) * np.linalg.norm(error)
        return np.asarray(labels[drop > 0 if together and not fell.any() else fell])

    def worse(self, suspects: Collection[str]) -> Array:
        """The `suspects`, or with none all labels, that rank worse beyond chance."""
        known = ~np.isnan(self.then + self.now) & [not suspects or name in suspects for name in self.names]
        return self._beyond_chance(self.then - self.now, np.flatnonzero(known))

    def collapsed(self) -> Array:
        """The labels that have lost most of their lead over chance."""
        if np.isnan(self.then).all():
            return self._at_chance_now()
        known = np.flatnonzero((self.then > self.chance) & ~np.isnan(self.now))
        drop, lead, error = (self.then - self.now)[known], self.then[known] - self.chance, self.error[known]
        lost = drop > (1 - COLLAPSED) * lead
        if drop.sum() > max((1 - COLLAPSED) * lead.sum(), _z(1) * np.linalg.norm(error)):
            return np.asarray(known[lost])
        return np.asarray(known[lost & (drop > _z(len(known)) * error)])

    def _at_chance_now(self) -> Array:
        """With no record of how it ranked, only a model that as a whole is plainly of no use has collapsed."""
        known = np.flatnonzero(~np.isnan(self.now))
        if not len(known) or not self.chance:
            return known[:0]
        margin = _z(1) * np.linalg.norm(self.error[known]) / len(known)
        return known if self.now[known].mean() + margin < USEFUL_AUC else known[:0]

    def then_and_now(self, labels: Array | None = None) -> str:
        """Empty where nothing can be compared."""
        labels = np.flatnonzero(~np.isnan(self.then + self.now)) if labels is None else labels
        if not len(labels):
            return ""
        then, now = self.then[labels].mean(), self.now[labels].mean()
        return f"{self.title} {now:.3f}" if np.isnan(then) else f"{self.title} {then:.3f} when tuned, {now:.3f} now"


def _of_a_samples_weights(raw: Dataset) -> Array:
    """Kish's design effect among each label's positives; 1 unless the rows are a sample."""
    weights, effects = raw.with_population(Population()).weights, np.ones(len(raw.names))
    if weights is not None:
        for label in range(len(raw.names)):
            cells = raw.cells(label)
            own = weights[cells.rows[cells.truth == 1]]
            effects[label] = max(float(ratio(len(own) * (own**2).sum(), own.sum() ** 2)), 1.0)
    return effects


def _design_effects(decisions: Decisions) -> Array:
    """How many grouped rows are worth one independent row, judged by the positives, whom an area's error hangs on."""
    dataset = decisions.dataset
    if dataset.group_of_row is None:
        return np.ones(len(dataset.names))
    effects = []
    for label in range(len(dataset.names)):
        cells = dataset.cells(label)
        sizes = np.bincount(dataset.group_of_row[cells.rows[cells.truth == 1]])
        effects.append(max(float(ratio((sizes**2).sum(), sizes.sum())), 1.0))
    return np.array(effects)
