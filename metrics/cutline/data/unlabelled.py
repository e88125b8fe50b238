"""Datasets of scores that have no truth."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from cutline.data.dataset import Dataset, Unlabelled
from cutline.data.dense import MatrixDataset, MulticlassDataset
from cutline.data.reading import NO_TRUTH, Reading
from cutline.data.scores import Scores, SparseScores
from cutline.data.sparse import SparseDataset, SparseMulticlassDataset
from cutline.data.sparse_matrix import Sparse
from cutline.errors import InputError

NO_ROWS = "there are no rows of scores."
SPANS_NEED_TRUTH = (
    "entity spans cannot be checked, sampled or tuned without their truth, because they have no flag rate per row. "
    "Label some texts, and give those."
)


class UnlabelledMatrix(Unlabelled, MatrixDataset):
    """Multi-label or binary scores with no truth."""


class UnlabelledMulticlass(Unlabelled, MulticlassDataset):
    """Multi-class scores with no truth."""


class UnlabelledSparse(Unlabelled, SparseDataset):
    """The top multi-label scores of each row, with no truth."""


class UnlabelledSparseMulticlass(Unlabelled, SparseMulticlassDataset):
    """The top multi-class scores of each row, with no truth."""


def without_truth(given: Scores | Dataset) -> Dataset:
    """Return the scores of `given` as an unweighted dataset with no truth. Spans are refused.

    A summary is returned with its truth, which does no harm: the number of flagged rows does not depend on it.
    """
    if isinstance(given, Scores):
        if not given.rows:
            raise InputError(NO_ROWS)
        return _class_for(given).of(given, _zeros(given), reading=Reading(truth=NO_TRUTH), notes=given.notes)
    if given.has_spans:
        raise InputError(SPANS_NEED_TRUTH)
    if not isinstance(given, MatrixDataset) or not given.has_truth:
        return given.unweighted
    scores, labelled = given.given, given.unweighted
    kept = {field.name: getattr(labelled, field.name) for field in fields(labelled)}
    reading = replace(labelled.reading, truth=NO_TRUTH, truth_column=None)
    kept.update(truth=_zeros(scores), replaced_truth=None, notes=scores.notes, reading=reading)
    return _class_for(scores)(**kept)


def _class_for(scores: Scores) -> type[MatrixDataset]:
    is_multiclass = scores.spec.classes_compete
    if isinstance(scores, SparseScores):
        return UnlabelledSparseMulticlass if is_multiclass else UnlabelledSparse
    return UnlabelledMulticlass if is_multiclass else UnlabelledMatrix


def _zeros(scores: Scores) -> Any:
    """Return a placeholder truth that makes every row a negative: labels x rows of zeros, which take no memory."""
    shape, no_cells = (len(scores.spec.names), scores.rows), np.zeros(0, np.int64)
    if isinstance(scores, SparseScores):
        return Sparse(shape, no_cells, no_cells, np.zeros(0, np.int8), 0)
    return np.broadcast_to(np.int8(0), shape)
