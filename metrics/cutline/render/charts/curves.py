"""Precision-recall and ROC curves, and metrics against the threshold."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.measures.counts import Counts, ratio
from cutline.measures.curves import Curve, Track, curve, histograms
from cutline.measures.metrics import COVERAGE, FPR, MAIN_KEYS, PRECISION, RECALL, Metric
from cutline.measures.ranking import LabelRanking
from cutline.phrases import rough_text
from cutline.render.charts import style
from cutline.render.charts.style import COLOURS, RATE_NAMES, SERIES, Chart, as_text, guide, line, share_axis

MICRO = -1  # in place of a label's index: all labels pooled
LOG_SCALE_RATIO = 10  # if the highest cost is this many times the lowest, a linear axis would hide the minimum


@dataclass(frozen=True)
class Subject:
    """What one curve is drawn from.

    Attributes:
        name: Its name in the legend.
        label: The label's index, or `MICRO`. A click on the curve reports it, with the cut at that point.
        ranking: The label's sorted scores.
        areas: The ROC-AUC and the average precision.
        marked: The counts at the present threshold, if the curve should have a marker there.
    """

    name: str
    label: int
    ranking: LabelRanking
    areas: tuple[float, float]
    marked: Counts | None = None

    @classmethod
    def of(cls, dataset: Dataset, label: int, counts: Counts | None = None, name: str | None = None) -> "Subject":
        """Return the subject for one label of a dataset. `counts` holds all labels' counts at their thresholds."""
        ranking = dataset.curve_ranking
        if label == MICRO:
            marked = None if counts is None else counts.sum()
            return cls(name or "micro average", MICRO, ranking.micro, ranking.micro_areas, marked)
        marked = None if counts is None else counts[label]
        return cls(name or dataset.names[label], label, ranking[label], tuple(dataset.areas[:, label]), marked)

    @cached_property
    def curve(self) -> Curve:
        return curve(self.ranking)


def _table(name: str, points: Curve) -> Any:
    counts = points.counts
    metrics = dict(zip(MAIN_KEYS, counts.rates(), strict=True))
    return pd.DataFrame({"curve": name, "threshold": points.thresholds, "tp": counts.tp, "fp": counts.fp, **metrics})


def _click_targets(x: Array, y: Array, name: str, label: int, points: Curve, keep: Any = slice(None)) -> style.Trace:
    """Return the trace that shows a point's metrics on hover, and reports its label and cut on a click."""
    texts = [
        f"{as_text(name, 90)}<br>threshold {rough_text(threshold)}<br>"
        f"precision {precision:.3f}, recall {recall:.3f}, F1 {f1:.3f}"
        for threshold, (precision, recall, f1) in zip(
            points.thresholds[keep].tolist(), points.counts.rates().T[keep].tolist(), strict=True
        )
    ]
    finite_cuts = points.cuts[keep].clip(-1e300, 1e300).tolist()  # JSON has no infinity
    return style.clickable(x[keep], y[keep], [[label, cut] for cut in finite_cuts], texts)


