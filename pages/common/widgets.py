"""Small shared pieces. Streamlit renders labels and alerts as Markdown, so a user's text goes through `say`."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from html import escape
from typing import Any

import streamlit as st

from cutline.core import progress
from cutline.core.finding import Finding
from cutline.errors import InputError
from cutline.figures.style import Chart
from cutline.phrases import heading
from cutline.writing import csv_text
from pages.common.workspace import Workspace

MOST_ROWS = 500
TERMS = {
    "precision": "The share of flags that are right",
    "recall": "The share of true cases that are found",
    "f1": "The harmonic mean of precision and recall",
    "accuracy": "The share of decisions that are right. For a rare label, always saying no scores well.",
    "roc_auc": "The chance that a positive scores above a negative, whatever the threshold",
    "average_precision": "Average precision: the area under the precision-recall curve",
    "cross_entropy": "The mean of -log of the probability given to the truth. Lower is better.",
    "brier": "The mean squared error of the probabilities. Lower is better.",
}


def say(text: str, tone: str = "plain") -> None:
    """`tone` is a class in page.css: plain, title, aside, note, warning or error."""
    st.html(f'<div class="cutline-{tone}" role="{"alert" if tone == "error" else "note"}">{escape(text)}</div>')


def show_findings(findings: Iterable[Finding]) -> None:
    for one in findings:
        say(
            one.message,
            "error" if one.severity == "grave" else one.severity,
        )


@contextmanager
def working() -> Iterator[None]:
    """Shows the progress of slow work, and a refusal as a message."""
    place, started = st.empty(), time.monotonic()

    def show(what: str, share: float) -> None:
        if time.monotonic() - started > 0.4:
            place.progress(share, what.split()[0] + "…")

    try:
        with progress.listening(show):
            yield
    except (InputError, MemoryError) as error:
        with place:
            say(str(error) or "This needs more memory than there is.", "error")
    else:
        place.empty()


def download(frame: Callable[[], Any], name: str, key: str, label: str = "CSV", kind: Any = "tertiary") -> None:
    """The table is only made when the button is pressed."""
    file_name = re.sub(r"\W+", "-", name.lower()).strip("-") + ".csv"
    st.download_button(
        label,
        lambda: csv_text(frame()).encode("utf-8-sig", "replace"),
        file_name,
        "text/csv",
        key=f"csv-{key}",
        on_click="ignore",
        type=kind,
    )


def show_table(
    frame: Any, name: str, whole: Callable[[], Any] | None = None, ours: bool = True, height: Any = "auto"
) -> None:
    """`ours` says that the column names are cutline's keys, not the user's."""
    config = {
        heading(column) if ours else column: st.column_config.NumberColumn(
            format="%.3f" if ours else "%.4g", help=TERMS.get(column) if ours else None
        )
        for column in frame.columns
        if frame[column].dtype.kind == "f"
    }
    shown = frame.rename(columns=heading) if ours else frame
    st.dataframe(shown, hide_index=True, column_config=config, height=height, placeholder="-")
    download(whole or (lambda: frame), name, f"table-{name}", "Download as CSV")


def show_chart(chart: Chart, key: str, on_click: Callable[..., None] | None = None, csv: bool = True) -> None:
    """`on_click` gets the clicked point's custom data as its arguments."""
    # A fresh key after each click clears Plotly's selection, so that the same point can be clicked again.
    widget = f"{key}-{st.session_state.get(f'clicks-{key}', 0)}"

    def clicked() -> None:
        for point in st.session_state[widget].selection.points[:1]:
            if on_click and (data := point.get("customdata")):
                on_click(*(data.values() if isinstance(data, dict) else data))
                st.session_state[f"clicks-{key}"] = st.session_state.get(f"clicks-{key}", 0) + 1

    if chart.figure.data[0].type == "heatmap":  # its cells are see-through, so Plotly cannot pick the ink itself
        chart.figure.data[0].textfont.color = "#f4f4f8" if st.context.theme.type == "dark" else "#1f2430"
    with st.container(key=f"chart-{key}", gap=None):
        select: Any = clicked if on_click else "ignore"
        st.plotly_chart(
            chart.figure, key=widget, on_select=select, selection_mode="points", config={"displayModeBar": False}
        )
        if csv:
            download(lambda: chart.table, chart.title, key)


def choose_label(workspace: Workspace) -> int:
    """The chosen label follows the user through every page."""
    names, key = workspace.data.names, f"label-{workspace.board.key}"

    def chosen() -> None:
        workspace.label = workspace.data.index(st.session_state[key])

    st.session_state[key] = names[workspace.label]
    st.selectbox("Label", names, key=key, on_change=chosen, width=280)
    return workspace.label


def choose_view(label: str, views: Iterable[str], key: str) -> str:
    options = list(views)
    if st.session_state.get(key) not in options:
        st.session_state[key] = options[0]
    return str(st.segmented_control(label, options, key=key, required=True, label_visibility="collapsed"))


def need_scores(workspace: Workspace) -> None:
    if workspace.data.kind is None:
        say(
            "These predictions have no scores, so there are no curves and no thresholds. Errors has their counts.",
            "note",
        )
        st.stop()


def need_rows(workspace: Workspace) -> None:
    if not workspace.data.has_rows:
        say("This view needs the rows, and a summary holds only counts. Open one of its shards to see it.", "note")
        st.stop()
