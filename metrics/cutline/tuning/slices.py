"""A cut for each slice and label. Floors hold in every slice; merits are the best over all rows together."""

from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from cutline.arrays import Array
from cutline.core.counts import Counts
from cutline.core.ranking import Sweep
from cutline.phrases import counted, quoted
from cutline.rule.rule import OVERALL
from cutline.tuning import promises
from cutline.tuning.cuts_for_goals import Chooser, share_of_micro_f1
from cutline.tuning.exact_search import slopes
from cutline.tuning.floors import Steps
from cutline.tuning.goals import Goal
from cutline.tuning.slice_model import SlicedCells, SliceModel

FEW = 10  # positives, or other trials of a floor: with fewer, a slice cannot tell where its cut belongs
EXACT_ROUNDS = 30  # Dinkelbach's iteration needs a handful


@dataclass
class SliceChooser:
    """Once `cuts` are chosen, `unmet` has a note for each label that misses a floor in some slice, and `too_small`
    holds each label's slices that have too few rows to tell."""

    overall: Chooser
    cells: SlicedCells
    unmet: dict[int, str] = field(default_factory=dict, init=False)
    too_small: dict[int, list[int]] = field(default_factory=dict, init=False)

    @cached_property
    def _choosers(self) -> list[Chooser]:
        """One for each slice's own rows, after one for the rows that are in none."""
        slices = range(len(self.cells.slicing.names) + 1)
        return [Chooser(self.overall.plan, self.overall.rows.of_slice(self.cells.slicing, at)) for at in slices]

    @cached_property
    def cuts(self) -> Array:
        """Slices x labels, the overall cuts first."""
        plan = self.overall.plan
        cuts = np.tile(self.overall.cuts, (len(self.cells.slicing.names) + 1, 1))
        for goal, labels in plan.by_goal:
            if goal.aim is not None:
                wanted = self._modelled(goal, labels) if self.overall.is_modelled else self._exact(goal, labels)
                cuts[1:, labels] = wanted[1:]
            for at in labels.tolist() if goal.floors else ():
                cuts[1:, at] = self._under_floors(at, cuts[1:, at])
        self.overall.within_what_is_known(cuts[1:].T)
        return cuts

    def _slopes(self, goal: Goal, counts: Counts) -> tuple[Array, Array]:
        """From all labels' counts over all slices."""
        return slopes(share_of_micro_f1(float(counts.sum().f1)) if goal.pooled else self.overall.merit(goal), counts)

    def _modelled(self, goal: Goal, labels: Array) -> Array:
        chooser, rows = self.overall, self.overall.rows
        overall = chooser.cuts.copy()
        if goal.floors:
            overall[labels] = [chooser.modelled_cut(at) if chooser.has_a_model(at) else overall[at] for at in labels]
        table = self.cells.table(rows.mask, staked=goal.cost is not None)
        model = SliceModel(rows.model_for(goal), self.cells.bins, table, overall)
        cuts = model.cuts(partial(self._slopes, goal))[:, labels]
        for at, label in enumerate(labels.tolist()) if not goal.floors else ():
            self._note_small(
                label, np.flatnonzero(table[1, :, 1:, label].sum(axis=0) < FEW * model.model.bins.hit[label])
            )
            if not chooser.ranking.positives.total[label]:
                cuts[:, at] = overall[label]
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

    def _exact(self, goal: Goal, labels: Array) -> Array:
        """Each slice takes its best step along the merit's slopes, until the slopes settle."""
        options = [[chooser.options(at) for at in labels.tolist()] for chooser in self._choosers[1:]]
        counts, taken = self.overall.ranking.counts(self.overall.cuts), None
        blank = self._choosers[OVERALL].ranking.counts(self.overall.cuts)
        for _ in range(EXACT_ROUNDS):
            gain, loss = self._slopes(goal, counts)
            steps = [
                [self._best_step(chooser, at, one, gain[at], loss[at]) for at, one in zip(labels, own, strict=True)]
                for chooser, own in zip(self._choosers[1:], options, strict=True)
            ]
            if steps == taken:
                break
            table, taken = np.array(list(counts), np.float64), steps
            each = [
                [list(one.counts[step]) for one, step in zip(*pair, strict=True)]
                for pair in zip(options, steps, strict=True)
            ]
            table[:, labels] = np.sum(each, axis=0).T + list(blank[labels])
            counts = Counts(*table)
        cuts = [
            [self._exact_cut(chooser, at, one.lowest[step]) for at, one, step in zip(labels, own, chosen, strict=True)]
            for chooser, own, chosen in zip(self._choosers[1:], options, steps, strict=True)
        ]
        return np.array([self.overall.cuts[labels], *cuts])

    @staticmethod
    def _best_step(chooser: Chooser, at: int, options: Sweep, gain: float, loss: float) -> int:
        cost, counts = chooser.plan.goals[at].cost, options.counts
        return int((-chooser.costs(at, cost, options) if cost else gain * counts.tp - loss * counts.fp).argmax())

    def _exact_cut(self, chooser: Chooser, at: int, lowest: float) -> float:
        """The overall cut, if that decides the slice's rows alike."""
        overall = float(self.overall.cuts[at])
        return overall if chooser.ranking[at].neighbours(overall)[1] == lowest else chooser.cut_under(at, lowest)

    def _under_floors(self, at: int, wanted: Array) -> list[float]:
        cuts, notes, has_an_aim = [], {}, self.overall.plan.goals[at].aim is not None
        for number, (chooser, cut) in enumerate(zip(self._choosers[1:], wanted.tolist(), strict=True)):
            steps = chooser.steps(at)
            if _is_too_small(steps):
                self._note_small(at, np.array([number]))
                cuts.append(_near(steps.unpromised(), cut))
                continue
            cuts.append(chooser.under_floors(at, steps, cut if has_an_aim else None))
            if at in chooser.unmet:
                notes[self.cells.slicing.names[number]] = chooser.unmet[at]
        if notes:
            (name, note), others = next(iter(notes.items())), len(notes) - 1
            self.unmet[at] = f"In the slice {quoted(name)}: {note}"
            self.unmet[at] += f" It is also unmet in {counted(others, 'more slice')}." if others else ""
        return cuts

    def _note_small(self, label: int, numbers: Array) -> None:
        if len(numbers):
            self.too_small.setdefault(label, []).extend(numbers.tolist())


