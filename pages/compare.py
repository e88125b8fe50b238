"""This model beside others, on the same rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
import streamlit as st

from cutline.diagnosis.comparison import Comparison
from cutline.phrases import quoted
from cutline.reading.options import ReadOptions
from cutline.reading.source import Source
from cutline.render import tables
from cutline.render.charts import bars, curves
from cutline.workspace.files import Opened
from pages.common.display import MAX_LISTED_ROWS, require_rows, show_data_rows
from pages.common.navigation import open_page
from pages.common.opening import upload_box
from pages.common.widgets import (
    choose_label,
    choose_view,
    pick,
    say,
    show_chart,
    show_table,
    working,
)

workspace = open_page()
files, study, data = workspace.state.files, workspace.state.study, workspace.state.study.data
require_rows(workspace)


def add_upload(sources: Sequence[Source], options: ReadOptions) -> None:
    workspace.add_other_model(sources[0].name, Opened.dropped(sources, options))


def other_columns() -> list[str]:
    """Of the open file, that could be another model's scores."""
    if not files.options.column:
        return []
    fractions = [name for name, values in data.columns.items() if getattr(values.dtype, "kind", "") == "f"]
    found = dict.fromkeys([*data.reading.get("could_be_scores", ()), *fractions])
    return [name for name in found if name not in study.rivals and quoted(name) != data.reading["scores"]]


def show_models(result: dict[str, Any]) -> None:
    for one in result["differences"]:
        say(one["message"], "note")
    keys = [("macro", "f1"), ("micro", "f1"), ("macro", "roc_auc"), ("macro", "average_precision")]
    columns = {f"{mean}_{key}" if len(data.names) > 1 else key: (mean, key) for mean, key in keys}
    rows = [
        {"model": one["name"]}
        | {figure["title"]: figure["value"] for figure in one["figures"] if figure["figure"] != "f1"}
        | {title: one[mean][key] for title, (mean, key) in columns.items()}
        for one in result["models"]
    ]
    show_table(pd.DataFrame(rows), "models")
    matching = [
        f"The rows of {quoted(one['model'])} were matched {one['rows_matched']}." for one in result["differences"]
    ]
    original = " Weights, promises, review and slices play no part here."
    say(
        f"Each is at its cross-fitted thresholds for {result['goal']['goal']}.{original} {' '.join(matching)}",
        "aside",
    )


def show_differences(comparison: Comparison, difference: dict[str, Any]) -> None:
    figure = comparison.figure
    table = tables.difference_table(difference, figure)
    left, right = st.columns([1, 1.3], gap="medium")
    with left:
        title, axis = f"{figure.title}, minus the open model's", "difference, with its 95% interval"
        gain = -1 if figure.lower_is_better else 1
        show_chart(bars.intervals(title, table, "label", figure.key, axis, gain=gain), "differences")
    with right:
        show_table(table, "differences")
        if len(table) > 1:
            say("'Maybe' could be luck among this many labels.", "aside")


def show_curves(comparison: Comparison, label: int) -> None:
    subjects = [curves.Subject.of(one.dataset, int(one.labels[label]), name=one.name) for one in comparison.entrants]
    charts = [curves.precision_recall(subjects, no_skill=data.has_negatives)]
    charts += [curves.roc(subjects)] if data.has_negatives else []
    for column, chart in zip(st.columns(len(charts)), charts, strict=True):
        with column:
            show_chart(chart, chart.title)


def show_disagreements(comparison: Comparison, rival: int, label: int) -> None:
    other = comparison.entrants[rival + 1]
    total, frame = comparison.disagreement_frame(other, label, MAX_LISTED_ROWS)
    say(f"Rows on which they decide {quoted(comparison.names[label])} differently: {total:,}")
    show_data_rows(frame, "disagreements", lambda: comparison.disagreement_frame(other, label, None)[1])


def show_comparison() -> None:
    comparison = workspace.comparison()
    result = comparison.to_dict()
    with summary:
        show_models(result)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        view = choose_view("View", ("Differences", "Curves", "Rows on which they disagree"), "compare-view")
        names = list(study.rivals)
        rival = names.index(pick("Model", names, "rival", width=280)) if len(names) > 1 and view != "Curves" else 0
        name = data.names[choose_label(workspace)] if view != "Differences" else comparison.names[0]
    if name not in comparison.names:
        say(f"Not every model has the label {quoted(name)}.", "note")
    elif view == "Differences":
        show_differences(comparison, result["differences"][rival])
    elif view == "Curves":
        show_curves(comparison, comparison.names.index(name))
    else:
        show_disagreements(comparison, rival, comparison.names.index(name))


summary, boxes = st.columns([2.2, 1], gap="large")
with boxes:
    upload_box("Another model's scores, on the same rows", "other-model", add_upload)
    if files.main and (others := other_columns()):
        column = st.selectbox(
            "Or another column of this file", others, None, key=f"column-{len(workspace.history.done)}"
        )
        if column:
            with working():
                workspace.add_other_model(column, replace(files.main, options=replace(files.options, column=column)))
                st.rerun()
    if study.rivals:
        st.button("Remove the other models", type="tertiary", on_click=workspace.remove_other_models)
if study.rivals:
    with working():
        show_comparison()
else:
    with summary:
        say("Add another model or checkpoint, to see whether the difference is real or noise.", "note")
