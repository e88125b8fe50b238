"""The trade-off of all labels together: two joint metrics at each step of the path that the tuner would follow."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.measures.counts import Counts
from cutline.measures.joint_metrics import (
    ANSWERED,
    ANSWERED_RIGHT,
    ANY,
    ANY_FPR,
    ANY_RECALL,
    MICRO,
    MICRO_PRECISION,
    JointMetric,
    joint_metric,
)
from cutline.measures.metrics import F1, RECALL
from cutline.stats.folds import RowBlocks, independent_units
from cutline.stats.joint_counts import has_whole_rows, truth_of_rows, why_not_measured
from cutline.stats.missing_truth import labels_with_biased_truth
from cutline.tuning.goals import Fixed, Goal, joint_metrics_of
from cutline.tuning.joint.search import JointSearch
from cutline.tuning.procedure import Procedure
from cutline.tuning.ranked_rows import RankedRows
from cutline.tuning.search import SearchPlan

MOST_POINTS = 700


def has_a_trade_off(dataset: Dataset) -> bool:
    """Return whether `TradeOff.of` can be used on this data."""
    has_usable_truth = dataset.has_truth and not labels_with_biased_truth(dataset)
    if len(dataset.names) == 1 or independent_units(dataset) < 2 or not has_usable_truth:
        return False
    return has_whole_rows(dataset) or why_not_measured(dataset, ANSWERED) is None


@dataclass(frozen=True, eq=False)
class TradeOff:
    """The values of the metrics `x` and `y` on all rows, as every label's threshold moves from strict to loose."""

    search: JointSearch
    x: JointMetric
    y: JointMetric

    @classmethod
    def of(
        cls, dataset: Dataset, goal: Goal | None, kept_cuts: Mapping[int, float], *, shared: bool = False, seed: int = 0
    ) -> "TradeOff":
        """Return the trade-off that suits the data and the joint `goal`, if there is one.

        With the same goal and options, the thresholds of a tuning lie on it. The labels in `kept_cuts` keep those cuts,
        and at least one label must be left to move.
        """
        has_both_kinds = has_whole_rows(dataset) and bool(np.isin((0, 1), truth_of_rows(dataset)).all())
        is_of_rows = has_both_kinds and (goal is None or joint_metrics_of(goal.asked)[0].average == ANY)
        if goal is None or (not has_both_kinds and any(each.counts_rows for each in joint_metrics_of(goal.asked))):
            goal = Goal("", joint=Goal("", objective=joint_metric(ANY if is_of_rows else MICRO, F1)))
        labels = range(len(dataset.names))
        goals = [Fixed("", 0.0, kept_cuts[label]) if label in kept_cuts else goal for label in labels]
        procedure = Procedure((SearchPlan(goals, shared=shared),), np.full((1, 1, len(goals)), np.nan))
        search = JointSearch.of(procedure, RankedRows(dataset), RowBlocks.of(dataset, seed))
        if dataset.has_exclusive_labels:
            return cls(search, ANSWERED, ANSWERED_RIGHT)
        return cls(search, *((ANY_FPR, ANY_RECALL) if is_of_rows else (joint_metric(MICRO, RECALL), MICRO_PRECISION)))

    @cached_property
    def steps(self) -> Array:
        """The steps to draw. Each has both values, and differs from the step before it."""
        x, y = (self.search.in_sample.of(metric) for metric in (self.x, self.y))
        differs = np.diff(self.x.of(x) + 2j * self.y.of(y), prepend=np.nan) != 0
        steps = np.flatnonzero(differs & ~self.x.is_undefined(x) & ~self.y.is_undefined(y))
        return steps[np.unique(np.linspace(0, len(steps) - 1, min(len(steps), MOST_POINTS)).astype(np.int64))]

    def counts(self, metric: JointMetric) -> Counts:
        """Return the counts of `x` or `y` at each of `steps`."""
        return self.search.in_sample.of(metric)[self.steps]

    @property
    def moving_labels(self) -> Array:
        return self.search.path.labels

    def cuts_at(self, step: int) -> Array:
        """Return the cuts of the `moving_labels` at one of `steps`."""
        return np.asarray(self.search.rounded_cuts(step)[self.moving_labels])
