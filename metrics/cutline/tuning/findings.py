"""The findings of a tuning: unmet goals, labels with too few positives, and simpler rules that do as well."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from cutline.data.slicing import date_slice_findings
from cutline.finding import Finding
from cutline.measures.metrics import COST, F1
from cutline.messages import Message, Option
from cutline.phrases import counted, listing, metric_text, quoted, threshold_text
from cutline.rule.expected import Expected, ExpectedSlicing, GoalMetric
from cutline.rule.record import LabelRecord, Record
from cutline.rule.rule import FLAG, REVIEW, Rule
from cutline.tuning.estimates import FEWEST_POSITIVES
from cutline.tuning.goals import Goal, leading_goal
from cutline.tuning.shortfalls import (
    about_shortfalls,
    about_the_budget,
    could_be_guaranteed,
    has_a_joint_goal,
    misses_a_joint_goal,
)

FEW_POSITIVES = 10  # a label or a slice with fewer positives has too little data for a reliable cut
MOST_UNMET_LISTED = 5
LEAST_GAIN = 0.002  # in F1 and similar metrics; a smaller gain is not worth a tuned threshold
LEAST_SAVING = 0.005  # the same limit for a cost, as a share of the baseline's cost
LEAST_MICRO_F1_LOSS = 0.02  # a smaller loss is not worth a finding

NO_ESTIMATE = "no-estimate"
NO_TRUTH = Finding(
    "no-truth",
    "These scores have no truth, so nothing is known of precision or recall. `cutline sample` picks rows to label.",
)
_FEW_POSITIVES_TEXT = {  # by the label's status
    "borrowed": "their thresholds are pooled with the other labels",
    "few-positives": "treat their thresholds as rough",
}


def about_a_tuning(rule: Rule, record: Record, goals: Sequence[Goal]) -> Iterator[Finding]:
    """Yield every finding that follows from a new tuning's rule and record."""
    names, expected = rule.spec.names, record.expected
    yield from about_labels(names, record.labels, record.settings.confidence, could_be_guaranteed(record))
    yield from about_the_budget(record)
    yield from _about_missing_estimates(rule, record)
    yield from _about_simpler_rules(expected, goals, bool(record.settings.shared))
    if expected.slices is not None:
        yield from _about_slicing(expected.slices, leading_goal(goals)[0])
        yield from _about_small_slices(expected.slices, names, record.labels)
    yield from date_slice_findings(rule)
    if rule.has_review:
        yield from _about_empty_review_bands(rule, record.labels)
    yield from _about_saturated_thresholds(rule)


def about_labels(
    names: Sequence[str], labels: Sequence[LabelRecord], confidence: float | None, can_guarantee: bool = False
) -> list[Finding]:
    """Return the findings about unmet goals, likely misses, few positives, missing estimates and guarantees.

    They depend only on each label's own record, so they can be rebuilt after some thresholds are moved by hand.
    `can_guarantee` says whether a guarantee may be offered as a remedy (see `could_be_guaranteed`).
    """
    records = dict(zip(names, labels, strict=True))
    findings = _about_an_unmet_joint_goal(records)
    of_all_labels = {name for finding in findings for name in finding.labels}
    notes = {name: record.note for name, record in records.items() if record.note and name not in of_all_labels}
    findings += _about_unmet_goals(notes)
    findings += about_shortfalls(names, labels, confidence, can_guarantee)
    for status, meaning in _FEW_POSITIVES_TEXT.items():
        if rare := tuple(name for name, record in records.items() if record.status == status):
            findings.append(
                Finding(status, f"Fewer than {FEW_POSITIVES} positives for {listing(rare)}: {meaning}.", rare)
            )
    if unknown := tuple(name for name, record in records.items() if _has_too_few_for_an_estimate(record)):
        message = (
            f"Fewer than {FEWEST_POSITIVES} positives for {listing(unknown)}: these rows cannot say what precision, "
            "recall or F1 to expect on new data. Label more rows."
        )
        findings.append(Finding(NO_ESTIMATE, message, unknown))
    if confidence and any(map(_has_a_guarantee, labels)):
        message = f"Each constraint holds on new rows with probability {confidence:g}: separately, not all at once."
        if untuned := [name for name, record in records.items() if has_a_constraint(record) and not record.expected]:
            message += f" There is no guarantee for {listing(untuned)}."
        findings.append(Finding("promise", message))
    return findings


def _has_too_few_for_an_estimate(label: LabelRecord) -> bool:
    """Return whether tuning withheld the label's estimates for lack of positives."""
    tp, _, fn, _ = label.tuned_on.counts
    has_truth = label.tuned_on.tp is not None
    return bool(has_truth and tp + fn < FEWEST_POSITIVES and label.expected and label.expected.value("recall") is None)


