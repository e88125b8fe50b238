"""The search for a joint goal: which path to follow, and how far.

A step that is chosen on the rows that its path was fitted to breaks its constraint on new rows. So each fold fits its
own paths, and counts them on the rows that it holds out. The step is chosen on those counts added together, and is
then taken on the path that is fitted to all rows.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.data.cells import RowCuts
from cutline.data.dataset import Dataset
from cutline.measures.counts import Counts
from cutline.measures.joint_metrics import ANY, MICRO, SAMPLES, JointMetric, joint_metric
from cutline.measures.metrics import RECALL
from cutline.measures.ranking import Ranking
from cutline.parallel import parallel_map
from cutline.stats.folds import RowBlocks
from cutline.stats.joint_counts import JointCounts
from cutline.tuning import shared_threshold
from cutline.tuning.goals import Constraint, Goal, joint_goal_among, joint_metrics_of
from cutline.tuning.joint.findings import explain_unmet_joint_goal
from cutline.tuning.joint.paths import Path, curves_for_paths, paths_for
from cutline.tuning.joint.step_counts import CountedRows, StepCounts
from cutline.tuning.joint.steps import CountsByKey, StepChoice
from cutline.tuning.procedure import ChosenCuts, JointCuts, Procedure
from cutline.tuning.ranked_rows import RankedRows

# Paths are compared by the positives that they find at these multiples of the wrong flags that the goal leads to. One
# point alone would favour the path whose rows were lucky there, and so weaken a guarantee.
NEARBY = np.geomspace(1 / 3, 3, 9)
FEW_WRONG_FLAGS = 10  # the comparison is centred on at least this many, because fewer say little
ALMOST_ONE = 1 - 1e-9  # a higher threshold that flags nothing is written as 1


class _Fold(NamedTuple):
    """One fold's version of each path, and its counts on the rows that the fold holds out."""

    paths: list[Path]
    counts: list[CountsByKey]


