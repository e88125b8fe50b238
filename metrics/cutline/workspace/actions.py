"""The actions that the sliders and the cards in the browser can send, under the names that they use."""

from collections.abc import Callable

from cutline.workspace.goal_menu import goal_from_a_page, goal_in_scope
from cutline.workspace.options import set_option


def _method(name: str) -> Callable[..., None]:
    """Return an action that calls the workspace's method `name`."""
    return lambda workspace, *arguments: getattr(workspace, name)(*arguments)


def _view_setter(name: str) -> Callable[..., None]:
    """Return an action that sets the field `name` of the workspace's `View`."""
    return lambda workspace, value: setattr(workspace.view, name, value)


TUNING_ACTIONS = ("tune", "way-out")

# Each is called with the workspace, and then with the arguments that the browser sent.
ACTIONS: dict[str, Callable[..., None]] = {
    "set": _method("set_threshold"),
    "point": _method("move_to_point"),
    "share": _method("set_global_threshold"),
    "follow": _method("reset_label"),
    "lock": _method("set_lock"),
    "reset": _method("reset"),
    "best": lambda workspace: workspace.move_to_best_f1([workspace.view.label]),
    "best-all": lambda workspace: workspace.move_to_best_f1(range(len(workspace.state.data.names))),
    "goal": lambda workspace, goal: workspace.change_settings(goal=goal_from_a_page(goal)),
    "goal-scope": lambda workspace, scope: workspace.change_settings(
        goal=goal_in_scope(workspace.state.data, workspace.state.settings.goal, scope)
    ),
    "goal-of": lambda workspace, label, goal: workspace.set_goal_of(label, goal_from_a_page(goal)),
    "goal-for-all": lambda workspace: workspace.change_settings(own_goals={}),
    "option": set_option,
    "tune": _method("tune"),
    "way-out": _method("take_way_out"),
    "restore": _method("restore_tuned_thresholds"),
    "correct": _method("correct"),
    "take-back": _method("take_back"),
    "undo": _method("undo"),
    "redo": _method("redo"),
    "choose": _method("choose"),
    "slice": _method("choose_slice"),
    "volume": _method("set_rows_per_day"),
    "show": _view_setter("layout"),
    "average": _view_setter("average"),
    "unfold": _view_setter("unfolded"),
    "rows": _view_setter("clicked_outcome"),
    "cards": _view_setter("card_page"),
    "list": lambda workspace, search, order: workspace.view.filter_and_sort(workspace.state.decisions, search, order),
    "page": lambda workspace, page: workspace.view.go_to_page(page),
}
