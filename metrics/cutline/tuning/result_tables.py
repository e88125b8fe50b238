# TRANSITIONAL: the whole file
"""A tuning as tables of text, (headings, rows), for the command, the pages and the report alike."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np

from cutline.data.decisions import Decisions
from cutline.phrases import rough_text, threshold_text
from cutline.rule.rule import OVERALL
from cutline.rule.thresholds import Thresholds
from cutline.tuning import expected
from cutline.tuning.goal_figures import F1_FIGURE, Figure
from cutline.tuning.goals import leading_goal, recorded_goals
from cutline.tuning.headline import estimate_text, leading_figures, metric_text
from cutline.tuning.outcome import MetricsAtCuts

Table = tuple[list[str], list[list[str]]]

FIGURES_SHOWN = 3  # a goal's own are filled up to so many with precision and recall


def _figures(chosen: Thresholds) -> list[Figure]:
    own: dict[str, Figure] = {}
    for goal in recorded_goals(chosen.record.labels):
        own |= {figure.key: figure for figure in goal.figures if figure.key not in own}
    if list(own) == ["f1"]:
        return list(expected.USUAL)
    more = [figure for figure in expected.USUAL if figure.key not in own and figure != F1_FIGURE]
    return [*own.values(), *more[: max(FIGURES_SHOWN - len(own), 0)]]


def _estimate(figures: Mapping[str, Any] | None, key: str) -> str:
    return estimate_text(figures[key], figures["intervals"][key]) if figures and key in figures else ""


def label_table(chosen: Thresholds) -> Table:
    """Each label's threshold, and what to expect of it in its goal's figures."""
    figures, rule = _figures(chosen), chosen.rule
    review = ["review from"] if rule.has_review else []
    levels = [one.more.get("flags", "") for one in chosen.record.labels]
    flags = ["flags"] if any(levels) else []
    rows = [
        [
            label.name,
            label.goal or "",
            *[levels[at]] * len(flags),
            *map(threshold_text, rule.thresholds[OVERALL, :, at]),
            " to ".join(map(rough_text, label.band or ())),
            *(_estimate(label.expected, figure.key) for figure in figures),
            label.status,
        ]
        for at, label in enumerate(chosen.labels)
    ]
    expecting = (f"expected {figure.title}" for figure in figures)
    return ["label", "goal", *flags, "threshold", *review, "band", *expecting, "status"], rows


def slice_table(chosen: Thresholds) -> Table:
    """For thresholds that were tuned by slice, the largest first: held-out figures, with and without slicing."""
    rule, each, is_one_label = chosen.rule, chosen.expected["slices"]["each"], len(chosen.names) == 1
    figures = leading_goal(recorded_goals(chosen.record.labels))[0].figures
    levels = ["threshold", "review from"][: rule.thresholds.shape[1]] if is_one_label else []
    rows = [
        [
            name,
            f"{each[name]['rows']:,}",
            *map(threshold_text, rule.thresholds[rule.slices.index(name) + 1, : len(levels), 0]),
            *(metric_text(side[figure.key]) for figure in figures for side in (each[name], each[name]["unsliced"])),
        ]
        for name in sorted(each, key=lambda name: -each[name]["rows"])
    ]
    pooled = ("" if is_one_label or figure.key == "cost" else "micro-" for figure in figures)
    titles = [[f"expected {mean}{figure.title}", "unsliced"] for mean, figure in zip(pooled, figures, strict=True)]
    return [rule.by or "slice", "rows", *levels, *chain(*titles)], rows


def rival_table(chosen: Thresholds, on_test: Decisions | None = None) -> Table:
    """The leading goal's figures on new rows, beside those that they should be judged against."""
    told = chosen.expected
    goal = leading_figures(told)
    columns = {figure["title"]: dict(figure) for figure in goal["figures"]}
    for column, value in zip(columns.values(), _on_test(chosen, on_test), strict=False):
        column["test"] = value
    if list(columns) in (["macro-F1"], ["micro-F1"]):
        columns = {f"{mean}-F1": _mean_f1(told, mean, on_test) for mean in ("macro", "micro")}
    rivals = {
        "test": "on the test file",
        "in_sample": "on these rows (flatters)",
        "default": f"at the default, {told['default']['threshold']:g}",
        "shared": f"best shared threshold, {threshold_text(told['shared']['threshold'])}",
        "no_model": "with no model",
    }
    rows = [["expected on new rows", *(estimate_text(one["value"], one["interval"]) for one in columns.values())]]
    rows += [
        [title, *(metric_text(one[key]) if key in one else "" for one in columns.values())]
        for key, title in rivals.items()
        if any(key in one for one in columns.values())
    ]
    return ["", *columns], rows


def _on_test(chosen: Thresholds, on_test: Decisions | None) -> list[float | None]:
    if on_test is None:
        return []
    goal, labels = leading_goal(recorded_goals(chosen.record.labels))
    outcome, there = MetricsAtCuts.of(on_test), np.flatnonzero(np.isin(on_test.places, labels))
    lacks_the_amounts = chosen.record.settings.get("amount") is not None and on_test.dataset.amounts is None
    return [
        None if lacks_the_amounts and figure == goal.cost else expected.stored(outcome.of_all(goal, figure, there))
        for figure in goal.figures
    ]


def _mean_f1(told: Mapping[str, Any], mean: str, on_test: Decisions | None) -> dict[str, Any]:
    column = {"value": told[mean]["f1"], "interval": told[mean]["intervals"]["f1"]}
    column |= {rival: told[rival][mean]["f1"] for rival in ("in_sample", "default", "shared")}
    return column if on_test is None else column | {"test": expected.averages(MetricsAtCuts.of(on_test))[mean]["f1"]}
