"""What a threshold is chosen for."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.core.counts import Counts, ratio
from cutline.core.dataset import Dataset
from cutline.errors import InputError
from cutline.phrases import quoted

Merit = Callable[[Counts], Array]

NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,3})?"
EXAMPLES = (
    "f1, f2, mcc, youden, micro-f1, precision>=0.9, recall>=0.95, fpr<=0.01, flagged<=2%, cost:fp=1,fn=20, fixed:0.35"
)

# Each floor's rate as (hits, trials), and whether it is a lower bound.
FLOORS: dict[str, tuple[Callable[[Counts], tuple[Array, Array]], bool]] = {
    "precision": (lambda c: (c.tp, c.flagged), True),
    "recall": (lambda c: (c.tp, c.support), True),
    "fpr": (lambda c: (c.fp, c.negatives), False),
    "flagged": (lambda c: (c.flagged, c.total), False),
}


@dataclass(frozen=True)
class Goal:
    text: str


GoalsLike = str | Goal | Mapping[str, str | Goal]  # one for all labels, or by label with "*" for the rest


@dataclass(frozen=True)
class Best(Goal):
    """Maximise `merit`, which never falls with more hits nor rises with more false flags."""

    merit: Merit


@dataclass(frozen=True)
class Cost(Best):
    """The least total cost. A miss may be scaled by the amount at stake."""


@dataclass(frozen=True)
class Micro(Goal):
    """The best F1 over all cells together."""


@dataclass(frozen=True)
class Fixed(Goal):
    threshold: float
    cut: float | None = None


@dataclass(frozen=True)
class Floor(Goal):
    rate: str
    bound: float

    @property
    def at_least(self) -> bool:
        return FLOORS[self.rate][1]

    def share(self, counts: Counts) -> tuple[Array, Array]:
        return FLOORS[self.rate][0](counts)

    def successes(self, counts: Counts) -> tuple[Array, Array, float]:
        """The floor as 'at least this share of these trials succeed'."""
        hits, trials = self.share(counts)
        return (hits, trials, self.bound) if self.at_least else (trials - hits, trials, 1 - self.bound)

    def holds(self, counts: Counts) -> Array:
        value = ratio(*self.share(counts))
        return np.asarray(value >= self.bound if self.at_least else value <= self.bound)


def f_beta(beta: float) -> Merit:
    weight = beta * beta
    return lambda c: ratio((1 + weight) * c.tp, (1 + weight) * c.tp + weight * c.fn + c.fp)


def mcc(counts: Counts) -> Array:
    tp, fp, fn, tn = (np.asarray(part, np.float64) for part in counts)
    return ratio(tp * tn - fp * fn, np.sqrt(np.maximum((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn), 0)))


def youden(counts: Counts) -> Array:
    return np.asarray(counts.recall - counts.fpr)


def cost(false_flag: float, miss: float) -> Merit:
    return lambda c: np.asarray(-(false_flag * c.fp + miss * c.fn))


F1 = Best("f1", f_beta(1))


def share_of(number: str, percent: str) -> float:
    return float(Decimal(number) / 100 if percent else number)


def _floor(text: str, rate: str, operator: str, number: str, percent: str) -> Goal:
    bound, wanted = share_of(number, percent), ">=" if FLOORS[rate][1] else "<="
    if operator != wanted:
        raise InputError(f"the goal {quoted(text)} points the wrong way. Write {rate}{wanted}{number}{percent}.")
    if not 0 <= bound <= 1:
        raise InputError(
            f"the goal {quoted(text)} needs a share from 0 to 1, or a percentage such as {rate}{wanted}90%."
        )
    return Floor(text, rate, bound)


def _cost(text: str, first: str, a: str, second: str, b: str) -> Goal:
    prices = {first: float(a), second: float(b)}
    if len(prices) < 2 or not all(0 <= price < math.inf for price in prices.values()) or not any(prices.values()):
        raise InputError(f"the goal {quoted(text)} needs a cost for fp and for fn, neither negative, not both 0.")
    return Cost(text, cost(prices["fp"], prices["fn"]))


def _f_beta(text: str, beta: str) -> Goal:
    if not 0 < float(beta) < 1e6:
        raise InputError(f"the goal {quoted(text)} needs a beta above 0, as in f1, f2 or f0.5.")
    return Best(text, f_beta(float(beta)))


FORMS: dict[str, Callable[..., Goal]] = {
    rf"f({NUMBER})": _f_beta,
    r"mcc": lambda text: Best(text, mcc),
    r"youden": lambda text: Best(text, youden),
    r"micro-f1": Micro,
    rf"({'|'.join(FLOORS)})([<>]=?)({NUMBER})(%?)": _floor,
    rf"cost:(f[pn])=({NUMBER}),(f[pn])=({NUMBER})": _cost,
    rf"fixed:({NUMBER})": lambda text, number: Fixed(text, float(number)),
}


def parse_goal(given: Any) -> Goal:
    if isinstance(given, Goal):
        return given
    text = re.sub(r"\s", "", str(given)).lower().replace("≥", ">=").replace("≤", "<=")
    for form, make in FORMS.items():
        if match := re.fullmatch(form, text):
            return make(text, *match.groups())
    raise InputError(f"{quoted(given)} is not a goal. Goals look like: {EXAMPLES}. Quote them in a shell.")


def goals_for(dataset: Dataset, given: Any) -> list[Goal]:
    """One goal for each label. A mapping's other labels take its "*", or else f1."""
    by_label = dict(given) if isinstance(given, Mapping) else {"*": given}
    goals = [parse_goal(by_label.pop("*", F1))] * len(dataset.names)
    for name, goal in by_label.items():
        goals[dataset.index(name)] = parse_goal(goal)
    for goal in goals if not dataset.has_negatives else ():
        if goal.text in ("mcc", "youden") or goal.text.startswith("fpr"):
            raise InputError(
                f"the goal {quoted(goal.text)} needs true negatives, and spans have none, since the non-entities "
                "cannot be counted. Use f1, a precision or recall floor, or a cost."
            )
    return goals
