"""Confusion heatmaps."""

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.measures.confusion import Confusion
from cutline.measures.counts import Counts, ratio
from cutline.render.charts import style
from cutline.render.charts.style import HEAT, Chart, as_text, clickable, name_axis

MOST_LABELS = 30


def _cell_text(count: float, share: float, as_share: bool) -> str:
    if as_share:
        return f"{share:.0%}" if share >= 0.005 or not count else "&lt;1%"
    return f"{count:,.0f}" if count < 100_000 else f"{count / 1e3:.0f}k" if count < 1e7 else f"{count / 1e6:.0f}M"


def label_against_label(matrix: Confusion, as_share: bool, marked: tuple[int, int] | None = None) -> Chart:
    """Of many labels, the most confused are drawn, with shares of the whole row. A click gives (true, flagged)."""
    among = matrix.most_confused(MOST_LABELS)
    places, down, across = matrix.labels(among)
    frame = matrix.frame(among)
    counts = frame.to_numpy()
    shares = ratio(counts, np.asarray(matrix.matrix.sum(axis=1))[places, None])
    cells = [(row, column) for row in range(len(places)) for column in range(len(places))]
    texts = [
        [_cell_text(c, s, as_share) if c else "" for c, s in zip(*row, strict=True)]
        for row in zip(counts, shares, strict=True)
    ]
    hovers = [
        f"true: {as_text(down[r], 60)}<br>flagged: {as_text(across[c], 60)}<br>{counts[r, c]:,.0f} "
        f"({shares[r, c]:.1%} of the row)"
        for r, c in cells
    ]
    heat = {
        "type": "heatmap",
        "z": np.sqrt(shares) if as_share else np.log1p(counts),
        "zmin": 0,
        "text": texts,
        "texttemplate": "%{text}",
    }
    heat |= {
        "colorscale": HEAT,
        "showscale": False,
        "xgap": 1,
        "ygap": 1,
        "hoverinfo": "skip",
        "textfont": {"size": 10 if len(places) > 14 else 13},
    }
    clicks = clickable(
        [c for _, c in cells], [r for r, _ in cells], [[int(places[r]), int(places[c])] for r, c in cells], hovers
    )
    title = "Label against label" + (f": the {MOST_LABELS} most confused" if among is not None else "")
    layout = {
        "xaxis": name_axis(across, title={"text": "flagged"}, tickangle=-40, range=[-0.5, len(places) - 0.5]),
        "yaxis": name_axis(down, title={"text": "true"}, range=[len(places) - 0.5, -0.5]),
    }
    shapes = [style.outline(c, r) for r, c in cells if (places[r], places[c]) == marked]
    height = max(380, 150 + 20 * len(places))
    figure = style.figure([heat, clicks], title, height, hoverdistance=-1, shapes=shapes, **layout)
    return Chart(title, figure, frame.reset_index(names="true", allow_duplicates=True))


def two_by_twos(
    dataset: Dataset,
    counts: Counts,
    labels: Array,
    as_share: bool,
    across: int = 4,
    marked: tuple[int, str] | None = None,
) -> Chart:
    """Each label's 2x2, true down and flagged across. A click gives (label, outcome)."""
    across = min(across, len(labels))
    down = -(-len(labels) // across)
    shares, texts = np.full((3 * down, 3 * across - 1), np.nan), np.full((3 * down, 3 * across - 1), "", object)
    xs, ys, keys, hovers, titles = [], [], [], [], []
    for at, label in enumerate(labels.tolist()):
        top, left, one = 3 * (at // across) + 1, 3 * (at % across), counts[label]
        titles.append({"x": left + 0.5, "y": top - 0.8, "text": as_text(dataset.names[label], 22), "showarrow": False})
        for outcome, row, column in (("tp", 0, 0), ("fn", 0, 1), ("fp", 1, 0), ("tn", 1, 1))[
            : 3 + dataset.has_negatives
        ]:
            count = float(getattr(one, outcome))
            share = float(
                ratio(count, (one.negatives if dataset.has_negatives else one.flagged) if row else one.support)
            )
            shares[top + row, left + column] = share
            texts[top + row, left + column] = f"{outcome.upper()} {_cell_text(count, share, as_share)}"
            xs.append(left + column)
            ys.append(top + row)
            keys.append([label, outcome])
            hovers.append(f"{as_text(dataset.names[label], 60)}<br>{outcome.upper()}: {count:,.0f} ({share:.1%})")
    heat = {
        "type": "heatmap",
        "z": shares,
        "zmin": 0,
        "zmax": 1,
        "text": texts,
        "texttemplate": "%{text}",
        "colorscale": HEAT,
    }
    heat |= {
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
        "hoverinfo": "skip",
        "textfont": {"size": 11 if across > 2 else 16},
    }
    hidden = {"visible": False, "fixedrange": True}
    layout = {
        "xaxis": hidden | {"range": [-0.5, 3 * across - 1.5]},
        "yaxis": hidden | {"range": [3 * down - 0.5, -0.3]},
    }
    title = "Each label's 2x2"
    figure = style.figure(
        [heat, clickable(xs, ys, keys, hovers)],
        title,
        max(300, 50 + 84 * down),
        annotations=titles,
        shapes=[style.outline(x, y) for x, y, key in zip(xs, ys, keys, strict=True) if tuple(key) == marked],
        hoverdistance=-1,
        **layout,
    )
    figure.update_layout(margin={"l": 0, "b": 0})
    columns = {name: getattr(counts, name) for name in ("tp", "fp", "fn", "tn")[: 3 + dataset.has_negatives]}
    return Chart(title, figure, pd.DataFrame({"label": dataset.names, **columns}))
