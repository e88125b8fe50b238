"""Ranked rows and a plan in, one cut for each label out."""

from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from cutline.arrays import Array
from cutline.errors import InputError
from cutline.measures.counts import Counts, ratio
from cutline.measures.ranking import Ranking, Sweep
from cutline.phrases import listing
from cutline.tuning import shared_cut
from cutline.tuning.constraints import ConstrainedCuts
from cutline.tuning.exact_search import at_steps, best_micro_f1
from cutline.tuning.goal_figures import F1_FIGURE, Cost, Merit
from cutline.tuning.goals import Goal
from cutline.tuning.ranked_rows import RankedRows
from cutline.tuning.unmet import shortfall

METHODS = ("robust", "exact")
MOST_FLAGGED_BLINDLY = 0.5  # of the rows, by a label that has no positives


@dataclass(frozen=True)
class SearchPlan:
    """A plan `for_a_fold` gives cuts that are only counted at. They need not be short, nor their failures explained,
    and a floor that all the rows meet is not given up because the fold just misses it, unless it is promised."""

    goals: list[Goal]
    confidence: float | None = None
    shared: bool = False
    method: str = "robust"
    for_a_fold: bool = False

    @cached_property
    def free(self) -> Array:
        return np.flatnonzero([not goal.is_fixed for goal in self.goals])

    @cached_property
    def pooled(self) -> Array:
        return np.flatnonzero([goal.pooled for goal in self.goals])

    @cached_property
    def by_goal(self) -> list[tuple[Goal, Array]]:
        """Each goal that is not fixed, with its labels."""
        labels: dict[str, list[int]] = {}
        for at in self.free.tolist():
            labels.setdefault(self.goals[at].text, []).append(at)
        return [(self.goals[some[0]], np.array(some)) for some in labels.values()]


def share_of_micro_f1(level: float) -> Merit:
    """Where micro-F1 is at its best, `level`, each label has the best of this merit on its own."""
    return Cost(fp=level, fn=2 - level).merit


