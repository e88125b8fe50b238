"""The actions that run a search: tuning, the best F1 on the open rows, and the comparison of models."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from cutline.data.corrections import is_corrected
from cutline.data.decisions import Decisions
from cutline.data.scores import TRUNCATED
from cutline.diagnosis.verdicts import best_f1
from cutline.errors import InputError, located
from cutline.finding import LABELS_CORRECTED, Finding
from cutline.phrases import listing
from cutline.rule.expected import Expected
from cutline.rule.record import LabelRecord
from cutline.rule.thresholds import Thresholds
from cutline.tuning.current import untuned_thresholds
from cutline.tuning.findings import about_labels, has_a_constraint
from cutline.tuning.goals import DEFAULT_GOAL, parse_goal
from cutline.tuning.shortfalls import could_be_guaranteed
from cutline.workspace.sliders import Sliders
from cutline.workspace.state import WorkspaceState
from cutline.workspace.unmet_goals import (
    DROP_GUARANTEE,
    TOGETHER,
    USE_F1,
    joint_goal_on_offer,
    labels_to_rescue,
    reachable_goals,
    unmet_goals,
)

if TYPE_CHECKING:
    from cutline.diagnosis.comparison import Comparison

STILL_TRUE_WITH_LOCKS = ("guarantee-dropped", TRUNCATED, LABELS_CORRECTED)  # these findings rest on no estimate
MOST_ROUNDS = 3  # Without its guarantee, a goal is tested in smaller slices too, and may prove to be unmet there.


def tune(state: WorkspaceState) -> WorkspaceState:
    """Tune the unlocked labels for their goals, and move the sliders to the result."""
    # These import SciPy, which the first screen should not wait for.
    from cutline.api.tune import tune_as_requested
    from cutline.tuning.request import Locks, Request

    data, settings, sliders = state.data, state.settings, state.sliders
    if sliders.locked.all():
        raise InputError("every label is locked, so there is nothing to tune. Unlock some first.")
    goals, keywords = _tuner_arguments(state)
    unlocked_goals = filter(None, {settings.review, *map(settings.goal_of, state.unlocked_labels)})
    if data.amounts is not None and not any(parse_goal(goal).cost for goal in unlocked_goals):
        data = data.with_population(replace(data.population, amount=None))  # Only a cost goal accepts amounts.
    # The tuner drops a guarantee that the rows cannot support, and records that it did.
    keywords["confidence"] = settings.confidence if state.has_constraint else None
    locks = Locks(sliders.rule, np.flatnonzero(sliders.locked).tolist())
    request = Request(goals, settings.review, sliders.rule.by, locks=locks, **keywords)
    result = tune_as_requested(data, request, may_drop_guarantee=True)
    moved = Sliders.of(state.data, result.rule).keeping_locked(sliders)
    return replace(state, sliders=moved, tuned=_without_estimates_for_locks(state, moved, result), best_f1_cuts=None)


def _without_estimates_for_locks(state: WorkspaceState, moved: Sliders, result: Thresholds) -> Thresholds:
    """Return the tuning `result` without the estimates that locked thresholds would make optimistic.

    Cross-validation assumes that a locked threshold was chosen without seeing the data. But if it is not the default
    threshold, or has a goal, the user probably chose it by looking at these rows. Such a label keeps its goal and its
    estimates from an earlier tuning, if it has any, and the estimates for all labels together are removed.

    `state` is the state before tuning, and `moved` holds the sliders after it.
    """
    data = state.data
    is_off_default = (moved.cuts != data.scale.cuts(data.default)).any(axis=(0, 1))
    has_a_goal = np.array([not goal.is_fixed for goal in state.current_tuning.goals])
    chosen_here = np.flatnonzero(moved.locked & (is_off_default | has_a_goal)).tolist()
    if not chosen_here:
        return result
    untuned, records = untuned_thresholds(Decisions.of(data, moved.rule)), list(result.record.labels)
    confidence = result.record.settings.confidence
    for label in chosen_here:
        by_hand = untuned.record.labels[label]
        records[label] = earlier = state.current_tuning.label_record(label, by_hand)
        if _would_misstate_its_guarantee(earlier, state.tuned, confidence):
            records[label] = replace(by_hand, goal=earlier.goal, review_goal=earlier.review_goal)
    findings = [finding for finding in result.record.findings if finding.code in STILL_TRUE_WITH_LOCKS]
    findings += about_labels(data.names, records, confidence, could_be_guaranteed(result.record))
    if names := tuple(data.names[label] for label in chosen_here if not records[label].expected):
        message = (
            f"There is no estimate for {listing(names)}, or for all labels together. Tuning kept a threshold that may "
            "have been chosen on these rows, so an estimate from the same rows would be optimistic. Tune every label, "
            "or add a test file."
        )
        findings.append(Finding("locked-on-these-rows", message, names))
    record = replace(result.record, labels=tuple(records), expected=Expected(), findings=tuple(findings))
    return Thresholds(untuned.rule, record)


def _would_misstate_its_guarantee(earlier: LabelRecord, tuned: Thresholds | None, confidence: float | None) -> bool:
    """Return whether a label's record from the tuning `tuned` would be untrue in a tuning with this `confidence`.

    A thresholds file has one confidence. It says that the constraints are guaranteed, or unmet, at that confidence.
    """
    if tuned is None or tuned.record.settings.confidence == confidence or not has_a_constraint(earlier):
        return False
    return confidence is not None or earlier.status == "unmet"


def take_way_out(state: WorkspaceState, key: str) -> WorkspaceState:
    """Change the settings as the way out with this `key` says (see `unmet_goals`), and tune again."""
    unmet = unmet_goals(state)
    if unmet is None or key not in (way.key for way in unmet.ways_out):
        raise InputError("that choice no longer applies, because the thresholds or the goals have changed.")
    if key == DROP_GUARANTEE:
        return tune(replace(state, settings=replace(state.settings, confidence=None)))
    if key == TOGETHER and (joint := joint_goal_on_offer(state)):
        return tune(replace(state, settings=replace(state.settings, goal=joint.text)))
    if key == USE_F1:
        return tune(_with_own_goals(state, dict.fromkeys(labels_to_rescue(state), DEFAULT_GOAL.text)))
    for _ in range(MOST_ROUNDS):
        reachable = reachable_goals(state)
        goals = {label: reachable[label].goal.text for label in labels_to_rescue(state) if label in reachable}
        loosened = _with_own_goals(state, goals)
        # These goals were chosen by looking at the rows, so a guarantee from the same rows would not be valid.
        settings = replace(loosened.settings, confidence=None)
        if settings == state.settings:
            break
        state = tune(replace(state, settings=settings))
    return state


def _with_own_goals(state: WorkspaceState, goals: Mapping[int, str]) -> WorkspaceState:
    """Give some labels these goals. A shared threshold serves only one goal, so it is switched off."""
    settings = state.settings
    if len(state.data.names) == 1 and goals:  # A single label has only the common goal on screen.
        return replace(state, settings=replace(settings, goal=goals[0], own_goals={}))
    changed = {label: goal for label, goal in goals.items() if goal != settings.goal_of(label)}
    own_goals = dict(sorted({**settings.own_goals, **changed}.items()))
    return replace(state, settings=replace(settings, own_goals=own_goals, shared=False))


def restore_tuned_thresholds(state: WorkspaceState) -> WorkspaceState:
    """Move the unlocked labels back to the thresholds of the last tuning."""
    assert state.tuned is not None
    moved = Sliders.of(state.data, Decisions.of(state.data, state.tuned).rule).keeping_locked(state.sliders)
    return replace(state, sliders=moved, settings=state.settings.for_rule(moved.rule), best_f1_cuts=None)


def move_to_best_f1(state: WorkspaceState, labels: Sequence[int]) -> WorkspaceState:
    """Move each of `labels` to the threshold with the best F1 on the open data. Skip a label whose best F1 is 0."""
    data = state.data
    movable = np.array([label for label in labels if best_f1(data, label)[0] > 0], np.int64)
    cuts = np.array([best_f1(data, label)[1] for label in movable.tolist()])
    best_f1_cuts = np.full(len(data.names), np.nan) if state.best_f1_cuts is None else state.best_f1_cuts.copy()
    best_f1_cuts[movable] = cuts
    sliders = state.sliders.with_cuts(movable, data.scale.stated(cuts), cuts)
    return replace(state, sliders=sliders, best_f1_cuts=best_f1_cuts)


def compare_models(state: WorkspaceState) -> "Comparison":
    """Compare the open model with the others. Each is tuned with the goals, settings and weights that `tune` uses."""
    from cutline.diagnosis import compare_models as comparing  # It imports SciPy, which would slow the first screen.

    goals, keywords = _tuner_arguments(state)
    if state.data.weights is not None:  # even a sample's equal weights apply to every model as they are
        keywords["confidence"] = None
    title = state.study.title
    name = "this model" if state.files.is_demo or title in state.study.rivals else title
    models = {name: state.study.data, **state.study.rivals}
    if is_corrected(state.data):
        for rival in state.study.rivals:
            with located(rival):
                models[rival] = comparing.corrected_like(state.data.unweighted, models[rival])
        models[name] = state.data
    return comparing.compare_models(models, goals, state.data.population, **keywords)


def _tuner_arguments(state: WorkspaceState) -> tuple[dict[str, str], dict[str, Any]]:
    """Return the arguments that tuning and model comparison have in common: the goals by label name, and keywords.

    An invalid goal raises `InputError`.
    """
    settings = state.settings
    if error := settings.first_error(state.data):
        raise InputError(error)
    goals = {"*": settings.goal} | {state.data.names[label]: goal for label, goal in settings.own_goals.items()}
    return goals, state.tuning_options
