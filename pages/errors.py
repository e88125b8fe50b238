"""The Errors page: the worst errors, the confusion matrices with the rows in each cell, and corrections of labels."""

from collections.abc import Callable, Iterator
from functools import partial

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
from pages.common.corrections import show_corrections
from pages.common.display import require_rows, show_text
from pages.common.navigation import open_page
from pages.common.near_threshold import NEAR_THE_THRESHOLD, in_the_slice_in_view, side_title
from pages.common.row_lists import RowList, show_row_list
from pages.common.tables import show_table
from pages.common.widgets import bound_widget, choose_option, choose_view, show_chart, show_label_slider

OUTCOMES = heatmaps.OUTCOME_NAMES | {
    "review-true": "In review, and positive",
    "review-false": "In review, and negative",
}
MOST_CONFIDENT, NEAREST = "Most confident first", "Nearest the threshold first"
WORST, LAST_MOVE, BY_KIND, CORRECTIONS = "Worst errors", "Changed by the last move", "Kinds of error", "Corrections"
LABELS_PER_CHART = 28
ENTITIES, TEXTS = ("entity", "entities"), ("text", "texts")
SPURIOUS_EXPLAINED = "Spurious means that there is no such entity. A wrong boundary is both missed and spurious."
KINDS_EXPLAINED = (
    "Wrong type: an entity was flagged as another type. Wrong boundary: the flagged words overlap the entity, but are "
    "not the same. Missed: nothing was flagged there. Spurious: there is no entity where one was flagged."
)

workspace = open_page()
data, decisions, view, choices = workspace.state.data, workspace.state.decisions, workspace.view, workspace.view.choices
one_label_view = "One label" if len(data.names) > 1 else "Right and wrong"
unit = ENTITIES if data.has_spans else ("row", "rows")


def show_worst_errors() -> None:
    if data.has_spans:
        hint = "The entities that the model is surest about come first. Those that it never proposed come last."
    else:
        hint = "The errors that the model is surest about come first. In those, the true label is often what is wrong."
    show_text(hint, "aside")
    heading = "Over all labels:" if len(data.names) > 1 else "In all:"
    errors = RowList(heading, partial(examples.worst_errors, decisions), None, ("error", "errors"), name="errors")
    show_row_list(workspace, errors)


def show_near_the_threshold() -> None:
    """List the rows on one side of the chosen label's threshold, which are the first to change when it moves."""
    sides = {side_title(workspace, is_flagged): is_flagged for is_flagged in (True, False)}
    side = choose_view("Side", sides, "side")

    def find(limit: int | None, among: Array | None) -> tuple[int, pd.DataFrame]:
        among = in_the_slice_in_view(workspace, among)
        return examples.near_the_threshold(decisions, view.label, sides[side], limit, among)

    heading = f"{'Flagged' if sides[side] else 'Not flagged'} as {quoted(data.names[view.label])}, the nearest first:"
    show_row_list(workspace, RowList(heading, find, view.label, unit, order=view.slice_index))


def show_confusion_matrix(tokens: bool = False) -> None:
    """Draw the confusion matrix of true against flagged labels. For spans, `tokens` counts tokens, not entities."""
    require_rows(workspace)
    matrix = decisions.confusion(tokens)
    worst = matrix.worst_pairs(1)
    true, flagged = choices.setdefault("cell", worst[0][:2] if worst else (0, len(data.names)))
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
        label = flagged if flagged < len(data.names) else true

        def find(limit: int | None, among: Array | None) -> tuple[int, pd.DataFrame]:
            found = rows if among is None else rows[among[rows]]
            return len(found), examples.cell_rows_frame(data, found, true, flagged, nearest, limit)

        if data.has_spans:
            unweighted = matrix if data.weights is None else decisions.unweighted.confusion(tokens)
            total = counted(int(unweighted.matrix[true, flagged]), *(("token", "tokens") if tokens else ENTITIES))
            show_row_list(workspace, RowList(heading_of_texts(title, total), find, label, TEXTS))
        else:
            show_row_list(workspace, RowList(f"{title}:", find, label, order=nearest))


def heading_of_texts(title: str, total: str) -> str:
    """Return the heading of the texts that hold `total` entities. A search lists only some, so it hides that number."""
    return f"{title}:" if choices.get("search", "").strip() else f"{title}: {total}, in"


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

        def find(limit: int | None, among: Array | None) -> tuple[int, pd.DataFrame]:
            found = np.unique(rows if among is None else rows[among[rows]])
            return len(found), examples.rows_frame(data, found[:limit])

        show_row_list(
            workspace, RowList(heading_of_texts(title, counted(len(rows), *ENTITIES)), find, view.label, TEXTS)
        )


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
        heading = f"{OUTCOMES[outcome]} for {quoted(data.names[view.label])}:"
        find = partial(examples.examples, decisions, view.label, outcome, nearest)
        show_row_list(workspace, RowList(heading, find, view.label, unit, order=nearest))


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
    heading = "Changed by the last move or tuning, over all labels:"
    find = partial(examples.changed, before.decisions, decisions)
    changes = ENTITIES if data.has_spans else ("decision", "decisions")
    show_row_list(workspace, RowList(heading, find, None, changes, order=before.sliders.cuts.tobytes()))


def ask_nearest_first() -> bool:
    return bool(choose_option("Order", (MOST_CONFIDENT, NEAREST), "order", width=240) == NEAREST)


views: dict[str, Callable[[], None]] = {WORST: show_worst_errors} if data.has_rows else {}
views[one_label_view] = lambda: show_two_by_twos(np.array([view.label]), [])
if len(data.names) > 1:
    views["All labels"] = show_all_labels
if data.has_spans:
    views["Confused entities"] = show_confusion_matrix
    views["Confused tokens"] = partial(show_confusion_matrix, tokens=True)
    views[BY_KIND] = show_span_errors_by_kind
elif len(data.names) > 1 and data.has_rows:
    views["Confusion matrix"] = show_confusion_matrix
if data.has_rows and data.kind is not None:
    views[NEAR_THE_THRESHOLD] = show_near_the_threshold
views[LAST_MOVE] = show_last_move
if data.has_score_matrix:
    views[CORRECTIONS] = partial(show_corrections, workspace)

if view.clicked_outcome:  # The user clicked a count on the first screen.
    choices.update({"errors-view": one_label_view, "outcome": view.clicked_outcome})
    view.clicked_outcome = None

with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
    chosen_view = choose_view("View", views, "errors-view")
    has_cells = chosen_view not in (WORST, BY_KIND, NEAR_THE_THRESHOLD, LAST_MOVE, CORRECTIONS)
    as_share = has_cells and choose_view("Cells show", ("Counts", "Percentages"), "errors-cells") == "Percentages"
    if isinstance(data, SpanDataset):
        bound_widget(st.toggle, FIELDS["overlap"], data.overlap, workspace.match_spans)
show_label_slider(workspace)
views[chosen_view]()
