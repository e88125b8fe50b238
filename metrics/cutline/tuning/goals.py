"""What a threshold is chosen for: at most one merit to maximise, under any floors."""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.errors import InputError
from cutline.measures.counts import Counts, ratio
from cutline.phrases import quoted
from cutline.rule.record import LabelRecord
from cutline.rule.scale import Scale
from cutline.stats.intervals import SHARES
from cutline.tuning.goal_figures import (
    F1_FIGURE,
    PRECISION,
    RECALL,
    SENSITIVITY,
    SPECIFICITY,
    Burden,
    Cost,
    FBeta,
    Figure,
    Youden,
)

NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,3})?"
EXAMPLES = (
    "f1, f2, mcc, youden, micro-f1, precision>=0.9, recall>=0.95, specificity>=0.9, npv>=0.99, fpr<=0.01, flagged<=2%, "
    "cost:fp=1,fn=20, fixed:0.35, or several joined, as in f2 and precision>=0.2"
)
LARGEST_BETA = 1e6  # its square must stay far from overflow


class FloorWord(NamedTuple):
    figure: Figure
    other_side: Figure  # what is given up to meet the floor
    asks_for_flags: bool  # a lower cut tends to meet it; a higher one meets the others


FLOOR_WORDS = {
    "precision": FloorWord(PRECISION, RECALL, False),
    "ppv": FloorWord(Figure("precision", "PPV"), SENSITIVITY, False),
    "recall": FloorWord(RECALL, PRECISION, True),
    "sensitivity": FloorWord(SENSITIVITY, SPECIFICITY, True),
    "specificity": FloorWord(SPECIFICITY, SENSITIVITY, False),
    "npv": FloorWord(Figure("npv", "NPV"), SPECIFICITY, True),
    "fpr": FloorWord(Burden("fpr", "false-positive rate"), RECALL, False),
    "flagged": FloorWord(Burden("flagged", "flagged share"), RECALL, False),
}


@dataclass(frozen=True)
class Constraint:
    """A bound on one share. `word` is one of `FLOOR_WORDS`."""

    text: str
    word: str
    bound: float

    @property
    def figure(self) -> Figure:
        return FLOOR_WORDS[self.word].figure

    @property
    def rate(self) -> str:
        """The figure's key, whichever synonym was written."""
        return self.figure.key

    @property
    def at_least(self) -> bool:
        return not self.figure.lower_is_better

    @property
    def asks_for_flags(self) -> bool:
        return FLOOR_WORDS[self.word].asks_for_flags

    def share(self, counts: Counts) -> tuple[Array, Array]:
        """The figure as (hits, trials)."""
        return SHARES[self.rate](counts)

    def successes(self, counts: Counts) -> tuple[Array, Array, float]:
        """The floor as 'at least this share of these trials succeed'."""
        hits, trials = self.share(counts)
        return (hits, trials, self.bound) if self.at_least else (trials - hits, trials, 1 - self.bound)

    def margin(self, counts: Counts) -> Array:
        """By how much the figure clears the bound; negative where it falls short."""
        hits, trials = self.share(counts)
        value = ratio(hits, trials)
        if self.rate == "specificity":  # with no negatives none is flagged, as fpr<=0 would have it
            value = value + (trials == 0)
        return np.asarray(value - self.bound if self.at_least else self.bound - value)

    def holds(self, counts: Counts) -> Array:
        return np.asarray(self.margin(counts) >= 0)