def _curve_chart(
    subjects: Sequence[Subject], x: Metric, y: Metric, title: str, guides: list[style.Trace], height: int, **layout: Any
) -> Chart:
    """Draw metric `y` against metric `x` for each subject, over `guides`, and name the area under each curve."""
    traces, tables = list(guides), []
    for index, subject in enumerate(subjects):
        counts, colour = subject.curve.counts, SERIES[index % len(SERIES)]
        xs, ys = x.of(counts), y.of(counts)
        keep = counts.flagged > 0 if y == PRECISION else slice(None)
        legend = f"{as_text(subject.name, 24)}, {_area_text(subject, y)}"
        traces.append(line(xs[keep], ys[keep], colour, legend, hoverinfo="skip"))
        traces.append(_click_targets(xs, ys, subject.name, subject.label, subject.curve, keep))
        if subject.marked is not None and (y != PRECISION or subject.marked.flagged):
            traces.append(_marker(x.of(subject.marked), y.of(subject.marked), colour))
        tables.append(_table(subject.name, subject.curve).assign(**{x.key: xs}))
    if len(subjects) > 1:
        figure = style.figure(traces, title, height, **layout, **style.legend_below((len(subjects) + 1) // 2))
    else:
        heading = f"{title} · {_area_text(subjects[0], y)}"
        figure = style.figure(traces, heading, height, **layout, meta=as_text(subjects[0].name))
    return Chart(title, figure, pd.concat(tables))


def _area_text(subject: Subject, y: Metric) -> str:
    name, area = ("AP", subject.areas[1]) if y == PRECISION else ("AUC", subject.areas[0])
    return f"{name} undefined" if np.isnan(area) else f"{name} {area:.3f}"


def _marker(x: Array, y: Array, colour: str) -> style.Trace:
    marker = {"color": colour, "size": 11, "line": {"color": "white", "width": 1.5}}
    return style.dots([float(x)], [float(y)], marker, hoverinfo="skip")


def precision_recall(subjects: Sequence[Subject], height: int = 420, no_skill: bool = True) -> Chart:
    """Draw precision against recall, over lines of equal F1. `no_skill` adds the precision of a random guess."""
    guides, notes = [], []
    for f1 in (0.2, 0.4, 0.6, 0.8):
        least_recall = f1 / (2 - f1)
        recall = np.geomspace(least_recall, 1, 30)
        guides.append(guide(recall, f1 * recall / (2 * recall - f1), dash="dot"))
        # The note stands beyond the plot's edge, where no curve can run over it.
        notes.append({"x": 1, "xref": "paper", "y": least_recall, "text": f"F1 {f1}"})
    for index, subject in enumerate(subjects if no_skill else ()):
        positives, negatives = subject.ranking.positives.total, subject.ranking.negatives.total
        prevalence = float(ratio(positives, positives + negatives))
        guides.append(guide([0, 1], [prevalence, prevalence], SERIES[index % len(SERIES)]))
        if index == 0:
            notes.append({"x": 0, "y": prevalence, "text": "no skill", "yshift": 8})
    note_style = {"xanchor": "left", "showarrow": False, "font": {"size": 10, "color": style.NEGATIVE}}
    layout = {"xaxis": share_axis("recall"), "yaxis": share_axis("precision", showgrid=False)}
    annotations = [note | note_style for note in notes]
    chart = _curve_chart(
        subjects, RECALL, PRECISION, "Precision-recall", guides, height, annotations=annotations, **layout
    )
    chart.figure.layout.margin.r = 38
    return chart


def roc(subjects: Sequence[Subject], height: int = 420) -> Chart:
    """Draw recall against the false-positive rate."""
    axes = {"xaxis": share_axis(FPR.title), "yaxis": share_axis(RECALL.title)}
    return _curve_chart(subjects, FPR, RECALL, "ROC", [guide([0, 1], [0, 1])], height, **axes)


def _threshold_layout(track: Track, name: str, marked: float | None) -> dict[str, Any]:
    """Return an x axis that is spaced like the sliders, with a vertical line at the `marked` threshold."""
    ticks = {"tickvals": track.position(track.ticks), "ticktext": [f"{tick + 0.0:g}" for tick in track.ticks]}
    positions = [] if marked is None else [float(track.position(np.array(marked)))]
    full_height = {"type": "line", "y0": 0, "y1": 1, "yref": "paper", "line": {"color": style.NEGATIVE}}
    shapes = [{"x0": position, "x1": position, **full_height} for position in positions]
    return {"xaxis": share_axis("threshold", range=[0, 1], **ticks), "shapes": shapes, "meta": as_text(name)}


def _score_histograms(ranking: LabelRanking, track: Track) -> list[style.Trace]:
    edges, positives, negatives = histograms(ranking, track)
    positions = track.position(edges)
    bars = {"type": "bar", "x": (positions[:-1] + positions[1:]) / 2, "yaxis": "y2", "hoverinfo": "skip"}
    return [
        {**bars, "y": counts, "name": name, "marker": {"color": colour, "opacity": 0.3, "line": {"width": 0}}}
        for name, counts, colour in (("negatives", negatives, style.NEGATIVE), ("positives", positives, style.POSITIVE))
    ]


def against_threshold(
    dataset: Dataset, label: int, height: int = 380, now: float | None = None, ranking: LabelRanking | None = None
) -> Chart:
    """Draw precision, recall and F1 against the threshold, over histograms of the positives' and negatives' scores.

    `now` is a threshold to mark. To draw one slice, give its `ranking`, which then replaces the label's own.
    """
    ranking = ranking or (dataset.ranking.micro if label == MICRO else dataset.ranking[label])
    name = "micro average" if label == MICRO else dataset.names[label]
    track = Track.of(dataset.ranking)
    thresholds = track.stops(ranking)
    cuts, x = dataset.scale.cuts(thresholds), track.position(thresholds)
    points = Curve(cuts, thresholds, ranking.counts(cuts))
    traces = _score_histograms(ranking, track)
    for key, values in zip(MAIN_KEYS, points.counts.rates(), strict=True):
        keep = points.counts.flagged > 0 if key == PRECISION.key else slice(None)
        traces.append(line(x[keep], values[keep], COLOURS[key], RATE_NAMES[key], hoverinfo="skip"))
        traces.append(_click_targets(x, values, name, label, points, keep))
    count_axis = {"type": "log", "side": "right", "showgrid": False, "fixedrange": True, "dtick": 1, "tickformat": "~s"}
    layout = {
        **_threshold_layout(track, name, now),
        **style.legend_below(0),
        "yaxis": share_axis("", overlaying="y2", tickmode="linear", dtick=0.25),
        "yaxis2": {**count_axis, "title": {"text": dataset.unit, "standoff": 4}},
    }
    title = "Against the threshold"
    figure = style.figure(traces, title, height, barmode="overlay", bargap=0.05, **layout)
    return Chart(title, figure, _table(name, points))


def cost_against_threshold(
    dataset: Dataset, label: int, points: Curve, costs: Array, height: int = 380, now: float | None = None
) -> Chart:
    """Draw `costs`, the cost per row at each of the `points`, against the threshold. `now` is a threshold to mark."""
    track, name, title = Track.of(dataset.ranking), dataset.names[label], "Cost against the threshold"
    x = track.position(points.thresholds)
    clicks = _click_targets(x, costs, name, label, points)
    clicks["hovertext"] = [f"{text}<br>cost {cost:.4g}" for text, cost in zip(clicks["hovertext"], costs, strict=True)]
    needs_log_scale = 0 < LOG_SCALE_RATIO * costs.min() < costs.max()
    scale = {"type": "log", "dtick": "D2", "tickformat": ".3~g"} if needs_log_scale else {"rangemode": "tozero"}
    cost_axis = {"title": {"text": "cost per row"}, "fixedrange": True, **scale}
    traces = [line(x, costs, SERIES[1], hoverinfo="skip"), clicks]
    figure = style.figure(traces, title, height, yaxis=cost_axis, **_threshold_layout(track, name, now))
    return Chart(title, figure, _table(name, points).assign(cost=costs))


def accuracy_against_coverage(dataset: Dataset, now: Counts | None, height: int = 420) -> Chart:
    """Draw how often a multi-class model is right against how often it answers, as one threshold for all classes moves.

    `now` holds the classes' counts at the present thresholds, where a marker is drawn.
    """
    points, title = curve(dataset.ranking.micro), "Accuracy against coverage"
    coverage, accuracy = COVERAGE.of(points.counts), points.counts.precision
    answers = points.counts.flagged > 0
    traces = [
        line(coverage[answers], accuracy[answers], SERIES[0], hoverinfo="skip"),
        _click_targets(coverage, accuracy, "all classes", MICRO, points, answers),
    ]
    if now is not None and (total := now.sum()).flagged:
        traces.append(_marker(COVERAGE.of(total), total.precision, SERIES[0]))
    axes = {
        "xaxis": share_axis("coverage: the share of rows answered"),
        "yaxis": {"title": {"text": "accuracy when answered"}, "fixedrange": True},
    }
    table = pd.DataFrame({"threshold": points.thresholds, "coverage": coverage, "accuracy": accuracy})[answers]
    return Chart(title, style.figure(traces, title, height, **axes), table)
