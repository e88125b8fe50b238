"""What all charts share."""

import html
from dataclasses import dataclass
from typing import Any

import plotly.graph_objects as go

# From Okabe and Ito's palette, which colour-blind readers can tell apart on light and on dark.
COLOURS = {"precision": "#2b8cd0", "recall": "#e69f00", "f1": "#009e73"}
RATE_NAMES = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
SERIES = ("#7c6bd6", "#d55e00", "#cc79a7", "#56b4e9", "#8c8c3a", "#a0522d", "#5f9ea0", "#888888")
POSITIVE, NEGATIVE, FAINT = "#cc79a7", "#8b929c", "rgba(140,146,156,0.45)"
HEAT = [[0, "rgba(124,107,214,0.04)"], [1, "rgba(124,107,214,0.7)"]]  # see-through, so text reads in both themes


@dataclass(frozen=True, eq=False)
class Chart:
    """A figure, and the table that it draws."""

    title: str
    figure: Any
    table: Any


def as_text(name: object, longest: int = 32) -> str:
    """A user's name, safe from Plotly's markup, its templates and TeX."""
    text = str(name)
    ending = longest * 2 // 5  # a long name loses its middle, so that names that begin alike stay apart
    text = text if len(text) <= longest else f"{text[: longest - ending - 1]}…{text[-ending:]}"
    text = html.escape(text, quote=False)
    return text.replace("$", "&#36;").replace("%{", "&#37;{")


def name_axis(names: list[str], **rest: Any) -> dict[str, Any]:
    """Names are ticks on a numbered axis, so that 007 or a date stays text and shortened names stay apart."""
    ticks = {
        "tickmode": "array",
        "tickvals": list(range(len(names))),
        "ticktext": [as_text(name, 26) for name in names],
    }
    return {**ticks, "showgrid": False, "zeroline": False, "automargin": True, "fixedrange": True, **rest}


def share_axis(title: str, **rest: Any) -> dict[str, Any]:
    return {
        "title": {"text": title, "standoff": 6},
        "range": [-0.02, 1.03],
        "fixedrange": True,
        "zeroline": False,
        **rest,
    }


def figure(traces: list[dict[str, Any]], title: str, height: int, **layout: Any) -> Any:
    return go.Figure(
        traces,
        {
            "title": {
                "text": title,
                "font": {"size": 14},
                "x": 0,
                "xanchor": "left",
                "y": 1,
                "yanchor": "top",
                "pad": {"t": 6},
            },
            "height": height,
            "margin": {"l": 45, "r": 12, "t": 32, "b": 38},
            "hovermode": "closest",
            "dragmode": False,
            "showlegend": False,
            **layout,
        },
    )


def legend_below(rows: int = 1) -> dict[str, Any]:
    legend = {"orientation": "h", "yanchor": "bottom", "yref": "container", "y": 0, "x": 0}
    return {"showlegend": True, "legend": legend, "margin": {"l": 45, "r": 12, "t": 32, "b": 52 + 22 * rows}}


def line(x: Any, y: Any, colour: str, name: str = "", **rest: Any) -> dict[str, Any]:
    style = {"color": colour, "width": rest.pop("width", 2), "dash": rest.pop("dash", "solid")}
    return {
        "type": "scatter",
        "mode": "lines",
        "x": x,
        "y": y,
        "line": style,
        "name": name,
        "showlegend": bool(name),
        **rest,
    }


def outline(x: float, y: float) -> dict[str, Any]:
    """Marks the cell of a heatmap."""
    return {
        "type": "rect",
        "x0": x - 0.5,
        "x1": x + 0.5,
        "y0": y - 0.5,
        "y1": y + 0.5,
        "line": {"color": SERIES[1], "width": 2.5},
    }


def clickable(x: Any, y: Any, keys: list[Any], texts: list[str], size: int = 12) -> dict[str, Any]:
    """Invisible markers: Plotly reports a click on these, and not on a bare line or a heatmap cell.

    It finds them without drawing them, and a thousand drawn ones would slow every frame of a drag.
    """
    return {
        "type": "scatter",
        "mode": "markers",
        "x": x,
        "y": y,
        "customdata": keys,
        "hovertext": texts,
        "hoverinfo": "text",
        "hoverlabel": {"bgcolor": "#3a3f4b", "font": {"color": "white"}},
        "marker": {"size": size, "color": "rgba(0,0,0,0)", "maxdisplayed": 1},
        "showlegend": False,
    }
