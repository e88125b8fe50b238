"""The CI gate: do shipped thresholds still deliver on new labelled data, and if not, why?"""

import math
import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
from scipy.stats import betabinom

from cutline.arrays import Array
from cutline.core.counts import RATES, Counts, ratio
from cutline.core.dataset import Dataset
from cutline.core.decisions import Decisions
from cutline.diagnosis.file_findings import auc_error
from cutline.errors import InputError
from cutline.phrases import listing, quoted
from cutline.rule.record import LabelRecord
from cutline.rule.thresholds import Thresholds
from cutline.tuning.cuts_for_goals import Chooser, Plan
from cutline.tuning.goals import F1, NUMBER, Floor, Goal, parse_goal, share_of
from cutline.tuning.promises import chance_of_as_many
from cutline.tuning.ranked_rows import RankedRows

# The aim is 5% for all floors together. Half is kept back, as a tuned precision is luckier than the test assumes.
FALSE_ALARMS = 0.025
OPERATORS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
FIGURES = (*RATES, "accuracy", "fpr", "flagged", "roc_auc", "average_precision")
ALIASES = {"auc": "roc_auc", "ap": "average_precision"}


@dataclass(frozen=True)
class Condition:
    text: str
    scope: str | int  # macro, micro, weighted, each; or a label
    figure: str
    comparison: str
    bound: float

    @classmethod
    def parse(cls, text: str, dataset: Dataset) -> "Condition":
        match = re.fullmatch(
            rf"(?:(.+):)?\s*([\w\- ]+?)\s*([<>]=?)\s*({NUMBER})\s*(%?)\s*",
            text.replace("≥", ">=").replace("≤", "<="),
            re.DOTALL,
        )
        name = re.sub(r"[- ]", "_", match[2].lower()) if match else ""
        scope, _, rest = name.partition("_")
        scope, figure = (scope, rest) if scope in ("macro", "micro", "weighted") else ("each", name)
        figure = ALIASES.get(figure, figure)
        if not match or figure not in FIGURES or (match[1] and scope != "each"):
            raise InputError(
                f"{quoted(text)} is not a condition. Write macro-f1>=0.6, LABEL:recall>=0.9, or precision>=0.8 "
                "for every "
                f"label, in quotes. The figures are {listing(FIGURES, 10)}."
            )
        if not dataset.has_negatives and figure in ("accuracy", "fpr", "flagged", "roc_auc"):
            raise InputError(f"spans have no true negatives, so {quoted(text)} cannot be checked.")
        if figure == "accuracy" and scope == "each" and not match[1] and dataset.task == "multiclass":
            scope, figure = "micro", "recall"  # the share of rows that are right
        return cls(text, dataset.index(match[1]) if match[1] else scope, figure, match[3], share_of(match[4], match[5]))

    def values(self, dataset: Dataset, counts: Counts) -> Array:
        """One value; or one for each label, where every label must pass."""
        micro = self.scope == "micro"
        if self.figure in FIGURES[-2:]:
            areas = np.array(dataset.curve_ranking.pooled_areas) if micro else dataset.areas
            values = np.asarray(areas[FIGURES[-2:].index(self.figure)])
        else:
            counts = counts.sum() if micro else counts
            values = ratio(counts.flagged, counts.total) if self.figure == "flagged" else getattr(counts, self.figure)
        if self.scope in ("macro", "weighted"):
            weights = np.where(np.isnan(values), 0, counts.support if self.scope == "weighted" else 1)
            values = (np.nan_to_num(values) * weights).sum() / weights.sum() if weights.any() else np.array(np.nan)
        return np.atleast_1d(values[self.scope] if isinstance(self.scope, int) else values)

    def judged(self, dataset: Dataset, counts: Counts) -> dict[str, Any]:
        values = self.values(dataset, counts)
        failing = np.flatnonzero(~OPERATORS[self.comparison](values, self.bound))
        worst = float(values.min() if ">" in self.comparison else values.max())
        labels = [dataset.names[at] for at in failing] if self.scope == "each" else []
        labels = [dataset.names[self.scope]] if isinstance(self.scope, int) and len(failing) else labels
        return {
            "condition": self.text,
            "value": None if math.isnan(worst) else worst,
            "passed": not len(failing),
            "failing_labels": labels,
        }


def _chance_of_so_few(goal: Floor, now: Counts, label: LabelRecord) -> float:
    """How likely a healthy label is to miss its floor this badly.

    The threshold came from a sample too, so its true rate is only known to lie near the floor: a beta-binomial.
    """
    successes, trials, share = goal.successes(now)
    if not trials or goal.holds(now):
        return 1.0
    chance = 1 - float(chance_of_as_many(successes + 1, trials, share)) if share < 1 else 0.0
    then = Counts(*(np.array(label.tuned_on.get(key) or 0) for key in ("tp", "fp", "fn", "tn")))
    if tuned_trials := int(goal.successes(then)[1]):
        least = max(math.ceil(share * tuned_trials - 1e-9), 1)
        chance = max(
            chance, float(betabinom.cdf(round(float(successes)), round(float(trials)), least, tuned_trials - least + 1))
        )
    return chance


