"""The Errors page: confusion matrices as heatmaps, and a list of the rows in the cell that the user clicks."""

from collections.abc import Callable
from html import escape

import numpy as np
import pandas as pd
import streamlit as st

from cutline.data import span_matching
from cutline.data.spans import SpanDataset
from cutline.diagnosis import examples
from cutline.phrases import quoted
from cutline.render.charts import heatmaps
from cutline.workspace.wording import FIELDS
from pages.common.display import require_rows, show_text
from pages.common.downloads import download_csv
from pages.common.navigation import open_page
from pages.common.tables import MAX_LISTED_ROWS, show_data_rows, show_table
from pages.common.widgets import bound_widget, choose_option, choose_view, show_chart, show_label_slider

OUTCOMES = {
    "fp": "Wrongly flagged (FP)",
    "fn": "Missed (FN)",
    "tp": "Found (TP)",
    "tn": "Rightly not flagged (TN)",
    "review-true": "In review, and true",
    "review-false": "In review, and false",
}
MOST_CONFIDENT, NEAREST = "Most confident first", "Nearest the threshold first"
EACH_LABEL = "Each label's 2x2"
LABELS_PER_CHART = 28
MAX_SENTENCES = 25

workspace = open_page()
data, decisions, view, choices = workspace.state.data, workspace.state.decisions, workspace.view, workspace.view.choices


def show_label_against_label(tokens: bool = False) -> None:
    """Draw the confusion matrix of true against flagged labels. For spans, `tokens` counts tokens, not entities."""
    require_rows(workspace)
    matrix = decisions.confusion(tokens)
    worst = matrix.worst_pairs(1)
    true, flagged = choices.get("cell") or (worst[0][:2] if worst else (0, len(data.names)))
    left, right = st.columns([1.6, 1] if len(data.names) > 12 else 2, gap="medium")
    with left:
        show_chart(heatmaps.label_against_label(matrix, as_share, (true, flagged)), "confusion", choose_cell)
        if data.has_label_sets:
            hint = "Each wrong flag is paired with each label that its row missed, or else with each true label."
            show_text(f"Correct flags are on the diagonal. {hint}", "aside")
        if len(data.names) > heatmaps.MOST_LABELS:
            show_table(matrix.pairs_frame(200), "most confused pairs")
    with right:
        _, true_names, flagged_names = matrix.labels()
        nearest = not data.has_spans and ask_nearest_first()
        rows = decisions.rows_in_cell(true, flagged, tokens)
        show_rows(
            f"Rows with true {quoted(true_names[true])} and flagged {quoted(flagged_names[flagged])}",
            lambda limit: (len(rows), examples.cell_rows_frame(data, rows, true, flagged, nearest, limit)),
        )


def choose_cell(true: int, flagged: int) -> None:
    """Remember the clicked cell, and choose its flagged label, or its true label if nothing was flagged."""
    choices["cell"] = true, flagged = int(true), int(flagged)
    if labels := [label for label in (flagged, true) if label < len(data.names)]:
        workspace.choose(labels[0])


def show_span_errors_by_kind() -> None:
    assert isinstance(data, SpanDataset)
    judged = data.judged(decisions.row_cuts())
    left, right = st.columns(2, gap="medium")
    with left:
        table = pd.DataFrame(judged.by_kind(), columns=span_matching.KINDS)
        table.insert(0, "type", data.names)
        show_table(table, "errors by kind")
    with right:
        correct, *errors = span_matching.KINDS
        kind = choose_option("Kind", [*errors, correct], "kind", width=190)
        rows = np.unique(judged.row[(judged.label == view.label) & (judged.kind == span_matching.KINDS.index(kind))])
        show_rows("Rows", lambda limit: (len(rows), examples.rows_frame(data, rows[:limit])))


