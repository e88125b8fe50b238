"""The Diagnose page: findings and verdicts, weak slices, calibration, and signs of overfitting or leakage."""

from dataclasses import replace
from functools import partial

import pandas as pd
import streamlit as st

from cutline.diagnosis.overfitting import parting_step
from cutline.diagnosis.slices import worst_slices
from cutline.render.charts import bars
from cutline.render.evaluation import result_sentences, training_table, verdict_sentence, verdict_table
from cutline.stats import calibration
from pages.common.display import require_rows, show_text
from pages.common.findings import show_findings
from pages.common.navigation import open_page
from pages.common.tables import show_result_table, show_table
from pages.common.widgets import bound_widget, choose_label, choose_option, choose_view, progress_and_errors, show_chart

VERDICT_LIMITS = {
    "good": "Good: precision, recall and F1 above",
    "accuracy": "Good: accuracy above",
    "poor": "Poor: precision, recall or F1 under",
}
TRAINING_FINDINGS = ("overfit", "possible-leakage")

workspace = open_page()
study, data, decisions = workspace.state.study, workspace.state.data, workspace.state.decisions


def show_verdicts() -> None:
    evaluation = workspace.evaluation()
    show_findings(evaluation.findings)
    if not evaluation.findings:
        show_text("Nothing stands out at these thresholds.", "note")
    for sentence in result_sentences(evaluation):
        show_text(sentence, "lead")
    sentence_column, limits_column = st.columns([6, 1], vertical_alignment="center")
    with sentence_column:
        show_text(verdict_sentence(evaluation), "lead")
    with limits_column, st.popover("Verdict limits", width="stretch"):
        for name, title in VERDICT_LIMITS.items():
            limit, on_change = getattr(workspace.view.bands, name), partial(set_verdict_limit, name)
            bound_widget(st.number_input, title, limit, on_change, min_value=0.0, max_value=1.0, step=0.05)
    show_result_table(verdict_table(evaluation))
    if data.has_rows and data.has_label_sets and not data.population.shares:
        show_text(
            f"Every label is right in {evaluation.exact_match:.1%} of rows (exact match), and "
            f"{evaluation.hamming_loss:.2%} of all decisions are wrong (Hamming loss).",
            "aside",
        )


def set_verdict_limit(name: str, value: float) -> None:
    workspace.view.bands = replace(workspace.view.bands, **{name: value})


def show_slices() -> None:
    require_rows(workspace)
    if not data.columns:
        show_text("This file has no other columns. Save some beside the scores, such as a country or a source.", "note")
        return
    unique_per_row = [name for name in data.columns if name == data.id_column or name.lower() in ("text", "title")]
    columns = sorted(data.columns, key=lambda name: (name != decisions.rule.by, name in unique_per_row))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        column = choose_option("Slice by", columns, "slice-by", width=240)
        scope = choose_view("Metrics of", ("All labels", "One label"), "slices-view") if len(data.names) > 1 else None
        label = None if scope == "All labels" else choose_label(workspace)
    table = worst_slices(decisions, column, label)
    left, right = st.columns([1, 2], gap="medium")
    with left:
        chart = bars.intervals("The worst slices first", table, "slice", "f1", "F1, with its 95% interval", most=30)
        show_chart(chart, "slices")
    with right:
        show_table(table, "slices")


def show_calibration() -> None:
    require_rows(workspace)
    left, right = st.columns([1.2, 1], gap="medium")
    with left:
        losses_by_method, reliability = calibration.calibration(data, choose_label(workspace))
        show_chart(bars.reliability(reliability), "reliability")
        too_few = " This label has too few positives to recalibrate." if len(losses_by_method) == 1 else ""
        show_text(
            "Platt and isotonic calibration are scored on held-out folds. They change what a score means, but hardly "
            f"change the precision and recall that a threshold can reach.{too_few}",
            "aside",
        )
    with right:
        show_table(losses_by_method, "calibration methods")
        cross_entropy, brier = calibration.losses(data)
        show_table(pd.DataFrame({"label": data.names, "cross_entropy": cross_entropy, "brier": brier}), "losses")


def show_training() -> None:
    checked, unchecked = study.training_checks()
    findings = [finding for finding in workspace.evaluation().findings if finding.code in TRAINING_FINDINGS]
    show_findings(findings)
    if checked:
        show_text(f"{'Looked for' if findings else 'No sign of'}: {'; '.join(checked)}.", "note")
    if unchecked:
        show_text(f"Not checked: {'; '.join(unchecked)}. You can add files on the Data page.", "note")
    if study.history is not None:
        show_chart(bars.loss_curves(study.history, parting_step(study.history)), "losses")
    if study.train is not None:
        show_result_table(training_table(decisions, study.train))


VIEWS = {
    "Findings and verdicts": show_verdicts,
    "Slices": show_slices,
    "Calibration": show_calibration,
    "Training": show_training,
}
chosen_view = choose_view("View", VIEWS, "diagnose-view")
with progress_and_errors():
    VIEWS[chosen_view]()
