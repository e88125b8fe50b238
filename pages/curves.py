"""Bars for all labels, and curves for one, several, or the micro average."""

import numpy as np
import streamlit as st

from cutline.render import tables
from cutline.render.charts import bars, curves
from cutline.render.charts.style import SERIES, Chart
from cutline.rule.rule import FLAG
from cutline.workspace.charts import label_charts
from pages.common.board import show_markers
from pages.common.navigation import open_page
from pages.common.widgets import bound, choose_view, label_with_slider, need_scores, say, show_chart, show_table

MOST_BARS = 80
MOST_ACROSS = 3
HEIGHT = 400

workspace = open_page()
state, view, data = workspace.state, workspace.view, workspace.state.data
counts = state.decisions.counts


def one_label() -> dict[str, Chart]:
    label_with_slider(workspace)
    show_markers()
    return label_charts(workspace, HEIGHT)


def _overlaid(labels: list[int]) -> dict[str, Chart]:
    subjects = [curves.Subject.of(data, label, counts) for label in labels]
    charts = {"precisions": curves.precision_recall(subjects, HEIGHT, no_skill=data.has_negatives)}
    return charts | ({"rocs": curves.roc(subjects, HEIGHT)} if data.has_negatives else {})


def several() -> dict[str, Chart]:
    choices = view.choices
    names = choices.get("several") or list(dict.fromkeys([data.names[view.label], *data.names[:3]]))[:3]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        menu = {"options": data.names, "max_selections": len(SERIES) - 1, "key": f"several-{workspace.data_id}"}
        bound(st.multiselect, "Labels", choices.get("several", names), lambda new: choices.update(several=new), **menu)
        with_micro = bound(
            st.toggle, "With the micro average", choices.get("micro", False), lambda new: choices.update(micro=new)
        )
    return _overlaid([*map(data.index, names), *[curves.MICRO] * with_micro])


def micro_average() -> dict[str, Chart]:
    against = curves.against_threshold(data, curves.MICRO, HEIGHT, float(state.sliders.global_thresholds[FLAG]))
    return _overlaid([curves.MICRO]) | {"micro-threshold": against}


def show_curves() -> None:
    views = {"One label": one_label, "Several": several, "Micro average": micro_average}
    chosen = choose_view("Curves of", views, "curves-view") if len(data.names) > 1 else "One label"
    charts = views[chosen]()
    across = 2 if len(charts) > MOST_ACROSS else len(charts)
    columns = st.columns(across)
    for at, (key, chart) in enumerate(charts.items()):
        with columns[at % across]:
            show_chart(chart, key, workspace.move_to_point)
    asides = ["Click a point to move the threshold there."]
    if chosen != "One label":
        asides.append("The micro average moves the global one.")
    if data.curve_ranking is not data.ranking:
        asides.append(
            "Curves are one class against the rest. Only a row's top class is flagged, so a marker can lie off them."
        )
    if not data.has_negatives:
        asides.append(
            "Non-entities cannot be counted, so there is no ROC curve. Recall counts entities never proposed."
        )
    say(" ".join(asides), "aside")
    if (
        levels := tables.levels_table(data, view.label, state.decisions.cuts[view.label])
    ) is not None and chosen == "One label":
        show_table(levels, "levels")


if data.kind is not None:
    show_curves()
if "coverage" in data.overall(counts):
    show_chart(curves.accuracy_against_coverage(data, counts, 320), "coverage", workspace.move_to_point)
listed = (view.labels if len(view.labels) else np.arange(len(data.names)))[:MOST_BARS]
if len(data.names) > 1 or data.kind is None:
    show_chart(bars.rate_bars(data.names, counts, listed), "bars")
if len(listed) < len(data.names):
    say(
        f"{len(listed)} of {len(data.names):,} labels, as searched and sorted on the Thresholds page. The CSV has all.",
        "aside",
    )
need_scores(workspace)
