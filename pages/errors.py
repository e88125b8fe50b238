"""The Errors page: confusion matrices as heatmaps, and a list of the rows in the cell that the user clicks."""

from collections.abc import Callable, Iterator
from functools import partial
from html import escape

import numpy as np
import pandas as pd
import streamlit as st

from cutline.arrays import Array
from cutline.data import span_matching
from cutline.data.spans import SpanDataset
from cutline.diagnosis import examples
from cutline.phrases import counted, quoted
from cutline.render.charts import heatmaps
from cutline.workspace.wording import FIELDS
from pages.common.display import require_rows, show_text
from pages.common.downloads import download_csv
from pages.common.navigation import open_page
from pages.common.tables import MAX_LISTED_ROWS, show_data_rows, show_table
from pages.common.widgets import bound_widget, choose_option, choose_view, show_chart, show_label_slider

# Given a limit or None, returns how many examples there are, and a frame of at most that many of them.
RowFinder = Callable[[int | None], tuple[int, pd.DataFrame]]

OUTCOMES = heatmaps.OUTCOME_NAMES | {
    "review-true": "In review, and positive",
    "review-false": "In review, and negative",
}
MOST_CONFIDENT, NEAREST = "Most confident first", "Nearest the threshold first"
LAST_MOVE, BY_KIND = "Changed by the last move", "Kinds of error"
LABELS_PER_CHART = 28
MAX_TEXTS = 25
SPURIOUS_EXPLAINED = "Spurious means that there is no such entity. A wrong boundary is both missed and spurious."
KINDS_EXPLAINED = (
    "Wrong type: an entity was flagged as another type. Wrong boundary: the flagged words overlap the entity, but are "
    "not the same. Missed: nothing was flagged there. Spurious: there is no entity where one was flagged."
)

workspace = open_page()
data, decisions, view, choices = workspace.state.data, workspace.state.decisions, workspace.view, workspace.view.choices
one_label_view = "One label" if len(data.names) > 1 else "Right and wrong"


def show_confusion_matrix(tokens: bool = False) -> None:
    """Draw the confusion matrix of true against flagged labels. For spans, `tokens` counts tokens, not entities."""
    require_rows(workspace)
    matrix = decisions.confusion(tokens)
    worst = matrix.worst_pairs(1)
    true, flagged = choices.get("cell") or (worst[0][:2] if worst else (0, len(data.names)))
    left, right = st.columns([1.6, 1] if len(data.names) > 12 else 2, gap="medium")
    with left:
        show_hints(*confusion_hints(tokens))
        show_chart(heatmaps.label_against_label(matrix, as_share, (true, flagged)), "confusion", choose_cell)
        if len(data.names) > heatmaps.MOST_LABELS:
            with st.expander("The commonest confusions among all labels"):
                show_table(matrix.pairs_frame(200), "most confused pairs")
    with right:
        nearest = not data.has_spans and ask_nearest_first()
        rows, title = decisions.rows_in_cell(true, flagged, tokens), cell_title(true, flagged)
        make_frame = partial(examples.cell_rows_frame, data, rows, true, flagged, nearest)
        if data.has_spans:
            unweighted = matrix if data.weights is None else decisions.unweighted.confusion(tokens)
            show_texts(title, int(unweighted.matrix[true, flagged]), rows, lambda: make_frame(None), tokens)
        else:
            show_rows(title, lambda limit: (len(rows), make_frame(limit)))


def confusion_hints(tokens: bool) -> Iterator[str]:
    yield "Cells off the diagonal are mistakes."
    if data.has_label_sets:
        yield "A row with several labels can count in several cells."
        yield "The last column also counts a missed label whose row has only correct flags."
    if data.has_spans:
        yield "O means outside any entity." if tokens else SPURIOUS_EXPLAINED
    if as_share:
        yield "Each cell is a share of its whole line."


