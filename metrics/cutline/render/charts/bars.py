"""Bar charts and dot plots of labels or slices, the reliability diagram, and the training loss curves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.diagnosis.reliability import CALIBRATED
from cutline.measures.counts import Counts
from cutline.measures.metrics import MAIN_METRICS
from cutline.render.charts import style
from cutline.render.charts.style import (
    COLOURS,
    NEGATIVE,
    RATE_NAMES,
    SERIES,
    Chart,
    as_hover_text,
    line,
    name_axis,
    share_axis,
)
from cutline.tuning.undefined import values_or_nan

GAIN, LOSS = COLOURS["f1"], SERIES[1]
MOST_DOTS = 40  # more than this would crowd a chart


def rate_bars(names: Sequence[str], counts: Counts, labels: Array) -> Chart:
    """Draw bars of precision, recall and F1 for the labels whose indexes are in `labels`.

    `names` and `counts` cover all labels, and so does the chart's table.
    """
    shown = [names[label] for label in labels]
    rates = {metric.key: values_or_nan(metric, counts) for metric in MAIN_METRICS}
    hover = {"hovertext": [as_hover_text(name) for name in shown], "hovertemplate": "%{hovertext}: %{y:.3f}"}
    traces = [
        {"type": "bar", "y": values[labels], "name": RATE_NAMES[key], "marker": {"color": COLOURS[key]}, **hover}
        for key, values in rates.items()
    ]
    layout = {
        "xaxis": name_axis(shown, tickangle=-40 if len(shown) > 6 else 0),
        "yaxis": share_axis("", range=[0, 1.02]),
        "showlegend": True,
        "legend": {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"},
    }
    title = "Precision, recall and F1"
    table = pd.DataFrame({"label": names, **rates})
    return Chart(title, style.figure(traces, title, 360, **layout), table)


def intervals(title: str, table: Any, name: str, value: str, axis: str, gain: int = 0, most: int = MOST_DOTS) -> Chart:
    """Draw a dot for each row of a data frame, with whiskers for its interval.

    Args:
        title: The chart's title.
        table: The data frame, in the order in which to draw its rows.
        name: The column that names each row.
        value: The column of values. The interval is in the columns of that name with "_low" and "_high" added.
        axis: The title of the value axis.
        gain: 0 for plain values. For differences, 1 if a positive difference is better and -1 if a negative one is.
            Differences are coloured as gains or losses, or grey if the interval includes zero. If there are more than
            `most` differences, the first and the last rows are drawn and the middle is left out.
        most: The maximum number of rows to draw.
    """
    shown = table.dropna(subset=value)
    shown = shown.iloc[np.r_[: most // 2, -most // 2 : 0]] if gain and len(shown) > most else shown.head(most)
    values, low, high = shown[value], shown[f"{value}_low"], shown[f"{value}_high"]
    colours = np.select([low > 0, high < 0], [GAIN, LOSS][::gain], NEGATIVE) if gain else np.full(len(shown), GAIN)
    traces = []
    for colour in (GAIN, LOSS, NEGATIVE):
        rows = np.flatnonzero(colours == colour)
        whiskers = {"array": (high - values).iloc[rows], "arrayminus": (values - low).iloc[rows], "color": colour}
        hover = {
            "hovertext": [as_hover_text(text) for text in shown[name].iloc[rows]],
            "hovertemplate": "%{hovertext}: %{x:.3f}<extra></extra>",
        }
        marker = {"color": colour, "size": 8}
        traces.append(style.dots(values.iloc[rows], rows, marker, error_x=whiskers | {"width": 0}, **hover))
    zero = {"zeroline": True, "zerolinecolor": NEGATIVE, "rangemode": "tozero" if gain else "normal"}
    layout = {
        "xaxis": {"title": {"text": axis}, "fixedrange": True, "showgrid": True, **zero},
        "yaxis": name_axis(list(shown[name]), range=[len(shown) - 0.4, -0.6]),
    }
    return Chart(title, style.figure(traces, title, max(200, 90 + 19 * len(shown)), **layout), table)


def reliability(points: Any) -> Chart:
    """Draw the observed share of positives against the predicted probability, before and after calibration.

    `points` is `Reliability.points`.
    """
    traces = [style.guide([0, 1], [0, 1])]
    for method, bins in points.groupby("method", sort=False):
        colour, name = (GAIN, f"{method}, on held-out rows") if method == CALIBRATED else (SERIES[0], method)
        hover = "predicted %{x:.2f}, observed %{y:.2f} (%{customdata:,} rows)"
        trace = line(bins.predicted, bins.observed, colour, name, customdata=bins.rows, hovertemplate=hover)
        whiskers = {"array": bins.high - bins.observed, "arrayminus": bins.observed - bins.low}
        traces.append(trace | {"mode": "lines+markers", "error_y": whiskers | {"width": 0, "thickness": 1}})
    axes = {"xaxis": share_axis("predicted probability"), "yaxis": share_axis("share that is true")}
    return Chart("Reliability", style.figure(traces, "Reliability", 440, **axes, **style.legend_below()), points)


def loss_curves(history: Any, parting: float | None) -> Chart:
    """Draw the training and validation losses against the training step.

    `history` is a data frame with the columns step, train and validation. `parting` is the training step at which
    overfitting begins, which gets a vertical line, or None.
    """
    traces = []
    for column, name, colour in (("train", "training", SERIES[0]), ("validation", "validation", SERIES[1])):
        logged = history[np.isfinite(history[column])]
        mode = "lines+markers" if len(logged) < MOST_DOTS else "lines"
        traces.append(line(logged.step, logged[column], colour, name, mode=mode))
    axes = {"xaxis": {"title": {"text": "training step"}}, "yaxis": {"title": {"text": "loss (lower is better)"}}}
    figure = style.figure(traces, "Loss", 380, **axes, **style.legend_below())
    if parting is not None:
        figure.add_vline(parting, line={"dash": "dash", "color": NEGATIVE}, annotation_text="overfitting begins")
    return Chart("Loss", figure, history)
