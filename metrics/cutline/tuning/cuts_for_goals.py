"""One pass of the procedure: ranked rows and a plan in, a cut for each label out."""

from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from cutline.arrays import Array
from cutline.core.counts import Counts, ratio
from cutline.core.ranking import Ranking, Sweep
from cutline.errors import InputError
from cutline.phrases import listing
from cutline.tuning import exact_search, floors, pooled_model, shared_cut
from cutline.tuning.floors import Steps
from cutline.tuning.goal_figures import F1_FIGURE, Cost, Merit
from cutline.tuning.goals import Goal
from cutline.tuning.ranked_rows import RankedRows
from cutline.tuning.shortfalls import shortfall

METHODS = ("robust", "exact")
MOST_FLAGGED_BLINDLY = 0.5  # of the rows, by a label that has no positives
BAND_STEPS = 600  # at which a band is sought


@dataclass(frozen=True)
class Plan:
    """`as_near_as_can_be` is for folds: what all the rows meet is not given up because a fold just misses it."""

    goals: list[Goal]
    confidence: float | None = None
    shared: bool = False
    method: str = "robust"
    as_near_as_can_be: bool = False

    @cached_property
    def free(self) -> Array:
        return np.flatnonzero([not goal.is_fixed for goal in self.goals])

    @cached_property
    def pooled(self) -> Array:
        return np.flatnonzero([goal.pooled for goal in self.goals])


def share_of_micro_f1(level: float) -> Merit:
    """Where micro-F1 is at its best, `level`, each label has the best of this merit on its own (Dinkelbach 1967)."""
    return Cost(fp=level, fn=2 - level).merit


