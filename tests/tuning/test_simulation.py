"""A quick, seeded part of the grid of options that `python -m benchmarks simulation` runs in full."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.simulation.combinations import CHOICES, draw_combination
from benchmarks.simulation.grid import LEAST_COVERAGE, MOST_ALARMS, MOST_BROKEN, Rates, simulate
from benchmarks.simulation.population import RealScores

pytestmark = pytest.mark.slow
COMBINATIONS, TRIALS = 80, 5


@pytest.fixture(scope="module")
def results():
    """The first combinations of the grid, without the slowest ones, which have 20 labels."""
    real = RealScores.load()
    numbers = [number for number in range(COMBINATIONS) if draw_combination(np.random.default_rng(number)).labels < 20]
    return [result for number in numbers if (result := simulate(real, number, TRIALS)).trials]


def test_intervals_guarantees_and_check_meet_their_targets_when_options_combine(results):
    rates = Rates.mean([Rates.of(result) for result in results])
    assert min(rates.labels, rates.averages) >= LEAST_COVERAGE and rates.width < 1.6 and abs(rates.bias) < 0.02
    assert rates.broken <= MOST_BROKEN and rates.alarms <= MOST_ALARMS and rates.withheld < 0.05

    used = {trait for result in results for trait in result.combination.traits}
    assert {"guarantee", "slices", "groups", "weights", "prevalence", "amounts"} <= used
    assert {f"{name}: {value}" for name in ("goal", "shape", "search") for value in CHOICES[name]} <= used

    def with_a_third_of_the_margins(claim):
        return claim._replace(low=(claim.low + 2 * claim.value) / 3, high=(claim.high + 2 * claim.value) / 3)

    def overconfident(result):
        trials = [
            trial._replace(claims=list(map(with_a_third_of_the_margins, trial.claims))) for trial in result.trials
        ]
        return Rates.of(replace(result, trials=trials))

    assert Rates.mean(list(map(overconfident, results))).excess > 0.1  # so the simulation can fail
