"""Scores that take only a few distinct values, such as a judge's grades from 1 to 10. Each value is a *level*."""

import numpy as np

from cutline.arrays import Array
from cutline.caching import cached_per_object
from cutline.data.dataset import Dataset
from cutline.measures.counts import Counts
from cutline.measures.ranking import LabelRanking, SortedScores

MOST_LEVELS = 21  # 0 to 100 in steps of 5
ROWS_A_LEVEL = 3  # the least average number of rows per level; a tiny dataset has few distinct scores anyway


def _distinct(scores: SortedScores) -> list[float]:
    """Return the distinct scores in ascending order. Stop early once there are more than `MOST_LEVELS`."""
    found: list[float] = []
    position = 0
    while position < len(scores.values) and len(found) <= MOST_LEVELS:
        found.append(float(scores.values[position]))
        position = int(scores.values.searchsorted(scores.values[position], side="right"))
    return found


def _levels(label: LabelRanking) -> Array | None:
    """Return a label's distinct scores if they are few, and otherwise None."""
    levels = np.unique(_distinct(label.positives) + _distinct(label.negatives))
    rows = len(label.positives.values) + len(label.negatives.values)
    return levels if 0 < len(levels) <= min(MOST_LEVELS, rows / ROWS_A_LEVEL) else None


@cached_per_object
def levels_of(dataset: Dataset) -> list[Array] | None:
    """Return each label's distinct ranked scores in ascending order, or None unless every label has few.

    Logits and log-probabilities give None, since their thresholds are not in the units that were saved.
    """
    if dataset.kind not in ("raw", "probabilities") or not dataset.has_rows:
        return None
    found = []
    for label in range(len(dataset.names)):
        if (levels := _levels(dataset.unweighted.ranking[label])) is None:
            return None
        found.append(levels)
    return found


def level_text(dataset: Dataset, lowest_flagged: float) -> str:
    """Describe the flagged levels, as in "6 or more". `lowest_flagged` is the lowest ranked score that is flagged.

    The level is rounded to six digits, which hides the rounding error of float32.
    """
    level = float(dataset.scale.thresholds(lowest_flagged))
    return f"{level:.6g} or {'less' if dataset.spec.lower_is_positive else 'more'}"


def flagged_levels(dataset: Dataset, label: int, cut: float) -> str | None:
    """Describe the levels that `cut` flags, or return None unless the scores have few levels."""
    if (levels := levels_of(dataset)) is None:
        return None
    passing = levels[label][dataset.scale.flags(levels[label], cut)]
    return level_text(dataset, passing[0]) if len(passing) else "nothing"


def level_table(dataset: Dataset, label: int) -> tuple[list[str], Array, Counts] | None:
    """List a label's possible thresholds, one for each level and the strictest first. Return None without levels.

    Returns:
        Three parallel sequences: descriptions such as "6 or more", the cuts, and the counts at those cuts.
    """
    if (levels := levels_of(dataset)) is None:
        return None
    ranking, lowest = dataset.unweighted.ranking[label], levels[label][::-1].tolist()
    cuts = np.array([ranking.cut_under(level) for level in lowest])
    if np.isinf(cuts[-1]):  # nothing lies under the lowest raw level, so pretend that there is one more level
        step = lowest[-2] - lowest[-1] if len(lowest) > 1 else 1.0
        cuts[-1] = dataset.scale.between(lowest[-1] - step, lowest[-1])
    return [level_text(dataset, level) for level in lowest], cuts, dataset.ranking[label].counts(cuts)
