"""What the user should know about a joint goal, or about goals for each label that should have been one."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from cutline.data.dataset import Dataset
from cutline.finding import Finding
from cutline.measures.joint_metrics import ANY, SAMPLES, JointMetric, joint_metric
from cutline.measures.metrics import FLAGGED, FPR, SPECIFICITY, Metric
from cutline.messages import Message
from cutline.phrases import counted, listing, metric_text
from cutline.rule.expected import Expected
from cutline.rule.record import Record
from cutline.stats.joint_counts import truth_of_rows
from cutline.tuning.goals import Constraint, Goal, joint_goal_among, joint_metrics_of
from cutline.tuning.guarantees import moves_both_ways
from cutline.tuning.joint.steps import StepChoice
from cutline.tuning.rows_needed import Evidence
from cutline.tuning.shortfalls import LIKELY_TO_MISS, could_be_guaranteed, joint_shortfall, remedy_for_a_shortfall
from cutline.tuning.unmet_notes import best_guarantee, rounded_up, rows_for_a_guarantee

GOALS_ADD_UP = "goals-add-up"
MUCH_MORE = 1.5  # the labels' shares must add up to this many times their bound before it is worth a warning
MANY_EMPTY_ROWS = 0.1  # a share of rows


def explain_unmet_joint_goal(choice: StepChoice, dataset: Dataset, moving_labels: int) -> str:
    """Return the note that says why no step meets a joint goal, what can be reached instead, and what would help."""
    first, confidence = choice.dropped[0], choice.confidence
    with_confidence = f" with {100 * confidence:g}% confidence" if confidence else ""
    if choice.kept:
        kept = Goal.under(*choice.kept).text
        cause = f"No thresholds meet both {kept} and {first.text}{with_confidence}, so they keep {kept}."
    else:
        whose = "they" if moving_labels == len(dataset.names) else "the labels with that goal"
        effect = "every saved score" if first.asks_for_flags else "nothing"
        cause = f"No thresholds meet {first.text}{with_confidence}, so {whose} flag {effect}."
    sentences = [cause, _best_reachable(choice, first)]
    if moving_labels < len(dataset.names):
        sentences.append("The flags of the labels that are locked or have their own goal count too.")
    if confidence:
        evidence = [_evidence(choice, constraint) for constraint in choice.goal.constraints]
        noun = f"more {'labelled ' if choice.goal.needs_truth else ''}row"
        sentences.append(
            rows_for_a_guarantee(
                evidence, confidence, 1.0, lambda growth: counted(rounded_up(dataset.rows * (growth - 1)), noun)
            )
        )
    return " ".join(filter(None, sentences))


def _evidence(choice: StepChoice, constraint: Constraint) -> Evidence:
    """Return the counts that limit a guarantee: the held-out ones, unless only those of the final path rule it out."""
    is_ruled_out = choice.guaranteed_on_held_out_rows(constraint).any() and not choice.meeting[constraint].any()
    table = choice.in_sample if is_ruled_out and choice.in_sample else choice.held_out
    return Evidence(constraint, table[constraint.metric.key], choice.design_effect(constraint))


def _best_reachable(choice: StepChoice, constraint: Constraint) -> str:
    """Say how close the steps that meet the kept constraints come to this one."""
    margins = choice.margins(constraint)[choice.allowed]
    if choice.confidence and margins.max() >= 0:
        return "" if choice.kept else best_guarantee(_evidence(choice, constraint), choice.confidence, 1.0)
    best = constraint.bound + (margins.max() if constraint.at_least else -margins.max())
    held_out = constraint.margin(choice.held_out[constraint.metric.key])[choice.allowed][margins.argmax()]
    in_sample = (choice.in_sample or choice.held_out)[constraint.metric.key]
    rows = "held-out" if held_out < constraint.margin(in_sample)[choice.allowed][margins.argmax()] else "these"
    sentence = f"The best {constraint.metric.title} on {rows} rows is {metric_text(best)}"
    if moves_both_ways(constraint) and constraint.trade_off.key in choice.held_out:
        price = choice.values(constraint.trade_off)[choice.allowed][margins == margins.max()].max()
        sentence += f", at a {constraint.trade_off.title} of {metric_text(price)}"
    return sentence + "."


def about_a_joint_goal(dataset: Dataset, record: Record, goals: Sequence[Goal]) -> Iterator[Finding]:
    """Yield the findings of a new tuning that are about all labels together.

    They name no label, so they are dropped as soon as any threshold moves.
    """
    yield from about_goals_that_add_up(
        goals, lambda metric: _expected_value(record.expected, metric), is_an_estimate=True
    )
    goal = joint_goal_among(goals)
    if goal is None or goal.joint is None:
        return
    labels = {name: label for name, label, own in zip(dataset.names, record.labels, goals, strict=True) if own.joint}
    if any(label.is_unmet() for label in labels.values()):
        return
    confidence = record.settings.confidence
    if confidence and goal.joint.constraints:
        separately = " Each of its constraints does so on its own." if len(goal.joint.constraints) > 1 else ""
        message = (
            f"{Goal.under(*goal.joint.constraints).text} holds for all labels together on new rows with probability "
            f"{confidence:g}, as long as no threshold is moved.{separately}"
        )
        yield Finding("promise", message, summary="The goal is guaranteed for all labels together")
    if miss := joint_shortfall(record):
        cause = f"{miss.constraint} holds on the tuning rows, but not likely on new data: expect {miss.estimate}. "
        remedy = remedy_for_a_shortfall(confidence, could_be_guaranteed(record))
        yield Finding(LIKELY_TO_MISS, Message(cause, remedy), severity="warning")
    silent = [name for name, label in labels.items() if label.tuned_on.fn and not sum(label.tuned_on.counts[:2])]
    if silent:
        message = (
            f"Under this goal, nothing is flagged for {listing(silent)} on these rows, because the other labels' flags "
            "are more often right. If a label must be found, give it a goal of its own."
        )
        yield Finding("never-flagged", message, tuple(silent), "warning")
    limits_flags = any(not constraint.asks_for_flags for constraint in goal.joint.constraints)
    if joint_metrics_of(goal.joint)[0].average == SAMPLES and not limits_flags:
        yield from _about_rows_without_labels(dataset)


def _expected_value(expected: Expected, metric: JointMetric) -> float:
    value = expected.any.value(metric.base.key) if expected.any else None
    return np.nan if value is None else value


def _about_rows_without_labels(dataset: Dataset) -> Iterator[Finding]:
    if (share := float(np.mean(truth_of_rows(dataset) == 0))) > MANY_EMPTY_ROWS:
        message = (
            f"{share:.0%} of rows have no true label. Samples-F1 gives them 0 whatever is flagged, so this goal "
            "ignores their false alarms. If those matter, use micro-f1, or add a bound such as any-fpr<=5%."
        )
        yield Finding("samples-ignores-empty-rows", message, severity="warning")


def about_goals_that_add_up(
    goals: Sequence[Goal], value_of: Callable[[JointMetric], float], is_an_estimate: bool = False
) -> Iterator[Finding]:
    """Warn if several labels each limit their false-positive rate or flagged share, but together go far beyond it.

    `value_of` measures a metric of whole rows, or gives NaN. `is_an_estimate` says that the value is for new rows.
    """
    bounded = Counter(constraint for goal in goals for constraint in goal.constraints)
    for constraint, labels in bounded.most_common():
        metric: Metric = FPR if constraint.metric.key == SPECIFICITY.key else constraint.metric
        if labels < 2 or metric not in (FPR, FLAGGED):
            continue
        bound = 1 - constraint.bound if constraint.at_least else constraint.bound
        joint = joint_metric(ANY, metric)
        if (share := value_of(joint)) > MUCH_MORE * bound:
            effect = f"block {share:.1%} of the harmless rows (those with no true label)"
            effect = effect if metric == FPR else f"flag {share:.1%} of all rows"
            message = (
                f"{constraint.text} limits each label on its own, and together they {'will ' if is_an_estimate else ''}"
                f"{effect}. To limit that share, use the goal {joint.name}<={100 * bound:.6g}%."
            )
            yield Finding(GOALS_ADD_UP, message, severity="warning")
            return
