"""Joint goals: their time beside a plain `tune`, and their results on new rows beside one shared threshold."""

import time
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import cutline
from benchmarks.measuring import heading, made_up, row
from benchmarks.simulation.population import RealScores
from benchmarks.simulation.true_values import joint_value
from cutline.arrays import Array
from cutline.measures.counts import Z_95
from cutline.measures.metrics import Metric
from cutline.tuning.goals import parse_goal
from cutline.tuning.label_goals import in_the_tasks_terms

TIMED_GOALS = ("any-fpr<=1%", "any-recall>=0.9", "any-f1", "micro-precision>=0.9", "samples-f1")
TIMED_ROUTER_GOALS = ("micro-precision>=0.9", "coverage>=0.8")
REPEATS = 5
ROWS = (200, 1000, 3000)
DRAWS = 30
POPULATION = 20_000  # rows of simulated data
SHARED_STEPS = 200  # the points of the shared threshold's trade-off curve
TAGGER_GOALS = ("any-fpr<=5%", "any-recall>=0.9", "micro-precision>=0.8", "any-f1", "samples-f1")
ROUTER_GOALS = ("micro-precision>=0.9", "coverage>=0.8")


@dataclass(frozen=True)
class Model:
    """A model's logits and the truth, each as rows x labels. Tuning rows are drawn from them with replacement."""

    logits: Array
    truth: Array
    task: str = "multilabel"

    def predictions(self, rows: Array | slice = slice(None)) -> cutline.Predictions:
        truth = self.truth[rows].argmax(axis=1) if self.task == "multiclass" else self.truth[rows]
        return cutline.Predictions(self.logits[rows], truth, kind="logits", task=self.task)

    def value(self, key: str, flags: Array) -> float:
        return joint_value(key, flags, self.truth)


def simulated_tagger(labels: int, miscalibration: float) -> Model:
    """Return calibrated logits of labels that differ in prevalence, each then shifted by a random amount."""
    rng, prevalence = np.random.default_rng(0), np.geomspace(0.01, 0.12, labels)
    truth, separation = rng.random((POPULATION, labels)) < prevalence, rng.uniform(2, 3.2, labels)
    logits = separation * (rng.normal(size=truth.shape) + separation * (truth - 0.5))
    return Model(logits + np.log(prevalence / (1 - prevalence)) + rng.normal(0, miscalibration, labels), truth)


def simulated_router(classes: int, miscalibration: float, rows: int = POPULATION) -> Model:
    """Return calibrated logits of equally common classes, each then shifted by a random amount."""
    rng, separation = np.random.default_rng(0), 3.0
    truth = np.eye(classes, dtype=bool)[rng.integers(classes, size=rows)]
    logits = separation * (rng.normal(size=truth.shape) + separation * truth)
    return Model(logits + rng.normal(0, miscalibration, classes), truth, "multiclass")


def time_ratios(model: Model, goals: tuple[str, ...]) -> Iterator[str]:
    """Yield the time of a plain `tune`, and each goal's as a multiple. They run in turns, and the best times count."""
    calls: list[dict[str, Any]] = [{}, *({"goal": goal} for goal in goals), {"goal": goals[0], "confidence": 0.9}]
    best = np.full(len(calls), np.inf)
    for _ in range(REPEATS):
        for number, arguments in enumerate(calls):
            start = time.perf_counter()
            cutline.tune(model.predictions(), **arguments)
            best[number] = min(best[number], time.perf_counter() - start)
    yield f"{best[0]:.2f} s"
    yield from (f"{ratio:.1f}x" for ratio in best[1:] / best[0])


class Gain(NamedTuple):
    """What a joint goal reaches on the whole population, beside one shared threshold that is tuned on the same rows.

    Attributes:
        joint: The mean of the objective, or of the metric that the constraint trades off.
        gain, error: The mean advantage of the joint goal, and its paired standard error.
    """

    joint: float
    gain: float
    error: float

    @property
    def is_worse(self) -> bool:
        return bool(self.gain < -Z_95 * self.error)

    def __str__(self) -> str:
        verdict = " (worse)" if self.is_worse else ""
        return f"{100 * self.joint:.1f}, {100 * self.gain:+.2f} ± {100 * self.error:.2f}{verdict}"


def _results(model: Model, flags: Array, metrics: Sequence[Metric]) -> list[float]:
    """Return each metric, negated if lower is better. With no flag, none is wrong, so a precision counts as 1."""
    values = (1.0 if "precision" in each.key and not flags.any() else model.value(each.key, flags) for each in metrics)
    return [-value if metric.lower_is_better else value for metric, value in zip(metrics, values, strict=True)]


