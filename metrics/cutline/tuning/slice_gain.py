"""Whether thresholds by slice do better on held-out rows than one threshold a label."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.data.slicing import Slicing
from cutline.finding import Finding
from cutline.measures.counts import Z_95, Counts
from cutline.phrases import counted, listing, quoted
from cutline.rule.record import LabelRecord
from cutline.stats.missing_truth import labels_with_unknown_truth
from cutline.tuning.estimates import Estimates
from cutline.tuning.expected import stored
from cutline.tuning.goal_figures import Figure, with_rows_as_total
from cutline.tuning.goals import Constraint, Goal, leading_goal
from cutline.tuning.guarantees import chance_of_as_many
from cutline.tuning.headline import metric_phrase, metric_text
from cutline.tuning.held_out import HeldOut
from cutline.tuning.slices import FEW

FALSE_ALARMS = 0.05  # that a floor is said to break in some slice, over all slices and labels


def _by_slice(held_out: HeldOut, slicing: Slicing, by_amount: bool = False) -> Counts:
    """Slices x labels, without the rows that are in none."""
    dataset, size = held_out.dataset, len(slicing.names) + 1
    counts = dataset.tally(held_out.cuts, slicing.of_row, size, by_amount=by_amount)
    return with_rows_as_total(dataset, counts, np.bincount(slicing.of_row, dataset.weights, size)[:, None])[1:]


def _figures_by_slice(held_out: HeldOut, slicing: Slicing, goal: Goal, labels: Array) -> dict[str, list[float | None]]:
    """Over all the labels' cells together, since a slice may hold only a few of the labels."""
    dataset, counts = held_out.dataset, _by_slice(held_out, slicing)[:, labels]
    by_amount = None if dataset.amounts is None else _by_slice(held_out, slicing, by_amount=True)[:, labels]

    def values(figure: Figure) -> Array:
        lacking = (
            labels_with_unknown_truth(dataset) if figure.key == "flagged" else held_out.outcome.cannot_give(figure)
        )
        if np.isin(lacking, labels).any():
            return np.full(len(slicing.names), np.nan)
        return figure.of_all(figure.of(counts, by_amount)) if figure == goal.cost else figure.of(counts.sum())

    return {figure.key: list(map(stored, values(figure).tolist())) for figure in goal.figures}


def _broken_slices(unsliced: HeldOut, slicing: Slicing, floors: Sequence[Constraint], labels: Array) -> list[str]:
    """Those in which one threshold a label misses a floor beyond chance."""
    dataset, counts = unsliced.dataset, _by_slice(unsliced, slicing)[:, labels]
    weights = np.ones(dataset.rows) if dataset.weights is None else dataset.weights
    lumps = weights if dataset.group_of_row is None else np.bincount(dataset.group_of_row, weights)
    one_trial = float((lumps**2).sum() / lumps.sum())
    factors = 1 if dataset.negative_factors is None else np.maximum(dataset.negative_factors[labels], 1)
    broken = np.zeros(len(slicing.names), bool)
    for floor in floors:
        successes, trials, share = floor.successes(counts)
        size = one_trial * (1 if floor.rate == "recall" else factors)
        chances = chance_of_as_many((trials - successes) / size, trials / size, 1 - share)
        broken |= (chances < FALSE_ALARMS / chances.size / len(floors)).any(axis=1)
    return [name for name, is_broken in zip(slicing.names, broken, strict=True) if is_broken]


