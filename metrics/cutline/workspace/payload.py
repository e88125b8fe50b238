"""Builds the payload: the JSON data from which the browser draws the board (the sliders and the numbers by them).

The keys are the names that the JavaScript uses. A "side" is one of the files that are counted: the open file, and then
the test file if there is one. A "level" is the threshold that flags, or the review threshold. A "tile" is one of the
large numbers above the sliders.
"""

from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np

from cutline.arrays import Array
from cutline.data.score_levels import flagged_levels
from cutline.measures.counts import ratio
from cutline.phrases import threshold_text
from cutline.rule.rule import FLAG, OVERALL, REVIEW
from cutline.stats.missing_truth import unsupported
from cutline.tuning.metrics_at_cuts import can_count_rows, rows_in_review
from cutline.workspace.counting import CountsAndCost, SliderCounter
from cutline.workspace.displayed_metrics import COVERAGE, IN_REVIEW, PRECISION, WORKLOAD, DisplayedMetric, MetricLayout
from cutline.workspace.goal_settings import form_of, forms_for
from cutline.workspace.state import WorkspaceState
from cutline.workspace.view import LABELS_PER_PAGE, ORDERS, View

MAX_TILES = 6
AVERAGE_HELP = {
    "macro": "This is the mean over labels, so every label counts equally.",
    "micro": "This is computed over all labels' decisions together.",
}

# How a tile combines the labels. "rows" is a share of rows, in which a row counts once however many labels it has. The
# browser cannot derive that from the labels' counts, so the server computes it.
Average = Literal["macro", "micro", "sum", "rows"]


class Tile(NamedTuple):
    """One of the large numbers above the sliders."""

    title: str
    help: str
    average: Average
    metric: DisplayedMetric


class LabelRow(TypedDict):
    """What the browser needs to draw one label's slider and bars.

    Attributes:
        own: Whether the label has a custom threshold.
        goal: The label's own goal, or None if it has the common goal.
        thresholds: The threshold of each level.
        words: For each level, the threshold in words ("6 or more") if the scores take only a few values.
        counts: TP, FP, TN and the cost, indexed by level and then by file (the open file, then the test file).
        totals: The numbers of positives, negatives and rows in each file.
        full_bar_cost: The cost at which the cost bar is drawn full.
        band: The range of thresholds that do about as well as the tuned one.
        status, note: What the last tuning recorded about this label, if that still applies.
        marks: The position and the tooltip of each grey tick, which shows the threshold of another slice.
        table: The counts at every position of the slider. See `SliderCounter.label_table`.
    """

    label: int
    name: str
    own: bool
    locked: bool
    goal: str | None
    thresholds: list[float]
    words: list[str | None]
    counts: list[list[dict[str, float | None]]]
    totals: list[dict[str, float]]
    full_bar_cost: float
    band: tuple[float, ...] | None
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
        "default": data.default,
        "track": {**vars(counter.track), "ticks": ticks, "lowerIsPositive": data.spec.lower_is_positive},
        **_controls_part(state, view),
        **_metrics_part(state, view, layout, counter),
        **_sliders_part(state, view, counter, list(dict.fromkeys([*listed, view.label]))),
        "listed": listed,
        "chosen": view.label,
    }


