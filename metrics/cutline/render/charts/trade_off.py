"""The chart of what all labels together gain and lose as their thresholds move."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.measures.joint_metrics import ANSWERED, ANY_FPR, JointMetric
from cutline.phrases import share_text
from cutline.render.charts import style
from cutline.render.charts.curves import marker_at
from cutline.render.charts.style import SERIES, Chart, axis_title, guide, line, share_axis
from cutline.stats.joint_counts import JointCounts
from cutline.tuning.goals import Constraint
from cutline.tuning.joint.trade_off import TradeOff

TITLES = {ANY_FPR.key: "Harmful rows caught against harmless rows blocked", ANSWERED.key: "Accuracy against coverage"}
LOG_TICKS = np.outer(10.0 ** np.arange(-7, 1), [1, 3]).ravel()[:-1]
LEFT_EDGE = 0.5  # on a log axis, a share of 0 is drawn at this multiple of the smallest share that is not 0


def trade_off_chart(
    trade_off: TradeOff, now: JointCounts, constraints: Sequence[Constraint] = (), height: int = 420
) -> Chart:
    """Draw the trade-off, with a marker at the present thresholds (`now`) and a dashed line at each bound of the goal.

    A click event on the curve carries the number of its step.
    """
    x_metric, y_metric = trade_off.x, trade_off.y
    x, y = (metric.of(trade_off.counts(metric)) for metric in (x_metric, y_metric))
    bounds = {constraint.metric.key: constraint.bound for constraint in constraints}
    now_x, now_y = now.known_value(x_metric), now.known_value(y_metric)
    shares = np.array([*x, now_x, bounds.get(x_metric.key, 1), 0.1])
    is_log = x_metric == ANY_FPR  # the shares that matter to a guardrail are small
    left = LEFT_EDGE * shares[shares > 0].min() if is_log else 0.0
    texts = [f"{_words(x_metric, across)}<br>{_words(y_metric, up)}" for across, up in zip(x, y, strict=True)]
    traces = [
        line(np.maximum(x, left), y, SERIES[0], hoverinfo="skip"),
        style.clickable(np.maximum(x, left), y, [[step] for step in trade_off.steps.tolist()], texts),
    ]
    lowest = float(np.nanmin([*y, now_y, bounds.get(y_metric.key, 1), 0.9])) if x_metric == ANSWERED else 0.0
    if x_metric.key in bounds:
        traces.append(guide([max(bounds[x_metric.key], left)] * 2, [lowest, 1], style.NEGATIVE))
    if y_metric.key in bounds:
        traces.append(guide([left, 1], [bounds[y_metric.key]] * 2, style.NEGATIVE))
    if not np.isnan(now_x + now_y):
        traces.append(marker_at(np.maximum(now_x, left), now_y, SERIES[0]))
    x_axis = _log_axis(x_metric, left, x) if is_log else share_axis(_axis_name(x_metric), tickformat=".0%")
    y_axis = share_axis(
        _axis_name(y_metric), tickformat=".0%", range=[lowest - 0.02 * (1 - lowest), 1 + 0.03 * (1 - lowest)]
    )
    title = TITLES.get(x_metric.key, "Precision against recall, of all labels together")
    table = pd.DataFrame({x_metric.key: x, y_metric.key: y})
    return Chart(title, style.figure(traces, title, height, xaxis=x_axis, yaxis=y_axis), table)


def _words(metric: JointMetric, value: float) -> str:
    return f"{metric.short_title or metric.title}: {share_text(value)}"


def _axis_name(metric: JointMetric) -> str:
    return "coverage (share of rows answered)" if metric == ANSWERED else metric.title


def _log_axis(metric: JointMetric, left: float, shares: Array) -> dict[str, Any]:
    """Return a log axis from `left` to 100%. If some of the `shares` are 0, its left end is labelled so."""
    ticks = {
        tick: f"{100 * tick:.5f}".rstrip("0").rstrip(".") + "%" for tick in LOG_TICKS[left / LEFT_EDGE <= LOG_TICKS]
    }
    ticks = {left: "0", **ticks} if (shares == 0).any() else ticks
    title = axis_title(f"{metric.title} (log scale)")
    spacing = {"type": "log", "range": [np.log10(left) - 0.1, 0.05], "fixedrange": True}
    return {"title": title, "tickvals": list(ticks), "ticktext": list(ticks.values()), **spacing}
