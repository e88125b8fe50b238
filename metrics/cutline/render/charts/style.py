"""The colours, axes and traces that all charts share."""

import html
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import plotly.graph_objects as go

from cutline.render.short_names import short_names

# From Okabe and Ito's palette, which colour-blind readers can tell apart on light and dark backgrounds.
COLOURS = {"precision": "#2b8cd0", "recall": "#e69f00", "f1": "#009e73"}
RATE_NAMES = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
SERIES = ("#7c6bd6", "#d55e00", "#cc79a7", "#56b4e9", "#8c8c3a", "#a0522d", "#5f9ea0", "#888888")
POSITIVE, NEGATIVE, FAINT = "#cc79a7", "#8b929c", "rgba(140,146,156,0.45)"
MARGIN = {"l": 58, "r": 12, "t": 32, "b": 38}


Trace = dict[str, Any]  # one trace of a Plotly figure


@dataclass(frozen=True, eq=False)
class Chart:
    """A Plotly figure, with a data frame of the values that it draws."""

    title: str
    figure: Any
    table: Any


def as_texts(names: Sequence[object], longest: int = 32) -> list[str]:
    """Return names that are safe to show in a chart, shortened so that they can still be told apart."""
    return [_escaped(name) for name in short_names([str(name) for name in names], longest)]


def as_hover_text(name: object) -> str:
    """Return a whole name for a tooltip, on several lines if it is long."""
    return "<br>".join(map(_escaped, textwrap.wrap(str(name), 60, max_lines=8, placeholder="…")))


def _escaped(text: str) -> str:
    """Escape text so that Plotly does not read it as HTML, a template or TeX."""
    return html.escape(text, quote=False).replace("$", "&#36;").replace("%{", "&#37;{")


def name_axis(names: list[str], **settings: Any) -> dict[str, Any]:
    """Return the settings of an axis that shows `names` at the positions 0, 1, 2 and so on.

    The axis is numeric and the names are only tick labels, so Plotly cannot mistake a name like "007" for a number or a
    date.
    """
    ticks = {"tickvals": list(range(len(names))), "ticktext": as_texts(names, 26)}
    plain = {"showgrid": False, "zeroline": False, "automargin": True, "fixedrange": True}
    return {"tickmode": "array", **ticks, **plain, **settings}


def axis_title(text: str) -> dict[str, Any]:
    """Return the settings of an axis's title, which is small enough to hold a few words of explanation."""
    return {"text": text, "standoff": 6, "font": {"size": 12}}


def share_axis(title: str, **settings: Any) -> dict[str, Any]:
    """Return the settings of an axis for values from 0 to 1. `settings` override or add to them."""
    return {"title": axis_title(title), "range": [-0.02, 1.03], "fixedrange": True, "zeroline": False, **settings}


def figure(traces: list[Trace], title: str, height: int, **layout: Any) -> Any:
    """Return a Plotly figure in the common style, with no legend and no zooming unless `layout` says otherwise."""
    top_left = {"x": 0, "xanchor": "left", "y": 1, "yanchor": "top", "pad": {"t": 6}}
    heading = {"text": title, "font": {"size": 14}, **top_left}
    plain = {"margin": MARGIN, "hovermode": "closest", "dragmode": False, "showlegend": False}
    return go.Figure(traces, {"title": heading, "height": height, **plain, **layout})


def legend_below(rows: int = 1) -> dict[str, Any]:
    """Return the layout settings that put the legend under a chart, with room for `rows` rows of entries."""
    legend = {"orientation": "h", "yanchor": "bottom", "yref": "container", "y": 0, "x": 0}
    return {"showlegend": True, "legend": legend, "margin": MARGIN | {"b": 52 + 22 * rows}}


def line(x: Any, y: Any, colour: str, name: str = "", **settings: Any) -> Trace:
    """Return a Plotly trace that draws a line. It appears in the legend only if it has a `name`.

    `settings` may hold the line's `width` and `dash`, and any other property of a scatter trace.
    """
    width, dash = settings.pop("width", 2), settings.pop("dash", "solid")
    look = {"line": {"color": colour, "width": width, "dash": dash}, "name": name, "showlegend": bool(name)}
    return {"type": "scatter", "mode": "lines", "x": x, "y": y, **look, **settings}


def guide(x: Any, y: Any, colour: str = FAINT, dash: str = "dash") -> Trace:
    """Return a trace that draws a thin reference line, such as the diagonal of a ROC chart."""
    return line(x, y, colour, width=1, dash=dash, hoverinfo="skip")


def dots(x: Any, y: Any, marker: dict[str, Any], **settings: Any) -> Trace:
    """Return a trace that draws unconnected points. `marker` holds Plotly's settings for their appearance."""
    return {"type": "scatter", "mode": "markers", "x": x, "y": y, "marker": marker, "showlegend": False, **settings}


def clickable(x: Any, y: Any, keys: list[Any], texts: list[str]) -> Trace:
    """Return a trace of invisible points that makes a line or a heatmap clickable.

    Plotly sends no click event for a line without markers, or for a heatmap's square, so these points are laid on top.
    Each point shows its item of `texts` on hover, and puts its item of `keys` in the click event.

    `maxdisplayed` stops Plotly from drawing the points, although they still respond to the mouse. Drawing a thousand
    points would slow the chart while the user drags a slider.
    """
    marker = {"size": 12, "color": "rgba(0,0,0,0)", "maxdisplayed": 1}
    hover_style = {"bgcolor": "#3a3f4b", "font": {"color": "white"}}
    return dots(x, y, marker, customdata=keys, hovertext=texts, hoverinfo="text", hoverlabel=hover_style)