def _controls_part(state: WorkspaceState, view: View) -> dict[str, Any]:
    """Return the payload's entries for the menus: the goal, the search and order, the metrics and the slices."""
    rule, forms = state.sliders.rule, forms_for(state.data)
    form_index, number = form_of(state.settings.goal, forms)
    return {
        "goal": {
            "forms": [
                {"id": index, "title": form.title, "around": form.prompt and form.prompt.split("{}")}
                for index, form in forms.items()
            ],
            "form": form_index,
            "number": number,
            "text": state.settings.goal,
            "guarantee": _guarantee_text(state),
            "examples": [form.example for form in forms.values()],
        },
        "view": {
            "search": view.search,
            "order": view.order,
            "orders": list(ORDERS),
            "page": view.page,
            "size": LABELS_PER_PAGE,
            "found": len(view.labels),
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


def _guarantee_text(state: WorkspaceState) -> str:
    """Return the words beside the goal that say whether its constraints will be guaranteed."""
    if not state.has_constraint:
        return ""
    if state.confidence is not None:
        return f"with {100 * state.confidence:g}% confidence"
    return "no guarantee" if state.data.weights is None else "no guarantee: rows are weighted"


def _metrics_part(state: WorkspaceState, view: View, layout: MetricLayout, counter: SliderCounter) -> dict[str, Any]:
    """Return the payload's entries for the metrics. Bars and tiles refer to a metric by its index in "measures"."""
    metrics = counter.metrics
    tiles = [
        {"title": tile.title, "help": tile.help, "mean": tile.average, "measure": metrics.index(tile.metric)}
        | ({"counted": _shares_in_review(state, view, counter)} if tile.average == "rows" else {})
        for tile in _tiles(state, layout)
    ]
    return {
        "measures": [metric.to_dict() for metric in metrics],
        "bars": [metrics.index(metric) for metric in layout.bars],
        "lead": metrics.index(layout.headline[0]),
        "tiles": tiles,
        "untuned": counter.sums_at_default.tolist(),
    }


def _tiles(state: WorkspaceState, layout: MetricLayout) -> list[Tile]:
    """Return the tiles to show: usually the macro and the micro average of each metric in `layout.headline`.

    A metric gets only one tile if there is one label, or if it is summed over the labels. For multi-class data,
    precision and coverage replace the tiles of the second average.
    """
    data = state.data

    def tile(metric: DisplayedMetric, average: Average) -> Tile:
        if len(data.names) == 1 or metric.adds_up:
            # The status line speaks only of the labels that have the common goal, so its cost may differ.
            scope = " of all labels" if state.settings.own_goals and len(data.names) > 1 else ""
            return Tile(metric.title + scope, metric.help, "sum", metric)
        if metric == IN_REVIEW and can_count_rows(data) and (state.study.test or data).has_rows:
            help_text = f"{metric.help} A row counts once, however many labels send it."
            return Tile("Rows in review", help_text, "rows", metric)
        return Tile(f"{average.title()} {metric.name}", f"{metric.help} {AVERAGE_HELP[average]}", average, metric)

    averages: list[Average] = ["micro", "macro"] if "micro" in state.settings.goal.lower() else ["macro", "micro"]
    tiles = list(dict.fromkeys(tile(metric, average) for average in averages for metric in layout.headline))
    if "coverage" in data.overall(data.ranking.counts(state.sliders.cuts[OVERALL, FLAG])):
        tiles[len(layout.headline) :] = [
            Tile("Answered right", "The share of answered rows whose class is right.", "micro", PRECISION),
            Tile(COVERAGE.title, COVERAGE.help, "micro", COVERAGE),
        ]
    return tiles[:MAX_TILES]


def _shares_in_review(state: WorkspaceState, view: View, counter: SliderCounter) -> list[float]:
    """Return the weighted share of the rows in view that go to review, for the open file and any test file."""
    shares = []
    for file in counter.files:
        decisions = file.decisions_at(state.sliders.rule)
        dataset, weights = decisions.dataset, decisions.dataset.row_weights()
        in_review = rows_in_review(dataset, decisions.row_cuts(), decisions.row_cuts(REVIEW))
        weights = np.ones(dataset.rows) if weights is None else weights
        if view.slice_index != OVERALL:
            weights = weights * (decisions.slice_of_row == view.slice_index)
        shares.append(float(ratio(weights @ in_review, weights.sum())))
    return shares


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
    misleading = _misleading_formulas(state, counter)
    return {
        "shared": {"thresholds": sliders.global_thresholds.tolist(), "stops": counter.global_stops.tolist()},
        "followers": int((~custom).sum()),
        "sides": sides,
        "unsupported": sorted({formula for formulas in misleading.values() for formula in formulas}),
        "rows": [
            {**_label_row(state, slice_index, counter, counted, label), "unsupported": misleading.get(label, [])}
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
        goal=state.settings.own_goals.get(label),
        thresholds=sliders.rule.thresholds[slice_index, :, label].tolist(),
        words=[flagged_levels(state.data, label, cut) for cut in cuts],
        counts=[[label_counts(by_level, level) for by_level in counted] for level in counter.levels],
        totals=[{name: values[label].item() for name, values in _totals(side[FLAG]).items()} for side in counted],
        full_bar_cost=counter.full_bar_cost(label),
        band=state.bands[label] if slice_index == OVERALL else None,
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
