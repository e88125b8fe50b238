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
from cutline.render.charts.style import SERIES, Chart, as_hover_text, as_texts, axis_title, clickable, name_axis

MOST_LABELS = 30
# Partly transparent, so that text is readable in both the light and the dark theme.
COLOUR_SCALE = [[0, "rgba(124,107,214,0.04)"], [1, "rgba(124,107,214,0.7)"]]
# Each outcome's row and column in a 2x2 matrix. Spans have no true negatives, so they use the first three.
OUTCOMES = (("tp", 0, 0), ("fn", 0, 1), ("fp", 1, 0), ("tn", 1, 1))
OUTCOME_NAMES = {
    "fp": "Wrongly flagged (FP)",
    "fn": "Missed (FN)",
    "tp": "Found (TP)",
    "tn": "Rightly not flagged (TN)",
}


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
    whole_true, whole_flagged = (list(map(as_hover_text, names)) for names in (true_names, flagged_names))
    xs, ys, keys, hovers = [], [], [], []
    for row, column in product(range(size), repeat=2):
        count, share = counts[row, column], shares[row, column]
        texts[row][column] = _cell_text(count, share, as_share) if count else ""
        xs.append(column)
        ys.append(row)
        keys.append([int(labels[row]), int(labels[column])])
        names = f"true: {whole_true[row]}<br>flagged: {whole_flagged[column]}"
        hovers.append(f"{names}<br>{count:,.0f} ({share:.1%} of this line)")
    shades = np.sqrt(shares) if as_share else np.log1p(counts)
    traces = [_heatmap(shades, texts, gap=1, font_size=10 if size > 14 else 13), clickable(xs, ys, keys, hovers)]
    # The names are above the columns, where they are seen without scrolling. Plotly would hide any that jut out.
    slanted = {"side": "top", "tickangle": -40, "ticklabeloverflow": "allow"}
    layout = {
        "xaxis": name_axis(flagged_names, title=axis_title("flagged as"), range=[-0.5, size - 0.5], **slanted),
        "yaxis": name_axis(true_names, title=axis_title("true label"), range=[size - 0.5, -0.5]),
        "shapes": [_outline(x, y) for x, y, key in zip(xs, ys, keys, strict=True) if tuple(key) == marked],
    }
    title = "Confusion matrix" + ("" if most_confused is None else f" of the {MOST_LABELS} most confused labels")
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
    shown_names = as_texts([dataset.names[label] for label in labels], 22 if across > 1 else 40)
    xs, ys, keys, hovers, names = [], [], [], [], []
    for index, label in enumerate(labels.tolist()):
        top, left = 3 * (index // across) + 1, 3 * (index % across)
        name, label_counts = dataset.names[label], counts[label]
        row_totals = label_counts.support, label_counts.negatives if dataset.has_negatives else label_counts.flagged
        names.append({"x": left + 0.5, "y": top - 0.8, "text": shown_names[index], "showarrow": False})
        for outcome, row, column in outcomes:
            count = float(getattr(label_counts, outcome))
            shares[top + row, left + column] = share = float(ratio(count, row_totals[row]))
            caption = f"{OUTCOME_NAMES[outcome]}<br>" if len(labels) == 1 else f"{outcome.upper()} "
            texts[top + row, left + column] = caption + _cell_text(count, share, as_share)
            xs.append(left + column)
            ys.append(top + row)
            keys.append([label, outcome])
            hovers.append(f"{as_hover_text(name)}<br>{OUTCOME_NAMES[outcome]}: {count:,.0f} ({share:.1%})")
    heatmap = _heatmap(shares, texts, gap=2, font_size=11 if across > 2 else 16, zmax=1)
    layout = {
        "xaxis": {"visible": False, "fixedrange": True, "range": [-0.5, 3 * across - 1.5]},
        "yaxis": {"visible": False, "fixedrange": True, "range": [3 * down - 0.5, -0.3]},
        "shapes": [_outline(x, y) for x, y, key in zip(xs, ys, keys, strict=True) if tuple(key) == marked],
        "annotations": names,
        "hoverdistance": -1,
    }
    if len(labels) == 1:  # there is room to name the rows and columns, and the title names the label
        layout["xaxis"] = name_axis(["flagged", "not flagged"], side="top", range=[-0.5, 1.5], ticks="")
        layout["yaxis"] = name_axis(["", "truly positive", "truly negative"], range=[2.5, 0.5], ticks="")
        layout["annotations"] = []
    title = "Right and wrong decisions"
    heading = f"{title}: {shown_names[0]}" if len(labels) == 1 else title
    figure = style.figure([heatmap, clickable(xs, ys, keys, hovers)], heading, max(300, 50 + 84 * down), **layout)
    figure.update_layout(margin={"l": 0, "b": 0, "t": 56 if len(labels) == 1 else style.MARGIN["t"]})
    columns = {outcome: getattr(counts, outcome) for outcome in ("tp", "fp", "fn", "tn")[: len(outcomes)]}
    return Chart(title, figure, pd.DataFrame({"label": dataset.names, **columns}))
