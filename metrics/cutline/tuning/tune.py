"""Tuning from start to end: check the request, choose the cuts, estimate them on held-out rows, and record it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cutline.arrays import Array
from cutline.data.cells import RowCuts
from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.data.population import Column
from cutline.data.slicing import Slicing
from cutline.data.truncation import thresholds_below_saved_scores
from cutline.finding import Finding, most_severe_first
from cutline.phrases import counted, quoted, threshold_text
from cutline.progress import report
from cutline.rule.expected import ExpectedMetrics
from cutline.rule.record import LEVEL_NAMES, LabelRecord, TuningSettings, UnmetPlace
from cutline.rule.rule import FLAG, OVERALL, REVIEW, Rule
from cutline.rule.thresholds import Thresholds
from cutline.stats.folds import RowBlocks
from cutline.stats.missing_truth import missing_truth_findings
from cutline.tuning.bands import bands
from cutline.tuning.calibrating import calibration_curves
from cutline.tuning.current import untuned_thresholds
from cutline.tuning.expected import CrossValidation
from cutline.tuning.findings import FEW_POSITIVES, NO_TRUTH, about_a_tuning
from cutline.tuning.goals import Fixed, Goal, GoalsLike
from cutline.tuning.held_out import HeldOut, training_sets
from cutline.tuning.joint.counterparts import about_a_joint_goal_to_try
from cutline.tuning.joint.findings import about_a_joint_goal
from cutline.tuning.joint.search import with_joint_cuts
from cutline.tuning.label_goals import goals_for
from cutline.tuning.metrics_at_cuts import MetricsAtCuts
from cutline.tuning.procedure import ChosenCuts, Procedure, UnmetNotes
from cutline.tuning.ranked_rows import RankedRows
from cutline.tuning.request import Locks, check_plans
from cutline.tuning.review import NO_REVIEW, without_its_budget
from cutline.tuning.search import CutSearch, SearchPlan
from cutline.tuning.slice_model import SlicedCells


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
    """Tune thresholds on a dataset, whose population supplies any weights, prevalence, amounts and groups.

    `cutline.tune` describes the arguments. `findings` about the data are repeated in the result.
    """
    slicing = None if by is None else Slicing.of(dataset, by)
    goals = [goals_for(dataset, goal)]
    if review is not None:
        goals.append(goals_for(dataset, review, NO_REVIEW))
    kept_cuts = _apply_locks(dataset, goals, slicing, locks)
    plans = tuple(SearchPlan(level_goals, confidence, shared, method) for level_goals in goals)
    check_plans(dataset, plans, slicing, seed)
    blocks = RowBlocks.of(dataset, seed)

    report("Choosing thresholds", 0)
    cells = None if slicing is None else SlicedCells(dataset, slicing)
    rows = RankedRows(dataset)
    chosen = ChosenCuts(with_joint_cuts(Procedure(plans, kept_cuts, cells), rows, blocks), rows)
    decisions = _decisions(chosen, slicing)
    validation = CrossValidation.of(chosen, decisions, blocks, seed)

    untuned = untuned_thresholds(decisions, calibration_curves(dataset, chosen.rows))
    unmet = [_with_unverifiable(chosen.unmet[level], decisions, level, plan.goals) for level, plan in enumerate(plans)]
    record = replace(
        untuned.record,
        labels=_label_records(chosen, decisions, unmet, untuned.record.labels, validation.by_label()),
        expected=validation.overall(unmet[FLAG]),
        settings=TuningSettings(
            method, bool(shared), confidence and float(confidence), int(seed), **dataset.population.to_settings()
        ),
    )
    all_findings = [*findings, *missing_truth_findings(dataset), *about_a_tuning(untuned.rule, record, goals[FLAG])]
    all_findings += [*about_a_joint_goal(dataset, record, goals[FLAG]), *thresholds_below_saved_scores(decisions)]
    if slicing is None:
        all_findings += about_a_joint_goal_to_try(dataset, record.labels, confidence)
    if not dataset.has_truth:
        all_findings.append(NO_TRUTH)
    return Thresholds(untuned.rule, replace(record, findings=tuple(most_severe_first(dict.fromkeys(all_findings)))))


class HeldOutTuning(NamedTuple):
    """One cut for each label, chosen on all rows, with the held-out counts of the procedure that chose them."""

    cuts: Array
    unmet: frozenset[int]  # the labels for which no cut meets the goal
    held_out: HeldOut


def held_out_tuning(
    dataset: Dataset,
    goals: Sequence[Goal],
    blocks: RowBlocks,
    *,
    confidence: float | None = None,
    shared: bool = False,
    method: str = "robust",
) -> HeldOutTuning:
    """Tune and cross-validate as `tune_dataset` does, but on the given `blocks`, so that models can share their folds.

    `goals` has one goal for each label. Predictions without scores have nothing to tune, and are counted at the
    default threshold.
    """
    labels = len(dataset.names)
    if dataset.kind is None:
        default_cuts = dataset.scale.cuts(np.full(labels, dataset.default))
        held_out = HeldOut(dataset, blocks, RowCuts.for_all(default_cuts), np.tile(default_cuts, (blocks.folds, 1, 1)))
        return HeldOutTuning(default_cuts, frozenset(), held_out)
    plans = (SearchPlan(list(goals), confidence, shared, method),)
    check_plans(dataset, plans)
    chosen = ChosenCuts(Procedure(plans, np.full((1, 1, labels), np.nan)), RankedRows(dataset))
    for_folds = chosen.procedure_for_folds()
    fold_cuts = np.array([ChosenCuts(for_folds, rows).cuts[:, FLAG] for rows in training_sets(dataset, blocks)])
    held_out = HeldOut(dataset, blocks, RowCuts(chosen.cuts[:, FLAG]), fold_cuts)
    return HeldOutTuning(chosen.cuts[OVERALL, FLAG], frozenset(chosen.unmet[FLAG]), held_out)


def _apply_locks(dataset: Dataset, goals: list[list[Goal]], slicing: Slicing | None, locks: Locks | None) -> Array:
    """Give each locked label a fixed goal, by changing `goals` (levels x labels) in place.

    Returns the locked cuts as slices x levels x labels, with NaN for every cut that is free to be tuned. The levels are
    `FLAG` and, if there is a review goal, `REVIEW`.
    """
    slice_names = slicing.names if slicing else ()
    kept_cuts = np.full((len(slice_names) + 1, len(goals), len(dataset.names)), np.nan)
    if locks is None:
        return kept_cuts
    rule, cuts = locks.rule, locks.rule.cuts_on(dataset.scale)
    slices_in_rule = np.full(len(kept_cuts), OVERALL)
    if slicing is not None and rule.by == slicing.column:
        slices_in_rule[1:] = rule.slice_of(np.array(slice_names, object))
    for level in range(min(len(goals), cuts.shape[1])):
        for label in locks.labels:
            threshold, cut = float(rule.thresholds[OVERALL, level, label]), float(cuts[OVERALL, level, label])
            goals[level][label] = Fixed(f"fixed:{threshold_text(threshold)}", threshold, cut)
            kept_cuts[:, level, label] = cuts[slices_in_rule, level, label]
    return kept_cuts


def _decisions(chosen: ChosenCuts, slicing: Slicing | None) -> Decisions:
    """Turn the cuts into a rule, and apply it to the tuning rows. A fixed threshold stays exactly as it was written."""
    dataset, cuts = chosen.rows.dataset, chosen.cuts
    rule = Rule.at_cuts(dataset.spec, cuts, *((slicing.column, slicing.names) if slicing else ()))
    for level, plan in enumerate(chosen.procedure.plans):
        for label, goal in enumerate(plan.goals):
            if isinstance(goal, Fixed) and goal != NO_REVIEW:
                slices = cuts[:, level, label] == goal.fixed_cut(dataset.scale)
                rule.thresholds[slices, level, label] = goal.threshold
    if dataset.scale.edges is not None:  # this moves a summary's cuts to the edges of its bins
        return Decisions.of(dataset, rule)
    return Decisions(dataset, rule, np.arange(len(dataset.names)), slicing.of_row if slicing else None)


def _label_records(
    chosen: ChosenCuts,
    decisions: Decisions,
    unmet: Sequence[UnmetNotes],
    untuned: Sequence[LabelRecord],
    expected: Sequence[ExpectedMetrics],
) -> tuple[LabelRecord, ...]:
    """Add each label's goals, status, band and estimates to its `untuned` record. `unmet` is by level."""
    rule, plans, scale = decisions.rule, chosen.procedure.plans, decisions.dataset.scale
    slice_names, band_cuts = (None, *rule.slices), bands(chosen.search)
    has_one_cut_per_label = not (rule.slices or rule.has_review)

    def record_of(label: int, record: LabelRecord) -> LabelRecord:
        notes = {level: by_label[label] for level, by_label in enumerate(unmet) if label in by_label}
        places = (
            UnmetPlace(LEVEL_NAMES[level], slice_names[number]) for level in notes for number in sorted(notes[level])
        )
        band = None
        if label in band_cuts:
            band = tuple(sorted(float(f"{end:.6g}") for end in scale.thresholds(band_cuts[label])))
        return replace(
            record,
            goal=plans[FLAG].goals[label].text,
            review_goal=plans[REVIEW].goals[label].text or None if rule.has_review else None,
            status="unmet" if notes else _status(chosen.search, label, record),
            note=" ".join(_unmet_note(level, notes[level], slice_names) for level in notes) or None,
            unmet_at=None if has_one_cut_per_label else tuple(places) or None,
            small_slices=tuple(rule.slices[number - 1] for number in sorted(chosen.too_small.get(label, ()))),
            band=band,
            expected=expected[label],
        )

    return tuple(record_of(label, record) for label, record in enumerate(untuned))


