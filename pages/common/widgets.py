"""Small shared pieces. Streamlit renders labels and alerts as Markdown, so a user's text goes through `say`."""

import re
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape
from typing import Any

import streamlit as st

from cutline import progress
from cutline.errors import InputError
from cutline.finding import Finding
from cutline.phrases import heading
from cutline.render.charts.style import Chart
from cutline.workspace.wording import error_sentence, for_a_page
from cutline.workspace.workspace import Notice, Workspace
from cutline.writing import csv_text
from pages.common.board import show_board
from pages.common.session import current_workspace

MOST_ROWS = 500
DERIVED = re.compile(
    r"score( (of|in) .*)?", re.DOTALL
)  # our columns among the user's, such as a sigmoid of their logits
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
    """`tone` is a class in page.css: plain, title, lead, aside, note, warning or error."""
    st.html(
        f'<div class="cutline-{tone}" role="{"alert" if tone == "error" else "note"}">{escape(for_a_page(text))}</div>'
    )


def show_findings(findings: Iterable[Finding]) -> None:
    for one in findings:
        say(for_a_page(one.message), "error" if one.severity == "grave" else one.severity)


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
            say(error_sentence(error), "error")
    else:
        place.empty()


def act(action: Callable[..., None], *arguments: object) -> None:
    """For a widget's callback, where a refusal has no place on the page yet."""
    try:
        action(*arguments)
    except InputError as refusal:
        current_workspace().notice = Notice(error_sentence(refusal), is_warning=True, can_be_undone=False)


@dataclass
class Binding:
    key: str
    value: Any  # of the widget, as the workspace last heard it
    change: Callable[[Any], None]


def hand_over_changes() -> None:
    """Before a page is drawn. Not in callbacks: those are lost when the next click cuts their run short."""
    session = st.session_state
    for binding in list(session.get("bindings", {}).values()):
        if (now := session.get(binding.key, binding.value)) != binding.value:
            act(binding.change, now)
            binding.value = now


def follow_widget(key: str, change: Callable[[Any], None]) -> None:
    """For a widget that has just been drawn, and whose value cannot be set."""
    st.session_state.setdefault("bindings", {})[key] = Binding(key, st.session_state[key], change)


def bound(widget: Callable[..., Any], label: str, value: Any, change: Callable[[Any], None], **settings: Any) -> Any:
    """A widget that shows a value of the workspace's, and hands it any change. Widgets alone forget with the page."""
    session, name = st.session_state, settings.pop("key", f"bound-{label}")
    bindings = session.setdefault("bindings", {})
    key = bindings[name].key if name in bindings else name
    if key in session and session[key] != value:
        # A new widget. Until it is redrawn the browser goes on sending the old value, which would pass for a change.
        key = f"{name}-{uuid.uuid4().hex}"
    if key not in session:
        session[key] = value
    bindings[name] = Binding(key, value, change)
    widget(label, key=key, **settings)
    return value


def pick(
    label: str, options: Sequence[Any], name: str, widget: Callable[..., Any] = st.selectbox, **settings: Any
) -> Any:
    """A menu that stays where it was left, under `name`. It starts at its first option."""
    choices = current_workspace().view.choices
    value = choices[name] if name in choices and choices[name] in options else options[0]
    return bound(widget, label, value, lambda new: choices.update({name: new}), options=options, key=name, **settings)


def choose_view(label: str, views: Iterable[str], name: str) -> str:
    return str(pick(label, list(views), name, st.segmented_control, required=True, label_visibility="collapsed"))


def choose_label(workspace: Workspace) -> int:
    """The chosen label follows the user through every page."""
    data = workspace.state.data
    if len(data.names) > 1:
        name, key = data.names[workspace.view.label], f"label-{workspace.data_id}"
        bound(
            st.selectbox,
            "Label",
            name,
            lambda new: workspace.choose(data.index(new)),
            options=data.names,
            key=key,
            width=240,
        )
    return workspace.view.label


