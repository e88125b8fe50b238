"""Take the thresholds away: the file, the table, the report, and the lines that apply them."""

import streamlit as st

from cutline.figures.report import report_html
from cutline.rule.snippets import snippet
from cutline.rule.thresholds_writing import to_text
from cutline.tuning.claims import with_claims
from pages.common.navigation import open_page
from pages.common.opening import open_predictions, upload_box
from pages.common.widgets import choose_view, download, say

workspace = open_page()
study, data, sliders, tuned, bands = (
    workspace.study,
    workspace.data,
    workspace.sliders,
    workspace.tuned,
    workspace.bands,
)
chosen, evaluation = with_claims(sliders.on(data), tuned), workspace.evaluation()

files, code = st.columns([1, 1.5], gap="large")
with files:
    if data.kind is not None:
        say("For your service", "title")
        st.download_button(
            "Download thresholds.json",
            lambda: to_text(chosen.rule, chosen.record),
            "thresholds.json",
            "application/json",
            on_click="ignore",
            type="primary",
        )
        tuned_now = "macro" in chosen.expected
        say(
            "It records what to expect on new rows."
            if tuned_now
            else "These are not the tuner's thresholds, so the file makes no claim about new rows.",
            "aside",
        )
    say("For people", "title")
    download(lambda: evaluation.per_label, "labels", "labels", "Download the per-label table", "secondary")
    with_examples = data.has_rows and st.checkbox("Put example rows in the report, with their texts")
    st.download_button(
        "Download the report",
        lambda: report_html(study, sliders.on(data), tuned, with_examples, bands),
        "report.html",
        "text/html",
        on_click="ignore",
    )
    say("One HTML file, which opens offline and prints well.", "aside")
    upload_box("Load a thresholds file onto the sliders", "thresholds", open_predictions(workspace))

with code:
    if data.kind is not None:
        say("Apply the file without cutline", "title")
        library = "NumPy" if data.task == "spans" else choose_view("Library", ("NumPy", "PyTorch"), "library")
        st.code(snippet(chosen, {"NumPy": "numpy", "PyTorch": "torch"}[library]), "python")
        say("Or with it", "title")
        goal = evaluation.to_dict()["macro"]["f1"] * 0.9
        out = "jsonl" if data.task == "spans" else "csv"
        st.code(
            f"cutline apply new-scores.{out} --thresholds thresholds.json --out decisions.{out}\n"
            f'cutline check new-labelled.{out} --thresholds thresholds.json --require "macro-f1>={goal:.2f}"',
            "bash",
        )
