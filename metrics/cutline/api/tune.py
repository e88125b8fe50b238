"""`cutline.tune`, and the steps that it shares with the command."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from cutline.api.inputs import AnyScores, open_data
from cutline.data.corrections import is_corrected
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.data.masks import MAY_BE_MASKS
from cutline.data.out_of_scope import OUT_OF_SCOPE
from cutline.data.population import Column, Prevalence
from cutline.data.reading import MASKS, ROWS_RECUR
from cutline.data.scores import TRUNCATED
from cutline.data.truncation import truncation_findings
from cutline.diagnosis.corrected_labels import corrected_label_findings
from cutline.diagnosis.file_findings import file_findings
from cutline.diagnosis.goal_results import GoalResults
from cutline.errors import InputError
from cutline.finding import Finding
from cutline.messages import Option
from cutline.rule.thresholds import Thresholds
from cutline.tuning.changes import weight_totals
from cutline.tuning.like import Moves, inherit, on_new_rows, reordering, without_an_impossible_guarantee
from cutline.tuning.request import Request
from cutline.tuning.reweighted import with_each_row_counted_once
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
        confidence: Each constraint holds on new rows with this probability.
        shared: Whether all labels get the same threshold.
        method: "robust" (the default), or "exact" for the best thresholds on these very rows.
        groups: Each row's group, such as its patient. Folds, intervals and guarantees then allow for rows of one
            group not being independent.
        seed: The seed of the folds; 0 by default.
        prevalence: The share of positives in production, for all labels or by label.
        weight: Each row's weight.
        amount: What is at stake in each row. It scales the cost of a miss.
        review: The goal of a second, lower threshold, from which rows go to a person: "recall>=0.95", or
            "flagged<=5%" for the share of rows in the queue.
        by: Each row's slice, such as its language. Every slice gets its own thresholds.
        like: Earlier thresholds, or their file. Their goals, locks and settings fill in what is not given here, and
            the finding `thresholds-moved` says what changed.

    `groups`, `weight`, `amount` and `by` are each a column's name, or one value for each row.

    Example:
        >>> import cutline
        >>> val = cutline.Predictions([0.1, 0.2, 0.4, 0.6, 0.7, 0.9], [0, 0, 1, 0, 1, 1])
        >>> cutline.tune(val, "recall>=1").thresholds
        {'positive': 0.3}
    """
    request = Request(goal, review, by, confidence, shared, method, seed, weight, prevalence, amount, groups)
    old = like if like is None or isinstance(like, Thresholds) else Thresholds.load(like)
    dataset = open_data(predictions, truth="optional", like=old, other_columns=(by, weight, amount, groups))
    chosen = tuning_of(dataset, request, old).chosen
    if old is not None and (reordered := reordering(old, chosen)):
        warnings.warn(reordered.message, stacklevel=2)
    return chosen


class Tuning(NamedTuple):
    """The result of `tuning_of`.

    Attributes:
        chosen: The new thresholds.
        decisions: What they decide on the tuning rows, with the weights and the prevalence that they were tuned for.
        moves: What changed since the old thresholds, if there were any.
    """

    chosen: Thresholds
    decisions: Decisions
    moves: Moves | None


def tuning_of(dataset: Dataset, request: Request, old: Thresholds | None = None) -> Tuning:
    """Tune thresholds on `dataset` as `request` asks. Both `cutline.tune` and the command use this.

    If `old` thresholds are given, their goals and settings fill in whatever the request leaves unset.
    """
    if request.prevalence is not None and not dataset.has_truth:
        raise InputError(
            "a prevalence rescales the negatives, and these scores have no truth. Leave ", Option("prevalence"), " out."
        )
    before, options, asks_for_a_guarantee = None, dataset.reading.options, request.confidence is not None
    if old is not None:
        before = on_new_rows(old, dataset, request.by)
        dataset, request = before.dataset, inherit(request, old, before)
        if not dataset.reading.files:  # arrays have no reading options, so the old ones stay for the next file
            options = options.with_defaults(old.record.reading)
    dataset = dataset.with_population(request.population)
    chosen = tune_as_requested(dataset, request, may_drop_guarantee=not asks_for_a_guarantee)
    decisions, moves, findings = Decisions.of(dataset, chosen, request.by), None, list(chosen.record.findings)
    if old is not None and before is not None:
        moves = Moves(replace(before, dataset=dataset), decisions, chosen)
        findings += filter(None, [reordering(old, chosen), moves.finding()])
    record = replace(chosen.record, findings=tuple(findings), reading=options)
    return Tuning(Thresholds(chosen.rule, record), decisions, moves)


def tune_as_requested(dataset: Dataset, request: Request, may_drop_guarantee: bool) -> Thresholds:
    """Tune on a dataset that already has its population. Python, the command and the dashboard all use this.

    With `may_drop_guarantee`, a confidence that these rows cannot support gives a warning, and not an error.
    """
    findings = grave_findings(dataset)
    if may_drop_guarantee:
        request, dropped = without_an_impossible_guarantee(request, dataset)
        findings += dropped
    rows = dataset if request.confidence is None else with_each_row_counted_once(dataset)
    chosen = tune_dataset(rows, findings=findings, **request.tuning_arguments())
    record = chosen.record
    if request.confidence is not None:  # so that the same rows are recognised later
        record = replace(record, data=replace(record.data, weights=weight_totals(dataset)))
    if is_corrected(dataset):
        decisions = Decisions.of(dataset, chosen, request.by)
        about_corrections = corrected_label_findings(
            decisions, GoalResults.if_recorded(decisions, chosen), for_a_tuning=True
        )
        record = replace(record, findings=(*record.findings, *about_corrections))
    return Thresholds(chosen.rule, record)


def grave_findings(dataset: Dataset) -> list[Finding]:
    """Return the findings that suggest a broken input file, to be recorded with the tuned thresholds.

    They are recorded because thresholds tuned on such a file look normal. Without truth, few of these checks are
    possible, so the warnings about how the scores were read are returned instead. Truncated scores are always recorded,
    as they limit the thresholds, and so are the findings that say which rows were counted, and how.
    """
    if not dataset.has_truth:
        return [*(note for note in dataset.notes if note.severity != "note"), *truncation_findings(dataset)]
    findings = file_findings(dataset.unweighted)
    codes = {TRUNCATED, OUT_OF_SCOPE, MAY_BE_MASKS}
    if isinstance(dataset.population.groups, str) and dataset.population.groups == dataset.reading.groups:
        codes |= {ROWS_RECUR, MASKS}
    return [finding for finding in findings if finding.severity == "grave" or finding.code in codes]