def label_with_slider(workspace: Workspace) -> int:
    """To choose a label, and move its threshold where its effect is seen."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        label = choose_label(workspace)
        show_board(workspace, one_row=True)
    return label


def file_name(title: str) -> str:
    return re.sub(r"\W+", "-", title.lower()).strip("-")


def download(frame: Callable[[], Any], name: str, key: str, label: str = "CSV", kind: Any = "tertiary") -> None:
    """The table is only made when the button is pressed."""
    st.download_button(
        label,
        lambda: csv_text(frame()).encode("utf-8-sig", "replace"),
        f"{file_name(name)}.csv",
        "text/csv",
        key=f"csv-{key}",
        on_click="ignore",
        type=kind,
    )


def show_table(
    frame: Any, name: str, whole: Callable[[], Any] | None = None, ours: bool = True, height: Any = "auto"
) -> None:
    """`ours` says that the columns are cutline's figures. The user's own numbers are shown with every digit."""
    fractions = [column for column in frame.columns if frame[column].dtype.kind == "f"]
    if ours:
        shown = frame.rename(columns=heading)
        config = {heading(key): st.column_config.NumberColumn(format="%.3f", help=TERMS.get(key)) for key in fractions}
    else:
        # Through text, so that a float32 of 0.1 does not read 0.10000000149.
        shown = frame.astype(dict.fromkeys(fractions, str)).astype(dict.fromkeys(fractions, float))
        config = {
            column: st.column_config.NumberColumn(format="%.5g" if DERIVED.fullmatch(str(column)) else "plain")
            for column in fractions
        }
    st.dataframe(shown, hide_index=True, column_config=config, height=height, placeholder="-")
    download(whole or (lambda: frame), name, f"table-{name}", "Download as CSV")


def show_chart(chart: Chart, key: str, on_click: Callable[..., None] | None = None, saves: bool = True) -> None:
    """`on_click` gets the clicked point's custom data as its arguments. `saves` offers the table and the picture."""
    # A fresh key after each click clears Plotly's selection, so that the same point can be clicked again.
    widget = f"{key}-{st.session_state.get(f'clicks-{key}', 0)}"

    def clicked() -> None:
        for point in st.session_state[widget].selection.points[:1] if widget in st.session_state else ():
            if on_click and (data := point.get("customdata")):
                act(on_click, *(data.values() if isinstance(data, dict) else data))
                st.session_state[f"clicks-{key}"] = st.session_state.get(f"clicks-{key}", 0) + 1

    if chart.figure.data[0].type == "heatmap":  # its cells are see-through, so Plotly cannot pick the ink itself
        chart.figure.data[0].textfont.color = "#f4f4f8" if st.context.theme.type == "dark" else "#1f2430"
    with st.container(key=f"chart-{key}", gap=None):
        select: Any = clicked if on_click else "ignore"
        st.plotly_chart(
            chart.figure, key=widget, on_select=select, selection_mode="points", config={"displayModeBar": False}
        )
        if saves:
            _offer_saving(chart, key)


def _offer_saving(chart: Chart, key: str) -> None:
    """The pictures are made in the browser, by courier.js."""
    with st.container(horizontal=True, vertical_alignment="center"):
        download(lambda: chart.table, chart.title, key)
        button = '<button class="cutline-save" data-save="{0}" data-name="{1}">{2}</button>'
        st.html("".join(button.format(kind, file_name(chart.title), kind.upper()) for kind in ("svg", "png")))


def need_scores(workspace: Workspace) -> None:
    if workspace.state.data.kind is None:
        say(
            "These predictions have no scores, so there are no curves and no thresholds. Errors has their counts.",
            "note",
        )
        st.stop()


def need_rows(workspace: Workspace) -> None:
    if not workspace.state.data.has_rows:
        say("This view needs the rows, and a summary holds only counts. Open one of its shards to see it.", "note")
        st.stop()
