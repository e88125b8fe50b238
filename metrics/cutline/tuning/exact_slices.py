"""The in-sample optimum by slice, for `method="exact"`."""

from collections.abc import Sequence

import numpy as np

from cutline.arrays import Array
from cutline.core.counts import Counts
from cutline.core.ranking import Sweep
from cutline.rule.rule import OVERALL
from cutline.tuning.cuts_for_goals import Chooser
from cutline.tuning.slice_model import Slopes

MOST_ROUNDS = 30  # Dinkelbach's iteration needs a handful


def best_cuts(overall: Chooser, slices: Sequence[Chooser], labels: Array, slopes: Slopes) -> Array:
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


def _best_step(chooser: Chooser, at: int, options: Sweep, gain: float, loss: float) -> int:
    cost, counts = chooser.plan.goals[at].cost, options.counts
    return int((-chooser.costs(at, cost, options) if cost else gain * counts.tp - loss * counts.fp).argmax())
