"""Whether thresholds by slice do better on held-out rows than one threshold a label."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.core.counts import Z_95, Counts
from cutline.core.finding import Finding
from cutline.core.missing_truth import labels_with_gaps
from cutline.core.slicing import Slicing
from cutline.phrases import counted, listing, quoted
from cutline.tuning.estimates import Estimates
from cutline.tuning.expected import stored
from cutline.tuning.goal_figures import Figure, with_rows_as_total
from cutline.tuning.goals import Floor, Goal, leading_goal
from cutline.tuning.headline import figure_phrase, figure_text
from cutline.tuning.held_out import HeldOut
from cutline.tuning.promises import chance_of_as_many

FALSE_ALARMS = 0.05  # that a floor is said to break in some slice, over all slices and labels


def _by_slice(held_out: HeldOut, slicing: Slicing, staked: bool = False) -> Counts:
    """Slices x labels, without the rows that are in none."""
    dataset, size = held_out.dataset, len(slicing.names) + 1
    counts = dataset.tally(held_out.cuts, slicing.of_row, size, staked=staked)
    return with_rows_as_total(dataset, counts, np.bincount(slicing.of_row, dataset.weights, size)[:, None])[1:]


def _figures_by_slice(held_out: HeldOut, slicing: Slicing, goal: Goal, labels: Array) -> dict[str, list[float | None]]:
    dataset, counts = held_out.dataset, _by_slice(held_out, slicing)[:, labels]
    staked = None if dataset.amounts is None else _by_slice(held_out, slicing, staked=True)[:, labels]

    def values(figure: Figure) -> Array:
        lacking = labels_with_gaps(dataset) if figure.key == "flagged" else held_out.outcome.cannot_give(figure)
        if np.isin(lacking, labels).any():
            return np.full(len(slicing.names), np.nan)
        return figure.of(counts.sum()) if goal.pools(figure) else figure.of_all(figure.of(counts, staked))

    return {figure.key: list(map(stored, values(figure).tolist())) for figure in goal.figures}


def _broken_slices(unsliced: HeldOut, slicing: Slicing, floors: Sequence[Floor], labels: Array) -> list[str]:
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
        f"expect {figure_phrase({**told, 'interval': None})}, against {figure_text(told['unsliced'])} with one "
        f"threshold a label, a gain of {figure_text(told['gain'])} ({figure_text(low)} to {figure_text(high)})"
    )
    if broken := told["floor_broken_unsliced"]:
        message = (
            f"Slicing helps: one threshold a label would break {goal_text} in {listing(broken)}. By slice, {both}."
        )
        yield Finding("slicing-helps", message)
    elif told["helps"]:
        yield Finding("slicing-helps", f"Slicing helps: {both}.")
    else:
        yield Finding("slicing-does-not-help", f"Slicing does not help here: {both}. Leave --by out; that is simpler.")


def about_small_slices(names: Sequence[str], small: Mapping[int, Sequence[str]], has_floors: bool) -> Iterator[Finding]:
    """`small` has each label's slices with too few positives to tell."""
    if not small:
        return
    times: dict[str, int] = {}
    for slices in small.values():
        times |= {name: times.get(name, 0) + 1 for name in slices}
    worst = sorted(times, key=lambda name: -times[name])
    whose = f"for {quoted(names[next(iter(small))])}" if len(small) == 1 else f"for {counted(len(small), 'label')}"
    kept = "A floor is met on their own few rows, and is not promised there." if has_floors else ""
    message = (
        f"Too few positives to tell in {counted(len(worst), 'slice')} ({listing(worst)}), {whose}. "
        f"Their thresholds stay near the overall ones. {kept}"
    )
    labels = tuple(names[at] for at in small)
    yield Finding("slices-too-small", message.rstrip(), labels, "warning" if has_floors else "note")
