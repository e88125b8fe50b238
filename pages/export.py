"""Take the thresholds away: the file, the table, the report, and the lines that apply them."""

from functools import partial

import streamlit as st

from cutline.api.evaluate import Evaluation
from cutline.data.decisions import Decisions
from cutline.data.slicing import Slicing
from cutline.render.paper_table import WRITERS, paper_table
from cutline.render.report import report_html
from cutline.rule.snippets import snippet
from cutline.workspace.status_line import on_the_tuning
from pages.common.display import download_thresholds
from pages.common.navigation import open_page
from pages.common.opening import upload_box
from pages.common.widgets import choose_view, download, say

PAPER_FORMATS = {".csv": "CSV", ".md": "Markdown", ".tex": "LaTeX"}
FLOOR_TO_CHECK = 0.9  # of today's F1: a start for the user's own floor

workspace = open_page()
state, data = workspace.state, workspace.state.data


def paper_text(decisions: Decisions, suffix: str) -> str:
    by = decisions.rule.by
    evaluation = Evaluation(decisions, intervals=True, slicing=Slicing.of(decisions.dataset, by) if by else None)
    return WRITERS[suffix](paper_table(evaluation.to_dict()))


def offer_paper_table() -> None:
    on_test = workspace.test_decisions()
    say(f"A table for a paper, with 95% intervals, of {'the test file' if on_test else 'these rows'}")
    with st.container(horizontal=True, gap="xsmall"):
        for suffix, title in PAPER_FORMATS.items():
            text = partial(paper_text, on_test or state.decisions, suffix)
            st.download_button(title, text, f"table{suffix}", key=f"paper-{title}", on_click="ignore")
    if on_test is None and state.current_tuning.is_same_data:
        say("The thresholds were chosen on these rows, so they flatter. Add a test file on the Data page.", "aside")


def show_files() -> None:
    if data.kind is not None:
        say("For your service", "title")
        download_thresholds(workspace, is_primary=True)
        remark = on_the_tuning(state)
        tuned_records = (
            remark.text
            if remark
            else "These are not the tuner's thresholds, so the file makes no claim about new rows."
        )
        say(f"{tuned_records} With the data, this file is all that you need to go on another day.", "aside")
    say("For people", "title")
    download(
        lambda: Evaluation(state.decisions, state.goal_results).per_label,
        "labels",
        "labels",
        "Download the per-label table",
        "secondary",
    )
    offer_paper_table()
    with_examples = data.has_rows and st.checkbox("Put example rows in the report, with their texts")
    st.download_button(
        "Download the report",
        lambda: report_html(state.study, state.decisions, state.tuned, with_examples, workspace.view.bands),
        "report.html",
        "text/html",
        key="report",
        on_click="ignore",
    )
    say("One HTML file, which opens offline and prints well.", "aside")
    upload_box("Load a thresholds file onto the sliders", "thresholds", workspace.open)


def show_code() -> None:
    say("Apply the file without cutline", "title")
    library = choose_view("Library", ("NumPy", "PyTorch"), "library") if data.has_negatives else "NumPy"
    st.code(snippet(workspace.thresholds(), {"NumPy": "numpy", "PyTorch": "torch"}[library]), "python")
    say("Or with it", "title")
    floor = FLOOR_TO_CHECK * data.averages(state.decisions.counts)["macro"]["f1"]
    require = "" if state.goal_results else f' --require "macro-f1>={floor:.2f}"'
    out = "csv" if data.has_negatives else "jsonl"
    st.code(
        f"cutline apply new-scores.{out} --thresholds thresholds.json --out decisions.{out}\n"
        f"cutline check new-labelled.{out} --thresholds thresholds.json{require}",
        "bash",
    )


files, code = st.columns([1, 1.5], gap="large")
with files:
    show_files()
if data.kind is not None:
    with code:
        show_code()
