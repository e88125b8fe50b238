"""Scores with no truth, as a dataset.

Counting flags needs no truth, so every row stands in as a negative. Slices, weights, groups and summaries then work as
they do anywhere else. Only `flagged` and `total` mean anything in the counts of such a dataset.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from cutline.data.dataset import Dataset
from cutline.data.dense import MatrixDataset, MulticlassDataset
from cutline.data.scores import Scores
from cutline.data.sparse import SparseDataset, SparseMulticlassDataset, SparseScores
from cutline.data.sparse_matrix import Sparse
from cutline.data.truth import NoTruthError
from cutline.errors import InputError

NO_TRUTH = "none"  # as --truth-column, and as the truth of a dataset's `reading`, where a name would be in quotes
NO_ROWS = "there are no rows of scores."
NOT_FOR_SPANS = (
    "entity spans cannot be checked, sampled or tuned without their truth, since their flags are no share of the rows. "
    "Label some texts, and give those."
)


def has_truth(dataset: Dataset) -> bool:
    return dataset.reading.get("truth") != NO_TRUTH


def need_truth(dataset: Dataset) -> None:
    if not has_truth(dataset):
        raise NoTruthError(
            "this summary is of scores with no truth. `cutline check` takes it, and so does `cutline tune` with a "
            "budget such as flagged<=3%. If the shards do have truth, summarize them with --truth-column."
        )


def without_truth(scores: Scores | Dataset) -> Dataset:
    """Any truth that the rows have is set aside. A summary's stays, since its bins add up all the same."""
    if isinstance(scores, Scores):
        return _of_scores(scores)
    if not scores.has_negatives:
        raise InputError(NOT_FOR_SPANS)
    if not isinstance(scores, MatrixDataset) or not has_truth(scores):
        return scores.unweighted
    return replace(scores.unweighted, truth=_all_negative(scores.given), notes=scores.given.notes).with_reading(
        truth=NO_TRUTH
    )


def _all_negative(scores: Scores) -> Any:
    shape, nowhere = (len(scores.spec.names), scores.rows), np.zeros(0, np.int64)
    if isinstance(scores, SparseScores):
        return Sparse(shape, nowhere, nowhere, np.zeros(0, np.int8), 0)
    return np.broadcast_to(np.int8(0), shape)


def _of_scores(scores: Scores) -> Dataset:
    if not scores.rows:
        raise InputError(NO_ROWS)
    kinds = (
        (SparseDataset, SparseMulticlassDataset)
        if isinstance(scores, SparseScores)
        else (MatrixDataset, MulticlassDataset)
    )
    rest = {"columns": scores.columns, "id_column": scores.id_column, "notes": scores.notes}
    return kinds[scores.spec.task == "multiclass"].of(
        scores, _all_negative(scores), reading={"truth": NO_TRUTH}, **rest
    )
