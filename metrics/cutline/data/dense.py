"""Datasets with a score for every row and label: multi-label, binary and multi-class."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from cutline.arrays import Array
from cutline.data.cells import Cells, Mistakes, RowCuts
from cutline.data.dataset import Dataset
from cutline.data.scores import Scores
from cutline.data.sparse_matrix import Sparse
from cutline.data.truth import TRUTH_WORDS
from cutline.errors import AmbiguityError
from cutline.finding import Finding
from cutline.measures.confusion import Confusion, ConfusionMasks, pair_counts
from cutline.measures.ranking import Ranking, rank_matrix
from cutline.rule.scale import exceeds
from cutline.rule.spec import ScoreSpec

CELLS_AT_ONCE = 2**23  # bounds the memory of a pass over all labels
CELLS_IN_CACHE = 2**20  # a mask of this many cells stays in the processor's cache
FEW_MOVED = 8  # if more labels' cuts changed, counting all rows again is faster than finding the changed rows
TURNED = Finding("scores-turned", "The score column is that of the negative class, so its complement was used.")


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class MatrixDataset(Dataset):
    """A multi-label or binary dataset.

    Attributes:
        given: The scores as the model gave them. The `scores` property has them in the form that cuts apply to.
        truth: Labels x rows of 1, 0, or -1 for unknown.
        replaced_truth: If the user corrected some cells, the truth that their file gives those (see `corrections.py`).
    """

    given: Scores
    truth: Array
    replaced_truth: Sparse | None = None

    has_score_matrix: ClassVar[bool] = True

    @classmethod
    def of(cls, given: Scores, truth: Array, **rest: Any) -> Self:
        """Pair scores with labels x rows of truth. `rest` sets the other fields of `Dataset`."""
        rest = {"columns": given.columns, "id_column": given.id_column, **rest}
        dataset = cls(spec=given.spec, scale=given.scale, rows=given.rows, given=given, truth=truth, **rest)
        return dataset._with_classes_noted()

    @property
    def scores(self) -> Array:
        """The ranked scores, which cuts are compared with, as labels x rows."""
        return self.given.ranked

    def kind_in_doubt(self, spec: ScoreSpec) -> AmbiguityError | None:
        return self.given.kind_in_doubt(spec)

    def _read_as(self, spec: ScoreSpec) -> Self:
        given, truth, replaced = self.given.read_as(spec), self.truth, self.replaced_truth
        if self.has_truth and spec.head and self.spec.head and spec.head.positive != self.spec.head.positive:
            truth = of_the_other_class(truth)
            replaced = replaced and replace(replaced, values=of_the_other_class(replaced.values))
        overruled = {"scores-not-logits"} if spec.kind != self.kind else set()  # guesses that no longer hold
        overruled |= {"lower-is-positive"} if spec.lower_is_positive != self.spec.lower_is_positive else set()
        notes = tuple(note for note in self.notes if note.code not in overruled)
        read = replace(self, spec=spec, scale=given.scale, given=given, truth=truth, replaced_truth=replaced)
        return replace(read, notes=notes)._with_classes_noted()

    def _with_classes_noted(self) -> Self:
        """Return a copy whose `reading` and `notes` describe the classes of a binary task."""
        head = self.spec.head
        if head is None:
            return self
        classes = tuple(filter(None, head.classes))
        reading = replace(self.reading, positive=head.positive_class, classes=classes, turned=head.turned)
        notes = tuple(note for note in self.notes if note != TURNED)
        return replace(self, reading=reading, notes=(*notes, TURNED) if head.turned else notes)

    def _fields_for_rows(self, rows: Array) -> dict[str, Any]:
        def take(by_label: Any) -> Any:
            return by_label.T.take_lines(rows).T if isinstance(by_label, Sparse) else by_label.take(rows, axis=1)

        return {
            "given": replace(self.given, values=take(self.given.values), columns={}),
            "truth": take(self.truth),
            "replaced_truth": self.replaced_truth and take(self.replaced_truth),
        }

    def cells(self, label: int) -> Cells:
        return self.scored_cells(label)

    def scored_cells(self, label: int) -> Cells:
        return Cells(self.every_row, self.scores[label], self.truth[label])

    def _rank(self, rows: Array | None, weights: Array | None, amounts: Array | None) -> Ranking:
        if weights is not None or amounts is not None:
            return self._rank_cells(self.cells, rows, weights, amounts)
        return rank_matrix(self.scale, self.scores, self.truth, None if rows is None else np.flatnonzero(rows))

    def _labelled_rows(self) -> Array:
        return np.asarray(self.truth.max(axis=0) >= 0)

    def flags_by_row(self, cuts: RowCuts, truth: int | None = None) -> Array:
        if self.has_exclusive_labels or cuts.line_of_row is not None:
            return super().flags_by_row(cuts, truth)
        limits = self.scale.limits(cuts.table[0], self.scores.dtype)[:, None]

        def is_counted(labels: slice) -> Array:
            flags = exceeds(self.scores[labels], limits[labels])
            return flags if truth is None else np.logical_and(flags, self.truth[labels] == truth, out=flags)

        return self._count_in_blocks(is_counted)

    def truth_by_row(self, truth: int) -> Array:
        return self._count_in_blocks(lambda labels: self.truth[labels] == truth)

    def _count_in_blocks(self, is_counted: Callable[[slice], Array]) -> Array:
        """Count cells in each row, a few labels at a time. `is_counted` returns a mask of those labels x rows."""
        at_once = min(max(CELLS_IN_CACHE // self.rows, 1), np.iinfo(np.uint8).max)  # bytes are added fastest
        counted = np.zeros(self.rows, np.min_scalar_type(len(self.names)))
        for start in range(0, len(self.names), at_once):
            counted += is_counted(slice(start, start + at_once)).view(np.uint8).sum(axis=0, dtype=np.uint8)
        return counted.astype(np.int32)

    def _confusion_masks(self, cuts: RowCuts, rows: Array | None) -> Iterator[tuple[Any, ConfusionMasks]]:
        """Yield, batch by batch, the masks that say what each row adds to the multi-label confusion matrix.

        `rows` holds the positions of the rows to include, or is None for all rows. Each item is (index, masks). The
        index selects the batch's rows from the dataset: a slice if `rows` is None, and otherwise an array of positions.
        """
        labels, at_once = np.arange(len(self.names))[:, None], max(1, CELLS_AT_ONCE // len(self.names))
        for start in range(0, self.rows if rows is None else len(rows), at_once):
            part = slice(start, start + at_once) if rows is None else rows[start : start + at_once]
            yield (
                part,
                ConfusionMasks.of(self.truth[:, part], cuts.flags(self.scale, self.scores[:, part], labels, part)),
            )

    def _pairs(self, cuts: RowCuts, rows: Array | None = None) -> Any:
        """Return the confusion matrix of the rows at the positions `rows`, or of all rows if that is None.

        It is a SciPy sparse matrix of (labels + 1) x (labels + 1), with true labels first. The last index means "none".
        """
        weights = self.weights
        return sum(
            masks.matrix(None if weights is None else weights[part])
            for part, masks in self._confusion_masks(cuts, rows)
        )

    @cached_property
    def _last_pairs(self) -> list[tuple[RowCuts, Any]]:
        """A cache of at most one item: the cuts and the matrix of the last unweighted call to `confusion`.

        When the user moves one slider, that matrix is updated, which is faster than counting all rows again.
        """
        return []

    def _pairs_after_a_move(self, cuts: RowCuts, before: RowCuts, matrix: Any) -> Any:
        """Return the confusion matrix at `cuts`, given the `matrix` at the earlier cuts `before`.

        If few cuts changed, only the rows whose decisions changed are counted again.
        """
        moved = np.flatnonzero(cuts.table[0] != before.table[0]).tolist()
        if len(moved) > FEW_MOVED:
            return self._pairs(cuts)
        changed = [
            self.flags(cuts, label, self.cells(label)) != self.flags(before, label, self.cells(label))
            for label in moved
        ]
        rows = np.flatnonzero(np.any(changed, axis=0))
        return matrix + self._pairs(cuts, rows) - self._pairs(before, rows) if len(rows) else matrix

    def confusion(self, cuts: RowCuts, tokens: bool = False) -> Confusion:
        # The cached matrix is not updated for slices, nor for weights, where rounding errors would build up.
        if cuts.line_of_row is not None or self.weights is not None:
            matrix = self._pairs(cuts)
        else:
            matrix = self._pairs_after_a_move(cuts, *self._last_pairs[0]) if self._last_pairs else self._pairs(cuts)
            self._last_pairs[:] = [(RowCuts(cuts.table.copy()), matrix)]
        plain = Confusion(matrix, self.names, "(no true label)", "(nothing flagged)")
        return plain.with_negatives_times(self.negative_factors)

    def rows_in_cell(self, cuts: RowCuts, true: int, flagged: int, tokens: bool = False) -> Array:
        return np.concatenate(
            [part.start + masks.rows_in_cell(true, flagged) for part, masks in self._confusion_masks(cuts, None)]
        )

    def cell_details(self, label: int, picked: Array) -> dict[str, Any]:
        if len(self.names) == 1 or len(picked) * len(self.names) > 2 * CELLS_AT_ONCE:
            return {}
        names = np.array(self.names, object)
        return {"true labels": [", ".join(names[truth == 1]) for truth in self.truth[:, picked].T]}

    def scores_of_rows(self, label: int, rows: Array) -> Array:
        return np.asarray(self.scores[label, rows])

    def preview_columns(self, rows: Array, labels: int) -> dict[str, Any]:
        columns: dict[str, Any] = {}
        for label, name in enumerate(self.names[:labels]):
            scores = self.scores[label, rows]
            columns[f"{name}: score"] = -scores if self.spec.lower_is_positive else scores
            columns[f"{name}: truth"] = np.array(TRUTH_WORDS)[self.truth[label, rows]]
        return columns


def of_the_other_class(truth: Array) -> Array:
    """Return a binary truth as it is when the other class is the positive one."""
    return np.where(truth < 0, truth, 1 - truth)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class MulticlassDataset(MatrixDataset):
    """A dataset with at most one true class a row. Only a row's top class can be flagged.

    Its `scores` are probabilities, unless they are raw.
    """

    default: float = 0.0

    @cached_property
    def top(self) -> Array:
        """Each row's highest-scoring class."""
        at_once = max(1, 2**20 // len(self.names))
        return np.concatenate(
            [self.spec.top_class(self.scores[:, start : start + at_once]) for start in range(0, self.rows, at_once)]
        )

    @cached_property
    def classes(self) -> Array:
        """Each row's true class. It is -1 where the truth is unknown, and `len(self.names)` if it is out of scope."""
        classes = np.where(self._labelled_rows(), len(self.names), -1)
        for label, truth in enumerate(self.truth):
            classes[truth == 1] = label
        return classes

    def cells(self, label: int) -> Cells:
        return Cells(self.every_row, np.where(self.top == label, self.scores[label], -np.inf), self.truth[label])

    def _rank(self, rows: Array | None, weights: Array | None, amounts: Array | None) -> Ranking:
        return self._rank_cells(self.cells, rows, weights, amounts)

    @cached_property
    def curve_ranking(self) -> Ranking:
        if self.weights is None:
            ranking = rank_matrix(self.scale, self.scores, self.truth)
        else:
            ranking = self._rank_cells(self.scored_cells, None, self.weights, None)
        return ranking.with_negatives_times(self.negative_factors)

    def _answers(self, cuts: RowCuts) -> Array:
        """Return each row's predicted class. A row whose top score is not above its cut gets `len(self.names)`."""
        is_answered = cuts.flags(self.scale, self.scores[self.top, self.every_row], self.top, self.every_row)
        return np.where(is_answered, self.top, len(self.names))

    def confusion(self, cuts: RowCuts, tokens: bool = False) -> Confusion:
        known = self.classes >= 0
        weights = None if self.weights is None else self.weights[known]
        matrix = pair_counts(self.classes[known], self._answers(cuts)[known], len(self.names) + 1, weights)
        plain = Confusion(matrix, self.names, "(no true label)", "(abstained)")
        return plain.with_negatives_times(self.negative_factors)

    def rows_in_cell(self, cuts: RowCuts, true: int, flagged: int, tokens: bool = False) -> Array:
        return np.flatnonzero((self.classes == true) & (self._answers(cuts) == flagged))

    def mistakes(self, cuts: RowCuts) -> Iterator[Mistakes]:
        """Yield one cell of each wrong row: that of the flagged class, or of the true one if the rule abstains."""
        answers, none = self._answers(cuts), len(self.names)
        is_wrongly_flagged = (answers < none) & (self.truth[self.top, self.every_row] == 0)
        is_missed = (self.classes >= 0) & (self.classes < none) & (answers != self.classes)
        rows = np.flatnonzero(is_wrongly_flagged | is_missed)
        labels = np.where(is_wrongly_flagged, answers, self.classes)[rows]
        yield Mistakes(rows, labels, self.scores[labels, rows], self.truth[labels, rows], rows)
