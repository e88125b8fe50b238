"""The Export page: downloads of the thresholds file, tables and report, and example code that applies the file."""

from functools import partial

import streamlit as st

from cutline.data.decisions import Decisions
from cutline.data.slicing import Slicing
from cutline.diagnosis.evaluation import Evaluation
from cutline.render.evaluation import paper_table
from cutline.render.report import report_page
from cutline.render.table_files import WRITERS
from cutline.rule.snippets import snippet
from cutline.workspace.outcome import outcome_in_words
from pages.common.display import show_text
from pages.common.downloads import download_button, download_csv, download_thresholds
from pages.common.navigation import open_page
from pages.common.opening import upload_box
from pages.common.widgets import choose_view

PAPER_FORMATS = {".csv": "CSV", ".md": "Markdown", ".tex": "LaTeX"}
LIBRARIES = {"NumPy": "numpy", "PyTorch": "torch"}
SHARE_OF_F1_TO_REQUIRE = 0.9  # The example command requires this share of the present macro-F1.

workspace = open_page()
state, data = workspace.state, workspace.state.data


def show_thresholds_download() -> None:
    show_text("For your service", "title")
    download_thresholds(workspace, "primary")
    estimates = outcome_in_words(state)
    show_text(f"{estimates} To continue later, open this file together with the data.", "aside")


def show_table_downloads() -> None:
    download_csv(
        lambda: workspace.evaluation().per_label, "labels", "labels", "Download the per-label table", "secondary"
    )
    on_test = workspace.test_decisions()
    show_text(f"A table for a paper, with 95% intervals, of {'the test file' if on_test else 'these rows'}")
    with st.container(horizontal=True, gap="xsmall"):
        for suffix, title in PAPER_FORMATS.items():
            make_text = partial(paper_table_text, on_test or state.decisions, suffix)
            download_button(title, make_text, f"table{suffix}", f"paper-{title}")
    if on_test is None and state.current_tuning.is_same_data:
        warning = "The thresholds were chosen on these rows, so the table is optimistic."
        show_text(f"{warning} Add a test file on the Data page.", "aside")


def paper_table_text(decisions: Decisions, suffix: str) -> str:
    slicing = Slicing.of(decisions.dataset, decisions.rule.by) if decisions.rule.by else None
    return WRITERS[suffix](paper_table(Evaluation(decisions, intervals=True, slicing=slicing)))


def show_report_download() -> None:
    with_examples = data.has_rows and st.checkbox("Put example rows in the report, with their texts")
    make_report = partial(report_page, state.study, state.current_tuning, with_examples, workspace.view.bands)
    download_button("Download the report", make_report, "report.html", "report")
    show_text("The report is one HTML file. It opens offline and prints well.", "aside")


def show_code() -> None:
    show_text("Apply the file without cutline", "title")
    library = choose_view("Library", LIBRARIES, "library") if data.has_negatives else "NumPy"
    st.code(snippet(workspace.thresholds(), LIBRARIES[library]), "python", wrap_lines=True)

    show_text("Apply and check it with cutline", "title")
    goals = state.goal_results
    least_f1 = SHARE_OF_F1_TO_REQUIRE * data.averages(state.decisions.counts)["macro"]["f1"]
    condition = "" if goals and goals.is_not_f1.any() else f' --require "macro-f1>={least_f1:.2f}"'
    suffix = "jsonl" if data.has_spans else "csv"
    st.code(
        f"cutline apply new-scores.{suffix} --thresholds thresholds.json --out decisions.{suffix}\n"
        f"cutline check new-labelled.{suffix} --thresholds thresholds.json{condition}",
        "bash",
    )


downloads_column, code_column = st.columns([1, 1.5], gap="large")
with downloads_column:
    if data.kind is not None:
        show_thresholds_download()
    show_text("For people", "title")
    show_table_downloads()
    show_report_download()
    upload_box("Load a thresholds file onto the sliders", "thresholds", workspace.open)
with code_column:
    if data.kind is not None:
        show_code()
