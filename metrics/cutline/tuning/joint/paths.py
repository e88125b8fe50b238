"""The paths along which all labels' cuts move together.

A *path* is a series of *steps*, each with one cut for every label. Step 0 flags nothing, and each later step flags
more. A path gives every score a *priority*, and each step flags the scores whose priority is above that step's *level*.

On the shared path, the priority is the score itself, so all labels have the same threshold. On a calibrated path, it is
the pooled model's log-odds that the flag is right, mixed with some of the score. With few rows the labels' calibrations
are noisy, and the mix keeps their thresholds nearer to each other.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.measures.joint_metrics import ANY, SAMPLES
from cutline.measures.ranking import Ranking
from cutline.rule.scale import Scale
from cutline.stats.joint_counts import truth_of_rows
from cutline.tuning.pooled_model import PooledModel
from cutline.tuning.ranked_rows import RankedRows

CALIBRATED_SHARES = (0.5, 0.9)  # of the priority, on each calibrated path
MOST_STEPS, FEWEST_STEPS = 2000, 200
MOST_CUTS = 2**20  # steps x labels; with many labels, a path has fewer steps
CANDIDATES = 20_000  # about this many of all labels' scores are considered as places for a step
FEWEST_CANDIDATES = 30  # of each label


class Curve(NamedTuple):
    """The points of a rising line: scores in log-odds, and the value at each."""

    scores: Array
    values: Array


@dataclass(frozen=True, eq=False)
class Path:
    """One path of cuts.

    Attributes:
        scale: The units of the cuts.
        labels: The labels that move along the path.
        other_cuts: One cut for each of the dataset's labels. Those that are not in `labels` keep it at every step.
        floors: The lowest cut that each of the dataset's labels may get, because lower scores were not saved.
        levels: The level of each step, from inf down to -inf.
        curves: The calibration of each of `labels`. It is empty for the shared path.
        calibrated_share: The share of the priority that comes from `curves`.
        slope: The typical rise of those curves. It converts a score to the units of their log-odds.
    """

    scale: Scale
    labels: Array
    other_cuts: Array
    floors: Array
    levels: Array
    curves: Sequence[Curve] = ()
    calibrated_share: float = 0.0
    slope: float = 1.0

    @property
    def is_shared(self) -> bool:
        return not self.curves

    def cuts(self, steps: Array | slice = slice(None)) -> Array:
        """Return every label's cut at these steps, as labels x steps."""
        levels = self.levels[steps]
        finite = np.where(np.isfinite(levels), levels, 0)
        scores = finite[None] if self.is_shared else np.array([self._score_at(curve, finite) for curve in self.curves])
        ends = np.where(levels > 0, self.scale.nothing, self.scale.everything)
        moving = np.where(np.isfinite(levels), self.scale.from_log_odds(scores), ends)
        floors = self.floors[self.labels, None]
        table = np.repeat(self.other_cuts[:, None], len(levels), axis=1)
        table[self.labels] = np.maximum(moving, floors.max() if self.is_shared else floors)
        return table

    def cuts_at(self, step: int) -> Array:
        """Return every label's cut at one step."""
        return self.cuts(np.array([step]))[:, 0]

    def priority(self, place: int, scores: Array) -> Array:
        """Return the priorities of some scores, in log-odds, of the label `labels[place]`."""
        return scores if self.is_shared else self._mixed(scores, np.interp(scores, *self.curves[place]))

    def _mixed(self, scores: Array, calibrated: Array) -> Array:
        return self.calibrated_share * calibrated + (1 - self.calibrated_share) * self.slope * scores

    def _score_at(self, curve: Curve, levels: Array) -> Array:
        """Invert `priority`. Beyond the ends of the curve, only the score's share of the priority still rises."""
        priorities = self._mixed(*curve)
        beyond = levels - np.minimum(np.maximum(levels, priorities[0]), priorities[-1])
        rise = (1 - self.calibrated_share) * self.slope
        return np.asarray(np.interp(levels, priorities, curve.scores) + beyond / rise)

    def refitted(self, curves: Sequence[Curve], other_cuts: Array) -> "Path":
        """Return the path with the same levels, but with the calibration and the other labels' cuts of one fold."""
        return replace(self, other_cuts=other_cuts, curves=() if self.is_shared else curves)


