"""The goals and the tuner's settings, as the user entered them, and the ready-made goals in the menu."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import lru_cache
from typing import Self

from cutline.data.dataset import Dataset
from cutline.errors import InputError, message_of
from cutline.messages import Message
from cutline.phrases import quoted
from cutline.rule.record import WorkspaceRecord
from cutline.rule.rule import Rule
from cutline.rule.thresholds import Thresholds
from cutline.tuning.goals import PLAIN_OBJECTIVES, Goal, goals_for, parse_goal

DEFAULT_CONFIDENCE = 0.9
DEFAULT_REVIEW_GOAL = "recall>=95%"


@dataclass(frozen=True)
class GoalForm:
    """One entry in the menu of goals.

    Attributes:
        template: The goal's text, with `{}` in place of the number that the user types.
        prompt: The words around the box for that number, with `{}` in place of the box. Empty if there is no number.
    """

    title: str
    template: str
    prompt: str = ""
    default_number: str = ""

    @property
    def example(self) -> str:
        return self.template.format(self.default_number)

    def number_in(self, goal: str) -> str | None:
        """Return the number that must be put into the template to get `goal`, such as "90" for "precision>=90%".

        The result is "" if the template has no number and equals `goal`, and None if `goal` does not match it.
        """
        if self.template.endswith("%") and (fraction := re.fullmatch(r"(.*=)(0?\.\d+)", goal)):
            goal = f"{fraction[1]}{(Decimal(fraction[2]) * 100).normalize():f}%"
        match = re.fullmatch(re.escape(self.template).replace(r"\{\}", r"([\d.]+)"), goal)
        return match and (match[1] if self.prompt else "")


GOAL_FORMS = (
    GoalForm("Balance misses and false alarms (F1)", "f1"),
    GoalForm("Balance them over all labels (micro-F1)", "micro-f1"),
    GoalForm("False alarms are costly", "precision>={}%", "precision ≥{}%", "90"),
    GoalForm("Misses are costly", "recall>={}%", "recall ≥{}%", "95"),
    GoalForm("Only a few rows can be reviewed", "flagged<={}%", "flag ≤{}% of rows", "2"),
    GoalForm("Few negatives may be flagged", "fpr<={}%", "flag ≤{}% of them", "1"),
    GoalForm("The lowest cost", "cost:fp=1,fn={}", "a miss costs{}false alarms", "20"),
    GoalForm("Favour recall or precision (F-beta)", "f{}", "beta{}", "2"),
    *(GoalForm(f"The best {metric.title}", metric.key.replace("_", "-")) for metric in PLAIN_OBJECTIVES),
)


def forms_for(data: Dataset) -> dict[int, GoalForm]:
    """Return the entries of `GOAL_FORMS` that `data` can be tuned for, by their index."""
    return {
        index: form
        for index, form in enumerate(GOAL_FORMS)
        if goal_error(data, form.example) is None and (len(data.names) > 1 or form.template != "micro-f1")
    }


def form_of(goal: str, forms: Mapping[int, GoalForm]) -> tuple[int | None, str | None]:
    """Return the index of the menu entry that matches `goal`, and the number in `goal`, or else (None, None)."""
    for index, form in forms.items():
        if (number := form.number_in(goal)) is not None:
            return index, number
    return None, None


@lru_cache(maxsize=1024)  # It is called for every label after every move.
def parsed_goal(goal: str) -> Goal | None:
    """Parse a goal, or return None if it is not valid."""
    try:
        return parse_goal(goal)
    except InputError:
        return None


def goal_error(data: Dataset, goal: str) -> Message | None:
    """Return why `data` cannot be tuned for `goal`, or None if it can."""
    try:
        goals_for(data, goal)
    except InputError as error:
        return message_of(error)
    return None


@dataclass(frozen=True)
class GoalSettings:
    """What the user asks of the tuner.

    Goals are kept as they were typed. A goal with a typing error can then be corrected, and is never silently ignored.

    Attributes:
        goal: The common goal, for every label that has none of its own.
        own_goals: The labels' own goals, by the label's index.
        review: The goal for the review threshold, or None if no rows go to review.
        confidence: The confidence with which constraints are guaranteed, or None for no guarantee.
        shared: Whether to tune one threshold for all labels.
        method: "robust", or "exact" for the exact optimum on the tuning rows.
    """

    goal: str = "f1"
    own_goals: Mapping[int, str] = field(default_factory=dict)
    review: str | None = None
    confidence: float | None = None
    shared: bool = False
    method: str = "robust"
    seed: int = 0

    def goal_of(self, label: int) -> str:
        return self.own_goals.get(label, self.goal)

    def for_rule(self, rule: Rule) -> Self:
        """Return a copy that has a review goal if `rule` has review thresholds, and no review goal otherwise."""
        return replace(self, review=(self.review or DEFAULT_REVIEW_GOAL) if rule.has_review else None)

    def has_constraint(self, labels: Sequence[int]) -> bool:
        """Tell whether the review goal, or the goal of any of `labels`, has a constraint such as `recall>=0.9`."""
        goals = map(parsed_goal, {self.review or "", *map(self.goal_of, labels)})
        return any(goal.constraints for goal in goals if goal)

    def first_error(self, data: Dataset) -> Message | None:
        """Return the error of the first goal that the tuner would refuse for `data`, or None if all are valid."""
        prefixes = {self.review: "the review goal: "} if self.review else {}
        prefixes |= {goal: f"{quoted(data.names[label])}: " for label, goal in self.own_goals.items()}
        prefixes[self.goal] = ""
        for goal, prefix in prefixes.items():
            if error := goal_error(data, goal):
                return prefix + error
        return None

    @classmethod
    def from_record(cls, record: WorkspaceRecord, indices: Mapping[str, int]) -> Self:
        """Return the settings that a workspace saved. `indices` maps a label's name to its index in the open data."""
        own_goals = {indices[name]: goal for name, goal in record.own_goals.items() if name in indices}
        return cls(record.goal, own_goals, record.review, record.confidence, record.shared, record.method, record.seed)

    @classmethod
    def from_tuning(cls, tuned: Thresholds, indices: Mapping[str, int]) -> Self:
        """Reconstruct the settings of a tuning that was run from Python or the command line.

        The goal that most labels have becomes the common goal. `indices` is as for `from_record`.
        """
        records, recorded = zip(tuned.names, tuned.record.labels, strict=True), tuned.record.settings
        goals = {name: record.goal for name, record in records if record.goal and record.status != "fixed"}
        if not goals:
            return cls()
        common = Counter(goals.values()).most_common(1)[0][0]
        settings = cls(
            goal=common,
            own_goals={indices[name]: goal for name, goal in goals.items() if goal != common and name in indices},
            review=next(filter(None, review_goals(tuned)), None),
            shared=bool(recorded.shared),
            method=recorded.method or cls.method,
            seed=recorded.seed or cls.seed,
        )
        has_constraint = settings.has_constraint(list(indices.values()))
        return replace(settings, confidence=recorded.confidence) if has_constraint else settings


def review_goals(tuned: Thresholds) -> list[str | None]:
    """Return the distinct review goals of the tuned labels, the most frequent first."""
    goals = Counter(record.review_goal for record in tuned.record.labels if record.status != "fixed")
    return [goal for goal, _ in goals.most_common()]
