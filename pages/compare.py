"""The Compare page: compares the open model with other models on the same rows."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from cutline.data.corrections import is_corrected
from cutline.diagnosis.comparison import Comparison, ModelDifference
from cutline.phrases import quoted
from cutline.reading.source import Source
from cutline.render.charts import bars, curves
from cutline.render.comparison import difference_tables, method_note, models_note, models_table, pairing_note
from cutline.rule.read_options import ReadOptions
from cutline.workspace.files import InputFiles
from cutline.workspace.goal_menu import goal_in_words
from pages.common.display import require_rows, show_text
from pages.common.navigation import open_page
from pages.common.opening import upload_box
from pages.common.tables import MAX_LISTED_ROWS, show_data_rows, show_result_table
from pages.common.widgets import choose_label, choose_option, choose_view, progress_and_errors, show_chart

DIFFERENCES, CURVES, DISAGREEMENTS = "Label by label", "Curves", "Rows on which they disagree"
UPLOAD_HELP = (
    "Another model's or checkpoint's scores for the rows that are open. Include the rows' ids if you have them, so "
    "that the order does not matter. The true labels are not needed again."
)
ABOUT_NOISE = "A difference is noise if its 95% interval includes 0."
ABOUT_METRICS = (
    "F1 balances misses and false alarms. ROC-AUC and AP (average precision) say how well the scores rank the rows, "
    "whatever the threshold. For all three, 1 is best."
)
ABOUT_AVERAGES = "Macro is the mean over the labels, and micro pools their counts."
ABOUT_MAYBE = "“Noise” is within chance. “Maybe” is beyond chance for one label, but not among this many."

workspace = open_page()
state, files, study, data = workspace.state, workspace.state.files, workspace.state.study, workspace.state.data
require_rows(workspace)


def ask_for_models() -> None:
    upload_box("Another model's scores, on the same rows", "other-model", add_upload, messages, help_text=UPLOAD_HELP)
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


def show_verdicts(comparison: Comparison) -> None:
    for difference in comparison.differences:
        with st.container(gap="xsmall"):
            show_text(difference.message, "lead")
            is_in_doubt = difference.model.dataset.reading.joined_by_position
            show_text(pairing_note(difference.model), "warning" if is_in_doubt else "aside")


def show_models(comparison: Comparison) -> None:
    with st.container(gap="xsmall"):
        show_result_table(replace(models_table(comparison), title="Expected on new data, once each model is tuned"))
        if note := models_note(comparison):
            show_text(note, "aside")
        with st.expander("What these numbers mean"):
            show_text(f"{method_note(comparison, goal_in_words(comparison.goal.text))} {ABOUT_NOISE}")
            show_text(f"{ABOUT_METRICS} {ABOUT_AVERAGES}" if len(comparison.names) > 1 else ABOUT_METRICS)
    if state.sliders.rule.has_review or state.sliders.rule.slices or state.sliders.locked.any():
        show_text("The comparison does not use your review thresholds, slices or locks.", "aside")
    if is_corrected(data):
        note = "Every model is judged by your corrected labels. That favours the model whose errors you reviewed."
        show_text(note, "warning")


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
    caption = f"The values of {quoted(difference.model.name)} minus those of {quoted(difference.baseline.name)}"
    caption += ", with 95% intervals in brackets."
    show_text(f"{caption} {ABOUT_MAYBE}" if len(comparison.names) > 1 else caption, "aside")
    for index, (metric, table) in enumerate(difference_tables(comparison, difference).items()):
        name = f"differences-{index + 1}" if index else "differences"
        if len(comparison.names) == 1:  # A chart of one dot adds nothing.
            show_result_table(replace(table, name=name))
            continue
        left_side, right_side = ("better", "worse") if metric.lower_is_better else ("worse", "better")
        title, axis = f"Difference in {metric.title}", f"← {left_side} · {right_side} →"
        chart = bars.intervals(
            title, table.frame(), "label", metric.key, axis, gain=-1 if metric.lower_is_better else 1
        )
        left, right = st.columns([1, 1.5], gap="medium")
        with left:
            show_chart(chart, name)
        with right:
            show_result_table(replace(table, name=name))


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
    show_text("The column “right” names the model whose decision agrees with the true label.", "aside")
    show_data_rows(frame, "disagreements", lambda: comparison.disagreement_frame(difference.model, label, None)[1])


messages = st.container()
summary_column, upload_column = st.columns([2.2, 1], gap="large")
with upload_column:
    ask_for_models()
if study.rivals:
    with progress_and_errors():
        with summary_column:
            show_verdicts(workspace.comparison())
        show_models(workspace.comparison())
        show_details(workspace.comparison())
else:
    with summary_column:
        show_text("Is another model really better?", "lead")
        show_text(
            "Drop its scores for the same rows into the box. Each model is then tuned for your goal, and this page "
            "says whether the difference between them is real or could be chance."
        )
