"""Moving the sliders by search: the tuner, and the best F1 on these rows."""

from collections.abc import Sequence
from dataclasses import replace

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
from cutline.workspace.sliders import Sliders
from cutline.workspace.work import Work


def tuned(work: Work) -> Work:
    from cutline.api.tune import grave_findings  # with SciPy, which the first screen need not wait for
    from cutline.tuning.tune import Locks, tune_dataset

    aim, sliders, data = work.aim, work.sliders, work.data
    free = np.flatnonzero(~sliders.locked).tolist()
    if not free:
        raise InputError("every label is locked, so there is nothing to tune. Unlock some first.")
    if trouble := aim.trouble(data):
        raise InputError(trouble)
    if data.amounts is not None and not any(parse_goal(goal).cost for goal in set(map(aim.goal_of, free))):
        data = data.with_population(replace(data.population, amount=None))
    result = tune_dataset(
        data,
        aim.by_name(data.names),
        review=aim.review,
        by=sliders.rule.by,
        locks=Locks(sliders.rule, np.flatnonzero(sliders.locked).tolist()),
        confidence=work.confidence,
        shared=aim.shared,
        method=aim.method,
        seed=aim.seed,
        findings=grave_findings(data),
    )
    moved = Sliders.of(work.data, result.rule).keeping_locked(sliders)
    return replace(work, sliders=moved, tuned=_without_claims_for_locks(work, moved, result), best_cuts=None)


def put_back(work: Work) -> Work:
    """The last tuning's thresholds, but for the labels that are locked."""
    assert work.tuned is not None
    moved = Sliders.of(work.data, Decisions.of(work.data, work.tuned).rule).keeping_locked(work.sliders)
    return replace(work, sliders=moved, aim=work.aim.for_rule(moved.rule), best_cuts=None)


def _without_claims_for_locks(work: Work, moved: Sliders, result: Thresholds) -> Thresholds:
    """The tuner takes a fixed threshold as given. But one that was set in sight of these rows has no held-out rows.

    So a locked label keeps what an earlier tuning said of it, or says nothing; and nothing is said of the whole.
    """
    data = work.data
    has_left_the_default = (moved.cuts != data.scale.cuts(data.default)).any(axis=(0, 1))
    seen = np.flatnonzero(moved.locked & has_left_the_default).tolist()
    if not seen:
        return result
    plain = untuned_thresholds(Decisions.of(data, moved.rule))
    labels: list[LabelRecord] = list(result.record.labels)
    for label in seen:
        labels[label] = work.claims[label] or plain.record.labels[label]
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


def at_best_f1(work: Work, labels: Sequence[int]) -> Work:
    data = work.data
    found = np.array([label for label in labels if best_f1(data, label)[0] > 0], np.int64)
    cuts = np.array([best_f1(data, label)[1] for label in found.tolist()])
    best_cuts = np.full(len(data.names), np.nan) if work.best_cuts is None else work.best_cuts.copy()
    best_cuts[found] = cuts
    return replace(work, sliders=work.sliders.with_cuts(found, data.scale.stated(cuts), cuts), best_cuts=best_cuts)
