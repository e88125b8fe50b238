"""The search for a cut for each slice and label.

An objective is maximised over all rows together, not in each slice alone. So every slice uses the same *slopes*: the
gain from one more true positive, and the loss from one more false positive. The robust method gets such cuts from
`slice_model`. The exact method picks each slice's best cut for the present slopes, computes the slopes again, and
repeats until no cut moves.

A constraint must hold in every slice, so each slice's cut then moves to the nearest cut that meets the constraint. A
slice that is too small to test a constraint keeps its cut, unless its rows clearly break the constraint.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from cutline.arrays import Array
from cutline.measures.counts import Counts
from cutline.measures.metrics import FLAGGED
from cutline.measures.ranking import Sweep
from cutline.rule.rule import OVERALL
from cutline.stats.significance import binomial_tail
from cutline.tuning import guarantees
from cutline.tuning.bins import slopes
from cutline.tuning.constraints import ConstrainedCuts, needs_positives
from cutline.tuning.findings import FEW_POSITIVES
from cutline.tuning.goals import Constraint, Goal
from cutline.tuning.search import CutSearch, micro_f1_objective
from cutline.tuning.slice_model import SlicedCells, SliceModel

SIGNIFICANCE = 0.05  # a small slice's cut moves only if its rows break a constraint with a p-value below this
DIGITS = 3  # of a slice's threshold; the model cannot place it more finely
HARMLESS_CHANGE = 0.01  # the share of a label's flags that rounding to those digits may change
MOST_ROUNDS = 30  # of the exact method, which usually needs a handful


@dataclass
class SliceSearch:
    """Extends an overall search to slices. Slices are numbered as in a `Rule`, where 0 is for rows in no slice.

    Attributes:
        overall: The search on all slices together.
        cells: The slices, with their binned counts.
        is_kept: Slices x labels. The cuts that the caller will replace, and that need no search.
        unmet: Reading `cuts` adds a message here for each label and slice that misses a constraint.
        too_small: Reading `cuts` adds here, for each label, the slices with too few rows to test its constraints.
    """

    overall: CutSearch
    cells: SlicedCells
    is_kept: Array
    unmet: dict[int, dict[int, str]]
    too_small: dict[int, set[int]]

    @cached_property
    def cuts(self) -> Array:
        """The cuts, slices x labels, starting with the overall ones."""
        cuts = np.tile(self.overall.cuts, (len(self.cells.slicing.names) + 1, 1))
        best_cuts = self._model_cuts if self.overall.uses_model else self._exact_cuts
        for goal, labels in self.overall.plan.by_goal:
            if goal.optimised is not None:
                cuts[1:, labels] = best_cuts(goal, labels)[1:]
            if goal.constraints:
                for number in range(1, len(cuts)):
                    cuts[number] = self._constrained_cuts(goal, labels, number, cuts[number])
        self.overall.raise_to_floors(cuts[1:].T)
        return cuts

    @cached_property
    def _searches(self) -> list[CutSearch]:
        """One search for each slice's own rows."""
        plan, rows, slicing = self.overall.plan, self.overall.rows, self.cells.slicing
        return [CutSearch(plan, rows.of_slice(slicing, number), number) for number in range(len(slicing.names) + 1)]

    def _slopes(self, goal: Goal, counts: Counts) -> tuple[Array, Array]:
        """Return each label's (gain, loss), as `bins.slopes` does. `counts` are summed over all slices."""
        objective = micro_f1_objective(float(counts.sum().f1)) if goal.is_micro else self.overall.objective(goal)
        return slopes(objective, counts)

    def _model_cuts(self, goal: Goal, labels: Array) -> Array:
        """Return the robust method's cuts, slices x `labels`, ignoring the constraints."""
        search, rows = self.overall, self.overall.rows
        overall = search.cuts.copy()
        if goal.constraints:
            for label in filter(search.has_a_model, labels.tolist()):
                overall[label] = search.model_cut(label)
        table = self.cells.table(rows.mask, by_amount=goal.cost is not None)
        model = SliceModel(rows.model_for(goal), self.cells.bins, table, overall)
        cuts = model.cuts(partial(self._slopes, goal))[:, labels]
        cuts = np.where(search.ranking.positives.total[labels] > 0, cuts, overall[labels])
        return cuts if search.plan.for_a_fold else self._rounded(cuts, labels, overall)

    def _rounded(self, cuts: Array, labels: Array, overall: Array) -> Array:
        """Round the thresholds of `cuts` (slices x `labels`) to a few digits, unless that changes many decisions."""
        scale = self.overall.ranking.scale
        short = scale.cuts(_short_thresholds(scale.thresholds(cuts), scale.units == "raw"))
        before_and_after = np.tile(overall, (2, len(cuts), 1))
        before_and_after[:, :, labels] = cuts, short
        before, after = self.overall.ranking.counts(before_and_after).flagged[:, :, labels]
        one_row = self.cells.bins.negative_weight[labels]
        is_harmless = abs(after - before) <= np.maximum(HARMLESS_CHANGE * before, one_row)
        for number, index in zip(*np.nonzero(~is_harmless | ~np.isfinite(short)), strict=True):
            short[number, index] = self.overall.rounded(labels[index], cuts[number, index])
        return np.where((cuts == overall[labels]) | ~np.isfinite(cuts), cuts, short)

    def _exact_cuts(self, goal: Goal, labels: Array) -> Array:
        """Return the exact method's cuts, slices x `labels`. The rows that are in no slice keep the overall cuts."""
        overall, searches = self.overall, self._searches
        pairs = [(number, label) for number in range(1, len(searches)) for label in labels.tolist()]
        candidates = {(number, label): searches[number].candidates(label) for number, label in pairs}
        counts = overall.ranking.counts(overall.cuts)
        unchanging = np.array(list(counts), np.float64)  # 4 x labels: other labels, and the rows in no slice
        unchanging[:, labels] = list(searches[OVERALL].ranking.counts(overall.cuts)[labels])
        steps: dict[tuple[int, int], int] = {}
        for _ in range(MOST_ROUNDS):
            gain, loss = self._slopes(goal, counts)
            previous, steps, table = steps, {}, unchanging.copy()
            for (number, label), sweep in candidates.items():
                steps[number, label] = step = _best_step(searches[number], label, sweep, gain[label], loss[label])
                table[:, label] += list(sweep.counts[step])
            if steps == previous:
                break
            counts = Counts(*table)
        cuts = np.tile(overall.cuts, (len(searches), 1))
        for (number, label), step in steps.items():
            lowest = candidates[number, label].lowest[step]
            lowest_at_overall_cut = searches[number].ranking[label].neighbours(cuts[number, label])[1]
            if lowest != lowest_at_overall_cut:
                cuts[number, label] = searches[number].steps(label).scores.cut_under(lowest)
        return cuts[:, labels]

    def _constrained_cuts(self, goal: Goal, labels: Array, number: int, preferred: Array) -> Array:
        """Return the cuts of slice `number`, after moving those of `labels` to meet the constraints in that slice.

        `preferred` and the result have one cut for every label of the dataset.
        """
        search, cuts = self._searches[number], preferred.copy()
        has_enough_rows, is_broken = _screen(search, goal, preferred)
        for label in labels[~self.is_kept[number, labels]].tolist():
            steps = search.steps(label) if has_enough_rows[label] or is_broken[label] else None
            if steps is not None and has_enough_rows[label] and _has_enough_for_a_guarantee(steps):
                start = preferred[label] if goal.optimised else None
                cuts[label] = search.constrained_cut(label, steps, start, explain=label not in self.unmet)
                if label in search.unmet:
                    self.unmet.setdefault(label, {})[number] = search.unmet[label]
                continue
            self.too_small.setdefault(label, set()).add(number)
            if steps is not None:
                cuts[label] = _cut_of_a_small_slice(steps.without_guarantee(), preferred[label])
        return cuts


