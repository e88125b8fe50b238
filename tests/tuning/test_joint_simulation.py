"""A quick, seeded part of `python -m benchmarks.simulation --joint`, and of `python -m benchmarks joint`."""

import pytest

from benchmarks.joint import gains_over_shared, simulated_router, simulated_tagger
from benchmarks.simulation.combinations import JOINT_CHOICES, ROUTER_GOALS
from benchmarks.simulation.grid import LEAST_COVERAGE, MOST_ALARMS, MOST_BROKEN, Rates, simulate
from benchmarks.simulation.population import RealScores

pytestmark = pytest.mark.slow
COMBINATIONS, TRIALS = 50, 2


def test_intervals_guarantees_and_check_meet_their_targets_under_joint_goals():
    real = RealScores.load()
    results = [simulate(real, number, TRIALS, joint=True) for number in range(COMBINATIONS)]
    assert not any(result.refusal for result in results)
    rates = Rates.mean(list(map(Rates.of, results)))
    assert min(rates.labels, rates.averages) >= LEAST_COVERAGE and abs(rates.bias) < 0.02
    assert rates.broken <= MOST_BROKEN and rates.alarms <= MOST_ALARMS

    used = {trait for result in results for trait in result.combination.traits}
    assert {"guarantee", "groups", "weights", "correlated", "multiclass", "own_goal: f1"} <= used
    assert {f"goal: {goal}" for goal in (*JOINT_CHOICES["goal"], *ROUTER_GOALS)} <= used


@pytest.mark.parametrize(
    ("make", "labels", "goal"), [(simulated_tagger, 8, "any-fpr<=5%"), (simulated_router, 20, "micro-precision>=0.9")]
)
def test_on_few_rows_a_joint_goal_gains_much_over_a_shared_threshold_or_loses_little(make, labels, goal):
    (miscalibrated,), (calibrated,) = (gains_over_shared(make(labels, spread), goal, (200,), 5) for spread in (1.5, 0))
    assert miscalibrated.gain > 0.02 and calibrated.gain > -0.01
