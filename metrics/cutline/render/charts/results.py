"""The charts that the `chart()` methods return, for an evaluation, for tuned thresholds and for a comparison."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.data.decisions import Decisions
from cutline.diagnosis.comparison import Comparison, competing_metric
from cutline.errors import InputError
from cutline.phrases import listing, quoted
from cutline.render.charts import bars, curves, heatmaps
from cutline.render.charts.style import Chart, as_texts
from cutline.rule.expected import Interval
from cutline.rule.thresholds import Thresholds
from cutline.tuning.goals import leading_goal, recorded_goals
from cutline.tuning.headline import with_an_estimate

MOST_BARS, MOST_CURVES = 30, 5  # when no label is named, the labels with the most positives are drawn


def _labels_to_draw(decisions: Decisions, label: int | None, most: int = MOST_BARS) -> Array:
    """Return `[label]`, or if `label` is None, the sorted indexes of the `most` labels that have the most positives."""
    return np.sort(np.argsort(-decisions.counts.support, kind="stable")[:most]) if label is None else np.array([label])


def _subjects(decisions: Decisions, label: int | None) -> list[curves.Subject]:
    """Return the data for each curve to draw.

    This is one curve for `label`. If `label` is None, it is the micro average and the labels with the most positives.
    """
    dataset = decisions.dataset
    if dataset.kind is None:
        raise InputError("these predictions have no scores, so they have no curves.")
    micro = [curves.MICRO] if label is None and len(dataset.names) > 1 else []
    labels = [*micro, *_labels_to_draw(decisions, label, MOST_CURVES).tolist()]
    return [curves.Subject.of(dataset, label, decisions.counts) for label in labels]


def _bars(decisions: Decisions, label: int | None) -> Chart:
    return bars.rate_bars(decisions.dataset.names, decisions.counts, _labels_to_draw(decisions, label))


def _precision_recall(decisions: Decisions, label: int | None) -> Chart:
    return curves.precision_recall(_subjects(decisions, label), no_skill=decisions.dataset.has_negatives)


def _roc(decisions: Decisions, label: int | None) -> Chart:
    if not decisions.dataset.has_negatives:
        raise InputError("spans have no true negatives, so they have no ROC curve.")
    return curves.roc(_subjects(decisions, label))


def _against_threshold(decisions: Decisions, label: int | None) -> Chart:
    drawn = _subjects(decisions, label)[0].label
    threshold = None if drawn == curves.MICRO else float(decisions.thresholds[drawn])
    return curves.against_threshold(decisions.dataset, drawn, now=threshold)


def _counts(decisions: Decisions, label: int | None) -> Chart:
    return heatmaps.two_by_twos(decisions.dataset, decisions.counts, _labels_to_draw(decisions, label), as_share=False)


def _confusion(decisions: Decisions, label: int | None) -> Chart:
    if label is not None:
        raise InputError('the confusion chart shows all labels. For one label, ask for "counts".')
    return heatmaps.label_against_label(decisions.confusion(), as_share=False)


CHARTS: dict[str, Callable[[Decisions, int | None], Chart]] = {
    "bars": _bars,
    "precision-recall": _precision_recall,
    "roc": _roc,
    "threshold": _against_threshold,
    "counts": _counts,
    "confusion": _confusion,
}


def evaluation_chart(decisions: Decisions, name: str, label: str | None) -> Any:
    """Return the Plotly figure for `name`, a key of `CHARTS`. `label` is a label's name, or None for all labels."""
    if name not in CHARTS:
        raise InputError(f"there is no chart {quoted(name)}. The charts are {listing(CHARTS, len(CHARTS))}.")
    return CHARTS[name](decisions, None if label is None else decisions.dataset.index(label)).figure


def thresholds_chart(chosen: Thresholds) -> Any:
    """Return a Plotly figure of one metric's expected value for each label, with intervals.

    The metric is the main metric of the most common goal.
    """
    records = zip(chosen.names, chosen.record.labels, strict=True)
    expected = {name: record.expected for name, record in records if record.expected}
    if not expected:
        raise InputError("these thresholds were not tuned, so they have no expected scores. Chart their evaluation.")
    metric = leading_goal(recorded_goals(chosen.record.labels))[0].main_metric
    labels = with_an_estimate(metric, chosen.record.labels, range(len(chosen.names)))
    if not labels:
        raise InputError(f"no label has an estimate of {metric.title}, so there is nothing to chart.")
    names = [chosen.names[label] for label in labels]
    estimates = {name: (expected[name].value(metric.key), expected[name].interval(metric.key)) for name in names}
    return _intervals("Expected on new data", estimates, metric.title)


def comparison_chart(comparison: Comparison, model: str | None) -> Any:
    """Return a Plotly figure of the difference between `model` and the baseline model on each label, with intervals.

    If `model` is None, the first model after the baseline is used. The chart shows one metric, `comparison.metric`, so
    a label is left out if its goal ranks models by another metric.
    """
    by_model = {difference.model.name: difference for difference in comparison.differences}
    if model is not None and model not in by_model:
        raise InputError(f"{quoted(model)} is not compared with the baseline. Choose from {listing(by_model)}.")
    compared, metric = comparison.differences[0] if model is None else by_model[model], comparison.metric
    labels = zip(comparison.names, comparison.goals, compared.by_label["goal"], strict=True)
    estimates = {name: (gap.value, gap.interval) for name, goal, gap in labels if competing_metric(goal) == metric}
    title = " minus ".join(as_texts([compared.model.name, compared.baseline.name]))
    return _intervals(title, estimates, f"difference in {metric.title}", gain=-1 if metric.lower_is_better else 1)


def _intervals(
    title: str, estimates: Mapping[str, tuple[float | None, Interval | None]], axis: str, gain: int = 0
) -> Any:
    """Return a Plotly figure of `estimates`, which maps each label's name to (value, interval), highest value first.

    The other arguments are those of `bars.intervals`.
    """
    values = np.array([[value, *(interval or (value, value))] for value, interval in estimates.values()], float)
    table = pd.DataFrame(values, columns=["value", "value_low", "value_high"]).assign(label=list(estimates))
    return bars.intervals(title, table.sort_values("value", ascending=False), "label", "value", axis, gain).figure