@dataclass(frozen=True, eq=False)
class JointSearch:
    """Chooses the cuts of the labels that have a joint goal.

    Attributes:
        others: The tuning of the other labels on all rows. Their flags count toward the joint goal. Its plan holds
            every label's goal, and the confidence.
        blocks: The division of the rows into folds, or None for a summary, which stores its own folds.
    """

    others: ChosenCuts
    blocks: RowBlocks | None
    _design_effects: dict[Constraint, float] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, procedure: Procedure, rows: RankedRows, blocks: RowBlocks | None) -> "JointSearch":
        """Return the search for the joint goal of a procedure, which must have one."""
        return cls(ChosenCuts(Procedure(procedure.plans[:1], procedure.kept_cuts[:, :1]), rows), blocks)

    @property
    def dataset(self) -> Dataset:
        return self.others.rows.dataset

    @cached_property
    def goal(self) -> Goal:
        """What all labels must reach together."""
        goal = joint_goal_among(self.others.search.plan.goals)
        assert goal is not None and goal.joint is not None
        return goal.joint

    @cached_property
    def cuts(self) -> JointCuts:
        """The cuts for all rows, and those that the same search gives without each fold."""
        labels, choice = self.others.search.plan.joint_labels, self.choice
        note = explain_unmet_joint_goal(choice, self.dataset, len(labels)) if choice.dropped else None
        fold_cuts = np.array([self._cuts_without(fold)[labels] for fold in range(len(self._folds))])
        return JointCuts(labels, self.rounded_cuts(choice.step)[labels], fold_cuts, note)

    @property
    def path(self) -> Path:
        """The chosen path, fitted to all rows."""
        return self._paths[self._chosen_path]

    @cached_property
    def in_sample(self) -> StepCounts:
        """The counts of the chosen path on all rows."""
        return StepCounts(CountedRows(self.others.rows), self.path)

    @cached_property
    def choice(self) -> StepChoice:
        """The steps of the chosen path that meet the goal, both on held-out rows and on all rows."""
        held_out = _added(fold.counts[self._chosen_path] for fold in self._folds)
        in_sample = {metric.key: self.in_sample.of(metric) for metric in self._metrics if metric.average != SAMPLES}
        return StepChoice(self.goal, held_out, in_sample, self.others.search.plan.confidence, self._design_effect)

    def rounded_cuts(self, step: int) -> Array:
        """Return every label's cut at a step of the chosen path, moved to a threshold of few digits.

        The moves change no decision on these rows.
        """
        rows, path, scale = self.others.rows, self.path, self.dataset.scale
        cuts, rankings = path.cuts_at(step), [rows.of_all_rows(label) or rows.ranking[label] for label in path.labels]
        cuts[path.labels] = scale.effective(cuts[path.labels])  # in the scores' precision, a cut may equal a score
        if path.is_shared:
            together = Ranking.of(scale, [(ranking.positives, ranking.negatives) for ranking in rankings])
            cut = shared_threshold.clear_of_scores(together, np.arange(len(rankings)), cuts[path.labels[0]])
            cuts[path.labels] = max(cut, path.floors[path.labels].max())
            return cuts
        for label, ranking in zip(path.labels.tolist(), rankings, strict=True):
            cut, lowest_flagged = cuts[label], ranking.neighbours(cuts[label])[1]
            if cut <= scale.everything:
                cut = cut if np.isinf(lowest_flagged) else ranking.cut_under(lowest_flagged)
            elif np.isinf(lowest_flagged) and (cut >= scale.nothing or self._is_almost_one(cut)):
                cut = scale.nothing
            else:
                cut = ranking.cut_near(cut)
            cuts[label] = max(cut, path.floors[label])
        return cuts

    def _is_almost_one(self, cut: float) -> bool:
        return self.dataset.scale.units != "raw" and bool(self.dataset.scale.thresholds(cut) > ALMOST_ONE)

    @cached_property
    def _average(self) -> str:
        """The average of the goal's main metric, which the paths are calibrated for."""
        return joint_metrics_of(self.goal)[0].average

    @cached_property
    def _recall(self) -> JointMetric:
        """The metric whose right and wrong flags the paths are compared by."""
        return joint_metric(ANY if self._average == ANY else MICRO, RECALL)

    @cached_property
    def _metrics(self) -> list[JointMetric]:
        """Every metric that must be counted at each step."""
        metrics = [*joint_metrics_of(self.goal), self.goal.optimised, self._recall]
        return [metric for metric in metrics if isinstance(metric, JointMetric)]

    @cached_property
    def _paths(self) -> list[Path]:
        rows, plan = self.others.rows, self.others.search.plan
        curves = [] if plan.shared else curves_for_paths(rows, plan.joint_labels, self._average)
        return paths_for(rows, plan.joint_labels, self.others.cuts[0, 0], curves)

    @cached_property
    def _folds(self) -> list[_Fold]:
        """Fit the paths without each fold, and count them on it. A fold that cannot be calibrated has fewer paths."""
        procedure, folds = self.others.procedure_for_folds(), []
        fold_of_row = None if self.blocks is None else self.blocks.fold_of_row
        for rows in RankedRows.without_each_fold(self.dataset, fold_of_row):
            other_cuts = self._other_cuts(procedure, rows)
            curves = curves_for_paths(rows, self._paths[0].labels, self._average) if len(self._paths) > 1 else []
            paths = [path.refitted(curves, other_cuts) for path in self._paths if curves or path.is_shared]
            held_out = CountedRows(self.others.rows, left_out=rows)
            counted, cells = [StepCounts(held_out, path) for path in paths], self.dataset.rows * len(other_cuts)
            folds.append(_Fold(paths, parallel_map(self._counts_by_key, counted, cells)))
        return folds

    def _counts_by_key(self, counts: StepCounts) -> CountsByKey:
        return {metric.key: counts.of(metric) for metric in self._metrics}

    def _other_cuts(self, procedure: Procedure, rows: RankedRows) -> Array:
        """Return the other labels' cuts without one fold. If none is tuned, the fold's rows need not be sorted."""
        is_tuned = len(self.others.search.plan.free_labels)
        return np.asarray((ChosenCuts(procedure, rows) if is_tuned else self.others).cuts[0, 0])

    @cached_property
    def _chosen_path(self) -> int:
        return self._best_path(self._folds)

    def _best_path(self, folds: Sequence[_Fold]) -> int:
        """Return the path that does best on the rows that `folds` hold out. In a tie, the shared path wins."""
        usable = min(len(fold.paths) for fold in self._folds)
        choices = [StepChoice(self.goal, _added(fold.counts[path] for fold in folds)) for path in range(usable)]
        if self.goal.objective is not None and self._average == SAMPLES:
            return int(np.argmax([choice.values(self.goal.objective)[choice.step] for choice in choices]))
        tables = [choice.held_out[self._recall.key] for choice in choices]
        wrong_flags = np.mean([table.fp[choice.step] for table, choice in zip(tables, choices, strict=True)])
        one_flag = self.dataset.ranking.negatives[int(self._paths[0].labels[0])].mean_weight
        nearby = NEARBY * max(wrong_flags, FEW_WRONG_FLAGS * one_flag)
        return int(np.argmax([np.interp(nearby, table.fp, table.tp).sum() for table in tables]))

    def _cuts_without(self, fold: int) -> Array:
        """Choose a path and a step on the other folds' counts, and return this fold's own cuts there.

        Those folds' paths were fitted to this fold's rows too. That leak is slight, and avoiding it would take five
        times as long. If the other folds are too few for the guarantee, the final step is taken.
        """
        others = [other for number, other in enumerate(self._folds) if number != fold]
        path, confidence = self._best_path(others), self.others.search.plan.confidence
        held_out = _added(other.counts[path] for other in others)
        choice = StepChoice(self.goal, held_out, None, confidence, self._design_effect)
        path, step = (self._chosen_path, self.choice.step) if choice.dropped else (path, choice.step)
        return self._folds[fold].paths[path].cuts_at(step)

    def _design_effect(self, constraint: Constraint) -> float:
        """Measure a constraint's design effect where it is only just met, since the final step will be near there."""
        if constraint not in self._design_effects:
            held_out = _added(fold.counts[self._chosen_path] for fold in self._folds)
            margins = constraint.margin(held_out[constraint.metric.key])
            closest = np.flatnonzero(np.minimum(margins, 0) == min(margins.max(), 0))
            cuts = RowCuts.for_all(self.path.cuts_at(closest[0 if constraint.asks_for_flags else -1]))
            assert isinstance(constraint.metric, JointMetric)
            self._design_effects[constraint] = JointCounts(self.dataset, cuts).design_effect(constraint.metric)
        return self._design_effects[constraint]


def _added(tables: Iterable[CountsByKey]) -> dict[str, Counts]:
    """Add up several folds' counts, metric by metric."""
    first, *others = tables
    return {key: sum((table[key] for table in others), counts) for key, counts in first.items()}


def with_joint_cuts(procedure: Procedure, rows: RankedRows, blocks: RowBlocks | None) -> Procedure:
    """Return the procedure with the cuts of its joint goal filled in, or as it is if it has no such goal."""
    if not len(procedure.plans[0].joint_labels):
        return procedure
    return Procedure(procedure.plans, procedure.kept_cuts, joint=JointSearch.of(procedure, rows, blocks).cuts)
