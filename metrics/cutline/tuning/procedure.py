"""The whole procedure that chooses every cut of a rule: the overall search, then slices, then review.

It runs once on all rows, and again on the training rows of each fold for the held-out estimate.

A *level* is `FLAG` for the cuts that flag, or `REVIEW` for the lower cuts that send rows to review. Along the axis of
slices, index 0 (`OVERALL`) holds the overall cuts, which also apply to rows that are in no slice.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.measures.ranking import LabelRanking
from cutline.rule.rule import FLAG, OVERALL, REVIEW
from cutline.tuning.goals import Constraint, Fixed, Goal
from cutline.tuning.ranked_rows import RankedRows
from cutline.tuning.review import ReviewQueue, budget_of, guaranteed_share, without_its_budget
from cutline.tuning.search import CutSearch, SearchPlan
from cutline.tuning.slice_model import SlicedCells
from cutline.tuning.slices import SliceSearch

UnmetNotes = dict[int, dict[int, str]]  # why a constraint is not met, by label and then by slice


class JointCuts(NamedTuple):
    """The result of the search for a joint goal, which needs the folds and so runs before the procedure.

    Attributes:
        labels: The labels that have the goal.
        cuts, fold_cuts: Their cuts for all rows, and for each fold's training rows as folds x labels.
        unmet: The message that says why the goal cannot be met, or None if it is met.
    """

    labels: Array
    cuts: Array
    fold_cuts: Array
    unmet: str | None


@dataclass(frozen=True, eq=False)
class Procedure:
    """The settings of a tuning, without the rows, so that the same tuning can run on all rows and on each fold.

    Attributes:
        plans: The plan for the cuts that flag, and a second one if there are review cuts.
        kept_cuts: Slices x levels x labels. The cuts that must stay as they are, and NaN for the others.
        cells: The data's slices with their binned counts, or None if the tuning is not by slice.
        final_cuts: For a fold, the cuts that were chosen on all rows, in the shape of `kept_cuts`.
        joint: The cuts of the labels that have a joint goal, if there are any.
    """

    plans: tuple[SearchPlan, ...]
    kept_cuts: Array
    cells: SlicedCells | None = None
    final_cuts: Array | None = None
    joint: JointCuts | None = None


@dataclass
class ChosenCuts:
    """Runs a procedure on some rows, and holds the result.

    The search runs when `cuts` is first read, and `unmet` and `too_small` are empty until then.

    Attributes:
        unmet: For each level, the messages that explain unmet constraints, by label and then by slice.
        too_small: For each label, the slices that have too few rows to test the label's constraints.
    """

    procedure: Procedure
    rows: RankedRows
    unmet: tuple[UnmetNotes, UnmetNotes] = field(default_factory=lambda: ({}, {}), init=False)
    too_small: dict[int, set[int]] = field(default_factory=dict, init=False)

    @cached_property
    def search(self) -> CutSearch:
        """The search for the overall cuts that flag."""
        return CutSearch(self.procedure.plans[FLAG], self.rows)

    @cached_property
    def cuts(self) -> Array:
        """Every cut, slices x levels x labels."""
        flag_cuts = self._cuts_of_level(self.search, FLAG)
        if len(self.procedure.plans) == 1:
            return flag_cuts[:, None]
        return np.stack([flag_cuts, self._review_cuts(flag_cuts)], axis=1)

    def procedure_for_folds(self) -> Procedure:
        """Return the version of the procedure that cross-validation runs on each fold's training rows.

        The folds only measure how optimistic a tuning is (see `held_out`). A cut that missed its constraints, or that
        flags everything or nothing, was not fitted to any row, and so stays as it is. So does a guaranteed cut in
        a fold that has too few rows for the guarantee, since that fold's fallback cut says nothing about it.
        """
        cuts, scale, plans = self.cuts, self.rows.dataset.scale, []
        is_kept = (cuts <= scale.everything) | (cuts >= scale.nothing)
        kept_cuts = np.where(is_kept, cuts, self.procedure.kept_cuts)
        for level, plan in enumerate(self.procedure.plans):
            goals = list(plan.goals)
            for label, notes in self.unmet[level].items():
                kept_cuts[list(notes), level, label] = cuts[list(notes), level, label]
            for label in np.flatnonzero(~np.isnan(kept_cuts[:, level]).any(axis=0)).tolist():  # no need to search
                if not goals[label].is_fixed and not budget_of(goals[label]):
                    goals[label] = Fixed(goals[label].text, np.nan, float(cuts[OVERALL, level, label]))
            plans.append(replace(plan, goals=goals, for_a_fold=True))
        return replace(self.procedure, plans=tuple(plans), kept_cuts=kept_cuts, final_cuts=cuts)

    def _cuts_of_level(self, search: CutSearch, level: int) -> Array:
        """Run the search, extend it to any slices, and return the cuts as slices x labels."""
        cuts, kept_cuts = search.cuts[None], self.procedure.kept_cuts[:, level]
        self.unmet[level].update({label: {OVERALL: note} for label, note in search.unmet.items()})
        if (joint := self.procedure.joint) is not None and level == FLAG:
            cuts, fold = cuts.copy(), self.rows.fold
            cuts[OVERALL, joint.labels] = joint.cuts if fold is None else joint.fold_cuts[fold]
            if joint.unmet:
                self.unmet[level].update({label: {OVERALL: joint.unmet} for label in joint.labels.tolist()})
        if self.procedure.cells is not None:
            cuts = SliceSearch(
                search, self.procedure.cells, ~np.isnan(kept_cuts), self.unmet[level], self.too_small
            ).cuts
        cuts = np.where(np.isnan(kept_cuts), cuts, kept_cuts)
        if self.procedure.final_cuts is not None and search.plan.confidence:
            for label, notes in self.unmet[level].items():
                cuts[list(notes), label] = self.procedure.final_cuts[list(notes), level, label]
        return cuts

    def _review_cuts(self, flag_cuts: Array) -> Array:
        """Return the review cuts, slices x labels, none of which is above its cut in `flag_cuts`.

        The search first ignores any budget on the size of the review queue. It then raises the cuts until each budget
        is met.
        """
        plan = self.procedure.plans[REVIEW]
        search = CutSearch(replace(plan, goals=list(map(without_its_budget, plan.goals))), self.rows)
        cuts = np.maximum(self._cuts_of_level(search, REVIEW), self.rows.dataset.scale.everything)
        cuts = np.minimum(cuts, flag_cuts)
        budgets = [budget_of(goal) for goal in plan.goals]
        for budget in dict.fromkeys(filter(None, budgets)):
            labels = np.flatnonzero([label_budget == budget for label_budget in budgets])
            for number in range(len(cuts)):
                cuts[number, labels] = self._within_budget(budget, number, labels, flag_cuts[number], cuts[number])
        final = self.procedure.final_cuts
        if final is not None:  # where nothing goes to review, a fold sends nothing either
            cuts = np.where(final[:, REVIEW] == final[:, FLAG], flag_cuts, cuts)
        return cuts

    def _within_budget(self, budget: Constraint, number: int, labels: Array, flag_cuts: Array, lowest: Array) -> Array:
        """Return the review cuts of `labels` in slice `number`, raised until the review queue fits the `budget`.

        `flag_cuts` and `lowest` have one entry for every label of the dataset, and are the upper and the lower limit of
        its review cut. If the budget breaks another constraint, a note is added to `unmet`.
        """
        plan, cells = self.procedure.plans[REVIEW], self.procedure.cells
        rows = self.rows if cells is None or number == OVERALL else self.rows.of_slice(cells.slicing, number)
        if not rows.weight:
            return np.asarray(flag_cuts[labels])
        queue = ReviewQueue(self.rows, rows, labels, flag_cuts[labels], lowest[labels])
        cuts = queue.cuts(self._share_to_fill(budget, rows, number, labels))
        if plan.for_a_fold:
            return cuts
        for index, label in enumerate(labels.tolist()):
            ranking = rows.ranking[label]
            if lowest[label] < cuts[index] < flag_cuts[label]:
                rounded = (rows.of_all_rows(label) or ranking).cut_near(cuts[index])
                cuts[index] = min(max(rounded, rows.floors[label]), flag_cuts[label])
            if note := _budget_conflict(
                plan.goals[label], budget, ranking, lowest[label], cuts[index], plan.confidence
            ):
                self.unmet[REVIEW].setdefault(label, {}).setdefault(number, note)
        return cuts

    def _share_to_fill(self, budget: Constraint, rows: RankedRows, number: int, labels: Array) -> float:
        """Return the share of `rows` that may go to review: the budget, less a safety margin if it is guaranteed.

        If the rows are too few for a guarantee, record that in `unmet` or `too_small`, and return the whole budget.
        """
        confidence = self.procedure.plans[REVIEW].confidence
        share = guaranteed_share(rows, budget.bound, confidence) if confidence else budget.bound
        if share is not None:
            return share
        for label in labels.tolist():
            if number == OVERALL:
                note = f"These rows are too few to guarantee {budget.text}. It holds only on them."
                self.unmet[REVIEW].setdefault(label, {})[OVERALL] = note
            else:
                self.too_small.setdefault(label, set()).add(number)
        return budget.bound


def _budget_conflict(
    goal: Goal, budget: Constraint, label: LabelRanking, lowest: float, cut: float, confidence: float | None
) -> str | None:
    """Return a note if raising a review cut from `lowest` to `cut` has lost another of the goal's constraints."""
    for constraint in without_its_budget(goal).constraints:
        now, before = label.counts(cut), label.counts(lowest)
        loses_the_guarantee = confidence and now.tp < before.tp
        if constraint.holds(before) and (not constraint.holds(now) or loses_the_guarantee):
            return (
                f"{constraint.text} conflicts with {budget.text}. A queue of that size reaches a "
                f"{constraint.metric.title} of {constraint.metric.of(now):.3f} on these rows. "
                f"The threshold keeps {budget.text}."
            )
    return None