THRESHOLD_DIGITS, RAW_DIGITS = 3, 4
HARMLESS = 0.01  # of a label's flags


def _rounded(thresholds: Array, is_raw: bool) -> Array:
    """To a few digits that matter, which for a probability are counted from the nearer of 0 and 1."""

    def short(value: float) -> float:
        if not is_raw and 0.9 < value < 1:
            return float(f"{1 - float(f'{1 - value:.{THRESHOLD_DIGITS}g}'):.15g}")
        return float(f"{value:.{RAW_DIGITS if is_raw else THRESHOLD_DIGITS}g}")

    return np.array([short(value) for value in thresholds.ravel().tolist()]).reshape(thresholds.shape)


def _is_too_small(steps: Steps) -> bool:
    """Whether some floor has too few trials to be judged, or to be promised even if all of them succeed."""
    positives, negatives = steps.label.positives, steps.label.counted.negatives
    hits, others = positives.total / positives.mean_weight, negatives.total / negatives.mean_weight
    for floor in steps.floors:
        rows = (steps.all_rows or steps.label.counted).negatives
        trials = {"precision": hits, "recall": hits, "flagged": hits + rows.total / rows.mean_weight}.get(
            floor.rate, others
        )
        needed = promises.fewest_trials(floor, steps.confidence, steps.factor) if steps.confidence else 0
        if trials < FEW or (np.isfinite(needed) and trials < needed * steps.design_effects[floor]):
            return True
    return False


def _near(steps: Steps, cut: float) -> float:
    """For a small slice: `cut`, moved only as far as its own few rows need to meet the floors."""
    if len(steps.allowed):
        return steps.nearest_to(cut, steps.allowed)
    if any(floor.asks_for_flags for floor in steps.floors):
        return cut
    label = steps.all_rows or steps.label
    top = label.neighbours(np.inf)[0]
    return cut if not label.counts(cut).flagged else label.cut_near(top)
