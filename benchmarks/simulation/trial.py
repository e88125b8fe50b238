"""One trial: tune on drawn rows, and set each claim of the result beside the truth."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import cutline
from benchmarks.simulation.population import SLICES, Population
from benchmarks.simulation.true_values import TrueValues
from cutline.tuning.goals import parse_goal

ROUNDING = 1e-4  # of a stored interval's ends
CHECKED_ROWS = (1, 5)  # `check` gets this many times the tuning rows


class Claim(NamedTuple):
    """An estimate with its 95% interval, and the true value.

    `kind` is "label" for one label's metric, and "average" for a value over all labels, such as macro-F1 or the share
    of rows in review. `name` identifies the same claim in every trial of a combination.
    """

    kind: str
    name: str
    value: float
    low: float
    high: float
    true: float

    @property
    def is_covered(self) -> bool:
        return self.low - ROUNDING <= self.true <= self.high + ROUNDING


class Trial(NamedTuple):
    """The results of one trial.

    Attributes:
        claims: Every estimate that has an interval.
        withheld: The number of estimates that were null.
        broken: For each guarantee that was given, whether it is broken.
        alarm: Whether `check` failed on new rows of the same population, or None if it was not run.
    """

    claims: list[Claim]
    withheld: int
    broken: list[bool]
    alarm: bool | None


def run_trial(population: Population, rng: np.random.Generator, with_check: bool = True, joint: bool = False) -> Trial:
    """Run one trial. Raise `cutline.InputError` if the combination is refused.

    With `joint`, the estimates for whole rows are judged too.
    """
    combination = population.combination
    chosen = cutline.tune(population.draw(rng, combination.rows), **combination.arguments)
    judged = _Judged(population, chosen)
    claims, alarm = [*judged.claims(), *(judged.claims_for_whole_rows() if joint else ())], None
    if with_check:
        new_rows = population.draw(rng, combination.rows * rng.choice(CHECKED_ROWS), in_production=True)
        alarm = not cutline.check(new_rows, chosen).passed
    broken = list(judged.broken_guarantees()) if combination.guarantee else []
    return Trial([claim for claim in claims if claim], claims.count(None), broken, alarm)


@dataclass
class _Judged:
    """Tuned thresholds, applied to their whole population."""

    population: Population
    chosen: cutline.Thresholds

    def __post_init__(self) -> None:
        population, shape = self.population, self.population.truth.shape
        by = population.columns["slice"] if population.combination.slices else None
        flagged = self.chosen.apply(population.scores, by=by).reshape(shape)
        self.masks = {"flag": flagged}
        if population.combination.review:
            queued = self.chosen.for_review(population.scores, by=by).reshape(shape)
            self.masks |= {"review": flagged | queued, "queue": queued}

    @property
    def is_joint(self) -> bool:
        return parse_goal(self.population.combination.goal).joint is not None

    def true(self, level: str, slice_name: str | None = None) -> TrueValues:
        """Return the true values of what is flagged ("flag"), in review ("queue"), or either ("review")."""
        rows = slice(None) if slice_name is None else self.population.columns["slice"] == slice_name
        return TrueValues(self.population, self.masks[level], rows)

    def claims(self) -> Iterator[Claim | None]:
        """Yield a claim for each estimate in `expected` that should have an interval, or None if it is null."""
        expected, names, true = self.chosen.expected, self.chosen.names, self.true("flag")
        every_label = np.arange(len(names))
        yield from _claims_by_label("", [expected["labels"][name] for name in names], true)
        if review := expected.get("review_figures"):
            with_review = [expected["labels"][name]["with_review"] for name in names]
            yield from _claims_by_label("with review, ", with_review, self.true("review"))
            yield _claim("average", "review", review["review"], review["interval"], self.true("queue").share_of_rows())
        for average in ("macro", "micro") if len(names) > 1 else ():
            for key, interval in expected[average]["intervals"].items():
                value = getattr(true, average)(key, every_label)
                yield _claim("average", f"{average} {key}", expected[average][key], interval, value)
        for scope, goal in (("goal", expected["goal"]), ("met", expected["goal"].get("met"))):
            labels = np.flatnonzero(np.isin(names, goal["labels"])) if goal and scope == "met" else every_label
            for figure in goal["figures"] if goal else ():
                averaged = true.micro if figure["title"].startswith("micro") else true.macro
                value = true.joint(figure["key"]) if self.is_joint else averaged(figure["key"], labels)
                yield _claim("average", f"{scope} {figure['key']}", figure["value"], figure["interval"], value)

    def claims_for_whole_rows(self) -> Iterator[Claim | None]:
        """Yield a claim for each estimate in `expected["any"]`, which only multi-label data has."""
        expected, true = self.chosen.expected.get("any", {}), self.true("flag")
        for key, interval in expected.get("intervals", {}).items():
            yield _claim("average", f"any {key}", expected[key], interval, true.joint(f"any_{key}"))

    def broken_guarantees(self) -> Iterator[bool]:
        """Yield whether each guarantee is broken: one for each constraint, label and slice that claims one.

        Under a joint goal, only its own constraints count, each once.
        """
        combination, records = self.population.combination, self.chosen.record.labels
        if self.is_joint:
            for constraint in () if records[-1].is_unmet() else parse_goal(combination.goal).all_constraints:
                margin = self.true("flag").joint(constraint.metric.key) - constraint.bound
                yield (margin if constraint.at_least else -margin) < -1e-9
            return
        for level, goal in (("flag", combination.goal), ("review", combination.review)):
            for constraint in parse_goal(goal).constraints if goal else ():
                for place in SLICES if combination.slices else [None]:
                    claimed = [not (label.is_unmet(level, place) or place in label.small_slices) for label in records]
                    if level == "review" and constraint.metric.key == "flagged":
                        values = np.array([self.true("queue", place).share_of_rows()] if all(claimed) else [])
                    else:
                        values = self.true(level, place).by_label(constraint.metric.key)[claimed]
                    margins = values - constraint.bound if constraint.at_least else constraint.bound - values
                    yield from (margins < -1e-9).tolist()


def _claims_by_label(prefix: str, labels: list[Mapping[str, Any]], true: TrueValues) -> Iterator[Claim | None]:
    for key in labels[-1]["intervals"]:
        for index, (label, value) in enumerate(zip(labels, true.by_label(key).tolist(), strict=True)):
            if key in label["intervals"]:
                yield _claim("label", f"{prefix}{key} of label {index}", label[key], label["intervals"][key], value)


def _claim(kind: str, name: str, value: float | None, interval: Any, true: float) -> Claim | None:
    return None if value is None else Claim(kind, name, value, interval[0], interval[1], true)
