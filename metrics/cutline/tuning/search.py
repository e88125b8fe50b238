"""The search for one cut for each label.

A label's objective gives its best cut: on the counts that `pooled_model` expects (the "robust" method), or on the
observed counts (the "exact" method). If it has constraints, the cut then moves to the nearest one that meets them.

Two goals tie the labels together. A shared threshold has its own search, in `shared_threshold`. Micro-F1 is a ratio of
sums over labels, and Dinkelbach's (1967) iteration splits it: where micro-F1 has its best value F, each label
separately maximises (2 - F) TP - F FP.
"""

from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from cutline.arrays import Array
from cutline.errors import InputError
from cutline.measures import metrics
from cutline.measures.counts import Counts, ratio
from cutline.measures.metrics import F1, Cost, Formula
from cutline.measures.ranking import Ranking, Sweep
from cutline.phrases import listing
from cutline.tuning import shared_threshold
from cutline.tuning.bins import at_steps
from cutline.tuning.constraints import ConstrainedCuts, above_the_floor
from cutline.tuning.goals import Constraint, Fixed, Goal
from cutline.tuning.ranked_rows import RankedRows
from cutline.tuning.unmet_notes import explain_unmet

METHODS = ("robust", "exact")
MOST_FLAGGED_WITHOUT_POSITIVES = 0.5  # the largest share of rows that a label with no positives may flag
CONVERGED = 1e-13  # a rise in micro-F1 this small is only rounding


@dataclass(frozen=True)
class SearchPlan:
    """What a search is asked for. `cutline.tune` describes `confidence`, `shared` and `method`.

    Attributes:
        goals: One goal for each label.
        for_a_fold: Whether the cuts are only for a held-out estimate. They are then not rounded, and unmet goals are
            not explained.
        design_effects: The design effects that a search has measured, by slice (None for all rows) and label. A plan
            for a fold shares them with the plan for all rows, because they are slow to measure.
    """

    goals: list[Goal]
    confidence: float | None = None
    shared: bool = False
    method: str = "robust"
    for_a_fold: bool = False
    design_effects: dict[tuple[int | None, int], dict[Constraint, float]] = field(default_factory=dict)

    @cached_property
    def free_labels(self) -> Array:
        """The labels whose threshold is neither fixed nor chosen for a joint goal."""
        return np.flatnonzero([not (goal.is_fixed or goal.joint) for goal in self.goals])

    @cached_property
    def joint_labels(self) -> Array:
        """The labels that have a joint goal. `tuning.joint` chooses their cuts."""
        return np.flatnonzero([goal.joint is not None for goal in self.goals])

    @cached_property
    def micro_labels(self) -> Array:
        """The labels whose objective is micro-F1."""
        return np.flatnonzero([goal.is_micro for goal in self.goals])

    @cached_property
    def by_goal(self) -> list[tuple[Goal, Array]]:
        """Each goal of the `free_labels`, with its labels."""
        labels_by_text: dict[str, list[int]] = {}
        for label in self.free_labels.tolist():
            labels_by_text.setdefault(self.goals[label].text, []).append(label)
        return [(self.goals[labels[0]], np.array(labels)) for labels in labels_by_text.values()]


def micro_f1_objective(micro_f1: float) -> Formula:
    """Return the objective that each label maximises separately, if the best micro-F1 has this value."""
    return metrics.cost(fp=micro_f1, fn=2 - micro_f1).objective


