"""`cutline.check`."""

import os
from collections.abc import Sequence

from cutline.api.evaluate import with_warnings
from cutline.api.inputs import AnyScores, open_data
from cutline.data.decisions import opened
from cutline.data.population import Column
from cutline.errors import InputError
from cutline.monitoring.check import decisions_to_check, run_check
from cutline.monitoring.result import CheckResult
from cutline.rule.read_options import ReadOptions
from cutline.rule.thresholds import Thresholds


def check(
    predictions: AnyScores,
    thresholds: Thresholds | str | os.PathLike[str],
    require: str | Sequence[str] = (),
    *,
    by: Column | None = None,
    weight: Column | None = None,
    groups: Column | None = None,
    time: Column | None = None,
    every: str | None = None,
    kind: str | None = None,
) -> CheckResult:
    """Test whether shipped thresholds still work on new rows. The result has `passed` and `to_dict()`.

    With true labels, the check fails if a condition does not hold, if a constraint of the thresholds' own goals is
    missed by more than chance explains, or if the model's ranking has collapsed. Without them, it fails if a label's
    flag rate has shifted or a budget is broken. The rows take the weights and groups that the thresholds record.

    Args:
        predictions: `Predictions`, an array of scores, a data frame or a file. The truth is used if there is any.
        thresholds: `Thresholds`, or the path of their file.
        require: Conditions such as "macro-f1>=0.6", "fraud:recall>=0.9", or "precision>=0.8" for every label.
        by: A column of slices. Each slice must pass too.
        weight, groups: Columns to use in place of those that the thresholds record.
        time: A column of dates or timestamps. The flag rates of each period must pass too.
        every: The length of a period: "day" or "week".
        kind: The kind of the scores, such as "probabilities", if it differs from that of the tuning data.

    Example:
        >>> val = cutline.Predictions([0.1, 0.4, 0.6, 0.9], [0, 1, 0, 1])
        >>> chosen = cutline.tune(val, "fixed:0.3")
        >>> cutline.check(val, chosen, "recall>=0.9").passed, cutline.check(val, chosen, "precision>=0.9").passed
        (True, False)
    """
    chosen = opened(thresholds)
    if not isinstance(chosen, Thresholds):
        raise InputError(f"check takes Thresholds, or the path of their file, not {type(thresholds).__name__}.")
    options, columns = ReadOptions(scores_are=kind), (by, weight, groups, time)
    dataset = open_data(predictions, options=options, truth="optional", thresholds=chosen, other_columns=columns)
    decisions = with_warnings(decisions_to_check(dataset, chosen, by, weight, groups))
    return run_check(decisions, chosen, [require] if isinstance(require, str) else require, by, time, every)
