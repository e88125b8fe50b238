"""Figures by the values of another column."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.caching import cached_per_object
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.measures.counts import RATES
from cutline.rule.names import value_text
from cutline.stats.intervals import CountsWithVariance

MOST_SLICES, MOST_NUMBERS, RANGES = 60, 20, 8  # as many as a chart can name


def _buckets(values: Array) -> tuple[Array, list[str]]:
    """Each row's slice, and the slices' names: ranges for many numbers or times, else the commonest values."""
    codes, found = pd.factorize(values)
    if values.dtype.kind in "iufM" and len(found) > MOST_NUMBERS:
        return _ranges(values)
    common = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:MOST_SLICES]
    places = np.full(len(found) + 1, len(common))
    places[common], places[-1] = range(len(common)), len(common) + 1
    return places[codes], [*(value_text(found[at]) or "(blank)" for at in common), "(all others)", "(blank)"]


def _ranges(values: Array) -> tuple[Array, list[str]]:
    """Their edges are values of the user's, and are written in full."""
    finite = np.isfinite(values)
    ordered = np.sort(values[finite])
    edges = np.unique(ordered[np.arange(RANGES) * (len(ordered) - 1) // RANGES])
    texts = np.datetime_as_string(edges, unit="auto") if values.dtype.kind == "M" else list(map(value_text, edges))
    names = [*(f"{low} to under {high}" for low, high in pairwise(texts)), f"{texts[-1]} and up", "(blank)"]
    return np.where(finite, edges.searchsorted(values, side="right") - 1, len(edges)), names


@cached_per_object
def _buckets_of(dataset: Dataset, column: str) -> tuple[Array, list[str]]:
    return _buckets(dataset.column(column))


def slices(decisions: Decisions, column: str, label: int | None) -> Any:
    """One label's figures for each slice, or with no label all cells', with 95% intervals.

    The worst slice comes first, judged by the top of its F1 interval, so that a handful of rows cannot lead.
    """
    dataset = decisions.dataset
    buckets, names = _buckets_of(dataset.unweighted, column)
    rows = np.bincount(buckets, minlength=len(names))
    evidence = CountsWithVariance.by_slice(dataset, decisions.row_cuts(), buckets, len(names), label)
    counts = evidence.counts
    columns = {"slice": names, "rows": rows, "support": counts.support, "fp": counts.fp, "fn": counts.fn}
    trials = {"precision": counts.flagged, "recall": counts.support, "f1": counts.flagged + counts.support}
    for rate, values in zip(RATES, counts.rates(), strict=True):
        defined, (low, high) = trials[rate] > 0, evidence.interval(rate)
        columns |= {rate: np.where(defined, values, np.nan), f"{rate}_low": low, f"{rate}_high": high}
    return pd.DataFrame(columns)[rows > 0].sort_values(["f1_high", "f1"], kind="stable").reset_index(drop=True)