@dataclass(frozen=True)
class Goal:
    """Without a `merit`, as little as possible is given up for the `floors`. `pooled` is for micro-F1."""

    text: str
    _: KW_ONLY
    merit: Figure | None = None
    floors: tuple[Constraint, ...] = ()
    pooled: bool = False

    @classmethod
    def under(cls, *floors: Constraint) -> "Goal":
        return cls(" and ".join(floor.text for floor in floors), floors=floors)

    @property
    def is_fixed(self) -> bool:
        return False

    @property
    def aim(self) -> Figure | None:
        """What is maximised under the floors: the merit, or F1 where floors bound the cut from both sides."""
        pull_both_ways = len({floor.asks_for_flags for floor in self.floors}) > 1
        return self.merit or (F1_FIGURE if pull_both_ways else None)

    @property
    def cost(self) -> Cost | None:
        return self.merit if isinstance(self.merit, Cost) else None

    @property
    def figures(self) -> tuple[Figure, ...]:
        """Those that tell how the goal fares, the leading one first."""
        named = [*filter(None, [self.merit]), *(floor.figure for floor in self.floors)]
        if self.floors and self.aim is None:
            named.append(FLOOR_WORDS[self.floors[0].word].other_side)
        return tuple({figure.key: figure for figure in named}.values()) or (F1_FIGURE,)

    @property
    def figure(self) -> Figure:
        """The one that leads."""
        return self.figures[0]

    @property
    def needs_truth(self) -> bool:
        return self.merit is not None or any(floor.rate != "flagged" for floor in self.floors)

    def met(self, counts: Counts) -> Array:
        """Where every floor holds; so everywhere, if there is none."""
        masks = [np.ones(np.shape(counts.tp), bool), *(floor.holds(counts) for floor in self.floors)]
        return np.asarray(np.all(masks, axis=0))

    def pools(self, figure: Figure) -> bool:
        """Whether this one of `figures` is over all labels' cells together."""
        return self.pooled and figure == self.merit

    def title_of_all(self, figure: Figure, labels: int) -> str:
        """What to call one of `figures` for so many labels together."""
        if labels == 1 or figure == self.cost:
            return figure.title
        if self.pools(figure):
            return "micro-F1"
        return f"macro-{figure.title}" if isinstance(figure, FBeta) else f"mean {figure.title}"

    def fixed_cut(self, scale: Scale) -> float | None:
        return None


@dataclass(frozen=True)
class Fixed(Goal):
    """`cut` is for a threshold that came from one, and may not lead back to it."""

    threshold: float
    cut: float | None = None

    @property
    def is_fixed(self) -> bool:
        return True

    def fixed_cut(self, scale: Scale) -> float:
        return float(scale.cuts(self.threshold)) if self.cut is None else self.cut


GoalsLike = str | Goal | Mapping[str, str | Goal]  # one for all labels, or by label with "*" for the rest

F1 = Goal("f1", merit=F1_FIGURE)


def share_of(number: str, percent: str) -> float:
    return float(Decimal(number) / 100 if percent else number)


def _floor(text: str, word: str, operator: str, number: str, percent: str) -> Goal:
    floor = Constraint(text, word, share_of(number, percent))
    wanted = ">=" if floor.at_least else "<="
    if operator != wanted:
        raise InputError(f"the goal {quoted(text)} points the wrong way. Write {word}{wanted}{number}{percent}.")
    if not 0 <= floor.bound <= 1:
        raise InputError(
            f"the goal {quoted(text)} needs a share from 0 to 1, or a percentage such as {word}{wanted}90%."
        )
    return Goal.under(floor)


def _cost(text: str, listed: str) -> Goal:
    pairs = [pair.split("=") for pair in listed.split(",")]
    prices = {outcome: float(price) for outcome, price in pairs}
    mistakes = [prices.get(outcome, math.nan) for outcome in ("fp", "fn")]
    if len(prices) < len(pairs) or not all(map(math.isfinite, prices.values())):
        raise InputError(f"the goal {quoted(text)} needs one finite cost for each outcome that it names.")
    if not all(price >= 0 for price in mistakes) or not any(prices.values()):
        raise InputError(f"the goal {quoted(text)} needs a cost for fp and for fn, neither negative, not both 0.")
    tp, fp, fn, tn = (prices.get(outcome, 0.0) for outcome in ("tp", "fp", "fn", "tn"))
    return Goal(text, merit=Cost(tp=tp, fp=fp, fn=fn, tn=tn))


def _f_beta(text: str, beta: str) -> Goal:
    if not 0 < float(beta) < LARGEST_BETA:
        raise InputError(f"the goal {quoted(text)} needs a beta above 0, as in f1, f2 or f0.5.")
    return Goal(text, merit=FBeta(f"f{float(beta):g}", f"F{float(beta):g}", float(beta)))


