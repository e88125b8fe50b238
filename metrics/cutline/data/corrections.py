"""Corrections of the true labels. They give a new dataset, which remembers the truth that they replaced."""

from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.dense import MatrixDataset, MulticlassDataset
from cutline.data.sparse_matrix import Sparse
from cutline.data.truth import UNKNOWN_TRUTH, with_unknown_counted
from cutline.errors import InputError
from cutline.phrases import counted, listing, quoted

# For each corrected dataset, the one that it was made from, whose scores are already sorted.
_uncorrected: WeakKeyDictionary[Dataset, Dataset] = WeakKeyDictionary()


class Corrections(NamedTuple):
    """Parallel vectors of some cells, and of the truth that each should have: 1, 0, or -1 for unknown."""

    rows: Array
    labels: Array
    truth: Array

    @classmethod
    def of(cls, rows: object = (), labels: object = (), truth: object = ()) -> "Corrections":
        return cls(np.array(rows, np.int64), np.array(labels, np.int64), np.array(truth, np.int8))

    def where(self, picked: Array) -> "Corrections":
        """Return those that a mask or a vector of positions picks."""
        return Corrections(*(part[picked] for part in self))

    def followed_by(self, later: "Corrections") -> "Corrections":
        return Corrections(*map(np.concatenate, zip(self, later, strict=True)))

    def same_as(self, other: "Corrections") -> bool:
        return all(map(np.array_equal, self, other))


NO_CORRECTIONS = Corrections.of()


def correctable(dataset: Dataset) -> MatrixDataset:
    """Return `dataset`, or refuse it if its truth cannot be corrected."""
    dataset.need_rows("Correcting a label")
    if not isinstance(dataset, MatrixDataset):
        raise InputError("entities cannot be corrected in cutline. Correct them in the file, and open it again.")
    if not dataset.has_truth:
        raise InputError("these scores have no true labels, so there is nothing to correct.")
    return dataset


def is_corrected(dataset: Dataset) -> bool:
    return len(replaced_truth(dataset).rows) > 0


def replaced_truth(dataset: Dataset) -> Corrections:
    """Return the cells that were corrected, each with the truth that the user's file gives it."""
    replaced = dataset.replaced_truth if isinstance(dataset, MatrixDataset) else None
    return NO_CORRECTIONS if replaced is None else Corrections(replaced.places, replaced.lines, replaced.values)


def corrections_in(dataset: Dataset) -> Corrections:
    """Return the cells that were corrected, each with its truth now."""
    cells = replaced_truth(dataset)
    return cells._replace(truth=truth_at(dataset, cells)) if len(cells.rows) else cells


def as_listed(dataset: Dataset) -> Corrections:
    """Return the corrections as people count them, in the order of the rows.

    A multi-class row has one, though several of its cells change: its new class, or else the class that it lost.
    """
    cells = corrections_in(dataset)
    if dataset.has_exclusive_labels:
        has_a_class = np.isin(cells.rows, cells.rows[cells.truth == 1])
        cells = cells.where(np.where(has_a_class, cells.truth == 1, replaced_truth(dataset).truth == 1))
    return cells.where(np.lexsort((cells.labels, cells.rows)))


def number_corrected(dataset: Dataset) -> int:
    return len(as_listed(dataset).rows)


def corrections_in_words(dataset: Dataset) -> str:
    return counted(number_corrected(dataset), "correction")


def truth_at(dataset: Dataset, cells: Corrections) -> Array:
    return np.asarray(correctable(dataset).truth[cells.labels, cells.rows])


def uncorrected(dataset: Dataset) -> Dataset:
    """Return `dataset` with the truth of the user's file. It keeps its population."""
    if not is_corrected(dataset):
        return dataset
    if dataset not in _uncorrected:
        if dataset.unweighted is dataset:
            _uncorrected[dataset] = _overwritten(correctable(dataset), replaced_truth(dataset), None)
        else:
            _uncorrected[dataset] = uncorrected(dataset.unweighted).with_population(dataset.population)
    return _uncorrected[dataset]


def with_only(dataset: Dataset, corrections: Corrections) -> Dataset:
    """Return `dataset` with exactly these cells corrected, in place of any earlier corrections.

    Of several values for one cell, the last counts. Nothing is validated: the user's input goes through `corrected`.
    """
    if not len(corrections.rows):
        return uncorrected(dataset)
    from_file = correctable(uncorrected(dataset.unweighted))
    shape = (len(dataset.names), dataset.rows)
    latest = Sparse.of(shape, corrections.labels[::-1], corrections.rows[::-1], corrections.truth[::-1])
    cells = Corrections(latest.places, latest.lines, latest.values)
    cells = cells.where(truth_at(from_file, cells) != cells.truth)
    if cells.same_as(corrections_in(dataset)):
        return dataset
    if not len(cells.rows):
        return uncorrected(dataset)
    result = _overwritten(from_file, cells, Sparse(shape, cells.labels, cells.rows, truth_at(from_file, cells), 0))
    _uncorrected[result] = from_file
    return result.with_population(dataset.population)


