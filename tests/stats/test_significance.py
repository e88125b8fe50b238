"""Effective sample sizes and the tests of a share, against SciPy and against their definitions."""

import math

import numpy as np
import pytest
from scipy.stats import betabinom, binom

from cutline.stats.sample_size import design_effect, effective_size
from cutline.stats.significance import binomial_tail, chance_of_missing


def test_the_effective_size_counts_equal_rows_and_whole_groups():
    assert effective_size(np.full(40, 2.5)) == pytest.approx(40)
    assert effective_size(np.array([1, 1, 2])) == pytest.approx(16 / 6)
    assert effective_size(np.array([1.0, 2.0]), repeats=np.array([2, 1])) == pytest.approx(16 / 6)
    assert effective_size(np.ones(40), np.arange(40) // 4) == pytest.approx(10)
    assert design_effect(np.ones(40), np.arange(40) // 4) == pytest.approx(4)


def test_no_rows_have_no_size_and_no_design_effect():
    assert (effective_size(np.zeros(0)), effective_size(np.zeros(3)), design_effect(np.zeros(3))) == (0, 0, 1)


def test_the_binomial_tail_equals_scipys():
    successes = np.arange(31)
    assert binomial_tail(successes, 30, 0.3) == pytest.approx(binom.sf(successes - 1, 30, 0.3), rel=1e-9, abs=0)


@pytest.mark.parametrize(("bound", "trials", "tuned"), [(0.9, 50, 30), (0.5, 40, 1), (1.0, 20, 60), (0.8, 30, 0)])
def test_the_chance_of_missing_is_the_larger_of_two_tails(bound, trials, tuned):
    successes = np.arange(trials + 1)
    expected = binom.cdf(successes, trials, bound)
    if tuned:
        fewest = math.ceil(bound * tuned - 1e-9)
        expected = np.maximum(expected, betabinom.cdf(successes, trials, fewest, tuned - fewest + 1))
    expected[successes / trials >= bound] = 1
    found = chance_of_missing(successes / trials, bound, trials, tuned, at_least=True)
    assert found == pytest.approx(expected, rel=1e-8, abs=0)


def test_a_budget_is_tested_as_the_constraint_on_its_complement():
    budget = chance_of_missing(0.025, 0.02, 2_000_000, 5000, at_least=False)
    assert budget == pytest.approx(betabinom.sf(49_999, 2_000_000, 101, 4900), rel=1e-5)
    assert budget == pytest.approx(chance_of_missing(0.975, 0.98, 2_000_000, 5000, at_least=True))


def test_nothing_is_missed_without_trials():
    assert chance_of_missing([0.0, np.nan], 0.9, [0, 10], 100, at_least=True).tolist() == [1, 1]