@dataclass
class CutSearch:
    """Chooses one cut for each label, by running a plan on some rows.

    The search runs when `cuts` is first read. After that, `unmet` maps each label that misses its constraints to a
    message that says why. `slice_number` says which slice the rows are, if they are one.
    """

    plan: SearchPlan
    rows: RankedRows
    slice_number: int | None = None
    unmet: dict[int, str] = field(default_factory=dict, init=False)
    _model_cuts: dict[str, Array] = field(default_factory=dict, init=False)  # all labels' cuts, by the goal's text

    @cached_property
    def cuts(self) -> Array:
        """One cut for each label."""
        cuts, free = self._independent_cuts.copy(), self.plan.free_labels
        if self.plan.shared and len(free):
            cuts[free] = self._shared_cut(free)
            cuts[free] = self.raise_to_floors(cuts)[free].max()
            return cuts
        cuts[self.plan.micro_labels] = [self._cut(label) for label in self.plan.micro_labels.tolist()]
        return self.raise_to_floors(cuts)

    @property
    def ranking(self) -> Ranking:
        return self.rows.ranking

    @cached_property
    def default_cut(self) -> float:
        return float(self.ranking.scale.cuts(self.rows.dataset.default))

    @cached_property
    def uses_model(self) -> bool:
        """Whether the robust method applies. It needs a positive of at least one label."""
        return self.plan.method == "robust" and bool(self.ranking.positives.total.any())

    @cached_property
    def floors(self) -> Array:
        """The lowest cut that each label may get, because lower scores were not saved. It is -inf if all were.

        A threshold that the user fixed has no floor. Labels that share a threshold also share the highest floor.
        """
        floors, free = self.rows.floors.copy(), self.plan.free_labels
        if self.plan.shared and len(free):
            floors[free] = floors[free].max()
        is_given = [isinstance(goal, Fixed) and not np.isnan(goal.threshold) for goal in self.plan.goals]
        return np.where(is_given, -np.inf, floors)

    def steps(self, label: int, every_cut: bool = False) -> ConstrainedCuts:
        """Return the label's candidate cuts under its constraints."""
        goal = self.plan.goals[label]
        dataset = self.rows.dataset
        return ConstrainedCuts(
            label=self.ranking[label],
            constraints=goal.constraints,
            confidence=self.plan.confidence,
            all_rows=self.rows.for_a_budget(label, goal),
            design_effect=None if dataset.population.groups is None else partial(self.rows.design_effect, label),
            every_cut=every_cut,
            floor=float(self.floors[label]),
            texts=self.rows.count if dataset.has_spans else None,
            known_effects=self.plan.design_effects.setdefault((self.slice_number, label), {}),
            is_rounded=not self.plan.for_a_fold,
        )

    def objective(self, goal: Goal) -> Formula:
        """Return what the goal maximises, as a function of all labels' counts in `rows.ranking_for(goal)`."""
        if goal.is_micro:
            return micro_f1_objective(self._best_micro_f1)
        if goal.cost and self.rows.dataset.amounts is not None:
            mean_amounts = ratio(self.rows.by_amount.positives.total, self.ranking.positives.total)
            return goal.cost.objective_by_amount(mean_amounts)
        return (goal.optimised or F1).objective

    def raise_to_floors(self, cuts: Array) -> Array:
        """Raise any cut that lies where these rows say nothing, and return `cuts`.

        That is below the lowest saved score. If a label's truth is known mainly for high scores, and its goal needs
        truth and was met, it is also below the lowest score that has truth. `cuts` has labels on its first axis, and is
        changed in place.
        """
        np.maximum(cuts.T, self.floors, out=cuts.T)
        for label, lowest in self.rows.lowest_cuts_with_truth.items():
            if self.plan.goals[label].needs_truth and label not in self.unmet:
                cuts[label] = np.maximum(cuts[label], lowest)
        return cuts

    @cached_property
    def _independent_cuts(self) -> Array:
        """Each label's cut, if that does not depend on other labels' cuts.

        A label that is tuned for micro-F1, a joint goal or a shared threshold has the default cut as a placeholder.
        """
        cuts = np.full(len(self.plan.goals), self.default_cut)
        for label, goal in enumerate(self.plan.goals):
            if (fixed := goal.fixed_cut(self.ranking.scale)) is not None:
                cuts[label] = fixed
            elif not (goal.is_micro or goal.joint or self.plan.shared):
                cuts[label] = self._cut(label)
        return cuts

    def _cut(self, label: int) -> float:
        goal = self.plan.goals[label]
        preferred = self.model_cut(label) if goal.optimised and self.has_a_model(label) else None
        if goal.constraints:
            return self.constrained_cut(label, self.steps(label), preferred)
        return self._exact_cut(label) if preferred is None else preferred

    def constrained_cut(
        self, label: int, steps: ConstrainedCuts, preferred: float | None, explain: bool = True
    ) -> float:
        """Return the cut nearest to `preferred` that meets the label's constraints.

        If `preferred` is None, return the best such cut on these rows. If no cut meets the constraints, add the label
        to `unmet` and return the fallback cut. Its note takes time to write, and is empty unless `explain` is true.
        """
        if not len(steps.allowed):
            self.unmet[label] = explain_unmet(steps) if explain and not self.plan.for_a_fold else ""
            return steps.fallback()
        if preferred is not None:
            return steps.nearest_allowed(preferred)
        return self._exact_cut(label) if self.plan.goals[label].optimised else steps.best_trade_off()

    def has_a_model(self, label: int) -> bool:
        """Return whether the robust method applies and the label has scores for it to model."""
        return self.uses_model and bool(self.rows.model_for(self.plan.goals[label]).bins.lengths[label])

    def model_cut(self, label: int) -> float:
        """Return the model's best cut for the label's objective, ignoring its constraints."""
        goal = self.plan.goals[label]
        if goal.text not in self._model_cuts:
            self._model_cuts[goal.text] = self.rows.model_for(goal).cuts(self.objective(goal))
        cut = max(self.rounded(label, float(self._model_cuts[goal.text][label])), float(self.floors[label]))
        if self.ranking.positives.total[label]:
            return cut
        # With no positives, the expected F1 prefers any flag to none, even if all scores are tied at 0.
        ranking = self.ranking[label]
        for candidate in (cut, self.default_cut):
            if ranking.counts(candidate).flagged_share <= MOST_FLAGGED_WITHOUT_POSITIVES:
                return candidate
        return ranking.cut_under(np.inf)

    def rounded(self, label: int, cut: float) -> float:
        """Return a cut that makes the same decisions on these rows as `cut`, and whose threshold has few digits.

        The result also keeps away from the neighbouring scores. In a cross-validation fold, `cut` is returned as it is.
        """
        if self.plan.for_a_fold:
            return cut
        below, above = self.ranking[label].neighbours(cut)
        is_at_an_end = not np.isfinite(cut) or self.ranking.scale.thresholds(cut) in (-1, 0, 1)
        return cut if is_at_an_end and np.isinf(above - below) else self.ranking.scale.between(below, above, near=cut)

    def candidates(self, label: int) -> Sweep:
        """Return the cuts that the exact method chooses from, with their counts.

        If the label has constraints, these are the cuts that meet them, or only the fallback cut if none does.
        """
        if not self.plan.goals[label].constraints:
            return above_the_floor(self.ranking[label].sweep(), self.floors[label])
        steps = self.steps(label)
        taken = steps.allowed if len(steps.allowed) else np.array([steps.step_of(steps.fallback())])
        return Sweep(steps.sweep.lowest[taken], steps.sweep.counts[taken].with_negatives_times(steps.negative_factor))

    def costs(self, label: int, cost: Cost, candidates: Sweep) -> Array:
        """Return the label's total cost at each of the candidate cuts."""
        amounts = self.rows.by_amount[label].positives
        return cost.total(candidates.counts, Counts.of(amounts.at_least(candidates.lowest), 0, amounts.total, 0))

    def _exact_cut(self, label: int) -> float:
        """Return the best cut on these rows. Among equally good ones, it is the one that flags least."""
        goal, candidates = self.plan.goals[label], self.candidates(label)
        if not (len(self.ranking[label].positives.values) or goal.constraints or goal.is_micro or goal.cost):
            return self.default_cut  # without positives, every cut is equally bad
        values = -self.costs(label, goal.cost, candidates) if goal.cost else self.objective(goal)(candidates.counts)
        return self.steps(label).scores.cut_under(candidates.lowest[values.argmax()])

    def _counts_of_others(self, labels: Array) -> Counts:
        """Return the summed counts of all labels but these."""
        others = np.setdiff1d(np.arange(len(self.plan.goals)), labels)
        return self.ranking.counts(self._independent_cuts)[others].sum()

    @cached_property
    def _best_micro_f1(self) -> float:
        """The best micro-F1 that the cuts can reach, by Dinkelbach's iteration."""
        if self.plan.shared:
            return float(self.ranking.counts(self.cuts).sum().f1)
        labels = self.plan.micro_labels
        others = self._counts_of_others(labels)
        if self.uses_model:
            tables = [self.rows.model.expected[:, labels]]  # steps x labels
        else:
            tables = [self.candidates(label).counts[:, None] for label in labels.tolist()]
        micro_f1 = 0.0
        while True:
            objective = micro_f1_objective(micro_f1)
            best_counts = (at_steps(table, objective(table).argmax(axis=0)).sum() for table in tables)
            reached = float(sum(best_counts, others).f1)
            if not reached > micro_f1 + CONVERGED:
                return reached
            micro_f1 = reached

    def _shared_cut(self, labels: Array) -> float:
        """Return the best single cut for all `labels`, and record in `unmet` those that miss their constraints."""
        if len(self.plan.by_goal) > 1:
            texts = sorted(goal.text for goal, _ in self.plan.by_goal)
            raise InputError(f"one shared threshold serves one goal, not {listing(texts)}. Keep one of them.")
        goal = self.plan.goals[labels[0]]
        cuts = shared_threshold.candidate_cuts(self.ranking, labels)
        cuts = cuts[cuts >= self.floors[labels[0]]]
        if not goal.constraints:
            return shared_threshold.clear_of_scores(self.ranking, labels, self._best_shared(goal, labels, cuts))
        steps = {label: self.steps(label, every_cut=True) for label in labels.tolist()}
        constraints = shared_threshold.SharedConstraints(goal, steps)
        cuts = constraints.meeting_most(cuts)
        cut = self._best_shared(goal, labels, cuts) if goal.optimised else constraints.best_trade_off(cuts)
        self.unmet = constraints.unmet(cut, explain=not self.plan.for_a_fold)
        sides = [(label.scores.positives, label.scores.negatives) for label in steps.values()]
        return shared_threshold.clear_of_scores(Ranking.of(self.ranking.scale, sides), np.arange(len(labels)), cut)

    def _best_shared(self, goal: Goal, labels: Array, cuts: Array) -> float:
        """Return the one of `cuts` with the best averaged objective when all `labels` share it."""
        others, metric = self._counts_of_others(labels), goal.optimised or F1

        def objective(all_counts: Counts) -> Array:
            counts = all_counts[:, labels]
            return (counts.sum() + others).f1 if goal.is_micro else np.asarray(metric.objective(counts).mean(axis=1))

        return shared_threshold.best_of(self.rows.ranking_for(goal), cuts, objective)