def _short_thresholds(thresholds: Array, is_raw: bool) -> Array:
    """Round to a few significant digits. For a probability near 1, they are the digits of its distance from 1."""

    def short(value: float) -> float:
        if not is_raw and 0.9 < value < 1:
            distance = float(f"{1 - value:.{DIGITS - 1}g}")
            return float(f"{1 - distance:.15g}")
        return float(f"{value:.{DIGITS + is_raw}g}")

    return np.array([short(value) for value in thresholds.ravel().tolist()]).reshape(thresholds.shape)


def _best_step(search: CutSearch, label: int, candidates: Sweep, gain: float, loss: float) -> int:
    """Return the index of the best candidate cut, if a true positive gains `gain` and a false positive loses `loss`."""
    cost, counts = search.plan.goals[label].cost, candidates.counts
    values = -search.costs(label, cost, candidates) if cost else gain * counts.tp - loss * counts.fp
    return int(values.argmax())


def _most_trials(constraint: Constraint, counts: Counts) -> Array:
    """Return the most successes that a constraint's test could count, at any cut.

    That is the number of positives for precision and recall, of all rows for a budget, and of negatives otherwise.
    """
    if constraint.metric == FLAGGED:
        return counts.total
    return counts.support if needs_positives(constraint) else counts.negatives


