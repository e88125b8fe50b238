"""Do the intervals of `evaluate` cover, and what does a guarantee cost? `simulation` tests the claims of `tune`.

The scores are drawn from normal distributions, so every cut's true metrics are known.
"""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import norm

import cutline
from benchmarks.measuring import heading, row
from benchmarks.simulation.trial import ROUNDING
from cutline.arrays import Array
from cutline.measures.counts import Counts
from cutline.measures.metrics import metric_named
from cutline.tuning.goals import parse_goal

TRIALS = 400  # a rate of 5% is then known to within about 2 points


@dataclass(frozen=True)
class World:
    """A source of normal scores, in which the positives lie `separation` standard deviations above the negatives."""

    rows: int = 2000
    prevalence: float = 0.1
    separation: float = 2.0
    group: int = 1  # rows of a group share their truth, and `shared` of their noise
    shared: float = 0.7
    weight_spread: float = 0.0  # the standard deviation of the weights' logarithm

    def draw(self, rng: np.random.Generator, labels: int = 1) -> cutline.Predictions:
        shape = self.rows // self.group, labels
        truth = np.repeat(rng.random(shape) < self.prevalence, self.group, axis=0)
        noise = np.repeat(rng.normal(size=shape), self.group, axis=0)
        if self.group > 1:
            noise = self.shared**0.5 * noise + (1 - self.shared) ** 0.5 * rng.normal(size=truth.shape)
        columns = {
            "groups": np.arange(len(truth)) // self.group,
            "weight": rng.lognormal(0, self.weight_spread, len(truth)),
        }
        return cutline.Predictions(noise + self.separation * truth, truth, kind="raw", columns=columns)

    @property
    def options(self) -> dict[str, Any]:
        used = {"groups": self.group > 1, "weight": self.weight_spread}
        return {name: name for name, is_used in used.items() if is_used}

    def true_counts(self, cuts: Any) -> Counts:
        hits, false_flags = self.prevalence * norm.sf(cuts - self.separation), (1 - self.prevalence) * norm.sf(cuts)
        return Counts.of(hits, false_flags, self.prevalence, 1 - self.prevalence)


PLAIN = World()
WEIGHTED = World(weight_spread=2)
GROUPED = World(rows=8000, separation=2.5, group=8)


def _cuts(chosen: cutline.Thresholds) -> Array:
    return np.array(list(chosen.thresholds.values()))


def _covers(interval: list[float], value: float) -> bool:
    return bool(interval[0] - ROUNDING <= value <= interval[1] + ROUNDING)


def evaluate_covers(world: World, trials: int) -> dict[str, float]:
    """Return how often each interval of `evaluate` contains the true value, at a threshold fixed beforehand."""
    rng, cut = np.random.default_rng(0), world.separation / 2
    true = {
        key: float(metric_named(key).of(world.true_counts(cut)))
        for key in ("precision", "recall", "f1", "specificity", "npv", "mcc")
    }
    true["roc_auc"] = norm.cdf(world.separation / 2**0.5)
    grid = world.true_counts(np.linspace(12, -8, 20_001))
    true["average_precision"] = (np.diff(grid.recall) * grid.precision[1:]).sum()
    covered = dict.fromkeys(true, 0.0)
    for _ in range(trials):
        label = cutline.evaluate(world.draw(rng), cut, intervals=True, **world.options).to_dict()["labels"][0]
        for key, value in true.items():
            covered[key] += _covers(label["intervals"][key], value) / trials
    return covered


def guarantee_broken(world: World, constraint: str, trials: int) -> tuple[float, float]:
    """Return how often a constraint that is guaranteed at 90% confidence fails, and what the guarantee costs.

    The cost is the traded-off metric (recall, under a bound on precision) as a share of the best possible.
    """
    goal = parse_goal(constraint)
    chosen = cutline.tune(world.draw(np.random.default_rng(0), trials), constraint, confidence=0.9, **world.options)
    counts, ideal = world.true_counts(_cuts(chosen)), world.true_counts(np.linspace(-6, 8, 5601))
    is_guaranteed = np.array([label.status != "unmet" for label in chosen.labels])
    given_up = goal.metrics[-1]
    return float((~goal.met(counts) & is_guaranteed).mean()), float(
        given_up.of(counts).mean() / given_up.of(ideal)[goal.met(ideal)].max()
    )


def _range(covered: dict[str, float]) -> str:
    return f"{min(covered.values()):.0%} to {max(covered.values()):.0%}"


def run(_: Path) -> None:
    warnings.simplefilter("ignore")
    heading("`evaluate` on", "95% intervals cover, from the worst metric to the best")
    for title, world in {"plain rows": PLAIN, "uneven weights": WEIGHTED, "groups": GROUPED}.items():
        row(title, _range(evaluate_covers(world, TRIALS)))
    print()
    worlds = {
        "2,000 rows": World(separation=2.5),
        "1,000 groups of 8, alike": GROUPED,
        "40 groups of 200, hardly alike": World(8000, 0.5, 2.5, 200, 0.02),
    }
    heading("constraint at 90% confidence: broken, and kept of the ideal", *worlds)
    for constraint in ("precision>=0.8", "recall>=0.9", "fpr<=0.02", "npv>=0.98"):
        results = (guarantee_broken(world, constraint, TRIALS) for world in worlds.values())
        row(f"`{constraint}`", *(f"{broken:.0%}, {kept:.0%}" for broken, kept in results))
