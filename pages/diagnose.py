"""Is the model good enough? Findings and verdicts, slices, calibration, and the training run."""

import pandas as pd
import streamlit as st

from cutline.core.population import Population
from cutline.diagnosis import calibration, overfitting
from cutline.diagnosis.loss_history import parting_step
from cutline.diagnosis.slices import slices
from cutline.diagnosis.verdicts import Bands
from cutline.figures import bars, tables
from pages.common.navigation import open_page
from pages.common.widgets import (
    choose_label,
    choose_view,
    need_rows,
    say,
    show_chart,
    show_findings,
    show_table,
    working,
)

workspace = open_page()
study, data, decisions = workspace.study, workspace.data, workspace.decisions


def show_verdicts() -> None:
    findings = study.findings(decisions)
    show_findings(findings)
    if not findings:
        say("Nothing stands out at these thresholds.", "note")
    sentence, settings = st.columns([6, 1], vertical_alignment="center")
    with settings, st.popover("Bands", width="stretch"):
        for name, value in vars(workspace.bands).items():
            st.session_state.setdefault(f"band-{name}", value)
        good = st.number_input("Good: precision, recall and F1 above", 0.0, 1.0, step=0.05, key="band-good")
        accuracy = st.number_input("Good: accuracy above", 0.0, 1.0, step=0.05, key="band-accuracy")
        poor = st.number_input("Poor: any of the three under", 0.0, 1.0, step=0.05, key="band-poor")
    workspace.bands = Bands(good, accuracy, poor)
    table = tables.verdict_table(decisions, workspace.bands)
    with sentence:
        say(tables.verdict_sentence(table), "title")
    show_table(table, "verdicts", height=min(520, 40 + 35 * len(table)))
    if data.has_rows and data.task == "multilabel":
        evaluation = workspace.evaluation()
        say(
            f"Every label is right in {evaluation.exact_match:.1%} of rows (exact match); "
            f"{evaluation.hamming_loss:.2%} of all decisions are wrong (Hamming loss).",
            "aside",
        )


def show_slices() -> None:
    need_rows(workspace)
    if not data.columns:
        say("This file has no other columns. Save some beside the scores, such as a country or a source.", "note")
        return
    columns = sorted(data.columns, key=lambda name: name == data.id_column or name.lower() in ("text", "title"))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        column = st.selectbox("Slice by", columns, width=240)
        numbers = [name for name in columns if getattr(data.columns[name].dtype, "kind", "") in ("i", "u", "f")]
        weight = st.selectbox("Row weight", numbers, None, placeholder="none", width=200) if numbers else None
        pooled = (
            len(data.names) > 1
            and choose_view("Figures of", ("All labels", "One label"), "slices-view") == "All labels"
        )
        label = None if pooled else choose_label(workspace)
    table = slices(decisions.standing_for(Population(weight)), column, label)
    left, right = st.columns([1, 2], gap="medium")
    with left:
        show_chart(
            bars.intervals("The worst slices first", table, "slice", "f1", "F1, with its 95% interval", most=30),
            "slices",
        )
    with right:
        show_table(table, "slices", height=min(620, 40 + 35 * len(table)))


def show_calibration() -> None:
    need_rows(workspace)
    left, right = st.columns([1.2, 1], gap="medium")
    with left:
        losses, points = calibration.calibration(data, choose_label(workspace))
        show_chart(bars.reliability(points), "reliability")
        few = " This label has too few positives to recalibrate." * (len(losses) == 1)
        say(
            "Platt and isotonic calibration are cross-fitted. They change what a score means, and hardly which "
            f"thresholds can be reached.{few}",
            "aside",
        )
    with right:
        show_table(losses, "calibration methods")
        entropy, brier = calibration.losses(data)
        show_table(pd.DataFrame({"label": data.names, "cross_entropy": entropy, "brier": brier}), "losses")


def show_training() -> None:
    if study.training is None and study.history is None:
        say("Add training rows or a file of losses on the Data page, to look for overfitting and leaks.", "note")
        return
    found = [one for one in study.findings(decisions) if one.code in ("overfit", "possible-leakage")]
    show_findings(found)
    if not found:
        say("No sign of overfitting or of leaks.", "note")
    if study.history is not None:
        show_chart(bars.loss_curves(study.history, parting_step(study.history)), "losses")
    if study.training and study.training.dataset:
        table = overfitting.gaps(decisions, study.training.dataset)
        show_table(table, "training gaps", height=min(620, 40 + 35 * len(table)))


VIEWS = {
    "Findings and verdicts": show_verdicts,
    "Slices": show_slices,
    "Calibration": show_calibration,
    "Training": show_training,
}
view = choose_view("View", VIEWS, "diagnose-view")
with working():
    VIEWS[view]()