@dataclass
class Chooser:
    """`unmet` says, once `cuts` are chosen, which labels miss their floors and why."""

    plan: Plan
    rows: RankedRows
    unmet: dict[int, str] = field(default_factory=dict, init=False)

    @property
    def ranking(self) -> Ranking:
        return self.rows.ranking

    def ranking_for(self, goal: Goal) -> Ranking:
        return self.rows.staked if goal.cost else self.ranking

    @cached_property
    def default_cut(self) -> float:
        return float(self.ranking.scale.cuts(self.rows.dataset.default))

    @cached_property
    def _models(self) -> dict[int, list[pooled_model.Model]]:
        return {}

    def models_of(self, ranking: Ranking) -> list[pooled_model.Model]:
        if id(ranking) not in self._models:
            self._models[id(ranking)] = pooled_model.calibrate(ranking)
        return self._models[id(ranking)]

    @cached_property
    def is_modelled(self) -> bool:
        return self.plan.method == "robust" and bool(self.ranking.positives.total.any())

    def steps(self, at: int, every_cut: bool = False) -> Steps:
        goal = self.plan.goals[at]
        all_rows = self.rows.of_all_rows(at) if any(floor.rate == "flagged" for floor in goal.floors) else None
        effect = partial(self.rows.design_effect, at) if self.rows.dataset.population.groups is not None else None
        return Steps(self.ranking[at], goal.floors, self.plan.confidence, all_rows, effect, every_cut)

    def merit(self, at: int) -> Merit:
        """What the label maximises, on the counts of `ranking_for` its goal."""
        goal = self.plan.goals[at]
        if goal.pooled:
            return share_of_micro_f1(self._micro_f1)
        if goal.cost and self.rows.dataset.amounts is not None:
            mean_amount = ratio(self.rows.staked.positives.total[at], self.ranking.positives.total[at])
            return goal.cost.on_staked_counts(float(mean_amount)).merit
        return (goal.aim or F1_FIGURE).merit

    @cached_property
    def cuts(self) -> Array:
        cuts, free = self._unpooled_cuts.copy(), self.plan.free
        if self.plan.shared and len(free):
            cuts[free] = self._shared(free)
        else:
            cuts[self.plan.pooled] = [self._cut(at) for at in self.plan.pooled.tolist()]
        for at, lowest in self.rows.lowest_judged_cuts.items():
            if self.plan.goals[at].needs_truth and at not in self.unmet and not self.plan.shared:
                cuts[at] = max(cuts[at], lowest)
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
        if not goal.floors:
            return self._modelled_cut(at) if self._has_a_model(at) else self._exact_cut(at, self.ranking[at].sweep())
        steps = self.steps(at)
        if not len(steps.allowed):
            self.unmet[at] = "" if self.plan.as_near_as_can_be else shortfall(steps)
            return steps.fallback(self.plan.as_near_as_can_be)
        if goal.aim is None:
            return steps.cut_at(steps.least_given_up(steps.allowed))
        if self._has_a_model(at):
            return steps.nearest_to(self._modelled_cut(at), steps.allowed)
        return self._exact_cut(at, self._options(at))

    def _has_a_model(self, at: int) -> bool:
        label = self.ranking_for(self.plan.goals[at])[at]
        return self.is_modelled and len(label.positives.values) + len(label.negatives.values) > 0

    def _modelled_cut(self, at: int) -> float:
        cut, label = self.models_of(self.ranking_for(self.plan.goals[at]))[at].cut(self.merit(at)), self.ranking[at]
        if label.positives.total:
            return cut
        # Any flag beats none for an F1 that the model expects, even where all scores are tied at 0.
        sparing = (one for one in (cut, self.default_cut) if label.counts(one).flagged_share <= MOST_FLAGGED_BLINDLY)
        return next(sparing, label.cut_under(np.inf))

    def _options(self, at: int) -> Sweep:
        """The steps that an exact search may take."""
        if not self.plan.goals[at].floors:
            return self.ranking[at].sweep()
        steps = self.steps(at)
        taken = steps.allowed if len(steps.allowed) else np.array([steps.step_of(steps.fallback())])
        return Sweep(steps.sweep.lowest[taken], steps.sweep.counts[taken].with_negatives_times(steps.factor))

    def _exact_cut(self, at: int, options: Sweep) -> float:
        """The in-sample optimum; of equals, the one that flags least."""
        goal, label = self.plan.goals[at], self.ranking[at]
        if goal.cost:
            staked = self.rows.staked[at].positives
            at_stake = Counts.of(staked.at_least(options.lowest), 0, staked.total, 0)
            return label.cut_under(options.lowest[goal.cost.total(options.counts, at_stake).argmin()])
        if not len(label.positives.values) and not (goal.floors or goal.pooled):
            return self.default_cut  # every cut is as bad as any other
        return label.cut_under(options.lowest[self.merit(at)(options.counts).argmax()])

    def _counts_of_others(self, labels: Array) -> Counts:
        others = np.setdiff1d(np.arange(len(self.plan.goals)), labels)
        return self.ranking.counts(self._unpooled_cuts)[others].sum()

    @cached_property
    def _micro_f1(self) -> float:
        """The best that can be had."""
        labels = self.plan.pooled
        if self.plan.shared:
            return float(self.ranking.counts(self.cuts).sum().f1)
        if self.is_modelled:
            options = [self.models_of(self.ranking)[at].expected() for at in labels]
        else:
            options = [self._options(at).counts for at in labels]
        return exact_search.best_micro_f1(options, self._counts_of_others(labels))

    def _shared(self, labels: Array) -> float:
        texts = {self.plan.goals[at].text for at in labels}
        if len(texts) > 1:
            raise InputError(f"one shared threshold serves one goal, not {listing(sorted(texts))}. Keep one of them.")
        goal = self.plan.goals[labels[0]]
        cuts = shared_cut.under_each_positive(self.ranking, labels)
        if not goal.floors:
            return shared_cut.clear_of([self.ranking[at] for at in labels], self._best_shared(goal, labels, cuts))
        steps = {at: self.steps(at, every_cut=True) for at in labels.tolist()}
        floors_met = shared_cut.SharedFloors(goal, steps)
        cuts = floors_met.meeting_most(cuts)
        cut = floors_met.least_given_up(cuts) if goal.aim is None else self._best_shared(goal, labels, cuts)
        self.unmet = floors_met.faults(cut)
        return shared_cut.clear_of([one.all_rows or one.label for one in steps.values()], cut)

    def _best_shared(self, goal: Goal, labels: Array, cuts: Array) -> float:
        others, figure = self._counts_of_others(labels), goal.aim or F1_FIGURE

        def merit(counts: Counts) -> Array:
            ours = counts[:, labels]
            return (ours.sum() + others).f1 if goal.pooled else np.asarray(figure.merit(ours).mean(axis=1))

        return shared_cut.best_of(self.ranking_for(goal), cuts, merit)

    def band(self, at: int) -> tuple[float, float] | None:
        """The cuts that these rows cannot tell from the best, or from a floor."""
        goal, cut = self.plan.goals[at], float(self.cuts[at])
        label = self.ranking_for(goal)[at]
        if goal.is_fixed or at in self.unmet or not len(label.positives.values):
            return None
        landmarks = label.landmarks(BAND_STEPS)
        sweep = label.sweep(landmarks)
        if goal.aim is None:
            alike = floors.undecided((self.steps(at).all_rows or label).sweep(landmarks), goal, label.negatives.factor)
        else:
            if goal.floors:
                allowed = np.flatnonzero(goal.met(self.ranking[at].sweep(landmarks).counts))
                sweep = Sweep(sweep.lowest[allowed], sweep.counts[allowed]) if len(allowed) > 1 else sweep
            weights = label.positives.mean_weight, label.negatives.mean_weight
            alike = exact_search.near_best(sweep, self.merit(at), weights)
        low, high = exact_search.span_of(label, sweep, alike) if alike.any() else (cut, cut)
        return (low, high) if self.plan.shared else (min(low, cut), max(high, cut))
