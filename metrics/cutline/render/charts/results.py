"""The Plotly figures that results give."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.data.decisions import Decisions
from cutline.errors import InputError
from cutline.phrases import listing, quoted
from cutline.render.charts import bars, curves, heatmaps
from cutline.render.charts.style import Chart, as_text
from cutline.rule.thresholds import Thresholds
from cutline.tuning.goals import leading_goal, recorded_goals

MOST_BARS, MOST_CURVES = 30, 5  # of the commonest labels, when none is named


def _commonest(decisions: Decisions, label: int | None, most: int) -> Array:
    return np.sort(np.argsort(-decisions.counts.support, kind="stable")[:most]) if label is None else np.array([label])


def _subjects(decisions: Decisions, label: int | None) -> list[curves.Subject]:
    data = decisions.dataset
    if data.kind is None:
        raise InputError("these predictions have no scores, so they have no curves.")
    micro = [curves.MICRO] * (label is None and len(data.names) > 1)
    labels = [*micro, *_commonest(decisions, label, MOST_CURVES).tolist()]
    return [curves.Subject.of(data, one, decisions.counts) for one in labels]


def _roc(decisions: Decisions, label: int | None) -> Chart:
    if not decisions.dataset.has_negatives:
        raise InputError("spans have no true negatives, so they have no ROC curve.")
    return curves.roc(_subjects(decisions, label))


def _against_threshold(decisions: Decisions, label: int | None) -> Chart:
    at = _subjects(decisions, label)[0].label
    now = None if at == curves.MICRO else float(decisions.thresholds[at])
    return curves.against_threshold(decisions.dataset, at, now=now)


def _confusion(decisions: Decisions, label: int | None) -> Chart:
    if label is not None:
        raise InputError('the confusion chart is of all labels. For one, ask for "counts".')
    return heatmaps.label_against_label(decisions.confusion(), as_share=False)


CHARTS: dict[str, Callable[[Decisions, int | None], Chart]] = {
    "bars": lambda at, label: bars.rate_bars(at.dataset.names, at.counts, _commonest(at, label, MOST_BARS)),
    "precision-recall": lambda at, label: curves.precision_recall(
        _subjects(at, label), no_skill=at.dataset.has_negatives
    ),
    "roc": _roc,
    "threshold": _against_threshold,
    "counts": lambda at, label: heatmaps.two_by_twos(
        at.dataset, at.counts, _commonest(at, label, MOST_BARS), as_share=False
    ),
    "confusion": _confusion,
}


def of_an_evaluation(decisions: Decisions, name: str, label: str | None) -> Any:
    if name not in CHARTS:
        raise InputError(f"there is no chart {quoted(name)}. The charts are {listing(CHARTS, len(CHARTS))}.")
    return CHARTS[name](decisions, None if label is None else decisions.dataset.index(label)).figure


def of_thresholds(chosen: Thresholds) -> Any:
    if "labels" not in chosen.expected:
        raise InputError("these thresholds were not tuned, so nothing is expected of them. Chart their evaluation.")
    figure = leading_goal(recorded_goals(chosen.record.labels))[0].figures[0]
    known = {name: one for name, one in chosen.expected["labels"].items() if figure.key in one}
    estimates = {name: (one[figure.key], one["intervals"][figure.key]) for name, one in known.items()}
    return _intervals("Expected on new rows", estimates, figure.title, signed=False)


def of_a_comparison(result: Mapping[str, Any], model: str | None, lower_is_better: bool) -> Any:
    differences = {one["model"]: one for one in result["differences"]}
    if model is not None and model not in differences:
        raise InputError(f"{quoted(model)} is not compared with the baseline. Choose from {listing(differences)}.")
    one = result["differences"][0] if model is None else differences[model]
    estimates = {label["name"]: (label["goal"]["difference"], label["goal"]["interval"]) for label in one["labels"]}
    title = f"{as_text(one['model'])} minus {as_text(one['baseline'])}"
    axis = f"difference in {result['goal']['title']}"
    return _intervals(title, estimates, axis, signed=not lower_is_better)  # a signed chart colours a rise as a gain


def _intervals(title: str, estimates: Mapping[str, tuple[Any, Any]], axis: str, signed: bool) -> Any:
    values = np.array([[value, *(interval or (value, value))] for value, interval in estimates.values()], float)
    table = pd.DataFrame(values, columns=["value", "value_low", "value_high"]).assign(label=list(estimates))
    return bars.intervals(title, table.sort_values("value", ascending=False), "label", "value", axis, signed).figure
