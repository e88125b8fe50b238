"""The Export page: downloads of the thresholds file, tables and report, and code that applies the rule."""

from functools import partial

import streamlit as st

from cutline.data.corrections import corrections_in_words, is_corrected
from cutline.data.decisions import Decisions
from cutline.data.slicing import Slicing
from cutline.diagnosis.evaluation import Evaluation, with_blanks_for_no_value
from cutline.errors import InputError
from cutline.render.evaluation import paper_table
from cutline.render.report import report_page
from cutline.render.table_files import WRITERS
from cutline.rule.snippets import LANGUAGES, reads_the_file
from cutline.sharing.sliders_page import obstacle_to_sliders, sliders_page
from cutline.workspace.outcome import outcome_in_words
from cutline.workspace.wording import as_a_sentence, error_sentence
from pages.common.corrections import show_correction_downloads
from pages.common.display import show_text
from pages.common.downloads import download_button, download_csv, download_thresholds
from pages.common.navigation import open_page
from pages.common.opening import upload_box
from pages.common.widgets import choose_view

PAPER_FORMATS = {".csv": "CSV", ".md": "Markdown", ".tex": "LaTeX"}
TALLEST_CODE = 24  # In lines. Longer code scrolls.
SHARE_OF_F1_TO_REQUIRE = 0.9  # The example command requires this share of the present macro-F1.

workspace = open_page()
state, data = workspace.state, workspace.state.data


def show_thresholds_download() -> None:
    show_text("Thresholds", "title")
    show_text("The file that your service loads. To continue later, open it here together with the data.")
    download_thresholds(workspace, "primary")
    show_text(outcome_in_words(state), "aside")


def show_table_downloads() -> None:
    show_text("Tables", "title")
    show_text("Each label's threshold, counts and metrics on these rows, as a CSV file for a spreadsheet.")
    download_csv(
        lambda: with_blanks_for_no_value(workspace.evaluation()),
        "labels",
        "labels",
        "Download the per-label table",
        "secondary",
    )
    on_test = workspace.test_decisions()
    show_text(f"For a paper: the metrics on {'the test file' if on_test else 'these rows'}, with 95% intervals.")
    with st.container(horizontal=True, gap="xsmall"):
        for suffix, title in PAPER_FORMATS.items():
            make_text = partial(paper_table_text, on_test or state.decisions, suffix)
            download_button(title, make_text, f"table{suffix}", f"paper-{title}")
    if on_test is None and state.current_tuning.is_same_rows:
        warning = "The thresholds were chosen on these rows, so the table is optimistic."
        show_text(f"{warning} Add a test file on the Data page.", "aside")


def show_corrections_section() -> None:
    show_text("Corrected labels", "title")
    show_text(f"The results here use your {corrections_in_words(data)}, which thresholds.json does not hold.")
    show_correction_downloads(workspace)


def paper_table_text(decisions: Decisions, suffix: str) -> str:
    slicing = Slicing.of(decisions.dataset, decisions.rule.by) if decisions.rule.by else None
    return WRITERS[suffix](paper_table(Evaluation(decisions, intervals=True, slicing=slicing)))


def show_report_download() -> None:
    show_text("Report", "title")
    show_text("The results, charts and findings in one HTML file. It opens offline and prints well.")
    with_examples = data.has_rows and st.checkbox("Include example rows, with their texts")
    make_report = partial(report_page, state.study, state.current_tuning, with_examples, workspace.view.bands)
    download_button("Download the report", make_report, "report.html", "report")
    if obstacle := obstacle_to_sliders(state):
        show_text(as_a_sentence(obstacle), "aside")
    else:
        show_text("Or a small HTML file in which a colleague moves these sliders, without Python, and saves a choice.")
        download_button("Download the sliders", partial(sliders_page, state, with_examples), "sliders.html", "sliders")


def show_code() -> None:
    languages = {language.title: name for name, language in LANGUAGES.items()}
    if data.has_spans:  # Their code is plain Python, whatever the library.
        languages = {"Python": "numpy", "SQL": "sql", "JavaScript": "javascript"}
    top_row = st.container(horizontal=True, vertical_alignment="center")
    with top_row:
        name = languages[choose_view("Language", languages, "language")]
    language, chosen = LANGUAGES[name], workspace.thresholds()
    try:
        code = chosen.code(name)
    except InputError as error:
        show_text(error_sentence(error), "aside")
        return
    with top_row:
        file = f"thresholds{language.suffix}"
        download_button(f"Download {file}", lambda: code, file, f"code-{name}")
    if reads_the_file(chosen.rule, name, None):
        show_text("This code reads thresholds.json, so download that too.", "aside")
    else:
        show_text("The thresholds are inside this code, so export it again whenever you change them.", "aside")
    st.code(code, language.syntax, wrap_lines=True, height=480 if code.count("\n") > TALLEST_CODE else "content")


def show_commands() -> None:
    goals = state.goal_results
    least_f1 = SHARE_OF_F1_TO_REQUIRE * data.averages(state.decisions.counts)["macro"]["f1"]
    condition = "" if goals and goals.is_not_f1.any() else f' --require "macro-f1>={least_f1:.2f}"'
    suffix = "jsonl" if data.has_spans else "csv"
    st.code(
        f"cutline apply new-scores.{suffix} --thresholds thresholds.json --out decisions.{suffix}\n"
        f"cutline check new-labelled.{suffix} --thresholds thresholds.json{condition}",
        "bash",
    )
    explanation = "The first command decides new rows. The second tests the thresholds on new rows that have truth."
    if condition:
        explanation += f" Its example bound is {SHARE_OF_F1_TO_REQUIRE:.0%} of the macro-F1 on these rows."
    show_text(explanation, "aside")


has_thresholds = data.kind is not None
sections = [show_thresholds_download] * has_thresholds + [show_report_download, show_table_downloads]
sections += [show_corrections_section] * is_corrected(data)
for column, show_section in zip(st.columns(len(sections), border=True), sections, strict=True):
    with column:
        show_section()
if has_thresholds:
    with st.expander("Code that applies the thresholds without cutline: Python, SQL or JavaScript"):
        show_code()
    with st.expander("Commands that apply and check thresholds.json"):
        show_commands()
upload_box("Load a thresholds file onto the sliders", "thresholds", workspace.open)
