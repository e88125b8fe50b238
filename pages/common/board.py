"""The live sliders: a component that redraws itself while the pointer moves, and reports on release."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st

from cutline.errors import InputError
from cutline.figures.style import COLOURS
from cutline.tuning.claims import still_tuned
from cutline.workspace.board import ORDERS, PAGE
from cutline.workspace.sliders import Sliders
from pages.common.workspace import View, Workspace


@cache
def _asset(*names: str) -> str:
    return "\n".join((Path(__file__).parent / name).read_text(encoding="utf-8") for name in names)


def _component(name: str) -> Any:
    colours = ":host {" + "".join(f"--{rate}: {colour};" for rate, colour in COLOURS.items()) + "}\n"
    return st.components.v2.component(
        f"cutline_{name}",
        html=_asset(f"{name}.html"),
        css=colours + _asset("board.css"),
        js=_asset("rates.js", f"{name}.js"),
    )


def _set(workspace: Workspace, label: int, threshold: float) -> None:
    workspace.move(workspace.sliders.with_own(label, threshold, workspace.data.scale.cuts(threshold)))
    workspace.label = label


def _undo(workspace: Workspace) -> None:
    if workspace.undo:
        workspace.sliders = workspace.undo.pop()


def _list(workspace: Workspace, search: str, order: str) -> None:
    workspace.view = View(workspace.board.ordered(workspace.sliders, order, search), search, order)


def _show_rows(workspace: Workspace, outcome: str) -> None:
    st.session_state["wanted rows"] = outcome


ACTIONS: dict[str, Callable[..., None]] = {
    "set": _set,
    "share": lambda w, threshold: w.move(w.sliders.with_shared(w.data, float(threshold))),
    "follow": lambda w, label: w.move(w.sliders.following(w.data, label)),
    "choose": lambda w, label: setattr(w, "label", range(len(w.data.names))[label]),
    "best": lambda w: w.move_to_best_f1([w.label]),
    "best-all": lambda w: w.move_to_best_f1(list(range(len(w.data.names)))),
    "reset": lambda w: w.move(Sliders.at(w.data, w.data.default)),
    "undo": _undo,
    "list": _list,
    "page": lambda w, page: setattr(w.view, "page", max(0, min(int(page), (len(w.view.labels) - 1) // PAGE))),
    "rows": _show_rows,
}


def act(workspace: Workspace, message: dict[str, Any] | None) -> None:
    """The browser numbers its actions and repeats them until they are acknowledged, so none is lost or done twice."""
    if not message:
        return
    client, done = st.session_state.get("acknowledged", ("", 0))
    done = done if client == message["client"] else 0
    for number, name, *arguments in message["actions"]:
        if number > done and message["dataset"] == workspace.board.key:
            try:
                ACTIONS[name](workspace, *arguments)
            except InputError as error:
                st.toast(str(error))
        done = max(done, number)
    st.session_state["acknowledged"] = message["client"], done


def show_board(workspace: Workspace) -> None:
    view = workspace.view
    listed = view.labels[view.page * PAGE : (view.page + 1) * PAGE].tolist()
    kept = still_tuned(workspace.decisions, workspace.tuned)
    data = workspace.board.payload(workspace.sliders, list(dict.fromkeys([*listed, workspace.label])), kept)
    tuned = workspace.tuned if all(kept) else None
    data |= {
        "listed": listed,
        "chosen": workspace.label,
        "view": {
            "search": view.search,
            "order": view.order,
            "orders": ORDERS,
            "page": view.page,
            "size": PAGE,
            "found": len(view.labels),
        },
        "canUndo": bool(workspace.undo),
        "flatters": workspace.flattered is workspace.sliders,
        "expected": tuned and tuned.expected.get("macro"),
        "acknowledged": st.session_state.get("acknowledged", ("", 0)),
    }
    _component("board")(key="board", data=data, on_act_change=lambda: act(workspace, st.session_state["board"].act))


def show_focus() -> None:
    """The chosen label's sentence and 2x2, and the markers on its charts. The board feeds it in the browser."""
    _component("focus")(key="focus")
