"""Cuts under a floor: met on these rows, or on new rows with a stated confidence."""

import math

import numpy as np
from scipy.special import betainc, betaincinv

from cutline.arrays import Array
from cutline.core.counts import Counts, ratio, wilson
from cutline.core.ranking import LabelRanking, Ranking, Sweep
from cutline.phrases import counted
from cutline.tuning.exact_search import clear_of
from cutline.tuning.goals import Floor

EVERYTHING = -math.inf


def chance_of_as_many(successes: Array, trials: Array, share: float) -> Array:
    """The binomial p-value of `successes` or more, were the true share only `share`."""
    return np.where(successes > 0, betainc(np.maximum(successes, 1), trials - successes + 1, share), 1.0)


def _sweep(label: LabelRanking, goal: Floor, factor: float) -> Sweep:
    """Every step that could meet the floor, and the first past them."""
    positives, negatives = label.positives, label.negatives
    room = {
        "precision": positives.total * (1 - goal.bound) / max(goal.bound * factor, 1e-12),
        "recall": 0,
        "fpr": goal.bound * negatives.total,
        "flagged": goal.bound * (positives.total / factor + negatives.total),
    }[goal.rate]
    count = len(negatives.values)
    top = negatives.values[count - int(min(room + 2, count)) :] if negatives.mass is None else negatives.values
    return label.sweep(np.sort(np.concatenate([positives.values, top])))


def _odds_scaled(share: float, factor: float) -> float:
    return share * factor / (share * factor + 1 - share)


def _certified_precision(counts: Counts, bound: float, risk: float) -> Array:
    """Learn then Test (Angelopoulos et al. 2021): walk down from a few starts while each binomial test passes.

    The starts depend on the number of flags alone, never on the truth. Each has a share of the risk,
    and a walk that reaches the next start hands its share on.
    """
    passed = np.zeros(len(counts.tp), bool)
    if not 0 < bound < 1:
        return passed | (bound == 0)
    chances = chance_of_as_many(counts.tp, counts.flagged, bound)
    fewest = math.log(risk / 3) / math.log(bound)  # flags needed to pass with none wrong
    last = max(8 * fewest, math.sqrt(fewest * float(counts.total[0])) / 2)
    starts = counts.flagged.searchsorted(np.ceil([1.5 * fewest, math.sqrt(1.5 * fewest * last), last])).tolist()
    held = 0.0
    for start, stop in zip(starts, [*starts[1:], len(passed)], strict=True):
        held += risk / 3
        walk = np.logical_and.accumulate(chances[start:stop] <= held)
        passed[start:stop] = walk
        held *= bool(walk.all())
    return passed


def allowed(sweep: Sweep, goal: Floor, confidence: float | None, factor: float) -> Array:
    """Which steps meet the floor."""
    met = goal.holds(sweep.counts.with_negatives_times(factor))
    if confidence is None:
        return met
    if goal.rate == "precision":
        return np.asarray(met & _certified_precision(sweep.counts, _odds_scaled(goal.bound, factor), 1 - confidence))
    # These rates move one way with the cut, so this is a bound on an order statistic (Tong, Feng and Li 2018).
    sure = chance_of_as_many(*goal.successes(sweep.counts)) <= 1 - confidence
    return np.asarray(met & (sure | (goal.bound == (0 if goal.at_least else 1))))


def floor_cut(label: LabelRanking, goal: Floor, confidence: float | None) -> tuple[float, str | None]:
    """The best cut that meets the floor. If none does: the cut that errs on its side, and what can be had."""
    label, factor = label.counted, label.negatives.factor
    sweep = label.sweep() if confidence is None and label.positives.total else _sweep(label, goal, factor)
    steps = np.flatnonzero(allowed(sweep, goal, confidence, factor))
    if not len(steps):
        safe = label.scale.everything if goal.rate == "recall" else label.cut_under(math.inf)
        return safe, _shortfall(label, goal, confidence, factor)
    counts = sweep.counts[steps]
    if goal.rate == "recall":
        step = steps[::-1][counts.with_negatives_times(factor).precision[::-1].argmax()]
    else:  # a promise lets us go as low as it reaches; else the last hit is the place to stop
        step = steps[-1] if confidence or not label.positives.total else steps[counts.tp.argmax()]
    return label.cut_under(sweep.lowest[step]), None


