"""Confusion heatmaps, and the rows behind any cell."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import streamlit as st

from cutline.data import span_matching
from cutline.data.spans import SpanDataset
from cutline.diagnosis import examples
from cutline.phrases import quoted
from cutline.render.charts import heatmaps
from pages.common.navigation import open_page
from pages.common.rows import show_rows
from pages.common.widgets import bound, choose_view, label_with_slider, need_rows, pick, say, show_chart, show_table

OUTCOMES = {
    "fp": "Wrongly flagged (FP)",
    "fn": "Missed (FN)",
    "tp": "Found (TP)",
    "tn": "Rightly passed (TN)",
    "review-true": "In review, and true",
    "review-false": "In review, and false",
}
ORDERS = ("Most confident first", "Nearest the threshold first")
EACH_LABEL = "Each label's 2x2"
SQUARES = 28

workspace = open_page()
data, decisions, view, choices = workspace.state.data, workspace.state.decisions, workspace.view, workspace.view.choices


def is_nearest() -> bool:
    return bool(pick("Order", ORDERS, "order", width=240) != ORDERS[0])


def pick_outcome(label: int, outcome: str) -> None:
    workspace.choose(int(label))
    choices["outcome"] = outcome


def pick_cell(true: int, flagged: int) -> None:
    """The slider follows to the label whose threshold makes this cell."""
    choices["cell"] = true, flagged = int(true), int(flagged)
    if labels := [label for label in (flagged, true) if label < len(data.names)]:
        workspace.choose(labels[0])


def each_label() -> None:
    first = view.label // SQUARES * SQUARES
    labels = np.arange(first, min(first + SQUARES, len(data.names)))
    offered = [
        one
        for one in OUTCOMES
        if (one != "tn" or data.has_negatives) and ("review" not in one or decisions.rule.has_review)
    ]
    left, right = st.columns([1.1, 1], gap="medium")
    with right, st.container(horizontal=True):
        outcome, nearest = pick("Rows", offered, "outcome", format_func=OUTCOMES.get, width=220), is_nearest()
    with left:
        chart = heatmaps.two_by_twos(data, decisions.counts, labels, as_share, marked=(view.label, outcome))
        show_chart(chart, "squares", pick_outcome)
        if len(labels) < len(data.names):
            say(
                f"Labels {first + 1} to {labels[-1] + 1} of {len(data.names):,}. Choose a label to see its neighbours.",
                "aside",
            )
    with right:
        need_rows(workspace)
        title = f"{OUTCOMES[outcome]} for {quoted(data.names[view.label])}"
        show_rows(workspace, title, lambda most: examples.examples(decisions, view.label, outcome, nearest, most))
        say("The most confident mistakes are often wrong labels.", "aside")


def label_against_label(tokens: bool = False) -> None:
    need_rows(workspace)
    matrix = decisions.confusion(tokens)
    worst = matrix.worst_pairs(1)
    true, flagged = choices.get("cell") or (worst[0][:2] if worst else (0, len(data.names)))
    left, right = st.columns([1.6, 1] if len(data.names) > 12 else 2, gap="medium")
    with left:
        show_chart(heatmaps.label_against_label(matrix, as_share, (true, flagged)), "confusion", pick_cell)
        if data.task == "multilabel":
            say(
                "Hits lie on the diagonal. Each wrong flag is paired with each missed (or else each true) label.",
                "aside",
            )
        if len(data.names) > heatmaps.MOST_LABELS:
            show_table(matrix.pairs_frame(200), "most confused pairs")
    with right:
        _, down, across = matrix.labels()
        nearest = not isinstance(data, SpanDataset) and is_nearest()
        rows = decisions.rows_in_cell(true, flagged, tokens)
        title = f"Rows with true {quoted(down[true])} and flagged {quoted(across[flagged])}"
        show_rows(
            workspace,
            title,
            lambda most: (len(rows), examples.cell_rows_frame(data, rows, true, flagged, nearest, most)),
        )


def by_kind() -> None:
    assert isinstance(data, SpanDataset)
    judged = data.judged(decisions.row_cuts())
    left, right = st.columns(2, gap="medium")
    with left:
        table = pd.DataFrame(judged.by_kind(), columns=span_matching.KINDS)
        table.insert(0, "type", data.names)
        show_table(table, "errors by kind")
    with right:
        right_kind, *wrong_kinds = span_matching.KINDS
        kind = pick("Kind", [*wrong_kinds, right_kind], "kind", width=190)
        rows = np.unique(judged.row[(judged.label == view.label) & (judged.kind == span_matching.KINDS.index(kind))])
        show_rows(workspace, "Rows", lambda most: (len(rows), examples.rows_frame(data, rows[:most])))


def last_move() -> None:
    need_rows(workspace)
    if (before := workspace.history.before_the_last_move()) is None:
        say("Move a threshold, and the rows whose decision changed are listed here.", "note")
        return
    show_rows(
        workspace,
        "Decisions that the last move changed",
        lambda most: examples.changed(before.decisions, decisions, most),
    )


def views_of_this_data() -> dict[str, Callable[[], None]]:
    if isinstance(data, SpanDataset):
        tokens = {"Tokens": lambda: label_against_label(tokens=True)}
        return {"Entities": label_against_label, **tokens, "By kind": by_kind, EACH_LABEL: each_label}
    has_pairs = len(data.names) > 1 and data.has_rows
    return {**({"Label against label": label_against_label} if has_pairs else {}), EACH_LABEL: each_label}


if view.clicked_outcome:
    choices["errors-view"], choices["outcome"], view.clicked_outcome = EACH_LABEL, view.clicked_outcome, None
views = views_of_this_data() | {"Changed by the last move": last_move}
with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
    chosen = choose_view("View", views, "errors-view")
    as_share = choose_view("Cells show", ("Counts", "Row shares"), "errors-cells") == "Row shares"
    if isinstance(data, SpanDataset):
        bound(st.toggle, "Match spans by overlap", data.overlap, workspace.match_spans)
    say("Click a cell to see its rows." + " Cells count the rows of every slice." * bool(view.slice_index), "aside")
label_with_slider(workspace)
views[chosen]()
