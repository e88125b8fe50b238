"""The rows on either side of the chosen label's threshold. They show what moving it would cost."""

from html import escape

import streamlit as st

from cutline.arrays import Array
from cutline.diagnosis.examples import near_the_threshold
from cutline.phrases import quoted, rough_text
from cutline.workspace import launch
from cutline.workspace.cards import cards_of, entries_of
from cutline.workspace.workspace import Workspace

NEAR_THE_THRESHOLD = "Near the threshold"
ROWS_ON_EACH_SIDE = 3
LONGEST_TEXT = 400  # characters. The Errors page has the whole text.
# What a decision is, by whether the row is flagged and whether the label applies to it.
VERDICTS = {True: {"yes": "right", "no": "wrong"}, False: {"yes": "missed", "no": "right"}}


def side_title(workspace: Workspace, is_flagged: bool) -> str:
    is_above = is_flagged != workspace.state.data.spec.lower_is_positive
    return f"Just {'above' if is_above else 'below'}, and {'flagged' if is_flagged else 'not flagged'}"


def in_the_slice_in_view(workspace: Workspace, among: Array | None = None) -> Array | None:
    """Narrow a mask of rows, or None for all rows, to those that the slider in view decides."""
    slices, index = workspace.state.decisions.slice_of_row, workspace.view.slice_index
    if slices is None or not index:
        return among
    in_slice: Array = slices == index
    return in_slice if among is None else among & in_slice


def show_nearest_rows(workspace: Workspace) -> None:
    """Draw a few rows on each side, with the lower scores on the left as on the slider."""
    name = quoted(workspace.state.data.names[workspace.view.label])
    is_flagged_below = workspace.state.data.spec.lower_is_positive
    sides = _side_html(workspace, is_flagged_below) + _side_html(workspace, not is_flagged_below)
    st.html(f'<div class="cutline-near"><p>The rows nearest to the threshold of {escape(name)}</p>{sides}</div>')


def _side_html(workspace: Workspace, is_flagged: bool) -> str:
    decisions, label = workspace.state.decisions, workspace.view.label
    _, frame = near_the_threshold(decisions, label, is_flagged, ROWS_ON_EACH_SIDE, in_the_slice_in_view(workspace))
    items = []
    for position, card in enumerate(cards_of(decisions, entries_of(decisions, frame, label), launch.images)):
        line = frame.iloc[position]
        if decisions.dataset.has_spans:
            text = line["span"]
        elif card.texts:
            text = card.texts[0][1]
        else:
            text = dict(card.facts).get(decisions.dataset.id_column or "", f"row {card.row}")
        verdict = VERDICTS[is_flagged].get(line["applies"], "unknown")
        image = f'<img src="{card.image}" alt="">' if card.image else ""
        shown = escape(text[:LONGEST_TEXT])
        items.append(
            f'<li title="{shown}" data-verdict="{verdict}">{image}<span dir="auto">{shown}</span>'
            f"<small>{rough_text(line['score'])}, {verdict}</small></li>"
        )
    heading = f'<span class="cutline-aside">{side_title(workspace, is_flagged)}</span>'
    return f"<div>{heading}<ul>{''.join(items) or '<li>There are none.</li>'}</ul></div>"
