"""Good, poor or in between, for each label."""

from dataclasses import dataclass

import numpy as np

from cutline.arrays import Array
from cutline.caching import cached_per_object
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.diagnosis.goal_results import GoalResults
from cutline.errors import InputError
from cutline.measures.counts import Counts
from cutline.stats.missing_truth import labels_with_biased_truth

NAMES = np.array(["poor", "in between", "good", "no positives"])
MEETS, NEAR, MISSES, UNKNOWN = "meets its goal", "near its goal", "misses its goal", "cannot tell"


@dataclass(frozen=True)
class Bands:
    good: float = 0.8  # precision, recall and F1 all above this
    accuracy: float = 0.85  # and accuracy above this
    poor: float = 0.5  # any of the three under this

    def __post_init__(self) -> None:
        if not (0 <= self.poor <= self.good <= 1 and 0 <= self.accuracy <= 1):
            raise InputError("the bands lie from 0 to 1, and the one for poor cannot be above the one for good.")


def _is_good(counts: Counts, bands: Bands, has_negatives: bool) -> Array:
    # F1 lies between precision and recall, so those two decide.
    good = np.minimum(counts.precision, counts.recall) > bands.good
    return np.asarray(good & (counts.accuracy > bands.accuracy) if has_negatives else good)


def verdicts(counts: Counts, bands: Bands, has_negatives: bool) -> Array:
    poor = np.minimum(counts.precision, counts.recall) < bands.poor
    grade = np.where(_is_good(counts, bands, has_negatives), 2, np.where(poor, 0, 1))
    return np.asarray(NAMES[np.where(counts.support > 0, grade, 3)])


def verdicts_at(decisions: Decisions, bands: Bands, goals: GoalResults | None = None) -> Array:
    """A label that was tuned for something other than F1 is judged by that."""
    found = verdicts(decisions.counts, bands, decisions.dataset.has_negatives).astype(object)
    by_goal = np.flatnonzero(goals.are_not_f1 & (decisions.counts.support > 0)).tolist() if goals else []
    if goals and len(by_goal):
        within_chance = goals.within_chance_of_floors()
        for at in by_goal:
            verdict = _by_its_goal(goals, at, within_chance[at], bands)
            found[at] = found[at] if (found[at], verdict) == ("good", MEETS) else verdict
    found[labels_with_biased_truth(decisions.dataset)] = UNKNOWN
    return found


def _by_its_goal(goals: GoalResults, label: int, is_within_chance: bool, bands: Bands) -> str:
    goal, (value, _, no_model) = goals.goals[label], goals.leading_values[:, label]
    if goal.floors:
        return MEETS if goals.margins[label] >= 0 else NEAR if is_within_chance else MISSES
    if np.isnan(value):
        return UNKNOWN
    if goal.cost:
        return MEETS if value < no_model else MISSES  # a cost is worth having if it beats having no model
    return "good" if value > bands.good else "poor" if value < bands.poor else "in between"


@cached_per_object
def best_f1(dataset: Dataset, label: int) -> tuple[float, float]:
    """A label's best F1 on these rows, and the cut that gives it."""
    ranking = dataset.ranking[label]
    sweep = ranking.sweep()
    step = int(sweep.counts.f1.argmax())
    return float(sweep.counts.f1[step]), ranking.cut_under(sweep.lowest[step])


def good_threshold(dataset: Dataset, label: int, bands: Bands) -> float | None:
    """The threshold with the best F1 among those that make the label good on these rows, if any does."""
    ranking = dataset.ranking[label]
    sweep = ranking.sweep()
    merit = np.where(_is_good(sweep.counts, bands, dataset.has_negatives), sweep.counts.f1, -1)
    if merit.max() < 0 or dataset.kind is None:
        return None
    return float(dataset.scale.stated(ranking.cut_under(sweep.lowest[merit.argmax()])))
