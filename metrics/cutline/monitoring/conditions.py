"""The conditions of `--require`, which hold or fail as they are written."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.diagnosis.goal_results import GoalResults
from cutline.diagnosis.label_metrics import AREAS, SliceMetrics
from cutline.errors import InputError
from cutline.measures.counts import Counts
from cutline.phrases import listing, quoted
from cutline.stats.intervals import SHARES
from cutline.tuning.goal_figures import Figure
from cutline.tuning.goals import NUMBER, parse_goal, share_of
from cutline.tuning.outcome import MetricsAtCuts, Review

OPERATORS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
AVERAGES = ("macro", "micro", "weighted")
OF_COUNTS = ("precision", "recall", "f1", "accuracy", "specificity", "npv", "fpr", "mcc", "flagged")
OF_THE_WHOLE = ("cost", "review")
SYNONYMS = {"auc": "roc_auc", "ap": "average_precision", "sensitivity": "recall", "ppv": "precision"}
NOT_FOR_SPANS = ("accuracy", "specificity", "npv", "fpr", "mcc", "youden", "flagged", "roc_auc")
FORM = re.compile(rf"(?:(.+):)?\s*([\w\-. ]+?)\s*([<>]=?)\s*({NUMBER})\s*(%?)\s*", re.DOTALL)


@dataclass(frozen=True)
class ConditionResult:
    condition: str
    value: float | None  # the worst
    passed: bool
    failing_labels: list[str]
    failing_slices: list[str] | None = None

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "failing_slices" or value is not None}


@dataclass(frozen=True)
class Condition:
    text: str
    scope: str | int  # one of AVERAGES; "each" label; "whole"; or a label
    figure: Figure
    comparison: str
    bound: float

    @classmethod
    def parse(cls, text: str, dataset: Dataset) -> "Condition":
        match = FORM.fullmatch(text.replace("≥", ">=").replace("≤", "<="))
        label, name = (match[1], re.sub(r"[- ]", "_", match[2].lower())) if match else (None, "")
        average, _, rest = name.partition("_")
        scope, key = (average, rest) if average in AVERAGES else ("each", name)
        figure = _figure(SYNONYMS.get(key, key))
        if (
            not match
            or figure is None
            or (scope != "each" and (label or key in OF_THE_WHOLE))
            or (label and key == "review")
        ):
            raise InputError(
                f"{quoted(text)} is not a condition. Write macro-f1>=0.6, LABEL:recall>=0.9, or precision>=0.8 for "
                f"every label, in quotes. The figures are {listing((*OF_COUNTS, *SYNONYMS, 'f2', *OF_THE_WHOLE), 20)}."
            )
        if not dataset.has_negatives and figure.key in NOT_FOR_SPANS:
            raise InputError(f"spans have no true negatives, so {quoted(text)} cannot be checked.")
        if key == "accuracy" and scope == "each" and not label and dataset.task == "multiclass":
            scope, figure = "micro", Figure("recall", "accuracy")  # the share of rows that are right
        where = dataset.index(label) if label else "whole" if key in OF_THE_WHOLE else scope
        return cls(text, where, figure, match[3], share_of(match[4], match[5]))

    def holds(self, values: Array) -> Array:
        return np.asarray(OPERATORS[self.comparison](values, self.bound))

    def values(self, goals: GoalResults) -> Array:
        """One value; or one for each label, where every label must pass."""
        dataset, outcome, key = goals.decisions.dataset, goals.now, self.figure.key
        if key == "review":
            return np.array([self._share_in_review(goals.decisions)])
        self._refuse_unsupported(outcome)
        if key == "cost":
            return self._costs(goals)
        if self.scope == "micro" and key in AREAS:
            return np.array([dataset.curve_ranking.pooled_areas[AREAS.index(key)]])
        values = dataset.areas[AREAS.index(key)] if key in AREAS else outcome.by_label(self.figure)
        return self._in_scope(values, outcome.counts, dataset)

    def _in_scope(self, values: Array, counts: Counts, dataset: Dataset) -> Array:
        if self.scope == "micro":
            return np.atleast_1d(values.mean() if self.figure.key == "flagged" else self.figure.of(counts.sum()))
        if self.scope in AVERAGES:
            weights = np.where(
                np.isnan(values), 0, counts.support if self.scope == "weighted" else dataset.in_macro(counts)
            )
            return np.array([np.average(np.nan_to_num(values), weights=weights) if weights.any() else np.nan])
        return np.atleast_1d(values[self.scope] if isinstance(self.scope, int) else values)

    def _refuse_unsupported(self, outcome: MetricsAtCuts) -> None:
        doubtful = [
            at for at in outcome.cannot_give(self.figure) if not isinstance(self.scope, int) or at == self.scope
        ]
        if names := [outcome.dataset.names[label] for label in doubtful]:
            raise InputError(
                f"{quoted(self.text)} cannot be checked: whether a row has truth for {listing(names)} depends on its "
                "score, so those rows do not speak for the rest. Label rows from all over the range of scores."
            )

    def _share_in_review(self, decisions: Decisions) -> float:
        if not decisions.rule.has_review:
            raise InputError(f"{quoted(self.text)} needs thresholds with review cuts. Tune them with --review.")
        share = Review.of(decisions).share_of_rows
        if share is None:
            raise InputError(
                f"{quoted(self.text)} counts rows, which neither a summary nor a prevalence for each label can."
            )
        return share

    def _costs(self, goals: GoalResults) -> Array:
        priced = [at for at, goal in enumerate(goals.goals) if goal.cost]
        labels = priced if self.scope == "whole" else [at for at in priced if at == self.scope]
        if not labels:
            raise InputError(f"{quoted(self.text)} takes its prices from a cost goal, and the thresholds have none.")
        for finding in goals.findings():
            raise InputError(f"{quoted(self.text)} cannot be checked. {finding.message}")
        return np.array([goals.leading_values[0, labels].sum()])

    def judged(self, goals: GoalResults, slices: SliceMetrics | None = None) -> ConditionResult:
        """With `slices`, it must hold in each of them too, wherever a slice has anything to count."""
        names = goals.decisions.dataset.names
        table = self.values(goals)[None]
        failing = ~self.holds(table)
        failing_slices = None
        if slices is not None:
            sliced = self._in_slices(slices)
            missed = ~self.holds(sliced) & ~np.isnan(sliced)
            failing_slices = [slices.names[number] for number in np.flatnonzero(missed.any(axis=1))]
            table, failing = np.vstack([table, np.where(missed, sliced, table)]), np.vstack([failing, missed])
        worst = float(table.min() if ">" in self.comparison else table.max())
        at_fault = self._labels(names)[failing.any(axis=0)].tolist() if self.is_about_labels else []
        return ConditionResult(
            self.text, None if np.isnan(worst) else worst, not failing.any(), at_fault, failing_slices
        )

    @property
    def is_about_labels(self) -> bool:
        return self.scope == "each" or isinstance(self.scope, int)

    def _labels(self, names: Sequence[str]) -> Array:
        return np.array([names[self.scope]] if isinstance(self.scope, int) else names, object)

    def _in_slices(self, slices: SliceMetrics) -> Array:
        """Slices x values; NaN where a slice has nothing to count."""
        key, counts, dataset = self.figure.key, slices.counts, slices.decisions.dataset
        if key in (*AREAS, *OF_THE_WHOLE):
            raise InputError(f"{quoted(self.text)} cannot be checked by slice. Check it in a run without --by.")
        values = slices.flagged_shares() if key == "flagged" else self.figure.of(counts)
        values = np.where(slices.rows[:, None] > 0 if key == "flagged" else _trials(key, counts) > 0, values, np.nan)
        found = np.array([self._in_scope(values[number], counts[number], dataset) for number in range(len(values))])
        has_nothing = np.isnan(values).all(axis=1, keepdims=True)
        return np.where(has_nothing, np.nan, found)


def _trials(key: str, counts: Counts) -> Array:
    return SHARES[key if key in SHARES else "jaccard"](counts)[1]


def _figure(key: str) -> Figure | None:
    if key in (*OF_COUNTS, *AREAS, *OF_THE_WHOLE):
        return Figure(key, key)
    return parse_goal(key).merit if re.fullmatch(r"youden|f\d+(\.\d+)?", key) else None
