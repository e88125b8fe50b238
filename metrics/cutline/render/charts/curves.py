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
from cutline.measures.metrics import COVERAGE, FPR, MAIN_KEYS, MAIN_METRICS, PRECISION, RECALL, Metric
from cutline.measures.ranking import LabelRanking
from cutline.phrases import rough_text
from cutline.render.charts import style
from cutline.render.charts.style import (
    COLOURS,
    RATE_NAMES,
    SERIES,
    Chart,
    as_hover_text,
    as_texts,
    axis_title,
    guide,
    line,
    share_axis,
)
from cutline.tuning.undefined import values_or_nan

MICRO = -1  # used in place of a label's index to mean the micro average of all labels
LOG_SCALE_RATIO = 10  # if the highest cost is this many times the lowest, a linear axis would hide the minimum
MICRO_NAME = "micro average"
AXIS_TITLES = {
    PRECISION: "precision (share of flags that are right)",
    RECALL: "recall (share of positives found)",
    FPR: "false-positive rate (share of negatives flagged)",
}
NOTE_STYLE = {"xanchor": "left", "showarrow": False, "font": {"size": 10, "color": style.NEGATIVE}}


@dataclass(frozen=True)
class Subject:
    """The data behind one precision-recall or ROC curve, for one label or for the micro average.

    Attributes:
        name: The curve's name in the legend.
        label: The label's index, or `MICRO`. A click event on the curve carries this index and the cut at that point.
        ranking: The label's sorted scores.
        areas: The ROC-AUC and the average precision.
        marked: The counts at the present threshold, if the curve should have a marker there.
        all_names: The names of all the dataset's labels, which a shortened `name` must differ from.
    """

    name: str
    label: int
    ranking: LabelRanking
    areas: tuple[float, float]
    marked: Counts | None = None
    all_names: Sequence[str] = ()

    @classmethod
    def of(cls, dataset: Dataset, label: int, counts: Counts | None = None, name: str | None = None) -> "Subject":
        """Return the subject for `label`, which is a label's index or `MICRO`.

        `counts` holds every label's counts at the current thresholds. If it is given, the curve gets a marker at that
        point. `name` replaces the default name in the legend.
        """
        ranking = dataset.curve_ranking
        if label == MICRO:
            marked = None if counts is None else counts.sum()
            return cls(name or MICRO_NAME, MICRO, ranking.micro, ranking.micro_areas, marked)
        marked = None if counts is None else counts[label]
        areas = tuple(dataset.areas[:, label])
        return cls(name or dataset.names[label], label, ranking[label], areas, marked, dataset.names)

    @cached_property
    def curve(self) -> Curve:
        """The points of the curve: the cuts, and the threshold and confusion counts at each cut."""
        return curve(self.ranking)


def _table(name: str, points: Curve) -> Any:
    """Return a data frame with the threshold, counts and metrics at each point of the curve called `name`."""
    counts = points.counts
    metrics = {metric.key: values_or_nan(metric, counts) for metric in MAIN_METRICS}
    return pd.DataFrame({"curve": name, "threshold": points.thresholds, "tp": counts.tp, "fp": counts.fp, **metrics})


