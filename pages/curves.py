"""The Curves page: curves for one label, several labels or all labels together, and a bar chart of all labels."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import streamlit as st

from cutline.measures.metrics import MAIN_METRICS
from cutline.render.charts import bars, curves
from cutline.render.charts.style import RATE_NAMES, SERIES, Chart
from cutline.render.evaluation import levels_table
from cutline.render.short_names import menu_entries
from cutline.render.whole_rows import TOGETHER
from cutline.rule.rule import FLAG
from cutline.stats.joint_counts import has_whole_rows
from cutline.tuning.joint.trade_off import has_a_trade_off
from cutline.workspace.charts import label_charts
from pages.common.board import show_markers
from pages.common.display import require_scores, show_text
from pages.common.navigation import open_page
from pages.common.tables import show_result_table
from pages.common.together import show_all_labels_together, show_trade_off
from pages.common.widgets import bound_widget, choose_view, show_chart, show_label_slider

CLICK_HINT = "The dot marks the present threshold. Click a curve to move the threshold there."
MICRO_HINT = (
    "The micro average counts the decisions of all labels together. Its curve uses one threshold for all of them, and "
    "a click on it moves the global threshold. Its dot marks the present thresholds."
)
MAX_BARS = 80
MAX_CHARTS_IN_A_ROW = 3
CHART_HEIGHT = 400

workspace = open_page()
state, view, data = workspace.state, workspace.view, workspace.state.data
counts = state.decisions.counts


def show_one_label() -> None:
    show_label_slider(workspace)
    show_markers()
    show_curves(label_charts(workspace, CHART_HEIGHT), CLICK_HINT)
    if (levels := levels_table(data, view.label, state.decisions.cuts[view.label])) is not None:
        show_result_table(replace(levels, title="These scores take few values, so here is every possible threshold:"))


def show_several_labels() -> None:
    choices = view.choices
    first_three = list(dict.fromkeys([data.names[view.label], *data.names[:3]]))[:3]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        menu = partial(
            st.multiselect, options=data.names, format_func=menu_entries(data.names).get, max_selections=len(SERIES) - 1
        )
        names, key = choices.get("several", first_three), f"several-{workspace.data_id}"
        bound_widget(menu, "Labels", names, lambda chosen: choices.update(several=chosen), key=key)
        with_micro = bound_widget(
            st.toggle, "With the micro average", choices.get("micro", False), lambda on: choices.update(micro=on)
        )
    labels = [data.index(name) for name in names] + [curves.MICRO] * with_micro
    if labels:
        show_curves(overlaid_curves(labels), f"{CLICK_HINT} {MICRO_HINT}" if with_micro else CLICK_HINT)
    else:
        show_text("Choose one or more labels to see their curves.", "note")


def show_the_micro_average() -> None:
    threshold = float(state.sliders.global_thresholds[FLAG])
    against_threshold = curves.against_threshold(data, curves.MICRO, CHART_HEIGHT, threshold)
    show_curves(overlaid_curves([curves.MICRO]) | {"micro-threshold": against_threshold}, MICRO_HINT)


def overlaid_curves(labels: list[int]) -> dict[str, Chart]:
    subjects = [curves.Subject.of(data, label, counts) for label in labels]
    charts = {"precisions": curves.precision_recall(subjects, CHART_HEIGHT, no_skill=data.has_negatives)}
    return charts | ({"rocs": curves.roc(subjects, CHART_HEIGHT)} if data.has_negatives else {})


def show_curves(charts: dict[str, Chart], hint: str) -> None:
    """Draw charts side by side. `hint`, which says how to read them, goes below them."""
    columns = st.columns(2 if len(charts) > MAX_CHARTS_IN_A_ROW else len(charts))
    for index, (key, chart) in enumerate(charts.items()):
        with columns[index % len(columns)]:
            show_chart(chart, key, workspace.move_to_point)

    hints = [hint]
    if data.curve_ranking is not data.ranking:
        hints.append("Each curve is for one class against the rest.")
        hints.append("Only a row's top class is flagged, so a dot can be off its curve.")
    if not data.has_negatives:
        hints.append("Non-entities cannot be counted, so there is no ROC curve.")
        hints.append("An entity that the model never proposed counts as missed.")
    show_text(" ".join(hints), "aside")


def show_coverage() -> None:
    if has_a_trade_off(data) and not state.sliders.rule.slices:
        show_trade_off(workspace, CHART_HEIGHT)
        return
    show_chart(curves.accuracy_against_coverage(data, counts, CHART_HEIGHT), "coverage", workspace.move_to_point)
    show_text(
        "The model answers a row only if its top score is above the threshold. A higher threshold answers fewer rows, "
        "and usually gets more of them right. Click the curve to move the global threshold there.",
        "aside",
    )


def show_bars() -> None:
    labels = (view.labels if len(view.labels) else np.arange(len(data.names)))[:MAX_BARS]
    show_chart(bars.rate_bars(data.names, counts, labels), "bars")
    meanings = (f"{RATE_NAMES[metric.key]}: {metric.description}" for metric in MAIN_METRICS)
    show_text(" ".join(["Each label is measured at its present threshold.", *meanings]), "aside")
    if len(labels) < len(data.names):
        shown = f"Showing {len(labels)} of {len(data.names):,} labels, as searched and sorted on the Thresholds page."
        show_text(f"{shown} The CSV has them all.", "aside")


views: dict[str, Callable[[], None]] = {}
if data.kind is not None:
    views["One label"] = show_one_label
    if len(data.names) > 1:
        views |= {"Several labels": show_several_labels, "Micro average": show_the_micro_average}
    if has_whole_rows(data):
        views[TOGETHER] = partial(show_all_labels_together, workspace, CHART_HEIGHT, has_a_trade_off(data))
    if "coverage" in data.overall(counts):
        views["Accuracy and coverage"] = show_coverage
if len(data.names) > 1 or data.kind is None:
    views["Bars for all labels"] = show_bars

views[choose_view("View", views, "curves-view") if len(views) > 1 else next(iter(views))]()
require_scores(workspace)
