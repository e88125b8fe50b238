"""`cutline.evaluate`."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace

from cutline.api.predictions import Predictions, dataset_of
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions, ThresholdsLike, groups_that_new_data_needs, opened
from cutline.data.population import SAMPLE_WEIGHT, Column, Population, Prevalence
from cutline.data.slicing import Slicing
from cutline.diagnosis.evaluation import Evaluation
from cutline.diagnosis.goal_results import GoalResults
from cutline.finding import Finding
from cutline.messages import Message, Option
from cutline.rule.thresholds import Thresholds


def evaluate(
    predictions: Predictions,
    thresholds: ThresholdsLike = None,
    *,
    weight: Column | None = None,
    prevalence: Prevalence | None = None,
    amount: Column | None = None,
    groups: Column | None = None,
    by: Column | None = None,
    intervals: bool = False,
) -> Evaluation:
    """Measure `predictions` at some thresholds. A label is flagged where `score > threshold`.

    Args:
        predictions: Scores with their truth.
        thresholds: None (0.5; argmax for multi-class), one number, one for each label, a {label: threshold} mapping
            (other labels take its "*", or the default), or `Thresholds` or their file. Their goals are reported too.
        weight: How much each row counts, as scikit-learn's `sample_weight`.
        prevalence: The share of positives in production, for all labels or by label. The negatives are rescaled to it.
        amount: What is at stake in each row. It scales the cost of a miss.
        groups: Rows of one group, such as a patient, are not independent, which widens the intervals.
        by: Also give the metrics for each of its values, in `per_slice`.
        intervals: Add 95% intervals.

    `weight`, `amount`, `groups` and `by` are each a column's name, or one value for each row.

    Returns:
        An `Evaluation`, with each label's metrics and verdict in `per_label`, and everything in `to_dict()`.

    Example:
        >>> val = cutline.Predictions([0.1, 0.4, 0.6, 0.9], [0, 1, 0, 1])
        >>> cutline.evaluate(val), cutline.evaluate(val, 0.3)
        (<Evaluation: F1 0.500>, <Evaluation: F1 0.800>)
    """
    given = opened(thresholds)
    decisions = with_warnings(Decisions.of(dataset_of(predictions), given, by))
    chosen = given if isinstance(given, Thresholds) else None
    return evaluation_of(decisions, chosen, Population(weight, prevalence, amount, groups), by, intervals)


def with_warnings(decisions: Decisions) -> Decisions:
    """Emit a Python warning for each assumption made to match the thresholds to the data, and return `decisions`.

    The assumptions are among the findings too, but a Python caller may never read those.
    """
    for finding in decisions.notes:
        if finding.severity != "note":
            warnings.warn(finding.message, UserWarning, stacklevel=3)
    return decisions


def evaluation_of(
    decisions: Decisions,
    chosen: Thresholds | None,
    population: Population,
    by: Column | None = None,
    intervals: bool = False,
    notes: Iterable[Finding] = (),
) -> Evaluation:
    """Build the `Evaluation` for the user's options. Both `cutline.evaluate` and the command use this.

    Args:
        decisions: The thresholds applied to the dataset, before any weighting.
        chosen: The `Thresholds` with the record of their tuning, or None if the user gave plain numbers.
        population: The weights, prevalence, amounts and groups that the user asked for. The settings recorded in
            `chosen` do not fill in missing ones, except for the amounts, which are part of a cost goal.
        by: The column whose slices are reported too.
        intervals: Whether to add 95% intervals.
        notes: Further findings to report.
    """
    recorded_amount = chosen.record.settings.amount if chosen else None
    if population.amount is None and recorded_amount in decisions.dataset.columns:
        population = replace(population, amount=recorded_amount)
    decisions = decisions.with_population(population)
    dataset, findings = decisions.dataset, list(notes)
    if chosen is not None:
        findings += _settings_left_out(chosen, dataset, dataset.population, has_intervals=intervals or by is not None)
        findings += _other_span_matching(chosen, dataset)
    return Evaluation(
        decisions,
        GoalResults.if_recorded(decisions, chosen),
        # Groups turn the intervals on, because they affect nothing else. So does a weighted sample, whose counts
        # would otherwise look far more certain than they are.
        intervals=intervals or population.groups is not None or SAMPLE_WEIGHT in dataset.columns,
        slicing=None if by is None else Slicing.of(dataset, by),
        notes=findings,
    )


def _settings_left_out(
    chosen: Thresholds, dataset: Dataset, asked: Population, has_intervals: bool
) -> Iterator[Finding]:
    """Yield a warning if the thresholds were tuned with weights, a prevalence or groups that `asked` lacks."""
    settings = chosen.record.settings
    was_used = {
        # A sample's weights only undo the sampling, so data that is not a sample does not need them.
        "weight": settings.weight not in (None, SAMPLE_WEIGHT),
        # A sample of production shows the real prevalence, which the recorded one only estimated.
        "prevalence": settings.prevalence is not None and SAMPLE_WEIGHT not in dataset.columns,
        "groups": groups_that_new_data_needs(chosen) is not None and has_intervals,
    }
    if left_out := [name for name, used in was_used.items() if used and getattr(asked, name) is None]:
        options = [part for name in left_out for part in (" and ", Option(name))][1:]
        message = Message(
            f"The thresholds were tuned with {' and '.join(left_out)}, but these metrics were computed without. Set ",
            *options,
            " to measure them in the same way.",
        )
        yield Finding("not-as-tuned", message, severity="warning")


def _other_span_matching(chosen: Thresholds, dataset: Dataset) -> Iterator[Finding]:
    """Warn if spans are matched exactly now and were matched by overlap when tuned, or the other way round."""
    then, now = chosen.record.data.matching, dataset.reading.matching
    if then and now and then != now:
        overlap = Option("overlap", True)
        remedy = Message("set ", overlap) if then == "overlap" else Message("leave ", overlap, " out")
        message = Message(
            f"The thresholds were tuned with {then} matching of spans, but these metrics use {now} matching. "
            "To count in the same way, ",
            remedy,
            ".",
        )
        yield Finding("not-as-tuned", message, severity="warning")