def _with_unverifiable(unmet: UnmetNotes, decisions: Decisions, level: int, goals: Sequence[Goal]) -> UnmetNotes:
    """Add a note to `unmet` for each constraint that is met only among the rows with truth, if those are biased."""
    outcome, notes = MetricsAtCuts.of(decisions, level), dict(unmet)
    goals = goals if level == FLAG else list(map(without_its_budget, goals))
    for constraint in dict.fromkeys(constraint for goal in goals for constraint in goal.constraints):
        note = (
            f"Having truth depends on the score, so these rows cannot say whether {constraint.text} holds for all "
            "rows. The threshold meets it only among the rows with truth."
        )
        for label in outcome.unmeasurable_labels(constraint.metric):
            if constraint in goals[label].constraints:
                notes[label] = {OVERALL: note} | unmet.get(label, {})
    return notes


def _unmet_note(level: int, by_slice: dict[int, str], slice_names: Sequence[str | None]) -> str:
    """Join one label's notes on unmet constraints into one message. `level` is `FLAG` or `REVIEW`.

    `by_slice` maps a slice's number to its note. Only the first note is given in full.
    """
    first, others = min(by_slice), len(by_slice) - 1
    note = by_slice[first]
    if first != OVERALL:
        also = f" It is also unmet in {counted(others, 'more slice')}." if others else ""
        note = f"In the slice {quoted(slice_names[first])}: {note}{also}"
    elif len(slice_names) > 1:
        note = f"Outside the slices that meet it on their own: {note}"
    return f"For review: {note}" if level == REVIEW else note


def _status(search: CutSearch, label: int, record: LabelRecord) -> str:
    """Return the status of a label that meets its goal: "fixed", "tuned", "borrowed" or "few-positives".

    The last two mean that the label has few positives. It is "borrowed" if it was pooled with the other labels.
    """
    plan, positives = search.plan, search.ranking.positives.total
    goal, (tp, _, fn, _) = plan.goals[label], record.tuned_on.counts
    if goal.is_fixed:
        return "fixed"
    if tp + fn >= FEW_POSITIVES or plan.shared or not (goal.needs_truth or tp + fn):
        return "tuned"
    is_pooled = bool(goal.optimised or goal.joint) and plan.method == "robust" and positives.sum() > positives[label]
    return "borrowed" if is_pooled else "few-positives"
