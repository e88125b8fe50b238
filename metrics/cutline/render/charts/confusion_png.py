"""Draws a confusion matrix as a PNG. It uses Matplotlib, because Plotly needs a browser to export an image."""

import io
import warnings
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from cutline.measures.counts import ratio
from cutline.render.short_names import short_names


def confusion_png(counts: Any) -> bytes:
    """Draw a token-level confusion matrix, and return the bytes of the PNG file.

    `counts` is a data frame of token counts, with true entity types as rows and predicted types as columns. Each square
    shows its count as a share of its row.
    """
    values, size = counts.to_numpy(), len(counts)
    shares = ratio(values, values.sum(axis=1, keepdims=True))
    side = min(max(5.5, 2.5 + 0.48 * size), 30)
    figure = Figure(figsize=(side + 1, side), layout="constrained")
    axes = figure.add_subplot()
    figure.colorbar(
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1), shrink=0.6, label="share of the true type's tokens"
    )
    true_names, column_names = short_names(list(counts.index), 30), short_names(list(counts.columns), 30)
    row_names = [f"{name} ({total:,})" for name, total in zip(true_names, values.sum(axis=1), strict=True)]
    axes.set_yticks(range(size), row_names, parse_math=False)
    axes.set_xticks(range(size), column_names, rotation=45, ha="right", rotation_mode="anchor", parse_math=False)
    axes.set(xlabel="predicted", ylabel="true (tokens)", title="Token-level confusion")
    for row, column in zip(*np.nonzero(values * (size <= 60)), strict=True):
        share = shares[row, column]
        text = f"{share:.0%}" if share >= 0.005 else "<1%"
        axes.text(column, row, text, ha="center", va="center", size=9, color="white" if share > 0.55 else "black")
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # Matplotlib warns about characters that the font lacks.
        figure.savefig(file, format="png", dpi=130)
    return file.getvalue()
