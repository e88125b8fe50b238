"""Runs many trials of many combinations, and sums up how often their claims were true."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import cutline
from benchmarks.simulation.combinations import Combination, draw_combination, draw_joint_combination
from benchmarks.simulation.population import Population, RealScores
from benchmarks.simulation.trial import Claim, Trial, run_trial
from cutline.measures.counts import Z_95

LEAST_COVERAGE = 0.92
MOST_BROKEN = 0.12
MOST_ALARMS = 0.06
FEWEST_REPEATS = 5  # of a claim, to measure the error that its interval should match


@dataclass(frozen=True)
class Result:
    """The trials of one combination. There are none if cutline refuses it, and `refusal` then gives its reason."""

    number: int
    combination: Combination
    trials: list[Trial]
    refusal: str | None = None


def simulate(
    real: RealScores, number: int, trials: int, seed: int = 0, with_check: bool = True, joint: bool = False
) -> Result:
    """Run the combination that has this `number` in the grid, or with `joint` in the grid of joint goals.

    Another `seed` draws other rows from its population.
    """
    rng = np.random.default_rng(number)
    combination = draw_joint_combination(rng) if joint else draw_combination(rng)
    population, rng = Population.of(real, combination, rng), np.random.default_rng([number, seed, 1])
    try:
        with warnings.catch_warnings(action="ignore"):
            return Result(number, combination, [run_trial(population, rng, with_check, joint) for _ in range(trials)])
    except cutline.InputError as error:
        return Result(number, combination, [], str(error))


class Rates(NamedTuple):
    """How well some combinations did. Each one counts equally, and a value is NaN if none of them gives it.

    Attributes:
        labels, averages: How often the 95% intervals cover, for one label and for all labels together.
        bias: The mean of the estimate minus the truth, for the averages that lie between 0 and 1.
        width: The median width of an average's interval, as a multiple of the width that its real errors need.
        withheld: The share of estimates that were null.
        broken: How often a 90% guarantee is broken.
        alarms: How often `check` fails on new rows of the same population.
    """

    labels: float
    averages: float
    bias: float
    width: float
    withheld: float
    broken: float
    alarms: float

    @classmethod
    def of(cls, result: Result) -> "Rates":
        trials = result.trials
        claims = [claim for trial in trials for claim in trial.claims]
        averages = [claim for claim in claims if claim.kind == "average"]
        withheld = sum(trial.withheld for trial in trials)
        return cls(
            labels=_mean(claim.is_covered for claim in claims if claim.kind == "label"),
            averages=_mean(claim.is_covered for claim in averages),
            bias=_mean(claim.value - claim.true for claim in averages if "cost" not in claim.name),
            width=_relative_width(averages),
            withheld=withheld / max(withheld + len(claims), 1),
            broken=_mean(is_broken for trial in trials for is_broken in trial.broken),
            alarms=_mean(trial.alarm for trial in trials if trial.alarm is not None),
        )

    @classmethod
    def mean(cls, rates: Sequence["Rates"]) -> "Rates":
        return cls(*(_mean(value for value in column if not np.isnan(value)) for column in zip(*rates, strict=True)))

    @property
    def excess(self) -> float:
        """By how much the worst rate misses its target. It is negative if all of them meet their targets."""
        misses = (LEAST_COVERAGE - self.labels, LEAST_COVERAGE - self.averages)
        return float(np.nanmax([*misses, self.broken - MOST_BROKEN, self.alarms - MOST_ALARMS, -1]))


def _mean(values: Iterable[float]) -> float:
    listed = list(values)
    return float(np.mean(listed)) if listed else np.nan


def _relative_width(claims: Iterable[Claim]) -> float:
    """Compare the width of each claim's intervals with ±1.96 times its root-mean-square error. Return the median."""
    by_name = defaultdict(list)
    for claim in claims:
        by_name[claim.name].append((claim.high - claim.low, (claim.value - claim.true) ** 2))
    means = [np.mean(repeats, axis=0) for repeats in by_name.values() if len(repeats) >= FEWEST_REPEATS]
    ratios = [width / (2 * Z_95 * squared_error**0.5) for width, squared_error in means if squared_error > 1e-12]
    return float(np.median(ratios)) if ratios else np.nan
