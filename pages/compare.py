"""This model beside others, on the same rows."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
import streamlit as st

from cutline.diagnosis.comparison import compare
from cutline.figures import bars, curves, tables
from cutline.phrases import quoted
from cutline.reading.loading import load_dataset
from cutline.reading.options import ReadOptions
from cutline.reading.source import Source
from pages.common.navigation import open_page
from pages.common.opening import scores_and_truth, upload_box
from pages.common.widgets import MOST_ROWS, choose_label, choose_view, need_rows, say, show_chart, show_table, working

THIS = "the open model"

workspace = open_page()
study, data = workspace.study, workspace.data
need_rows(workspace)


def add(name: str, files: Sequence[object], options: ReadOptions) -> None:
    rivals = {**study.rivals, name: load_dataset(files[0], files[1] if len(files) > 1 else None, options)}
    result = compare({THIS: data, **rivals})
    workspace.restudy(replace(study, rivals=rivals))
    workspace.cache["comparison"] = result, result.to_dict()


def add_upload(sources: Sequence[Source], options: ReadOptions) -> None:
    scores, truth, options = scores_and_truth(sources, options)
    shared_truth = [Source.of(file) for file in workspace.files if Source.of(file).name == data.reading["files"][-1]][
        -1:
    ]
    truth = truth or (shared_truth[0] if len(workspace.files) > 1 else None)
    add(
        scores.name if scores.name not in study.rivals else f"{scores.name} ({len(study.rivals) + 1})",
        [scores, truth],
        options,
    )


def show_comparison() -> None:
    if "comparison" not in workspace.cache:
        found = compare({THIS: data, **study.rivals})
        workspace.cache["comparison"] = found, found.to_dict()
    comparison, result = workspace.cache["comparison"]
    with summary:
        for one in result["differences"]:
            say(one["message"], "note")
        rows = [
            {
                "model": m["name"],
                "macro_f1": m["macro"]["f1"],
                "micro_f1": m["micro"]["f1"],
                "macro_roc_auc": m["macro"]["roc_auc"],
                "macro_average_precision": m["macro"]["average_precision"],
            }
            for m in result["models"]
        ]
        show_table(pd.DataFrame(rows), "models")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        view = choose_view("View", ("Differences", "Curves", "Rows on which they disagree"), "compare-view")
        names = list(study.rivals)
        at = names.index(st.selectbox("Model", names, width=280)) if len(names) > 1 and view != "Curves" else 0
        name = data.names[choose_label(workspace)] if view != "Differences" else comparison.names[0]
    if name not in comparison.names:
        say(f"Not every model has the label {quoted(name)}.", "note")
    elif view == "Differences":
        table = tables.difference_table(result["differences"][at])
        left, right = st.columns([1, 1.3], gap="medium")
        with left:
            show_chart(
                bars.intervals("F1, minus the open model's", table, "label", "f1", "difference, with its 95% interval"),
                "differences",
            )
        with right:
            show_table(table, "differences", height=min(560, 40 + 35 * len(table)))
            say(
                "Each model is at its own cross-fitted thresholds. 'Maybe' could be luck among this many labels.",
                "aside",
            )
    elif view == "Curves":
        label = comparison.names.index(name)
        subjects = [
            curves.Subject.of(one.dataset, int(one.labels[label]), name=one.name) for one in comparison.entrants
        ]
        charts = [
            curves.precision_recall(subjects, no_skill=data.has_negatives),
            *([curves.roc(subjects)] if data.has_negatives else []),
        ]
        for column, chart in zip(st.columns(len(charts)), charts, strict=True):
            with column:
                show_chart(chart, chart.title)
    else:
        other, label = comparison.entrants[at + 1], comparison.names.index(name)
        total, frame = comparison.disagreement_frame(other, label, MOST_ROWS)
        say(f"Rows on which they decide {quoted(name)} differently: {total:,}")
        show_table(frame, "disagreements", lambda: comparison.disagreement_frame(other, label, None)[1], ours=False)


summary, files = st.columns([2.2, 1], gap="large")
with files:
    upload_box("Another model's scores, on the same rows", "rival", add_upload, replace(workspace.options, column=None))
    others = [
        name
        for name in data.reading.get("could_be_scores", ())
        if name not in study.rivals and quoted(name) != data.reading["scores"]
    ]
    others += [
        name
        for name in data.columns
        if workspace.options.column and data.columns[name].dtype.kind == "f" and name not in (*others, *study.rivals)
    ]
    if workspace.files and workspace.options.column and others:
        column = st.selectbox("Or another column of this file", others, None, key=f"rival-column-{len(study.rivals)}")
        if column:
            with working():
                add(column, workspace.files, replace(workspace.options, column=column))
                st.rerun()
    if study.rivals and st.button("Remove the other models", type="tertiary"):
        workspace.restudy(replace(study, rivals={}))
        st.rerun()
if study.rivals:
    with working():
        show_comparison()
else:
    with summary:
        say("Add another model or checkpoint, to see whether the difference is real or noise.", "note")
