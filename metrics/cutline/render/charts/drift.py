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
from cutline.render.charts.style import (
    FAINT,
    NEGATIVE,
    SERIES,
    Chart,
    Trace,
    as_hover_text,
    axis_title,
    dots,
    line,
    name_axis,
)
from cutline.render.monitoring import flag_rate_table

NOW, ALARM, BAND = SERIES[0], SERIES[1], "rgba(140,146,156,0.2)"
HEIGHT = 330
MAX_LABELS, MIN_LINES = 12, 4
USUAL_RANGE = "usual range"  # the flag rates that chance explains
PERCENT_AXIS = {"tickformat": ".3~%", "fixedrange": True, "rangemode": "tozero", "automargin": True}
FLAG_RATE_AXIS = PERCENT_AXIS | {"title": axis_title("share of rows flagged")}


def _chart(title: str, traces: list[Trace], table: pd.DataFrame, subject: str = "", **layout: Any) -> Chart:
    """Return a chart with its legend below it. `subject` is the name of the label that it is about, if any."""
    heading = f"{title}: {subject}" if subject else title
    return Chart(title, style.figure(traces, heading, HEIGHT, **layout, **style.legend_below()), table)


def _subject(drift: DriftCheck, label: int) -> str:
    return style.as_texts(drift.names, 24)[label]


def _alarm_dots(is_alarm: Array, hovertemplate: str, **by_point: Any) -> list[Trace]:
    """Return a trace of the usual points and one of the alarms. `by_point` has x, y and other values of each point."""
    traces = []
    for name, colour, symbol, mask in (("no alarm", NOW, "circle", ~is_alarm), ("alarm", ALARM, "diamond", is_alarm)):
        points = {key: np.asarray(values)[mask].tolist() for key, values in by_point.items()}
        marker = {"color": colour, "symbol": symbol, "size": 10}
        look = {"name": name, "showlegend": True, "cliponaxis": False, "hovertemplate": hovertemplate}
        traces += [dots(marker=marker, **points, **look)] if mask.any() else []
    return traces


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
        traces.append(line(starts, high, FAINT, USUAL_RANGE, width=0, hoverinfo="skip", fill="tonexty", fillcolor=BAND))
    is_alarm = drift.shifts.shifted[:, label]
    for test in drift.budgets.of_goals:
        if test.label == drift.names[label] and test.slice is None:
            level = [test.budget.share] * len(now)
            traces.append(line(starts, level, ALARM, "limit", dash="dash", width=1, hoverinfo="skip"))
            is_alarm = is_alarm | drift.budgets.broken(test)
    hover, sizes = "%{x}: %{y} of %{text}<extra></extra>", [f"{count:,} rows" for count in rows]
    traces += [line(starts, now, NOW, hoverinfo="skip"), *_alarm_dots(is_alarm[1:], hover, x=starts, y=now, text=sizes)]
    date_axis = {"type": "date", "fixedrange": True, "tickformat": "%b %-d"}
    return _chart(f"Flags by {every}", traces, table, _subject(drift, label), xaxis=date_axis, yaxis=FLAG_RATE_AXIS)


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
    new_rows = "in production" + window_phrase(drift.focus, drift.periods)
    traces: list[Trace] = [
        {"type": "bar", "x": bins, "y": shares, "name": name, "marker": {"color": colour}, **hover}
        for name, shares, colour in (("when tuned", then, NEGATIVE), (new_rows, now, NOW))
    ]
    ticks = bins[(first_flagged - 1) % 4 : -1 : 4]  # every fourth edge, including the cut
    tick_labels = {"tickvals": ticks + 0.5, "ticktext": [edges[tick] for tick in ticks]}
    cut = first_flagged - 0.5
    cut_line = {"type": "line", "x0": cut, "x1": cut, "yref": "paper", "y0": 0, "y1": 1}
    return _chart(
        "Scores",
        traces,
        pd.DataFrame({"scores": ranges, "flagged": bins >= first_flagged, "share_when_chosen": then, "share_now": now}),
        _subject(drift, label),
        xaxis={"title": axis_title("score"), "fixedrange": True, **tick_labels},
        yaxis=PERCENT_AXIS | {"type": "log", "dtick": 1, "title": axis_title("share of rows")},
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
    band |= {"marker": {"color": FAINT}, "width": 0.5, "name": USUAL_RANGE, "hoverinfo": "skip"}
    about_each = {"hovertext": [as_hover_text(name) for name in names], "customdata": labels[:, None]}
    now, is_alarm = shifts.rates.now[window, labels], shifts.shifted[window, labels]
    return _chart(
        ("Labels that changed most" if len(labels) > 1 else "Flags") + window_phrase(window, drift.periods),
        [band, *_alarm_dots(is_alarm, "%{hovertext}: %{x}<extra></extra>", x=now, y=lines, **about_each)],
        flag_rate_table(drift.window_result(window)).frame(),
        xaxis=FLAG_RATE_AXIS,
        yaxis=name_axis(names, range=[max(len(names), MIN_LINES) - 0.5, -0.5]),
    )
