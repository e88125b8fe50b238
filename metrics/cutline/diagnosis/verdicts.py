"""The verdict on each label: good, poor or in between, or whether it meets its goal."""

from dataclasses import dataclass

import numpy as np

from cutline.arrays import Array
from cutline.caching import cached_per_object
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.data.truncation import truncation_of
from cutline.diagnosis.goal_results import GoalResults
from cutline.errors import InputError
from cutline.measures.counts import Counts
from cutline.measures.metrics import ACCURACY
from cutline.measures.ranking import Sweep
from cutline.stats.missing_truth import labels_with_biased_truth
from cutline.tuning.constraints import above_the_floor

GOOD, IN_BETWEEN, POOR, NO_POSITIVES = "good", "in between", "poor", "no positives"
MEETS, NEAR, MISSES, CANNOT_TELL = "meets its goal", "near its goal", "misses its goal", "cannot tell"
_GRADES = np.array([POOR, IN_BETWEEN, GOOD, NO_POSITIVES], object)


@dataclass(frozen=True)
class Bands:
    """The limits between good, in between and poor.

    Attributes:
        good: A good label has precision, recall and F1 above this.
        accuracy: A good label also has an accuracy above this.
        poor: A poor label has precision, recall or F1 under this.
    """

    good: float = 0.8
    accuracy: float = 0.85
    poor: float = 0.5

    def __post_init__(self) -> None:
        if not (0 <= self.poor <= self.good <= 1 and 0 <= self.accuracy <= 1):
            raise InputError("each limit is from 0% to 100%, and the one for poor cannot be above that for good.")

    def is_good(self, counts: Counts, has_negatives: bool) -> Array:
        """Return a mask of where the counts are good. Accuracy plays no part if there are no true negatives."""
        # F1 lies between precision and recall, so those two decide.
        good = np.minimum(counts.precision, counts.recall) > self.good
        return np.asarray(good & (ACCURACY.of(counts) > self.accuracy) if has_negatives else good)

    def grades(self, counts: Counts, has_negatives: bool) -> Array:
        """Return each label's verdict from its counts alone, without regard to any goal."""
        is_poor = np.minimum(counts.precision, counts.recall) < self.poor
        grade = np.where(self.is_good(counts, has_negatives), 2, np.where(is_poor, 0, 1))
        return np.asarray(_GRADES[np.where(counts.support > 0, grade, 3)])


def label_verdicts(decisions: Decisions, bands: Bands, goals: GoalResults | None = None) -> list[str]:
    """Return each label's verdict. A label whose goal is not plain F1 is judged by that goal."""
    verdicts = bands.grades(decisions.counts, decisions.dataset.has_negatives)
    if goals is not None and goals.is_not_f1.any():
        within_chance = goals.is_within_chance()
        for label in np.flatnonzero(goals.is_not_f1 & (decisions.counts.support > 0)).tolist():
            if goals.goals[label].joint and not goals.goals[label].all_constraints:
                continue  # an objective of all labels together says nothing about one of them
            verdict = _verdict_by_goal(goals, label, within_chance[label], bands)
            if (verdicts[label], verdict) != (GOOD, MEETS):  # "good" says more
                verdicts[label] = verdict
    verdicts[labels_with_biased_truth(decisions.dataset)] = CANNOT_TELL
    if goals is not None:
        verdicts[list(goals.unmet)] = MISSES
    return verdicts.tolist()  # type: ignore[no-any-return]


def _verdict_by_goal(goals: GoalResults, label: int, is_within_chance: bool, bands: Bands) -> str:
    """Return the verdict on a label whose goal is not plain F1.

    Constraints decide if the goal has any. A cost must be lower than it would be without a model. Any other objective
    is compared with the limits in `bands`.
    """
    goal, value = goals.goals[label], goals.values.now[label]
    if goal.joint and goals.met[label] is None:
        return CANNOT_TELL
    if goal.all_constraints:
        if goals.met[label]:
            return MEETS
        return NEAR if is_within_chance else MISSES
    if np.isnan(value):
        return CANNOT_TELL
    if goal.cost:
        return MEETS if value < goals.values.without_a_model[label] else MISSES
    if value > bands.good:
        return GOOD
    return POOR if value < bands.poor else IN_BETWEEN


def _sweep_of_saved_scores(dataset: Dataset, label: int) -> Sweep:
    """Return the label's counts at each cut, without the cuts that lie where low scores were not saved."""
    return above_the_floor(dataset.ranking[label].sweep(), float(truncation_of(dataset).floors[label]))


def _cut_under(dataset: Dataset, label: int, score: float) -> float:
    """Return a cut that flags `score` and no lower one, and that stays among the saved scores."""
    return max(dataset.ranking[label].cut_under(score), float(truncation_of(dataset).floors[label]))


@cached_per_object
def best_f1(dataset: Dataset, label: int) -> tuple[float, float]:
    """Return a label's best F1 on these rows, and the cut that gives it."""
    sweep = _sweep_of_saved_scores(dataset, label)
    step = int(sweep.counts.f1.argmax())
    return float(sweep.counts.f1[step]), _cut_under(dataset, label, sweep.lowest[step])


def good_threshold(dataset: Dataset, label: int, bands: Bands) -> float | None:
    """Return the threshold with the best F1 among those that make the label good on these rows, or None."""
    sweep = _sweep_of_saved_scores(dataset, label)
    f1_where_good = np.where(bands.is_good(sweep.counts, dataset.has_negatives), sweep.counts.f1, -1)
    if f1_where_good.max() < 0 or dataset.kind is None:
        return None
    return float(dataset.scale.stated(_cut_under(dataset, label, sweep.lowest[f1_where_good.argmax()])))
