"""The Diagnose page: findings and verdicts, weak slices, calibration, and signs of overfitting or leakage."""

from dataclasses import replace
from functools import partial

import pandas as pd
import streamlit as st

from cutline.diagnosis.overfitting import parting_step
from cutline.diagnosis.reliability import reliability, threshold_meaning
from cutline.diagnosis.slices import slice_columns, worst_slices
from cutline.measures.metrics import MAIN_KEYS
from cutline.render.blocks import ResultTable
from cutline.render.calibration import (
    calibration_notes,
    loss_table,
    losses_explained,
    meaning_sentence,
    precision_sentence,
)
from cutline.render.charts import bars
from cutline.render.evaluation import (
    MAIN_METRICS_IN_WORDS,
    result_sentences,
    training_table,
    verdict_rules,
    verdict_sentence,
    verdict_table,
)
from cutline.render.stacked_files import file_blocks
from cutline.stats import calibration
from cutline.workspace.rates import percent_text, read_rate
from pages.common.activity import working_on
from pages.common.blocks import show_blocks
from pages.common.display import require_rows, require_scores, show_text
from pages.common.findings import show_checks, show_findings
from pages.common.navigation import open_page, page_file
from pages.common.tables import show_result_table
from pages.common.widgets import bound_widget, choose_label, choose_option, choose_view, progress_and_errors, show_chart

VERDICT_LIMITS = {
    "good": "Good: precision, recall and F1 above",
    "accuracy": "Good: accuracy above",
    "poor": "Poor: precision, recall or F1 under",
}
# The headings that this page gives to the columns of its tables, by their keys.
HEADINGS = {"support": "positives", "fp": "false alarms", "fn": "missed"}

workspace = open_page()
study, data, decisions = workspace.state.study, workspace.state.data, workspace.state.decisions


def show_metric_table(frame: pd.DataFrame, name: str) -> None:
    show_result_table(ResultTable.from_frame(frame, name).with_headings(HEADINGS))


def more_columns(label: str, name: str) -> bool:
    """Draw a switch that adds columns to a table, and return whether it is on."""
    choices = workspace.view.choices
    return bool(bound_widget(st.toggle, label, choices.get(name, False), lambda on: choices.update({name: on})))


def show_verdicts() -> None:
    evaluation = workspace.evaluation()
    show_findings(evaluation.findings)
    if not evaluation.findings:
        show_text("Nothing stands out in this file at these thresholds.", "note")
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container(gap="xsmall"):
            show_text(verdict_sentence(evaluation), "lead")
            for sentence in result_sentences(evaluation):
                show_text(sentence)
            show_text(f"{MAIN_METRICS_IN_WORDS} {verdict_rules(evaluation)}", "aside")
        with st.popover("Verdict limits"):
            for name, title in VERDICT_LIMITS.items():
                show_verdict_limit(name, title)
        shows_more = more_columns("More metrics", "diagnose-more-metrics")
    table = verdict_table(evaluation)
    further_metrics = evaluation.labels.values.keys() - MAIN_KEYS
    columns = [column for column in table.columns if shows_more or column.key not in further_metrics]
    show_result_table(replace(table, columns=columns))
    if shows_more and data.has_rows and data.has_label_sets and not data.population.shares:
        show_text(
            f"Every label is right in {evaluation.exact_match:.1%} of rows (exact match), and "
            f"{evaluation.hamming_loss:.2%} of all decisions are wrong (Hamming loss).",
            "aside",
        )


def show_verdict_limit(name: str, title: str) -> None:
    """Draw the field for one of the `Bands`. Whatever form the user types, it then shows the percentage."""
    limit = percent_text(getattr(workspace.view.bands, name))
    bound_widget(st.text_input, title, limit, partial(set_verdict_limit, name), help="Type 90%, 90 or 0.9.")


def set_verdict_limit(name: str, text: str) -> None:
    workspace.view.bands = replace(workspace.view.bands, **{name: read_rate(text)})


