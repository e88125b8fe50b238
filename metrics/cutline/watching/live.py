"""Scores with no truth, as a dataset.

Counting flags needs no truth, so every row is given the same one. Slices, weights, groups and summaries then work as
they do anywhere else. Only `flagged` and `total` mean anything in the counts of such a dataset.
"""

from dataclasses import replace

import numpy as np

from cutline.core.dataset import Dataset
from cutline.core.decisions import Decisions, recorded_population
from cutline.core.matrix import MatrixDataset, MulticlassDataset
from cutline.core.population import Column
from cutline.core.scores import Scores
from cutline.errors import InputError
from cutline.rule.thresholds import Thresholds


def without_truth(scores: Scores | Dataset, truth: int = 0) -> Dataset:
    """Any truth that a dataset has is set aside. A summary's is left, since its bins add up all the same."""
    if isinstance(scores, MatrixDataset):
        every = np.broadcast_to(np.int8(truth), scores.truth.shape)
        return replace(scores.raw, truth=every)
    if isinstance(scores, Dataset):
        if not scores.has_negatives:
            raise InputError(
                "entity spans cannot be watched, sampled or tuned without their truth: their flags are no share of "
                "the rows. Label some texts, and give those."
            )
        return scores.raw
    if not scores.rows:
        raise InputError("there are no rows of scores.")
    shape = len(scores.spec.names), scores.rows
    kind = MulticlassDataset if scores.spec.task == "multiclass" else MatrixDataset
    rest = {"columns": scores.columns, "id_column": scores.id_column, "notes": scores.notes}
    return kind.of(scores, np.broadcast_to(np.int8(truth), shape), **rest)


def in_production(
    scores: Scores | Dataset,
    chosen: Thresholds,
    weight: Column | None = None,
    groups: Column | None = None,
    by: Column | None = None,
) -> Decisions:
    """The rule on these scores. They are what a recorded prevalence stood for, so it does not rescale them."""
    decisions = Decisions.of(without_truth(scores), chosen, by)
    recorded = recorded_population(chosen, decisions.dataset, weight)
    groups = recorded.groups if groups is None else groups
    return decisions.standing_for(replace(recorded, prevalence=None, amount=None, groups=groups))
