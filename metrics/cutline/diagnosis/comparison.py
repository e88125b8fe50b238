"""Several models on the same rows, each at its own cross-fitted thresholds."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.core.counts import Counts, ratio
from cutline.core.dataset import Dataset, RowCuts
from cutline.diagnosis.examples import rows_frame
from cutline.errors import InputError, located
from cutline.phrases import listing, quoted
from cutline.reading.joining import id_texts
from cutline.tuning import held_out
from cutline.tuning.cuts_for_goals import Chooser, Plan
from cutline.tuning.goals import F1
from cutline.tuning.ranked_rows import RankedRows


@dataclass(frozen=True)
class Entrant:
    """A model, with `labels` and `rows` giving its own places for the first model's labels and rows."""

    name: str
    dataset: Dataset
    labels: Array
    rows: Array
    cuts: Array  # tuned on all rows
    counts: Counts  # held out
    f1_draws: Array  # bootstrap draws x labels
    micro_draws: Array
    precision_draws: Array  # of average precision

    @property
    def areas(self) -> Array:
        return self.dataset.areas[:, self.labels]


def _matching_rows(first: Dataset, other: Dataset) -> Array:
    if first.rows != other.rows:
        raise InputError(
            f"it has {other.rows:,} rows, and the first model {first.rows:,}. Score the same rows with each."
        )
    if first.id_column and other.id_column:
        ours, theirs = (id_texts(one.columns[one.id_column or ""]) for one in (first, other))
        if ours.is_unique and theirs.is_unique:
            places = pd.Index(theirs).get_indexer(ours)
            if places.min() < 0:
                raise InputError(
                    f"it has no row with the id {quoted(ours[places.argmin()])}. Score the same rows with each."
                )
            return np.asarray(places)
    return first.every_row


def _matching_labels(first: Dataset, other: Dataset, names: list[str], rows: Array) -> Array:
    by_place = len(first.names) == len(other.names) and not (first.named and other.named)
    if not by_place and not first.open_labels and set(first.names) != set(other.names):
        raise InputError(f"its labels differ from the first model's in {listing(set(first.names) ^ set(other.names))}.")
    places = np.array([(first if by_place else other).index(name) for name in names])
    for name, at in zip(names, places, strict=True):
        ours, theirs = first.cells(first.index(name)), other.cells(at)
        if not np.array_equal(np.sort(rows[ours.rows[ours.truth == 1]]), np.sort(theirs.rows[theirs.truth == 1])):
            raise InputError(
                f"its truth for {quoted(name)} differs from the first model's. Give the same rows in the same "
                "order, or an id."
            )
    return places


def _precision_draws(dataset: Dataset, label: int, blocks: held_out.Blocks, times: Array) -> Array:
    """Average precision under each resampling of the blocks, on scores merged into a few hundred bins."""
    cells = dataset.scored_cells(label)
    edges = dataset.curve_ranking[label].landmarks(300)
    place = blocks.of_row[cells.rows] * (len(edges) + 1) + len(edges) - edges.searchsorted(cells.scores, side="right")
    hits, false = (
        times
        @ np.bincount(place[cells.truth == side], minlength=blocks.count * (len(edges) + 1)).reshape(blocks.count, -1)
        for side in (1, 0)
    )
    precision = ratio(hits.cumsum(axis=1), (hits + false).cumsum(axis=1))
    return ratio((hits * precision)[:, :-1].sum(axis=1), hits.sum(axis=1))


def _enter(name: str, dataset: Dataset, labels: Array, rows: Array, blocks: held_out.Blocks, seed: int) -> Entrant:
    own = held_out.Blocks(blocks.of_row[np.argsort(rows)], blocks.count)
    size = len(dataset.names)

    def procedure(part: RankedRows) -> Array:
        chooser = Chooser(Plan([F1] * size), part)
        return chooser.cuts if dataset.kind else np.full(size, chooser.default_cut)

    parts = held_out.cross_fit(dataset, procedure, own).parts[:, labels]
    times = held_out.resampling(blocks.count, len(labels), seed)  # the same draws for every model: a paired bootstrap
    draws = Counts(*(times @ part for part in parts))
    precision = np.array([_precision_draws(dataset, label, own, times) for label in labels]).T
    return Entrant(
        name,
        dataset,
        labels,
        rows,
        procedure(RankedRows(dataset)),
        parts.sum(axis=0),
        draws.f1,
        draws.sum().f1,
        precision,
    )


def _difference(value: float, draws: Array, tests: int = 1) -> dict[str, Any]:
    """With a 95% interval. Among many `tests`, a plain verdict also has to survive Bonferroni's correction."""
    if np.isnan(value):
        return {"difference": None, "interval": None, "verdict": "undefined"}
    error, side = float(draws.std()), "better" if value > 0 else "worse"
    sure = abs(value) > NormalDist().inv_cdf(1 - 0.025 / tests) * error + 1e-12
    verdict = side if sure else f"maybe {side}" if abs(value) > 1.96 * error + 1e-12 else "noise"
    return {
        "difference": float(value),
        "interval": [float(value - 1.96 * error), float(value + 1.96 * error)],
        "verdict": verdict,
    }


def _mean(values: Array) -> float:
    return float(np.nanmean(values)) if not np.isnan(values).all() else np.nan


