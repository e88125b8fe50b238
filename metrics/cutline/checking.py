"""`cutline.check`."""

import os
from collections.abc import Sequence
from dataclasses import replace

from cutline.core.decisions import Decisions, opened, recorded_population
from cutline.core.population import Column
from cutline.diagnosis.gate.labelled import check_labelled
from cutline.diagnosis.gate.result import CheckResult
from cutline.errors import InputError
from cutline.evaluation import with_warnings
from cutline.predictions import Predictions, dataset_of
from cutline.rule.thresholds import Thresholds


def check(
    predictions: Predictions,
    thresholds: Thresholds | str | os.PathLike[str],
    require: str | Sequence[str] = (),
    *,
    by: Column | None = None,
    weight: Column | None = None,
    groups: Column | None = None,
) -> CheckResult:
    """Whether shipped thresholds still deliver on new rows. The result has `passed` and `to_dict()`.

    It fails if a condition in `require`, such as "macro-f1>=0.6", does not hold; if one of the thresholds' own floors
    is missed by more than chance explains; or if the ranking has collapsed. With `by`, each slice must pass too.
    The rows stand for the population that the thresholds record; `weight` and `groups` replace its columns.
    """
    chosen = opened(thresholds)
    if not isinstance(chosen, Thresholds):
        raise InputError(f"check takes Thresholds, or the path of their file, not {type(thresholds).__name__}.")
    decisions = with_warnings(Decisions.of(dataset_of(predictions), chosen, by))
    conditions = [require] if isinstance(require, str) else require
    return check_labelled(for_the_check(decisions, chosen, weight, groups), chosen, conditions, by)


def for_the_check(decisions: Decisions, chosen: Thresholds, weight: Column | None, groups: Column | None) -> Decisions:
    population = recorded_population(chosen, decisions.dataset, weight)
    return decisions.standing_for(population if groups is None else replace(population, groups=groups))
