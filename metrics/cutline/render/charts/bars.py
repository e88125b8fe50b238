"""Charts with one entry for each label or slice, and the two about training."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.measures.counts import RATES, Counts
from cutline.render.charts import style
from cutline.render.charts.style import COLOURS, FAINT, RATE_NAMES, SERIES, Chart, as_text, line, name_axis, share_axis

GAIN, LOSS = COLOURS["f1"], SERIES[1]


def rate_bars(names: Sequence[str], counts: Counts, labels: Array) -> Chart:
    """The chart draws `labels`, and its table holds them all."""
    shown, rates = [names[at] for at in labels], counts[labels].rates()
    hovers = [as_text(name, 60) for name in shown]
    traces = [
        {
            "type": "bar",
            "y": values,
            "name": RATE_NAMES[rate],
            "marker": {"color": COLOURS[rate]},
            "hovertext": hovers,
            "hovertemplate": "%{hovertext}: %{y:.3f}",
        }
        for rate, values in zip(RATES, rates, strict=True)
    ]
    layout = {
        "xaxis": name_axis(shown, tickangle=-40 if len(shown) > 6 else 0),
        "yaxis": share_axis("", range=[0, 1.02]),
    }
    legend = {
        "showlegend": True,
        "legend": {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"},
    }
    title, table = (
        "Precision, recall and F1",
        pd.DataFrame({"label": names, **dict(zip(RATES, counts.rates(), strict=True))}),
    )
    return Chart(title, style.figure(traces, title, 360, **layout, **legend), table)


def intervals(title: str, table: Any, name: str, value: str, axis: str, gain: int = 0, most: int = 40) -> Chart:
    """A dot for `value` in each row of `table`, with whiskers from its `_low` to its `_high` column.

    For a difference, `gain` is the sign that is good: zero is in view, and only what is clear of it has a colour.
    """
    shown = table.dropna(subset=value)
    shown = shown.iloc[np.r_[: most // 2, -most // 2 : 0]] if gain and len(shown) > most else shown.head(most)
    low, high = shown[f"{value}_low"], shown[f"{value}_high"]
    colours = (
        np.select([low > 0, high < 0], [GAIN, LOSS][::gain], style.NEGATIVE) if gain else np.full(len(shown), GAIN)
    )
    traces = []
    for colour in (GAIN, LOSS, style.NEGATIVE):
        places = np.flatnonzero(colours == colour)
        part = shown.iloc[places]
        whiskers = {"array": part[f"{value}_high"] - part[value], "arrayminus": part[value] - part[f"{value}_low"]}
        dots = {
            "type": "scatter",
            "mode": "markers",
            "x": part[value],
            "y": places,
            "marker": {"color": colour, "size": 8},
        }
        hover = {
            "hovertext": [as_text(one, 60) for one in part[name]],
            "hovertemplate": "%{hovertext}: %{x:.3f}<extra></extra>",
        }
        traces.append(dots | hover | {"error_x": whiskers | {"width": 0, "color": colour}})
    zero = {"zeroline": True, "zerolinecolor": style.NEGATIVE, "rangemode": "tozero" if gain else "normal"}
    layout = {
        "xaxis": {"title": {"text": axis}, "fixedrange": True, "showgrid": True, **zero},
        "yaxis": name_axis(list(shown[name]), range=[len(shown) - 0.4, -0.6]),
    }
    return Chart(title, style.figure(traces, title, max(200, 90 + 19 * len(shown)), **layout), table)


def reliability(points: Any) -> Chart:
    traces = [line([0, 1], [0, 1], FAINT, width=1, dash="dash", hoverinfo="skip")]
    for colour, (method, part) in zip(SERIES, points.groupby("method", sort=False), strict=False):
        whiskers = {
            "array": part.high - part.observed,
            "arrayminus": part.observed - part.low,
            "width": 0,
            "thickness": 1,
        }
        hover = {"customdata": part.rows, "hovertemplate": "says %{x:.2f}, is %{y:.2f} (%{customdata:,} rows)"}
        trace = line(part.predicted, part.observed, colour, method, **hover) | {"mode": "lines+markers"}
        traces.append(trace | ({"error_y": whiskers} if method == "as saved" else {}))
    axes = {"xaxis": share_axis("predicted probability"), "yaxis": share_axis("share that is true")}
    return Chart("Reliability", style.figure(traces, "Reliability", 440, **axes, **style.legend_below()), points)


def loss_curves(history: Any, parting: float | None) -> Chart:
    traces = []
    for colour, (column, name) in zip(SERIES, (("train", "training"), ("validation", "validation")), strict=False):
        part = history[np.isfinite(history[column])]
        traces.append(
            line(part.step, part[column], colour, name) | {"mode": "lines+markers" if len(part) < 40 else "lines"}
        )
    axes = {"xaxis": {"title": {"text": "step"}}, "yaxis": {"title": {"text": "loss"}}}
    figure = style.figure(traces, "Loss", 380, **axes, **style.legend_below())
    if parting is not None:
        figure.add_vline(parting, line={"dash": "dash", "color": style.NEGATIVE}, annotation_text="they part here")
    return Chart("Loss", figure, history)
