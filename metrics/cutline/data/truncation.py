"""Detects that the low scores were not saved, or were saved as 0, and how low a cut may then go.

Such *truncated* scores cannot tell two low cuts apart, although the model's full scores would. A label's *floor* is the
cut just under its lowest saved score. Any lower cut flags rows of which nothing is known.

A file that leaves scores out is known to be truncated. Zeros are ambiguous, since votes, counts and rounded or
saturated probabilities have true zeros. They count as truncated only if a gap follows them that is too wide for how
closely the next scores lie. A wrong guess costs little: the floor flags every score but the zeros.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cutline.arrays import Array
from cutline.caching import cached_per_object
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.data.dense import MatrixDataset
from cutline.data.scores import TRUNCATED
from cutline.data.unlabelled import without_truth
from cutline.finding import Finding
from cutline.measures.ranking import Ranking, distinct
from cutline.phrases import listing, quoted, rough_text
from cutline.rule.scale import Scale

ZERO = 1e-13  # a lower probability stands for 0; a summary puts all logits under -30 in one bin
USUAL_CUT_OFFS = (1e-4, 0.99)  # a gap that ends outside these probabilities comes from saturation
CLEAR_CUT_OFF = 0.3  # a gap from 0 up to this probability needs no sharp edge as further evidence
FEWEST_SCORES = 16  # the fewest distinct saved scores that can show a gap; fewer may be grades or votes
MANY_SCORES = 1000  # with so many, a sharp edge is evidence enough, even if it is not at a round number
MISSING_FROM_A_GAP = 16  # if so many scores lie as close above a gap as it is wide, it is empty by a chance of 2**-16
MISSING_STEPS = 4  # the same for rounded scores, counted in steps of the rounding
EDGE_SCORES = 2000  # the most scores of each label and class that are looked at, from the lowest up
LOWEST_SPAN, FEWEST_SPANS = 0.4, 100  # with more true spans than this and no score lower than this, some were dropped
SAVE_ALL = "Save all scores to judge lower thresholds."


@dataclass(frozen=True, eq=False)
class Truncation:
    """Where the saved scores end. Both arrays have one entry for each label, which is -inf if it is not truncated.

    Attributes:
        lowest: The lowest saved score, as a ranked score.
        floors: The lowest cut that the saved scores can judge.
    """

    lowest: Array
    floors: Array

    @property
    def labels(self) -> Array:
        """The labels whose scores are truncated."""
        return np.flatnonzero(self.floors > -np.inf)


@cached_per_object
def truncation_of(dataset: Dataset) -> Truncation:
    """Return where the dataset's saved scores end. Weights and a prevalence do not change that."""
    if dataset.unweighted is not dataset:
        return truncation_of(dataset.unweighted)
    lowest = _lowest_saved_spans(dataset) if dataset.has_spans else _lowest_saved_scores(dataset)
    lowest = np.broadcast_to(lowest, len(dataset.names))
    scores, position = np.unique(lowest, return_inverse=True)
    return Truncation(lowest, np.array([_just_under(dataset.scale, score) for score in scores.tolist()])[position])


def truncation_findings(dataset: Dataset) -> Iterator[Finding]:
    """Warn of scores that look truncated. If the file left scores out, the dataset's `notes` already say so."""
    truncation = truncation_of(dataset)
    if not len(truncation.labels) or _is_known_to_be_truncated(dataset):
        return
    lowest = rough_text(float(dataset.scale.thresholds(truncation.lowest[truncation.labels].min())))
    if dataset.has_spans:
        sign = f"No span scores under {lowest}, so lower ones seem to have been dropped."
    else:
        is_all = len(truncation.labels) == len(dataset.names)
        whose = "" if is_all else f" of {listing(dataset.names[label] for label in truncation.labels)}"
        sign = f"No score{whose} lies between 0 and {lowest}, so lower ones seem to have been saved as 0."
    yield Finding(TRUNCATED, f"{sign} No threshold is tuned below the saved scores. {SAVE_ALL}", severity="warning")


