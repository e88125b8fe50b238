"""Figures by the values of another column."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.core.counts import RATES, rate_intervals
from cutline.core.dataset import Dataset
from cutline.core.decisions import Decisions
from cutline.core.remembering import remembered
from cutline.rule.names import spelled

MOST_SLICES, RANGES = 60, 8


def _buckets(values: Array) -> tuple[Array, list[str]]:
    """Each row's slice, and the slices' names: ranges for many numbers, else the commonest values."""
    codes, found = pd.factorize(values)
    if values.dtype.kind in "iuf" and len(found) > 20:
        finite = np.isfinite(values)
        edges = np.unique(np.quantile(values[finite], np.arange(RANGES) / RANGES, method="lower"))
        names = [f"{low:g} to under {high:g}" for low, high in pairwise(edges)]
        return np.where(finite, edges.searchsorted(values, side="right") - 1, len(edges)), [
            *names,
            f"{edges[-1]:g} and up",
            "(blank)",
        ]
    common = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:MOST_SLICES]
    places = np.full(len(found) + 1, len(common))
    places[common], places[-1] = range(len(common)), len(common) + 1
    return places[codes], [*(spelled(found[at]) or "(blank)" for at in common), "(all others)", "(blank)"]


@remembered
def _buckets_of(dataset: Dataset, column: str) -> tuple[Array, list[str]]:
    return _buckets(dataset.column(column))


def slices(decisions: Decisions, column: str, label: int | None) -> Any:
    """One label's figures for each slice, or with no label all cells', with 95% intervals.

    The worst slice comes first, judged by the top of its F1 interval, so that a handful of rows cannot lead.
    """
    dataset, weights = decisions.dataset, decisions.dataset.weights
    buckets, names = _buckets_of(dataset.raw, column)
    rows = np.bincount(buckets, minlength=len(names))
    labels = range(len(dataset.names)) if label is None else [label]
    counts = dataset.tally(decisions.row_cuts(), buckets, len(names), labels).sum()
    evidence = counts
    if weights is not None:  # Kish's effective number of rows
        shrink = np.bincount(buckets, weights, len(names)) / np.maximum(
            np.bincount(buckets, weights**2, len(names)), 1e-300
        )
        evidence = type(counts)(*(part * shrink for part in counts))
    columns = {"slice": names, "rows": rows, "support": counts.support, "fp": counts.fp, "fn": counts.fn}
    for rate, values, (low, high) in zip(RATES, counts.rates(), rate_intervals(evidence), strict=True):
        defined = {"precision": counts.flagged, "recall": counts.support, "f1": counts.flagged + counts.support}[
            rate
        ] > 0
        columns |= {rate: np.where(defined, values, np.nan), f"{rate}_low": low, f"{rate}_high": high}
    return pd.DataFrame(columns)[rows > 0].sort_values(["f1_high", "f1"], kind="stable").reset_index(drop=True)
