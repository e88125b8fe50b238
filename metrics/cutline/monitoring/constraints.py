"""The file's own floors, which fail only when they are missed by more than chance explains."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.stats import betabinom, binom

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.diagnosis.label_metrics import SliceMetrics
from cutline.measures.counts import Counts, ratio
from cutline.rule.record import LabelRecord
from cutline.rule.rule import REVIEW
from cutline.stats.intervals import CountsWithVariance
from cutline.tuning.goal_figures import with_rows_as_total
from cutline.tuning.goals import Constraint
from cutline.tuning.outcome import MetricsAtCuts, Review, can_count_rows, rows_in_review

# The aim is 5% for all floors together. Half is kept back, as a tuned precision is luckier than the test assumes.
FALSE_ALARMS = 0.025


@dataclass(frozen=True)
class Promise:
    """One floor of one label, with the counts that it was tuned on."""

    label: int
    floor: Constraint
    tuned_on: Counts
    record: LabelRecord
    level: str  # "flag" or "review"

    @classmethod
    def of(cls, label: int, floor: Constraint, record: LabelRecord, level: str, tuned_rows: int) -> "Promise":
        tp, fp, fn = (record.tuned_on.get(key) or 0 for key in ("tp", "fp", "fn"))
        counts_rows = floor.rate == "flagged" or "tn" not in record.tuned_on
        tn = max(tuned_rows - tp - fp - fn, 0) if counts_rows else record.tuned_on["tn"] or 0
        return cls(label, floor, Counts(*map(np.array, (tp, fp, fn, tn))), record, level)

    def was_made(self, slice_name: str | None = None) -> bool:
        """Not where tuning could not meet it, nor in a slice that was too small to tell."""
        is_small = slice_name in self.record.more.get("small_slices", ())
        return not (is_small or self.record.is_unmet(self.level, slice_name))


@dataclass(frozen=True)
class ConstraintResult:
    label: str
    goal: str
    value: float | None
    p_value: float  # of a miss this bad, were the label healthy
    passed: bool = True
    slice: str | None = None
    level: str | None = None  # "review", for a floor on what the review cut catches

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("slice", "level") or value is not None}


def _chance_of_so_few(floor: Constraint, value: float, trials: float, tuned_trials: float) -> float:
    """The threshold came from a sample too, so its true rate is only known to lie near the floor: a beta-binomial."""
    rate, needed = (value, floor.bound) if floor.at_least else (1 - value, 1 - floor.bound)
    whole = round(trials)
    if rate >= needed or not whole:
        return 1.0
    successes = round(rate * whole)
    chance = float(binom.cdf(successes, whole, needed))
    if tuned := round(tuned_trials):
        least = max(math.ceil(needed * tuned - 1e-9), 1)
        chance = max(chance, float(betabinom.cdf(successes, whole, least, tuned - least + 1)))
    return chance


def _worth_of_a_trial(floor: Constraint, evidence: CountsWithVariance, raw: Counts, has_negatives: bool) -> Array:
    """Under weights or groups a row is less than one independent trial. The tuning rows are taken to be alike."""
    key = floor.rate if has_negatives or floor.rate != "flagged" else "jaccard"
    counted = raw.flagged + raw.fn if key == "jaccard" else floor.share(raw)[1]
    return np.where(counted > 0, np.minimum(ratio(evidence.effective_trials(key), counted), 1), 1)


def overall(decisions: Decisions, promises: Sequence[Promise]) -> Iterator[ConstraintResult]:
    dataset, outcome = decisions.dataset, MetricsAtCuts.of(decisions)
    evidence, raw = CountsWithVariance.of(dataset, decisions.row_cuts()), decisions.unweighted.counts
    floors = {promise.floor for promise in promises}
    worth = {floor: _worth_of_a_trial(floor, evidence, raw, dataset.has_negatives) for floor in floors}
    values = {floor: outcome.by_label(floor.figure) for floor in floors}
    for promise in filter(Promise.was_made, promises):
        at, floor = promise.label, promise.floor
        counts_every_row = floor.rate == "flagged" and dataset.has_rows
        trials = (
            dataset.rows if counts_every_row else float(floor.share(with_rows_as_total(dataset.unweighted, raw[at]))[1])
        )
        value, tuned = float(values[floor][at]), float(floor.share(promise.tuned_on)[1])
        chance = _chance_of_so_few(floor, value, trials * worth[floor][at], tuned * worth[floor][at])
        yield ConstraintResult(dataset.names[at], floor.text, value if trials else None, chance)


def in_slices(slices: SliceMetrics, promises: Sequence[Promise], with_blank: bool) -> Iterator[ConstraintResult]:
    """A slice is taken to have had the same share of the tuning rows as it has of these."""
    decisions = slices.decisions
    dataset, of_row, size = decisions.dataset, slices.slicing.of_row, len(slices.rows)
    raw_counts, flagged = dataset.unweighted.tally(decisions.row_cuts(), of_row, size), slices.flagged_shares()
    for promise in promises:
        at, floor, raw = promise.label, promise.floor, raw_counts[:, promise.label]
        worth = _worth_of_a_trial(floor, slices.evidence[at], raw, dataset.has_negatives)
        is_a_budget = floor.rate == "flagged"
        values = flagged[:, at] if is_a_budget else ratio(*floor.share(slices.counts[:, at]))
        trials = slices.rows if is_a_budget else floor.share(raw)[1]
        tuned = float(floor.share(promise.tuned_on)[1]) * ratio(trials, trials.sum())
        for number in range(0 if with_blank else 1, size):
            if trials[number] and promise.was_made(slices.names[number]):
                value = float(values[number])
                chance = _chance_of_so_few(floor, value, trials[number] * worth[number], tuned[number] * worth[number])
                yield ConstraintResult(dataset.names[at], floor.text, value, chance, slice=slices.names[number])


def of_the_queue(
    decisions: Decisions, budget: Constraint, labels: Sequence[int], tuned_rows: int
) -> Iterator[ConstraintResult]:
    """A budget for review bounds the share of rows that any of these labels sends there."""
    dataset, cuts = decisions.dataset, (decisions.row_cuts(), decisions.row_cuts(REVIEW))
    if can_count_rows(dataset):
        queued = np.any([rows_in_review(dataset, *cuts, label) for label in labels], axis=0)
        weights = dataset.row_weights()
        value, worth = float(np.average(queued, weights=weights)), _worth_of_a_row(dataset, weights)
    elif (share := Review.of(decisions).share_of_rows) is not None:
        value, worth = share, 1.0
    else:
        return
    chance = _chance_of_so_few(budget, value, dataset.rows * worth, tuned_rows * worth)
    name = dataset.names[labels[0]] if len(labels) == 1 else "(the queue)"
    yield ConstraintResult(name, budget.text, value, chance, level="review")


def _worth_of_a_row(dataset: Dataset, weights: Array | None) -> float:
    """Kish's, with the rows of a group counted as copies."""
    each = np.ones(dataset.rows) if weights is None else weights
    units = each if dataset.group_of_row is None else np.bincount(dataset.group_of_row, each)
    return float(units.sum() ** 2 / (units**2).sum() / dataset.rows)


def judged_together(results: Sequence[ConstraintResult]) -> list[ConstraintResult]:
    """With Bonferroni's correction."""
    return [replace(one, passed=one.p_value >= FALSE_ALARMS / len(results)) for one in results]
