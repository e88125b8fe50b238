"""`cutline.check`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from cutline.api.evaluate import Evaluation, with_warnings
from cutline.api.inputs import AnyScores, any_scores, expecting_for
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions, opened, recorded_population
from cutline.data.population import SAMPLE_WEIGHT, Column
from cutline.data.slicing import Slicing
from cutline.data.unlabelled import has_truth
from cutline.errors import InputError
from cutline.measures.counts import RATES
from cutline.monitoring import checks_without_truth
from cutline.monitoring.checks import check_labelled
from cutline.monitoring.drift import DriftCheck
from cutline.monitoring.live import in_production
from cutline.monitoring.periods import Periods
from cutline.monitoring.result import CheckResult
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
    """Whether shipped thresholds still deliver on new rows. The result has `passed` and `to_dict()`.

    With truth, it fails if a condition does not hold; if one of the thresholds' own floors is missed by more than
    chance explains; or if the ranking has collapsed. Without truth, it fails if a label's flag rate has shifted, or a
    bound on it is broken beyond chance. The rows stand for the population that the thresholds record.

    Args:
        predictions: Scores with their truth, or alone: an array, a data frame or a file.
        thresholds: `Thresholds`, or their file.
        require: Conditions such as "macro-f1>=0.6", "fraud:recall>=0.9", or "precision>=0.8" for every label.
        by: Each of its slices must pass too.
        weight, groups: In place of the columns that the thresholds record.
        time: Dates or timestamps. The flag rates of each period must pass too.
        every: The period: "day" or "week".
        kind: What scores without truth are, if not what was tuned on.

    Example:
        >>> val = cutline.Predictions([0.1, 0.4, 0.6, 0.9], [0, 1, 0, 1])
        >>> chosen = cutline.tune(val, "fixed:0.3")
        >>> cutline.check(val, chosen, "recall>=0.9").passed, cutline.check(val, chosen, "precision>=0.9").passed
        (True, False)
    """
    chosen = opened(thresholds)
    if not isinstance(chosen, Thresholds):
        raise InputError(f"check takes Thresholds, or the path of their file, not {type(thresholds).__name__}.")
    asked = Asked([require] if isinstance(require, str) else require, by, weight, groups, time, every)
    dataset = any_scores(predictions, expecting_for(chosen, by, weight, groups, time), kind)
    decisions = asked.decisions(dataset, chosen)
    return asked.result(with_warnings(decisions), chosen)


def sample_estimates(decisions: Decisions) -> list[dict[str, Any]]:
    """A condition is judged as it is written, so a sample's figures come with how far they may be off."""
    return [
        {
            "name": label["name"],
            **{rate: label[rate] for rate in RATES},
            "intervals": {rate: label["intervals"][rate] for rate in RATES},
        }
        for label in Evaluation(decisions, intervals=True).to_dict()["labels"]
    ]


@dataclass(frozen=True, eq=False)
class Asked:
    """The options of one check."""

    require: Sequence[str] = ()
    by: Column | None = None
    weight: Column | None = None
    groups: Column | None = None
    time: Column | None = None
    every: str | None = None

    def decisions(self, dataset: Dataset, chosen: Thresholds) -> Decisions:
        if not has_truth(dataset):
            return in_production(dataset, chosen, self.weight, self.groups, self.by)
        decisions = Decisions.of(dataset, chosen, self.by)
        population = recorded_population(chosen, decisions.dataset, self.weight)
        return decisions.with_population(population if self.groups is None else replace(population, groups=self.groups))

    def result(self, decisions: Decisions, chosen: Thresholds) -> CheckResult:
        if self.every is not None and self.time is None:
            raise InputError("a length of period needs a column of times. Name one with --time.")
        if not has_truth(decisions.dataset):
            return checks_without_truth.result_of(self._watch(decisions, chosen, has_truth=False))
        result = check_labelled(decisions, chosen, self.require, self.by)
        if SAMPLE_WEIGHT in decisions.dataset.columns:
            result = replace(result, figures={**result.figures, "estimates": sample_estimates(decisions)})
        if self.time is None:
            return result
        flags_alone = in_production(decisions.dataset, chosen, self.weight, self.groups, self.by)
        return checks_without_truth.with_periods(result, self._watch(flags_alone, chosen, has_truth=True))

    def _watch(self, decisions: Decisions, chosen: Thresholds, has_truth: bool) -> DriftCheck:
        periods = None if self.time is None else Periods.of(decisions.dataset, self.time, self.every)
        slicing = None if self.by is None else Slicing.of(decisions.dataset, self.by)
        return DriftCheck.of(
            decisions, chosen, checks_without_truth.bounds_of(self.require, decisions, has_truth), periods, slicing
        )