def show_slices() -> None:
    require_rows(workspace)
    if not data.columns:
        show_text("This file has no other columns. Save some beside the scores, such as a country or a date.", "note")
        return
    show_text(
        "Where does the model do worst? A slice is the rows that share a value, such as one country or month. "
        "In the chart, each line is a 95% interval: the true F1 is probably on it."
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        column = choose_option("Slice by", slice_columns(data, decisions.rule.by), "slice-by", width=240)
        scope = choose_view("Metrics of", ("All labels", "One label"), "slices-view") if len(data.names) > 1 else None
        label = None if scope == "All labels" else choose_label(workspace)
        shows_intervals = more_columns("95% intervals in the table", "diagnose-intervals")
    table = worst_slices(decisions, column, label)
    left, right = st.columns([1, 1.6], gap="medium")
    with left:
        chart = bars.intervals("F1 of each slice, the worst first", table, "slice", "f1", "F1 (1 is perfect)", most=20)
        show_chart(chart, "slices")
        show_text("Slices are ordered by the upper end of the line, so a tiny one is not first by chance.", "aside")
    with right:
        if label is None:
            show_text("Positives, false alarms and misses are added up over all labels.", "aside")
        show_metric_table(
            table if shows_intervals else table.drop(columns=table.filter(regex="_(low|high)$")), "slices"
        )


def show_files() -> None:
    show_text("Do the files agree? A large standard deviation means that the results depend on the fold or the seed.")
    show_blocks(file_blocks(workspace.evaluation().files))


def show_calibration() -> None:
    require_rows(workspace)
    require_scores(workspace)
    show_text(
        "Can a score be read as a probability? If so, about 80% of the rows that score 0.8 are true, and the points "
        "lie on the diagonal, give or take their vertical lines (95% intervals). If not, calibration turns the scores "
        "into probabilities. It changes no decision: thresholds work either way."
    )
    left, right = st.columns([1.1, 1], gap="medium")
    with right:
        label = choose_label(workspace)
        with working_on("Testing the calibration on held-out rows"):
            result, meaning = reliability(data, label), threshold_meaning(decisions, label)
        if meaning:
            show_text(meaning_sentence(meaning, data), "lead")
            show_text(precision_sentence(meaning, decisions), "aside")
        for note in calibration_notes(result, data, label):
            show_text(note, "note")
        if len(result.losses):
            show_result_table(loss_table(result.losses, "calibration methods"))
            show_text(losses_explained(result, data), "aside")
        if meaning:
            show_how_to_get_probabilities()
    with left:
        if len(result.points):
            show_chart(bars.reliability(result.points), "reliability")
        if len(data.names) > 1 and calibration.has_probabilities(data):
            show_losses_of_every_label()


def show_how_to_get_probabilities() -> None:
    show_text("To get these probabilities, download thresholds.json on the Export page. Then use one of these:")
    suffix = "jsonl" if data.has_spans else "csv"
    st.code('cutline.Thresholds.load("thresholds.json").probabilities(scores)', "python", wrap_lines=True)
    command = f"cutline apply new.{suffix} --thresholds thresholds.json --probabilities --out probabilities.{suffix}"
    st.code(command, "bash", wrap_lines=True)


def show_losses_of_every_label() -> None:
    """Offer the losses of the saved scores, folded. They are computed only when they are unfolded."""
    fold = st.expander("Every label's scores, as saved", key="losses-of-every-label", on_change="rerun")
    if fold.open:
        with fold:
            cross_entropy, brier = calibration.losses(data)
            losses = pd.DataFrame({"label": data.names, "cross_entropy": cross_entropy, "brier": brier})
            show_result_table(loss_table(losses, "losses"))


def show_training() -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        show_text("Can these results be trusted? Rows seen in training, for example, make a model look too good.")
        st.page_link(page_file("data"), label="Add a test, training or loss file", icon=":material/arrow_forward:")
    show_checks(study.checks(decisions))
    if study.history is not None:
        show_chart(bars.loss_curves(study.history, parting_step(study.history)), "losses")
    if study.train is not None:
        with st.expander("Each label on the training rows and here"), progress_and_errors():
            show_result_table(training_table(decisions, study.train))


# Each view's name, with the words on its tab and the function that draws it.
VIEWS = {
    "Findings and verdicts": ("Findings and verdicts", show_verdicts),
    "Slices": ("Weak slices", show_slices),
    **({"Files": ("Each file", show_files)} if data.reading.parts else {}),
    "Calibration": ("Calibration", show_calibration),
    "Training": ("Leaks and overfitting", show_training),
}
tabs = partial(
    st.segmented_control, format_func=lambda name: VIEWS[name][0], required=True, label_visibility="collapsed"
)
_, show_view = VIEWS[choose_option("View", list(VIEWS), "diagnose-view", tabs)]
with progress_and_errors():
    show_view()
