"""Charts of production scores beside those that the thresholds were chosen on."""

from typing import Any

import numpy as np
import pandas as pd

from cutline.measures.counts import ratio
from cutline.monitoring.alarms import when
from cutline.monitoring.drift import DriftCheck
from cutline.phrases import rough_text
from cutline.render.charts import style
from cutline.render.charts.style import FAINT, NEGATIVE, SERIES, Chart, as_text, line, name_axis

NOW, ALARM, BAND = SERIES[0], SERIES[1], "rgba(140,146,156,0.2)"
HEIGHT = 330
MOST_LABELS, FEWEST_LINES = 12, 4
PERCENT = {"tickformat": ".3~%", "fixedrange": True, "rangemode": "tozero", "automargin": True}


def _dots(x: Any, y: Any, is_alarm: Any, **rest: Any) -> dict[str, Any]:
    """An alarm differs in shape as well as in colour."""
    colours, shapes = np.where(is_alarm, ALARM, NOW).tolist(), np.where(is_alarm, "diamond", "circle").tolist()
    marker = {"color": colours, "symbol": shapes, "size": 10}
    return {
        "type": "scatter",
        "mode": "markers",
        "x": x,
        "y": y,
        "marker": marker,
        "showlegend": False,
        "cliponaxis": False,
        **rest,
    }


def over_time(watch: DriftCheck, label: int) -> Chart:
    assert watch.periods is not None
    rates, starts = watch.rates, list(watch.periods.starts)
    now, (low, high) = rates.now[1:, label], rates.band[:, 1:, label]
    table = pd.DataFrame({watch.periods.every: starts, "rows": rates.rows[1:], "flagged": now})
    budgets = [test for test in watch.goals if test.label == rates.names[label] and test.slice is None]
    traces = []
    if rates.compared[label]:
        table = table.assign(expected_low=low, expected_high=high)
        band = {"fill": "tonexty", "fillcolor": BAND, "width": 0, "hoverinfo": "skip"}
        traces += [line(starts, low, FAINT, width=0, hoverinfo="skip"), line(starts, high, FAINT, "expected", **band)]
    for test in budgets:
        traces.append(
            line(starts, [test.bound.share] * len(now), ALARM, "budget", dash="dash", width=1, hoverinfo="skip")
        )
    is_alarm = np.any([rates.shifted[:, label], *map(watch.broken, budgets)], axis=0)[1:]
    hover = {
        "text": [f"{rows:,} rows" for rows in rates.rows[1:]],
        "hovertemplate": "%{x}: %{y} of %{text}<extra></extra>",
    }
    traces += [line(starts, now, NOW, "flagged", hoverinfo="skip"), _dots(starts, now, is_alarm, **hover)]
    title = f"Share flagged, by {watch.periods.every}"
    layout = {"xaxis": {"type": "date", "fixedrange": True, "tickformat": "%b %-d"}, "yaxis": PERCENT}
    return Chart(title, style.figure(traces, title, HEIGHT, **layout, **style.legend_below()), table)


def then_and_now(watch: DriftCheck, label: int) -> Chart:
    """On a log scale, since the few rows above the threshold are those that matter."""
    then, scale = watch.rates.then[label], watch.decisions.dataset.scale
    assert then is not None
    places, first = np.arange(len(then.bins)), then.bins.flagged_from
    before, now = (ratio(weights, weights.sum()) for weights in (then.weights, watch.rates.tallies[label][watch.focus]))
    edges = [rough_text(edge) for edge in scale.thresholds(scale.from_log_odds(then.bins.edges))]
    edges[first - 1] = rough_text(then.threshold)
    under, over = ("over", "under") if scale.lower_is_positive else ("up to", "over")
    bins = [f"{under} {edges[0]}", *map("{} to {}".format, edges, edges[1:]), f"{over} {edges[-1]}"]
    traces = [
        {
            "type": "bar",
            "x": places,
            "y": shares,
            "name": name,
            "marker": {"color": colour},
            "hovertext": bins,
            "hovertemplate": "%{hovertext}: %{y:.3~%}",
        }
        for name, shares, colour in (("when chosen", before, NEGATIVE), ("now", now, NOW))
    ]
    ticks = places[(first - 1) % 3 : -1 : 3]
    mark = {"type": "line", "x0": first - 0.5, "x1": first - 0.5, "yref": "paper", "y0": 0, "y1": 1}
    layout = {
        "xaxis": {"tickvals": ticks + 0.5, "ticktext": [edges[at] for at in ticks], "fixedrange": True},
        "yaxis": {**PERCENT, "type": "log", "dtick": 1},
        "shapes": [mark | {"line": {"color": NEGATIVE, "dash": "dash", "width": 1}}],
        "annotations": [
            {"x": first - 0.5, "yref": "paper", "y": 1, "text": " flagged →", "xanchor": "left", "showarrow": False}
        ],
    }
    title = "Scores then and" + (when(watch.focus, watch.periods) or " now")
    table = pd.DataFrame({"scores": bins, "flagged": places >= first, "share_when_chosen": before, "share_now": now})
    return Chart(title, style.figure(traces, title, HEIGHT, **layout, **style.legend_below()), table)


def moves_table(watch: DriftCheck) -> pd.DataFrame:
    """Every label, those that moved most first."""
    labels, shifted = watch.labels_in(watch.focus), watch.rates.shifted[watch.focus]
    keys = ("if_calibration_holds", "if_only_prevalence_moved")
    rows = [
        {
            "label": labels[at]["name"],
            "flagged_then": labels[at]["flagged_when_tuned"],
            "flagged_now": labels[at]["flagged"],
            "shifted": bool(shifted[at]),
            **{f"precision_{key}": (labels[at]["likely_precision"] or {}).get(key) for key in keys},
        }
        for at in watch.rates.most_moved(watch.focus).tolist()
    ]
    return pd.DataFrame(rows).astype({key: float for key in rows[0] if key not in ("label", "shifted")})


def most_moved(watch: DriftCheck) -> Chart:
    """A click on a label's dot gives its position."""
    rates = watch.rates
    labels = rates.most_moved(watch.focus)[:MOST_LABELS]
    places, names, now = np.arange(len(labels)), [rates.names[at] for at in labels], rates.now[watch.focus, labels]
    low, high = rates.band[:, watch.focus, labels]
    band = {"type": "bar", "orientation": "h", "base": low, "x": (high - low) * rates.compared[labels], "y": places}
    band |= {"marker": {"color": FAINT}, "width": 0.5, "name": "expected", "hoverinfo": "skip"}
    hover = {"hovertext": [as_text(name, 60) for name in names], "hovertemplate": "%{hovertext}: %{x}<extra></extra>"}
    dots = _dots(now, places, rates.shifted[watch.focus, labels], customdata=labels[:, None].tolist(), **hover)
    layout = {"xaxis": PERCENT, "yaxis": name_axis(names, range=[max(len(names), FEWEST_LINES) - 0.5, -0.5])}
    title = ("Labels that moved most" if len(labels) > 1 else "Share flagged") + when(watch.focus, watch.periods)
    return Chart(title, style.figure([band, dots], title, HEIGHT, **layout, **style.legend_below()), moves_table(watch))
