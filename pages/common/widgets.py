"""Widgets that change the workspace: fields, menus and charts that can be clicked."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import streamlit as st

from cutline.errors import InputError
from cutline.render.charts.style import Chart
from cutline.render.short_names import menu_entries
from cutline.workspace.wording import error_sentence
from cutline.workspace.workspace import Workspace
from pages.common.activity import working_on
from pages.common.board import show_board
from pages.common.display import show_text
from pages.common.downloads import download_csv, file_name
from pages.common.session import current_workspace
from pages.common.streamlit_internals import forget_old_widgets


@contextmanager
def progress_and_errors(task: str | None = None) -> Iterator[None]:
    """Show the progress of the `with` block's `task`. Catch an `InputError` or `MemoryError`, and show its message."""
    placeholder = st.empty()
    try:
        with working_on(task):
            yield
    except (InputError, MemoryError) as error:
        with placeholder:
            show_text(error_sentence(error), "error")


def run_action(action: Callable[..., None], *arguments: object) -> None:
    """Use this as a widget's callback, to have `action(*arguments)` called before the page is drawn.

    Streamlit runs a callback before anything can be shown, so the action waits for `apply_widget_changes`. Its progress
    is then shown, and an `InputError` becomes a notice.
    """
    st.session_state.setdefault("actions", []).append(partial(action, *arguments))


def _attempt(action: Callable[[], None], mark_as_done: Callable[[], object]) -> None:
    """Call `action`, and then `mark_as_done` even if it failed. If Streamlit interrupts it, it must be called again."""
    workspace = current_workspace()
    workspace.clear_errors()
    with working_on():
        try:
            action()
        except (InputError, MemoryError) as error:
            workspace.error = error_sentence(error)
        except Exception:
            mark_as_done()
            raise
        mark_as_done()


@dataclass
class Binding:
    """The link between a Streamlit widget and the workspace.

    Attributes:
        key: The widget's key in `st.session_state`.
        value: The last value that the workspace knows of. If the widget has another value, the user has changed it.
        on_change: The function to call with the new value.
        page: The page that the widget was drawn on.
    """

    key: str
    value: Any
    on_change: Callable[[Any], None]
    page: str | None


def apply_widget_changes() -> None:
    """Call the `on_change` of every bound widget that the user has changed, and then the waiting actions.

    Call this before a page is drawn. Streamlit's own callbacks are not used for bound widgets, because a callback is
    lost if the next click interrupts the run.
    """
    session = st.session_state
    for binding in list(session.get("bindings", {}).values()):
        if (value := session.get(binding.key, binding.value)) != binding.value:
            _attempt(partial(binding.on_change, value), partial(setattr, binding, "value", value))
    actions = session.get("actions", [])
    while actions:
        _attempt(actions[0], partial(actions.pop, 0))
    _forget_widgets_that_are_gone()


def _forget_widgets_that_are_gone() -> None:
    """Drop the functions of earlier pages' widgets, which would keep data in memory long after it was closed."""
    bindings = st.session_state.get("bindings", {})
    for name in [name for name, binding in bindings.items() if binding.key not in st.session_state]:
        del bindings[name]
    forget_old_widgets()


def bound_widget(
    widget: Callable[..., Any], label: str, value: Any, on_change: Callable[[Any], None], **keywords: Any
) -> Any:
    """Draw a Streamlit `widget` that shows `value`, and return `value`.

    When the user changes the widget, `on_change` is called with the new value before the page is next drawn. It should
    store the value in the workspace, because Streamlit forgets a widget's state when the user leaves the page.
    """
    session, name = st.session_state, keywords.pop("key", f"bound-{label}")
    bindings = session.setdefault("bindings", {})
    key = bindings[name].key if name in bindings else name
    page = session.get("page")
    if key in session and (session[key] != value or (name in bindings and bindings[name].page != page)):
        # If the value was changed elsewhere, as by undo, the browser keeps sending the old one until the widget is
        # redrawn. On another page, it shows the widget's default. Either would look like a change by the user, so use a
        # new key.
        key = f"{name}-{uuid.uuid4().hex}"
    if key not in session:
        session[key] = value
    bindings[name] = Binding(key, value, on_change, page)
    widget(label, key=key, **keywords)
    return value


def choose_option(
    label: str, options: Sequence[Any], name: str, widget: Callable[..., Any] = st.selectbox, **keywords: Any
) -> Any:
    """Draw a menu and return the chosen option, which is `options[0]` until the user chooses another.

    The choice is stored in `View.choices` under `name`, so that it is still there after a visit to another page.
    """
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
    """Draw the menu of labels, if there are several. Return the chosen label's index, which all pages share."""
    data = workspace.state.data
    if len(data.names) > 1:
        menu = partial(st.selectbox, options=data.names, format_func=menu_entries(data.names).get, width=240)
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
        on_click: Called when the user clicks a point. Its arguments are the values in the point's Plotly `customdata`.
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