def thresholds_below_saved_scores(decisions: Decisions) -> Iterator[Finding]:
    """Warn of thresholds, in any slice and for review too, that lie where the scores were not saved."""
    dataset, truncation = decisions.dataset, truncation_of(decisions.dataset)
    if not len(truncation.labels):
        return
    cuts = decisions.rule.cuts_on(dataset.scale)
    labels = np.flatnonzero((cuts < _under_by(dataset.scale, truncation.floors, 0.1)).any(axis=(0, 1)))
    if len(labels):
        names = tuple(dataset.names[label] for label in labels)
        others = f" The same goes for {listing(names[1:], 4)}." if len(names) > 1 else ""
        message = (
            f"A threshold of {quoted(names[0])} lies {unsaved_range(dataset.scale, truncation.lowest[labels[0]])}, "
            f"where no scores were saved.{others} On the model's full scores, "
            f"it may flag other rows than it does here. {SAVE_ALL}"
        )
        yield Finding(TRUNCATED, message, names, "warning", "A threshold lies where no scores were saved")


def unsaved_range(scale: Scale, end: float) -> str:
    """Write where the scores are missing, as in "under 0.5". `end` is the lowest saved score, or the floor."""
    return f"{'over' if scale.lower_is_positive else 'under'} {rough_text(float(scale.thresholds(end)))}"


def was_saved(dataset: Dataset, labels: Array | int, ranked: Array) -> Array:
    """Return a mask of the `ranked` scores that the model gave, as opposed to those that fill in for missing ones."""
    lowest = truncation_of(dataset).lowest[labels] if _is_known_to_be_truncated(dataset) else -np.inf
    return np.asarray(np.isfinite(ranked) & (ranked >= lowest) & (dataset.kind is not None))


def _is_known_to_be_truncated(dataset: Dataset) -> bool:
    return any(note.code == TRUNCATED for note in dataset.notes)


def _lowest_saved_spans(dataset: Dataset) -> float:
    """Return the lowest score of any span if lower ones seem to have been dropped, and otherwise -inf."""
    if not dataset.default or dataset.kind != "probabilities":
        return -np.inf
    low, _ = dataset.curve_ranking.score_range
    return low if low >= LOWEST_SPAN and len(dataset.ranking.positives.values) > FEWEST_SPANS else -np.inf


def _lowest_saved_scores(dataset: Dataset) -> Array | float:
    """Return each label's lowest saved score, or -inf if no score is missing.

    That is the lowest of all labels, as a rare label may have no score near the cut-off. A label that clearly has a
    higher cut-off gets its own.
    """
    scale, is_known = dataset.scale, _is_known_to_be_truncated(dataset)
    ranking = _ranking_of_all_rows(dataset, is_known)
    placeholder = ranking.score_range[0]
    if not (_is_zero(scale, placeholder) or (is_known and scale.units == "raw" and dataset.has_independent_scores)):
        return -np.inf
    saved = [_lowest_above(ranking, label, placeholder) for label in range(len(ranking))]
    together = np.sort(np.concatenate(saved))[:EDGE_SCORES]
    if not len(together):
        return -np.inf
    is_common = is_known or _follows_a_cut_off(scale, together)
    lowest = np.full(len(saved), together[0] if is_common else -np.inf, np.float64)
    for label, scores in enumerate(saved):
        has_placeholders = len(scores) >= FEWEST_SCORES and ranking[label].neighbours(-np.inf)[1] == placeholder
        if has_placeholders and _follows_a_cut_off(scale, scores, together[0] if is_common else None):
            lowest[label] = scores[0]
    return lowest


def _ranking_of_all_rows(dataset: Dataset, is_known: bool) -> Ranking:
    """Return a ranking of every score that a cut can flag. It includes rows without truth if those may matter."""
    if not dataset.has_independent_scores:
        return dataset.ranking
    ranking = dataset.curve_ranking  # only here does a summary keep its zeros
    lacks_rows = (ranking.positives.total + ranking.negatives.total < dataset.rows).any()
    if (
        lacks_rows
        and isinstance(dataset, MatrixDataset)
        and (is_known or _is_zero(dataset.scale, dataset.scores.min()))
    ):
        return without_truth(dataset).ranking
    return ranking


