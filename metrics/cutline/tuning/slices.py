"""A cut for each slice and label. Floors hold in every slice; merits are the best over all rows together."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from cutline.arrays import Array
from cutline.measures.counts import Counts
from cutline.measures.ranking import Sweep
from cutline.rule.rule import OVERALL
from cutline.tuning import guarantees
from cutline.tuning.constraints import ConstrainedCuts
from cutline.tuning.exact_search import slopes
from cutline.tuning.goals import Constraint, Goal
from cutline.tuning.search import CutSearch, share_of_micro_f1
from cutline.tuning.slice_model import SlicedCells, SliceModel, Slopes

FEW = 10  # positives, or other trials of a floor: with fewer, a slice cannot tell where its cut belongs
BEYOND_CHANCE = 0.05  # so seldom would a small slice that meets its floor look as bad; only then does its cut move
DIGITS = 3  # of a slice's threshold: finer than the model can place it
HARMLESS = 0.01  # of a label's flags, which that rounding may change


@dataclass
class SliceChooser:
    """Once `cuts` are chosen, `unmet` has a note for each label and slice that misses a floor, and `too_small` each
    label's slices that have too few rows to be held to its floors. Slices are numbered as in a `Rule`."""

    overall: CutSearch
    cells: SlicedCells
    unmet: dict[int, dict[int, str]] = field(default_factory=dict, init=False)
    too_small: dict[int, list[int]] = field(default_factory=dict, init=False)

    @cached_property
    def _choosers(self) -> list[CutSearch]:
        """One for each slice's own rows, after one for the rows that are in none."""
        slices = range(len(self.cells.slicing.names) + 1)
        return [CutSearch(self.overall.plan, self.overall.rows.of_slice(self.cells.slicing, at)) for at in slices]

    @cached_property
    def cuts(self) -> Array:
        """Slices x labels, the overall cuts first."""
        plan = self.overall.plan
        cuts = np.tile(self.overall.cuts, (len(self.cells.slicing.names) + 1, 1))
        for goal, labels in plan.by_goal:
            if goal.aim is not None:
                cuts[1:, labels] = self._best(goal, labels)[1:]
            for number in range(1, len(cuts)) if goal.floors else ():
                cuts[number] = self._under_floors(goal, labels, number, cuts[number])
        self.overall.within_what_is_known(cuts[1:].T)
        return cuts

    def _slopes(self, goal: Goal, counts: Counts) -> tuple[Array, Array]:
        """From all labels' counts over all slices."""
        return slopes(share_of_micro_f1(float(counts.sum().f1)) if goal.pooled else self.overall.merit(goal), counts)

    def _best(self, goal: Goal, labels: Array) -> Array:
        if self.overall.is_modelled:
            return self._modelled(goal, labels)
        return best_cuts(self.overall, self._choosers, labels, partial(self._slopes, goal))

    def _modelled(self, goal: Goal, labels: Array) -> Array:
        chooser, rows = self.overall, self.overall.rows
        overall = chooser.cuts.copy()
        if goal.floors:
            overall[labels] = [chooser.modelled_cut(at) if chooser.has_a_model(at) else overall[at] for at in labels]
        table = self.cells.table(rows.mask, by_amount=goal.cost is not None)
        model = SliceModel(rows.model_for(goal), self.cells.bins, table, overall)
        cuts = model.cuts(partial(self._slopes, goal))[:, labels]
        cuts = np.where(chooser.ranking.positives.total[labels] > 0, cuts, overall[labels])
        return cuts if chooser.plan.for_a_fold else self._shortened(cuts, labels, overall)

    def _shortened(self, cuts: Array, labels: Array, overall: Array) -> Array:
        """A slice's cut is known only roughly, so its threshold is rounded, unless that would change many decisions."""
        scale, bins = self.overall.ranking.scale, self.cells.bins
        short = scale.cuts(_rounded(scale.thresholds(cuts), scale.units == "raw"))
        everywhere = np.tile(overall, (2, len(cuts), 1))
        everywhere[:, :, labels] = cuts, short
        before, after = self.overall.ranking.counts(everywhere).flagged[:, :, labels]
        is_harmless = abs(after - before) <= np.maximum(HARMLESS * before, bins.false_flag[labels])
        is_unmoved = (cuts == overall[labels]) | ~np.isfinite(cuts)
        for at, place in zip(*np.nonzero(~is_harmless | ~np.isfinite(short)), strict=True):
            short[at, place] = self.overall.shortened(labels[place], cuts[at, place])
        return np.where(is_unmoved, cuts, short)

    def _under_floors(self, goal: Goal, labels: Array, number: int, wanted: Array) -> Array:
        """One slice's cuts for all labels, with those of `labels` moved to where the floors hold there."""
        chooser, cuts = self._choosers[number], wanted.copy()
        can_tell, is_contradicted = _first_look(chooser, goal, wanted)
        for at in labels.tolist():
            steps = chooser.steps(at) if can_tell[at] or is_contradicted[at] else None
            if steps is None or not (can_tell[at] and _could_promise(steps)):
                self.too_small.setdefault(at, []).append(number)
                cuts[at] = wanted[at] if steps is None else _near(steps.unpromised(), wanted[at])
                continue
            cuts[at] = chooser.under_floors(at, steps, wanted[at] if goal.aim else None)
            if at in chooser.unmet:
                self.unmet.setdefault(at, {})[number] = chooser.unmet[at]
        return cuts


