"""The tiles: the headline metrics of the open file, above the sliders."""

from typing import Any, Literal, NamedTuple

import numpy as np

from cutline.measures.counts import ratio
from cutline.rule.rule import FLAG, OVERALL, REVIEW
from cutline.stats.joint_counts import can_count_rows
from cutline.tuning.metrics_at_cuts import rows_in_review
from cutline.workspace.counting import SliderCounter
from cutline.workspace.displayed_metrics import COVERAGE, IN_REVIEW, PRECISION, DisplayedMetric, MetricLayout
from cutline.workspace.goal_settings import parsed_goal
from cutline.workspace.state import WorkspaceState
from cutline.workspace.view import View

AVERAGE_HELP = {
    "macro": "Macro: the mean over labels, so every label counts equally.",
    "micro": "Micro: computed on all labels' decisions together, so frequent labels count more.",
}


class Tile(NamedTuple):
    """One headline metric.

    Attributes:
        average: How it combines the labels. "rows" is a share of rows, in which a row counts once however many labels
            it has. The browser cannot derive that from the labels' counts, so the server computes it.
    """

    title: str
    help: str
    average: Literal["macro", "micro", "sum", "rows"]
    metric: DisplayedMetric


def tiles_part(state: WorkspaceState, view: View, layout: MetricLayout, counter: SliderCounter) -> dict[str, Any]:
    """Return the payload's entries for the tiles, and for the switch between the macro and the micro average."""
    goal = parsed_goal(state.settings.goal)
    average = view.average or ("micro" if goal and goal.is_micro else "macro")
    return {
        "average": {"shown": average, "help": AVERAGE_HELP},
        "tiles": [
            {
                "title": tile.title,
                "help": tile.help,
                "mean": tile.average,
                "measure": counter.metrics.index(tile.metric),
            }
            | ({"counted": _shares_in_review(state, view, counter)} if tile.average == "rows" else {})
            for tile in _tiles(state, layout, average)
        ],
    }


def _tiles(state: WorkspaceState, layout: MetricLayout, average: Literal["macro", "micro"]) -> list[Tile]:
    """Return a tile for each metric in `layout.headline`.

    A multi-class rule can abstain, so after the first metric its tiles say how many rows it answers, and how well.
    """
    data = state.data

    def tile(metric: DisplayedMetric) -> Tile:
        if len(data.names) == 1 or metric.adds_up:
            # The estimate for new data covers only the labels that have the common goal, so its cost may differ.
            scope = ", all labels" if state.settings.own_goals and len(data.names) > 1 else ""
            return Tile(metric.title + scope, metric.help, "sum", metric)
        if metric == IN_REVIEW and can_count_rows(data) and (state.study.test or data).has_rows:
            help_text = f"{metric.help} A row counts once, however many labels send it."
            return Tile("Rows in review", help_text, "rows", metric)
        return Tile(f"{average.title()} {metric.name}", f"{metric.help} {AVERAGE_HELP[average]}", average, metric)

    if "coverage" not in data.overall(data.ranking.counts(state.sliders.cuts[OVERALL, FLAG])):
        return list(map(tile, layout.headline))
    return [
        tile(layout.headline[0]),
        Tile("Rows answered", COVERAGE.help, "sum", COVERAGE),
        Tile("Answered right", "The share of answered rows whose class is right.", "micro", PRECISION),
    ]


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
