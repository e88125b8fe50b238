"""The goals and the tuner's settings, as the user entered them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Self

from cutline.data.dataset import Dataset
from cutline.errors import InputError, message_of
from cutline.messages import Message
from cutline.phrases import quoted
from cutline.rule.record import WorkspaceRecord
from cutline.rule.rule import Rule
from cutline.rule.thresholds import Thresholds
from cutline.tuning.goals import Goal, parse_goal
from cutline.tuning.label_goals import goals_for

DEFAULT_CONFIDENCE = 0.9  # when the user switches the guarantee on
DEFAULT_REVIEW_GOAL = "recall>=95%"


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
        return any(goal.all_constraints for goal in self.valid_goals(labels))

    def valid_goals(self, labels: Sequence[int]) -> list[Goal]:
        """Return the review goal and the distinct goals of `labels`, without any that cannot be parsed."""
        return [goal for goal in map(parsed_goal, {self.review or "", *map(self.goal_of, labels)}) if goal]

    def goal_or_default(self, data: Dataset) -> str:
        """Return the common goal, or the default one if it is mistyped or does not suit `data`."""
        return GoalSettings.goal if goal_error(data, self.goal) else self.goal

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