def show_each_label() -> None:
    """Draw each label's 2x2 confusion matrix, and list the rows in the chosen cell."""
    first = view.label // LABELS_PER_CHART * LABELS_PER_CHART
    labels = np.arange(first, min(first + LABELS_PER_CHART, len(data.names)))
    outcomes = [
        outcome
        for outcome in OUTCOMES
        if (outcome != "tn" or data.has_negatives) and ("review" not in outcome or decisions.rule.has_review)
    ]
    left, right = st.columns([1.1, 1], gap="medium")
    with right, st.container(horizontal=True):
        outcome = choose_option("Rows", outcomes, "outcome", format_func=OUTCOMES.get, width=220)
        nearest = ask_nearest_first()
    with left:
        chart = heatmaps.two_by_twos(data, decisions.counts, labels, as_share, marked=(view.label, outcome))
        show_chart(chart, "squares", choose_outcome)
        if len(labels) < len(data.names):
            shown = f"Showing labels {first + 1} to {labels[-1] + 1} of {len(data.names):,}."
            show_text(f"{shown} Choose another label to see those around it.", "aside")
    with right:
        require_rows(workspace)
        title = f"{OUTCOMES[outcome]} for {quoted(data.names[view.label])}"
        show_rows(title, lambda limit: examples.examples(decisions, view.label, outcome, nearest, limit))
        show_text("In the most confident mistakes, it is often the truth that is wrong.", "aside")


def choose_outcome(label: int, outcome: str) -> None:
    workspace.choose(int(label))
    choices["outcome"] = outcome


def show_last_move() -> None:
    """List the decisions that changed when a threshold was last moved."""
    require_rows(workspace)
    if (before := workspace.history.before_the_last_move()) is None:
        show_text("After you move a threshold, the rows whose decision changed are listed here.", "note")
        return
    show_rows(
        "Decisions that the last move changed", lambda limit: examples.changed(before.decisions, decisions, limit)
    )


def ask_nearest_first() -> bool:
    return bool(choose_option("Order", (MOST_CONFIDENT, NEAREST), "order", width=240) == NEAREST)


def show_rows(title: str, find_rows: Callable[[int | None], tuple[int, pd.DataFrame]]) -> None:
    """List example rows. `find_rows(limit)` returns how many there are, and a frame of at most `limit` of them."""
    total, frame = find_rows(MAX_LISTED_ROWS)
    limit = MAX_SENTENCES if data.has_spans else MAX_LISTED_ROWS
    show_text(f"{title}: {total:,}" + (f", of which the first {limit} are shown" if total > limit else ""))
    if total and isinstance(data, SpanDataset):
        download_csv(lambda: find_rows(None)[1], "examples", "examples", "Download as CSV")
        with st.container(height=560, border=False):
            st.html("".join(sentence_html(data, row - 1) for row in dict.fromkeys(frame["row"][:limit])))
    elif total:
        show_data_rows(frame, "examples", lambda: find_rows(None)[1])


def sentence_html(spans: SpanDataset, row: int) -> str:
    """Return a row's text twice: with its true spans marked, and with its predicted spans marked."""

    def piece_html(text: str, label: str) -> str:
        short = text if len(text) < 300 else f"{text[:120]} … {text[-120:]}"
        return f"<mark>{escape(short)}<small>{escape(label)}</small></mark>" if label else escape(short)

    true, flagged = (
        "".join(piece_html(*piece) for piece in line) for line in spans.marked_row(decisions.row_cuts(), row)
    )
    return (
        f'<div class="cutline-row"><span class="cutline-aside">row {row + 1}, true</span><span>{true}</span>'
        f'<span class="cutline-aside">predicted</span><span>{flagged}</span></div>'
    )


views: dict[str, Callable[[], None]] = {}
if data.has_spans:
    views["Entities"] = show_label_against_label
    views["Tokens"] = lambda: show_label_against_label(tokens=True)
    views["By kind"] = show_span_errors_by_kind
elif len(data.names) > 1 and data.has_rows:
    views["Label against label"] = show_label_against_label
views |= {EACH_LABEL: show_each_label, "Changed by the last move": show_last_move}

if view.clicked_outcome:  # The user clicked a count on the first screen.
    choices.update({"errors-view": EACH_LABEL, "outcome": view.clicked_outcome})
    view.clicked_outcome = None

with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
    chosen_view = choose_view("View", views, "errors-view")
    as_share = choose_view("Cells show", ("Counts", "Row shares"), "errors-cells") == "Row shares"
    if isinstance(data, SpanDataset):
        bound_widget(st.toggle, FIELDS["overlap"], data.overlap, workspace.match_spans)
    all_slices = " The cells count the rows of all slices." if view.slice_index else ""
    show_text(f"Click a cell to see its rows.{all_slices}", "aside")
show_label_slider(workspace)
views[chosen_view]()
