"""`cutline.tune`."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from cutline.api.inputs import AnyScores, any_scores, expecting_for
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.data.population import Column, Prevalence
from cutline.data.unlabelled import has_truth
from cutline.diagnosis.file_findings import file_findings
from cutline.errors import InputError
from cutline.finding import Finding
from cutline.monitoring.budget_tuning import tune_budgets
from cutline.rule.thresholds import Thresholds
from cutline.tuning.moves import Moves, reordering
from cutline.tuning.request import Request, on_new_rows
from cutline.tuning.tune import tune_dataset


def tune(
    predictions: AnyScores,
    goal: str | Mapping[str, str] | None = None,
    *,
    confidence: float | None = None,
    shared: bool | None = None,
    method: str | None = None,
    groups: Column | None = None,
    seed: int | None = None,
    prevalence: Prevalence | None = None,
    weight: Column | None = None,
    amount: Column | None = None,
    review: str | Mapping[str, str] | None = None,
    by: Column | None = None,
    like: Thresholds | str | os.PathLike[str] | None = None,
) -> Thresholds:
    """Choose thresholds for `goal`, and estimate what they will score on new rows.

    Args:
        predictions: Scores with their truth. For a budget such as "flagged<=3%", scores alone will do: an array, a
            data frame or a file.
        goal: "f1" (the default), "recall>=0.95", "cost:fp=1,fn=20", "f2 and precision>=0.2" and the like, or a
            {label: goal} mapping with "*" for the rest. docs/tuning.md lists them all.
        confidence: Each floor holds on new rows with this probability.
        shared: One threshold for all labels.
        method: "robust" (the default), or "exact" for the in-sample optimum.
        groups: Rows of one group, such as a patient, are not independent. Folds, intervals and promises allow for it.
        seed: Of the folds; 0 by default.
        prevalence: The share of positives in production, for all labels or by label.
        weight: What each row stands for.
        amount: What is at stake in each row. It scales the cost of a miss.
        review: The goal of a second, lower threshold, from which rows go to a person: "recall>=0.95", or
            "flagged<=5%" for the share of rows in the queue.
        by: Each of its values, such as a language, gets thresholds of its own.
        like: Earlier thresholds, or their file. Their goals, locks and settings fill in what is not given here, and
            the finding `thresholds-moved` says what changed.

    `groups`, `weight`, `amount` and `by` are each a column's name, or one value a row.

    Example:
        >>> import cutline
        >>> val = cutline.Predictions([0.1, 0.2, 0.4, 0.6, 0.7, 0.9], [0, 0, 1, 0, 1, 1])
        >>> cutline.tune(val, "recall>=1").thresholds
        {'positive': 0.3}
    """
    request = Request(
        goal,
        review,
        by,
        confidence=confidence,
        shared=shared,
        method=method,
        seed=seed,
        weight=weight,
        prevalence=prevalence,
        amount=amount,
        groups=groups,
    )
    old = like if like is None or isinstance(like, Thresholds) else Thresholds.load(like)
    chosen = tuning_of(any_scores(predictions, expecting_for(old, by, weight, amount, groups)), request, old).chosen
    if old is not None and (reordered := reordering(old, chosen)):
        warnings.warn(reordered.message, stacklevel=2)
    return chosen


class Tuning(NamedTuple):
    chosen: Thresholds
    decisions: Decisions  # on the rows that it was tuned on, standing for its population
    moves: Moves | None  # since the thresholds that it is like


def tuning_of(dataset: Dataset, request: Request, old: Thresholds | None = None) -> Tuning:
    """For Python and the command alike."""
    if request.prevalence is not None and not has_truth(dataset):
        raise InputError("a prevalence rescales the negatives, and these scores have no truth. Leave it out.")
    before = None if old is None else on_new_rows(old, dataset, request.by)
    if old is not None and before is not None:
        dataset, request = before.dataset, request.like(old, before)
    if has_truth(dataset):
        dataset = dataset.with_population(request.population)
        chosen = tune_dataset(dataset, findings=grave_findings(dataset), **request.for_tuning())
    else:  # these rows are what a prevalence in `old` stood for
        dataset = dataset.with_population(replace(request.population, prevalence=None))
        chosen = tune_budgets(dataset, request)
    now = Decisions.of(dataset, chosen, request.by)
    if old is None or before is None:
        return Tuning(chosen, now, None)
    moves = Moves(replace(before, dataset=dataset), now, chosen)
    findings = (*chosen.findings, *(one.to_dict() for one in (reordering(old, chosen), moves.finding()) if one))
    record = replace(chosen.record, findings=findings, reading=old.record.reading)
    return Tuning(Thresholds(chosen.rule, record), now, moves)


def grave_findings(dataset: Dataset) -> list[Finding]:
    """Signs of a broken file. Thresholds tuned on one look as sound as any, so a tuning repeats these."""
    return [finding for finding in file_findings(dataset.unweighted) if finding.severity == "grave"]
