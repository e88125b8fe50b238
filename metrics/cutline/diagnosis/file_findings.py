"""Findings that no threshold changes. They are computed once for a file."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.caching import cached_per_object
from cutline.data.dataset import Dataset
from cutline.data.dense import MatrixDataset
from cutline.data.score_kinds import BY_RANGE
from cutline.finding import Finding
from cutline.phrases import counted, listing, quoted
from cutline.rule.names import name_key
from cutline.stats.areas import skill_of

FEW = 10


def named(dataset: Dataset, labels: Array) -> tuple[str, ...]:
    return tuple(dataset.names[at] for at in labels)


def also(names: tuple[str, ...]) -> str:
    return f" The same goes for {listing(names[1:], 4)}." if len(names) > 1 else ""


def auc_error(auc: Any, positives: Any, negatives: Any) -> Array:
    """The standard error of an AUC (Hanley and McNeil 1982)."""
    p, n = np.maximum(positives, 1.0), np.maximum(negatives, 1.0)
    ties = (p - 1) * (auc / (2 - auc) - auc**2) + (n - 1) * (2 * auc**2 / (1 + auc) - auc**2)
    return np.asarray(np.sqrt(np.maximum(auc * (1 - auc) + ties, 0) / (p * n)))


def _sizes(dataset: Dataset) -> tuple[Array, Array]:
    return dataset.ranking.positives.total, dataset.ranking.negatives.total


def possible_leakage(dataset: Dataset) -> Iterator[Finding]:
    (auc, precision), (positives, negatives) = dataset.areas, _sizes(dataset)
    labels = np.flatnonzero((auc >= 0.9999) & (precision >= 0.999) & (np.minimum(positives, negatives) >= 50))
    if len(labels):
        first, names = labels[0], named(dataset, labels)
        message = (
            f"{quoted(names[0])} is separated almost perfectly (ROC-AUC {auc[first]:.4f} on {positives[first]:,} "
            f"positives), which is rare on honest data.{also(names)} Check that these rows were not trained on, and "
            "that no input gives the answer away."
        )
        yield Finding("possible-leakage", message, names, severity="grave")


def _sample_auc(positives: Array, negatives: Array) -> float:
    ordered = np.sort(negatives)
    ranks = ordered.searchsorted(positives) + ordered.searchsorted(positives, side="right")
    return float(ranks.mean() / (2 * len(ordered)))


def _better_column(dataset: MatrixDataset, label: int) -> tuple[int, float] | None:
    """On a sample: another column that predicts this truth better than its own does, and better than its own truth."""
    auc, sizes = dataset.areas[0], _sizes(dataset)
    rows = [np.flatnonzero(dataset.truth[label, :500_000] == side) for side in (1, 0)]
    if min(map(len, rows)) < FEW:
        rows = [np.flatnonzero(dataset.truth[label] == side) for side in (1, 0)]
    true, false = (dataset.scores[:, side[:: -(-len(side) // 200)]] for side in rows)
    above = (true > np.quantile(false, 0.8, axis=1, keepdims=True)).mean(axis=1)
    for other in np.argsort(-above)[:3]:
        found = _sample_auc(true[other], false[other])
        sure = found - 3 * float(auc_error(found, true.shape[1], false.shape[1]))
        at_home = auc[other] + auc_error(auc[other], *(side[other] for side in sizes))
        if other != label and found > 0.7 and sure > auc[label] + 0.05 and sure > np.nan_to_num(at_home, nan=1):
            return int(other), found
    return None


def _predicts_better(dataset: MatrixDataset, column: int, label: int) -> bool:
    """Whether `column` predicts the truth of `label` clearly better than it does its own."""
    true, false = (dataset.scores[column, np.flatnonzero(dataset.truth[label] == side)[:2000]] for side in (1, 0))
    if not len(true) or not len(false):
        return False
    found = _sample_auc(true, false)
    return bool(
        found - 2 * auc_error(found, len(true), len(false)) > np.max(dataset.areas[0][[column, label]], initial=0.6)
    )


def columns_misaligned(dataset: Dataset) -> Iterator[Finding]:
    """One weak label may well be predicted better by a related label's column. Misplaced columns come in numbers."""
    if not isinstance(dataset, MatrixDataset) or len(dataset.names) < 2:
        return
    auc = dataset.areas[0]
    weak = np.flatnonzero((auc < 0.85) & (np.minimum(*_sizes(dataset)) >= FEW))
    suspects = weak[np.argsort(auc[weak])[:24]].tolist()
    better = {label: best for label in suspects if (best := _better_column(dataset, label))}
    swapped = [label for label, (other, _) in better.items() if _predicts_better(dataset, label, other)]
    columns = {other for other, _ in better.values()}
    are_most_misplaced = len(columns) > max(1, len(suspects) / 3) and np.nanmedian(auc) < 0.7
    labels = sorted(better if are_most_misplaced else swapped, key=lambda label: auc[label] - better[label][1])
    if labels:
        (other, found), names = better[labels[0]], named(dataset, np.array(labels))
        message = (
            f"The scores of {quoted(dataset.names[other])} predict the truth of {quoted(names[0])} far better than its "
            f"own do (ROC-AUC about {found:.2f} against {auc[labels[0]]:.2f}).{also(names)} Check that the scores and "
            "the truth have their columns in the same order."
        )
        yield Finding("columns-misaligned", message, names, severity="grave")


