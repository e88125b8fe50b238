"""Builds the payload: the JSON data from which the browser draws the board (the sliders and the numbers by them).

The keys are the names that the JavaScript uses. A "side" is one of the files that are counted: the open file, and then
the test file if there is one. A "level" is the threshold that flags, or the review threshold. A "tile" is one of the
large numbers above the sliders.
"""

from dataclasses import replace
from typing import Any, TypedDict

import numpy as np

from cutline.arrays import Array
from cutline.data.score_levels import flagged_levels
from cutline.diagnosis.label_metrics import nan_as_none
from cutline.measures.curves import curve
from cutline.phrases import threshold_text
from cutline.render.short_names import short_names
from cutline.rule.rule import FLAG, OVERALL
from cutline.stats.missing_truth import unsupported
from cutline.tuning.shortfalls import label_shortfall
from cutline.workspace.counting import CountsAndCost, SliderCounter
from cutline.workspace.displayed_metrics import WORKLOAD, MetricLayout
from cutline.workspace.goal_menu import REVIEW_MENU, chosen_goal, common_menu, label_menu
from cutline.workspace.goal_settings import DEFAULT_CONFIDENCE
from cutline.workspace.options import option_fields
from cutline.workspace.rates import percent_text
from cutline.workspace.state import WorkspaceState
from cutline.workspace.tiles import tiles_part
from cutline.workspace.view import LABELS_PER_PAGE, ORDERS, View

NAME_LENGTH = 24  # in characters; a longer name is shortened beside its slider
NO_ROC_CURVE = "Non-entities cannot be counted, so there is no ROC curve."


class LabelRow(TypedDict):
    """What the browser needs to draw one label's slider and bars.

    Attributes:
        own: Whether the label has a custom threshold.
        thresholds: The threshold of each level.
        words: For each level, the threshold in words ("6 or more") if the scores take only a few values.
        counts: TP, FP, TN and the cost, indexed by level and then by file (the open file, then the test file).
        totals: The numbers of positives, negatives and rows in each file.
        full_bar_cost: The cost at which the cost bar is drawn full.
        band: The range of thresholds that do about as well as the tuned one.
        shortfall: The metric to expect on new data, if that is well short of the label's goal.
        status, note: What the last tuning recorded about this label, if that still applies.
        marks: The position and the tooltip of each grey tick, which shows the threshold of another slice.
        table: The counts at every position of the slider. See `SliderCounter.label_table`.
    """

    label: int
    name: str
    own: bool
    locked: bool
    thresholds: list[float]
    words: list[str | None]
    counts: list[list[dict[str, float | None]]]
    totals: list[dict[str, float]]
    full_bar_cost: float
    band: tuple[float, ...] | None
    shortfall: str | None
    status: str | None
    note: str | None
    marks: list[tuple[float, str]]
    table: str


def board_payload(
    state: WorkspaceState, view: View, layout: MetricLayout, counter: SliderCounter, listed: list[int]
) -> dict[str, Any]:
    """Return the payload with a slider for each of the `listed` labels.

    The data of the chosen label is always included, because the panel beside the sliders shows it.
    """
    data = state.data
    ticks = (counter.track.ticks + 0.0).tolist()  # Adding 0.0 turns -0.0 into 0.0.
    return {
        "unit": data.unit,
        "scored": data.kind is not None,
        "hasNegatives": data.has_negatives,
        "labels": len(data.names),
        "skipsAbsentLabels": counter.skips_absent_labels,
        "track": {**vars(counter.track), "ticks": ticks, "lowerIsPositive": data.spec.lower_is_positive},
        **_goal_part(state),
        **_view_part(state, view),
        **metrics_part(layout),
        **tiles_part(state, view, layout, counter),
        "curve": _curve_part(state, view, counter),
        **_sliders_part(state, view, counter, list(dict.fromkeys([*listed, view.label]))),
        "listed": listed,
        "chosen": view.label,
    }