def shared_floor_cut(
    ranking: Ranking, labels: Array, goal: Floor, confidence: float | None
) -> tuple[float, dict[int, str]]:
    """The one cut under which the most `labels` meet the floor, and what is wrong for the rest."""
    factors = np.ones(len(ranking)) if ranking.negatives.factors is None else ranking.negatives.factors
    ranking = ranking.without_prevalence or ranking
    ranges, faults = {}, {}
    for at in labels.tolist():
        sweep = _sweep(ranking[at], goal, factors[at])
        edges = np.flatnonzero(np.diff(allowed(sweep, goal, confidence, factors[at]), prepend=False, append=False))
        ranges[at] = np.append(sweep.lowest.astype(np.float64), EVERYTHING)[edges][::-1]  # [from, to) in turn
        if not len(edges):
            faults[at] = _shortfall(ranking[at], goal, confidence, factors[at])
    ends = np.unique(np.concatenate([[EVERYTHING], *ranges.values()]))
    cuts = ends[ends < math.inf]
    met = np.zeros(len(cuts), np.int64)
    for edges in ranges.values():
        met += edges.searchsorted(cuts, side="right") % 2
    cut = float(cuts[met.argmax()]) if met.any() or goal.rate == "recall" else math.inf
    if goal.rate == "recall" and met.any():
        highest = min(edges[-1] for edges in ranges.values() if len(edges))
        scores = np.unique(np.concatenate([ranking.positives[at].values for at in labels]))
        scores = np.append(scores[scores <= highest], highest)
        sweeps = (ranking[at].sweep(scores).counts.with_negatives_times(factors[at]) for at in labels)
        pooled = sum(sweeps, next(sweeps))
        cut = float(np.nextafter(np.unique(scores)[pooled.precision[:0:-1].argmax()], -np.inf))
    for at, edges in ranges.items():
        if at not in faults and not edges.searchsorted(cut, side="right") % 2:
            faults[at] = f"No one threshold meets {goal.text} for it and the others. Give it its own."
    return clear_of(ranking, labels, cut), faults


def _shortfall(label: LabelRanking, goal: Floor, confidence: float | None, factor: float) -> str:
    done = "flags everything" if goal.rate == "recall" else "flags nothing"
    promise = f" with {100 * confidence:g}% confidence" if confidence else ""
    return f"No threshold meets {goal.text}{promise}, so it {done}. {_what_can_be_had(label, goal, confidence, factor)}"


def _what_can_be_had(label: LabelRanking, goal: Floor, confidence: float | None, factor: float) -> str:
    if goal.at_least and not label.positives.total:
        return "It has no positives; label some."
    counts = label.sweep().counts
    weighed = counts.with_negatives_times(factor)
    values = ratio(*goal.share(weighed))
    if confidence is None or not goal.holds(weighed).any():
        best = len(values) - 1 - int(values[::-1].argmax())
        other = f", at a recall of {weighed.recall[best]:.3f}" if goal.rate == "precision" else ""
        return f"The best {goal.rate} on these rows is {values[best]:.3f}{other}."
    successes, trials, share = goal.successes(counts)
    if share >= 1:
        return "No number of rows can promise that nothing ever goes wrong; allow a little."
    risk = (1 - confidence) / (3 if goal.rate == "precision" else 1)
    bounds = np.where(successes > 0, betaincinv(np.maximum(successes, 1), trials - successes + 1, risk), 0)
    best = int(bounds.argmax())
    share, sure = (
        (_odds_scaled(share, factor), _odds_scaled(bounds[best], 1 / factor))
        if goal.rate == "precision"
        else (share, bounds[best])
    )
    said = f"These rows can promise about {sure if goal.at_least else 1 - sure:.3f}"
    extra = np.unique(np.geomspace(1, 1e8, 2000).round())
    for step in (best, int(ratio(successes, trials).argmax())):
        have, what = (label.positives.total, "positive") if goal.at_least else (float(trials[step]), "row")
        growth = 1 + extra / max(have, 1)
        enough = chance_of_as_many(successes[step] * growth, trials[step] * growth, share) <= risk
        if enough.any():
            more = int(extra[enough.argmax()])
            if goal.rate == "precision":  # the first start of the walk must be reached too
                more = max(more, math.ceil(have * (1.5 * math.log(risk) / math.log(share) / trials[step] - 1)))
            return f"{said}; it would take about {counted(more, 'more ' + what)} like these."
    return f"{said}."


def undecided(sweep: Sweep, goal: Floor, factor: float) -> Array:
    """Which steps' rates cannot be told from the floor itself."""
    low, high = wilson(*goal.share(sweep.counts.with_negatives_times(1 if goal.rate == "flagged" else 1 / factor)))
    bound = _odds_scaled(goal.bound, factor) if goal.rate == "precision" else goal.bound
    return np.asarray((low <= bound) & (bound <= high))