def _about_missing_estimates(rule: Rule, record: Record) -> Iterator[Finding]:
    """Say why an estimate over all labels is missing, if a prevalence is the reason."""
    if record.settings.prevalence is None or len(record.labels) == 1:
        return
    if rule.has_review:
        message = (
            "The share of rows in review has no estimate, because a prevalence reweights each label's rows separately. "
            "A review budget counts a row once for each label that sends it, so the queue may be smaller than allowed."
        )
        yield Finding(NO_ESTIMATE, message)
    if any(map(_has_too_few_for_an_estimate, record.labels)):
        message = (
            "Micro averages have no estimate, and neither has a cost over all labels. Under a prevalence, they need at "
            f"least {FEWEST_POSITIVES} positives of every label."
        )
        yield Finding(NO_ESTIMATE, message)


def _has_a_guarantee(label: LabelRecord) -> bool:
    """Return whether the label was tuned under a constraint, met it, and has not been moved by hand since."""
    return label.status != "unmet" and label.expected is not None and has_a_constraint(label)


def has_a_constraint(label: LabelRecord) -> bool:
    """Return whether the label's goal or its review goal has a constraint that holds for this label on its own."""
    goals = f"{None if has_a_joint_goal(label) else label.goal} {label.review_goal}"
    return ">=" in goals or "<=" in goals


def _about_an_unmet_joint_goal(records: dict[str, LabelRecord]) -> list[Finding]:
    """Return one finding for all the labels whose joint goal is unmet, since they have the same note."""
    unmet = [name for name, record in records.items() if misses_a_joint_goal(record)]
    return [Finding("goal-unmet", records[unmet[0]].note or "", tuple(unmet), "grave")] if unmet else []


def _about_unmet_goals(notes: dict[str, str]) -> list[Finding]:
    """Return a finding for each label in `notes` (name to explanation). If there are many, the last lists the rest."""
    findings = [Finding("goal-unmet", f"{quoted(name)}: {note}", (name,), "grave") for name, note in notes.items()]
    if len(findings) <= MOST_UNMET_LISTED:
        return findings
    rest = tuple(notes)[MOST_UNMET_LISTED - 1 :]
    summary = Finding("goal-unmet", f"The goals of {listing(rest)} cannot be met either.", rest, "grave")
    return [*findings[: MOST_UNMET_LISTED - 1], summary]


def _expected_value(key: str | None, title: str | None, value: float | None) -> str:
    """Write a phrase such as "the expected macro-F1 is 0.600"."""
    return f"the expected {title} is {metric_text(value)}{' per row' if key == COST.key else ''}"


def _about_simpler_rules(expected: Expected, goals: Sequence[Goal], is_shared: bool) -> Iterator[Finding]:
    """Yield findings if a simpler rule does as well as the tuned thresholds.

    The simpler rules are flagging every row or none, the default threshold, and one threshold for all labels. They are
    compared only if all tuned labels have the same goal, and that goal has no constraints, which a simpler rule might
    break.
    """
    assert expected.goal and expected.default
    goal = leading_goal(goals)[0]
    have_one_goal = all(own.is_fixed or own.text == goal.text for own in goals)
    if goal.all_constraints or not have_one_goal or all(goal.is_fixed for goal in goals):
        return
    main_metric = expected.goal.goal_metrics[0]
    if main_metric.value is None:
        return
    against_no_tuning = _about_no_tuning(main_metric, main_metric.value, expected.default.threshold)
    if against_no_tuning:
        yield against_no_tuning
    if goal.main_metric == F1 and not goal.is_micro and len(goals) > 1:
        yield from _about_a_shared_threshold(expected, suggest_it=not (against_no_tuning or is_shared))


def _about_no_tuning(metric: GoalMetric, value: float, default: float | None) -> Finding | None:
    """Return a finding if the expected `value` is no better than using no model, or the `default` threshold."""

    def fails_to_beat(baseline: float | None) -> bool:
        if baseline is None:
            return False
        if metric.key == COST.key:
            return value >= baseline - LEAST_SAVING * abs(baseline)
        return value <= baseline + LEAST_GAIN

    expectation = _expected_value(metric.key, metric.title, value)
    if fails_to_beat(metric.no_model):
        message = (
            f"The model saves nothing at these costs: {expectation}, and flagging every row or none gives "
            f"{metric_text(metric.no_model)}."
        )
        return Finding("model-does-not-pay", message, severity="warning")
    if fails_to_beat(metric.default):
        message = (
            f"Tuning does not help here: {expectation}, and the default threshold of {default:g} gives "
            f"{metric_text(metric.default)}. Keep the default, or tune on more rows."
        )
        return Finding("tuning-does-not-help", message)
    return None


def _about_a_shared_threshold(expected: Expected, suggest_it: bool) -> Iterator[Finding]:
    """Compare thresholds that were tuned for macro-F1 with one threshold for all labels.

    One finding warns if tuning lowers micro-F1. If `suggest_it` is true, another recommends the single threshold when
    it has about the same macro-F1.
    """
    shared, default = expected.shared, expected.default
    assert expected.macro and expected.micro and shared and default
    macro_f1, shared_macro_f1 = expected.macro.value("f1"), shared.macro["f1"]
    if suggest_it and macro_f1 is not None and shared_macro_f1 is not None and macro_f1 <= shared_macro_f1 + LEAST_GAIN:
        message = (
            f"A threshold for each label does not help here: the expected macro-F1 is {macro_f1:.3f}, and "
            f"{threshold_text(shared.threshold or 0.0)} for all labels gives {shared_macro_f1:.3f}. "
            "The shared threshold is simpler."
        )
        yield Finding("per-label-does-not-help", message)
    micro_f1, best = expected.micro.value("f1"), max(default.micro["f1"] or 0.0, shared.micro["f1"] or 0.0)
    if micro_f1 is not None and micro_f1 < best - LEAST_MICRO_F1_LOSS:
        message = (
            f"These thresholds lower micro-F1: it is expected to be {micro_f1:.3f}, and one threshold for all labels "
            f"gives {best:.3f}. If every decision matters equally, use the goal micro-f1."
        )
        yield Finding("costs-micro-f1", message)


