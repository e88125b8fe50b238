"""The actions that the sliders in the browser can send, under the names that they use."""

from collections.abc import Callable


def _method(name: str) -> Callable[..., None]:
    return lambda workspace, *arguments: getattr(workspace, name)(*arguments)


ACTIONS: dict[str, Callable[..., None]] = {
    "set": _method("set_threshold"),
    "share": _method("set_global_threshold"),
    "follow": _method("reset_label"),
    "lock": _method("set_lock"),
    "reset": _method("reset"),
    "best": lambda workspace: workspace.move_to_best_f1([workspace.view.label]),
    "best-all": lambda workspace: workspace.move_to_best_f1(range(len(workspace.state.data.names))),
    "goal": lambda workspace, goal: workspace.change_settings(goal=goal.strip()),
    "goal-form": _method("fill_goal_form"),
    "goal-of": _method("set_goal_of"),
    "tune": _method("tune"),
    "undo": _method("undo"),
    "redo": _method("redo"),
    "choose": _method("choose"),
    "slice": _method("choose_slice"),
    "volume": _method("set_rows_per_day"),
    "show": lambda workspace, layout: setattr(workspace.view, "layout", layout),
    "rows": lambda workspace, outcome: setattr(workspace.view, "clicked_outcome", outcome),
    "list": lambda workspace, search, order: workspace.view.filter_and_sort(workspace.state.decisions, search, order),
    "page": lambda workspace, page: workspace.view.go_to_page(page),
}
