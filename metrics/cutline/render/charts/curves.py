"""Precision-recall, ROC and threshold curves."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.measures.counts import RATES, Counts, ratio
from cutline.measures.curves import Curve, Track, curve, histograms
from cutline.measures.ranking import LabelRanking
from cutline.phrases import rough_text
from cutline.render.charts import style
from cutline.render.charts.style import COLOURS, FAINT, RATE_NAMES, SERIES, Chart, as_text, clickable, line, share_axis

MICRO = -1
STEEP = 10  # where the dearest threshold costs this many times the cheapest, a plain axis would hide the dip


@dataclass(frozen=True)
class Subject:
    """One curve. A click on it reports (`label`, cut); `now` is where to draw its marker."""

    name: str
    label: int
    ranking: LabelRanking
    areas: tuple[float, float]
    now: Counts | None = None

    @classmethod
    def of(cls, dataset: Dataset, label: int, counts: Counts | None = None, name: str | None = None) -> "Subject":
        if label != MICRO:
            now = None if counts is None else counts[label]
            return cls(
                name or dataset.names[label], label, dataset.curve_ranking[label], tuple(dataset.areas[:, label]), now
            )
        pooled = dataset.curve_ranking.pooled
        return cls(
            name or "micro average",
            MICRO,
            pooled,
            dataset.curve_ranking.pooled_areas,
            None if counts is None else counts.sum(),
        )

    @cached_property
    def curve(self) -> Curve:
        return curve(self.ranking)


def _table(name: str, points: Curve) -> Any:
    counts = points.counts
    columns = {
        "threshold": points.thresholds,
        "tp": counts.tp,
        "fp": counts.fp,
        **dict(zip(RATES, counts.rates(), strict=True)),
    }
    return pd.DataFrame({"curve": name, **columns})


def _clicks(x: Array, y: Array, name: str, label: int, points: Curve, keep: Any = slice(None)) -> dict[str, Any]:
    rates = points.counts.rates().T[keep].tolist()
    texts = [
        f"{as_text(name, 90)}<br>threshold {rough_text(t)}<br>precision {p:.3f}, recall {r:.3f}, F1 {f:.3f}"
        for t, (p, r, f) in zip(points.thresholds[keep].tolist(), rates, strict=True)
    ]
    return clickable(x[keep], y[keep], [[label, cut] for cut in points.cuts[keep].clip(-1e300, 1e300).tolist()], texts)


def _curves(
    subjects: Sequence[Subject], x: str, y: str, area: int, title: str, guides: list[Any], height: int, **layout: Any
) -> Chart:
    traces, tables, short = list(guides), [], ("AUC", "AP")[area]
    figures = ["undefined" if np.isnan(one.areas[area]) else f"{one.areas[area]:.3f}" for one in subjects]
    for at, (one, value) in enumerate(zip(subjects, figures, strict=True)):
        counts, colour = one.curve.counts, SERIES[at % len(SERIES)]
        keep = counts.flagged > 0 if y == "precision" else slice(None)
        xs, ys = getattr(counts, x), getattr(counts, y)
        traces.append(line(xs[keep], ys[keep], colour, f"{as_text(one.name, 24)}, {short} {value}", hoverinfo="skip"))
        traces.append(_clicks(xs, ys, one.name, one.label, one.curve, keep))
        if one.now is not None and (y != "precision" or one.now.flagged):
            marker = {"color": colour, "size": 11, "line": {"color": "white", "width": 1.5}}
            place = {"x": [float(getattr(one.now, x))], "y": [float(getattr(one.now, y))]}
            traces.append(
                {
                    "type": "scatter",
                    "mode": "markers",
                    "marker": marker,
                    "showlegend": False,
                    "hoverinfo": "skip",
                    **place,
                }
            )
        tables.append(_table(one.name, one.curve).assign(**{x: xs}))
    several = len(subjects) > 1
    layout |= style.legend_below((len(subjects) + 1) // 2) if several else {"meta": as_text(subjects[0].name)}
    heading = title if several else f"{title} · {short} {figures[0]}"
    return Chart(title, style.figure(traces, heading, height, **layout), pd.concat(tables))


def precision_recall(subjects: Sequence[Subject], height: int = 420, no_skill: bool = True) -> Chart:
    guides, notes = [], []
    for level in (0.2, 0.4, 0.6, 0.8):
        recall = np.geomspace(level / (2 - level), 1, 30)
        guides.append(line(recall, level * recall / (2 * recall - level), FAINT, width=1, dash="dot", hoverinfo="skip"))
        # Beyond the plot's edge, where no curve can run over them.
        notes.append({"x": 1, "xref": "paper", "y": level / (2 - level), "text": f"F1 {level}", "xanchor": "left"})
    for at, one in enumerate(subjects if no_skill else ()):
        share = float(ratio(one.ranking.positives.total, one.ranking.positives.total + one.ranking.negatives.total))
        guides.append(line([0, 1], [share, share], SERIES[at % len(SERIES)], width=1, dash="dash", hoverinfo="skip"))
        notes += [{"x": 0, "y": share, "text": "no skill", "xanchor": "left", "yshift": 8}] if at == 0 else []
    annotations = [{**note, "showarrow": False, "font": {"size": 10, "color": style.NEGATIVE}} for note in notes]
    axes = {"xaxis": share_axis("recall"), "yaxis": share_axis("precision", showgrid=False)}
    chart = _curves(
        subjects, "recall", "precision", 1, "Precision-recall", guides, height, annotations=annotations, **axes
    )
    chart.figure.layout.margin.r = 38
    return chart


def roc(subjects: Sequence[Subject], height: int = 420) -> Chart:
    guides = [line([0, 1], [0, 1], FAINT, width=1, dash="dash", hoverinfo="skip")]
    axes = {"xaxis": share_axis("false-positive rate"), "yaxis": share_axis("recall")}
    return _curves(subjects, "fpr", "recall", 0, "ROC", guides, height, **axes)


def _threshold_axis(track: Track) -> dict[str, Any]:
    ticks = {"tickvals": track.position(track.ticks), "ticktext": [f"{tick + 0.0:g}" for tick in track.ticks]}
    return share_axis("threshold", range=[0, 1], **ticks)


def _rule_at(track: Track, threshold: float | None) -> list[dict[str, Any]]:
    if threshold is None:
        return []
    at = float(track.position(np.array(threshold)))
    return [{"type": "line", "x0": at, "x1": at, "y0": 0, "y1": 1, "yref": "paper", "line": {"color": style.NEGATIVE}}]


def against_threshold(
    dataset: Dataset, label: int, height: int = 380, now: float | None = None, ranking: LabelRanking | None = None
) -> Chart:
    """Precision, recall and F1 against the threshold, over the scores of the positives and the negatives.

    `ranking` stands in for the label's own, to draw one slice.
    """
    ranking = ranking or (dataset.ranking.pooled if label == MICRO else dataset.ranking[label])
    name, track = "micro average" if label == MICRO else dataset.names[label], Track.of(dataset.ranking)
    thresholds = track.stops(ranking)
    points = Curve(dataset.scale.cuts(thresholds), thresholds, ranking.counts(dataset.scale.cuts(thresholds)))
    x, (edges, *sides) = track.position(thresholds), histograms(ranking, track)
    middles = (track.position(edges)[:-1] + track.position(edges)[1:]) / 2
    traces: list[dict[str, Any]] = [
        {
            "type": "bar",
            "x": middles,
            "y": counts,
            "name": name,
            "yaxis": "y2",
            "hoverinfo": "skip",
            "marker": {"color": colour, "opacity": 0.3, "line": {"width": 0}},
        }
        for name, counts, colour in (("negatives", sides[1], style.NEGATIVE), ("positives", sides[0], style.POSITIVE))
    ]
    for rate, values in zip(RATES, points.counts.rates(), strict=True):
        keep = points.counts.flagged > 0 if rate == "precision" else slice(None)
        traces += [
            line(x[keep], values[keep], COLOURS[rate], RATE_NAMES[rate], hoverinfo="skip"),
            _clicks(x, values, name, label, points, keep),
        ]
    rows = {
        "type": "log",
        "side": "right",
        "showgrid": False,
        "fixedrange": True,
        "dtick": 1,
        "title": {"text": dataset.unit, "standoff": 4},
        "tickformat": "~s",
    }
    layout = {
        "xaxis": _threshold_axis(track),
        "yaxis": share_axis("", overlaying="y2", tickmode="linear", dtick=0.25),
        "yaxis2": rows,
        "barmode": "overlay",
        "bargap": 0.05,
    }
    title = "Against the threshold"
    return Chart(
        title,
        style.figure(
            traces, title, height, shapes=_rule_at(track, now), meta=as_text(name), **layout, **style.legend_below(0)
        ),
        _table(name, points),
    )


def cost_against_threshold(
    dataset: Dataset, label: int, points: Curve, costs: Array, height: int = 380, now: float | None = None
) -> Chart:
    """`costs` are for each row, at the `points`."""
    track, title = Track.of(dataset.ranking), "Cost against the threshold"
    x, name = track.position(points.thresholds), dataset.names[label]
    clicks = _clicks(x, costs, name, label, points)
    clicks["hovertext"] = [f"{text}<br>cost {cost:.4g}" for text, cost in zip(clicks["hovertext"], costs, strict=True)]
    is_steep = 0 < STEEP * costs.min() < costs.max()
    scale = {"type": "log", "dtick": "D2", "tickformat": ".3~g"} if is_steep else {"rangemode": "tozero"}
    axes = {"xaxis": _threshold_axis(track), "yaxis": {"title": {"text": "cost a row"}, "fixedrange": True, **scale}}
    traces = [line(x, costs, SERIES[1], hoverinfo="skip"), clicks]
    figure = style.figure(traces, title, height, shapes=_rule_at(track, now), meta=as_text(name), **axes)
    return Chart(title, figure, _table(name, points).assign(cost=costs))


def accuracy_against_coverage(dataset: Dataset, now: Counts | None, height: int = 420) -> Chart:
    """Multi-class, under one threshold for all classes: the more the model abstains, the more often it is right."""
    points = curve(dataset.ranking.pooled)
    counts = points.counts
    keep = counts.flagged > 0
    x, y = ratio(counts.flagged, counts.support), counts.precision
    traces = [line(x[keep], y[keep], SERIES[0], hoverinfo="skip"), _clicks(x, y, "all classes", MICRO, points, keep)]
    if now is not None and (total := now.sum()).flagged:
        place = {"x": [float(total.flagged / total.support)], "y": [float(total.precision)]}
        traces.append(
            {
                "type": "scatter",
                "mode": "markers",
                "marker": {"color": SERIES[0], "size": 11},
                "hoverinfo": "skip",
                **place,
            }
        )
    axes = {
        "xaxis": share_axis("coverage: the share of rows answered"),
        "yaxis": {"title": {"text": "accuracy when answered"}, "fixedrange": True},
    }
    table = pd.DataFrame({"threshold": points.thresholds, "coverage": x, "accuracy": y})[keep]
    return Chart("Accuracy against coverage", style.figure(traces, "Accuracy against coverage", height, **axes), table)
