"""Tuning from end to end: choose the cuts, estimate them, and say what the user should know."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.core.dataset import Dataset
from cutline.core.decisions import Decisions
from cutline.core.finding import Finding, gravest_first
from cutline.core.missing_truth import missing_truth_findings
from cutline.core.population import Column
from cutline.core.progress import report
from cutline.core.slicing import Slicing
from cutline.phrases import threshold_text
from cutline.rule.record import LabelRecord
from cutline.rule.rule import FLAG, OVERALL, REVIEW, Rule
from cutline.rule.thresholds import Thresholds
from cutline.tuning import advice, settings, slice_gain
from cutline.tuning.bands import bands
from cutline.tuning.claims import hand_set
from cutline.tuning.cuts_for_goals import Plan
from cutline.tuning.forecast import Forecast
from cutline.tuning.goals import Fixed, Goal, GoalsLike, goals_for
from cutline.tuning.held_out import Blocks
from cutline.tuning.outcome import Outcome
from cutline.tuning.procedure import Choice, Procedure
from cutline.tuning.ranked_rows import RankedRows
from cutline.tuning.review import NO_REVIEW, without_its_budget
from cutline.tuning.slice_model import SlicedCells


class Locks(NamedTuple):
    """These `labels` keep every cut that they have in `rule`, which is in the dataset's units and label order."""

    rule: Rule
    labels: Collection[int]


def tune_dataset(
    dataset: Dataset,
    goal: GoalsLike = "f1",
    *,
    review: GoalsLike | None = None,
    by: Column | None = None,
    locks: Locks | None = None,
    confidence: float | None = None,
    shared: bool = False,
    method: str = "robust",
    seed: int = 0,
    findings: Sequence[Finding] = (),
) -> Thresholds:
    """Tune for the population that `dataset` stands for. `findings` about the data are repeated in the result."""
    slicing = None if by is None else Slicing.of(dataset, by)
    goals = [goals_for(dataset, goal), *([] if review is None else [goals_for(dataset, review, NO_REVIEW)])]
    goals, held = _with_locks(dataset, goals, slicing, locks)
    plans = tuple(Plan(level, confidence, shared, method) for level in goals)
    settings.check(dataset, plans, slicing, seed)
    blocks = Blocks.of(dataset, seed)

    report("Choosing thresholds", 0)
    cells = None if slicing is None else SlicedCells(dataset, slicing)
    choice = Choice(Procedure(plans, held, cells), RankedRows(dataset))
    decisions = _decisions(choice, slicing)
    forecast = Forecast.of(choice, decisions, blocks, seed)

    plain = hand_set(decisions)
    labels = _label_records(choice, decisions, plain.record.labels, forecast.of_labels())
    expected = forecast.of_the_whole()
    said = [*findings, *missing_truth_findings(dataset), *_advice(choice, plain.rule, labels, expected)]
    asked = {"method": method, "shared": bool(shared), "confidence": confidence and float(confidence)}
    record = replace(
        plain.record,
        labels=labels,
        expected=expected,
        settings=asked | {"seed": int(seed)} | dataset.population.to_settings(),
        findings=tuple(one.to_dict() for one in gravest_first(dict.fromkeys(said))),
    )
    return Thresholds(plain.rule, record)


def _with_locks(
    dataset: Dataset, goals: list[list[Goal]], slicing: Slicing | None, locks: Locks | None
) -> tuple[list[list[Goal]], Array]:
    """Each level's goals with the locked labels fixed, and `Procedure.held`."""
    names = slicing.names if slicing else ()
    held = np.full((len(names) + 1, len(goals), len(dataset.names)), np.nan)
    if locks is None:
        return goals, held
    rule, cuts = locks.rule, locks.rule.cuts_on(dataset.scale)
    is_sliced_alike = slicing is not None and rule.by == slicing.column
    lines = [OVERALL, *(rule.slice_of(np.array(names, object)) if is_sliced_alike else [OVERALL] * len(names))]
    for level in range(min(len(goals), cuts.shape[1])):
        for at in locks.labels:
            threshold = float(rule.thresholds[OVERALL, level, at])
            goals[level][at] = Fixed(f"fixed:{threshold_text(threshold)}", threshold, float(cuts[OVERALL, level, at]))
            held[:, level, at] = cuts[lines, level, at]
    return goals, held