def cell_title(true: int, flagged: int) -> str:
    """Describe a cell of the confusion matrix. An index that is past the last label means no label."""
    if true == flagged < len(data.names):
        return f"Rightly flagged as {quoted(data.names[true])}"
    no_truth = "No such entity" if data.has_spans else "No true label"
    truth = f"Truly {quoted(data.names[true])}" if true < len(data.names) else no_truth
    if flagged < len(data.names):
        return f"{truth}, wrongly flagged as {quoted(data.names[flagged])}"
    return f"{truth}, and nothing flagged" if true == flagged else f"{truth}, but missed"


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
        show_text(f"The table counts entities. {KINDS_EXPLAINED}", "aside")
        table = pd.DataFrame(judged.by_kind(), columns=span_matching.KINDS)
        table.insert(0, "type", data.names)
        show_table(table, "errors by kind")
    with right:
        correct, *errors = span_matching.KINDS
        kind = choose_option("List", [*errors, correct], "kind", format_func=str.capitalize, width=190)
        rows = judged.row[(judged.label == view.label) & (judged.kind == span_matching.KINDS.index(kind))]
        title = f"{kind.capitalize()}, for {quoted(data.names[view.label])}"
        show_texts(title, len(rows), rows, lambda: examples.rows_frame(data, np.unique(rows)))


def show_all_labels() -> None:
    first = view.label // LABELS_PER_CHART * LABELS_PER_CHART
    labels = np.arange(first, min(first + LABELS_PER_CHART, len(data.names)))
    hints = [f"Key: {' · '.join(OUTCOMES[outcome] for outcome in cell_outcomes())}."]
    if len(labels) < len(data.names):
        hints.append(f"Showing labels {first + 1} to {labels[-1] + 1} of {len(data.names):,}.")
        hints.append("Choose another label to see those around it.")
    show_two_by_twos(labels, hints)


def cell_outcomes() -> list[str]:
    return [outcome for outcome in heatmaps.OUTCOME_NAMES if outcome != "tn" or data.has_negatives]


def show_two_by_twos(labels: Array, hints: list[str]) -> None:
    """Draw the 2x2 confusion matrix of each of `labels`, and list the rows in the chosen cell."""
    outcomes = cell_outcomes()
    if decisions.rule.has_review:
        outcomes += ["review-true", "review-false"]
        hints = [*hints, "The cells count rows in review as not flagged, and the list has them separately."]
    if data.has_spans:
        hints = [*hints, "An entity with the wrong type or boundary is both missed and wrongly flagged."]
    if as_share:
        second_line = "negatives" if data.has_negatives else "flags"
        hints = [*hints, f"The top line is a share of the positives, and the bottom line of the {second_line}."]
    left, right = st.columns([1.1, 1] if len(labels) > 1 else [1, 1.4], gap="medium")
    with right, st.container(horizontal=True):
        outcome = choose_option("List", outcomes, "outcome", format_func=OUTCOMES.get, width=220)
        nearest = ask_nearest_first()
    with left:
        show_hints(*hints)
        chart = heatmaps.two_by_twos(data, decisions.counts, labels, as_share, marked=(view.label, outcome))
        show_chart(chart, "squares", choose_outcome)
    with right:
        require_rows(workspace)
        title = f"{OUTCOMES[outcome]} for {quoted(data.names[view.label])}"
        show_decisions(title, lambda limit: examples.examples(decisions, view.label, outcome, nearest, limit))
        if outcome in ("fp", "fn"):
            show_text("In the most confident mistakes, it is often the truth that is wrong.", "aside")


def choose_outcome(label: int, outcome: str) -> None:
    workspace.choose(int(label))
    choices["outcome"] = outcome


def show_hints(*hints: str) -> None:
    """Say how to read a heatmap. `hints` are added to what is true of every heatmap."""
    sentences = ["Click a cell to list what it counts.", *hints]
    if data.weights is not None or data.negative_factors is not None:
        sentences.append("The cells are weighted, and the list counts the file's own rows.")
    if view.slice_index:
        sentences.append("The cells count the rows of all slices.")
    show_text(" ".join(sentences), "aside")


def show_last_move() -> None:
    """List the decisions that changed when a threshold was last moved."""
    require_rows(workspace)
    if (before := workspace.history.before_the_last_move()) is None:
        show_text("After you move a threshold, the rows whose decision changed are listed here.", "note")
        return
    show_decisions(
        "Changed by the last move or tuning, over all labels",
        partial(examples.changed, before.decisions, decisions),
        unit="decision",
    )


