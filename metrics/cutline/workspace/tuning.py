"""Moving the sliders by search: the tuner, and the best F1 on these rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from cutline.data.decisions import Decisions
from cutline.diagnosis.verdicts import best_f1
from cutline.errors import InputError
from cutline.finding import Finding
from cutline.phrases import listing
from cutline.rule.record import LabelRecord
from cutline.rule.thresholds import Thresholds
from cutline.tuning.advice import about_labels
from cutline.tuning.claims import untuned_thresholds
from cutline.tuning.goals import parse_goal
from cutline.workspace.goal_settings import parsed_goal
from cutline.workspace.sliders import Sliders
from cutline.workspace.state import WorkspaceState

if TYPE_CHECKING:
    from cutline.diagnosis.comparison import Comparison


def tune(state: WorkspaceState) -> WorkspaceState:
    from cutline.api.tune import grave_findings  # with SciPy, which the first screen need not wait for
    from cutline.tuning.tune import Locks, tune_dataset

    settings, sliders, data = state.settings, state.sliders, state.data
    free = np.flatnonzero(~sliders.locked).tolist()
    if not free:
        raise InputError("every label is locked, so there is nothing to tune. Unlock some first.")
    if first_error := settings.first_error(data):
        raise InputError(first_error)
    if data.amounts is not None and not any(parse_goal(goal).cost for goal in set(map(settings.goal_of, free))):
        data = data.with_population(replace(data.population, amount=None))
    result = tune_dataset(
        data,
        settings.goals_by_name(data.names),
        review=settings.review,
        by=sliders.rule.by,
        locks=Locks(sliders.rule, np.flatnonzero(sliders.locked).tolist()),
        confidence=state.confidence,
        shared=settings.shared,
        method=settings.method,
        seed=settings.seed,
        findings=grave_findings(data),
    )
    moved = Sliders.of(state.data, result.rule).keeping_locked(sliders)
    return replace(state, sliders=moved, tuned=_without_claims_for_locks(state, moved, result), best_f1_cuts=None)


def restore_tuned_thresholds(state: WorkspaceState) -> WorkspaceState:
    """The last tuning's thresholds, but for the labels that are locked."""
    assert state.tuned is not None
    moved = Sliders.of(state.data, Decisions.of(state.data, state.tuned).rule).keeping_locked(state.sliders)
    return replace(state, sliders=moved, settings=state.settings.for_rule(moved.rule), best_f1_cuts=None)


def _without_claims_for_locks(state: WorkspaceState, moved: Sliders, result: Thresholds) -> Thresholds:
    """The tuner takes a fixed threshold as given. But one that was set in sight of these rows has no held-out rows.

    So a locked label keeps what an earlier tuning said of it, or says nothing; and nothing is said of the whole.
    """
    data = state.data
    has_left_the_default = (moved.cuts != data.scale.cuts(data.default)).any(axis=(0, 1))
    seen = np.flatnonzero(moved.locked & has_left_the_default).tolist()
    if not seen:
        return result
    plain = untuned_thresholds(Decisions.of(data, moved.rule))
    labels: list[LabelRecord] = list(result.record.labels)
    for label in seen:
        labels[label] = state.current_tuning.records[label] or plain.record.labels[label]
    names = tuple(data.names[label] for label in seen)
    message = (
        f"Nothing is expected of all labels together: the locked thresholds of {listing(names)} were set in sight of "
        "these rows, which would flatter them. Unlock them, or add a test file."
    )
    findings = [
        *about_labels(data.names, labels, result.record.settings.get("confidence")),
        Finding("locked-on-these-rows", message, names),
    ]
    record = replace(
        result.record, labels=tuple(labels), expected={}, findings=tuple(one.to_dict() for one in findings)
    )
    return Thresholds(plain.rule, record)


def move_to_best_f1(state: WorkspaceState, labels: Sequence[int]) -> WorkspaceState:
    data = state.data
    found = np.array([label for label in labels if best_f1(data, label)[0] > 0], np.int64)
    cuts = np.array([best_f1(data, label)[1] for label in found.tolist()])
    best_f1_cuts = np.full(len(data.names), np.nan) if state.best_f1_cuts is None else state.best_f1_cuts.copy()
    best_f1_cuts[found] = cuts
    return replace(
        state, sliders=state.sliders.with_cuts(found, data.scale.stated(cuts), cuts), best_f1_cuts=best_f1_cuts
    )


def compare_models(state: WorkspaceState) -> "Comparison":
    from cutline.diagnosis.comparison import compare

    parsed = parsed_goal(state.settings.goal)
    goal = "f1" if parsed is None or parsed.is_fixed else parsed.text
    return compare({"the open model": state.study.data, **state.study.rivals}, state.data.population.groups, goal=goal)
