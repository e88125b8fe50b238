"""The options that the simulation combines, and how it draws a combination of them."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

CONFIDENCE = 0.9
PREVALENCE = 0.1


@dataclass(frozen=True)
class Combination:
    """One way to call `cutline.tune`, with the size and the shape of the data that it gets.

    `labels` is the number of labels, `shape` is a key of `population.SHAPES`, and `search` is "robust", "exact" or
    "shared". Each option that is true is passed to `tune`.

    Only the grid of joint goals uses the last three. `own_goal` is the first label's goal. With `correlated`, the
    labels come in pairs that have the same truth and nearly the same scores.
    """

    goal: str = "f1"
    guarantee: bool = False
    review: str | None = None
    slices: bool = False
    groups: bool = False
    weights: bool = False
    prevalence: bool = False
    amounts: bool = False
    search: str = "robust"
    shape: str = "real"
    rows: int = 2000
    labels: int = 5
    own_goal: str | None = None
    correlated: bool = False
    multiclass: bool = False

    @property
    def arguments(self) -> dict[str, Any]:
        """The keyword arguments for `cutline.tune`. The columns that they name are those of `Population.draw`."""
        return {
            "goal": {"label 0": self.own_goal, "*": self.goal} if self.own_goal else self.goal,
            "confidence": CONFIDENCE if self.guarantee else None,
            "review": self.review,
            "by": "slice" if self.slices else None,
            "groups": "group" if self.groups else None,
            "weight": "weight" if self.weights else None,
            "prevalence": PREVALENCE if self.prevalence else None,
            "amount": "amount" if self.amounts else None,
            "method": "exact" if self.search == "exact" else "robust",
            "shared": self.search == "shared",
        }

    @property
    def traits(self) -> list[str]:
        """A name for each of its choices, such as "slices" or "shape: ties". The results are tabulated by these."""
        chosen = ((field.name, getattr(self, field.name)) for field in fields(self))
        return [name if value is True else f"{name}: {value}" for name, value in chosen if value]


# A value that is listed twice is drawn twice as often.
CHOICES: dict[str, tuple[Any, ...]] = {
    "goal": (
        "f1",
        "micro-f1",
        "mcc",
        "cost:fp=1,fn=10",
        "cost:fp=1,fn=10",
        "precision>=0.8",
        "precision>=0.8",
        "recall>=0.8",
        "recall>=0.8",
        "fpr<=2%",
        "npv>=0.98",
        "flagged<=5%",
        "f2 and precision>=0.5",
    ),
    "guarantee": (False, True),
    "review": (None, None, "recall>=0.9", "flagged<=10%"),
    "slices": (False, False, True),
    "groups": (False, False, True),
    "weights": (False, False, True),
    "prevalence": (False, False, True),
    "amounts": (False, True),
    "search": ("robust", "robust", "robust", "robust", "exact", "shared"),
    "shape": ("real", "real", "real", "ties", "two modes", "saturation", "few levels"),
    "rows": (500, 2000, 2000, 5000),
    "labels": (1, 1, 5, 5, 20),
}

ROUTER_GOALS = ("micro-precision>=0.9", "coverage>=0.8")
JOINT_CHOICES: dict[str, tuple[Any, ...]] = {
    "goal": (
        "any-fpr<=2%",
        "any-fpr<=2%",
        "any-flagged<=10%",
        "any-recall>=0.8",
        "any-precision>=0.85",
        "any-f1",
        "any-f2 and any-fpr<=5%",
        "micro-precision>=0.8",
        "micro-precision>=0.8",
        "micro-recall>=0.7",
        "samples-f1",
        "fpr<=2%",  # a goal for each label has an estimate for whole rows too
    ),
    "multiclass": (False, False, False, False, True),
    "own_goal": (None, None, None, None, "f1", "precision>=0.8"),
    "correlated": (False, False, True),
    "guarantee": (False, True),
    "review": (None, None, None, None, "recall>=0.9"),
    "groups": (False, False, True),
    "weights": (False, False, True),
    "search": ("robust",) * 7 + ("shared",),
    "shape": CHOICES["shape"],
    "rows": (200, 500, 2000, 2000, 5000),
    "labels": (2, 5, 5, 8, 20),
}


def draw_joint_combination(rng: np.random.Generator) -> Combination:
    """Draw a combination that has a joint goal. Options that cutline refuses together are not drawn together."""
    chosen = {name: values[rng.integers(len(values))] for name, values in JOINT_CHOICES.items()}
    if chosen["multiclass"]:
        goal = ROUTER_GOALS[rng.integers(len(ROUTER_GOALS))]
        chosen |= {"goal": goal, "review": None, "correlated": False, "labels": max(chosen["labels"], 5)}
    chosen["guarantee"] &= "=" in chosen["goal"]
    chosen["weights"] &= not chosen["guarantee"]
    if chosen["search"] == "shared" or chosen["goal"] == "fpr<=2%":
        chosen["own_goal"] = None
    return Combination(**chosen)


def draw_combination(rng: np.random.Generator) -> Combination:
    """Draw each choice independently. Amounts go only with a cost, and a guarantee only with a constraint."""
    chosen = {name: values[rng.integers(len(values))] for name, values in CHOICES.items()}
    chosen["amounts"] &= chosen["goal"].startswith("cost")
    chosen["guarantee"] &= bool(chosen["review"]) or any(sign in chosen["goal"] for sign in "<>")
    return Combination(**chosen)
