"""What the user wants of the tuner: the goals, and the settings."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import lru_cache
from typing import Any, Self

from cutline.data.dataset import Dataset
from cutline.errors import InputError
from cutline.phrases import quoted
from cutline.rule.rule import Rule
from cutline.rule.thresholds import Thresholds
from cutline.tuning.goals import Goal, goals_for, parse_goal


@dataclass(frozen=True)
class GoalForm:
    """A goal in the user's terms. `{}` stands for its number, in the goal and in the words that ask for it."""

    title: str
    goal: str
    words: str = ""
    usual: str = ""

    def number_in(self, goal: str) -> str | None:
        """What fills this form to give `goal`; None if nothing does."""
        if self.goal.endswith("%") and (share := re.fullmatch(r"(.*=)(0?\.\d+)", goal)):
            goal = f"{share[1]}{(Decimal(share[2]) * 100).normalize():f}%"
        match = re.fullmatch(re.escape(self.goal).replace(r"\{\}", r"([\d.]+)"), goal)
        return match and (match[1] if self.words else "")


GOAL_FORMS = (
    GoalForm("Balance misses and false alarms (F1)", "f1"),
    GoalForm("Balance them over all labels (micro-F1)", "micro-f1"),
    GoalForm("False alarms are costly", "precision>={}%", "precision ≥{}%", "90"),
    GoalForm("Misses are costly", "recall>={}%", "recall ≥{}%", "95"),
    GoalForm("Only so many can be reviewed", "flagged<={}%", "flag ≤{}% of rows", "2"),
    GoalForm("Few negatives may be flagged", "fpr<={}%", "flag ≤{}% of them", "1"),
    GoalForm("The least cost", "cost:fp=1,fn={}", "a miss costs{}false alarms", "20"),
    GoalForm("Favour recall or precision (F-beta)", "f{}", "beta{}", "2"),
    GoalForm("Matthews correlation", "mcc"),
    GoalForm("Youden's J", "youden"),
)
USUAL_CONFIDENCE = 0.9
USUAL_REVIEW = "recall>=95%"


def forms_for(data: Dataset) -> list[int]:
    """Which of `GOAL_FORMS` make sense for this data."""

    def suits(form: GoalForm) -> bool:
        try:
            goals_for(data, form.goal.format(form.usual))
        except InputError:
            return False
        return len(data.names) > 1 or form.goal != "micro-f1"

    return [at for at, form in enumerate(GOAL_FORMS) if suits(form)]


def form_of(goal: str) -> tuple[int | None, str | None]:
    """The form that gives this goal, and its number."""
    filled = ((at, form.number_in(goal)) for at, form in enumerate(GOAL_FORMS))
    return next(((at, number) for at, number in filled if number is not None), (None, None))


@dataclass(frozen=True)
class Aim:
    """Goals are kept as they were typed, so one with a slip can be mended, and is never passed over."""

    goal: str = "f1"
    own_goals: Mapping[int, str] = field(default_factory=dict)  # by label
    review: str | None = None  # the goal of the review cut
    confidence: float | None = USUAL_CONFIDENCE  # of any floors
    shared: bool = False
    method: str = "robust"
    seed: int = 0

    def goal_of(self, label: int) -> str:
        return self.own_goals.get(label, self.goal)

    def by_name(self, names: Sequence[str]) -> dict[str, str]:
        """The goals as the tuner takes them."""
        return {"*": self.goal} | {names[label]: goal for label, goal in self.own_goals.items()}

    def for_rule(self, rule: Rule) -> Self:
        """With a review goal just if the rule has review cuts."""
        return replace(self, review=(self.review or USUAL_REVIEW) if rule.has_review else None)

    def with_goal_of(self, label: int, goal: str) -> Self:
        """A blank goal hands the label back to the common one."""
        goals = {**self.own_goals, label: goal.strip()}
        return replace(self, own_goals={at: one for at, one in sorted(goals.items()) if one})

    def has_floor(self, labels: Sequence[int]) -> bool:
        return any(re.search("[<>≤≥]", goal) for goal in {self.review or "", *map(self.goal_of, labels)})

    def trouble(self, data: Dataset) -> str | None:
        """What is wrong with the first goal that the tuner would refuse."""
        owners = {goal: f"{quoted(data.names[label])}: " for label, goal in self.own_goals.items()} | {self.goal: ""}
        for goal, owner in (({self.review: "the review goal: "} if self.review else {}) | owners).items():
            try:
                goals_for(data, goal)
            except InputError as refusal:
                return f"{owner}{refusal}"
        return None

    def to_dict(self, names: Sequence[str]) -> dict[str, Any]:
        return {**vars(self), "own_goals": {names[label]: goal for label, goal in self.own_goals.items()}}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any], labels: Mapping[str, int]) -> Self:
        """`labels` gives the place here of each name that the file uses."""
        own = {labels[name]: str(goal) for name, goal in stored["own_goals"].items() if name in labels}
        review, confidence = stored["review"], stored["confidence"]
        settings = confidence and float(confidence), bool(stored["shared"]), str(stored["method"]), int(stored["seed"])
        return cls(str(stored["goal"]), own, review and str(review), *settings)

    @classmethod
    def behind(cls, tuned: Thresholds, labels: Mapping[str, int]) -> Self:
        """From the record of a tuning that was made elsewhere. Its commonest goal becomes the common one."""
        recorded = zip(tuned.names, tuned.record.labels, strict=True)
        goals = {name: one.goal for name, one in recorded if one.goal and one.status != "fixed"}
        if not goals:
            return cls()
        common = Counter(goals.values()).most_common(1)[0][0]
        own = {name: goal for name, goal in goals.items() if goal != common}
        review = next(filter(None, review_goals(tuned)), None)
        aim = cls.from_dict(
            {**vars(cls()), **tuned.record.settings, "goal": common, "own_goals": own, "review": review}, labels
        )
        return aim if aim.has_floor(list(labels.values())) else replace(aim, confidence=USUAL_CONFIDENCE)


def review_goals(tuned: Thresholds) -> list[str | None]:
    """Those of its tuned labels, the commonest first."""
    goals = Counter(one.more.get("review_goal") for one in tuned.record.labels if one.status != "fixed")
    return [goal for goal, _ in goals.most_common()]


@lru_cache(maxsize=1024)  # asked for every label after every move
def understood(goal: str) -> Goal | None:
    try:
        return parse_goal(goal)
    except InputError:
        return None
