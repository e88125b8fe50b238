"""Implements `like`, which tunes new data with the settings of an earlier thresholds file, and reports the changes."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions, groups_that_new_data_needs, recorded_population
from cutline.data.population import GIVEN_AS_VALUES, Column
from cutline.errors import InputError
from cutline.finding import Finding
from cutline.messages import Option
from cutline.phrases import counted, listing, quoted
from cutline.rule.record import LabelRecord, WorkspaceRecord
from cutline.rule.rule import FLAG, OVERALL, REVIEW
from cutline.rule.thresholds import Thresholds
from cutline.tuning.current import is_fixed_text
from cutline.tuning.expected import stored
from cutline.tuning.goals import DEFAULT_GOAL, Goal, recorded_goals
from cutline.tuning.label_goals import goals_by_label, goals_for
from cutline.tuning.metrics_at_cuts import MetricsAtCuts
from cutline.tuning.request import Locks, Request
from cutline.tuning.review import NO_REVIEW
from cutline.tuning.reweighted import guarantee_dropped, obstacle_to_a_guarantee


def on_new_rows(old: Thresholds, dataset: Dataset, by: Column | None) -> Decisions:
    """Apply the old thresholds to new scores, which may be of another kind, such as probabilities after logits.

    `by` gives the rows' slices, if the new data lacks the column that the old thresholds name.
    """
    before = Decisions.of(dataset, old, by, by_replaces_column=True)
    if before.question is None:
        return before
    kind_as_read = dataset.with_spec(guessed=dataset.spec.guessed - {"kind"})
    return Decisions.of(kind_as_read, old, by, by_replaces_column=True)


def inherit(request: Request, old: Thresholds, before: Decisions) -> Request:
    """Return `request` with each unset option filled in from the `old` thresholds.

    `before` is the result of `on_new_rows` for the old thresholds. The confidence is inherited only if an unlocked
    label has a constraint. The amount is inherited only if an unlocked label has a cost goal.
    """
    dataset, settings = before.dataset, old.record.settings
    old_goals: dict[str, str | Goal] = {}
    old_review_goals: dict[str, str | Goal] = {}
    new_goals, new_review_goals = (
        {} if given is None else goals_by_label(dataset, given) for given in (request.goal, request.review)
    )
    locked = set()
    for label, (name, place) in enumerate(zip(dataset.names, before.places.tolist(), strict=True)):
        old_name, record = old.names[place], old.record.labels[place]
        old_goals[name] = _old_goal(old_name, record, settings.workspace)
        if old.rule.has_review:
            old_review_goals[name] = _old_review_goal(record, settings.workspace)
        if _was_locked(old_name, record, settings.workspace) and name not in new_goals:
            locked.add(label)
    goal = _overlaid(old_goals, new_goals)
    review = _overlaid(old_review_goals, new_review_goals) or None
    request = replace(request, goal=goal, review=review, locks=Locks(before.rule, locked))

    free_goals = _unlocked_goals(request, dataset)
    population = recorded_population(old, dataset, request.weight)
    inherited: dict[str, Any] = {
        "by": old.rule.by,
        "confidence": settings.confidence if any(goal.all_constraints for goal in free_goals) else None,
        "shared": settings.shared,
        "method": settings.method,
        "seed": settings.seed,
        "weight": population.weight,
        "prevalence": population.prevalence if dataset.has_truth else None,  # unlabelled rows are from production
    }
    if request.groups is None:
        inherited["groups"] = _old_column("groups", groups_that_new_data_needs(old), dataset)
    if request.amount is None and any(goal.cost for goal in free_goals):
        inherited["amount"] = _old_column("amount", settings.amount, dataset)
    unset = {name: value for name, value in inherited.items() if getattr(request, name) is None}
    return replace(request, **unset)


def without_an_impossible_guarantee(request: Request, dataset: Dataset) -> tuple[Request, list[Finding]]:
    """Drop the confidence of `request` if these rows cannot support it, and return a warning that says so.

    This is for a confidence that comes from an earlier tuning. `dataset` must have the request's population.
    """
    if request.confidence is None:
        return request, []
    obstacle = obstacle_to_a_guarantee(dataset, _unlocked_goals(request, dataset))
    if obstacle is None:
        return request, []
    return replace(request, confidence=None), [guarantee_dropped(obstacle, request.confidence)]


def _unlocked_goals(request: Request, dataset: Dataset) -> list[Goal]:
    """Return the goals and the review goals of the labels that the tuning may move."""
    levels = (
        goals_for(dataset, request.goal or DEFAULT_GOAL),
        goals_for(dataset, request.review or NO_REVIEW, NO_REVIEW),
    )
    locked = set(request.locks.labels if request.locks else ())
    return [goal for level in levels for label, goal in enumerate(level) if label not in locked]


def _overlaid(old_goals: dict[str, str | Goal], new_goals: dict[str, str | Goal]) -> dict[str, str | Goal]:
    """Return the old goals updated with the new ones. A new goal for all labels, under "*", replaces them all."""
    return new_goals if "*" in new_goals else old_goals | new_goals


def _was_locked(name: str, record: LabelRecord, workspace: WorkspaceRecord | None) -> bool:
    """Return whether the label's old thresholds must be kept.

    A file from the dashboard lists the locked labels. In any other file, a label is locked if all its goals are
    `fixed:x`.
    """
    if workspace is not None:
        return name in workspace.locked
    return is_fixed_text(record.goal) and (record.review_goal is None or is_fixed_text(record.review_goal))


def _old_goal(name: str, record: LabelRecord, workspace: WorkspaceRecord | None) -> str | Goal:
    """Return the goal to tune the label for again.

    This is the recorded goal, unless the threshold was set by hand in the dashboard. Then it is the goal that was
    selected for the label there.
    """
    if workspace is not None and is_fixed_text(record.goal):
        return workspace.own_goals.get(name, workspace.goal)
    return record.goal or DEFAULT_GOAL


def _old_review_goal(record: LabelRecord, workspace: WorkspaceRecord | None) -> str | Goal:
    """Return the review goal to tune the label for again.

    This is the recorded review goal. If the review threshold was not tuned, the dashboard's review goal is used
    instead, if there is one.
    """
    was_tuned = record.review_goal and not is_fixed_text(record.review_goal) and record.expected is not None
    if workspace is not None and workspace.review and not was_tuned:
        return workspace.review
    return record.review_goal or NO_REVIEW


def _old_column(option: str, column: str | None, dataset: Dataset) -> str | None:
    """Return `column`, which the old tuning used for `option`. Raise an `InputError` if the new data lacks it."""
    if column is None or column in dataset.columns:
        return column
    source = "that were given as values" if column == GIVEN_AS_VALUES else f"from {quoted(column)}"
    cause = f"the old thresholds were tuned with {option.rstrip('s')}s {source}, which this data does not have."
    raise InputError(cause, " Save that column beside the scores, or name another with ", Option(option), ".")


def reordering(old: Thresholds, new: Thresholds) -> Finding | None:
    """Warn if the order of the score columns has changed. A service that passes bare arrays depends on that order."""
    before, now = old.rule.spec, new.rule.spec
    if before.is_plain or before.scores_spans:
        return None
    if before.head and now.head:
        differs = (before.head.positive_column, before.head.turned) != (now.head.positive_column, now.head.turned)
    else:
        differs = before.align(now).places.tolist() != list(range(len(now.names)))
    message = (
        f"The score columns are now {listing(now.column_names)}, and before were {listing(before.column_names)}. "
        "The new thresholds follow the new order: scores that are passed without names must come in it."
    )
    return Finding("columns-reordered", message, severity="warning") if differs else None


@dataclass(frozen=True)
class MetricMove:
    """One metric of a label's goal: the old threshold's value on the new rows, and the new threshold's estimate.

    The two are comparable, because neither threshold was tuned on the rows that it is measured on.
    """

    title: str
    before: float | None
    expected: float | None


@dataclass(frozen=True)
class LabelMove:
    """How one label's thresholds, metrics and decisions differ between the old tuning and the new one.

    Attributes:
        before, now: The old and the new thresholds. Each is (overall threshold,) or (overall, review threshold).
        metrics: The metrics of the label's goal, by key.
        changed: The number of the label's decisions that change on the new rows.
    """

    name: str
    before: tuple[float, ...]
    now: tuple[float, ...]
    metrics: Mapping[str, MetricMove]
    changed: int

    def to_dict(self) -> dict[str, Any]:
        before, now = (dict(zip(("threshold", "review"), pair, strict=False)) for pair in (self.before, self.now))
        metrics = {key: asdict(metric) for key, metric in self.metrics.items()}
        return {"name": self.name, "before": before, "now": now, "figures": metrics, "changed": self.changed}


@dataclass(frozen=True, eq=False)
class Moves:
    """What changed from the old thresholds to the new ones.

    Attributes:
        before, now: The decisions of the old and of the new thresholds, both on the new rows.
        chosen: The new thresholds, with their expected metrics.
    """

    before: Decisions
    now: Decisions
    chosen: Thresholds

    @cached_property
    def labels(self) -> list[LabelMove]:
        records, changed = self.chosen.record.labels, self._changes[0].tolist()
        goals, outcome = recorded_goals(records), MetricsAtCuts.of(self.before)
        old_values = {
            metric: outcome.by_label(metric) for metric in {metric for goal in goals for metric in goal.metrics}
        }
        moves = []
        for label, (name, record, goal) in enumerate(zip(self.chosen.names, records, goals, strict=True)):
            metrics = {}
            for metric in goal.metrics:
                expected = record.expected.value(metric.key) if record.expected else None
                old_value = None if expected is None else stored(old_values[metric][label])
                metrics[metric.key] = MetricMove(metric.title, old_value, expected)
            before, now = (tuple(each.rule.thresholds[OVERALL, :, label].tolist()) for each in (self.before, self.now))
            moves.append(LabelMove(name, before, now, metrics, int(changed[label])))
        return moves

    def finding(self) -> Finding:
        """Return the finding that says how many thresholds moved and how many decisions change."""
        changed, rows = self._changes
        names = tuple(label.name for label in self.labels if label.changed or label.before != label.now)
        where = "" if rows is None else f", in {rows:,} of {counted(self.now.dataset.rows, 'row')}"
        message = (
            f"Since the last tuning, thresholds moved for {len(names):,} of {counted(len(self.labels), 'label')}. "
            f"That changes {counted(int(changed.sum()), 'decision')} here{where}."
        )
        return Finding("thresholds-moved", message, names)

    def to_dict(self) -> dict[str, Any]:
        changed, rows = self._changes
        labels = [label.to_dict() for label in self.labels]
        return {"labels": labels, "decisions_changed": int(changed.sum()), "rows_changed": rows}

    @cached_property
    def _changes(self) -> tuple[Array, int | None]:
        """Each label's number of changed decisions, and the number of rows with a change (None for a summary)."""
        before, now, dataset = self.before.unweighted, self.now.unweighted, self.now.dataset
        if not dataset.has_rows:
            return _changes_from_counts(before, now), None
        changed, has_changed = [], np.zeros(dataset.rows, bool)
        for label in range(len(dataset.names)):
            differs = before.flags(label, FLAG) != now.flags(label, FLAG)
            if before.rule.has_review or now.rule.has_review:
                differs |= before.flags(label, REVIEW) != now.flags(label, REVIEW)
            changed.append(int(differs.sum()))
            has_changed[dataset.cells(label).rows[differs]] = True
        return np.array(changed), int(has_changed.sum())


def _changes_from_counts(before: Decisions, now: Decisions) -> Array:
    """Count each label's changed decisions for a summary, which has only counts.

    In score order, moving the flag cut changes one contiguous range of rows, and moving the review cut changes another.
    The result is the size of the union of the two ranges.
    """
    fewer_flags, more_flags = np.sort([before.counts.flagged, now.counts.flagged], axis=0)
    fewer_caught, more_caught = np.sort([before.counts_with_review.flagged, now.counts_with_review.flagged], axis=0)
    overlap = np.maximum(more_flags - fewer_caught, 0)
    return np.asarray(more_flags - fewer_flags + more_caught - fewer_caught - overlap)
