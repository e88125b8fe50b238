"""What the figures mean at the current thresholds: a few findings, grouped across labels, the gravest first."""

from collections.abc import Iterator

import numpy as np

from cutline.arrays import Array
from cutline.caching import cached_per_object
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.diagnosis.file_findings import FEW, also, file_findings, named
from cutline.diagnosis.goal_results import GoalResults
from cutline.diagnosis.verdicts import best_f1
from cutline.finding import Finding, most_severe_first
from cutline.measures.counts import Counts, ratio
from cutline.phrases import counted, quoted, threshold_text
from cutline.stats.missing_truth import labels_with_biased_truth, missing_truth_findings


@cached_per_object
def _best_threshold(dataset: Dataset, label: int) -> tuple[float, str]:
    best, cut = best_f1(dataset, label)
    return best, threshold_text(float(dataset.scale.stated(cut)))


def _what_a_threshold_can_do(dataset: Dataset, label: int, now: float) -> str:
    best, threshold = _best_threshold(dataset, label)
    name = quoted(dataset.names[label])
    if best < now + 0.05:
        return f"No threshold can save {name} (its best F1 on these rows is {best:.2f}): the model must improve."
    reach = "" if best >= 0.5 else ", which is still poor"
    return f"Tune {name}: a threshold of {threshold} lifts its F1 from {now:.2f} to {best:.2f} on these rows{reach}."


def accuracy_paradox(dataset: Dataset, counts: Counts, about_f1: Array) -> Iterator[Finding]:
    if not dataset.has_negatives:
        return
    accuracy, always_no = counts.accuracy, ratio(counts.negatives, counts.total)
    hardly_better = counts.tp - counts.fp < 0.2 * counts.support  # removes under a fifth of the errors of saying no
    labels = np.flatnonzero((accuracy >= 0.9) & hardly_better & (counts.f1 < 0.5) & (counts.support >= FEW) & about_f1)
    if len(labels):
        labels = labels[np.argsort(-counts.support[labels], kind="stable")]
        first, names = labels[0], named(dataset, labels)
        one = counts[first]
        wrong = f", and {one.fp:,} of its {one.flagged:,} flags are wrong" if one.fp else ""
        message = (
            f"{quoted(names[0])} is {accuracy[first]:.1%} accurate, but always saying no scores "
            f"{always_no[first]:.1%}: "
            f"it misses {one.fn:,} of {one.support:,} positives{wrong}.{also(names)} "
            f"{_what_a_threshold_can_do(dataset, first, float(one.f1))}"
        )
        yield Finding("accuracy-paradox", message, names, "warning")


def never_flagged(dataset: Dataset, counts: Counts, about_f1: Array) -> Iterator[Finding]:
    labels = np.flatnonzero((counts.flagged == 0) & (counts.support > 0))
    if len(labels):
        labels = labels[np.argsort(-counts.support[labels], kind="stable")]
        first, names = labels[0], named(dataset, labels)
        reachable = dataset.kind and len(dataset.ranking[first].positives.values)
        advice = (
            "Lower the threshold, or tune it." if reachable else "No threshold helps: check that the model knows it."
        )
        message = (
            f"{quoted(names[0])} is never flagged, though it has "
            f"{counted(counts.support[first], 'positive')}.{also(names)} {advice}"
        )
        yield Finding("never-flagged", message, names, "warning")


def auc_flatters(dataset: Dataset, counts: Counts, about_f1: Array) -> Iterator[Finding]:
    (auc, precision), share = dataset.areas, ratio(counts.support, counts.total)
    labels = np.flatnonzero((auc >= 0.8) & (share <= 0.05) & (counts.support >= FEW) & (precision < 0.5) & about_f1)
    if len(labels):
        labels = labels[np.argsort(precision[labels] - auc[labels], kind="stable")]
        first, names = labels[0], named(dataset, labels)
        message = (
            f"{quoted(names[0])} has a ROC-AUC of {auc[first]:.2f}, but an average precision of {precision[first]:.2f} "
            f"and an F1 of {counts.f1[first]:.2f}. Only {share[first]:.1%} of rows are positive, so a tiny "
            f"false-positive rate still swamps the hits: trust the precision-recall curve.{also(names)}"
        )
        yield Finding("auc-flatters", message, names, "warning")


CHECKS = (accuracy_paradox, never_flagged, auc_flatters)


def findings_at(decisions: Decisions, goals: GoalResults | None = None) -> list[Finding]:
    """They speak of the rows as they are, whomever those stand for. F1 is not held against another goal."""
    dataset, counts = decisions.dataset.unweighted, decisions.unweighted.counts
    about_f1 = np.ones(len(dataset.names), bool) if goals is None else ~goals.are_not_f1
    about_f1[labels_with_biased_truth(decisions.dataset)] = False
    at_these_cuts = (finding for check in CHECKS for finding in check(dataset, counts, about_f1))
    found = [*decisions.notes, *file_findings(dataset), *missing_truth_findings(decisions.dataset), *at_these_cuts]
    return most_severe_first([*found, *(goals.findings() if goals else ())])
