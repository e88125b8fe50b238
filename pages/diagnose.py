"""Is the model good enough? Findings and verdicts, slices, calibration, and the training run."""

from dataclasses import replace
from functools import partial

import pandas as pd
import streamlit as st

from cutline.api.evaluate import Evaluation
from cutline.diagnosis import overfitting
from cutline.diagnosis.overfitting import parting_step
from cutline.diagnosis.slices import slices
from cutline.render import tables
from cutline.render.charts import bars
from cutline.stats import calibration
from cutline.tuning.outcome import Review, review_sentence
from cutline.workspace.status_line import unmet_goals
from pages.common.display import require_rows
from pages.common.navigation import open_page
from pages.common.widgets import (
    bound,
    choose_label,
    choose_view,
    pick,
    say,
    show_chart,
    show_findings,
    show_table,
    working,
)

BANDS = {
    "good": "Good: precision, recall and F1 above",
    "accuracy": "Good: accuracy above",
    "poor": "Poor: any of the three under",
}

workspace = open_page()
study, data, decisions = workspace.state.study, workspace.state.data, workspace.state.decisions


def set_band(name: str, value: float) -> None:
    workspace.view.bands = replace(workspace.view.bands, **{name: value})


def show_verdicts() -> None:
    findings = [*unmet_goals(workspace.state), *workspace.state.findings]
    show_findings(findings)
    if not findings:
        say("Nothing stands out at these thresholds.", "note")
    if goals := workspace.state.goal_results:
        say(goals.to_dict()["message"], "lead")
    if decisions.rule.has_review:
        say(review_sentence(Review.of(decisions).to_dict()), "lead")
    sentence, settings = st.columns([6, 1], vertical_alignment="center")
    with settings, st.popover("Bands", width="stretch"):
        for name, title in BANDS.items():
            bound(
                st.number_input,
                title,
                getattr(workspace.view.bands, name),
                partial(set_band, name),
                min_value=0.0,
                max_value=1.0,
                step=0.05,
            )
    table = tables.verdict_table(decisions, workspace.view.bands, goals, workspace.state.unmet)
    with sentence:
        say(tables.verdict_sentence(table), "lead")
    show_table(table, "verdicts")
    if data.has_rows and data.task == "multilabel" and not data.population.shares:
        evaluation = Evaluation(decisions)
        say(
            f"Every label is right in {evaluation.exact_match:.1%} of rows (exact match); "
            f"{evaluation.hamming_loss:.2%} of all decisions are wrong (Hamming loss).",
            "aside",
        )


def show_slices() -> None:
    require_rows(workspace)
    if not data.columns:
        say("This file has no other columns. Save some beside the scores, such as a country or a source.", "note")
        return
    last = [name for name in data.columns if name == data.id_column or name.lower() in ("text", "title")]
    columns = sorted(data.columns, key=lambda name: (name != decisions.rule.by, name in last))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        column = pick("Slice by", columns, "slice-by", width=240)
        pooled = (
            len(data.names) > 1
            and choose_view("Figures of", ("All labels", "One label"), "slices-view") == "All labels"
        )
        label = None if pooled else choose_label(workspace)
    table = slices(decisions, column, label)
    left, right = st.columns([1, 2], gap="medium")
    with left:
        show_chart(
            bars.intervals("The worst slices first", table, "slice", "f1", "F1, with its 95% interval", most=30),
            "slices",
        )
    with right:
        show_table(table, "slices")


def show_calibration() -> None:
    require_rows(workspace)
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
    checked, unchecked = study.training_checks()
    found = [one for one in workspace.state.findings if one.code in ("overfit", "possible-leakage")]
    show_findings(found)
    if checked:
        say(f"{'Looked for' if found else 'No sign of'}: {'; '.join(checked)}.", "note")
    if unchecked:
        say(f"Not checked: {'; '.join(unchecked)}. Files are added on the Data page.", "note")
    if study.history is not None:
        show_chart(bars.loss_curves(study.history, parting_step(study.history)), "losses")
    if study.training and study.training.dataset:
        table = overfitting.gaps(decisions, study.training.dataset)
        show_table(table, "training gaps")


VIEWS = {
    "Findings and verdicts": show_verdicts,
    "Slices": show_slices,
    "Calibration": show_calibration,
    "Training": show_training,
}
view = choose_view("View", VIEWS, "diagnose-view")
with working():
    VIEWS[view]()
