"""The whole procedure, which is run on all the rows and again without each fold: rows in, every cut of a rule out."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from cutline.arrays import Array
from cutline.measures.ranking import LabelRanking
from cutline.rule.rule import FLAG, OVERALL, REVIEW
from cutline.tuning import review
from cutline.tuning.goals import Constraint, Fixed, Goal
from cutline.tuning.guarantees import WALKED
from cutline.tuning.ranked_rows import RankedRows
from cutline.tuning.search import CutSearch, SearchPlan
from cutline.tuning.slice_model import SlicedCells
from cutline.tuning.slices import SliceChooser

Notes = dict[int, dict[int, str]]  # by label, then by slice: why a floor is not met


@dataclass(frozen=True, eq=False)
class Procedure:
    """`plans` has one for the cuts that flag, and one more if there is review.

    `held` is slices x levels x labels: the cuts that stay as they are, and NaN for the others.
    """

    plans: tuple[SearchPlan, ...]
    held: Array
    cells: SlicedCells | None = None

    def for_folds(self, choice: "ChosenCuts") -> "Procedure":
        """A fold often cannot promise what all the rows can, and would then be judged at a cut that nobody ships.

        So a promised cut, and one that could not meet its floors, is the same in every fold. The exception is a
        precision or NPV that is promised by slice: among so many tests the luckiest pass, and only folds that run
        the tests again can show what those score on other rows.
        """
        held, plans = self.held.copy(), []
        for level, plan in enumerate(self.plans):
            goals, promises_by_slice = list(plan.goals), plan.confidence and self.cells is not None
            for at, goal in enumerate(plan.goals):
                if promises_by_slice and any(floor.rate in WALKED for floor in goal.floors):
                    continue
                slices = list(choice.unmet[level].get(at, ()))
                if OVERALL in slices or (plan.confidence and goal.floors):
                    slices = list(range(len(held)))
                    goals[at] = Fixed(goal.text, np.nan, float(choice.cuts[OVERALL, level, at]))
                held[slices, level, at] = choice.cuts[slices, level, at]
            confidence = plan.confidence if promises_by_slice else None
            plans.append(replace(plan, goals=goals, confidence=confidence, for_a_fold=True))
        return Procedure(tuple(plans), held, self.cells)


@dataclass
class ChosenCuts:
    """The procedure on some rows. Once `cuts` are chosen, `unmet` has each level's notes, and `too_small`
    each label's slices that have too few rows to tell."""

    procedure: Procedure
    rows: RankedRows
    unmet: tuple[Notes, Notes] = field(default_factory=lambda: ({}, {}), init=False)
    too_small: dict[int, set[int]] = field(default_factory=dict, init=False)

    @cached_property
    def chooser(self) -> CutSearch:
        """Of the overall cuts that flag."""
        return CutSearch(self.procedure.plans[FLAG], self.rows)

    @cached_property
    def cuts(self) -> Array:
        """Slices x levels x labels."""
        flagging = self._level(self.chooser, FLAG)
        if len(self.procedure.plans) == 1:
            return flagging[:, None]
        return np.stack([flagging, self._review_cuts(flagging)], axis=1)

    def _level(self, chooser: CutSearch, level: int) -> Array:
        cuts, held = chooser.cuts[None], self.procedure.held[:, level]
        self.unmet[level].update({at: {OVERALL: note} for at, note in chooser.unmet.items()})
        if self.procedure.cells is not None:
            sliced = SliceChooser(chooser, self.procedure.cells)
            cuts = sliced.cuts
            for label, notes in sliced.unmet.items():
                self.unmet[level].setdefault(label, {}).update(notes)
            for label, slices in sliced.too_small.items():
                self.too_small.setdefault(label, set()).update(slices)
        return np.where(np.isnan(held), cuts, held)

    def _review_cuts(self, flagging: Array) -> Array:
        plan = self.procedure.plans[REVIEW]
        chooser = CutSearch(replace(plan, goals=list(map(review.without_its_budget, plan.goals))), self.rows)
        cuts = np.minimum(np.maximum(self._level(chooser, REVIEW), self.rows.dataset.scale.everything), flagging)
        budgets = [review.budget_of(goal) for goal in plan.goals]
        for budget in dict.fromkeys(filter(None, budgets)):
            labels = np.flatnonzero([own == budget for own in budgets])
            for number in range(len(cuts)):
                cuts[number, labels] = self._within(budget, number, labels, flagging[number], cuts[number])
        return cuts

    def _within(self, budget: Constraint, number: int, labels: Array, flagging: Array, wanted: Array) -> Array:
        """These labels' review cuts in one slice, raised as far as the budget needs."""
        plan, cells = self.procedure.plans[REVIEW], self.procedure.cells
        rows = self.rows if cells is None or number == OVERALL else self.rows.of_slice(cells.slicing, number)
        if not rows.weight:
            return np.asarray(flagging[labels])
        queue = review.Queue(self.rows, rows, labels, flagging[labels], wanted[labels])
        cuts = queue.cuts(self._share_to_fill(budget, rows, number, labels))
        for place, at in () if plan.for_a_fold else enumerate(labels.tolist()):
            if wanted[at] < cuts[place] < flagging[at]:
                cuts[place] = min((rows.of_all_rows(at) or rows.ranking[at]).cut_near(cuts[place]), flagging[at])
            if note := _conflict(plan.goals[at], budget, rows.ranking[at], wanted[at], cuts[place], plan.confidence):
                self.unmet[REVIEW].setdefault(at, {}).setdefault(number, note)
        return cuts

    def _share_to_fill(self, budget: Constraint, rows: RankedRows, number: int, labels: Array) -> float:
        confidence = self.procedure.plans[REVIEW].confidence
        share = review.promised_share(rows, budget.bound, confidence) if confidence else budget.bound
        for at in labels.tolist() if share is None else ():
            if number == OVERALL:
                note = f"These rows are too few to promise {budget.text}. It holds only on them."
                self.unmet[REVIEW].setdefault(at, {})[OVERALL] = note
            else:
                self.too_small.setdefault(at, set()).add(number)
        return budget.bound if share is None else share


def _conflict(
    goal: Goal, budget: Constraint, label: LabelRanking, wanted: float, cut: float, confidence: float | None
) -> str | None:
    """If the budget has raised a review cut so far that another of its floors is lost."""
    for floor in review.without_its_budget(goal).floors:
        now, before = label.counts(cut), label.counts(wanted)
        if floor.holds(before) and (not floor.holds(now) or (confidence and now.tp < before.tp)):
            return (
                f"{floor.text} conflicts with {budget.text}. A queue of that size reaches a {floor.figure.title} of "
                f"{floor.figure.of(now):.3f} on these rows. The threshold keeps {budget.text}."
            )
    return None
