"""Widgets that change the workspace: fields, menus and charts that can be clicked."""

import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import streamlit as st

from cutline import progress
from cutline.errors import InputError
from cutline.render.charts.style import Chart
from cutline.workspace.wording import error_sentence
from cutline.workspace.workspace import Notice, Workspace
from pages.common.board import show_board
from pages.common.display import download_csv, file_name, show_text
from pages.common.session import current_workspace

SECONDS_BEFORE_PROGRESS = 0.4


@contextmanager
def progress_and_errors() -> Iterator[None]:
    """Show a progress bar while slow work runs in the block. If the work is refused, show the error in its place."""
    placeholder, started = st.empty(), time.monotonic()

    def show_progress(task: str, share_done: float) -> None:
        if time.monotonic() - started > SECONDS_BEFORE_PROGRESS:
            placeholder.progress(share_done, task.split()[0] + "…")

    try:
        with progress.listening(show_progress):
            yield
    except (InputError, MemoryError) as error:
        with placeholder:
            show_text(error_sentence(error), "error")
    else:
        placeholder.empty()


def run_action(action: Callable[..., None], *arguments: object) -> None:
    """Run an action from a widget's callback. The page is not drawn yet, so an `InputError` becomes a notice."""
    try:
        action(*arguments)
    except InputError as error:
        current_workspace().notice = Notice(error_sentence(error), is_warning=True, can_be_undone=False)


@dataclass
class Binding:
    """Ties the widget under `key` to the workspace. `value` is the last value of it that the workspace has seen."""

    key: str
    value: Any
    on_change: Callable[[Any], None]


def apply_widget_changes() -> None:
    """Pass every changed widget's value to the workspace. Call this before a page is drawn.

    Streamlit's own callbacks would not do, since they are lost if the next click interrupts their run.
    """
    for binding in list(st.session_state.get("bindings", {}).values()):
        if (value := st.session_state.get(binding.key, binding.value)) != binding.value:
            run_action(binding.on_change, value)
            binding.value = value


def watch_widget(key: str, on_change: Callable[[Any], None]) -> None:
    """Call `on_change` when the widget just drawn under `key` changes. It is for a widget whose value cannot be set."""
    st.session_state.setdefault("bindings", {})[key] = Binding(key, st.session_state[key], on_change)


def bound_widget(
    widget: Callable[..., Any], label: str, value: Any, on_change: Callable[[Any], None], **keywords: Any
) -> Any:
    """Draw a Streamlit `widget` that shows `value`, and return `value`. A change by the user goes to `on_change`.

    The value belongs to the workspace, because a widget's own state is lost when the user leaves the page.
    """
    session, name = st.session_state, keywords.pop("key", f"bound-{label}")
    bindings = session.setdefault("bindings", {})
    key = bindings[name].key if name in bindings else name
    if key in session and session[key] != value:
        # Make a new widget. The browser sends the old one's value until it is redrawn, which would look like a change.
        key = f"{name}-{uuid.uuid4().hex}"
    if key not in session:
        session[key] = value
    bindings[name] = Binding(key, value, on_change)
    widget(label, key=key, **keywords)
    return value


def choose_option(
    label: str, options: Sequence[Any], name: str, widget: Callable[..., Any] = st.selectbox, **keywords: Any
) -> Any:
    """Draw a menu and return the chosen option, at first `options[0]`. The view remembers the choice under `name`."""
    choices = current_workspace().view.choices
    value = choices[name] if name in choices and choices[name] in options else options[0]
    return bound_widget(
        widget, label, value, lambda option: choices.update({name: option}), options=options, key=name, **keywords
    )


def choose_view(label: str, views: Iterable[str], name: str) -> str:
    """Draw a row of tabs, and return the chosen one."""
    style: dict[str, Any] = {"required": True, "label_visibility": "collapsed"}
    return str(choose_option(label, list(views), name, st.segmented_control, **style))


def choose_label(workspace: Workspace) -> int:
    """Draw the menu of labels, if there are several, and return the chosen label's index. All pages share it."""
    data = workspace.state.data
    if len(data.names) > 1:
        menu = partial(st.selectbox, options=data.names, width=240)
        name, key = data.names[workspace.view.label], f"label-{workspace.data_id}"
        bound_widget(menu, "Label", name, lambda chosen: workspace.choose(data.index(chosen)), key=key)
    return workspace.view.label


def show_label_slider(workspace: Workspace) -> None:
    """Draw the menu of labels, with the chosen label's slider beside it."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        choose_label(workspace)
        show_board(workspace, one_row=True)


def show_chart(chart: Chart, key: str, on_click: Callable[..., None] | None = None, downloads: bool = True) -> None:
    """Draw a chart.

    Args:
        on_click: Called with the custom data of a clicked point as its arguments.
        downloads: Whether to offer the chart as CSV, SVG and PNG.
    """
    # A new key after each click clears Plotly's selection, so that the same point can be clicked again.
    clicks = st.session_state.get(f"clicks-{key}", 0)
    widget_key = f"{key}-{clicks}"

    def handle_click() -> None:
        points = st.session_state[widget_key].selection.points if widget_key in st.session_state else []
        if on_click and points and (values := points[0].get("customdata")):
            run_action(on_click, *(values.values() if isinstance(values, dict) else values))
            st.session_state[f"clicks-{key}"] = clicks + 1

    if chart.figure.data[0].type == "heatmap":  # Its cells are translucent, so Plotly cannot choose the text colour.
        chart.figure.data[0].textfont.color = "#f4f4f8" if st.context.theme.type == "dark" else "#1f2430"
    with st.container(key=f"chart-{key}", gap=None):
        on_select: Any = handle_click if on_click else "ignore"
        config = {"displayModeBar": False}
        st.plotly_chart(chart.figure, key=widget_key, on_select=on_select, selection_mode="points", config=config)
        if downloads:
            _show_chart_downloads(chart, key)


def _show_chart_downloads(chart: Chart, key: str) -> None:
    """Show the CSV, SVG and PNG buttons. The browser makes the pictures itself, in pictures.js."""
    with st.container(horizontal=True, vertical_alignment="center"):
        download_csv(lambda: chart.table, chart.title, key)
        button = '<button class="cutline-save" data-save="{0}" data-name="{1}">{2}</button>'
        st.html("".join(button.format(kind, file_name(chart.title), kind.upper()) for kind in ("svg", "png")))