def _goal_part(state: WorkspaceState) -> dict[str, Any]:
    """Return the payload's entries for the goal, its guarantee and the other options of a tuning."""
    data, confidence, labels = state.data, state.settings.confidence, state.unlocked_labels
    menus = {"common": common_menu(data), "label": label_menu(data), "review": REVIEW_MENU}
    return {
        "menus": {name: [vars(form) for form in menu] for name, menu in menus.items()},
        "goal": chosen_goal(state.settings.goal, menus["common"]),
        "guarantee": {
            "applies": state.has_constraint,
            "subject": "it" if replace(state.settings, review=None).has_constraint(labels) else "the review goal",
            "isPossible": state.can_guarantee,
            "isOn": state.confidence is not None,
            "confidence": percent_text(confidence or DEFAULT_CONFIDENCE),
        },
        "ownGoals": len(state.settings.own_goals),
        "options": [field.to_dict() for field in option_fields(state)],
        "canRestore": state.current_tuning.is_same_data and not all(state.current_tuning.records),
    }


def _view_part(state: WorkspaceState, view: View) -> dict[str, Any]:
    """Return the payload's entries for the list of labels: its search and order, its metrics and the slices."""
    rule = state.sliders.rule
    return {
        "view": {
            "search": view.search,
            "order": view.order,
            "orders": list(ORDERS),
            "page": view.page,
            "size": LABELS_PER_PAGE,
            "found": len(view.labels),
            "unfolded": view.unfolded,
        },
        "metrics": {
            "offered": MetricLayout.choices(state.data),
            "shown": view.layout,
            "asksVolume": view.layout == WORKLOAD,
            "volume": view.rows_per_day,
        },
        "slices": {"names": ["All rows", *(f"{rule.by}: {name}" for name in rule.slices)], "shown": view.slice_index},
        "leader": "global" if view.slice_index == OVERALL else "overall",
    }


def metrics_part(layout: MetricLayout) -> dict[str, Any]:
    """Return the payload's entries for the metrics. Bars and tiles refer to a metric by its index in "measures"."""
    metrics = layout.metrics
    return {
        "measures": [metric.to_dict() for metric in metrics],
        "bars": [metrics.index(metric) for metric in layout.bars],
        "lead": metrics.index(layout.headline[0]),
    }


def _curve_part(state: WorkspaceState, view: View, counter: SliderCounter) -> dict[str, Any] | None:
    """Return the points and the areas of the chosen label's curves, or None if the predictions have no scores."""
    data = state.data
    if data.kind is None:
        return None
    ranking, areas = counter.curve_subject(view.label, view.slice_index)
    points, note = curve(ranking), ""
    if view.slice_index == OVERALL and data.curve_ranking is not data.ranking:
        note = "The curves show this class against the rest. A row gets only its top class, so a dot can be off them."
    elif view.slice_index == OVERALL and state.sliders.rule.slices:
        note = "The curves use one threshold for all rows. Slices can have their own, so a dot can be off them."
    elif not data.has_negatives:
        note = NO_ROC_CURVE
    roc_auc, average_precision = nan_as_none(np.array(areas))
    return {
        "tp": points.counts.tp.tolist(),
        "fp": points.counts.fp.tolist(),
        "cuts": points.cuts.clip(-1e300, 1e300).tolist(),  # JSON has no infinity
        "rocAuc": roc_auc,
        "averagePrecision": average_precision,
        "note": note,
    }


