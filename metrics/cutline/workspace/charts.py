"""The chosen label's charts, for the rows in view. Moving a threshold moves only a marker, so they are cached."""

import numpy as np

from cutline.measures.curves import Curve
from cutline.render.charts import curves
from cutline.render.charts.style import Chart
from cutline.rule.rule import FLAG, OVERALL
from cutline.workspace.counting import SliderCounter
from cutline.workspace.displayed_metrics import COST
from cutline.workspace.view import View
from cutline.workspace.workspace import Workspace


def label_charts(workspace: Workspace, height: int) -> dict[str, Chart]:
    """Return the charts of the chosen label, by name. `height` is in pixels.

    The names are "precision" (the precision-recall curve), "roc" (absent for spans), "threshold" (metrics against the
    threshold) and "cost" (present only if the goal is a cost).
    """
    counter, view = workspace.counter(), workspace.view
    return workspace.cached("charts", (counter, view.label, height), lambda: _draw_charts(counter, view, height))


def _draw_charts(counter: SliderCounter, view: View, height: int) -> dict[str, Chart]:
    data, label, open_file = counter.data, view.label, counter.files[0]
    subject = curves.Subject(data.names[label], label, *counter.curve_subject(label, view.slice_index))
    slice_ranking = None if view.slice_index == OVERALL else subject.ranking
    charts = {"precision": curves.precision_recall([subject], height, no_skill=data.has_negatives)}
    if data.has_negatives:
        charts["roc"] = curves.roc([subject], height)
    charts["threshold"] = curves.against_threshold(data, label, height + 30, ranking=slice_ranking)
    if counter.costs:
        stops = counter.track.stops(data.ranking[label])
        cuts = data.scale.cuts(stops)
        counted = counter.count(open_file, FLAG, stops[:, None], cuts[:, None], label)
        points = Curve(cuts, stops, counted.counts[:, 0])
        charts["cost"] = curves.cost_against_threshold(
            data, label, points, np.ravel(COST.values(*counted)), height + 30
        )
    return charts
