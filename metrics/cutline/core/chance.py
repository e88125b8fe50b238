"""Whether scores tell positives from negatives any better than chance does."""

from typing import NamedTuple

import numpy as np

from cutline.core.dataset import Dataset

CLEAR = 2.33  # standard errors that chance passes once in a hundred times
UNMISTAKABLE = 5  # for the best of many labels
NEGLIGIBLE = 0.02  # of ROC-AUC, which is worth nothing even where there are rows enough to prove it
TOO_GOOD_FOR_CHANCE = 0.2  # a handful of rows proves nothing, but 0.7 or more is no sign of a fault either


class Skill(NamedTuple):
    """The labels' mean ROC-AUC, each weighed by how well it is known. NaN where no label has both classes."""

    auc: float
    error: float  # its standard error, were the scores noise
    stands_out: bool  # some one label is far from chance

    @property
    def lead(self) -> float:
        """Over chance, either way: inverted scores predict well too. 0 where there is nothing to measure."""
        return float(np.nan_to_num(abs(self.auc - 0.5)))

    @property
    def is_chance(self) -> bool:
        within_noise = self.lead < max(NEGLIGIBLE, min(CLEAR * self.error, TOO_GOOD_FOR_CHANCE))
        return not np.isnan(self.auc) and within_noise and not self.stands_out

    @property
    def is_clear(self) -> bool:
        return self.lead > max(5 * NEGLIGIBLE, CLEAR * self.error)


def skill_of(dataset: Dataset) -> Skill:
    auc = dataset.areas[0]
    known = ~np.isnan(auc)
    if not known.any():
        return Skill(np.nan, np.inf, False)
    ranking = dataset.curve_ranking
    positives, negatives = (side.total[known].astype(np.float64) for side in (ranking.positives, ranking.negatives))
    precision = 12 * positives * negatives / (positives + negatives + 1)  # 1 / the variance of Mann and Whitney's U
    leads = abs(auc[known] - 0.5)
    stands_out = (leads > np.maximum(UNMISTAKABLE / np.sqrt(precision), 5 * NEGLIGIBLE)).any()
    return Skill(float(np.average(auc[known], weights=precision)), float(precision.sum() ** -0.5), bool(stands_out))