def _is_zero(scale: Scale, score: float) -> bool:
    if scale.units == "raw":
        return bool(score == 0 and not scale.lower_is_positive)
    return bool(scale.thresholds(score) < ZERO)


def _lowest_above(ranking: Ranking, label: int, placeholder: float) -> Array:
    """Return a label's lowest scores above `placeholder`, in ascending order."""
    sides = (side[label].values for side in (ranking.positives, ranking.negatives))
    parts = [values[values.searchsorted(values.dtype.type(placeholder), "right") :][:EDGE_SCORES] for values in sides]
    return np.sort(np.concatenate(parts))[:EDGE_SCORES]


def _follows_a_cut_off(scale: Scale, scores: Array, start: float | None = None) -> bool:
    """Return whether the gap under the ascending `scores` shows that lower ones were cut off.

    The gap begins at the ranked score `start`, or by default at a score of 0.
    """
    values = scale.thresholds(distinct(scores))
    is_raw, lowest = scale.units == "raw", values[0]
    if len(values) < FEWEST_SCORES or not (is_raw or USUAL_CUT_OFFS[0] <= lowest <= USUAL_CUT_OFFS[1]):
        return False
    gap = abs(lowest - (0.0 if start is None else float(scale.thresholds(start))))
    steps = abs(np.diff(values[: MISSING_STEPS + 1]))
    is_rounded = np.allclose(steps, steps[0], rtol=0.01, atol=0)
    if (abs(values - lowest) < gap).sum() < (MISSING_STEPS + 1 if is_rounded else MISSING_FROM_A_GAP):
        return False
    if start is None and not is_raw and lowest >= CLEAR_CUT_OFF:
        return True
    return _has_a_sharp_edge(scale, scores) and (len(values) >= MANY_SCORES or _begins_at_a_round_number(values))


def _has_a_sharp_edge(scale: Scale, scores: Array) -> bool:
    """Return whether the ascending `scores` begin abruptly. Weighted votes, for example, thin out toward their gap.

    The lowest scores must lie about as closely together as the next ones, allowing for chance.
    """
    few = min(max(len(scores) // 10, 5), 20)
    first, second, last = scale.to_log_odds(scores[[0, few, 3 * few]])
    if last == second:  # the scores are tied, so compare their distinct values
        levels = distinct(scores)
        return len(levels) < len(scores) and _has_a_sharp_edge(scale, levels)
    return bool(second - first <= (1.5 + 4 / np.sqrt(few)) * (last - second) / 2)


def _begins_at_a_round_number(values: Array) -> bool:
    """Return whether the ascending distinct `values` begin just above a number that a person would choose, as 0.05."""
    if values[0] <= 0:
        return False
    unit = 10 ** np.floor(np.log10(values[0])) / 2
    usual_step = np.median(np.diff(values[:FEWEST_SCORES]))
    return bool((values[0] + unit * 1e-6) % unit <= 6 * usual_step)


def _under_by(scale: Scale, scores: Array, margin: float) -> Array:
    """Lower ranked scores by `margin` in log-odds. Raw scores are lowered by half of that share of their size."""
    if scale.units == "raw":
        return np.asarray(scores - margin / 2 * np.maximum(abs(scores), np.finfo(np.float32).tiny))
    return np.where(scores > -np.inf, scale.from_log_odds(scale.to_log_odds(scores) - margin), -np.inf)


def _just_under(scale: Scale, score: float) -> float:
    """Return a cut that flags `score` and hardly any lower score, and whose threshold has few digits."""
    if score == -np.inf:
        return score
    if scale.edges is not None:
        return float(scale.edges[scale.edges.searchsorted(score) - 1])
    for margin in (0.02, 0.2, 2.0, 20.0):  # scores of low precision need a wider margin
        lower = float(_under_by(scale, np.array(score), margin))
        target = float(scale.thresholds(lower / 2 + score / 2))
        for digits in range(1, 18):
            cut = float(scale.cuts(float(f"{target:.{digits}g}")))
            if lower <= cut < score and scale.effective(cut) < score:
                return cut
    return float(np.nextafter(score, -np.inf))
