"""Findings that depend on the current thresholds. Each names its worst label first, and lists the others.

To add one, write a function that takes `LabelCounts` and yields a `Finding`, and list it in `CHECKS`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.caching import cached_per_object
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.data.truncation import thresholds_below_saved_scores
from cutline.diagnosis.file_findings import FEW_POSITIVES, names_of, same_goes_for
from cutline.diagnosis.goal_results import GoalResults
from cutline.diagnosis.verdicts import best_f1
from cutline.finding import Finding
from cutline.measures.counts import Counts, ratio
from cutline.measures.metrics import ACCURACY
from cutline.phrases import counted, quoted, threshold_text
from cutline.stats.missing_truth import labels_with_biased_truth


class LabelCounts(NamedTuple):
    """The input of each check in this module.

    Attributes:
        dataset, counts: The data and each label's counts. They are unweighted, so that a message can quote whole rows.
        has_a_useful_f1: A mask of the labels for which advice about F1 makes sense. It leaves out a label with few
            positives, with a goal other than F1, or whose scores influenced which rows were given a truth.
        is_unmet: A mask of the labels whose goal tuning could not meet.
    """

    dataset: Dataset
    counts: Counts
    has_a_useful_f1: Array
    is_unmet: Array

    def most_positives_first(self, mask: Array) -> Array:
        """Return the labels where `mask` is true, starting with the one that has the most positives."""
        (labels,) = mask.nonzero()
        return labels[np.argsort(-self.counts.support[labels], kind="stable")] if len(labels) else labels


def accuracy_paradox(labels: LabelCounts) -> Iterator[Finding]:
    """Warn of labels whose accuracy is high only because their positives are rare."""
    dataset, counts = labels.dataset, labels.counts
    if not dataset.has_negatives:
        return
    hardly_better = counts.tp - counts.fp < 0.2 * counts.support  # under 20% fewer errors than flagging nothing
    misleads = (ACCURACY.of(counts) >= 0.9) & hardly_better & (counts.f1 < 0.5)
    found = labels.most_positives_first(misleads & labels.has_a_useful_f1)
    if len(found):
        worst, names = counts[found[0]], names_of(dataset, found)
        wrong_flags = f", and {worst.fp:,} of its {worst.flagged:,} flags are wrong" if worst.fp else ""
        message = (
            f"{quoted(names[0])} is {ACCURACY.of(worst):.1%} accurate, but always saying no scores "
            f"{ratio(worst.negatives, worst.total):.1%}: it misses {worst.fn:,} of {worst.support:,} positives"
            f"{wrong_flags}.{same_goes_for(names)} {_threshold_advice(dataset, found[0], float(worst.f1))}"
        )
        yield Finding("accuracy-paradox", message, names, "warning")


def _threshold_advice(dataset: Dataset, label: int, f1_now: float) -> str:
    """Return a sentence that recommends a threshold with a better F1, or says that no threshold would help."""
    best, threshold = _best_threshold(dataset, label)
    name = quoted(dataset.names[label])
    if best < f1_now + 0.05:
        return f"No threshold can save {name} (its best F1 on these rows is {best:.2f}): the model must improve."
    caveat = "" if best >= 0.5 else ", which is still poor"
    return (
        f"Tune {name}: a threshold of {threshold} lifts its F1 from {f1_now:.2f} to {best:.2f} on these rows{caveat}."
    )


@cached_per_object
def _best_threshold(dataset: Dataset, label: int) -> tuple[float, str]:
    """Return the label's best F1 on these rows, and the threshold that gives it, formatted as text."""
    best, cut = best_f1(dataset, label)
    return best, threshold_text(float(dataset.scale.stated(cut)))


def never_flagged(labels: LabelCounts) -> Iterator[Finding]:
    """Warn of labels that have positives but no flags. Skip those with an unmet goal, which is reported elsewhere."""
    dataset, counts = labels.dataset, labels.counts
    found = labels.most_positives_first((counts.flagged == 0) & (counts.support > 0) & ~labels.is_unmet)
    if len(found):
        worst, names = found[0], names_of(dataset, found)
        if dataset.kind and len(dataset.ranking[worst].positives.values):
            advice = "Lower the threshold, or tune it."
        else:
            advice = "No threshold helps: check that the model knows this label."
        positives = counted(counts.support[worst], "positive")
        message = f"{quoted(names[0])} is never flagged, though it has {positives}.{same_goes_for(names)} {advice}"
        yield Finding("never-flagged", message, names, "warning")


def optimistic_roc_auc(labels: LabelCounts) -> Iterator[Finding]:
    """Warn of rare labels whose ROC-AUC looks good while their average precision is poor."""
    dataset, counts = labels.dataset, labels.counts
    (auc, average_precision), prevalence = dataset.areas, ratio(counts.support, counts.total)
    misleads = (auc >= 0.8) & (prevalence <= 0.05) & (average_precision < 0.5)
    found = np.flatnonzero(misleads & labels.has_a_useful_f1)
    if len(found):
        found = found[np.argsort(average_precision[found] - auc[found], kind="stable")]
        worst, names = found[0], names_of(dataset, found)
        message = (
            f"{quoted(names[0])} has a ROC-AUC of {auc[worst]:.2f}, but an average precision of "
            f"{average_precision[worst]:.2f} and an F1 of {counts.f1[worst]:.2f}. Only {prevalence[worst]:.1%} of rows "
            "are positive, so even a small false-positive rate gives more wrong flags than right ones. Trust the "
            f"precision-recall curve.{same_goes_for(names)}"
        )
        yield Finding("auc-flatters", message, names, "warning")


CHECKS = (accuracy_paradox, never_flagged, optimistic_roc_auc)


def threshold_findings(decisions: Decisions, goals: GoalResults | None = None) -> list[Finding]:
    """Return what the checks in `CHECKS` find, and any threshold that lies where no scores were saved."""
    dataset, counts = decisions.dataset, decisions.unweighted.counts
    has_a_useful_f1, is_unmet = counts.support >= FEW_POSITIVES, np.zeros(len(dataset.names), bool)
    has_a_useful_f1[labels_with_biased_truth(dataset)] = False
    if goals is not None:
        has_a_useful_f1 &= ~goals.is_not_f1
        is_unmet[list(goals.unmet)] = True
    labels = LabelCounts(dataset.unweighted, counts, has_a_useful_f1, is_unmet)
    return [*(finding for check in CHECKS for finding in check(labels)), *thresholds_below_saved_scores(decisions)]