def _overwritten(dataset: MatrixDataset, cells: Corrections, replaced: Sparse | None) -> MatrixDataset:
    """Return an unweighted `dataset` with a copy of its truth, in which `cells` are set."""
    old: Sparse | Array = dataset.truth
    if isinstance(old, Sparse):
        saved = cells.followed_by(Corrections(old.places, old.lines, old.values))
        truth: Sparse | Array = Sparse.of(old.shape, saved.labels, saved.rows, saved.truth, old.fill)
    else:
        truth = written = old.copy()
        written[cells.labels, cells.rows] = cells.truth
    result = replace(dataset, truth=truth, replaced_truth=replaced)  # type: ignore[arg-type]
    if (truth_at(dataset, cells) < 0).any() and any(note.code == UNKNOWN_TRUTH for note in dataset.notes):
        known = result.ranking.positives.total + result.ranking.negatives.total
        result = replace(result, notes=with_unknown_counted(dataset.notes, dataset.spec, dataset.rows, known))
    return result


def corrected(dataset: Dataset, corrections: Corrections) -> Dataset:
    """Return `dataset` with more corrections, after those that it has. Refuse corrections that contradict each other.

    For multi-class data, a truth of 1 makes the label the row's only class.
    """
    dataset = correctable(dataset)
    keys = corrections.rows * len(dataset.names) + corrections.labels
    if len(both := np.intersect1d(keys[corrections.truth == 1], keys[corrections.truth == 0])):
        row, label = divmod(int(both[0]), len(dataset.names))
        raise InputError(f"row {row} has {quoted(dataset.names[label])} as both 1 and 0. Keep one of these lines.")
    if isinstance(dataset, MulticlassDataset):
        corrections = _with_one_class_a_row(dataset, corrections)
    return with_only(dataset, corrections_in(dataset).followed_by(corrections))


def taken_back(dataset: Dataset, row: int, label: int) -> Dataset:
    """Return `dataset` without the correction of one cell or, for multi-class data, without those of its row."""
    cells = corrections_in(dataset)
    return with_only(dataset, cells.where((cells.rows != row) | ((cells.labels != label) & dataset.has_label_sets)))


def may_have_no_class(dataset: MulticlassDataset) -> bool:
    """Return whether a row may belong to none of the classes, as some do in data with out-of-scope rows."""
    from_file = uncorrected(dataset.unweighted)
    assert isinstance(from_file, MulticlassDataset)
    return dataset.reading.options.out_of_scope is not None or bool((from_file.classes == len(dataset.names)).any())


def _with_one_class_a_row(dataset: MulticlassDataset, given: Corrections) -> Corrections:
    """Add the cells that must become 0 when rows get a new class. Refuse a row with two classes, or with none."""
    count = len(dataset.names)
    yes, no = given.where(given.truth == 1), given.where(given.truth == 0)
    rows, classes = np.divmod(np.unique(yes.rows * count + yes.labels), count)
    if len(twice := rows[1:][np.diff(rows) == 0]):
        names = listing(dataset.names[label] for label in classes[rows == twice[0]])
        raise InputError(f"row {twice[0]} is given the classes {names}, but it can have only one. Keep one line.")
    no = no.where(~np.isin(no.rows, rows))
    was_unknown, loses_its_class = dataset.classes[no.rows] < 0, dataset.classes[no.rows] == no.labels
    if len(empty := no.rows[was_unknown if may_have_no_class(dataset) else was_unknown | loses_its_class]):
        raise InputError(f"row {empty[0]} would have no class. Add a line for it, with its right class and truth 1.")

    old = dataset.classes[rows]
    former = Corrections.of(rows, old, np.zeros(len(rows))).where((old >= 0) & (old < count))
    has_only_candidates = isinstance(dataset.truth, Sparse) and dataset.truth.fill < 0  # the others stay unknown
    unknown = rows[:0] if has_only_candidates else rows[old < 0]
    now_known = Corrections.of(unknown.repeat(count), np.tile(range(count), len(unknown)), [0] * (len(unknown) * count))
    return former.followed_by(now_known).followed_by(no.where(loses_its_class)).followed_by(yes)
