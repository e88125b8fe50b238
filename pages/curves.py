"""Bars for all labels, and curves for one, several, or the micro average."""

import streamlit as st

from cutline.figures import bars, curves
from cutline.figures.style import SERIES
from pages.common.navigation import open_page
from pages.common.widgets import choose_label, choose_view, need_scores, say, show_chart

MOST_BARS = 80

workspace = open_page()
data = workspace.data
counts = data.ranking.counts(workspace.cuts)


def show_curves() -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        view = choose_view(
            "Curves of", ("One label", "Several", "Micro average")[: 3 if len(data.names) > 1 else 1], "curves-view"
        )
        if view == "Several":
            start = dict.fromkeys([data.names[workspace.label], *data.names[:3]])
            picked = st.multiselect(
                "Labels", data.names, list(start)[:3], max_selections=len(SERIES), key=f"several-{workspace.board.key}"
            )
            labels = [data.index(name) for name in picked] or [workspace.label]
        else:
            labels = [choose_label(workspace) if view == "One label" else curves.MICRO]
    moves = "the global threshold" if labels == [curves.MICRO] else "that label's threshold"
    multiclass = (
        " Curves are one class against the rest; a marker can lie off its curve, as only a row's top class is flagged."
    )
    say(f"Click a point to set {moves}.{multiclass * (data.task == 'multiclass')}", "aside")
    subjects = [curves.Subject.of(data, label, counts) for label in labels]
    now = workspace.sliders.shared if labels[0] == curves.MICRO else float(workspace.sliders.thresholds[labels[0]])
    charts = [curves.precision_recall(subjects, 400, no_skill=data.has_negatives)]
    charts += [curves.roc(subjects, 400)] if data.has_negatives else []
    charts += [curves.against_threshold(data, labels[0], 400, now)] if len(labels) == 1 else []
    for column, chart in zip(st.columns(len(charts)), charts, strict=True):
        with column:
            show_chart(chart, chart.title.replace(" ", "-"), workspace.move_to_cut)
    if not data.has_negatives:
        say(
            "Non-entities cannot be counted, so spans have no ROC curve. Recall counts entities that were never "
            "proposed.",
            "aside",
        )


if data.kind is not None:
    show_curves()
if data.task == "multiclass":
    show_chart(curves.accuracy_against_coverage(data, counts, 320), "coverage", workspace.move_to_cut)
listed = workspace.view.labels if len(workspace.view.labels) else workspace.board.ordered(workspace.sliders, "", "")
show_chart(bars.rate_bars(data.names, counts, listed[:MOST_BARS]), "bars")
if len(listed[:MOST_BARS]) < len(data.names):
    say(
        f"{len(listed[:MOST_BARS])} of {len(data.names):,} labels, as searched and sorted on the Thresholds page.",
        "aside",
    )
need_scores(workspace)