def inverted_scores(dataset: Dataset) -> Iterator[Finding]:
    auc, (positives, negatives) = dataset.areas[0], _sizes(dataset)
    by_chance = auc_error(0.5, positives, negatives)
    labels = np.flatnonzero((auc < 0.4) & (auc < 0.5 - 3.5 * by_chance))
    if len(labels):
        names = named(dataset, labels)
        message = (
            f"{quoted(names[0])} scores its negatives above its positives (ROC-AUC {auc[labels[0]]:.2f}).{also(names)} "
            "The scores may be those of the other class: check the column, or the positive class. If they are "
            "distances, add --lower-is-positive."
        )
        yield Finding("inverted-scores", message, names, severity="grave")


def no_better_than_chance(dataset: Dataset) -> Iterator[Finding]:
    skill = skill_of(dataset)
    if not skill.is_chance:
        return
    suspect = (
        "The rows were joined by position: if either file was shuffled or sorted, give both an id."
        if str(dataset.reading.get("joined")).startswith("by position")
        else "If scores and truth were joined by position after a shuffle, their rows are out of step."
    )
    message = (
        f"The scores predict this truth no better than chance (ROC-AUC {skill.auc:.2f}), so no threshold will help. "
        f"{suspect} Check also that these are the right columns."
    )
    yield Finding("no-better-than-chance", message, severity="grave")


def wrong_kind(dataset: Dataset) -> Iterator[Finding]:
    if dataset.task not in ("multilabel", "binary") or dataset.rows < 30:
        return
    low, high = dataset.curve_ranking.score_range
    if dataset.kind == "probabilities" and 0.5 <= low < 0.55 and 0.6 < high <= 0.7325:
        message = (
            f"Every score lies between {low:.3f} and {high:.3f}, which is where a sigmoid of a probability lands. "
            "It was probably applied twice: save the logits instead. The curves are unharmed, but 0.5 flags everything."
        )
        yield Finding("sigmoid-twice", message, severity="grave")
    elif dataset.kind == "logits" and low >= 0 and high > 0:
        remedy = "probabilities" if high <= 1 else "raw"
        message = (
            f"The scores are read as logits, yet none is negative (they run from {low:.3g} to {high:.3g}), so 0.5 "
            f"flags nearly everything. If they are not logits, add --scores-are {remedy}."
        )
        yield Finding("scores-not-logits", message, severity="grave")
    elif dataset.kind == "logits" and "kind" in dataset.spec.guessed and -1 <= low < high <= 1:
        message = (
            f"The scores are read as logits, though they keep within {low:.3g} to {high:.3g}. If they are cosines, add "
            "--scores-are raw, so that thresholds are in their own units."
        )
        yield Finding("scores-not-logits", message, severity="warning")


def _every_row_has_a_label(dataset: Dataset) -> bool:
    has_one = np.zeros(dataset.rows, bool)
    for label in range(len(dataset.names)):
        cells = dataset.cells(label)
        has_one[cells.rows[cells.truth == 1]] = True
    return bool(has_one.all())


def one_label_a_row(dataset: Dataset) -> Iterator[Finding]:
    if not dataset.has_rows or dataset.task != "multilabel" or len(dataset.names) < 2:
        return
    if _sizes(dataset)[0].sum() == dataset.rows and _every_row_has_a_label(dataset):
        message = "Every row has exactly one true label. If the model ends in a softmax, add --task multiclass."
        yield Finding("suggests-multiclass", message)


def few_positives(dataset: Dataset) -> Iterator[Finding]:
    positives = _sizes(dataset)[0]
    labels = np.flatnonzero(positives < FEW)
    if len(labels):
        names = named(dataset, labels[np.argsort(positives[labels], kind="stable")])
        message = (
            f"Too few positives to judge {counted(len(names), 'label')} (under {FEW}): {listing(names, 4)}. "
            "One row can move such a figure by a tenth or more; label more rows before relying on it."
        )
        yield Finding("few-positives", message, names)


def no_scores(dataset: Dataset) -> Iterator[Finding]:
    if dataset.kind is None:
        message = (
            "These predictions have no scores, so there are counts but no thresholds. Save a score with each span."
        )
        yield Finding("no-scores", message)
    elif dataset.task == "spans" and dataset.default and dataset.kind == "probabilities":
        low, _ = dataset.curve_ranking.score_range
        if low >= 0.4 and len(dataset.ranking.positives.values) > 100:
            message = f"No span scores under {low:.2f}. If lower ones were dropped, lower thresholds cannot be judged."
            yield Finding("truncated-scores", message, severity="warning")


def similar_names(dataset: Dataset) -> Iterator[Finding]:
    spellings: dict[str, list[str]] = {}
    for name in dataset.names if dataset.open_labels else ():
        spellings.setdefault(name_key(name), []).append(name)
    if alike := next((names for names in spellings.values() if len(names) > 1), None):
        message = f"{listing(alike)} count as different labels. If they are one, spell it one way in the file."
        yield Finding("similar-names", message, tuple(alike), severity="warning")


def summarized(dataset: Dataset) -> Iterator[Finding]:
    if dataset.area_errors is not None:
        auc, precision = np.nan_to_num(dataset.area_errors).max(axis=1)
        message = (
            "This is a summary: thresholds snap to the nearest bin edge, where counts are exact. "
            f"ROC-AUC is within {auc:.2g} of the rows' own, and average precision within {precision:.2g}."
        )
        yield Finding("summary", message)


CHECKS = (
    columns_misaligned,
    inverted_scores,
    no_better_than_chance,
    wrong_kind,
    possible_leakage,
    similar_names,
    one_label_a_row,
    few_positives,
    no_scores,
    summarized,
)


@cached_per_object
def file_findings(dataset: Dataset) -> list[Finding]:
    is_overruled = dataset.has_rows and dataset.kind in ("logits", "probabilities")  # by what a rule records
    notes = [note for note in dataset.notes if not (note.code == BY_RANGE and is_overruled)]
    return [*notes, *(finding for check in CHECKS for finding in check(dataset))]