def _rounded(thresholds: Array, is_raw: bool) -> Array:
    """To a few digits that matter, which for a probability are counted from the nearer of 0 and 1."""

    def short(value: float) -> float:
        if not is_raw and 0.9 < value < 1:
            return float(f"{1 - float(f'{1 - value:.{DIGITS - 1}g}'):.15g}")
        return float(f"{value:.{DIGITS + is_raw}g}")

    return np.array([short(value) for value in thresholds.ravel().tolist()]).reshape(thresholds.shape)


def _evidence(floor: Constraint, counts: Counts) -> Array:
    """The most trials on which a floor could be met. A precision needs hits, however many rows are flagged."""
    return {"precision": counts.support, "recall": counts.support, "flagged": counts.total}.get(
        floor.rate, counts.negatives
    )


def _first_look(chooser: CutSearch, goal: Goal, cuts: Array) -> tuple[Array, Array]:
    """For each label: whether the slice has enough rows to place a cut, and whether they miss a floor at `cuts`
    beyond chance. Rows are counted here, whatever they weigh."""
    dataset, rows = chooser.rows.dataset, chooser.rows
    raw = rows.ranking.without_prevalence or rows.ranking
    counts, weighed = raw.counts(cuts), rows.ranking.counts(cuts)
    factors = np.ones(len(cuts)) if dataset.negative_factors is None else dataset.negative_factors
    one_row = rows.weight / max(rows.count, 1) or 1.0
    can_tell, is_contradicted = np.ones(len(cuts), bool), np.zeros(len(cuts), bool)
    for floor in goal.floors:
        if floor.rate == "flagged":
            can_tell &= rows.count >= FEW
            continue
        can_tell &= _evidence(floor, counts) >= FEW * one_row
        successes, trials, share = floor.successes(counts)
        shares = guarantees.odds_scaled(share, guarantees.odds_factor(floor, factors))
        chance = guarantees.chance_of_as_many((trials - successes) / one_row, trials / one_row, 1 - shares)
        is_contradicted |= (chance < BEYOND_CHANCE) & ~floor.holds(weighed)
    return can_tell, is_contradicted


def _could_promise(steps: ConstrainedCuts) -> bool:
    """False if some floor has too few trials for the promise, even if all of them succeed."""
    for floor in steps.floors if steps.confidence else ():
        needed = guarantees.fewest_trials(floor, steps.confidence or 0, steps.factor) * steps.design_effects[floor]
        if np.isfinite(needed) and _evidence(floor, steps.counted(floor))[0] < needed:
            return False
    return True


def _near(steps: ConstrainedCuts, cut: float) -> float:
    """For a small slice: `cut`, moved only as far as its own rows need to meet the floors."""
    if len(steps.allowed):
        return steps.nearest_to(cut, steps.allowed)
    if any(floor.asks_for_flags for floor in steps.floors):
        return cut
    label = steps.all_rows or steps.label
    return label.cut_near(label.neighbours(np.inf)[0]) if label.counts(cut).flagged else cut


MOST_ROUNDS = 30  # Dinkelbach's iteration needs a handful


def best_cuts(overall: CutSearch, slices: Sequence[CutSearch], labels: Array, slopes: Slopes) -> Array:
    """Slices x `labels`. Each slice takes its best step along the merit's slopes, until the slopes settle.

    `slices` start with the rows that are in none, which keep the overall cuts.
    """
    pairs = [(number, at) for number in range(1, len(slices)) for at in labels.tolist()]
    options = {(number, at): slices[number].options(at) for number, at in pairs}
    counts, taken = overall.ranking.counts(overall.cuts), dict[tuple[int, int], int]()
    settled = np.array(list(counts), np.float64)
    settled[:, labels] = list(slices[OVERALL].ranking.counts(overall.cuts)[labels])
    for _ in range(MOST_ROUNDS):
        gain, loss = slopes(counts)
        steps = {(n, at): _best_step(slices[n], at, options[n, at], gain[at], loss[at]) for n, at in pairs}
        if steps == taken:
            break
        table, taken = settled.copy(), steps
        for (number, at), step in steps.items():
            table[:, at] += list(options[number, at].counts[step])
        counts = Counts(*table)
    cuts = np.tile(overall.cuts, (len(slices), 1))
    for (number, at), step in taken.items():
        lowest = options[number, at].lowest[step]
        if slices[number].ranking[at].neighbours(cuts[number, at])[1] != lowest:  # else the overall cut decides alike
            cuts[number, at] = slices[number].cut_under(at, lowest)
    return cuts[:, labels]


def _best_step(chooser: CutSearch, at: int, options: Sweep, gain: float, loss: float) -> int:
    cost, counts = chooser.plan.goals[at].cost, options.counts
    return int((-chooser.costs(at, cost, options) if cost else gain * counts.tp - loss * counts.fp).argmax())
