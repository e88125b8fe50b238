"""`cutline.sample`."""

import os
from typing import TYPE_CHECKING

from cutline.api.evaluate import with_warnings
from cutline.api.inputs import AnyScores, open_data
from cutline.data.decisions import opened
from cutline.data.population import Column
from cutline.errors import InputError
from cutline.monitoring.sampling import decisions_to_sample, sample_frame
from cutline.rule.read_options import ReadOptions
from cutline.rule.thresholds import Thresholds

if TYPE_CHECKING:
    import pandas as pd


def sample(
    scores: AnyScores,
    thresholds: Thresholds | str | os.PathLike[str] | None = None,
    rows: int = 500,
    *,
    seed: int = 0,
    kind: str | None = None,
    by: Column | None = None,
    weight: str | None = None,
) -> "pd.DataFrame":
    """Pick the rows whose true labels would say the most about all of `scores`, in shuffled order.

    Args:
        scores: An array, a data frame (its ids and texts are kept), a file or `Predictions`.
        thresholds: The thresholds to judge, or the path of their file. Without them, the rows suit tuning for F1.
        rows: How many rows to pick.
        seed: The seed of the random draw.
        kind, by: As for `Thresholds.apply`.
        weight: The name of a column of weights, to use in place of the one that the thresholds record.

    Returns:
        A data frame with `row` (the position in `scores`, from 0), the other columns, the scores, `cutline_weight`, and
        an empty `true_LABEL` for each label. Fill those in and save the frame. `load` then applies the weights.

    Example:
        >>> todo = cutline.sample(np.linspace(0, 1, 10_000) ** 8, rows=200)
        >>> len(todo), list(todo.columns)
        (200, ['row', 'prob_positive', 'cutline_weight', 'true_positive'])
    """
    chosen = opened(thresholds)
    if chosen is not None and not isinstance(chosen, Thresholds):
        raise InputError(f"sample takes Thresholds, the path of their file, or None, not {type(thresholds).__name__}.")
    if not isinstance(weight, str | None):
        raise InputError("a sample carries its rows' weights as a column. Give a data frame, and that column's name.")
    dataset = open_data(scores, options=ReadOptions(scores_are=kind), truth="ignored", thresholds=chosen)
    return sample_frame(with_warnings(decisions_to_sample(dataset, chosen, by, weight)), chosen, rows, seed)
