"""The menus of goals in plain words, and the translation between a menu's entry and a goal's text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypedDict

from cutline.data.dataset import Dataset
from cutline.errors import InputError
from cutline.measures.metrics import Cost
from cutline.tuning.goals import DEFAULT_GOAL, PLAIN_OBJECTIVES
from cutline.workspace.goal_settings import goal_error, parsed_goal
from cutline.workspace.rates import percent_text, read_rate

_BOUND = re.compile(r"(?P<comparison>[<>]=?|[≥≤]|at\s*(?:least|most))\s*(?P<rate>[\d.,]+(?:e-?\d+)?(?:\s*%)?)", re.I)

Scope = Literal["each", "all"]


@dataclass(frozen=True)
class GoalForm:
    """One entry in a menu of goals.

    Attributes:
        template: The goal's text, with `{}` in place of the number that the user types. It is empty for "no goal".
        prompt: The words around the box for that number, with `{}` in place of the box. Empty if there is no number.
        default: What the box holds at first.
        takes: Whether the number is a rate, which may be typed as 0.9, 90% or 90, or a plain number.
        scope: Whether the goal is for "each" label on its own, or for "all" labels together.
    """

    title: str
    template: str
    prompt: str = ""
    default: str = ""
    takes: Literal["rate", "number"] = "rate"
    scope: Scope = "each"

    @property
    def example(self) -> str:
        return self.template.format(self.default)

    def number_in(self, goal: str) -> str | None:
        """Return the number that must be put into the template to get `goal`, such as "90%" for "precision>=0.9".

        The result is "" if the template has no number and equals `goal`, and None if `goal` does not match it.
        """
        match = re.fullmatch(re.escape(self.template).replace(r"\{\}", r"([\d.]+%?)"), goal_from_a_page(goal))
        return match and (match[1] if self.prompt else "")


class ChosenGoal(TypedDict):
    """A goal as a menu shows it.

    Attributes:
        form: The template of the menu's entry for this goal, or None if the goal can only be typed.
        number: What the entry's box holds.
        words: The goal in plain words, or "" if it is blank or invalid.
    """

    text: str
    form: str | None
    number: str
    words: str
    scope: Scope


_GOALS = (
    GoalForm("Best F1: balance misses and false alarms", "f1"),
    GoalForm("High precision: false alarms are costly", "precision>={}", "at least {}", "90%"),
    GoalForm("High recall: misses are costly", "recall>={}", "at least {}", "95%"),
    GoalForm("Few flags: each one takes work", "flagged<={}", "at most {} of rows", "2%"),
    GoalForm("Low false-positive rate", "fpr<={}", "at most {} of negatives", "1%"),
    GoalForm("Lowest cost", "cost:fp=1,fn={}", "a miss costs {} false alarms", "20", "number"),
    GoalForm("Best F-beta: weight recall more or less", "f{}", "beta {}", "2", "number"),
    *(GoalForm(f"Best {metric.title}", metric.key.replace("_", "-")) for metric in PLAIN_OBJECTIVES),
)
_together = partial(GoalForm, scope="all")
_GOALS_OF_ROWS = (
    _together("Block few harmless rows", "any-fpr<={}", "at most {}", "1%"),
    _together("Catch most harmful rows", "any-recall>={}", "at least {}", "95%"),
    _together("Flag few rows", "any-flagged<={}", "at most {}", "5%"),
    _together("Most flagged rows are harmful", "any-precision>={}", "at least {}", "90%"),
)
_GOALS_OF_FLAGS = (
    _together("Most flags are right", "micro-precision>={}", "at least {}", "90%"),
    _together("Find most true labels", "micro-recall>={}", "at least {}", "90%"),
)
_GOALS_OF_ANSWERS = (
    _together("Most answers are right", "micro-precision>={}", "at least {}", "95%"),
    _together("Answer most rows", "coverage>={}", "at least {}", "80%"),
)
_JOINT_OBJECTIVES = (
    _together("Best micro-F1: every decision counts equally", "micro-f1"),
    _together("Best F1 at telling harmful rows from harmless", "any-f1"),
    _together("Best samples-F1: every row counts equally", "samples-f1"),
)
REVIEW_MENU = (
    GoalForm("No review", ""),
    GoalForm("Catch enough positives", "recall>={}", "at least {} with the flags", "95%"),
    GoalForm("Keep the queue short", "flagged<={}", "at most {} of rows", "5%"),
)


def common_menu(data: Dataset) -> list[GoalForm]:
    """Return the menu for the goal of all labels: the entries that `data` can be tuned for."""
    together = _GOALS_OF_ANSWERS if data.has_exclusive_labels else (*_GOALS_OF_ROWS, *_GOALS_OF_FLAGS)
    forms = (*_GOALS, *together, *_JOINT_OBJECTIVES) if len(data.names) > 1 else _GOALS
    return [form for form in forms if goal_error(data, form.example) is None]


def label_menu(data: Dataset) -> list[GoalForm]:
    """Return the menu for one label's own goal."""
    return [
        GoalForm("The same as for all labels", ""),
        *(form for form in common_menu(data) if form.scope == "each"),
    ]