PRICE = rf"[tf][pn]={NUMBER}"
FORMS: dict[str, Callable[..., Goal]] = {
    rf"(?:macro[-_]?)?f({NUMBER})": _f_beta,
    r"mcc": lambda text: Goal(text, merit=Figure("mcc", "MCC")),
    r"youden": lambda text: Goal(text, merit=Youden("youden", "Youden's J")),
    r"micro[-_]?f1": lambda text: Goal(text, merit=F1_FIGURE, pooled=True),
    rf"({'|'.join(FLOOR_WORDS)})([<>]=?)({NUMBER})(%?)": _floor,
    rf"cost:({PRICE}(?:,{PRICE})*)": _cost,
    rf"fixed:({NUMBER})": lambda text, number: Fixed(text, float(number)),
}


def _parse_part(part: str) -> Goal:
    text = re.sub(r"\s", "", part).lower().replace("≥", ">=").replace("≤", "<=")
    for form, make in FORMS.items():
        if match := re.fullmatch(form, text):
            return make(text, *match.groups())
    raise InputError(f"{quoted(part.strip())} is not a goal. Goals look like: {EXAMPLES}. Quote them in a shell.")


def parse_goal(given: object) -> Goal:
    if isinstance(given, Goal):
        return given
    written = re.split(r"\s+and\s+", str(given), flags=re.IGNORECASE)
    parts = list({part.text: part for part in map(_parse_part, written)}.values())
    if len(parts) == 1:
        return parts[0]
    text, merits = " and ".join(part.text for part in parts), [part for part in parts if part.merit]
    if any(part.is_fixed for part in parts):
        raise InputError(f"the goal {quoted(text)} fixes the threshold, which leaves nothing to choose. Keep one part.")
    if len(merits) > 1:
        raise InputError(
            f"one threshold cannot be the best for both {quoted(merits[0].text)} and {quoted(merits[1].text)}. Keep "
            "one, and join floors to it, as in f2 and precision>=0.2."
        )
    floors = tuple(floor for part in parts for floor in part.floors)
    return replace(merits[0], text=text, floors=floors) if merits else Goal(text, floors=floors)


def recorded_goals(labels: Sequence[LabelRecord]) -> list[Goal]:
    """Those of a thresholds file. A plain file names none, and is judged by F1."""
    parsed = {text: parse_goal(text or F1) for text in {label.goal for label in labels}}
    return [parsed[label.goal] for label in labels]


def goals_for(dataset: Dataset, given: object, otherwise: Goal = F1) -> list[Goal]:
    """One goal for each label. A mapping's other labels take its "*", or else `otherwise`."""
    by_label = dict(given) if isinstance(given, Mapping) else {"*": given}
    goals = [parse_goal(by_label.pop("*", otherwise))] * len(dataset.names)
    for name, goal in by_label.items():
        goals[dataset.index(name)] = parse_goal(goal)
    return goals if dataset.has_negatives else [_for_spans(goal) for goal in goals]


def _for_spans(goal: Goal) -> Goal:
    floors = tuple(replace(floor, word="recall") if floor.rate == "recall" else floor for floor in goal.floors)
    goal = replace(goal, floors=floors)  # sensitivity is told beside specificity, which spans lack
    if any(figure.needs_negatives for figure in goal.figures):
        raise InputError(
            f"the goal {quoted(goal.text)} needs true negatives, and spans have none, since the non-entities "
            "cannot be counted. Use f1, a precision or recall floor, or a cost."
        )
    return goal


def leading_goal(goals: Sequence[Goal]) -> tuple[Goal, Array]:
    """The goal that speaks for a tuning, which is the commonest, and its labels. Fixed labels count towards it."""
    free = Counter(goal.text for goal in goals if not goal.is_fixed)
    if not free:
        return F1, np.arange(len(goals))
    text = free.most_common(1)[0][0]
    leader = next(goal for goal in goals if goal.text == text)
    return leader, np.flatnonzero([goal.text == text or goal.is_fixed for goal in goals])
