"""Several models on the same rows, each at its own cross-fitted thresholds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset, RowCuts
from cutline.data.decisions import Decisions
from cutline.data.population import Column
from cutline.diagnosis.examples import rows_frame
from cutline.diagnosis.row_matching import match_rows
from cutline.errors import InputError, located
from cutline.measures.counts import Z_95, Counts, ratio
from cutline.phrases import listing, quoted
from cutline.stats.missing_truth import missing_truth_findings
from cutline.tuning import held_out
from cutline.tuning.goal_figures import F1_FIGURE, Figure, with_rows_as_total
from cutline.tuning.goals import F1, Goal, goals_for
from cutline.tuning.ranked_rows import RankedRows
from cutline.tuning.search import CutSearch, SearchPlan

if TYPE_CHECKING:
    import plotly.graph_objects as go

AP_BINS = 300  # for resampling average precision; its point value comes from every score


@dataclass(frozen=True)
class Entrant:
    """A model, with `labels` and `rows` giving its own places for the first model's labels and rows."""

    name: str
    dataset: Dataset
    labels: Array
    rows: Array
    matched: str  # how its rows were matched to the first model's
    cuts: Array  # tuned on all rows
    counts: Counts  # held out
    draws: Counts  # bootstrap draws x labels
    precision_draws: Array  # of average precision
    unmet: list[str]

    @property
    def areas(self) -> Array:
        return self.dataset.areas[:, self.labels]


def _of_the_same_class(first: Dataset, other: Dataset) -> Dataset:
    """Two models may differ in their kind of score, but not in which class is positive."""
    if first.spec.head is None or other.spec.head is None:
        return other
    only_the_class = replace(
        first.spec, kind=None, lower_is_positive=False, head=replace(first.spec.head, turned=False)
    )
    return other.read_as(only_the_class.align(other.spec).spec)


def _matching_labels(first: Dataset, other: Dataset, names: list[str], rows: Array) -> Array:
    by_place = len(first.names) == len(other.names) and not (first.named and other.named)
    if not by_place and not first.open_labels and set(first.names) != set(other.names):
        differing = sorted(set(first.names) ^ set(other.names))
        raise InputError(f"its labels differ from the first model's in {listing(differing)}.")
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
    edges = dataset.curve_ranking[label].landmarks(AP_BINS)
    place = blocks.of_row[cells.rows] * (len(edges) + 1) + len(edges) - edges.searchsorted(cells.scores, side="right")
    weights = np.ones(len(place)) if dataset.weights is None else dataset.weights[cells.rows]
    hits, false = (
        times
        @ np.bincount(
            place[cells.truth == side], weights[cells.truth == side], minlength=blocks.count * (len(edges) + 1)
        ).reshape(blocks.count, -1)
        for side in (1, 0)
    )
    precision = ratio(hits.cumsum(axis=1), (hits + false).cumsum(axis=1))
    return ratio((hits * precision)[:, :-1].sum(axis=1), hits.sum(axis=1))


def _enter(name: str, other: Dataset, first: Dataset, names: list[str], contest: "_Contest") -> Entrant:
    other.need_rows("A comparison")
    if other.task != first.task:
        raise InputError(f"its task is {other.task}, and the first model's is {first.task}.")
    dataset = _of_the_same_class(first, other)
    rows, matched = (first.every_row, "") if other is first else match_rows(first, dataset)
    labels = _matching_labels(first, dataset, names, rows)
    blocks = held_out.Blocks(contest.blocks.of_row[np.argsort(rows)], contest.blocks.count)
    plan = SearchPlan([contest.goal] * len(dataset.names))

    def cuts_of(chooser: CutSearch) -> Array:
        return chooser.cuts if dataset.kind else np.full(len(dataset.names), chooser.default_cut)

    parts = held_out.cross_fit(dataset, lambda part: cuts_of(CutSearch(plan, part)), blocks).parts[:, labels]
    parts = with_rows_as_total(dataset, parts, np.bincount(blocks.of_row, minlength=blocks.count)[:, None])
    chooser, times = CutSearch(plan, RankedRows(dataset)), contest.times
    return Entrant(
        name=name,
        dataset=dataset,
        labels=labels,
        rows=rows,
        matched=matched,
        cuts=cuts_of(chooser),
        counts=parts.sum(axis=0),
        draws=Counts(*(times @ part for part in parts)),
        precision_draws=np.array([_precision_draws(dataset, label, blocks, times) for label in labels]).T,
        unmet=[label for label, at in zip(names, labels.tolist(), strict=True) if at in chooser.unmet],
    )