def _sliders_part(state: WorkspaceState, view: View, counter: SliderCounter, labels: list[int]) -> dict[str, Any]:
    """Return the payload's entries for the global slider, for the sliders of `labels`, and for the averages.

    For each file and level, `SliderCounter.terms` is summed in three ways: over all labels ("now"), over the labels
    with a custom threshold ("own"), and over the other labels at each stop of the global slider ("following").
    """
    sliders, slice_index = state.sliders, view.slice_index
    thresholds, cuts, custom = (array[slice_index] for array in (sliders.rule.thresholds, sliders.cuts, sliders.custom))
    counted = [
        [counter.count(file, level, thresholds[level], cuts[level]) for level in counter.levels]
        for file in counter.files
    ]
    sides = [
        {
            "totals": {name: float(values.sum()) for name, values in _totals(by_level[FLAG]).items()},
            "levels": [
                {
                    "now": terms.sum(axis=1).tolist(),
                    "own": (terms @ custom).tolist(),
                    "following": counter.sums_at_global_stops(file_index, level, custom),
                }
                for level, terms in enumerate(map(counter.terms, by_level))
            ],
        }
        for file_index, by_level in enumerate(counted)
    ]
    misleading, menu = _misleading_formulas(state, counter), label_menu(state.data)
    shortened = short_names(state.data.names, NAME_LENGTH)
    return {
        "shared": {"thresholds": sliders.global_thresholds.tolist(), "stops": counter.global_stops.tolist()},
        "followers": int((~custom).sum()),
        "sides": sides,
        "unsupported": sorted({formula for formulas in misleading.values() for formula in formulas}),
        "rows": [
            {
                **_label_row(state, slice_index, counter, counted, label),
                "unsupported": misleading.get(label, []),
                "shortName": shortened[label],
                "goal": chosen_goal(state.settings.own_goals.get(label, ""), menu),
            }
            for label in labels
        ],
    }


def _misleading_formulas(state: WorkspaceState, counter: SliderCounter) -> dict[int, list[str]]:
    """Return the formula keys of the displayed metrics that would be biased, by label.

    This happens when a row's score influenced whether it was given a truth, as when only flagged rows were checked.
    """
    metrics = [displayed.metric for displayed in counter.metrics]
    one_sided = [metric for metric in metrics if metric.truth_needed in ("flagged", "unflagged")]
    return {
        label: [metric.formula_key for metric in metrics if metric not in one_sided or metric.key in keys]
        for label, keys in unsupported(state.data, state.decisions.row_cuts()).items()
    }


def _totals(counted: CountsAndCost) -> dict[str, Array]:
    return {"positives": counted.counts.support, "negatives": counted.counts.negatives, "rows": counted.counts.total}


def _label_row(
    state: WorkspaceState, slice_index: int, counter: SliderCounter, counted: list[list[CountsAndCost]], label: int
) -> LabelRow:
    """Return the data for one label's slider. `counted[file][level]` has the current counts of all labels."""
    sliders, record = state.sliders, state.current_tuning.records[label]
    cuts = sliders.cuts[slice_index, :, label]
    tokens = counter.true_negative_tokens(label, cuts)

    def label_counts(by_level: list[CountsAndCost], level: int) -> dict[str, float | None]:
        counts, cost = by_level[level]
        tn = None if tokens is None else tokens[level].item()
        return {"tp": counts.tp[label].item(), "fp": counts.fp[label].item(), "cost": cost[label].item(), "tn": tn}

    return LabelRow(
        label=label,
        name=state.data.names[label],
        own=bool(sliders.custom[slice_index, label]),
        locked=bool(sliders.locked[label]),
        thresholds=sliders.rule.thresholds[slice_index, :, label].tolist(),
        words=[flagged_levels(state.data, label, cut) for cut in cuts],
        counts=[[label_counts(by_level, level) for by_level in counted] for level in counter.levels],
        totals=[{name: values[label].item() for name, values in _totals(side[FLAG]).items()} for side in counted],
        full_bar_cost=counter.full_bar_cost(label),
        band=state.bands[label] if slice_index == OVERALL else None,
        shortfall=found.estimate if (found := label_shortfall(record)) else None,
        status=record.status if record else None,
        note=record.note if record else None,
        marks=_other_slices_marks(state, slice_index, label),
        table=counter.label_table(label),
    )


def _other_slices_marks(state: WorkspaceState, slice_index: int, label: int) -> list[tuple[float, str]]:
    """Return the position and the tooltip of each tick on a label's slider that shows another slice's threshold.

    A slice's slider shows the overall threshold. The overall slider shows the custom thresholds of the slices.
    """
    rule = state.sliders.rule
    marked = [OVERALL] if slice_index != OVERALL else np.flatnonzero(state.sliders.custom[:, label]).tolist()
    names, thresholds = ("overall", *rule.slices), rule.thresholds[:, FLAG, label].tolist()
    return [
        (thresholds[index], f"{names[index]}: {threshold_text(thresholds[index])}")
        for index in marked
        if index != slice_index
    ]
