"""The Curves page: curves for one label, several labels or the micro average, and a bar chart of all labels."""

from functools import partial

import numpy as np
import streamlit as st

from cutline.render.charts import bars, curves
from cutline.render.charts.style import SERIES, Chart
from cutline.render.evaluation import levels_table
from cutline.rule.rule import FLAG
from cutline.workspace.charts import label_charts
from pages.common.board import show_markers
from pages.common.display import require_scores, show_text
from pages.common.navigation import open_page
from pages.common.tables import show_result_table
from pages.common.widgets import bound_widget, choose_view, show_chart, show_label_slider

ONE_LABEL = "One label"
MAX_BARS = 80
MAX_CHARTS_IN_A_ROW = 3
CHART_HEIGHT = 400

workspace = open_page()
state, view, data = workspace.state, workspace.view, workspace.state.data
counts = state.decisions.counts


def charts_of_one_label() -> dict[str, Chart]:
    show_label_slider(workspace)
    show_markers()
    return label_charts(workspace, CHART_HEIGHT)


def charts_of_several_labels() -> dict[str, Chart]:
    choices = view.choices
    first_three = list(dict.fromkeys([data.names[view.label], *data.names[:3]]))[:3]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        menu = partial(st.multiselect, options=data.names, max_selections=len(SERIES) - 1)
        names, key = choices.get("several", first_three), f"several-{workspace.data_id}"
        bound_widget(menu, "Labels", names, lambda chosen: choices.update(several=chosen), key=key)
        with_micro = bound_widget(
            st.toggle, "With the micro average", choices.get("micro", False), lambda on: choices.update(micro=on)
        )
    labels = [data.index(name) for name in names or first_three]
    return overlaid_curves([*labels, curves.MICRO] if with_micro else labels)


def charts_of_the_micro_average() -> dict[str, Chart]:
    threshold = float(state.sliders.global_thresholds[FLAG])
    against_threshold = curves.against_threshold(data, curves.MICRO, CHART_HEIGHT, threshold)
    return overlaid_curves([curves.MICRO]) | {"micro-threshold": against_threshold}


def overlaid_curves(labels: list[int]) -> dict[str, Chart]:
    subjects = [curves.Subject.of(data, label, counts) for label in labels]
    charts = {"precisions": curves.precision_recall(subjects, CHART_HEIGHT, no_skill=data.has_negatives)}
    return charts | ({"rocs": curves.roc(subjects, CHART_HEIGHT)} if data.has_negatives else {})


def show_curves() -> None:
    views = {
        ONE_LABEL: charts_of_one_label,
        "Several": charts_of_several_labels,
        "Micro average": charts_of_the_micro_average,
    }
    chosen_view = choose_view("Curves of", views, "curves-view") if len(data.names) > 1 else ONE_LABEL
    charts = views[chosen_view]()
    columns = st.columns(2 if len(charts) > MAX_CHARTS_IN_A_ROW else len(charts))
    for index, (key, chart) in enumerate(charts.items()):
        with columns[index % len(columns)]:
            show_chart(chart, key, workspace.move_to_point)

    hints = ["Click a point to move the threshold there."]
    if chosen_view != ONE_LABEL:
        hints.append("A click on the micro average moves the global threshold.")
    if data.curve_ranking is not data.ranking:
        hints.append("Each curve is for one class against the rest.")
        hints.append("Only a row's top class is flagged, so a marker can be off its curve.")
    if not data.has_negatives:
        hints.append("Non-entities cannot be counted, so there is no ROC curve.")
        hints.append("An entity that the model never proposed counts as missed.")
    show_text(" ".join(hints), "aside")

    levels = levels_table(data, view.label, state.decisions.cuts[view.label])
    if levels is not None and chosen_view == ONE_LABEL:
        show_result_table(levels)


def show_bars() -> None:
    labels = (view.labels if len(view.labels) else np.arange(len(data.names)))[:MAX_BARS]
    show_chart(bars.rate_bars(data.names, counts, labels), "bars")
    if len(labels) < len(data.names):
        shown = f"Showing {len(labels)} of {len(data.names):,} labels, as searched and sorted on the Thresholds page."
        show_text(f"{shown} The CSV has them all.", "aside")


if data.kind is not None:
    show_curves()
if "coverage" in data.overall(counts):
    show_chart(curves.accuracy_against_coverage(data, counts, 320), "coverage", workspace.move_to_point)
if len(data.names) > 1 or data.kind is None:
    show_bars()
require_scores(workspace)