def _screen(search: CutSearch, goal: Goal, cuts: Array) -> tuple[Array, Array]:
    """Make a quick check of one slice, whose rows are in `search`, at `cuts` (one for each label).

    Returns two masks over the labels. The first marks those with enough rows to tune under the goal's constraints. The
    second marks those that break a constraint by more than chance explains. A row of the mean weight is one trial.
    """
    rows, factors = search.rows, search.rows.dataset.negative_factors
    raw_counts = (rows.ranking.without_prevalence or rows.ranking).counts(cuts)
    counts = raw_counts if factors is None else rows.ranking.counts(cuts)
    mean_weight = rows.weight / max(rows.count, 1) or 1.0
    has_enough_rows, is_broken = np.ones(len(cuts), bool), np.zeros(len(cuts), bool)
    for constraint in goal.constraints:
        if constraint.metric == FLAGGED:
            has_enough_rows &= rows.count >= FEW_POSITIVES
            continue
        has_enough_rows &= _most_trials(constraint, raw_counts) >= FEW_POSITIVES * mean_weight
        successes, trials, _ = constraint.successes(raw_counts)
        required = guarantees.required_share(constraint, np.ones(len(cuts)) if factors is None else factors)
        p_values = binomial_tail((trials - successes) / mean_weight, trials / mean_weight, 1 - required)
        is_broken |= (p_values < SIGNIFICANCE) & ~constraint.holds(counts)
    return has_enough_rows, is_broken


def _has_enough_for_a_guarantee(steps: ConstrainedCuts) -> bool:
    """Return False if some constraint has too few trials for its guarantee, even if all of them succeed."""
    if not steps.confidence:
        return True
    for constraint, design_effect in steps.design_effects.items():
        needed = guarantees.fewest_trials(constraint, steps.confidence, steps.negative_factor) * design_effect
        label = (steps.scores if constraint.metric == FLAGGED else steps.label).counted
        totals = Counts.of(0, 0, label.positives.total, label.negatives.total)
        if np.isfinite(needed) and _most_trials(constraint, totals) < needed:
            return False
    return True


def _cut_of_a_small_slice(steps: ConstrainedCuts, cut: float) -> float:
    """Move `cut` as little as possible so that the constraints hold on the slice's own rows.

    If no cut meets them and they all need fewer flags, the result flags nothing in the slice. If no cut meets them and
    some need more flags, `cut` is kept.
    """
    if len(steps.allowed):
        return steps.nearest_allowed(cut)
    if any(constraint.asks_for_flags for constraint in steps.constraints) or not steps.scores.counts(cut).flagged:
        return cut
    highest_score = steps.scores.neighbours(np.inf)[0]
    return steps.scores.cut_near(highest_score)