def paths_for(rows: RankedRows, labels: Array, other_cuts: Array, curves: Sequence[Curve]) -> list[Path]:
    """Return the shared path, and then the calibrated ones if `curves`, from `curves_for_paths`, allow any."""
    paths = [Path(rows.dataset.scale, labels, other_cuts, rows.floors, np.zeros(0))]
    if slope := _typical_slope(curves):
        paths += [replace(paths[0], curves=curves, calibrated_share=share, slope=slope) for share in CALIBRATED_SHARES]
    size = max(CANDIDATES // len(labels), FEWEST_CANDIDATES)
    rankings = (rows.of_all_rows(label) or rows.ranking[label] for label in labels.tolist())
    candidates = [rows.dataset.scale.to_log_odds(ranking.landmarks(size)) for ranking in rankings]
    steps = min(max(MOST_CUTS // len(other_cuts), FEWEST_STEPS), MOST_STEPS)
    return [replace(path, levels=_levels(path, candidates, steps)) for path in paths]


def _levels(path: Path, candidates: Sequence[Array], steps: int) -> Array:
    """Return at most about `steps` levels, each between the priorities of two of the labels' candidate scores.

    They are densest at both ends, where a strict bound is decided by a few rows.
    """
    priorities = np.unique(np.concatenate([path.priority(place, scores) for place, scores in enumerate(candidates)]))
    levels = (priorities[1:] / 2 + priorities[:-1] / 2)[::-1]
    if len(levels) > steps:
        from_an_end = np.geomspace(1, len(levels), steps // 4).astype(np.int64) - 1
        evenly = np.linspace(0, len(levels) - 1, steps // 2).astype(np.int64)
        levels = levels[np.unique(np.concatenate([from_an_end, len(levels) - 1 - from_an_end, evenly]))]
    return np.concatenate([[np.inf], levels, [-np.inf]])


def _typical_slope(curves: Sequence[Curve]) -> float:
    """Return the median slope of the curves, weighted by how much they rise at each slope. It is 0 if none rises."""
    if not curves:
        return 0.0
    runs, rises = (np.concatenate([np.diff(points) for points in axis]) for axis in zip(*curves, strict=True))
    is_rising = (rises > 0) & (runs > 0)
    if not is_rising.any():
        return 0.0
    slopes = rises[is_rising] / runs[is_rising]
    return float(np.quantile(slopes, 0.5, weights=rises[is_rising], method="inverted_cdf"))


def curves_for_paths(rows: RankedRows, labels: Array, average: str) -> list[Curve]:
    """Fit the pooled model for a joint metric with this `average`, and return the curve of each of `labels`.

    The result is empty if the rows lack positives or negatives, or if only one label moves, which needs no calibration.
    """
    model = _model_for(rows, average) if len(labels) > 1 and rows.dataset.has_truth else None
    if model is None:
        return []
    curves = [Curve(*model.rising_curve(label)) for label in labels.tolist()]
    longest = max(curves, key=lambda curve: len(curve.scores))
    # A class that was never a row's top class has no scores, and takes the curve that has the most points.
    return [curve if len(curve.scores) else longest for curve in curves] if len(longest.scores) else []


def _model_for(rows: RankedRows, average: str) -> PooledModel | None:
    """Return the pooled model of the rows that matter to a metric with this `average`, or None if they are too few.

    Under "any", a wrong flag on a harmful row does no harm, so a label's positives are set against the harmless rows.
    Under "samples", a row with no true label scores 0 whatever is flagged, so it is left out.
    """
    if average not in (ANY, SAMPLES):
        return rows.model if _has_both_classes(rows.ranking) else None
    dataset, is_used = rows.dataset, True if rows.mask is None else rows.mask
    harmful, harmless = ((truth_of_rows(dataset) == truth) & is_used for truth in (1, 0))
    if not harmful.any() or (average == ANY and not harmless.any()):
        return None
    ranking = dataset.rank(harmful)
    if average == ANY:
        ranking = replace(ranking, negatives=dataset.rank(harmless).negatives)
    return rows.model_of(ranking) if _has_both_classes(ranking) else None


def _has_both_classes(ranking: Ranking) -> bool:
    return all((side.stop > side.start).any() for side in (ranking.positives, ranking.negatives))