def _about_slicing(slicing: ExpectedSlicing, goal: Goal) -> Iterator[Finding]:
    """Say whether thresholds by slice do better than one threshold for each label."""
    if slicing.gain is None or slicing.interval is None:
        return
    low, high = map(metric_text, slicing.interval)
    comparison = (
        f"With slices, {_expected_value(slicing.key, slicing.title, slicing.value)}. Without them it is "
        f"{metric_text(slicing.unsliced)}, so the gain is {metric_text(slicing.gain)} (95% interval {low} to {high})."
    )
    if slicing.broken_unsliced:
        reason = f"one threshold per label would break {goal.text} in {listing(slicing.broken_unsliced)}"
        yield Finding("slicing-helps", f"Slicing helps: {reason}. {comparison}")
    elif slicing.helps:
        yield Finding("slicing-helps", f"Slicing helps. {comparison}")
    else:
        verdict = f"Slicing does not help {goal.text} beyond chance. {comparison}"
        yield Finding("slicing-does-not-help", Message(verdict, " For a simpler rule, leave ", Option("by"), " out."))


def _about_small_slices(
    slicing: ExpectedSlicing, names: Sequence[str], labels: Sequence[LabelRecord]
) -> Iterator[Finding]:
    """Yield findings about slices that have too few positives.

    They name the slices in which some label's constraints could not be tested. If there is no such slice, they name the
    slices in which every label has few positives.
    """
    small = {name: label.small_slices for name, label in zip(names, labels, strict=True) if label.small_slices}
    if not small:
        most_positives = {name: entry.most_positives for name, entry in slicing.each.items()}
        if sparse := [name for name, most in most_positives.items() if most is not None and most < FEW_POSITIVES]:
            where = f"Too few positives in {counted(len(sparse), 'slice')}: {listing(sparse)}."
            yield Finding("slices-too-small", f"{where} Their thresholds stay near the overall ones.")
        return

    effect = "There the threshold stays near the overall one, and no constraint is guaranteed."
    labels_per_slice = Counter(name for slices in small.values() for name in slices)
    always_small = [name for name, count in labels_per_slice.items() if count == len(small)]
    if always_small:
        whose = "" if len(small) == len(names) else f" for {listing(small)}"
        where = f"Too few positives{whose} in {counted(len(always_small), 'slice')}: {listing(always_small)}."
        yield Finding("slices-too-small", f"{where} {effect}", tuple(small), "warning")
    if other_pairs := [(label, name) for label, slices in small.items() for name in slices if name not in always_small]:
        all_pairs = (len(slicing.each) - len(always_small)) * len(names)
        label, name = other_pairs[0]
        where = (
            f"Too few positives in {len(other_pairs):,} of the {all_pairs:,} {'other ' if always_small else ''}pairs "
            f"of a label and a slice, such as {quoted(label)} in {quoted(name)}."
        )
        yield Finding("slices-too-small", f"{where} {effect}", tuple(small), "warning")


def _about_empty_review_bands(rule: Rule, labels: Sequence[LabelRecord]) -> Iterator[Finding]:
    """Name the labels that have a review goal but send nothing to review, because both thresholds are equal."""
    is_empty = (rule.thresholds[:, FLAG] == rule.thresholds[:, REVIEW]).all(axis=0)
    if names := tuple(
        rule.spec.names[label] for label in np.flatnonzero(is_empty).tolist() if labels[label].review_goal
    ):
        message = f"Nothing goes to review for {listing(names)}: the review goal leads to no lower threshold."
        yield Finding("nothing-to-review", message, names)


def _about_saturated_thresholds(rule: Rule) -> Iterator[Finding]:
    """Warn of cuts beyond a logit of about 30, where probabilities are too close to 1 to tell cuts apart."""
    scale = rule.spec.scale()
    cuts = rule.cuts_on(scale)
    is_inexact = ~np.isclose(scale.cuts(rule.thresholds), cuts, rtol=1e-9, atol=1e-9)
    if scale.units == "logits" and is_inexact.any():
        names = tuple(rule.spec.names[label] for label in np.flatnonzero(is_inexact.any(axis=(0, 1))))
        message = (
            f"The cut of {listing(names)} (a logit of {cuts[is_inexact][0]:g}) is too large to write as a probability, "
            "so its threshold alone would make other decisions. Use the thresholds file, or read the scores as raw."
        )
        yield Finding("threshold-saturates", message, names, "warning")