def ask_nearest_first() -> bool:
    return bool(choose_option("Order", (MOST_CONFIDENT, NEAREST), "order", width=240) == NEAREST)


def show_decisions(title: str, find_rows: RowFinder, unit: str = "row") -> None:
    """List some decisions: as a table of rows, or for spans as the texts that hold them."""
    if not data.has_spans:
        show_rows(title, find_rows, unit)
        return
    total, frame = find_rows(MAX_LISTED_ROWS)
    rows = frame["row"].to_numpy() - 1 if total else np.zeros(0, int)
    show_texts(title, total, rows, lambda: find_rows(None)[1], is_cut_short=total > len(rows))


def show_rows(title: str, find_rows: RowFinder, unit: str = "row") -> None:
    """Draw a table of example rows. `unit` is the noun for one of its lines."""
    total, frame = find_rows(MAX_LISTED_ROWS)
    cut_short = f". The first {MAX_LISTED_ROWS} are listed." if total > MAX_LISTED_ROWS else ""
    show_text(f"{title}: {counted(total, unit)}{cut_short}")
    if total:
        show_data_rows(frame, "examples", lambda: find_rows(None)[1])


def show_texts(
    title: str,
    total: int,
    rows: Array,
    make_csv: Callable[[], pd.DataFrame],
    tokens: bool = False,
    is_cut_short: bool = False,
) -> None:
    """Say that there are `total` entities or `tokens`, and list the texts that hold them.

    `rows` has the indices of those texts, perhaps with repeats. `is_cut_short` says that it has only the first of them.
    """
    assert isinstance(data, SpanDataset)
    show_text(f"{title}: {counted(total, 'token') if tokens else counted(total, 'entity', 'entities')}")
    if not total:
        return
    texts = list(dict.fromkeys(rows.tolist()))
    first = "first " if is_cut_short or len(texts) > MAX_TEXTS else ""
    listed = first + counted(len(texts[:MAX_TEXTS]), "text")
    scores = "" if data.kind is None else " The number beside a flagged entity is its score."
    show_text(f"The list has the {listed} where they occur, with all other entities marked too.{scores}", "aside")
    with st.container(height=520, border=False):
        st.html("".join(sentence_html(data, row) for row in texts[:MAX_TEXTS]))
    download_csv(make_csv, "examples", "examples", "Download as CSV")


def sentence_html(spans: SpanDataset, row: int) -> str:
    """Return a row's text twice: with its true spans marked, and with its flagged spans marked."""

    def piece_html(text: str, label: str) -> str:
        short = text if len(text) < 300 else f"{text[:120]} … {text[-120:]}"
        return f"<mark>{escape(short)}<small>{escape(label)}</small></mark>" if label else escape(short)

    true, flagged = (
        "".join(piece_html(*piece) for piece in line) for line in spans.marked_row(decisions.row_cuts(), row)
    )
    return (
        f'<div class="cutline-row"><span class="cutline-aside">row {row + 1}, true</span><span>{true}</span>'
        f'<span class="cutline-aside">flagged</span><span>{flagged}</span></div>'
    )


views: dict[str, Callable[[], None]] = {one_label_view: lambda: show_two_by_twos(np.array([view.label]), [])}
if len(data.names) > 1:
    views["All labels"] = show_all_labels
if data.has_spans:
    views["Confused entities"] = show_confusion_matrix
    views["Confused tokens"] = partial(show_confusion_matrix, tokens=True)
    views[BY_KIND] = show_span_errors_by_kind
elif len(data.names) > 1 and data.has_rows:
    views["Confusion matrix"] = show_confusion_matrix
views[LAST_MOVE] = show_last_move

if view.clicked_outcome:  # The user clicked a count on the first screen.
    choices.update({"errors-view": one_label_view, "outcome": view.clicked_outcome})
    view.clicked_outcome = None

with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
    chosen_view = choose_view("View", views, "errors-view")
    has_cells = chosen_view not in (BY_KIND, LAST_MOVE)
    as_share = has_cells and choose_view("Cells show", ("Counts", "Percentages"), "errors-cells") == "Percentages"
    if isinstance(data, SpanDataset):
        bound_widget(st.toggle, FIELDS["overlap"], data.overlap, workspace.match_spans)
show_label_slider(workspace)
views[chosen_view]()
