"""What a choice of cuts will score on new rows: the whole procedure and its rivals, cross-fitted."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.data.decisions import Decisions
from cutline.measures.counts import Counts
from cutline.measures.ranking import Ranking
from cutline.rule.rule import FLAG, OVERALL, REVIEW
from cutline.tuning import expected, shared_cut
from cutline.tuning.estimates import Estimates
from cutline.tuning.goal_figures import PRECISION, RECALL
from cutline.tuning.held_out import Blocks, HeldOut, counts_left_out, training_sets
from cutline.tuning.outcome import MetricsAtCuts, Review, rows_in_review
from cutline.tuning.procedure import ChosenCuts
from cutline.tuning.review import without_its_budget
from cutline.tuning.slice_gain import of_the_slices

SHARED_SLACK = 1e-3  # of macro-F1: the best shared threshold is only a rival, so it need not be found exactly


def _best_shared(ranking: Ranking) -> float:
    every = np.arange(len(ranking))
    cuts = shared_cut.under_each_positive(ranking, every)
    cut = shared_cut.best_of(ranking, cuts, lambda counts: counts.f1.mean(axis=1), SHARED_SLACK)
    return shared_cut.clear_of(ranking, every, cut)


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """`table` is folds x slices x levels x labels. `one_for_all` are the held-out counts of the best shared cut."""

    choice: ChosenCuts
    decisions: Decisions
    blocks: Blocks | None
    seed: int
    table: Array
    one_for_all: Counts

    @classmethod
    def of(cls, choice: ChosenCuts, decisions: Decisions, blocks: Blocks | None, seed: int) -> "CrossValidation":
        procedure, table, shared = choice.procedure.for_folds(choice), [], []
        for rows in training_sets(decisions.dataset, blocks):
            table.append(ChosenCuts(procedure, rows).cuts)
            shared.append(counts_left_out(rows, np.array([_best_shared(rows.ranking)])))
        return cls(choice, decisions, blocks, seed, np.array(table), sum(shared[1:], shared[0]))

    def _estimates(self, level: int) -> Estimates:
        held_out = HeldOut(self.decisions.dataset, self.blocks, self.table[:, :, level], self.decisions.slice_of_row)
        under_floors = tuple(at for at, goal in enumerate(self.choice.procedure.plans[level].goals) if goal.floors)
        return Estimates(held_out, self.seed, MetricsAtCuts.of(self.decisions, level), under_floors)

    @cached_property
    def flagged(self) -> Estimates:
        return self._estimates(FLAG)

    @cached_property
    def caught(self) -> Estimates:
        """As if what goes to review were flagged too."""
        return self._estimates(REVIEW)

    def of_labels(self) -> list[dict[str, Any]]:
        plans = self.choice.procedure.plans
        labels = expected.of_labels(self.flagged, plans[FLAG].goals)
        if not self.decisions.rule.has_review:
            return labels
        with_review = expected.of_labels(self.caught, list(map(without_its_budget, plans[REVIEW].goals)))
        return [one | {"with_review": caught} for one, caught in zip(labels, with_review, strict=True)]

    def of_the_whole(self) -> dict[str, Any]:
        dataset, goals, cells = self.decisions.dataset, self.choice.chooser.plan.goals, self.choice.procedure.cells
        told = expected.of_the_whole(
            self.flagged, goals, MetricsAtCuts.of(self.decisions), MetricsAtCuts.of(Decisions.of(dataset))
        )
        shared = Decisions.at_cuts(dataset, np.full(len(goals), _best_shared(dataset.ranking)))
        held_out_shared = MetricsAtCuts(dataset, shared.row_cuts(), self.one_for_all)
        told["shared"] = expected.averages(held_out_shared) | {"threshold": float(shared.thresholds[0])}
        if self.decisions.rule.has_review:
            told |= self._of_the_review()
        if cells is not None:
            unsliced = Estimates(HeldOut(dataset, self.blocks, self.table[:, [OVERALL], FLAG]), self.seed)
            told["slices"] = of_the_slices(self.flagged, unsliced, cells.slicing, goals)
        return told

    def _of_the_review(self) -> dict[str, Any]:
        dataset, acted, caught = self.decisions.dataset, self.flagged.held_out, self.caught.held_out
        counts, share = (acted.outcome.counts, caught.outcome.counts), None
        if dataset.has_rows:
            share = float(np.average(rows_in_review(dataset, acted.cuts, caught.cuts), weights=dataset.row_weights()))
        elif len(dataset.names) == 1:
            share = float(counts[1].flagged_share[0] - counts[0].flagged_share[0])
        figures = Review(*counts, share).to_dict()
        if acted.outcome.cannot_give(PRECISION):
            figures["precision"] = None
        if caught.outcome.cannot_give(RECALL):
            figures |= {"missed": None, "missed_share": None}
        interval = (
            None if share is None else [expected.stored(end, 4) for end in self.flagged.of_rows(np.array(share))[1:]]
        )
        figures = {key: expected.stored(value) for key, value in figures.items()}
        return {"review": figures["review"], "review_figures": figures | {"interval": interval}}
