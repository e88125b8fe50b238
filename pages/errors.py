"""Confusion heatmaps, and the rows behind any cell."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from cutline.core import span_errors
from cutline.core.span_dataset import SpanDataset
from cutline.diagnosis import examples
from cutline.figures import heatmaps
from cutline.phrases import quoted
from pages.common.navigation import open_page
from pages.common.rows import show_rows
from pages.common.widgets import choose_label, choose_view, need_rows, say, show_chart, show_table

OUTCOMES = {"fp": "Wrongly flagged (FP)", "fn": "Missed (FN)", "tp": "Found (TP)", "tn": "Rightly passed (TN)"}
SQUARES = 28

workspace = open_page()
state = st.session_state


def is_nearest() -> bool:
    return (
        st.selectbox("Order", ("Most confident first", "Nearest the threshold first"), width=240)
        != "Most confident first"
    )


def pick_outcome(label: int, outcome: str) -> None:
    workspace.label, state["outcome"] = int(label), outcome


def each_label() -> None:
    data = workspace.data
    first = workspace.label // SQUARES * SQUARES
    labels = np.arange(first, min(first + SQUARES, len(data.names)))
    left, right = st.columns([1.1, 1], gap="medium")
    with left:
        show_chart(
            heatmaps.two_by_twos(data, data.ranking.counts(workspace.cuts), labels, as_share), "squares", pick_outcome
        )
        if len(labels) < len(data.names):
            say(
                f"Labels {first + 1} to {labels[-1] + 1} of {len(data.names):,}. Choose a label to see its neighbours.",
                "aside",
            )
    with right:
        with st.container(horizontal=True):
            label = choose_label(workspace)
            outcome = st.selectbox(
                "Rows",
                list(OUTCOMES)[: 3 + data.has_negatives],
                format_func=OUTCOMES.__getitem__,
                key="outcome",
                width=190,
            )
            nearest = is_nearest()
        need_rows(workspace)
        title = f"{OUTCOMES[outcome]} for {quoted(data.names[label])}"
        show_rows(workspace, title, lambda most: examples.examples(workspace.decisions, label, outcome, nearest, most))
        say("The most confident mistakes are often wrong labels.", "aside")


def label_against_label(tokens: bool = False) -> None:
    need_rows(workspace)
    data, key = workspace.data, f"cell-{workspace.board.key}"
    matrix = workspace.decisions.confusion(tokens)
    left, right = st.columns([1.6, 1] if len(data.names) > 12 else 2, gap="medium")
    with left:
        show_chart(
            heatmaps.label_against_label(matrix, as_share), "confusion", lambda *cell: state.__setitem__(key, cell)
        )
        if data.task == "multilabel":
            say(
                "Hits lie on the diagonal. Each missed label (or, with none, each true one) is paired with each "
                "wrong flag.",
                "aside",
            )
        if len(data.names) > heatmaps.MOST_LABELS:
            show_table(matrix.pairs_frame(200), "most confused pairs")
    with right:
        worst = matrix.worst_pairs(1)
        true, flagged = map(int, state.get(key) or (worst[0][:2] if worst else (0, len(data.names))))
        _, down, across = matrix.labels()
        nearest = not isinstance(data, SpanDataset) and is_nearest()
        rows = workspace.decisions.rows_in_cell(true, flagged, tokens)
        title = f"Rows with true {quoted(down[true])} and flagged {quoted(across[flagged])}"
        show_rows(
            workspace,
            title,
            lambda most: (len(rows), examples.cell_rows_frame(data, rows, true, flagged, nearest, most)),
        )


def by_kind() -> None:
    spans = workspace.data
    assert isinstance(spans, SpanDataset)
    judged = spans.judged(workspace.decisions.row_cuts())
    left, right = st.columns(2, gap="medium")
    with left:
        table = pd.DataFrame(judged.by_kind(), columns=span_errors.KINDS)
        table.insert(0, "type", spans.names)
        show_table(table, "errors by kind")
    with right:
        with st.container(horizontal=True):
            label = choose_label(workspace)
            kind = st.selectbox("Kind", span_errors.KINDS, 1, width=190)
        rows = np.unique(judged.row[(judged.label == label) & (judged.kind == span_errors.KINDS.index(kind))])
        show_rows(workspace, "Rows", lambda most: (len(rows), examples.rows_frame(spans, rows[:most])))


def last_move() -> None:
    need_rows(workspace)
    if not workspace.undo:
        say("Move a threshold, and the rows whose decision changed are listed here.", "note")
        return
    before, after = workspace.undo[-1].on(workspace.data), workspace.decisions
    show_rows(
        workspace,
        "Decisions that the last move changed",
        lambda most: examples.changed(before, after, most),
    )


def match_spans() -> None:
    study, overlap = workspace.study, state["matching"] == "Overlap"
    data, test = (one.matched(overlap) if isinstance(one, SpanDataset) else one for one in (study.data, study.test))
    assert data is not None
    workspace.restudy(replace(study, data=data, test=test))
    workspace.options = replace(workspace.options, overlap=overlap)


views: dict[str, Any] = {"Label against label": label_against_label, "Each label's 2x2": each_label}
if isinstance(workspace.data, SpanDataset):
    views = {
        "Entities": label_against_label,
        "Tokens": lambda: label_against_label(True),
        "By kind": by_kind,
        "Each label's 2x2": each_label,
    }
elif len(workspace.data.names) == 1 or not workspace.data.has_rows:
    views = dict(reversed(views.items())) if len(workspace.data.names) > 1 else {"Each label's 2x2": each_label}
views["Changed by the last move"] = last_move
if "wanted rows" in state:
    state["errors-view"], state["outcome"] = "Each label's 2x2", state.pop("wanted rows")

with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
    view = choose_view("View", views, "errors-view")
    as_share = choose_view("Cells show", ("Counts", "Row shares"), "errors-cells") == "Row shares"
    if isinstance(workspace.data, SpanDataset):
        state["matching"] = "Overlap" if workspace.data.overlap else "Exact match"
        st.segmented_control(
            "Matching",
            ("Exact match", "Overlap"),
            key="matching",
            required=True,
            on_change=match_spans,
            label_visibility="collapsed",
        )
    say("Click a cell to see its rows.", "aside")
views[view]()
