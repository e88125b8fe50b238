"""Confusion matrices as heatmaps."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.measures.confusion import Confusion
from cutline.measures.counts import Counts, ratio
from cutline.render.charts import style
from cutline.render.charts.style import SERIES, Chart, as_text, clickable, name_axis

MOST_LABELS = 30
# Partly transparent, so that text is readable in both the light and the dark theme.
COLOUR_SCALE = [[0, "rgba(124,107,214,0.04)"], [1, "rgba(124,107,214,0.7)"]]
# Each outcome's row and column in a 2x2 matrix. Spans have no true negatives, so they use the first three.
OUTCOMES = (("tp", 0, 0), ("fn", 0, 1), ("fp", 1, 0), ("tn", 1, 1))


def _cell_text(count: float, share: float, as_share: bool) -> str:
    """Return the short text for one square of a heatmap: `share` as a percentage if `as_share`, or else `count`."""
    if as_share:
        return f"{share:.0%}" if share >= 0.005 or not count else "&lt;1%"
    if count < 100_000:
        return f"{count:,.0f}"
    return f"{count / 1e3:.0f}k" if count < 1e7 else f"{count / 1e6:.0f}M"


def _heatmap(shades: Array, texts: Any, gap: int, font_size: int, **settings: Any) -> style.Trace:
    """Return a heatmap trace. `shades` sets each square's colour and `texts` its text. `gap` is in pixels."""
    colours = {"z": shades, "zmin": 0, "colorscale": COLOUR_SCALE, "showscale": False}
    cell_texts = {"text": texts, "texttemplate": "%{text}", "textfont": {"size": font_size}}
    return {"type": "heatmap", "xgap": gap, "ygap": gap, "hoverinfo": "skip", **colours, **cell_texts, **settings}


def _outline(x: float, y: float) -> dict[str, Any]:
    """Return a Plotly shape that draws a border around the heatmap's square at column `x` and row `y`."""
    corners = {"x0": x - 0.5, "x1": x + 0.5, "y0": y - 0.5, "y1": y + 0.5}
    return {"type": "rect", "line": {"color": SERIES[1], "width": 2.5}, **corners}


def label_against_label(matrix: Confusion, as_share: bool, marked: tuple[int, int] | None = None) -> Chart:
    """Draw the confusion matrix of true labels (rows) against flagged labels (columns).

    If there are more than `MOST_LABELS` labels, only the most confused ones are drawn. With `as_share`, each square
    shows its count as a share of its whole row, including the columns that are not drawn.

    A square is identified by the pair (index of the true label, index of the flagged label). A click event carries this
    pair, and `marked` is the pair of a square to outline.
    """
    most_confused = matrix.most_confused(MOST_LABELS)
    labels, true_names, flagged_names = matrix.labels(most_confused)
    frame, size = matrix.frame(most_confused), len(labels)
    counts = frame.to_numpy()
    shares = ratio(counts, np.asarray(matrix.matrix.sum(axis=1))[labels, None])
    texts = [[""] * size for _ in range(size)]
    xs, ys, keys, hovers = [], [], [], []
    for row, column in product(range(size), repeat=2):
        count, share = counts[row, column], shares[row, column]
        texts[row][column] = _cell_text(count, share, as_share) if count else ""
        xs.append(column)
        ys.append(row)
        keys.append([int(labels[row]), int(labels[column])])
        names = f"true: {as_text(true_names[row], 60)}<br>flagged: {as_text(flagged_names[column], 60)}"
        hovers.append(f"{names}<br>{count:,.0f} ({share:.1%} of the row)")
    shades = np.sqrt(shares) if as_share else np.log1p(counts)
    traces = [_heatmap(shades, texts, gap=1, font_size=10 if size > 14 else 13), clickable(xs, ys, keys, hovers)]
    layout = {
        "xaxis": name_axis(flagged_names, title={"text": "flagged"}, tickangle=-40, range=[-0.5, size - 0.5]),
        "yaxis": name_axis(true_names, title={"text": "true"}, range=[size - 0.5, -0.5]),
        "shapes": [_outline(x, y) for x, y, key in zip(xs, ys, keys, strict=True) if tuple(key) == marked],
    }
    title = "Label against label" + ("" if most_confused is None else f": the {MOST_LABELS} most confused")
    figure = style.figure(traces, title, max(380, 150 + 20 * size), hoverdistance=-1, **layout)
    return Chart(title, figure, frame.reset_index(names="true", allow_duplicates=True))


def two_by_twos(
    dataset: Dataset,
    counts: Counts,
    labels: Array,
    as_share: bool,
    across: int = 4,
    marked: tuple[int, str] | None = None,
) -> Chart:
    """Draw a grid of 2x2 confusion matrices, `across` matrices wide, for the labels whose indexes are in `labels`.

    `counts` covers all labels. In each matrix, the top row is TP and FN, and the bottom row is FP and TN. With
    `as_share`, each square shows a percentage in place of a count.

    A square is identified by the pair (label index, outcome), such as (3, "fp"). A click event carries this pair, and
    `marked` is the pair of a square to outline.
    """
    outcomes = OUTCOMES if dataset.has_negatives else OUTCOMES[:3]
    across = min(across, len(labels))
    down = -(-len(labels) // across)
    grid = 3 * down, 3 * across - 1  # each matrix has a row above it for its name, and a gap beside it
    shares, texts = np.full(grid, np.nan), np.full(grid, "", object)
    xs, ys, keys, hovers, names = [], [], [], [], []
    for index, label in enumerate(labels.tolist()):
        top, left = 3 * (index // across) + 1, 3 * (index % across)
        name, label_counts = dataset.names[label], counts[label]
        row_totals = label_counts.support, label_counts.negatives if dataset.has_negatives else label_counts.flagged
        names.append({"x": left + 0.5, "y": top - 0.8, "text": as_text(name, 22), "showarrow": False})
        for outcome, row, column in outcomes:
            count = float(getattr(label_counts, outcome))
            shares[top + row, left + column] = share = float(ratio(count, row_totals[row]))
            texts[top + row, left + column] = f"{outcome.upper()} {_cell_text(count, share, as_share)}"
            xs.append(left + column)
            ys.append(top + row)
            keys.append([label, outcome])
            hovers.append(f"{as_text(name, 60)}<br>{outcome.upper()}: {count:,.0f} ({share:.1%})")
    heatmap = _heatmap(shares, texts, gap=2, font_size=11 if across > 2 else 16, zmax=1)
    layout = {
        "xaxis": {"visible": False, "fixedrange": True, "range": [-0.5, 3 * across - 1.5]},
        "yaxis": {"visible": False, "fixedrange": True, "range": [3 * down - 0.5, -0.3]},
        "shapes": [_outline(x, y) for x, y, key in zip(xs, ys, keys, strict=True) if tuple(key) == marked],
        "annotations": names,
        "hoverdistance": -1,
    }
    title = "Each label's 2x2"
    figure = style.figure([heatmap, clickable(xs, ys, keys, hovers)], title, max(300, 50 + 84 * down), **layout)
    figure.update_layout(margin={"l": 0, "b": 0})
    columns = {outcome: getattr(counts, outcome) for outcome in ("tp", "fp", "fn", "tn")[: len(outcomes)]}
    return Chart(title, figure, pd.DataFrame({"label": dataset.names, **columns}))
