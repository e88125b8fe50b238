"""The chosen label's curves, for the rows on view. No threshold changes them; only their markers move."""

import numpy as np

from cutline.measures.curves import Curve
from cutline.render.charts import curves
from cutline.render.charts.style import Chart
from cutline.rule.rule import FLAG, OVERALL
from cutline.workspace.measures import COST
from cutline.workspace.workspace import Workspace


def label_charts(workspace: Workspace, height: int) -> dict[str, Chart]:
    """Under "precision", "roc" (not for spans), "threshold" and, with a cost goal, "cost"."""
    work, view = workspace.work, workspace.view
    counter = workspace.board.counter(work, view)
    key = counter, view.label, height
    return workspace.board.kept("charts", key, lambda: _charts(workspace, height))


def _charts(workspace: Workspace, height: int) -> dict[str, Chart]:
    data, label, line = workspace.work.data, workspace.view.label, workspace.view.at_slice
    counter = workspace.board.counter(workspace.work, workspace.view)
    of_slice = None if line == OVERALL else counter.sides[0].ranking(line)[label]
    subject = (
        curves.Subject(data.names[label], label, of_slice, of_slice.areas())
        if of_slice
        else curves.Subject.of(data, label)
    )
    charts = {"precision": curves.precision_recall([subject], height, no_skill=data.has_negatives)}
    if data.has_negatives:
        charts["roc"] = curves.roc([subject], height)
    charts["threshold"] = curves.against_threshold(data, label, height + 30, ranking=of_slice)
    if counter.prices:
        stops = counter.track.stops(data.ranking[label])
        cuts = data.scale.cuts(stops)
        tally = counter.tally(counter.sides[0], FLAG, stops[:, None], cuts[:, None], label)
        points = Curve(cuts, stops, tally.counts[:, 0])
        charts["cost"] = curves.cost_against_threshold(data, label, points, np.ravel(COST.of(tally)), height + 30)
    return charts
