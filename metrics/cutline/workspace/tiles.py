"""The tiles: the headline metrics of the open file, above the sliders."""

from typing import Any, Literal, NamedTuple

import numpy as np

from cutline.diagnosis.label_metrics import nan_as_none
from cutline.measures.counts import ratio
from cutline.measures.joint_metrics import ANY_FLAGGED, ANY_FPR, ANY_RECALL, JointMetric
from cutline.rule.rule import FLAG, OVERALL, REVIEW
from cutline.stats.joint_counts import JointCounts, can_count_rows
from cutline.tuning.goals import joint_metrics_of
from cutline.tuning.metrics_at_cuts import rows_in_review
from cutline.workspace.counting import SliderCounter
from cutline.workspace.displayed_metrics import (
    AS_A_PERCENTAGE,
    AS_A_RATE,
    COVERAGE,
    F1,
    FOR_THE_GOAL,
    IN_REVIEW,
    PRECISION,
    DisplayedMetric,
    MetricLayout,
)
from cutline.workspace.goal_settings import parsed_goal
from cutline.workspace.state import WorkspaceState
from cutline.workspace.together import common_joint_goal
from cutline.workspace.view import View

Average = Literal["macro", "micro"]
AVERAGE_HELP = {
    "macro": "Macro: the mean over labels, so every label counts equally.",
    "micro": "Micro: computed on all labels' decisions together, so frequent labels count more.",
}
ROWS_CAPTION = "A harmless row has no true label. Any flag blocks a row."
MOST_TILES = 3


class Tile(NamedTuple):
    """One headline metric.

    Attributes:
        average: How it combines the labels. "rows" is a share of rows, in which a row counts once however many labels
            it has. The browser cannot derive that from the labels' counts, so the server computes it.
        joint: For a metric of whole rows, the one that the server computes. `metric` then gives only its look.
    """

    title: str
    help: str
    average: Literal["macro", "micro", "sum", "rows"]
    metric: DisplayedMetric
    joint: JointMetric | None = None

    def to_dict(self, layout: MetricLayout) -> dict[str, Any]:
        measure = layout.metrics.index(self.metric)
        return {"title": self.title, "help": self.help, "mean": self.average, "measure": measure}


def tiles_part(state: WorkspaceState, view: View, layout: MetricLayout, counter: SliderCounter) -> dict[str, Any]:
    """Return the payload's entries for the tiles, and for the switch between the macro and the micro average."""
    goal = parsed_goal(state.settings.goal)
    average = view.average or ("micro" if goal and (goal.is_micro or goal.joint) else "macro")
    of_rows = _tiles_of_rows(state) if view.layout == FOR_THE_GOAL else []
    by_file = [file.decisions_at(state.sliders.rule) for file in counter.files] if of_rows else []
    joint_counts = [JointCounts(decisions.dataset, decisions.row_cuts()) for decisions in by_file]

    def counted(tile: Tile) -> list[Any]:
        """Return the value of a tile that counts rows, for the open file and any test file. It is None if unknown."""
        if tile.joint is None:
            return _shares_in_review(state, view, counter)
        return nan_as_none(np.array([counts.known_value(tile.joint) for counts in joint_counts]))

    return {
        "tilesCaption": ROWS_CAPTION if of_rows else "",
        "average": {"shown": average, "help": AVERAGE_HELP},
        "tiles": [
            tile.to_dict(layout) | ({"counted": counted(tile)} if tile.average == "rows" else {})
            for tile in of_rows or tiles_of(state, layout, average)
        ],
    }


def _tiles_of_rows(state: WorkspaceState) -> list[Tile]:
    """Return the tiles of a joint goal that counts whole rows, or none for any other goal."""
    goal = common_joint_goal(state)
    metrics = joint_metrics_of(goal.asked) if goal and not state.sliders.rule.slices else ()
    if not any(metric.counts_rows for metric in metrics):
        return []
    tiles = []
    for metric in list(dict.fromkeys([*metrics, ANY_FPR, ANY_RECALL, ANY_FLAGGED]))[:MOST_TILES]:
        name, look = metric.short_title or metric.title, AS_A_PERCENTAGE if metric.unit == "percent" else AS_A_RATE
        tiles.append(Tile(name[0].upper() + name[1:], metric.description, "rows", look, metric))
    return tiles


def tiles_of(state: WorkspaceState, layout: MetricLayout, average: Average, counts_rows: bool = True) -> list[Tile]:
    """Return a tile for each metric in `layout.headline`.

    A multi-class rule can abstain, so after the first metric its tiles say how many rows it answers, and how well.
    Without `counts_rows`, every tile is one that the browser can compute by itself.
    """
    data = state.data

    def tile(metric: DisplayedMetric) -> Tile:
        if len(data.names) == 1 or metric.adds_up:
            # The estimate for new data covers only the labels that have the common goal, so its cost may differ.
            scope = ", all labels" if state.settings.own_goals and len(data.names) > 1 else ""
            return Tile(metric.title + scope, metric.help, "sum", metric)
        if counts_rows and metric == IN_REVIEW and can_count_rows(data) and (state.study.test or data).has_rows:
            help_text = f"{metric.help} A row counts once, however many labels send it."
            return Tile("Rows in review", help_text, "rows", metric)
        return Tile(f"{average.title()} {metric.name}", f"{metric.help} {AVERAGE_HELP[average]}", average, metric)

    if "coverage" not in data.overall(data.ranking.counts(state.sliders.cuts[OVERALL, FLAG])):
        return list(map(tile, layout.headline))
    return [
        tile(F1 if common_joint_goal(state) else layout.headline[0]),  # a joint goal's metrics are the next two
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
