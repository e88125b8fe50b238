"""Findings that do not depend on the thresholds, such as signs of a broken file. They are cached for each dataset.

To add one, write a function that takes the `Dataset` and yields a `Finding`, and list it in `CHECKS`.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.caching import cached_per_object
from cutline.data.dataset import Dataset
from cutline.data.dense import MatrixDataset
from cutline.data.scores import BY_RANGE, ENOUGH_SCORES, SparseScores
from cutline.data.truncation import truncation_findings
from cutline.finding import Finding
from cutline.messages import Message, Option
from cutline.phrases import counted, listing, quoted
from cutline.reading.proposal import SUM_TOLERANCE
from cutline.rule.names import name_key
from cutline.stats.areas import mean_auc

FEW_POSITIVES = 10
BEST_USUAL_ERROR = 0.02  # even a very good model gets about this share of a label's positives wrong
BY_CHANCE = 1e-3  # a sign of leakage counts if healthy data would show it less often than this
RARE_SHARE = 0.01  # fewer rows with several true labels may be mistakes in the truth


def names_of(dataset: Dataset, labels: Array) -> tuple[str, ...]:
    """Return the names of the labels at these positions."""
    return tuple(dataset.names[label] for label in labels)


def same_goes_for(names: tuple[str, ...]) -> str:
    """Return " The same goes for ...", listing all `names` but the first, to append to a message about the first.

    The result is empty if there is only one name.
    """
    return f" The same goes for {listing(names[1:], 4)}." if len(names) > 1 else ""


def auc_error(auc: Any, positives: Any, negatives: Any) -> Array:
    """Return the standard error of a ROC-AUC, given the sizes of the two classes (Hanley and McNeil 1982)."""
    positives, negatives = np.maximum(positives, 1.0), np.maximum(negatives, 1.0)
    shared_negative = (positives - 1) * (auc / (2 - auc) - auc**2)
    shared_positive = (negatives - 1) * (2 * auc**2 / (1 + auc) - auc**2)
    variance = np.maximum(auc * (1 - auc) + (shared_negative + shared_positive), 0) / (positives * negatives)
    return np.asarray(np.sqrt(variance))


def class_sizes(dataset: Dataset) -> tuple[Array, Array]:
    """Return each label's number of positives, and each label's number of negatives."""
    return dataset.ranking.positives.total, dataset.ranking.negatives.total


def possible_leakage(dataset: Dataset) -> Iterator[Finding]:
    """Report labels whose scores separate the classes almost perfectly, unless the task is simply easy.

    The other labels show how easy it is. If they are nearly perfect too, a label may make no mistake by chance. If
    there are no others, the finding is grave only for no mistake at all on many rows.
    """
    (auc, average_precision), (positives, negatives) = dataset.areas, class_sizes(dataset)
    cases, looks_perfect = np.minimum(positives, negatives), (auc >= 0.9999) & (average_precision >= 0.999)
    is_suspect, others = looks_perfect & (cases >= 50), ~looks_perfect & (cases >= FEW_POSITIVES)
    if others.any():
        error = np.median(1 - average_precision[others]) / 2  # halved, because some labels are easier than others
        is_suspect &= (1 - error) ** cases < BY_CHANCE
        is_grave = True
    else:
        is_grave = (1 - BEST_USUAL_ERROR) ** cases[is_suspect & (auc > 1 - 1e-9)].sum() < BY_CHANCE
    if len(labels := np.flatnonzero(is_suspect)):
        first, names = labels[0], names_of(dataset, labels)
        message = (
            f"{quoted(names[0])} is separated almost perfectly (ROC-AUC {auc[first]:.4f} on {positives[first]:,} "
            f"positives), which is rare on real data.{same_goes_for(names)} Check that these rows were not trained on, "
            "and that no input of the model reveals the answer."
        )
        summary = "Almost perfect scores, which may be a leak"
        yield Finding("possible-leakage", message, names, "grave" if is_grave else "warning", summary)


def _sample_auc(positives: Array, negatives: Array) -> float:
    """Return the ROC-AUC, given the scores of some positives and of some negatives."""
    ordered = np.sort(negatives)
    ranks = ordered.searchsorted(positives) + ordered.searchsorted(positives, side="right")
    return float(ranks.mean() / (2 * len(ordered)))


class _BetterColumn(NamedTuple):
    column: int
    auc: float


def _better_column(dataset: MatrixDataset, label: int) -> _BetterColumn | None:
    """Return the column of scores that seems to belong to `label` but is under another label's name, or None.

    The column must predict the truth of `label` clearly better than the scores of `label` do, and also better than it
    predicts the truth of the label that it is named for. For speed, only a sample of rows is used.
    """
    auc, sizes = dataset.areas[0], class_sizes(dataset)
    rows_by_class = [np.flatnonzero(dataset.truth[label, :500_000] == truth) for truth in (1, 0)]
    if min(map(len, rows_by_class)) < FEW_POSITIVES:
        rows_by_class = [np.flatnonzero(dataset.truth[label] == truth) for truth in (1, 0)]
    positives, negatives = (dataset.scores[:, _evenly_spaced(rows, 200)] for rows in rows_by_class)
    high_share = (positives > np.quantile(negatives, 0.8, axis=1, keepdims=True)).mean(axis=1)
    for column in np.argsort(-high_share)[:3]:
        found = _sample_auc(positives[column], negatives[column])
        at_least = found - 3 * float(auc_error(found, positives.shape[1], negatives.shape[1]))
        on_own_truth = auc[column] + auc_error(auc[column], *(size[column] for size in sizes))
        is_clearly_better = at_least > auc[label] + 0.05 and at_least > np.nan_to_num(on_own_truth, nan=1)
        if column != label and found > 0.7 and is_clearly_better:
            return _BetterColumn(int(column), found)
    return None


def _evenly_spaced(rows: Array, most: int) -> Array:
    step = (len(rows) + most - 1) // most
    return rows[::step]


def _predicts_better(dataset: MatrixDataset, column: int, label: int) -> bool:
    """Return whether the scores in `column` predict the truth of `label` clearly better than expected.

    Their ROC-AUC must exceed 0.6, and the ROC-AUC that each of the two labels has with its own scores.
    """
    positives, negatives = (
        dataset.scores[column, np.flatnonzero(dataset.truth[label] == truth)[:2000]] for truth in (1, 0)
    )
    if not len(positives) or not len(negatives):
        return False
    found = _sample_auc(positives, negatives)
    at_least = found - 2 * auc_error(found, len(positives), len(negatives))
    return bool(at_least > np.max(dataset.areas[0][[column, label]], initial=0.6))


def columns_misaligned(dataset: Dataset) -> Iterator[Finding]:
    """Report columns of scores that seem to be in a different order from the columns of truth.

    One misplaced column is not enough evidence, because a weak label may really be predicted better by a related
    label's scores. The finding needs either two columns that are swapped with each other, or many misplaced columns.
    """
    if not isinstance(dataset, MatrixDataset) or len(dataset.names) < 2:
        return
    auc = dataset.areas[0]
    weak = np.flatnonzero((auc < 0.85) & (np.minimum(*class_sizes(dataset)) >= FEW_POSITIVES))
    suspects = weak[np.argsort(auc[weak])[:24]].tolist()
    better = {label: found for label in suspects if (found := _better_column(dataset, label))}
    swapped = [label for label, found in better.items() if _predicts_better(dataset, label, found.column)]
    columns = {found.column for found in better.values()}
    are_many_misplaced = len(columns) > max(1, len(suspects) / 3) and np.nanmedian(auc) < 0.7
    labels = sorted(better if are_many_misplaced else swapped, key=lambda label: auc[label] - better[label].auc)
    if labels:
        worst, names = better[labels[0]], names_of(dataset, np.array(labels))
        message = (
            f"The scores of {quoted(dataset.names[worst.column])} predict the truth of {quoted(names[0])} far better "
            f"than its own do (ROC-AUC about {worst.auc:.2f} against {auc[labels[0]]:.2f}).{same_goes_for(names)} "
            "Check that the scores and the truth have their columns in the same order."
        )
        yield Finding("columns-misaligned", message, names, severity="grave")


def inverted_scores(dataset: Dataset) -> Iterator[Finding]:
    """Report labels whose negatives score above their positives, by more than chance."""
    auc, chance_error = dataset.areas[0], auc_error(0.5, *class_sizes(dataset))
    labels = np.flatnonzero((auc < 0.4) & (auc < 0.5 - 3.5 * chance_error))
    if len(labels):
        names = names_of(dataset, labels)
        message = Message(
            f"{quoted(names[0])} scores its negatives above its positives (ROC-AUC {auc[labels[0]]:.2f})."
            f"{same_goes_for(names)} The scores may be those of the other class: check the column, or the positive "
            "class. If they are distances, set ",
            Option("lower_is_positive", True),
            ".",
        )
        yield Finding("inverted-scores", message, names, severity="grave")


def no_better_than_chance(dataset: Dataset) -> Iterator[Finding]:
    """Report scores that do not predict the truth at all, as when the rows of the scores or the truth were shuffled."""
    skill = mean_auc(dataset)
    if not skill.is_chance:
        return
    if dataset.reading.joined_by_position:
        cause = "The rows were joined by position: if either file was shuffled or sorted, give both an id."
    else:
        cause = "If scores and truth were joined by position after a shuffle, their rows do not match."
    message = (
        f"The scores predict this truth no better than chance (ROC-AUC {skill.auc:.2f}), so no threshold will help. "
        f"{cause} Check also that these are the right columns."
    )
    yield Finding("no-better-than-chance", message, severity="grave")


def wrong_kind(dataset: Dataset) -> Iterator[Finding]:
    """Report scores whose range is implausible for their kind, such as logits that are never negative."""
    if not dataset.has_independent_scores or dataset.rows < 30:
        return
    low, high = dataset.curve_ranking.score_range
    if dataset.kind == "probabilities" and 0.5 <= low < 0.55 and 0.6 < high <= 0.7325:
        message = Message(
            f"Every score lies between {low:.3f} and {high:.3f}, which is the range of a sigmoid of a probability. "
            "The sigmoid was probably applied twice: save the logits instead. The curves are still right, but 0.5 "
            "flags everything."
        )
        yield Finding("sigmoid-twice", message, severity="grave")
    elif dataset.kind == "logits" and low >= 0 and high > 0:
        message = Message(
            f"The scores are read as logits, yet none is negative (they run from {low:.3g} to {high:.3g}), so 0.5 "
            "flags nearly everything. If they are not logits, set ",
            Option("scores_are", "probabilities" if high <= 1 else "raw"),
            ".",
        )
        yield Finding("scores-not-logits", message, severity="grave")
    elif dataset.kind == "logits" and "kind" in dataset.spec.guessed and -1 <= low < high <= 1:
        message = Message(
            f"The scores are read as logits, though they only run from {low:.3g} to {high:.3g}. If they are cosines, "
            "set ",
            Option("scores_are", "raw"),
            ", so that thresholds are in their own units.",
        )
        yield Finding("scores-not-logits", message, severity="warning")


def softmax_on_multilabel(dataset: Dataset) -> Iterator[Finding]:
    """Report probabilities that sum to 1 in every row, although rows can have several true labels."""
    if not isinstance(dataset, MatrixDataset) or isinstance(dataset.given, SparseScores) or not dataset.has_label_sets:
        return
    if dataset.kind not in ("probabilities", "logprobs") or dataset.scores.size < ENOUGH_SCORES:
        return
    rows = _evenly_spaced(np.arange(dataset.rows), 500)
    sums = dataset.scale.thresholds(dataset.scores[:, rows]).sum(axis=0)
    if (abs(sums - 1) > SUM_TOLERANCE).any():
        return
    several = np.count_nonzero((dataset.truth == 1).sum(axis=0) > 1)
    if several > RARE_SHARE * dataset.rows:
        message = (
            "Each row's probabilities sum to 1, as after a softmax, but there are several true labels in "
            f"{several:,} of {dataset.rows:,} rows. A softmax makes those labels compete, so at most one of them can "
            "pass 0.5. Save the logits, or apply a sigmoid to each of them. If the model was trained with a softmax, "
            "train it with a loss for each label, such as binary cross-entropy."
        )
        yield Finding("softmax-on-multilabel", message, severity="warning")


def _every_row_has_a_label(dataset: Dataset) -> bool:
    has_a_label = np.zeros(dataset.rows, bool)
    for label in range(len(dataset.names)):
        cells = dataset.cells(label)
        has_a_label[cells.rows[cells.truth == 1]] = True
    return bool(has_a_label.all())


def suggests_multiclass(dataset: Dataset) -> Iterator[Finding]:
    """Note multi-label data in which every row has exactly one true label."""
    if not dataset.has_rows or not dataset.has_label_sets or len(dataset.names) < 2:
        return
    if dataset.ranking.positives.total.sum() == dataset.rows and _every_row_has_a_label(dataset):
        message = Message(
            "Every row has exactly one true label. If the model ends in a softmax, set ",
            Option("task", "multiclass"),
            ".",
        )
        yield Finding("suggests-multiclass", message)


def few_positives(dataset: Dataset) -> Iterator[Finding]:
    """Note labels with too few positives for their metrics to be relied on."""
    positives = dataset.ranking.positives.total
    labels = np.flatnonzero(positives < FEW_POSITIVES)
    if len(labels):
        names = names_of(dataset, labels[np.argsort(positives[labels], kind="stable")])
        message = (
            f"Too few positives to judge {counted(len(names), 'label')} (under {FEW_POSITIVES}): {listing(names, 4)}. "
            "One row can move their metrics by 0.1 or more. Label more rows before you rely on them."
        )
        yield Finding("few-positives", message, names)


def missing_scores(dataset: Dataset) -> Iterator[Finding]:
    """Report spans that have no scores."""
    if dataset.kind is None:
        message = (
            "These predictions have no scores, so there are counts but no thresholds. Save a score with each span."
        )
        yield Finding("no-scores", message)


def similar_names(dataset: Dataset) -> Iterator[Finding]:
    """Warn of two labels that are probably different spellings of the same one.

    Only data whose labels are collected from the values in the file (`open_labels`) is checked.
    """
    spellings: dict[str, list[str]] = {}
    for name in dataset.names if dataset.open_labels else ():
        spellings.setdefault(name_key(name), []).append(name)
    if alike := next((names for names in spellings.values() if len(names) > 1), None):
        message = f"{listing(alike)} count as different labels. If they are one, spell it one way in the file."
        yield Finding("similar-names", message, tuple(alike), severity="warning")


def summary_precision(dataset: Dataset) -> Iterator[Finding]:
    """Note how exact the results are when they come from a summary."""
    if dataset.area_errors is not None:
        auc, average_precision = np.nan_to_num(dataset.area_errors).max(axis=1)
        message = (
            "This is a summary: thresholds move to the nearest bin edge, where counts are exact. "
            f"ROC-AUC is within {auc:.2g} of its exact value, and average precision within {average_precision:.2g}."
        )
        yield Finding("summary", message)


CHECKS = (
    columns_misaligned,
    inverted_scores,
    no_better_than_chance,
    wrong_kind,
    softmax_on_multilabel,
    possible_leakage,
    similar_names,
    suggests_multiclass,
    few_positives,
    missing_scores,
    truncation_findings,
    summary_precision,
)


@cached_per_object
def file_findings(dataset: Dataset) -> list[Finding]:
    """Return the notes from reading the file, and what every check in `CHECKS` finds. Pass an unweighted dataset."""
    # A guess from the range of the scores no longer matters once a thresholds file has said what kind they are.
    is_kind_settled = dataset.has_rows and dataset.kind in ("logits", "probabilities")
    notes = [note for note in dataset.notes if not (note.code == BY_RANGE and is_kind_settled)]
    return [*notes, *(finding for check in CHECKS for finding in check(dataset))]