def _shared_frontier(model: Model, metrics: Sequence[Metric]) -> Array:
    """Return `_results` of two metrics at each shared threshold that no other beats in both, as 2 x thresholds."""
    scores = model.logits
    if model.task == "multiclass":
        log_probabilities = scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)
        scores = np.where(scores == scores.max(axis=1, keepdims=True), log_probabilities, -np.inf)
    cuts = np.quantile(scores[model.truth & np.isfinite(scores)], np.linspace(0, 1, SHARED_STEPS), method="lower")
    points = np.array(sorted((_results(model, scores > cut, metrics) for cut in np.unique(cuts)), reverse=True))
    is_unbeaten = np.diff(np.maximum.accumulate(points[:, 1]), prepend=-np.inf) > 0
    return np.asarray(points[is_unbeaten][::-1].T)


def gains_over_shared(model: Model, goal: str, sizes: tuple[int, ...] = ROWS, draws: int = DRAWS) -> Iterator[Gain]:
    """Yield the gain for each number of tuning rows.

    Under a constraint, two rules seldom land on the same side of the bound, and the looser one would seem better. So
    each result is measured against what a shared threshold gives at the value of the constraint that it really has.
    """
    asked = in_the_tasks_terms(parse_goal(goal), model.task == "multiclass").asked
    frontier = _shared_frontier(model, asked.metrics) if asked.constraints else None
    for size in sizes:
        rng, values = np.random.default_rng(size), np.zeros((draws, 2, len(asked.metrics)))
        for draw in range(draws):
            predictions = model.predictions(rng.integers(len(model.truth), size=size))
            for shared in (False, True):
                flags = cutline.tune(predictions, goal, shared=shared).apply(model.logits)
                values[draw, int(shared)] = _results(model, flags, asked.metrics)
        adjusted = values[..., -1] - (0 if frontier is None else np.interp(values[..., 0], *frontier))
        gains = adjusted[:, 0] - adjusted[:, 1]
        yield Gain(abs(values[:, 0, -1].mean()), gains.mean(), gains.std(ddof=1) / draws**0.5)


def print_times() -> None:
    demo = RealScores.load()
    heading("rows x labels", "plain `tune`", *(f"`{goal}`" for goal in TIMED_GOALS), "the first, guaranteed")
    row("The demo", *time_ratios(Model(demo.logits, demo.truth), TIMED_GOALS))
    for rows, labels in ((1_000, 6), (5_000, 30), (200_000, 20), (1_000_000, 20)):
        row(f"{rows:,} x {labels:,}", *time_ratios(Model(*made_up(rows, labels)), TIMED_GOALS))
    logits, truth = made_up(5_000, 1_000)
    truth[:2_500], logits[:2_500] = 0, logits[:2_500] - 4 * truth[:2_500]  # `any-` goals need rows with no label
    row("5,000 x 1,000", *time_ratios(Model(logits, truth), TIMED_GOALS))
    print()
    heading("rows x classes", "plain `tune`", *(f"`{goal}`" for goal in TIMED_ROUTER_GOALS), "the first, guaranteed")
    for rows, classes in ((1_000, 10), (100_000, 20), (10_000, 300)):
        row(f"{rows:,} x {classes:,}", *time_ratios(simulated_router(classes, 1.0, rows), TIMED_ROUTER_GOALS))


def print_gains(models: dict[str, Model]) -> None:
    heading("result in points, and gain over a shared threshold", "goal", *(f"{size:,} rows" for size in ROWS))
    for title, model in models.items():
        for goal in ROUTER_GOALS if model.task == "multiclass" else TAGGER_GOALS:
            row(title, f"`{goal}`", *gains_over_shared(model, goal))


def models_to_compare() -> dict[str, Model]:
    """A shared threshold is the best possible rule for a calibrated model, so there a joint goal can only lose."""
    demo = RealScores.load()
    return {
        "The demo": Model(demo.logits, demo.truth),
        "8 labels, miscalibrated": simulated_tagger(8, 1.5),
        "8 labels, calibrated": simulated_tagger(8, 0.0),
        "20 classes, miscalibrated": simulated_router(20, 1.5),
        "20 classes, calibrated": simulated_router(20, 0.0),
    }


def run(_: Path) -> None:
    warnings.simplefilter("ignore")
    print_times()
    print()
    print_gains(models_to_compare())
