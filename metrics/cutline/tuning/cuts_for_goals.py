"""One pass of the whole procedure: a ranking and a plan in, a cut for each label out."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cutline.arrays import Array
from cutline.core.counts import Counts
from cutline.core.ranking import Ranking
from cutline.errors import InputError
from cutline.phrases import listing
from cutline.tuning import exact_search, floors, pooled_model
from cutline.tuning.goals import Best, Cost, Fixed, Floor, Goal, Micro, cost

METHODS = ("robust", "exact")


@dataclass(frozen=True)
class Plan:
    goals: list[Goal]
    default_cut: float
    confidence: float | None = None
    shared: bool = False
    method: str = "robust"


@dataclass
class Chooser:
    """`staked` is the ranking with positives weighed by the amount at stake, which cost goals use."""

    plan: Plan
    ranking: Ranking
    staked: Ranking | None = None
    unmet: dict[int, str] = field(default_factory=dict, init=False)

    def ranking_for(self, goal: Goal) -> Ranking:
        return self.staked if self.staked is not None and isinstance(goal, Cost) else self.ranking

    @cached_property
    def _models(self) -> list[pooled_model.Model]:
        return pooled_model.calibrate(self.ranking)

    @cached_property
    def _staked_models(self) -> list[pooled_model.Model]:
        return self._models if self.staked is None else pooled_model.calibrate(self.staked)

    @property
    def _modelled(self) -> bool:
        return self.plan.method == "robust" and bool(self.ranking.positives.total.any())

    @cached_property
    def cuts(self) -> Array:
        goals = self.plan.goals
        cuts = np.full(len(goals), self.plan.default_cut)
        for at, goal in enumerate(goals):
            if isinstance(goal, Fixed):
                cuts[at] = self.ranking.scale.cuts(goal.threshold) if goal.cut is None else goal.cut
        free = np.flatnonzero([not isinstance(goal, Fixed) for goal in goals])
        if self.plan.shared and len(free):
            cuts[free] = self._shared(free, cuts)
            return cuts
        for at in free.tolist():
            goal = goals[at]
            if isinstance(goal, Best):
                cuts[at] = self._best(at, goal)
            elif isinstance(goal, Floor):
                cuts[at], fault = floors.floor_cut(self.ranking[at], goal, self.plan.confidence)
                self.unmet |= {at: fault} if fault else {}
        pooled = np.flatnonzero([isinstance(goal, Micro) for goal in goals])
        if len(pooled):
            cuts[pooled] = self._micro(pooled, cuts)
        return cuts

    def _best(self, at: int, goal: Best) -> float:
        label = self.ranking_for(goal)[at]
        if self._modelled and len(label.positives.values) + len(label.negatives.values):
            return (self._staked_models if isinstance(goal, Cost) else self._models)[at].cut(goal.merit)
        if len(label.positives.values) or isinstance(goal, Cost):
            return exact_search.best_cut(label, goal.merit)
        return self.plan.default_cut  # every cut is as bad as any other

    def _counts_of_others(self, labels: Array, cuts: Array) -> Counts:
        others = np.setdiff1d(np.arange(len(cuts)), labels)
        return self.ranking.counts(cuts)[others].sum()

    def _micro(self, labels: Array, cuts: Array) -> list[float]:
        others = self._counts_of_others(labels, cuts)
        if self._modelled:
            _, level = exact_search.micro_steps([self._models[at].expected() for at in labels], others)
            return [self._best(at, Best("", cost(level, 2 - level))) for at in labels]
        sweeps = [self.ranking[at].sweep() for at in labels]
        options = [sweep.counts for sweep in sweeps]
        steps, _ = exact_search.micro_steps(options, others)
        return [self.ranking[at].cut_under(s.lowest[step]) for at, s, step in zip(labels, sweeps, steps, strict=True)]

    def _shared(self, labels: Array, cuts: Array) -> float:
        texts = {self.plan.goals[at].text for at in labels}
        if len(texts) > 1:
            raise InputError(f"one shared threshold serves one goal, not {listing(sorted(texts))}. Keep one of them.")
        goal = self.plan.goals[labels[0]]
        if isinstance(goal, Floor):
            cut, self.unmet = floors.shared_floor_cut(self.ranking, labels, goal, self.plan.confidence)
            return cut
        others = self._counts_of_others(labels, cuts)

        def merit(counts: Counts) -> Array:
            ours = counts[:, labels]
            return np.asarray(goal.merit(ours).mean(axis=1)) if isinstance(goal, Best) else (ours.sum() + others).f1

        return exact_search.shared_cut(self.ranking_for(goal), labels, merit)

    def band(self, at: int) -> tuple[float, float] | None:
        """The cuts that these rows cannot tell from the best, or from the floor."""
        goal, cut = self.plan.goals[at], float(self.cuts[at])
        label = self.ranking_for(goal)[at]
        if isinstance(goal, Fixed) or at in self.unmet or not len(label.positives.values):
            return None
        sweep = label.sweep(label.landmarks(600))
        if isinstance(goal, Floor):
            alike = floors.undecided(sweep, goal, label.negatives.factor)
        else:
            merit = goal.merit if isinstance(goal, Best) else cost(self._micro_f1, 2 - self._micro_f1)
            weights = label.positives.mean_weight, label.negatives.mean_weight
            alike = exact_search.near_best(sweep, merit, weights)
        low, high = exact_search.span_of(label, sweep, alike) if alike.any() else (cut, cut)
        return (low, high) if self.plan.shared else (min(low, cut), max(high, cut))

    @cached_property
    def _micro_f1(self) -> float:
        return float(self.ranking.counts(self.cuts).sum().f1)