@dataclass
class CutSearch:
    """`unmet` says, once `cuts` are chosen, which labels miss their floors and why."""

    plan: SearchPlan
    rows: RankedRows
    unmet: dict[int, str] = field(default_factory=dict, init=False)
    _modelled: dict[str, Array] = field(default_factory=dict, init=False)

    @property
    def ranking(self) -> Ranking:
        return self.rows.ranking

    @cached_property
    def default_cut(self) -> float:
        return float(self.ranking.scale.cuts(self.rows.dataset.default))

    @cached_property
    def is_modelled(self) -> bool:
        return self.plan.method == "robust" and bool(self.ranking.positives.total.any())

    def steps(self, at: int, every_cut: bool = False) -> ConstrainedCuts:
        goal = self.plan.goals[at]
        all_rows = self.rows.of_all_rows(at) if any(floor.rate == "flagged" for floor in goal.floors) else None
        effect = partial(self.rows.design_effect, at) if self.rows.dataset.population.groups is not None else None
        return ConstrainedCuts(self.ranking[at], goal.floors, self.plan.confidence, all_rows, effect, every_cut)

    def merit(self, goal: Goal) -> Merit:
        """What the goal maximises, on all labels' counts in the ranking `for_goal`."""
        if goal.pooled:
            return share_of_micro_f1(self._micro_f1)
        if goal.cost and self.rows.dataset.amounts is not None:
            return goal.cost.staked_merit(ratio(self.rows.by_amount.positives.total, self.ranking.positives.total))
        return (goal.aim or F1_FIGURE).merit

    @cached_property
    def cuts(self) -> Array:
        cuts, free = self._unpooled_cuts.copy(), self.plan.free
        if self.plan.shared and len(free):
            cuts[free] = self._shared(free)
            cuts[free] = self.within_what_is_known(cuts)[free].max()
            return cuts
        cuts[self.plan.pooled] = [self._cut(at) for at in self.plan.pooled.tolist()]
        return self.within_what_is_known(cuts)

    def within_what_is_known(self, cuts: Array) -> Array:
        """Where only the higher scores have truth, no goal has a reason to flag the rest."""
        for at, lowest in self.rows.lowest_judged_cuts.items():
            if self.plan.goals[at].needs_truth and at not in self.unmet:
                cuts[at] = np.maximum(cuts[at], lowest)
        return cuts

    @cached_property
    def _unpooled_cuts(self) -> Array:
        """Those that do not depend on other labels' cuts."""
        cuts = np.full(len(self.plan.goals), self.default_cut)
        for at, goal in enumerate(self.plan.goals):
            if (fixed := goal.fixed_cut(self.ranking.scale)) is not None:
                cuts[at] = fixed
            elif not (goal.pooled or self.plan.shared):
                cuts[at] = self._cut(at)
        return cuts

    def _cut(self, at: int) -> float:
        goal = self.plan.goals[at]
        wanted = self.modelled_cut(at) if goal.aim and self.has_a_model(at) else None
        if goal.floors:
            return self.under_floors(at, self.steps(at), wanted)
        return self._exact_cut(at) if wanted is None else wanted

    def under_floors(self, at: int, steps: ConstrainedCuts, wanted: float | None) -> float:
        """The allowed cut that is nearest to the `wanted` one; with none wanted, the best on these rows."""
        if not len(steps.allowed):
            self.unmet[at] = "" if self.plan.for_a_fold else shortfall(steps)
            return steps.fallback(as_near_as_can_be=self.plan.for_a_fold and not self.plan.confidence)
        if wanted is not None:
            return steps.nearest_to(wanted, steps.allowed)
        return self._exact_cut(at) if self.plan.goals[at].aim else steps.cut_at(steps.least_given_up(steps.allowed))

    def has_a_model(self, at: int) -> bool:
        return self.is_modelled and bool(self.rows.model_for(self.plan.goals[at]).bins.lengths[at])

    def modelled_cut(self, at: int) -> float:
        """The best for the label's merit, whatever its floors."""
        goal = self.plan.goals[at]
        if goal.text not in self._modelled:
            self._modelled[goal.text] = self.rows.model_for(goal).cuts(self.merit(goal))
        cut = float(self._modelled[goal.text][at])
        if self.ranking.positives.total[at]:
            return self.shortened(at, cut)
        # Any flag beats none for an F1 that the model expects, even where all scores are tied at 0.
        label, cuts = self.ranking[at], (self.shortened(at, cut), self.default_cut)
        sparing = (one for one in cuts if label.counts(one).flagged_share <= MOST_FLAGGED_BLINDLY)
        return next(sparing, label.cut_under(np.inf))

    def shortened(self, at: int, cut: float) -> float:
        """A cut with the same decisions on these rows, clear of their scores and short as a threshold."""
        if self.plan.for_a_fold:
            return cut
        below, above = self.ranking[at].neighbours(cut)
        is_at_an_end = not np.isfinite(cut) or self.ranking.scale.thresholds(cut) in (-1, 0, 1)
        return cut if is_at_an_end and np.isinf(above - below) else self.ranking.scale.between(below, above, near=cut)

    def options(self, at: int) -> Sweep:
        """The steps that an exact search may take."""
        if not self.plan.goals[at].floors:
            return self.ranking[at].sweep()
        steps = self.steps(at)
        taken = steps.allowed if len(steps.allowed) else np.array([steps.step_of(steps.fallback())])
        return Sweep(steps.sweep.lowest[taken], steps.sweep.counts[taken].with_negatives_times(steps.factor))

    def costs(self, at: int, cost: Cost, options: Sweep) -> Array:
        by_amount = self.rows.by_amount[at].positives
        return cost.total(options.counts, Counts.of(by_amount.at_least(options.lowest), 0, by_amount.total, 0))

    def _exact_cut(self, at: int) -> float:
        """The in-sample optimum; of equals, the one that flags least."""
        goal, label, options = self.plan.goals[at], self.ranking[at], self.options(at)
        if not (len(label.positives.values) or goal.floors or goal.pooled or goal.cost):
            return self.default_cut  # every cut is as bad as any other
        values = -self.costs(at, goal.cost, options) if goal.cost else self.merit(goal)(options.counts)
        return self.cut_under(at, options.lowest[values.argmax()])

    def cut_under(self, at: int, score: float) -> float:
        return (self.steps(at).all_rows or self.ranking[at]).cut_under(score)

    def _counts_of_others(self, labels: Array) -> Counts:
        others = np.setdiff1d(np.arange(len(self.plan.goals)), labels)
        return self.ranking.counts(self._unpooled_cuts)[others].sum()

    @cached_property
    def _micro_f1(self) -> float:
        """The best that can be had."""
        if self.plan.shared:
            return float(self.ranking.counts(self.cuts).sum().f1)
        labels = self.plan.pooled
        others = self._counts_of_others(labels)
        if self.is_modelled:
            options = [self.rows.model.expected[:, labels]]
        else:
            options = [self.options(at).counts[:, None] for at in labels.tolist()]

        def best_counts(level: float) -> Counts:
            return sum((at_steps(one, share_of_micro_f1(level)(one).argmax(axis=0)).sum() for one in options), others)

        return best_micro_f1(best_counts)

    def _shared(self, labels: Array) -> float:
        if len(self.plan.by_goal) > 1:
            texts = sorted(goal.text for goal, _ in self.plan.by_goal)
            raise InputError(f"one shared threshold serves one goal, not {listing(texts)}. Keep one of them.")
        goal = self.plan.goals[labels[0]]
        cuts = shared_cut.under_each_positive(self.ranking, labels)
        if not goal.floors:
            return shared_cut.clear_of(self.ranking, labels, self._best_shared(goal, labels, cuts))
        steps = {at: self.steps(at, every_cut=True) for at in labels.tolist()}
        floors_met = shared_cut.SharedFloors(goal, steps)
        cuts = floors_met.meeting_most(cuts)
        cut = floors_met.least_given_up(cuts) if goal.aim is None else self._best_shared(goal, labels, cuts)
        self.unmet = floors_met.faults(cut)
        ranked = [(one.all_rows or one.label) for one in steps.values()]
        ranking = Ranking.of(self.ranking.scale, [(one.positives, one.negatives) for one in ranked])
        return shared_cut.clear_of(ranking, np.arange(len(labels)), cut)

    def _best_shared(self, goal: Goal, labels: Array, cuts: Array) -> float:
        others, figure = self._counts_of_others(labels), goal.aim or F1_FIGURE

        def merit(counts: Counts) -> Array:
            ours = counts[:, labels]
            return (ours.sum() + others).f1 if goal.pooled else np.asarray(figure.merit(ours).mean(axis=1))

        return shared_cut.best_of(self.rows.ranking_for(goal), cuts, merit)