def _click_targets(x: Array, y: Array, name: str, label: int, points: Curve, keep: Any = slice(None)) -> style.Trace:
    """Return the invisible points that make a curve interactive (see `style.clickable`).

    `x` and `y` give the position of each of the `points`, and `keep` is a mask or slice that selects which to use. A
    point shows its metrics on hover, and a click event carries [label, cut].
    """
    whole_name = as_hover_text(name)
    texts = [
        f"{whole_name}<br>threshold {rough_text(threshold)}<br>"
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
    """Draw one curve of metric `y` against metric `x` for each subject, on top of the reference lines in `guides`.

    The area under each curve is shown in the legend, or in the title if there is only one curve.
    """
    traces, tables, names = list(guides), [], as_texts([subject.name for subject in subjects], 24)
    area_name = "average precision" if y == PRECISION else "area under the curve"
    for index, subject in enumerate(subjects):
        counts, colour = subject.curve.counts, SERIES[index % len(SERIES)]
        xs, ys = x.of(counts), y.of(counts)
        keep = counts.flagged > 0 if y == PRECISION else slice(None)
        legend = f"{names[index]}, {_area_text(subject, y)}"
        traces.append(line(xs[keep], ys[keep], colour, legend, hoverinfo="skip"))
        traces.append(_click_targets(xs, ys, subject.name, subject.label, subject.curve, keep))
        if subject.marked is not None and (y != PRECISION or subject.marked.flagged):
            traces.append(marker_at(x.of(subject.marked), y.of(subject.marked), colour))
        tables.append(_table(subject.name, subject.curve).assign(**{x.key: xs}))
    if len(subjects) > 1:
        legend_layout = style.legend_below((len(subjects) + 1) // 2)
        figure = style.figure(traces, f"{title} · the legend gives the {area_name}", height, **layout, **legend_layout)
    else:
        heading = f"{title} · {area_name} {_area_text(subjects[0], y)}"
        figure = style.figure(
            traces, heading, height, **layout, meta=_picture_name(subjects[0].name, subjects[0].all_names)
        )
    return Chart(title, figure, pd.concat(tables))


def _area_text(subject: Subject, y: Metric) -> str:
    """Format the area under a curve: the average precision if the y axis is precision, and otherwise the ROC-AUC."""
    area = subject.areas[1 if y == PRECISION else 0]
    return "undefined" if np.isnan(area) else f"{area:.3f}"


def _picture_name(name: str, all_names: Sequence[str]) -> str:
    """Return the short form of a label's name, which pictures.js puts in the title of a saved picture."""
    return as_texts([*all_names, name])[-1]


def marker_at(x: Array | float, y: Array | float, colour: str) -> style.Trace:
    """Return the large dot that marks the current threshold on a curve."""
    marker = {"color": colour, "size": 11, "line": {"color": "white", "width": 1.5}}
    return style.dots([float(x)], [float(y)], marker, hoverinfo="skip")


def precision_recall(subjects: Sequence[Subject], height: int = 420, no_skill: bool = True) -> Chart:
    """Draw a precision-recall curve for each subject, with dotted lines along which F1 is constant.

    `no_skill` adds a horizontal line at the precision of random guessing, which equals the prevalence.
    """
    guides, notes = [], []
    for f1 in (0.2, 0.4, 0.6, 0.8):
        least_recall = f1 / (2 - f1)
        recall = np.geomspace(least_recall, 1, 30)
        guides.append(guide(recall, f1 * recall / (2 * recall - f1), dash="dot"))
        # The text is placed outside the plot's right edge, where no curve can cover it.
        notes.append({"x": 1, "xref": "paper", "y": least_recall, "text": f"F1 = {f1}"})
    for index, subject in enumerate(subjects if no_skill else ()):
        positives, negatives = subject.ranking.positives.total, subject.ranking.negatives.total
        prevalence = float(ratio(positives, positives + negatives))
        guides.append(guide([0, 1], [prevalence, prevalence], SERIES[index % len(SERIES)]))
        if index == 0:
            notes.append({"x": 0, "y": prevalence, "text": "random guessing", "yshift": 8})
    layout = {"xaxis": share_axis(AXIS_TITLES[RECALL]), "yaxis": share_axis(AXIS_TITLES[PRECISION], showgrid=False)}
    annotations = [note | NOTE_STYLE for note in notes]
    chart = _curve_chart(
        subjects, RECALL, PRECISION, "Precision-recall", guides, height, annotations=annotations, **layout
    )
    chart.figure.layout.margin.r = 46
    return chart


def roc(subjects: Sequence[Subject], height: int = 420) -> Chart:
    """Draw a ROC curve (recall against the false-positive rate) for each subject."""
    axes = {"xaxis": share_axis(AXIS_TITLES[FPR]), "yaxis": share_axis(AXIS_TITLES[RECALL])}
    notes = [{"x": 0.53, "y": 0.48, "text": "random guessing", **NOTE_STYLE}]
    return _curve_chart(subjects, FPR, RECALL, "ROC", [guide([0, 1], [0, 1])], height, annotations=notes, **axes)


def _threshold_layout(track: Track, name: str, marked: float | None) -> dict[str, Any]:
    """Return the layout of a chart whose x axis is the threshold, on the same scale as the sliders (`track`).

    A vertical line is drawn at the threshold `marked`, unless that is None. `name` is from `_picture_name`.
    """
    ticks = {"tickvals": track.position(track.ticks), "ticktext": [f"{tick + 0.0:g}" for tick in track.ticks]}
    positions = [] if marked is None else [float(track.position(np.array(marked)))]
    full_height = {"type": "line", "y0": 0, "y1": 1, "yref": "paper", "line": {"color": style.NEGATIVE}}
    shapes = [{"x0": position, "x1": position, **full_height} for position in positions]
    return {"xaxis": share_axis("threshold", range=[0, 1], **ticks), "shapes": shapes, "meta": name}


def _score_histograms(ranking: LabelRanking, track: Track) -> list[style.Trace]:
    """Return two bar traces, the histograms of the negatives' and the positives' scores, on the second y axis."""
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
    name = MICRO_NAME if label == MICRO else dataset.names[label]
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
        **_threshold_layout(track, _picture_name(name, dataset.names), now),
        **style.legend_below(0),
        "yaxis": share_axis("precision, recall and F1 (lines)", overlaying="y2", tickmode="linear", dtick=0.25),
        "yaxis2": {**count_axis, "title": axis_title(f"{dataset.unit} with that score (bars)")},
    }
    title = "Metrics at each threshold"
    figure = style.figure(traces, title, height, barmode="overlay", bargap=0.05, **layout)
    return Chart(title, figure, _table(name, points))


def cost_against_threshold(
    dataset: Dataset, label: int, points: Curve, costs: Array, height: int = 380, now: float | None = None
) -> Chart:
    """Draw `costs`, the cost per row at each of the `points`, against the threshold. `now` is a threshold to mark."""
    track, name, title = Track.of(dataset.ranking), dataset.names[label], "Cost at each threshold"
    x = track.position(points.thresholds)
    clicks = _click_targets(x, costs, name, label, points)
    clicks["hovertext"] = [f"{text}<br>cost {cost:.4g}" for text, cost in zip(clicks["hovertext"], costs, strict=True)]
    needs_log_scale = 0 < LOG_SCALE_RATIO * costs.min() < costs.max()
    scale = {"type": "log", "dtick": "D2", "tickformat": ".3~g"} if needs_log_scale else {"rangemode": "tozero"}
    cost_axis = {"title": axis_title("cost per row"), "fixedrange": True, **scale}
    traces = [line(x, costs, SERIES[1], hoverinfo="skip"), clicks]
    layout = _threshold_layout(track, _picture_name(name, dataset.names), now)
    figure = style.figure(traces, title, height, yaxis=cost_axis, **layout)
    return Chart(title, figure, _table(name, points).assign(cost=costs))


def accuracy_against_coverage(dataset: Dataset, now: Counts | None, height: int = 420) -> Chart:
    """Draw a multi-class model's accuracy on the rows that it answers, against the share of rows that it answers.

    Each point of the curve is one threshold, shared by all classes. `now` holds the classes' counts at the current
    thresholds. If it is given, a marker is drawn at that point.
    """
    points, title = curve(dataset.ranking.micro), "Accuracy against coverage"
    # The points' counts are added up over the classes, so their total counts every row once for each class.
    coverage, accuracy = len(dataset.names) * COVERAGE.of(points.counts), points.counts.precision
    answers = points.counts.flagged > 0
    traces = [
        line(coverage[answers], accuracy[answers], SERIES[0], hoverinfo="skip"),
        _click_targets(coverage, accuracy, "all classes", MICRO, points, answers),
    ]
    if now is not None and (total := now.sum()).flagged:
        traces.append(marker_at(COVERAGE.over_labels(COVERAGE.of(now)), total.precision, SERIES[0]))
    axes = {
        "xaxis": share_axis("coverage (share of rows answered)"),
        "yaxis": {"title": axis_title("accuracy on the answered rows"), "fixedrange": True},
    }
    table = pd.DataFrame({"threshold": points.thresholds, "coverage": coverage, "accuracy": accuracy})[answers]
    return Chart(title, style.figure(traces, title, height, **axes), table)