def _floors(dataset: Dataset, labels: list[LabelRecord], goals: list[Goal], counts: Counts) -> list[dict[str, Any]]:
    promised = [(at, floor) for at, goal in enumerate(goals) for floor in goal.floors if labels[at].status != "unmet"]
    weights = dataset.weights
    shrink = 1.0 if weights is None else weights.sum() / (weights**2).sum()  # Kish's effective number of rows
    found = []
    for at, goal in promised:
        now = Counts(*(part[at] * shrink for part in counts))
        if not dataset.has_negatives:  # flagged<=2% is a share of the rows
            now = Counts(now.tp, now.fp, now.fn, np.asarray(dataset.rows - now.flagged - now.fn))
        chance = _chance_of_so_few(goal, now, labels[at])
        value = float(ratio(*goal.share(now))) if goal.share(now)[1] else None
        passed = chance >= FALSE_ALARMS / len(promised)
        found.append(
            {"label": dataset.names[at], "goal": goal.text, "value": value, "p_value": chance, "passed": passed}
        )
    return found


def _ranks_worse(
    dataset: Dataset, labels: list[LabelRecord], suspects: set[str]
) -> tuple[list[str], str, float, float]:
    """The suspects (or with none, all labels) whose ranking fell beyond chance, and the mean figure then and now."""
    key = "roc_auc" if dataset.has_negatives else "average_precision"  # only AUC ignores a change in prevalence
    then = np.array([one.tuned_on.get(key) for one in labels], np.float64)
    now = dataset.areas[0 if dataset.has_negatives else 1]
    sizes = np.array([[one.tuned_on.get(k) or 0 for k in ("tp", "fn", "fp", "tn")] for one in labels], np.float64)
    known = np.flatnonzero(~np.isnan(then + now) & [not suspects or name in suspects for name in dataset.names])
    if not len(known):
        return [], key, math.nan, math.nan
    middle = ((then + now) / 2)[known]
    old = auc_error(middle, sizes[known, :2].sum(axis=1), sizes[known, 2:].sum(axis=1))
    error = np.hypot(
        old, auc_error(middle, dataset.ranking.positives.total[known], dataset.ranking.negatives.total[known])
    )
    drop = (then - now)[known]
    worse = drop > NormalDist().inv_cdf(1 - 0.01 / len(known)) * error
    if not worse.any() and drop.sum() > 2.6 * np.sqrt((error**2).sum()):
        worse = drop > 0
    shown = known[worse] if worse.any() else known
    return [dataset.names[at] for at in known[worse]], key, float(then[shown].mean()), float(now[shown].mean())


def _goal_of(label: LabelRecord) -> Goal:
    return parse_goal(label.goal) if label.goal else F1


def check(decisions: Decisions, chosen: Thresholds, requirements: Sequence[str]) -> dict[str, Any]:
    dataset, counts = decisions.dataset, decisions.counts
    labels = [chosen.record.labels[place] for place in decisions.places]
    conditions, goals = [Condition.parse(text, dataset) for text in requirements], list(map(_goal_of, labels))
    factors = 1 if dataset.negative_factors is None else dataset.negative_factors
    weighed = Counts(*(part / np.maximum(factors, 1) for part in counts))
    judged = [condition.judged(dataset, counts) for condition in conditions]
    floors = _floors(dataset, labels, goals, weighed)
    passed = all(one["passed"] for one in (*judged, *floors))
    result = {
        "passed": passed,
        "rows": dataset.rows,
        "conditions": judged,
        "floors": floors,
        **counts.averages(),
        "diagnosis": None,
    }
    if passed:
        return result

    broken = [one["label"] for one in floors if not one["passed"]]
    failed = [one for one in judged if not one["passed"]]
    suspects = {*broken, *(name for one in failed for name in one["failing_labels"])}
    worse, figure, then, now = _ranks_worse(
        dataset.raw, labels, suspects if all(one["failing_labels"] for one in failed) else set()
    )
    ranking = f"{'ROC-AUC' if figure == 'roc_auc' else 'average precision'} {then:.3f} when tuned, {now:.3f} now"
    if worse:
        code, message = (
            "worse-model",
            f"The model ranks worse on {listing(worse)} ({ranking}). New thresholds will not bring that back: "
            "retrain it, or check the inputs.",
        )
    elif dataset.kind and _tuning_recovers(dataset, goals, conditions, broken):
        same = "" if math.isnan(then) else f"The model ranks about as well as before ({ranking}), but the "
        code, message = (
            "stale-thresholds",
            f"{same or 'The '}thresholds are stale: tuning again on these rows meets every condition. Run "
            "`cutline tune`.",
        )
    else:
        same = "" if math.isnan(then) else f"The model ranks about as well as before ({ranking}). "
        code, message = (
            "out-of-reach",
            f"{same}Tuning again would not meet the conditions either: they ask more than this model gives on "
            "these rows.",
        )
    return result | {"diagnosis": {"code": code, "message": message}}


def _tuning_recovers(dataset: Dataset, goals: list[Goal], conditions: list[Condition], broken: list[str]) -> bool:
    goals = [F1 if goal.is_fixed else goal for goal in goals]
    for condition in conditions:  # a condition on one rate of a label is best met by making it that label's goal
        if condition.figure in ("precision", "recall", "fpr", "flagged") and condition.scope not in (
            "micro",
            "weighted",
        ):
            for at in [condition.scope] if isinstance(condition.scope, int) else range(len(goals)):
                goals[at] = Goal.under(Floor(condition.text, condition.figure, min(max(condition.bound, 0), 1)))
        elif condition.figure == "f1" and condition.scope == "micro" and len(conditions) == 1 and not broken:
            goals = [parse_goal("micro-f1")] * len(goals)
    chooser = Chooser(Plan(goals), RankedRows(dataset))
    counts = dataset.ranking.counts(chooser.cuts)
    reachable = not any(dataset.index(name) in chooser.unmet for name in broken)
    return reachable and all(condition.judged(dataset, counts)["passed"] for condition in conditions)