class _Contest(NamedTuple):
    """The same for every model, which makes the bootstrap a paired one."""

    goal: Goal
    blocks: held_out.Blocks
    times: Array  # how often each draw takes each block


def _difference(value: float, draws: Array, tests: int = 1, lower_is_better: bool = False) -> dict[str, Any]:
    """With a 95% interval. Among many `tests`, a plain verdict also has to survive Bonferroni's correction."""
    if np.isnan(value):
        return {"difference": None, "interval": None, "verdict": "undefined"}
    error, side = float(draws.std()), "better" if (value > 0) != lower_is_better else "worse"
    sure = abs(value) > NormalDist().inv_cdf(1 - 0.025 / tests) * error + 1e-12
    verdict = side if sure else f"maybe {side}" if abs(value) > Z_95 * error + 1e-12 else "noise"
    interval = [float(value - Z_95 * error), float(value + Z_95 * error)]
    return {"difference": float(value), "interval": interval, "verdict": verdict}


def _mean(values: Array) -> float:
    return float(np.nanmean(values)) if not np.isnan(values).all() else np.nan


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `cutline.compare` returns."""

    names: list[str]
    entrants: list[Entrant]
    goal: Goal = F1

    @property
    def figure(self) -> Figure:
        """What models compete in. They all meet a floor alike, so that is what they give up for it."""
        return self.goal.aim or self.goal.figures[-1]

    @property
    def title(self) -> str:
        return self.goal.title_of_all(self.figure, len(self.names))

    @cached_property
    def _in_macro(self) -> Array:
        return np.asarray(np.any([one.dataset.in_macro(one.counts) for one in self.entrants], axis=0))

    def _of_all(self, figure: Figure, counts: Counts) -> Array:
        """The labels run along the last axis."""
        pooled = self.goal.pools(figure)
        return np.asarray(figure.of(counts.sum()) if pooled else figure.of_all(figure.of(counts)[..., self._in_macro]))

    def _minus_first(self, other: Entrant, of: Callable[[Counts], Array]) -> tuple[Array, Array]:
        """A figure's difference, and that in each draw."""
        first = self.entrants[0]
        return of(other.counts) - of(first.counts), of(other.draws) - of(first.draws)

    def _verdict(self, other: Entrant, difference: dict[str, Any]) -> str:
        ours, theirs, (low, high) = quoted(other.name), quoted(self.entrants[0].name), difference["interval"]
        figure = self.title + " a row" * (self.figure.key == "cost")
        size = f"{difference['difference']:+.3f} {figure} (95% interval {low:+.3f} to {high:+.3f})"
        size += f" under {self.goal.text}" * bool(self.goal.floors)
        unmet = [
            f" {quoted(one.name)} cannot meet it for {listing(one.unmet)}."
            for one in (self.entrants[0], other)
            if one.unmet
        ]
        if difference["verdict"] == "noise":
            return f"The difference between {ours} and {theirs} is noise: {size}.{''.join(unmet)}"
        return f"{ours} is {difference['verdict']} than {theirs}: {size}.{''.join(unmet)}"

    def against_first(self, other: Entrant) -> dict[str, Any]:
        first, figure = self.entrants[0], self.figure
        precision, precision_draws = other.areas[1] - first.areas[1], other.precision_draws - first.precision_draws
        defined = ~np.isnan(precision)

        def of_the_whole(of: Callable[[Counts], Array], lower_is_better: bool = False) -> dict[str, Any]:
            value, draws = self._minus_first(other, of)
            return _difference(float(value), draws, 1, lower_is_better)

        by_label = {
            "goal": (*self._minus_first(other, figure.of), figure.lower_is_better),
            "f1": (*self._minus_first(other, F1_FIGURE.of), False),
            "average_precision": (precision, precision_draws, False),
        }
        in_the_goal = of_the_whole(partial(self._of_all, figure), figure.lower_is_better)
        return {
            "model": other.name,
            "baseline": first.name,
            "message": self._verdict(other, in_the_goal),
            "goal": in_the_goal,
            "macro_f1": of_the_whole(lambda counts: counts.f1[..., self._in_macro].mean(axis=-1)),
            "micro_f1": of_the_whole(lambda counts: counts.sum().f1),
            "macro_average_precision": _difference(
                _mean(precision), ratio(precision_draws[:, defined].sum(axis=1), defined.sum())
            ),
            "rows_matched": other.matched,
            "rows_that_disagree": len(self.disagreements(other)[0]),
            "labels": [
                {"name": name}
                | {
                    key: _difference(values[at], draws[:, at], len(self.names), lower)
                    for key, (values, draws, lower) in by_label.items()
                }
                for at, name in enumerate(self.names)
            ],
        }

    def _told(self, one: Entrant) -> dict[str, Any]:
        dataset = one.dataset
        averages: dict[str, Any] = dataset.averages(one.counts)
        for key, values in zip(("roc_auc", "average_precision"), one.areas, strict=True):
            averages["macro"][key] = None if np.isnan(_mean(values)) else _mean(values)
        at_default = with_rows_as_total(dataset, Decisions.of(dataset).counts)[one.labels]
        figures = [
            {
                "figure": figure.key,
                "title": self.goal.title_of_all(figure, len(self.names)),
                "value": float(self._of_all(figure, one.counts)),
                "default": float(self._of_all(figure, at_default)),
            }
            for figure in self.goal.figures
        ]
        each = zip(self.names, dataset.scale.stated(one.cuts[one.labels]).tolist(), one.counts.f1.tolist(), strict=True)
        labels = [{"name": name, "threshold": threshold, "f1": f1} for name, threshold, f1 in each]
        return {
            "name": one.name,
            "figures": figures,
            "macro": averages["macro"],
            "micro": averages["micro"],
            "labels": labels,
        }

    def to_dict(self) -> dict[str, Any]:
        """What `cutline compare --json` prints."""
        return {
            "task": self.entrants[0].dataset.task,
            "rows": self.entrants[0].dataset.rows,
            "goal": {"goal": self.goal.text, "figure": self.figure.key, "title": self.figure.title},
            "models": list(map(self._told, self.entrants)),
            "differences": list(map(self.against_first, self.entrants[1:])),
        }

    def chart(self, model: str | None = None) -> "go.Figure":
        """A Plotly figure of each label's difference from the baseline, for the `model` of that name or the first.

        Example:
            >>> truth = np.arange(200) % 2
            >>> noise = np.random.default_rng(0).normal(size=200)
            >>> old, new = (cutline.Predictions(noise + gap * truth, truth) for gap in (1, 4))
            >>> cutline.compare({"old": old, "new": new}).chart("new").layout.title.text
            'new minus old'
        """
        from cutline.render.charts.results import of_a_comparison

        return of_a_comparison(self.to_dict(), model, self.figure.lower_is_better)

    def _repr_html_(self) -> str:
        from cutline.render.notebook_tables import of_a_comparison

        return of_a_comparison(self.to_dict())

    def __repr__(self) -> str:
        return f"<Comparison: {' '.join(self.against_first(other)['message'] for other in self.entrants[1:])}>"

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


def compare(models: Mapping[str, Dataset], groups: Column | None = None, seed: int = 0, goal: str = "f1") -> Comparison:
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
    for_all = goals_for(first, str(goal))[0]
    for finding in missing_truth_findings(first):
        if finding.severity == "grave":
            raise InputError(f"these rows cannot compare models. {finding.message}")
    blocks, entrants = held_out.Blocks.deal(first, groups, seed), []
    contest = _Contest(for_all, blocks, held_out.resampling(blocks.count, len(names), seed))
    for name, dataset in models.items():
        with located(name):
            entrants.append(_enter(name, dataset, first, names, contest))
    return Comparison(names, entrants, for_all)
