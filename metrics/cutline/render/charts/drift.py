"""Charts that compare scores from production with those that the thresholds were tuned on."""

from typing import Any

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.measures.counts import ratio
from cutline.monitoring.drift import DriftCheck
from cutline.monitoring.periods import window_phrase
from cutline.phrases import rough_text
from cutline.render.charts import style
from cutline.render.charts.style import FAINT, NEGATIVE, SERIES, Chart, Trace, as_text, dots, line, name_axis
from cutline.render.monitoring import flag_rate_table

NOW, ALARM, BAND = SERIES[0], SERIES[1], "rgba(140,146,156,0.2)"
HEIGHT = 330
MAX_LABELS, MIN_LINES = 12, 4
PERCENT_AXIS = {"tickformat": ".3~%", "fixedrange": True, "rangemode": "tozero", "automargin": True}


def _chart(title: str, traces: list[Trace], table: pd.DataFrame, **layout: Any) -> Chart:
    return Chart(title, style.figure(traces, title, HEIGHT, **layout, **style.legend_below()), table)


def _alarm_dots(x: Any, y: Any, is_alarm: Array, **settings: Any) -> Trace:
    """Return a trace of points. Those where the mask `is_alarm` is True get a different colour and shape."""
    colours = np.where(is_alarm, ALARM, NOW).tolist()
    shapes = np.where(is_alarm, "diamond", "circle").tolist()
    return dots(x, y, {"color": colours, "symbol": shapes, "size": 10}, cliponaxis=False, **settings)


def flag_rate_over_time(drift: DriftCheck, label: int) -> Chart:
    """Chart one label's flag rate in each day or week, with the expected range of rates and any budgets.

    A point is marked as an alarm if the rate has shifted or breaks a budget. The check must have been run by period.
    """
    assert drift.periods is not None
    every, starts, rows = drift.periods.every, list(drift.periods.starts), drift.rows[1:]
    now = drift.shifts.rates.now[1:, label]
    table = pd.DataFrame({every: starts, "rows": rows, "flagged": now})
    traces = []
    if drift.baselines[label] is not None:
        low, high = drift.shifts.band[:, 1:, label]
        table = table.assign(expected_low=low, expected_high=high)
        traces.append(line(starts, low, FAINT, width=0, hoverinfo="skip"))
        traces.append(line(starts, high, FAINT, "expected", width=0, hoverinfo="skip", fill="tonexty", fillcolor=BAND))
    is_alarm = drift.shifts.shifted[:, label]
    for test in drift.budgets.of_goals:
        if test.label == drift.names[label] and test.slice is None:
            level = [test.budget.share] * len(now)
            traces.append(line(starts, level, ALARM, "budget", dash="dash", width=1, hoverinfo="skip"))
            is_alarm = is_alarm | drift.budgets.broken(test)
    hover = {"text": [f"{count:,} rows" for count in rows], "hovertemplate": "%{x}: %{y} of %{text}<extra></extra>"}
    traces += [line(starts, now, NOW, "flagged", hoverinfo="skip"), _alarm_dots(starts, now, is_alarm[1:], **hover)]
    date_axis = {"type": "date", "fixedrange": True, "tickformat": "%b %-d"}
    return _chart(f"Share flagged, by {every}", traces, table, xaxis=date_axis, yaxis=PERCENT_AXIS)


def scores_then_and_now(drift: DriftCheck, label: int) -> Chart:
    """Chart two histograms of one label's scores: at tuning time, and in the new rows.

    The new rows are those that `drift.focus` selects, which is one period or all rows. The y axis is logarithmic, so
    that the few flagged rows stay visible.
    """
    baseline, scale = drift.baselines[label], drift.decisions.dataset.scale
    assert baseline is not None
    bins, first_flagged = np.arange(len(baseline.bins)), baseline.bins.flagged_from
    then, now = (ratio(weights, weights.sum()) for weights in (baseline.weights, drift.bin_weights[label][drift.focus]))
    edges = [rough_text(edge) for edge in scale.thresholds(scale.from_log_odds(baseline.bins.edges))]
    edges[first_flagged - 1] = rough_text(baseline.threshold)
    first_word, last_word = ("over", "under") if scale.lower_is_positive else ("up to", "over")
    ranges = [f"{first_word} {edges[0]}", *map("{} to {}".format, edges, edges[1:]), f"{last_word} {edges[-1]}"]
    hover = {"hovertext": ranges, "hovertemplate": "%{hovertext}: %{y:.3~%}"}
    traces: list[Trace] = [
        {"type": "bar", "x": bins, "y": shares, "name": name, "marker": {"color": colour}, **hover}
        for name, shares, colour in (("when chosen", then, NEGATIVE), ("now", now, NOW))
    ]
    ticks = bins[(first_flagged - 1) % 3 : -1 : 3]  # every third edge, including the cut
    cut = first_flagged - 0.5
    cut_line = {"type": "line", "x0": cut, "x1": cut, "yref": "paper", "y0": 0, "y1": 1}
    return _chart(
        "Scores then and" + (window_phrase(drift.focus, drift.periods) or " now"),
        traces,
        pd.DataFrame({"scores": ranges, "flagged": bins >= first_flagged, "share_when_chosen": then, "share_now": now}),
        xaxis={"tickvals": ticks + 0.5, "ticktext": [edges[tick] for tick in ticks], "fixedrange": True},
        yaxis=PERCENT_AXIS | {"type": "log", "dtick": 1},
        shapes=[cut_line | {"line": {"color": NEGATIVE, "dash": "dash", "width": 1}}],
        annotations=[{"x": cut, "yref": "paper", "y": 1, "text": " flagged →", "xanchor": "left", "showarrow": False}],
    )


def most_moved_labels(drift: DriftCheck) -> Chart:
    """Chart the labels whose flag rates moved most, with a dot for the new rate and a bar for the expected range.

    A click event on a dot carries the label's index.
    """
    shifts, window = drift.shifts, drift.focus
    labels = shifts.most_moved(window)[:MAX_LABELS]
    lines, names = np.arange(len(labels)), [drift.names[label] for label in labels]
    low, high = np.nan_to_num(shifts.band[:, window, labels])
    band = {"type": "bar", "orientation": "h", "base": low, "x": high - low, "y": lines}
    band |= {"marker": {"color": FAINT}, "width": 0.5, "name": "expected", "hoverinfo": "skip"}
    hover = {"hovertext": [as_text(name, 60) for name in names], "hovertemplate": "%{hovertext}: %{x}<extra></extra>"}
    now, is_alarm = shifts.rates.now[window, labels], shifts.shifted[window, labels]
    return _chart(
        ("Labels that moved most" if len(labels) > 1 else "Share flagged") + window_phrase(window, drift.periods),
        [band, _alarm_dots(now, lines, is_alarm, customdata=labels[:, None].tolist(), **hover)],
        flag_rate_table(drift.window_result(window)).frame(),
        xaxis=PERCENT_AXIS,
        yaxis=name_axis(names, range=[max(len(names), MIN_LINES) - 0.5, -0.5]),
    )
