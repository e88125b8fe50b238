"""Decides whether rows with weights or a prevalence can support a guarantee, and says what to do if they cannot.

A guarantee is a test on numbers of rows, so every row in a constraint's denominator must count the same.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from cutline.data.dataset import Dataset
from cutline.data.population import SAMPLE_WEIGHT, Population
from cutline.finding import Finding
from cutline.measures.metrics import FLAGGED
from cutline.messages import Message, Option
from cutline.tuning.goals import Goal

# For each obstacle to a guarantee: what it is, and how to do without it.
_OBSTACLES = {
    "sample": (
        f"the rows of this sample have uneven weights ({SAMPLE_WEIGHT})",
        "tune on labelled rows that were drawn uniformly at random",
    ),
    "weight": ("these rows are weighted", "tune on rows that need no weights"),
    "prevalence": (
        "a prevalence reweights the rows that this goal counts",
        "tune on rows that have the prevalence of production",
    ),
}


def _is_an_even_sample(dataset: Dataset) -> bool:
    """Return whether the only weights are those of a sample, and they are all equal."""
    column, weights = dataset.population.weight, dataset.weights
    is_a_sample = isinstance(column, str) and column == SAMPLE_WEIGHT
    return is_a_sample and weights is not None and bool(np.allclose(weights, weights[0], rtol=1e-9, atol=0))


def obstacle_to_a_guarantee(dataset: Dataset, goals: Iterable[Goal]) -> str | None:
    """Return why `goals` cannot be guaranteed on these rows: "sample", "weight" or "prevalence". None if they can."""
    if SAMPLE_WEIGHT in dataset.columns and not _is_an_even_sample(dataset.with_population(Population())):
        return "sample"
    if dataset.weights is not None and not _is_an_even_sample(dataset):
        return "weight"
    # A flagged share adds positives to negatives, so a prevalence gives its rows unequal weights.
    # So does a joint goal, since each label's negatives get another weight.
    mixes_weights = any(goal.joint or each.metric == FLAGGED for goal in goals for each in goal.all_constraints)
    return "prevalence" if mixes_weights and dataset.negative_factors is not None else None


def with_each_row_counted_once(dataset: Dataset) -> Dataset:
    """Return a sample whose weights are all equal with weights of 1, which changes no metric. Others stay the same."""
    if not _is_an_even_sample(dataset):
        return dataset
    columns = {**dataset.columns, SAMPLE_WEIGHT: np.ones(dataset.rows)}
    return replace(dataset.unweighted, columns=columns).with_population(dataset.population)


def guarantee_dropped(obstacle: str, confidence: float) -> Finding:
    """Return the warning that a tuning went without an earlier guarantee, for this `obstacle_to_a_guarantee`."""
    cause, remedy = _OBSTACLES[obstacle]
    message = Message(
        f"The guarantee at {100 * confidence:g}% confidence was dropped, because it needs unweighted rows and {cause}. "
        "Each constraint now holds only on these rows, and new rows will miss it about half of the time. Tighten the "
        f"constraint until its interval is where you need it. For a guarantee, {remedy}, and set ",
        Option("confidence", confidence),
        ".",
    )
    return Finding("guarantee-dropped", message, severity="warning")