def _decisions(choice: Choice, slicing: Slicing | None) -> Decisions:
    """A fixed threshold stays as it was written."""
    dataset, cuts = choice.rows.dataset, choice.cuts
    rule = Rule.at_cuts(dataset.spec, cuts, *((slicing.column, slicing.names) if slicing else ()))
    for level, plan in enumerate(choice.procedure.plans):
        for at, goal in enumerate(plan.goals):
            if isinstance(goal, Fixed) and goal != NO_REVIEW:
                rule.thresholds[cuts[:, level, at] == goal.fixed_cut(dataset.scale), level, at] = goal.threshold
    if dataset.scale.edges is not None:  # a summary's cuts lie on the edges of its bins
        return Decisions.of(dataset, rule)
    return Decisions(dataset, rule, np.arange(len(dataset.names)), slicing.of_row if slicing else None)


def _notes(choice: Choice, decisions: Decisions) -> dict[int, str]:
    """For each label that misses a floor at either level."""
    notes: dict[int, str] = {}
    for level, plan in enumerate(choice.procedure.plans):
        goals = plan.goals if level == FLAG else list(map(without_its_budget, plan.goals))
        unmet = advice.unverifiable(Outcome.of(decisions, level), goals) | choice.unmet[level]
        for at, note in unmet.items():
            notes[at] = note if level == FLAG else f"{notes.get(at, '')} For review: {note}".lstrip()
    return notes


def _label_records(
    choice: Choice, decisions: Decisions, plain: Sequence[LabelRecord], expected: Sequence[dict[str, Any]]
) -> tuple[LabelRecord, ...]:
    notes, found, scale = _notes(choice, decisions), bands(choice.chooser), decisions.dataset.scale
    plans, slices = choice.procedure.plans, decisions.rule.slices

    def record(at: int, one: LabelRecord) -> LabelRecord:
        more = dict(one.more)
        if decisions.rule.has_review and plans[REVIEW].goals[at] != NO_REVIEW:
            more["review_goal"] = plans[REVIEW].goals[at].text
        if at in choice.too_small:
            more["small_slices"] = [slices[number] for number in sorted(choice.too_small[at])]
        band = sorted(float(f"{end:.6g}") for end in scale.thresholds(found[at])) if at in found else None
        status = "unmet" if at in notes else _status(choice, at, one.tuned_on["tp"] + one.tuned_on["fn"])
        goal = plans[FLAG].goals[at].text
        return replace(one, goal=goal, status=status, note=notes.get(at), band=band, expected=expected[at], more=more)

    return tuple(record(at, one) for at, one in enumerate(plain))


def _status(choice: Choice, at: int, support: float) -> str:
    plan, positives = choice.chooser.plan, choice.rows.ranking.positives.total
    goal = plan.goals[at]
    if goal.is_fixed:
        return "fixed"
    if support >= advice.FEW_POSITIVES or plan.shared or not (goal.needs_truth or support):
        return "tuned"
    borrows = goal.aim is not None and plan.method == "robust" and positives.sum() > positives[at]
    return "borrowed" if borrows else "few-positives"


def _advice(choice: Choice, rule: Rule, labels: Sequence[LabelRecord], expected: dict[str, Any]) -> list[Finding]:
    plans, names = choice.procedure.plans, rule.spec.names
    small = {at: one.more["small_slices"] for at, one in enumerate(labels) if "small_slices" in one.more}
    has_floors = any(plan.goals[at].floors for plan in plans for at in small)
    return [
        *advice.about_labels(names, labels, plans[FLAG].confidence),
        *advice.about_the_whole(expected, plans[FLAG].goals, plans[FLAG].shared),
        *(slice_gain.about_slicing(expected["slices"], expected["goal"]["text"]) if rule.slices else ()),
        *slice_gain.about_small_slices(names, small, has_floors),
        *advice.about_the_review(rule, labels),
        *advice.about_the_cuts(rule),
    ]
