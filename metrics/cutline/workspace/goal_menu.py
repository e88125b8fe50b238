"""The menus of goals in plain words, and the translation between a menu's entry and a goal's text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict

from cutline.data.dataset import Dataset
from cutline.errors import InputError
from cutline.measures.metrics import Cost
from cutline.tuning.goals import PLAIN_OBJECTIVES
from cutline.workspace.goal_settings import goal_error, parsed_goal
from cutline.workspace.rates import percent_text, read_rate

_BOUND = re.compile(r"(?P<comparison>[<>]=?|[≥≤]|at\s*(?:least|most))\s*(?P<rate>[\d.,]+(?:e-?\d+)?(?:\s*%)?)", re.I)


@dataclass(frozen=True)
class GoalForm:
    """One entry in a menu of goals.

    Attributes:
        template: The goal's text, with `{}` in place of the number that the user types. It is empty for "no goal".
        prompt: The words around the box for that number, with `{}` in place of the box. Empty if there is no number.
        default: What the box holds at first.
        takes: Whether the number is a rate, which may be typed as 0.9, 90% or 90, or a plain number.
    """

    title: str
    template: str
    prompt: str = ""
    default: str = ""
    takes: Literal["rate", "number"] = "rate"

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


_FOR_ALL_LABELS = GoalForm("Best micro-F1: every decision counts equally", "micro-f1")
_GOALS = (
    GoalForm("Best F1: balance misses and false alarms", "f1"),
    GoalForm("High precision: false alarms are costly", "precision>={}", "at least {}", "90%"),
    GoalForm("High recall: misses are costly", "recall>={}", "at least {}", "95%"),
    GoalForm("Few flags: each one takes work", "flagged<={}", "at most {} of rows", "2%"),
    GoalForm("Low false-positive rate", "fpr<={}", "at most {} of negatives", "1%"),
    GoalForm("Lowest cost", "cost:fp=1,fn={}", "a miss costs {} false alarms", "20", "number"),
    _FOR_ALL_LABELS,
    GoalForm("Best F-beta: weight recall more or less", "f{}", "beta {}", "2", "number"),
    *(GoalForm(f"Best {metric.title}", metric.key.replace("_", "-")) for metric in PLAIN_OBJECTIVES),
)
REVIEW_MENU = (
    GoalForm("No review", ""),
    GoalForm("Catch enough positives", "recall>={}", "at least {} with the flags", "95%"),
    GoalForm("Keep the queue short", "flagged<={}", "at most {} of rows", "5%"),
)


def common_menu(data: Dataset) -> list[GoalForm]:
    """Return the menu for the goal of all labels: the entries that `data` can be tuned for."""
    forms = [form for form in _GOALS if goal_error(data, form.example) is None]
    return forms if len(data.names) > 1 else [form for form in forms if form != _FOR_ALL_LABELS]


def label_menu(data: Dataset) -> list[GoalForm]:
    """Return the menu for one label's own goal."""
    return [
        GoalForm("The same as for all labels", ""),
        *(form for form in common_menu(data) if form != _FOR_ALL_LABELS),
    ]


def chosen_goal(goal: str, menu: Sequence[GoalForm]) -> ChosenGoal:
    """Return how `menu` shows `goal`."""
    words = goal_in_words(goal) if parsed_goal(goal) else ""
    for form in menu:
        if (number := form.number_in(goal)) is not None:
            return ChosenGoal(text=goal, form=form.template, number=number, words=words)
    return ChosenGoal(text=goal, form=None, number="", words=words)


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
    parts = []
    if goal.objective is not None:
        best = "lowest" if isinstance(goal.objective, Cost) else "best"
        parts.append(f"the {best} {'micro-' if goal.is_micro else ''}{goal.objective.title}")
    for constraint in goal.constraints:
        side = "least" if constraint.at_least else "most"
        parts.append(f"{constraint.metric.title} of at {side} {percent_text(constraint.bound)}")
    return " and ".join(parts)
