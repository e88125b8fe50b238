"""Decides whether labels, thresholds and corrections keep their meaning when files are read with other options."""

import numpy as np

from cutline.arrays import Array
from cutline.data.corrections import Corrections, corrections_in, uncorrected
from cutline.data.dataset import Dataset
from cutline.data.dense import of_the_other_class
from cutline.rule.names import order_of_same_labels, positions_of
from cutline.rule.spec import BinaryHead, ScoreSpec

# A reading option changes whole columns, so a few rows and labels are enough to notice it.
COMPARED_ROWS, COMPARED_LABELS = 200, 200
ROUNDING = 1e-4  # saved log-probabilities may differ from their own softmax by this share


def old_indices_of(old: Dataset, new: Dataset) -> Array:
    """For each label of `new`, return its index in `old`, or -1 if it is not there.

    Labels are matched by name. If there are equally many labels but their names differ, they are matched by position.
    """
    if len(old.names) == len(new.names) and order_of_same_labels(new.names, old.names) is None:
        return np.arange(len(new.names))
    return np.array(positions_of(new.names, old.names))


def thresholds_mean_the_same(old: Dataset, new: Dataset, old_indices: Array) -> bool:
    """Return whether a threshold that was chosen on `old` makes the same decisions on `new`.

    It does if it is compared with the same scores, in the same way, and flags the same class. `old_indices` comes from
    `old_indices_of`.
    """
    return (
        bool((old_indices >= 0).any())
        and old.default == new.default
        and _way_of_deciding(old.spec) == _way_of_deciding(new.spec)
        and _has_the_same_positive_class(old.spec.head, new.spec.head)
        and _has_the_same_scores(old, new, old_indices)
    )


def corrections_on(old: Dataset, new: Dataset) -> Corrections | None:
    """Return the corrections of `old` as cells of `new`, or None if they do not apply there.

    They apply if the files give the corrected labels the same truth in both, row by row. `new` may have more rows at
    its end, other label names, or the other positive class.
    """
    if (
        not new.has_score_matrix
        or old.task != new.task
        or new.rows < old.rows
        or old.reading.sheet != new.reading.sheet
    ):
        return None
    cells, old_indices = corrections_in(old), old_indices_of(old, new)
    new_indices = np.full(len(old.names), -1)
    new_indices[old_indices[old_indices >= 0]] = np.flatnonzero(old_indices >= 0)
    is_turned = not _has_the_same_positive_class(old.spec.head, new.spec.head)

    def in_new_terms(truth: Array) -> Array:
        return of_the_other_class(truth) if is_turned else truth

    old_file, new_file = uncorrected(old.unweighted), uncorrected(new.unweighted)
    for label in np.unique(cells.labels).tolist():
        truth = in_new_terms(old_file.scored_cells(label).truth)
        if new_indices[label] < 0 or (truth != new_file.scored_cells(new_indices[label]).truth[: old.rows]).any():
            return None
    return Corrections(cells.rows, new_indices[cells.labels], in_new_terms(cells.truth))


def _way_of_deciding(spec: ScoreSpec) -> tuple[bool, ...]:
    return spec.classes_compete, spec.scores_spans, spec.lower_is_positive, spec.units == "raw"


def _has_the_same_positive_class(old: BinaryHead | None, new: BinaryHead | None) -> bool:
    """Compare two positive classes by name, or by position if the classes were renamed."""
    if old is None or new is None:
        return True
    if old.positive_class in new.classes:
        return old.positive_class == new.positive_class
    return old.positive == new.positive


def _has_the_same_scores(old: Dataset, new: Dataset, old_indices: Array) -> bool:
    """Return whether the labels have the same scores in both datasets, in the units of thresholds.

    Where the rows cannot be compared one by one, the same kind of score from the same columns counts as the same.
    """
    has_the_same_rows = (old.rows, old.reading.sheet) == (new.rows, new.reading.sheet)
    if not (has_the_same_rows and old.has_score_matrix and new.has_score_matrix):
        return (old.kind, old.reading.scores) == (new.kind, new.reading.scores)
    rows = np.arange(0, new.rows, max(1, new.rows // COMPARED_ROWS))
    known = np.flatnonzero(old_indices >= 0)
    moved_first = sorted(known.tolist(), key=lambda label: old_indices[label] == label)

    def scores(data: Dataset, label: int) -> Array:
        return data.scale.thresholds(data.scores_of_rows(label, rows))

    return all(
        np.allclose(scores(old, old_indices[label]), scores(new, label), rtol=ROUNDING)
        for label in moved_first[:COMPARED_LABELS]
    )