def of_the_slices(sliced: Estimates, unsliced: Estimates, slicing: Slicing, goals: Sequence[Goal]) -> dict[str, Any]:
    """`expected["slices"]`. The gain is in what the goal maximises, and its interval is from paired draws."""
    goal, labels = leading_goal(goals)
    figure = goal.aim or goal.figures[-1]
    ours, theirs = (one.held_out.outcome.of_all(goal, figure, labels) for one in (sliced, unsliced))
    draws = [one.drawn(figure, labels, goal.pools(figure)) for one in (sliced, unsliced)]
    gain, margin = (theirs - ours if figure.lower_is_better else ours - theirs), Z_95 * (draws[0] - draws[1]).std()
    broken = _broken_slices(unsliced.held_out, slicing, goal.floors, labels) if goal.floors else []
    with_slices, without = (_figures_by_slice(one.held_out, slicing, goal, labels) for one in (sliced, unsliced))
    rows = np.bincount(slicing.of_row, minlength=len(slicing.names) + 1)[1:].tolist()
    raw = sliced.held_out.dataset.unweighted
    most_positives = _by_slice(replace(sliced.held_out, dataset=raw), slicing).support.max(axis=1).tolist()
    return {
        "key": figure.key,
        "title": goal.title_of_all(figure, len(labels)),
        "value": stored(ours),
        "unsliced": stored(theirs),
        "gain": stored(gain),
        "interval": None if np.isnan(gain) else [stored(gain - margin), stored(gain + margin)],
        "floor_broken_unsliced": broken,
        "helps": bool(broken) or bool(gain > margin),
        "each": {
            name: {
                "rows": rows[at],
                "most_positives": most_positives[at],
                **{key: values[at] for key, values in with_slices.items()},
                "unsliced": {key: values[at] for key, values in without.items()},
            }
            for at, name in enumerate(slicing.names)
        },
    }


def about_slicing(told: Mapping[str, Any], goal_text: str) -> Iterator[Finding]:
    """From `expected["slices"]`."""
    if told["gain"] is None:
        return
    low, high = told["interval"]
    both = (
        f"expect {metric_phrase({**told, 'interval': None})}, against {metric_text(told['unsliced'])} with one "
        f"threshold a label, a gain of {metric_text(told['gain'])} ({metric_text(low)} to {metric_text(high)})"
    )
    if broken := told["floor_broken_unsliced"]:
        message = (
            f"Slicing helps: one threshold a label would break {goal_text} in {listing(broken)}. By slice, {both}."
        )
        yield Finding("slicing-helps", message)
    elif told["helps"]:
        yield Finding("slicing-helps", f"Slicing helps: {both}.")
    else:
        message = f"Slicing does not help {goal_text} beyond chance: {both}. Without --by the rule is simpler."
        yield Finding("slicing-does-not-help", message)


def about_small_slices(
    told: Mapping[str, Any], names: Sequence[str], labels: Sequence[LabelRecord]
) -> Iterator[Finding]:
    """Name the slices with too few positives to tell: for a floor, or else for every label."""
    small = {
        name: one.more["small_slices"] for name, one in zip(names, labels, strict=True) if "small_slices" in one.more
    }
    times = Counter(name for slices in small.values() for name in slices)
    if throughout := [name for name, count in times.items() if count == len(small)]:
        whose = "" if len(small) == len(names) else f" for {listing(small)}"
        where = f"Too few positives to tell{whose} in {counted(len(throughout), 'slice')}: {listing(throughout)}."
        yield _about_floors(where, tuple(small))
    if rest := times.total() - len(throughout) * len(small):
        label, name = next((label, one) for label, slices in small.items() for one in slices if one not in throughout)
        where = (
            f"In {rest:,} of the {(len(told['each']) - len(throughout)) * len(names):,} {'other ' * bool(throughout)}"
            f"pairs of a label and a slice there are too few positives to tell, "
            f"as for {quoted(label)} in {quoted(name)}."
        )
        yield _about_floors(where, tuple(small))
    sparse = [name for name, one in told["each"].items() if one["most_positives"] < FEW]
    if sparse and not small:
        message = (
            f"Too few positives to tell in {counted(len(sparse), 'slice')}: {listing(sparse)}. "
            "Their thresholds stay near the overall ones."
        )
        yield Finding("slices-too-small", message)


def _about_floors(where: str, labels: tuple[str, ...]) -> Finding:
    message = f"{where} There the threshold stays near the overall one, and no floor is promised."
    return Finding("slices-too-small", message, labels, "warning")