@dataclass(frozen=True)
class Comparison:
    names: list[str]
    entrants: list[Entrant]

    def against_first(self, other: Entrant) -> dict[str, Any]:
        first, count = self.entrants[0], len(self.names)
        f1, f1_draws = other.counts.f1 - first.counts.f1, other.f1_draws - first.f1_draws
        precision, precision_draws = other.areas[1] - first.areas[1], other.precision_draws - first.precision_draws
        defined = ~np.isnan(precision)
        macro = _difference(f1.mean(), f1_draws.mean(axis=1))
        low, high = macro["interval"]
        size = f"{macro['difference']:+.3f} macro-F1 (95% interval {low:+.3f} to {high:+.3f})"
        if macro["verdict"] == "noise":
            message = f"The difference between {quoted(other.name)} and {quoted(first.name)} is noise: {size}."
        else:
            message = f"{quoted(other.name)} is {macro['verdict']} than {quoted(first.name)}: {size}."
        return {
            "model": other.name,
            "baseline": first.name,
            "message": message,
            "macro_f1": macro,
            "micro_f1": _difference(
                float(other.counts.sum().f1 - first.counts.sum().f1), other.micro_draws - first.micro_draws
            ),
            "macro_average_precision": _difference(
                _mean(precision), ratio(precision_draws[:, defined].sum(axis=1), defined.sum())
            ),
            "rows_that_disagree": len(self.disagreements(other)[0]),
            "labels": [
                {
                    "name": name,
                    "f1": _difference(f1[at], f1_draws[:, at], count),
                    "average_precision": _difference(precision[at], precision_draws[:, at], count),
                }
                for at, name in enumerate(self.names)
            ],
        }

    def to_dict(self) -> dict[str, Any]:
        def told(one: Entrant) -> dict[str, Any]:
            averages: dict[str, Any] = one.counts.averages()
            for key, values in zip(("roc_auc", "average_precision"), one.areas, strict=True):
                averages["macro"][key] = None if np.isnan(_mean(values)) else _mean(values)
            thresholds = one.dataset.scale.stated(one.cuts[one.labels]).tolist()
            labels = [
                {"name": n, "threshold": t, "f1": f}
                for n, t, f in zip(self.names, thresholds, one.counts.f1.tolist(), strict=True)
            ]
            return {"name": one.name, "macro": averages["macro"], "micro": averages["micro"], "labels": labels}

        return {
            "task": self.entrants[0].dataset.task,
            "rows": self.entrants[0].dataset.rows,
            "models": list(map(told, self.entrants)),
            "differences": list(map(self.against_first, self.entrants[1:])),
        }

    def _decisions(self, one: Entrant, at: int) -> tuple[Array, Array]:
        """For each of the first model's rows: how many flags of a label this model raises, and how many mistakes."""
        counts = one.dataset.tally(
            RowCuts.for_all(one.cuts), one.dataset.every_row, one.dataset.rows, [one.labels[at]]
        )[one.rows, 0]
        return counts.flagged, counts.fp + counts.fn

    def disagreements(self, other: Entrant, label: int | None = None) -> tuple[Array, Array, Array]:
        """The rows on which `other` and the first model decide differently, and each one's mistakes there."""
        differ = np.zeros(len(other.rows), bool)
        mistakes = np.zeros((2, len(other.rows)), np.int64)
        for at in range(len(self.names)) if label is None else [label]:
            ours, theirs = self._decisions(self.entrants[0], at), self._decisions(other, at)
            differ |= (ours[0] != theirs[0]) | (ours[1] != theirs[1])
            mistakes += [ours[1], theirs[1]]
        return np.flatnonzero(differ), mistakes[0, differ], mistakes[1, differ]

    def disagreement_frame(self, other: Entrant, label: int, most: int | None) -> tuple[int, Any]:
        first = self.entrants[0]
        rows, ours, theirs = self.disagreements(other, label)
        right = np.where(ours < theirs, first.name, np.where(theirs < ours, other.name, "neither"))
        columns = {"right": right[:most]}
        for one in (first, other):
            if (scores := one.dataset.scores_of_rows(one.labels[label], one.rows[rows[:most]])) is not None:
                columns[f"score in {one.name}"] = one.dataset.scale.thresholds(scores)
        return len(rows), rows_frame(first.dataset, rows[:most], columns)


def compare(models: Mapping[str, Dataset], groups: Any = None, seed: int = 0) -> Comparison:
    if len(models) < 2:
        raise InputError(
            "comparing takes two or more models. Give another file, or --column for each model in one file."
        )
    first = next(iter(models.values()))
    names = [
        name for name in first.names if not first.open_labels or all(name in one.positions for one in models.values())
    ]
    if not names:
        raise InputError("the models have no label in common.")
    first.need_rows("A comparison")
    blocks, entrants = held_out.Blocks.deal(first, groups, seed), []
    for name, dataset in models.items():
        with located(name):
            dataset.need_rows("A comparison")
            if dataset.task != first.task:
                raise InputError(f"its task is {dataset.task}, and the first model's is {first.task}.")
            rows = _matching_rows(first, dataset)
            entrants.append(_enter(name, dataset, _matching_labels(first, dataset, names, rows), rows, blocks, seed))
    return Comparison(names, entrants)
