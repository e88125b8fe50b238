"""Lists some rows of the data, as cards or as a table, with a search and a download."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import streamlit as st

from cutline.arrays import Array
from cutline.phrases import counted, quoted
from cutline.workspace import launch
from cutline.workspace.browser import linked_module
from cutline.workspace.card_list import cards_payload, listed_cards
from cutline.workspace.cards import entries_of
from cutline.workspace.row_texts import rows_with
from cutline.workspace.workspace import Workspace
from pages.common.display import show_text
from pages.common.downloads import download_csv
from pages.common.tables import MAX_LISTED_ROWS, show_data_rows
from pages.common.widgets import bound_widget, choose_view

# It takes a limit and a mask of the rows to look in, or None for either. It returns how many examples there are, and a
# frame of the first of them.
RowFinder = Callable[[int | None, Array | None], tuple[int, pd.DataFrame]]

CARDS, TABLE = "Cards", "Table"


@dataclass(frozen=True)
class RowList:
    """What to list.

    Attributes:
        heading: The words before the number of examples.
        label: The label that the rows are listed for, or None if each line of the frame names its own.
        unit: What one example is, in the singular and the plural.
        order: Whatever else decides the content of the list.
        name: The name of the download.
    """

    heading: str
    find: RowFinder
    label: int | None
    unit: tuple[str, str] = ("row", "rows")
    order: object = None
    name: str = "examples"


def show_row_list(workspace: Workspace, rows: RowList) -> None:
    """Draw the list under its heading. A page has at most one."""
    choices, data = workspace.view.choices, workspace.state.study.data
    with st.container(horizontal=True, vertical_alignment="center"):
        heading = st.container(gap=None)
        search = ""
        if data.columns or data.has_spans:
            box = {"placeholder": "Search texts and ids", "label_visibility": "collapsed", "width": 190}
            search = choices.get("search", "")
            bound_widget(st.text_input, "Search", search, lambda text: choices.update(search=text), **box)
        layout = choose_view("Show rows as", (CARDS, TABLE), "rows-as")
    among = workspace.cached("search", search, lambda: rows_with(data, search))
    total, frame = rows.find(MAX_LISTED_ROWS, among)
    found = "" if among is None else f" with {quoted(search.strip())}"
    cut_short = f". The first {MAX_LISTED_ROWS} are listed." if total > MAX_LISTED_ROWS else ""
    with heading:
        show_text(f"{rows.heading} {counted(total, *rows.unit)}{found}{cut_short}")

    def all_rows() -> pd.DataFrame:
        return rows.find(None, among)[1]

    if layout == TABLE:
        if total:
            show_data_rows(frame, rows.name, all_rows)
        return
    entries = entries_of(workspace.state.decisions, frame, rows.label)
    listed = listed_cards(workspace, (rows.heading, rows.order, search), entries)
    if not listed.entries:
        return
    cards = st.components.v2.component("cutline_cards", js=linked_module(Path(__file__).parent / "cards.js"))
    cards(key="cards", data=cards_payload(workspace, listed, launch.images))
    with st.container(horizontal=True, vertical_alignment="center"):
        if total:
            download_csv(all_rows, rows.name, f"table-{rows.name}", "Download as CSV")
        if listed.rows_corrected_since(workspace):
            hint = "The rows that you corrected stay in the list until then."
            forget = (workspace.view, "card_list", None)
            st.button("Update the list", help=hint, type="tertiary", on_click=setattr, args=forget)