def chosen_goal(goal: str, menu: Sequence[GoalForm]) -> ChosenGoal:
    """Return how `menu` shows `goal`."""
    words, scope = goal_in_words(goal) if parsed_goal(goal) else "", _scope_of(goal)
    for form in menu:
        if (number := form.number_in(goal)) is not None:
            return ChosenGoal(text=goal, form=form.template, number=number, words=words, scope=scope)
    return ChosenGoal(text=goal, form=None, number="", words=words, scope=scope)


def _scope_of(text: str) -> Scope:
    goal = parsed_goal(text)
    return "all" if goal and (goal.joint or goal.is_micro) else "each"


def goal_in_scope(data: Dataset, text: str, scope: str) -> str:
    """Return the goal to switch to when the user chooses a `scope`: the same one if it has a counterpart there.

    Otherwise it is the menu's first entry for that scope.
    """
    from cutline.tuning.joint.counterparts import for_all_labels, for_each_label  # It imports the tuner, which is slow.

    if _scope_of(text) == scope:
        return text
    goal = parsed_goal(text)
    counterpart = "" if goal is None else for_all_labels(goal) if scope == "all" else for_each_label(goal)
    # F1 is only the default, and whoever asks for all labels together most often has a bound in mind.
    if text != DEFAULT_GOAL.text and _scope_of(counterpart) == scope and goal_error(data, counterpart) is None:
        return counterpart
    return next((form.example for form in common_menu(data) if form.scope == scope), text)


def goal_from_a_page(typed: str) -> str:
    """Return a goal that was typed on a page with each bound as a percentage: "precision>=90" gives "precision>=90%".

    A bound that is not a rate is left as it is, so that the goal's error can quote it.
    """

    def as_a_percentage(bound: re.Match[str]) -> str:
        try:
            return bound[0].removesuffix(bound["rate"]) + percent_text(read_rate(bound["rate"]))
        except InputError:
            return bound[0]

    return _BOUND.sub(as_a_percentage, typed.strip())


def goal_in_words(text: str) -> str:
    """Describe a goal for use in a sentence, such as "precision of at least 90%". Invalid text is left as is."""
    if (goal := parsed_goal(text)) is None:
        return text
    if goal.is_fixed:
        return f"a fixed threshold of {goal.text.removeprefix('fixed:')}"
    parts, goal = [], goal.asked
    if goal.objective is not None:
        best = "lowest" if isinstance(goal.objective, Cost) else "best"
        parts.append(f"the {best} {'micro-' if goal.is_micro else ''}{goal.objective.title}")
    for constraint in goal.constraints:
        side = "least" if constraint.at_least else "most"
        parts.append(f"{constraint.metric.title} of at {side} {percent_text(constraint.bound)}")
    return " and ".join(parts)
