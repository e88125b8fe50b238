"""The Compare page: compares the open model with other models on the same rows."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from cutline.diagnosis.comparison import Comparison, ModelDifference
from cutline.phrases import quoted
from cutline.reading.source import Source
from cutline.render.charts import bars, curves
from cutline.render.comparison import difference_tables, method_note, models_table, pairing_note
from cutline.rule.read_options import ReadOptions
from cutline.workspace.files import InputFiles
from pages.common.display import require_rows, show_text
from pages.common.navigation import open_page
from pages.common.opening import upload_box
from pages.common.tables import MAX_LISTED_ROWS, show_data_rows, show_result_table
from pages.common.widgets import choose_label, choose_option, choose_view, progress_and_errors, show_chart

DIFFERENCES, CURVES, DISAGREEMENTS = "Differences", "Curves", "Rows on which they disagree"

workspace = open_page()
state, files, study, data = workspace.state, workspace.state.files, workspace.state.study, workspace.state.data
require_rows(workspace)


def ask_for_models() -> None:
    upload_box("Another model's scores, on the same rows", "other-model", add_upload)
    if files.main and (columns := other_score_columns()):
        key = f"column-{len(workspace.history.done)}"  # A new key after each action empties the menu.
        if column := st.selectbox("Or another column of this file", columns, None, key=key):
            with progress_and_errors():
                workspace.add_other_model(column, replace(files.main, options=replace(files.options, column=column)))
                st.rerun()
    if study.rivals:
        st.button("Remove the other models", type="tertiary", on_click=workspace.remove_other_models)


def add_upload(sources: Sequence[Source], options: ReadOptions) -> None:
    workspace.add_other_model(sources[0].name, InputFiles.dropped(sources, options))


def other_score_columns() -> list[str]:
    """Return the columns of the open file that could hold another model's scores."""
    if not files.options.column:
        return []
    floats = [name for name, values in data.columns.items() if getattr(values.dtype, "kind", "") == "f"]
    in_use = {*study.rivals, data.reading.scores_title, data.reading.column}
    return [name for name in dict.fromkeys([*data.reading.could_be_scores, *floats]) if name not in in_use]


def show_models(comparison: Comparison) -> None:
    for difference in comparison.differences:
        show_text(difference.message, "note")
        show_text(pairing_note(difference.model), "aside")
    show_result_table(models_table(comparison))
    show_text(method_note(comparison), "aside")
    if state.sliders.rule.has_review or state.sliders.rule.slices or state.sliders.locked.any():
        show_text("The comparison does not use your review band, slices or locks.", "aside")


def show_details(comparison: Comparison) -> None:
    model_names = list(study.rivals)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        view = choose_view("View", (DIFFERENCES, CURVES, DISAGREEMENTS), "compare-view")
        asks_for_model = len(model_names) > 1 and view != CURVES
        model_name = choose_option("Model", model_names, "other-model", width=280) if asks_for_model else model_names[0]
        label_name = comparison.names[0] if view == DIFFERENCES else data.names[choose_label(workspace)]
    difference = comparison.differences[model_names.index(model_name)]
    if label_name not in comparison.names:
        show_text(f"Not every model has the label {quoted(label_name)}.", "note")
    elif view == DIFFERENCES:
        show_differences(comparison, difference)
    elif view == CURVES:
        show_curves(comparison, comparison.names.index(label_name))
    else:
        show_disagreements(comparison, difference, comparison.names.index(label_name))


def show_differences(comparison: Comparison, difference: ModelDifference) -> None:
    for index, (metric, table) in enumerate(difference_tables(comparison, difference).items()):
        name = f"differences-{index + 1}" if index else "differences"
        title, axis = f"{metric.title}, minus the open model's", "difference, with its 95% interval"
        chart = bars.intervals(
            title, table.frame(), "label", metric.key, axis, gain=-1 if metric.lower_is_better else 1
        )
        left, right = st.columns([1, 1.3], gap="medium")
        with left:
            show_chart(chart, name)
        with right:
            show_result_table(replace(table, name=name))
    if len(comparison.names) > 1:
        show_text("“Maybe” means that chance could explain the difference, with this many labels.", "aside")


def show_curves(comparison: Comparison, label: int) -> None:
    subjects = [
        curves.Subject.of(model.dataset, int(model.labels[label]), name=model.name) for model in comparison.models
    ]
    charts = [curves.precision_recall(subjects, no_skill=data.has_negatives)]
    if data.has_negatives:
        charts.append(curves.roc(subjects))
    for column, chart in zip(st.columns(len(charts)), charts, strict=True):
        with column:
            show_chart(chart, chart.title)


def show_disagreements(comparison: Comparison, difference: ModelDifference, label: int) -> None:
    total, frame = comparison.disagreement_frame(difference.model, label, MAX_LISTED_ROWS)
    show_text(f"Rows on which they decide {quoted(comparison.names[label])} differently: {total:,}")
    show_data_rows(frame, "disagreements", lambda: comparison.disagreement_frame(difference.model, label, None)[1])


summary_column, upload_column = st.columns([2.2, 1], gap="large")
with upload_column:
    ask_for_models()
if study.rivals:
    with progress_and_errors():
        with summary_column:
            show_models(workspace.comparison())
        show_details(workspace.comparison())
else:
    with summary_column:
        show_text("Add another model or checkpoint, to see whether the difference is real or noise.", "note")
